//! Shows that the oracle catches each flaw that the driver can put between the engine and the
//! servers.

use rowcast_simulation::{Flaw, Options, ViolationKind, run};

const SEEDS: u64 = 40;

#[test]
fn each_flaw_is_caught_as_what_it_is() {
    for (flaw, expected) in [
        (Flaw::CheckpointBeforeRows, ViolationKind::Lost),
        (Flaw::CheckpointAfterRows, ViolationKind::Repeated),
        (Flaw::ChunkOutsideWindow, ViolationKind::Reordered),
        (Flaw::CommitWithinTransaction, ViolationKind::Torn),
    ] {
        let options = Options { flaw: Some(flaw), traces: false };
        let mut violations = (0..SEEDS).filter_map(|seed| run(seed, options).violation);
        assert!(violations.any(|violation| violation.kind == expected), "{flaw:?} is not caught");
    }
}

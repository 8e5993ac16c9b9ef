//! A table's definition, then a rows event for it: a type code, and all from the column count on.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rowcast_fuzz::{CastAll, PARTIAL_UPDATE_ROWS, WRITE_ROWS, parts, transact};

fuzz_target!(|input: &[u8]| {
    let mut parts = parts(input);
    let definition = parts.next().unwrap();
    let Some((&code, rows)) = parts.next().and_then(<[u8]>::split_first) else { return };
    let rows_type = if (WRITE_ROWS..=32).contains(&code) { code } else { PARTIAL_UPDATE_ROWS };
    let _ = transact(definition, rows_type, rows, &mut CastAll::default());
});

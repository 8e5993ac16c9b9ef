//! Runs the seeds. `SIMULATION_SEEDS=N` runs N of them, and `SIMULATION_SEED=N` runs only seed N.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;
use std::thread;

use rowcast_simulation::{Case, Options, Report, Violation, ViolationKind, run};

const DEFAULT_SEEDS: u64 = 2000;
/// Of a thousand seeds, at least so many must reach each hard case.
const LEAST_COVERAGE: u64 = 10;
/// These need a race with the first start, or several rare events in a row.
const RARE_CASES: [Case; 2] = [Case::DefinitionUnknown, Case::CascadeOfUnpublishedRow];
const LEAST_RARE_COVERAGE: u64 = 2;
const TRACED: Options = Options { flaw: None, traces: true };

fn number_in(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().expect("SIMULATION_SEED and SIMULATION_SEEDS take a number"))
}

fn seeds() -> Range<u64> {
    match number_in("SIMULATION_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number_in("SIMULATION_SEEDS").unwrap_or(DEFAULT_SEEDS),
    }
}

fn count_by_kind(failures: &[(u64, Violation)]) -> BTreeMap<ViolationKind, usize> {
    let mut counts = BTreeMap::new();
    failures.iter().for_each(|(_, violation)| *counts.entry(violation.kind).or_default() += 1);
    counts
}

#[expect(clippy::panic, clippy::unwrap_used, reason = "it is a part of a test")]
fn run_on_every_core(seeds: Range<u64>) -> BTreeMap<u64, Report> {
    let run_one = |seed| match catch_unwind(|| run(seed, Options::default())) {
        Ok(report) => (seed, report),
        Err(_) => panic!("seed {seed} panics. Replay it with SIMULATION_SEED={seed}"),
    };
    let cores = thread::available_parallelism().unwrap().get();
    thread::scope(|scope| {
        let spawn = |core| {
            let share = seeds.clone().skip(core).step_by(cores);
            scope.spawn(move || Vec::from_iter(share.map(run_one)))
        };
        let threads = Vec::from_iter((0..cores).map(spawn));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn every_seed_keeps_the_promises() {
    let (seeds, mut failures) = (seeds(), Vec::new());
    let count = seeds.end - seeds.start;
    let mut coverage = BTreeMap::from_iter(Case::ALL.iter().map(|case| (*case, 0)));
    for (seed, report) in run_on_every_core(seeds.clone()) {
        report.coverage.iter().for_each(|case| *coverage.entry(*case).or_default() += 1);
        failures.extend(report.violation.map(|violation| (seed, violation)));
    }

    if let Some(seed) =
        failures.first().map(|(seed, _)| *seed).or((count == 1).then_some(seeds.start))
    {
        println!("The trace of seed {seed}:\n\n{}", run(seed, TRACED).trace);
    }
    for (kind, seeds) in count_by_kind(&failures) {
        println!("{seeds} seeds end as {kind:?}");
    }
    failures.iter().take(30).for_each(|(seed, violation)| println!("seed {seed}: {violation}"));
    if let Some((seed, _)) = failures.first() {
        panic!("{} of {count} seeds fail. Replay one with SIMULATION_SEED={seed}", failures.len());
    }

    println!("Of {count} seeds, so many reach each hard case: {coverage:#?}");
    let least =
        |case| if RARE_CASES.contains(&case) { LEAST_RARE_COVERAGE } else { LEAST_COVERAGE };
    coverage.retain(|case, seeds| count >= DEFAULT_SEEDS && *seeds * 1000 < count * least(*case));
    assert!(coverage.is_empty(), "too few seeds reach {coverage:?}");
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for seed in seeds().take(40) {
        let [first, second] = [(); 2].map(|()| run(seed, TRACED));
        let difference = first.trace.lines().zip(second.trace.lines()).find(|(a, b)| a != b);
        assert!(first == second, "two runs of seed {seed} differ: {difference:#?}");
        let untraced = run(seed, Options::default());
        assert_eq!((untraced.violation, untraced.coverage), (first.violation, first.coverage));
    }
}

//! What a change costs on one core, with no I/O. Each step includes those before it.
//!
//! A step that is named after a form of record is the real engine, from its start to its last commit. The model servers are not timed.

mod recording;

use std::time::{Duration, Instant};

use criterion::{Bencher, BenchmarkId, Criterion, Throughput};
use recording::{Depth, FORMS, Recording, record};
use rowcast_tests::servers::Mysql;

fn main() -> anyhow::Result<()> {
    // With so many changes, the engine's start is a small part of its time.
    let recordings = record(&Mysql::start(&[Mysql::READABLE_BINLOG])?, |it| it.rows / 25)?;
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .sample_size(20)
        .configure_from_args();
    for recording in &recordings {
        let mut bench = |step: &str, run: &dyn Fn(&mut Bencher<'_>)| {
            let mut group = criterion.benchmark_group(step);
            group.throughput(Throughput::Elements(recording.changes));
            group.bench_function(BenchmarkId::from_parameter(recording.name), run);
        };
        bench("decode", &|bencher| bencher.iter(|| recording.read(Depth::Decode)));
        bench("cast", &|bencher| bencher.iter(|| recording.read(Depth::Cast)));
        for (name, form) in FORMS {
            let time = |rounds| (0..rounds).map(|_| time_in_engine(recording, form)).sum();
            bench(name, &|bencher| bencher.iter_custom(time));
        }
    }
    criterion.final_summary();
    Ok(())
}

fn time_in_engine(recording: &Recording, form: &str) -> Duration {
    let mut total = Duration::ZERO;
    recording.finish(recording.replay(form), |step| {
        let start = Instant::now();
        step();
        total += start.elapsed();
    });
    total
}

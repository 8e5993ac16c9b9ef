//! What a change costs on one core, with no I/O. Each step includes those before it.

mod replay;

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use replay::{Player, Work};
use rowcast_tests::servers::Registry;

fn main() -> anyhow::Result<()> {
    let (registry, recordings) = (Registry::start()?, replay::record()?);
    let mut players = Vec::new();
    for recording in &recordings {
        let encode = Work::encode(replay::avro(&registry));
        for (step, work) in [("decode", Work::Decode), ("cast", Work::Cast), ("encode", encode)] {
            players.push((step, recording, Player::warm(recording, work)));
        }
    }
    drop(registry);

    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .sample_size(30)
        .configure_from_args();
    for (step, recording, mut player) in players {
        let mut group = criterion.benchmark_group(step);
        group.throughput(Throughput::Elements(recording.changes));
        group.bench_function(BenchmarkId::from_parameter(recording.name), |bencher| {
            bencher.iter(|| player.play())
        });
    }
    criterion.final_summary();
    Ok(())
}

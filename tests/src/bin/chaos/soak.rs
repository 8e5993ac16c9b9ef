//! One process under load for a long time, to see whether it leaks memory, threads or files.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::faults;
use crate::seed_run::{self, Deployment, Load};

/// A leak is likeliest in what is made again, so the process is kept reconnecting and taking
/// snapshots.
const FAULTS: [&str; 4] =
    ["MySQL: connection cut", "Kafka: commit's reply lost", "registry: 5xx", "MySQL: failover"];
const ROUND: Duration = Duration::from_secs(30);
const MEASURES: [&str; 3] = ["memory in MB", "threads", "file descriptors"];
/// How much more the last quarter's median may be than the second's. The first is a warm-up.
const FLAT: f64 = 1.15;

pub fn run(deployment: &Deployment, minutes: u64) -> Result<()> {
    let mut samples = Vec::new();
    seed_run::run(
        deployment,
        1,
        &Load { pause: Duration::from_millis(1), is_replayed: false },
        |run| {
            println!("{:>6} {:>14} {:>8} {:>17}", "minute", MEASURES[0], MEASURES[1], MEASURES[2]);
            let start = Instant::now();
            for (round, name) in (1..=minutes as u32 * 2).zip(FAULTS.iter().cycle()) {
                if round % 3 == 0 {
                    run.enter_snapshot()?;
                }
                let fault = faults::ALL
                    .iter()
                    .find(|fault| fault.name == *name)
                    .context("no such fault")?;
                (fault.inject)(run)?;
                run.recovery_time()?;
                run.enter_streaming()?;
                thread::sleep(
                    (ROUND * round).saturating_sub(start.elapsed()).max(Duration::from_secs(2)),
                );
                let (bytes, threads, files) = run.running.process.resource_usage()?;
                let (minute, megabytes) =
                    (start.elapsed().as_secs_f64() / 60.0, bytes as f64 / 1e6);
                println!("{minute:>6.1} {megabytes:>14.1} {threads:>8} {files:>17}");
                samples.push([megabytes, threads as f64, files as f64]);
            }
            Ok(())
        },
    )?;
    ensure!(samples.len() >= 4, "the run is too short to judge");
    let quarter = samples.len() / 4;
    let mut is_flat = true;
    for (index, measure) in MEASURES.iter().enumerate() {
        let [early, late] = [quarter, samples.len() - quarter].map(|start| {
            let mut values: Vec<_> =
                samples[start..][..quarter].iter().map(|it| it[index]).collect();
            values.sort_by(f64::total_cmp);
            values[quarter / 2]
        });
        println!(
            "{measure}: {early:.1} in the second quarter, {late:.1} in the last: {:.2} times",
            late / early
        );
        is_flat &= late / early <= FLAT;
    }
    ensure!(is_flat, "something has grown by more than {FLAT} times");
    Ok(())
}

//! Times a snapshot, `verify` and a resync on tables of several sizes.
//!
//! Time should grow in step with the rows, and memory not at all. Each figure is of a whole process,
//! start-up included.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rdkafka::Message;
use rowcast_tests::names::unique_name;
use rowcast_tests::run::Run;
use rowcast_tests::servers::Servers;
use rowcast_tests::sql::Session;
use rowcast_tests::wait::TIMEOUT;

use crate::product::Rowcast;

pub const SIZES: [u64; 2] = [1_000_000, 10_000_000];
const STEPS: [&str; 3] = ["snapshot", "verify", "resync"];
const ROWS_PER_INSERT: u64 = 100_000;
/// Before the resync, one row in this many leaves the table unseen.
const LOSE_EVERY: u64 = 1_000;

pub fn run(servers: &Servers, sizes: &[u64]) -> Result<()> {
    let runs: Vec<_> = sizes.iter().map(|rows| measure(servers, *rows)).collect::<Result<_>>()?;
    println!("\nRows of 3 columns; growth is against the first size");
    println!(
        "{:<10}{:>10}{:>10}{:>9}{:>10}{:>10}{:>9}",
        "", "rows", "seconds", "growth", "rows/s", "peak MB", "growth"
    );
    for (index, step) in STEPS.iter().enumerate() {
        let mut first = None;
        for (rows, runs) in sizes.iter().zip(&runs) {
            let seconds = runs[index].elapsed.as_secs_f64();
            let peak = runs[index].peak_memory.context("cannot read the peak memory")? as f64 / 1e6;
            let (first_seconds, first_peak) = *first.get_or_insert((seconds, peak));
            println!(
                "{step:<10}{rows:>10}{seconds:>10.1}{:>8.1}x{:>10.0}{peak:>10.1}{:>8.1}x",
                seconds / first_seconds,
                *rows as f64 / seconds,
                peak / first_peak
            );
        }
    }
    Ok(())
}

/// One run for each of `STEPS`.
fn measure(servers: &Servers, rows: u64) -> Result<[Run; 3]> {
    let (database, mut session) = (unique_name("scale"), servers.mysql.session());
    eprintln!("{rows} rows: loading");
    load(&mut session, &database, rows);
    let connector = Rowcast::connector(servers, &unique_name("p"), &database);
    let timed = |step: &str, subcommand, flag| {
        eprintln!("{rows} rows: {step}");
        let limit = TIMEOUT + Duration::from_micros(rows * 200);
        connector.spawn(subcommand, &[flag]).finish_within(limit).succeeds()
    };

    let snapshot = timed("snapshot", "run", "--until-caught-up");
    let verify = timed("verify", "verify", "--json");
    let report = &verify.json()["tables"][0];
    ensure!(report["rows"] == rows && report["pending"] == 0, "verify left rows out: {report}");

    session.run(&format!("DELETE FROM t WHERE id % {LOSE_EVERY} = 0"));
    connector.cli("resync", &[&format!("{database}.t")]).succeeds();
    let resync = timed("resync", "run", "--until-caught-up");

    let (topics, topic) = (connector.topics(), format!("{}.{database}.t", connector.name));
    let (lost, mut tombstones) = (rows / LOSE_EVERY, 0);
    topics.scan(&topic, |message| tombstones += u64::from(message.payload().is_none()));
    ensure!(tombstones == lost, "the resync deleted {tombstones} keys, and {lost} were gone");
    topics.delete(&topic);
    session.run(&format!("SET sql_log_bin = 1; DROP DATABASE {database}"));
    Ok([snapshot, verify, resync])
}

/// Leaves the session writing past the binlog.
fn load(session: &mut Session, database: &str, rows: u64) {
    session.run(&format!(
        "CREATE DATABASE {database}; USE {database};
         CREATE TABLE t (id BIGINT PRIMARY KEY, customer INT NOT NULL, sku VARCHAR(16) NOT NULL);
         SET sql_log_bin = 0, cte_max_recursion_depth = {ROWS_PER_INSERT}"
    ));
    for first in (0..rows).step_by(ROWS_PER_INSERT as usize) {
        let end = rows.min(first + ROWS_PER_INSERT);
        session.run(&format!(
            "INSERT INTO t
             WITH RECURSIVE numbers (n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {end})
             SELECT n, n * 7919 % 100000, CONCAT('SKU-', n * 31 % 1000000) FROM numbers"
        ));
    }
}

//! Times a snapshot, `verify` and resyncs on tables of several sizes, while another table is written.
//!
//! Time should grow in step with the rows, and memory not at all. Each figure is of a whole process,
//! start-up included.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rowcast_tests::names::unique_name;
use rowcast_tests::run::Run;
use rowcast_tests::servers::Servers;
use rowcast_tests::sql::Session;
use rowcast_tests::wait::TIMEOUT;

use crate::goals::Goals;
use crate::hot_table::{self, HotTable};
use crate::product::Rowcast;

pub const SIZES: [u64; 2] = [1_000_000, 10_000_000];
const ROWS_PER_INSERT: u64 = 100_000;
/// It flags the table as a tool for online schema changes does, and changes no row.
const SWAP: &str = "SET sql_log_bin = 1; RENAME TABLE t TO old, old TO t; SET sql_log_bin = 0";

/// One timed process.
struct Step {
    name: &'static str,
    run: Run,
    /// The longest lag of the hot table.
    lag: Option<Duration>,
}

pub fn run(servers: &Servers, sizes: &[u64]) -> Result<()> {
    let mut goals = Goals::default();
    println!(
        "\n| Rows | Operation | Seconds | Times the snapshot | Peak MB | Longest lag of a hot table, s |\n\
         |--:|---|--:|--:|--:|--:|"
    );
    for &rows in sizes {
        let steps = measure(servers, rows)?;
        let [snapshot, _, automatic, requested, _] = &steps;
        let ratio = |step: &Step| step.run.elapsed.div_duration_f64(snapshot.run.elapsed);
        let peak = |step: &Step| {
            step.run.peak_memory.map(|bytes| bytes as f64 / 1e6).context("no peak memory")
        };
        for step in &steps {
            let lag = step.lag.map(|lag| format!("{:.2}", lag.as_secs_f64())).unwrap_or_default();
            let (name, seconds) = (step.name, step.run.elapsed.as_secs_f64());
            println!(
                "| {rows} | {name} | {seconds:.1} | {:.2} | {:.0} | {lag} |",
                ratio(step),
                peak(step)?
            );
        }
        for step in [automatic, requested] {
            let what = format!("{rows} rows, {}", step.name);
            goals.at_most(&format!("{what}: times the snapshot"), ratio(step), 2.0);
            goals.at_most(&format!("{what}: peak MB"), peak(step)?, 100.0);
            let lag = step.lag.context("the hot table had no records")?;
            goals.at_most(&format!("{what}: longest lag, s"), lag.as_secs_f64(), 1.0);
        }
    }
    println!("\n{goals}");
    Ok(())
}

fn measure(servers: &Servers, rows: u64) -> Result<[Step; 5]> {
    let (database, mut session) = (unique_name("scale"), servers.mysql.session());
    eprintln!("{rows} rows: loading");
    load(&mut session, &database, rows);
    let connector = Rowcast::connector(servers, &unique_name("p"), &database);
    let (topics, table) = (connector.topics(), format!("{database}.t"));
    let [topic, hot_topic] = ["t", "hot"].map(|it| format!("{}.{database}.{it}", connector.name));
    let mut hot = HotTable::begin(&connector, &database)?;
    let mut timed = |name: &'static str, subcommand, arguments: &[&str]| {
        eprintln!("{rows} rows: {name}");
        let limit = TIMEOUT + Duration::from_micros(rows * 200);
        let (run, lag) =
            hot.during(|| connector.spawn(subcommand, arguments).finish_within(limit).succeeds())?;
        anyhow::Ok(Step { name, run, lag })
    };
    let caught_up = &["--until-caught-up"];

    let snapshot = timed("snapshot", "run", caught_up)?;
    let verify = timed("verify", "verify", &[&table, "--json"])?;
    let report = &verify.run.json()["tables"][0];
    ensure!(report["rows"] == rows && report["pending"] == 0, "verify left rows out: {report}");

    session.run(SWAP);
    let automatic = timed("automatic resync that finds nothing", "run", caught_up)?;
    connector.cli("resync", &[&table]).succeeds();
    let requested = timed("requested resync that finds nothing", "run", caught_up)?;

    session.run(&format!(
        "INSERT INTO t VALUES (-1, 0, ''); UPDATE t SET sku = '' WHERE id = {}; DELETE FROM t WHERE id = {}; {SWAP}",
        rows / 2,
        rows - 1
    ));
    let repair = timed("automatic resync of three hidden changes", "run", caught_up)?;
    for step in [&automatic, &requested, &repair] {
        ensure!(
            step.run.logs(&["resynced", &format!(" {rows} rows read")]),
            "the {} did not run",
            step.name
        );
    }
    let mut records = 0;
    topics.scan(&topic, |_| records += 1);
    ensure!(
        records == rows + 4,
        "the topic has {records} records, and not the {rows} rows and four more"
    );

    topics.delete_all(&[topic, hot_topic]);
    session.run(&format!("SET sql_log_bin = 1; DROP DATABASE {database}"));
    Ok([snapshot, verify, automatic, requested, repair])
}

/// Leaves the session writing past the binlog.
fn load(session: &mut Session, database: &str, rows: u64) {
    session.run(&format!(
        "CREATE DATABASE {database}; USE {database};
         CREATE TABLE t (id BIGINT PRIMARY KEY, customer INT NOT NULL, sku VARCHAR(16) NOT NULL);
         {}; SET sql_log_bin = 0",
        hot_table::CREATE
    ));
    fill(session, "t", rows, "n, n * 7919 % 100000, CONCAT('SKU-', n * 31 % 1000000)");
}

/// Inserts rows whose `values` are expressions of the row's number `n`.
pub fn fill(session: &mut Session, table: &str, rows: u64, values: &str) {
    session.run(&format!("SET cte_max_recursion_depth = {ROWS_PER_INSERT}"));
    for first in (0..rows).step_by(ROWS_PER_INSERT as usize) {
        let end = rows.min(first + ROWS_PER_INSERT);
        session.run(&format!(
            "INSERT INTO {table}
             WITH RECURSIVE numbers (n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {end})
             SELECT {values} FROM numbers"
        ));
    }
}

//! rowcast alone on as many tables as a multi-tenant server has, while one more table is written.
//!
//! Time and memory should grow no faster than the number of tables. Each figure is of a whole process.

use anyhow::{Context, Result, ensure};
use rowcast_tests::names::unique_name;
use rowcast_tests::servers::{Servers, Tuning};
use rowcast_tests::wait::TIMEOUT;
use rowcast_tests::workload::{SINGLE, Workload};

use crate::goals::Goals;
use crate::hot_table::{self, HotTable};
use crate::product::Rowcast;

pub const TABLES: u64 = 10_000;

/// What was measured of one process.
struct Step {
    name: &'static str,
    seconds: f64,
    peak_megabytes: f64,
    /// The longest lag of the hot table, in seconds.
    lag: Option<f64>,
}

pub fn run(tables: u64, goals: &mut Goals) -> Result<()> {
    println!(
        "\n| Tables | Operation | Seconds | Peak MB | Longest lag of a hot table, s |\n|--:|---|--:|--:|--:|"
    );
    let (few, many) = (measure(tables / 10)?, measure(tables)?);
    for (few, many) in few.iter().zip(&many) {
        let what = format!("{} at ten times the tables", many.name);
        goals.at_most(&format!("{what}: growth of time"), many.seconds / few.seconds, 10.0);
        let growth = many.peak_megabytes / few.peak_megabytes;
        goals.at_most(&format!("{what}: growth of memory"), growth, 10.0);
        if let Some(lag) = many.lag {
            goals.at_most(&format!("{} with {tables} tables: longest lag, s", many.name), lag, 1.0);
        }
    }
    Ok(())
}

/// Each size has servers of its own, since the broker and the registry slow down as they fill.
fn measure(tables: u64) -> Result<Vec<Step>> {
    let servers = &Servers::start(Tuning::Throughput)?;
    let (database, mut session) = (unique_name("bench"), servers.mysql.session());
    let workload = Workload { tables, ..SINGLE };
    eprintln!("{tables} tables: loading");
    workload.create(&mut session, &database);
    session.run(hot_table::CREATE);
    let mut change_each = |id: &str| {
        workload.table_names().iter().for_each(|table| session.run(&workload.change(table, id)))
    };
    change_each("0");

    let connector = Rowcast::connector(servers, &unique_name("p"), &database);
    let mut hot = HotTable::begin(&connector, &database)?;
    let mut timed = |name, subcommand, arguments: &[&str]| {
        eprintln!("{tables} tables: {name}");
        let work = || connector.spawn(subcommand, arguments).finish_within(TIMEOUT * 20).succeeds();
        let (run, lag) = if subcommand == "run" { hot.during(work)? } else { (work(), None) };
        let (seconds, lag) = (run.elapsed.as_secs_f64(), lag.map(|lag| lag.as_secs_f64()));
        let peak_megabytes = run.peak_memory.context("no peak memory")? as f64 / 1e6;
        let shown = lag.map(|lag| format!("{lag:.2}")).unwrap_or_default();
        println!("| {tables} | {name} | {seconds:.1} | {peak_megabytes:.0} | {shown} |");
        anyhow::Ok(Step { name, seconds, peak_megabytes, lag })
    };
    let caught_up = &["--until-caught-up"];
    let mut steps = vec![timed("`check`", "check", &[])?, timed("first start", "run", caught_up)?];
    steps.push(timed("restart", "run", caught_up)?);
    change_each("1");
    let backlog = timed("restart with a change to each", "run", caught_up)?;
    // The hot table's rows are behind that backlog in the binlog, so they wait for all of it.
    steps.push(Step { lag: None, ..backlog });
    let verify = timed("`verify`", "verify", &[])?;
    steps.push(verify);
    ensure!(connector.topic_names().len() as u64 == tables + 1, "some table has no topic");
    Ok(steps)
}

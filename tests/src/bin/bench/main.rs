//! Drains one backlog with rowcast and with a tuned Debezium, and compares them. Linux only.
//!
//! Both read the same binlog in the clear, and write exactly once to one-partition topics with the
//! same settings on the same broker. They take turns, so the cores are shared only with the
//! servers. Each first drains a backlog that is not timed, which warms the JVMs and the broker.
//! `drain` says what is timed.

mod contender;
mod debezium;
mod drain;
mod workload;

use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use rowcast_tests::connector::unique_name;
use rowcast_tests::servers::{Servers, Tuning};

use self::contender::{Contender, Rowcast};
use self::debezium::Debezium;
use self::drain::{Figures, Outlet};
use self::workload::{WORKLOADS, Workload};

const USAGE: &str = "usage: bench [--workload bulk|single]... [--rows N] [--skip-debezium]";

#[derive(Default)]
struct Options {
    workloads: Vec<&'static Workload>,
    rows: Option<u64>,
    skip_debezium: bool,
}

impl Options {
    fn parse() -> Result<Self> {
        let mut options = Self::default();
        let mut arguments = env::args().skip(1);
        while let Some(flag) = arguments.next() {
            match flag.as_str() {
                "--workload" => {
                    let name = arguments.next().context(USAGE)?;
                    let workload = WORKLOADS.iter().find(|workload| workload.name == name);
                    options.workloads.push(workload.context(USAGE)?);
                }
                "--rows" => {
                    let rows =
                        arguments.next().and_then(|rows| rows.parse().ok()).context(USAGE)?;
                    ensure!(rows > 0 && rows % 1000 == 0, "--rows must be a multiple of 1000");
                    options.rows = Some(rows);
                }
                "--skip-debezium" => options.skip_debezium = true,
                _ => bail!(USAGE),
            }
        }
        if options.workloads.is_empty() {
            options.workloads.extend(WORKLOADS);
        }
        Ok(options)
    }
}

fn main() -> Result<()> {
    let options = Options::parse()?;
    let mut contenders: Vec<Box<dyn Contender>> = vec![Box::new(Rowcast::new()?)];
    let servers = Servers::start(Tuning::Throughput)?;
    if !options.skip_debezium {
        contenders.push(Box::new(Debezium::start(&servers)?));
    }
    let version = servers.mysql.session().value("SELECT @@version");
    println!(
        "MySQL {version}; {} cores, shared with the servers",
        thread::available_parallelism()?
    );
    for workload in options.workloads {
        let rows = options.rows.unwrap_or(workload.rows);
        let figures = race(&servers, &mut contenders, workload, rows)?;
        println!("\n{rows} rows of 12 columns, in {}", workload.description);
        report(&contenders, &figures);
    }
    Ok(())
}

fn race(
    servers: &Servers,
    contenders: &mut [Box<dyn Contender>],
    workload: &Workload,
    rows: u64,
) -> Result<Vec<Figures>> {
    let database = unique_name("bench");
    let mut session = servers.mysql.session();
    workload::create(&mut session, &database);
    let mut outlets = Vec::new();
    for contender in contenders.iter_mut() {
        let prefix = unique_name("p");
        outlets.push(Outlet::create(&servers.kafka, &format!("{prefix}.{database}")));
        contender.prepare(servers, &prefix, &database)?;
    }

    let (mut loaded, mut figures) = (0, Vec::new());
    for (round, rows) in [("warming", (rows / 2).next_multiple_of(1000)), ("timed", rows)] {
        eprintln!("{}: loading {rows} rows for the {round} round", workload.name);
        workload.load(&mut session, loaded, rows)?;
        loaded += rows;
        figures.clear();
        for (contender, outlet) in contenders.iter_mut().zip(&outlets) {
            eprintln!("{}: draining with {}", workload.name, contender.name());
            figures.push(outlet.drain(contender.as_mut(), rows)?);
        }
    }
    for (contender, outlet) in contenders.iter().zip(&outlets) {
        outlet.check_and_delete(loaded).with_context(|| contender.name())?;
    }
    session.run(&format!("DROP DATABASE {database}"));
    Ok(figures)
}

fn report(contenders: &[Box<dyn Contender>], figures: &[Figures]) {
    println!("{:<24}{:>10}{:>14}{:>14}{:>10}", "", "rows/s", "CPU µs/row", "peak MB", "seconds");
    for (contender, f) in contenders.iter().zip(figures) {
        println!(
            "{:<24}{:>10.0}{:>14.2}{:>14.1}{:>10.2}",
            contender.name(),
            f.rows_per_second,
            f.cpu_micros_per_row,
            f.peak_megabytes,
            f.seconds
        );
    }
    if let [ours, theirs] = figures {
        println!(
            "{:<24}{:>9.1}x{:>13.1}x{:>13.1}x",
            "rowcast's advantage",
            ours.rows_per_second / theirs.rows_per_second,
            theirs.cpu_micros_per_row / ours.cpu_micros_per_row,
            theirs.peak_megabytes / ours.peak_megabytes
        );
    }
}

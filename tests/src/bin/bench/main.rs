//! The benchmarks: a `race` against a tuned Debezium, and how rowcast does at `scale`. Linux only.

mod contender;
mod debezium;
mod drain;
mod race;
mod scale;
mod workload;

use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use rowcast_tests::connector;
use rowcast_tests::servers::{Servers, Tuning};

use self::contender::{Contender, Rowcast};
use self::debezium::Debezium;
use self::workload::{WORKLOADS, Workload};

const USAGE: &str = "usage: bench [--workload bulk|single|snapshot]... [--rows N] [--skip-debezium]
       bench scale [--rows N]...";

#[derive(Default)]
struct Options {
    scale: bool,
    workloads: Vec<&'static Workload>,
    rows: Vec<u64>,
    skip_debezium: bool,
}

impl Options {
    fn parse() -> Result<Self> {
        let mut arguments = env::args().skip(1).peekable();
        let mut options =
            Self { scale: arguments.next_if_eq("scale").is_some(), ..Self::default() };
        while let Some(flag) = arguments.next() {
            match flag.as_str() {
                "--workload" if !options.scale => {
                    let name = arguments.next().context(USAGE)?;
                    let workload = WORKLOADS.iter().find(|workload| workload.name == name);
                    options.workloads.push(workload.context(USAGE)?);
                }
                "--rows" if options.scale || options.rows.is_empty() => {
                    let rows =
                        arguments.next().and_then(|rows| rows.parse().ok()).context(USAGE)?;
                    ensure!(rows > 0 && rows % 1000 == 0, "--rows must be a multiple of 1000");
                    options.rows.push(rows);
                }
                "--skip-debezium" if !options.scale => options.skip_debezium = true,
                _ => bail!(USAGE),
            }
        }
        if options.workloads.is_empty() {
            options.workloads.extend(WORKLOADS);
        }
        if options.scale && options.rows.is_empty() {
            options.rows.extend(scale::SIZES);
        }
        Ok(options)
    }
}

fn main() -> Result<()> {
    let options = Options::parse()?;
    connector::require_release_binary()?;
    let servers = Servers::start(Tuning::Throughput)?;
    let version = servers.mysql.session().value("SELECT @@version");
    println!(
        "MySQL {version}; {} cores, shared with the servers",
        thread::available_parallelism()?
    );
    if options.scale {
        return scale::run(&servers, &options.rows);
    }
    let mut contenders: Vec<Box<dyn Contender>> = vec![Box::new(Rowcast::default())];
    if !options.skip_debezium {
        contenders.push(Box::new(Debezium::start(&servers)?));
    }
    for workload in options.workloads {
        let rows = options.rows.first().copied().unwrap_or(workload.rows);
        race::run(&servers, &mut contenders, workload, rows)?;
    }
    Ok(())
}

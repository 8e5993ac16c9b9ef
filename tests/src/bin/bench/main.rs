//! The benchmarks: a `comparison` against a tuned Debezium, rowcast's `footprint`, how it does at
//! `scale`, and what `cascades` cost. They print Markdown. Linux only.

mod cascades;
mod chart;
mod comparison;
mod debezium;
mod drain;
mod footprint;
mod goals;
mod hot_table;
mod idle_keys;
mod latency;
mod limits;
mod link;
mod product;
mod scale;
mod starts;

use std::path::{self, PathBuf};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use rowcast_tests::connector;
use rowcast_tests::servers::{Servers, Tuning};
use rowcast_tests::workload::WORKLOADS;

use self::debezium::Debezium;
use self::goals::Goals;
use self::product::{Product, Rowcast};

const USAGE: &str =
    "usage: bench [--workload NAME]... [--rows N] [--skip-debezium] [--baseline PATH] [--stock]
       bench scale|cascades [--rows N]...
NAME: bulk, single, snapshot, updates, wide, blobs, json, tables, latency, footprint, starts
PATH: another rowcast binary, which is given the same rows
--stock also gives them to rowcast on a MySQL with no GTIDs and minimal row metadata";
const OTHER_PARTS: [&str; 3] = ["latency", "footprint", "starts"];

#[derive(Default)]
struct Options {
    /// The benchmark of large tables that runs in place of the comparison.
    large: Option<String>,
    parts: Vec<String>,
    rows: Vec<u64>,
    skip_debezium: bool,
    baseline: Option<PathBuf>,
    stock: bool,
}

impl Options {
    fn parse() -> Result<Self> {
        let mut arguments = env::args().skip(1).peekable();
        let large = arguments.next_if(|it| it == "scale" || it == "cascades");
        let (is_large, mut options) = (large.is_some(), Self { large, ..Self::default() });
        while let Some(flag) = arguments.next() {
            match flag.as_str() {
                "--workload" if !is_large => {
                    let mut names =
                        WORKLOADS.iter().map(|workload| workload.name).chain(OTHER_PARTS);
                    options.parts.push(
                        arguments
                            .next()
                            .filter(|it| names.any(|name| name == it))
                            .context(USAGE)?,
                    );
                }
                "--rows" if is_large || options.rows.is_empty() => {
                    let rows =
                        arguments.next().and_then(|rows| rows.parse().ok()).context(USAGE)?;
                    ensure!(rows > 0 && rows % 1000 == 0, "--rows must be a multiple of 1000");
                    options.rows.push(rows);
                }
                "--skip-debezium" if !is_large => options.skip_debezium = true,
                "--stock" if !is_large => options.stock = true,
                "--baseline" if !is_large => {
                    let binary = path::absolute(arguments.next().context(USAGE)?)?;
                    ensure!(binary.is_file(), "there is no {}", binary.display());
                    options.baseline = Some(binary);
                }
                _ => bail!(USAGE),
            }
        }
        if is_large && options.rows.is_empty() {
            options.rows.extend(scale::SIZES);
        }
        Ok(options)
    }

    fn has(&self, part: &str) -> bool {
        self.parts.is_empty() || self.parts.iter().any(|name| name == part)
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
    match options.large.as_deref() {
        Some("scale") => return scale::run(&servers, &options.rows),
        Some(_) => return cascades::run(&servers, &options.rows),
        None => {}
    }
    let mut products: Vec<Box<dyn Product>> = vec![Box::new(Rowcast::default())];
    if !options.skip_debezium {
        products.push(Box::new(Debezium::start(&servers)?));
    }
    if let Some(binary) = &options.baseline {
        products.push(Box::new(Rowcast::baseline(binary.clone())));
    }
    let (mut goals, mut results, rows) =
        (Goals::default(), Vec::new(), options.rows.first().copied());
    // Latency is first, since its many small requests warm the broker's JVM. A backlog's few large
    // requests do not.
    if options.has("latency") {
        latency::run(&servers, &mut products, &mut goals)?;
    }
    if options.stock {
        products.push(Box::new(Rowcast::on_stock_server()?));
    }
    println!("\n{}", comparison::HEAD);
    for workload in WORKLOADS.iter().filter(|workload| options.has(workload.name)) {
        let figures = comparison::run(
            &servers,
            &mut products,
            workload,
            rows.unwrap_or(workload.rows),
            &mut goals,
        )?;
        results.push((workload, figures));
    }
    drop(products);
    if options.has("footprint") {
        footprint::run(&servers, rows.unwrap_or(footprint::ROWS), &mut goals)?;
    }
    if options.has("starts") {
        starts::run(&servers, &mut goals)?;
    }
    println!("\n{goals}");
    if options.parts.is_empty() && rows.is_none() && !options.skip_debezium {
        fs::write(
            connector::workspace().join("docs/explanation/benchmark.svg"),
            chart::draw(&results),
        )?;
    }
    Ok(())
}

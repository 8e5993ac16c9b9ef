//! The benchmarks: a `comparison` against a tuned Debezium, rowcast's `footprint`, how it does with
//! `many_tables` and at `scale`, and what `cascades` cost. They print Markdown. Linux only.

mod bare_mysql;
mod bare_producer;
mod cascades;
mod cases;
mod chart;
mod comparison;
mod debezium;
mod drain;
mod first_start;
mod footprint;
mod goals;
mod hot_table;
mod idle_keys;
mod latency;
mod link;
mod many_tables;
mod options;
mod product;
mod scale;
mod setup;
mod starts;

use std::collections::HashMap;
use std::{fs, thread};

use anyhow::{Context, Result};
use rowcast_tests::connector;
use rowcast_tests::servers::{Kafka, Servers, Tuning, connect};

use self::cases::{CASES, FAR_KAFKA, NEAR_KAFKA};
use self::chart::Bars;
use self::debezium::Debezium;
use self::goals::Goals;
use self::options::Options;
use self::product::{DEBEZIUM, Product, Rowcast, result_of};

type Products = Vec<Box<dyn Product>>;

fn main() -> Result<()> {
    let options = Options::parse()?;
    connector::require_release_binary()?;
    if options.has_far_server() {
        link::enter_namespace(|| {
            Servers::install()?;
            if options.skip_debezium { Ok(()) } else { connect::install().map(drop) }
        })?;
    }
    let mut goals = Goals::default();
    let servers = Servers::start(Tuning::Throughput)?;
    let (version, cores) =
        (servers.mysql.session().value("SELECT @@version"), thread::available_parallelism()?);
    println!("MySQL {version}; {cores} cores, shared with the servers");
    let sizes = if options.rows.is_empty() { &scale::SIZES[..] } else { &options.rows };
    match options.large.as_deref() {
        Some("scale") => return scale::run(&servers, sizes),
        Some(_) => return cascades::run(&servers, sizes),
        None => {}
    }
    let bars = compare_products(&servers, &options, &mut goals)?;
    let rows = options.rows.first().copied();
    if options.has("compression") {
        compare_codecs(&servers, rows)?;
    }
    if options.has("window") {
        with_a_wide_window(&servers, rows, &mut goals)?;
    }
    if options.has("footprint") {
        footprint::run(&servers, rows.unwrap_or(footprint::ROWS), &mut goals)?;
    }
    if options.has("starts") {
        starts::run(&servers, &mut goals)?;
    }
    drop(servers);
    if options.has("many-tables") {
        many_tables::run(rows.unwrap_or(many_tables::TABLES), &mut goals)?;
    }
    println!("\n{goals}");
    if options.is_full_run() {
        fs::write(
            connector::workspace().join("docs/explanation/benchmark.svg"),
            chart::draw(bars),
        )?;
    }
    Ok(())
}

/// The parts that Debezium takes part in. It returns the bars of the chart.
fn compare_products(servers: &Servers, options: &Options, goals: &mut Goals) -> Result<Vec<Bars>> {
    let mut products: Products = vec![Box::new(Rowcast::default())];
    if !options.skip_debezium {
        products.push(Box::new(Debezium::start(servers)?));
    }
    if let Some(binary) = &options.baseline {
        products.push(Box::new(Rowcast::baseline(binary.clone())));
    }
    for settings in &options.variants {
        products.push(Box::new(Rowcast::variant(settings).context(options::USAGE)?));
    }
    let mut bars = Vec::new();
    // Latency is first, since its many small requests warm the broker's JVM. A backlog's few large
    // requests do not.
    if options.has("latency") {
        bars.extend(latency::run(servers, &mut products, goals)?);
    }
    if options.has("first-start") {
        bars.extend(first_start::run(servers, &mut products, goals)?);
    }
    for &version in &options.stock_servers {
        products.push(Box::new(Rowcast::on_stock_server(version)?));
    }
    println!("\n{}", comparison::HEAD);
    let mut rates = HashMap::new();
    for case in CASES.iter().filter(|case| options.has(case.workload.name)) {
        let figures = comparison::run(servers, &mut products, case, options.rows.first().copied())?;
        comparison::judge(case, &products, &figures, goals);
        let (description, ours) = (case.workload.description, figures[0].rows_per_second);
        rates.insert(case.workload.name, ours);
        if let Some((near, share)) = case.near
            && let Some(near) = rates.get(near)
        {
            goals.at_least(&format!("{description}: share of the near rate"), ours / near, share);
        }
        if let Some(theirs) = result_of(DEBEZIUM, &products, &figures) {
            bars.push(Bars::of_rates(description.into(), [ours, theirs.rows_per_second]));
        }
    }
    Ok(bars)
}

/// rowcast's default codec against the others, with a near broker and a far one.
fn compare_codecs(servers: &Servers, rows: Option<u64>) -> Result<()> {
    let mut products: Products = vec![Box::new(Rowcast::default())];
    for codec in ["none", "zstd"] {
        let setting = format!("producer.override.compression.type={codec}");
        products.push(Box::new(Rowcast::variant(&setting).context("a setting")?));
    }
    println!("\n{}", comparison::HEAD);
    for case in [NEAR_KAFKA, FAR_KAFKA] {
        comparison::run(servers, &mut products, &case, rows.or(Some(case.workload.rows / 4)))?;
    }
    Ok(())
}

/// A broker's default socket buffer bounds what a far producer can send. This one has no such bound.
fn with_a_wide_window(servers: &Servers, rows: Option<u64>, goals: &mut Goals) -> Result<()> {
    const SETTING: &str = "socket.receive.buffer.bytes=-1";
    let kafka = Kafka::start_with(Tuning::Throughput, SETTING)?.into();
    let servers = &Servers { kafka, ..servers.clone() };
    let mut products: Products = vec![Box::new(Rowcast::default())];
    println!("\nA broker with {SETTING}\n\n{}", comparison::HEAD);
    let rows = rows.or(Some(NEAR_KAFKA.workload.rows));
    let mut rate =
        |case| comparison::run(servers, &mut products, case, rows).map(|it| it[0].rows_per_second);
    let (near, far) = (rate(&NEAR_KAFKA)?, rate(&FAR_KAFKA)?);
    let what =
        format!("{}, with {SETTING}: share of the near rate", FAR_KAFKA.workload.description);
    goals.at_least(&what, far / near, 0.5);
    Ok(())
}

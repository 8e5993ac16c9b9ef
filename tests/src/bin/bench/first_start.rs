//! A first start with many tables of one row each, as Avro. The product makes every topic and
//! registers every schema. The clock runs from its start until each row is committed.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rowcast_tests::http;
use rowcast_tests::names::unique_name;
use rowcast_tests::servers::{Registry, Servers};
use rowcast_tests::topics::Topics;
use rowcast_tests::wait::TIMEOUT;
use rowcast_tests::workload::{SINGLE, Workload};
use serde_json::json;

use crate::chart::Bars;
use crate::goals::Goals;
use crate::link;
use crate::product::{DEBEZIUM, Job, Product, result_of};
use crate::setup::{Records, Server, Setup};

const TIMED: Workload = Workload { tables: 1_000, ..SINGLE };
/// A start with these tables warms the JVMs.
const WARMING: Workload = Workload { tables: 200, ..SINGLE };
const NEAR: Setup = Setup { records: Records::Avro, ..Setup::USUAL };
const GOAL: f64 = 3.0;
const SAMPLE_EVERY: Duration = Duration::from_millis(250);

pub fn run(
    servers: &Servers,
    products: &mut [Box<dyn Product>],
    goals: &mut Goals,
) -> Result<Vec<Bars>> {
    let [warming, timed] = [WARMING, TIMED].map(|workload| load(servers, &workload));
    let (warming, timed, mut bars) = (warming?, timed?, Vec::new());
    println!("\n| First start with {} tables | | Seconds |\n|---|---|--:|", TIMED.tables);
    for (title, setup) in
        [("", NEAR), (", registry 20 ms away", NEAR.with_far(Server::Registry, 20))]
    {
        link::set_round_trip(setup.round_trip());
        let (title, mut results) = (format!("first start, 1,000 tables{title}"), Vec::new());
        for (index, product) in products.iter_mut().enumerate() {
            // Debezium makes its many requests one after the other, and would take several minutes.
            if setup.far.is_some() && product.name() == DEBEZIUM {
                continue;
            }
            eprintln!("{title}: {}", product.name());
            // The registry slows down as it fills, so each product has one of its own.
            let servers = &Servers { registry: Registry::start()?.into(), ..servers.clone() };
            start(servers, product.as_mut(), &WARMING, &warming, NEAR)?;
            let (seconds, topics) = start(servers, product.as_mut(), &TIMED, &timed, setup)?;
            println!("| {title} | {} | {seconds:.1} |", product.name());
            results.push(seconds);
            if index == 0 && setup.far.is_none() {
                println!("| | the broker's own time | {:.1} |", brokers_time(servers, &topics));
                println!(
                    "| | the registry's own time | {:.1} |",
                    registrys_time(servers, &topics)?
                );
            }
        }
        if let Some(&theirs) =
            result_of(DEBEZIUM, products, &results).filter(|_| setup.far.is_none())
        {
            goals.at_least(
                &format!("{title}: times as fast as Debezium"),
                theirs / results[0],
                GOAL,
            );
            bars.push(Bars::of_times(title, [results[0], theirs], "s"));
        }
    }
    servers.mysql.session().run(&format!("DROP DATABASE {warming}; DROP DATABASE {timed}"));
    Ok(bars)
}

/// Returns the database.
fn load(servers: &Servers, workload: &Workload) -> Result<String> {
    let (database, mut session) = (unique_name("bench"), servers.mysql.session());
    workload.create(&mut session, &database);
    workload.load(&mut session, 0, workload.tables).map(|()| database)
}

/// Returns the seconds, and the topics that the product made. They are deleted again.
fn start(
    servers: &Servers,
    product: &mut dyn Product,
    workload: &Workload,
    database: &str,
    setup: Setup,
) -> Result<(f64, Vec<String>)> {
    let (prefix, topics) = (&unique_name("p"), Topics::new(&servers.kafka));
    let names = workload.table_names();
    let names = Vec::from_iter(names.iter().map(|table| format!("{prefix}.{database}.{table}")));
    let (start, common) = (Instant::now(), format!("{prefix}.{database}.orders"));
    let process = product.snapshot(Job { servers, prefix, database, setup })?;
    while topics.starting_with(&common).len() < names.len() || !topics.have_commits(&names) {
        let is_alive = process.exit_status()?.is_none() && start.elapsed() < TIMEOUT * 5;
        ensure!(is_alive, "the start did not finish\n{}", process.output_tail());
        thread::sleep(SAMPLE_EVERY);
    }
    let seconds = start.elapsed().as_secs_f64();
    product.stop()?;
    let mut records = 0;
    topics.scan_all(&names, |_| records += 1);
    ensure!(records == names.len(), "{records} records came from {} tables", names.len());
    topics.delete_all(&names);
    Ok((seconds, names))
}

/// The seconds in which the broker makes as many topics, when one request asks for all.
fn brokers_time(servers: &Servers, like: &[String]) -> f64 {
    let (topics, names) = (Topics::new(&servers.kafka), like.iter().map(|it| format!("bare{it}")));
    let (names, start) = (Vec::from_iter(names), Instant::now());
    topics.create_all(&names, 1, &[]);
    // A partition answers only once the broker has made its files.
    names.last().map(|last| topics.high_watermark(last, 0));
    let seconds = start.elapsed().as_secs_f64();
    topics.delete_all(&names);
    seconds
}

/// The seconds in which the registry takes the topics' schemas once more, under other names.
fn registrys_time(servers: &Servers, topics: &[String]) -> Result<f64> {
    let (url, mut schemas) = (servers.registry.url(), Vec::new());
    for subject in topics.iter().flat_map(|it| [format!("{it}-key"), format!("{it}-value")]) {
        let reply = http::call("GET", &format!("{url}/subjects/{subject}/versions/latest"), None)?;
        let text = reply["schema"].as_str().unwrap_or_default().replace("orders", "others");
        schemas.push((format!("{url}/subjects/bare{subject}/versions"), json!({"schema": text})));
    }
    let start = Instant::now();
    thread::scope(|scope| {
        let senders = Vec::from_iter(schemas.chunks(schemas.len() / 4).map(|share| {
            let send = |(url, body): &(String, _)| http::call("POST", url, Some(body)).map(drop);
            scope.spawn(move || share.iter().try_for_each(send))
        }));
        senders.into_iter().try_for_each(|sender| sender.join().expect("a sender"))
    })?;
    Ok(start.elapsed().as_secs_f64())
}

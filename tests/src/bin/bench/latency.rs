//! From MySQL's commit to a `read_committed` consumer, under a steady load of one-row transactions.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::OwnedMessage;
use rdkafka::{Offset, Timestamp, TopicPartitionList};
use rowcast_tests::names::unique_name;
use rowcast_tests::servers::Servers;
use rowcast_tests::topics::{Topics, reader_config};
use rowcast_tests::wait::TIMEOUT;
use rowcast_tests::workload::SINGLE;

use crate::bare_producer::BareProducer;
use crate::chart::Bars;
use crate::drain::OutputTopics;
use crate::goals::Goals;
use crate::product::{BASELINE, DEBEZIUM, Job, Product, result_of};
use crate::setup::{Setup, TunedFor};

const PERIOD: Duration = Duration::from_millis(2);
const WARMING: usize = 2_500;
const TIMED: usize = 10_000;

const NAMES: [&str; 2] = ["median", "99th percentile"];
/// How many times as long Debezium must take.
const GOALS: [f64; 2] = [1.0, 2.0];

pub fn run(
    servers: &Servers,
    products: &mut [Box<dyn Product>],
    goals: &mut Goals,
) -> Result<Vec<Bars>> {
    println!(
        "\n| Latency at 500 transactions a second, ms | Median | 99th percentile |\n|---|--:|--:|"
    );
    // An untimed round first, so that the broker's JVM is as warm for the first product as for the
    // last.
    for product in products.iter_mut() {
        measure(servers, product.as_mut())?;
    }
    let show = |name: &str, [median, tail]: [f64; 2]| {
        println!("| {name} | {median:.1} | {tail:.1} |");
        [median, tail]
    };
    let mut results = Vec::new();
    for product in products.iter_mut() {
        let waits = measure(servers, product.as_mut())?;
        results.push(show(product.name(), waits));
    }
    show("bare producer", measure_bare_producer(servers)?);
    let (ours, mut bars) = (results[0], Vec::new());
    for (index, name) in NAMES.into_iter().enumerate() {
        let what = format!("latency, {name}");
        if let Some(theirs) = result_of(BASELINE, products, &results) {
            goals.at_most(
                &format!("{what}: times the baseline's"),
                ours[index] / theirs[index],
                1.1,
            );
        }
        if let Some(theirs) = result_of(DEBEZIUM, products, &results) {
            let lead = theirs[index] / ours[index];
            goals.at_least(&format!("{what}: times as fast as Debezium"), lead, GOALS[index]);
            bars.push(Bars::of_times(what, [ours[index], theirs[index]], "ms"));
        }
    }
    Ok(bars)
}

/// The median and the 99th percentile, in milliseconds.
fn measure(servers: &Servers, product: &mut dyn Product) -> Result<[f64; 2]> {
    eprintln!("latency: {}", product.name());
    let (database, mut session) = (unique_name("bench"), servers.mysql.session());
    SINGLE.create(&mut session, &database);
    let output = OutputTopics::create(servers, &database, &SINGLE);
    let setup = Setup { tuned_for: TunedFor::Latency, ..Setup::USUAL };
    product.prepare(Job { servers, prefix: &output.prefix, database: &database, setup })?;
    product.resume()?;
    let table = SINGLE.table_names().remove(0);
    let waits = time(servers, &output.rows[0], |number| {
        session.run(&SINGLE.change(&table, &number.to_string()));
    });
    product.stop()?;
    output.check_and_delete((WARMING + TIMED) as u64)?;
    waits
}

/// MySQL does the same work, but the producer hears of each row at once. It commits all rows that
/// are waiting, with one more record to another topic as their position.
fn measure_bare_producer(servers: &Servers) -> Result<[f64; 2]> {
    let (database, mut session) = (unique_name("bench"), servers.mysql.session());
    SINGLE.create(&mut session, &database);
    let names = [(); 2].map(|()| unique_name("bare"));
    Topics::new(&servers.kafka).create_all(&names, 1, &[]);
    let (producer, [rows, positions]) = (BareProducer::new(servers, Setup::USUAL)?, &names);
    let (value, key) = (Some(vec![0; 300]), Some(vec![0; 8]));
    let record = &OwnedMessage::new(value, key, String::new(), Timestamp::NotAvailable, 0, 0, None);
    let (table, (written, waiting)) = (SINGLE.table_names().remove(0), mpsc::channel());
    thread::scope(|scope| {
        let sender = scope.spawn(move || {
            while waiting.recv().is_ok() {
                let topics = [positions, rows].into_iter().chain(waiting.try_iter().map(|()| rows));
                producer.transact(topics.map(|topic| (topic.as_str(), record)))?;
                // A transaction that began at once would be refused, until the markers are written.
                thread::sleep(Duration::from_millis(1));
            }
            anyhow::Ok(())
        });
        let waits = time(servers, rows, move |number| {
            session.run(&SINGLE.change(&table, &number.to_string()));
            let _ = written.send(());
        });
        sender.join().expect("the producer").and(waits)
    })
}

/// Calls `write` at a steady pace, and times each row from that call's end to its arrival.
fn time(servers: &Servers, topic: &str, mut write: impl FnMut(usize)) -> Result<[f64; 2]> {
    let (commits, arrivals) = thread::scope(|scope| {
        let (arrivals, start) = (scope.spawn(|| consume(servers, topic)), Instant::now());
        let commit = |number: usize| {
            let due = start + PERIOD * number as u32;
            thread::sleep(due.saturating_duration_since(Instant::now()));
            write(number);
            Instant::now()
        };
        (Vec::from_iter((0..WARMING + TIMED).map(commit)), arrivals.join().expect("the consumer"))
    });
    // There is one writer and one partition, so commits and arrivals are in the same order.
    let pairs = commits.into_iter().zip(arrivals?).skip(WARMING);
    let mut waits: Vec<_> =
        pairs.map(|(commit, arrival)| arrival.saturating_duration_since(commit)).collect();
    waits.sort();
    Ok([50, 99].map(|percent| waits[waits.len() * percent / 100].as_secs_f64() * 1e3))
}

fn consume(servers: &Servers, topic: &str) -> Result<Vec<Instant>> {
    let consumer: BaseConsumer =
        reader_config(servers.kafka.client()).set("socket.nagle.disable", "true").create()?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(topic, 0, Offset::Offset(0))?;
    consumer.assign(&partitions)?;
    let (start, mut arrivals) = (Instant::now(), Vec::new());
    while arrivals.len() < WARMING + TIMED {
        ensure!(start.elapsed() < TIMEOUT, "only {} records came", arrivals.len());
        arrivals
            .extend(consumer.poll(Duration::from_millis(100)).transpose()?.map(|_| Instant::now()));
    }
    Ok(arrivals)
}

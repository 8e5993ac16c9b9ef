//! How long a start takes: with a long history, and with many tables.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rdkafka::Message;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rowcast_tests::connector::Connector;
use rowcast_tests::names::unique_name;
use rowcast_tests::servers::Servers;
use rowcast_tests::sql::Session;
use rowcast_tests::wait::{self, TIMEOUT};
use rowcast_tests::workload::{BULK, Workload};

use crate::goals::Goals;
use crate::product::Rowcast;

const TABLES: [u64; 2] = [200, 2_000];
const CHECKPOINTS: usize = 1_000_000;
/// A million real commits would take over an hour.
const COMMITS: usize = 5_000;
/// The broker's cleaner looks for work every 15 s.
const CLEANING: Duration = Duration::from_secs(25);

pub fn run(servers: &Servers, goals: &mut Goals) -> Result<()> {
    let (connector, mut session, workload) = set_up(servers, 1);
    connector.catch_up();
    let seconds = first_record(&connector, &mut session, &workload, 0)?;
    goals.at_most("seconds from a start to the first record", seconds, 1.0);
    eprintln!("starts: writing {CHECKPOINTS} checkpoints");
    age(&connector)?;
    for (id, wait, when) in [(1, Duration::ZERO, "just written"), (2, CLEANING, "compacted")] {
        thread::sleep(wait);
        let seconds = first_record(&connector, &mut session, &workload, id)?;
        goals.at_most(&format!("the same, with {CHECKPOINTS} checkpoints {when}"), seconds, 1.0);
    }

    println!("\n| Tables | First start, s | Restart, s | Peak MB |\n|--:|--:|--:|--:|");
    let [few, many] = TABLES.map(|tables| with_tables(servers, tables));
    let (few, many, factor) = (few?, many?, (TABLES[1] / TABLES[0]) as f64);
    for (index, what) in ["a first start", "a restart", "peak memory"].into_iter().enumerate() {
        goals.at_most(
            &format!("growth of {what} at ten times the tables"),
            many[index] / few[index],
            factor,
        );
    }
    Ok(())
}

fn set_up(servers: &Servers, tables: u64) -> (Connector, Session, Workload) {
    let (database, mut session) = (unique_name("bench"), servers.mysql.session());
    let workload = Workload { tables, rows_per_transaction: 1, ..BULK };
    workload.create(&mut session, &database);
    (Rowcast::connector(servers, &unique_name("p"), &database), session, workload)
}

/// The seconds from starting the process until a change that was waiting is committed.
fn first_record(
    connector: &Connector,
    session: &mut Session,
    workload: &Workload,
    id: u64,
) -> Result<f64> {
    let (table, topics) = (workload.table_names().remove(0), connector.topics());
    let topic =
        format!("{}.{}.{table}", connector.name, connector.settings["database.include.list"]);
    if id == 0 {
        topics.create(&topic, 1, &[]);
    }
    let before = topics.stable_offset(&topic, 0);
    session.run(&workload.change(&table, &id.to_string()));
    let (start, running) = (Instant::now(), connector.spawn("run", &[]));
    wait::until("the first record", || topics.stable_offset(&topic, 0) > before);
    let seconds = start.elapsed().as_secs_f64();
    running.stop_with("TERM").succeeds();
    Ok(seconds)
}

/// Writes the connector's checkpoint again and again, far faster than any connector could.
fn age(connector: &Connector) -> Result<()> {
    let (topic, mut checkpoint) = (format!("_rowcast.{}.offsets", connector.name), None);
    connector.topics().scan(&topic, |message| {
        if message.key() == Some(b"checkpoint") {
            checkpoint = message.payload().map(Vec::from);
        }
    });
    let checkpoint = checkpoint.context("no checkpoint")?;
    let producer: BaseProducer = (connector.servers.kafka.client())
        .set("transactional.id", &topic)
        .set("linger.ms", "1")
        .set("retry.backoff.ms", "1")
        .set("socket.nagle.disable", "true")
        .create()?;
    producer.init_transactions(TIMEOUT)?;
    for _ in 0..COMMITS {
        producer.begin_transaction()?;
        for _ in 0..CHECKPOINTS / COMMITS {
            producer
                .send(BaseRecord::to(&topic).key("checkpoint").payload(&checkpoint))
                .map_err(|(error, _)| error)?;
        }
        while producer.in_flight_count() > 0 {
            producer.poll(Duration::ZERO);
        }
        producer.commit_transaction(TIMEOUT)?;
    }
    Ok(())
}

/// The seconds of a first start, which snapshots a row of each table, and of a restart with a
/// change to each table. The third figure is the most memory of either.
fn with_tables(servers: &Servers, tables: u64) -> Result<[f64; 3]> {
    eprintln!("starts: {tables} tables");
    let (connector, mut session, workload) = set_up(servers, tables);
    let mut runs = Vec::new();
    for round in 0..2 {
        workload.load(&mut session, round * tables, tables)?;
        runs.push(
            connector.spawn("run", &["--until-caught-up"]).finish_within(TIMEOUT * 10).succeeds(),
        );
    }
    let mut records = 0;
    let names = connector.topic_names();
    connector.topics().scan_all(&names, |_| records += 1);
    ensure!(records == (tables + 2) * 2, "{records} records came from {tables} tables");
    let peak = runs
        .iter()
        .filter_map(|run| run.peak_memory)
        .max()
        .context("cannot read the peak memory")?;
    let figures = [runs[0].elapsed.as_secs_f64(), runs[1].elapsed.as_secs_f64(), peak as f64 / 1e6];
    println!("| {tables} | {:.1} | {:.1} | {:.0} |", figures[0], figures[1], figures[2]);
    Ok(figures)
}

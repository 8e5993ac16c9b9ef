//! How long a start takes, with no history and with a long one.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::Message;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rowcast_tests::connector::Connector;
use rowcast_tests::names::unique_name;
use rowcast_tests::servers::Servers;
use rowcast_tests::sql::Session;
use rowcast_tests::wait::{self, TIMEOUT};
use rowcast_tests::workload::SINGLE;

use crate::goals::Goals;
use crate::product::Rowcast;

const CHECKPOINTS: usize = 1_000_000;
/// A million real commits would take over an hour.
const COMMITS: usize = 5_000;
/// The broker's cleaner looks for work every 15 s.
const CLEANING: Duration = Duration::from_secs(25);

pub fn run(servers: &Servers, goals: &mut Goals) -> Result<()> {
    let (database, mut session) = (unique_name("bench"), servers.mysql.session());
    SINGLE.create(&mut session, &database);
    let connector = Rowcast::connector(servers, &unique_name("p"), &database);
    connector.catch_up();
    let seconds = first_record(&connector, &mut session, 0)?;
    goals.at_most("seconds from a start to the first record", seconds, 1.0);
    eprintln!("starts: writing {CHECKPOINTS} checkpoints");
    age(&connector)?;
    for (id, wait, when) in [(1, Duration::ZERO, "just written"), (2, CLEANING, "compacted")] {
        thread::sleep(wait);
        let seconds = first_record(&connector, &mut session, id)?;
        goals.at_most(&format!("the same, with {CHECKPOINTS} checkpoints {when}"), seconds, 1.0);
    }
    Ok(())
}

/// The seconds from starting the process until a change that was waiting is committed.
fn first_record(connector: &Connector, session: &mut Session, id: u64) -> Result<f64> {
    let (table, topics) = (SINGLE.table_names().remove(0), connector.topics());
    let topic =
        format!("{}.{}.{table}", connector.name, connector.settings["database.include.list"]);
    if id == 0 {
        topics.create(&topic, 1, &[]);
    }
    let before = topics.stable_offset(&topic, 0);
    session.run(&SINGLE.change(&table, &id.to_string()));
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

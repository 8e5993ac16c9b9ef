//! A table that is written steadily, and the time that its changes take to reach a consumer.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use rowcast_tests::connector::Connector;
use rowcast_tests::servers::Servers;
use rowcast_tests::topics::reader_config;

pub const CREATE: &str = "CREATE TABLE hot (id BIGINT AUTO_INCREMENT PRIMARY KEY)";
const PERIOD: Duration = Duration::from_millis(20);

/// Follows the table's topic, which has one partition.
pub struct HotTable {
    consumer: BaseConsumer,
    servers: Servers,
    database: String,
    /// When each row was committed in MySQL, and when its record arrived.
    commits: Vec<Instant>,
    arrivals: Vec<Instant>,
}

impl HotTable {
    /// Runs the connector on this table alone, so that each later row gives exactly one record.
    pub fn begin(connector: &Connector, database: &str) -> Result<Self> {
        let (servers, topic) = (&connector.servers, &format!("{}.{database}.hot", connector.name));
        connector.topics().create(topic, 1, &[]);
        connector.with(&[("table.include.list", &format!("{database}.hot"))]).catch_up();
        let consumer: BaseConsumer = reader_config(servers.kafka.client()).create()?;
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_offset(topic, 0, Offset::Offset(0))?;
        consumer.assign(&partitions)?;
        let (servers, database) = (servers.clone(), database.into());
        Ok(Self { consumer, servers, database, commits: Vec::new(), arrivals: Vec::new() })
    }

    /// Writes the table while `work` runs the connector. It returns the longest lag of the rows that
    /// were written after the first record came, if there are any.
    pub fn during<T>(&mut self, work: impl FnOnce() -> T) -> Result<(T, Option<Duration>)> {
        let (is_over, earlier) = (&AtomicBool::new(false), self.arrivals.len());
        let Self { consumer, servers, database, commits, arrivals } = self;
        let (result, end) = thread::scope(|scope| {
            scope.spawn(|| {
                let mut session = servers.mysql.session();
                while !is_over.load(SeqCst) {
                    session.run(&format!("INSERT INTO {database}.hot VALUES ()"));
                    commits.push(Instant::now());
                    thread::sleep(PERIOD);
                }
            });
            let reader = scope.spawn(|| {
                // The last records may still be on their way when the connector has ended.
                loop {
                    match consumer.poll(Duration::from_millis(500)).transpose()? {
                        Some(_) => arrivals.push(Instant::now()),
                        None if is_over.load(SeqCst) => return anyhow::Ok(()),
                        None => {}
                    }
                }
            });
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            let end = Instant::now();
            is_over.store(true, SeqCst);
            reader.join().ok().context("the consumer has panicked")??;
            anyhow::Ok((result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)), end))
        })?;
        let Some(&first) = arrivals.get(earlier) else { return Ok((result, None)) };
        // There is one writer, so commits and arrivals are in the same order. A row that has not
        // arrived has waited at least until the connector's end.
        let pairs = commits.iter().zip(arrivals.iter().chain(std::iter::repeat(&end)));
        let timed = pairs.filter(|(commit, _)| **commit > first);
        Ok((
            result,
            timed.map(|(commit, arrival)| arrival.saturating_duration_since(*commit)).max(),
        ))
    }
}

//! What librdkafka and the broker themselves allow: a producer that only sends records from memory.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use rdkafka::Message;
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rowcast_tests::names::unique_name;
use rowcast_tests::servers::Servers;
use rowcast_tests::topics::Topics;
use rowcast_tests::wait::TIMEOUT;

use crate::drain::LARGE_BATCHES;
use crate::setup::Setup;

/// A transaction holds so many bytes of keys and values.
const TRANSACTION_BYTES: usize = 64 << 20;

/// A transactional producer with rowcast's default settings.
pub struct BareProducer {
    producer: BaseProducer,
    max_waiting: i32,
}

impl BareProducer {
    pub fn new(servers: &Servers, setup: Setup) -> Result<Self> {
        let producer: BaseProducer = (servers.kafka.client())
            .set("bootstrap.servers", setup.bootstrap_servers(servers)?)
            .set("transactional.id", unique_name("bare"))
            .set("batch.size", setup.batch_bytes().to_string())
            .set("batch.num.messages", "30000")
            .set("message.max.bytes", "8388608")
            .set("compression.type", "lz4")
            .set("linger.ms", "500")
            .set("socket.nagle.disable", "true")
            .set("retry.backoff.ms", "1")
            .set("delivery.report.only.error", "true")
            .set("queue.buffering.max.messages", "0")
            .create()?;
        producer.init_transactions(TIMEOUT)?;
        Ok(Self { producer, max_waiting: i32::MAX })
    }

    /// Commits the records to the first partition of each topic that they come with.
    pub fn transact<'a>(
        &self,
        records: impl IntoIterator<Item = (&'a str, &'a OwnedMessage)>,
    ) -> Result<()> {
        self.producer.begin_transaction()?;
        for (topic, record) in records {
            // A longer queue would only fall out of the processor's cache.
            while self.producer.in_flight_count() > self.max_waiting {
                thread::sleep(Duration::from_micros(200));
            }
            let (key, payload, headers) =
                (record.key(), record.payload(), record.headers().cloned());
            let record = BaseRecord { key, payload, headers, ..BaseRecord::to(topic).partition(0) };
            self.producer.send(record).map_err(|(error, _)| error)?;
        }
        // With a time limit, the crate's flush would wait in steps of 100 ms.
        while self.producer.flush(Duration::ZERO).is_err() {
            thread::sleep(Duration::from_micros(100));
        }
        Ok(self.producer.commit_transaction(TIMEOUT)?)
    }
}

/// Sends `rows` records like the first ones of `models`, to as many topics, and returns the rate.
pub fn rate(servers: &Servers, setup: Setup, models: &[String], rows: u64) -> Result<f64> {
    let (topics, mut records, mut bytes) = (Topics::new(&servers.kafka), Vec::new(), 0);
    topics.scan(&models[0], |message| {
        if bytes < TRANSACTION_BYTES / models.len() {
            bytes += message.key_len() + message.payload_len();
            records.push(message.detach());
        }
    });
    let names = Vec::from_iter(models.iter().map(|_| unique_name("bare")));
    topics.create_all(&names, 1, &[LARGE_BATCHES]);
    // Each topic has room for four batches.
    let max_waiting = 4 * setup.batch_bytes() * names.len() * records.len() / bytes;
    let max_waiting = max_waiting.try_into()?;
    let producer = BareProducer { max_waiting, ..BareProducer::new(servers, setup)? };
    let transact = |records: &[OwnedMessage]| {
        let to_each = names.iter().flat_map(|it| records.iter().map(move |record| (&**it, record)));
        producer.transact(to_each)
    };
    transact(&records[..1])?;
    let per_round = records.len() * names.len();
    let (start, rounds) = (Instant::now(), (rows as usize).div_ceil(per_round));
    (0..rounds).try_for_each(|_| transact(&records))?;
    let rate = (rounds * per_round) as f64 / start.elapsed().as_secs_f64();
    topics.delete_all(&names);
    Ok(rate)
}

//! Reads and manages Kafka topics, as a `read_committed` consumer and an administrator would.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_executor::block_on;
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Message, OwnedMessage};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::servers::Kafka;
use crate::wait::{self, TIMEOUT};

/// The settings of a `read_committed` consumer that is given its partitions, and stores no offsets.
pub fn reader_config(mut client: ClientConfig) -> ClientConfig {
    client
        .set("group.id", "never-joined")
        .set("enable.auto.commit", "false")
        .set("isolation.level", "read_committed");
    client
}

/// A client of one Kafka cluster.
pub struct Topics {
    config: ClientConfig,
    committed: BaseConsumer,
    uncommitted: BaseConsumer,
}

impl Topics {
    pub fn new(kafka: &Kafka) -> Self {
        let config = kafka.client();
        let consumer =
            |isolation| config.clone().set("isolation.level", isolation).create().unwrap();
        Self {
            committed: consumer("read_committed"),
            uncommitted: consumer("read_uncommitted"),
            config,
        }
    }

    pub fn starting_with(&self, prefix: &str) -> Vec<String> {
        let metadata = self.committed.fetch_metadata(None, TIMEOUT).unwrap();
        let names = metadata.topics().iter().map(|topic| topic.name().to_owned());
        let mut names: Vec<_> = names.filter(|name| name.starts_with(prefix)).collect();
        names.sort();
        names
    }

    /// Zero for a topic that does not exist.
    pub fn partitions(&self, topic: &str) -> i32 {
        let metadata = self.committed.fetch_metadata(Some(topic), TIMEOUT).unwrap();
        metadata.topics()[0].partitions().len() as i32
    }

    /// The next offset of a partition, counting open and aborted transactions, and markers.
    pub fn high_watermark(&self, topic: &str, partition: i32) -> i64 {
        end(&self.uncommitted, topic, partition)
    }

    /// The offset up to which every transaction of a partition has ended.
    pub fn stable_offset(&self, topic: &str, partition: i32) -> i64 {
        end(&self.committed, topic, partition)
    }

    /// Whether the first partition of each topic has a transaction that has ended. It takes one request.
    pub fn have_commits(&self, topics: &[String]) -> bool {
        let mut ends = TopicPartitionList::new();
        for topic in topics {
            ends.add_partition_offset(topic, 0, Offset::End).unwrap();
        }
        self.committed.offsets_for_times(ends, TIMEOUT).is_ok_and(|ends| {
            ends.elements().iter().all(|end| matches!(end.offset(), Offset::Offset(1..)))
        })
    }

    /// Visits every committed record, after waiting for the transactions that are open now.
    ///
    /// The broker acknowledges a commit before it writes the markers, so without that wait the
    /// last records of a producer that has just exited could be missed.
    pub fn scan(&self, topic: &str, visit: impl FnMut(&BorrowedMessage<'_>)) {
        self.scan_all(&[topic.into()], visit);
    }

    pub fn scan_all(&self, topics: &[String], visit: impl FnMut(&BorrowedMessage<'_>)) {
        self.scan_from(topics, Offset::Offset(0), visit);
    }

    /// Like [`scan_all`](Self::scan_all), but a topic may have lost its start.
    pub fn scan_remaining(&self, topics: &[String], visit: impl FnMut(&BorrowedMessage<'_>)) {
        self.scan_from(topics, Offset::Beginning, visit);
    }

    fn scan_from(
        &self,
        topics: &[String],
        start: Offset,
        mut visit: impl FnMut(&BorrowedMessage<'_>),
    ) {
        let (mut assignment, mut unfinished) = (TopicPartitionList::new(), Vec::new());
        for (topic, partition) in
            topics.iter().flat_map(|it| (0..self.partitions(it)).map(move |n| (it, n)))
        {
            let written = self.high_watermark(topic, partition);
            wait::until(&format!("an open transaction on {topic} to end"), || {
                self.stable_offset(topic, partition) >= written
            });
            if written > 0 {
                assignment.add_partition_offset(topic, partition, start).unwrap();
                unfinished.push(partition);
            }
        }
        if unfinished.is_empty() {
            return;
        }
        let consumer: BaseConsumer = reader_config(self.config.clone())
            .set("enable.partition.eof", "true")
            .set("auto.offset.reset", "error")
            .set("fetch.wait.max.ms", "5")
            .set("fetch.queue.backoff.ms", "5")
            .create()
            .unwrap();
        consumer.assign(&assignment).unwrap();
        let mut progress = Instant::now();
        while !unfinished.is_empty() {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => {
                    visit(&message);
                    progress = Instant::now();
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => {
                    // This event does not name its topic. So several topics can be scanned together
                    // only while nobody writes to them.
                    unfinished
                        .iter()
                        .position(|&it| it == partition)
                        .map(|at| unfinished.swap_remove(at));
                }
                Some(Err(error)) => panic!("reading {}: {error}", topics[0]),
                None => assert!(progress.elapsed() < TIMEOUT, "reading {} has stalled", topics[0]),
            }
        }
    }

    /// Writes one record to the first partition.
    pub fn send(&self, topic: &str, key: &[u8], value: Option<&str>) {
        self.send_to(topic, 0, Some(key), value.map(str::as_bytes));
    }

    /// Writes records to the first partition, in order.
    pub fn send_all(&self, topic: &str, records: &[(String, Option<String>)]) {
        let producer: BaseProducer = self.config.create().unwrap();
        for (key, value) in records {
            let record = BaseRecord::to(topic).partition(0).key(key);
            producer.send(BaseRecord { payload: value.as_ref(), ..record }).unwrap();
        }
        producer.flush(TIMEOUT).unwrap();
    }

    pub fn send_to(&self, topic: &str, partition: i32, key: Option<&[u8]>, value: Option<&[u8]>) {
        self.send_record(BaseRecord {
            key,
            payload: value,
            ..BaseRecord::to(topic).partition(partition)
        });
    }

    /// Writes a record again where it was, with its headers.
    pub fn send_copy(&self, record: &OwnedMessage) {
        let (key, payload, headers) = (record.key(), record.payload(), record.headers().cloned());
        let place = BaseRecord::to(record.topic()).partition(record.partition());
        self.send_record(BaseRecord { key, payload, headers, ..place });
    }

    fn send_record(&self, record: BaseRecord<'_, [u8], [u8]>) {
        let producer: BaseProducer = self.config.create().unwrap();
        producer.send(record).unwrap();
        producer.flush(TIMEOUT).unwrap();
    }

    /// Writes records to the first partition in a transaction, and aborts it.
    pub fn send_aborted(&self, topic: &str, count: usize) {
        let producer: BaseProducer =
            self.config.clone().set("transactional.id", topic).create().unwrap();
        producer.init_transactions(TIMEOUT).unwrap();
        producer.begin_transaction().unwrap();
        for _ in 0..count {
            producer.send(BaseRecord::to(topic).partition(0).key("k").payload("v")).unwrap();
        }
        producer.flush(TIMEOUT).unwrap();
        producer.abort_transaction(TIMEOUT).unwrap();
    }

    /// Gives the topic `count` partitions.
    pub fn grow(&self, topic: &str, count: i32) {
        let wanted = NewPartitions::new(topic, count as usize);
        let grown = block_on(self.admin().create_partitions([&wanted], &AdminOptions::new()));
        grown.unwrap().remove(0).unwrap();
        wait::until("the partitions to appear", || self.partitions(topic) == count);
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config.create().unwrap()
    }

    pub fn create(&self, topic: &str, partitions: i32, settings: &[(&str, &str)]) {
        self.create_all(&[topic.into()], partitions, settings);
    }

    pub fn create_all(&self, topics: &[String], partitions: i32, settings: &[(&str, &str)]) {
        let new = |topic| NewTopic {
            config: settings.into(),
            ..NewTopic::new(topic, partitions, TopicReplication::Fixed(-1))
        };
        let all: Vec<_> = topics.iter().map(String::as_str).map(new).collect();
        let created = block_on(self.admin().create_topics(&all, &AdminOptions::new()));
        created.unwrap().into_iter().for_each(|outcome| drop(outcome.unwrap()));
        wait::until("the topics to appear", || {
            topics.iter().all(|it| self.partitions(it) == partitions)
        });
    }

    pub fn delete(&self, topic: &str) {
        self.delete_all(&[topic.into()]);
    }

    pub fn delete_all(&self, topics: &[String]) {
        self.request_deletion(topics);
        wait::until("the topics to vanish", || topics.iter().all(|it| self.partitions(it) == 0));
    }

    /// It does not wait for the topics to vanish, since another client may create them again at once.
    pub fn request_deletion(&self, topics: &[String]) {
        let names: Vec<_> = topics.iter().map(String::as_str).collect();
        let deleted = block_on(self.admin().delete_topics(&names, &AdminOptions::new()));
        deleted.unwrap().into_iter().for_each(|outcome| drop(outcome.unwrap()));
    }

    /// Deletes the start of the first partition, as retention would.
    pub fn delete_before(&self, topic: &str, offset: i64) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(topic, 0, Offset::Offset(offset)).unwrap();
        let starts = block_on(self.admin().delete_records(&offsets, &AdminOptions::new())).unwrap();
        starts.elements()[0].error().unwrap();
    }

    /// Settings that are not named go back to their defaults.
    pub fn alter(&self, topic: &str, name: &str, value: &str) {
        let change = AlterConfig::new(ResourceSpecifier::Topic(topic)).set(name, value);
        let altered = block_on(self.admin().alter_configs([&change], &AdminOptions::new()));
        altered.unwrap().remove(0).unwrap();
        wait::until("the topic to change", || self.settings(topic)[name] == value);
    }

    pub fn settings(&self, topic: &str) -> BTreeMap<String, String> {
        let resource = ResourceSpecifier::Topic(topic);
        let described = block_on(self.admin().describe_configs([&resource], &AdminOptions::new()));
        let entries = described.unwrap().remove(0).unwrap().entries;
        entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?))).collect()
    }
}

fn end(consumer: &BaseConsumer, topic: &str, partition: i32) -> i64 {
    // A new partition has no leader for a moment.
    let ask = || Ok(consumer.fetch_watermarks(topic, partition, TIMEOUT).ok());
    wait::poll(&format!("the end of {topic}"), TIMEOUT, ask).unwrap().1
}

//! The consumers of the connector's own signals topic and of Debezium's.

use std::collections::BTreeMap;
use std::time::Duration;

use rowcast_engine::kafka::{Span, TopicSpec};
use rowcast_engine::request::{SignalChannel, SignalRecord};
use rowcast_settings::Config;
use rowcast_sink::error::SinkError;
use rowcast_sink::kafka::{Cluster, Isolation, Reader, Received};

/// A backlog of signals is read in parts of about this size.
const MAX_READ_BYTES: usize = 4 << 20;
const NOT_OPEN: SinkError = SinkError::Internal("a channel of signals has not been opened");

/// Each channel's topic and consumer.
pub struct SignalReaders(BTreeMap<SignalChannel, (String, Reader)>);

impl SignalReaders {
    pub fn new(own_topic: &str, own_reader: Reader) -> Self {
        Self([(SignalChannel::Own, (own_topic.into(), own_reader))].into())
    }

    /// Returns where the channel's first partition starts and ends. Debezium's topic may be on
    /// another cluster, and is created if it does not exist.
    pub fn open(
        &mut self,
        config: &Config,
        cluster: &Cluster,
        channel: SignalChannel,
        next: i64,
    ) -> Result<Option<Span>, SinkError> {
        if channel == SignalChannel::Own {
            return Ok(config.store.signal_spans(cluster, next)?.first().copied());
        }
        let (topic, kafka) = config
            .engine
            .debezium_signal_topic
            .as_ref()
            .zip(config.signal_kafka.as_ref())
            .ok_or(NOT_OPEN)?;
        let (cluster, reader) =
            (Cluster::connect(kafka)?, Reader::new(kafka, Isolation::Committed)?);
        let spec = TopicSpec { partitions: 1, ..config.engine.new_topics.default.with(&[]) };
        cluster.ensure_topic(topic, &spec)?;
        self.0.insert(channel, (topic.clone(), reader));
        Ok(cluster.spans(topic)?.first().copied())
    }

    pub fn read(&self, channel: SignalChannel, span: Span) -> Result<Vec<SignalRecord>, SinkError> {
        let ((topic, reader), mut records) = (self.0.get(&channel).ok_or(NOT_OPEN)?, Vec::new());
        let mut bytes = 0;
        // An error with no cause ends the read because enough has been read.
        let read = reader.read(topic, &[span], |record| {
            bytes += size_of::<SignalRecord>()
                + record.key.map_or(0, <[u8]>::len)
                + record.value.map_or(0, <[u8]>::len);
            records.push(owned(&record));
            if bytes < MAX_READ_BYTES { Ok(()) } else { Err(None) }
        });
        read.or_else(|error: Option<SinkError>| error.map_or(Ok(()), Err)).map(|()| records)
    }

    pub fn follow(&self, channel: SignalChannel, next: i64) -> Result<(), SinkError> {
        let (topic, reader) = self.0.get(&channel).ok_or(NOT_OPEN)?;
        reader.follow(topic, [(0, next)])
    }

    pub fn poll(&self, channel: SignalChannel) -> Result<Option<SignalRecord>, SinkError> {
        let ((_, reader), mut found) = (self.0.get(&channel).ok_or(NOT_OPEN)?, None);
        reader.poll(Duration::ZERO, |record| {
            found = Some(owned(&record));
            Ok::<_, SinkError>(())
        })?;
        Ok(found)
    }
}

fn owned(record: &Received<'_>) -> SignalRecord {
    let [key, value] = [record.key, record.value].map(|part| part.map(Vec::from));
    SignalRecord { offset: record.offset, key, value }
}

//! A transactional producer, with the behaviour of the one in `rowcast-sink`.

use std::rc::Rc;
use std::time::Duration;

use rowcast_engine::failure::Failure;
use rowcast_records::buffer::{BufferedRecord, RecordBuffer};
use rowcast_records::topic::TopicIndex;

use super::answer::Transient;
use crate::broker::{Epoch, Fenced, Record};
use crate::coverage::Case;
use crate::flaw::Flaw;
use crate::network::Fault;
use crate::servers::Servers;

/// A producer is told of the offsets topic first.
pub const OFFSETS_TOPIC: TopicIndex = TopicIndex(0);

pub struct Producer {
    epoch: Epoch,
    /// By `TopicIndex`.
    topics: Vec<Rc<str>>,
    has_open_transaction: bool,
    /// After any error a producer refuses all further work.
    has_failed: bool,
    /// The records that a flaw moves to a transaction of their own.
    delayed: Vec<Record>,
}

impl From<Fenced> for Failure {
    fn from(Fenced: Fenced) -> Self {
        Self::Transient("the producer is fenced".into())
    }
}

impl Producer {
    pub fn start(offsets_topic: &str, timeout: Duration, servers: &mut Servers) -> Self {
        Self {
            epoch: servers.broker.init_producer(timeout),
            topics: vec![offsets_topic.into()],
            has_open_transaction: false,
            has_failed: false,
            delayed: Vec::new(),
        }
    }

    pub fn index_of(&mut self, topic: &str) -> TopicIndex {
        let index = self.topics.iter().position(|known| **known == *topic).unwrap_or_else(|| {
            self.topics.push(topic.into());
            self.topics.len() - 1
        });
        TopicIndex(index as u32)
    }

    pub fn send(
        &mut self,
        buffer: &mut RecordBuffer,
        fault: Option<Fault>,
        servers: &mut Servers,
    ) -> Result<(), Failure> {
        let records = buffer.complete()?;
        if records.is_empty() {
            return Ok(());
        }
        self.begin_call()?;
        self.has_open_transaction = true;
        let count =
            if fault == Some(Fault::RequestLost) { records.len() / 2 } else { records.len() };
        let sent = records.take(count).try_for_each(|record| self.produce(&record, servers));
        buffer.drop_complete();
        // Records are sent in the background, so a refusal may show only at the commit.
        if servers.network.random.percent(50) {
            sent?;
        }
        self.end_call(fault)
    }

    pub fn flush(&mut self, fault: Option<Fault>, servers: &mut Servers) -> Result<(), Failure> {
        if !self.has_open_transaction {
            return Ok(());
        }
        self.begin_call()?;
        servers.broker.check(self.epoch)?;
        self.end_call(fault)
    }

    pub fn commit(&mut self, fault: Option<Fault>, servers: &mut Servers) -> Result<(), Failure> {
        if !self.has_open_transaction {
            return Ok(());
        }
        self.begin_call()?;
        if fault != Some(Fault::RequestLost) {
            servers.broker.commit(self.epoch)?;
            self.has_open_transaction = false;
            for record in self.delayed.drain(..) {
                servers.broker.produce(self.epoch, record, servers.now)?;
            }
            servers.broker.commit(self.epoch)?;
        }
        if fault == Some(Fault::AnswerLost) {
            servers.trace.reach(Case::CommitAnswerLost);
        }
        self.end_call(fault)
    }

    /// With a fault, the open transaction is left for the broker or a successor to abort.
    pub fn close(self, fault: Option<Fault>, servers: &mut Servers) {
        if fault.is_none() {
            _ = servers.broker.abort(self.epoch);
        }
    }

    /// Until `end_call`, any early return leaves the producer failed.
    fn begin_call(&mut self) -> Result<(), Failure> {
        match std::mem::replace(&mut self.has_failed, true) {
            true => Err(Failure::Transient("the producer has failed".into())),
            false => Ok(()),
        }
    }

    fn end_call(&mut self, fault: Option<Fault>) -> Result<(), Failure> {
        self.has_failed = fault.is_some();
        if self.has_failed { Err(Failure::transient()) } else { Ok(()) }
    }

    fn produce(
        &mut self,
        record: &BufferedRecord<'_>,
        servers: &mut Servers,
    ) -> Result<(), Fenced> {
        let (topic, partition) = (&self.topics[record.topic.0 as usize], record.partition as usize);
        let (broker, is_state) = (&mut servers.broker, record.topic == OFFSETS_TOPIC);
        if servers.discards_records && !is_state {
            return broker.reserve(self.epoch, topic, partition, servers.now).map(drop);
        }
        let headers = record.headers().map(|(name, value)| (name.into(), value.map(Vec::from)));
        let record = Record {
            topic: topic.clone(),
            partition,
            key: record.key.map(Vec::from),
            value: record.value.map(Vec::from),
            headers: headers.collect(),
            timestamp: record.timestamp,
        };
        match (servers.flaw, is_state) {
            (Some(Flaw::CheckpointBeforeRows), false) | (Some(Flaw::CheckpointAfterRows), true) => {
                self.delayed.push(record);
                Ok(())
            }
            (Some(Flaw::CommitWithinTransaction), false) if record.value.is_some() => {
                broker.produce(self.epoch, record, servers.now)?;
                broker.commit(self.epoch)
            }
            _ => broker.produce(self.epoch, record, servers.now),
        }
    }
}

//! A model of a Kafka cluster with one transactional id.
//!
//! Records take their offsets when they are produced, whether or not they are ever committed. The
//! end of a transaction leaves a marker, which takes an offset too, in each partition that it
//! wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

/// A record as a consumer gets it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub topic: Rc<str>,
    pub partition: usize,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    /// In milliseconds since 1970, if the producer gave one.
    pub timestamp: Option<i64>,
}

/// What tells a producer from its predecessors. Only the newest is obeyed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Epoch(u64);

/// The producer has a successor, or its transaction has timed out.
pub struct Fenced;

#[derive(Default)]
pub struct Broker {
    pub topics: BTreeMap<String, Topic>,
    epoch: u64,
    timeout: Duration,
    open: Option<OpenTransaction>,
    /// The transactions that have ended and that `take_ended` has not returned.
    ended: Vec<EndedTransaction>,
}

pub struct Topic {
    pub id: String,
    pub is_compacted: bool,
    pub partitions: Vec<Partition>,
    /// How many records transactions have committed, whether or not those are kept.
    pub committed_count: usize,
}

#[derive(Clone, Default)]
pub struct Partition {
    /// Everything before this offset has expired.
    pub start: i64,
    /// The offset after the last record or marker.
    pub end: i64,
    /// The records that are committed or were written outside a transaction, by offset.
    pub committed: BTreeMap<i64, Rc<Record>>,
    /// The offset of the open transaction's first record here.
    first_open: Option<i64>,
    /// How many records the open transaction has here.
    open_count: usize,
}

struct OpenTransaction {
    began: Duration,
    records: Vec<(i64, Rc<Record>)>,
    partitions: BTreeSet<(Rc<str>, usize)>,
}

pub struct EndedTransaction {
    pub is_committed: bool,
    /// Each with its offset, in the order in which they were produced.
    pub records: Vec<(i64, Rc<Record>)>,
}

impl Topic {
    /// The committed records of each partition.
    pub fn into_records(self) -> Vec<Vec<Record>> {
        let records =
            |log: Partition| log.committed.into_values().map(Rc::unwrap_or_clone).collect();
        self.partitions.into_iter().map(records).collect()
    }
}

impl Partition {
    /// Removes the records before `offset`, as retention does. It stops at an open transaction.
    pub fn expire_before(&mut self, offset: i64) {
        self.start = self.start.max(offset.min(self.first_open.unwrap_or(self.end)));
        self.committed = self.committed.split_off(&self.start);
    }
}

impl Broker {
    pub fn ensure_topic(&mut self, name: &str, partitions: usize, is_compacted: bool) -> &Topic {
        let id = format!("topic-{}", self.topics.len());
        let partitions = vec![Partition::default(); partitions];
        self.topics.entry(name.into()).or_insert(Topic {
            id,
            is_compacted,
            partitions,
            committed_count: 0,
        })
    }

    /// Starts a producer. That aborts the open transaction and fences every earlier producer.
    pub fn init_producer(&mut self, timeout: Duration) -> Epoch {
        self.end_transaction(false);
        self.timeout = timeout;
        self.epoch += 1;
        Epoch(self.epoch)
    }

    /// Aborts a transaction that has been open for too long, and fences its producer. It says
    /// whether there was one.
    pub fn expire(&mut self, now: Duration) -> bool {
        let is_late = self.open.as_ref().is_some_and(|open| now > open.began + self.timeout);
        if is_late {
            self.end_transaction(false);
            self.epoch += 1;
        }
        is_late
    }

    pub fn check(&self, epoch: Epoch) -> Result<(), Fenced> {
        if epoch.0 == self.epoch { Ok(()) } else { Err(Fenced) }
    }

    pub fn produce(&mut self, epoch: Epoch, record: Record, now: Duration) -> Result<(), Fenced> {
        let offset = self.reserve(epoch, &record.topic, record.partition, now)?;
        self.open.as_mut().unwrap().records.push((offset, record.into()));
        Ok(())
    }

    /// Takes an offset within the open transaction, or a new one, for a record that is not kept.
    pub fn reserve(
        &mut self,
        epoch: Epoch,
        topic: &Rc<str>,
        partition: usize,
        now: Duration,
    ) -> Result<i64, Fenced> {
        self.check(epoch)?;
        let open = self.open.get_or_insert_with(|| OpenTransaction {
            began: now,
            records: Vec::new(),
            partitions: BTreeSet::new(),
        });
        let log = &mut self.topics.get_mut(&**topic).unwrap().partitions[partition];
        if log.first_open.is_none() {
            log.first_open = Some(log.end);
            open.partitions.insert((topic.clone(), partition));
        }
        log.open_count += 1;
        log.end += 1;
        Ok(log.end - 1)
    }

    pub fn commit(&mut self, epoch: Epoch) -> Result<(), Fenced> {
        self.check(epoch).map(|()| self.end_transaction(true))
    }

    pub fn abort(&mut self, epoch: Epoch) -> Result<(), Fenced> {
        self.check(epoch).map(|()| self.end_transaction(false))
    }

    /// Writes to the topic's first partition, outside any transaction, and returns the offset.
    pub fn append(&mut self, topic: &str, key: &str, value: Option<Vec<u8>>) -> i64 {
        let record =
            Record { topic: topic.into(), key: Some(key.into()), value, ..Record::default() };
        let log = self.partition(topic, 0);
        log.committed.insert(log.end, record.into());
        log.end += 1;
        log.end - 1
    }

    /// What a `read_committed` consumer gets of these offsets. `None` while a transaction that is
    /// open among them holds the consumer back.
    pub fn read_committed(
        &self,
        topic: &str,
        partition: usize,
        offsets: Range<i64>,
    ) -> Option<impl DoubleEndedIterator<Item = (i64, &Rc<Record>)> + use<'_>> {
        let log = &self.topics[topic].partitions[partition];
        let records = log.committed.range(offsets.start.min(offsets.end)..offsets.end);
        let is_stable = log.first_open.is_none_or(|first| first >= offsets.end);
        is_stable.then(|| records.map(|(offset, record)| (*offset, record)))
    }

    pub fn take_ended(&mut self) -> Vec<EndedTransaction> {
        std::mem::take(&mut self.ended)
    }

    fn end_transaction(&mut self, is_committed: bool) {
        let Some(open) = self.open.take() else { return };
        for (topic, partition) in &open.partitions {
            let topic = self.topics.get_mut(&**topic).unwrap();
            let log = &mut topic.partitions[*partition];
            let count = std::mem::take(&mut log.open_count);
            (log.first_open, log.end) = (None, log.end + 1);
            topic.committed_count += if is_committed { count } else { 0 };
        }
        for (offset, record) in open.records.iter().filter(|_| is_committed) {
            let log = self.partition(&record.topic, record.partition);
            log.committed.insert(*offset, record.clone());
        }
        self.ended.push(EndedTransaction { is_committed, records: open.records });
    }

    fn partition(&mut self, topic: &str, partition: usize) -> &mut Partition {
        &mut self.topics.get_mut(topic).unwrap().partitions[partition]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(1);

    fn produce(broker: &mut Broker, epoch: Epoch) -> bool {
        let record = Record { topic: "t".into(), ..Record::default() };
        broker.produce(epoch, record, Duration::ZERO).is_ok()
    }

    fn readable(broker: &Broker) -> Option<Vec<i64>> {
        let records = broker.read_committed("t", 0, 0..broker.topics["t"].partitions[0].end)?;
        Some(records.map(|(offset, _)| offset).collect())
    }

    #[test]
    fn readers_wait_for_open_transactions_and_skip_markers_and_aborted_records() {
        let mut broker = Broker::default();
        broker.ensure_topic("t", 1, false);
        let old = broker.init_producer(TIMEOUT);
        assert!(produce(&mut broker, old));
        assert_eq!(readable(&broker), None);

        let new = broker.init_producer(TIMEOUT);
        assert!(!produce(&mut broker, old) && broker.commit(old).is_err());
        assert!(produce(&mut broker, new) && broker.commit(new).is_ok());
        assert_eq!(readable(&broker), Some(vec![2]));

        assert!(produce(&mut broker, new) && broker.expire(TIMEOUT * 2));
        assert!(broker.commit(new).is_err());
        assert_eq!((readable(&broker), broker.append("t", "key", None)), (Some(vec![2]), 6));
    }
}

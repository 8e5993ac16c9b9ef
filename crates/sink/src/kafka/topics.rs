//! Finds, creates and grows topics, and reads their spans.

use std::time::Duration;

use foldhash::HashMap;
use rdkafka::types::RDKafkaErrorCode as Code;
use rowcast_engine::kafka::{Span, TopicFacts, TopicSpec, id_from_end, is_zero_id};

use super::cluster::Cluster;
use super::errors::{Acl, failed, unavailable};
use super::ffi::admin::{self, TopicDescription};
use super::ffi::alter;
use super::retry::{REQUEST_TIMEOUT, retry_for};
use crate::error::SinkError;
use crate::waits::{Awaited, Waiting};

/// A topic that exists.
#[derive(Clone, Debug)]
pub struct FoundTopic {
    /// The same id as in [`TopicFacts`].
    pub id: String,
    pub partitions: usize,
}

impl Cluster {
    /// `None` if the topic does not exist.
    pub fn find_topic(&self, name: &str) -> Result<Option<FoundTopic>, SinkError> {
        Ok(self.find_topics(&[name])?.pop().map(|(_, found)| found))
    }

    /// The facts of those topics that exist. The names must all differ.
    pub fn describe_topics(&self, names: &[&str]) -> Result<Vec<TopicFacts>, SinkError> {
        self.topic_facts(self.find_topics(names)?)
    }

    /// Those of the topics that exist, in their order. The names must all differ.
    fn find_topics<'n>(&self, names: &[&'n str]) -> Result<Vec<(&'n str, FoundTopic)>, SinkError> {
        let found = |(name, TopicDescription { mut id, partitions, .. })| {
            if is_zero_id(&id) {
                let end = |partition| self.span(name, partition).map(|span| span.end);
                id = id_from_end((0..partitions as i32).map(end).sum::<Result<_, _>>()?);
            }
            Ok((name, FoundTopic { id, partitions }))
        };
        self.describe_existing(names, REQUEST_TIMEOUT)?.into_iter().map(found).collect()
    }

    /// Like [`find_topics`](Self::find_topics), but an id is as the brokers give it, which may be zero.
    pub(super) fn describe_existing<'n>(
        &self,
        names: &[&'n str],
        wait: Duration,
    ) -> Result<Vec<(&'n str, TopicDescription)>, SinkError> {
        let mut described = admin::describe_topics(&self.client(), names, false, wait)
            .map_err(|code| failed("describing topics", code))?;
        let existing = |&name| match described.remove(name).unwrap_or(Err(Code::BadMessage)) {
            Ok(topic) => Some(Ok((name, topic))),
            Err(Code::UnknownTopicOrPartition) => None,
            Err(code) => {
                let doing = format!("describing the topic {name}");
                Some(Err(Acl::Topic("Describe", name).failed(&doing, code)))
            }
        };
        names.iter().filter_map(existing).collect()
    }

    /// A topic that does not exist has none.
    fn count_partitions(&self, topic: &str) -> Result<usize, SinkError> {
        Ok(self.describe_existing(&[topic], REQUEST_TIMEOUT)?.pop().map_or(0, |it| it.1.partitions))
    }

    /// The span of each of the topic's partitions. A topic that does not exist has none.
    pub fn spans(&self, topic: &str) -> Result<Vec<Span>, SinkError> {
        (0..self.count_partitions(topic)? as i32).map(|it| self.span(topic, it)).collect()
    }

    pub fn topic_names(&self) -> Result<Vec<String>, SinkError> {
        let _waiting = Waiting::begin(Awaited::Kafka);
        let metadata = self.client().fetch_metadata(None, REQUEST_TIMEOUT);
        let metadata = metadata.map_err(|error| failed("listing topics", error))?;
        Ok(metadata.topics().iter().map(|topic| topic.name().into()).collect())
    }

    /// Creates the topic unless it exists.
    pub fn ensure_topic(&self, name: &str, spec: &TopicSpec) -> Result<(), SinkError> {
        self.ensure_topics(&[(name, spec)]).map(drop)
    }

    /// Creates those of the topics that do not exist, and returns them all, in their order. The names
    /// must all differ.
    pub fn ensure_topics<'n>(
        &self,
        topics: &[(&'n str, &TopicSpec)],
    ) -> Result<Vec<(&'n str, FoundTopic)>, SinkError> {
        let names = Vec::from_iter(topics.iter().map(|(name, _)| *name));
        let missing = |found: &[(&str, FoundTopic)]| {
            let found = HashMap::from_iter(found.iter().map(|(name, it)| (*name, it)));
            Vec::from_iter(topics.iter().copied().filter(|(name, _)| !found.contains_key(name)))
        };
        let found = self.find_topics(&names)?;
        if found.len() == names.len() {
            return Ok(found);
        }
        self.create_topics(&missing(&found))?;
        retry_for(REQUEST_TIMEOUT, || {
            let found = self.find_topics(&names)?;
            match missing(&found).first() {
                None => Ok(found),
                Some((name, _)) => {
                    Err(unavailable(&format!("creating the topic {name}"), "it has not appeared"))
                }
            }
        })
    }

    /// Fails as creating the topic would, and creates nothing.
    pub fn validate_creation(&self, name: &str, spec: &TopicSpec) -> Result<(), SinkError> {
        self.create_topic(name, spec, true)
    }

    /// Gives the topic at least `count` partitions.
    pub fn grow_topic(&self, name: &str, count: usize) -> Result<(), SinkError> {
        if self.count_partitions(name)? >= count {
            return Ok(());
        }
        match alter::create_partitions(&self.client(), name, count, REQUEST_TIMEOUT) {
            // Another process may have added the partitions meanwhile.
            Ok(()) | Err(Code::InvalidPartitions) => Ok(()),
            Err(code) => {
                let doing = format!("adding a partition to {name}");
                Err(Acl::Topic("Alter", name).failed(&doing, code))
            }
        }
    }
}

//! Finding topics, and learning what they take.

use foldhash::HashMap;
use futures_executor::block_on;
use rdkafka::admin::{AdminOptions, NewPartitions};
use rdkafka::types::RDKafkaErrorCode as Code;

use super::faults::{Acl, PATIENCE, failed, persist};
use super::{Awaited, Cluster, TopicSpec, Waiting, ffi, topic_id};
use crate::SinkError;

#[derive(Clone, Debug)]
pub struct TopicFacts {
    pub name: String,
    /// For [`is_same_topic`](super::is_same_topic), and never to be compared otherwise.
    pub id: String,
    pub max_bytes: usize,
    pub is_compacted: bool,
    /// Whether old records are deleted, compacted or not.
    pub expires: bool,
    pub partitions: i32,
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE))
}

impl Cluster {
    /// A topic's id and its number of partitions, if it exists.
    pub fn find_topic(&self, name: &str) -> Result<Option<(String, usize)>, SinkError> {
        match self.describe_topic(name)? {
            Some((id, partitions)) if topic_id::is_zero(&id) => {
                let end = |partition| self.watermarks(name, partition).map(|(_, end)| end);
                let end = (0..partitions as i32).map(end).sum::<Result<_, _>>()?;
                Ok(Some((topic_id::by_end(end), partitions)))
            }
            found => Ok(found),
        }
    }

    /// The same with the id that the brokers give, which may be zero.
    pub(super) fn describe_topic(&self, name: &str) -> Result<Option<(String, usize)>, SinkError> {
        match ffi::describe_topic(self.client(), name, false, PATIENCE) {
            Ok(found) => Ok(Some((found.id, found.partitions))),
            Err(Code::UnknownTopicOrPartition) => Ok(None),
            Err(code) => {
                Err(Acl::Topic("Describe", name)
                    .failed(&format!("describing the topic {name}"), code))
            }
        }
    }

    pub fn topic_names(&self) -> Result<Vec<String>, SinkError> {
        let _waiting = Waiting::begin(Awaited::Kafka);
        let metadata = self.client().fetch_metadata(None, PATIENCE);
        let metadata = metadata.map_err(|error| failed("listing topics", error))?;
        Ok(metadata.topics().iter().map(|topic| topic.name().into()).collect())
    }

    /// Creates the topic unless it exists, and returns its id and its number of partitions.
    pub fn ensure_topic(&self, name: &str, spec: &TopicSpec) -> Result<(String, usize), SinkError> {
        if let Some(found) = self.find_topic(name)? {
            return Ok(found);
        }
        self.create_topic(name, spec, false)?;
        let doing = format!("creating the topic {name}");
        let appeared =
            || self.find_topic(name)?.ok_or_else(|| failed(&doing, "it has not appeared"));
        persist(PATIENCE, appeared)
    }

    /// Fails as creating the topic would, and creates nothing.
    pub fn rehearse_creation(&self, name: &str, spec: &TopicSpec) -> Result<(), SinkError> {
        self.create_topic(name, spec, true)
    }

    /// Gives the topic at least `count` partitions.
    pub fn grow_topic(&self, name: &str, count: usize) -> Result<(), SinkError> {
        if self.describe_topic(name)?.is_some_and(|(_, partitions)| partitions >= count) {
            return Ok(());
        }
        let (doing, wanted) =
            (format!("adding a partition to {name}"), NewPartitions::new(name, count));
        let _waiting = Waiting::begin(Awaited::Kafka);
        let outcomes = block_on(self.admin()?.create_partitions([&wanted], &options()));
        match outcomes.map_err(|error| failed(&doing, error))?.pop() {
            // Another process may have added it.
            Some(Ok(_) | Err((_, Code::InvalidPartitions))) | None => Ok(()),
            Some(Err((_, code))) => Err(Acl::Topic("Alter", name).failed(&doing, code)),
        }
    }

    /// `None` if the account may not read them.
    pub(super) fn readable_settings(
        &self,
        name: &str,
    ) -> Result<Option<HashMap<String, String>>, SinkError> {
        persist(PATIENCE / 10, || match ffi::describe_settings(self.client(), name, PATIENCE) {
            Ok(settings) => Ok(Some(settings)),
            Err(Code::TopicAuthorizationFailed) => Ok(None),
            Err(code) => Err(failed(&format!("reading the settings of the topic {name}"), code)),
        })
    }

    pub fn topic_facts(
        &self,
        name: &str,
        (id, partitions): (String, usize),
    ) -> Result<TopicFacts, SinkError> {
        let doing = format!("reading the settings of the topic {name}");
        let settings = self
            .readable_settings(name)?
            .ok_or_else(|| Acl::Topic("DescribeConfigs", name).missing())?;
        let number = |name: &str| settings.get(name)?.parse::<usize>().ok();
        let has_policy = |word| settings.get("cleanup.policy").is_some_and(|it| it.contains(word));
        let max_bytes =
            number("max.message.bytes").ok_or_else(|| failed(&doing, "none were given"))?;
        Ok(TopicFacts {
            name: name.into(),
            id,
            partitions: partitions as i32,
            // A batch must also fit in one segment.
            max_bytes: max_bytes.min(number("segment.bytes").unwrap_or(usize::MAX)),
            is_compacted: has_policy("compact"),
            expires: has_policy("delete"),
        })
    }
}

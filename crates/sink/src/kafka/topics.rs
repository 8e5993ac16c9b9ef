//! Creating topics, and learning what they take.

use futures_executor::block_on;
use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication};
use rdkafka::types::RDKafkaErrorCode as Code;

use super::faults::{Acl, PATIENCE, failed, persist};
use super::{Cluster, TopicSpec, ffi};
use crate::SinkError;

#[derive(Clone, Debug)]
pub struct TopicFacts {
    pub name: String,
    /// It changes when the topic is deleted and created again.
    pub id: String,
    pub max_bytes: usize,
    pub is_compacted: bool,
    pub partitions: i32,
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE))
}

impl Cluster {
    /// A topic's id and its number of partitions, if it exists.
    pub fn find_topic(&self, name: &str) -> Result<Option<(String, usize)>, SinkError> {
        match ffi::describe_topic(self.client(), name, PATIENCE) {
            Ok(found) => Ok(Some(found)),
            Err(Code::UnknownTopicOrPartition) => Ok(None),
            Err(code) => {
                Err(Acl::Topic("Describe", name)
                    .failed(&format!("describing the topic {name}"), code))
            }
        }
    }

    pub fn topic_names(&self) -> Result<Vec<String>, SinkError> {
        let metadata = self.client().fetch_metadata(None, PATIENCE);
        let metadata = metadata.map_err(|error| failed("listing topics", error))?;
        Ok(metadata.topics().iter().map(|topic| topic.name().into()).collect())
    }

    /// Creates the topic unless it exists, and returns its id and its number of partitions.
    pub fn ensure_topic(&self, name: &str, spec: &TopicSpec) -> Result<(String, usize), SinkError> {
        if let Some(found) = self.find_topic(name)? {
            return Ok(found);
        }
        let doing = format!("creating the topic {name}");
        let settings: foldhash::HashMap<_, _> =
            spec.settings.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let mut topic =
            NewTopic::new(name, spec.partitions, TopicReplication::Fixed(spec.replicas));
        topic.config.extend(settings);
        let outcomes = block_on(self.admin()?.create_topics([&topic], &options()));
        match outcomes.map_err(|error| failed(&doing, error))?.pop() {
            Some(Ok(_) | Err((_, Code::TopicAlreadyExists))) | None => {}
            Some(Err((
                _,
                code @ (Code::InvalidConfig
                | Code::InvalidPartitions
                | Code::InvalidReplicationFactor
                | Code::InvalidTopic
                | Code::InvalidRequest
                | Code::PolicyViolation),
            ))) => {
                return Err(SinkError::Refused(format!(
                    "Kafka: {doing}: {code}. Fix: check topic.creation.*, and that no other topic's name differs only by '.' for '_'"
                )));
            }
            Some(Err((_, code))) => return Err(Acl::Topic("Create", name).failed(&doing, code)),
        }
        let appeared =
            || self.find_topic(name)?.ok_or_else(|| failed(&doing, "it has not appeared"));
        persist(PATIENCE, appeared)
    }

    pub fn topic_facts(
        &self,
        name: &str,
        (id, partitions): (String, usize),
    ) -> Result<TopicFacts, SinkError> {
        let doing = format!("reading the settings of the topic {name}");
        let settings = persist(PATIENCE / 10, || {
            let settings = ffi::describe_settings(self.client(), name, PATIENCE);
            settings.map_err(|code| Acl::Topic("DescribeConfigs", name).failed(&doing, code))
        })?;
        let number = |name: &str| settings.get(name)?.parse::<usize>().ok();
        let max_bytes =
            number("max.message.bytes").ok_or_else(|| failed(&doing, "none were given"))?;
        Ok(TopicFacts {
            name: name.into(),
            id,
            partitions: partitions as i32,
            // A batch must also fit in one segment.
            max_bytes: max_bytes.min(number("segment.bytes").unwrap_or(usize::MAX)),
            is_compacted: settings.get("cleanup.policy").is_some_and(|it| it.contains("compact")),
        })
    }
}

//! Finds, creates and grows topics, and reads their settings and spans.

use foldhash::HashMap;
use rdkafka::types::RDKafkaErrorCode as Code;
use rowcast_engine::kafka::{Span, TopicFacts, TopicSpec, id_from_end, is_zero_id};

use super::cluster::Cluster;
use super::errors::{Acl, failed, unavailable};
use super::ffi::admin::{self, TopicDescription};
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
        let Some(TopicDescription { mut id, partitions, .. }) = self.describe_topic(name)? else {
            return Ok(None);
        };
        if is_zero_id(&id) {
            let end = |partition| self.span(name, partition).map(|span| span.end);
            id = id_from_end((0..partitions as i32).map(end).sum::<Result<_, _>>()?);
        }
        Ok(Some(FoundTopic { id, partitions }))
    }

    /// `None` if the topic does not exist. The id is as the brokers give it, which may be zero.
    fn describe_topic(&self, name: &str) -> Result<Option<TopicDescription>, SinkError> {
        match admin::describe_topic(self.client(), name, false, REQUEST_TIMEOUT) {
            Ok(found) => Ok(Some(found)),
            Err(Code::UnknownTopicOrPartition) => Ok(None),
            Err(code) => {
                let doing = format!("describing the topic {name}");
                Err(Acl::Topic("Describe", name).failed(&doing, code))
            }
        }
    }

    /// The span of each of the topic's partitions. A topic that does not exist has none.
    pub fn spans(&self, topic: &str) -> Result<Vec<Span>, SinkError> {
        let Some(found) = self.describe_topic(topic)? else { return Ok(Vec::new()) };
        (0..found.partitions as i32).map(|partition| self.span(topic, partition)).collect()
    }

    pub fn topic_names(&self) -> Result<Vec<String>, SinkError> {
        let _waiting = Waiting::begin(Awaited::Kafka);
        let metadata = self.client().fetch_metadata(None, REQUEST_TIMEOUT);
        let metadata = metadata.map_err(|error| failed("listing topics", error))?;
        Ok(metadata.topics().iter().map(|topic| topic.name().into()).collect())
    }

    /// Creates the topic unless it exists.
    pub fn ensure_topic(&self, name: &str, spec: &TopicSpec) -> Result<FoundTopic, SinkError> {
        if let Some(found) = self.find_topic(name)? {
            return Ok(found);
        }
        self.create_topic(name, spec, false)?;
        let doing = format!("creating the topic {name}");
        retry_for(REQUEST_TIMEOUT, || {
            self.find_topic(name)?.ok_or_else(|| unavailable(&doing, "it has not appeared"))
        })
    }

    /// Fails as creating the topic would, and creates nothing.
    pub fn validate_creation(&self, name: &str, spec: &TopicSpec) -> Result<(), SinkError> {
        self.create_topic(name, spec, true)
    }

    /// Gives the topic at least `count` partitions.
    pub fn grow_topic(&self, name: &str, count: usize) -> Result<(), SinkError> {
        if self.describe_topic(name)?.is_some_and(|found| found.partitions >= count) {
            return Ok(());
        }
        match admin::create_partitions(self.client(), name, count, REQUEST_TIMEOUT) {
            // Another process may have added the partitions meanwhile.
            Ok(()) | Err(Code::InvalidPartitions) => Ok(()),
            Err(code) => {
                let doing = format!("adding a partition to {name}");
                Err(Acl::Topic("Alter", name).failed(&doing, code))
            }
        }
    }

    /// Returns the topic's facts as they are then. It is no error if the brokers refuse.
    pub fn raise_size_limit(
        &self,
        facts: TopicFacts,
        bytes: usize,
    ) -> Result<TopicFacts, SinkError> {
        const SETTING: &str = "max.message.bytes";
        let (name, value) = (&facts.name, bytes.to_string());
        let doing = format!("raising {SETTING} of the topic {name}");
        // A broker may not know a topic yet that has just been created.
        let refusal = retry_for(REQUEST_TIMEOUT / 10, || {
            match admin::set_setting(self.client(), name, [SETTING, &value], REQUEST_TIMEOUT) {
                Ok(()) => Ok(None),
                Err(
                    code @ (Code::TopicAuthorizationFailed
                    | Code::ClusterAuthorizationFailed
                    | Code::InvalidConfig
                    | Code::InvalidRequest
                    | Code::PolicyViolation
                    | Code::UnsupportedFeature
                    | Code::UnsupportedVersion),
                ) => Ok(Some(code)),
                Err(code) => Err(failed(&doing, code)),
            }
        })?;
        if let Some(code) = refusal {
            tracing::info!(
                "the topic {name} keeps its limit of {} bytes, since the brokers refuse {bytes}: {code}",
                facts.max_bytes
            );
            return Ok(facts);
        }
        retry_for(REQUEST_TIMEOUT / 10, || {
            let is_shown =
                self.readable_settings(name)?.is_none_or(|it| it.get(SETTING) == Some(&value));
            is_shown
                .then_some(())
                .ok_or_else(|| unavailable(&doing, "the new value has not appeared"))
        })?;
        self.topic_facts(
            name,
            FoundTopic { id: facts.id.clone(), partitions: facts.partitions as usize },
        )
    }

    /// The topic's settings, or `None` if the account may not read them.
    pub(super) fn readable_settings(
        &self,
        name: &str,
    ) -> Result<Option<HashMap<String, String>>, SinkError> {
        retry_for(REQUEST_TIMEOUT / 10, || {
            match admin::describe_settings(self.client(), name, REQUEST_TIMEOUT) {
                Ok(settings) => Ok(Some(settings)),
                Err(Code::TopicAuthorizationFailed) => Ok(None),
                Err(code) => Err(failed(&reading_settings(name), code)),
            }
        })
    }

    /// Adds what the topic's settings say to what was found of it.
    pub fn topic_facts(&self, name: &str, found: FoundTopic) -> Result<TopicFacts, SinkError> {
        let settings = self
            .readable_settings(name)?
            .ok_or_else(|| Acl::Topic("DescribeConfigs", name).missing())?;
        let number = |name: &str| settings.get(name)?.parse::<usize>().ok();
        let has_policy = |word| settings.get("cleanup.policy").is_some_and(|it| it.contains(word));
        let max_bytes = number("max.message.bytes")
            .ok_or_else(|| unavailable(&reading_settings(name), "none were given"))?;
        Ok(TopicFacts {
            name: name.into(),
            id: found.id,
            partitions: found.partitions as i32,
            // A batch must also fit in one segment, on brokers that have segments.
            max_bytes: number("segment.bytes").map_or(max_bytes, |it| it.min(max_bytes)),
            is_compacted: has_policy("compact"),
            expires: has_policy("delete"),
        })
    }
}

fn reading_settings(topic: &str) -> String {
    format!("reading the settings of the topic {topic}")
}

//! Reads and changes the settings of topics, many in each request.

use foldhash::HashMap;
use rdkafka::types::RDKafkaErrorCode as Code;
use rowcast_engine::kafka::TopicFacts;

use super::cluster::Cluster;
use super::ends::TOPICS_PER_REQUEST;
use super::errors::{Acl, failed, unavailable};
use super::ffi::admin::{self, Settings, outcome_for};
use super::ffi::alter;
use super::retry::{REQUEST_TIMEOUT, retry_for};
use super::topics::FoundTopic;
use crate::error::SinkError;

const SIZE_LIMIT: &str = "max.message.bytes";

impl Cluster {
    /// Raises each topic's limit on a record's size, and returns the topics' facts as they are then.
    /// It is no error if the brokers refuse.
    pub fn raise_size_limits(
        &self,
        limits: &[(TopicFacts, usize)],
    ) -> Result<Vec<TopicFacts>, SinkError> {
        let values = Vec::from_iter(limits.iter().map(|(it, bytes)| (&it.name, bytes.to_string())));
        let values = Vec::from_iter(values.iter().map(|(name, it)| (name.as_str(), it.as_str())));
        let doing = |name: &str| format!("raising {SIZE_LIMIT} of the topic {name}");
        // A broker may not know a topic yet that has just been created.
        let refusals = retry_for(REQUEST_TIMEOUT / 10, || {
            let outcomes = alter::set_setting(&self.client(), SIZE_LIMIT, &values, REQUEST_TIMEOUT);
            let refusal = |&(name, _): &(&str, _)| match outcome_for(name, &outcomes) {
                Ok(()) => Ok(None),
                Err(code) if is_refusal(code) => Ok(Some(code)),
                Err(code) => Err(failed(&doing(name), code)),
            };
            values.iter().map(refusal).collect::<Result<Vec<_>, _>>()
        })?;
        let mut raised = HashMap::default();
        for (((facts, _), &(name, value)), refusal) in limits.iter().zip(&values).zip(refusals) {
            match refusal {
                None => drop(raised.insert(name, value)),
                Some(code) => tracing::info!(
                    "the topic {name} keeps its limit of {} bytes, since the brokers refuse {value}: {code}",
                    facts.max_bytes
                ),
            }
        }
        let names = Vec::from_iter(values.iter().map(|(name, _)| *name));
        retry_for(REQUEST_TIMEOUT / 10, || {
            let facts = |((old, _), settings): (&(TopicFacts, _), Option<Settings>)| {
                let shown = settings.as_ref().map(|it| it.get(SIZE_LIMIT).map(String::as_str));
                if raised.get(old.name.as_str()).zip(shown).is_some_and(|(new, it)| it != Some(new))
                {
                    return Err(unavailable(&doing(&old.name), "the new value has not appeared"));
                }
                let found = FoundTopic { id: old.id.clone(), partitions: old.partitions as usize };
                facts_of(&old.name, found, settings)
            };
            limits.iter().zip(self.readable_settings(&names)?).map(facts).collect()
        })
    }

    /// The settings of each topic, or `None` if the account may not read them. The names must all differ.
    pub(super) fn readable_settings(
        &self,
        names: &[&str],
    ) -> Result<Vec<Option<Settings>>, SinkError> {
        let mut all = Vec::new();
        for names in names.chunks(TOPICS_PER_REQUEST) {
            all.extend(retry_for(REQUEST_TIMEOUT / 10, || {
                let outcomes = admin::describe_settings(&self.client(), names, REQUEST_TIMEOUT);
                let settings = |name: &&str| match outcome_for(name, &outcomes) {
                    Ok(settings) => Ok(Some(settings)),
                    Err(Code::TopicAuthorizationFailed) => Ok(None),
                    Err(code) => Err(failed(&reading_settings(name), code)),
                };
                names.iter().map(settings).collect::<Result<Vec<_>, _>>()
            })?);
        }
        Ok(all)
    }

    /// Adds what each topic's settings say to what was found of it. The topics must all differ.
    pub fn topic_facts(
        &self,
        found: Vec<(&str, FoundTopic)>,
    ) -> Result<Vec<TopicFacts>, SinkError> {
        let settings = self.readable_settings(&Vec::from_iter(found.iter().map(|it| it.0)))?;
        found
            .into_iter()
            .zip(settings)
            .map(|((name, found), it)| facts_of(name, found, it))
            .collect()
    }
}

fn is_refusal(code: Code) -> bool {
    matches!(
        code,
        Code::TopicAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::InvalidConfig
            | Code::InvalidRequest
            | Code::PolicyViolation
            | Code::UnsupportedFeature
            | Code::UnsupportedVersion
    )
}

fn facts_of(
    name: &str,
    found: FoundTopic,
    settings: Option<Settings>,
) -> Result<TopicFacts, SinkError> {
    let settings = settings.ok_or_else(|| Acl::Topic("DescribeConfigs", name).missing())?;
    let number = |name: &str| settings.get(name)?.parse::<usize>().ok();
    let has_policy = |word| settings.get("cleanup.policy").is_some_and(|it| it.contains(word));
    let max_bytes = number(SIZE_LIMIT)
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

fn reading_settings(topic: &str) -> String {
    format!("reading the settings of the topic {topic}")
}

//! Creates a topic with all of its required settings, and as much of its tuning as the brokers take.

use std::sync::PoisonError;

use rdkafka::types::RDKafkaErrorCode as Code;
use rowcast_engine::kafka::TopicSpec;

use super::cluster::Cluster;
use super::errors::{Acl, ClientError, is_denial, unavailable};
use super::ffi::admin::outcome_for;
use super::ffi::alter::{self, NewTopic};
use super::retry::REQUEST_TIMEOUT;
use crate::error::SinkError;

/// A topic's setting: its name and its value.
type Setting = (String, String);

impl Cluster {
    /// Asks for all the topics in one request. One that is refused is then asked for alone, which
    /// finds out why.
    pub(super) fn create_topics(&self, topics: &[(&str, &TopicSpec)]) -> Result<(), SinkError> {
        let new =
            topics.iter().map(|(name, spec)| new_topic(name, spec, &self.tuning_to_try(spec)));
        let outcomes =
            alter::create_topics(&self.client(), &Vec::from_iter(new), false, REQUEST_TIMEOUT);
        let mut refused = topics.iter().filter(|(name, _)| outcome_for(name, &outcomes).is_err());
        refused.try_for_each(|(name, spec)| self.create_topic(name, spec, false))
    }

    fn tuning_to_try<'s>(&self, spec: &'s TopicSpec) -> Vec<&'s Setting> {
        let refused = self.refused_tuning.lock().unwrap_or_else(PoisonError::into_inner);
        let is_given = |name: &String| spec.settings.iter().any(|(given, _)| given == name);
        spec.tuning.iter().filter(|it| !is_given(&it.0) && !refused.contains(it)).collect()
    }

    /// Succeeds if the topic already exists. With `validates_only` it creates nothing.
    pub(super) fn create_topic(
        &self,
        name: &str,
        spec: &TopicSpec,
        validates_only: bool,
    ) -> Result<(), SinkError> {
        let request = |tuning: &[&Setting], validates_only| {
            let topic = [new_topic(name, spec, tuning)];
            let outcomes =
                alter::create_topics(&self.client(), &topic, validates_only, REQUEST_TIMEOUT);
            match outcome_for(name, &outcomes) {
                Err(ClientError { code: Code::TopicAlreadyExists, .. }) => Ok(()),
                outcome => outcome,
            }
        };
        let dropped = with_fallback(&self.tuning_to_try(spec), validates_only, request)
            .map_err(|error| creation_failed(name, &error))?;
        let mut refused = self.refused_tuning.lock().unwrap_or_else(PoisonError::into_inner);
        for (setting @ (key, value), reason) in dropped {
            if !refused.contains(setting) {
                tracing::warn!(
                    "Kafka refuses {key}={value} for the topic {name}, so new topics go without that tuning: {reason}"
                );
                refused.push(setting.clone());
            }
        }
        Ok(())
    }
}

fn new_topic<'a>(name: &'a str, spec: &'a TopicSpec, tuning: &[&'a Setting]) -> NewTopic<'a> {
    // If a name is repeated, its last value wins.
    let all = tuning.iter().copied().chain(&spec.settings);
    let settings = all.map(|(name, value)| (name.as_str(), value.as_str())).collect();
    NewTopic { name, partitions: spec.partitions, replicas: spec.replicas, settings }
}

/// Makes the request with all of the tuning, and if that is refused, with the part that is not.
/// `request` gets the tuning to ask for, and whether only to validate. Returns each setting that was
/// left out, with the broker's reason.
fn with_fallback<'a>(
    tuning: &[&'a Setting],
    validates_only: bool,
    request: impl Fn(&[&Setting], bool) -> Result<(), ClientError>,
) -> Result<Vec<(&'a Setting, String)>, ClientError> {
    let refusal_of = |tuning: &[&Setting], validates_only| match request(tuning, validates_only) {
        Ok(()) => Ok(None),
        Err(ClientError {
            code: Code::InvalidConfig | Code::PolicyViolation | Code::InvalidRequest,
            text,
        }) if !tuning.is_empty() => Ok(Some(text)),
        Err(error) => Err(error),
    };
    if refusal_of(tuning, validates_only)?.is_none() {
        return Ok(Vec::new());
    }
    // If the required settings are at fault, their refusal is the error to show.
    request(&[], true)?;
    let (mut kept, mut dropped) = (Vec::new(), Vec::new());
    for &setting in tuning {
        match refusal_of(&[setting], true)? {
            Some(reason) => dropped.push((setting, reason)),
            None => kept.push(setting),
        }
    }
    // A broker may apply its policy only to a real creation, or to settings in combination.
    if let Some(reason) = refusal_of(&kept, validates_only)? {
        request(&[], validates_only)?;
        dropped.extend(kept.into_iter().map(|setting| (setting, reason.clone())));
    }
    Ok(dropped)
}

fn creation_failed(name: &str, error: &ClientError) -> SinkError {
    let ClientError { code, text: reason } = error;
    let doing = format!("creating the topic {name}");
    let fix = match code {
        Code::InvalidTopic => {
            "check its name, and that no other topic's differs only by '.' for '_'"
        }
        Code::InvalidConfig
        | Code::InvalidPartitions
        | Code::InvalidReplicationFactor
        | Code::InvalidRequest
        | Code::PolicyViolation => {
            "check topic.creation.* (for a worker's topics, its replication factor), or create the topic by hand"
        }
        _ if is_denial(*code) => return Acl::Topic("Create", name).missing(),
        _ => return unavailable(&doing, format!("{code}: {reason}")),
    };
    let reason = reason.trim_end_matches('.');
    SinkError::Refused(format!("Kafka: {doing}: {code}: {reason}. Fix: {fix}"))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn a_policy_that_validation_does_not_show_leaves_the_required_settings() {
        let tuning = [("a".into(), "1".into()), ("b".into(), "2".into())];
        let created = RefCell::new(Vec::new());
        let dropped = with_fallback(&Vec::from_iter(&tuning), false, |tuning, validates_only| {
            if !validates_only && !tuning.is_empty() {
                return Err(Code::PolicyViolation.into());
            }
            created.borrow_mut().extend((!validates_only).then_some(tuning.len()));
            Ok(())
        });
        assert_eq!((dropped.unwrap().len(), created.take()), (2, vec![0]));
    }
}

//! Creates a topic with all of its essential settings, and as much of its tuning as the brokers take.

use std::sync::PoisonError;

use rdkafka::types::RDKafkaErrorCode as Code;

use super::faults::{Acl, PATIENCE};
use super::ffi::{self, NewTopic};
use super::{Cluster, TopicSpec};
use crate::SinkError;

pub(super) type Setting = (String, String);

/// With the broker's reason.
type Refusal = (Code, String);

impl Cluster {
    /// A topic that exists is no failure. With `validates_only` it creates nothing.
    pub(super) fn create_topic(
        &self,
        name: &str,
        spec: &TopicSpec,
        validates_only: bool,
    ) -> Result<(), SinkError> {
        let request = |tuning: &[&Setting], validates_only| {
            // Of a repeated name the last wins.
            let all = tuning.iter().copied().chain(&spec.settings);
            let settings = all.map(|(name, value)| (name.as_str(), value.as_str())).collect();
            let TopicSpec { partitions, replicas, .. } = *spec;
            let topic = NewTopic { name, partitions, replicas, settings };
            match ffi::create_topic(self.client(), &topic, validates_only, PATIENCE) {
                Err((Code::TopicAlreadyExists, _)) => Ok(()),
                outcome => outcome,
            }
        };
        let mut refused = self.refused_tuning.lock().unwrap_or_else(PoisonError::into_inner);
        let is_given = |name: &String| spec.settings.iter().any(|(given, _)| given == name);
        let tuning: Vec<_> =
            spec.tuning.iter().filter(|it| !is_given(&it.0) && !refused.contains(it)).collect();
        let dropped = with_fallback(&tuning, validates_only, request)
            .map_err(|refusal| explained(name, refusal))?;
        for (setting @ (key, value), reason) in dropped {
            tracing::warn!(
                "Kafka refuses {key}={value} for the topic {name}, so new topics go without that tuning: {reason}"
            );
            refused.push(setting.clone());
        }
        Ok(())
    }
}

/// `request` gets some of the tuning, and whether only to validate. Returns the tuning that was left
/// out, each setting with the broker's reason.
fn with_fallback<'a>(
    tuning: &[&'a Setting],
    validates_only: bool,
    request: impl Fn(&[&Setting], bool) -> Result<(), Refusal>,
) -> Result<Vec<(&'a Setting, String)>, Refusal> {
    let refusal_of = |tuning: &[&Setting], validates_only| match request(tuning, validates_only) {
        Ok(()) => Ok(None),
        Err((Code::InvalidConfig | Code::PolicyViolation | Code::InvalidRequest, reason))
            if !tuning.is_empty() =>
        {
            Ok(Some(reason))
        }
        Err(refusal) => Err(refusal),
    };
    if refusal_of(tuning, validates_only)?.is_none() {
        return Ok(Vec::new());
    }
    // If the essential settings are at fault, their refusal is the one to show.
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

fn explained(name: &str, (code, reason): Refusal) -> SinkError {
    let doing = format!("creating the topic {name}");
    let advice = match code {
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
        Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed => {
            return Acl::Topic("Create", name).missing();
        }
        _ => return Acl::Topic("Create", name).failed(&doing, format!("{code}: {reason}")),
    };
    let reason = reason.trim_end_matches('.');
    SinkError::Refused(format!("Kafka: {doing}: {code}: {reason}. Fix: {advice}"))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn a_policy_that_validation_does_not_show_leaves_the_essential_settings() {
        let tuning = [("a".into(), "1".into()), ("b".into(), "2".into())];
        let created = RefCell::new(Vec::new());
        let dropped = with_fallback(&Vec::from_iter(&tuning), false, |tuning, validates_only| {
            if !validates_only && !tuning.is_empty() {
                return Err((Code::PolicyViolation, "no".into()));
            }
            created.borrow_mut().extend((!validates_only).then_some(tuning.len()));
            Ok(())
        });
        assert_eq!((dropped.unwrap().len(), created.take()), (2, vec![0]));
    }
}

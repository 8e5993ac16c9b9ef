//! A worker's place in a consumer group, which spreads the partitions of an empty topic.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::Cluster;
use super::faults::{Acl, REMINDER, failed};
use super::watcher::Watcher;
use crate::SinkError;

/// Dropping it leaves the group.
pub struct Membership {
    member: Arc<BaseConsumer<Watcher>>,
    group: String,
    topic: String,
}

impl Cluster {
    /// Joining would find the same, but only while Connect's workers run.
    pub fn refuse_foreign_group(&self, group: &str) -> Result<(), SinkError> {
        let listed = self.client().fetch_group_list(Some(group), REMINDER);
        match listed.is_ok_and(|it| it.groups().iter().any(|it| it.protocol_type() == "connect")) {
            true => Err(foreign(group)),
            false => Ok(()),
        }
    }

    pub fn enrol(
        &self,
        group: &str,
        topic: &str,
        session: Duration,
    ) -> Result<Membership, SinkError> {
        let [session, heartbeat] = [session, session / 6].map(|it| it.as_millis().to_string());
        let member: Arc<BaseConsumer<Watcher>> = self.settings.client(&[
            ("group.id", group),
            // The newer protocol takes 45 s to give up on a member.
            ("group.protocol", "classic"),
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("session.timeout.ms", &session),
            ("heartbeat.interval.ms", &heartbeat),
            // A new connector's partition is noticed only then.
            ("topic.metadata.refresh.interval.ms", "2000"),
            ("enable.auto.commit", "false"),
        ])?;
        member.subscribe(&[topic]).map_err(|error| failed("joining the group", error))?;
        Ok(Membership { member, group: group.into(), topic: topic.into() })
    }
}

impl Membership {
    /// Attends to the group for `wait`, and returns the partitions that are ours.
    pub fn poll(&self, wait: Duration) -> Result<BTreeSet<i32>, SinkError> {
        if let Some(Err(KafkaError::MessageConsumption(code))) = self.member.poll(wait) {
            match code {
                Code::InconsistentGroupProtocol => return Err(foreign(&self.group)),
                Code::GroupAuthorizationFailed => {
                    return Err(Acl::Group("Read", &self.group).missing());
                }
                Code::TopicAuthorizationFailed => {
                    return Err(Acl::Topic("Read", &self.topic).missing());
                }
                Code::InvalidSessionTimeout => {
                    return Err(SinkError::Refused(format!(
                        "Kafka: {code}. Fix: change session.timeout.ms"
                    )));
                }
                _ => self.member.context().mention_complaint(),
            }
        }
        let held =
            self.member.assignment().map_err(|error| failed("reading the assignment", error))?;
        Ok(held.to_topic_map().keys().map(|&(_, partition)| partition).collect())
    }
}

fn foreign(group: &str) -> SinkError {
    SinkError::Refused(format!(
        "the group {group} is Kafka Connect's or another program's, and cannot be shared. Fix: choose another group.id"
    ))
}

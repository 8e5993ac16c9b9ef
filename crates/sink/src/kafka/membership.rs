//! A worker's membership of its consumer group.
//!
//! The group subscribes to an empty topic that has one partition for each connector. Kafka's
//! assignment of those partitions thus spreads the connectors over the workers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;
use rowcast_engine::settings::Reloading;

use super::cluster::Cluster;
use super::context::Context;
use super::errors::{Acl, failed};
use super::retry::ATTEMPT_TIMEOUT;
use crate::error::SinkError;

/// A worker's place in its group. Dropping it leaves the group.
pub struct Membership {
    member: Reloading<BaseConsumer<Context>>,
    group: String,
    topic: String,
}

impl Cluster {
    /// Fails if the group is Kafka Connect's. Joining the group would also show that, but only while
    /// Connect's workers run.
    pub fn refuse_foreign_group(&self, group: &str) -> Result<(), SinkError> {
        let listed = self.client().fetch_group_list(Some(group), ATTEMPT_TIMEOUT);
        match listed.is_ok_and(|it| it.groups().iter().any(|it| it.protocol_type() == "connect")) {
            true => Err(foreign_group(group)),
            false => Ok(()),
        }
    }

    /// Joins the workers' group. The brokers give up on a member that is silent for `session`.
    pub fn join_group(
        &self,
        group: &str,
        topic: &str,
        session: Duration,
    ) -> Result<Membership, SinkError> {
        let [session, heartbeat] = [session, session / 6].map(|it| it.as_millis().to_string());
        let (id, slots) = (group.to_owned(), topic.to_owned());
        let member = self.settings.lasting_client(move |settings| {
            let member: Arc<BaseConsumer<Context>> = settings.client(&[
                ("group.id", &id),
                // The newer protocol takes 45 s to give up on a member.
                ("group.protocol", "classic"),
                ("partition.assignment.strategy", "cooperative-sticky"),
                ("session.timeout.ms", &session),
                ("heartbeat.interval.ms", &heartbeat),
                // A new connector's partition is noticed only when the metadata is refreshed.
                ("topic.metadata.refresh.interval.ms", "2000"),
                ("enable.auto.commit", "false"),
            ])?;
            member.subscribe(&[&slots]).map_err(|error| failed("joining the group", error))?;
            Ok(member)
        })?;
        Ok(Membership { member, group: group.into(), topic: topic.into() })
    }
}

impl Membership {
    /// Handles the group's events for up to `wait`, and returns the partitions that this member has.
    pub fn poll(&self, wait: Duration) -> Result<BTreeSet<i32>, SinkError> {
        let member = self.member.get();
        if let Some(Err(KafkaError::MessageConsumption(code))) = member.poll(wait) {
            match code {
                Code::InconsistentGroupProtocol => return Err(foreign_group(&self.group)),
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
                _ => member.context().log_connection_error(),
            }
        }
        let assigned =
            member.assignment().map_err(|error| failed("reading the assignment", error))?;
        Ok(assigned.to_topic_map().keys().map(|&(_, partition)| partition).collect())
    }
}

fn foreign_group(group: &str) -> SinkError {
    SinkError::Refused(format!(
        "the group {group} is Kafka Connect's or another program's, and cannot be shared. Fix: choose another group.id"
    ))
}

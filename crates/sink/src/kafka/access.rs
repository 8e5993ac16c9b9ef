//! Finds out what the ACLs allow, as far as that can be done without changing anything.

use std::sync::Arc;

use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::types::RDKafkaErrorCode as Code;

use super::cluster::Cluster;
use super::context::Context;
use super::errors::{code_of, failed, is_denial};
use super::ffi::admin;
use super::retry::{REQUEST_TIMEOUT, retry_for};
use crate::error::SinkError;

/// What the account may do with a topic.
pub enum TopicAccess {
    /// Not even Describe is allowed, which Read and Write would each imply.
    Hidden,
    /// The topic does not exist.
    Absent,
    /// The topic exists. These are the needed operations that are not allowed, which may be none.
    Lacks(Vec<&'static str>),
}

impl Cluster {
    /// `needed` are operations as `kafka-acls.sh` names them, such as `DescribeConfigs`.
    pub fn access_to_topic(
        &self,
        name: &str,
        needed: &[&'static str],
    ) -> Result<TopicAccess, SinkError> {
        let allowed = match admin::describe_topic(&self.client(), name, true, REQUEST_TIMEOUT) {
            Ok(found) => found.operations,
            Err(Code::UnknownTopicOrPartition) => return Ok(TopicAccess::Absent),
            Err(Code::TopicAuthorizationFailed) => return Ok(TopicAccess::Hidden),
            Err(code) => return Err(failed(&format!("describing the topic {name}"), code)),
        };
        // Describe was just allowed, so an empty list means that this broker does not tell.
        let is_allowed = |operation: &&str| {
            allowed.is_empty()
                || allowed.iter().any(|it| it.replace('_', "").eq_ignore_ascii_case(operation))
        };
        Ok(TopicAccess::Lacks(needed.iter().copied().filter(|it| !is_allowed(it)).collect()))
    }

    /// Whether the topic's settings may be read. The topic need not exist.
    pub fn may_read_settings(&self, topic: &str) -> bool {
        admin::settings_of(&self.client(), topic, REQUEST_TIMEOUT)
            != Err(Code::TopicAuthorizationFailed)
    }

    pub fn may_see_group(&self, group: &str) -> bool {
        let found = admin::describe_group(&self.client(), group, REQUEST_TIMEOUT);
        !matches!(found, Err(Code::GroupAuthorizationFailed))
    }

    /// Starts transactions with the longest possible time-out, which brokers refuse. A broker checks
    /// the ACL first, then the time-out, and only then fences, so no running producer is fenced.
    pub fn may_use_transactional_id(&self, id: &str) -> Result<bool, SinkError> {
        let settings = [("transactional.id", id), ("transaction.timeout.ms", "2147483647")];
        let producer: Arc<BaseProducer<Context>> = self.settings.client(&settings)?;
        retry_for(REQUEST_TIMEOUT, || {
            let Err(error) = producer.init_transactions(REQUEST_TIMEOUT / 3) else {
                return Ok(true);
            };
            match code_of(&error) {
                Code::InvalidTransactionTimeout => Ok(true),
                code if is_denial(code) => Ok(false),
                _ => Err(failed("starting transactions", error)),
            }
        })
    }
}

//! What the ACLs allow, as far as that can be learnt without changing anything.

use std::sync::Arc;

use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::types::RDKafkaErrorCode as Code;

use super::faults::{PATIENCE, failed, is_denial, persist};
use super::watcher::Watcher;
use super::{Cluster, ffi};
use crate::SinkError;

pub enum TopicAccess {
    /// Not even Describe is allowed, which Read and Write would each imply.
    Hidden,
    Absent,
    /// It exists, and these of the operations asked about are not allowed.
    Lacks(Vec<&'static str>),
}

impl Cluster {
    pub fn access_to_topic(
        &self,
        name: &str,
        needed: &[&'static str],
    ) -> Result<TopicAccess, SinkError> {
        let allowed = match ffi::describe_topic(self.client(), name, true, PATIENCE) {
            Ok(found) => found.operations,
            Err(Code::UnknownTopicOrPartition) => return Ok(TopicAccess::Absent),
            Err(Code::TopicAuthorizationFailed) => return Ok(TopicAccess::Hidden),
            Err(code) => return Err(failed(&format!("describing the topic {name}"), code)),
        };
        // A broker that does not tell gives none, where Describe at least is allowed.
        let is_allowed = |operation: &&str| {
            allowed.is_empty()
                || allowed.iter().any(|it| it.replace('_', "").eq_ignore_ascii_case(operation))
        };
        Ok(TopicAccess::Lacks(needed.iter().copied().filter(|it| !is_allowed(it)).collect()))
    }

    /// Whether the topic's settings may be read. It need not exist.
    pub fn may_read_settings(&self, topic: &str) -> bool {
        ffi::describe_settings(self.client(), topic, PATIENCE)
            != Err(Code::TopicAuthorizationFailed)
    }

    pub fn may_see_group(&self, group: &str) -> bool {
        ffi::describe_group(self.client(), group, PATIENCE) != Err(Code::GroupAuthorizationFailed)
    }

    /// It asks for the longest time-out, which brokers refuse. A broker looks at the ACL before the time-out,
    /// and at the time-out before it fences anyone.
    pub fn may_use_transactional_id(&self, id: &str) -> Result<bool, SinkError> {
        let settings = [("transactional.id", id), ("transaction.timeout.ms", "2147483647")];
        let producer: Arc<BaseProducer<Watcher>> = self.settings.client(&settings)?;
        persist(PATIENCE, || match producer.init_transactions(PATIENCE / 3) {
            Err(error) if is_denial(&error) => Ok(false),
            Err(error) if !is_timeout_refusal(&error.to_string()) => {
                Err(failed("starting transactions", error))
            }
            _ => Ok(true),
        })
    }
}

pub(super) fn is_timeout_refusal(cause: &str) -> bool {
    cause.contains("transaction.max.timeout.ms") || cause.contains("timeout is larger")
}

//! Creates a connector's own topics, and refuses a topic that would lose the connector's state.
//!
//! The topics may have any number of partitions, since only the first is used. An account with the
//! fewest ACLs may not read the topics' settings. The offsets topic is then judged by two signs: a
//! topic that takes a record with no key is not compacted, and a topic that no longer starts at
//! offset 0 deletes records.

use rowcast_engine::kafka::TopicSpec;

use super::Store;
use crate::error::SinkError;
use crate::kafka::state_topics::{Expiring, Retention};
use crate::kafka::{Cluster, TopicAccess};

const COMPACTED: &str = "cleanup.policy=compact";
const KEPT_FOREVER: &str = "retention.ms=-1,retention.bytes=-1";

impl Store {
    /// Creates the two topics unless they exist, and refuses a topic that would lose state. Only the
    /// number of replicas is taken from `spec`.
    pub fn create_topics(&self, cluster: &Cluster, spec: &TopicSpec) -> Result<(), SinkError> {
        let offsets = TopicSpec::for_state(spec.replicas);
        let signals = offsets.with(&[("cleanup.policy", "delete"), ("retention.ms", "-1")]);
        // This is Kafka's default, but not every cluster's.
        let signals = signals.tuned(&[("retention.bytes", "-1")]);
        cluster.ensure_topic(&self.offsets_topic, &offsets)?;
        cluster.ensure_topic(&self.signals_topic, &signals)?;
        self.refuse_expiry(cluster)
    }

    /// How the two topics would lose state, as far as that can be told without writing to them.
    pub fn topic_problems(&self, cluster: &Cluster) -> Result<Vec<String>, SinkError> {
        Ok(self.expiring(cluster)?.chunks(1).map(|one| cluster.expiry_problem(one)).collect())
    }

    pub(super) fn refuse_expiry(&self, cluster: &Cluster) -> Result<(), SinkError> {
        match self.expiring(cluster)?.as_slice() {
            [] => Ok(()),
            all => Err(SinkError::Refused(cluster.expiry_problem(all))),
        }
    }

    /// If the offsets topic's settings may not be read, this writes a record to find out whether the
    /// topic is compacted.
    pub(super) fn refuse_uncompacted(&self, cluster: &Cluster) -> Result<(), SinkError> {
        let topic = &self.offsets_topic;
        if !matches!(cluster.retention(topic)?, Retention::Unknown)
            || cluster.probe_compaction(topic)?
        {
            return Ok(());
        }
        let cause = "a cleanup.policy that does not compact (rowcast can look at its retention only with the ACL DescribeConfigs)";
        Err(SinkError::Refused(cluster.expiry_problem(&[Expiring {
            topic,
            cause: cause.into(),
            fix: COMPACTED,
        }])))
    }

    fn expiring(&self, cluster: &Cluster) -> Result<Vec<Expiring<'_>>, SinkError> {
        let mut all = Vec::new();
        for (topic, fix) in [(&self.offsets_topic, COMPACTED), (&self.signals_topic, KEPT_FOREVER)]
        {
            // A topic that is absent or hidden cannot be judged.
            if !matches!(cluster.access_to_topic(topic, &[])?, TopicAccess::Lacks(_)) {
                continue;
            }
            // Compaction alone leaves a topic's start where it is.
            let has_lost_start =
                || self.span(cluster).map(|span| span.is_some_and(|it| it.start > 0));
            let cause = match cluster.retention(topic)? {
                Retention::Expires(cause) => cause,
                Retention::Unknown if *topic == self.offsets_topic && has_lost_start()? => {
                    "the policy that has deleted its oldest records (also allow DescribeConfigs on it, so that \
                     rowcast can see when that has changed)"
                        .into()
                }
                Retention::Unknown | Retention::Keeps => continue,
            };
            all.push(Expiring { topic, cause, fix });
        }
        Ok(all)
    }
}

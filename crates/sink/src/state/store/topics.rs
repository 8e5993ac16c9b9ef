//! Creates a connector's own topics, and refuses any that would lose its state.
//!
//! Their number of partitions does not matter, since only the first is used. The least ACLs do not
//! let their settings be read. The offsets topic is then judged by whether it takes a record with no
//! key, which shows that it is not compacted, and by whether it still has its start.

use super::Store;
use crate::kafka::{Expiring, Retention};
use crate::{Cluster, SinkError, TopicAccess, TopicSpec};

const COMPACTED: &str = "cleanup.policy=compact";
const KEPT_FOR_GOOD: &str = "retention.ms=-1,retention.bytes=-1";

impl Store {
    /// Of `spec`, only the number of replicas is used. It refuses a topic that would lose state.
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

    /// It writes to the offsets topic if that topic's settings may not be read.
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
        for (topic, fix) in [(&self.offsets_topic, COMPACTED), (&self.signals_topic, KEPT_FOR_GOOD)]
        {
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

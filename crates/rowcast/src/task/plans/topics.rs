//! Opens a table's topic, and checks that it is still the one that was written.

use std::time::{Duration, Instant};

use rowcast_sink::{Plan, TopicFacts, is_same_topic};

use super::{Lane, Plans};
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::task::outlet::Outlet;
use crate::task::topics::history::{self, Place};
use crate::task::topics::{compaction, reads};

/// How old the last look at a topic's id may be at a write. It grows with the number of topics, to
/// keep the looks few.
const TOPIC_TRUST: Duration = Duration::from_secs(5);
const TOPIC_TRUST_EACH: Duration = Duration::from_millis(100);

impl Plans<'_> {
    pub(super) fn open_topic(
        &mut self,
        plan: &Plan,
        topic: &str,
        ledger: &mut Ledger,
        outlet: &mut Outlet<'_>,
    ) -> Result<TopicFacts, Failure> {
        let places = Vec::from_iter(Place::of(plan.table(), &plan.route));
        let found = reads::find(self.cluster, [topic], &outlet.topics)?;
        history::check((&places, &found), false, ledger, outlet)?;
        let is_shared = outlet.topics.shared.contains(topic);
        let (facts, _) =
            outlet.ready(topic, compaction::topic_use(self.config, plan, is_shared))?;
        if facts.is_compacted {
            let others = ledger.iter().filter(|(_, state)| state.topic.as_deref() == Some(topic));
            let others = others.map(|(name, state)| (name, state.key_schema_id));
            compaction::check(self.config, (plan, topic), others)?;
        }
        Ok(facts)
    }

    /// A producer writes on unawares to a topic that was deleted and created again.
    #[inline]
    pub fn check_topic(&self, lane: &mut Lane, now: Instant) -> Result<(), Failure> {
        let trust = TOPIC_TRUST.max(TOPIC_TRUST_EACH * self.lanes.len() as u32);
        let Some((facts, checked)) =
            lane.topic.as_mut().filter(|(_, checked)| *checked + trust < now)
        else {
            return Ok(());
        };
        *checked = now;
        match self.cluster.find_topic(&facts.name)? {
            Some((id, _)) if is_same_topic(&facts.id, &id, false) => Ok(()),
            _ => Err(Failure::Passing(format!(
                "the topic {} is no longer the one that it was",
                facts.name
            ))),
        }
    }
}

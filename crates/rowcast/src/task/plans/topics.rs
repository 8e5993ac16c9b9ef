//! Opens a table's topic, and checks that it is still the one that was written.

use rowcast_sink::{Plan, TopicFacts};

use super::Plans;
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::task::outlet::Outlet;
use crate::task::topics::history::{self, Place};
use crate::task::topics::{compaction, reads};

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
}

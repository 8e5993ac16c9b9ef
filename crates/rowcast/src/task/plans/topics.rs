//! Opens a table's topic, and checks that it is still the one that was written.

use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_sink::{Plan, Route, TopicFacts, UnfitKind};

use super::{Lane, Plans};
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::planning;
use crate::task::outlet::Outlet;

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
        self.check_history(plan.table(), (topic, matches!(plan.route, Route::Own(_))), ledger)?;
        Ok(outlet.ready(topic, plan.topic_use)?.0)
    }

    /// Looks for records that the topic has lost, and on a table's own topic for some that are not ours.
    fn check_history(
        &self,
        name: &TableName,
        (topic, is_own): (&str, bool),
        ledger: &mut Ledger,
    ) -> Result<(), Failure> {
        let written = ledger
            .get(name)
            .filter(|state| state.published)
            .and_then(|state| state.topic_id.as_ref());
        let found = self.cluster.find_topic(topic)?.map(|(id, _)| id);
        if written.is_some() && written != found.as_ref() {
            let Some(copy) =
                ledger.copy_of(name).filter(|it| it.resync || !is_own && it.filter.is_none())
            else {
                let cause =
                    format!("its topic {topic} was deleted, and the records on it are lost");
                return Err(UnfitKind::TopicMissing.at(name, None, cause).into());
            };
            // Whatever the resync had copied has gone with the topic.
            ledger.resync(name, copy.requested);
        }
        let is_untouched = ledger.get(name).is_none_or(|it| !it.published && it.topic.is_none());
        if is_own
            && is_untouched
            && found.is_some()
            && planning::sharer(self.config, name, &ledger.captured()).is_none()
            && self.cluster.holds_records(topic, &self.config.kafka)?
        {
            ledger.adopt(name);
        }
        Ok(())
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
            Some((id, _)) if id == facts.id => Ok(()),
            _ => Err(Failure::Passing(format!(
                "the topic {} is no longer the one that it was",
                facts.name
            ))),
        }
    }
}

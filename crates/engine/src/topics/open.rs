//! Opens a topic before its first record of a session, after the checks that suit its kind.

use rowcast_casting::TableName;
use rowcast_records::encode::Plan;
use rowcast_records::format::Side;
use rowcast_records::need::TopicNeed;
use rowcast_records::topic::{Destination, TopicUse};
use rowcast_records::transform::Route;

use super::descriptions::Description;
use super::history::TableTopic;
use super::resolver::{Purpose, TopicResolver};
use super::{compaction, reads};
use crate::failure::Failure;
use crate::kafka::TopicFacts;
use crate::tables::TableStates;

impl TopicResolver<'_> {
    /// Opens the topic that the settings give to the plan's table.
    pub async fn open_for_table(
        &mut self,
        plan: &Plan,
        topic: &str,
        tables: &mut TableStates,
    ) -> Result<TopicFacts, Failure> {
        let pairs = Vec::from_iter(TableTopic::of(plan.table(), &plan.route));
        self.await_creation(topic).await;
        let (found, described) = match self.take_description(topic).await {
            Some(Description { facts, ends }) => ([(topic.into(), ends)].into(), Some(facts)),
            None => (reads::find_known(self.io, &[topic], &self.states).await?, None),
        };
        self.check_history(&pairs, &found, false, tables).await?;
        let topic_use = compaction::topic_use(self.settings, plan, self.is_shared(topic));
        let (is_new, has_large_rows) = (!found.contains_key(topic), plan.layout.can_be_large());
        let purpose = Purpose { topic_use, is_new, has_large_rows };
        let (facts, _) = self.open(topic, purpose, described).await?;
        if facts.is_compacted {
            let others = tables.iter().filter(|(_, state)| state.topic.as_deref() == Some(topic));
            let others = others.map(|(name, state)| (name, state.key_schema_id));
            compaction::check(self.io, self.settings, plan, topic, others).await?;
        }
        Ok(facts)
    }

    /// Gives an encoder the destination that it lacks.
    pub async fn answer(&mut self, need: TopicNeed) -> Result<(), Failure> {
        let (topic, format) = (need.topic.as_str(), &self.settings.rules.format);
        let chooser = need.table.as_ref().filter(|table| format.route(table) == Route::Varies);
        let destination = match self.destination(topic).filter(|_| !self.stale.contains(topic)) {
            Some(destination) => destination,
            None => self.open_other(topic, need.topic_use, chooser).await?,
        };
        if let Some(table) = chooser {
            if destination.is_compacted && need.topic_use == TopicUse::Rows {
                compaction::check_chosen(self.settings, table, topic, &self.states)?;
            }
            self.note_chosen(table, topic).await?;
        }
        need.answer(destination);
        Ok(())
    }

    /// For a topic that no table's route names. `chooser` is the table whose row chose it.
    async fn open_other(
        &mut self,
        topic: &str,
        mut topic_use: TopicUse,
        chooser: Option<&TableName>,
    ) -> Result<Destination, Failure> {
        self.refuse_state_topic(topic)?;
        self.await_creation(topic).await;
        let found = reads::find_known(self.io, &[topic], &self.states).await?;
        if let Some(table) = chooser {
            self.admit_chosen(table, topic, found.get(topic)).await?;
        }
        self.states.identify(topic, found.get(topic));
        let framing = self.settings.rules.format.framing(Side::Key);
        reads::learn_key_partitions(self.io, &found, framing, &mut self.states).await?;
        // Rows of any table may come to choose the topic, so its keys may not be unique.
        if chooser.is_some() && topic_use == TopicUse::Rows {
            topic_use = TopicUse::Log;
        }
        // Any table may come to choose the topic.
        let purpose = Purpose {
            topic_use,
            is_new: !found.contains_key(topic),
            has_large_rows: chooser.is_some(),
        };
        Ok(self.open(topic, purpose, None).await?.1)
    }
}

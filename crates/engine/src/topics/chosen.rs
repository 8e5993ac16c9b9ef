//! Guards the topics that rows choose, as an outbox's rows do. Other connectors may write them too.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_records::error::UnfitKind;

use super::history::{TableTopic, WAS_DELETED, halt_for_all};
use super::reads;
use super::resolver::TopicResolver;
use crate::failure::Failure;
use crate::halt::Code;
use crate::kafka::TopicEnds;
use crate::request::KafkaRequest;
use crate::tables::TableStates;

impl TopicResolver<'_> {
    /// Checks each topic that the rows of the `choosers` have chosen before.
    pub(super) async fn check_chosen_before(
        &mut self,
        choosers: &BTreeSet<&TableName>,
        tables: &TableStates,
    ) -> Result<(), Failure> {
        // Only the user can say whether events may be published again, so any new request will do.
        let is_requested = |table: &TableName| {
            let snapshot = tables.snapshot_of(table);
            snapshot.is_some_and(|it| it.requested && it.rows == 0 || it.next_filter.is_some())
        };
        if choosers.iter().any(|table| is_requested(table)) {
            self.states.first_start_millis = None;
        }
        let mut chosen = Vec::new();
        for (topic, state) in self.states.iter() {
            let names =
                state.tables.iter().map(|(database, table)| TableName::new(database, table));
            chosen
                .extend(names.filter(|it| choosers.contains(it)).map(|it| (it, topic.to_owned())));
        }
        let names = Vec::from_iter(chosen.iter().map(|(_, topic)| topic.as_str()));
        let found = reads::find_known(self.io, &names, &self.states).await?;
        let pairs = chosen.iter().map(|(table, topic)| TableTopic { table, topic, is_own: false });
        let is_lost = |it: &TableTopic<'_>| {
            self.states.is_lost(it.topic, found.get(it.topic)) && !is_requested(it.table)
        };
        halt_for_all(Code::TopicMissing, &Vec::from_iter(pairs.filter(is_lost)), WAS_DELETED)?;
        for topic in names {
            self.states.identify(topic, found.get(topic));
            self.states.watch(topic, false);
        }
        Ok(())
    }

    /// Checks a topic that a row of `table` has chosen, before this session first writes it.
    pub(super) async fn admit_chosen(
        &self,
        table: &TableName,
        topic: &str,
        found: Option<&TopicEnds>,
    ) -> Result<(), Failure> {
        if self.states.is_lost(topic, found) {
            let cause = format!("its topic {topic} {WAS_DELETED}");
            return Err(UnfitKind::TopicMissing.at(table, None, cause).into());
        }
        let is_known = self.states.get(topic).is_some_and(|state| !state.tables.is_empty());
        let (Some(found), Some(first_start), false) =
            (found, self.states.first_start_millis, is_known)
        else {
            return Ok(());
        };
        let tallies = reads::with_records(self.io, [(topic, found)]).await?;
        if tallies.get(topic).and_then(|it| it.oldest_millis).is_none_or(|it| it >= first_start) {
            return Ok(());
        }
        Err(Failure::refused(format!(
            "the topic {topic} holds records from when this connector had no checkpoint, so events of {table} could be \
             repeated or lost. Fix: if Debezium wrote them, run `rowcast offsets import`. If this connector's predecessor \
             did, use its `name`. To add to the topic as it is, run `rowcast snapshot` for {table} with `--where FALSE`"
        )))
    }

    /// Stores that rows of `table` go to the topic.
    pub(super) async fn note_chosen(
        &mut self,
        table: &TableName,
        topic: &str,
    ) -> Result<(), Failure> {
        let name = (table.database.clone(), table.table.clone());
        let choosers = self.states.get(topic).map(|state| &state.tables);
        if choosers.is_some_and(|choosers| choosers.contains(&name)) {
            return Ok(());
        }
        if choosers.is_none_or(BTreeSet::is_empty) {
            match self.io.kafka(|reply| KafkaRequest::NoteChosenTopic(topic.into(), reply)).await {
                // The first release needed no ACL to write signals, and `admit_chosen` still guards the topic.
                Err(refusal @ Failure::Refused(_)) => tracing::warn!("{refusal}"),
                noted => noted?,
            }
        }
        self.states.edit(topic).tables.insert(name);
        self.states.watch(topic, false);
        Ok(())
    }
}

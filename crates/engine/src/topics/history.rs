//! Checks that the topics which the settings give to tables have lost no records, and that a
//! table's own topic has gained none from another writer.

use rowcast_casting::TableName;
use rowcast_records::error::Detail;
use rowcast_records::format::Side;
use rowcast_records::transform::Route;

use super::reads::{self, Found, Growth};
use super::resolver::TopicResolver;
use super::states::replaced;
use crate::failure::Failure;
use crate::halt::{Code, Halt};
use crate::kafka::is_same_topic;
use crate::planning;
use crate::state::{RecordCounts, ResyncCause, SnapshotState};
use crate::tables::TableStates;

/// How many tables a halt names.
const MAX_NAMED: usize = 50;
pub(super) const WAS_DELETED: &str = "was deleted, and the records on it are lost";

/// A table and a topic that its rows go to.
#[derive(Clone, Copy)]
pub(super) struct TableTopic<'a> {
    pub table: &'a TableName,
    pub topic: &'a str,
    /// Whether the topic has its default name, and so no other table or connector may write it.
    pub is_own: bool,
}

impl<'a> TableTopic<'a> {
    /// `None` if the table's rows choose their topics.
    pub fn of(table: &'a TableName, route: &'a Route) -> Option<Self> {
        Some(Self { table, topic: route.topic()?, is_own: matches!(route, Route::Own(_)) })
    }
}

impl TopicResolver<'_> {
    /// With `requests_accept_foreign`, a snapshot that was asked for and has not begun accepts another
    /// writer's records.
    pub(super) async fn check_history(
        &mut self,
        pairs: &[TableTopic<'_>],
        found: &Found,
        requests_accept_foreign: bool,
        tables: &mut TableStates,
    ) -> Result<(), Failure> {
        let is_open = |pair: &&TableTopic<'_>| self.destination(pair.topic).is_some();
        let is_replaced =
            |it: &&TableTopic<'_>| self.states.is_replaced(it.topic, found.get(it.topic));
        if let Some(pair) = pairs.iter().filter(is_open).find(is_replaced) {
            return Err(Failure::Transient(replaced(pair.topic)));
        }
        self.check_losses(pairs, found, tables)?;
        // The ends of a topic that this session writes are moving, so the periodic checks judge it.
        let mut pairs: Vec<_> = pairs.iter().filter(|pair| !is_open(pair)).copied().collect();
        for TableTopic { topic, is_own, .. } in &pairs {
            self.states.identify(topic, found.get(*topic));
            self.states.watch(topic, *is_own);
        }
        pairs.retain(|pair| pair.is_own);
        self.check_writers(&pairs, found, requests_accept_foreign, tables).await?;
        self.adopt(&pairs, found, tables).await?;
        let framing = self.settings.rules.format.framing(Side::Key);
        reads::learn_key_partitions(self.io, found, framing, &mut self.states).await
    }

    fn check_losses(
        &self,
        pairs: &[TableTopic<'_>],
        found: &Found,
        tables: &mut TableStates,
    ) -> Result<(), Failure> {
        let format = &self.settings.rules.format;
        let keeps_every_row =
            format.transforms.is_empty() && !"cud".chars().any(|operation| format.skips(operation));
        let mut lost = Vec::new();
        for &pair @ TableTopic { table, topic, is_own } in pairs {
            let Some(state) = tables.get(table).filter(|state| state.published) else { continue };
            let found = found.get(topic);
            let was_written = self.states.get(topic).map_or(keeps_every_row, |it| it.is_written);
            // A table keeps the id too, since each table on a shared topic needs a snapshot of its own.
            let is_other =
                |id: &String| found.is_none_or(|it| !is_same_topic(id, &it.id, was_written));
            if !state.topic_id.as_ref().is_some_and(is_other) && !self.states.is_lost(topic, found)
            {
                continue;
            }
            // Only a person, or a recovery that a person chose, may fill a table's own topic again.
            let refills = |it: &SnapshotState| {
                it.filter.is_none() && !it.is_automatic() && !(it.is_initial() && is_own)
            };
            match state.phase.snapshot().is_some_and(refills) {
                true => tables.refill(table),
                false => lost.push(pair),
            }
        }
        halt_for_all(Code::TopicMissing, &lost, WAS_DELETED)
    }

    /// `pairs` have only tables' own topics.
    async fn check_writers(
        &mut self,
        pairs: &[TableTopic<'_>],
        found: &Found,
        requests_accept_foreign: bool,
        tables: &mut TableStates,
    ) -> Result<(), Failure> {
        let mut unexplained = Vec::new();
        for &pair in pairs {
            let Some(ends) = found.get(pair.topic).map(|found| &found.ends[..]) else { continue };
            if !self.states.accounts_for(pair.topic, ends) {
                let counts = self.states.get(pair.topic).and_then(|state| state.counts.clone());
                unexplained.push((pair, counts.unwrap_or_default(), ends));
            }
        }
        let growth = unexplained.iter().map(|(pair, counts, ends)| Growth {
            topic: pair.topic,
            counts,
            ends,
        });
        let tallies = reads::count_growth(self.io, &Vec::from_iter(growth)).await?;
        let mut foreign = Vec::new();
        for (pair, mut counts, ends) in unexplained {
            if !counts.advance_over(ends, tallies.get(pair.topic).map_or(0, |it| it.records)) {
                let is_new_request =
                    |it: &SnapshotState| it.requested && it.filter.is_none() && it.rows == 0;
                if !requests_accept_foreign
                    || !tables.snapshot_of(pair.table).is_some_and(is_new_request)
                {
                    foreign.push(pair);
                    continue;
                }
                tables.add_resync(pair.table, ResyncCause::Request);
                counts = RecordCounts::at(ends);
            }
            self.states.edit(pair.topic).counts = Some(counts);
        }
        halt_for_all(Code::ForeignWriter, &foreign, "has records that this connector did not write")
    }

    /// A table's own topic that held records before the table was published may have rows that were
    /// deleted since, so the table is repaired.
    async fn adopt(
        &self,
        pairs: &[TableTopic<'_>],
        found: &Found,
        tables: &mut TableStates,
    ) -> Result<(), Failure> {
        let new: Vec<_> = pairs.iter().filter(|pair| !tables.is_published(pair.table)).collect();
        let topics = new.iter().filter_map(|pair| Some((pair.topic, found.get(pair.topic)?)));
        let with_records = reads::with_records(self.io, topics).await?;
        if with_records.is_empty() {
            return Ok(());
        }
        let captured = tables.captured();
        for &TableTopic { table, topic, .. } in new {
            if with_records.contains_key(topic)
                && planning::other_table_on_topic(&self.settings.rules, table, &captured).is_none()
            {
                tables.adopt(table);
            }
        }
        Ok(())
    }
}

/// Halts unless `pairs` is empty. It names every table at once, so that one round of fixes is enough.
pub(super) fn halt_for_all(
    code: Code,
    pairs: &[TableTopic<'_>],
    what: &str,
) -> Result<(), Failure> {
    let Some((first, others)) = pairs.split_first() else { return Ok(()) };
    let mut cause = format!("its topic {} {what}", first.topic);
    let name = |pair: &TableTopic<'_>| format!("{} of {}", pair.topic, pair.table);
    let named: Vec<_> = others.iter().take(MAX_NAMED).map(name).collect();
    if !named.is_empty() {
        cause += &format!(". The same holds for {}", named.join(", "));
    }
    if others.len() > MAX_NAMED {
        cause += &format!(", and for {} more", others.len() - MAX_NAMED);
    }
    let detail = Detail::Tables(others.iter().take(MAX_NAMED).map(|it| it.table.clone()).collect());
    Err(Halt { table: Some(first.table.clone()), detail, ..Halt::new(code, cause) }.into())
}

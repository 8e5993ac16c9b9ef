//! Keeps the tables' definitions current as the stream goes, and describes tables by them.
//!
//! They are kept under `binlog_row_metadata=FULL` too, since that can be changed at any time.

use std::time::Duration;

use rowcast_casting::sql::SchemaChange;
use rowcast_casting::{
    Described, Origin, Statement, Table, TableDefinition, TableName, Undescribed,
};

use super::handler::EventHandler;
use crate::commit::Occasion;
use crate::definitions::{Survey, Unknown};
use crate::failure::Failure;
use crate::mysql::LogPosition;
use crate::request::MysqlRequest;
use crate::state::{Evidence, SnapshotState};

/// The second dump is closed when no table has needed it for so long.
const LOOK_AHEAD_IDLE_TIME: Duration = Duration::from_secs(2);
const PASSED_OVER: &str = "some of its rows were logged with no column names, and passed over";

impl EventHandler<'_> {
    /// Call it before the tables' states take the statement.
    pub(super) fn follow_definitions(&mut self, statement: &Statement) {
        for change in self.writer.tables.definitions.changes_of(statement) {
            let work = &mut self.definitions;
            work.may_lack_some |= work.survey.as_mut().is_some_and(|survey| survey.forget(&change));
            if !self.minds(&change) {
                continue;
            }
            let changed = self.writer.tables.definitions.apply(&change);
            let is_lacking = |name: &TableName| self.lacks_definition(&self.canonical(name));
            self.definitions.may_lack_some |= changed.iter().any(is_lacking);
        }
    }

    /// A table that is not captured is followed too if it is created beside captured ones, since it
    /// may take the name of one of them.
    fn minds(&self, change: &SchemaChange) -> bool {
        let (tables, rules) = (&self.writer.tables, &self.settings.rules);
        match change {
            SchemaChange::CreateTable { table, if_not_exists, .. } => {
                let name = self.canonical(table);
                let is_known_to_exist = tables
                    .get(&name)
                    .is_some_and(|it| !it.phase.is_dropped() && !it.only_in_catalogue);
                match if_not_exists {
                    true => tables.captures(&name) && !is_known_to_exist,
                    false => {
                        tables.captures(&name)
                            || tables.definitions.get(&name).is_some()
                            || tables.has_captured_in(&name.database)
                    }
                }
            }
            SchemaChange::CreateDatabase { name, .. }
            | SchemaChange::AlterDatabase { name, .. } => {
                rules.captures_database(name) || tables.definitions.has_charset(name)
            }
            _ => true,
        }
    }

    fn canonical(&self, name: &TableName) -> TableName {
        self.writer.tables.canonical_name(name, self.folds_names)
    }

    fn lacks_definition(&self, name: &TableName) -> bool {
        let tables = &self.writer.tables;
        tables.definitions.get(name).is_none() && (tables.captures(name) || self.parents.has(name))
    }

    /// A full table map shows whether the stored definition is right.
    pub(super) fn compare_definition(&mut self, table: &Table) {
        let store = &mut self.writer.tables.definitions;
        if std::mem::take(&mut self.definitions.has_just_described) {
            return;
        }
        let (Some(known), mapped) = (store.get(&table.name), TableDefinition::of(table)) else {
            return;
        };
        let mut definition = Some(known.definition.clone())
            .filter(|it| it.agrees_with(&mapped, self.definitions.flavor));
        definition.iter_mut().for_each(|it| it.learn_labels(&mapped));
        self.definitions.may_lack_some |= definition.is_none();
        store.set(&table.name, definition);
    }

    /// On a quiet server this stores every definition at once, before anybody can stop the connector.
    pub async fn learn_definitions_at_start(&mut self) -> Result<(), Failure> {
        self.survey_definitions().await?;
        let done = self.writer.committer.position().done();
        if let Some(survey) = self.definitions.survey.take_if(|it| done.covers(&it.server.logged()))
        {
            survey.adopt(&mut self.writer.tables.definitions);
            self.writer.commit_now().await?;
        }
        Ok(())
    }

    /// Says whether it has learnt any. A boundary must then follow.
    pub(super) async fn learn_definitions(
        &mut self,
        reached: LogPosition,
    ) -> Result<bool, Failure> {
        let work = &mut self.definitions;
        if work.last_asked.take_if(|time| self.io.now() > *time + LOOK_AHEAD_IDLE_TIME).is_some() {
            work.resolver.rest();
        }
        if work.may_lack_some && work.survey.is_none() {
            self.survey_definitions().await?;
        }
        let survey = self.definitions.survey.take_if(|it| it.server.end <= reached);
        Ok(survey.map(|it| it.adopt(&mut self.writer.tables.definitions)).is_some())
    }

    /// Whether definitions have been read that the stream has yet to reach.
    pub fn awaits_definitions(&self) -> bool {
        self.definitions.survey.is_some()
    }

    async fn survey_definitions(&mut self) -> Result<(), Failure> {
        let (mysql, tables) = (self.metadata_connection, &self.writer.tables);
        let captured =
            tables.iter().filter(|(_, state)| !state.phase.is_dropped()).map(|(name, _)| name);
        let parents = self.parents.keys().iter().map(|key| &key.parent);
        let mut names =
            Vec::from_iter(captured.chain(parents).filter(|it| self.lacks_definition(it)).cloned());
        names.sort();
        names.dedup();
        let is_first = std::mem::take(&mut self.definitions.is_before_first_survey);
        self.definitions.may_lack_some = false;
        if names.is_empty() && !is_first {
            return Ok(());
        }
        self.writer.notify(Occasion::SlowWork).await?;
        let done = self.writer.committer.position().done();
        // The next start tries again. A server that is slow to show its commits must not stop the stream.
        if !mysql.ask_or_reconnect(|reply| MysqlRequest::HasExecuted(done.clone(), reply)).await? {
            return Ok(());
        }
        let wants_database = |name: &str| self.settings.rules.captures_database(name);
        let survey =
            Survey::read(mysql, names, wants_database, &self.writer.tables.definitions).await?;
        self.definitions.survey =
            Some(survey).filter(|it| it.server.uuid == self.definitions.server_uuid);
        Ok(())
    }

    /// `None` passes over the rows.
    pub(super) async fn describe_table(
        &mut self,
        unnamed: Undescribed<'_>,
        origin: &Origin<'_>,
    ) -> Result<Option<Described>, Failure> {
        let (name, place) = (&unnamed.table.name, origin.place());
        let (work, writer) = (&mut self.definitions, &mut self.writer);
        let is_captured = writer.tables.streams(name);
        let is_read = |table: &Table, index| {
            is_captured && self.settings.rules.columns.are_read(table, index)
        };
        if self.transaction.is_filtered_out || work.resolver.is_known_sequence(unnamed) {
            return Ok(None);
        }
        let is_known = writer.tables.definitions.get(name).is_some();
        if is_known || work.passing_over.get(name).is_none_or(|until| *until <= place) {
            work.passing_over.remove(name);
            let (resolver, store) = (&mut work.resolver, &writer.tables.definitions);
            let described = match resolver.describe_as_before(unnamed, place, store, is_read) {
                Some(described) => Ok(described),
                None => {
                    writer.notify(Occasion::SlowWork).await?;
                    work.last_asked = Some(self.io.now());
                    resolver
                        .describe(unnamed, place, &mut writer.tables.definitions, is_read)
                        .await?
                }
            };
            let unknown = match described {
                Ok(described) => {
                    work.has_just_described = true;
                    return Ok(Some(described));
                }
                Err(Unknown::Sequence) => {
                    // `CREATE TABLE` can make a sequence too, and has then given it a state.
                    if writer.tables.get(name).is_some() {
                        writer.tables.forget_view(name);
                    }
                    return Ok(None);
                }
                Err(unknown) => unknown,
            };
            // The topic is about to be made from the table's present rows, or is compared with them.
            let is_first =
                |it: &SnapshotState| it.is_initial() && !writer.tables.is_published(name);
            let is_read_anyway =
                writer.tables.snapshot_of(name).is_some_and(|it| it.requested || is_first(it));
            if is_captured && (!is_read_anyway || matches!(unknown, Unknown::Unsupported(_))) {
                return Err(unknown.halt(name));
            }
            tracing::warn!(
                "rows of {name} are passed over, since their column names are not certain: {unknown}"
            );
            let store = &mut writer.tables.definitions;
            work.passing_over.insert(name.clone(), work.resolver.next_chance(name, store));
            store.set(name, None);
            work.may_lack_some = true;
        }
        writer.tables.flag_new_rows(name, PASSED_OVER, Evidence::ChangesMissed);
        Ok(None)
    }
}

//! What a statement that was logged as text means for each table's topic.

use rowcast_casting::sql::Effect;
use rowcast_casting::{Statement, StreamError, TableName};

use super::table_states::TableStates;
use crate::names::is_alike;
use crate::state::Evidence;

impl TableStates {
    /// With `folds_names` the server ignores the letter case of table names, and statements may too.
    pub fn apply(&mut self, statement: &Statement, folds_names: bool) -> Result<(), StreamError> {
        let canonical = |tables: &Self, name: &TableName| tables.canonical_name(name, folds_names);
        self.follow_column_names(statement, folds_names);
        self.follow_key_columns(statement, folds_names, None);
        for (index, effect) in statement.effects.iter().enumerate() {
            match effect {
                Effect::Dml { target } => {
                    let target = target.as_ref().map(|name| canonical(self, name));
                    self.check_dml(target.as_ref(), statement.databases.as_deref())?;
                }
                Effect::Created { table, certain } => {
                    let is_like = |it: &Effect| matches!(it, Effect::CreatedLike { .. });
                    self.created(
                        &canonical(self, table),
                        *certain,
                        statement.effects.iter().any(is_like),
                    );
                }
                Effect::Dropped(table) => self.removed(&canonical(self, table), "DROP TABLE"),
                Effect::DatabaseDropped(database) => {
                    let is_in = |name: &TableName| {
                        name.database == *database
                            || folds_names && is_alike(&name.database, database)
                    };
                    for name in self.names().into_iter().filter(is_in) {
                        self.removed(&name, "DROP DATABASE");
                    }
                }
                Effect::Renamed { from, to } => {
                    let last =
                        canonical(self, last_name(to, statement.effects.iter().skip(index + 1)));
                    let (from, to) = (canonical(self, from), canonical(self, to));
                    self.inherit_table(&from, &to);
                    // A name that the table only passes through must not shed its exclusion.
                    if last != to && last != from {
                        self.inherit_ahead(&from, &last);
                    }
                    self.removed(&from, "it was renamed");
                    self.flag_new_rows(&to, "a table was renamed to it", Evidence::Doubt);
                }
                Effect::CreatedLike { from, to } => {
                    self.inherit_table(&canonical(self, from), &canonical(self, to));
                }
                Effect::Exchanged(one, other) => {
                    let (one, other) = (canonical(self, one), canonical(self, other));
                    for (from, to) in [(&one, &other), (&other, &one)] {
                        self.keep_rows_if_archive(to);
                        self.flag_new_rows(to, "EXCHANGE PARTITION", Evidence::RowsChanged);
                        self.inherit_columns(from, to);
                    }
                }
                Effect::LostRows(table, cause) => {
                    self.flag_lost_rows(&canonical(self, table), cause)
                }
                Effect::GainedRows(table, cause) => {
                    self.flag_new_rows(&canonical(self, table), cause, Evidence::RowsChanged)
                }
                Effect::MayHaveLostRows(table, cause) => {
                    self.keep_rows_if_archive(&canonical(self, table));
                    self.flag(&canonical(self, table), cause, Evidence::Doubt);
                }
                Effect::MayHaveChangedRows(table, cause) => {
                    let reason = format!("{cause} may have changed its rows");
                    self.flag(&canonical(self, table), &reason, Evidence::Doubt);
                }
                // It needs the catalogue, so the caller goes on with `judge_copy`.
                Effect::MayHaveCopiedRows(_) => {}
                Effect::Altered(table, alteration) => {
                    self.alter(&canonical(self, table), alteration)
                }
                Effect::TriggerDropped(database) => {
                    self.doubt_ignored_writes(|name| is_alike(&name.database, database));
                }
                Effect::TriggerCreated { name, table } => {
                    self.note_trigger(name, &canonical(self, table))
                }
                Effect::ForeignKeyAdded(_)
                | Effect::ForeignKeyDropped(_)
                | Effect::Temporary { .. }
                | Effect::Granted => {}
            }
        }
        Ok(())
    }

    /// A statement's table, as table maps spell it.
    pub fn canonical_name(&self, name: &TableName, folds_names: bool) -> TableName {
        if !folds_names {
            return name.clone();
        }
        let is_same = |known: &&TableName| {
            is_alike(&known.database, &name.database) && is_alike(&known.table, &name.table)
        };
        let lower = || TableName::new(name.database.to_lowercase(), name.table.to_lowercase());
        self.iter().map(|(known, _)| known).find(is_same).cloned().unwrap_or_else(lower)
    }

    fn created(&mut self, name: &TableName, is_certain: bool, is_like_another: bool) {
        let is_certain = is_certain || self.is_dropped(name);
        if is_certain && self.get(name).is_some() {
            self.invalidate_reads(name);
            self.follow_creation(name);
            self.follow_settings(name);
        }
        let is_new = is_certain || self.has_seen_all_of(&name.database);
        let is_unknown = self.get(name).is_none();
        match self.get(name) {
            _ if !self.captures(name) => return,
            None if is_new => drop(self.edit(name)),
            // It may have been there all along, unreadable and with rows.
            None => self.add_existing(name),
            // The stream brings all of the new table's rows, so the topic's earlier rows are stale.
            Some(state) if is_certain && state.published => {
                self.edit(name).repair.declines_rows = false;
                self.flag_new_rows(name, "it was dropped and created again", Evidence::RowsRemoved);
            }
            // The catalogue showed it, ahead of the stream, which now brings all of its rows.
            Some(state) if is_certain => {
                let requested = state.phase.snapshot().cloned().filter(|it| it.requested);
                let state = self.edit(name);
                (state.has_unread_rows, state.repair.declines_rows) = (false, false);
                state.phase.revive();
                state.phase.clear_flag();
                self.set_snapshot(name, requested);
            }
            Some(_) => {}
        }
        // A table that is made like another is known only once it has inherited from that.
        let awaits_source = is_like_another
            && self.get(name).is_some_and(|it| is_certain || is_unknown || it.only_in_catalogue);
        if self.get(name).is_some_and(|state| state.only_in_catalogue != awaits_source) {
            self.edit(name).only_in_catalogue = awaits_source;
        }
    }

    /// A snapshot or a resync stays due, since another table may take the name before it is read.
    fn removed(&mut self, name: &TableName, cause: &str) {
        self.doubt_ignored_writes(|other| other == name);
        self.drop_own_hiding(name);
        if self.get(name).is_some_and(|state| !state.triggers.is_empty()) {
            self.edit(name).triggers.clear();
        }
        // Once a table is gone, it looks just like a table that the account may not read.
        let keeps_snapshot = self.has_seen_all_of(&name.database);
        match self.get(name) {
            Some(state) if state.published || state.has_unread_rows => {
                if state.phase.snapshot().is_none() && !state.phase.is_uncaptured() {
                    self.mark_dropped(name);
                }
                self.flag(name, cause, Evidence::Doubt);
            }
            Some(state) if state.phase.snapshot().is_some() && keeps_snapshot => {
                self.flag(name, cause, Evidence::Doubt);
            }
            // The state stays, because an exclusion never passes to a name that was captured.
            Some(state) if !state.phase.is_uncaptured() && self.rules.excludes_tables() => {
                self.set_snapshot(name, None)
            }
            _ => self.forget(name),
        }
    }
}

/// What the table is called once these effects are applied.
fn last_name<'a>(name: &'a TableName, effects: impl Iterator<Item = &'a Effect>) -> &'a TableName {
    effects.fold(name, |name, effect| match effect {
        Effect::Renamed { from, to } if from == name => to,
        _ => name,
    })
}

/// Whether the statement can have changed what the table's rows hold. It errs towards yes.
pub fn may_change_rows(statement: &Statement, name: &TableName) -> bool {
    let is_it = |other: &TableName| {
        is_alike(&other.database, &name.database) && is_alike(&other.table, &name.table)
    };
    statement.effects.iter().any(|effect| match effect {
        Effect::Dml { target: Some(target) } => is_it(target),
        Effect::Dml { target: None } => statement.databases.as_ref().is_none_or(|databases| {
            databases.iter().any(|database| is_alike(database, &name.database))
        }),
        Effect::DatabaseDropped(database) => is_alike(database, &name.database),
        Effect::Renamed { from, to } | Effect::Exchanged(from, to) => is_it(from) || is_it(to),
        Effect::Dropped(table)
        | Effect::LostRows(table, _)
        | Effect::GainedRows(table, _)
        | Effect::MayHaveLostRows(table, _)
        | Effect::MayHaveChangedRows(table, _)
        | Effect::MayHaveCopiedRows(table)
        | Effect::Altered(table, _) => is_it(table),
        Effect::Created { .. }
        | Effect::CreatedLike { .. }
        | Effect::ForeignKeyAdded(_)
        | Effect::ForeignKeyDropped(_)
        | Effect::TriggerCreated { .. }
        | Effect::TriggerDropped(_)
        | Effect::Temporary { .. }
        | Effect::Granted => false,
    })
}

/// Whether a trigger or a stored function that the statement ran can have written the table.
pub fn may_reach(statement: &Statement, name: &TableName) -> bool {
    let is_used =
        |used: &Vec<String>| used.iter().any(|database| is_alike(database, &name.database));
    statement.is_dml() && statement.databases.as_ref().is_none_or(is_used)
}

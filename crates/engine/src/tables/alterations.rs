//! What an `ALTER TABLE` means for the rows that are on a topic.
//!
//! Doubt means a flag, since a needless one costs a read and publishes nothing. So no change of a
//! column's definition counts as harmless. Even one that keeps the column's own values can change a
//! generated column, or take another charset from the table's default.

use rowcast_casting::TableName;
use rowcast_casting::sql::{Alteration, Definition, Mode, Shape};
use rowcast_records::schema::InvalidDates;

use super::table_states::TableStates;
use crate::mysql::{SourceError, TableDescription};
use crate::names::is_alike;
use crate::state::Evidence;

impl TableStates {
    pub(super) fn alter(&mut self, name: &TableName, alteration: &Alteration) {
        if self.get(name).is_none() {
            return;
        }
        self.invalidate_reads(name);
        match alteration {
            Alteration::Add { column, definition } => self.add_column(name, column, definition),
            Alteration::Change { from, to, definition } => {
                self.change_column(name, from, to, definition.as_ref());
            }
            // A reader with the newest schema does not see the column in earlier records.
            Alteration::Drop { .. } => {}
        }
    }

    fn add_column(&mut self, name: &TableName, column: &str, definition: &Definition) {
        // Earlier records still have a dropped column's values under its name.
        let changes_rows = definition.fills_old_rows() || self.known_column(name, column).is_some();
        if changes_rows && self.column_rule(name, column).included {
            let reason = format!("ALTER TABLE gave its rows values in the new column {column}");
            self.flag(name, &reason, Evidence::RowsChanged);
        }
        self.expect_column(name, column, Some(definition.to_string()));
    }

    fn change_column(
        &mut self,
        name: &TableName,
        from: &str,
        to: &str,
        definition: Option<&Definition>,
    ) {
        if definition.is_some() {
            let reason = format!("ALTER TABLE may have changed its rows' column {from}");
            self.flag(name, &reason, Evidence::Doubt);
        }
        // The statement may spell the old name in any letter case, but a field has only one.
        let (from, old) = self
            .known_column(name, from)
            .map_or((from.into(), None), |(from, old)| (from, Some(old)));
        if from != to && self.column_rule(name, to).included {
            let reason = format!("ALTER TABLE renamed its column {from} to {to}");
            self.flag(name, &reason, Evidence::RowsChanged);
        }
        if from != to && old.is_some() {
            self.follow_hiding_of_renamed(name, &from, to);
        }
        self.expect_column(name, to, definition.map(Definition::to_string).or(old));
    }

    /// The name and the definition of a column that the topic's records have had.
    fn known_column(&self, name: &TableName, column: &str) -> Option<(String, String)> {
        let columns = &self.get(name)?.columns;
        let alike = || columns.iter().find(|(known, _)| is_alike(known, column));
        let (known, definition) = columns.get_key_value(column).or_else(alike)?;
        Some((known.clone(), definition.clone()))
    }

    /// The statement has been judged, so the column's first record must not flag the table again.
    fn expect_column(&mut self, name: &TableName, column: &str, definition: Option<String>) {
        self.note_if_excluded(name, column);
        let is_expected = self.get(name).is_some_and(|state| {
            !state.columns.is_empty()
                && (state.columns.contains_key(column) || self.column_rule(name, column).included)
        });
        if let Some(definition) = definition.filter(|_| is_expected) {
            let state = self.edit(name);
            state.field_forms.remove(column);
            state.columns.insert(column.into(), definition);
            self.note_record_form(name);
        }
    }

    /// Whether [`judge_copy`](Self::judge_copy) could make a difference to the table.
    pub fn minds_copy(&self, name: &TableName) -> bool {
        self.get(name).is_some_and(|state| {
            let phase = &state.phase;
            (state.published || state.has_unread_rows || phase.snapshot().is_some())
                && !(phase.is_uncaptured() || phase.is_dropped() || phase.awaits_resync())
        })
    }

    /// The server may have copied the table for a statement that is harmless in itself. A table map
    /// does not show generated columns, so this takes the catalogue's `description`. That may be
    /// ahead of the stream, but any later statement that takes a risk away flags the table itself,
    /// or drops the column. It may also be from just before the statement, and then has every
    /// column that the copy could change.
    pub fn judge_copy(
        &mut self,
        name: &TableName,
        mode: Mode,
        description: &Result<TableDescription, SourceError>,
    ) {
        let risk = match description {
            Ok(description) => self.risk_of_copy(name, mode, description),
            // The stream has yet to bring the statement that dropped or renamed it.
            Err(SourceError::NoSuchTable(_)) => None,
            Err(_) => Some("its definition could not be read"),
        };
        if let Some(risk) = risk {
            self.flag(
                name,
                &format!("a statement may have copied the table, and {risk}"),
                Evidence::Doubt,
            );
        }
    }

    /// A copy computes each stored generated column again, and converts each date and time.
    fn risk_of_copy(
        &self,
        name: &TableName,
        mode: Mode,
        description: &TableDescription,
    ) -> Option<&'static str> {
        let mut columns = (0..).zip(description.table.columns.iter().zip(&description.definitions));
        columns.find_map(|(index, (column, definition))| {
            // A virtual column can show any other column's value, and in any form.
            let has_virtual = !description.virtual_columns.is_empty();
            let rule = self.column_rule(name, &column.name);
            // In any other form, an invalid date and the zero date are published alike, or halt.
            let shows_invalid_dates = has_virtual || rule.invalid_dates == InvalidDates::String;
            match definition.shape() {
                _ if !rule.included && !has_virtual => None,
                _ if description.stored_generated_columns.contains(&index) => {
                    Some("a copy computes generated columns again")
                }
                Shape::Timestamp(_) if mode.zone_may_repeat_hours => {
                    Some("its time zone can move a TIMESTAMP in an hour that repeats")
                }
                Shape::Date | Shape::DateTime(_) if !mode.strict && shows_invalid_dates => {
                    Some("its sql_mode can turn an invalid date into zeros")
                }
                _ => None,
            }
        })
    }
}

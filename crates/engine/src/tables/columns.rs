//! Tracks the columns that a table's records have had, and flags the table when its new records
//! differ from those in a way that no statement has announced.

use rowcast_casting::TableName;
use rowcast_casting::sql::Definition;
use rowcast_records::schema::Meaning;

use super::table_states::TableStates;
use crate::state::{Evidence, TableState};

/// A column that records carry.
pub struct PublishedColumn {
    pub column: String,
    pub definition: Definition,
    /// As [`TableState::field_forms`] stores it.
    pub form: String,
}

impl TableStates {
    /// Notes the columns that are about to be published.
    pub fn learn_columns(&mut self, name: &TableName, columns: Vec<PublishedColumn>) {
        let difference =
            |state: &TableState, PublishedColumn { column, form, .. }: &PublishedColumn| {
                if !state.columns.contains_key(column) {
                    return Some(format!("its earlier records lack the column {column}"));
                }
                (state.field_forms.get(column).is_some_and(|earlier| earlier != form)).then(|| {
                    format!("its earlier records have the column {column} in another form")
                })
            };
        let known = self.get(name).filter(|state| !state.columns.is_empty());
        if let Some(reason) = columns.iter().find_map(|column| difference(known?, column)) {
            self.flag(name, &reason, Evidence::Doubt);
        }
        let mut has_changed = false;
        for PublishedColumn { column, definition, form } in columns {
            let text = definition.to_string();
            let stored =
                self.get(name).map(|it| (it.columns.get(&column), it.field_forms.get(&column)));
            if stored != Some((Some(&text), Some(&form))) {
                let state = self.edit(name);
                state.field_forms.insert(column.clone(), form);
                state.columns.insert(column, text);
                has_changed = true;
            }
        }
        if has_changed {
            self.note_record_form(name);
        }
    }

    /// Notes what the columns' values mean to readers, and flags the table if that has changed.
    pub fn learn_meanings(&mut self, name: &TableName, meanings: Vec<Meaning>) {
        for Meaning { column, text, .. } in meanings {
            match self.get(name).and_then(|state| state.meanings.get(&column)) {
                Some(old) if *old == text => continue,
                Some(_) => self.flag(
                    name,
                    &format!("its earlier records have the column {column} as another type"),
                    Evidence::RowsChanged,
                ),
                None => {}
            }
            self.edit(name).meanings.insert(column, text);
        }
    }

    /// Remembers that records lack the column, in case the filters later let it in.
    pub fn note_if_excluded(&mut self, name: &TableName, column: &str) {
        let is_noted = self.get(name).is_none_or(|state| state.excluded.contains(column));
        if !is_noted && !self.column_rule(name, column).included {
            self.edit(name).excluded.insert(column.into());
        }
    }

    /// Flags the table if the filters now let in a column that its records lack.
    pub(super) fn follow_column_filters(&mut self, name: &TableName) {
        let excluded = self.get(name).into_iter().flat_map(|state| &state.excluded);
        let is_gone = |column: &str| {
            let hidden =
                self.get(name).and_then(|it| it.hidden.columns.get(&column.to_lowercase()));
            hidden.is_some_and(|it| it.gone)
        };
        let admitted = excluded.filter(|it| self.column_rule(name, it).included && !is_gone(it));
        for column in admitted.cloned().collect::<Vec<_>>() {
            self.edit(name).excluded.remove(&column);
            self.flag(
                name,
                &format!("its earlier records lack the column {column}"),
                Evidence::RowsChanged,
            );
        }
    }
}

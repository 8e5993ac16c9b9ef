//! Tells whether an `ALTER TABLE` or a new setting leaves the rows that are on a topic as the table now has them.
//! Where that cannot be shown, the table is flagged.

use rowcast_casting::TableName;
use rowcast_casting::sql::{Alteration, Definition};
use rowcast_records::schema::Meaning;

use super::table_states::TableStates;
use crate::names::is_alike;
use crate::state::TableState;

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
            self.flag(name, &reason);
        }
        for PublishedColumn { column, definition, form } in columns {
            let text = definition.to_string();
            let stored =
                self.get(name).map(|it| (it.columns.get(&column), it.field_forms.get(&column)));
            if stored != Some((Some(&text), Some(&form))) {
                let state = self.edit(name);
                state.field_forms.insert(column.clone(), form);
                state.columns.insert(column, text);
            }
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
            self.flag(name, &format!("its earlier records lack the column {column}"));
        }
    }

    pub(super) fn alter(&mut self, name: &TableName, alteration: &Alteration, is_strict: bool) {
        let Some(state) = self.get(name) else { return };
        let reason = self.rewrite_reason(name, state, alteration, is_strict);
        let knows_columns = !state.columns.is_empty();
        self.invalidate(name);
        if let Some(reason) = reason {
            self.flag(name, &reason);
        }
        let (column, definition) = match alteration {
            Alteration::Add { column, definition }
            | Alteration::Change { to: column, definition: Some(definition), .. } => {
                (column, definition)
            }
            _ => return,
        };
        self.note_if_excluded(name, column);
        let is_published = self.column_rule(name, column).included
            || self.get(name).is_some_and(|state| state.columns.contains_key(column));
        if knows_columns && is_published {
            self.edit(name).columns.insert(column.clone(), definition.to_string());
        }
    }

    /// The reason for a flag, if the alteration may have changed values that are published.
    fn rewrite_reason(
        &self,
        name: &TableName,
        state: &TableState,
        alteration: &Alteration,
        is_strict: bool,
    ) -> Option<String> {
        let rule = |column: &str| self.column_rule(name, column);
        // A dropped column stays known: old records still have values under its name.
        let known = |column: &str| {
            let alike = || state.columns.iter().find(|(known, _)| is_alike(known, column));
            let (name, text) = state.columns.get_key_value(column).or_else(alike)?;
            Some((name, Definition::parse(text)))
        };
        match alteration {
            Alteration::Add { column, definition } => {
                let has_values = definition.fills_old_rows() || known(column).is_some();
                (rule(column).included && has_values)
                    .then(|| format!("ALTER TABLE gave its rows values in the new column {column}"))
            }
            Alteration::Change { from, to, definition } => {
                let keeps_values = match known(from) {
                    None => !rule(from).included && !rule(to).included,
                    Some((name, old)) => {
                        // Under another charset the same text has other bytes.
                        let is_raw = old.is_text() && rule(from).as_bytes;
                        let keeps =
                            |new: &Definition| !is_raw && new.keeps_values_of(&old, is_strict);
                        name == to && definition.as_ref().is_none_or(keeps)
                    }
                };
                (!keeps_values)
                    .then(|| format!("ALTER TABLE may have changed its rows' column {from}"))
            }
            Alteration::Convert { to_binary } => {
                let may_change = |(column, text): (&String, &String)| {
                    Definition::parse(text).is_text()
                        && (!is_strict || *to_binary || rule(column).as_bytes)
                };
                (state.columns.is_empty() || state.columns.iter().any(may_change))
                    .then(|| "ALTER TABLE converted its text".into())
            }
            Alteration::AddPrimaryKey => (!is_strict
                || state.key_schema_id.is_none() && state.published)
                .then(|| "ALTER TABLE gave it a primary key".into()),
            Alteration::Drop { .. } => None,
        }
    }
}

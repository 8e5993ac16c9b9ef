//! Tells whether an `ALTER TABLE` leaves the rows that are on a topic as the table now has them.
//! Where that cannot be shown, the table is flagged.

use rowcast_casting::TableName;
use rowcast_casting::sql::{Alteration, Definition};
use rowcast_sink::TableState;

use super::Ledger;
use super::effects::is_alike;

impl Ledger {
    /// Notes the columns that are about to be published.
    pub fn learn_columns(&mut self, name: &TableName, columns: Vec<(String, Definition)>) {
        let known = self.get(name).map(|state| &state.columns).filter(|known| !known.is_empty());
        let is_new =
            |column: &&(String, _)| known.is_some_and(|known| !known.contains_key(&column.0));
        if let Some((column, _)) = columns.iter().find(is_new) {
            self.flag(name, &format!("its earlier records lack the column {column}"));
        }
        for (column, definition) in columns {
            let text = definition.to_string();
            if self.get(name).and_then(|state| state.columns.get(&column)) != Some(&text) {
                self.edit(name).columns.insert(column, text);
            }
        }
    }

    pub(super) fn alter(&mut self, name: &TableName, alteration: &Alteration, is_strict: bool) {
        let Some(state) = self.get(name) else { return };
        let reason = self.what_rewrites(name, state, alteration, is_strict);
        let knows_columns = !state.columns.is_empty();
        self.disturbed.insert(name.clone());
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
        let is_carried = self.rules.column(name, column).included
            || self.get(name).is_some_and(|state| state.columns.contains_key(column));
        if knows_columns && is_carried {
            self.edit(name).columns.insert(column.clone(), definition.to_string());
        }
    }

    fn what_rewrites(
        &self,
        name: &TableName,
        state: &TableState,
        alteration: &Alteration,
        is_strict: bool,
    ) -> Option<String> {
        let rule = |column: &str| self.rules.column(name, column);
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

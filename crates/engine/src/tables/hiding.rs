//! Lets hiding follow the data when a table or a column gets another name.
//!
//! A statement does not list the columns of the table that it renames, so former names are kept
//! until the columns are next seen. What is hidden of them is then stored by their present names.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::sql::{Alteration, Effect};
use rowcast_casting::{Statement, TableName};
use rowcast_records::schema::ColumnRule;

use super::table_states::TableStates;
use crate::mysql::{SourceError, TableDescription};
use crate::names::is_alike;
use crate::state::{Concealment, Hidden, Hiding};

impl TableStates {
    pub fn hidden(&self, name: &TableName) -> Hidden {
        self.get(name).map(|state| state.hidden.clone()).unwrap_or_default()
    }

    pub fn column_rule(&self, name: &TableName, column: &str) -> ColumnRule {
        let none = Hidden::default();
        self.rules.column(name, column, self.get(name).map_or(&none, |state| &state.hidden))
    }

    /// Fails if the account may not read a column that is published.
    pub fn require_grants(&self, description: &TableDescription) -> Result<(), SourceError> {
        let (name, columns) = (&description.table.name, (0..).zip(&description.table.columns));
        let shown = columns.filter(|(_, column)| self.column_rule(name, &column.name).included);
        description.require_grants(shown.map(|(index, _)| index))
    }

    /// Whether the catalogue's columns are of use at a start.
    pub fn hides_anything(&self) -> bool {
        self.rules.hides_columns()
            || self.rules.excludes_tables()
            || self.iter().any(|(_, state)| !state.hidden.is_empty())
    }

    /// Carries over what was hidden, for a connector whose state has moved to other topics.
    pub fn keep_hidden(&mut self, name: &TableName, hidden: Hidden) {
        if hidden.is_empty() {
            return;
        }
        let is_unknown = self.get(name).is_none();
        self.store(name, hidden);
        match self.captures(name) {
            true if is_unknown => self.add_existing(name),
            true => {}
            false => self.follow_settings(name),
        }
    }

    /// Takes each table's columns at a start. A column that the settings no longer hide is released
    /// only if it is still there. Otherwise the stream may have rows from before it was renamed.
    /// `was_moved` says that a person has placed the checkpoint, perhaps past some statements.
    pub fn follow_catalogue(
        &mut self,
        catalogue: &BTreeMap<TableName, Vec<String>>,
        was_moved: bool,
    ) {
        if self.has_gap || was_moved {
            self.follow_unseen_renames(catalogue);
        }
        for (name, columns) in catalogue {
            let mut hidden = self.hidden(name);
            if self.captures(name) {
                for column in columns {
                    let own = format!("{name}.{column}");
                    hidden.columns.retain(|key, it| !(is_alike(key, column) && is_own(it, &own)));
                }
                // The next step puts back what the settings still hide, so no record is judged yet.
                if hidden != self.hidden(name) {
                    self.edit_any(name).hidden = hidden;
                }
                self.learn_hidden(name, columns, self.is_first_start || self.has_gap);
            } else if let Some(exclusion) = self.rules.table_exclusion(name).or(hidden.table.take())
            {
                (hidden.table, hidden.seen) = (Some(exclusion), lower(columns));
                self.store(name, hidden);
            }
        }
        for name in self.names() {
            self.follow_column_filters(&name);
            self.follow_record_form(&name);
        }
    }

    /// After a gap, a new table with the columns of a hidden one that is gone is taken to be that table.
    fn follow_unseen_renames(&mut self, catalogue: &BTreeMap<TableName, Vec<String>>) {
        let gone = self.iter().filter(|(name, _)| !catalogue.contains_key(name));
        let gone: BTreeMap<_, _> =
            gone.map(|(name, it)| (it.hidden.seen.clone(), name.clone())).collect();
        for (name, columns) in catalogue {
            if let Some(from) = gone.get(&lower(columns))
                && self.get(name).is_some_and(|state| state.only_in_catalogue)
            {
                self.inherit_table(from, name);
            }
        }
    }

    /// Stores what is hidden of these columns. `is_current` says that the table has them at the
    /// stream's position.
    pub fn learn_hidden(&mut self, name: &TableName, columns: &[String], is_current: bool) {
        let mut hidden = self.hidden(name);
        if hidden.is_empty() && !self.rules.hides_columns() {
            return;
        }
        let present = lower(columns);
        let is_behind = is_current && self.is_held(name);
        if is_behind {
            // The stream has since followed DDL, so a published column may only seem to be new.
            let known = self.get(name).into_iter().flat_map(|state| state.columns.keys());
            let gone =
                lower(&Vec::from_iter(known.cloned())).difference(&hidden.seen).cloned().collect();
            hide_unannounced(&mut hidden, &present.difference(&gone).cloned().collect());
        } else if is_current {
            hide_unannounced(&mut hidden, &present);
        }
        let found = columns.iter().filter_map(|column| {
            Some((column.to_lowercase(), self.rules.column_hiding(name, column, &hidden)?))
        });
        let mut found: Vec<_> = found.collect();
        // An include list that omits every column of a table was not written for that table.
        if found.iter().filter(|(_, it)| it.how == Concealment::Omitted).count() == columns.len() {
            found.clear();
        }
        hidden.columns.extend(found);
        if is_current && !is_behind {
            let seen = if hidden.columns.is_empty() { BTreeSet::new() } else { present };
            hidden =
                Hidden { table: hidden.table, columns: hidden.columns, seen, ..Hidden::default() };
        }
        self.store(name, hidden);
    }

    /// The renames of one statement take effect together, as when two columns swap their names.
    pub(super) fn follow_column_names(&mut self, statement: &Statement, folds_names: bool) {
        let mut alterations = statement.effects.iter().filter_map(|effect| match effect {
            Effect::Altered(table, alteration) => Some((table, alteration)),
            _ => None,
        });
        let Some(name) =
            alterations.clone().next().map(|(it, _)| self.canonical_name(it, folds_names))
        else {
            return;
        };
        let before = self.hidden(&name);
        if before.is_empty() && !self.rules.hides_columns() {
            return;
        }
        let (mut hidden, mut renames, mut added) = (before.clone(), Vec::new(), Vec::new());
        for (_, alteration) in &mut alterations {
            let column = match alteration {
                Alteration::Change { from, to, .. } if !is_alike(from, to) => {
                    renames.push((from, to));
                    added.push(to.to_lowercase());
                    from
                }
                Alteration::Drop { column } => column,
                Alteration::Add { column, .. } => {
                    added.push(column.to_lowercase());
                    continue;
                }
                _ => continue,
            };
            hidden.seen.remove(&column.to_lowercase());
            if let Some(hiding) = hidden.columns.get_mut(&column.to_lowercase()) {
                hiding.gone = is_own(hiding, &format!("{name}.{column}"));
            }
        }
        hidden.seen.extend(added.into_iter().filter(|_| !before.seen.is_empty()));
        for (from, to) in renames {
            let hiding = self.rules.column_hiding(&name, from, &before);
            // The include list has been updated ahead of the stream, and omits only the old name.
            if hiding.as_ref().is_some_and(|it| it.how == Concealment::Omitted)
                && self.get(&name).is_some_and(|it| it.columns.keys().any(|it| is_alike(it, from)))
            {
                continue;
            }
            let former = hidden.former_columns.entry(to.to_lowercase()).or_default();
            former.extend(
                before.former_columns.get(&from.to_lowercase()).into_iter().flatten().cloned(),
            );
            former.insert(from.clone());
            hiding.into_iter().for_each(|it| self.strengthen(&name, &mut hidden, to, it));
        }
        if self.get(&name).is_none() && self.captures(&name) {
            self.add_existing(&name);
        }
        self.store(&name, hidden);
    }

    /// `to` is a new table with the rows or the definition of `from`. An exclusion never passes to
    /// a name that is already captured, since that would stop a topic which has readers.
    pub(super) fn inherit_table(&mut self, from: &TableName, to: &TableName) {
        let was_captured = self
            .get(to)
            .is_some_and(|it| !it.phase.is_uncaptured() && (it.published || !it.only_in_catalogue));
        let source = self.hidden(from);
        let exclusion = self.rules.stored_exclusion(from, &source).cloned();
        let exclusion = exclusion.or_else(|| self.rules.table_exclusion(from));
        self.inherit_columns(from, to);
        if self.get(to).is_some_and(|state| state.only_in_catalogue) {
            self.edit(to).only_in_catalogue = false;
        }
        if exclusion.is_none() || was_captured || self.rules.table_exclusion(to).is_some() {
            return;
        }
        self.store(to, Hidden { table: exclusion, seen: source.seen, ..self.hidden(to) });
        if !self.captures(to) && !self.get(to).is_some_and(|state| state.published) {
            self.forget(to);
        }
    }

    /// Like [`inherit_table`](Self::inherit_table), for the name that `from` gets later in the same
    /// statement. Another table may have that name until then, so its columns stay as they are known.
    pub(super) fn inherit_ahead(&mut self, from: &TableName, to: &TableName) {
        let seen = self.hidden(to).seen;
        self.inherit_table(from, to);
        self.store(to, Hidden { seen, ..self.hidden(to) });
    }

    pub(super) fn inherit_columns(&mut self, from: &TableName, to: &TableName) {
        let (source, mut hidden) = (self.hidden(from), self.hidden(to));
        if source.columns.is_empty() && !self.rules.hides_columns() {
            return;
        }
        for column in source.columns.iter().filter(|(_, it)| !it.gone).map(|(column, _)| column) {
            if let Some(hiding) = self.rules.column_hiding(from, column, &source) {
                self.strengthen(to, &mut hidden, column, hiding);
            }
        }
        if hidden.seen.is_empty() {
            hidden.seen = source.seen;
        }
        hidden.former_tables.extend(source.former_tables.into_iter().chain([from.to_string()]));
        hidden.former_tables.remove(&to.to_string());
        for (column, former) in source.former_columns {
            hidden.former_columns.entry(column).or_default().extend(former);
        }
        self.store(to, hidden);
    }

    /// The table is gone. What it inherited stays with a captured name, for a table that is loaded
    /// again from a dump.
    pub(super) fn drop_own_hiding(&mut self, name: &TableName) {
        self.drop_own_exclusion(name);
        let mut hidden = Hidden { seen: BTreeSet::new(), ..self.hidden(name) };
        for (column, hiding) in &mut hidden.columns {
            hiding.gone |= is_own(hiding, &format!("{name}.{column}"));
        }
        self.store(name, if self.rules.captures(name) { hidden } else { Hidden::default() });
    }

    /// Leaves it to the settings whether this name is excluded, unless it has inherited that.
    pub(super) fn drop_own_exclusion(&mut self, name: &TableName) {
        let exclusion = self.get(name).and_then(|state| state.hidden.table.as_ref());
        if exclusion.is_some_and(|it| is_own(it, &name.to_string())) {
            self.store(name, Hidden { table: None, seen: BTreeSet::new(), ..self.hidden(name) });
        }
    }

    /// A new table has the name. What the name inherited still holds, since the table may be loaded
    /// from a dump of the old one.
    pub(super) fn follow_creation(&mut self, name: &TableName) {
        self.drop_own_exclusion(name);
        let hidden = Hidden { seen: BTreeSet::new(), ..self.hidden(name) };
        if hidden.table.is_some() {
            self.rules
                .inherited(name, &hidden)
                .iter()
                .for_each(|warning| tracing::warn!("{warning}"));
        }
        self.store(name, hidden);
    }

    /// Hides the column at least as much as `hiding` does.
    fn strengthen(&self, name: &TableName, hidden: &mut Hidden, column: &str, hiding: Hiding) {
        let only_stored = Hidden { columns: hidden.columns.clone(), ..Hidden::default() };
        let known = self.rules.column_hiding(name, column, &only_stored);
        let is_known = |it: &Hiding| it.how.strength() >= hiding.how.strength();
        hidden.columns.insert(column.to_lowercase(), known.filter(is_known).unwrap_or(hiding));
    }

    /// Warns of each thing that has just become hidden by another name than its own, and flags the
    /// table if its records show it.
    fn store(&mut self, name: &TableName, hidden: Hidden) {
        let before = self.hidden(name);
        if hidden == before {
            return;
        }
        let known = self.rules.inherited(name, &before);
        for warning in self.rules.inherited(name, &hidden).iter().filter(|it| !known.contains(it)) {
            tracing::warn!("{warning}");
        }
        self.edit_any(name).hidden = hidden;
        self.follow_record_form(name);
    }
}

/// Whether the settings hid this very name, and not a former one.
fn is_own(hiding: &Hiding, name: &str) -> bool {
    is_alike(&hiding.origin, name)
}

fn lower(columns: &[String]) -> BTreeSet<String> {
    columns.iter().map(|column| column.to_lowercase()).collect()
}

/// A hidden column is gone and others have come, and no statement said so. Any of the new
/// columns may be the hidden one under another name.
fn hide_unannounced(hidden: &mut Hidden, present: &BTreeSet<String>) {
    let gone = hidden.seen.difference(present).filter_map(|column| hidden.columns.get(column));
    let Some(mut hiding) = gone.max_by_key(|it| it.how.strength()).cloned() else { return };
    let new = Vec::from_iter(present.difference(&hidden.seen).cloned());
    // Only text can be masked, and some of several new columns may not be text.
    if new.len() > 1 {
        hiding.how = Concealment::Excluded;
    }
    hidden.columns.extend(new.into_iter().map(|column| (column, hiding.clone())));
}

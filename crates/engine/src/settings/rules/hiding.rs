//! What is hidden of a table, by the settings and by the names that it and its columns have had.
//!
//! Invariant: a column is hidden at least as much as the settings hide any name that its data has
//! had, unless `hiding.release.list` names it. The end-to-end tests of hiding check it.

use rowcast_casting::TableName;
use rowcast_records::schema::ColumnRule;

use super::Rules;
use crate::settings::names::{COLUMN_INCLUDE, DATABASE_EXCLUDE, HIDING_RELEASE, TABLE_EXCLUDE};
use crate::state::{Concealment, Hidden, Hiding, TableState};

impl Rules {
    pub fn hides_columns(&self) -> bool {
        !self.columns.filter.include.is_empty() || self.columns.hiding_lists().next().is_some()
    }

    pub fn excludes_tables(&self) -> bool {
        !self.databases.exclude.is_empty() || !self.tables.exclude.is_empty()
    }

    /// The exclude list that names the table, if any does.
    ///
    /// A table that an include list merely omits does not count as hidden, since loading a table
    /// elsewhere and renaming it into place is a common way to publish it.
    pub fn table_exclusion(&self, name: &TableName) -> Option<Hiding> {
        let origin = name.to_string();
        let setting = if self.databases.exclude.may_match(&name.database) {
            DATABASE_EXCLUDE
        } else {
            self.tables.exclude.may_match(&origin).then_some(TABLE_EXCLUDE)?
        };
        Some(Hiding { how: Concealment::Excluded, setting: setting.into(), origin, gone: false })
    }

    /// The stored exclusion that leaves the table out, whatever the lists say of its present name.
    pub fn stored_exclusion<'a>(&self, name: &TableName, hidden: &'a Hidden) -> Option<&'a Hiding> {
        let is_released = || self.released.matches(&name.to_string()) || self.is_signal_table(name);
        hidden.table.as_ref().filter(|_| !is_released())
    }

    /// Whether a stored exclusion leaves the table out.
    pub fn withholds(&self, name: &TableName, state: Option<&TableState>) -> bool {
        state.is_some_and(|state| self.stored_exclusion(name, &state.hidden).is_some())
    }

    /// The strongest reason to hide the column. Among equally strong reasons, the reason that
    /// applies to its present name is chosen.
    pub fn column_hiding(&self, name: &TableName, column: &str, hidden: &Hidden) -> Option<Hiding> {
        let (own, key) = (format!("{name}.{column}"), column.to_lowercase());
        // A column include list omits every column of an uncaptured table, which hides none of them.
        let counts_omission = !self.columns.filter.include.is_empty() && self.captures(name);
        let mut found = self.hidings(own.clone(), counts_omission);
        if !hidden.is_empty() && !self.released.matches(&own) {
            found.extend(hidden.columns.get(&key).filter(|it| !it.gone).cloned());
            let former = Vec::from_iter(hidden.former_columns.get(&key).into_iter().flatten());
            for column in &former {
                found.extend(self.hidings(format!("{name}.{column}"), counts_omission));
            }
            for table in &hidden.former_tables {
                for column in former.iter().map(|it| it.as_str()).chain([column]) {
                    found.extend(self.hidings(format!("{table}.{column}"), false));
                }
            }
        }
        found.into_iter().rev().max_by_key(|it| it.how.strength())
    }

    /// The rule for a column, by its present name and its former names.
    pub fn column(&self, name: &TableName, column: &str, hidden: &Hidden) -> ColumnRule {
        let hiding = self.column_hiding(name, column, hidden);
        self.columns.conceal(self.columns.rule(name, column, false), hiding.as_ref())
    }

    /// A message, with its fix, for the table or each column that is hidden only by a former name.
    pub fn inherited(&self, name: &TableName, hidden: &Hidden) -> Vec<String> {
        let table = self.stored_exclusion(name, hidden).map(|it| (name.to_string(), it));
        let columns = hidden.columns.iter().map(|(column, it)| (format!("{name}.{column}"), it));
        let all = if table.is_some() { Vec::from_iter(table) } else { columns.collect() };
        let is_inherited = |(own, hiding): &(String, &Hiding)| {
            own.to_lowercase() != hiding.origin.to_lowercase()
                && self.captures(name)
                && !self.released.matches(own)
        };
        let message = |(own, Hiding { how, setting, origin, .. }): (String, &Hiding)| {
            let update = if *how == Concealment::Omitted { "take it out of" } else { "name it in" };
            let list = if setting == DATABASE_EXCLUDE { TABLE_EXCLUDE } else { setting };
            format!(
                "{own} stays hidden, since it comes from {origin}, which {setting} hides. \
                 Fix: {update} {list}, or to publish it, name it in {HIDING_RELEASE}"
            )
        };
        all.into_iter().filter(is_inherited).map(message).collect()
    }

    /// Each way in which the settings hide the column `db.table.column`.
    fn hidings(&self, origin: String, counts_omission: bool) -> Vec<Hiding> {
        let is_omitted = counts_omission && !self.columns.filter.include.matches(&origin);
        let lists = self.columns.hiding_lists().filter(|(_, list, _)| list.may_match(&origin));
        lists
            .map(|(setting, _, how)| (setting, how))
            .chain(is_omitted.then_some((COLUMN_INCLUDE, Concealment::Omitted)))
            .map(|(setting, how)| Hiding {
                how,
                setting: setting.into(),
                origin: origin.clone(),
                gone: false,
            })
            .collect()
    }
}

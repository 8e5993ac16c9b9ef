//! Finds the masks and exclusions that are mistyped, and so would publish what they are meant to hide.
//!
//! An exclusion that matches nothing may wait for a table or column to come. It counts as mistyped
//! only if it spells out the name of something that is published.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;

use super::names::{DATABASE_EXCLUDE, HIDING_ALLOW_UNMATCHED, TABLE_EXCLUDE};
use super::patterns::Patterns;
use super::rules::Rules;
use super::spelling::{has_name, literal_text};
use crate::state::{Concealment, TableState};

/// An expression that is meant to hide something, and has never matched anything.
pub struct Unmatched {
    setting: String,
    expression: String,
    target: Target,
}

/// What an expression is matched against.
#[derive(Clone, Copy, PartialEq)]
enum Target {
    Database,
    Table,
    Column { is_mask: bool },
}

impl Rules {
    /// The masks and exclusions that match nothing in `catalogue`, which has each table's columns.
    pub fn unmatched_hiding(&self, catalogue: &BTreeMap<TableName, Vec<String>>) -> Vec<Unmatched> {
        if self.allows_unmatched {
            return Vec::new();
        }
        let databases = BTreeSet::from_iter(catalogue.keys().map(|it| it.database.clone()));
        let tables = Vec::from_iter(catalogue.keys().map(ToString::to_string));
        let (mut captured, mut others) = (Vec::new(), Vec::new());
        for (name, columns) in catalogue {
            let names = if self.captures(name) { &mut captured } else { &mut others };
            names.extend(columns.iter().map(|column| format!("{name}.{column}")));
        }
        others.extend_from_slice(&captured);
        let mut found = Vec::new();
        let mut add = |setting: &str, list: &Patterns, names: &[String], target| {
            found.extend(list.unmatched(names).map(|expression| Unmatched {
                setting: setting.into(),
                expression: expression.into(),
                target,
            }));
        };
        let databases = Vec::from_iter(databases);
        add(DATABASE_EXCLUDE, &self.databases.exclude, &databases, Target::Database);
        add(TABLE_EXCLUDE, &self.tables.exclude, &tables, Target::Table);
        for (setting, list, how) in self.columns.hiding_lists() {
            let is_mask = how == Concealment::Masked;
            add(
                setting,
                list,
                if is_mask { &captured } else { &others },
                Target::Column { is_mask },
            );
        }
        found
    }
}

impl Unmatched {
    /// Whether the expression matches something that the stored states show as hidden, now or earlier.
    pub fn has_matched<'a>(
        &self,
        states: impl IntoIterator<Item = (&'a TableName, &'a TableState)>,
    ) -> bool {
        let Ok(pattern) = Patterns::parse(&self.expression.replace(',', "\\,")) else {
            return false;
        };
        states.into_iter().any(|(name, state)| {
            let hidings = state.hidden.columns.values().chain(&state.hidden.table);
            let columns = state.excluded.iter().chain(state.columns.keys());
            let names = columns.chain(state.hidden.columns.keys()).map(|it| format!("{name}.{it}"));
            hidings.map(|it| it.origin.clone()).chain(names).any(|it| pattern.matches(&it))
        })
    }

    /// Why the expression stops a start, if it does, given the `published` columns of each captured table.
    pub fn problem(&self, published: &BTreeMap<&TableName, Vec<&str>>) -> Option<String> {
        let Self { setting, expression, .. } = self;
        if self.target == (Target::Column { is_mask: true }) {
            return Some(format!(
                "{setting}: {expression} matches no captured column. Fix: name it as db.table.column, or take it out"
            ));
        }
        let cause = self.miss(published).or_else(|| self.miss_in_other_table(published))?;
        Some(format!(
            "{cause}. Fix: make it match that whole name, with nothing after it, or set \
             {HIDING_ALLOW_UNMATCHED}=true"
        ))
    }

    /// A message if the expression is plainly meant for a `published` table or column.
    ///
    /// That is so if it would match without a comment or quotes, or with the name's missing start.
    /// It is also so if it spells the name out, and puts no other database or table before it.
    pub fn miss(&self, published: &BTreeMap<&TableName, Vec<&str>>) -> Option<String> {
        let (words, repaired) = (literal_text(&self.expression), self.repaired());
        let is_for = |parts: &[&str]| {
            let Some((last, parents)) = parts.split_last() else { return false };
            let is_spelt_out = has_name(&words, last, true)
                && (!words.contains(&format!(".{}", last.to_lowercase()))
                    || parents.last().is_some_and(|parent| has_name(&words, parent, false)));
            let mut ends = (0..parts.len()).filter_map(|start| Some(parts.get(start..)?.join(".")));
            is_spelt_out || repaired.as_ref().is_some_and(|it| ends.any(|end| it.matches(&end)))
        };
        let missed = published.iter().find_map(|(name, columns)| {
            let (database, table) = (name.database.as_str(), name.table.as_str());
            match self.target {
                Target::Database => is_for(&[database]).then(|| database.to_owned()),
                Target::Table => is_for(&[database, table]).then(|| name.to_string()),
                Target::Column { .. } => {
                    let column = columns.iter().find(|column| is_for(&[database, table, column]));
                    column.map(|column| format!("{name}.{column}"))
                }
            }
        });
        missed.map(|missed| self.cause(&missed))
    }

    /// The expression without a comment or quotes. `None` if it has neither, and has all the parts of a name.
    fn repaired(&self) -> Option<Patterns> {
        let starts = ["#", "//", " --"].iter().filter_map(|mark| self.expression.find(mark));
        let bare = self.expression.get(..starts.min().unwrap_or(self.expression.len()))?;
        let bare = bare.trim().replace(['"', '\'', '`'], "");
        let dots = match self.target {
            Target::Database => 0,
            Target::Table => 1,
            Target::Column { .. } => 2,
        };
        let is_whole = bare == self.expression && literal_text(&bare).matches('.').count() >= dots;
        (!is_whole).then(|| Patterns::parse(&bare.replace(',', "\\,")).ok())?
    }

    /// A message if the expression names a published column, so that the table's name may be mistyped.
    fn miss_in_other_table(&self, published: &BTreeMap<&TableName, Vec<&str>>) -> Option<String> {
        let words = literal_text(&self.expression);
        // The expression may wait for a new column of `orders`, or for a table such as `orders_tmp`.
        let is_awaited = |name: &&TableName| {
            let rest = words.trim_start_matches('^').strip_prefix(&name.to_string().to_lowercase());
            rest.is_some_and(|rest| rest.starts_with(['.', '_']))
        };
        if !matches!(self.target, Target::Column { .. }) || published.keys().any(is_awaited) {
            return None;
        }
        published.iter().find_map(|(name, columns)| {
            let column = columns.iter().find(|it| has_name(&words, it, true))?;
            Some(self.cause(&format!("{name}.{column}")))
        })
    }

    fn cause(&self, published: &str) -> String {
        format!(
            "{}: {} matches nothing, so {published} is not hidden",
            self.setting, self.expression
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{EngineSettings, TruncatedColumns};

    #[test]
    fn only_an_exclusion_that_names_something_published_is_refused() {
        let columns = ["id", "ssn", "t", "shop"].map(String::from).to_vec();
        let name = TableName::new("shop", "t");
        let catalogue = BTreeMap::from([(name.clone(), columns.clone())]);
        let published =
            BTreeMap::from([(&name, Vec::from_iter(columns.iter().map(String::as_str)))]);
        for (setting, expected) in [
            (r"column.exclude.list=t\.ssn", true),
            (r"column.exclude.list=SSN", true),
            (r"column.exclude.list=shop\.t\.ssn#comment", true),
            (r"column.exclude.list='shop.t.ssn'", true),
            (r"column.exclude.list=shop\.tt\.(x|ssn)", true),
            (r"column.exclude.list=shop.t.x;shop.t.ssn", true),
            (r"column.truncate.to.2.chars=t\.ssn", true),
            (r"column.exclude.list=shop\.t\.future", false),
            (r"column.exclude.list=shop\.t_tmp\.ssn", false),
            (r"column.exclude.list=shop[.]t[.]ssn\d+", false),
            (r"column.exclude.list=.*\.ssn_.*", false),
            (r"column.exclude.list=shop\.t\..*secret", false),
            (r"column.exclude.list=t\.s.*", true),
            (r"column.exclude.list=.*ssn#comment", true),
            (r"table.exclude.list=.*\.t#comment", true),
            (r"table.exclude.list=shop\.[s-u].*#comment", true),
            (r"table.exclude.list=[s-u]", true),
            (r"table.exclude.list=shop\.t.*_bak", false),
            (r"database.exclude.list=shop-staging", false),
            (r"table.exclude.list=t", true),
            (r"table.exclude.list=shop\.t#comment", true),
            (r"table.exclude.list=legacy\.t", false),
            (r"table.exclude.list=shop\.t(_old|_bak)", false),
            (r"database.exclude.list=`shop`", true),
            (r"database.exclude.list=shop_.*", false),
        ] {
            let (key, list) = setting.split_once('=').unwrap();
            let (mut settings, list) =
                (EngineSettings::for_tests(), Patterns::parse(list).unwrap());
            let rules = settings.rules_mut();
            match key {
                "database.exclude.list" => rules.databases.exclude = list,
                "table.exclude.list" => rules.tables.exclude = list,
                "column.exclude.list" => rules.columns.filter.exclude = list,
                _ => rules.columns.truncations.push(TruncatedColumns {
                    setting: key.into(),
                    columns: list,
                    max_characters: 2,
                }),
            }
            let unmatched = rules.unmatched_hiding(&catalogue);
            assert_eq!(unmatched[0].problem(&published).is_some(), expected, "{setting}");
        }
    }
}

//! Finds the masks and exclusions that are mistyped, and so would publish what they are meant to hide.
//!
//! An exclusion that matches nothing may wait for a table or column to come. It counts as mistyped
//! only if it holds the name of something that is published.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;
use rowcast_sink::{Concealment, TableState};

use super::Rules;
use crate::config::Patterns;
use crate::config::settings::{ALLOWS_UNMATCHED, DATABASE_EXCLUDE, TABLE_EXCLUDE};

/// An expression that is meant to hide something, and has never matched anything.
pub struct Unmatched {
    setting: String,
    expression: String,
    target: Target,
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Database,
    Table,
    Column { is_mask: bool },
}

impl Rules {
    /// `catalogue` has each table's columns.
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
        add(DATABASE_EXCLUDE.name, &self.databases.exclude, &databases, Target::Database);
        add(TABLE_EXCLUDE.name, &self.tables.exclude, &tables, Target::Table);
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
    /// Whether it matches something that the stored states show as hidden, now or earlier.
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

    /// Why it stops a start, given the `published` columns of each captured table.
    pub fn problem(&self, published: &BTreeMap<&TableName, Vec<&str>>) -> Option<String> {
        let Self { setting, expression, .. } = self;
        if self.target == (Target::Column { is_mask: true }) {
            return Some(format!(
                "{setting}: {expression} matches no captured column. Fix: name it as db.table.column, or take it out"
            ));
        }
        let cause = self.miss(published).or_else(|| self.miss_in_other_table(published))?;
        Some(format!(
            "{cause}. Fix: make it match that whole name, with nothing after it, or set {}=true",
            ALLOWS_UNMATCHED.name
        ))
    }

    /// Says so if it is plainly meant for one of these tables or columns: it would match but for a
    /// comment, quotes or the start of the name, or it spells the name out under no other parent.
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

    /// Says so if it names a published column, and its table's name may be what is mistyped.
    fn miss_in_other_table(&self, published: &BTreeMap<&TableName, Vec<&str>>) -> Option<String> {
        let words = literal_text(&self.expression);
        // It waits for a column of a table that exists, or of one such as `orders_tmp`.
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

/// Whether the expression spells the name out.
pub(super) fn holds(expression: &str, name: &str) -> bool {
    has_name(&literal_text(expression), name, false)
}

/// The expression in lower case and without escapes. What must match more of a name, as in `t\d+`,
/// becomes `_`, so that `t` does not count as named.
fn literal_text(expression: &str) -> String {
    let (mut text, mut characters) = (String::new(), expression.chars().peekable());
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('w' | 'd' | 'S' | 'D' | 'p') => text.push('_'),
                Some(letter) if letter.is_ascii_alphabetic() => text.push(' '),
                other => text.extend(other),
            },
            '.' if characters.next_if_eq(&'*').is_some() => {
                let is_within = text.ends_with(is_in_name)
                    && characters.peek().is_some_and(|&it| is_in_name(it));
                text.push(if is_within { '_' } else { ' ' });
            }
            '.' if characters.next_if_eq(&'+').is_some() => text.push('_'),
            '[' if characters.next_if_eq(&'.').is_some() => {
                text.extend(characters.next().map(|_| '.'));
            }
            '[' => text.push('_'),
            '(' if text.ends_with(is_in_name) => text.push('_'),
            '(' if text.ends_with('.') => {}
            other => text.extend(other.to_lowercase()),
        }
    }
    text
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

/// With `is_last`, a name that a dot and another name follow does not count.
fn has_name(text: &str, name: &str, is_last: bool) -> bool {
    let name = name.to_lowercase();
    text.match_indices(&name).any(|(at, _)| {
        let (before, after) = (text.get(..at), text.get(at + name.len()..));
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        let is_parent = after.strip_prefix('.').is_some_and(|rest| !rest.is_empty());
        !(before.ends_with(is_in_name) || after.starts_with(is_in_name) || is_last && is_parent)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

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
            let unmatched = Config::for_tests(setting).rules.unmatched_hiding(&catalogue);
            assert_eq!(unmatched[0].problem(&published).is_some(), expected, "{setting}");
        }
    }
}

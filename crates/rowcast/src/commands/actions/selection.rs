//! Finds the tables that a request means: by name, by pattern, or by flag.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::settings::{Budget, Case, Patterns, Rules};
use rowcast_engine::state::StoredState;
use rowcast_source::Mysql;
use rowcast_worker::api::{Action, Refusal, TableRequest};

use crate::tables;

/// A text with none of these is a name. So a mistyped name never selects another table.
const PATTERN_SYNTAX: [char; 9] = ['*', '?', '+', '[', '(', '{', '|', '^', '\\'];

pub struct Selection {
    pub tables: BTreeMap<TableName, Chosen>,
    /// Every table that exists and is published, selected or not.
    pub published: BTreeSet<TableName>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chosen {
    /// By a pattern or a flag.
    Indirectly,
    ByName,
    /// By name, and it no longer exists. Nothing else selects such a table.
    Gone,
}

/// A verification of no table in particular is of all of them.
pub fn select(
    rules: &Rules,
    (mysql, stored): (&mut Mysql, &StoredState),
    action: Action,
    request: &TableRequest,
) -> Result<Selection, Refusal> {
    let all = mysql.tables().map_err(Failure::from)?;
    let published = tables::published_among(&all, rules, stored);
    let names = BTreeSet::from_iter(all.iter().map(TableName::to_string));
    let is_for_all = request.tables.is_empty() && !request.flagged;
    if is_for_all && action != Action::Verify {
        return Err(Failure::refused("no table is given. Fix: name one as db.table").into());
    }
    let is_flagged = |name| stored.tables.get(name).is_some_and(|it| it.phase.flag().is_some());
    let unnamed = published.iter().filter(|name| is_for_all || request.flagged && is_flagged(name));
    let mut tables = BTreeMap::from_iter(unnamed.map(|name| (name.clone(), Chosen::Indirectly)));
    let budget = Budget::default();
    for given in &request.tables {
        let exists = names.contains(given);
        if !exists && let Some(name) = find_gone(rules, (mysql, stored), action, given)? {
            tables.insert(name.clone(), Chosen::Gone);
        } else if exists || request.has_only_names || !given.contains(PATTERN_SYNTAX) {
            let name = tables::find_among(&all, rules, stored, given);
            tables.insert(name.map_err(Refusal::UnknownTable)?, Chosen::ByName);
        } else {
            for name in matching(&published, given, &budget)? {
                tables.entry(name.clone()).or_insert(Chosen::Indirectly);
            }
        }
    }
    Ok(Selection { tables, published })
}

fn find_gone<'s>(
    rules: &Rules,
    (mysql, stored): (&mut Mysql, &'s StoredState),
    action: Action,
    given: &str,
) -> Result<Option<&'s TableName>, Failure> {
    let is_it = |name: &&TableName| name.to_string() == given && rules.captures(name);
    match action {
        Action::Resync => tables::find_dropped(rules, mysql, stored, given),
        // A table that is gone can still have changes to come, or a resync that empties its topic.
        Action::Migrate | Action::Cancel => Ok(stored.tables.keys().find(is_it)),
        Action::Snapshot | Action::Verify => Ok(None),
    }
}

fn matching<'p>(
    published: &'p BTreeSet<TableName>,
    pattern: &str,
    budget: &Budget,
) -> Result<Vec<&'p TableName>, Refusal> {
    const FORM: &str =
        r"A pattern is a regular expression for the whole of db.table, such as 'shop\.order.*'";
    let compiled = Patterns::new([pattern], Case::Insensitive, budget)
        .map_err(|error| Failure::refused(format!("{error}. {FORM}")))?;
    match Vec::from_iter(published.iter().filter(|name| compiled.matches(&name.to_string()))) {
        found if found.is_empty() => Err(Refusal::UnknownTable(Failure::refused(format!(
            "{pattern} matches no captured table. {FORM}"
        )))),
        found => Ok(found),
    }
}

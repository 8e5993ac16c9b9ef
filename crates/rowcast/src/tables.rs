//! Looks tables up in MySQL's catalogue, for the commands and the checks before a start.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_engine::catalogue;
use rowcast_engine::failure::Failure;
use rowcast_engine::foreign_keys::ForeignKeys;
use rowcast_engine::mysql::{SourceError, TableDescription};
use rowcast_engine::settings::{EngineSettings, Rules};
use rowcast_engine::state::StoredState;
use rowcast_source::Mysql;

/// The tables that the account can see and the filters select.
pub struct TableList {
    pub captured: BTreeSet<TableName>,
    /// The tables that are left out only because they are named like the shadow tables of an online
    /// schema change.
    pub shadows: BTreeSet<TableName>,
}

impl TableList {
    pub fn read(rules: &Rules, mysql: &mut Mysql) -> Result<Self, Failure> {
        let (captured, mut shadows): (_, BTreeSet<_>) =
            mysql.tables()?.into_iter().partition(|name| rules.captures(name));
        shadows.retain(|name| rules.is_taken_for_shadow(name));
        Ok(Self { captured, shadows })
    }
}

/// The captured tables, without those that stay hidden because they were excluded under another name.
pub fn published(
    rules: &Rules,
    mysql: &mut Mysql,
    stored: &StoredState,
) -> Result<BTreeSet<TableName>, Failure> {
    Ok(published_among(&mysql.tables()?, rules, stored))
}

pub fn published_among(
    all: &[TableName],
    rules: &Rules,
    stored: &StoredState,
) -> BTreeSet<TableName> {
    let is_published =
        |name: &&TableName| rules.captures(name) && !rules.withholds(name, stored.tables.get(name));
    all.iter().filter(is_published).cloned().collect()
}

/// The published table that a user has named as `db.table`, among `all` that the account can see. The
/// text is compared with whole names, because a database's or a table's name may itself hold a dot.
pub fn find_among(
    all: &[TableName],
    rules: &Rules,
    stored: &StoredState,
    given: &str,
) -> Result<TableName, Failure> {
    let problem = match Vec::from_iter(all.iter().filter(|name| name.to_string() == given))[..] {
        [] => "does not exist, or the account has no grant on it. A table is named as db.table",
        [name] if !rules.captures(name) => {
            "is not captured. Fix: change the database and table lists"
        }
        [name] if rules.withholds(name, stored.tables.get(name)) => {
            "is not captured, since it was excluded under another name. Fix: name it in hiding.release.list"
        }
        [name] => return Ok(name.clone()),
        _ => "is the name of more than one table",
    };
    Err(Failure::refused(format!("{given} {problem}")))
}

/// The table that a user has named, if the connector has published it and it no longer exists.
pub fn find_dropped<'a>(
    rules: &Rules,
    mysql: &mut Mysql,
    stored: &'a StoredState,
    given: &str,
) -> Result<Option<&'a TableName>, Failure> {
    let matching = Vec::from_iter(stored.tables.iter().filter(|it| it.0.to_string() == given));
    let &[(name, state)] = matching.as_slice() else { return Ok(None) };
    let is_published =
        state.published && rules.captures(name) && !rules.withholds(name, Some(state));
    // The catalogue also lacks a table that the account may not read, but `describe` is denied then.
    let is_gone = is_published
        && !mysql.tables()?.iter().any(|other| other.to_string() == given)
        && matches!(mysql.describe(name), Err(SourceError::NoSuchTable(_)));
    Ok(is_gone.then_some(name))
}

/// The foreign keys whose cascades the connector must find by itself.
pub fn followed_keys(
    settings: &EngineSettings,
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
) -> Result<ForeignKeys, Failure> {
    if !settings.follows_cascades || mysql.logs_cascades()? {
        return Ok(ForeignKeys::default());
    }
    Ok(ForeignKeys::new(mysql.foreign_keys()?, |name| captured.contains(name)))
}

/// The table's definition. A failure names the table.
pub fn describe(mysql: &mut Mysql, name: &TableName) -> Result<TableDescription, Failure> {
    mysql.describe(name).map_err(|error| catalogue::unreadable(name, error))
}

//! Refuses a start with a mask or an exclusion that would not hide what it is meant to.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;
use rowcast_sink::{Hidden, SinkError, UnfitKind};
use rowcast_source::Mysql;

use crate::config::Config;
use crate::failure::Failure;
use crate::servers;

pub fn hiding_problems(
    config: &Config,
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
) -> Result<Vec<String>, Failure> {
    let rules = &config.rules;
    if !rules.hides_columns() && !rules.excludes_tables() {
        return Ok(Vec::new());
    }
    let (catalogue, none) = (mysql.columns_by_table()?, Hidden::default());
    let (mut published, mut problems) = (BTreeMap::new(), Vec::new());
    for (name, columns) in catalogue.iter().filter(|(name, _)| captured.contains(name)) {
        let shown = columns.iter().filter(|it| rules.column_hiding(name, it, &none).is_none());
        let shown = Vec::from_iter(shown.map(String::as_str));
        if shown.len() < columns.len() {
            problems.extend(ineffective(config, mysql, name));
        }
        published.insert(name, shown);
    }
    let unmatched = rules.unmatched_hiding(&catalogue);
    let suspects =
        Vec::from_iter(unmatched.iter().filter_map(|it| Some((it, it.problem(&published)?))));
    if !suspects.is_empty() {
        let stored = servers::peek_at_state(config).tables;
        let mistyped = suspects.into_iter().filter(|(it, _)| !it.has_matched(&stored));
        problems.extend(mistyped.map(|(_, problem)| problem));
    }
    Ok(problems)
}

fn ineffective(config: &Config, mysql: &mut Mysql, name: &TableName) -> Option<String> {
    // A table that cannot be read is judged when its first rows come.
    let described = mysql.describe(name).ok()?;
    match config.rules.layout((&described.table, &Hidden::default()), None, &[]) {
        Err(SinkError::Unfit(unfit)) if unfit.kind == UnfitKind::MaskIneffective => Some(format!(
            "{name}.{}: {}. Fix: give the table another key with message.key.columns, or exclude a column \
             that is not text. An excluded column stays in the key only if message.key.columns names it",
            unfit.column.unwrap_or_default(),
            unfit.cause
        )),
        _ => None,
    }
}

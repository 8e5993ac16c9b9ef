//! Finds the masks and exclusions that would not hide what they are meant to hide.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::settings::Rules;
use rowcast_engine::state::Hidden;
use rowcast_records::error::{RecordError, UnfitKind};
use rowcast_source::Mysql;

use crate::connections::BestEffortState;

/// A problem for each hidden column that a key would reveal, and for each pattern that seems mistyped.
pub fn problems(
    rules: &Rules,
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
    stored: &BestEffortState<'_>,
) -> Result<Vec<String>, Failure> {
    if !rules.hides_columns() && !rules.excludes_tables() {
        return Ok(Vec::new());
    }
    let (catalogue, nothing_stored) = (mysql.columns_by_table()?, Hidden::default());
    let (mut published_columns, mut problems) = (BTreeMap::new(), Vec::new());
    for (name, columns) in catalogue.iter().filter(|(name, _)| captured.contains(name)) {
        let is_shown = |column: &&str| rules.column_hiding(name, column, &nothing_stored).is_none();
        let shown: Vec<_> = columns.iter().map(String::as_str).filter(is_shown).collect();
        if shown.len() < columns.len() {
            problems.extend(ineffective_mask(rules, mysql, name));
        }
        published_columns.insert(name, shown);
    }
    for pattern in rules.unmatched_hiding(&catalogue) {
        // A pattern that has matched before is not mistyped: its column was renamed or dropped.
        if let Some(problem) = pattern.problem(&published_columns)
            && !pattern.has_matched(&stored.get().tables)
        {
            problems.push(problem);
        }
    }
    Ok(problems)
}

fn ineffective_mask(rules: &Rules, mysql: &mut Mysql, name: &TableName) -> Option<String> {
    // A table that cannot be read now is checked when its first rows come.
    let description = mysql.describe(name).ok()?;
    match rules.layout(&description.table, &Hidden::default(), None, &[]) {
        Err(RecordError::Unfit(unfit)) if unfit.kind == UnfitKind::MaskIneffective => {
            let place = unfit.column.map_or(name.to_string(), |column| format!("{name}.{column}"));
            Some(format!(
                "{place}: {}. Fix: give the table another key with message.key.columns, or exclude a column \
                 that is not text. An excluded column stays in the key only if message.key.columns names it",
                unfit.cause
            ))
        }
        _ => None,
    }
}

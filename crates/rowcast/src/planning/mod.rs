//! From a table's definition to its plan, and what that plan allows. Nothing here writes.

mod topics;

use std::collections::BTreeSet;

use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, TableName};
use rowcast_sink::{KeyHint, Plan, SinkError, TableState, UnfitKind};
use rowcast_source::{Described, Listed, Mysql};

pub use self::topics::*;
use crate::config::Config;
use crate::failure::Failure;
use crate::servers;

/// `definitions` are the catalogue's, one for each column. The stream has none.
pub fn plan(
    config: &Config,
    table: &Table,
    definitions: Option<&[Definition]>,
    state: Option<&TableState>,
) -> Result<Plan, Failure> {
    let mut narrow = Vec::new();
    if config.rules.columns.needs_widths(table) {
        let listed = Mysql::connect(&config.mysql)?.columns(Some(&table.name))?.into_iter();
        narrow.extend(listed.filter(Listed::is_narrow).map(|it| it.name));
    }
    let hint =
        state.map(|it| KeyHint { schema_id: it.key_schema_id, defaults: it.key_defaults.clone() });
    let layout = config.rules.layout(table, definitions, &narrow)?;
    Ok(Plan::new(layout, &config.rules.format, hint.unwrap_or_default())?)
}

/// For the table as it is now.
pub fn present(
    config: &Config,
    described: &Described,
    state: Option<&TableState>,
) -> Result<Plan, Failure> {
    plan(config, &described.table, Some(&described.definitions), state)
}

/// A mask with a typing mistake would publish its column, so each expression must match one.
pub fn mask_problems(
    config: &Config,
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
) -> Result<Vec<String>, Failure> {
    let (masks, mut problems) = (&config.rules.columns.masks, Vec::new());
    if masks.is_empty() {
        return Ok(problems);
    }
    let mut columns = mysql.columns(None)?;
    columns.retain(|column| captured.contains(&column.table));
    let names: Vec<_> = columns.iter().map(|it| format!("{}.{}", it.table, it.name)).collect();
    for (setting, patterns, _) in masks {
        problems.extend(patterns.unmatched(&names).map(|pattern| {
            format!("{setting}: {pattern} matches no captured column. Fix: name it as db.table.column, or take it out")
        }));
    }
    columns.retain(|column| config.rules.column(&column.table, &column.name).mask.is_some());
    for name in BTreeSet::from_iter(columns.iter().map(|column| &column.table)) {
        let described = servers::describe(mysql, name)?;
        if let Err(SinkError::Unfit(unfit)) = config.rules.layout(&described.table, None, &[])
            && unfit.kind == UnfitKind::MaskIneffective
        {
            problems.push(format!(
                "{name}.{}: {}. Fix: exclude the column, or change the key or the mask",
                unfit.column.unwrap_or_default(),
                unfit.cause
            ));
        }
    }
    Ok(problems)
}

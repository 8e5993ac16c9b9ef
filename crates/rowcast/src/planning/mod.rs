//! From a table's definition to its plan, and what that plan allows. Nothing here writes.

mod changes;
mod guards;
mod topics;

use rowcast_casting::Table;
use rowcast_casting::sql::Definition;
use rowcast_sink::{KeyHint, Plan, TableState};
use rowcast_source::{Described, Listed, Mysql};

pub use self::changes::{check_meanings, check_new_key, has_new_key, stored_meanings};
pub use self::guards::hiding_problems;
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
    let hidden = state.map(|it| it.hidden.clone()).unwrap_or_default();
    let layout = config.rules.layout((table, &hidden), definitions, &narrow)?;
    Ok(Plan::new(layout, &config.rules.format, hint.unwrap_or_default())?)
}

/// For the table as it is now.
pub fn present(
    config: &Config,
    described: &Described,
    state: Option<&TableState>,
) -> Result<Plan, Failure> {
    let plan = plan(config, &described.table, Some(&described.definitions), state)?;
    let granted = described.require_grants(plan.layout.columns().map(|(index, _)| index));
    granted.map(|()| plan).map_err(|error| servers::unreadable(&described.table.name, error))
}

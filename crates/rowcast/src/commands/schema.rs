//! `rowcast schema`.

use rowcast_sink::Side;
use serde_json::json;

use crate::config::Config;
use crate::failure::Failure;
use crate::{planning, servers};

pub fn run(config: &Config, table: &str) -> Result<(), Failure> {
    let mut mysql = servers::connect_mysql(config)?;
    let name = servers::find_table(config, &mut mysql, table)?;
    let described = servers::describe(&mut mysql, &name)?;
    let plan = planning::present(config, &described, None)?;
    let schema = |side| plan.schema(side).map(|schema| schema.map(|schema| schema.text));
    let schemas = json!({"topic": plan.route.topic(), "key": schema(Side::Key)?, "value": schema(Side::Value)?});
    super::print(format_args!("{schemas:#}"))
}

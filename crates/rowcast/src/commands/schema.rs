//! `rowcast schema`.

use rowcast_sink::Chosen;
use serde_json::json;

use crate::config::Config;
use crate::failure::Failure;
use crate::servers;

pub fn run(config: &Config, table: &str) -> Result<(), Failure> {
    let mut mysql = servers::connect_mysql(config)?;
    let name = servers::find_table(config, &mut mysql, table)?;
    let described = mysql.describe(&name).map_err(|error| servers::unreadable(&name, error))?;
    let chosen = Chosen::new(config.rules.layout(&described.table)?, &config.registry)?;
    let schemas = json!({"topic": chosen.layout.topic, "key": chosen.key_schema(), "value": chosen.value_schema()});
    super::print(format_args!("{schemas:#}"))
}

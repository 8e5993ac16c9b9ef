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
    let Chosen { layout, .. } =
        Chosen::new(config.rules.layout(&described.table)?, &config.registry)?;
    let schemas =
        json!({"topic": layout.topic, "key": layout.key_schema(), "value": layout.value_schema()});
    super::print(format_args!("{schemas:#}"))
}

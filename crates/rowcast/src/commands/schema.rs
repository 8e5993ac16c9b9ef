//! `rowcast schema`: prints the schemas that a table would get, and registers nothing.

use rowcast_engine::failure::Failure;
use rowcast_records::format::Side;
use rowcast_settings::Config;
use serde_json::json;

use super::output::print;
use crate::connections::{BestEffortState, connect_mysql};
use crate::context::with_context;
use crate::tables;

pub fn run(config: &Config, table: &str) -> Result<(), Failure> {
    let mut mysql = connect_mysql(config)?;
    let stored = BestEffortState::new(config);
    let name = tables::find(&config.engine.rules, &mut mysql, &stored, table)?;
    let description = tables::describe(&mut mysql, &name)?;
    let schemas = with_context(config, async |context| {
        let plan = context.present_plan(&description, None).await?;
        let schema = |side| context.with_registry(|| Ok(plan.schema(side)?.map(|it| it.text)));
        let (key, value) = (schema(Side::Key)?, schema(Side::Value)?);
        Ok(json!({"topic": plan.route.topic(), "key": key, "value": value}))
    })?;
    print(format_args!("{schemas:#}"))
}

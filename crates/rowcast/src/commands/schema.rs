//! `rowcast schema`: prints the schemas that a table would get, and registers them only if asked.

use rowcast_engine::failure::Failure;
use rowcast_records::encode::{Plan, Schema};
use rowcast_records::format::{Converter, Side};
use rowcast_records::need::{RegistryAnswer, RegistryRequest};
use rowcast_settings::Config;
use serde_json::json;

use super::output::print;
use crate::connections::{BestEffortState, connect_mysql};
use crate::context::{Context, with_context};
use crate::tables;

pub fn run(config: &Config, table: &str, registers: bool) -> Result<(), Failure> {
    let mut mysql = connect_mysql(config)?;
    let stored = BestEffortState::new(config);
    let name = tables::find(&config.engine.rules, &mut mysql, &stored, table)?;
    let description = tables::describe(&mut mysql, &name)?;
    let schemas = with_context(config, async |context| {
        let plan = context.present_plan(&description, stored.get().tables.get(&name)).await?;
        for side in [Side::Key, Side::Value].into_iter().filter(|_| registers) {
            register(context, &plan, side)?;
        }
        let schema = |side| context.with_registry(|| Ok(plan.schema(side)?.map(|it| it.text)));
        let (key, value) = (schema(Side::Key)?, schema(Side::Value)?);
        Ok(json!({"topic": plan.route.topic(), "key": key, "value": value}))
    })?;
    print(format_args!("{schemas:#}"))
}

fn register(context: &Context<'_>, plan: &Plan, side: Side) -> Result<(), Failure> {
    let (Converter::Avro(options), Some(registry)) =
        (context.rules.format.converter(side), &context.config.registry)
    else {
        return Ok(());
    };
    let Some(Schema { subject: Some(subject), id: None, text, .. }) =
        context.with_registry(|| plan.schema(side))?
    else {
        return Ok(());
    };
    let request = RegistryRequest::Register {
        subject: subject.clone(),
        schema: text.to_string(),
        normalizes: options.normalizes,
    };
    match registry.answer(&request)? {
        RegistryAnswer::Registered(Some(id)) => {
            tracing::info!("{subject} has the schema, with the id {id}")
        }
        _ => {
            return Err(Failure::refused(format!(
                "the registry refuses the new schema of {subject}. Fix: run `rowcast migrate`"
            )));
        }
    }
    Ok(())
}

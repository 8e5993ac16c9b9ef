//! `rowcast schema`: prints the schemas that a table would get, and registers them only if asked.

use rowcast_engine::failure::Failure;
use rowcast_records::encode::{Plan, Schema};
use rowcast_records::format::{Converter, Side};
use rowcast_records::need::{RegistryAnswer, RegistryRequest};
use rowcast_settings::Config;
use rowcast_worker::api::Refusal;
use serde_json::{Value as Json, json};

use super::output::print;
use crate::access::Access;
use crate::client::segment;
use crate::connections::{BestEffortState, connect_mysql};
use crate::context::{Context, with_context};
use crate::tables;

pub fn run(access: &Access, table: &str, registers: bool) -> Result<(), Failure> {
    let path = format!("tables/{}/schema", segment(table));
    let schemas = match access {
        Access::File(config) => schemas(config, table, registers)?,
        Access::Remote(remote) if registers => remote.post(&path, &json!({}))?,
        Access::Remote(remote) => remote.get(&path)?,
    };
    print(format_args!("{schemas:#}"))
}

pub fn schemas(config: &Config, table: &str, registers: bool) -> Result<Json, Refusal> {
    let (mut mysql, stored) = (connect_mysql(config)?, BestEffortState::new(config));
    let all = mysql.tables().map_err(Failure::from)?;
    let name = tables::find_among(&all, &config.engine.rules, stored.get(), table)
        .map_err(Refusal::UnknownTable)?;
    let description = tables::describe(&mut mysql, &name)?;
    let schemas = with_context(config, async |context| {
        let plan = context.present_plan(&description, stored.get().tables.get(&name)).await?;
        for side in [Side::Key, Side::Value].into_iter().filter(|_| registers) {
            register(context, &plan, side)?;
        }
        let schema = |side| context.with_registry(|| Ok(plan.schema(side)?.map(|it| it.text)));
        let (key, value) = (schema(Side::Key)?, schema(Side::Value)?);
        Ok(json!({"topic": plan.route.topic(), "key": key, "value": value}))
    });
    Ok(schemas?)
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

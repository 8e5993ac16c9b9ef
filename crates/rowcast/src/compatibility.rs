//! Judges a table's plan against its topic and the registry, as a connector would at the table's next
//! row. It writes nothing.

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::halt::Halt;
use rowcast_engine::state::TableState;
use rowcast_engine::{fixes, planning, topics};
use rowcast_records::encode::{Plan, Schema};
use rowcast_records::error::{Detail, UnfitKind};
use rowcast_records::format::{Converter, Side};

use crate::context::Context;

/// Fails with the halt that the plan would meet before its first record.
pub async fn judge(
    context: &Context<'_>,
    plan: &Plan,
    state: Option<&TableState>,
    captured: &[TableName],
) -> Result<(), Failure> {
    let Context { io, rules, .. } = context;
    let mut replaces_keys = false;
    if let Some(topic) = plan.route.topic() {
        let facts = topics::reads::describe(io, topic).await?;
        replaces_keys =
            topics::replaces_keys(io, rules, plan, facts.as_ref(), state, || captured.into())
                .await?;
    }
    planning::check_meanings(plan, state, replaces_keys)?;
    for side in [Side::Key, Side::Value] {
        if let Some(schema) = context.with_registry(|| plan.schema(side))? {
            check_registration(context, plan.table(), side, &schema)?;
        }
    }
    Ok(())
}

/// The halt of making or of judging a table's plan, if a new topic is its fix. Any other halt is left
/// to the connector.
pub async fn breaking_change(
    context: &Context<'_>,
    planned: Result<Plan, Failure>,
    state: &TableState,
    captured: &[TableName],
) -> Result<Option<Box<Halt>>, Failure> {
    match async { judge(context, &planned?, Some(state), captured).await }.await {
        Err(Failure::Halted(halt)) => {
            Ok(Some(halt).filter(|it| fixes::is_fixed_by_new_topic(it, context.settings)))
        }
        judged => judged.map(|()| None),
    }
}

/// Fails if an Avro schema is not yet in the registry, and could not be registered.
pub fn check_registration(
    context: &Context<'_>,
    name: &TableName,
    side: Side,
    schema: &Schema,
) -> Result<(), Failure> {
    let (Converter::Avro(options), Some(subject), None) =
        (context.rules.format.converter(side), &schema.subject, schema.id)
    else {
        return Ok(());
    };
    if !options.registers {
        let cause = format!("no version of the subject {subject} fits");
        return Err(UnfitKind::SchemaNotRegistered.at(name, None, cause).into());
    }
    let registry = context.config.registry.as_ref();
    let registry = registry.ok_or_else(|| Failure::internal("Avro is set with no registry"))?;
    if !registry.would_take(subject, &schema.text)? {
        let changed: String = schema.retyped.iter().map(|column| format!("; {column}")).collect();
        let cause = format!("the registry would refuse the new schema of {subject}{changed}");
        return Err(UnfitKind::SchemaIncompatible
            .at(name, None, cause)
            .with(Detail::Subject(subject.clone()))
            .into());
    }
    Ok(())
}

//! Each table's definition, and the registry's verdict on its schemas.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_sink::{
    Cluster, Converter, Plan, Route, Schema, Side, SinkError, TableState, UnfitKind,
};
use rowcast_source::{Described, Mysql, quoted_table};

use super::{Findings, Severity};
use crate::config::Config;
use crate::{planning, servers};

pub fn collisions(config: &Config, captured: &BTreeSet<TableName>, findings: &mut Findings) {
    let mut owners = planning::TopicOwners::default();
    for name in captured {
        if let Route::Own(topic) = config.rules.format.route(name) {
            findings.attempt(name, owners.claim(name, &topic));
        }
    }
}

pub fn examine(
    config: &Config,
    mysql: &mut Mysql,
    (name, state): (&TableName, Option<&TableState>),
    findings: &mut Findings,
) -> Option<(Described, Plan)> {
    let described = findings.attempt(name, servers::describe(mysql, name))?;
    if described.table.key.is_empty() {
        findings.add(Severity::Warning, name, format!(
            "it has no key, so its topic cannot be compacted, and a copy of it cannot resume and may lock it for a \
             moment. Fix: ALTER TABLE {} ADD my_row_id BIGINT UNSIGNED AUTO_INCREMENT INVISIBLE PRIMARY KEY;",
            quoted_table(name)
        ));
    }
    let plan = findings.attempt(name, planning::present(config, &described, state))?;
    Some((described, plan))
}

/// Fails if the table's key has changed, and its topic cannot take the new one.
pub fn new_key(
    config: &Config,
    cluster: &Cluster,
    (plan, state): (&Plan, Option<&TableState>),
    captured: &BTreeSet<TableName>,
) -> Result<(), SinkError> {
    let Some(topic) = plan.route.topic() else { return Ok(()) };
    if !planning::has_new_key(plan, state)? {
        return Ok(());
    }
    let facts = match cluster.find_topic(topic)? {
        Some(found) if cluster.holds_records(topic, &config.kafka)? => {
            Some(cluster.topic_facts(topic, found)?)
        }
        _ => None,
    };
    planning::check_new_key(config, plan, facts.as_ref(), &Vec::from_iter(captured.iter().cloned()))
}

/// Says whether both could be chosen.
pub fn schemas(
    config: &Config,
    plan: &Plan,
    state: Option<&TableState>,
    findings: &mut Findings,
) -> bool {
    let has_new_key = planning::has_new_key(plan, state).unwrap_or(false);
    findings.attempt(plan.table(), planning::check_meanings(plan, state, has_new_key));
    // The registry is never asked about a key that is not accepted.
    let is_asked = !has_new_key || config.rules.accepts_new_key(plan.table());
    let chosen = [Side::Key, Side::Value].map(|side| {
        let schema = findings.attempt(plan.table(), plan.schema(side))?;
        let schema = schema.filter(|_| is_asked || side == Side::Value);
        findings
            .attempt(plan.table(), schema.map_or(Ok(()), |it| judge(config, plan, (side, &it))));
        Some(())
    });
    chosen.iter().all(Option::is_some)
}

fn judge(config: &Config, plan: &Plan, (side, schema): (Side, &Schema)) -> Result<(), SinkError> {
    let name = plan.table();
    let (Converter::Avro(options), Some(subject), None) =
        (config.rules.format.converter(side), &schema.subject, schema.id)
    else {
        return Ok(());
    };
    if !options.registers {
        Err(UnfitKind::SchemaNotRegistered.at(
            name,
            None,
            format!("no version of the subject {subject} fits"),
        ))
    } else if !options.registry.would_take(subject, &schema.text)? {
        let changed: String = schema.retyped.iter().map(|column| format!("; {column}")).collect();
        let cause = format!("the registry would refuse the new schema of {subject}{changed}");
        Err(UnfitKind::SchemaIncompatible.at(name, None, cause))
    } else {
        Ok(())
    }
}

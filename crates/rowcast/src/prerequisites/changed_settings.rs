//! Refuses settings that would halt a table at its next write, which might be weeks away.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::fixes::Fixer;
use rowcast_engine::halt::{Code, HaltRecord};
use rowcast_engine::kafka::Span;
use rowcast_engine::planning;
use rowcast_engine::state::{Signal, StoredState, json};
use rowcast_settings::Config;

use crate::connections::{BestEffortState, Kafka, connect_mysql};
use crate::context::with_context;
use crate::{compatibility, tables};

/// The tables are looked at only if a setting that decides the form of records has changed since the last start.
pub fn refuse_breaking(config: &Config) -> Result<(), Failure> {
    let (settings, stored) = (&*config.engine, BestEffortState::new(config));
    let stored = stored.get();
    if stored.settings.as_ref().is_none_or(|it| it.form == settings.form_checksum) {
        return Ok(());
    }
    let (mut mysql, mut problems) = (connect_mysql(config)?, Vec::new());
    let captured = Vec::from_iter(tables::published(&settings.rules, &mut mysql, stored)?);
    let migrating = requested_migrations(config, stored)?;
    with_context(config, async |context| {
        for name in captured
            .iter()
            .filter(|name| !migrating.contains(name) && !is_already_broken(name, stored))
        {
            let Some(state) = stored.tables.get(name) else { continue };
            let keeps_topic = state.topic.is_some()
                && state.topic.as_deref() == context.rules.route(name, Some(state)).topic();
            let moves = settings.moves_tables
                && planning::obstacle_to_move(context.rules, name, &captured).is_none();
            if !keeps_topic || moves || state.migration.is_some() {
                continue;
            }
            // A table that cannot be read, or planned at all, is reported where it is read.
            let Ok(description) = mysql.describe(name) else { continue };
            let planned = context.present_plan(&description, Some(state)).await;
            if !matches!(planned, Ok(_) | Err(Failure::Halted(_))) {
                continue;
            }
            if let Some(mut halt) =
                compatibility::breaking_change(context, planned, state, &captured).await?
            {
                Fixer { settings, captured: &captured, is_held: false }.add_fix(&mut halt);
                problems.push(
                    halt.record()
                        .sentence(&format!("with the changed settings, {name} would halt")),
                );
            }
        }
        Ok(())
    })?;
    if problems.is_empty() { Ok(()) } else { Err(Failure::Refused(problems)) }
}

/// Such a table has halted under the earlier settings too.
fn is_already_broken(name: &TableName, stored: &StoredState) -> bool {
    use Code::{KeySchemaChanged, SchemaIncompatible, SchemaMeaningChanged};
    let is_it = |halt: &HaltRecord| {
        halt.table == Some(name.to_string())
            && matches!(
                Code::from_name(&halt.code),
                Some(KeySchemaChanged | SchemaIncompatible | SchemaMeaningChanged)
            )
    };
    stored.halt.iter().chain(stored.holds.get(name).map(|hold| &hold.halt)).any(is_it)
}

/// The tables of the requests that the connector has yet to read.
fn requested_migrations(
    config: &Config,
    stored: &StoredState,
) -> Result<BTreeSet<TableName>, Failure> {
    let (Kafka { cluster, reader }, topic) = (Kafka::connect(config)?, &config.store.signals_topic);
    let unread = |span: Span| Span {
        start: stored.signal_offsets().next_signal.max(span.start).min(span.end),
        ..span
    };
    let (spans, mut names) =
        (Vec::from_iter(cluster.spans(topic)?.into_iter().map(unread)), BTreeSet::new());
    reader.read(topic, &spans, |record| {
        if let Ok(Some(Signal { database, table, migration: Some(_), .. })) =
            json::decode(record.value)
        {
            names.insert(TableName { database, table });
        }
        Ok::<_, Failure>(())
    })?;
    Ok(names)
}

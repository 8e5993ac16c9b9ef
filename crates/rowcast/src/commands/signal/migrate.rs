//! `rowcast migrate`: asks the connector to move a table to a new topic.

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::halt::Halt;
use rowcast_engine::mysql::TableDescription;
use rowcast_engine::state::{Migration, Signal, TableState};
use rowcast_engine::{planning, printable};
use rowcast_settings::Config;

use crate::commands::confirm::ask_on_terminal;
use crate::connections::{BestEffortState, Kafka, connect_mysql};
use crate::context::with_context;
use crate::{compatibility, tables};

/// It says what will happen, and asks on the terminal unless the move `is_confirmed`.
pub fn migrate(config: &Config, table: &str, is_confirmed: bool) -> Result<(), Failure> {
    let (rules, mut mysql, kafka) =
        (&config.engine.rules, connect_mysql(config)?, Kafka::connect(config)?);
    let mut stored = kafka.load_state(config)?;
    if stored.is_first_start() {
        return Err(Failure::refused(
            "the connector has never run, so it has no topic to move from",
        ));
    }
    let captured = Vec::from_iter(tables::published(rules, &mut mysql, &stored)?);
    // A table that is gone can still have changes to come.
    let is_gone = |name: &&TableName| {
        name.to_string() == table && rules.captures(name) && !captured.contains(name)
    };
    let (name, description) = match stored.tables.keys().find(is_gone) {
        Some(name) => (name.clone(), None),
        None => {
            let name = tables::find(rules, &mut mysql, &BestEffortState::new(config), table)?;
            (name.clone(), Some(tables::describe(&mut mysql, &name)?))
        }
    };
    if let Some(obstacle) = planning::obstacle_to_move(rules, &name, &captured) {
        return Err(Failure::refused(format!(
            "{name} cannot move to a new topic, because {obstacle}. Fix: route it to another topic with a transform, \
             or give the connector a new topic.prefix"
        )));
    }
    captured.iter().for_each(|name| _ = stored.tables.entry(name.clone()).or_default());
    let state = stored.tables.get(&name).cloned().unwrap_or_default();
    let version = planning::next_topic_version(rules, &name, stored.tables.iter());
    let change = description
        .as_ref()
        .map(|it| breaking_change(config, it, &state, &captured))
        .transpose()?;

    let [old, new] = [state.topic_version, version].map(|version| {
        rules.format.route(&name).to_version(version).topic().unwrap_or_default().to_owned()
    });
    let has_every_row = !config.engine.snapshots.declines_rows(&name) || state.wants_every_row();
    let sentences = [
        change.iter().flatten().next().map(|halt| {
            format!("{name} cannot stay on its topic ({}): {}.", halt.code.name(), halt.cause)
        }),
        Some(format!(
            "{name} moves from {old} to {new}, with new schemas. {old} gets no further record, and is left as it is."
        )),
        Some(match has_every_row {
            true => format!(
                "{new} gets a snapshot of the table, and every change from the one that halts."
            ),
            false => format!(
                "{new} gets every change from the one that halts, and only the rows that the snapshot settings ask for."
            ),
        }),
        Some(format!("Consumers must switch to {new}, and rebuild from it.")),
    ];
    sentences.iter().flatten().for_each(|sentence| eprintln!("{}", printable::line(sentence)));
    if !is_confirmed {
        ask_on_terminal()?;
    }
    let migration = Some(Migration { version, is_forced: matches!(change, Some(None)) });
    config
        .store
        .send_signal(&kafka.cluster, &Signal { migration, ..Signal::for_snapshot(&name) })?;
    tracing::info!("the connector is asked to move {name} to {new}, and does it whenever it runs");
    Ok(())
}

fn breaking_change(
    config: &Config,
    description: &TableDescription,
    state: &TableState,
    captured: &[TableName],
) -> Result<Option<Box<Halt>>, Failure> {
    with_context(config, async |context| {
        let planned = context.present_plan(description, Some(state)).await;
        compatibility::breaking_change(context, planned, state, captured).await
    })
}

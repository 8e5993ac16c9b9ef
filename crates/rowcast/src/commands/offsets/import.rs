//! Works out what `offsets import` would store: the position, and the state of each table. Nothing
//! here writes.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use rowcast_engine::definitions::Resolver;
use rowcast_engine::failure::Failure;
use rowcast_engine::offsets::Move;
use rowcast_engine::state::{ResyncCause, SnapshotState, StoredState, TableState};
use rowcast_sink::kafka::Cluster;

use super::debezium::{DebeziumOffset, refuse_unknown};
use super::inherit::{self, InheritedTable};
use super::locate::{Located, locate};
use super::moves::PlannedMove;
use super::repairs;
use super::transactions::check_readable;
use crate::connections::{Kafka, connect_mysql};
use crate::context::Context;
use crate::tables;
use crate::target::Target;

pub async fn plan(
    context: &Context<'_>,
    kafka: &Kafka,
    stored: &StoredState,
    offset: &DebeziumOffset,
) -> Result<PlannedMove, Failure> {
    let mut consequences = Vec::new();
    let states = table_states(context, kafka, stored, offset, &mut consequences).await?;
    let server = context.server_state().await?;
    let Located { mut position, warning } =
        locate(context, kafka, &server, offset, &states).await?;
    context.history(&server).note(&mut position).await?;
    // Any other halt has the same fix after the import as before it.
    match check_readable(context, &server, position.done(), None).await.map_err(refuse_unknown) {
        Ok(()) | Err(Failure::Halted(_)) => {}
        Err(failure) => return Err(failure),
    }
    let mut resolver = Resolver::new(context.io, context.settings, &context.connection, &server);
    let definitions = resolver.definitions_after(position.done(), states.keys()).await;
    position.has_definitions = true;
    position.next_signal = stored.signal_offsets().next_signal;
    // The signals that are on Debezium's topic now were Debezium's to serve.
    if let Some((topic, settings)) = context.config.signal_source() {
        let end = Cluster::connect(settings)?.spans(topic)?.first().map_or(0, |span| span.end);
        position.next_topic_signal = Some((topic.into(), end));
    }

    if offset.is_in_blocking_snapshot() {
        consequences
            .push("Debezium had not finished a blocking snapshot. Ask for it again.".into());
    }
    if let Some(old) = &stored.checkpoint {
        consequences
            .push(format!("It replaces the checkpoint [{}].", old.done().unwrap_or_default()));
    }
    consequences.extend(warning);
    let may_be_purged = offset.has_open_transaction()
        && position.splits().is_empty()
        && matches!(offset.target(&context.history(&server)).await?, Target::Gtids(gtids) if server.purged.contains_all(&gtids))
        && server.purged.contains_all(&position.done().gtids);
    let with_rows = states.iter().filter(|(_, state)| state.published || state.has_unread_rows);
    let recovered = Vec::from_iter(with_rows.filter(|_| may_be_purged).map(|it| it.0.clone()));
    if may_be_purged {
        consequences.push(
            "That transaction may have been purged, so any table may lack its changes.".into(),
        );
        let tables = recovered.iter().map(|name| (name, states.get(name)));
        consequences.extend(repairs::describe(context, ResyncCause::Recovery, tables).await);
    }
    if states.values().any(|state| state.repair.keeps_rows) {
        consequences.push(
            "The topics may hold rows that their tables have lost, and keep them until `rowcast resync`.".into(),
        );
    }
    let split = position.splits().first();
    let within = split.map_or(String::new(), |split| format!(", within {}", split.gtid));
    let has_snapshots = states.values().any(|state| state.phase.snapshot().is_some());
    let snapshots = if has_snapshots || may_be_purged { "" } else { ", with no snapshot" };
    consequences
        .push(format!("The stream goes on after [{}]{within}{snapshots}.", position.done()));

    let change = Move {
        to: Some(position),
        recovered,
        flag: "the transaction that Debezium stopped in may be purged",
        imported: Some(states),
        definitions: Some(definitions?),
        ..Move::default()
    };
    Ok(PlannedMove { change, consequences })
}

/// The state of each published table, with the snapshots that Debezium has left undone.
async fn table_states(
    context: &Context<'_>,
    kafka: &Kafka,
    stored: &StoredState,
    offset: &DebeziumOffset,
    consequences: &mut Vec<String>,
) -> Result<BTreeMap<TableName, TableState>, Failure> {
    let mut mysql = connect_mysql(context.config)?;
    let published = tables::published(context.rules, &mut mysql, stored)?;
    let inherited = inherit::tables(context, &mut mysql, kafka, &published, consequences).await?;
    let mut states = BTreeMap::new();
    for InheritedTable { name, mut state, is_on_topic } in inherited {
        // A table that cannot be read may have rows. Its snapshot will say what is wrong.
        let has_unpublished_rows = !is_on_topic && mysql.has_rows(name).unwrap_or(true);
        state.has_unread_rows = state.published || has_unpublished_rows;
        if let Some(earlier) = stored.tables.get(name) {
            (state.phase, state.hidden) = (earlier.phase.clone(), earlier.hidden.clone());
            state.repair = earlier.repair.clone();
            state.phase.capture();
            state.phase.revive();
        }
        // Debezium deletes no rows after a `TRUNCATE`, and the topic's readers may rely on them.
        state.repair.keeps_rows |= state.published;
        state.repair.declines_rows |=
            context.settings.snapshots.declines_rows(name) || context.rules.is_signal_table(name);
        if state.phase.snapshot().is_none() {
            if offset.is_in_incremental_snapshot_of(name) {
                consequences.push(format!(
                    "Debezium had not finished its snapshot of {name}, so that snapshot starts again."
                ));
                let requested = SnapshotState { requested: true, ..SnapshotState::default() };
                state.phase.start_snapshot(requested);
            } else if has_unpublished_rows && !context.rules.is_signal_table(name) {
                consequences.push(schedule_first_snapshot(context, name, &mut state));
            }
        }
        states.insert(name.clone(), state);
    }
    Ok(states)
}

/// Treats the table as a first start would. Returns a sentence that says what that means.
fn schedule_first_snapshot(
    context: &Context<'_>,
    name: &TableName,
    state: &mut TableState,
) -> String {
    let outcome = if gets_snapshots(context, name) {
        (state.published, state.has_unread_rows) = (false, false);
        state.phase.start_snapshot(SnapshotState::default());
        "so it gets a snapshot"
    } else {
        "but the snapshot settings leave it out. `rowcast snapshot` publishes its rows"
    };
    format!("{name} has rows, and none was found in Kafka, {outcome}.")
}

/// Whether the table gets a snapshot without anybody asking. Old signals are of no use, so the
/// signal table never does.
fn gets_snapshots(context: &Context<'_>, name: &TableName) -> bool {
    context.settings.snapshots.snapshots_unasked(name) && !context.rules.is_signal_table(name)
}

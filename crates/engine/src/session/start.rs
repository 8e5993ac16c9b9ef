//! The start of a session. It decides where the stream starts, refuses a start that would lose or
//! mix up rows, and commits what it has decided.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;

use super::remedies;
use super::run_state::RunState;
use crate::commit::Committer;
use crate::definitions::DefinitionStore;
use crate::failure::Failure;
use crate::io::{Connection, Io};
use crate::mysql::ServerState;
use crate::position::{self, History, Holds, Position};
use crate::request::MysqlRequest;
use crate::settings::{EngineSettings, Rules, SnapshotMode, Unmatched};
use crate::signals::SignalTopics;
use crate::state::{Reset, SettingsRecord, StoredState};
use crate::status::{Reached, StatusEvent, TableSummary};
use crate::tables::TableStates;
use crate::topics::{TopicResolver, TopicStates};
use crate::writer::Writer;
use crate::{catalogue, ownership, planning};

pub(super) struct Started<'a> {
    pub writer: Writer<'a>,
    pub server: ServerState,
}

/// What the server has at the start.
struct ServerAtStart {
    position: Position,
    /// Whether the stream has yet to run from this position.
    was_moved: bool,
    server: ServerState,
    /// The captured tables.
    present: BTreeSet<TableName>,
}

pub(super) async fn start<'a>(
    io: &'a Io,
    settings: &'a EngineSettings,
    run: &mut RunState,
) -> Result<Started<'a>, Failure> {
    let mut take_over = ownership::take_over(io, settings, run.batch_bytes).await?;
    let mut stored = std::mem::take(&mut take_over.stored);
    report_stored(io, settings, &stored);
    let is_first_session = run.first_server.is_none();
    let mut tables =
        TableStates::new(settings, std::mem::take(&mut stored.tables), stored.is_first_start());
    let topic_states = TopicStates::new(std::mem::take(&mut stored.topics), io.now());
    let mut topics = TopicResolver::new(io, settings, topic_states, take_over.has_large_batches);

    let ServerAtStart { mut position, was_moved, server, present } =
        find_position(io, settings, &stored, run.is_restart, &mut tables).await?;
    if std::mem::replace(&mut position.has_definitions, true) {
        tables.definitions = DefinitionStore::new(&stored.definitions, server.folds_names);
    } else {
        tables.definitions = DefinitionStore::empty(server.folds_names);
        tables.definitions.replace(&stored.definitions);
    }
    if is_first_session && settings.snapshots.mode == SnapshotMode::Always {
        tables.snapshot_again(&present);
    }
    let mut holds = Holds::of(&stored.holds)?;
    SignalTopics { io, settings }.catch_up(&mut position, &mut tables, &mut holds).await?;
    remedies::apply(io, settings, run, &stored, &position, (&mut tables, &mut holds))?;
    tables.hold(holds.stopped_tables(), |topic| topics.states_mut().get(topic).is_some());
    // A later session may have been caused by another writer that is still there, and must halt on it.
    let baseline = topics.check_at_start(&stored, &present, is_first_session, &mut tables).await?;
    // A start with no checkpoint, or after a gap, flags or copies every table anyway.
    position.cascades.are_complete |= stored.is_first_start() || tables.has_gap();
    let unmatched = read_catalogue(io, &settings.rules, was_moved, &mut tables).await?;
    migrate_meanings(io, settings, &mut tables).await;

    let timeout = settings.transaction_timeout;
    let mut committer = Committer::new(io, &take_over, Some(position), run.buffer_limits, timeout);
    committer.holds = holds;
    let mut states = committer.state_writer();
    let settings_record = Some(SettingsRecord { form: settings.form_checksum });
    if stored.settings != settings_record {
        states.settings(settings_record.as_ref())?;
    }
    if stored.reset.is_some() {
        states.reset(None)?;
    }
    if stored.halt.is_some() {
        states.forget_halt()?;
    }
    if stored.baseline != Some(baseline) {
        states.baseline(Some(&baseline))?;
    }
    let mut writer = Writer::new(io, settings, tables, committer, topics, unmatched);
    writer.commit_now().await?;
    run.unsaved_holds.clear();
    Ok(Started { writer, server })
}

fn report_stored(io: &Io, settings: &EngineSettings, stored: &StoredState) {
    let (tables, topics) = (stored.tables.len(), stored.topics.len());
    tracing::debug!("the stored state has {tables} tables and {topics} topics");
    if let Some(last) = stored.checkpoint.as_ref().and_then(|checkpoint| checkpoint.last.as_ref()) {
        io.report(StatusEvent::Resumed(Reached::commit(last.commit_micros)));
    }
    let summary = TableSummary::of_stored(stored, settings.snapshots.resyncs_automatically);
    io.report(StatusEvent::Tables(summary.into()));
    io.report(StatusEvent::tables_loaded(settings, stored));
}

async fn find_position(
    io: &Io,
    settings: &EngineSettings,
    stored: &StoredState,
    is_restart: bool,
    tables: &mut TableStates,
) -> Result<ServerAtStart, Failure> {
    let (mysql, rules) = (&Connection::new(io), &settings.rules);
    if is_restart {
        check_prerequisites(mysql, rules).await?;
    }
    let checkpoint = stored.checkpoint.clone().map(Position::of).transpose()?;
    if let Some(position) = &checkpoint {
        position::check_logged(mysql, position).await?;
    }
    // This precedes the reading of the catalogue, so that the stream sees whatever that misses.
    let (server, mut server_present) = position::present_position(mysql).await?;
    let present = catalogue::captured_tables(mysql, rules).await?;
    check_filters(mysql, rules, &server, &present, is_restart).await?;

    let history = History { io, settings, mysql, server: &server };
    let (resumed, gap) = match (checkpoint, stored.is_first_start(), settings.snapshots.mode) {
        (Some(position), ..) => match position::resume(&history, position).await? {
            Some(position) => (Some(position), None),
            None => (None, Some("the server purged changes before they were read")),
        },
        (None, true, SnapshotMode::Recovery) => {
            return Err(Failure::refused(
                "snapshot.mode=recovery needs a checkpoint. Fix: run `rowcast offsets import`, or use no_data",
            ));
        }
        (None, true, SnapshotMode::Never) => {
            (Some(position::oldest_position(&history).await?), None)
        }
        (None, true, _) => (None, None),
        (None, false, _) => (None, Some("the checkpoint was reset")),
    };
    gap.into_iter().for_each(|reason| tables.recover_all(reason));
    tables.reconcile(&present);
    Reset {
        next_signal: server_present.next_signal,
        next_topic_signal: server_present.next_topic_signal,
    } = stored.signal_offsets();
    let mut position = resumed.unwrap_or(server_present);
    let was_moved = position.file_and_offset().0.is_empty();
    history.note(&mut position).await?;
    Ok(ServerAtStart { position, was_moved, server, present })
}

/// A failover may have led to a server that logs too little, or to one that is not yet promoted.
async fn check_prerequisites(mysql: &Connection, rules: &Rules) -> Result<(), Failure> {
    let captured = catalogue::captured_tables(mysql, rules).await?;
    match catalogue::unmet_prerequisites(mysql, &captured).await? {
        unmet if unmet.is_empty() => Ok(()),
        unmet => Err(Failure::Transient(unmet.join("; "))),
    }
}

/// As with the prerequisites, a connector that has been running waits for the server to be put right.
async fn check_filters(
    mysql: &Connection,
    rules: &Rules,
    server: &ServerState,
    captured: &BTreeSet<TableName>,
    is_restart: bool,
) -> Result<(), Failure> {
    if rules.accepts_server_filters {
        return Ok(());
    }
    let folds_names = server.folds_names;
    match mysql.ask(|reply| MysqlRequest::Filters { folds_names, reply }).await?.problems(captured)
    {
        problems if problems.is_empty() => Ok(()),
        problems if is_restart => Err(Failure::Transient(problems.join("; "))),
        problems => Err(Failure::Refused(problems)),
    }
}

/// Learns what the binlog does not say: which tables the account can read, and what columns they
/// have. Returns the masks and exclusions that match nothing.
async fn read_catalogue(
    io: &Io,
    rules: &Rules,
    was_moved: bool,
    tables: &mut TableStates,
) -> Result<Vec<Unmatched>, Failure> {
    let mysql = &Connection::new(io);
    if !mysql.ask(MysqlRequest::ReadsEverything).await? {
        let present = catalogue::captured_tables(mysql, rules).await?;
        let denied = catalogue::denied_tables(mysql, rules, &present).await?;
        present.iter().chain(&denied).for_each(|name| tables.add_from_catalogue(name));
        let databases =
            present.iter().map(|it| it.database.as_str()).chain(rules.named_databases());
        let mut visible = BTreeSet::new();
        for database in BTreeSet::from_iter(databases) {
            if mysql.ask(|reply| MysqlRequest::ReadsAllOf(database.into(), reply)).await? {
                visible.insert(database.to_owned());
            }
        }
        tables.limit_visibility(visible);
    }
    let mut columns = BTreeMap::new();
    if tables.hides_anything() {
        columns = mysql.ask(MysqlRequest::ColumnsByTable).await?;
    }
    tables.follow_catalogue(&columns, was_moved);
    Ok(rules.unmatched_hiding(&columns))
}

/// Format version 1 stored no meanings of columns.
async fn migrate_meanings(io: &Io, settings: &EngineSettings, tables: &mut TableStates) {
    for name in tables.names() {
        if let Some(state) = tables.get(&name) {
            let meanings = planning::stored_meanings(io, settings, &name, state).await;
            tables.learn_meanings(&name, meanings);
        }
    }
}

//! One attempt at running: from the stored checkpoint until something fails or the work is done.

mod remedies;
mod reports;
mod run_state;
mod start;
mod streaming;

pub(crate) use self::run_state::RunState;
use self::start::Started;
use self::streaming::Streaming;
use crate::binlog::{Stream, StreamOptions};
use crate::cascades::{Cascades, Parents};
use crate::events::EventHandler;
use crate::failure::Failure;
use crate::holds::{HeldTables, Migrations};
use crate::io::{Connection, Io};
use crate::ownership;
use crate::periodic_checks::PeriodicChecks;
use crate::settings::EngineSettings;
use crate::snapshot::Snapshots;
use crate::status::StatusEvent;

pub(crate) async fn run(
    io: &Io,
    settings: &EngineSettings,
    run: &mut RunState,
) -> Result<(), Failure> {
    // A new producer would fence a successor, so a process that has run before looks for one first.
    if run.is_restart {
        ownership::check_claim(io).await?;
    }
    let outcome = start_and_stream(io, settings, run).await;
    ownership::close_producer(io).await;
    outcome
}

async fn start_and_stream(
    io: &Io,
    settings: &EngineSettings,
    run: &mut RunState,
) -> Result<(), Failure> {
    let Started { mut writer, server } = start::start(io, settings, run).await?;
    let first_server = run.first_server.get_or_insert_with(|| server.clone());
    let is_snapshot_only = !settings.snapshots.streams;
    if is_snapshot_only && !writer.tables.has_snapshots() {
        tracing::info!("every table is copied, and snapshot.mode asks for no stream");
        return Ok(());
    }

    let position = writer.committer.position();
    let options = StreamOptions {
        server: &server,
        done: position.done(),
        last: position.last(),
        is_auxiliary: false,
    };
    let stream = Stream::open(io, settings, options).await?;
    tracing::info!("streaming from {}, after [{}]", settings.mysql_address, position.done());
    let metadata_connection = &Connection::new(io);
    let parents = Parents::load(metadata_connection, server.folds_names, &mut writer).await?;
    let mut events =
        EventHandler::new(io, settings, writer, parents, metadata_connection, &server).await?;
    events.learn_definitions_at_start().await?;
    // A worker may have given this run up, and begun another that reports under the same name.
    io.check_stop()?;
    io.report(StatusEvent::Running);
    let streaming = Streaming {
        io,
        settings,
        stream,
        events,
        cascades: Cascades::new(io, settings, server.uuid.clone()),
        held: HeldTables::new(io, server.uuid.clone(), &mut run.retries),
        migrations: Migrations::new(metadata_connection),
        snapshots: Snapshots::new(io, settings, metadata_connection, server.uuid),
        checks: PeriodicChecks::new(io, settings),
        end: (is_snapshot_only || run.ends_when_caught_up).then_some(&*first_server),
        ending_in: None,
        reports: Default::default(),
    };
    streaming.run().await
}

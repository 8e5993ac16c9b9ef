//! `rowcast offsets`: shows and moves a connector's checkpoint. A worker's REST API uses it too.
//!
//! A move has two halves. [`moves`] or [`import`] works out what to store and what that would lose or
//! repeat, and writes nothing. Once the user has agreed, the engine stores it.

pub mod debezium;
mod import;
pub mod inherit;
pub mod locate;
mod moves;
mod presence;
mod repairs;
mod scan;
pub mod transactions;

use std::error::Error;
use std::path::Path;

use rowcast_decoder::Gtid;
use rowcast_engine::failure::Failure;
use rowcast_engine::offsets::{Move, store_move};
use rowcast_engine::printable;
use rowcast_engine::state::{
    Checkpoint, Hold, ResyncCause, StoredCascades, StoredState, TableState,
};
use rowcast_settings::Config;
use rowcast_worker::api::{CheckpointMove, MoveOptions, MoveReply};
use serde_json::{Map, Value as Json, json};

use self::debezium::DebeziumOffset;
use self::moves::PlannedMove;
use super::confirm::ask_on_terminal;
use super::output::print;
use crate::access::Access;
use crate::connections::{Kafka, connect_mysql};
use crate::context::{Context, with_context};
use crate::driver;
use crate::moment::Moment;
use crate::prerequisites::state_prefix;
use crate::target::Target;

/// Where a user wants the checkpoint to be.
pub enum MoveRequest<'a> {
    /// After some transactions, or at a place.
    Set(Target),
    /// Before the first transaction that was committed at this time or later.
    SetTime(Moment),
    /// After the transaction that halted the connector, or that holds this table.
    Skip(Option<&'a str>),
    /// Nowhere, so that the next start is at the end of the binlog.
    Reset,
    /// At the offset of Debezium's that this file holds.
    Import(&'a Path),
    /// At the offset in this body of Kafka Connect's `PATCH /connectors/NAME/offsets`.
    Alter(&'a Json),
}

impl<'a> MoveRequest<'a> {
    fn of(kind: CheckpointMove, options: &'a MoveOptions) -> Result<Self, Failure> {
        let refused = |what, error: &dyn Error| Failure::refused(format!("the {what} is {error}"));
        Ok(match (kind, &options.position, &options.time, &options.table) {
            (CheckpointMove::Set, Some(position), None, None) => {
                Self::Set(position.parse().map_err(|error| refused("position", &error))?)
            }
            (CheckpointMove::Set, None, Some(time), None) => {
                Self::SetTime(time.parse().map_err(|error| refused("time", &error))?)
            }
            (CheckpointMove::Skip, None, None, table) => Self::Skip(table.as_deref()),
            (CheckpointMove::Reset, None, None, None) => Self::Reset,
            _ => {
                return Err(Failure::refused(
                    "set takes either a position or a time, skip may take a table, and reset takes nothing",
                ));
            }
        })
    }
}

/// `offsets show`.
pub fn show(access: &Access) -> Result<(), Failure> {
    let state = match access {
        Access::File(config) => stored_state(config)?,
        Access::Remote(remote) => remote.get("checkpoint")?,
    };
    print(format_args!("{state:#}"))
}

/// Cursors, filters, XA ids and the keys of cascades are left out, because they hold users' values.
pub fn stored_state(config: &Config) -> Result<Json, Failure> {
    let stored = Kafka::connect(config)?.load_state(config)?;
    let is_gtid = |id: &&String| id.parse::<Gtid>().is_ok();
    let checkpoint = stored.checkpoint.map(|checkpoint| {
        let of_domain = checkpoint.domains.as_ref().and_then(|it| it.last.as_ref()).map(|it| &it.0);
        let owed = checkpoint.cascades.iter().flatten();
        let (file, position) = checkpoint.file_and_offset();
        json!({
            "gtid_set": checkpoint.gtids(),
            "last_gtid": checkpoint.last.as_ref().map(|last| &last.gtid).filter(is_gtid).or(of_domain),
            "file": file,
            "position": position,
            "owed_cascades": Vec::from_iter(owed.map(|it| format!("{}.{}", it.database, it.table))),
        })
    });
    let captured = stored.tables.iter().filter(|(_, state)| !state.phase.is_uncaptured());
    let tables: Map<_, _> = captured
        .map(|(name, state)| (name.to_string(), show_table(state, stored.holds.get(name))))
        .collect();
    let halt = stored
        .halt
        .map(|halt| json!({"code": halt.code, "gtid": halt.gtids.first().filter(is_gtid)}));
    Ok(json!({"checkpoint": checkpoint, "halt": halt, "tables": tables}))
}

fn show_table(state: &TableState, hold: Option<&Hold>) -> Json {
    let own_position = |checkpoint: &Checkpoint| {
        let (file, position) = checkpoint.file_and_offset();
        json!({"gtid_set": checkpoint.gtids(), "file": file, "position": position})
    };
    let held = hold.map(
        |it| json!({"code": it.halt.code, "checkpoint": it.checkpoint.as_ref().map(own_position)}),
    );
    let (snapshot, flag) = (state.phase.snapshot(), state.phase.flag());

    json!({
        "topic": state.topic,
        "phase": state.phase.name(),
        "held": held,
        "needs_resync": flag.map(|flag| &flag.reason),
        "obstacle": flag.and_then(|flag| flag.obstacle.as_ref()),
        "copy": snapshot.map(|it| json!({"rows": it.rows, "resync": it.cause.is_some()})),
        "paused": snapshot.is_some_and(|snapshot| snapshot.paused),
        "keeps_rows": state.repair.keeps_rows,
        "declines_rows": state.repair.declines_rows,
        "last_resync": state.repair.last_resync,
    })
}

/// `offsets export`. It warns of whatever Debezium's offset cannot express.
pub fn export(config: &Config) -> Result<(), Failure> {
    let kafka = Kafka::connect(config)?;
    refuse_if_running(config, &kafka)?;
    let stored = kafka.load_state(config)?;
    let Some(checkpoint) = &stored.checkpoint else {
        return Err(Failure::refused("the connector has no checkpoint"));
    };
    if let Some(name) = stored.holds.keys().next() {
        return Err(Failure::refused(format!(
            "{name} is held, and Debezium would never publish what it lacks. Fix: apply the fix that `rowcast status` \
             gives, and let the table catch up"
        )));
    }
    for (name, state) in stored.tables.iter().filter(|(_, state)| !state.topic_version.is_first()) {
        let topic =
            config.engine.rules.route(name, Some(state)).topic().unwrap_or_default().to_owned();
        tracing::warn!(
            "{name} has moved to {topic}, and Debezium writes there only if a RegexRouter tells it to"
        );
    }
    if checkpoint.places.len() > 1 {
        tracing::warn!(
            "an XA transaction is prepared or a transaction was skipped, so Debezium will publish again what has followed it"
        );
    }
    for split in &checkpoint.splits {
        let gtid = &split.gtid;
        tracing::warn!("a part of {gtid} is published, and Debezium will publish all of it");
    }
    for StoredCascades { database, table, .. } in checkpoint.cascades.iter().flatten() {
        tracing::warn!(
            "a cascade to {database}.{table} is not yet published, and Debezium will not publish it"
        );
    }
    for (name, state) in &stored.tables {
        let is_owed = state.phase.snapshot().is_some_and(|it| it.cause != Some(ResyncCause::Audit));
        if is_owed || state.phase.flag().is_some() {
            tracing::warn!(
                "{name} has an unfinished snapshot or needs_resync, and Debezium will not know it"
            );
        }
    }
    print(format_args!("{:#}", debezium::to_json(&config.engine.rules, Some(checkpoint))))
}

/// The checkpoint, as the reply to Kafka Connect's `GET /connectors/NAME/offsets`.
pub fn in_connect_format(config: &Config) -> Result<Json, Failure> {
    let stored = Kafka::connect(config)?.load_state(config)?;
    Ok(debezium::to_json(&config.engine.rules, stored.checkpoint.as_ref()))
}

/// `offsets set`, `skip` and `reset`. Says what the move would do, and then asks on the terminal unless
/// the move `is_confirmed`.
pub fn run_move(
    access: &Access,
    (kind, options): (CheckpointMove, MoveOptions),
    is_confirmed: bool,
) -> Result<(), Failure> {
    match access {
        Access::File(config) => {
            move_checkpoint(config, MoveRequest::of(kind, &options)?, |it| it.ask(is_confirmed))?;
        }
        Access::Remote(remote) => {
            let path = format!("checkpoint/{}", kind.name());
            let MoveReply { consequences } =
                remote.post(&path, &MoveOptions { dry_run: true, ..options.clone() })?;
            Preview { consequences: &consequences, is_first_import: false }.ask(is_confirmed)?;
            remote.post::<MoveReply>(&path, &options)?;
        }
    }
    tracing::info!("done");
    Ok(())
}

/// `offsets import`.
pub fn run_import(config: &Config, file: &Path, is_confirmed: bool) -> Result<(), Failure> {
    move_checkpoint(config, MoveRequest::Import(file), |preview| preview.ask(is_confirmed))?;
    tracing::info!("done");
    Ok(())
}

/// For a route, whose caller has decided already. Returns sentences that say what is lost or repeated.
pub fn move_as_asked(
    config: &Config,
    kind: CheckpointMove,
    options: &MoveOptions,
) -> Result<Vec<String>, Failure> {
    let mut previewed = None;
    let outcome = move_checkpoint(config, MoveRequest::of(kind, options)?, |preview| {
        previewed = options.dry_run.then(|| preview.consequences.to_vec());
        if options.dry_run { Err(Failure::Stopped) } else { Ok(()) }
    });
    previewed.map_or(outcome, Ok)
}

impl Preview<'_> {
    fn ask(&self, is_confirmed: bool) -> Result<(), Failure> {
        self.consequences.iter().for_each(|line| eprintln!("{}", printable::line(line)));
        if is_confirmed || self.is_first_import { Ok(()) } else { ask_on_terminal() }
    }
}

/// What a move would do, for the user to agree to.
pub struct Preview<'a> {
    /// Sentences that say what is lost or repeated.
    consequences: &'a [String],
    /// Whether the move is an import that replaces no checkpoint.
    is_first_import: bool,
}

/// Moves the checkpoint of a stopped connector, unless `confirm` fails. Returns sentences that say
/// what is lost or repeated.
pub fn move_checkpoint(
    config: &Config,
    request: MoveRequest<'_>,
    confirm: impl FnOnce(Preview<'_>) -> Result<(), Failure>,
) -> Result<Vec<String>, Failure> {
    let kafka = Kafka::connect(config)?;
    refuse_if_running(config, &kafka)?;
    let stored = kafka.load_state(config)?;
    let PlannedMove { change, mut consequences } =
        with_context(config, async |context| plan(context, &kafka, &stored, request).await)?;
    for (name, _) in
        stored.holds.iter().filter(|(_, hold)| hold.stops_changes() && change.skipped.is_none())
    {
        consequences.push(format!(
            "{name} is held. Its changes since then are given up, and it is resynced."
        ));
    }
    let is_first_import = change.imported.is_some() && stored.checkpoint.is_none();
    confirm(Preview { consequences: &consequences, is_first_import })?;
    // The connector may have been started while the user was reading.
    refuse_if_running(config, &kafka)?;
    let earlier = state_prefix::earlier_state(config, &kafka.cluster)?;
    let earlier_tables = earlier.into_iter().flat_map(|earlier| earlier.stored.tables).collect();
    let planned = Move { from: stored.checkpoint, earlier_tables, ..change };
    driver::perform(config, async |io| store_move(io, &config.engine, planned).await)?;
    Ok(consequences)
}

async fn plan(
    context: &Context<'_>,
    kafka: &Kafka,
    stored: &StoredState,
    request: MoveRequest<'_>,
) -> Result<PlannedMove, Failure> {
    match request {
        MoveRequest::Set(target) => moves::set(context, stored, &target).await,
        MoveRequest::SetTime(time) => {
            // Unlike a failure of the engine's connection, a failure of this one names the settings to check.
            connect_mysql(context.config)?;
            let server = context.server_state().await?;
            let place = context.history(&server).place_at(time.micros_since_1970()).await?;
            let mut planned = moves::set(context, stored, &Target::Place(place)).await?;
            let (file, offset) = (place.file_name(&server.file), place.offset());
            planned.consequences.insert(0, format!("That time is at {file}:{offset}."));
            Ok(planned)
        }
        MoveRequest::Skip(None) => moves::skip(context, stored).await,
        MoveRequest::Skip(Some(table)) => moves::skip_for_table(context, stored, table).await,
        MoveRequest::Reset => Ok(moves::reset(context, stored).await),
        MoveRequest::Import(file) => {
            import::plan(context, kafka, stored, &DebeziumOffset::read(context.rules, file)?).await
        }
        MoveRequest::Alter(body) => match DebeziumOffset::from_json(context.rules, body)? {
            None => Ok(moves::reset(context, stored).await),
            // Only `set` flags the tables whose changes the move skips.
            Some(offset) if stored.checkpoint.is_some() && offset.is_between_transactions() => {
                let server = context.server_state().await?;
                moves::set(context, stored, &offset.target(&context.history(&server)).await?).await
            }
            Some(offset) => import::plan(context, kafka, stored, &offset).await,
        },
    }
}

fn refuse_if_running(config: &Config, kafka: &Kafka) -> Result<(), Failure> {
    match config.store.is_running(&kafka.cluster)? {
        true => Err(Failure::refused(
            "nothing was changed, since the connector is running. Fix: stop it first",
        )),
        false => Ok(()),
    }
}

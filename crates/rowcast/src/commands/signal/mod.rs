//! `rowcast snapshot`, `rowcast resync` and `rowcast migrate`.
//!
//! Only the running connector may write its topics. So these commands store a signal, which asks the
//! connector to do the work, and can then watch the connector's state until the work is done.

mod migrate;
mod wait;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::TableDescription;
use rowcast_engine::state::{
    Flag, Hold, RepairedRows, ResyncCause, ResyncResult, Signal, TableState,
};
use rowcast_engine::{planning, printable};
use rowcast_settings::Config;
use rowcast_source::Mysql;

pub use self::migrate::migrate;
use super::confirm::ask_on_terminal;
use super::output::print;
use crate::cli::SignalArgs;
use crate::connections::{BestEffortState, Kafka, connect_mysql};
use crate::context::with_context;
use crate::tables;

pub fn snapshot(config: &Config, args: &SignalArgs, filter: Option<String>) -> Result<(), Failure> {
    let (mut mysql, stored) = (connect_mysql(config)?, BestEffortState::new(config));
    let name = tables::find(&config.engine.rules, &mut mysql, &stored, &args.table)?;
    let description = tables::describe(&mut mysql, &name)?;
    let expected_rows = mysql.estimate_rows(&name)?;
    if let Some(filter) = &filter {
        check_filter(&mut mysql, &description, filter)?;
    }
    drop(mysql);

    let signal = Signal { filter, ..Signal::for_snapshot(&name) };
    if send(config, &name, &signal, args.wait, expected_rows)?.is_some() {
        tracing::info!("the snapshot of {name} is done");
    }
    Ok(())
}

/// For a table that no longer exists, it first asks on the terminal unless that `is_confirmed`.
pub fn resync(config: &Config, args: &SignalArgs, is_confirmed: bool) -> Result<(), Failure> {
    let (rules, mut mysql) = (&config.engine.rules, connect_mysql(config)?);
    let stored = BestEffortState::new(config);
    let (name, description, expected_rows) =
        match tables::find_dropped(rules, &mut mysql, stored.get(), &args.table)? {
            Some(name) => (name.clone(), None, 0),
            None => {
                let name = tables::find(rules, &mut mysql, &stored, &args.table)?;
                let description = tables::describe(&mut mysql, &name)?;
                let expected_rows = mysql.estimate_rows(&name)?;
                (name, Some(description), expected_rows)
            }
        };
    drop(mysql);
    let earlier = stored.get().tables.get(&name).cloned().unwrap_or_default();
    let topic = check_resync(config, &name, description.as_ref(), &earlier)?;
    let is_dropped = description.is_none();
    if is_dropped {
        let text = format!("{name} no longer exists, so all of its rows are deleted from {topic}.");
        eprintln!("{}", printable::line(text));
        if !is_confirmed {
            ask_on_terminal()?;
        }
    } else if earlier.repair.keeps_rows {
        tracing::warn!("this also deletes any rows that {name} has lost and {topic} has kept");
    }

    if stored.get().holds.get(&name).is_some_and(Hold::stops_changes) {
        tracing::warn!(
            "{name} is held, so this gives up its changes since then, and repairs it from the present"
        );
    }
    let signal = Signal { resync: true, is_dropped, ..Signal::for_snapshot(&name) };
    match send(config, &name, &signal, args.wait, expected_rows)? {
        Some(state) => report_resync(config, &name, &earlier, &state),
        None => Ok(()),
    }
}

/// Stores the signal. If the command `waits`, it returns the table's state once the signal is served.
fn send(
    config: &Config,
    name: &TableName,
    signal: &Signal,
    waits: bool,
    expected_rows: u64,
) -> Result<Option<TableState>, Failure> {
    let kafka = Kafka::connect_to_follow(config)?;
    config.store.create_topics(&kafka.cluster, &config.engine.new_topics.default)?;
    let signal_offset = config.store.send_signal(&kafka.cluster, signal)?;
    let work = if signal.resync { "resync" } else { "snapshot" };
    tracing::info!("the connector is asked for a {work} of {name}, and does it whenever it runs");
    if !waits {
        return Ok(None);
    }
    let mut stored = wait::until_served(config, &kafka, name, signal_offset, expected_rows)?;
    match stored.tables.remove(name).filter(|state| !state.snapshot_failed) {
        Some(state) => Ok(Some(state)),
        None => Err(Failure::refused(format!(
            "the {work} of {name} was given up, and the connector's log says why"
        ))),
    }
}

fn check_filter(
    mysql: &mut Mysql,
    description: &TableDescription,
    filter: &str,
) -> Result<(), Failure> {
    let name = &description.table.name;
    if description.table.key.is_empty() {
        return Err(Failure::refused(format!(
            "{name} has no key, so readers could not tell which rows a partial snapshot replaces. Fix: leave out --where"
        )));
    }
    let refused = |error| Failure::refused(format!("the filter on {name} is refused: {error}"));
    mysql.check_filter(name, filter).map_err(refused)
}

/// Returns the table's topic, if that can be compared with the table. A table that no longer exists
/// has no `description`.
fn check_resync(
    config: &Config,
    name: &TableName,
    description: Option<&TableDescription>,
    state: &TableState,
) -> Result<String, Failure> {
    with_context(config, async |context| {
        let plan = match description {
            Some(description) => context.present_plan(description, Some(state)).await?,
            None => planning::dropped_plan(context.io, context.settings, name, state).await?,
        };
        let refused = |reason| {
            let instead = ". `rowcast snapshot` publishes its rows again, and deletes nothing";
            let instead = description.map_or("", |_| instead);
            Failure::refused(format!("{name} cannot be resynced: {reason}{instead}"))
        };
        let topic = context.comparable_topic(&plan).await?.map_err(refused)?;
        match (plan.publishes_deletes()?, description) {
            (true, _) => {}
            (false, None) => return Err(refused("it is gone, and its deletes are not published")),
            (false, Some(_)) => {
                tracing::warn!("the deletes of {name} are not published, so no row is deleted");
            }
        }
        Ok(topic)
    })
}

/// Prints what the resync has repaired, and fails if the table is flagged all the same.
fn report_resync(
    config: &Config,
    name: &TableName,
    earlier: &TableState,
    state: &TableState,
) -> Result<(), Failure> {
    // The connector keeps only its last result, which may already be that of a later resync.
    let result = state.repair.last_resync.filter(|result| {
        result.cause == ResyncCause::Request && Some(*result) != earlier.repair.last_resync
    });
    if let Some(ResyncResult { rows, repaired, .. }) = result {
        let RepairedRows { missing, different, extra } = repaired;
        print(format_args!(
            "{}: {rows} rows read, and {missing} missing, {different} different and {extra} extra rows repaired",
            printable::line(name)
        ))?;
    }
    let Some(Flag { reason, obstacle, .. }) = state.phase.flag() else {
        tracing::info!("the resync of {name} is done");
        return Ok(());
    };
    let sequel = match (obstacle, config.engine.snapshots.resyncs_automatically) {
        (Some(obstacle), _) => format!("The flag stays, because {obstacle}"),
        (None, true) => "It was flagged again meanwhile, and another resync will follow".into(),
        (None, false) => "It was flagged again meanwhile. Fix: resync it again".into(),
    };
    Err(Failure::refused(format!("{name} still needs_resync: {reason}. {sequel}")))
}

//! `rowcast snapshot` and `rowcast resync`.
//!
//! Only the running connector may write its topics. So these commands store a signal, which asks the
//! connector to do the work, and can then watch the connector's state until the work is done.

use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::halt::Code;
use rowcast_engine::mysql::TableDescription;
use rowcast_engine::planning;
use rowcast_engine::state::{HaltRecord, Signal, SnapshotState, StoredState};
use rowcast_settings::Config;
use rowcast_source::Mysql;

use crate::cli::SignalArgs;
use crate::connections::{BestEffortState, Kafka, connect_mysql, update_state};
use crate::context::with_context;
use crate::progress::ProgressBar;
use crate::tables::{self, TableList};

const POLL_WAIT: Duration = Duration::from_millis(200);
/// How often `--wait` checks whether the connector is running.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(1);
/// How often `--wait` repeats why the snapshot makes no progress.
const REMINDER_INTERVAL: Duration = Duration::from_secs(30);
/// A halted connector may just be starting again. It gets this long to show that it is running.
const RESTART_TIME: Duration = Duration::from_secs(8);

pub fn snapshot(config: &Config, args: &SignalArgs, filter: Option<String>) -> Result<(), Failure> {
    send(config, args, false, filter)
}

pub fn resync(config: &Config, args: &SignalArgs) -> Result<(), Failure> {
    send(config, args, true, None)
}

fn send(
    config: &Config,
    args: &SignalArgs,
    resync: bool,
    filter: Option<String>,
) -> Result<(), Failure> {
    let mut mysql = connect_mysql(config)?;
    let stored = BestEffortState::new(config);
    let name = tables::find(&config.engine.rules, &mut mysql, &stored, &args.table)?;
    let description = tables::describe(&mut mysql, &name)?;
    let expected_rows = mysql.estimate_rows(&name)?;
    if let Some(filter) = &filter {
        check_filter(&mut mysql, &description, filter)?;
    }
    if resync {
        check_resync(config, &mut mysql, &description)?;
    }
    drop(mysql);

    let kafka = Kafka::connect(config)?;
    config.store.create_topics(&kafka.cluster, &config.engine.new_topics.default)?;
    let signal =
        Signal { database: name.database.clone(), table: name.table.clone(), resync, filter };
    let signal_offset = config.store.send_signal(&kafka.cluster, &signal)?;
    let work = if resync { "resync" } else { "snapshot" };
    tracing::info!("the connector is asked for a {work} of {name}, and does it whenever it runs");
    if !args.wait {
        return Ok(());
    }

    let stored = wait_until_served(config, &kafka, &name, signal_offset, expected_rows)?;
    let Some(state) = stored.tables.get(&name).filter(|state| !state.snapshot_failed) else {
        return Err(Failure::refused(format!(
            "the {work} of {name} was given up, and the connector's log says why"
        )));
    };
    if resync && let Some(reason) = state.phase.flag() {
        return Err(Failure::refused(format!("{name} still needs_resync: {reason}")));
    }
    tracing::info!("the {work} of {name} is done");
    Ok(())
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

/// A resync deletes keys, so it needs a topic that holds this table's rows and nothing else.
fn check_resync(
    config: &Config,
    mysql: &mut Mysql,
    description: &TableDescription,
) -> Result<(), Failure> {
    with_context(config, async |context| {
        let plan = context.present_plan(description, None).await?;
        let captured = TableList::read(context.rules, mysql)?.captured;
        match planning::comparable_topic(context.io, context.rules, &plan, &captured).await? {
            Ok(_) => Ok(()),
            Err(reason) => Err(Failure::refused(format!(
                "{} cannot be resynced: {reason}. `rowcast snapshot` publishes its rows again, and deletes nothing",
                plan.table()
            ))),
        }
    })
}

/// Follows the connector's state, and returns that state once the signal's snapshot has ended.
fn wait_until_served(
    config: &Config,
    kafka: &Kafka,
    name: &TableName,
    signal_offset: i64,
    expected_rows: u64,
) -> Result<StoredState, Failure> {
    let (mut stored, state_end) = config.store.load(&kafka.cluster, &kafka.reader)?;
    kafka.reader.follow(&config.store.offsets_topic, [(0, state_end)])?;
    let mut progress = ProgressBar::new(name.to_string(), 0, expected_rows);
    let began = Instant::now();
    let mut reminder = Reminder { last_warning: None, next_repeat: began };
    let (mut next_liveness_check, mut is_running) = (began, None);
    let mut is_halt_from_before = stored.halt.is_some();
    loop {
        let is_accepted = has_read_signal(&stored, signal_offset);
        if Instant::now() >= next_liveness_check {
            next_liveness_check = Instant::now() + LIVENESS_INTERVAL;
            // An account that may not describe the connector's group cannot tell.
            is_running = config.store.seems_to_run(&kafka.cluster).ok();
            let is_overdue = !is_accepted && began.elapsed() > REMINDER_INTERVAL;
            reminder.update(cause_of_delay(&stored, name, is_running, is_overdue));
        }
        is_halt_from_before &= stored.halt.is_some();
        let has_stayed_down = is_running != Some(true) && began.elapsed() > RESTART_TIME;
        if let Some(halt) = &stored.halt
            && (!is_halt_from_before || has_stayed_down)
        {
            return Err(connector_halted(halt));
        }
        if is_accepted {
            let Some(snapshot) = snapshot_of(&stored, name) else { return Ok(stored) };
            progress.advance(snapshot.rows.saturating_sub(progress.done()) as usize);
        }
        kafka.reader.poll(POLL_WAIT, |record| update_state(&mut stored, &record))?;
    }
}

fn connector_halted(halt: &HaltRecord) -> Failure {
    let cause = "and its log says where. The request is stored, and the snapshot goes on when the \
        connector runs again";
    match Code::from_name(&halt.code) {
        Some(code) => Failure::halted(code, format!("the connector has halted, {cause}")),
        None => Failure::internal(format!(
            "the connector has halted with {}, which only another release of rowcast knows, {cause}",
            halt.code
        )),
    }
}

/// A transaction stores its tables' states before its checkpoint. So once the checkpoint is past the
/// signal, the table's state shows the signal's snapshot, unless that has already ended.
fn has_read_signal(stored: &StoredState, signal_offset: i64) -> bool {
    stored.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.next_signal > signal_offset)
}

fn snapshot_of<'a>(stored: &'a StoredState, name: &TableName) -> Option<&'a SnapshotState> {
    stored.tables.get(name)?.phase.snapshot()
}

/// Why the snapshot makes no progress, if that is known.
fn cause_of_delay(
    stored: &StoredState,
    name: &TableName,
    is_running: Option<bool>,
    is_overdue: bool,
) -> Option<String> {
    let snapshot = snapshot_of(stored, name);
    if let Some(halt) = stored.halt.as_ref().filter(|_| is_running != Some(true)) {
        let code = &halt.code;
        Some(format!(
            "the connector has halted with {code}, so this waits until it is started again"
        ))
    } else if is_running == Some(false) {
        Some("the connector is not running, so this waits until it is started".into())
    } else if snapshot.is_some_and(|snapshot| snapshot.paused) {
        Some("a signal has paused the snapshot, so this waits for resume-snapshot".into())
    } else if let Some(cause) = snapshot.and_then(|snapshot| snapshot.deferred.as_ref()) {
        Some(format!("the snapshot is put off: {cause}"))
    } else if is_overdue {
        Some("the connector has not taken the request up yet, and its log may say why".into())
    } else {
        None
    }
}

/// Logs a warning when it changes, and again now and then while it stays the same.
struct Reminder {
    last_warning: Option<String>,
    next_repeat: Instant,
}

impl Reminder {
    fn update(&mut self, warning: Option<String>) {
        if warning != self.last_warning || Instant::now() >= self.next_repeat {
            self.next_repeat = Instant::now() + REMINDER_INTERVAL;
            warning.iter().for_each(|warning| tracing::warn!("{warning}"));
            self.last_warning = warning;
        }
    }
}

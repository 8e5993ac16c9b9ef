//! `--wait`: follows the connector's state until it has served a signal.

use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::halt::{Code, Halt, HaltRecord};
use rowcast_engine::state::{ResyncCause, SnapshotState, StoredState};
use rowcast_settings::Config;

use crate::connections::{Kafka, update_state};
use crate::progress::ProgressBar;

const POLL_WAIT: Duration = Duration::from_millis(200);
/// How often `--wait` checks whether the connector is running.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(1);
/// How often `--wait` repeats why the work makes no progress.
const REMINDER_INTERVAL: Duration = Duration::from_secs(30);
/// A halted connector may just be starting again. It gets this long to show that it is running.
const RESTART_TIME: Duration = Duration::from_secs(8);

/// Follows the connector's state, and returns that state once the signal's work has ended.
pub fn until_served(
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
        let hold = stored.holds.get(name).filter(|hold| !hold.is_given_up);
        if let Some(hold) = hold.filter(|_| is_accepted) {
            return Err(Failure::Held(vec![hold.halt.clone()]));
        }
        if is_accepted {
            let Some(snapshot) = snapshot_of(&stored, name) else { return Ok(stored) };
            progress.advance(snapshot.rows.saturating_sub(progress.done()) as usize);
        }
        kafka.reader.poll(POLL_WAIT, |record| update_state(&mut stored, &record))?;
    }
}

fn connector_halted(halt: &HaltRecord) -> Failure {
    let cause = "and its log says where. The request is stored, and is served when the \
        connector runs again";
    match Code::from_name(&halt.code) {
        Some(code) => Halt {
            fix: halt.fix.clone(),
            ..Halt::new(code, format!("the connector has halted, {cause}"))
        }
        .into(),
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

/// The table's snapshot or resync, unless the connector chose it and no request waits behind it.
fn snapshot_of<'a>(stored: &'a StoredState, name: &TableName) -> Option<&'a SnapshotState> {
    stored.tables.get(name)?.phase.snapshot().filter(|it| {
        !it.is_automatic()
            || it.next_filter.is_some()
            || it.next_resync == Some(ResyncCause::Request)
    })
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

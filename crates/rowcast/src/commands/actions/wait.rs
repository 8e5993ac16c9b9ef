//! `--wait`: follows the connector's state until it has served a signal.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rowcast_engine::failure::Failure;
use rowcast_engine::halt::{Code, Halt, HaltRecord};
use rowcast_engine::printable::line;
use rowcast_engine::state::{RepairedRows, ResyncCause};
use rowcast_engine::status::{LastResync, TableFlag, TableProgress, TableStatus};
use rowcast_worker::api::{Action, CommittedTables, TableReply};

use super::committed::Follower;
use crate::access::Access;
use crate::commands::output::print;
use crate::progress::ProgressBar;

/// How often `--wait` repeats why the work makes no progress.
const REMINDER_INTERVAL: Duration = Duration::from_secs(30);
/// A halted connector may just be starting again. It gets this long to show that it is running.
const RESTART_TIME: Duration = Duration::from_secs(8);

pub struct Waiter<'a> {
    follower: Follower<'a>,
    /// MySQL's estimate of each table's rows, by `db.table`.
    expected_rows: BTreeMap<String, u64>,
    /// The tables as they were before the request.
    earlier: CommittedTables,
}

impl<'a> Waiter<'a> {
    /// Call it before the signals are stored.
    pub fn new(access: &'a Access, planned: &TableReply) -> Result<Self, Failure> {
        let tables = planned.tables.iter();
        let expected_rows =
            BTreeMap::from_iter(tables.map(|it| (it.table.clone(), it.expected_rows.unwrap_or(0))));
        let mut follower = Follower::new(access)?;
        let earlier = follower.next(&expected_rows.keys().cloned().collect())?;
        Ok(Self { follower, expected_rows, earlier })
    }

    /// Returns once the work of every signal up to the offset `signal` has ended, and fails unless it
    /// has succeeded.
    pub fn until_served(mut self, action: Action, signal: i64) -> Result<(), Failure> {
        let (served, work) = (self.follow(signal)?, action.name());
        let by_name = BTreeMap::from_iter(served.tables.iter().map(|it| (&it.table, it)));
        let (mut problems, mut holds) = (Vec::new(), Vec::new());
        for name in self.expected_rows.keys() {
            match by_name.get(name).filter(|table| !table.was_given_up) {
                Some(table) if table.is_held() => {
                    holds.extend(table.hold.iter().map(|hold| hold.halt.clone()));
                }
                Some(table) if action == Action::Resync => {
                    problems.extend(self.report_resync(table, served.resyncs_automatically)?);
                }
                Some(_) => tracing::info!("the snapshot of {name} is done"),
                None => problems.push(format!(
                    "the {work} of {name} was given up or cancelled, and the connector's log says why"
                )),
            }
        }
        match (holds.is_empty(), problems.is_empty()) {
            (true, true) => Ok(()),
            (true, false) => Err(Failure::Refused(problems)),
            (false, _) => {
                Failure::Refused(problems).log();
                Err(Failure::Held(holds))
            }
        }
    }

    fn follow(&mut self, signal: i64) -> Result<CommittedTables, Failure> {
        let names = BTreeSet::from_iter(self.expected_rows.keys().cloned());
        let label = match Vec::from_iter(&names)[..] {
            [only] => only.clone(),
            _ => format!("{} tables", names.len()),
        };
        let expected: u64 = self.expected_rows.values().sum();
        let (mut progress, began) = (ProgressBar::new(label, 0, expected), Instant::now());
        let mut reminder = Reminder { last_warning: None, next_repeat: began };
        let mut is_halt_from_before = self.earlier.halt.is_some();
        loop {
            let committed = self.follower.next(&names)?;
            // A transaction stores its tables' states before its checkpoint. So once the checkpoint is
            // past the signal, a table shows the signal's work, unless that has already ended.
            let is_accepted = committed.next_signal > signal;
            is_halt_from_before &= committed.halt.is_some();
            let has_stayed_down =
                committed.is_running != Some(true) && began.elapsed() > RESTART_TIME;
            if let Some(halt) = &committed.halt
                && (!is_halt_from_before || has_stayed_down)
            {
                return Err(connector_halted(halt));
            }
            let unfinished = Vec::from_iter(committed.tables.iter().filter_map(requested_work));
            if is_accepted && unfinished.is_empty() {
                return Ok(committed);
            } else if is_accepted {
                let to_come =
                    unfinished.iter().filter_map(|(name, _)| self.expected_rows.get(*name));
                let read: u64 = unfinished.iter().map(|(_, work)| work.rows).sum();
                let done = expected.saturating_sub(to_come.sum()) + read;
                progress.advance(done.saturating_sub(progress.done()) as usize);
            }
            let is_overdue = !is_accepted && began.elapsed() > REMINDER_INTERVAL;
            reminder.update(cause_of_delay(&committed, &unfinished, is_overdue));
        }
    }

    /// Prints what the resync has repaired, and returns a problem if the table is flagged all the same.
    fn report_resync(
        &self,
        table: &TableStatus,
        is_automatic: bool,
    ) -> Result<Option<String>, Failure> {
        let name = &table.table;
        let earlier = self.earlier.tables.iter().find(|earlier| earlier.table == *name);
        // The connector keeps only its last result, which may already be that of a later resync.
        let is_ours = |result: &&LastResync| {
            result.cause == ResyncCause::Request.name()
                && Some(*result) != earlier.and_then(|earlier| earlier.last_resync.as_ref())
        };
        if let Some(LastResync { rows, repaired, .. }) = table.last_resync.as_ref().filter(is_ours)
        {
            let RepairedRows { missing, different, extra } = repaired;
            print(format_args!(
                "{}: {rows} rows read, and {missing} missing, {different} different and {extra} extra rows repaired",
                line(name)
            ))?;
        }
        let Some(TableFlag { reason, obstacle }) = &table.flag else {
            tracing::info!("the resync of {name} is done");
            return Ok(None);
        };
        let sequel = match (obstacle, is_automatic) {
            (Some(obstacle), _) => format!("The flag stays, because {obstacle}"),
            (None, true) => "It was flagged again meanwhile, and another resync will follow".into(),
            (None, false) => "It was flagged again meanwhile. Fix: resync it again".into(),
        };
        Ok(Some(format!("{name} still needs_resync: {reason}. {sequel}")))
    }
}

/// The table's name, with the snapshot or the resync that was asked for, if that can go on.
fn requested_work(table: &TableStatus) -> Option<(&String, &TableProgress)> {
    let work = table.progress.as_ref().filter(|work| !work.is_automatic && !table.is_held());
    work.map(|work| (&table.table, work))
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

/// Why the work makes no progress, if that is known.
fn cause_of_delay(
    CommittedTables { halt, is_running, .. }: &CommittedTables,
    unfinished: &[(&String, &TableProgress)],
    is_overdue: bool,
) -> Option<String> {
    let deferred = unfinished.iter().find_map(|(_, work)| work.deferred.as_ref());
    if let Some(halt) = halt.as_ref().filter(|_| *is_running != Some(true)) {
        let code = &halt.code;
        Some(format!(
            "the connector has halted with {code}, so this waits until it is started again"
        ))
    } else if *is_running == Some(false) {
        Some("the connector is not running, so this waits until it is started".into())
    } else if unfinished.iter().any(|(_, work)| work.is_paused) {
        Some("a signal has paused the snapshot, so this waits for resume-snapshot".into())
    } else if let Some(cause) = deferred {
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

//! `rowcast snapshot` and `rowcast resync`. They leave a signal, since only the owner may write.

use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_sink::{Cluster, Reader, Signal, Stored};

use crate::cli::Request;
use crate::config::Config;
use crate::failure::Failure;
use crate::halt::Code;
use crate::progress::Meter;
use crate::{planning, servers};

/// How often a wait looks whether the connector runs.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// How often a wait says again why nothing is copied.
const REMINDER: Duration = Duration::from_secs(30);
/// A connector that is started again just now gets this long to show that it is past its halt.
const RESTART_TIME: Duration = Duration::from_secs(8);

pub fn run(
    config: &Config,
    request: &Request,
    resync: bool,
    filter: Option<String>,
) -> Result<(), Failure> {
    let mut mysql = servers::connect_mysql(config)?;
    let name = servers::find_table(config, &mut mysql, &request.table)?;
    let described = servers::describe(&mut mysql, &name)?;
    let expected = mysql.estimate_rows(&name)?;
    if let Some(filter) = &filter {
        if described.table.key.is_empty() {
            return Err(Failure::refused(format!(
                "{name} has no key, so readers could not tell which rows a part replaces. Fix: copy all of it"
            )));
        }
        let refused = |error| Failure::refused(format!("the filter on {name} is refused: {error}"));
        mysql.check_filter(&name, filter).map_err(refused)?;
    }
    if resync {
        let (plan, captured) = (
            planning::present(config, &described, None)?,
            servers::captured_tables(config, &mut mysql)?,
        );
        planning::mirror(config, &plan, &captured)?.map_err(|reason| {
            Failure::refused(format!("{name} cannot be resynced: {reason}. `rowcast snapshot` copies it, and deletes nothing"))
        })?;
    }
    drop(mysql);

    let (cluster, reader) = super::connect_kafka(config)?;
    config.store.create_topics(&cluster, &config.new_topics.default)?;
    let signal =
        Signal { database: name.database.clone(), table: name.table.clone(), resync, filter };
    let offset = config.store.send_signal(&cluster, &signal)?;
    tracing::info!("the connector is asked to copy {name}, and does so whenever it runs");
    if !request.wait {
        return Ok(());
    }
    let stored = follow(config, (&cluster, &reader), &name, offset, expected)?;
    let Some(state) = stored.tables.get(&name).filter(|state| !state.copy_failed) else {
        return Err(Failure::refused(format!(
            "the copy of {name} was given up, and the connector's log says why"
        )));
    };
    match &state.needs_resync {
        Some(reason) if resync => {
            Err(Failure::refused(format!("{name} still needs_resync: {reason}")))
        }
        _ => {
            tracing::info!("copied {name}");
            Ok(())
        }
    }
}

/// Returns what is stored once the signal at `offset` has been served.
fn follow(
    config: &Config,
    (cluster, reader): (&Cluster, &Reader),
    name: &TableName,
    offset: i64,
    expected: u64,
) -> Result<Stored, Failure> {
    let (mut stored, end) = config.store.load(cluster, reader)?;
    reader.follow(&config.store.offsets_topic, [(0, end)])?;
    let (mut meter, mut counted) = (Meter::new(name.to_string(), 0, expected), 0);
    let (began, mut has_earlier_halt) = (Instant::now(), stored.halt.is_some());
    let (mut next_look, mut next_reminder, mut is_absent) = (began, began, false);
    let mut last_reason = None;
    loop {
        if Instant::now() >= next_look {
            next_look = Instant::now() + LOOK_INTERVAL;
            // An account that may not describe the group cannot tell.
            let runs = config.store.seems_to_run(cluster).ok();
            is_absent = runs != Some(true);
            let is_overdue = began.elapsed() > REMINDER && !has_taken_up(&stored, offset);
            let reason = delay(&stored, name, runs).or_else(|| {
                is_overdue.then(|| {
                    "the connector has not taken the request up yet, and its log may say why".into()
                })
            });
            if reason != last_reason || Instant::now() >= next_reminder {
                next_reminder = Instant::now() + REMINDER;
                reason.iter().for_each(|reason| tracing::warn!("{reason}"));
                last_reason = reason;
            }
        }
        has_earlier_halt &= stored.halt.is_some();
        if let Some(halt) = &stored.halt
            && (!has_earlier_halt || is_absent && began.elapsed() > RESTART_TIME)
        {
            let cause = "the connector has halted, and its log says where. The request is stored, and \
                the copy goes on when the connector runs again";
            return Err(Failure::halted(Code::named(&halt.code), cause));
        }
        if has_taken_up(&stored, offset) {
            let Some(copy) = stored.tables.get(name).and_then(|state| state.copy.as_ref()) else {
                return Ok(stored);
            };
            meter.advance(copy.rows.saturating_sub(counted) as usize);
            counted = counted.max(copy.rows);
        }
        reader.poll(Duration::from_millis(200), |record| stored.absorb(&record))?;
    }
}

/// A transaction's checkpoint follows its tables' states, so they then show the signal's copy.
fn has_taken_up(stored: &Stored, offset: i64) -> bool {
    stored.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.next_signal > offset)
}

/// Why the copy does not move, if that is known.
fn delay(stored: &Stored, name: &TableName, runs: Option<bool>) -> Option<String> {
    let copy = stored.tables.get(name).and_then(|state| state.copy.as_ref());
    match (&stored.halt, runs) {
        (Some(halt), Some(false) | None) => Some(format!(
            "the connector has halted with {}, so nothing is copied until it is started again",
            halt.code
        )),
        (_, Some(false)) => {
            Some("the connector is not running, so this waits until it is started".into())
        }
        _ if copy.is_some_and(|copy| copy.paused) => {
            Some("a signal has paused the copy, so this waits for resume-snapshot".into())
        }
        _ => copy?.deferred.as_ref().map(|cause| format!("the copy is put off: {cause}")),
    }
}

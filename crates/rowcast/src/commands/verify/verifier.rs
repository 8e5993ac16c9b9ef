//! Compares all the tables in one round, and repeats the round for those that it could not judge.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_decoder::GtidSet;
use rowcast_engine::failure::Failure;
use rowcast_engine::position::Position;

use super::changes;
use super::suspects::Suspects;
use super::table_reader::{Outcome, TableReader};

/// How often a table is read, if DDL keeps coming in between.
const ATTEMPTS: usize = 4;
/// How long a running connector gets to pass such DDL, before the next attempt.
const ATTEMPT_INTERVAL: Duration = Duration::from_secs(1);
/// How long a running connector gets to publish changes that kept every row from being compared.
const CATCH_UP_TIME: Duration = Duration::from_secs(30);

/// A table that has no result yet.
struct Unjudged<'n> {
    name: &'n TableName,
    attempts_left: usize,
    /// Whether the connector has caught up since all of the table's rows were found pending.
    has_waited: bool,
}

pub async fn verify<'n>(
    reader: &mut TableReader<'_>,
    names: &'n BTreeSet<TableName>,
) -> Result<BTreeMap<&'n TableName, Outcome>, Failure> {
    let unjudged = |name| Unjudged { name, attempts_left: ATTEMPTS, has_waited: false };
    let (mut tables, mut results) = (Vec::from_iter(names.iter().map(unjudged)), BTreeMap::new());
    while !tables.is_empty() {
        let executed = reader.mysql.state()?.executed;
        let outcomes = compare(reader, &tables).await?;
        let mut behind = Vec::new();
        for (table, outcome) in std::mem::take(&mut tables).into_iter().zip(outcomes) {
            let Some(mut outcome) = outcome else {
                tables.push(table.after_ddl()?);
                continue;
            };
            // Rows that are still pending after the wait have changed during this run.
            outcome.is_behind = outcome.tally.is_all_pending() && !table.has_waited;
            behind.extend(outcome.is_behind.then_some(Unjudged { has_waited: true, ..table }));
            results.insert(table.name, outcome);
        }
        if !tables.is_empty() {
            thread::sleep(ATTEMPT_INTERVAL);
        }
        if !behind.is_empty() && wait_for_checkpoint(reader, &executed)? {
            tables.append(&mut behind);
        }
    }
    Ok(results)
}

impl Unjudged<'_> {
    fn after_ddl(self) -> Result<Self, Failure> {
        match self.attempts_left - 1 {
            0 => Err(Failure::refused(format!(
                "{} was redefined or emptied after the connector's checkpoint. Fix: let the connector catch up, and verify again",
                self.name
            ))),
            attempts_left => Ok(Self { attempts_left, ..self }),
        }
    }
}

/// Gives an outcome for each table, or `None` if its rows changed meanwhile with no row events.
async fn compare(
    reader: &mut TableReader<'_>,
    tables: &[Unjudged<'_>],
) -> Result<Vec<Option<Outcome>>, Failure> {
    let mut suspects = Suspects::new(reader.context.io.sort_file());
    let (mut outcomes, mut stretches, mut last_state) = (Vec::new(), Vec::new(), None);
    for numbered in tables.iter().map(|table| table.name).enumerate() {
        let state = reader.recent_state(last_state)?;
        let (outcome, stretch) = reader.read(numbered, &state, &mut suspects).await?.unzip();
        outcomes.push(outcome);
        stretches.extend(stretch.flatten());
        last_state = Some(state);
    }
    changes::read(reader.context, &reader.mysql.state()?, &mut stretches, &mut suspects).await?;
    for stretch in stretches.iter().filter(|stretch| stretch.has_unknown_changes) {
        outcomes.get_mut(stretch.number).map(Option::take);
    }
    let judged = suspects.finish(|number, suspect, has_changed| {
        if let Some(Some(outcome)) = outcomes.get_mut(number) {
            outcome.tally.judge(suspect, has_changed);
        }
    });
    judged.map(|()| outcomes).map_err(Failure::spool)
}

/// Returns whether the checkpoint came to cover these transactions in time.
fn wait_for_checkpoint(reader: &TableReader<'_>, wanted: &GtidSet) -> Result<bool, Failure> {
    let (config, kafka, began) = (reader.context.config, &reader.kafka, Instant::now());
    loop {
        let position = kafka.load_state(config)?.checkpoint.map(Position::of).transpose()?;
        if position.is_some_and(|position| position.done().contains_all(wanted)) {
            return Ok(true);
        }
        if began.elapsed() > CATCH_UP_TIME || !config.store.seems_to_run(&kafka.cluster)? {
            return Ok(false);
        }
        thread::sleep(Duration::from_millis(500));
    }
}

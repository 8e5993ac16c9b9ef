//! Compares all the tables in one round, and repeats the round for those that it could not judge.
//!
//! A cascade changes rows with no row events. So if one may have reached a table, a row counts as a
//! difference only if it differs in several rounds, between which the connector has caught up.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::TransactionSet;
use rowcast_engine::position::Position;
use rowcast_engine::state::{Cascade, Checkpoint};

use super::changes;
use super::suspects::Suspects;
use super::table_reader::{Outcome, TableReader};

/// How often a table is read, if DDL keeps coming in between.
const ATTEMPTS: usize = 4;
/// In how many rounds a row must differ, while cascades keep coming.
const CONFIRMATIONS: usize = 4;
/// How long a running connector gets to pass such DDL, before the next attempt.
const ATTEMPT_INTERVAL: Duration = Duration::from_secs(1);
/// How long a running connector gets to publish changes that kept every row from being compared.
const CATCH_UP_TIME: Duration = Duration::from_secs(30);

/// A table that has no result yet.
struct Unjudged<'n> {
    name: &'n TableName,
    /// It stays the same from round to round.
    number: usize,
    attempts_left: usize,
    /// How many rounds in a row have found differences that a cascade may explain.
    unconfirmed_rounds: usize,
    /// Whether the connector has caught up since all of the table's rows were found pending.
    has_waited: bool,
}

pub async fn verify<'n>(
    reader: &mut TableReader<'_>,
    names: &'n BTreeSet<TableName>,
) -> Result<BTreeMap<&'n TableName, Outcome>, Failure> {
    let unjudged = |(number, name)| Unjudged {
        name,
        number,
        attempts_left: ATTEMPTS,
        unconfirmed_rounds: 0,
        has_waited: false,
    };
    let mut tables = Vec::from_iter(names.iter().enumerate().map(unjudged));
    let (mut results, mut suspects) =
        (BTreeMap::new(), Suspects::new(reader.context.io.sort_file()));
    while !tables.is_empty() {
        let executed = reader.mysql.state()?.visible();
        let mut outcomes = compare(reader, &tables, &mut suspects).await?;
        let (mut behind, mut unconfirmed) = (Vec::new(), Vec::new());
        for table in std::mem::take(&mut tables) {
            let Some(mut outcome) = outcomes.remove(&table.number) else {
                tables.push(table.after_ddl()?);
                continue;
            };
            let unconfirmed_rounds = table.unconfirmed_rounds + 1;
            if outcome.is_unconfirmed && unconfirmed_rounds < CONFIRMATIONS {
                unconfirmed.push(Unjudged { unconfirmed_rounds, ..table });
                continue;
            }
            // Rows that are still pending after the wait have changed during this run.
            outcome.is_behind = outcome.tally.is_all_pending() && !table.has_waited;
            let again = Unjudged { has_waited: true, unconfirmed_rounds: 0, ..table };
            behind.extend(outcome.is_behind.then_some(again));
            results.insert(table.name, outcome);
        }
        if let Some(Unjudged { name, .. }) = unconfirmed.first() {
            let logged = reader.mysql.state()?.logged();
            if !wait_for_checkpoint(reader, &logged)? {
                return Err(Failure::refused(format!(
                    "{name} differs from its topic, but a cascade that the connector has yet to publish may be the cause. \
                     Fix: let the connector catch up, and verify again"
                )));
            }
        }
        if !tables.is_empty() {
            thread::sleep(ATTEMPT_INTERVAL);
        }
        if !behind.is_empty() && wait_for_checkpoint(reader, &executed)? {
            tables.append(&mut behind);
        }
        tables.append(&mut unconfirmed);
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
            attempts_left => Ok(Self { attempts_left, unconfirmed_rounds: 0, ..self }),
        }
    }
}

/// Gives an outcome for each table by its number, unless its rows changed meanwhile by DDL.
/// `earlier` has the unconfirmed differences of the last round, and gets those of this one.
async fn compare(
    reader: &mut TableReader<'_>,
    tables: &[Unjudged<'_>],
    earlier: &mut Suspects,
) -> Result<BTreeMap<usize, Outcome>, Failure> {
    let mut suspects = std::mem::replace(earlier, Suspects::new(reader.context.io.sort_file()));
    let (mut outcomes, mut stretches, mut last_state) = (BTreeMap::new(), Vec::new(), None);
    let mut definitions = None;
    for &Unjudged { number, name, .. } in tables {
        let state = reader.recent_state(last_state).await?;
        if let Some((outcome, stretch)) = reader.read((number, name), &state, &mut suspects).await?
        {
            outcomes.insert(number, outcome);
            if stretches.is_empty() && stretch.as_ref().is_some_and(|it| it.start.has_definitions) {
                definitions = Some(state.stored.definitions.clone());
            }
            stretches.extend(stretch);
        }
        last_state = Some(state);
    }
    let server = reader.mysql.state()?;
    changes::read(
        reader.context,
        &server,
        &reader.keys,
        (&mut stretches, definitions.as_ref()),
        &mut suspects,
    )
    .await?;
    for stretch in &stretches {
        if stretch.has_unknown_changes {
            outcomes.remove(&stretch.number);
        } else if let Some(outcome) = outcomes.get_mut(&stretch.number) {
            outcome.may_have_cascaded |= stretch.may_have_cascaded;
        }
    }
    let repeated = tables.iter().filter(|it| it.unconfirmed_rounds > 0).map(|it| it.number);
    let repeated = BTreeSet::from_iter(repeated);
    let judged = suspects.finish(earlier, |number, suspect, background| {
        let Some(outcome) = outcomes.get_mut(&number) else { return false };
        let is_new = repeated.contains(&number) && !background.has_differed;
        let has_changed = background.has_changed || outcome.may_have_cascaded && is_new;
        let is_unconfirmed = outcome.tally.judge(suspect, has_changed) && outcome.may_have_cascaded;
        outcome.is_unconfirmed |= is_unconfirmed;
        is_unconfirmed
    });
    judged.map(|()| outcomes).map_err(Failure::spool)
}

/// Whether these transactions are published, with all that they have cascaded.
fn covers(checkpoint: Checkpoint, wanted: &TransactionSet) -> Result<bool, Failure> {
    let is_later = |Cascade { source, .. }: &Cascade| {
        source
            .as_ref()
            .and_then(|(event, _)| event.transaction())
            .is_some_and(|id| !wanted.contains(&id))
    };
    let are_later = checkpoint.cascades.iter().flatten().flat_map(|it| &it.cascades).all(is_later);
    Ok(are_later && Position::of(checkpoint)?.done().covers(wanted))
}

/// Returns whether the checkpoint came to cover these transactions in time.
fn wait_for_checkpoint(reader: &TableReader<'_>, wanted: &TransactionSet) -> Result<bool, Failure> {
    let (config, kafka, began) = (reader.context.config, &reader.kafka, Instant::now());
    loop {
        if let Some(checkpoint) = kafka.load_state(config)?.checkpoint
            && covers(checkpoint, wanted)?
        {
            return Ok(true);
        }
        if began.elapsed() > CATCH_UP_TIME || !config.store.seems_to_run(&kafka.cluster)? {
            return Ok(false);
        }
        thread::sleep(Duration::from_millis(500));
    }
}

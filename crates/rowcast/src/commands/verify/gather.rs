//! Reads one table's topic, rows and recent changes into a tally, and judges it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_decoder::GtidSet;
use rowcast_sink::{Cluster, Digests, Reader, Span, Stored};
use rowcast_source::Mysql;

use super::changes;
use super::old_keys::{self, KeySchemas};
use super::tally::{Counts, DifferingKey, Doubts, Sighting, Tally};
use crate::commands::rows;
use crate::config::Config;
use crate::failure::Failure;
use crate::planning;
use crate::progress::Meter;
use crate::servers;
use crate::task::Position;

/// An older checkpoint is as sound as a new one, and only leaves more rows pending.
const CHECKPOINT_AGE: Duration = Duration::from_secs(5);
/// How long a running connector is given to pass changes that keep every row from being compared.
const CATCH_UP_WAIT: Duration = Duration::from_secs(30);

pub struct Sources<'a> {
    config: &'a Config,
    mysql: Mysql,
    cluster: Cluster,
    reader: Reader,
    captured: BTreeSet<TableName>,
    stored: Stored,
    /// When `stored` was read, if it is still of use.
    loaded: Option<Instant>,
}

pub struct Gathered {
    pub topic: String,
    pub counts: Counts,
    pub keys: Vec<DifferingKey>,
    /// Whether no row was compared, since the connector has yet to pass changes to all of them.
    pub is_behind: bool,
    pub doubts: Doubts,
    pub needs_resync: Option<String>,
}

impl<'a> Sources<'a> {
    pub fn new(
        config: &'a Config,
        mysql: Mysql,
        (cluster, reader): (Cluster, Reader),
        captured: BTreeSet<TableName>,
    ) -> Self {
        Self { config, mysql, cluster, reader, captured, stored: Stored::default(), loaded: None }
    }

    /// `None` if the table was redefined or emptied meanwhile, which no row event shows.
    pub fn gather(&mut self, name: &TableName) -> Result<Option<Gathered>, Failure> {
        let executed = self.mysql.state()?.executed;
        match self.compare(name)? {
            Some(gathered) if gathered.counts.compared == 0 && gathered.counts.pending > 0 => {
                match self.await_checkpoint(&executed)? {
                    // Rows that are pending even then have changed during the run.
                    true => self.compare(name),
                    false => Ok(Some(Gathered { is_behind: true, ..gathered })),
                }
            }
            gathered => Ok(gathered),
        }
    }

    /// Says whether the checkpoint has come to cover these transactions.
    fn await_checkpoint(&mut self, wanted: &GtidSet) -> Result<bool, Failure> {
        let (store, start) = (&self.config.store, Instant::now());
        self.loaded = None;
        loop {
            let checkpoint = store.load(&self.cluster, &self.reader)?.0.checkpoint;
            if checkpoint
                .map(Position::of)
                .transpose()?
                .is_some_and(|it| it.done.contains_all(wanted))
            {
                return Ok(true);
            }
            if start.elapsed() > CATCH_UP_WAIT || !store.seems_to_run(&self.cluster)? {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    fn compare(&mut self, name: &TableName) -> Result<Option<Gathered>, Failure> {
        let loaded = match self.loaded.take().filter(|loaded| loaded.elapsed() < CHECKPOINT_AGE) {
            Some(loaded) => loaded,
            None => {
                (self.stored, _) = self.config.store.load(&self.cluster, &self.reader)?;
                Instant::now()
            }
        };
        let described = servers::describe(&mut self.mysql, name)?;
        let checkpoint = self.stored.checkpoint.clone();
        let position = Position::of(checkpoint.ok_or_else(|| {
            Failure::refused("the connector has no checkpoint. Fix: run it first")
        })?)?;
        let state = self.stored.tables.get(name).cloned().unwrap_or_default();
        let plan = planning::present(self.config, &described, Some(&state))?;
        let topic = planning::mirror(self.config, &plan, &self.captured)?
            .map_err(|reason| Failure::refused(format!("{name} cannot be verified: {reason}")))?
            .to_owned();
        let (mut digests, spans) = (Digests::new(&plan)?, self.cluster.spans(&topic)?);
        let is_being_copied =
            state.copy.is_some() || !plan.is_keyed() && self.has_begun_copy(name, &position)?;
        let format = &self.config.rules.format;
        let mut schemas = KeySchemas::new(format);
        let (mut tally, is_whole) =
            self.read_topic((&topic, plan.is_keyed()), &spans, (&mut digests, &mut schemas))?;
        let deleted_by_old_key = match schemas.are_several && plan.is_keyed() {
            true => {
                old_keys::count_deleted_rows(format, &self.reader, (&topic, &spans), &mut digests)?
            }
            false => 0,
        };

        let mut digester = digests.of_rows(plan)?;
        let fence =
            rows::read(self.config, &mut self.mysql, (&described, position.done.clone()), |row| {
                let Some((key, digest)) = digester.row(row)? else { return Ok(()) };
                tally.see(Sighting::InTable, key, digest).map_err(Failure::spool)
            })?;
        let Some(fence) = fence else {
            return Ok(None);
        };
        let watch = changes::Watch {
            config: self.config,
            table: &described.table,
            digests: &digests,
            state: &state,
        };
        if !watch.note_changes(&self.mysql.state()?, &position, fence, &mut tally)? {
            std::thread::sleep(Duration::from_secs(1));
            return Ok(None);
        }
        self.loaded = Some(loaded);
        let doubts = Doubts { start_deleted: !is_whole, is_being_copied };
        let key_partitions = self.stored.topics.get(&topic).and_then(|state| state.partitions);
        let (counts, keys) = tally.judge(doubts, key_partitions).map_err(Failure::spool)?;
        let (counts, needs_resync) = (Counts { deleted_by_old_key, ..counts }, state.needs_resync);
        Ok(Some(Gathered { topic, counts, keys, is_behind: false, doubts, needs_resync }))
    }

    /// Whether a copy may have begun since `position`. A keyless table's starts by emptying its topic.
    fn has_begun_copy(&self, name: &TableName, position: &Position) -> Result<bool, Failure> {
        let (now, _) = self.config.store.load(&self.cluster, &self.reader)?;
        Ok(now.tables.get(name).is_some_and(|state| state.copy.is_some())
            || now.checkpoint.is_none_or(|now| {
                (now.next_signal, &now.next_topic_signal)
                    != (position.next_signal, &position.next_topic_signal)
            }))
    }

    /// Also says whether the topic has all the records that count.
    fn read_topic(
        &self,
        (topic, is_keyed): (&str, bool),
        spans: &[Span],
        (digests, schemas): (&mut Digests, &mut KeySchemas<'_>),
    ) -> Result<(Tally, bool), Failure> {
        let mut tally = Tally::new().map_err(Failure::spool)?;
        let mut is_whole = spans.iter().all(|span| span.start == 0);
        let expected = spans.iter().map(|span| (span.end - span.start).unsigned_abs()).sum();
        let mut meter = Meter::new(format!("reading {topic}"), 0, expected);
        self.reader.read(topic, spans, |record| {
            meter.advance(1);
            let entry = record.value.map(|value| digests.entry(value)).transpose()?;
            let (before, after) = entry.map_or((None, None), |entry| (entry.before, entry.after));
            let (written, removed) =
                (Sighting::Written(record.partition), Sighting::Removed(record.partition));
            record.key.into_iter().for_each(|key| schemas.see(key));
            let seen = match (record.key, after) {
                (Some(key), Some(digest)) if is_keyed => tally.see(written, key, digest),
                (Some(key), None) if is_keyed => tally.see(removed, key, 0),
                (None, None) if before.is_none() && record.value.is_some() => {
                    is_whole = true;
                    Tally::new().map(|empty| tally = empty)
                }
                // On a table that has gained a key, such rows that remain count as extra.
                _ => [(removed, before), (written, after)].into_iter().try_for_each(
                    |(sighting, digest)| digest.map_or(Ok(()), |it| tally.see(sighting, &[], it)),
                ),
            };
            seen.map_err(Failure::spool)
        })?;
        Ok((tally, is_whole))
    }
}

//! Reads one table's topic, rows and recent changes into a tally.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_sink::{Cluster, Digests, Reader, Span, Stored};
use rowcast_source::Mysql;

use super::changes;
use super::tally::{Doubts, Sighting, Tally};
use crate::commands::rows;
use crate::config::Config;
use crate::failure::Failure;
use crate::planning;
use crate::progress::Meter;
use crate::servers;
use crate::task::Position;

/// An older checkpoint is as sound as a new one, and only leaves more rows pending.
const CHECKPOINT_AGE: Duration = Duration::from_secs(5);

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
    pub tally: Tally,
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
        let (mut tally, is_whole) =
            self.read_topic((&topic, plan.is_keyed()), &spans, &mut digests)?;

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
        Ok(Some(Gathered { topic, tally, doubts, needs_resync: state.needs_resync }))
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
        digests: &mut Digests,
    ) -> Result<(Tally, bool), Failure> {
        let mut tally = Tally::new().map_err(Failure::spool)?;
        let mut is_whole = spans.iter().all(|span| span.start == 0);
        let expected = spans.iter().map(|span| (span.end - span.start).unsigned_abs()).sum();
        let mut meter = Meter::new(format!("reading {topic}"), 0, expected);
        self.reader.read(topic, spans, |record| {
            meter.advance(1);
            let entry = record.value.map(|value| digests.entry(value)).transpose()?;
            let (before, after) = entry.map_or((None, None), |entry| (entry.before, entry.after));
            let seen = match (record.key, after) {
                (Some(key), Some(digest)) if is_keyed => tally.see(Sighting::Written, key, digest),
                (Some(key), None) if is_keyed => tally.see(Sighting::Removed, key, 0),
                (None, None) if before.is_none() && record.value.is_some() => {
                    is_whole = true;
                    Tally::new().map(|empty| tally = empty)
                }
                _ => [(Sighting::Removed, before), (Sighting::Written, after)]
                    .into_iter()
                    .filter(|_| !is_keyed)
                    .try_for_each(|(sighting, digest)| {
                        digest.map_or(Ok(()), |digest| tally.see(sighting, &[], digest))
                    }),
            };
            seen.map_err(Failure::spool)
        })?;
        Ok((tally, is_whole))
    }
}

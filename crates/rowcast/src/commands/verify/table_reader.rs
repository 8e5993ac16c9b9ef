//! Reads one table and its topic, and finds the rows that differ.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_engine::comparison::{
    Comparison, Fact, Identity, Observation, Place, TopicDigester, TopicRecord,
};
use rowcast_engine::failure::Failure;
use rowcast_engine::foreign_keys::ForeignKeys;
use rowcast_engine::kafka::Span;
use rowcast_engine::mysql::{LogPosition, TableDescription};
use rowcast_engine::planning::{self, ComparableTopic};
use rowcast_engine::position::Position;
use rowcast_engine::state::{Checkpoint, StoredState, TableState};
use rowcast_records::decode::Digester;
use rowcast_source::Mysql;
use rowcast_worker::stop::Stop;

use super::changes::Stretch;
use super::counts::{Caveats, Tally};
use super::old_keys::{self, KeySchemas};
use super::suspects::Suspects;
use crate::commands::rows;
use crate::connections::Kafka;
use crate::context::Context;
use crate::progress::ProgressBar;
use crate::tables;

/// How long a loaded state is used for further tables. An older checkpoint is as sound as a newer
/// one, and only leaves more rows pending.
const MAX_STATE_AGE: Duration = Duration::from_secs(5);
/// The state of many tables takes long to load, so it may get this old for each of its tables.
const STATE_AGE_PER_TABLE: Duration = Duration::from_millis(5);

/// Reads one table after another, over the same connections.
pub struct TableReader<'a> {
    pub context: &'a Context<'a>,
    pub mysql: Mysql,
    pub kafka: Kafka,
    pub published: BTreeSet<TableName>,
    pub keys: ForeignKeys,
    /// Whether the keys of the rows that differ are wanted.
    pub keeps_keys: bool,
    pub stop: &'a Stop,
}

/// The connector's state, which several tables are compared with.
pub struct RecentState {
    pub stored: StoredState,
    /// The checkpoint, fitted to the server's `gtid_mode`.
    start: Option<Checkpoint>,
    expires: Instant,
}

/// The result for one table.
pub struct Outcome {
    pub topic: String,
    pub tally: Tally,
    pub state: TableState,
    pub publishes_deletes: bool,
    /// Whether no row was compared, because the connector has yet to publish changes to all of them.
    pub is_behind: bool,
    /// Whether a cascade may have changed rows that the topic did not show yet.
    pub may_have_cascaded: bool,
    /// Whether a row differs that such a cascade may explain.
    pub is_unconfirmed: bool,
}

impl TableReader<'_> {
    /// Returns `earlier` if it is still recent.
    pub async fn recent_state(
        &mut self,
        earlier: Option<RecentState>,
    ) -> Result<RecentState, Failure> {
        if let Some(state) = earlier.filter(|it| Instant::now() < it.expires) {
            return Ok(state);
        }
        let stored = self.kafka.load_state(self.context.config)?;
        let age = MAX_STATE_AGE.max(STATE_AGE_PER_TABLE * stored.tables.len() as u32);
        let expires = Instant::now() + age;
        let mut start = stored.checkpoint.clone().map(Position::of).transpose()?;
        if let Some(start) = &mut start {
            self.context.history(&self.mysql.state()?).align(start).await?;
        }
        Ok(RecentState { stored, start: start.as_ref().map(Position::checkpoint), expires })
    }

    /// Adds the rows that differ to the `suspects`, under the table's `number`. It also returns the
    /// stretch of the binlog that may explain them, if any may. It returns `None` if the table was
    /// redefined while it was read.
    pub async fn read(
        &mut self,
        (number, name): (usize, &TableName),
        RecentState { stored, start, .. }: &RecentState,
        suspects: &mut Suspects,
    ) -> Result<Option<(Outcome, Option<Stretch>)>, Failure> {
        let context = self.context;
        let description = tables::describe(&mut self.mysql, name)?;
        let no_checkpoint =
            || Failure::refused("the connector has no checkpoint. Fix: run it first");
        let start = Position::of(start.clone().ok_or_else(no_checkpoint)?)?;
        let state = stored.tables.get(name).cloned().unwrap_or_default();
        let plan = context.present_plan(&description, Some(&state)).await?;
        let topic = planning::comparable_topic(context.io, context.rules, &plan, &self.published)
            .await?
            .map_err(|reason| Failure::refused(format!("{name} cannot be verified: {reason}")))?;
        let (is_keyed, publishes_deletes) = (plan.is_keyed(), plan.publishes_deletes()?);
        let writers = planning::writers(context.rules, &plan, &self.published);
        let mut digester = TopicDigester {
            digests: planning::digests(context.io, &plan, writers, Some(&state)).await?,
            is_keyed,
            key_partitions: stored.topics.get(&topic.name).and_then(|topic| topic.partitions),
        };

        let (mut comparison, mut tally) =
            (Comparison::new(context.io.sort_file()), Tally::default());
        let spans = self.kafka.cluster.spans(&topic.name)?;
        tally.counts.deleted_by_old_key =
            self.read_topic(&topic, &spans, &mut digester, &mut comparison)?;
        let digests = digester.digests;
        let end = self.read_rows(&description, &start, digests.of_rows(plan), &mut comparison)?;
        let Some(end) = end else { return Ok(None) };

        tally.caveats = Caveats {
            start_deleted: spans.iter().any(|span| span.start > 0) && !comparison.has_truncation(),
            is_in_snapshot: has_snapshot(&state),
            is_shared: topic.is_shared,
        };
        let (mut rows, mut has_suspects) = (comparison.finish().map_err(Failure::spool)?, false);
        while let Some(row) = rows.next_row().map_err(Failure::spool)? {
            if let Some(suspect) = tally.add(row) {
                has_suspects = true;
                suspects.add(number, row.identity, suspect).map_err(Failure::spool)?;
            }
        }
        if has_suspects && !is_keyed {
            tally.caveats.is_in_snapshot |= self.may_have_begun_snapshot(name, &state, &start)?;
        }
        let needs_binlog = has_suspects && !start.done().covers(&self.mysql.state()?.logged());
        let stretch = needs_binlog.then(|| {
            let (table, state) = (name.clone(), state.clone());
            Stretch {
                table,
                number,
                start,
                end,
                state,
                digests,
                has_unknown_changes: false,
                may_have_cascaded: false,
            }
        });
        let above = self.keys.at_or_above(name);
        let mut owed = stored.checkpoint.iter().flat_map(|it| it.cascades.iter().flatten());
        let may_have_cascaded = owed.any(|it| {
            !it.cascades.is_empty() && above.contains(&TableName::new(&it.database, &it.table))
        });
        let outcome = Outcome {
            topic: topic.name,
            tally,
            state,
            publishes_deletes,
            is_behind: false,
            may_have_cascaded,
            is_unconfirmed: false,
        };
        Ok(Some((outcome, stretch)))
    }

    /// Returns the number of rows that a delete under an older key can follow.
    fn read_topic(
        &self,
        topic: &ComparableTopic,
        spans: &[Span],
        digester: &mut TopicDigester,
        comparison: &mut Comparison,
    ) -> Result<u64, Failure> {
        let (context, reader) = (self.context, &self.kafka.reader);
        let mut key_schemas = KeySchemas::new(&context.rules.format.key);
        let expected = spans.iter().map(|span| (span.end - span.start).unsigned_abs()).sum();
        let mut progress = ProgressBar::new(format!("reading {}", topic.name), 0, expected);
        reader.read(&topic.name, spans, |record| {
            self.stop.check()?;
            progress.advance(1);
            let place = Place { partition: record.partition, offset: record.offset };
            let record = TopicRecord { place, key: record.key, value: record.value };
            record.key.into_iter().for_each(|key| key_schemas.observe(key));
            let observations = context.with_registry(|| digester.observe(record))?;
            observations.into_iter().flatten().try_for_each(|observation| {
                let is_wanted = self.keeps_keys && observation.identity.is_keyed;
                let key = record.key.filter(|_| is_wanted).unwrap_or_default();
                comparison.observe(observation, key).map_err(Failure::spool)
            })
        })?;
        // On a shared topic, each table can have a key schema of its own.
        if !key_schemas.are_several() || !digester.is_keyed || topic.is_shared {
            return Ok(0);
        }
        old_keys::count_lost_rows(context, reader, &topic.name, spans, &mut digester.digests)
    }

    /// Returns what [`rows::read_all`] does.
    fn read_rows(
        &mut self,
        description: &TableDescription,
        checkpoint: &Position,
        mut digester: Digester,
        comparison: &mut Comparison,
    ) -> Result<Option<LogPosition>, Failure> {
        let Self { context, keeps_keys, stop, .. } = *self;
        let (visible, framing) = (checkpoint.done().clone(), digester.key_framing());
        rows::read_all(context.config, &mut self.mysql, description, visible, |row| {
            stop.check()?;
            let observed = context.with_registry(|| {
                Ok(digester.row(row)?.map(|(key, digest)| {
                    let fact = Fact::InTable { chunk: 0, digest: Some(digest) };
                    let observation =
                        Observation { identity: Identity::of(key, framing, digest), fact };
                    comparison.observe(observation, if keeps_keys { key } else { &[] })
                }))
            })?;
            observed.transpose().map(drop).map_err(Failure::spool)
        })
    }

    /// Whether a snapshot may have begun since the table had `state`. That matters for a keyless
    /// table, whose snapshot starts by emptying the topic.
    fn may_have_begun_snapshot(
        &self,
        name: &TableName,
        state: &TableState,
        checkpoint: &Position,
    ) -> Result<bool, Failure> {
        let latest = self.kafka.load_state(self.context.config)?;
        let has_read_signals = latest.checkpoint.is_none_or(|latest| {
            latest.next_signal != checkpoint.next_signal
                || latest.next_topic_signal != checkpoint.next_topic_signal
        });
        // A resync that has repaired rows may have done so by a snapshot.
        let repair =
            |state: &TableState| state.repair.last_resync.filter(|it| !it.repaired.is_empty());
        let has_begun = |latest: &TableState| {
            has_snapshot(latest) || repair(latest).is_some_and(|it| Some(it) != repair(state))
        };
        Ok(has_read_signals || latest.tables.get(name).is_some_and(has_begun))
    }
}

/// A resync is no snapshot here. It publishes only differences, so it excuses none.
fn has_snapshot(state: &TableState) -> bool {
    state.phase.snapshot().is_some() && !state.phase.is_resyncing()
}

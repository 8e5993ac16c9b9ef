//! Reads one table's topic, its rows and its recent changes, and compares them.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_decoder::GtidSet;
use rowcast_engine::failure::Failure;
use rowcast_engine::kafka::Span;
use rowcast_engine::planning;
use rowcast_engine::position::Position;
use rowcast_engine::state::{StoredState, TableState};
use rowcast_records::decode::Digests;
use rowcast_source::Mysql;

use super::changes::{ChangeReader, observe_row};
use super::comparison::{Caveats, Comparison, Counts, DifferingKey, Observation};
use super::old_keys::{self, KeySchemas};
use crate::commands::rows;
use crate::connections::Kafka;
use crate::context::Context;
use crate::progress::ProgressBar;
use crate::tables;

/// How often a table is read, if DDL keeps coming in between.
const ATTEMPTS: usize = 4;
/// How long a loaded state is used for further tables. An older checkpoint is as sound as a newer
/// one, and only leaves more rows pending.
const MAX_STATE_AGE: Duration = Duration::from_secs(5);
/// How long a running connector gets to publish changes that kept every row from being compared.
const CATCH_UP_TIME: Duration = Duration::from_secs(30);

/// Verifies one table after another, over the same connections.
pub struct Verifier<'a> {
    context: &'a Context<'a>,
    mysql: Mysql,
    kafka: Kafka,
    published: BTreeSet<TableName>,
    /// The state that the last table was compared under, if that comparison came to its end.
    last_state: Option<LoadedState>,
}

struct LoadedState {
    stored: StoredState,
    loaded_at: Instant,
}

/// The result for one table.
pub struct Outcome {
    pub topic: String,
    pub counts: Counts,
    pub keys: Vec<DifferingKey>,
    /// Whether no row was compared, because the connector has yet to publish changes to all of them.
    pub is_behind: bool,
    pub caveats: Caveats,
    pub needs_resync: Option<String>,
}

/// What a read of a topic has found.
struct TopicContent {
    comparison: Comparison,
    /// Whether the topic still has every record that counts towards its present rows.
    is_complete: bool,
    has_several_key_schemas: bool,
}

impl<'a> Verifier<'a> {
    pub fn new(
        context: &'a Context<'a>,
        mysql: Mysql,
        kafka: Kafka,
        published: BTreeSet<TableName>,
    ) -> Self {
        Self { context, mysql, kafka, published, last_state: None }
    }

    pub async fn verify(&mut self, name: &TableName) -> Result<Outcome, Failure> {
        for _ in 0..ATTEMPTS {
            if let Some(outcome) = self.compare_when_caught_up(name).await? {
                return Ok(outcome);
            }
        }
        Err(Failure::refused(format!(
            "{name} was redefined or emptied after the connector's checkpoint. Fix: let the connector catch up, and verify again"
        )))
    }

    /// Like [`Self::compare`]. If every row was pending, it waits for the connector and compares again.
    async fn compare_when_caught_up(
        &mut self,
        name: &TableName,
    ) -> Result<Option<Outcome>, Failure> {
        let executed = self.mysql.state()?.executed;
        let Some(outcome) = self.compare(name).await? else { return Ok(None) };
        if outcome.counts.compared > 0 || outcome.counts.pending == 0 {
            Ok(Some(outcome))
        } else if self.wait_for_checkpoint(&executed)? {
            // Rows that are still pending now have changed during this run.
            self.compare(name).await
        } else {
            Ok(Some(Outcome { is_behind: true, ..outcome }))
        }
    }

    /// Returns whether the checkpoint came to cover these transactions in time.
    fn wait_for_checkpoint(&mut self, wanted: &GtidSet) -> Result<bool, Failure> {
        let (config, began) = (self.context.config, Instant::now());
        self.last_state = None;
        loop {
            let checkpoint = self.kafka.load_state(config)?.checkpoint;
            let position = checkpoint.map(Position::of).transpose()?;
            if position.is_some_and(|position| position.done().contains_all(wanted)) {
                return Ok(true);
            }
            if began.elapsed() > CATCH_UP_TIME || !config.store.seems_to_run(&self.kafka.cluster)? {
                return Ok(false);
            }
            thread::sleep(Duration::from_millis(500));
        }
    }

    /// Returns `None` if the table was redefined or emptied meanwhile, which no row event shows.
    async fn compare(&mut self, name: &TableName) -> Result<Option<Outcome>, Failure> {
        let recent = self.last_state.take().filter(|it| it.loaded_at.elapsed() < MAX_STATE_AGE);
        let state = match recent {
            Some(state) => state,
            None => LoadedState {
                stored: self.kafka.load_state(self.context.config)?,
                loaded_at: Instant::now(),
            },
        };
        let outcome = self.compare_under(&state.stored, name).await?;
        self.last_state = outcome.is_some().then_some(state);
        Ok(outcome)
    }

    async fn compare_under(
        &mut self,
        stored: &StoredState,
        name: &TableName,
    ) -> Result<Option<Outcome>, Failure> {
        let context = self.context;
        let description = tables::describe(&mut self.mysql, name)?;
        let no_checkpoint =
            || Failure::refused("the connector has no checkpoint. Fix: run it first");
        let checkpoint = Position::of(stored.checkpoint.clone().ok_or_else(no_checkpoint)?)?;
        let state = stored.tables.get(name).cloned().unwrap_or_default();
        let plan = context.present_plan(&description, Some(&state)).await?;
        let topic = planning::comparable_topic(context.io, context.rules, &plan, &self.published)
            .await?
            .map_err(|reason| Failure::refused(format!("{name} cannot be verified: {reason}")))?
            .to_owned();

        let mut digests = context.with_registry(|| Digests::new(&plan))?;
        let spans = self.kafka.cluster.spans(&topic)?;
        let is_in_snapshot = has_snapshot(&state)
            || !plan.is_keyed() && self.may_have_begun_snapshot(name, &checkpoint)?;
        let TopicContent { mut comparison, is_complete, has_several_key_schemas } =
            self.read_topic(&topic, &spans, plan.is_keyed(), &mut digests)?;
        let mut deleted_by_old_key = 0;
        if has_several_key_schemas && plan.is_keyed() {
            let reader = &self.kafka.reader;
            deleted_by_old_key =
                old_keys::count_lost_rows(context, reader, &topic, &spans, &mut digests)?;
        }

        let mut digester = digests.of_rows(plan);
        context.with_registry(|| digester.prepare())?;
        let visible = checkpoint.done().clone();
        let end = rows::read_all(context.config, &mut self.mysql, &description, visible, |row| {
            observe_row(context, &mut digester, &mut comparison, Observation::InTable, row)
        })?;
        let Some(end) = end else { return Ok(None) };

        let changes = ChangeReader::new(context, name, &state, &digests, &mut comparison);
        if !changes.read(&self.mysql.state()?, &checkpoint, end).await? {
            // Before the next attempt, the connector gets a moment to pass the statement.
            thread::sleep(Duration::from_secs(1));
            return Ok(None);
        }

        let caveats = Caveats { start_deleted: !is_complete, is_in_snapshot };
        let key_partitions = stored.topics.get(&topic).and_then(|topic| topic.partitions);
        let (counts, keys) = comparison.finish(caveats, key_partitions).map_err(Failure::spool)?;
        Ok(Some(Outcome {
            topic,
            counts: Counts { deleted_by_old_key, ..counts },
            keys,
            is_behind: false,
            caveats,
            needs_resync: state.phase.flag().map(String::from),
        }))
    }

    /// Whether a snapshot may have begun since `checkpoint`. That matters for a keyless table, whose
    /// snapshot starts by emptying the topic.
    fn may_have_begun_snapshot(
        &self,
        name: &TableName,
        checkpoint: &Position,
    ) -> Result<bool, Failure> {
        let latest = self.kafka.load_state(self.context.config)?;
        let has_read_signals = latest.checkpoint.is_none_or(|latest| {
            latest.next_signal != checkpoint.next_signal
                || latest.next_topic_signal != checkpoint.next_topic_signal
        });
        Ok(has_read_signals || latest.tables.get(name).is_some_and(has_snapshot))
    }

    fn read_topic(
        &self,
        topic: &str,
        spans: &[Span],
        is_keyed: bool,
        digests: &mut Digests,
    ) -> Result<TopicContent, Failure> {
        let mut comparison = Comparison::new().map_err(Failure::spool)?;
        let mut is_complete = spans.iter().all(|span| span.start == 0);
        let mut key_schemas = KeySchemas::new(&self.context.rules.format.key);
        let expected = spans.iter().map(|span| (span.end - span.start).unsigned_abs()).sum();
        let mut progress = ProgressBar::new(format!("reading {topic}"), 0, expected);
        self.kafka.reader.read(topic, spans, |record| {
            progress.advance(1);
            let entry = self
                .context
                .with_registry(|| record.value.map(|value| digests.entry(value)).transpose())?;
            let (before, after) = entry.map_or((None, None), |entry| (entry.before, entry.after));
            let written = Observation::Written(record.partition);
            let deleted = Observation::Deleted(record.partition);
            record.key.into_iter().for_each(|key| key_schemas.observe(key));
            let observed = match (record.key, after) {
                (Some(key), Some(digest)) if is_keyed => comparison.observe(written, key, digest),
                (Some(key), None) if is_keyed => comparison.observe(deleted, key, 0),
                // A truncation. No earlier record counts any more.
                (None, None) if before.is_none() && record.value.is_some() => {
                    is_complete = true;
                    Comparison::new().map(|empty| comparison = empty)
                }
                // A keyless change. If the table has since gained a key, its rows count as extra.
                _ => [(deleted, before), (written, after)].into_iter().try_for_each(
                    |(observation, digest)| {
                        digest.map_or(Ok(()), |digest| comparison.observe(observation, &[], digest))
                    },
                ),
            };
            observed.map_err(Failure::spool)
        })?;
        let has_several_key_schemas = key_schemas.are_several();
        Ok(TopicContent { comparison, is_complete, has_several_key_schemas })
    }
}

fn has_snapshot(state: &TableState) -> bool {
    state.phase.snapshot().is_some()
}

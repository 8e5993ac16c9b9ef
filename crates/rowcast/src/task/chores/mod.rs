//! What the loop looks into now and then, between transactions.

mod server_watch;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rowcast_sink::{Cluster, Isolation, Reader, Received, SinkError, Span, TopicSpec};
use rowcast_source::{Cascade, LogPosition, Mysql};

use self::server_watch::ServerWatch;
use super::pipeline::Pipeline;
use super::signals::Command;
use crate::failure::Failure;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);
const RETENTION_INTERVAL: Duration = Duration::from_secs(600);
const XA_INTERVAL: Duration = Duration::from_secs(5);

pub struct Chores<'a> {
    signals: &'a Reader,
    /// Of Debezium's signal topic.
    topic_signals: Option<Reader>,
    next_signals: Instant,
    next_heartbeat: Instant,
    next_xa: Instant,
    next_retention: Instant,
    /// Where the binlog ended when no older XA transaction was left prepared.
    xa_ended_by: Option<LogPosition>,
    warned: BTreeSet<Cascade>,
    server_watch: ServerWatch,
}

impl<'a> Chores<'a> {
    /// Takes up the signals that are waiting, since one may be the way on from a halt.
    pub fn begin(signals: &'a Reader, pipeline: &mut Pipeline<'_>) -> Result<Self, Failure> {
        let topic = &pipeline.config.store.signals_topic;
        let next = pipeline.output.position.next_signal;
        let spans = pipeline.config.store.signal_spans(pipeline.cluster, next)?;
        pipeline.output.position.next_signal =
            catch_up(signals, (topic, spans), next, |record| take_up(record, pipeline))?;
        let now = Instant::now();
        Ok(Self {
            signals,
            topic_signals: follow_topic_signals(pipeline)?,
            next_signals: now,
            next_heartbeat: now,
            next_xa: now,
            next_retention: now,
            xa_ended_by: None,
            warned: BTreeSet::new(),
            server_watch: ServerWatch::spawn(pipeline),
        })
    }

    pub fn are_due(&self, pipeline: &Pipeline<'_>) -> bool {
        pipeline.now >= self.next_signals || pipeline.has_new_foreign_keys
    }

    pub fn run(
        &mut self,
        pipeline: &mut Pipeline<'_>,
        reached: LogPosition,
    ) -> Result<(), Failure> {
        self.next_signals = pipeline.now + SIGNAL_INTERVAL;
        self.server_watch.poll(pipeline, reached)?;
        pipeline.cluster.attend();
        pipeline.output.outlet.publisher.attend();
        while self.signals.poll(Duration::ZERO, |record| take_up(&record, pipeline))? {
            pipeline.settle()?;
        }
        while let Some(reader) = &self.topic_signals
            && reader.poll(Duration::ZERO, |record| obey(&record, pipeline))?
        {
            pipeline.settle()?;
        }
        if !pipeline.config.heartbeat_interval.is_zero() && pipeline.now >= self.next_heartbeat {
            self.next_heartbeat = pipeline.now + pipeline.config.heartbeat_interval;
            beat(pipeline)?;
        }
        if std::mem::take(&mut pipeline.has_new_foreign_keys) {
            self.warn_of_cascades(pipeline)?;
        }
        if pipeline.now >= self.next_retention {
            self.next_retention = pipeline.now + RETENTION_INTERVAL;
            match Mysql::connect(&pipeline.config.mysql).and_then(|mut mysql| mysql.retention()) {
                Ok(retention) => pipeline.output.gauge.vitals.set_retention(retention.length),
                Err(error) => tracing::warn!("the binlog's retention could not be read: {error}"),
            }
        }
        if pipeline.output.position.awaits_older_xa() {
            self.follow_older_xa(pipeline, reached)?;
        }
        Ok(())
    }

    fn warn_of_cascades(&mut self, pipeline: &Pipeline<'_>) -> Result<(), Failure> {
        let cascades = Mysql::connect(&pipeline.config.mysql)?.unlogged_cascades()?;
        for cascade in cascades {
            let Cascade { child, parent } = &cascade;
            if pipeline.config.rules.captures(child) && self.warned.insert(cascade.clone()) {
                tracing::warn!(
                    "{child} has a foreign key that cascades from {parent}, and this server does not log what a \
                     cascade changes. Treat the table as needs_resync after each: `rowcast verify` finds the \
                     rows, and `rowcast resync` mends them"
                );
            }
        }
        Ok(())
    }

    /// The stream sees most of them end, but not one that ended just before the first position.
    fn follow_older_xa(
        &mut self,
        pipeline: &mut Pipeline<'_>,
        reached: LogPosition,
    ) -> Result<(), Failure> {
        let older = &mut pipeline.output.position.older_xids;
        if self.xa_ended_by.is_some_and(|end| end <= reached) {
            older.clear();
            return pipeline.settle();
        }
        if self.xa_ended_by.is_none() && pipeline.now >= self.next_xa {
            self.next_xa = pipeline.now + XA_INTERVAL;
            let mut mysql = Mysql::connect(&pipeline.config.mysql)?;
            let prepared = mysql.prepared_xids()?;
            if prepared.is_some_and(|prepared| !prepared.iter().any(|xid| older.contains(xid))) {
                self.xa_ended_by = Some(mysql.log_end()?);
            } else if pipeline.ledger.iter().any(|(_, state)| state.copy.is_some()) {
                tracing::warn!(
                    "snapshots wait for XA transactions that were prepared before the first start; XA RECOVER lists them"
                );
            }
        }
        Ok(())
    }
}

fn beat(pipeline: &mut Pipeline<'_>) -> Result<(), Failure> {
    if let Some(query) = &pipeline.config.heartbeat_query {
        pipeline.sideline.run_heartbeat_query(query);
    }
    pipeline.herald.heartbeat(&mut pipeline.output)?;
    pipeline.settle()
}

/// Gives `each` what waits in the topic's first partition from `next` on, and leaves the reader
/// following it. Returns the offset after the last.
fn catch_up(
    reader: &Reader,
    (topic, spans): (&str, Vec<Span>),
    next: i64,
    mut each: impl FnMut(&Received<'_>) -> Result<(), SinkError>,
) -> Result<i64, SinkError> {
    let span = spans.first().copied().unwrap_or(Span { partition: 0, start: next, end: next });
    // Past its end, the topic is a new one.
    let mut next = if next > span.end { span.start } else { next.max(span.start) };
    reader.read(topic, &[Span { start: next, ..span }], |record| {
        next = record.offset + 1;
        each(&record)
    })?;
    reader.follow(topic, [(0, next)]).map(|()| next)
}

fn follow_topic_signals(pipeline: &mut Pipeline<'_>) -> Result<Option<Reader>, Failure> {
    let config = pipeline.config;
    let Some((topic, kafka)) = &config.signals.topic else { return Ok(None) };
    let (cluster, reader) = (Cluster::connect(kafka)?, Reader::new(kafka, Isolation::Committed)?);
    cluster
        .ensure_topic(topic, &TopicSpec { partitions: 1, ..config.new_topics.default.with(&[]) })?;
    let known =
        pipeline.output.position.next_topic_signal.as_ref().filter(|(known, _)| known == topic);
    let next = known.map_or(0, |&(_, next)| next);
    catch_up(&reader, (topic, cluster.spans(topic)?), next, |record| obey(record, pipeline))?;
    Ok(Some(reader))
}

/// Connectors can share the topic, and a signal's key names the one that it is for.
fn obey(record: &Received<'_>, pipeline: &mut Pipeline<'_>) -> Result<(), SinkError> {
    let is_ours = record.key == Some(pipeline.config.rules.format.topic_prefix.as_bytes());
    if let Some(command) = record.value.filter(|_| is_ours).and_then(Command::of_record) {
        command.obey(&mut pipeline.ledger);
    }
    pipeline.output.position.next_topic_signal = Some((record.topic.into(), record.offset + 1));
    Ok(())
}

fn take_up(record: &Received<'_>, pipeline: &mut Pipeline<'_>) -> Result<(), SinkError> {
    match record.content() {
        Ok(signal) => signal.into_iter().for_each(|signal| pipeline.ledger.take_up(signal, false)),
        Err(error) => tracing::warn!("a signal is passed over: {error}"),
    }
    pipeline.output.position.next_signal = record.offset + 1;
    Ok(())
}

//! Judges what the connector commits, against what the model server really did.
//!
//! The oracle uses no code of rowcast's, but to parse a GTID or a place. It reads the records' bytes and the stored JSON by their
//! documented formats, as a consumer with `isolation.level=read_committed` would.

mod avro;
mod cascades;
mod changes;
mod envelope;
mod equality;
mod held_row;
mod history;
mod holds;
mod keyed;
mod keyless;
mod repairs;
mod resyncs;
mod stored;
mod topic;
pub mod violation;

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;

use self::changes::{Changes, Place};
pub use self::envelope::ValueRules;
use self::envelope::{Deserializer, Envelope};
use self::held_row::Location;
use self::history::History;
use self::resyncs::{Resyncs, SessionId};
pub use self::stored::Work;
use self::stored::{Checkpoint, Stored, TableRecord};
use self::topic::{Consumer, Topic};
use self::violation::Violation;
use self::violation::ViolationKind::{Diverged, Leaked, Lost, Repeated, WrongRecord};
use crate::broker::{EndedTransaction, Record};
use crate::coverage::Case;
use crate::mysql::ddl::Ddl;
use crate::mysql::server::{Server, TransactionKind};
use crate::mysql::table::{KeyKind, SECRET_PREFIX};
use crate::registry::Registry;
use crate::tables::{self, TOPIC_PREFIX};
use crate::trace::Trace;

/// What the connector's settings promise.
#[derive(Clone, Default)]
pub struct Expectations {
    pub values: ValueRules,
    pub has_tombstones: bool,
    /// Whether the settings take no snapshot of a table that has rows which the stream did not bring.
    pub declines_rows: bool,
    /// The tables whose topics keep the rows that `TRUNCATE` or partition DDL removes.
    pub archives: Vec<&'static str>,
}

pub struct Oracle {
    pub expected: Expectations,
    pub stored: Stored,
    offsets_topic: String,
    deserializer: Deserializer,
    changes: Changes,
    topics: BTreeMap<&'static str, Topic>,
    resyncs: Resyncs,
    /// For each table, the versions of the rows that the user has declined at the first start.
    declined: BTreeMap<&'static str, BTreeSet<i64>>,
    /// The `TRUNCATE` statements whose `op=t` has come.
    truncations: BTreeSet<usize>,
    /// The tables for which a person has asked for a resync.
    pub resync_requests: BTreeSet<String>,
}

impl Oracle {
    pub fn new(expected: Expectations, offsets_topic: &str) -> Self {
        Self {
            expected,
            stored: Stored::default(),
            offsets_topic: offsets_topic.into(),
            deserializer: Deserializer::default(),
            changes: Changes::default(),
            topics: tables::captured().map(|table| (table, Topic::new(table))).collect(),
            resyncs: Resyncs::default(),
            declined: BTreeMap::new(),
            truncations: BTreeSet::new(),
            resync_requests: BTreeSet::new(),
        }
    }

    /// Takes each Kafka transaction as it ends.
    pub fn observe(
        &mut self,
        transaction: &EndedTransaction,
        server: &Server,
        registry: &Registry,
        trace: &mut Trace,
    ) -> Result<(), Violation> {
        // A reader that reads uncommitted records must not see a hidden value either.
        for (_, record) in &transaction.records {
            let headers = record.headers.iter().map(|(_, value)| value);
            for bytes in [&record.key, &record.value].into_iter().chain(headers).flatten() {
                self.check_hidden(bytes, &record.topic)?;
            }
        }
        if !transaction.is_committed {
            trace.reach(Case::AbortedRecords);
            trace.note(|| format!("kafka aborts {} records", transaction.records.len()));
            return Ok(());
        }
        let earlier_holds = self.stored.own_checkpoints();
        let (earlier, states) = self.apply_state(transaction, server, trace)?;
        let mut states = states.into_iter();
        for (offset, record) in &transaction.records {
            if let Some(table) = record.topic.strip_prefix(TOPIC_PREFIX) {
                let location = Location { partition: record.partition, offset: *offset };
                self.consume(table, record, location, server, registry, trace)?;
            } else if *record.topic == self.offsets_topic {
                trace.note(|| format!("    {}", state_text(record)));
                if let Some((table, status)) = states.next().flatten()
                    && let Some(topic) = self.topics.get(table.as_str())
                {
                    self.resyncs.follow(&table, status, &earlier, &topic.starts, trace);
                }
            }
        }
        for (table, topic) in self.topics.iter().filter(|_| self.expected.has_tombstones) {
            if let Consumer::Keyed(topic) = &topic.consumer
                && let Some(id) = topic.key_without_tombstone()
            {
                return Lost.because(format!("{table}: the delete of key {id} has no tombstone"));
            }
        }
        self.check_checkpoints(&earlier, &earlier_holds, server, trace)
    }

    /// A partition of the table's topic has lost its records before `start`.
    pub fn note_expiry(&mut self, table: &str, partition: usize, start: i64) {
        self.topics.get_mut(table).unwrap().starts.0.insert(partition, start);
    }

    /// A resync has begun to compare the table with its topic.
    pub fn note_pass(&mut self, table: &str, session: SessionId) -> Result<(), Violation> {
        match &self.stored.checkpoint {
            // A resync that has halted begins again at each attempt.
            _ if self.stored.holds.contains_key(table) => Ok(()),
            // A scan cannot be resumed, so DDL or a fault makes its resync begin again.
            Some(checkpoint) if tables::key_of(table) == KeyKind::Primary => {
                self.resyncs.begin_pass(table, session, checkpoint)
            }
            _ => Ok(()),
        }
    }

    /// `place` names the topic or the message that holds `bytes`.
    pub fn check_hidden(&self, bytes: &[u8], place: &str) -> Result<(), Violation> {
        match self.expected.values.hides_secrets
            && memmem::find(bytes, SECRET_PREFIX.as_bytes()).is_some()
        {
            true => Leaked.because(format!("a hidden value is in {place}")),
            false => Ok(()),
        }
    }

    /// The first transaction before `end` that the checkpoint should have passed by the time it
    /// reaches `end`, and has not. An XA prepare is passed only with its commit or rollback.
    pub fn first_unfinished(&self, end: usize, server: &Server) -> Option<usize> {
        let is_prepare = |number: usize| {
            matches!(server.transactions[number].kind, TransactionKind::XaPrepare { .. })
        };
        let done = self.stored.checkpoint.as_ref().map(|checkpoint| &checkpoint.done);
        (1..end).find(|number| !done.is_some_and(|it| it.contains(number)) && !is_prepare(*number))
    }

    /// Whether an XA transaction was prepared before the first position, and had not ended there.
    pub fn has_xa_from_before_start(&self, server: &Server) -> bool {
        let balance = server.transactions[..=self.changes.start].iter().map(|it| match it.kind {
            TransactionKind::XaPrepare { .. } => 1,
            TransactionKind::XaEnd { .. } => -1,
            _ => 0,
        });
        balance.sum::<i32>() > 0
    }

    /// Takes in the transaction's state records. It returns the checkpoint from before them, and
    /// what each of them says of a table.
    fn apply_state(
        &mut self,
        transaction: &EndedTransaction,
        server: &Server,
        trace: &mut Trace,
    ) -> Result<(Checkpoint, Vec<TableRecord>), Violation> {
        let earlier = self.stored.checkpoint.clone();
        let records = transaction.records.iter().map(|(_, record)| &**record);
        trace.note(|| format!("kafka commits {} records", transaction.records.len()));
        let Some(states) =
            self.stored.apply(records.filter(|it| *it.topic == self.offsets_topic), server)
        else {
            return WrongRecord.because("a record of the offsets topic cannot be read");
        };
        let Some(checkpoint) = &self.stored.checkpoint else {
            return Repeated.because("records are committed with no checkpoint");
        };
        if !checkpoint.splits.is_empty() {
            trace.reach(Case::SplitTransaction);
        }
        if earlier.is_none() {
            self.changes.start = checkpoint.done.last().copied().unwrap_or(0);
            for (name, table) in
                server.view(self.changes.start).iter().filter(|_| self.expected.declines_rows)
            {
                self.declined.insert(name, table.rows.values().map(|row| row.version()).collect());
            }
        }
        Ok((earlier.unwrap_or_else(|| checkpoint.clone()), states))
    }

    fn consume(
        &mut self,
        table: &str,
        record: &Record,
        location: Location,
        server: &Server,
        registry: &Registry,
        trace: &mut Trace,
    ) -> Result<(), Violation> {
        if !tables::is_captured(table) {
            return Leaked.because(format!("{table} is not captured, and has a record"));
        }
        let key = record.key.as_ref().map(|bytes| self.deserializer.key(bytes, registry));
        let value =
            record.value.as_ref().map(|bytes| self.deserializer.envelope(bytes, registry, server));
        if matches!(key, Some(None)) || matches!(value, Some(None)) {
            return WrongRecord.because(format!("{table}: a record cannot be read"));
        }
        let (id, envelope) = (key.flatten(), value.flatten());
        trace.note(|| match &envelope {
            Some(envelope) => {
                format!("    {table}: {envelope}, at {}/{}", location.partition, location.offset)
            }
            None => format!("    {table}: tombstone"),
        });
        let place = match &envelope {
            None => None,
            Some(envelope) => self.judge(table, id, envelope, server, trace)?,
        };
        let rules = self.expected.values;
        match (&mut self.topics.get_mut(table).unwrap().consumer, envelope, id) {
            (Consumer::Keyed(topic), Some(Envelope { op: 't', .. }), _) => match place {
                Some(place) => topic.truncate(place, location.partition),
                None => {
                    WrongRecord.because(format!("{table} has a key, and gets op=t of a snapshot"))
                }
            },
            (Consumer::Keyed(topic), envelope, Some(id)) => {
                topic.check_key(id, record, location)?;
                match (envelope, place) {
                    (None, _) => topic.apply_tombstone(id),
                    (Some(envelope), None) => topic.apply_read(id, envelope, server, rules),
                    (Some(envelope), Some(place)) => topic.apply_change(id, envelope, place),
                }
            }
            (Consumer::Keyless(topic), envelope, None) if location.partition == 0 => {
                match (envelope, place) {
                    // Debezium's class follows a keyless delete with a tombstone that has no key.
                    (None, _) => {}
                    (Some(Envelope { op: 't', .. }), _) => topic.truncate(location),
                    (Some(envelope), None) => topic.apply_read(envelope, location),
                    (Some(envelope), Some(place)) => {
                        topic.apply_change(envelope, place, location)?
                    }
                }
                Ok(())
            }
            _ => WrongRecord.because(format!("{table}: a record has the wrong key or partition")),
        }
    }

    /// Checks that a record is due. For one from the binlog, it returns the record's place there.
    fn judge(
        &mut self,
        table: &str,
        key: Option<i64>,
        envelope: &Envelope,
        server: &Server,
        trace: &mut Trace,
    ) -> Result<Option<Place>, Violation> {
        let history = History { table, server };
        if let Some(id) = key.filter(|_| self.is_of_cascade(envelope, history)) {
            return self.judge_cascade(id, envelope, history, trace).map(|()| None);
        }
        let Some(number) = envelope.transaction else {
            if envelope.op == 't' {
                trace.reach(Case::KeylessSnapshotRepeated);
            }
            return self.judge_read(table, key, envelope, server, trace).map(|()| None);
        };
        if envelope.op == 't' {
            let kind = server.transactions.get(number).map(|it| &it.kind);
            if !matches!(kind, Some(TransactionKind::Ddl(Ddl::Truncate(name))) if *name == table) {
                return WrongRecord.because(format!("{table}: {envelope} is of no TRUNCATE"));
            } else if !self.truncations.insert(number) {
                return Repeated.because(format!("{table}: {envelope} is published twice"));
            }
            return Ok(Some(Place::end_of(number)));
        }
        let place = self.changes.publish(table, number, envelope, server, self.expected.values)?;
        let (topic, status) = (&self.topics[table], self.stored.recent_status(table));
        if self.resyncs.of(table).is_some() && !status.has_snapshot {
            trace.reach(if topic.is_keyed() {
                Case::ChangeDuringResync
            } else {
                Case::KeylessChangeDuringResync
            });
        }
        let Consumer::Keyless(topic) = &topic.consumer else { return Ok(Some(place)) };
        if status.has_snapshot {
            trace.reach(Case::KeylessChangeBesideSnapshot);
        }
        // A snapshot that finds its table gone is given up, and the table is flagged only once the
        // stream reaches the statement that removed it.
        let goes_away = server.transactions[number..].iter().any(|it| !it.view.contains_key(table));
        let may_differ = status.is_flagged || goes_away || history.has_unlogged_change();
        // With no key to go by, a change is right only on top of the very rows that it was made on.
        if !may_differ
            && topic.last_transaction() < number
            && let Some(difference) =
                self.difference(table, number - 1, self.leeway(table, status), server)
        {
            return Diverged.because(format!("{table}: before {envelope}, {difference}"));
        }
        Ok(Some(place))
    }
}

fn state_text(record: &Record) -> String {
    let text = |bytes: &Option<Vec<u8>>| match bytes {
        Some(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        None => "null".into(),
    };
    format!("{} = {}", text(&record.key), text(&record.value))
}

//! Judges what the connector commits, against what the model server really did.
//!
//! The oracle uses no code of rowcast's. It reads the records' bytes and the stored JSON by their
//! documented formats, as a consumer with `isolation.level=read_committed` would.

mod avro;
mod changes;
mod envelope;
mod keyed;
mod keyless;
mod stored;
pub mod violation;

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;

use self::changes::{Changes, Place};
pub use self::envelope::ValueRules;
use self::envelope::{Deserializer, Envelope, Image};
use self::keyed::KeyedTopic;
use self::keyless::KeylessTopic;
use self::stored::{Checkpoint, Stored};
use self::violation::Violation;
use self::violation::ViolationKind::{Diverged, Leaked, Lost, Repeated, WrongRecord};
use crate::broker::{EndedTransaction, Record};
use crate::coverage::Case;
use crate::mysql::server::{Ddl, Server, TransactionKind};
use crate::mysql::table::{KeyKind, SECRET_PREFIX};
use crate::registry::Registry;
use crate::tables::{self, TOPIC_PREFIX};
use crate::trace::Trace;

/// What the connector's settings promise.
#[derive(Clone, Copy, Default)]
pub struct Expectations {
    pub values: ValueRules,
    pub has_tombstones: bool,
    /// Whether the rows from before the first position may be missing from the topics.
    pub declines_existing_rows: bool,
}

pub struct Oracle {
    pub expected: Expectations,
    pub stored: Stored,
    offsets_topic: String,
    deserializer: Deserializer,
    changes: Changes,
    keyed: BTreeMap<&'static str, KeyedTopic>,
    keyless: BTreeMap<&'static str, KeylessTopic>,
    /// The versions of the rows that need never be published.
    declined: BTreeSet<i64>,
    /// The `TRUNCATE` statements whose `op=t` has come.
    truncations: BTreeSet<usize>,
}

impl Oracle {
    pub fn new(expected: Expectations, offsets_topic: &str) -> Self {
        let (mut keyed, mut keyless) = (BTreeMap::new(), BTreeMap::new());
        for table in tables::captured() {
            match tables::key_of(table) {
                KeyKind::None => drop(keyless.insert(table, KeylessTopic::new(table))),
                _ => drop(keyed.insert(table, KeyedTopic::new(table))),
            }
        }
        Self {
            expected,
            stored: Stored::default(),
            offsets_topic: offsets_topic.into(),
            deserializer: Deserializer::default(),
            changes: Changes::default(),
            keyed,
            keyless,
            declined: BTreeSet::new(),
            truncations: BTreeSet::new(),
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
        for record in &transaction.records {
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
        let earlier = self.apply_state(transaction, server, trace)?;
        for record in &transaction.records {
            if let Some(table) = record.topic.strip_prefix(TOPIC_PREFIX) {
                self.consume(table, record, server, registry, trace)?;
            }
        }
        for (table, topic) in self.keyed.iter().filter(|_| self.expected.has_tombstones) {
            if let Some(id) = topic.key_without_tombstone() {
                return Lost.because(format!("{table}: the delete of key {id} has no tombstone"));
            }
        }
        self.changes.check_against(&earlier, &self.stored, server)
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

    /// Call it at rest. With `is_resynced`, even rows that were declined must be on the topic.
    pub fn check_equal(
        &self,
        table: &str,
        is_resynced: bool,
        server: &Server,
    ) -> Result<(), Violation> {
        let may_lack = |version| !is_resynced && self.declined.contains(&version);
        match self.difference(table, server.last_logged(), may_lack, server) {
            Some(difference) => {
                Diverged.because(format!("{table} is not flagged, but {difference}"))
            }
            None => Ok(()),
        }
    }

    /// Takes in the transaction's state records, and returns the checkpoint from before them.
    fn apply_state(
        &mut self,
        transaction: &EndedTransaction,
        server: &Server,
        trace: &mut Trace,
    ) -> Result<Checkpoint, Violation> {
        let earlier = self.stored.checkpoint.clone();
        let records = transaction.records.iter().filter(|it| *it.topic == self.offsets_topic);
        trace.note(|| format!("kafka commits {} records", transaction.records.len()));
        records.clone().for_each(|record| trace.note(|| format!("    {}", state_text(record))));
        if self.stored.apply(records.map(|record| &**record)).is_none() {
            return WrongRecord.because("a record of the offsets topic cannot be read");
        }
        let Some(checkpoint) = &self.stored.checkpoint else {
            return Repeated.because("records are committed with no checkpoint");
        };
        if !checkpoint.splits.is_empty() {
            trace.reach(Case::SplitTransaction);
        }
        if earlier.is_none() {
            self.changes.start = checkpoint.done.last().copied().unwrap_or(0);
            let tables = server.view(self.changes.start).values();
            let rows = tables.flat_map(|table| table.rows.values()).map(|row| row.version());
            self.declined.extend(rows.filter(|_| self.expected.declines_existing_rows));
        }
        Ok(earlier.unwrap_or_else(|| checkpoint.clone()))
    }

    fn consume(
        &mut self,
        table: &str,
        record: &Record,
        server: &Server,
        registry: &Registry,
        trace: &mut Trace,
    ) -> Result<(), Violation> {
        if !tables::is_captured(table) {
            return Leaked.because(format!("{table} is not captured, and has a record"));
        }
        let key = record.key.as_ref().map(|bytes| self.deserializer.key(bytes, registry));
        let value = record.value.as_ref().map(|bytes| self.deserializer.envelope(bytes, registry));
        if matches!(key, Some(None)) || matches!(value, Some(None)) {
            return WrongRecord.because(format!("{table}: a record cannot be read"));
        }
        let (id, envelope) = (key.flatten(), value.flatten());
        trace.note(|| match &envelope {
            Some(envelope) => format!("    {table}: {envelope}"),
            None => format!("    {table}: tombstone"),
        });
        match (envelope, id) {
            (Some(envelope), _) if envelope.op == 't' => {
                self.consume_truncation(table, &envelope, server, trace)
            }
            (envelope, Some(id)) if self.keyed.contains_key(table) => {
                self.keyed.get_mut(table).unwrap().check_key(id, record)?;
                self.consume_keyed(table, id, envelope, server, trace)
            }
            (envelope, None) if self.keyless.contains_key(table) && record.partition == 0 => {
                // Debezium's class follows a keyless delete with a tombstone that has no key.
                envelope.map_or(Ok(()), |it| self.consume_keyless(table, it, server, trace))
            }
            _ => WrongRecord.because(format!("{table}: a record has the wrong key or partition")),
        }
    }

    fn consume_truncation(
        &mut self,
        table: &str,
        envelope: &Envelope,
        server: &Server,
        trace: &mut Trace,
    ) -> Result<(), Violation> {
        if let Some(number) = envelope.transaction {
            let kind = server.transactions.get(number).map(|it| &it.kind);
            if !matches!(kind, Some(TransactionKind::Ddl(Ddl::Truncate(name))) if *name == table) {
                return WrongRecord.because(format!("{table}: {envelope} is of no TRUNCATE"));
            } else if !self.truncations.insert(number) {
                return Repeated.because(format!("{table}: {envelope} is published twice"));
            }
        }
        match (self.keyed.get_mut(table), envelope.transaction) {
            (Some(topic), Some(number)) => topic.truncate(Place::end_of(number)),
            (Some(_), None) => {
                WrongRecord.because(format!("{table} has a key, and gets {envelope}"))
            }
            (None, transaction) => {
                if transaction.is_none() {
                    trace.reach(Case::KeylessSnapshotRepeated);
                }
                self.keyless.get_mut(table).unwrap().truncate();
                Ok(())
            }
        }
    }

    fn consume_keyed(
        &mut self,
        table: &str,
        id: i64,
        envelope: Option<Envelope>,
        server: &Server,
        trace: &mut Trace,
    ) -> Result<(), Violation> {
        let (topic, rules) = (self.keyed.get_mut(table).unwrap(), self.expected.values);
        let Some(envelope) = envelope else { return topic.apply_tombstone(id) };
        let Some(number) = envelope.transaction else {
            trace.reach(if envelope.op == 'd' { Case::StaleKeyDeleted } else { Case::SnapshotRow });
            return topic.apply_read(id, envelope, server, rules);
        };
        let place = self.changes.publish(table, number, &envelope, server, rules)?;
        topic.apply_change(id, envelope, place)
    }

    fn consume_keyless(
        &mut self,
        table: &str,
        envelope: Envelope,
        server: &Server,
        trace: &mut Trace,
    ) -> Result<(), Violation> {
        let Some(number) = envelope.transaction else {
            self.keyless.get_mut(table).unwrap().apply_read(envelope);
            return Ok(());
        };
        let place = self.changes.publish(table, number, &envelope, server, self.expected.values)?;
        let status = self.stored.recent_status(table);
        if status.has_snapshot {
            trace.reach(Case::KeylessChangeBesideSnapshot);
        }
        // A snapshot that finds its table gone is given up, and the table is flagged only once the
        // stream reaches the statement that removed it.
        let goes_away = server.transactions[number..].iter().any(|it| !it.view.contains_key(table));
        // With no key to go by, a change is right only on top of the very rows that it was made on.
        if !status.is_flagged && !goes_away && self.keyless[table].last_transaction() < number {
            let may_lack = |version| self.declined.contains(&version);
            if let Some(difference) = self.difference(table, number - 1, may_lack, server) {
                return Diverged.because(format!("{table}: before {envelope}, {difference}"));
            }
        }
        self.keyless.get_mut(table).unwrap().apply_change(envelope, place)
    }

    /// How the table's topic differs from the table as it was after a transaction.
    fn difference(
        &self,
        name: &str,
        number: usize,
        may_lack: impl Fn(i64) -> bool,
        server: &Server,
    ) -> Option<String> {
        let images: Vec<&Image> = match self.keyed.get(name) {
            Some(topic) => topic.rows().collect(),
            None => self.keyless[name].rows().collect(),
        };
        let table = server.view(number).get(name);
        let mut unmatched = table.map(|table| table.rows.clone()).unwrap_or_default();
        for image in images {
            let row = table.zip(unmatched.remove(&image.id));
            if !row.is_some_and(|(table, row)| image.shows(&row, table, self.expected.values)) {
                let Image { id, version, .. } = image;
                return Some(format!("the topic has a row {id}v{version} that the table does not"));
            }
        }
        let row = unmatched.values().find(|row| !may_lack(row.version()))?;
        Some(format!("the topic lacks the row {}v{}", row.id(), row.version()))
    }
}

fn state_text(record: &Record) -> String {
    let text = |bytes: &Option<Vec<u8>>| match bytes {
        Some(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        None => "null".into(),
    };
    format!("{} = {}", text(&record.key), text(&record.value))
}

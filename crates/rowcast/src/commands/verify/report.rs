//! The report that `verify` prints. It holds no row's values, and keys only with `--show-keys`.

use std::fmt;

use rowcast_casting::TableName;
use rowcast_engine::printable::line;
use serde::Serialize;
use serde_json::Value as Json;

use super::comparison::{Counts, DifferenceKind, DifferingKey};
use super::verifier::Outcome;

/// The whole report. Its fields, and those of its parts, are the fields of `verify --json`.
#[derive(Serialize)]
pub struct Report {
    pub equal: bool,
    tables: Vec<TableReport>,
}

/// The report on one table.
#[derive(Serialize)]
pub struct TableReport {
    table: String,
    topic: String,
    #[serde(flatten)]
    counts: Counts,
    start_deleted: bool,
    #[serde(rename = "copying", skip_serializing_if = "std::ops::Not::not")]
    is_in_snapshot: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    behind: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    needs_resync: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keys: Option<Vec<Difference>>,
}

#[derive(Serialize)]
struct Difference {
    kind: DifferenceKind,
    key: Json,
}

impl Report {
    pub fn new(tables: Vec<TableReport>) -> Self {
        Self { equal: tables.iter().all(|table| !table.differs() && table.is_conclusive()), tables }
    }
}

impl TableReport {
    /// The report shows the keys that differ only if `decode_key` is given.
    pub fn new(
        name: &TableName,
        outcome: Outcome,
        decode_key: Option<impl FnMut(&[u8]) -> Json>,
    ) -> Self {
        let keys = decode_key.map(|mut decode_key| {
            let decoded = |DifferingKey { kind, key }| Difference { kind, key: decode_key(&key) };
            outcome.keys.into_iter().map(decoded).collect()
        });
        Self {
            table: name.to_string(),
            topic: outcome.topic,
            counts: outcome.counts,
            start_deleted: outcome.caveats.start_deleted,
            is_in_snapshot: outcome.caveats.is_in_snapshot,
            behind: outcome.is_behind,
            needs_resync: outcome.needs_resync,
            keys,
        }
    }

    fn differs(&self) -> bool {
        let Counts { missing, extra, different, misplaced, deleted_by_old_key, .. } = self.counts;
        missing + extra + different + misplaced + deleted_by_old_key > 0
    }

    /// Whether every row was compared, apart from the rows that changed during the run.
    fn is_conclusive(&self) -> bool {
        self.counts.unknown + self.counts.awaiting_snapshot == 0 && !self.behind
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tables.iter().try_for_each(|table| table.fmt(out))?;
        let differing = self.tables.iter().filter(|table| table.differs()).count();
        let inconclusive = self.tables.iter().filter(|table| !table.is_conclusive()).count();
        let differ = format!(
            "Tables that differ from their topics: {differing}. `rowcast resync` repairs a table."
        );
        let unknown = format!("Tables with rows that could not be judged: {inconclusive}.");
        match (differing, inconclusive) {
            (0, 0) => out.write_str("No differences found."),
            (_, 0) => out.write_str(&differ),
            (0, _) => out.write_str(&unknown),
            _ => write!(out, "{differ}\n{unknown}"),
        }
    }
}

impl fmt::Display for TableReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { rows, missing, extra, different, pending, unknown, .. } = self.counts;
        let Counts { misplaced, deleted_by_old_key, .. } = self.counts;
        writeln!(
            out,
            "{}: {rows} rows, {missing} missing, {extra} extra, {different} different",
            line(&self.table)
        )?;
        if misplaced > 0 {
            writeln!(
                out,
                "  {misplaced} keys are on two partitions, or not on the one that their changes go to. A resync cannot \
                 move them: delete the topic and then resync the table, or give the connector a new topic.prefix."
            )?;
        }
        if deleted_by_old_key > 0 {
            writeln!(
                out,
                "  {deleted_by_old_key} rows can be followed by a delete under an older key, so a reader that goes by \
                 decoded keys loses them. On several partitions only a new topic repairs that."
            )?;
        }
        if self.is_in_snapshot {
            writeln!(
                out,
                "  Its snapshot is unfinished, so {pending} rows that differ are not judged yet."
            )?;
        } else if pending > 0 {
            writeln!(
                out,
                "  {pending} rows changed after the connector's checkpoint, and are not judged."
            )?;
        }
        if self.behind {
            writeln!(out, "  No row was compared. Let the connector catch up, and verify again.")?;
        }
        if self.start_deleted {
            writeln!(
                out,
                "  The topic's start has been deleted. Rows with a record left are judged; of {unknown} rows with none, \
                 it cannot be known whether they were ever published."
            )?;
        }
        if unknown > 0 {
            writeln!(
                out,
                "  A new reader does not get them. Set the topic's retention.ms to -1, or compact it, and resync the table."
            )?;
        }
        if let Some(reason) = &self.needs_resync {
            writeln!(out, "  It is flagged as needs_resync: {}.", line(reason))?;
        }
        let mut keys = self.keys.iter().flatten();
        keys.try_for_each(|Difference { kind, key }| writeln!(out, "  {kind:?}: {}", line(key)))
    }
}

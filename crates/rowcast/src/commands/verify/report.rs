//! What `verify` prints. It holds no value, and no key unless asked to.

use std::fmt;

use rowcast_casting::TableName;
use rowcast_sink::{Readable, Side};
use serde::Serialize;
use serde_json::Value as Json;

use super::gather::Gathered;
use super::tally::{Counts, Kind};
use crate::printable::line;

#[derive(Serialize)]
pub struct Report {
    pub equal: bool,
    tables: Vec<Part>,
}

#[derive(Serialize)]
pub struct Part {
    table: String,
    topic: String,
    #[serde(flatten)]
    counts: Counts,
    start_deleted: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    copying: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    behind: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    needs_resync: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keys: Option<Vec<Difference>>,
}

#[derive(Serialize)]
struct Difference {
    kind: Kind,
    key: Json,
}

impl Report {
    pub fn new(tables: Vec<Part>) -> Self {
        Self { equal: tables.iter().all(|part| !part.differs() && part.is_judged()), tables }
    }
}

impl Part {
    /// With `readable`, it shows keys.
    pub fn new(
        name: &TableName,
        Gathered { topic, counts, keys, is_behind, doubts, needs_resync }: Gathered,
        readable: Option<&mut Readable<'_>>,
    ) -> Self {
        let keys = readable.map(|readable| {
            // The key of a row whose schema was never registered has no id to be read by.
            let show = |(kind, key): (_, Vec<u8>)| Difference {
                kind,
                key: readable.json(Side::Key, Some(&key)).unwrap_or_default(),
            };
            keys.into_iter().map(show).collect()
        });
        Self {
            table: name.to_string(),
            topic,
            counts,
            start_deleted: doubts.start_deleted,
            copying: doubts.is_being_copied,
            behind: is_behind,
            needs_resync,
            keys,
        }
    }

    fn differs(&self) -> bool {
        let Counts { missing, extra, different, misplaced, deleted_by_old_key, .. } = self.counts;
        missing + extra + different + misplaced + deleted_by_old_key > 0
    }

    /// Only rows that change during the run may go unjudged in a pass.
    fn is_judged(&self) -> bool {
        self.counts.unknown + self.counts.uncopied == 0 && !self.behind
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tables.iter().try_for_each(|part| part.fmt(out))?;
        let differing = self.tables.iter().filter(|part| part.differs()).count();
        let unjudged = self.tables.iter().filter(|part| !part.is_judged()).count();
        let differ = format!(
            "Tables that differ from their topics: {differing}. `rowcast resync` mends one."
        );
        let unknown = format!("Tables with rows that could not be judged: {unjudged}.");
        match (differing, unjudged) {
            (0, 0) => out.write_str("No differences found."),
            (_, 0) => out.write_str(&differ),
            (0, _) => out.write_str(&unknown),
            _ => write!(out, "{differ}\n{unknown}"),
        }
    }
}

impl fmt::Display for Part {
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
                 decoded keys loses them. On several partitions only a new topic mends that."
            )?;
        }
        if self.copying {
            writeln!(
                out,
                "  It is being copied, so {pending} rows that differ are not judged yet."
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

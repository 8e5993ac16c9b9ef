//! What `verify` prints. It holds no value, and no key unless asked to.

use std::fmt;

use rowcast_casting::TableName;
use rowcast_sink::{Readable, Side};
use serde::Serialize;
use serde_json::Value as Json;

use super::gather::Gathered;
use super::tally::{Counts, Kind};
use crate::failure::Failure;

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
        Self { equal: tables.iter().all(Part::is_equal), tables }
    }
}

impl Part {
    /// With `readable`, it shows keys.
    pub fn new(
        name: &TableName,
        Gathered { topic, tally, doubts, needs_resync }: Gathered,
        readable: Option<&mut Readable<'_>>,
    ) -> Result<Self, Failure> {
        let (counts, keys) = tally.judge(doubts).map_err(Failure::spool)?;
        let keys = readable.map(|readable| {
            // The key of a row whose schema was never registered has no id to be read by.
            let show = |(kind, key): (_, Vec<u8>)| Difference {
                kind,
                key: readable.json(Side::Key, Some(&key)).unwrap_or_default(),
            };
            keys.into_iter().map(show).collect()
        });
        Ok(Self {
            table: name.to_string(),
            topic,
            counts,
            start_deleted: doubts.start_deleted,
            copying: doubts.is_being_copied,
            needs_resync,
            keys,
        })
    }

    fn is_equal(&self) -> bool {
        self.counts.missing + self.counts.extra + self.counts.different == 0
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tables.iter().try_for_each(|part| part.fmt(out))?;
        match self.tables.iter().filter(|part| !part.is_equal()).count() {
            0 => write!(out, "No differences found."),
            count => write!(
                out,
                "Tables that differ from their topics: {count}. `rowcast resync` mends one."
            ),
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { rows, missing, extra, different, pending, unknown } = self.counts;
        writeln!(
            out,
            "{}: {rows} rows, {missing} missing, {extra} extra, {different} different",
            self.table
        )?;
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
        if self.start_deleted {
            writeln!(
                out,
                "  The topic's start has been deleted. Rows with a record left are judged; of {unknown} rows with none, \
                 it cannot be known whether they were ever published."
            )?;
        }
        if let Some(reason) = &self.needs_resync {
            writeln!(out, "  It is flagged as needs_resync: {reason}.")?;
        }
        let mut keys = self.keys.iter().flatten();
        keys.try_for_each(|Difference { kind, key }| writeln!(out, "  {kind:?}: {key}"))
    }
}

//! Applies a topic's records to an empty table, refusing any that could not follow from the last.
//!
//! Keys are compared as bytes, as compaction and partitioning compare them. A repeated, lost or
//! reordered record shows as a create of a live key, a change to an absent one, or a `before`
//! image that is not the row's last `after`. A stale snapshot shows as an `op=r` that differs from
//! the live row, or that brings a deleted one back. A resync does those things on purpose, so a
//! topic that needed one is judged as [`History::Repaired`].

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::table::Table;
use crate::datum::{Multiset, Row};
use crate::records::{Change, Record};

/// How much of a table's past its topic must hold.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum History {
    /// Like `Whole`, and with no record from a snapshot or a resync.
    Streamed,
    /// Every change, from a time when the table was empty.
    #[default]
    Whole,
    /// Every change since a snapshot began, so a row may change before the snapshot reaches it.
    SinceSnapshot,
    /// Changes were lost and then repaired, so only the outcome is judged.
    Repaired,
}

pub fn replay(table: &Table<'_>, records: &[Record], history: History) -> Result<Multiset> {
    let is_read = |it: &&Record| {
        it.change.as_ref().is_some_and(|change| change.source["snapshot"].text() != "false")
    };
    if let Some(record) = records.iter().filter(|_| history == History::Streamed).find(is_read) {
        bail!(
            "offset {} is from a snapshot or a resync: {:.1500}",
            record.offset,
            format!("{record:?}")
        );
    }
    let mut schema_ids = records.iter().filter_map(|it| Some(it.change.as_ref()?.schema_id));
    let is_altered = schema_ids.next().is_some_and(|first| schema_ids.any(|id| id != first))
        || history == History::Repaired;
    let mut state = State { history, is_altered, ..State::default() };
    let truncates = records.iter().filter(|record| record.op() == "t");
    let cleared: HashMap<_, _> = truncates.map(|t| (t.partition, t.offset)).collect();
    let stands =
        |record: &&Record| cleared.get(&record.partition).is_none_or(|at| record.offset > *at);
    for record in records.iter().filter(stands) {
        let applied = if table.key_fields.is_empty() {
            state.apply_keyless(table, record)
        } else {
            state.apply_keyed(table, record)
        };
        applied.with_context(|| {
            format!("at offset {}: {:.1500}", record.offset, format!("{record:?}"))
        })?;
    }
    let mut rows = state.keyless;
    for live in state.keyed.values() {
        ensure!(
            table.names_key(live.key) || table.holds_key(live.row, live.key),
            "at offset {}, the key should be {:?}",
            live.offset,
            table.key_fields
        );
        *rows.entry(table.project(live.row)).or_default() += 1;
    }
    rows.retain(|_, count| *count > 0);
    Ok(rows)
}

#[derive(Default)]
struct State<'a> {
    history: History,
    /// Whether a key's columns can have been renamed. Several schemas show that, but a repair that
    /// only deletes rows needs no new schema.
    is_altered: bool,
    keyless: Multiset,
    keyed: HashMap<&'a [u8], Live<'a>>,
    partition_of: HashMap<&'a [u8], i32>,
    /// For each partition, the schema in use and the offset at which its use began.
    schemas: HashMap<i32, (u32, i64)>,
}

struct Live<'a> {
    key: &'a Row,
    row: &'a Row,
    offset: i64,
}

impl<'a> State<'a> {
    fn apply_keyless(&mut self, table: &Table<'_>, record: &Record) -> Result<()> {
        ensure!(record.key.is_none(), "a keyless table has a key");
        let change = record.change.as_ref().context("a keyless table has a tombstone")?;
        check_images(change)?;
        if let Some(before) = &change.before {
            let count = self.keyless.entry(table.project(before)).or_default();
            // Until its repair, the topic can lack the row that a change starts from.
            let is_expected = *count > 0 || self.history == History::Repaired;
            ensure!(is_expected, "no row equals the before image");
            *count = count.saturating_sub(1);
        }
        if let Some(after) = &change.after {
            *self.keyless.entry(table.project(after)).or_default() += 1;
        }
        Ok(())
    }

    fn apply_keyed(&mut self, table: &Table<'_>, record: &'a Record) -> Result<()> {
        let (Some(bytes), Some(key)) = (record.key_bytes.as_deref(), &record.key) else {
            bail!("the key is null");
        };
        let may_be_renamed = self.is_altered && key.0.len() == table.key_fields.len();
        ensure!(table.names_key(key) || may_be_renamed, "the key should be {:?}", table.key_fields);
        let is_new = !self.partition_of.contains_key(bytes);
        let home = *self.partition_of.entry(bytes).or_insert(record.partition);
        ensure!(home == record.partition, "the key is on two partitions");

        let previous = self.keyed.remove(bytes);
        let Some(change) = &record.change else {
            ensure!(previous.is_none(), "a tombstone for a live key");
            return Ok(());
        };
        // The row that a resync deletes is gone, so its before image may be too.
        let is_repaired = self.history == History::Repaired;
        if !(is_repaired && change.op == "d" && change.after.is_none()) {
            check_images(change)?;
        }
        for image in change.before.iter().chain(&change.after) {
            let agrees =
                key.0.iter().all(|(name, value)| image.get(name).is_none_or(|cell| cell == value));
            let is_renamed = may_be_renamed && table.holds_key(image, key);
            ensure!(agrees || is_renamed, "the key is not the row's");
        }

        let schema = self.schemas.entry(record.partition).or_default();
        if schema.0 != change.schema_id {
            *schema = (change.schema_id, record.offset);
        }
        match (change.op.as_str(), previous) {
            _ if is_repaired => {}
            ("c", Some(_)) => bail!("a create of a live key"),
            ("r", None) => ensure!(is_new, "a snapshot of a deleted row"),
            ("u" | "d", None) => {
                ensure!(
                    is_new && self.history == History::SinceSnapshot,
                    "a change to an absent key"
                );
            }
            // Across an ALTER the old row is not known: columns may have swapped names.
            (_, Some(live)) if live.offset >= schema.1 => {
                ensure!(
                    change.before.as_ref().or(change.after.as_ref()) == Some(live.row),
                    "the before image or the snapshot row is not the row at offset {}",
                    live.offset
                );
            }
            _ => {}
        }
        if let Some(row) = &change.after {
            self.keyed.insert(bytes, Live { key, row, offset: record.offset });
        }
        Ok(())
    }
}

fn check_images(change: &Change) -> Result<()> {
    match (change.op.as_str(), change.before.is_some(), change.after.is_some()) {
        ("c" | "r", false, true) | ("u", true, true) | ("d", true, false) => Ok(()),
        (op, ..) => bail!("op {op} has the wrong images"),
    }
}

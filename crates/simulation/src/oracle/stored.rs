//! Reads the offsets topic's JSON by its documented names, with none of the engine's types.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use crate::broker::Record;

/// What the committed records of the offsets topic add up to.
#[derive(Default)]
pub struct Stored {
    pub checkpoint: Option<Checkpoint>,
    tables: BTreeMap<String, TableStatus>,
    /// For each table, all that has held at any point of the latest Kafka transaction.
    recent: BTreeMap<String, TableStatus>,
}

#[derive(Clone)]
pub struct Checkpoint {
    /// The numbers of the transactions that it has behind it.
    pub done: BTreeSet<usize>,
    /// For each transaction that is committed in part, how many changes of each table are done.
    pub splits: BTreeMap<usize, BTreeMap<String, usize>>,
    pub next_signal: i64,
    pub next_debezium_signal: i64,
}

#[derive(Clone, Copy, Default)]
pub struct TableStatus {
    pub is_flagged: bool,
    pub has_snapshot: bool,
}

impl Stored {
    /// Takes the state records of one committed Kafka transaction.
    pub fn apply<'a>(&mut self, records: impl Iterator<Item = &'a Record>) -> Option<()> {
        self.recent.clone_from(&self.tables);
        for record in records {
            let key = str::from_utf8(record.key.as_ref()?).ok()?;
            let value = || match &record.value {
                Some(bytes) => serde_json::from_slice::<Json>(bytes).ok(),
                None => Some(Json::Null),
            };
            if key == "checkpoint" {
                self.checkpoint = Some(Checkpoint::parse(&value()?)?);
            } else if let Some(name) = key.strip_prefix("table:") {
                let [_, table]: [String; 2] = serde_json::from_str(name).ok()?;
                let state = value()?;
                let status = TableStatus {
                    is_flagged: !state["needs_resync"].is_null(),
                    has_snapshot: !state["copy"].is_null(),
                };
                let recent = self.recent.entry(table.clone()).or_default();
                recent.is_flagged |= status.is_flagged;
                recent.has_snapshot |= status.has_snapshot;
                self.tables.insert(table, status);
            }
        }
        Some(())
    }

    pub fn status(&self, table: &str) -> TableStatus {
        self.tables.get(table).copied().unwrap_or_default()
    }

    /// All that has held of the table before, during or after the latest Kafka transaction.
    pub fn recent_status(&self, table: &str) -> TableStatus {
        self.recent.get(table).copied().unwrap_or_default()
    }

    pub fn has_snapshots(&self) -> bool {
        self.tables.values().any(|status| status.has_snapshot)
    }
}

impl Checkpoint {
    /// How many of a split transaction's changes to the table are done.
    pub fn changes_done(&self, transaction: usize, table: &str) -> usize {
        self.splits.get(&transaction).and_then(|counts| counts.get(table)).copied().unwrap_or(0)
    }

    fn parse(json: &Json) -> Option<Self> {
        let mut done = BTreeSet::new();
        for range in json["gtid_set"].as_str()?.split(':').skip(1) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            done.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
        }
        let mut splits = BTreeMap::new();
        for split in json["splits"].as_array().into_iter().flatten() {
            let count = |it: &Json| Some((it[1].as_str()?.to_owned(), it[2].as_u64()? as usize));
            let counts = split["changes"].as_array()?.iter().map(count).collect::<Option<_>>()?;
            splits.insert(gtid_number(&split["gtid"])?, counts);
        }
        let next_signal = json["next_signal"].as_i64()?;
        let next_debezium_signal = json["next_topic_signal"][1].as_i64().unwrap_or(0);
        Some(Self { done, splits, next_signal, next_debezium_signal })
    }
}

pub fn gtid_number(gtid: &Json) -> Option<usize> {
    gtid.as_str()?.rsplit(':').next()?.parse().ok()
}

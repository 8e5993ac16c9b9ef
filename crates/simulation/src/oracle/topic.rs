//! What a consumer holds of one table, and how much of that the topic itself still has.

use std::collections::BTreeMap;

use super::held_row::{HeldRow, Location};
use super::keyed::KeyedTopic;
use super::keyless::KeylessTopic;
use crate::mysql::table::{KeyKind, Table};
use crate::tables;

/// The consumer reads each record as it is committed, so it also holds the rows that have expired.
pub struct Topic {
    pub consumer: Consumer,
    pub starts: Starts,
}

pub enum Consumer {
    Keyed(KeyedTopic),
    Keyless(KeylessTopic),
}

/// The first offset of each partition that has lost its start.
#[derive(Clone, Default)]
pub struct Starts(pub BTreeMap<usize, i64>);

impl Starts {
    pub fn has_expired(&self, record: Location) -> bool {
        self.0.get(&record.partition).is_some_and(|start| record.offset < *start)
    }
}

impl Topic {
    pub fn new(table: &'static str) -> Self {
        let consumer = match tables::key_of(table) {
            KeyKind::None => Consumer::Keyless(KeylessTopic::new(table)),
            _ => Consumer::Keyed(KeyedTopic::new(table)),
        };
        Self { consumer, starts: Starts::default() }
    }

    pub fn is_keyed(&self) -> bool {
        matches!(self.consumer, Consumer::Keyed(_))
    }

    /// The rows as a reader sees them that knows the columns of `table`, or with `None` all columns.
    pub fn rows(&self, table: Option<&Table>) -> Vec<HeldRow<'_>> {
        match &self.consumer {
            Consumer::Keyed(topic) => topic.rows().collect(),
            Consumer::Keyless(topic) => topic.rows(table),
        }
    }

    pub fn has_lost_start(&self) -> bool {
        match &self.consumer {
            Consumer::Keyless(KeylessTopic { truncation: Some(record), .. }) => {
                self.starts.has_expired(*record)
            }
            _ => !self.starts.0.is_empty(),
        }
    }

    /// Whether one who reads the topic now cannot tell if the row was ever published.
    pub fn may_have_lost(&self, id: i64) -> bool {
        let last_record = match &self.consumer {
            Consumer::Keyed(topic) => topic.last_record(id),
            Consumer::Keyless(_) => None,
        };
        self.has_lost_start() && last_record.is_none_or(|record| self.starts.has_expired(record))
    }
}

//! The operator's signals: rowcast's own, and Debezium's.

use serde_json::{Value as Json, json};

use super::Run;
use crate::mysql::table::DATABASE;
use crate::scenario::Signal;
use crate::tables::{self, EVEN_IDS};

impl Run {
    pub(super) fn signal_any_table(&mut self, signal: Signal) {
        let tables = self.servers.mysql.latest().keys().copied();
        let Some(table) = self.random.choose(tables.filter(|it| tables::is_captured(it))) else {
            return;
        };
        match signal {
            Signal::Snapshot => self.send_signal(table, false, None),
            Signal::FilteredSnapshot => self.send_signal(table, false, Some(EVEN_IDS)),
            Signal::Resync => self.send_signal(table, true, None),
            Signal::Debezium(kind) => self.send_debezium_signal(kind, Some(table)),
        }
    }

    /// Does what `rowcast snapshot` and `rowcast resync` do.
    pub(super) fn send_signal(&mut self, table: &str, resync: bool, filter: Option<&str>) {
        let signal = json!({
            "version": 1, "database": DATABASE, "table": table, "resync": resync, "filter": filter,
            "is_dropped": resync && !self.servers.mysql.latest().contains_key(table),
        });
        self.oracle.resync_requests.extend(resync.then(|| table.into()));
        let topic = self.settings.signals_topic.clone();
        self.append_signal(&topic, &format!("copy:{}", self.end_of(&topic)), &signal);
    }

    /// It does nothing unless the connector reads Debezium's signal topic.
    pub(super) fn send_debezium_signal(&mut self, kind: &str, table: Option<&str>) {
        let Some(topic) = self.settings.debezium_signal_topic.clone() else { return };
        let tables = Vec::from_iter(table.map(|table| format!("{DATABASE}.{table}")));
        let signal = json!({"type": kind, "data": {"data-collections": tables}});
        self.append_signal(&topic, "sim", &signal);
    }

    pub(super) fn are_signals_taken_up(&self) -> bool {
        let debezium_end =
            self.settings.debezium_signal_topic.as_ref().map_or(0, |it| self.end_of(it));
        self.oracle.stored.checkpoint.as_ref().is_some_and(|checkpoint| {
            checkpoint.next_signal == self.end_of(&self.settings.signals_topic)
                && checkpoint.next_debezium_signal == debezium_end
        })
    }

    fn append_signal(&mut self, topic: &str, key: &str, signal: &Json) {
        self.servers.trace.note(|| format!("signal {signal}"));
        self.servers.broker.append(topic, key, Some(signal.to_string().into()));
    }

    fn end_of(&self, topic: &str) -> i64 {
        self.servers.broker.topics[topic].partitions[0].end
    }
}

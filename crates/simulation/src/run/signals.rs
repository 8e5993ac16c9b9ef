//! The operator's signals: rowcast's own, and Debezium's.

use serde_json::{Value as Json, json};

use super::Run;
use crate::mysql::table::DATABASE;
use crate::tables::{self, EVEN_IDS};

impl Run {
    pub(super) fn send_any_signal(&mut self) {
        let tables = self.servers.mysql.latest().keys().copied();
        let Some(table) = self.random.choose(tables.filter(|it| tables::is_captured(it))) else {
            return;
        };
        if self.settings.signal_topic.is_some() && self.random.percent(70) {
            let verb = self.random.one_of(&["execute", "execute", "stop", "pause", "resume"]);
            return self.send_debezium_signal(&format!("{verb}-snapshot"), Some(table));
        }
        let resync = self.random.percent(50);
        let filter = (!resync && self.random.percent(30)).then_some(EVEN_IDS);
        self.send_signal(table, resync, filter);
    }

    /// Does what `rowcast snapshot` and `rowcast resync` do.
    pub(super) fn send_signal(&mut self, table: &str, resync: bool, filter: Option<&str>) {
        let signal = json!({
            "version": 1, "database": DATABASE, "table": table, "resync": resync, "filter": filter,
        });
        let topic = self.settings.signals_topic.clone();
        self.append_signal(&topic, &format!("copy:{}", self.end_of(&topic)), &signal);
    }

    /// It does nothing unless the connector reads Debezium's signal topic.
    pub(super) fn send_debezium_signal(&mut self, kind: &str, table: Option<&str>) {
        let Some(topic) = self.settings.signal_topic.clone() else { return };
        let tables = Vec::from_iter(table.map(|table| format!("{DATABASE}.{table}")));
        let signal = json!({"type": kind, "data": {"data-collections": tables}});
        self.append_signal(&topic, "sim", &signal);
    }

    pub(super) fn are_signals_taken_up(&self) -> bool {
        let debezium_end = self.settings.signal_topic.as_ref().map_or(0, |it| self.end_of(it));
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

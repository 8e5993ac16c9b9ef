//! What the status topic stores: each connector's status and the topics that it has written to,
//! the workers that are alive, and the [exchanges](super::table_exchange) about tables.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rowcast_settings::WorkerConfig;
use rowcast_sink::error::SinkError;
use rowcast_sink::kafka::Received;
use rowcast_sink::state::{Journal, JournalState};
use serde::{Deserialize, Serialize};

use super::table_exchange::{Exchange, Part, Stamp, put};
use crate::status::{Report, State, now_micros};

/// An older status means that its worker is gone. A live worker renews it several times within this.
const STATUS_LIFETIME: Duration = Duration::from_secs(30);

const STATUS_KEY_PREFIX: &str = "status:";
const TOPIC_KEY_PREFIX: &str = "topic:";
const WORKER_KEY_PREFIX: &str = "worker:";

/// What a worker last wrote about one of its connectors.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StatusRecord {
    /// The revision of the connector that the worker has started, or 0 for none.
    pub revision: u64,
    /// When the record was written, in microseconds since 1970.
    #[serde(rename = "micros")]
    pub written_micros: u64,
    pub report: Report,
}

/// Says that a connector has written to a topic. The record's key names both.
#[derive(Serialize, Deserialize)]
struct TopicRecord {}

/// Reads and writes the status topic.
pub struct StatusStore {
    journal: Journal<Statuses>,
}

/// What the records of the status topic add up to. The maps are keyed by connectors' names, but for `workers`.
#[derive(Default)]
struct Statuses {
    records: BTreeMap<String, StatusRecord>,
    topics: BTreeMap<String, BTreeSet<String>>,
    exchanges: BTreeMap<String, Exchange>,
    /// When each worker last said that it is alive, by its id.
    workers: BTreeMap<String, Stamp>,
}

impl StatusRecord {
    /// The status of a connector that no worker reports on.
    pub fn unassigned(name: &str) -> Self {
        let report = Report { name: name.into(), state: State::Unassigned, ..Report::default() };
        Self { report, ..Self::default() }
    }

    pub fn age(&self) -> Duration {
        Duration::from_micros(now_micros().saturating_sub(self.written_micros))
    }
}

impl StatusStore {
    pub fn open(config: &WorkerConfig) -> Result<Self, SinkError> {
        Ok(Self { journal: Journal::open(&config.kafka, &config.status_topic, config.replicas)? })
    }

    /// Waits until everything that any worker has written so far is read.
    pub fn catch_up(&self, timeout: Duration) -> Result<(), SinkError> {
        self.journal.catch_up(timeout)
    }

    /// The connector's status. It is unassigned if no worker has written one lately.
    pub fn status_of(&self, connector: &str) -> StatusRecord {
        let stored = self.journal.read(|statuses| statuses.records.get(connector).cloned());
        let fresh = stored.filter(|record| record.age() < STATUS_LIFETIME);
        fresh.unwrap_or_else(|| StatusRecord::unassigned(connector))
    }

    pub fn put_status(&self, record: &StatusRecord) -> Result<(), SinkError> {
        self.journal.put(&status_key(&record.report.name), record)
    }

    pub fn remove_status(&self, connector: &str) -> Result<(), SinkError> {
        self.journal.remove(&status_key(connector))
    }

    /// The ids of the workers that have lately said that they are alive.
    pub fn live_workers(&self) -> Vec<String> {
        self.workers(|age| age < STATUS_LIFETIME)
    }

    /// Says that this worker is alive, unless it has within `interval`. It also removes the records of
    /// workers that have died.
    pub fn renew_worker(&self, id: &str, interval: Duration) -> Result<(), SinkError> {
        if self.workers(|age| age < interval).iter().all(|renewed| renewed != id) {
            self.journal.put(&format!("{WORKER_KEY_PREFIX}{id}"), &Stamp::now())?;
        }
        self.workers(|age| age > STATUS_LIFETIME * 2)
            .iter()
            .try_for_each(|it| self.remove_worker(it))
    }

    pub fn remove_worker(&self, id: &str) -> Result<(), SinkError> {
        self.journal.remove(&format!("{WORKER_KEY_PREFIX}{id}"))
    }

    fn workers(&self, has_age: impl Fn(Duration) -> bool) -> Vec<String> {
        self.journal.read(|statuses| {
            let wanted = statuses.workers.iter().filter(|(_, stamp)| has_age(stamp.age()));
            wanted.map(|(id, _)| id.clone()).collect()
        })
    }

    pub(super) fn exchange<T>(&self, connector: &str, look: impl FnOnce(&Exchange) -> T) -> T {
        self.journal.read(|it| look(it.exchanges.get(connector).unwrap_or(&Exchange::default())))
    }

    pub(super) fn put_part(
        &self,
        connector: &str,
        part: &Part,
        content: &impl Serialize,
    ) -> Result<(), SinkError> {
        self.journal.put(&part.key(connector), content)
    }

    pub(super) fn remove_part(&self, connector: &str, part: &Part) -> Result<(), SinkError> {
        self.journal.remove(&part.key(connector))
    }

    pub fn clear_exchange(&self, connector: &str) -> Result<(), SinkError> {
        let parts = self.exchange(connector, Exchange::parts);
        parts.iter().try_for_each(|part| self.remove_part(connector, part))
    }

    /// The topics that the connector has written to since they were last reset.
    pub fn topics_of(&self, connector: &str) -> BTreeSet<String> {
        self.journal.read(|statuses| statuses.topics.get(connector).cloned().unwrap_or_default())
    }

    pub fn add_topic(&self, connector: &str, topic: &str) -> Result<(), SinkError> {
        self.journal.put(&topic_key(connector, topic), &TopicRecord {})
    }

    pub fn reset_topics(&self, connector: &str) -> Result<(), SinkError> {
        let topics = self.topics_of(connector);
        topics.iter().try_for_each(|topic| self.journal.remove(&topic_key(connector, topic)))
    }
}

fn status_key(connector: &str) -> String {
    format!("{STATUS_KEY_PREFIX}{connector}")
}

/// The key can be split again, because neither name can hold a colon.
fn topic_key(connector: &str, topic: &str) -> String {
    format!("{TOPIC_KEY_PREFIX}{connector}:{topic}")
}

impl JournalState for Statuses {
    fn apply(&mut self, key: &str, record: &Received<'_>) -> Result<(), SinkError> {
        if let Some(connector) = key.strip_prefix(STATUS_KEY_PREFIX) {
            put(&mut self.records, connector.into(), record)?;
        } else if let Some(id) = key.strip_prefix(WORKER_KEY_PREFIX) {
            put(&mut self.workers, id.into(), record)?;
        } else if let Some((connector, part)) = Part::of_key(key) {
            self.exchanges.entry(connector.into()).or_default().apply(part, record)?;
        } else if let Some(names) = key.strip_prefix(TOPIC_KEY_PREFIX)
            && let Some((connector, topic)) = names.split_once(':')
        {
            let topics = self.topics.entry(connector.into()).or_default();
            match record.content()? {
                Some(TopicRecord {}) => topics.insert(topic.into()),
                None => topics.remove(topic),
            };
            self.topics.retain(|_, topics| !topics.is_empty());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// Workers of different releases share one status topic, and `rowcast status --json` prints the
    /// report. So the text may gain fields, and must never lose one.
    const FIRST_RELEASE: &str = concat!(
        r#"{"revision":3,"micros":4,"report":{"name":"a","state":"halted","worker":"w:1","#,
        r#""cause":"c","halt":"invalid_date","lag_seconds":1.5,"purge_margin_seconds":2.5,"#,
        r#""snapshot_tables":1,"snapshot_rows":2,"snapshot_expected_rows":3,"#,
        r#""flagged_tables":1,"flagged_names":["d.t"],"#,
        r#""deferred_tables":1,"deferred_causes":{"d.u":"e"},"#,
        r#""rows":{"create":1,"update":2,"delete":3,"read":4},"#,
        r#""bytes":{"create":5,"update":6,"delete":7,"read":8},"#,
        r#""commits":9,"commit_seconds":0.5,"retries":2,"halts":{"invalid_date":1}}}"#,
    );

    /// The fields that the report has gained since. The cause `new` stands for a later release's.
    const ADDED: &str = r#"{
        "halted_table": "d.t", "fix": ["f"], "taken_millis": 1,
        "waiting_tables": 1, "waiting_reasons": {"d.t": "r"},
        "blocked_tables": 1, "blocked_flags": {"d.b": {"reason": "r", "obstacle": "o"}},
        "resync_tables": 1, "resync_rows": 2, "resync_expected_rows": 3,
        "running_resyncs": [{"table": "d.r", "cause": "new", "reason": "r", "rows": 2,
            "expected_rows": 3, "repaired": {"missing": 1, "different": 2, "extra": 3}}],
        "last_resyncs": [{"table": "d.r", "cause": "new", "ended_millis": 1, "rows": 2,
            "repaired": {"missing": 1, "different": 2, "extra": 3}}],
        "kept_rows_tables": 1, "kept_rows_names": ["d.k"],
        "dropped_tables": 1, "dropped_names": ["d.d"],
        "cascades": {"owed": 1, "indexed_tables": 1, "index_bytes": 2,
            "indexing_tables": 1, "indexing_names": ["d.i"],
            "unindexed_tables": 1, "unindexed_causes": {"d.u": "c"},
            "unnamed_rows_tables": 1, "unnamed_rows_names": ["d.n"],
            "unfollowed_tables": 1, "unfollowed_names": ["d.f"]},
        "held_tables": 1, "held_since_micros": 2, "held_purge_margin_seconds": 3.5,
        "holds": {"d.h": {"reached_micros": 2, "is_recovering": true, "halt": {"code": "c",
            "gtids": ["g"], "cause": "c", "table": "d.h", "column": "c", "fix": ["f"]}}},
        "cascaded": {"rows_read": 1, "changes": 2},
        "resyncs": {"read": {"table_rows": 1, "topic_records": 2},
            "ended": {"new": {"count": 1, "repaired": {"missing": 1, "different": 2, "extra": 3}}}}
    }"#;

    #[test]
    fn a_status_keeps_its_stored_field_names() {
        let earlier: StatusRecord = serde_json::from_str(FIRST_RELEASE).unwrap();
        assert_eq!(earlier.report.tables.flagged_names, ["d.t"]);

        let mut stored: Value = serde_json::from_str(FIRST_RELEASE).unwrap();
        let added: serde_json::Map<String, Value> = serde_json::from_str(ADDED).unwrap();
        stored["report"].as_object_mut().unwrap().extend(added);
        let mut later = stored.clone();
        later["report"]["of_a_later_release"] = 1.into();
        let record: StatusRecord = serde_json::from_str(&later.to_string()).unwrap();
        assert_eq!(serde_json::to_value(&record).unwrap(), stored);
    }
}

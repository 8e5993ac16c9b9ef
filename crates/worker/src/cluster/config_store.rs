//! The cluster's connectors, as the config topic stores them.
//!
//! Invariant: of all the records about one connector, the first with the highest revision wins.
//! Every record has a key of its own, so compaction cannot drop the winner of a race in favour of
//! the loser, and workers remove only records that have lost. So every worker finds the same
//! winner, whenever it reads. See `the_first_of_a_revision_wins_whatever_compaction_has_dropped`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rowcast_settings::WorkerConfig;
use rowcast_settings::secrets::Settings;
use rowcast_sink::error::SinkError;
use rowcast_sink::kafka::Received;
use rowcast_sink::state::{Journal, JournalState};
use serde::{Deserialize, Serialize};
use tracing::level_filters::LevelFilter;

use crate::program::Program;

const CONNECTOR_KEY_PREFIX: &str = "connector:";
const LOGGER_KEY_PREFIX: &str = "logger:";

/// One revision of a connector, as it is stored. It holds secrets, so it has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Connector {
    pub name: String,
    /// Starts at 1 and grows with each change. Every new revision restarts the connector.
    pub revision: u64,
    /// `None` in the revision that deletes the connector.
    pub config: Option<Settings>,
    pub target: TargetState,
    /// The connector's partition of the slot topic. It runs on the worker that has this partition.
    pub slot: i32,
}

/// The state that the user has asked a connector to be in.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum TargetState {
    Running,
    Paused,
    Stopped,
}

/// The record that sets a logger's level on every worker.
#[derive(Serialize, Deserialize)]
struct LogLevelRecord {
    level: String,
}

/// Reads and writes the config topic. Deleted connectors are never returned.
pub struct ConfigStore {
    journal: Journal<Configs>,
}

/// What the records of the config topic add up to.
#[derive(Default)]
struct Configs {
    /// The winning record of each connector, by name. Deleted connectors are included.
    winners: BTreeMap<String, Winner>,
    /// The keys of records that have lost or were replaced, and are yet to be removed.
    obsolete_keys: BTreeSet<String>,
    /// The keys that this process is writing, and whether each record has won.
    pending_writes: BTreeMap<String, bool>,
    /// Applies log levels. It is `None` while the topic is first read, because a level is only for
    /// the workers that are running when it is set.
    program: Option<Arc<dyn Program>>,
}

struct Winner {
    key: String,
    offset: i64,
    connector: Arc<Connector>,
}

impl Connector {
    /// The connector's settings, without the worker's defaults.
    pub fn settings(&self) -> impl Iterator<Item = (&String, &String)> {
        self.config.iter().flatten()
    }

    fn is_deleted(&self) -> bool {
        self.config.is_none()
    }
}

impl ConfigStore {
    pub fn open(config: &WorkerConfig) -> Result<Self, SinkError> {
        Ok(Self { journal: Journal::open(&config.kafka, &config.config_topic, config.replicas)? })
    }

    /// Waits until everything that any worker has written so far is read.
    pub fn catch_up(&self, timeout: Duration) -> Result<(), SinkError> {
        self.journal.catch_up(timeout)
    }

    /// All connectors, in the order of their names.
    pub fn connectors(&self) -> Vec<Arc<Connector>> {
        self.journal.read(|configs| configs.live().map(|it| it.connector.clone()).collect())
    }

    pub fn get(&self, name: &str) -> Option<Arc<Connector>> {
        self.latest_revision(name).filter(|connector| !connector.is_deleted())
    }

    fn latest_revision(&self, name: &str) -> Option<Arc<Connector>> {
        self.journal.read(|configs| Some(configs.winners.get(name)?.connector.clone()))
    }

    /// The lowest is taken because the consumer group balances partitions, used or not. With unused
    /// partitions, one worker could get all the connectors.
    pub fn lowest_free_slot(&self) -> i32 {
        let taken: BTreeSet<_> = self.connectors().iter().map(|it| it.slot).collect();
        let mut slot = 0;
        while taken.contains(&slot) {
            slot += 1;
        }
        slot
    }

    /// Whether another connector took this connector's slot first. That can happen when two workers
    /// each create a connector at the same time.
    pub fn has_slot_conflict(&self, name: &str) -> bool {
        self.journal.read(|configs| {
            let Some(ours) = configs.winners.get(name) else { return false };
            configs.live().any(|other| {
                other.offset < ours.offset && other.connector.slot == ours.connector.slot
            })
        })
    }

    /// Stores the connector that `change` makes of the present one, with the next revision, and
    /// returns it. If `change` returns `None`, nothing is stored. If another worker's change wins,
    /// `change` is called again with the result of that.
    pub fn update<E: From<SinkError>>(
        &self,
        name: &str,
        mut change: impl FnMut(Option<Arc<Connector>>) -> Result<Option<Connector>, E>,
    ) -> Result<Option<Connector>, E> {
        loop {
            let latest = self.latest_revision(name);
            let revision = latest.as_ref().map_or(1, |latest| latest.revision + 1);
            let Some(changed) = change(latest.filter(|it| !it.is_deleted()))? else {
                return Ok(None);
            };
            let connector = Connector { revision, ..changed };
            let has_won = self.write(name, &connector)?;
            // Obsolete records hold old secrets. What is not removed now goes after the next change.
            let _ = self.remove_obsolete_records();
            if has_won {
                return Ok(Some(connector));
            }
        }
    }

    /// Returns whether the record was the first of its revision.
    fn write(&self, name: &str, connector: &Connector) -> Result<bool, SinkError> {
        let key = format!("{CONNECTOR_KEY_PREFIX}{name}:{}", uuid::Uuid::new_v4());
        self.journal.read(|configs| configs.pending_writes.insert(key.clone(), false));
        let written = self.journal.put(&key, connector);
        let has_won = self.journal.read(|configs| configs.pending_writes.remove(&key));
        written.map(|()| has_won == Some(true))
    }

    fn remove_obsolete_records(&self) -> Result<(), SinkError> {
        let keys = self.journal.read(|configs| configs.obsolete_keys.clone());
        keys.iter().try_for_each(|key| self.journal.remove(key))
    }

    /// Sets a logger's level on every worker that is running.
    pub fn publish_log_level(&self, logger: &str, level: LevelFilter) -> Result<(), SinkError> {
        let record = LogLevelRecord { level: level.to_string() };
        self.journal.put(&format!("{LOGGER_KEY_PREFIX}{logger}"), &record)
    }

    /// From now on, each log level that any worker publishes is passed to `program`.
    pub fn apply_new_log_levels(&self, program: Arc<dyn Program>) {
        self.journal.read(|configs| configs.program = Some(program));
    }
}

impl JournalState for Configs {
    fn apply(&mut self, key: &str, record: &Received<'_>) -> Result<(), SinkError> {
        if key.starts_with(CONNECTOR_KEY_PREFIX) {
            match record.content()? {
                Some(connector) => self.add(key, record.offset, connector),
                None => _ = self.obsolete_keys.remove(key),
            }
        } else if let Some(logger) = key.strip_prefix(LOGGER_KEY_PREFIX)
            && let Some(program) = &self.program
            && let Some(LogLevelRecord { level }) = record.content()?
            && let Ok(level) = level.parse()
        {
            program.set_log_level(logger, level);
        }
        Ok(())
    }
}

impl Configs {
    fn add(&mut self, key: &str, offset: i64, connector: Connector) {
        match self.winners.get(&connector.name) {
            // A producer that retries can write the same record twice.
            Some(winner) if winner.key == key => {}
            Some(winner) if winner.connector.revision >= connector.revision => {
                self.obsolete_keys.insert(key.into());
            }
            _ => {
                if let Some(has_won) = self.pending_writes.get_mut(key) {
                    *has_won = true;
                }
                let winner = Winner { key: key.into(), offset, connector: connector.into() };
                let replaced = self.winners.insert(winner.connector.name.clone(), winner);
                self.obsolete_keys.extend(replaced.map(|replaced| replaced.key));
            }
        }
    }

    /// The winning records of the connectors that are not deleted.
    fn live(&self) -> impl Iterator<Item = &Winner> {
        self.winners.values().filter(|winner| !winner.connector.is_deleted())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text is what the first release wrote. It must never be edited.
    #[test]
    fn a_record_of_the_first_release_is_read_and_written_unchanged() {
        let text = r#"{"name":"a","revision":3,"config":{"name":"a"},"target":"PAUSED","slot":2}"#;
        let connector: Connector = serde_json::from_str(text).unwrap();
        assert_eq!(serde_json::to_string(&connector).unwrap(), text);
    }

    #[test]
    fn the_first_of_a_revision_wins_whatever_compaction_has_dropped() {
        let log =
            [("a", 1), ("b", 2), ("lost", 2), ("c", 3), ("c", 3), ("late", 2), ("lost too", 3)];
        // Each bit of `kept` says whether one record survived. The winner, at index 3, always does.
        for kept in 0..1 << log.len() {
            let mut configs = Configs::default();
            for (index, (key, revision)) in log.into_iter().enumerate() {
                if index == 3 || kept & 1 << index != 0 {
                    let (name, config) = ("n".into(), Some(Settings::new()));
                    let connector =
                        Connector { name, revision, config, target: TargetState::Running, slot: 0 };
                    configs.add(key, index as i64, connector);
                }
            }
            assert_eq!(configs.winners["n"].key, "c");
            assert!(!configs.obsolete_keys.contains("c"));
        }
    }
}

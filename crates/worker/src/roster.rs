//! The cluster's connectors, as its topic of configurations has them.
//!
//! Invariant: of the records about a connector, the first with the highest revision counts. Each
//! has a key of its own, so compaction cannot drop a race's winner for its loser, and only records
//! that no longer count are removed. So every worker comes to the same answer, whenever it reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rowcast_sink::{Fold, Journal, Received, SinkError};
use serde::{Deserialize, Serialize};

use crate::config::secrets::Settings;
use crate::logging;

const CONNECTOR: &str = "connector:";
const LOGGER: &str = "logger:";

/// It holds secrets, so it has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Connector {
    pub name: String,
    /// Each new one makes the connector start again.
    pub revision: u64,
    /// `None` once it is deleted.
    pub config: Option<Settings>,
    pub target: Target,
    /// Its partition of the topic that the workers share out.
    pub slot: i32,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Target {
    Running,
    Paused,
    Stopped,
}

#[derive(Serialize, Deserialize)]
struct LoggerLevel {
    level: String,
}

#[derive(Default)]
pub struct Roster {
    entries: BTreeMap<String, Entry>,
    /// The keys of records that no longer count, and are yet to be removed.
    spent: BTreeSet<String>,
    /// The keys that this process is writing, and whether each has won.
    awaited: BTreeMap<String, bool>,
    /// A level is for the workers that run when it is set.
    is_following: bool,
}

struct Entry {
    key: String,
    offset: i64,
    connector: Arc<Connector>,
}

impl Fold for Roster {
    fn absorb(&mut self, key: &str, record: &Received<'_>) -> Result<(), SinkError> {
        if let Some(logger) = key.strip_prefix(LOGGER).filter(|_| self.is_following) {
            let level = record.content()?.and_then(|LoggerLevel { level }| level.parse().ok());
            level.into_iter().for_each(|level| logging::set_level(logger, level));
        } else if key.starts_with(CONNECTOR) {
            match record.content()? {
                Some(connector) => self.enter(key, record.offset, connector),
                None => _ = self.spent.remove(key),
            }
        }
        Ok(())
    }
}

impl Roster {
    fn enter(&mut self, key: &str, offset: i64, connector: Connector) {
        match self.entries.get(&connector.name) {
            // A producer that tries again can write a record twice.
            Some(entry) if entry.key == key => {}
            Some(entry) if entry.connector.revision >= connector.revision => {
                _ = self.spent.insert(key.into())
            }
            _ => {
                self.awaited.get_mut(key).into_iter().for_each(|has_won| *has_won = true);
                let entry = Entry { key: key.into(), offset, connector: connector.into() };
                let replaced = self.entries.insert(entry.connector.name.clone(), entry);
                self.spent.extend(replaced.map(|entry| entry.key));
            }
        }
    }

    pub fn begin_following(&mut self) {
        self.is_following = true;
    }

    pub fn connectors(&self) -> impl Iterator<Item = &Arc<Connector>> {
        self.entries.values().map(|entry| &entry.connector).filter(|it| it.config.is_some())
    }

    pub fn get(&self, name: &str) -> Option<Arc<Connector>> {
        self.entries.get(name).map(|entry| entry.connector.clone()).filter(|it| it.config.is_some())
    }

    /// Spare partitions would spoil the spread, so it is the lowest.
    pub fn free_slot(&self) -> i32 {
        let taken: BTreeSet<_> = self.connectors().map(|connector| connector.slot).collect();
        (0..i32::MAX).find(|slot| !taken.contains(slot)).unwrap_or(0)
    }

    /// Whether another connector took the same slot first, as one that was created at once can.
    pub fn is_second_in_slot(&self, name: &str) -> bool {
        let Some(ours) = self.entries.get(name) else { return false };
        let is_before = |other: &Entry| {
            other.offset < ours.offset
                && other.connector.config.is_some()
                && other.connector.slot == ours.connector.slot
        };
        self.entries.values().any(is_before)
    }
}

/// Stores what `decide` makes of the connector, unless that is nothing, and returns it. If another
/// worker's change comes first, `decide` is asked again. It need not set the revision.
pub fn change<E: From<SinkError>>(
    journal: &Journal<Roster>,
    name: &str,
    mut decide: impl FnMut(Option<Arc<Connector>>) -> Result<Option<Connector>, E>,
) -> Result<Option<Connector>, E> {
    loop {
        let (present, revision) = journal
            .read(|it| (it.get(name), it.entries.get(name).map_or(0, |it| it.connector.revision)));
        let Some(decided) = decide(present)? else { return Ok(None) };
        let connector = Connector { revision: revision + 1, ..decided };
        let key = format!("{CONNECTOR}{name}:{}", uuid::Uuid::new_v4());
        journal.read(|roster| roster.awaited.insert(key.clone(), false));
        let written = journal.put(&key, &connector);
        let has_won = journal.read(|roster| roster.awaited.remove(&key)) == Some(true);
        written?;
        // They hold old secrets. What cannot be removed now is removed after the next change.
        let _ = journal
            .read(|roster| roster.spent.clone())
            .iter()
            .try_for_each(|key| journal.remove(key));
        if has_won {
            return Ok(Some(connector));
        }
    }
}

pub fn set_level(journal: &Journal<Roster>, logger: &str, level: String) -> Result<(), SinkError> {
    journal.put(&format!("{LOGGER}{logger}"), &LoggerLevel { level })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This is what the first release with workers wrote. It must never be edited.
    #[test]
    fn version_1_opens_whole() {
        let text = r#"{"name":"a","revision":3,"config":{"name":"a"},"target":"PAUSED","slot":2}"#;
        assert_eq!(
            serde_json::to_string(&serde_json::from_str::<Connector>(text).unwrap()).unwrap(),
            text
        );
    }

    #[test]
    fn the_first_of_a_revision_wins_whatever_compaction_has_dropped() {
        let log =
            [("a", 1), ("b", 2), ("lost", 2), ("c", 3), ("c", 3), ("late", 2), ("lost too", 3)];
        for kept in 0..1 << log.len() {
            let mut roster = Roster::default();
            for (index, (key, revision)) in log.into_iter().enumerate() {
                if index == 3 || kept & 1 << index != 0 {
                    let (name, config) = ("n".into(), Some(Settings::new()));
                    let connector =
                        Connector { name, revision, config, target: Target::Running, slot: 0 };
                    roster.enter(key, index as i64, connector);
                }
            }
            assert_eq!(roster.entries["n"].key, "c");
            assert!(!roster.spent.contains("c"));
        }
    }
}

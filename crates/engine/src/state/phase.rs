//! The phase that a table is in, and every transition between phases.
//!
//! ```text
//!              flag                    start_snapshot                 start_deleting
//! Streaming ----------> Flagged ----------------------> Snapshotting ---------------> DeletingStaleKeys
//!     ^  |                 ^                                ^   |                            |
//!     |  +-----------------|----- start_snapshot -----------+   |                            |
//!     +--------------------+------------- end_snapshot ---------+----------------------------+
//!
//! Any phase becomes Uncaptured by `uncapture`, and leaves it by `capture`.
//! ```
//!
//! A flag is the reason why the table's topic may differ from the table. It stays through every
//! transition until `clear_flag`.

use serde::{Deserialize, Serialize};

use super::snapshot::SnapshotState;

/// The flag of a table that was published, then uncaptured, and is captured again.
pub const RECAPTURED_FLAG: &str = "the filters left it out for a time";

/// It can hold key values and SQL text, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredPhase", into = "StoredPhase")]
pub enum Phase {
    /// Only the binlog's changes are published, and nothing is known to be missing.
    #[default]
    Streaming,
    /// The binlog's changes are published, but the topic may differ from the table until a resync.
    Flagged { flag: String },
    /// A snapshot is due or under way, beside the stream.
    Snapshotting { snapshot: SnapshotState, flag: Option<String> },
    /// A resync has published every row, and now deletes the keys that the table no longer has.
    DeletingStaleKeys { snapshot: SnapshotState, flag: Option<String> },
    /// Nothing is published, because the filters leave the table out.
    Uncaptured { flag: Option<String> },
}

impl Phase {
    pub fn flag(&self) -> Option<&str> {
        match self {
            Self::Streaming => None,
            Self::Flagged { flag } => Some(flag),
            Self::Snapshotting { flag, .. }
            | Self::DeletingStaleKeys { flag, .. }
            | Self::Uncaptured { flag } => flag.as_deref(),
        }
    }

    pub fn snapshot(&self) -> Option<&SnapshotState> {
        match self {
            Self::Snapshotting { snapshot, .. } | Self::DeletingStaleKeys { snapshot, .. } => {
                Some(snapshot)
            }
            Self::Streaming | Self::Flagged { .. } | Self::Uncaptured { .. } => None,
        }
    }

    pub fn snapshot_mut(&mut self) -> Option<&mut SnapshotState> {
        match self {
            Self::Snapshotting { snapshot, .. } | Self::DeletingStaleKeys { snapshot, .. } => {
                Some(snapshot)
            }
            Self::Streaming | Self::Flagged { .. } | Self::Uncaptured { .. } => None,
        }
    }

    pub fn is_uncaptured(&self) -> bool {
        matches!(self, Self::Uncaptured { .. })
    }

    pub fn is_deleting_stale_keys(&self) -> bool {
        matches!(self, Self::DeletingStaleKeys { .. })
    }

    /// Whether the table is captured and flagged, and no resync is due that would clear the flag.
    pub fn awaits_resync(&self) -> bool {
        self.flag().is_some()
            && !self.is_uncaptured()
            && !self.snapshot().is_some_and(|it| it.resync)
    }

    pub fn set_flag(&mut self, reason: &str) {
        self.replace_flag(Some(reason.into()));
    }

    pub fn clear_flag(&mut self) {
        self.replace_flag(None);
    }

    /// Replaces any snapshot that the table had.
    pub fn start_snapshot(&mut self, snapshot: SnapshotState) {
        *self = Self::Snapshotting { snapshot, flag: self.flag().map(String::from) };
    }

    pub fn start_deleting(&mut self) {
        *self = match std::mem::take(self) {
            Self::Snapshotting { snapshot, flag } => Self::DeletingStaleKeys { snapshot, flag },
            other => other,
        };
    }

    /// Returns the snapshot, if the table had one.
    pub fn end_snapshot(&mut self) -> Option<SnapshotState> {
        let (next, ended) = match std::mem::take(self) {
            Self::Snapshotting { snapshot, flag } | Self::DeletingStaleKeys { snapshot, flag } => {
                (Self::streaming_with(flag), Some(snapshot))
            }
            other => (other, None),
        };
        *self = next;
        ended
    }

    /// It drops any snapshot.
    pub fn uncapture(&mut self) {
        *self = Self::Uncaptured { flag: self.flag().map(String::from) };
    }

    pub fn capture(&mut self) {
        if let Self::Uncaptured { flag } = self {
            *self = Self::streaming_with(flag.take());
        }
    }

    fn streaming_with(flag: Option<String>) -> Self {
        flag.map_or(Self::Streaming, |flag| Self::Flagged { flag })
    }

    fn replace_flag(&mut self, new: Option<String>) {
        match self {
            Self::Streaming | Self::Flagged { .. } => *self = Self::streaming_with(new),
            Self::Snapshotting { flag, .. }
            | Self::DeletingStaleKeys { flag, .. }
            | Self::Uncaptured { flag } => *flag = new,
        }
    }
}

/// The fields by which a table's state stores its phase.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredPhase {
    uncaptured: bool,
    needs_resync: Option<String>,
    copy: Option<StoredSnapshot>,
}

#[derive(Serialize, Deserialize)]
struct StoredSnapshot {
    #[serde(flatten)]
    snapshot: SnapshotState,
    #[serde(default)]
    sweeping: bool,
}

impl From<StoredPhase> for Phase {
    /// A stored snapshot is never dropped here. Each start checks whether its table is captured.
    fn from(StoredPhase { uncaptured, needs_resync: flag, copy }: StoredPhase) -> Self {
        let flag = flag.or_else(|| (uncaptured && copy.is_some()).then(|| RECAPTURED_FLAG.into()));
        match copy {
            Some(StoredSnapshot { snapshot, sweeping: true }) => {
                Self::DeletingStaleKeys { snapshot, flag }
            }
            Some(StoredSnapshot { snapshot, .. }) => Self::Snapshotting { snapshot, flag },
            None if uncaptured => Self::Uncaptured { flag },
            None => Self::streaming_with(flag),
        }
    }
}

impl From<Phase> for StoredPhase {
    fn from(mut phase: Phase) -> Self {
        let sweeping = phase.is_deleting_stale_keys();
        Self {
            uncaptured: phase.is_uncaptured(),
            needs_resync: phase.flag().map(String::from),
            copy: phase.end_snapshot().map(|snapshot| StoredSnapshot { snapshot, sweeping }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_outlasts_every_transition_and_every_phase_is_stored_as_it_is() {
        let transitions: [fn(&mut Phase); 5] = [
            |phase| phase.start_snapshot(SnapshotState::default()),
            Phase::start_deleting,
            |phase| drop(phase.end_snapshot()),
            Phase::uncapture,
            Phase::capture,
        ];
        for (first, second) in transitions.iter().flat_map(|a| transitions.map(|b| (a, b))) {
            let mut phase = Phase::Streaming;
            phase.set_flag("TRUNCATE");
            first(&mut phase);
            second(&mut phase);
            assert_eq!(phase.flag(), Some("TRUNCATE"));
            let stored = serde_json::to_string(&phase).unwrap();
            assert!(serde_json::from_str::<Phase>(&stored).unwrap() == phase, "{stored}");
        }
    }
}

//! The phase that a table is in, and every transition between phases.
//!
//! ```text
//!            raise_flag             start_resync
//! Streaming -----------> Flagged ----------------> Resyncing
//!     |                     |                          |
//!     +--- start_snapshot --+--> Snapshotting <--------+
//!
//! `end_snapshot` leads from Snapshotting and Resyncing to Streaming, or with a flag to Flagged.
//! Any phase becomes Dropped by `drop_table`, and leaves it by `revive`.
//! Any phase becomes Uncaptured by `uncapture`, and leaves it by `capture`.
//! ```
//!
//! A flag stays through every transition until `clear_flag`.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::flag::{Evidence, Flag, RECAPTURED_FLAG};
use super::repair::ResyncCause;
use super::snapshot::SnapshotState;

/// It can hold key values and SQL text, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredPhase", into = "StoredPhase")]
pub enum Phase {
    /// Only the binlog's changes are published, and nothing is known to be missing.
    #[default]
    Streaming,
    /// The binlog's changes are published, but the topic may differ from the table until a resync.
    Flagged { flag: Flag },
    /// Every row is being published, or is about to be, beside the stream.
    Snapshotting { snapshot: SnapshotState, flag: Option<Flag> },
    /// The table is being compared with its topic beside the stream, and what differs is published.
    Resyncing { snapshot: SnapshotState, flag: Option<Flag> },
    /// The table is gone, and its topic is left as it is. The flag awaits a new table of that name.
    Dropped { flag: Option<Flag> },
    /// Nothing is published, because the filters leave the table out.
    Uncaptured { flag: Option<Flag> },
}

impl Phase {
    /// What a status shows in place of the phase of a held table.
    pub const HELD: &str = "held";
    /// What a status shows in place of the phase of the table at which the connector has halted.
    pub const HALTED: &str = "halted";
    /// Every phase that a status can show.
    pub const SHOWN: [&str; 7] =
        ["streaming", "snapshotting", "resyncing", "flagged", Self::HELD, Self::HALTED, "dropped"];

    pub fn name(&self) -> &'static str {
        match self {
            Self::Streaming => "streaming",
            Self::Flagged { .. } => "flagged",
            Self::Snapshotting { .. } => "snapshotting",
            Self::Resyncing { .. } => "resyncing",
            Self::Dropped { .. } => "dropped",
            Self::Uncaptured { .. } => "uncaptured",
        }
    }

    /// A dropped table shows no flag, since there is nothing that its topic could equal.
    pub fn flag(&self) -> Option<&Flag> {
        match self {
            Self::Streaming | Self::Dropped { .. } => None,
            Self::Flagged { flag } => Some(flag),
            Self::Snapshotting { flag, .. }
            | Self::Resyncing { flag, .. }
            | Self::Uncaptured { flag } => flag.as_ref(),
        }
    }

    /// The state of the table's snapshot or resync.
    pub fn snapshot(&self) -> Option<&SnapshotState> {
        match self {
            Self::Snapshotting { snapshot, .. } | Self::Resyncing { snapshot, .. } => {
                Some(snapshot)
            }
            _ => None,
        }
    }

    pub fn snapshot_mut(&mut self) -> Option<&mut SnapshotState> {
        match self {
            Self::Snapshotting { snapshot, .. } | Self::Resyncing { snapshot, .. } => {
                Some(snapshot)
            }
            _ => None,
        }
    }

    pub fn is_resyncing(&self) -> bool {
        matches!(self, Self::Resyncing { .. })
    }

    pub fn is_dropped(&self) -> bool {
        matches!(self, Self::Dropped { .. })
    }

    pub fn is_uncaptured(&self) -> bool {
        matches!(self, Self::Uncaptured { .. })
    }

    /// Whether the table is flagged, nothing reads it, and a resync may be able to clear the flag.
    pub fn awaits_resync(&self) -> bool {
        matches!(self, Self::Flagged { flag } if flag.obstacle.is_none())
    }

    /// A resync that is under way goes on, but does not clear this flag.
    pub fn raise_flag(&mut self, reason: &str, evidence: Evidence) {
        let earlier = self.replace_flag(None).map_or(evidence, |flag| flag.evidence);
        self.replace_flag(Some(Flag::new(reason, evidence.max(earlier))));
    }

    pub fn edit_flag(&mut self, edit: impl FnOnce(&mut Flag)) {
        if let Some(mut flag) = self.replace_flag(None) {
            edit(&mut flag);
            self.replace_flag(Some(flag));
        }
    }

    pub fn clear_flag(&mut self) {
        self.replace_flag(None);
    }

    /// Replaces any snapshot or resync that the table had.
    pub fn start_snapshot(&mut self, snapshot: SnapshotState) {
        *self = Self::Snapshotting { snapshot, flag: self.replace_flag(None) };
    }

    /// Replaces any snapshot or resync that the table had.
    pub fn start_resync(&mut self, snapshot: SnapshotState) {
        *self = Self::Resyncing { snapshot, flag: self.replace_flag(None) };
    }

    /// Returns the state of the snapshot or the resync, if the table had one.
    pub fn end_snapshot(&mut self) -> Option<SnapshotState> {
        let (next, ended) = match std::mem::take(self) {
            Self::Snapshotting { snapshot, flag } | Self::Resyncing { snapshot, flag } => {
                (Self::streaming_with(flag), Some(snapshot))
            }
            other => (other, None),
        };
        *self = next;
        ended
    }

    /// It ends any snapshot or resync.
    pub fn drop_table(&mut self) {
        *self = Self::Dropped { flag: self.replace_flag(None) };
    }

    pub fn revive(&mut self) {
        if let Self::Dropped { flag } = self {
            *self = Self::streaming_with(flag.take());
        }
    }

    /// It ends any snapshot or resync.
    pub fn uncapture(&mut self) {
        *self = Self::Uncaptured { flag: self.replace_flag(None) };
    }

    pub fn capture(&mut self) {
        if let Self::Uncaptured { flag } = self {
            *self = Self::streaming_with(flag.take());
        }
    }

    fn streaming_with(flag: Option<Flag>) -> Self {
        flag.map_or(Self::Streaming, |flag| Self::Flagged { flag })
    }

    /// Returns the flag that the table had.
    fn replace_flag(&mut self, new: Option<Flag>) -> Option<Flag> {
        match self {
            Self::Snapshotting { flag, .. }
            | Self::Resyncing { flag, .. }
            | Self::Dropped { flag }
            | Self::Uncaptured { flag } => std::mem::replace(flag, new),
            Self::Streaming | Self::Flagged { .. } => {
                match std::mem::replace(self, Self::streaming_with(new)) {
                    Self::Flagged { flag } => Some(flag),
                    _ => None,
                }
            }
        }
    }
}

/// The fields by which a table's state stores its phase.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredPhase {
    uncaptured: bool,
    #[serde(skip_serializing_if = "Not::not")]
    dropped: bool,
    needs_resync: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flag: Option<StoredFlag>,
    copy: Option<StoredSnapshot>,
}

/// All of a flag but its reason.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredFlag {
    evidence: Evidence,
    #[serde(skip_serializing_if = "Not::not")]
    served: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    obstacle: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredSnapshot {
    #[serde(default)]
    resync: bool,
    #[serde(flatten)]
    snapshot: SnapshotState,
    /// Earlier releases set it on a resync that had to publish every row under a new key.
    #[serde(default, skip_serializing)]
    deletes: bool,
}

impl From<StoredPhase> for Phase {
    /// A stored snapshot is never dropped here. Each start checks whether its table is captured.
    fn from(StoredPhase { uncaptured, dropped, needs_resync, flag, copy }: StoredPhase) -> Self {
        let reason =
            needs_resync.or_else(|| (uncaptured && copy.is_some()).then(|| RECAPTURED_FLAG.into()));
        let StoredFlag { evidence, served: is_served, obstacle } = flag.unwrap_or_default();
        let flag = reason.map(|reason| Flag { reason, evidence, is_served, obstacle });
        match copy {
            Some(StoredSnapshot { resync: true, mut snapshot, deletes }) => {
                // An earlier release stored no cause, and a cursor that a comparison has no use for.
                snapshot.requested |= deletes;
                snapshot.cursor = None;
                snapshot.cause.get_or_insert(match snapshot.requested {
                    true => ResyncCause::Request,
                    false => ResyncCause::Recovery,
                });
                Self::Resyncing { snapshot, flag }
            }
            Some(StoredSnapshot { snapshot, .. }) => Self::Snapshotting { snapshot, flag },
            None if uncaptured => Self::Uncaptured { flag },
            None if dropped => Self::Dropped { flag },
            None => Self::streaming_with(flag),
        }
    }
}

impl From<Phase> for StoredPhase {
    fn from(mut phase: Phase) -> Self {
        let (needs_resync, flag) = phase
            .replace_flag(None)
            .map(|Flag { reason, evidence, is_served: served, obstacle }| {
                (reason, StoredFlag { evidence, served, obstacle })
            })
            .unzip();
        let resync = phase.is_resyncing();
        Self {
            uncaptured: phase.is_uncaptured(),
            dropped: phase.is_dropped(),
            needs_resync,
            flag,
            copy: phase.end_snapshot().map(|snapshot| StoredSnapshot {
                resync,
                snapshot,
                deletes: false,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_outlasts_every_transition_and_every_phase_is_stored_as_it_is() {
        let transitions: [fn(&mut Phase); 7] = [
            |phase| phase.start_snapshot(SnapshotState::default()),
            |phase| phase.start_resync(SnapshotState::for_resync(ResyncCause::Flag)),
            |phase| drop(phase.end_snapshot()),
            Phase::drop_table,
            Phase::revive,
            Phase::uncapture,
            Phase::capture,
        ];
        for (first, second) in transitions.iter().flat_map(|a| transitions.map(|b| (a, b))) {
            let mut phase = Phase::Streaming;
            phase.raise_flag("TRUNCATE", Evidence::RowsRemoved);
            first(&mut phase);
            second(&mut phase);
            let stored = serde_json::to_string(&phase).unwrap();
            assert!(serde_json::from_str::<Phase>(&stored).unwrap() == phase, "{stored}");
            phase.revive();
            assert_eq!(phase.flag(), Some(&Flag::new("TRUNCATE", Evidence::RowsRemoved)));
        }
    }
}

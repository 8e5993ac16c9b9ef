//! The mark on a table whose topic may differ from it.

use serde::{Deserialize, Serialize};

/// The flag of a table that was published, then uncaptured, and is captured again.
pub const RECAPTURED_FLAG: &str = "the filters left it out for a time";

/// It holds no row value and no statement's text.
#[derive(Clone, Debug, PartialEq)]
pub struct Flag {
    /// The latest reason why the topic may differ from the table.
    pub reason: String,
    /// The most that is known of any change since the topic last equalled the table.
    pub evidence: Evidence,
    /// Whether the resync under way began after the flag was last raised, and so may clear it.
    pub is_served: bool,
    /// Why a resync could not clear the flag, with the fix. Such a flag starts no further resync.
    pub obstacle: Option<String>,
}

/// What is known of the change behind a flag. It decides whether rows that have expired from the
/// topic are published again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// No statement gave a reason. An audit or a request found a difference that it could not repair.
    DifferenceFound,
    /// Rows may have changed, or may all be as they were.
    #[default]
    Doubt,
    /// Rows were removed.
    RowsRemoved,
    /// Rows were added, or their values changed.
    RowsChanged,
    /// A stretch of the binlog was not published, and it may have held any change.
    ChangesMissed,
}

impl Flag {
    pub fn new(reason: &str, evidence: Evidence) -> Self {
        Self { reason: reason.into(), evidence, is_served: false, obstacle: None }
    }
}

//! The limits under which a connection reads the rows of tables.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rowcast_engine::mysql::ColumnChoice;

/// How a connection carries out its chunk reads and scans.
#[derive(Clone)]
pub struct ReadOptions {
    /// The longest time for which a read may block the application's statements.
    pub longest_hold: Duration,
    /// Setting this flag ends the read, on the server too.
    pub is_cancelled: Arc<AtomicBool>,
    /// Says whether a column's values may be stored in a checkpoint. A chunk's cursor is stored, so
    /// an index of such columns is preferred.
    pub may_store: ColumnChoice,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            longest_hold: Duration::from_secs(2),
            is_cancelled: Arc::default(),
            may_store: Arc::new(|_, _| true),
        }
    }
}

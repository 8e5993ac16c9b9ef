//! The little that carries over from one session to the next.

use std::collections::BTreeMap;

use rowcast_casting::TableName;

use crate::commit::BufferLimits;
use crate::halt::{Halt, HaltRecord};
use crate::holds::Retries;
use crate::mysql::ServerState;

pub(crate) struct RunState {
    /// The producer's batch size, if the user has set it or a topic has needed a smaller one.
    pub batch_bytes: Option<usize>,
    pub buffer_limits: BufferLimits,
    pub ends_when_caught_up: bool,
    /// Whether a session has gone before, so that the servers may have changed since they were checked.
    pub is_restart: bool,
    /// The server as the first session that got through its start found it.
    pub first_server: Option<ServerState>,
    /// The halt that has ended the last session, if it may have a remedy.
    pub halt: Option<Box<Halt>>,
    /// The holds that no start has committed yet. A start can halt for several tables in turn.
    pub unsaved_holds: BTreeMap<TableName, HaltRecord>,
    /// Whether a start has found no remedy, so that the halt stands.
    pub has_no_remedy: bool,
    /// The table that a remedy has moved to a new topic last.
    pub last_moved: Option<TableName>,
    pub retries: Retries,
}

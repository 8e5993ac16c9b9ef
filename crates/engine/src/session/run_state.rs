//! The little that carries over from one session to the next.

use crate::commit::BufferLimits;
use crate::mysql::ServerState;

pub(crate) struct RunState {
    /// The producer's batch size, which shrinks if a topic takes less.
    pub batch_bytes: usize,
    pub buffer_limits: BufferLimits,
    pub ends_when_caught_up: bool,
    /// Whether a session has gone before, so that the servers may have changed since they were checked.
    pub is_restart: bool,
    /// The server as the first session that got through its start found it.
    pub first_server: Option<ServerState>,
}

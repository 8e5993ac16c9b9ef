//! Judges each held table by its own checkpoint, and the other tables by the connector's.

use std::collections::BTreeMap;

use super::Oracle;
use super::changes::Step;
use super::stored::Checkpoint;
use super::violation::Violation;
use super::violation::ViolationKind::Repeated;
use crate::coverage::Case;
use crate::mysql::server::Server;
use crate::tables;
use crate::trace::Trace;

impl Oracle {
    /// Call it after each Kafka commit, with the checkpoints from before that commit.
    pub(super) fn check_checkpoints(
        &self,
        earlier: &Checkpoint,
        earlier_holds: &BTreeMap<String, Checkpoint>,
        server: &Server,
        trace: &mut Trace,
    ) -> Result<(), Violation> {
        let (stored, holds) = (&self.stored, self.stored.own_checkpoints());
        let checkpoint = stored.checkpoint.as_ref().unwrap_or(earlier);
        let (held, others): (Vec<_>, Vec<_>) = tables::captured()
            .partition(|it| holds.contains_key(*it) || earlier_holds.contains_key(*it));
        self.changes
            .check(Step { tables: &others, from: earlier, to: checkpoint, stored }, server)?;
        trace.reach_if(stored.holds.len() > holds.len(), Case::ReadHeld);
        for table in held {
            let (from, to) = (
                earlier_holds.get(table).unwrap_or(earlier),
                holds.get(table).unwrap_or(checkpoint),
            );
            if let Some(number) = to.done.difference(&checkpoint.done).next() {
                return Repeated.because(format!(
                    "the held {table} has passed {number}, which the stream has not"
                ));
            }
            let (is_released, status) = (!holds.contains_key(table), stored.recent_status(table));
            let is_repaired = self.resync_requests.contains(table)
                && (status.is_flagged || status.work.is_some());
            match self.changes.check(Step { tables: &[table], from, to, stored }, server) {
                Ok(()) if is_released => trace.reach(Case::HeldTableReplayed),
                Ok(()) => trace.reach_if(to.done != checkpoint.done, Case::ChangesHeld),
                Err(_) if is_released && is_repaired => trace.reach(Case::HeldHistoryGivenUp),
                violation => violation?,
            }
        }
        Ok(())
    }
}

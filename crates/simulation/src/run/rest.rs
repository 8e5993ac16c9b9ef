//! Whether a run has come to rest, and what must hold once it has.

use super::{Phase, Run};
use crate::coverage::Case;
use crate::oracle::violation::Violation;
use crate::oracle::violation::ViolationKind::Diverged;
use crate::tables;

impl Run {
    /// Why the run is not at rest, unless it is.
    pub(super) fn unrest(&self) -> Option<String> {
        let (server, stored) = (&self.servers.mysql, &self.oracle.stored);
        let alive = Vec::from_iter(self.processes.iter().filter(|process| process.is_alive()));
        if !matches!(alive[..], [process] if process.is_streaming && !process.is_stopping) {
            return Some(format!(
                "{} processes are alive, and not just one that streams",
                alive.len()
            ));
        }
        if let Some(number) = self.oracle.first_unfinished(server.last_logged() + 1, server) {
            return Some(format!("the checkpoint does not pass transaction {number}"));
        }
        if !self.are_signals_taken_up() {
            return Some("a signal is not taken up".into());
        }
        stored.has_snapshots().then(|| "a snapshot does not end".into())
    }

    /// Each topic must equal its table or be flagged, and a resync must repair each that is flagged.
    pub(super) fn judge_rest(&mut self) -> Result<(), Violation> {
        self.servers.trace.note(|| "the run is at rest".into());
        let (server, mut flagged) = (&self.servers.mysql, Vec::new());
        let resynced = if let Phase::Resyncing(tables) = &self.phase { &tables[..] } else { &[] };
        for table in tables::captured() {
            if !self.oracle.stored.status(table).is_flagged {
                self.oracle.check_equal(table, resynced.contains(&table), server)?;
            } else if resynced.contains(&table) {
                return Diverged.because(format!("{table} is still flagged after its resync"));
            } else if server.latest().contains_key(table) {
                flagged.push(table);
            }
        }
        if let Some(table) = flagged.first().filter(|_| self.scenario.resyncs_automatically) {
            return Diverged.because(format!("{table} stays flagged under resync.automatic"));
        }
        if !resynced.is_empty() {
            self.servers.trace.reach(Case::FlagResynced);
        }
        flagged.iter().for_each(|table| self.send_signal(table, true, None));
        self.phase = if flagged.is_empty() { Phase::Finished } else { Phase::Resyncing(flagged) };
        Ok(())
    }
}

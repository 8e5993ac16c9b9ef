//! Whether a run has come to rest, and what must hold once it has.

use std::time::Duration;

use super::{Phase, Run};
use crate::coverage::Case;
use crate::oracle::Work;
use crate::oracle::violation::Violation;
use crate::oracle::violation::ViolationKind::Diverged;
use crate::tables;

/// How long the audits may take to find every unlogged change, once the faults have ended.
const AUDIT_TIME: Duration = Duration::from_secs(15);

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
        if let Some((table, hold)) = stored.holds.first_key_value() {
            return Some(format!("{table} is held by {}", hold.code));
        }
        if stored.owes_cascades() {
            return Some("the checkpoint still owes a cascade".into());
        }
        if !self.are_signals_taken_up() {
            return Some("a signal is not taken up".into());
        }
        tables::captured().find_map(|table| {
            let status = stored.status(table);
            // Audits never end, and one that only compares has published nothing yet.
            if status.work.is_some_and(|work| work != Work::Audit || status.has_snapshot) {
                return Some(format!("the snapshot or the resync of {table} does not end"));
            }
            let awaits_resync =
                status.is_flagged && !status.is_blocked && self.scenario.resyncs_automatically;
            awaits_resync.then(|| format!("the flag of {table} is not served"))
        })
    }

    /// Each topic must equal its table, as far as the connector may repair it unasked. A person
    /// then asks for a resync of each table that still differs, which must leave no difference.
    pub(super) fn judge_rest(&mut self) -> Result<(), Violation> {
        let (server, trace) = (&self.servers.mysql, &mut self.servers.trace);
        let mut imperfect =
            tables::captured().filter_map(|it| Some((it, self.oracle.imperfection(it, server)?)));
        let Phase::Calm { since } = self.phase else {
            if let Some((table, imperfection)) = imperfect.next() {
                return Diverged
                    .because(format!("after a resync of {table} on request, {imperfection}"));
            }
            trace.reach(Case::ResyncedOnRequest);
            self.phase = Phase::Finished;
            return Ok(());
        };
        match tables::captured().try_for_each(|table| self.oracle.check_table(table, server, trace))
        {
            Err(_) if self.scenario.has_audits && self.servers.now < since + AUDIT_TIME => {
                return Ok(());
            }
            checked => checked?,
        }
        trace.note(|| "the run is at rest".into());
        let imperfect = Vec::from_iter(imperfect.map(|(table, _)| table));
        imperfect.iter().for_each(|table| self.send_signal(table, true, None));
        self.phase = if imperfect.is_empty() { Phase::Finished } else { Phase::Resyncing };
        Ok(())
    }
}

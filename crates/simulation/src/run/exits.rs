//! How a process ends: when it is killed, and whether it had reason to end by itself.

use rowcast_engine::failure::Failure;
use rowcast_engine::halt::{Code, Halt};

use super::Run;
use crate::coverage::Case;
use crate::driver::process::Exit;
use crate::oracle::violation::Violation;
use crate::oracle::violation::ViolationKind::WrongExit;

impl Run {
    /// A process can be killed at any step, and is more likely to be where that is most dangerous.
    pub(super) fn perhaps_kill(&mut self, id: usize) {
        let (process, stored) = (&mut self.processes[id], &self.oracle.stored);
        let is_split = stored.checkpoint.as_ref().is_some_and(|it| !it.splits.is_empty());
        // A split comes late and seldom, when the other crashes may be used up.
        let crashes_left =
            if is_split { &mut self.crashes_in_splits } else { &mut self.scenario.crashes };
        if *crashes_left == 0 || !process.is_alive() {
            return;
        }
        let owes_cascades = stored.owes_cascades();
        let one_in = match is_split || process.is_committing() {
            true => 30,
            false if owes_cascades || !stored.holds.is_empty() => 150,
            false => 700,
        };
        if self.random.within(1..=one_in) > 1 {
            return;
        }
        let mysql = &self.servers.mysql;
        for (case, holds) in [
            (Case::Crash, true),
            (Case::CrashInCommit, process.is_committing()),
            (Case::CrashInSplit, is_split),
            (Case::CrashInSnapshot, stored.has_snapshots()),
            (Case::CrashInResync, stored.has_resyncs()),
            (Case::CrashWithOwedCascade, owes_cascades),
            (Case::CrashWhileHeld, !stored.holds.is_empty()),
            (Case::CrashWithPreparedXa, !self.servers.mysql.prepared.is_empty()),
            (
                Case::CrashWithAnonymousXa,
                mysql.prepared.values().any(|it| !mysql.transactions[it.number].has_gtid),
            ),
        ] {
            self.servers.trace.reach_if(holds, case);
        }
        self.servers.trace.note(|| format!("process {id} is killed"));
        process.kill(&mut self.servers);
        *crashes_left -= 1;
        self.restart_soon();
    }

    pub(super) fn judge_exit(&mut self, id: usize, exit: Exit) -> Result<(), Violation> {
        let process = &self.processes[id];
        let message = exit.as_ref().map_or_else(Failure::to_string, |()| "finished".into());
        self.servers.trace.note(|| format!("process {id} ends: {message}"));
        self.oracle.check_hidden(message.as_bytes(), "the message of an exit")?;
        let is_owner = process.is_latest_claim(&self.servers);
        match exit {
            Err(Failure::Stopped) if process.is_stopping => {
                self.servers.trace.reach(Case::GracefulStop);
            }
            Err(Failure::Fenced) if !is_owner => self.servers.trace.reach(Case::Fenced),
            Err(Failure::Halted(_)) if self.scenario.holds_tables && is_owner => {
                return WrongExit.because(format!("one table has stopped all: {message}"));
            }
            Err(Failure::Halted(halt))
                if halt.code == Code::InvalidDate && self.workload.has_written_invalid_date =>
            {
                self.fix_invalid_date(id, &halt, is_owner)?;
            }
            Err(Failure::Halted(halt)) if halt.code == Code::DefinitionUnknown => {
                self.fix_unknown_definition(&halt, is_owner)?;
            }
            // A successor's records look like another writer's, and Kafka could not say whose they
            // are.
            Err(Failure::Halted(_) | Failure::Refused(_))
                if !is_owner && process.is_unsure_of_claim() => {}
            _ => return WrongExit.because(format!("process {id} ended: {message}")),
        }
        Ok(())
    }

    /// The model logs all of its DDL, so a table with a stored definition never has cause to halt.
    fn fix_unknown_definition(&mut self, halt: &Halt, is_owner: bool) -> Result<(), Violation> {
        let (mysql, table) = (&self.servers.mysql, &halt.table.as_ref().unwrap().table);
        let number = mysql.logged_at(mysql.number_of(&halt.transactions[0]));
        if !mysql.needs_stored_definition(number)
            || is_owner && self.oracle.stored.defined.contains(table)
        {
            return WrongExit.because(format!("the definition of {table} was certain: {halt}"));
        }
        self.servers.trace.reach(Case::DefinitionUnknown);
        self.send_signal(table, true, None);
        Ok(())
    }

    /// Checks that all before the halt is published, and then does what the halt tells its reader
    /// to.
    fn fix_invalid_date(
        &mut self,
        id: usize,
        halt: &Halt,
        is_owner: bool,
    ) -> Result<(), Violation> {
        if self.oracle.expected.values.nulls_invalid_dates {
            return match self.processes[id].runs_with(&self.settings) {
                true => WrongExit.because("the fix of invalid_date does not work"),
                false => Ok(()),
            };
        }
        if let Some(number) = halt.transactions.first().map(|id| self.servers.mysql.number_of(id))
            && let Some(earlier) = self.oracle.first_unfinished(number, &self.servers.mysql)
            && is_owner
        {
            return WrongExit.because(format!("the halt at {number} leaves {earlier} unpublished"));
        }
        self.servers.trace.reach(Case::HaltedAndFixed);
        self.null_invalid_dates();
        Ok(())
    }
}

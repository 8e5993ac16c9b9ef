//! What an operator does about a held table.

use super::Run;
use crate::oracle::violation::Violation;
use crate::oracle::violation::ViolationKind::WrongExit;

/// The fix that the halt `invalid_date` names.
const NULL_INVALID_DATES: &str = "invalid.date.handling.mode=null";

impl Run {
    pub(super) fn fix_holds(&mut self) -> Result<(), Violation> {
        for (table, hold) in self.oracle.stored.holds.clone() {
            match hold.code.as_str() {
                "invalid_date" if self.workload.has_written_invalid_date => {
                    self.null_invalid_dates()
                }
                "definition_unknown" if hold.is_given_up || !self.are_signals_taken_up() => {}
                "definition_unknown" => self.send_signal(&table, true, None),
                code => return WrongExit.because(format!("{table} is held by {code}")),
            }
        }
        Ok(())
    }

    /// Changes the settings, and restarts each process that has the old ones.
    pub(super) fn null_invalid_dates(&mut self) {
        if std::mem::replace(&mut self.oracle.expected.values.nulls_invalid_dates, true) {
            return;
        }
        self.servers.trace.note(|| format!("the settings get {NULL_INVALID_DATES}"));
        self.scenario.properties.push(NULL_INVALID_DATES.into());
        self.settings = self.scenario.settings();
        let running =
            self.processes.iter_mut().filter(|it| it.is_alive() && self.scenario.holds_tables);
        running.for_each(|process| process.stop());
    }
}

//! Changes what the server logs, in the middle of a run.

use super::Run;
use crate::mysql::server::GtidMode;

impl Run {
    pub(super) fn switch_metadata(&mut self) {
        let logs_names = !self.servers.mysql.logs_names;
        self.servers.mysql.logs_names = logs_names;
        self.servers.trace.note(|| format!("mysql logs names: {logs_names}"));
    }

    /// As MySQL's manual says, the last step waits until no transaction without a GTID is unread.
    pub(super) fn step_gtid_mode(&mut self) {
        let (mysql, stored) = (&mut self.servers.mysql, &self.oracle.stored);
        let held = stored.own_checkpoints();
        let is_read = |number| {
            stored.checkpoint.as_ref().is_some_and(|it| it.done.contains(&number))
                && held.values().all(|it| it.done.contains(&number))
        };
        let mut numbered = mysql.transactions.iter().enumerate();
        let mode = match mysql.gtid_mode {
            GtidMode::Off => GtidMode::OnPermissive,
            GtidMode::OnPermissive
                if numbered.all(|(number, it)| it.has_gtid || is_read(number)) =>
            {
                GtidMode::On
            }
            _ => return,
        };
        mysql.gtid_mode = mode;
        mysql.rotate(self.servers.now);
        self.servers.trace.note(|| format!("mysql's gtid_mode is {mode:?}"));
        self.processes.iter_mut().for_each(|process| process.notice_binlog(&mut self.servers));
    }
}

//! Notes the rows of one table that the binlog changes between the checkpoint and a later place.

use std::cell::RefCell;
use std::time::Duration;

use rowcast_casting::{Change, Handler, Origin, Spool, Statement, Table, Transaction};
use rowcast_sink::{Digester, Digests, TableState};
use rowcast_source::{LogPosition, ServerState};
use tempfile::SpooledTempFile;

use super::tally::{Sighting, Tally};
use crate::config::Config;
use crate::failure::Failure;
use crate::halt::Code;
use crate::task::{Position, Stream, XA_MEMORY_BYTES};
use crate::{ledger, planning};

pub struct Watch<'a> {
    pub config: &'a Config,
    pub table: &'a Table,
    pub digests: &'a Digests,
    pub state: &'a TableState,
}

struct Noting<'a> {
    watch: &'a Watch<'a>,
    tally: &'a mut Tally,
    is_undisturbed: bool,
}

impl Watch<'_> {
    /// False if a statement may have changed the table's rows.
    pub fn note_changes(
        &self,
        server: &ServerState,
        position: &Position,
        fence: LogPosition,
        tally: &mut Tally,
    ) -> Result<bool, Failure> {
        if !position.done.contains_all(&server.purged) {
            return Err(Failure::halted(
                Code::PositionPurged,
                "the server has purged changes after the checkpoint",
            ));
        }
        let mut endpoint = self.config.mysql.clone();
        // Where the last transactions are skipped as known, only a heartbeat tells the place.
        endpoint.heartbeat_interval = Duration::from_millis(50);
        let mut stream = Stream::open_aside(&endpoint, server, &position.done, position.last)?;
        let mut noting = Noting { watch: self, tally, is_undisturbed: true };
        while noting.is_undisturbed && stream.position() < fence {
            stream.receive(endpoint.heartbeat_interval)?;
            stream.drain(&mut noting, false)?;
        }
        Ok(noting.is_undisturbed)
    }
}

impl Handler for Noting<'_> {
    type Plan = RefCell<Digester>;
    type Error = Failure;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        let name = &self.watch.table.name;
        name.database == database && name.table == table
    }

    fn plan(&mut self, table: &Table) -> Result<Self::Plan, Failure> {
        let Watch { config, digests, state, .. } = self.watch;
        Ok(RefCell::new(digests.of_rows(planning::plan(config, table, None, Some(state))?)?))
    }

    fn change(
        &mut self,
        plan: &Self::Plan,
        _: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), Failure> {
        let mut digester = plan.borrow_mut();
        for image in change.before.iter().chain(&change.after) {
            let Some((key, digest)) = digester.row(image)? else { continue };
            self.tally.see(Sighting::Touched, key, digest).map_err(Failure::spool)?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Failure> {
        self.is_undisturbed &= !ledger::may_change_rows(statement, &self.watch.table.name);
        Ok(())
    }

    fn commit(&mut self, _: &Transaction) -> Result<(), Failure> {
        Ok(())
    }

    fn unknown_xa(&mut self, _: &str, committed: bool) -> Result<(), Failure> {
        self.is_undisturbed &= !committed;
        Ok(())
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        Box::new(SpooledTempFile::new(XA_MEMORY_BYTES))
    }
}

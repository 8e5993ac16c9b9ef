//! Finds the rows of one table that the binlog changes after the checkpoint.

use std::cell::RefCell;
use std::time::Duration;

use rowcast_casting::{
    AsyncHandler, Change, Origin, Row, Spool, Statement, Table, TableName, Transaction,
};
use rowcast_decoder::Event;
use rowcast_engine::binlog::{Stream, StreamOptions, XA_MEMORY_BYTES};
use rowcast_engine::failure::Failure;
use rowcast_engine::halt::Code;
use rowcast_engine::mysql::{LogPosition, ServerState};
use rowcast_engine::position::Position;
use rowcast_engine::state::TableState;
use rowcast_engine::tables::may_change_rows;
use rowcast_records::decode::{Digester, Digests};

use super::comparison::{Comparison, Observation};
use crate::context::Context;

/// Where the last transactions are skipped as known, only a heartbeat tells how far the dump has come.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(50);

/// Adds each row of one table that the binlog changes to a comparison.
pub struct ChangeReader<'a> {
    context: &'a Context<'a>,
    name: &'a TableName,
    state: &'a TableState,
    digests: &'a Digests,
    comparison: &'a mut Comparison,
    /// Whether rows may have changed with no row events, as by DDL.
    has_unknown_changes: bool,
}

impl<'a> ChangeReader<'a> {
    pub fn new(
        context: &'a Context<'a>,
        name: &'a TableName,
        state: &'a TableState,
        digests: &'a Digests,
        comparison: &'a mut Comparison,
    ) -> Self {
        Self { context, name, state, digests, comparison, has_unknown_changes: false }
    }

    /// Reads the binlog from `checkpoint` to `end`, and returns whether every changed row is known.
    pub async fn read(
        mut self,
        server: &ServerState,
        checkpoint: &Position,
        end: LogPosition,
    ) -> Result<bool, Failure> {
        if !checkpoint.done().contains_all(&server.purged) {
            let cause = "the server has purged changes after the checkpoint";
            return Err(Failure::halted(Code::PositionPurged, cause));
        }
        let options = StreamOptions {
            server,
            done: checkpoint.done(),
            last: checkpoint.last(),
            is_auxiliary: true,
            heartbeat_interval: HEARTBEAT_INTERVAL,
        };
        let mut stream = Stream::open(self.context.io, self.context.settings, options).await?;
        while !self.has_unknown_changes && stream.position() < end {
            stream.receive(HEARTBEAT_INTERVAL).await?;
            stream.drain(&mut self, false).await?;
        }
        // The driver closes the dump only when it runs, and the next table's reads block it.
        drop(stream);
        self.context.io.let_driver_run().await;
        Ok(!self.has_unknown_changes)
    }
}

/// Adds a row of the table or of the binlog to the comparison, under the key of its record.
pub fn observe_row(
    context: &Context<'_>,
    digester: &mut Digester,
    comparison: &mut Comparison,
    observation: Observation,
    row: &impl Row,
) -> Result<(), Failure> {
    let observed = context.with_registry(|| {
        Ok(digester.row(row)?.map(|(key, digest)| comparison.observe(observation, key, digest)))
    })?;
    observed.transpose().map(drop).map_err(Failure::spool)
}

impl AsyncHandler for ChangeReader<'_> {
    type Plan = RefCell<Digester>;
    type Error = Failure;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        self.name.database == database && self.name.table == table
    }

    async fn plan(&mut self, table: &Table) -> Result<Self::Plan, Failure> {
        let plan = self.context.binlog_plan(table, Some(self.state)).await?;
        let mut digester = self.digests.of_rows(plan);
        self.context.with_registry(|| digester.prepare())?;
        Ok(RefCell::new(digester))
    }

    async fn change(
        &mut self,
        digester: &Self::Plan,
        _: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), Failure> {
        let (digester, changed) = (&mut digester.borrow_mut(), Observation::ChangedMeanwhile);
        for row in change.before.iter().chain(&change.after) {
            observe_row(self.context, digester, self.comparison, changed, row)?;
        }
        Ok(())
    }

    async fn statement(&mut self, statement: &Statement, _: &Origin<'_>) -> Result<(), Failure> {
        self.has_unknown_changes |= may_change_rows(statement, self.name);
        Ok(())
    }

    fn observe(&mut self, _: &Event<'_>) {}

    async fn commit(&mut self, _: &Transaction) -> Result<(), Failure> {
        Ok(())
    }

    fn unknown_xa(&mut self, _: &str, committed: bool) -> Result<(), Failure> {
        self.has_unknown_changes |= committed;
        Ok(())
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        self.context.io.temp_file(XA_MEMORY_BYTES)
    }
}

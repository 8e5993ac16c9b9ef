//! Finds the rows that the binlog changed while their tables were compared.
//!
//! To start a dump at a GTID, MySQL reads its current binlog file from the beginning, which can be a
//! gigabyte. So one dump serves all the tables. See `many_tables_share_one_dump_or_need_none`.

use std::cell::RefCell;

use rowcast_casting::{
    AsyncHandler, Change, Described, Origin, Spool, Statement, Table, TableName, Transaction,
    Undescribed,
};
use rowcast_decoder::Event;
use rowcast_engine::binlog::{RECEIVE_WAIT, Stream, StreamOptions, XA_MEMORY_BYTES};
use rowcast_engine::comparison::Identity;
use rowcast_engine::failure::Failure;
use rowcast_engine::foreign_keys::ForeignKeys;
use rowcast_engine::halt::Code;
use rowcast_engine::mysql::{LogPosition, ServerState};
use rowcast_engine::position::Position;
use rowcast_engine::state::{StoredDefinitions, TableState};
use rowcast_engine::tables::may_change_rows;
use rowcast_records::decode::{Digester, Digests};

use super::suspects::Suspects;
use crate::commands::describer::Describer;
use crate::context::Context;

/// The stretch of the binlog whose changes can explain the differences of one table.
pub struct Stretch {
    pub table: TableName,
    /// The number under which the table's suspects are kept.
    pub number: usize,
    /// The checkpoint from before the topic was read. The topic has all of its changes.
    pub start: Position,
    /// Every change that the table's rows showed is before this.
    pub end: LogPosition,
    pub state: TableState,
    pub digests: Digests,
    /// Whether rows may have changed with no row events, as by DDL.
    pub has_unknown_changes: bool,
    /// Whether a table above this one has had a change that a foreign key may have passed on.
    pub may_have_cascaded: bool,
}

impl Stretch {
    /// Whether the event is in this stretch, and can still make a difference to the table's result.
    fn needs(&self, origin: &Origin<'_>) -> bool {
        !self.has_unknown_changes
            && !self.start.done().contains(&origin.transaction.id())
            && origin.place() < self.end
    }
}

/// Adds the rows that change in each of the `stretches` to the suspects. The stretches must be in
/// the order in which their tables were read, and `definitions` are those at the start of the first.
pub async fn read(
    context: &Context<'_>,
    server: &ServerState,
    keys: &ForeignKeys,
    (stretches, definitions): (&mut [Stretch], Option<&StoredDefinitions>),
    suspects: &mut Suspects,
) -> Result<(), Failure> {
    let Some(Stretch { start, .. }) = stretches.first() else { return Ok(()) };
    if !start.done().contains_all(&context.history(server).purged(start.done()).await?) {
        let cause = "the server has purged changes after the checkpoint";
        return Err(Failure::halted(Code::PositionPurged, cause));
    }
    let options =
        StreamOptions { last: start.last(), ..StreamOptions::auxiliary(server, start.done()) };
    let mut stream = Stream::open(context.io, context.settings, options).await?;
    let describer = Describer::new(context, server, definitions);
    let mut reader =
        ChangeReader { context, keys, describer, stretches, suspects, is_in_unknown_xa: false };
    while reader.stretches.iter().any(|it| !it.has_unknown_changes && stream.position() < it.end) {
        stream.receive(RECEIVE_WAIT).await?;
        stream.drain(&mut reader, false).await?;
    }
    // The driver closes the dumps only when it runs, and any further reads block it.
    drop((stream, reader));
    context.io.let_driver_run().await;
    Ok(())
}

struct ChangeReader<'a> {
    context: &'a Context<'a>,
    keys: &'a ForeignKeys,
    describer: Describer<'a>,
    stretches: &'a mut [Stretch],
    suspects: &'a mut Suspects,
    /// Whether the open transaction commits an XA transaction that was prepared before the dump.
    is_in_unknown_xa: bool,
}

/// A table as a table map describes it.
struct MappedTable {
    /// The index of the table's stretch. A table that is only read as a parent has none.
    stretch: Option<usize>,
    /// The indexes of the stretches that its changes can cascade to.
    below: Vec<usize>,
    definition: Table,
    /// It is made at the first change that is needed, since a definition outside the stretch may
    /// be one that has no plan.
    digester: RefCell<Option<Digester>>,
}

impl ChangeReader<'_> {
    fn stretches_below(&self, table: &TableName) -> Vec<usize> {
        let actions = self.keys.below(table);
        let is_below = |stretch: &Stretch| actions.iter().any(|it| it.key.child == stretch.table);
        self.stretches.iter().enumerate().filter(|(_, it)| is_below(it)).map(|it| it.0).collect()
    }
}

impl AsyncHandler for ChangeReader<'_> {
    type Plan = MappedTable;
    type Error = Failure;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        self.stretches.iter().any(|it| it.table.database == database && it.table.table == table)
    }

    async fn describe(
        &mut self,
        unnamed: Undescribed<'_>,
        origin: &Origin<'_>,
    ) -> Result<Option<Described>, Failure> {
        let described = self.describer.describe(unnamed, origin).await?.ok();
        let of_table = self.stretches.iter_mut().filter(|it| it.table == unnamed.table.name);
        for stretch in of_table.filter(|it| described.is_none() && it.needs(origin)) {
            stretch.has_unknown_changes = true;
        }
        Ok(described)
    }

    async fn plan(&mut self, table: &Table) -> Result<MappedTable, Failure> {
        let stretch = self.stretches.iter().position(|it| it.table == table.name);
        let below = self.stretches_below(&table.name);
        Ok(MappedTable { stretch, below, definition: table.clone(), digester: RefCell::default() })
    }

    fn watches(&mut self, database: &str, table: &str) -> bool {
        !self.stretches_below(&TableName::new(database, table)).is_empty()
    }

    fn unreadable_changes(&mut self, table: &TableName) {
        for index in self.stretches_below(table) {
            self.stretches.get_mut(index).into_iter().for_each(|it| it.may_have_cascaded = true);
        }
    }

    async fn change(
        &mut self,
        table: &MappedTable,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), Failure> {
        for &index in table.below.iter().filter(|_| change.may_hide_cascades) {
            let stretch = self.stretches.get_mut(index).filter(|it| it.needs(origin));
            stretch.into_iter().for_each(|it| it.may_have_cascaded = true);
        }
        let (context, stretch) =
            (self.context, table.stretch.and_then(|it| self.stretches.get(it)));
        let Some(stretch) = stretch.filter(|it| it.needs(origin)) else { return Ok(()) };
        if table.digester.borrow().is_none() {
            let plan = context.binlog_plan(&table.definition, Some(&stretch.state)).await?;
            table.digester.replace(Some(stretch.digests.of_rows(plan)));
        }
        let Some(digester) = &mut *table.digester.borrow_mut() else { return Ok(()) };
        let framing = digester.key_framing();
        for row in change.before.iter().chain(&change.after) {
            let identify =
                || Ok(digester.row(row)?.map(|(key, digest)| Identity::of(key, framing, digest)));
            if let Some(identity) = context.with_registry(identify)? {
                self.suspects.add_change(stretch.number, identity).map_err(Failure::spool)?;
            }
        }
        Ok(())
    }

    async fn statement(&mut self, statement: &Statement, at: &Origin<'_>) -> Result<(), Failure> {
        self.describer.follow(statement);
        for stretch in self.stretches.iter_mut().filter(|stretch| stretch.needs(at)) {
            stretch.has_unknown_changes = may_change_rows(statement, &stretch.table);
        }
        Ok(())
    }

    fn observe(&mut self, _: &Event<'_>) {}

    async fn commit(&mut self, transaction: &Transaction) -> Result<(), Failure> {
        if std::mem::take(&mut self.is_in_unknown_xa) {
            for stretch in self.stretches.iter_mut() {
                stretch.has_unknown_changes |= !stretch.start.done().contains(&transaction.id());
            }
        }
        Ok(())
    }

    fn unknown_xa(&mut self, _: &str, committed: bool) -> Result<(), Failure> {
        self.is_in_unknown_xa = committed;
        Ok(())
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        self.context.io.temp_file(XA_MEMORY_BYTES)
    }
}

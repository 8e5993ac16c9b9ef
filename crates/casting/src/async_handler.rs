//! The form of [`Handler`] that the assembler runs. Internal to rowcast.

use rowcast_decoder::Event;

use crate::definitions::{Described, LabelIndex};
use crate::error::{Fault, StreamError};
use crate::handler::{Change, Handler, Origin, Spool, Transaction};
use crate::sql::Statement;
use crate::table::Table;
use crate::table_name::TableName;

/// A table whose map leaves something out, or whose next rows use a label that is not proved.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Undescribed<'a> {
    /// The table as [`Table::from_minimal_map`] gives it.
    pub table: &'a Table,
    pub table_id: u64,
    pub label: Option<LabelIndex>,
}

/// A [`Handler`] that can wait, even between two rows of one event. Each method means what the
/// method of the same name means there.
///
/// The futures of `change` and `commit` become part of the future of each event, so keep them
/// small: box whatever they await only rarely. The assembler boxes those of `plan` and `statement`.
///
/// There is no blanket implementation for every `Handler`, which would make method calls ambiguous
/// in a program that imports both traits. [`Blocking`] adapts one.
#[doc(hidden)]
#[allow(async_fn_in_trait, reason = "an assembler is not Send, so its futures need not be")]
pub trait AsyncHandler {
    type Plan;
    type Error: From<StreamError>;

    fn captures(&mut self, database: &str, table: &str) -> bool;

    #[inline]
    fn accepts_anonymous(&mut self) -> bool {
        true
    }

    /// `None` passes over the rows of one event, as changes that are [unreadable](Self::unreadable_changes).
    async fn describe(
        &mut self,
        unnamed: Undescribed<'_>,
        _: &Origin<'_>,
    ) -> Result<Option<Described>, Self::Error> {
        Err(StreamError::from(Fault::MissingRowMetadata).in_table(&unnamed.table.name).into())
    }

    async fn plan(&mut self, table: &Table) -> Result<Self::Plan, Self::Error>;

    async fn change(
        &mut self,
        plan: &Self::Plan,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), Self::Error>;

    async fn statement(
        &mut self,
        statement: &Statement,
        origin: &Origin<'_>,
    ) -> Result<(), Self::Error>;

    fn observe(&mut self, event: &Event<'_>);

    async fn commit(&mut self, transaction: &Transaction) -> Result<(), Self::Error>;

    fn unknown_xa(&mut self, xid: &str, committed: bool) -> Result<(), Self::Error>;

    fn spool(&mut self) -> Box<dyn Spool>;

    /// The first phase of an XA transaction has ended.
    fn prepared(&mut self, _: &Transaction) {}

    /// Whether the changes that [may hide cascades](Change::may_hide_cascades) are wanted of a
    /// table that is not captured. Such a table's definition or images are never an error.
    fn watches(&mut self, _database: &str, _table: &str) -> bool {
        false
    }

    /// A watched table has had such changes, and they cannot be read.
    fn unreadable_changes(&mut self, _: &TableName) {}

    /// Whether [`observe`](Self::observe) looks at the SQL that is logged beside rows.
    #[inline]
    fn reads_rows_queries(&mut self) -> bool {
        false
    }

    /// Asked before each transaction: whether every table must be bound and planned anew.
    #[inline]
    fn wants_new_plans(&mut self) -> bool {
        false
    }
}

/// Makes a [`Handler`] an [`AsyncHandler`] whose futures are always ready.
#[doc(hidden)]
pub struct Blocking<'a, H>(pub &'a mut H);

impl<H: Handler> AsyncHandler for Blocking<'_, H> {
    type Plan = H::Plan;
    type Error = H::Error;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        self.0.captures(database, table)
    }

    #[inline]
    fn accepts_anonymous(&mut self) -> bool {
        self.0.accepts_anonymous()
    }

    async fn describe(
        &mut self,
        unnamed: Undescribed<'_>,
        _: &Origin<'_>,
    ) -> Result<Option<Described>, H::Error> {
        Ok(Some(self.0.describe(unnamed.table)?.into()))
    }

    async fn plan(&mut self, table: &Table) -> Result<H::Plan, H::Error> {
        self.0.plan(table)
    }

    #[inline]
    async fn change(
        &mut self,
        plan: &H::Plan,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), H::Error> {
        self.0.change(plan, origin, change)
    }

    async fn statement(&mut self, statement: &Statement, _: &Origin<'_>) -> Result<(), H::Error> {
        self.0.statement(statement)
    }

    #[inline]
    fn observe(&mut self, event: &Event<'_>) {
        self.0.observe(event);
    }

    #[inline]
    async fn commit(&mut self, transaction: &Transaction) -> Result<(), H::Error> {
        self.0.commit(transaction)
    }

    fn unknown_xa(&mut self, xid: &str, committed: bool) -> Result<(), H::Error> {
        self.0.unknown_xa(xid, committed)
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        self.0.spool()
    }
}

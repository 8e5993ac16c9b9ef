//! Groups events into transactions.
//!
//! Invariant: [`Handler::commit`] is called only for a transaction whose end was seen and whose
//! every event was understood. Anything out of order is an error, since carrying on could count a
//! transaction as done that lost rows.
//!
//! The handler is never given a row that the log goes on to undo. So an XA transaction is held until
//! it commits, and so is every transaction of a server that logs undone rows: nothing at the start of
//! such a transaction tells how it ends.
//!
//! There is one implementation, and it is async, so that rowcast's own handler can wait in the
//! middle of an event. Each event first moves the state on, in plain functions that may return
//! an [`Action`]. Only an action awaits the handler. So most events start no inner future, and only
//! the rare actions allocate.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use foldhash::HashMap;
use rowcast_decoder::{Body, DecodeError, Event, Gtid, Inflater, LogCursor, Query, RowsEvent};

use crate::bindings::Bindings;
use crate::held_events::{HeldEvent, HeldEvents};
use crate::sql::Control;
use crate::{AsyncHandler, Blocking, Fault, Handler, Origin, Statement, StreamError, Transaction};

/// The type of Group Replication's event for a change of members.
const VIEW_CHANGE: u8 = 37;

/// Turns a log's events into row changes and commits for a [`Handler`] whose plans are `P`.
///
/// After an error it is in no useful state: start again from your last commit with a new one.
pub struct Assembler<P> {
    bindings: Bindings<P>,
    inflater: Option<Inflater>,
    cursor: LogCursor,
    open: Option<Open>,
    /// The events of the open transaction, if it is held.
    held: HeldEvents,
    prepared: HashMap<String, (Transaction, HeldEvents)>,
}

struct Open {
    transaction: Transaction,
    phase: Phase,
    /// Whether it has had rows that the handler wants.
    has_rows: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// After the GTID. A statement here is the whole transaction.
    Named,
    /// In the body of a transaction whose rows go straight to the handler.
    Begun,
    /// In the body of a transaction that is held.
    Holding,
}

/// What the handler must be told because of one event. It is made for every event, so it is kept
/// to two words.
#[derive(Clone, Copy)]
enum Action<'a> {
    Rows(&'a RowsEvent<'a>),
    /// A statement in the body of a transaction.
    Statement(&'a Query<'a>),
    /// A statement that is a whole transaction, such as DDL.
    StatementAndCommit(&'a Query<'a>),
    /// The events that are held.
    ReplayAndCommit,
    Commit,
}

fn out_of_order() -> StreamError {
    DecodeError::Invalid("place in its transaction").into()
}

#[inline]
fn is_in_body(event: &Event<'_>) -> bool {
    matches!(
        event.body,
        Body::TableMap(_) | Body::Rows(_) | Body::Query(_) | Body::Xid | Body::Other
    )
}

#[inline]
fn origin<'a>(transaction: &'a Transaction, cursor: &'a LogCursor) -> Origin<'a> {
    Origin { transaction, file: cursor.file(), position: cursor.start().offset(), row: 0 }
}

impl<P> Default for Assembler<P> {
    fn default() -> Self {
        Self {
            bindings: Bindings::new(),
            inflater: None,
            cursor: LogCursor::default(),
            open: None,
            held: HeldEvents::default(),
            prepared: HashMap::default(),
        }
    }
}

impl<P> Assembler<P> {
    /// An assembler that stands between two transactions.
    pub fn new() -> Self {
        Self::default()
    }

    /// The transaction that has begun and not ended. After an error, the one that caused it.
    pub fn transaction(&self) -> Option<&Transaction> {
        self.open.as_ref().map(|open| &open.transaction)
    }

    /// The GTIDs of the XA transactions that are prepared, and neither committed nor rolled back.
    pub fn prepared(&self) -> impl Iterator<Item = &Gtid> {
        self.prepared_transactions().map(|transaction| &transaction.gtid)
    }

    /// The first phases of those transactions.
    pub fn prepared_transactions(&self) -> impl Iterator<Item = &Transaction> {
        self.prepared.values().map(|(transaction, _)| transaction)
    }

    /// The file, and the offset in it, up to which the log has been seen.
    pub fn position(&self) -> (&str, u64) {
        (self.cursor.file(), self.cursor.end().offset())
    }

    /// Internal to rowcast: the same place.
    #[doc(hidden)]
    #[inline]
    pub fn cursor(&self) -> &LogCursor {
        &self.cursor
    }

    /// Internal to rowcast: for an event between two transactions that is passed over.
    #[doc(hidden)]
    #[inline]
    pub fn cursor_mut(&mut self) -> &mut LogCursor {
        &mut self.cursor
    }

    /// Takes the log's next event.
    #[inline]
    pub fn push<H: Handler<Plan = P>>(
        &mut self,
        event: &Event<'_>,
        handler: &mut H,
    ) -> Result<(), H::Error> {
        let mut handler = Blocking(handler);
        let pushing = pin!(self.push_async(event, &mut handler));
        match pushing.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(outcome) => outcome?,
            // Only the handler is awaited, and the futures of `Blocking` are always ready.
            Poll::Pending => return Err(StreamError::from(DecodeError::Invalid("wait")).into()),
        }
        Ok(())
    }

    /// Internal to rowcast: [`Self::push`] for a handler that can wait. Dropping the future before
    /// it is ready leaves the assembler as an error does.
    #[doc(hidden)]
    #[inline]
    pub async fn push_async<H: AsyncHandler<Plan = P>>(
        &mut self,
        event: &Event<'_>,
        handler: &mut H,
    ) -> Result<(), H::Error> {
        self.cursor.advance(event);
        if let Body::Payload(payload) = event.body {
            let mut inflater = self.inflater.take().unwrap_or_default();
            let mut events = inflater.open(payload).map_err(StreamError::from)?;
            while let Some(inner) = events.next_event().map_err(StreamError::from)? {
                if let Some(action) = self.step(&inner, handler)? {
                    self.act(action, handler).await?;
                }
            }
            drop(events);
            self.inflater = Some(inflater);
        } else if let Some(action) = self.step(event, handler)? {
            self.act(action, handler).await?;
        }
        Ok(())
    }

    /// Tells the handler, and ends the transaction if the action commits it.
    #[inline]
    async fn act<H: AsyncHandler<Plan = P>>(
        &mut self,
        action: Action<'_>,
        handler: &mut H,
    ) -> Result<(), H::Error> {
        match action {
            Action::Rows(rows) => {
                let open = self.open.as_mut().ok_or_else(out_of_order)?;
                let mut origin = origin(&open.transaction, &self.cursor);
                self.bindings.deliver(rows, &mut origin, handler).await?;
                open.has_rows |= origin.row > 0;
                return Ok(());
            }
            Action::Statement(query) => {
                return Box::pin(self.statement(query, true, handler)).await;
            }
            Action::StatementAndCommit(query) => {
                Box::pin(self.statement(query, false, handler)).await?;
            }
            Action::ReplayAndCommit => Box::pin(self.replay(handler)).await?,
            Action::Commit => {}
        }
        let transaction = &mut self.open.as_mut().ok_or_else(out_of_order)?.transaction;
        transaction.end = self.cursor.end();
        handler.commit(transaction).await?;
        self.open = None;
        Ok(())
    }

    async fn statement<H: AsyncHandler>(
        &self,
        query: &Query<'_>,
        in_transaction: bool,
        handler: &mut H,
    ) -> Result<(), H::Error> {
        let transaction = &self.open.as_ref().ok_or_else(out_of_order)?.transaction;
        let origin = origin(transaction, &self.cursor);
        let statement = Statement::read(query, in_transaction).map_err(StreamError::from)?;
        handler.statement(&statement, &origin).await
    }

    /// The held events bring their own table maps, which may come from an earlier file. A statement
    /// counts even where rows are undone, since a rollback undoes neither DDL nor a write to MyISAM.
    async fn replay<H: AsyncHandler<Plan = P>>(&mut self, handler: &mut H) -> Result<(), H::Error> {
        let transaction = &self.open.as_ref().ok_or_else(out_of_order)?.transaction;
        let mut origin = origin(transaction, &self.cursor);
        let (stands_at_commit, are_observed) = (self.held.xid.is_some(), self.held.are_observed);
        let mut events = self.held.replay()?;
        while let Some(HeldEvent { event, offset, is_wanted }) = events.next_event()? {
            if !are_observed {
                handler.observe(&event);
            }
            if !stands_at_commit {
                (origin.position, origin.row) = (offset, 0);
            }
            match &event.body {
                Body::TableMap(map) => self.bindings.bind(map, handler)?,
                Body::Rows(rows) if is_wanted => {
                    self.bindings.deliver(rows, &mut origin, handler).await?
                }
                Body::Query(query) if Control::of(query.text).is_none() => {
                    let statement = Statement::read(query, true).map_err(StreamError::from)?;
                    Box::pin(handler.statement(&statement, &origin)).await?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Moves the state past one event, and returns what the handler must be told, if anything.
    #[inline]
    fn step<'a, H: AsyncHandler>(
        &mut self,
        event: &'a Event<'a>,
        handler: &mut H,
    ) -> Result<Option<Action<'a>>, H::Error> {
        if let Some(open) = &mut self.open {
            open.transaction.is_view_change |=
                matches!(event.body, Body::Other) && event.header.event_type == VIEW_CHANGE;
            if open.phase == Phase::Holding && is_in_body(event) {
                return Ok(self.hold(event, handler)?);
            }
        }
        handler.observe(event);
        let refuse = |fault: Fault| Err(StreamError::from(fault).into());
        match &event.body {
            Body::AnonymousGtid if !handler.accepts_anonymous() => {
                return refuse(Fault::MissingGtid);
            }
            Body::Gtid(_) | Body::AnonymousGtid => {
                self.begin(event)?;
                if handler.wants_new_plans() {
                    self.bindings.invalidate();
                }
            }
            Body::Query(query) => return self.query(query, event, handler),
            Body::TableMap(_) | Body::Rows(_) => return Ok(self.content(event, handler)?),
            Body::Xid => match self.open {
                Some(Open { phase: Phase::Begun, .. }) => return Ok(Some(Action::Commit)),
                _ => return Err(out_of_order().into()),
            },
            Body::XaPrepare { one_phase } => return Ok(self.prepare(*one_phase, handler)?),
            Body::Rotate { .. } | Body::FormatDescription => self.bindings.invalidate(),
            Body::Heartbeat | Body::Other => {}
            Body::Incident => return refuse(Fault::Incident),
            Body::Payload(_) => return Err(out_of_order().into()),
            _ => return refuse(DecodeError::UnknownEvent(event.header.event_type).into()),
        }
        Ok(None)
    }

    #[inline]
    fn begin(&mut self, event: &Event<'_>) -> Result<(), StreamError> {
        let (None, Some(named)) = (&self.open, event.transaction_start()?) else {
            return Err(out_of_order());
        };
        self.bindings.shed_excess();
        let transaction = Transaction {
            gtid: named.gtid,
            prepare: None,
            domain_gtid: named.domain_gtid,
            original_commit_micros: named.original_commit_micros,
            timestamp: event.header.timestamp,
            server_id: event.header.server_id,
            thread_id: 0,
            is_view_change: false,
            start: self.cursor.start(),
            end: self.cursor.end(),
            prepare_start: None,
            begin_offset: match named.domain_gtid {
                Some(_) => self.cursor.start().offset(),
                None => self.cursor.end().offset(),
            },
        };
        let phase = if named.stands_for_begin { self.begin_body(event) } else { Phase::Named };
        self.open = Some(Open { transaction, phase, has_rows: false });
        Ok(())
    }

    #[inline]
    fn begin_body(&mut self, event: &Event<'_>) -> Phase {
        if !event.flavor.logs_undone_rows() {
            return Phase::Begun;
        }
        self.held.reset(event.flavor);
        Phase::Holding
    }

    #[inline]
    fn query<'a, H: AsyncHandler>(
        &mut self,
        query: &'a Query<'a>,
        event: &'a Event<'a>,
        handler: &mut H,
    ) -> Result<Option<Action<'a>>, H::Error> {
        let open = self.open.as_mut().ok_or(Fault::MissingGtid).map_err(StreamError::from)?;
        if matches!(open.phase, Phase::Named) {
            open.transaction.thread_id = query.thread_id;
        }
        Ok(match (Control::of(query.text), open.phase) {
            (Some(Control::Begin), Phase::Named) => {
                let phase = self.begin_body(event);
                self.open.iter_mut().for_each(|open| open.phase = phase);
                None
            }
            (Some(Control::XaStart(xid)), Phase::Named) => {
                open.phase = Phase::Holding;
                self.held.reset(event.flavor);
                (self.held.xid, self.held.are_observed) = (Some(xid), true);
                None
            }
            (Some(Control::XaFinish { xid, committed }), Phase::Named) => {
                let Some((prepare, held)) = self.prepared.remove(&xid) else {
                    return handler.unknown_xa(&xid, committed).map(|()| Some(Action::Commit));
                };
                open.transaction.prepare = Some(prepare.gtid);
                open.transaction.prepare_start = Some(prepare.start);
                if !committed {
                    return Ok(Some(Action::Commit));
                }
                self.held = held;
                Some(Action::ReplayAndCommit)
            }
            (Some(Control::Rollback | Control::RollbackTo(_)), _) if open.has_rows => {
                return Err(StreamError::from(Fault::RollbackInLog).into());
            }
            (Some(Control::Commit | Control::Rollback), Phase::Begun) => Some(Action::Commit),
            (Some(Control::Savepoint(_) | Control::RollbackTo(_)), Phase::Begun) => None,
            (Some(_), _) => return Err(out_of_order().into()),
            (None, Phase::Named) => Some(Action::StatementAndCommit(query)),
            (None, _) => self.content(event, handler)?,
        })
    }

    /// A table map, rows or a statement, in the body of a transaction that is not held.
    #[inline]
    fn content<'a, H: AsyncHandler>(
        &mut self,
        event: &'a Event<'a>,
        handler: &mut H,
    ) -> Result<Option<Action<'a>>, StreamError> {
        match (self.open.as_ref().ok_or(Fault::MissingGtid)?.phase, &event.body) {
            (Phase::Begun, Body::TableMap(map)) => self.bindings.bind(map, handler).map(|()| None),
            (Phase::Begun, Body::Rows(rows)) => Ok(Some(Action::Rows(rows))),
            (Phase::Begun, Body::Query(query)) => Ok(Some(Action::Statement(query))),
            _ => Err(out_of_order()),
        }
    }

    /// An event in the body of a transaction that is held, or the event that ends it. Of what the
    /// handler only observes, no more is kept than it looks at.
    #[inline]
    fn hold<'a, H: AsyncHandler>(
        &mut self,
        event: &Event<'_>,
        handler: &mut H,
    ) -> Result<Option<Action<'a>>, StreamError> {
        let (open, held) = (self.open.as_mut().ok_or_else(out_of_order)?, &mut self.held);
        if held.are_observed {
            handler.observe(event);
        }
        let (mut unread, mut action) = (0, None);
        match &event.body {
            Body::TableMap(map) => self.bindings.bind(map, handler)?,
            Body::Rows(rows) if self.bindings.ignores(rows) => {
                unread = rows.images.len().saturating_sub(1)
            }
            Body::Rows(_) => open.has_rows = true,
            Body::Xid => action = Some(Action::ReplayAndCommit),
            Body::Query(query) => match Control::of(query.text) {
                None => open.transaction.thread_id = query.thread_id,
                Some(Control::Commit) => action = Some(Action::ReplayAndCommit),
                Some(Control::Rollback) => {
                    held.roll_back(None);
                    action = Some(Action::ReplayAndCommit);
                }
                Some(Control::Savepoint(name)) => held.set_savepoint(name),
                Some(Control::RollbackTo(name)) => {
                    if !held.roll_back(Some(&name)) && open.has_rows {
                        return Err(Fault::RollbackInLog.into());
                    }
                }
                Some(Control::XaEnd(xid)) => held.xid = Some(xid),
                Some(_) => return Err(out_of_order()),
            },
            _ if handler.reads_rows_queries() => {}
            _ => unread = event.rows_query().map_or(0, <[u8]>::len),
        }
        let bytes = event.bytes.get(..event.bytes.len() - unread).unwrap_or_default();
        let is_wanted = !matches!(&event.body, Body::Rows(rows) if self.bindings.ignores(rows));
        held.hold(bytes, self.cursor.start().offset(), is_wanted, || handler.spool())?;
        Ok(action)
    }

    fn prepare<'a, H: AsyncHandler>(
        &mut self,
        one_phase: bool,
        handler: &mut H,
    ) -> Result<Option<Action<'a>>, StreamError> {
        let open = self.open.as_mut().filter(|open| open.phase == Phase::Holding);
        let (open, xid) = open.zip(self.held.xid.clone()).ok_or_else(out_of_order)?;
        if one_phase {
            return Ok(Some(Action::ReplayAndCommit));
        }
        open.transaction.end = self.cursor.end();
        let held = self.held.take(|| handler.spool())?;
        if self.prepared.insert(xid, (open.transaction, held)).is_some() {
            return Err(out_of_order());
        }
        handler.prepared(&open.transaction);
        self.open = None;
        Ok(None)
    }
}

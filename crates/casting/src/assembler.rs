//! Groups events into transactions.
//!
//! Invariant: [`Handler::commit`] is called only for a transaction whose end was seen and whose
//! every event was understood. Anything out of order is an error, since carrying on could count a
//! transaction as done that lost rows.

use foldhash::HashMap;
use rowcast_decoder::{Body, DecodeError, Event, Gtid, GtidEvent, Header, Inflater, Query};

use crate::bindings::Bindings;
use crate::sql::Control;
use crate::xa::HeldEvents;
use crate::{Fault, Handler, Origin, Statement, StreamError, Transaction};

/// The type of Group Replication's event for a change of members.
const VIEW_CHANGE: u8 = 37;

/// Turns a log's events into row changes and commits for a [`Handler`] whose plans are `P`.
///
/// After an error it is in no useful state: start again from your last commit with a new one.
pub struct Assembler<P> {
    bindings: Bindings<P>,
    inflater: Option<Inflater>,
    file: String,
    /// Where the last event that has a place in the file starts and ends.
    start: u64,
    end: u64,
    open: Option<Open>,
    prepared: HashMap<String, (Gtid, HeldEvents)>,
}

struct Open {
    transaction: Transaction,
    phase: Phase,
    /// Whether the handler has been given anything that a rollback would have to undo.
    has_rows: bool,
}

enum Phase {
    /// After the GTID. A statement here is the whole transaction.
    Named,
    /// After `BEGIN`.
    Begun,
    /// After `XA START`.
    Holding(HeldEvents),
}

fn out_of_order() -> StreamError {
    DecodeError::Invalid("place in its transaction").into()
}

impl<P> Default for Assembler<P> {
    fn default() -> Self {
        Self {
            bindings: Bindings::new(),
            inflater: None,
            file: String::new(),
            start: 0,
            end: 0,
            open: None,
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
        self.prepared.values().map(|(gtid, _)| gtid)
    }

    /// The file, and the offset in it, up to which the log has been seen.
    pub fn position(&self) -> (&str, u64) {
        (&self.file, self.end)
    }

    /// Takes the log's next event.
    #[inline]
    pub fn push<H: Handler<Plan = P>>(
        &mut self,
        event: &Event<'_>,
        handler: &mut H,
    ) -> Result<(), H::Error> {
        self.advance(&event.header);
        let Body::Payload(payload) = event.body else { return self.dispatch(event, handler) };
        let mut inflater = self.inflater.take().unwrap_or_default();
        let mut events = inflater.open(payload).map_err(StreamError::from)?;
        while let Some(inner) = events.next_event().map_err(StreamError::from)? {
            self.dispatch(&inner, handler)?;
        }
        drop(events);
        self.inflater = Some(inflater);
        Ok(())
    }

    /// Headers hold 32 bits of an offset, and one large transaction can take a file past that.
    #[inline]
    fn advance(&mut self, header: &Header) {
        if header.end_position != 0 {
            let ahead = header.end_position.wrapping_sub(self.end as u32);
            self.end = match self.open {
                Some(_) => self.end.wrapping_add(ahead.into()),
                None => header.end_position.into(),
            };
            self.start = self.end.saturating_sub(header.size.into());
        }
    }

    #[inline]
    fn dispatch<H: Handler<Plan = P>>(
        &mut self,
        event: &Event<'_>,
        handler: &mut H,
    ) -> Result<(), H::Error> {
        handler.observe(event);
        let refuse = |fault: Fault| Err(StreamError::from(fault).into());
        match &event.body {
            Body::Gtid(gtid) => Ok(self.begin(gtid, &event.header)?),
            Body::Query(query) => self.query(query, event, handler),
            Body::TableMap(_) | Body::Rows(_) => self.content(event, handler),
            Body::Xid => match self.open {
                Some(Open { phase: Phase::Begun, .. }) => self.commit(handler),
                _ => Err(out_of_order().into()),
            },
            Body::XaPrepare { one_phase } => self.prepare(*one_phase, handler),
            Body::Rotate { file, position } => {
                (self.file, self.end) = ((*file).to_owned(), *position);
                self.bindings.invalidate();
                Ok(())
            }
            Body::FormatDescription => {
                self.bindings.invalidate();
                Ok(())
            }
            Body::Other if event.header.event_type == VIEW_CHANGE => {
                self.open.iter_mut().for_each(|open| open.transaction.is_view_change = true);
                Ok(())
            }
            Body::Heartbeat | Body::Other => Ok(()),
            Body::AnonymousGtid => refuse(Fault::MissingGtid),
            Body::Incident => refuse(Fault::Incident),
            Body::Payload(_) => Err(out_of_order().into()),
            _ => refuse(DecodeError::UnknownEvent(event.header.event_type).into()),
        }
    }

    #[inline]
    fn begin(&mut self, event: &GtidEvent, header: &Header) -> Result<(), StreamError> {
        if self.open.is_some() {
            return Err(out_of_order());
        }
        self.bindings.shed_excess();
        let transaction = Transaction {
            gtid: event.gtid,
            prepare: None,
            original_commit_micros: event.original_commit_micros,
            timestamp: header.timestamp,
            server_id: header.server_id,
            thread_id: 0,
            is_view_change: false,
        };
        self.open = Some(Open { transaction, phase: Phase::Named, has_rows: false });
        Ok(())
    }

    #[inline]
    fn commit<H: Handler>(&mut self, handler: &mut H) -> Result<(), H::Error> {
        handler.commit(&self.open.as_ref().ok_or_else(out_of_order)?.transaction)?;
        self.open = None;
        Ok(())
    }

    #[inline]
    fn query<H: Handler<Plan = P>>(
        &mut self,
        query: &Query<'_>,
        event: &Event<'_>,
        handler: &mut H,
    ) -> Result<(), H::Error> {
        let open = self.open.as_mut().ok_or(Fault::MissingGtid).map_err(StreamError::from)?;
        if matches!(open.phase, Phase::Named) {
            open.transaction.thread_id = query.thread_id;
        }
        match (Control::of(query.text), &open.phase) {
            (Some(Control::Begin), Phase::Named) => open.phase = Phase::Begun,
            (Some(Control::XaStart(xid)), Phase::Named) => {
                open.phase = Phase::Holding(HeldEvents::new(xid, handler.spool()));
            }
            (Some(Control::XaFinish { xid, committed }), Phase::Named) => {
                match self.prepared.remove(&xid) {
                    Some((prepare, held)) => {
                        open.transaction.prepare = Some(prepare);
                        if committed {
                            self.release(held, handler)?;
                        }
                    }
                    None => handler.unknown_xa(&xid, committed)?,
                }
                self.commit(handler)?;
            }
            (Some(Control::Rollback | Control::RollbackTo), _) if open.has_rows => {
                return Err(StreamError::from(Fault::RollbackInLog).into());
            }
            (Some(Control::Commit | Control::Rollback), Phase::Begun) => self.commit(handler)?,
            (Some(Control::Savepoint | Control::RollbackTo), Phase::Begun | Phase::Holding(_))
            | (Some(Control::XaEnd), Phase::Holding(_)) => {}
            (Some(_), _) => return Err(out_of_order().into()),
            (None, Phase::Named) => {
                let (transaction, file, position) = (&open.transaction, &self.file, self.start);
                let statement = Statement::read(query, false).map_err(StreamError::from)?;
                handler
                    .statement_at(&statement, &Origin { transaction, file, position, row: 0 })?;
                self.commit(handler)?;
            }
            (None, _) => self.content(event, handler)?,
        }
        Ok(())
    }

    /// A table map, rows or a statement, in the body of a transaction.
    #[inline]
    fn content<H: Handler<Plan = P>>(
        &mut self,
        event: &Event<'_>,
        handler: &mut H,
    ) -> Result<(), H::Error> {
        let open = self.open.as_mut().ok_or(Fault::MissingGtid).map_err(StreamError::from)?;
        match &mut open.phase {
            Phase::Named => Err(out_of_order().into()),
            Phase::Begun => {
                let (file, position) = (&self.file, self.start);
                let mut origin = Origin { transaction: &open.transaction, file, position, row: 0 };
                apply(&mut self.bindings, event, &mut origin, handler)?;
                open.has_rows |= origin.row > 0;
                Ok(())
            }
            Phase::Holding(held) => {
                match &event.body {
                    Body::TableMap(map) => self.bindings.bind(map, handler)?,
                    Body::Rows(rows) if self.bindings.is_uncaptured(rows.table_id) => return Ok(()),
                    _ => open.has_rows = true,
                }
                Ok(held.hold(event)?)
            }
        }
    }

    fn prepare<H: Handler<Plan = P>>(
        &mut self,
        one_phase: bool,
        handler: &mut H,
    ) -> Result<(), H::Error> {
        let open = self.open.as_mut().ok_or_else(out_of_order)?;
        let Phase::Holding(held) = std::mem::replace(&mut open.phase, Phase::Named) else {
            return Err(out_of_order().into());
        };
        if one_phase {
            self.release(held, handler)?;
            return self.commit(handler);
        }
        if self.prepared.insert(held.xid.clone(), (open.transaction.gtid, held)).is_some() {
            return Err(out_of_order().into());
        }
        self.open = None;
        Ok(())
    }

    /// The held events bring their own table maps, which may come from an earlier file.
    fn release<H: Handler<Plan = P>>(
        &mut self,
        held: HeldEvents,
        handler: &mut H,
    ) -> Result<(), H::Error> {
        let transaction = &self.open.as_ref().ok_or_else(out_of_order)?.transaction;
        let mut origin = Origin { transaction, file: &self.file, position: self.start, row: 0 };
        held.replay(|event| apply(&mut self.bindings, event, &mut origin, handler))
    }
}

#[inline]
fn apply<H: Handler>(
    bindings: &mut Bindings<H::Plan>,
    event: &Event<'_>,
    origin: &mut Origin<'_>,
    handler: &mut H,
) -> Result<(), H::Error> {
    match &event.body {
        Body::TableMap(map) => Ok(bindings.bind(map, handler)?),
        Body::Rows(rows) => bindings.deliver(rows, origin, handler),
        Body::Query(query) => {
            handler.statement_at(&Statement::read(query, true).map_err(StreamError::from)?, origin)
        }
        _ => Err(out_of_order().into()),
    }
}

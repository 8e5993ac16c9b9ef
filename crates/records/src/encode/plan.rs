//! A table's layout, compiled: which records a change gives, and how each is written.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use rowcast_casting::{Row, RowImage, TableName};
use serde_json::Value as Json;

use super::program::{Inputs, Program};
use super::scribe::{Draft, Outcome, Scribe};
use super::stamp::Facts;
use super::{Order, Outlets, Stage, Stamp, compile};
use crate::read::replace_row;
use crate::schema::envelope::{self, Kind};
use crate::schema::node::{Image, Message, Node, Source};
use crate::schema::{Choice, Chooser};
use crate::{Converter, Format, KeyHint, Layout, Route, Side, SinkError, Stale, TopicUse};

pub struct Plan {
    pub layout: Layout,
    pub route: Route,
    /// Of the topic that new rows go to.
    pub topic_use: TopicUse,
    scribe: Scribe,
    outcomes: [OnceCell<Outcome>; Kind::COUNT],
    /// Each writes `after`: the key before any transform, the table's own key, and the value.
    identities: [OnceCell<Program>; 3],
    compared: RefCell<[Vec<u8>; 2]>,
}

/// What a plan writes on, and with.
pub struct Desk<'a> {
    pub stage: &'a mut Stage,
    pub outlets: &'a mut dyn Outlets,
    pub stamp: &'a Stamp,
}

/// The schema of new rows' keys or values.
pub struct Schema {
    /// Avro's, or the JSON converter's.
    pub text: Json,
    pub subject: Option<String>,
    /// The registry's. Another converter's keys have a hash of their outline in its place.
    pub id: Option<u32>,
    /// Whether its subject has versions, and none of them fits.
    pub is_change: bool,
    pub retyped: Vec<String>,
}

/// With the schema that was chosen for it, if that is Avro's.
type Fitted = (Node, Option<Rc<Choice>>);

#[derive(Clone, Copy)]
enum Identity {
    Key,
    Primary,
    Value,
}

impl Draft for (&Plan, Kind) {
    fn message(&self) -> Message {
        envelope::message(self.1, &self.0.layout, &self.0.scribe.format)
    }

    fn amend(&self, message: &mut Message) {
        let (plan, kind) = *self;
        if matches!(kind, Kind::Swept | Kind::SweptBare | Kind::SweptTombstone) {
            message.key = Some(Node::leaf("bytes", Source::Verbatim(Side::Key)));
            message.headers.retain(|(_, header)| header.cells().is_empty());
            // What stands round the row is written as the chosen schema has it.
            let is_fitted = kind == Kind::Swept && plan.scribe.fit(message, Side::Value).is_ok();
            replace_row(&mut message.value, is_fitted);
        }
    }

    fn is_dispensable(&self) -> bool {
        self.1 == Kind::Truncate
    }
}

impl Plan {
    /// It asks nothing of any server yet.
    pub fn new(layout: Layout, format: &Arc<Format>, hint: KeyHint) -> Result<Self, SinkError> {
        let route = format.route(&layout.table);
        let is_routed = !matches!(route, Route::Own(_));
        let chooser =
            Chooser::new(Some(layout.table.clone()), hint, format.modes.is_debezium, is_routed);
        let primary = layout.primary.iter().map(|field| field.index).collect();
        let (outcomes, identities, compared) = Default::default();
        let scribe = Scribe { format: format.clone(), chooser, primary };
        let mut plan = Self {
            layout,
            route,
            topic_use: TopicUse::Events,
            scribe,
            outcomes,
            identities,
            compared,
        };
        if let Some(message) = plan.message(Kind::Create)? {
            plan.topic_use = plan.scribe.topic_use(&message);
        }
        Ok(plan)
    }

    pub fn table(&self) -> &TableName {
        &self.layout.table
    }

    /// Whether the table has a key, whatever its records have.
    pub fn is_keyed(&self) -> bool {
        !self.layout.primary.is_empty()
    }

    pub(crate) fn format(&self) -> &Format {
        &self.scribe.format
    }

    /// `None` if it is dropped, or if its topic depends on the row.
    pub(crate) fn message(&self, kind: Kind) -> Result<Option<Message>, SinkError> {
        Ok(self.scribe.transform(&(self, kind), &[])?.ok())
    }

    /// One side of a new row's record, as its converter will write it.
    pub(crate) fn fitted(&self, side: Side) -> Result<Option<Fitted>, SinkError> {
        let Some(mut message) = self.message(Kind::Create)? else { return Ok(None) };
        let choice = self.scribe.fit(&mut message, side)?;
        Ok(message.side(side).take().map(|node| (node, choice)))
    }

    /// It reads the registry, and changes nothing in it. `None` if new rows have no such side.
    pub fn schema(&self, side: Side) -> Result<Option<Schema>, SinkError> {
        let Some((node, choice)) = self.fitted(side)? else { return Ok(None) };
        let Some(Choice { subject, text, id, is_change, retyped }) = choice.as_deref() else {
            let program = self.scribe.compile_part(&node, side, 0)?;
            let (text, id) = (node.to_connect(), program.map(|program| program.outline()));
            return Ok(Some(Schema {
                text,
                subject: None,
                id,
                is_change: false,
                retyped: Vec::new(),
            }));
        };
        Ok(Some(Schema {
            text: serde_json::from_str(text).unwrap_or_default(),
            subject: Some(subject.clone()),
            id: id.get(),
            is_change: *is_change,
            retyped: retyped.clone(),
        }))
    }

    /// The schema that a subject with no versions would get. It asks nothing of the registry.
    pub fn first_avro_schema(&self, side: Side) -> Option<Json> {
        let Converter::Avro(options) = self.format().converter(side) else { return None };
        let mut node = self.message(Kind::Create).ok()??.side(side).take()?;
        node.ready_for_avro(options);
        Some(node.to_avro())
    }

    /// Opens the topic of new rows and registers their schemas, ahead of the first.
    pub fn prepare(&self, outlets: &mut dyn Outlets) -> Result<(), SinkError> {
        let outcome = self.scribe.compile(&(self, Kind::Create), &[], outlets)?;
        self.outcomes.first().map(|kept| kept.set(outcome));
        Ok(())
    }

    #[inline]
    fn write<R: Row>(
        &self,
        kind: Kind,
        desk: &mut Desk<'_>,
        inputs: &Inputs<'_, R>,
    ) -> Result<(), SinkError> {
        let Some(kept) = self.outcomes.get(kind as usize) else { return Ok(()) };
        self.scribe.write((kept, &(self, kind)), inputs, desk.stage, desk.outlets)
    }

    /// Stages the records of one change, and counts them in `order`. After an error, drop the
    /// stage's unsettled records.
    #[inline]
    pub fn write_change<R: Row>(
        &self,
        desk: &mut Desk<'_>,
        (row, order): (u32, &mut Order),
        rows: [Option<&R>; 2],
    ) -> Result<(), SinkError> {
        for &kind in self.kinds(desk.stage, rows)? {
            if kind.is_event() {
                *order = Order { total: order.total + 1, table: order.table + 1 };
            } else if !self.has_tombstones() {
                continue;
            }
            let facts = Facts { row, order: *order, ..Facts::new(desk.stamp) };
            self.write(kind, desk, &Inputs::new(rows, facts))?;
        }
        Ok(())
    }

    /// How many events a change counts as in its transaction.
    pub fn events<R: Row>(
        &self,
        stage: &mut Stage,
        rows: [Option<&R>; 2],
    ) -> Result<i64, SinkError> {
        Ok(self.kinds(stage, rows)?.iter().filter(|kind| kind.is_event()).count() as i64)
    }

    #[inline]
    fn kinds<R: Row>(
        &self,
        stage: &mut Stage,
        rows: [Option<&R>; 2],
    ) -> Result<&'static [Kind], SinkError> {
        let format = self.format();
        Ok(match rows {
            [None, Some(_)] if !format.skips('c') => &[Kind::Create],
            [Some(_), None] if !format.skips('d') => &[Kind::Delete, Kind::Tombstone],
            [Some(old), Some(new)] if !format.skips('u') => {
                if !self.are_alike(Identity::Key, stage, [old, new])? {
                    &[Kind::MovedFrom, Kind::MovedTombstone, Kind::MovedTo]
                } else if format.skips_unchanged
                    && self.are_alike(Identity::Value, stage, [old, new])?
                {
                    &[]
                } else {
                    &[Kind::Update]
                }
            }
            _ => &[],
        })
    }

    /// Debezium sends one even where there is no key.
    fn has_tombstones(&self) -> bool {
        let format = self.format();
        format.tombstones && (format.modes.is_debezium || !self.layout.key.is_empty())
    }

    #[inline]
    pub fn write_copied<R: Row>(&self, desk: &mut Desk<'_>, row: &R) -> Result<(), SinkError> {
        self.write(Kind::Read, desk, &Inputs::new([None, Some(row)], Facts::new(desk.stamp)))
    }

    /// Stages an `op=t`, and says whether it did: a compacted topic or a transform may leave it out.
    pub fn write_truncation(&self, desk: &mut Desk<'_>) -> Result<bool, SinkError> {
        let (mark, facts) = (desk.stage.mark(), Facts::new(desk.stamp));
        self.write(Kind::Truncate, desk, &Inputs::<RowImage<'_>>::new([None; 2], facts))?;
        Ok(desk.stage.mark() > mark)
    }

    /// Stages the deletion of a key that the table no longer has.
    pub fn write_swept(&self, desk: &mut Desk<'_>, stale: &Stale) -> Result<(), SinkError> {
        if self.format().skips('d') {
            return Ok(());
        }
        let (preamble, row) = stale.last.as_ref().map(|(it, row)| (&it[..], &row[..])).unzip();
        let mut inputs = Inputs::<RowImage<'_>>::new([None; 2], Facts::new(desk.stamp));
        (inputs.verbatim, inputs.preamble) = ([&stale.key, row.unwrap_or_default()], preamble);
        self.write(if row.is_some() { Kind::Swept } else { Kind::SweptBare }, desk, &inputs)?;
        inputs.preamble = None;
        if self.has_tombstones() { self.write(Kind::SweptTombstone, desk, &inputs) } else { Ok(()) }
    }

    /// Calls `each` with what tells apart the rows of the records after `mark`: their keys if
    /// those can, and else the table's own.
    #[inline]
    pub fn identify<R: Row, E: From<SinkError>>(
        &self,
        (stage, mark): (&mut Stage, usize),
        rows: [Option<&R>; 2],
        mut each: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.topic_use == TopicUse::Rows {
            return stage.since(mark).filter_map(|record| record.key).try_for_each(each);
        }
        let ([bytes, _], is_published) = (&mut *self.compared.borrow_mut(), stage.mark() > mark);
        for row in rows.into_iter().flatten().filter(|_| is_published) {
            self.write_identity(Identity::Primary, stage, row, bytes)?;
            each(bytes)?;
        }
        Ok(())
    }

    #[inline]
    fn are_alike<R: Row>(
        &self,
        identity: Identity,
        stage: &mut Stage,
        [old, new]: [&R; 2],
    ) -> Result<bool, SinkError> {
        let [one, other] = &mut *self.compared.borrow_mut();
        self.write_identity(identity, stage, old, one)?;
        self.write_identity(identity, stage, new, other)?;
        Ok(one == other)
    }

    #[inline]
    fn write_identity<R: Row>(
        &self,
        identity: Identity,
        stage: &mut Stage,
        row: &R,
        out: &mut Vec<u8>,
    ) -> Result<(), SinkError> {
        static NO_STAMP: Stamp = Stamp::NONE;
        let (layout, [key, primary, value]) = (&self.layout, &self.identities);
        let (kept, fields) = match identity {
            Identity::Key => (key, &layout.key),
            Identity::Primary => (primary, &layout.primary),
            Identity::Value => (value, &layout.value),
        };
        let program = kept
            .get_or_init(|| compile::identity(&envelope::row(layout, "", fields, Image::After)));
        out.clear();
        out.shrink_to(1 << 16);
        let inputs = Inputs::new([None, Some(row)], Facts::new(&NO_STAMP));
        program.write(&inputs, None, &mut stage.scratch, out).map(drop)
    }
}

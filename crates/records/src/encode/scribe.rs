//! Takes a kind of record through the transforms and the converters when the first of it comes,
//! and keeps what that gives for all the rest.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use rowcast_casting::{Row, TableName};

use super::form::Datum;
use super::program::{Inputs, Program};
use super::writer::Writer;
use super::{Stage, compile};
use crate::schema::node::{Cell, Message, Node, Source};
use crate::schema::{Choice, Chooser, MAX_TOPIC_LENGTH};
use crate::transform::{self, Stop};
use crate::{Converter, Destination, Format, Side, SinkError, TopicUse, UnfitKind};

/// How many values of a column that names topics are kept compiled.
const MAX_ROUTES: usize = 1000;

/// Where topics come from.
pub trait Outlets {
    /// False if nothing may change, so that a schema that is not registered gets the id 0.
    fn is_live(&self) -> bool;

    /// `table` is `None` for a record that is no row change.
    fn open(
        &mut self,
        topic: &str,
        topic_use: TopicUse,
        table: Option<&TableName>,
    ) -> Result<Destination, SinkError>;
}

pub(super) struct Scribe {
    pub format: Arc<Format>,
    pub chooser: Chooser,
    /// The columns of the table's own key.
    pub primary: Vec<usize>,
}

pub(super) enum Outcome {
    Dropped,
    Written(Box<Writer>),
    /// By the value of a column.
    Routed(Cell, RefCell<HashMap<Option<String>, Rc<Outcome>>>),
}

/// A kind of record, before the transforms and after them.
pub(super) trait Draft {
    fn message(&self) -> Message;

    fn amend(&self, _: &mut Message) {}

    /// Whether it is left out where a compacted topic would refuse it.
    fn is_dispensable(&self) -> bool {
        false
    }
}

impl Scribe {
    #[inline]
    pub fn write<R: Row>(
        &self,
        (kept, draft): (&OnceCell<Outcome>, &impl Draft),
        inputs: &Inputs<'_, R>,
        stage: &mut Stage,
        outlets: &mut dyn Outlets,
    ) -> Result<(), SinkError> {
        match kept.get() {
            Some(Outcome::Written(writer)) => writer.write(stage, inputs),
            Some(outcome) => self.follow((outcome, draft), Vec::new(), inputs, stage, outlets),
            None => {
                let outcome = self.compile(draft, &[], outlets)?;
                self.follow(
                    (kept.get_or_init(|| outcome), draft),
                    Vec::new(),
                    inputs,
                    stage,
                    outlets,
                )
            }
        }
    }

    fn follow<R: Row>(
        &self,
        (outcome, draft): (&Outcome, &impl Draft),
        mut known: Vec<Option<String>>,
        inputs: &Inputs<'_, R>,
        stage: &mut Stage,
        outlets: &mut dyn Outlets,
    ) -> Result<(), SinkError> {
        let (cell, routes) = match outcome {
            Outcome::Dropped => return Ok(()),
            Outcome::Written(writer) => return writer.write(stage, inputs),
            Outcome::Routed(cell, routes) => (cell, routes),
        };
        let value = match inputs.cell(cell, &mut stage.scratch)? {
            Datum::Text(text) => Some(String::from_utf8_lossy(text).into_owned()),
            _ => None,
        };
        let mut routes = routes.borrow_mut();
        let found = routes.get(&value).cloned();
        known.push(value);
        let next = match found {
            Some(next) => next,
            None => {
                if routes.len() >= MAX_ROUTES {
                    routes.clear();
                }
                let next = Rc::new(self.compile(draft, &known, outlets)?);
                routes.extend(known.last().map(|value| (value.clone(), next.clone())));
                next
            }
        };
        self.follow((&next, draft), known, inputs, stage, outlets)
    }

    /// The message after the transforms, or what takes its place.
    pub fn transform(
        &self,
        draft: &impl Draft,
        known: &[Option<String>],
    ) -> Result<Result<Message, Outcome>, SinkError> {
        let mut message = match transform::apply(&self.format.transforms, draft.message(), known) {
            Ok(message) => message,
            Err(Stop::Dropped) => return Ok(Err(Outcome::Dropped)),
            Err(Stop::Needs(cell)) => return Ok(Err(Outcome::Routed(cell, RefCell::default()))),
            Err(Stop::Failed(cause)) => return Err(self.failed(cause)),
        };
        let topic = message.topic.as_str();
        if ["", ".", ".."].contains(&topic)
            || topic.len() > MAX_TOPIC_LENGTH
            || !crate::has_topic_characters(topic)
        {
            // It may be a row's value, so it is not shown.
            return Err(
                self.failed("the transforms give a topic a name that Kafka does not allow".into())
            );
        }
        draft.amend(&mut message);
        Ok(Ok(message))
    }

    #[cold]
    pub fn compile(
        &self,
        draft: &impl Draft,
        known: &[Option<String>],
        outlets: &mut dyn Outlets,
    ) -> Result<Outcome, SinkError> {
        let mut message = match self.transform(draft, known)? {
            Ok(message) => message,
            Err(outcome) => return Ok(outcome),
        };
        let destination =
            outlets.open(&message.topic, self.topic_use(&message), self.chooser.table.as_ref())?;
        if draft.is_dispensable() && destination.is_compacted {
            return Ok(Outcome::Dropped);
        }
        let registers = outlets.is_live();
        let key = self.program(&mut message, Side::Key, registers)?;
        let value = self.program(&mut message, Side::Value, registers)?;
        let Message { topic, headers, partition, timestamp, unless_blank, .. } = message;
        let header = |(name, node): (String, Node)| {
            (name, compile::header(&node, self.format.modes.is_debezium))
        };
        let (table, headers) =
            (self.chooser.table.clone(), headers.into_iter().map(header).collect());
        let writer = Writer {
            table,
            topic,
            destination,
            key,
            value,
            headers,
            partition,
            timestamp,
            unless_blank,
        };
        Ok(Outcome::Written(Box::new(writer)))
    }

    pub fn topic_use(&self, message: &Message) -> TopicUse {
        let Some(key) = &message.key else { return TopicUse::Keyless };
        let is_whole = |index: &usize| {
            key.cells().iter().any(|cell| cell.field.index == *index && cell.field.cut.is_none())
        };
        match self.chooser.table {
            Some(_) if !self.primary.is_empty() && self.primary.iter().all(is_whole) => {
                TopicUse::Rows
            }
            _ if message.partition.as_ref().is_some_and(|it| matches!(it, Source::Fact(_))) => {
                TopicUse::Keyless
            }
            _ => TopicUse::Events,
        }
    }

    /// Makes one side of the message what its converter will write. With Avro, it returns the
    /// schema that it chose.
    pub fn fit(&self, message: &mut Message, side: Side) -> Result<Option<Rc<Choice>>, SinkError> {
        let topic = message.topic.clone();
        let Some(node) = message.side(side) else { return Ok(None) };
        match self.format.converter(side) {
            _ if node.has_verbatim() => {}
            Converter::Avro(options) if !node.is_null => {
                return self.chooser.fit(node, (&topic, side), options).map(Some);
            }
            Converter::Json { .. } if side == Side::Key => {
                for (name, default) in &self.chooser.hint.defaults {
                    let field =
                        if name.is_empty() { Some(&mut *node) } else { node.field_mut(name) };
                    field.into_iter().for_each(|field| field.default = Some(default.clone()));
                }
            }
            _ => {}
        }
        Ok(None)
    }

    pub fn program(
        &self,
        message: &mut Message,
        side: Side,
        registers: bool,
    ) -> Result<Option<Program>, SinkError> {
        let converter = self.format.converter(side);
        let id = match (self.fit(message, side)?, converter) {
            (Some(choice), Converter::Avro(options)) if registers => {
                self.chooser.register(&choice, options)?
            }
            (choice, _) => choice.and_then(|choice| choice.id.get()).unwrap_or(0),
        };
        message.side(side).as_ref().map_or(Ok(None), |node| self.compile_part(node, side, id))
    }

    pub fn compile_part(
        &self,
        node: &Node,
        side: Side,
        id: u32,
    ) -> Result<Option<Program>, SinkError> {
        let compiled = compile::part(node, self.format.converter(side), id);
        compiled.map_err(|cause| self.failed(format!("{cause}, in a {}", side.name())))
    }

    fn failed(&self, cause: String) -> SinkError {
        self.chooser.unfit(UnfitKind::TransformFailed, None, cause)
    }
}

//! Compiles each kind of record when the first record of that kind is written.
//!
//! Compiling applies the transforms to the kind's template, asks for its topic, chooses and
//! registers its schemas, and builds a [`Writer`]. Each need interrupts it, so a [`LazyEncoding`]
//! keeps the progress. No question is then asked twice, and repeating the call always comes to an
//! end.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use rowcast_casting::Row;

use super::compile;
use super::program::{Inputs, Program};
use super::writer::Writer;
use crate::buffer::RecordBuffer;
use crate::error::{RecordError, UnfitKind};
use crate::format::{Converter, Format, Side};
use crate::need::{Need, Slot, TopicAnswer, TopicNeed};
use crate::schema::choice::{SchemaChoice, SchemaChooser};
use crate::template::node::Node;
use crate::template::record::RecordTemplate;
use crate::template::source::Source;
use crate::topic::{self, TopicUse, TopicVersion};
use crate::transform::{self, Stop};
use crate::value::datum::Datum;

/// For how many values of a column that chooses topics the compiled encodings are kept.
const MAX_ROUTES: usize = 1000;

/// Compiles and writes the records of one table, or the metadata records.
pub(super) struct RecordEncoder {
    pub format: Arc<Format>,
    pub chooser: SchemaChooser,
    /// The indexes of the columns of the table's own key.
    pub primary: Vec<usize>,
    pub topic_version: TopicVersion,
}

/// Supplies the template of one kind of record.
pub(super) trait TemplateProvider {
    /// The template before any transform.
    fn template(&self) -> Result<RecordTemplate, RecordError>;

    /// Changes the template after the transforms.
    fn after_transforms(&self, _: &mut RecordTemplate) -> Result<(), RecordError> {
        Ok(())
    }

    /// Whether the record is left out on a compacted topic, which would refuse it for having no
    /// key.
    fn is_skipped_if_compacted(&self) -> bool {
        false
    }
}

/// What the transforms make of a template.
pub(super) enum Transformed {
    Template(Box<RecordTemplate>),
    Dropped,
    /// The topic depends on this text.
    RoutedBy(Source),
}

/// The encoding of one kind of record, which is compiled at its first use.
#[derive(Default)]
pub(super) struct LazyEncoding {
    compiled: OnceCell<Encoding>,
    pending: RefCell<Option<Pending>>,
}

/// How one kind of record is written.
enum Encoding {
    Dropped,
    Written(Box<Writer>),
    /// Each value of the text has an encoding of its own.
    RoutedBy(Source, RefCell<HashMap<Option<String>, Rc<LazyEncoding>>>),
}

/// A compilation that has passed the transforms, and is waiting for the answer to a need.
struct Pending {
    template: Box<RecordTemplate>,
    topic_slot: Slot<TopicAnswer>,
    topic: Option<TopicAnswer>,
}

impl RecordEncoder {
    /// Adds one record to the buffer, unless records of its kind are dropped.
    #[inline]
    pub fn write<R: Row>(
        &self,
        encoding: &LazyEncoding,
        provider: &impl TemplateProvider,
        inputs: &Inputs<'_, R>,
        buffer: &mut RecordBuffer,
    ) -> Result<(), RecordError> {
        match encoding.compiled.get() {
            Some(Encoding::Written(writer)) => writer.write(buffer, inputs),
            _ => self.compile_and_write(encoding, provider, Vec::new(), inputs, buffer),
        }
    }

    /// `routing_values` are the values of the columns that have led to `encoding`.
    fn compile_and_write<R: Row>(
        &self,
        encoding: &LazyEncoding,
        provider: &impl TemplateProvider,
        mut routing_values: Vec<Option<String>>,
        inputs: &Inputs<'_, R>,
        buffer: &mut RecordBuffer,
    ) -> Result<(), RecordError> {
        let (source, routes) = match self.compiled(encoding, provider, &routing_values)? {
            Encoding::Dropped => return Ok(()),
            Encoding::Written(writer) => return writer.write(buffer, inputs),
            Encoding::RoutedBy(source, routes) => (source, routes),
        };
        let value = match inputs.datum(source, &mut buffer.scratch)? {
            Datum::Text(text) => Some(String::from_utf8_lossy(text).into_owned()),
            _ => None,
        };
        let mut routes = routes.borrow_mut();
        let next = match routes.get(&value) {
            Some(next) => next.clone(),
            None => {
                if routes.len() >= MAX_ROUTES {
                    routes.clear();
                }
                routes.entry(value.clone()).or_default().clone()
            }
        };
        routing_values.push(value);
        self.compile_and_write(&next, provider, routing_values, inputs, buffer)
    }

    /// Compiles the encoding ahead of its first record.
    pub fn prepare(
        &self,
        encoding: &LazyEncoding,
        provider: &impl TemplateProvider,
    ) -> Result<(), RecordError> {
        self.compiled(encoding, provider, &[]).map(drop)
    }

    fn compiled<'e>(
        &self,
        encoding: &'e LazyEncoding,
        provider: &impl TemplateProvider,
        routing_values: &[Option<String>],
    ) -> Result<&'e Encoding, RecordError> {
        if let Some(compiled) = encoding.compiled.get() {
            return Ok(compiled);
        }
        let compiled = self.compile(encoding, provider, routing_values)?;
        Ok(encoding.compiled.get_or_init(|| compiled))
    }

    /// Starts the compilation, or resumes it where a need interrupted it.
    #[cold]
    fn compile(
        &self,
        encoding: &LazyEncoding,
        provider: &impl TemplateProvider,
        routing_values: &[Option<String>],
    ) -> Result<Encoding, RecordError> {
        let mut pending = match encoding.pending.take() {
            Some(pending) => pending,
            None => match self.transform(provider, routing_values)? {
                Transformed::Template(template) => {
                    Pending { template, topic_slot: Slot::default(), topic: None }
                }
                Transformed::Dropped => return Ok(Encoding::Dropped),
                Transformed::RoutedBy(source) => {
                    return Ok(Encoding::RoutedBy(source, RefCell::default()));
                }
            },
        };
        let result = self.topic(&mut pending).and_then(|topic| {
            if provider.is_skipped_if_compacted() && topic.destination.is_compacted {
                return Ok(Encoding::Dropped);
            }
            let writer = self.writer(RecordTemplate::clone(&pending.template), topic)?;
            Ok(Encoding::Written(Box::new(writer)))
        });
        if matches!(result, Err(RecordError::Needs(_))) {
            encoding.pending.replace(Some(pending));
        }
        result
    }

    /// The answer about the template's topic, or a need for it.
    fn topic(&self, pending: &mut Pending) -> Result<TopicAnswer, RecordError> {
        pending.topic = pending.topic.or_else(|| pending.topic_slot.take());
        pending.topic.ok_or_else(|| {
            RecordError::Needs(Box::new(Need::Topic(TopicNeed {
                topic: pending.template.topic.clone(),
                topic_use: self.topic_use(&pending.template),
                table: self.chooser.table.clone(),
                slot: pending.topic_slot.clone(),
            })))
        })
    }

    fn writer(
        &self,
        mut template: RecordTemplate,
        answer: TopicAnswer,
    ) -> Result<Writer, RecordError> {
        let key = self.program(&mut template, Side::Key, answer.is_dry_run)?;
        let value = self.program(&mut template, Side::Value, answer.is_dry_run)?;
        let RecordTemplate { topic, headers, partition, timestamp, null_if_blank, .. } = template;
        let is_debezium = self.format.modes.is_debezium;
        let headers =
            headers.into_iter().map(|(name, node)| (name, compile::header(&node, is_debezium)));
        Ok(Writer {
            table: self.chooser.table.clone(),
            topic,
            destination: answer.destination,
            key_framing: self.format.framing(Side::Key),
            framing_overhead: self.format.framing_overhead(),
            key,
            value,
            headers: headers.collect(),
            partition,
            timestamp,
            null_if_blank,
        })
    }

    /// Applies the transforms to the provider's template.
    pub fn transform(
        &self,
        provider: &impl TemplateProvider,
        routing_values: &[Option<String>],
    ) -> Result<Transformed, RecordError> {
        let mut template =
            match transform::apply(&self.format.transforms, provider.template()?, routing_values) {
                Ok(template) => template,
                Err(Stop::Dropped) => return Ok(Transformed::Dropped),
                Err(Stop::RoutedBy(source)) => return Ok(Transformed::RoutedBy(source)),
                Err(Stop::Failed(cause)) => return Err(self.transform_failed(cause)),
            };
        template.topic = self.topic_version.append_to(template.topic);
        if !topic::is_legal_name(&template.topic) {
            // The name may be a row's value, so the message does not show it.
            let cause = "the transforms give a topic a name that Kafka does not allow";
            return Err(self.transform_failed(cause.into()));
        }
        provider.after_transforms(&mut template)?;
        Ok(Transformed::Template(Box::new(template)))
    }

    /// What the keys of the template's records mean for their topic.
    pub fn topic_use(&self, template: &RecordTemplate) -> TopicUse {
        if template.scatters_keys() {
            return TopicUse::Events;
        }
        let Some(key) = &template.key else { return TopicUse::Keyless };
        let is_whole_in_key = |index: &usize| {
            key.cells()
                .iter()
                .any(|cell| cell.field.index == *index && cell.field.keeps_values_apart())
        };
        if !self.primary.is_empty() && self.primary.iter().all(is_whole_in_key) {
            TopicUse::Rows
        } else if matches!(template.partition, Some(Source::Event(_))) {
            TopicUse::Keyless
        } else {
            TopicUse::Events
        }
    }

    /// Changes the template's key or value to what its converter will write. With Avro, it returns
    /// the chosen schema.
    pub fn fit(
        &self,
        template: &mut RecordTemplate,
        side: Side,
    ) -> Result<Option<Rc<SchemaChoice>>, RecordError> {
        let topic = template.topic.clone();
        let Some(node) = template.side(side) else { return Ok(None) };
        match self.format.converter(side) {
            _ if node.has_verbatim() => {}
            Converter::Avro(options) if !node.is_null => {
                return self.chooser.fit(node, &topic, side, options).map(Some);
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

    /// Compiles the template's key or value. Returns `None` if that side is always null.
    fn program(
        &self,
        template: &mut RecordTemplate,
        side: Side,
        is_dry_run: bool,
    ) -> Result<Option<Program>, RecordError> {
        let schema_id = match (self.fit(template, side)?, self.format.converter(side)) {
            (Some(choice), Converter::Avro(options)) if !is_dry_run => {
                self.chooser.register(&choice, options)?
            }
            (Some(choice), _) => choice.dry_run_id(),
            // Either the converter writes no id, or the id is that of an earlier record.
            (None, _) => SchemaChoice::UNREGISTERED_ID,
        };
        template
            .side(side)
            .as_ref()
            .map_or(Ok(None), |node| self.compile_part(node, side, schema_id))
    }

    /// Compiles a key or a value that [`Self::fit`] has been applied to.
    pub fn compile_part(
        &self,
        node: &Node,
        side: Side,
        schema_id: u32,
    ) -> Result<Option<Program>, RecordError> {
        let compiled = compile::part(node, self.format.converter(side), schema_id);
        compiled.map_err(|cause| self.transform_failed(format!("{cause}, in a {}", side.name())))
    }

    fn transform_failed(&self, cause: String) -> RecordError {
        self.chooser.unfit(UnfitKind::TransformFailed, None, cause)
    }
}

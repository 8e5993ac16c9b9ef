//! Tells from a record whether this connector wrote it for this table.
//!
//! On a topic that a transform names, other tables and other connectors may write too. A record
//! shows where it came from by its `source` block, by the field that `ByLogicalTableRouter` adds to
//! its key, or by the name of its schema, as far as the transforms have left those in it.

use std::collections::hash_map::Entry::{Occupied, Vacant};

use foldhash::HashMap;

use super::avro::FieldFinder;
use super::json::member;
use crate::encode::{Fitted, Plan};
use crate::error::RecordError;
use crate::format::{Converter, Side};
use crate::schema::envelope::{self, RecordKind};
use crate::schema::lookup::SchemaLookup;
use crate::template::avro::base;
use crate::template::node::{Node, Shape};
use crate::template::source::Source;
use crate::transform;
use crate::value::avro::{Cursor, split_header};

/// Where a record came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// This connector wrote it for this table.
    Own,
    /// It is another table's, or another connector's.
    Other,
    /// The record does not show which.
    Unknown,
}

/// Who may have written the records of a table's topic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    TableAlone,
    /// A transform names the topic, for this table or for another.
    Any,
}

/// The fields of `source` that together name a table. Each is one bit of [`Mark::proves`].
const SOURCE_FIELDS: [&str; 3] = ["name", "db", "table"];
const ALL_FIELDS: u8 = 0b111;

/// The texts by which a table's records can be recognised.
pub(super) struct Marks {
    marks: Vec<Mark>,
    lookup: SchemaLookup,
}

/// A text that all of the table's records have in the same place.
#[derive(Clone)]
struct Mark {
    side: Side,
    converter: Converter,
    /// The names that lead to the field. With `None`, the text is the name of the schema.
    path: Option<Vec<String>>,
    text: String,
    /// Which of the [`SOURCE_FIELDS`] are this table's if a record has the text.
    proves: u8,
    /// How the mark is found under each Avro schema, by the schema's id.
    in_avro: HashMap<u32, InAvro>,
}

#[derive(Clone)]
enum InAvro {
    Absent,
    /// Whether the schema has the right name.
    Name(bool),
    Field(FieldFinder),
}

impl Clone for Marks {
    fn clone(&self) -> Self {
        Self { marks: self.marks.clone(), lookup: SchemaLookup::default() }
    }
}

impl Marks {
    /// It may need to read the registry.
    pub fn of(plan: &Plan) -> Result<Self, RecordError> {
        let (layout, format) = (&plan.layout, plan.format());
        let mark = |side, path, text: &str, proves| Mark {
            side,
            converter: format.converter(side).clone(),
            path,
            text: text.into(),
            proves,
            in_avro: HashMap::default(),
        };
        let mut marks = Vec::new();
        let names = [&format.topic_prefix, &layout.table.database, &layout.table.table];
        for (bit, (field, text)) in SOURCE_FIELDS.into_iter().zip(names).enumerate() {
            let path = path_of_source_field(plan, field)?;
            marks.extend(path.map(|path| mark(Side::Value, Some(path), text, 1 << bit)));
        }
        for side in [Side::Key, Side::Value] {
            let Some(Fitted { node, .. }) = plan.fitted(side)? else { continue };
            for (name, field) in node.fields().iter().filter(|_| side == Side::Key) {
                // A text that was rewritten from the topic's name may be the same for several tables.
                let proves = |text| if text == layout.topic { ALL_FIELDS } else { 0 };
                let path = Some(vec![name.clone()]);
                marks.extend(field.as_text().map(|text| mark(side, path, text, proves(text))));
            }
            let name = node.as_struct().and_then(|it| it.name.as_deref());
            let is_own =
                |name: &&str| name.rsplit_once('.').is_some_and(|it| it.0 == layout.namespace);
            marks.extend(name.filter(is_own).map(|name| mark(side, None, name, ALL_FIELDS)));
        }
        Ok(Self { marks, lookup: SchemaLookup::default() })
    }

    /// It may need the record's schemas from the registry.
    pub fn provenance(
        &mut self,
        key: Option<&[u8]>,
        value: &[u8],
    ) -> Result<Provenance, RecordError> {
        let mut proved = 0;
        for mark in &mut self.marks {
            let Some(part) = (if mark.side == Side::Key { key } else { Some(value) }) else {
                continue;
            };
            match mark.is_in(part, &mut self.lookup)? {
                Some(true) if proved | mark.proves == ALL_FIELDS => return Ok(Provenance::Own),
                Some(true) => proved |= mark.proves,
                Some(false) => return Ok(Provenance::Other),
                None => {}
            }
        }
        Ok(Provenance::Unknown)
    }
}

/// Where in the value the transforms leave a field of `source`, if anywhere.
fn path_of_source_field(plan: &Plan, field: &str) -> Result<Option<Vec<String>>, RecordError> {
    /// No other constant of a record has this text.
    const TRACER: &str = "\0";
    fn find(node: &Node) -> Option<Vec<String>> {
        let within =
            |(name, field): &(String, Node)| Some([vec![name.clone()], find(field)?].concat());
        match node.as_text() {
            Some(TRACER) => Some(Vec::new()),
            _ => node.fields().iter().find_map(within),
        }
    }
    let mut template = envelope::template(RecordKind::Create, &plan.layout, plan.format())?;
    let source = template.value.as_mut().and_then(|value| value.field_mut("source"));
    let traced = source.and_then(|source| source.fill(&[(field, Source::Text(TRACER.into()))]));
    traced.ok_or(RecordError::BROKEN_BUILTIN)?;
    let transformed = transform::apply(&plan.format().transforms, template, &[]).ok();
    Ok(transformed.and_then(|template| find(&template.value?)))
}

impl Mark {
    /// Whether a key or a value has the mark's text. `None` if it has no text in the mark's place.
    fn is_in(
        &mut self,
        part: &[u8],
        lookup: &mut SchemaLookup,
    ) -> Result<Option<bool>, RecordError> {
        let text = || str::from_utf8(part).ok();
        Ok(match self.converter {
            Converter::Avro(_) => return self.is_in_avro(part, lookup),
            Converter::Json { has_schemas, .. } => {
                text().and_then(|it| self.is_in_json(it, has_schemas))
            }
            Converter::String => text().and_then(|it| self.is_in_struct_text(it)),
            Converter::ByteArray => None,
        })
    }

    fn is_in_avro(
        &mut self,
        part: &[u8],
        lookup: &mut SchemaLookup,
    ) -> Result<Option<bool>, RecordError> {
        let Some((id, body)) = split_header(part) else { return Ok(None) };
        let place = match self.in_avro.entry(id) {
            Occupied(known) => known.into_mut(),
            Vacant(new) => {
                let place = Node::from_avro(lookup.get(id)?).and_then(|node| match &self.path {
                    Some(path) => FieldFinder::of(&node, path)
                        .filter(|(_, it)| matches!(&it.shape, Shape::Leaf(avro, _) if base(avro) == "string"))
                        .map(|(finder, _)| InAvro::Field(finder)),
                    None => Some(InAvro::Name(*node.as_struct()?.name.as_ref()? == self.text)),
                });
                lookup.forget(id);
                new.insert(place.unwrap_or(InAvro::Absent))
            }
        };
        Ok(match place {
            InAvro::Absent => None,
            InAvro::Name(is_equal) => Some(*is_equal),
            InAvro::Field(finder) => finder
                .find(Cursor(body))
                .and_then(|mut it| it.bytes())
                .map(|it| it == self.text.as_bytes()),
        })
    }

    fn is_in_json(&self, whole: &str, has_schemas: bool) -> Option<bool> {
        let found = match &self.path {
            None if !has_schemas => return None,
            None => member(member(whole, "schema")?, "name")?,
            Some(path) => {
                let payload = if has_schemas { member(whole, "payload")? } else { whole };
                path.iter().try_fold(payload, |object, name| member(object, name))?
            }
        };
        serde_json::from_str::<String>(found).ok().map(|found| found == self.text)
    }

    /// A mark's field follows the columns, so it is the last that has its label.
    fn is_in_struct_text(&self, whole: &str) -> Option<bool> {
        let (_, rest) = whole.rsplit_once(&format!(",{}=", self.path.as_ref()?.last()?))?;
        Some(rest.strip_prefix(&self.text).is_some_and(|rest| rest.starts_with([',', '}'])))
    }
}

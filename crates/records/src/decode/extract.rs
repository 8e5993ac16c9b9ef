//! Takes the row out of a record, and puts it into a [`RowFormat`].
//!
//! A row is taken as a reader with the present schema sees it: a column that the record lacks has
//! its default. A value whose type has changed its meaning is marked as unusable.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::HashMap;
use rowcast_casting::Decimal;
use serde_json::Value as Json;

use super::avro::{FieldFinder, Kind, encoded};
use super::json::member;
use super::provenance::{Marks, Provenance, Writers};
use super::row_format::{RowFormat, SlotField, keep};
use crate::encode::{Fitted, Plan};
use crate::error::RecordError;
use crate::format::{Converter, Side};
use crate::schema::lookup::SchemaLookup;

use crate::template::avro::base;
use crate::template::node::{Node, Shape};
use crate::value::avro::{Cursor, split_header};
use crate::value::datum::Datum;
use crate::value::form::Form;
use crate::value::members::Members;

/// It can be sent to the thread that reads the topic.
pub struct RowExtractor {
    format: Arc<RowFormat>,
    /// `None` on the table's own topic, where every record is the table's.
    marks: Option<Marks>,
    /// By schema id. `None` for a schema that has no row in the expected place.
    schemas: HashMap<u32, Option<AvroRow>>,
    lookup: SchemaLookup,
}

/// What one record says of the row that has its key.
pub struct Extracted {
    /// As [`RowFormat::sortable_key`] gives it.
    pub key: Vec<u8>,
    /// `None` if the key no longer has a row of this table.
    pub row: Option<Vec<u8>>,
    /// Whether the record has an old row too. `None` if the table's records never have one.
    pub is_update: Option<bool>,
    /// Whether the record is known to be of this connector and this table.
    pub is_proven: bool,
}

/// How the row is read under one Avro schema.
struct AvroRow {
    after: FieldFinder,
    before: Option<FieldFinder>,
    fields: Vec<AvroField>,
    /// For each slot, the index of its field, or else the kept value that stands for it.
    slots: Vec<Result<usize, Vec<u8>>>,
}

struct AvroField {
    null_branch: Option<i64>,
    avro: Arc<Json>,
    kind: Kind,
    is_deletion_marker: bool,
}

impl RowExtractor {
    /// It may need to read the registry.
    pub fn new(plan: &Plan, writers: Writers, format: Arc<RowFormat>) -> Result<Self, RecordError> {
        let marks = (writers == Writers::Any).then(|| Marks::of(plan)).transpose()?;
        let mut schemas = HashMap::default();
        // The present schema may not be registered, so it cannot be looked up by its id later.
        if let Some(Fitted { node, choice: Some(choice) }) = plan.fitted(Side::Value)? {
            schemas.insert(choice.dry_run_id(), AvroRow::of(&node, &format));
        }
        Ok(Self { format, marks, schemas, lookup: SchemaLookup::default() })
    }

    /// For a record from the topic. It may need the record's schemas from the registry.
    pub fn extract(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<Extracted, RecordError> {
        let provenance = match (&mut self.marks, value) {
            (Some(marks), Some(value)) => marks.provenance(Some(key), value)?,
            _ => Provenance::Own,
        };
        let extracted = self.extract_own(key, value.filter(|_| provenance != Provenance::Other))?;
        Ok(Extracted { is_proven: provenance == Provenance::Own, ..extracted })
    }

    /// For a record that the plan has just written.
    pub fn extract_own(
        &mut self,
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<Extracted, RecordError> {
        let found = match (&self.format.converter, value) {
            (_, None) => None,
            (Converter::Json { has_schemas, .. }, Some(value)) => str::from_utf8(value)
                .ok()
                .and_then(|text| json_row(text, *has_schemas, &self.format)),
            (_, Some(value)) => self.avro_row(value)?,
        };
        let (row, has_old_row) = found.unzip();
        let is_update = has_old_row.filter(|_| self.format.place.before.is_some());
        Ok(Extracted { key: self.format.sortable_key(key), row, is_update, is_proven: true })
    }

    /// The kept row, and whether the value has an old row too.
    fn avro_row(&mut self, value: &[u8]) -> Result<Option<(Vec<u8>, bool)>, RecordError> {
        let Some((id, body)) = split_header(value) else { return Ok(None) };
        if !self.schemas.contains_key(&id) {
            let node = Node::from_avro(self.lookup.get(id)?);
            self.lookup.forget(id);
            self.schemas.insert(id, node.and_then(|node| AvroRow::of(&node, &self.format)));
        }
        let schema = self.schemas.get(&id).and_then(Option::as_ref);
        Ok(schema.and_then(|schema| schema.read(Cursor(body), &self.format)))
    }
}

fn kept(datum: Option<Datum<'_>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    keep(&mut bytes, datum);
    bytes
}

fn avro_type(node: &Node) -> Option<&Arc<Json>> {
    if let Shape::Leaf(avro, _) = &node.shape { Some(avro) } else { None }
}

/// Whether a value that was written as `old` means the same when it is read as `new`.
fn is_promotable(old: &Json, new: &Json) -> bool {
    match (base(old), base(new)) {
        ("float", "double") => true,
        ("int" | "long", "int" | "long") => Kind::of(old) == Kind::of(new),
        (old_base, new_base) => old_base == new_base && Kind::of(old) == Kind::of(new),
    }
}

impl AvroRow {
    fn of(node: &Node, format: &RowFormat) -> Option<Self> {
        let place = &format.place;
        let (after, row) = FieldFinder::of(node, &place.after)?;
        let field = |(name, node): &(String, Node)| {
            let avro = avro_type(node)?.clone();
            let is_deletion_marker = place.deletion.as_ref().is_some_and(|(it, _)| it == name);
            let (null_branch, kind) = (node.null_branch.map(i64::from), Kind::of(&avro)?);
            Some(AvroField { null_branch, avro, kind, is_deletion_marker })
        };
        let fields: Vec<_> = row.fields().iter().map(field).collect::<Option<_>>()?;
        let slot = |present: Option<&SlotField>| {
            let Some((SlotField { name, cell, .. }, avro)) =
                present.and_then(|it| Some((it, avro_type(&it.node)?)))
            else {
                return Err(kept(Some(Datum::Null)));
            };
            if let Some(index) = row.fields().iter().position(|(it, _)| it == name) {
                let is_usable = fields.get(index).is_some_and(|it| is_promotable(&it.avro, avro));
                return if is_usable { Ok(index) } else { Err(kept(None)) };
            }
            Err(match place.defaults.iter().find(|it| it.column == *name).and_then(encoded) {
                Some(default) => kept(avro_datum(avro, &mut Cursor(&default))),
                None => kept(cell.field.nullable.then_some(Datum::Null)),
            })
        };
        let slots = format.slots.iter().map(|it| slot(it.field.as_ref())).collect();
        let before = place.before.as_ref().and_then(|path| FieldFinder::of(node, path));
        Some(Self { after, before: before.map(|(finder, _)| finder), fields, slots })
    }

    fn read(&self, body: Cursor<'_>, format: &RowFormat) -> Option<(Vec<u8>, bool)> {
        let mut cursor = self.after.find(body)?;
        let (start, mut datums) = (cursor, Vec::with_capacity(self.fields.len()));
        for field in &self.fields {
            if field.null_branch.is_some() && cursor.long() == field.null_branch {
                datums.push(Datum::Null);
                continue;
            }
            let value = cursor;
            datums.push(match field.kind {
                Kind::Spatial { .. } | Kind::Vector | Kind::Names => {
                    field.kind.skip(&mut cursor)?;
                    Datum::Encoded(cursor.since(value)?)
                }
                _ => avro_datum(&field.avro, &mut cursor)?,
            });
            let deletion = format.place.deletion.as_ref().filter(|_| field.is_deletion_marker);
            if deletion.is_some_and(|(_, deleted)| cursor.since(value) == Some(&deleted.avro)) {
                return None;
            }
        }
        let mut row = Vec::with_capacity(cursor.since(start)?.len() + self.slots.len());
        for (source, slot) in self.slots.iter().zip(&format.slots) {
            let is_double = slot.field.as_ref().is_some_and(|it| it.cell.form == Form::Double);
            match source.as_ref().map(|&index| datums.get(index).copied()) {
                Ok(Some(Datum::Float(number))) if is_double => {
                    keep(&mut row, Some(Datum::Double(number.into())));
                }
                Ok(datum) => keep(&mut row, datum),
                Err(constant) => row.extend_from_slice(constant),
            }
        }
        Some((row, self.before.as_ref().is_some_and(|before| before.find(body).is_some())))
    }
}

fn avro_datum<'a>(avro: &Json, cursor: &mut Cursor<'a>) -> Option<Datum<'a>> {
    Some(match base(avro) {
        "boolean" => Datum::Boolean(cursor.boolean()?),
        "int" | "long" => Datum::Long(cursor.long()?),
        "float" => Datum::Float(cursor.float()?),
        "double" => Datum::Double(cursor.double()?),
        "string" => Datum::Text(cursor.bytes()?),
        "bytes" => Datum::Bytes(cursor.bytes()?),
        _ => return None,
    })
}

/// The kept row, and whether the value has an old row too.
fn json_row(text: &str, has_schemas: bool, format: &RowFormat) -> Option<(Vec<u8>, bool)> {
    let payload = if has_schemas { member(text, "payload")? } else { text };
    let at =
        |path: &Vec<String>| path.iter().try_fold(payload, |object, name| member(object, name));
    let Members(members) = serde_json::from_str(at(&format.place.after)?).ok()?;
    let value =
        |name: &str| members.iter().find(|(it, _)| it == name).map(|(_, value)| value.get());
    if let Some((marker, deleted)) = &format.place.deletion
        && value(marker).is_some_and(|it| it.trim_matches('"') == deleted.text)
    {
        return None;
    }
    let mut row = Vec::new();
    for slot in &format.slots {
        match slot.field.as_ref().map(|field| (field, value(&field.name))) {
            None | Some((_, Some("null"))) => keep(&mut row, Some(Datum::Null)),
            Some((field, None)) => keep(&mut row, field.cell.field.nullable.then_some(Datum::Null)),
            Some((field, Some(text))) => {
                if keep_json(&mut row, text, field).is_none() {
                    keep(&mut row, None);
                }
            }
        }
    }
    let old_row = format.place.before.as_ref().and_then(at);
    Some((row, old_row.is_some_and(|it| it != "null")))
}

/// Returns `None`, and keeps nothing, if the text is no value of the field's type.
fn keep_json(row: &mut Vec<u8>, text: &str, field: &SlotField) -> Option<()> {
    let string = || serde_json::from_str::<String>(text).ok();
    let owned: Vec<u8>;
    let datum = match (base(avro_type(&field.node)?), field.cell.form) {
        ("boolean", _) => Datum::Boolean(text.parse().ok()?),
        ("int" | "long", _) => Datum::Long(text.parse().ok()?),
        ("float", _) => Datum::Float(text.parse().ok()?),
        ("double", _) => Datum::Double(text.parse().ok()?),
        ("string", _) => {
            owned = string()?.into();
            Datum::Text(&owned)
        }
        ("bytes", Form::Decimal { scale }) if !text.starts_with('"') => {
            owned = numeric_decimal(text)?.with_scale(scale)?.unscaled_bytes(&mut [0; 40]).into();
            Datum::Bytes(&owned)
        }
        ("bytes", _) => {
            owned = STANDARD.decode(string()?).ok()?;
            Datum::Bytes(&owned)
        }
        _ => Datum::Encoded(text.as_bytes()),
    };
    keep(row, Some(datum));
    Some(())
}

/// Java prints a small decimal with an exponent, such as `1.5E-7`.
fn numeric_decimal(text: &str) -> Option<Decimal> {
    let (digits, exponent) = text.split_once("E-").unwrap_or((text, "0"));
    let number = Decimal::from_text(digits.as_bytes())?;
    let scale = number.scale().checked_add(exponent.parse().ok()?)?;
    Decimal::from_unscaled_bytes(number.unscaled_bytes(&mut [0; 40]), scale)
}

//! The compact form in which a published row is kept on disk, whichever converter wrote it.
//!
//! A kept row is one value after another, each behind a byte that names its kind. It can outlive
//! the process, so a change to these bytes needs a new [`VERSION`].

use super::json::member;
use super::place::RowPlace;
use crate::encode::{Fitted, Plan, PublishedRow};
use crate::error::RecordError;
use crate::format::{Converter, Side};

use crate::schema::envelope::RecordKind;
use crate::template::avro::base;
use crate::template::node::Node;
use crate::template::source::{Cell, Image};
use crate::value::avro::{self, Cursor, split_header};
use crate::value::datum::Datum;
use crate::value::key_value::{self, KeyValue};

const VERSION: u32 = 1;

const NULL: u8 = 0;
const BOOLEAN: u8 = 1;
const LONG: u8 = 2;
const FLOAT: u8 = 3;
const DOUBLE: u8 = 4;
const TEXT: u8 = 5;
const BYTES: u8 = 6;
const ENCODED: u8 = 7;
/// The record had no value for the column that a reader with the present schema could use.
const UNUSABLE: u8 = 8;

/// Which columns a kept row has, and in what order.
pub struct RowFormat {
    pub(super) slots: Vec<Slot>,
    pub(super) place: RowPlace,
    pub(super) converter: Converter,
    key_converter: Converter,
    /// The columns that the records' keys are made of.
    key_cells: Vec<Cell>,
    /// Rows that were kept under another text have other keys or other bytes.
    pub identity: String,
}

/// The place of one column in a kept row.
pub(super) struct Slot {
    /// The column's name, and how its values are written.
    signature: String,
    /// `None` if the records no longer have the column.
    pub field: Option<SlotField>,
}

pub(super) struct SlotField {
    pub name: String,
    pub node: Node,
    pub cell: Cell,
}

impl RowFormat {
    /// Returns `None` if no row can be read back from the plan's records. It may need to read the registry.
    pub fn of(plan: &Plan) -> Result<Option<Self>, RecordError> {
        let format = plan.format();
        let (Converter::Avro(_) | Converter::Json { .. }) = format.value else { return Ok(None) };
        let (Some(place), Some(value), Some(Fitted { node: key, .. })) =
            (RowPlace::of(plan)?, plan.fitted(Side::Value)?, plan.fitted(Side::Key)?)
        else {
            return Ok(None);
        };
        let fields = value.node.find_row().into_iter().flat_map(|(_, row)| row.fields());
        let slots = fields.filter_map(|(name, node)| {
            let cell = node.as_cell().filter(|_| node.is_column())?.clone();
            let signature = format!("{name} {}", signature(&cell));
            Some(Slot {
                signature,
                field: Some(SlotField { name: name.clone(), node: node.clone(), cell }),
            })
        });
        let slots: Vec<_> = slots.collect();
        if !serve_old_rows(&slots, plan)? {
            return Ok(None);
        }
        let key_cells = Vec::from_iter(key.cells().into_iter().cloned());
        let key_text = Vec::from_iter(key_cells.iter().map(signature)).join(", ");
        let key_converter = format.converter(Side::Key).clone();
        let converters = [&key_converter, &format.value].map(|converter| match converter {
            Converter::Avro(_) => "avro",
            Converter::Json { has_numeric_decimals: false, .. } => "json",
            Converter::Json { .. } => "json with numeric decimals",
            Converter::String => "string",
            Converter::ByteArray => "bytes",
        });
        Ok(Some(Self {
            slots,
            place,
            converter: format.value.clone(),
            key_converter,
            key_cells,
            identity: format!("{VERSION}; {}; {key_text}", converters.join(", ")),
        }))
    }

    /// What [`Self::follow`] takes, to go on with the rows that are kept under this format.
    pub fn signatures(&self) -> Vec<String> {
        self.slots.iter().map(|slot| slot.signature.clone()).collect()
    }

    /// Puts the columns where earlier rows have them, and says whether those rows are still of use.
    /// They are if each column that they lack is new and nullable, and so was NULL in them.
    pub fn follow(&mut self, earlier: &[String]) -> bool {
        let name_of = |signature: &str| signature.split(' ').next().map(String::from);
        let is_usable = |Slot { signature, field }: &Slot| {
            earlier.contains(signature)
                || field.as_ref().is_some_and(|it| it.cell.field.nullable)
                    && !earlier.iter().any(|old| name_of(old) == name_of(signature))
        };
        if !self.slots.iter().all(is_usable) {
            return false;
        }
        let mut present = std::mem::take(&mut self.slots);
        for signature in earlier {
            let index = present.iter().position(|slot| slot.signature == *signature);
            let dropped = || Slot { signature: signature.clone(), field: None };
            self.slots.push(index.map_or_else(dropped, |index| present.remove(index)));
        }
        self.slots.append(&mut present);
        true
    }

    fn slot_of(&self, column: usize) -> Option<(usize, &Cell)> {
        let cells = self.slots.iter().map(|slot| slot.field.as_ref().map(|it| &it.cell));
        (0..)
            .zip(cells)
            .find_map(|(at, cell)| Some((at, cell.filter(|it| it.field.index == column)?)))
    }

    /// The columns that the records' keys are made of.
    pub fn key_columns(&self) -> impl Iterator<Item = usize> {
        self.key_cells.iter().map(|cell| cell.field.index)
    }

    /// Whether a kept row can give a record its key again.
    pub fn holds_key(&self) -> bool {
        self.key_cells.iter().all(|key| {
            let kept = self.slot_of(key.field.index);
            kept.is_some_and(|(_, cell)| cell.is_like(key) && cell.field.redaction.is_none())
        })
    }

    /// Whether [`Self::values`] gives the column's values as MySQL has them.
    pub fn holds_values_of(&self, column: usize) -> bool {
        self.slot_of(column).is_some_and(|(_, Cell { field, form, .. })| {
            field.is_unaltered() && key_value::is_reversible(*form, &field.column)
        })
    }

    /// The values of some of a kept row's columns. Returns `None` if any is NULL or cannot be a key.
    pub fn values(&self, row: &[u8], columns: &[usize]) -> Option<Vec<KeyValue>> {
        let value = |&column| {
            let (at, cell) = self.slot_of(column)?;
            KeyValue::of_published(datums(row).nth(at)??, cell.form, &cell.field.column)
        };
        columns.iter().map(value).collect()
    }

    /// Whether two kept rows have the same values in the columns that the records have now.
    pub fn is_same_row(&self, row: &[u8], other: &[u8]) -> bool {
        let present = |row| {
            let mut kept = Vec::new();
            let slots = self.slots.iter().zip(datums(row)).filter(|(slot, _)| slot.field.is_some());
            slots.for_each(|(_, datum)| keep(&mut kept, datum));
            kept
        };
        present(row) == present(other)
    }

    pub fn published_row<'a>(&self, row: &'a [u8]) -> PublishedRow<'a> {
        let slots = self.slots.iter().zip(datums(row));
        let columns =
            slots.filter_map(|(slot, datum)| Some((slot.field.as_ref()?.cell.clone(), datum?)));
        PublishedRow::new(columns.collect())
    }

    /// A record's key without its schema, in bytes that mostly sort as its numbers do. Rows that
    /// arrive in the order of their keys then fill one page of the disk after another.
    pub fn sortable_key(&self, key: &[u8]) -> Vec<u8> {
        let payload = match self.key_converter {
            Converter::Avro(_) => {
                return sortable_avro(split_header(key).map_or(key, |(_, body)| body));
            }
            Converter::Json { has_schemas: true, .. } => str::from_utf8(key)
                .ok()
                .and_then(|it| member(it, "payload"))
                .map_or(key, str::as_bytes),
            _ => key,
        };
        [&[payload.len() as u8], payload].concat()
    }
}

/// Whether the slots have all that an update and a delete show of the old row, outside the key. A
/// transform can put a column into a header, and then take it out of the value or convert it there.
fn serve_old_rows(slots: &[Slot], plan: &Plan) -> Result<bool, RecordError> {
    let kept = || slots.iter().filter_map(|slot| slot.field.as_ref());
    let is_kept =
        |cell: &Cell| cell.image == Image::After || kept().any(|it| it.cell.is_same_column(cell));
    for kind in [RecordKind::Update, RecordKind::Delete] {
        let Some(template) = plan.template(kind)? else { continue };
        let nodes = template.value.iter().chain(template.headers.iter().map(|(_, node)| node));
        if !nodes.flat_map(Node::cells).all(is_kept) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// An integer that is widened keeps its signature, since its kept values stay the same.
fn signature(Cell { field, form, .. }: &Cell) -> String {
    let kind = Some(base(&field.avro)).filter(|&it| it != "int").unwrap_or("long");
    format!("{} {kind} {form:?} {}", field.column.name, field.stored_form())
}

/// Avro writes a number's low bits first, so the bytes of each number are reversed, behind their count.
fn sortable_avro(body: &[u8]) -> Vec<u8> {
    let mut sortable = Vec::with_capacity(body.len() + 2);
    for number in body.split_inclusive(|&byte| byte < 0x80).flat_map(|it| it.chunks(10)) {
        if !matches!(number, [0..0x80]) {
            sortable.push(0x80 | number.len() as u8);
        }
        sortable.extend(number.iter().rev());
    }
    sortable
}

/// Appends one value to a kept row. `None` is a value that cannot be used.
pub(super) fn keep(row: &mut Vec<u8>, datum: Option<Datum<'_>>) {
    let (kind, datum) = match datum {
        Some(datum @ Datum::Null) => (NULL, datum),
        Some(datum @ Datum::Boolean(_)) => (BOOLEAN, datum),
        Some(datum @ Datum::Long(_)) => (LONG, datum),
        Some(datum @ Datum::Float(_)) => (FLOAT, datum),
        Some(datum @ Datum::Double(_)) => (DOUBLE, datum),
        Some(datum @ Datum::Text(_)) => (TEXT, datum),
        Some(datum @ Datum::Bytes(_)) => (BYTES, datum),
        Some(Datum::Encoded(bytes)) => (ENCODED, Datum::Bytes(bytes)),
        _ => (UNUSABLE, Datum::Null),
    };
    row.push(kind);
    avro::field(row, datum, None);
}

/// A kept row's values. After them come NULLs without end, for the columns that were added since.
fn datums(row: &[u8]) -> impl Iterator<Item = Option<Datum<'_>>> {
    let mut cursor = Cursor(row);
    std::iter::repeat_with(move || {
        let Some(&[kind]) = cursor.take(1) else { return Some(Datum::Null) };
        Some(match kind {
            NULL => Datum::Null,
            BOOLEAN => Datum::Boolean(cursor.boolean()?),
            LONG => Datum::Long(cursor.long()?),
            FLOAT => Datum::Float(cursor.float()?),
            DOUBLE => Datum::Double(cursor.double()?),
            TEXT => Datum::Text(cursor.bytes()?),
            BYTES => Datum::Bytes(cursor.bytes()?),
            ENCODED => Datum::Encoded(cursor.bytes()?),
            _ => return None,
        })
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn sortable_keys_keep_the_order_of_numbers_and_stay_distinct() {
        let key = |numbers: &[i64]| {
            let mut body = Vec::new();
            numbers.iter().for_each(|&number| avro::long(&mut body, number));
            sortable_avro(&body)
        };
        assert!((0..70_000).map(|number| key(&[7, number])).is_sorted_by(|one, next| one < next));
        let bytes = [0, 1, 0x7f, 0x80, 0x81, 0x82, 0xff];
        let bodies =
            (0..7usize.pow(5)).map(|n| [1, 7, 49, 343, 2401].map(|unit| bytes[n / unit % 7]));
        let bodies =
            BTreeSet::from_iter(bodies.flat_map(|it| (0..=5).map(move |n| it[..n].to_vec())));
        assert_eq!(
            BTreeSet::from_iter(bodies.iter().map(|it| sortable_avro(it))).len(),
            bodies.len()
        );
    }
}

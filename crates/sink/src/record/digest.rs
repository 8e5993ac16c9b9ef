//! Reduces rows to numbers that can be compared, whether they come from a topic or a table.
//!
//! Two rows have one digest when a reader with the table's present schema sees them alike. So a
//! column that the table no longer has is left out, a null equals an absent field, and numbers are
//! compared by value, whatever their width, scale or unit.

use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::hash::{DefaultHasher, Hash, Hasher};

use foldhash::HashMap;
use rowcast_casting::{Decimal, Row};
use serde_json::Value as Json;

use super::Scratch;
use super::avro::{self, Cursor};
use super::plan::write_fields;
use crate::schema::envelope::{self, Registered, base};
use crate::{Chosen, Layout, Registry, SinkError};

/// One record of a topic.
pub struct Entry<'a> {
    pub schema_id: u32,
    pub before: Option<u64>,
    pub after: Option<u64>,
    /// The bytes of `after`.
    pub row: &'a [u8],
}

/// Digests one table's records.
pub struct Digests {
    registry: Registry,
    /// The fields that count.
    names: Vec<String>,
    readings: HashMap<u32, Vec<Reading>>,
}

/// Digests the rows of one definition of a table.
pub struct Digester {
    layout: Layout,
    key_header: [u8; 5],
    readings: Vec<Reading>,
    scratch: Scratch,
    bytes: Vec<u8>,
}

struct Reading {
    /// Its place among the fields that count.
    slot: Option<usize>,
    null_branch: Option<i64>,
    kind: Kind,
}

enum Kind {
    /// An int, a long or a boolean, and the factor that makes its unit the smallest of its kind.
    Number(i128),
    Float,
    Double,
    Bytes,
    Decimal(u8),
    Spatial {
        is_point: bool,
    },
    Vector,
}

impl Digests {
    /// `layout` is the table's present one. With `None`, rows are read and no field counts.
    pub fn new(registry: Registry, layout: Option<&Layout>) -> Self {
        let fields = layout.iter().flat_map(|layout| &layout.value);
        let names = fields.map(|field| field.name.clone()).collect();
        Self { registry, names, readings: HashMap::default() }
    }

    pub fn entry<'a>(&mut self, value: &'a [u8]) -> Result<Entry<'a>, SinkError> {
        let (schema_id, body) = avro::split_header(value).ok_or_else(foreign)?;
        let readings = match self.readings.entry(schema_id) {
            Occupied(known) => known.into_mut(),
            Vacant(new) => new.insert(readings(&self.registry.schema(schema_id)?, &self.names)?),
        };
        let mut cursor = Cursor(body);
        let mut image = || {
            let is_present = cursor.long()? != 0;
            let start = cursor;
            let digest = if is_present { Some(digest(readings, &mut cursor)?) } else { None };
            Some((digest, cursor.since(start)))
        };
        let ((before, _), (after, row)) = image().zip(image()).ok_or_else(foreign)?;
        Ok(Entry { schema_id, before, after, row })
    }

    /// `key_schema_id` is that of the topic's keys, if it has any.
    pub fn of_rows(&self, chosen: Chosen, key_schema_id: u32) -> Result<Digester, SinkError> {
        Ok(Digester {
            readings: readings(&chosen.layout.value_schema(), &self.names)?,
            layout: chosen.layout,
            key_header: avro::header(key_schema_id),
            scratch: Scratch::default(),
            bytes: Vec::new(),
        })
    }
}

impl Digester {
    /// The row's key as it would be on the topic, which is empty if it has none, and its digest.
    pub fn row<R: Row>(&mut self, row: &R) -> Result<(&[u8], u64), SinkError> {
        let Self { layout, scratch, bytes, .. } = self;
        bytes.clear();
        write_fields(&layout.table, &layout.value, row, scratch, bytes)?;
        let digest = digest(&self.readings, &mut Cursor(bytes)).ok_or_else(foreign)?;
        bytes.clear();
        if layout.is_keyed() {
            bytes.extend(self.key_header);
            write_fields(&layout.table, &layout.key, row, scratch, bytes)?;
        }
        Ok((bytes, digest))
    }
}

pub(super) fn foreign() -> SinkError {
    SinkError::Refused("the topic holds a record that is not a row change in Avro".into())
}

fn readings(schema: &Json, names: &[String]) -> Result<Vec<Reading>, SinkError> {
    let reading = |Registered { name, avro, null_branch }| {
        let slot = names.iter().position(|counted| *counted == name);
        Some(Reading { slot, null_branch, kind: Kind::of(&avro)? })
    };
    let fields = envelope::fields_of(schema).ok_or_else(foreign)?;
    fields.into_iter().map(reading).collect::<Option<_>>().ok_or_else(foreign)
}

fn digest(readings: &[Reading], cursor: &mut Cursor<'_>) -> Option<u64> {
    let mut sum = 0u64;
    for reading in readings {
        if reading.null_branch.is_some() && cursor.long()? == reading.null_branch? {
            continue;
        }
        let mut hasher = DefaultHasher::new();
        reading.slot.hash(&mut hasher);
        reading.kind.hash_next(cursor, &mut hasher)?;
        // A sum, since columns can change their order.
        sum = sum.wrapping_add(reading.slot.map_or(0, |_| hasher.finish()));
    }
    Some(sum)
}

impl Kind {
    fn of(avro: &Json) -> Option<Self> {
        let name = avro.get("connect.name").or(avro.get("logicalType")).and_then(Json::as_str);
        let name = name.unwrap_or_default().rsplit('.').next()?;
        Some(match base(avro) {
            "int" | "long" | "boolean" => Self::Number(match name {
                "Timestamp" | "Time" => 1_000_000,
                "MicroTimestamp" | "MicroTime" | "timestamp-micros" => 1000,
                _ => 1,
            }),
            "float" => Self::Float,
            "double" => Self::Double,
            "bytes" | "string" => match avro.get("scale") {
                Some(scale) => Self::Decimal(scale.as_u64()?.try_into().ok()?),
                None => Self::Bytes,
            },
            "record" => Self::Spatial { is_point: name == "Point" },
            "array" => Self::Vector,
            _ => return None,
        })
    }

    fn hash_next(&self, cursor: &mut Cursor<'_>, hasher: &mut DefaultHasher) -> Option<()> {
        match *self {
            Self::Number(factor) => (i128::from(cursor.long()?) * factor).hash(hasher),
            Self::Float => {
                let number = f32::from_le_bytes(*cursor.take(4)?.as_array()?);
                hasher.write(&f64::from(number).to_le_bytes());
            }
            Self::Double => hasher.write(cursor.take(8)?),
            Self::Bytes => cursor.bytes()?.hash(hasher),
            Self::Decimal(scale) => {
                let text = Decimal::from_unscaled_bytes(cursor.bytes()?, scale)?.to_string();
                let short = if scale > 0 { text.trim_end_matches('0') } else { &text };
                let short = short.trim_end_matches('.');
                match short.parse::<i128>() {
                    Ok(whole) => whole.hash(hasher),
                    Err(_) => short.hash(hasher),
                }
            }
            Self::Spatial { is_point } => {
                // A point has its coordinates and a union's branch before what both have.
                cursor.take(if is_point { 17 } else { 0 })?;
                cursor.bytes()?.hash(hasher);
                if cursor.long()? != 0 {
                    cursor.long()?.hash(hasher);
                }
            }
            Self::Vector => {
                while let count @ 1.. = usize::try_from(cursor.long()?).ok()? {
                    hasher.write(cursor.take(count.checked_mul(4)?)?);
                }
            }
        }
        Some(())
    }
}

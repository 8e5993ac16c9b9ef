//! Finds the rows in Avro values and digests them.
//!
//! A number's digest depends only on its value, and not on its width, its scale or its unit.

use std::hash::{DefaultHasher, Hash, Hasher};

use rowcast_casting::Decimal;
use serde_json::Value as Json;

use super::entry::Entry;
use super::place::RowPlace;
use crate::template::avro::base;
use crate::template::node::{Node, Shape};
use crate::value::avro::Cursor;

/// Reads the values of one Avro schema, or of one field within it.
pub(super) struct RowReader {
    null_branch: Option<i64>,
    part: Part,
}

enum Part {
    Leaf(Kind, Role),
    /// The struct's fields, and which row it is, if it is one.
    Struct(Vec<RowReader>, Option<Row>),
    List(Box<RowReader>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Row {
    Before,
    After,
}

/// What a leaf means for the digest.
enum Role {
    /// A column. The number is its index in `RowPlace::columns`, or `None` if the table no longer
    /// has it.
    Column(Option<usize>),
    /// The field that marks the row as deleted when it holds this text.
    Marker(String),
    Other,
}

/// How a leaf is read and hashed.
enum Kind {
    /// An int, a long or a boolean. The factor converts a time to nanoseconds, and is 1 otherwise.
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

impl RowReader {
    /// Returns `None` if the schema has a type that the connector never writes.
    pub fn of(node: &Node, place: &RowPlace) -> Option<Self> {
        let mut reader = Self::at(node, &mut Vec::new(), Role::Other, place)?;
        // The fields after the last row need not be read.
        if let Part::Struct(fields, None) = &mut reader.part {
            while fields.pop_if(|last| !last.has_row()).is_some() {}
        }
        Some(reader)
    }

    fn at(node: &Node, path: &mut Vec<String>, role: Role, place: &RowPlace) -> Option<Self> {
        let row = match path {
            _ if *path == place.after => Some(Row::After),
            _ => (Some(&*path) == place.before.as_ref()).then_some(Row::Before),
        };
        let mut field = |(name, field): &(String, Node)| {
            let role = match &place.deletion {
                _ if row.is_none() => Role::Other,
                Some((marker, text)) if marker == name => Role::Marker(text.clone()),
                _ if place.extras.contains(name) => Role::Other,
                _ => Role::Column(place.columns.iter().position(|counted| counted == name)),
            };
            path.push(name.clone());
            Self::at(field, path, role, place).inspect(|_| drop(path.pop()))
        };
        let part = match &node.shape {
            Shape::Leaf(avro, _) => Part::Leaf(Kind::of(avro)?, role),
            Shape::Struct(it) => {
                Part::Struct(it.fields.iter().map(field).collect::<Option<_>>()?, row)
            }
            Shape::List(item) => Part::List(field(&(String::new(), Node::clone(item)))?.into()),
        };
        Some(Self { null_branch: node.null_branch.map(i64::from), part })
    }

    fn has_row(&self) -> bool {
        matches!(&self.part, Part::Struct(fields, row) if row.is_some() || fields.iter().any(Self::has_row))
    }

    /// Reads one value, and fills in the rows of `entry`, leaving the preamble in `last` empty.
    ///
    /// Returns a column's hash, 1 for a marker that marks a delete, and 0 for anything else.
    /// Returns `None` if the bytes do not match the schema.
    pub fn read<'a>(&self, cursor: &mut Cursor<'a>, entry: &mut Entry<'a>) -> Option<u64> {
        if self.null_branch.is_some() && cursor.long()? == self.null_branch? {
            return Some(0);
        }
        match &self.part {
            Part::Leaf(_, Role::Marker(text)) => Some((cursor.bytes()? == text.as_bytes()).into()),
            Part::Leaf(kind, role) => {
                let slot = if let Role::Column(slot) = role { *slot } else { None };
                let mut hasher = DefaultHasher::new();
                slot.hash(&mut hasher);
                kind.hash_next(cursor, &mut hasher)?;
                Some(slot.map_or(0, |_| hasher.finish()))
            }
            Part::List(item) => {
                while let count @ 1.. = cursor.long()? {
                    // Every item takes at least one byte, which bounds a count that is wrong.
                    (0..count.min(cursor.0.len() as i64))
                        .try_for_each(|_| item.read(cursor, entry).map(drop))?;
                }
                Some(0)
            }
            Part::Struct(fields, row) => {
                let (start, mut columns, mut sum, mut is_deleted) = (*cursor, &[][..], 0u64, false);
                for field in fields {
                    match (field.read(cursor, entry)?, &field.part) {
                        // The digest is a sum, so that it does not depend on the columns' order.
                        (hash, Part::Leaf(_, Role::Column(_))) => {
                            (columns, sum) = (cursor.since(start)?, sum.wrapping_add(hash));
                        }
                        (is_marked, Part::Leaf(_, Role::Marker(_))) => is_deleted = is_marked == 1,
                        _ => {}
                    }
                }
                match row.filter(|_| !is_deleted) {
                    Some(Row::Before) => entry.before = Some(sum),
                    Some(Row::After) => {
                        (entry.after, entry.last) = (Some(sum), Some((&[][..], columns)))
                    }
                    None => {}
                }
                Some(0)
            }
        }
    }
}

/// Describes everything in a value but its rows' columns. If two schemas have the same outer
/// structure, a row of the first can be put into a record of the second, which then takes the first
/// schema's id.
pub(super) fn outer_structure(node: &Node, place: &RowPlace) -> String {
    fn within(node: &Node, path: &mut Vec<String>, place: &RowPlace, out: &mut String) {
        let is_row = *path == place.after || Some(&*path) == place.before.as_ref();
        let kind = if let Shape::Leaf(avro, _) = &node.shape { base(avro) } else { "" };
        *out += &format!("{path:?} {:?} {kind};", node.null_branch);
        for (name, field) in
            node.fields().iter().filter(|(name, _)| !is_row || place.extras.contains(name))
        {
            path.push(name.clone());
            within(field, path, place, out);
            path.pop();
        }
    }
    let mut out = String::new();
    within(node, &mut Vec::new(), place, &mut out);
    out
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
                // A Point has two doubles and a union's branch before the fields that a Geometry
                // has.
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

//! Finds the rows in Avro values and digests them.
//!
//! A number's digest does not depend on its width or its precision, which Avro promotes. It does
//! depend on its scale and its unit, since a reader takes an old record's digits at the new ones.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value as Json;

use super::entry::Entry;
use super::place::{ColumnDefault, RowPlace};
use crate::template::avro::{base, is_list_of_names};
use crate::template::builtin::has_extensions;
use crate::template::node::{Node, Shape};
use crate::value::avro::{self, Cursor};

/// Reads the values of one Avro schema, or of one field within it.
#[derive(Clone)]
pub(super) struct RowReader {
    null_branch: Option<i64>,
    part: Part,
    /// In a row, the sum of the hashes of the defaults that stand for the columns which it lacks.
    defaults: u64,
}

/// Finds one field in the values of one Avro schema.
#[derive(Clone)]
pub(super) struct FieldFinder(Vec<Level>);

/// The way through one struct towards a field.
#[derive(Clone)]
struct Level {
    /// The fields that come before it.
    skipped: Vec<RowReader>,
    null_branch: Option<i64>,
}

#[derive(Clone)]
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
#[derive(Clone)]
enum Role {
    /// A column. The number is its index in `RowPlace::columns`, or `None` if the records no longer
    /// have it.
    Column(Option<usize>),
    /// The field that marks the row as deleted when it holds these bytes.
    Marker(Vec<u8>),
    Other,
}

/// How a leaf is read and hashed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// An int, a long or a boolean. It has a time's unit in nanoseconds, and 1 otherwise.
    Number(u32),
    Float,
    Double,
    Bytes,
    Decimal(u8),
    Spatial {
        is_point: bool,
        has_extensions: bool,
    },
    Vector,
    Names,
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
                Some((marker, value)) if marker == name => Role::Marker(value.avro.clone()),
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
        let lacking =
            place.defaults.iter().filter(|it| row.is_some() && node.field(&it.column).is_none());
        let defaults =
            lacking.filter_map(|it| hash_of_default(it, place)).fold(0, u64::wrapping_add);
        Some(Self { null_branch: node.null_branch.map(i64::from), part, defaults })
    }

    /// A reader that only moves past the node.
    fn skipping(node: &Node) -> Option<Self> {
        let part = match &node.shape {
            Shape::Leaf(avro, _) => Part::Leaf(Kind::of(avro)?, Role::Other),
            Shape::Struct(it) => Part::Struct(
                it.fields.iter().map(|(_, it)| Self::skipping(it)).collect::<Option<_>>()?,
                None,
            ),
            Shape::List(item) => Part::List(Self::skipping(item)?.into()),
        };
        Some(Self { null_branch: node.null_branch.map(i64::from), part, defaults: 0 })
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
            Part::Leaf(kind, Role::Marker(bytes)) => {
                let start = *cursor;
                kind.skip(cursor)?;
                Some((cursor.since(start)? == bytes).into())
            }
            Part::Leaf(kind, role) => {
                let Role::Column(Some(slot)) = role else {
                    entry.has_other_columns |= matches!(role, Role::Column(None));
                    return kind.skip(cursor).map(|()| 0);
                };
                kind.hash_of_column(*slot, cursor)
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
                let (start, mut columns, mut sum, mut is_deleted) =
                    (*cursor, &[][..], self.defaults, false);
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

impl FieldFinder {
    /// Returns the field too, or `None` if the schema has nothing at the end of `path`.
    pub fn of<'n>(mut node: &'n Node, path: &[String]) -> Option<(Self, &'n Node)> {
        let mut levels =
            vec![Level { skipped: Vec::new(), null_branch: node.null_branch.map(i64::from) }];
        for name in path {
            let earlier = node.fields().iter().take_while(|(other, _)| other != name);
            let skipped =
                earlier.map(|(_, field)| RowReader::skipping(field)).collect::<Option<_>>()?;
            node = node.field(name)?;
            levels.push(Level { skipped, null_branch: node.null_branch.map(i64::from) });
        }
        Some((Self(levels), node))
    }

    /// Moves to the field's value. Returns `None` if that is null, or if the bytes do not match the schema.
    pub fn find<'a>(&self, mut cursor: Cursor<'a>) -> Option<Cursor<'a>> {
        for Level { skipped, null_branch } in &self.0 {
            for field in skipped {
                field.read(&mut cursor, &mut Entry::default())?;
            }
            if null_branch.is_some() && cursor.long() == *null_branch {
                return None;
            }
        }
        Some(cursor)
    }
}

/// The hash that the column has in a record which holds its default. Returns `None` for a field
/// that is no column.
fn hash_of_default(default: &ColumnDefault, place: &RowPlace) -> Option<u64> {
    let slot = place.columns.iter().position(|column| *column == default.column)?;
    let hash = || Kind::of(&default.avro)?.hash_of_column(slot, &mut Cursor(&encoded(default)?));
    // A default that cannot be read equals no value, and no null either.
    Some(hash().unwrap_or(1))
}

/// A default in Avro's binary encoding.
pub(super) fn encoded(ColumnDefault { avro, value, .. }: &ColumnDefault) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    match base(avro) {
        "boolean" => out.push(value.as_bool()?.into()),
        "int" | "long" => avro::long(&mut out, value.as_i64()?),
        "float" => out.extend((value.as_f64()? as f32).to_le_bytes()),
        "double" => out.extend(value.as_f64()?.to_le_bytes()),
        "string" => avro::bytes(&mut out, value.as_str()?.as_bytes()),
        "bytes" => {
            let bytes = value.as_str()?.chars().map(|character| u8::try_from(character).ok());
            avro::bytes(&mut out, &bytes.collect::<Option<Vec<_>>>()?);
        }
        _ => return None,
    }
    Some(out)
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
    pub fn of(avro: &Json) -> Option<Self> {
        let name = avro.get("connect.name").or(avro.get("logicalType")).and_then(Json::as_str);
        let name = name.unwrap_or_default().rsplit('.').next()?;
        Some(match base(avro) {
            "int" | "long" | "boolean" => Self::Number(match name {
                "Timestamp" | "Time" | "timestamp-millis" | "local-timestamp-millis" => 1_000_000,
                "MicroTimestamp" | "MicroTime" | "timestamp-micros" | "local-timestamp-micros" => {
                    1000
                }
                _ => 1,
            }),
            "float" => Self::Float,
            "double" => Self::Double,
            "bytes" | "string" => match avro.get("scale") {
                Some(scale) => Self::Decimal(scale.as_u64()?.try_into().ok()?),
                None => Self::Bytes,
            },
            "record" => {
                Self::Spatial { is_point: name == "Point", has_extensions: has_extensions(avro) }
            }
            "array" if is_list_of_names(avro) => Self::Names,
            "array" => Self::Vector,
            _ => return None,
        })
    }

    pub fn skip(&self, cursor: &mut Cursor<'_>) -> Option<()> {
        match self {
            Self::Number(_) => cursor.long().map(drop),
            Self::Bytes | Self::Decimal(_) => cursor.bytes().map(drop),
            _ => self.hash_next(cursor, &mut DefaultHasher::new()),
        }
    }

    /// Reads a value of the column that has this index in `RowPlace::columns`.
    #[inline]
    fn hash_of_column(&self, slot: usize, cursor: &mut Cursor<'_>) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        slot.hash(&mut hasher);
        self.hash_next(cursor, &mut hasher)?;
        Some(hasher.finish())
    }

    fn hash_next(&self, cursor: &mut Cursor<'_>, hasher: &mut DefaultHasher) -> Option<()> {
        match *self {
            Self::Number(unit) => (unit, cursor.long()?).hash(hasher),
            Self::Float => hasher.write(&f64::from(cursor.float()?).to_le_bytes()),
            Self::Double => hasher.write(cursor.take(8)?),
            Self::Bytes => cursor.bytes()?.hash(hasher),
            Self::Decimal(scale) => (scale, cursor.bytes()?).hash(hasher),
            Self::Spatial { is_point, has_extensions } => {
                // A Point has two doubles and a union's branch before the fields that a Geometry
                // has.
                cursor.take(if is_point { 17 } else { 0 })?;
                cursor.bytes()?.hash(hasher);
                if cursor.long()? != 0 {
                    cursor.long()?.hash(hasher);
                }
                if has_extensions && cursor.long()? != 0 {
                    return None;
                }
            }
            Self::Names => {
                while let count @ 1.. = cursor.long()? {
                    for _ in 0..count {
                        if cursor.long()? != 0 {
                            cursor.bytes()?.hash(hasher);
                        }
                    }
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

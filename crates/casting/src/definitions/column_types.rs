//! Tells a column what its table map leaves out of its type, and whether the rest fits its definition.

use rowcast_decoder::Flavor;

use super::table_definition::ColumnDefinition;
use crate::meta::Encoding;
use crate::sql::Shape;
use crate::table::Metadata;
use crate::{Charset, Column, ColumnMeta};

impl ColumnDefinition {
    /// A column whose type is then still not certain gets [`Encoding::Unknown`].
    pub(super) fn complete(&self, column: &mut Column, metadata: Metadata) {
        use ColumnMeta::*;
        let (is_bare, is_mariadb) = (metadata == Metadata::None, column.flavor == Flavor::MariaDb);
        match (&self.shape, column.meta) {
            (Shape::Unknown, _) if column.is_ambiguous(metadata) => {
                column.encoding = Encoding::Unknown
            }
            (Shape::Uuid, Char { max_bytes: 16 }) => column.retype(Uuid, Charset::binary()),
            (Shape::Inet6, Char { max_bytes: 16 }) => column.retype(Inet6, Charset::binary()),
            (Shape::Inet4, Char { max_bytes: 4 }) => column.retype(Inet4, Charset::binary()),
            (Shape::Vector, VarChar { max_bytes }) if is_mariadb => {
                let length_bytes = if max_bytes > 255 { 2 } else { 1 };
                column.retype(Vector { length_bytes }, Charset::binary());
            }
            (&Shape::Time(digits) | &Shape::DateTime(digits) | &Shape::Timestamp(digits), _)
                if column.encoding == Encoding::OldTemporal =>
            {
                if let Time { digits: own } | DateTime { digits: own } | Timestamp { digits: own } =
                    &mut column.meta
                {
                    *own = digits.min(6) as u8;
                }
            }
            _ if !is_bare => {}
            (&Shape::Integer { unsigned, .. }, _) => column.unsigned = unsigned,
            (_, Geometry { .. }) => column.is_point = self.is_point,
            (_, Char { .. } | VarChar { .. } | Blob { .. }) => match self.charset {
                Some(charset) => column.retype(column.meta, charset),
                None => column.encoding = Encoding::Unknown,
            },
            _ => {}
        }
        self.mark_if_json(column);
    }

    pub(super) fn mark_if_json(&self, column: &mut Column) {
        if self.is_json_text && column.may_be_json_text() {
            column.retype(ColumnMeta::Json { length_bytes: 4 }, Charset::binary());
        }
    }

    /// For a column that has been [completed](Self::complete).
    pub(super) fn fits(&self, column: &Column) -> bool {
        let count = self.labels.as_ref().map(|labels| labels.all.len());
        let has_type = match (&self.shape, column.meta) {
            (Shape::Unknown, _) => return true,
            (Shape::Enum(_), ColumnMeta::Enum { bytes }) => {
                count.is_none_or(|count| (count > 255) == (bytes == 2))
            }
            (Shape::Set(_), ColumnMeta::Set { bytes }) => {
                count.is_none_or(|count| count.div_ceil(8).min(5) == usize::from(bytes.min(5)))
            }
            (Shape::Text(_), ColumnMeta::Json { .. }) => self.is_json_text,
            (shape, _) => family(shape) == family(&Shape::of(column)),
        };
        has_type && self.is_nullable == column.nullable
    }

    /// Whether both may have one type. A charset and a kind of geometry count only where a table map
    /// does not give them.
    pub(super) fn may_have_type_of(&self, other: &Self, flavor: Flavor) -> bool {
        let is_read_alike =
            |(one, other): (Charset, Charset)| one == other || one.is_utf8() && other.is_utf8();
        let has_same_details = self.is_point == other.is_point
            && self.charset.zip(other.charset).is_none_or(is_read_alike);
        [&self.shape, &other.shape].contains(&&Shape::Unknown)
            || family(&self.shape) == family(&other.shape)
                && self.is_nullable == other.is_nullable
                && (has_same_details || flavor.logs_whole_types())
    }
}

/// What a statement surely says of a type. A string's size and kind also depend on its charset,
/// and a table map does not show the sign of a DECIMAL.
fn family(shape: &Shape) -> Shape {
    match *shape {
        _ if shape.is_string() => Shape::Text(0),
        Shape::Decimal { precision, scale, .. } => {
            Shape::Decimal { precision, scale, unsigned: false }
        }
        Shape::Enum(_) => Shape::Enum(Vec::new()),
        Shape::Set(_) => Shape::Set(Vec::new()),
        _ => shape.clone(),
    }
}

//! Reads a column's definition from SQL.

use std::fmt;

use super::lexer::{Cursor, tokens};
use super::{Mode, Shape};
use crate::{Charset, Column, ColumnMeta};

/// A column's definition, as far as it decides the values that existing rows get.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    shape: Shape,
    nullable: bool,
    /// Generated or AUTO_INCREMENT: the server picks values.
    computed: bool,
    has_default: bool,
}

impl Definition {
    pub(super) fn read(sql: Cursor<'_>, mode: Mode) -> Self {
        let sql = sql.before("REFERENCES");
        let shape = Shape::read(sql, mode);
        let serial = { sql }.eat("SERIAL") || sql.has("SERIAL DEFAULT");
        // Under the old rules a TIMESTAMP is NOT NULL unless it says otherwise.
        let implicit = mode.implicit_timestamp_defaults
            && matches!(shape, Shape::Timestamp(_))
            && !sql.has("NULL");
        let is_key = sql.has("KEY") && (sql.has("PRIMARY") || !sql.has("UNIQUE KEY"));
        Self {
            shape,
            nullable: !(serial || implicit || is_key || sql.has("NOT NULL")),
            computed: serial || sql.has("AUTO_INCREMENT") || sql.has("AS"),
            has_default: sql.find_last("DEFAULT").is_some_and(|mut value| !value.eat("NULL")),
        }
    }

    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Self {
        let mode = Mode::default();
        Self::read(Cursor(&tokens(text, mode).collect::<Vec<_>>()), mode)
    }

    pub fn of(column: &Column) -> Self {
        Self {
            shape: Shape::of(column),
            nullable: column.nullable,
            computed: false,
            has_default: false,
        }
    }

    /// A column whose values mean what this one's do, if the type is a number, a time or a string.
    pub fn like_column(&self, name: &str) -> Option<Column> {
        let small = |number: u64| u8::try_from(number).ok();
        let meta = match self.shape {
            Shape::Integer { bytes, .. } => ColumnMeta::Integer { bytes },
            Shape::Decimal { precision, scale, .. } => {
                ColumnMeta::Decimal { precision: small(precision)?, scale: small(scale)? }
            }
            Shape::Float => ColumnMeta::Float,
            Shape::Double => ColumnMeta::Double,
            Shape::Date => ColumnMeta::Date,
            Shape::Time(digits) => ColumnMeta::Time { digits: small(digits)? },
            Shape::DateTime(digits) => ColumnMeta::DateTime { digits: small(digits)? },
            Shape::Timestamp(digits) => ColumnMeta::Timestamp { digits: small(digits)? },
            _ if self.is_text() => ColumnMeta::Blob { length_bytes: 4 },
            _ => return None,
        };
        let charset = if self.is_text() { Charset::named("utf8mb4")? } else { Charset::binary() };
        let mut column = Column::new(name, meta, charset);
        column.unsigned = matches!(self.shape, Shape::Integer { unsigned: true, .. });
        Some(column)
    }

    /// Whether adding such a column gives existing rows something other than NULL.
    pub fn fills_old_rows(&self) -> bool {
        !self.nullable || self.computed || self.has_default
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn is_nullable(&self) -> bool {
        self.nullable
    }

    fn is_text(&self) -> bool {
        matches!(self.shape, Shape::Char(_) | Shape::Text(_) | Shape::Enum(_) | Shape::Set(_))
    }
}

impl fmt::Display for Definition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.shape, if self.nullable { "" } else { " not null" })
    }
}

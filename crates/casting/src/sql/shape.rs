//! SQL column types.

use std::fmt;

use super::Mode;
use super::lexer::{Cursor, Token};
use crate::{Column, ColumnMeta};

/// A column's type, as far as it decides which values fit. It prints as SQL that reads back.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Integer {
        bytes: u8,
        unsigned: bool,
    },
    Decimal {
        precision: u64,
        scale: u64,
        unsigned: bool,
    },
    Float,
    Double,
    Bit(u64),
    Year,
    Date,
    Time(u64),
    DateTime(u64),
    Timestamp(u64),
    Char(u64),
    /// VARCHAR and the TEXT types, with the most characters that fit.
    Text(u64),
    Binary(u64),
    /// VARBINARY and the BLOB types.
    Bytes(u64),
    Enum(Vec<String>),
    Set(Vec<String>),
    Json,
    Geometry,
    Vector,
    Uuid,
    Inet4,
    Inet6,
    /// A type that none of the others describes exactly.
    Unknown,
}

const INTEGERS: [(u8, &[&str]); 5] = [
    (1, &["tinyint", "int1", "bool", "boolean"]),
    (2, &["smallint", "int2"]),
    (3, &["mediumint", "int3", "middleint"]),
    (4, &["int", "integer", "int4"]),
    (8, &["bigint", "int8"]),
];

impl Shape {
    pub(super) fn read(mut sql: Cursor<'_>, mode: Mode) -> Self {
        sql.eat("NATIONAL");
        let name = sql.name().unwrap_or_default().to_ascii_lowercase();
        let varying = sql.eat_any(&["VARYING", "VARCHAR"]);
        sql.eat("PRECISION");
        let arguments: Vec<_> =
            sql.group().into_iter().flat_map(Cursor::items).map(|item| item.0).collect();
        let number = |nth: usize, default: u64| match arguments.get(nth) {
            Some([Token::Word(digits)]) => digits.parse().unwrap_or(0),
            Some(_) => 0,
            None => default,
        };
        let labels = || -> Option<Vec<String>> {
            let label = |tokens: &&[Token<'_>]| match tokens {
                [Token::Text(label)] => Some(label.to_string()),
                _ => None,
            };
            arguments.iter().map(label).collect()
        };
        let unsigned = sql.has("UNSIGNED") || sql.has("ZEROFILL");
        let names_binary = |phrase: &&str| {
            sql.find(phrase)
                .and_then(|mut rest| rest.name())
                .is_some_and(|name| name.eq_ignore_ascii_case("binary"))
        };
        let binary = sql.has("BYTE") || ["SET", "CHARSET", "COLLATE"].iter().any(names_binary);
        let varying_string =
            |binary: bool, size| if binary { Self::Bytes(size) } else { Self::Text(size) };
        if let Some(&(bytes, _)) = INTEGERS.iter().find(|(_, names)| names.contains(&name.as_str()))
        {
            return Self::Integer { bytes, unsigned };
        }
        match name.as_str() {
            "decimal" | "dec" | "numeric" | "fixed" => {
                Self::Decimal { precision: number(0, 10), scale: number(1, 0), unsigned }
            }
            // FLOAT(M,D) rounds, and UNSIGNED clips.
            "float" | "double" | "real" if arguments.len() > 1 || unsigned => Self::Unknown,
            "float" if number(0, 0) <= 24 => Self::Float,
            "real" if mode.real_as_float => Self::Float,
            "float" | "double" | "real" => Self::Double,
            "bit" => Self::Bit(number(0, 1)),
            "year" => Self::Year,
            "date" => Self::Date,
            "time" => Self::Time(number(0, 0)),
            "datetime" => Self::DateTime(number(0, 0)),
            "timestamp" => Self::Timestamp(number(0, 0)),
            "char" | "character" | "nchar" if varying => varying_string(binary, number(0, 0)),
            "char" | "character" | "nchar" if !binary => Self::Char(number(0, 1)),
            "char" | "character" | "binary" => Self::Binary(number(0, 1)),
            "varchar" | "nvarchar" | "varbinary" => {
                varying_string(binary || name == "varbinary", number(0, 0))
            }
            "tinytext" | "tinyblob" => varying_string(binary || name == "tinyblob", 0xff),
            "text" | "blob" => varying_string(binary || name == "blob", number(0, 0xffff)),
            "mediumtext" | "mediumblob" => {
                varying_string(binary || name == "mediumblob", 0xff_ffff)
            }
            "long" => varying_string(binary || sql.eat("VARBINARY"), 0xff_ffff),
            "longtext" | "longblob" => varying_string(binary || name == "longblob", 0xffff_ffff),
            "enum" => Self::labelled(Self::Enum, labels()),
            "set" => Self::labelled(Self::Set, labels()),
            "json" => Self::Json,
            "uuid" => Self::Uuid,
            "inet4" => Self::Inet4,
            "inet6" => Self::Inet6,
            "vector" => Self::Vector,
            "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring"
            | "multipolygon" | "geometrycollection" | "geomcollection" => Self::Geometry,
            _ => Self::Unknown,
        }
    }

    pub(crate) fn of(column: &Column) -> Self {
        /// A table's state holds every column's shape, and must fit in one Kafka record.
        const MAX_LABEL_BYTES: usize = 16 << 10;
        let binary = column.charset.is_binary();
        let characters = |bytes: u16| u64::from(bytes) / u64::from(column.charset.max_bytes());
        let varying_string = |size| if binary { Self::Bytes(size) } else { Self::Text(size) };
        let labels = || -> Option<Vec<String>> {
            let text = |label: &Vec<u8>| {
                column.charset.decode(label, &mut Vec::new()).map(str::to_owned).ok()
            };
            let size: usize = column.labels.iter().map(|label| label.len() + 3).sum();
            (1..=MAX_LABEL_BYTES)
                .contains(&size)
                .then(|| column.labels.iter().map(text).collect())?
        };
        match column.meta {
            ColumnMeta::Integer { bytes } => Self::Integer { bytes, unsigned: column.unsigned },
            ColumnMeta::Decimal { precision, scale } => {
                Self::Decimal { precision: precision.into(), scale: scale.into(), unsigned: false }
            }
            ColumnMeta::Float => Self::Float,
            ColumnMeta::Double => Self::Double,
            ColumnMeta::Bit { bits } => Self::Bit(bits.into()),
            ColumnMeta::Year => Self::Year,
            ColumnMeta::Date => Self::Date,
            ColumnMeta::Time { digits } => Self::Time(digits.into()),
            ColumnMeta::DateTime { digits } => Self::DateTime(digits.into()),
            ColumnMeta::Timestamp { digits } => Self::Timestamp(digits.into()),
            ColumnMeta::Char { max_bytes } if binary => Self::Binary(max_bytes.into()),
            ColumnMeta::Char { max_bytes } => Self::Char(characters(max_bytes)),
            ColumnMeta::VarChar { max_bytes } => varying_string(characters(max_bytes)),
            ColumnMeta::Blob { length_bytes } => {
                varying_string((1 << (8 * length_bytes.min(4))) - 1)
            }
            ColumnMeta::Enum { .. } => Self::labelled(Self::Enum, labels()),
            ColumnMeta::Set { .. } => Self::labelled(Self::Set, labels()),
            ColumnMeta::Json { .. } => Self::Json,
            ColumnMeta::Geometry { .. } => Self::Geometry,
            ColumnMeta::Vector { .. } => Self::Vector,
            ColumnMeta::Uuid => Self::Uuid,
            ColumnMeta::Inet4 => Self::Inet4,
            ColumnMeta::Inet6 => Self::Inet6,
        }
    }

    /// The most characters or bytes that fit, if the type is a string.
    pub fn string_size(&self) -> Option<u64> {
        match *self {
            Self::Char(size) | Self::Text(size) | Self::Binary(size) | Self::Bytes(size) => {
                Some(size)
            }
            _ => None,
        }
    }

    pub fn is_string(&self) -> bool {
        self.string_size().is_some()
    }

    /// The server cuts a label's trailing spaces unless the charset is binary, and a statement
    /// need not show its charset.
    fn labelled(kind: fn(Vec<String>) -> Self, labels: Option<Vec<String>>) -> Self {
        let is_padded = |label: &String| label.ends_with(' ');
        labels.filter(|labels| !labels.iter().any(is_padded)).map_or(Self::Unknown, kind)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = |unsigned: bool| if unsigned { " unsigned" } else { "" };
        let list = |labels: &[String]| {
            let quote =
                |label: &String| format!("'{}'", label.replace('\\', "\\\\").replace('\'', "''"));
            labels.iter().map(quote).collect::<Vec<_>>().join(",")
        };
        match self {
            &Self::Integer { bytes, unsigned } => {
                let names = INTEGERS.iter().find(|(width, _)| *width == bytes);
                let name = names.and_then(|(_, names)| names.first()).unwrap_or(&"unknown");
                write!(out, "{name}{}", sign(unsigned))
            }
            &Self::Decimal { precision, scale, unsigned } => {
                write!(out, "decimal({precision},{scale}){}", sign(unsigned))
            }
            Self::Float => out.write_str("float"),
            Self::Double => out.write_str("double"),
            Self::Bit(bits) => write!(out, "bit({bits})"),
            Self::Year => out.write_str("year"),
            Self::Date => out.write_str("date"),
            Self::Time(digits) => write!(out, "time({digits})"),
            Self::DateTime(digits) => write!(out, "datetime({digits})"),
            Self::Timestamp(digits) => write!(out, "timestamp({digits})"),
            Self::Char(size) => write!(out, "char({size})"),
            Self::Text(size) => write!(out, "varchar({size})"),
            Self::Binary(size) => write!(out, "binary({size})"),
            Self::Bytes(size) => write!(out, "varbinary({size})"),
            Self::Enum(labels) => write!(out, "enum({})", list(labels)),
            Self::Set(labels) => write!(out, "set({})", list(labels)),
            Self::Json => out.write_str("json"),
            Self::Geometry => out.write_str("geometry"),
            Self::Vector => out.write_str("vector"),
            Self::Uuid => out.write_str("uuid"),
            Self::Inet4 => out.write_str("inet4"),
            Self::Inet6 => out.write_str("inet6"),
            Self::Unknown => out.write_str("unknown"),
        }
    }
}

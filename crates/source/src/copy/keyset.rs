//! Conditions that make the server scan a range of an index. Only the server orders keys.
//!
//! Each form here is the one that its optimiser turns into a range: a row comparison such as
//! `(a, b) > (1, 2)` or an inequality on an ENUM would scan the whole index for every chunk.

use rowcast_casting::sql::Shape;
use rowcast_casting::{Column, ColumnMeta, DateTime};

use super::rows::{Cell, CopiedRow};
use crate::client::quoted;
use crate::describe::{Index, IndexPart};
use crate::{Described, SourceError};

pub(super) struct Keyset<'a> {
    index: &'a Index,
    parts: Vec<Part<'a>>,
}

struct Part<'a> {
    column: &'a Column,
    index: &'a IndexPart,
    /// How many labels an ENUM has.
    labels: Option<usize>,
}

impl<'a> Keyset<'a> {
    pub fn of(described: &'a Described) -> Option<Self> {
        let index = described.paging.as_ref()?;
        let parts = index.parts.iter().map(|part| {
            let labels = match described.definitions.get(part.column)?.shape() {
                Shape::Enum(labels) => Some(labels.len()),
                _ => None,
            };
            Some(Part { column: described.table.columns.get(part.column)?, index: part, labels })
        });
        Some(Self { index, parts: parts.collect::<Option<_>>()? })
    }

    pub fn fingerprint(&self) -> String {
        let part = |Part { column, index, .. }: &Part<'_>| {
            let direction = if index.descending { "desc" } else { "asc" };
            format!("{} {} {} {direction}", quoted(&column.name), index.declared, index.collation)
        };
        let text = self.parts.iter().map(part).collect::<Vec<_>>().join(", ");
        hex::encode(openssl::sha::sha256(text.as_bytes()))
    }

    pub fn hint(&self) -> String {
        format!("FORCE INDEX ({})", quoted(&self.index.name))
    }

    /// The expressions that [`Self::read`] expects at the end of a row.
    pub fn select_list(&self) -> String {
        self.joined(|part| match part.column.meta {
            ColumnMeta::Enum { .. } | ColumnMeta::Bit { .. } => {
                format!("CAST({} AS UNSIGNED)", part.name())
            }
            _ => part.name(),
        })
    }

    pub fn order(&self, reversed: bool) -> String {
        self.joined(|part| {
            part.name() + if part.index.descending != reversed { " DESC" } else { "" }
        })
    }

    pub fn read(&self, row: CopiedRow<'_>) -> Vec<String> {
        let cells = row.cells.iter().skip(row.cells.len().saturating_sub(self.parts.len()));
        let text = |(cell, part): (&Cell, &Part<'_>)| match *cell {
            Cell::Null => String::new(),
            Cell::Int(number) => number.to_string(),
            Cell::UInt(number) => number.to_string(),
            Cell::Float(number) => format!("{:e}", f64::from(number)),
            Cell::Double(number) => format!("{number:e}"),
            Cell::Moment(date, _) if part.column.meta == ColumnMeta::Date => date.to_string(),
            Cell::Moment(date, micros) => DateTime { date, micros }.to_string(),
            Cell::Duration(micros) => {
                let (sign, seconds) = (if micros < 0 { "-" } else { "" }, micros.abs() / 1_000_000);
                format!(
                    "{sign}{}:{:02}:{:02}.{:06}",
                    seconds / 3600,
                    seconds / 60 % 60,
                    seconds % 60,
                    micros.abs() % 1_000_000
                )
            }
            Cell::Bytes { start, length } if part.is_string() => {
                hex::encode(row.bytes(start, length))
            }
            Cell::Bytes { start, length } => {
                String::from_utf8_lossy(row.bytes(start, length)).into_owned()
            }
        };
        cells.zip(&self.parts).map(text).collect()
    }

    /// Rows that come after `key` in the index.
    pub fn after(&self, key: &[String]) -> Result<String, SourceError> {
        self.beyond(key, false)
    }

    /// Rows that come before `key` in the index, or have it.
    pub fn up_to(&self, key: &[String]) -> Result<String, SourceError> {
        self.beyond(key, true)
    }

    fn beyond(&self, key: &[String], backwards_and_equal: bool) -> Result<String, SourceError> {
        let damaged =
            || SourceError::Rejected("the stored cursor does not fit the table's key".into());
        if key.len() != self.parts.len() {
            return Err(damaged());
        }
        let (mut equal, mut ways) = (Vec::new(), Vec::new());
        for (part, value) in self.parts.iter().zip(key) {
            let (name, literal) = (part.name(), part.literal(value).ok_or_else(damaged)?);
            let greater = part.index.descending == backwards_and_equal;
            let differs = match part.labels {
                None => Some(format!("{name} {} {literal}", if greater { ">" } else { "<" })),
                Some(count) => {
                    let own: usize = value.parse().map_err(|_| damaged())?;
                    let others = if greater {
                        own.saturating_add(1)..count + 1
                    } else {
                        0..own.min(count + 1)
                    };
                    let list = others.map(|nth| nth.to_string()).collect::<Vec<_>>().join(",");
                    (!list.is_empty()).then(|| format!("{name} IN ({list})"))
                }
            };
            ways.extend(
                differs.map(|differs| [equal.as_slice(), &[differs]].concat().join(" AND ")),
            );
            equal.push(format!("{name} = {literal}"));
        }
        ways.extend(backwards_and_equal.then(|| equal.join(" AND ")));
        Ok(if ways.is_empty() { "FALSE".into() } else { format!("({})", ways.join(" OR ")) })
    }

    fn joined(&self, each: impl Fn(&Part<'_>) -> String) -> String {
        self.parts.iter().map(each).collect::<Vec<_>>().join(", ")
    }
}

impl Part<'_> {
    fn name(&self) -> String {
        quoted(&self.column.name)
    }

    fn is_string(&self) -> bool {
        matches!(
            self.column.meta,
            ColumnMeta::Char { .. } | ColumnMeta::VarChar { .. } | ColumnMeta::Blob { .. }
        )
    }

    /// The value comes back from Kafka, so it is checked for anything that could end a literal.
    fn literal(&self, value: &str) -> Option<String> {
        use ColumnMeta::*;
        let only = |others: &str| value.chars().all(|c| c.is_ascii_digit() || others.contains(c));
        let charset = self.column.charset;
        match self.column.meta {
            _ if self.is_string() && charset.is_binary() => {
                only("abcdef").then(|| format!("x'{value}'"))
            }
            _ if self.is_string() => only("abcdef").then(|| {
                format!("_{} x'{value}' COLLATE {}", charset.name(), quoted(&self.index.collation))
            }),
            Date | Time { .. } | DateTime { .. } | Timestamp { .. } => {
                only("-:. ").then(|| format!("'{value}'"))
            }
            _ => value.parse::<f64>().ok().filter(|_| only("-.e")).map(|_| value.to_owned()),
        }
    }
}

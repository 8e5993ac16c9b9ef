//! Conditions that make the server scan a range of an index. Only the server orders keys.
//!
//! Each form here is the one that its optimiser turns into a range: a row comparison such as
//! `(a, b) > (1, 2)` or an inequality on an ENUM would scan the whole index for every chunk.

use rowcast_casting::sql::Shape;
use rowcast_casting::{Column, ColumnMeta, Date, DateTime};

use super::rows::{Cell, CopiedRow};
use super::select::exact_value;
use super::{ColumnChoice, Progress};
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
    /// The index that `progress` was made along, or else the best whose cursor may be stored, or
    /// else the best.
    pub fn choose(
        described: &'a Described,
        progress: Option<&Progress>,
        may_store: &ColumnChoice,
    ) -> Option<Self> {
        let all = || described.paging.iter().filter_map(|index| Self::of(described, index));
        let is_storable = |keyset: &Self| {
            keyset.columns().into_iter().all(|column| may_store(&described.table, column))
        };
        progress
            .and_then(|made| all().find(|keyset| keyset.fingerprint() == made.fingerprint))
            .or_else(|| all().filter(|_| described.paging.len() > 1).find(is_storable))
            .or_else(|| all().next())
    }

    fn of(described: &'a Described, index: &'a Index) -> Option<Self> {
        let parts = index.parts.iter().map(|part| {
            let labels = match described.definitions.get(part.column)?.shape() {
                Shape::Enum(labels) => Some(labels.len()),
                _ => None,
            };
            Some(Part { column: described.table.columns.get(part.column)?, index: part, labels })
        });
        Some(Self { index, parts: parts.collect::<Option<_>>()? })
    }

    pub fn columns(&self) -> Vec<usize> {
        self.index.parts.iter().map(|part| part.column).collect()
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
    pub fn select_list(&self, is_local: bool) -> String {
        self.joined(|part| match part.column.meta {
            ColumnMeta::Enum { .. } | ColumnMeta::Bit { .. } => {
                format!("CAST({} AS UNSIGNED)", part.name())
            }
            _ => exact_value(part.column, is_local),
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
            Cell::Int(micros) if part.is_timestamp() => {
                let moment = DateTime::from_micros_since_epoch(micros).filter(|_| micros != 0);
                let zero = DateTime { date: Date { year: 0, month: 0, day: 0 }, micros: 0 };
                moment.unwrap_or(zero).to_string()
            }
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

    /// Whether every `sql_mode` takes the dates that a condition on `key` would hold.
    pub fn has_only_real_dates(&self, key: &[String]) -> bool {
        let is_date = |part: &Part<'_>| {
            matches!(part.column.meta, ColumnMeta::Date | ColumnMeta::DateTime { .. })
        };
        self.parts
            .iter()
            .zip(key)
            .all(|(part, value)| !is_date(part) || micros_since_epoch(value).is_some())
    }

    /// Rows that come after `key` in the index. `is_local` says that the session is not in UTC.
    pub fn after(&self, key: &[String], is_local: bool) -> Result<String, SourceError> {
        self.beyond(key, false, is_local)
    }

    /// Rows that come before `key` in the index, or have it.
    pub fn up_to(&self, key: &[String], is_local: bool) -> Result<String, SourceError> {
        self.beyond(key, true, is_local)
    }

    fn beyond(
        &self,
        key: &[String],
        backwards_and_equal: bool,
        is_local: bool,
    ) -> Result<String, SourceError> {
        let damaged =
            || SourceError::Rejected("the stored cursor does not fit the table's key".into());
        if key.len() != self.parts.len() {
            return Err(damaged());
        }
        let (mut equal, mut ways) = (Vec::new(), Vec::new());
        for (part, value) in self.parts.iter().zip(key) {
            let (name, literal) = (part.name(), part.literal(value).ok_or_else(damaged)?);
            let greater = part.index.descending == backwards_and_equal;
            let [before, same, after] = match is_local && part.is_timestamp() {
                true => compare_in_local_time(&name, value),
                false => ["<", "=", ">"].map(|operator| format!("{name} {operator} {literal}")),
            };
            let differs = match part.labels {
                None => Some(if greater { after } else { before }),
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
            equal.push(same);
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

    fn is_timestamp(&self) -> bool {
        matches!(self.column.meta, ColumnMeta::Timestamp { .. })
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

/// The conditions that a TIMESTAMP column is before, at and after a time in UTC.
///
/// The server compares the column in local time, which goes backwards when daylight saving ends.
/// So `UNIX_TIMESTAMP` decides, and a comparison of the bare column only gives the index its range.
/// Within four hours of the clocks' going back, that range is wider by as much as they do.
fn compare_in_local_time(name: &str, utc: &str) -> [String; 3] {
    let exact =
        |operator: &str, seconds: &str| format!("UNIX_TIMESTAMP({name}) {operator} {seconds}");
    let Some(micros) = micros_since_epoch(utc) else {
        // This is the zero TIMESTAMP, which comes before all others.
        return ["<", "=", ">"].map(|operator| exact(operator, "0"));
    };
    let at = format!("{}.{:06}", micros / 1_000_000, micros % 1_000_000);
    let elapsed =
        format!("TIMESTAMPDIFF(SECOND, FROM_UNIXTIME({at} - 14400), FROM_UNIXTIME({at} + 14400))");
    let shift = format!("GREATEST(0, 28800 - IFNULL({elapsed}, 28800))");
    let [low, high] = ["-", "+"].map(|sign| format!("FROM_UNIXTIME({at} {sign} {shift})"));
    [
        format!("{name} < {high} AND {}", exact("<", &at)),
        format!("{name} BETWEEN {low} AND {high} AND {}", exact("=", &at)),
        format!("{name} > {low} AND {}", exact(">", &at)),
    ]
}

/// Of a cursor's date or time, read as UTC. `None` if there is no such day.
fn micros_since_epoch(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut numbers = whole.split(['-', ' ', ':']);
    let date = Date {
        year: numbers.next()?.parse().ok().filter(|&year| year > 0)?,
        month: numbers.next()?.parse().ok()?,
        day: numbers.next()?.parse().ok()?,
    };
    let add = |sum: i64, number: &str| Some(sum * 60 + i64::from(number.parse::<u8>().ok()?));
    let seconds = numbers.take(3).try_fold(0, add)?;
    let micros = seconds * 1_000_000 + i64::from(format!("{fraction:0<6}").parse::<u32>().ok()?);
    DateTime { date, micros }.micros_since_epoch()
}

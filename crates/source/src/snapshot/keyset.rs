//! Keyset pagination: the conditions that make the server scan a range of an index. Only the server
//! compares keys, so no collation has to be known here.
//!
//! Each form here is one that the optimiser turns into a range: a row comparison such as
//! `(a, b) > (1, 2)` or an inequality on an ENUM would scan the whole index for every chunk.

use rowcast_casting::sql::Shape;
use rowcast_casting::{Column, ColumnMeta, Date, DateTime};
use rowcast_engine::mysql::{
    Cell, ColumnChoice, Index, IndexPart, ReadProgress, SnapshotRow, SourceError, TableDescription,
    quoted,
};

use super::selection::exact_value;

/// An index along which a table is read in chunks, with the SQL for ranges of it.
pub(super) struct Keyset<'a> {
    index: &'a Index,
    parts: Vec<Part<'a>>,
}

/// One column of the index.
struct Part<'a> {
    column: &'a Column,
    index: &'a IndexPart,
    /// How many labels an ENUM has.
    labels: Option<usize>,
}

impl<'a> Keyset<'a> {
    /// Chooses the index that `progress` refers to. Failing that, it chooses the best index whose
    /// columns may all be stored, and failing that, the best index.
    pub fn choose(
        description: &'a TableDescription,
        progress: Option<&ReadProgress>,
        may_store: &ColumnChoice,
    ) -> Option<Self> {
        let all =
            || description.chunk_indexes.iter().filter_map(|index| Self::of(description, index));
        let is_storable = |keyset: &Self| {
            keyset.columns().into_iter().all(|column| may_store(&description.table, column))
        };
        progress
            .and_then(|progress| all().find(|keyset| keyset.fingerprint() == progress.fingerprint))
            .or_else(|| all().filter(|_| description.chunk_indexes.len() > 1).find(is_storable))
            .or_else(|| all().next())
    }

    fn of(description: &'a TableDescription, index: &'a Index) -> Option<Self> {
        let parts = index.parts.iter().map(|part| {
            let labels = match description.definitions.get(part.column)?.shape() {
                Shape::Enum(labels) => Some(labels.len()),
                _ => None,
            };
            Some(Part { column: description.table.columns.get(part.column)?, index: part, labels })
        });
        Some(Self { index, parts: parts.collect::<Option<_>>()? })
    }

    /// The positions of the index's columns in the table.
    pub fn columns(&self) -> Vec<usize> {
        self.index.parts.iter().map(|part| part.column).collect()
    }

    /// A hash of all that decides the order of the index. Checkpoints store it.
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

    /// For rows that are looked up by other columns. The server would otherwise walk this whole
    /// index, to save sorting a few rows.
    pub fn hint_against(&self) -> String {
        format!("IGNORE INDEX FOR ORDER BY ({})", quoted(&self.index.name))
    }

    /// The expressions that [`Self::key_of`] expects at the end of a row.
    pub fn select_list(&self, is_local: bool) -> String {
        self.joined(|part| match part.column.meta {
            ColumnMeta::Enum { .. } | ColumnMeta::Bit { .. } => part.as_number(),
            _ => exact_value(part.column, is_local),
        })
    }

    /// The expressions that give a key as a cursor's text, in a session that is in UTC. `None` if a
    /// column has no exact text.
    pub fn text_list(&self) -> Option<String> {
        let is_exact =
            |part: &Part<'_>| !matches!(part.column.meta, ColumnMeta::Float | ColumnMeta::Double);
        self.parts.iter().all(is_exact).then(|| {
            self.joined(|part| match part.column.meta {
                ColumnMeta::Enum { .. } | ColumnMeta::Bit { .. } => part.as_number(),
                _ if part.is_string() => format!("LOWER(HEX({}))", part.name()),
                _ => part.name(),
            })
        })
    }

    /// The `ORDER BY` list for the index's order, or for its reverse.
    pub fn order(&self, reversed: bool) -> String {
        self.joined(|part| {
            part.name() + if part.index.descending != reversed { " DESC" } else { "" }
        })
    }

    /// The key in the last cells of `row`, as the text that a cursor stores.
    pub fn key_of(&self, row: SnapshotRow<'_>) -> Result<Vec<String>, SourceError> {
        let key = row.width().checked_sub(self.parts.len()).and_then(|first| {
            (first..).zip(&self.parts).map(|(index, part)| part.text(row.cell(index)?)).collect()
        });
        key.ok_or_else(SourceError::unexpected_reply)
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

    /// The condition that a row comes after `key` in the index. `is_local` says that the session is
    /// in the application's time zone, and not in UTC.
    pub fn after(&self, key: &[String], is_local: bool) -> Result<String, SourceError> {
        self.beyond(key, false, is_local)
    }

    /// The condition that a row has `key`, or comes before it in the index.
    pub fn up_to(&self, key: &[String], is_local: bool) -> Result<String, SourceError> {
        self.beyond(key, true, is_local)
    }

    /// Writes `(a > 1 OR a = 1 AND b > 2)`, with each comparison in the direction of its column. An
    /// empty key sets no bound.
    fn beyond(
        &self,
        key: &[String],
        backwards_and_equal: bool,
        is_local: bool,
    ) -> Result<String, SourceError> {
        let damaged =
            || SourceError::Rejected("the stored cursor does not fit the table's key".into());
        if key.is_empty() {
            return Ok("TRUE".into());
        } else if key.len() != self.parts.len() {
            return Err(damaged());
        }
        let (mut equal, mut alternatives) = (Vec::new(), Vec::new());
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
            alternatives.extend(
                differs.map(|differs| [equal.as_slice(), &[differs]].concat().join(" AND ")),
            );
            equal.push(same);
        }
        alternatives.extend(backwards_and_equal.then(|| equal.join(" AND ")));
        Ok(if alternatives.is_empty() {
            "FALSE".into()
        } else {
            format!("({})", alternatives.join(" OR "))
        })
    }

    fn joined(&self, each: impl Fn(&Part<'_>) -> String) -> String {
        self.parts.iter().map(each).collect::<Vec<_>>().join(", ")
    }
}

impl Part<'_> {
    fn name(&self) -> String {
        quoted(&self.column.name)
    }

    fn as_number(&self) -> String {
        format!("CAST({} AS UNSIGNED)", self.name())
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

    /// A value of this column as the text that a cursor stores. `None` if no key can hold it.
    fn text(&self, cell: Cell<'_>) -> Option<String> {
        Some(match cell {
            Cell::Null => return None,
            Cell::Int(0) if self.is_timestamp() => {
                DateTime { date: Date { year: 0, month: 0, day: 0 }, micros: 0 }.to_string()
            }
            Cell::Int(micros) if self.is_timestamp() => {
                DateTime::from_micros_since_epoch(micros)?.to_string()
            }
            Cell::Int(number) => number.to_string(),
            Cell::UInt(number) => number.to_string(),
            Cell::Float(number) => format!("{:e}", f64::from(number)),
            Cell::Double(number) => format!("{number:e}"),
            Cell::DateTime(date, _) if self.column.meta == ColumnMeta::Date => date.to_string(),
            Cell::DateTime(date, micros) => DateTime { date, micros }.to_string(),
            Cell::Time(micros) => {
                let (sign, seconds) = (if micros < 0 { "-" } else { "" }, micros.abs() / 1_000_000);
                format!(
                    "{sign}{}:{:02}:{:02}.{:06}",
                    seconds / 3600,
                    seconds / 60 % 60,
                    seconds % 60,
                    micros.abs() % 1_000_000
                )
            }
            Cell::Bytes(bytes) if self.is_string() => hex::encode(bytes),
            Cell::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        })
    }

    /// A cursor's text as an SQL literal. The text comes back from Kafka, so it is checked for
    /// anything that could end the literal, and `None` means that it failed the check.
    fn literal(&self, value: &str) -> Option<String> {
        let only = |others: &str| value.chars().all(|c| c.is_ascii_digit() || others.contains(c));
        let charset = self.column.charset;
        match self.column.meta {
            _ if self.is_string() && charset.is_binary() => {
                only("abcdef").then(|| format!("x'{value}'"))
            }
            _ if self.is_string() => only("abcdef").then(|| {
                format!("_{} x'{value}' COLLATE {}", charset.name(), quoted(&self.index.collation))
            }),
            ColumnMeta::Date
            | ColumnMeta::Time { .. }
            | ColumnMeta::DateTime { .. }
            | ColumnMeta::Timestamp { .. } => only("-:. ").then(|| format!("'{value}'")),
            ColumnMeta::Uuid | ColumnMeta::Inet4 | ColumnMeta::Inet6 => {
                only("abcdef-:.").then(|| format!("'{value}'"))
            }
            _ => value.parse::<f64>().ok().filter(|_| only("-.e")).map(|_| value.to_owned()),
        }
    }
}

/// The conditions that a TIMESTAMP column is before, at and after a time in UTC.
///
/// The server compares the column in local time, which goes backwards when daylight saving ends.
/// So `UNIX_TIMESTAMP` decides, and a comparison of the bare column only gives the index its range.
/// Within four hours of such a change, the range is widened by the amount that the clocks go back.
pub(super) fn compare_in_local_time(name: &str, utc: &str) -> [String; 3] {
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

/// A cursor's date or time, read as UTC, in microseconds since 1970. `None` if there is no such
/// day.
fn micros_since_epoch(text: &str) -> Option<i64> {
    DateTime::from_text(text).filter(|it| it.date.year > 0)?.micros_since_epoch()
}

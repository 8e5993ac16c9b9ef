//! Turns a column's default, as the catalogue prints it, into the default of an Avro field.
//!
//! The text need not be the value that existing rows were given. The catalogue can be ahead of the
//! stream, it rounds a FLOAT, it cuts bytes at the first zero, and it prints a TIMESTAMP in the zone
//! of the session that declared it. So nothing relies on the default: a resync compares each row
//! with it, and publishes the rows that hold another value.

use rowcast_casting::{Column, ColumnMeta, Date, DateTime, Decimal, Timestamp, Value};
use serde_json::{Value as Json, json};

use crate::template::avro::base;
use crate::value::datum::Datum;
use crate::value::form::Form;

/// Returns `None` if the text is no value of the column, or if the field cannot hold that value.
pub(super) fn of(text: &str, column: &Column, form: Form, avro: &Json) -> Option<Json> {
    let (mut bytes, mut scratch) = (Vec::new(), Vec::new());
    Some(match form.datum(value(text, column, &mut bytes)?, &mut scratch).ok()? {
        Datum::Boolean(truth) => truth.into(),
        Datum::Long(number) if avro.get("connect.type").is_some() => {
            i16::try_from(number).ok()?.into()
        }
        Datum::Long(number) if base(avro) == "int" => i32::try_from(number).ok()?.into(),
        Datum::Long(number) => number.into(),
        // The float goes through its shortest text, as Java prints it.
        Datum::Float(number) => json!(number.to_string().parse::<f64>().ok()?),
        Datum::Double(number) => json!(number),
        Datum::Text(text) => str::from_utf8(text).ok()?.into(),
        // Avro spells each byte as the character with that number.
        Datum::Bytes(bytes) => String::from_iter(bytes.iter().copied().map(char::from)).into(),
        Datum::Null
        | Datum::Json(_)
        | Datum::Encoded(_)
        | Datum::Names(_)
        | Datum::Geometry { .. }
        | Datum::Vector(_) => return None,
    })
}

fn value<'a>(text: &'a str, column: &Column, bytes: &'a mut Vec<u8>) -> Option<Value<'a>> {
    use ColumnMeta as Meta;
    let is_binary = column.charset.is_binary();
    Some(match column.meta {
        Meta::Integer { .. } if column.unsigned => Value::UInt(text.parse().ok()?),
        Meta::Integer { .. } | Meta::Year => Value::Int(text.parse().ok()?),
        Meta::Float => Value::Float(text.parse().ok().filter(|it: &f32| it.is_finite())?),
        Meta::Double => Value::Double(text.parse().ok().filter(|it: &f64| it.is_finite())?),
        Meta::Decimal { .. } => Value::Decimal(Decimal::from_text(text.as_bytes())?),
        Meta::Bit { .. } => {
            Value::Bits(u64::from_str_radix(text.strip_prefix("b'")?.strip_suffix('\'')?, 2).ok()?)
        }
        Meta::Date => Value::Date(date(text)?),
        Meta::Time { .. } => Value::Time(micros(text)?),
        Meta::DateTime { .. } => Value::DateTime(date_time(text)?),
        Meta::Timestamp { .. } => {
            Value::Timestamp(Timestamp { micros: date_time(text)?.micros_since_epoch() })
        }
        Meta::Char { max_bytes } | Meta::VarChar { max_bytes } if is_binary => {
            *bytes = hex::decode(text.strip_prefix("0x").unwrap_or(text)).ok()?;
            if matches!(column.meta, Meta::Char { .. }) {
                bytes.resize(max_bytes.into(), 0);
            }
            Value::Bytes(bytes)
        }
        // The catalogue prints `?` for a character beyond the Basic Multilingual Plane.
        Meta::Char { .. } | Meta::VarChar { .. } | Meta::Enum { .. } | Meta::Set { .. }
            if !is_binary && !text.contains('?') =>
        {
            Value::Text(text)
        }
        _ => return None,
    })
}

fn date(text: &str) -> Option<Date> {
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    Some(Date { year: year.parse().ok()?, month: month.parse().ok()?, day: day.parse().ok()? })
}

fn date_time(text: &str) -> Option<DateTime> {
    let (day, clock) = text.split_once(' ')?;
    Some(DateTime { date: date(day)?, micros: micros(clock)? })
}

/// Reads `[-]H:MM:SS[.fraction]`.
fn micros(text: &str) -> Option<i64> {
    let length = text.strip_prefix('-').unwrap_or(text);
    let (clock, fraction) = length.split_once('.').unwrap_or((length, ""));
    let (hours, rest) = clock.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let [hours, minutes, seconds] = [hours, minutes, seconds].map(|it| it.parse::<u16>().ok());
    let seconds = (i64::from(hours?) * 60 + i64::from(minutes?)) * 60 + i64::from(seconds?);
    let fraction = format!("{fraction:0<6}").parse::<u32>().ok().filter(|&it| it < 1_000_000)?;
    let micros = seconds * 1_000_000 + i64::from(fraction);
    Some(if length.len() < text.len() { -micros } else { micros })
}

//! What a column's value must become, worked out from SELECT and the connector's modes.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};

use super::column::Column;
use crate::datum::Datum;
use crate::sql::identifier;

const SECOND: i128 = 1_000_000_000;
const MILLISECOND: i128 = 1_000_000;

enum Kind {
    Integer,
    Decimal,
    Float,
    Double,
    Bit,
    Text,
    Binary,
    Time,
    Calendar,
    Vector,
    Spatial,
}

fn kind(column: &Column<'_>) -> Kind {
    let listed = |key| column.is_in(key) == Some(true);
    match column.data_type.as_str() {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" => Kind::Integer,
        "decimal" => Kind::Decimal,
        "float" => Kind::Float,
        "double" => Kind::Double,
        "bit" => Kind::Bit,
        "enum" | "set" | "json" | "uuid" | "inet4" | "inet6" => Kind::Text,
        name if name.ends_with("char") || name.ends_with("text") => {
            if listed("column.as.bytes") {
                Kind::Binary
            } else {
                Kind::Text
            }
        }
        name if name.ends_with("binary") || name.ends_with("blob") => {
            if listed("column.as.string") { Kind::Text } else { Kind::Binary }
        }
        "time" => Kind::Time,
        "date" | "datetime" | "timestamp" => Kind::Calendar,
        "vector" => Kind::Vector,
        "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring"
        | "multipolygon" | "geomcollection" | "geometrycollection" => Kind::Spatial,
        other => panic!("the oracle does not know the type {other}"),
    }
}

/// The expression that shows all that a column stores.
pub fn expression(column: &Column<'_>) -> String {
    let name = identifier(&column.name);
    match kind(column) {
        // On their own, FLOAT prints six digits and DOUBLE(M,D) prints D decimals.
        Kind::Float | Kind::Double => format!("{name} * 1e0"),
        Kind::Bit => format!("CAST({name} AS UNSIGNED)"),
        Kind::Text => format!("CONVERT({name} USING utf8mb4)"),
        Kind::Binary => format!("CAST({name} AS BINARY)"),
        _ => name,
    }
}

/// Turns what `expression` gave into the datum that the topic must hold.
pub fn converter<'a>(column: &'a Column<'_>) -> Box<dyn Fn(Vec<u8>) -> Datum + 'a> {
    fn from_text<'a>(convert: impl Fn(&str) -> Datum + 'a) -> Box<dyn Fn(Vec<u8>) -> Datum + 'a> {
        Box::new(move |bytes| convert(str::from_utf8(&bytes).expect("SELECT gave invalid UTF-8")))
    }
    let double = |text: &str| Datum::Double(text.parse::<f64>().unwrap().to_bits());
    let time_mode = column.setting("time.precision.mode").unwrap_or("avro");
    match kind(column) {
        Kind::Integer if is_published_as_decimal(column) => from_text(decimal),
        Kind::Integer => from_text(|text| Datum::Int(text.parse().unwrap())),
        Kind::Decimal => match column.setting("decimal.handling.mode") {
            Some("double") => from_text(double),
            Some("string") => from_text(|text| Datum::Text(without_zerofill(text).into())),
            _ => from_text(decimal),
        },
        Kind::Float => {
            from_text(|text| Datum::Float((text.parse::<f64>().unwrap() as f32).to_bits()))
        }
        Kind::Double => from_text(double),
        Kind::Bit if column.bits == 1 => from_text(|text| Datum::Bool(text == "1")),
        Kind::Bit => from_text(|text| {
            Datum::Bytes(
                text.parse::<u64>().unwrap().to_le_bytes()[..column.bits.div_ceil(8)].into(),
            )
        }),
        // MySQL 5.7.20 leaves these characters unescaped, which is not JSON.
        Kind::Text if column.data_type == "json" => {
            from_text(|text| Datum::Text(text.replace('\u{1f}', r"\u001f").replace('\n', r"\n")))
        }
        Kind::Text => from_text(|text| Datum::Text(text.into())),
        Kind::Binary => Box::new(|bytes| match column.setting("binary.handling.mode") {
            Some("base64") => Datum::Text(STANDARD.encode(bytes)),
            Some("base64-url-safe") => Datum::Text(URL_SAFE.encode(bytes)),
            Some("hex") => Datum::Text(hex::encode(bytes)),
            _ => Datum::Bytes(bytes),
        }),
        Kind::Time => from_text(move |text| match time_mode {
            "isostring" => Datum::Text(format!("{}Z", without_trailing_zeros(text))),
            "connect" => Datum::Time(whole_millis(nanoseconds(text))),
            _ => Datum::Time(nanoseconds(text)),
        }),
        Kind::Calendar => {
            let invalid_mode = column
                .setting("invalid.date.handling.mode")
                .filter(|_| column.is_in("invalid.date.columns") != Some(false));
            let is_text = column.is_in("invalid.date.string.columns") == Some(true);
            let invalid_mode = is_text.then_some("string").or(invalid_mode);
            from_text(move |text| calendar(text, &column.data_type, time_mode, invalid_mode))
        }
        Kind::Vector => Box::new(|bytes| {
            let floats = bytes.as_chunks().0.iter();
            Datum::Array(floats.map(|float| Datum::Float(u32::from_le_bytes(*float))).collect())
        }),
        Kind::Spatial => Box::new(|bytes| {
            let (srid, wkb) = bytes.split_first_chunk().unwrap();
            let doubles = if column.data_type == "point" { wkb[5..].as_chunks().0 } else { &[] };
            Datum::Geometry {
                srid: u32::from_le_bytes(*srid),
                wkb: wkb.into(),
                coordinates: doubles
                    .iter()
                    .map(|axis| Datum::Double(u64::from_le_bytes(*axis)))
                    .collect(),
            }
        }),
    }
}

fn is_published_as_decimal(integer: &Column<'_>) -> bool {
    integer.data_type == "bigint"
        && integer.full_type.contains("unsigned")
        && integer.setting("bigint.unsigned.handling.mode") != Some("long")
}

/// A number of another Avro type than [`converter`] gives, in that type. A field can keep its type
/// when its column gets another, and Avro promotes the numbers of older records.
pub fn as_number_of(column: &Column<'_>, datum: &Datum) -> Option<Datum> {
    Some(match (column.data_type.as_str(), datum) {
        ("bigint", Datum::Int(number)) if is_published_as_decimal(column) => {
            Datum::decimal((*number).into(), 0)
        }
        (name, Datum::Decimal { unscaled, scale: 0 })
            if name.ends_with("int") && !is_published_as_decimal(column) =>
        {
            Datum::Int(unscaled.try_into().ok()?)
        }
        ("bit", Datum::Bytes(bytes)) => {
            let (low, high) = bytes.split_at_checked(column.bits.div_ceil(8))?;
            match (column.bits, low) {
                _ if high.iter().any(|byte| *byte != 0) => return None,
                (1, [bit @ (0 | 1)]) => Datum::Bool(*bit == 1),
                _ => Datum::Bytes(low.into()),
            }
        }
        ("float", Datum::Int(number)) => Datum::Float((*number as f32).to_bits()),
        ("float", Datum::Double(bits)) => {
            let narrow = f64::from_bits(*bits) as f32;
            (f64::from(narrow).to_bits() == *bits).then_some(Datum::Float(narrow.to_bits()))?
        }
        ("double", Datum::Int(number)) => Datum::Double((*number as f64).to_bits()),
        ("double", Datum::Float(bits)) => Datum::Double(f64::from(f32::from_bits(*bits)).to_bits()),
        _ => return None,
    })
}

fn decimal(text: &str) -> Datum {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    Datum::decimal(format!("{whole}{fraction}").parse().unwrap(), fraction.len())
}

fn without_zerofill(mut text: &str) -> &str {
    while let [b'0', b'0'..=b'9', ..] = text.as_bytes() {
        text = &text[1..];
    }
    text
}

/// Java's ISO formats, which Debezium uses, print no more of a fraction than they need.
fn without_trailing_zeros(time: &str) -> &str {
    if time.contains('.') { time.trim_end_matches('0').trim_end_matches('.') } else { time }
}

fn whole_millis(nanos: i128) -> i128 {
    nanos - nanos.rem_euclid(MILLISECOND)
}

/// Parses `[-]H:MM:SS[.fraction]`.
fn nanoseconds(time: &str) -> i128 {
    if let Some(magnitude) = time.strip_prefix('-') {
        return -nanoseconds(magnitude);
    }
    let (clock, fraction) = time.split_once('.').unwrap_or((time, ""));
    let seconds = clock.split(':').fold(0, |sum, part| sum * 60 + part.parse::<i128>().unwrap());
    seconds * SECOND + format!("{fraction:0<9}").parse::<i128>().unwrap()
}

fn calendar(text: &str, data_type: &str, time_mode: &str, invalid_mode: Option<&str>) -> Datum {
    let (date, time) = text.split_once(' ').unwrap_or((text, "0"));
    let days = match (days_since_1970(date), invalid_mode) {
        (_, Some("string")) => return Datum::Text(text.into()),
        (Some(days), _) => days,
        (None, Some("null")) => return Datum::Null,
        (None, _) => return Datum::Text(format!("{text}, which has no Avro form")),
    };
    let instant = i128::from(days) * 86_400 * SECOND + nanoseconds(time);
    match (data_type, time_mode) {
        ("date", "isostring") => Datum::Text(format!("{date}Z")),
        ("date", _) => Datum::Days(days),
        ("datetime", "isostring") => {
            Datum::Text(format!("{date}T{}Z", without_trailing_zeros(time)))
        }
        ("datetime", "connect") => Datum::Instant(whole_millis(instant)),
        ("datetime", _) | (_, "avro") => Datum::Instant(instant),
        _ => Datum::Text(format!("{date}T{time}Z")),
    }
}

/// Counts in the proleptic Gregorian calendar. MySQL's DATEDIFF does not, in the year 0.
fn days_since_1970(date: &str) -> Option<i64> {
    let parts: Vec<i64> = date.split('-').map(|part| part.parse().unwrap()).collect();
    let [year, month, day] = parts[..] else { panic!("{date} is not a date") };
    let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let months = [31, 28 + i64::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let month = usize::try_from(month - 1).ok()?;
    let before = |year: i64| year * 365 + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400;
    (1..=months[month])
        .contains(&day)
        .then(|| before(year) - before(1970) + months[..month].iter().sum::<i64>() + day - 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn days_follow_the_proleptic_calendar() {
        for (date, days) in [
            ("1970-01-01", Some(0)),
            ("2000-03-01", Some(11_017)),
            ("0000-01-01", Some(-719_528)),
            ("9999-12-31", Some(2_932_896)),
            ("1900-02-29", None),
            ("2019-00-21", None),
            ("2019-07-00", None),
        ] {
            assert_eq!(super::days_since_1970(date), days, "{date}");
        }
    }
}

//! One column's value in a key, in a form by which MySQL can be asked for its rows.
//!
//! Invariant: a cast value and its published form give the same [`KeyValue`], for each column that
//! [`is_reversible`]. A row that is asked for by a wrong key would seem to be deleted. See
//! `a_published_key_gives_the_value_that_was_cast`.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use rowcast_casting::{Column, ColumnMeta, Date, DateTime, Decimal, Value};
use serde::{Deserialize, Serialize};

use super::datum::Datum;
use super::form::{Form, Unit};

/// The charsets in which no two strings are the same text in Unicode.
const REVERSIBLE_CHARSETS: [&str; 14] = [
    "utf8mb4", "utf8mb3", "ucs2", "utf16", "utf16le", "utf32", "ascii", "latin1", "latin2",
    "latin5", "latin7", "cp1250", "cp1251", "koi8r",
];

/// Equal values are equal here, but text is compared exactly and not by its collation. It has no
/// `Debug`, since no row value may reach a log.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyValue {
    /// Decimal digits, with no zeros at the end of a fraction.
    Number(String),
    Text(String),
    /// In hexadecimal.
    Bytes(String),
    /// A date, a time or both as MySQL prints them, with six digits of a fraction. A TIMESTAMP is in UTC.
    Time(String),
}

impl KeyValue {
    /// Returns `None` for NULL, for a date that does not exist, and for a type that is no key here.
    pub fn of(value: Value<'_>) -> Option<Self> {
        Some(match value {
            Value::Int(number) => Self::Number(number.to_string()),
            Value::UInt(number) | Value::Bits(number) => Self::Number(number.to_string()),
            Value::Decimal(number) => {
                let text = number.to_string();
                let digits = match number.scale() {
                    0 => &text,
                    _ => text.trim_end_matches('0').trim_end_matches('.'),
                };
                Self::Number(if digits == "-0" { "0" } else { digits }.into())
            }
            Value::Text(text) => Self::Text(text.into()),
            Value::Bytes(bytes) => Self::Bytes(hex::encode(bytes)),
            Value::Date(date) => date.days_since_epoch().map(|_| Self::Time(date.to_string()))?,
            Value::DateTime(time) => {
                time.micros_since_epoch().map(|_| Self::Time(time.to_string()))?
            }
            Value::Timestamp(time) => {
                Self::Time(DateTime::from_micros_since_epoch(time.micros?)?.to_string())
            }
            Value::Time(micros) => {
                let sign = if micros < 0 { "-" } else { "" };
                let (seconds, fraction) =
                    (micros.unsigned_abs() / 1_000_000, micros.unsigned_abs() % 1_000_000);
                let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
                Self::Time(format!(
                    "{sign}{hours:02}:{minutes:02}:{:02}.{fraction:06}",
                    seconds % 60
                ))
            }
            _ => return None,
        })
    }

    /// The value that was published as `datum`, in a form that [`is_reversible`].
    pub(crate) fn of_published(datum: Datum<'_>, form: Form, column: &Column) -> Option<Self> {
        let bytes = |bytes: Option<Vec<u8>>| Self::of(Value::Bytes(&bytes?));
        match (datum, form) {
            (Datum::Long(number), Form::Integer) => Self::of(Value::Int(number)),
            (Datum::Boolean(truth), _) => Self::of(Value::Int(truth.into())),
            (Datum::Bytes(bits), Form::Bits { .. }) => {
                Self::of(Value::Bits(bits.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte))))
            }
            (Datum::Bytes(unscaled), Form::Decimal { scale }) => {
                Self::of(Value::Decimal(Decimal::from_unscaled_bytes(unscaled, scale)?))
            }
            (Datum::Text(text), Form::DecimalText { .. }) => {
                Self::of(Value::Decimal(Decimal::from_text(text)?))
            }
            (Datum::Text(text), Form::Text) if !column.charset.is_binary() => {
                Self::of(Value::Text(str::from_utf8(text).ok()?))
            }
            (Datum::Text(data), Form::Text) | (Datum::Bytes(data), Form::Bytes) => {
                Self::of(Value::Bytes(data))
            }
            (Datum::Text(text), Form::Base64) => bytes(STANDARD.decode(text).ok()),
            (Datum::Text(text), Form::Base64UrlSafe) => bytes(URL_SAFE.decode(text).ok()),
            (Datum::Text(text), Form::Hex) => bytes(hex::decode(text).ok()),
            (Datum::Long(days), Form::Days) => {
                Self::of(Value::Date(Date::from_days_since_epoch(days)?))
            }
            (Datum::Long(millis), Form::MillisOfDay) => {
                of_micros(millis.checked_mul(1000)?, column)
            }
            (Datum::Long(ticks), Form::Ticks(unit)) => {
                let micros = i128::from(ticks) * 1000 / i128::from(unit.per_millisecond());
                of_micros(micros.try_into().ok()?, column)
            }
            (Datum::Text(text), Form::Iso | Form::Zoned { .. } | Form::MysqlText { .. }) => {
                of_micros(parse_micros(str::from_utf8(text).ok()?, column)?, column)
            }
            _ => None,
        }
    }
}

/// Whether a value of the column can be told from its published form.
pub(crate) fn is_reversible(form: Form, column: &Column) -> bool {
    use ColumnMeta::*;
    match (column.meta, form) {
        (Integer { .. } | Year | Decimal { .. }, _) => {
            !matches!(form, Form::Boolean | Form::Double)
        }
        (Bit { .. } | Date | Uuid | Inet4 | Inet6, _) => true,
        (Char { .. } | VarChar { .. } | Blob { .. }, _) if column.charset.is_binary() => true,
        (Char { .. } | VarChar { .. } | Blob { .. } | Enum { .. }, Form::Text) => {
            REVERSIBLE_CHARSETS.contains(&column.charset.name())
        }
        (Time { digits } | DateTime { digits } | Timestamp { digits }, _) => {
            digits <= 3 || !matches!(form, Form::MillisOfDay | Form::Ticks(Unit::Millis))
        }
        _ => false,
    }
}

/// `micros` count from 1970, or for a TIME from 00:00.
fn of_micros(micros: i64, column: &Column) -> Option<KeyValue> {
    KeyValue::of(match column.meta {
        ColumnMeta::Time { .. } => Value::Time(micros),
        ColumnMeta::Date => Value::Date(DateTime::from_micros_since_epoch(micros)?.date),
        _ => Value::DateTime(DateTime::from_micros_since_epoch(micros)?),
    })
}

/// Reads a date, a time of day or both, in ISO 8601 or as MySQL prints them.
fn parse_micros(text: &str, column: &Column) -> Option<i64> {
    let date = if matches!(column.meta, ColumnMeta::Time { .. }) { "1970-01-01 " } else { "" };
    DateTime::from_text(&format!("{date}{}", text.trim_end_matches('Z')))?.micros_since_epoch()
}

#[cfg(test)]
mod tests {
    use rowcast_casting::{Charset, Timestamp};

    use super::*;

    #[test]
    fn a_published_key_gives_the_value_that_was_cast() {
        use ColumnMeta as Meta;
        let moment = |micros| DateTime::from_micros_since_epoch(micros).unwrap();
        let decimal = |text: &str| Value::Decimal(Decimal::from_text(text.as_bytes()).unwrap());
        let (utf8, binary) = (Charset::named("utf8mb4").unwrap(), Charset::binary());
        let string = Meta::VarChar { max_bytes: 40 };
        let ticks = [Unit::Micros, Unit::Nanos].map(Form::Ticks);
        #[rustfmt::skip]
        let cases: [(Meta, Charset, Vec<Value<'_>>, Vec<Form>); 11] = [
            (Meta::Integer { bytes: 8 }, binary, vec![Value::Int(i64::MIN), Value::UInt(100), Value::Int(0)],
                vec![Form::Integer, Form::Decimal { scale: 0 }, Form::DecimalText { scale: 2 }]),
            (Meta::Decimal { precision: 9, scale: 2 }, binary, vec![decimal("-10.50"), decimal("100.00"), decimal("-0.00")],
                vec![Form::Decimal { scale: 2 }, Form::Decimal { scale: 4 }, Form::DecimalText { scale: 2 }]),
            (Meta::Bit { bits: 12 }, binary, vec![Value::Bits(0xa01)], vec![Form::Bits { bytes: 2 }]),
            (Meta::Bit { bits: 1 }, binary, vec![Value::Bits(0), Value::Bits(1)], vec![Form::Boolean]),
            (string, utf8, vec![Value::Text("É 'x' "), Value::Text("")], vec![Form::Text]),
            (string, binary, vec![Value::Bytes(b"\xff\x00\xfe?")],
                vec![Form::Bytes, Form::Base64, Form::Base64UrlSafe, Form::Hex]),
            (Meta::Date, binary, vec![Value::Date(moment(-86_400_000_000).date)],
                vec![Form::Days, Form::Iso, Form::MysqlText { digits: 0 }]),
            (Meta::DateTime { digits: 6 }, binary, vec![Value::DateTime(moment(-1)), Value::DateTime(moment(120_000))],
                [&ticks[..], &[Form::Iso, Form::MysqlText { digits: 6 }]].concat()),
            (Meta::Timestamp { digits: 3 }, binary, vec![Value::Timestamp(Timestamp { micros: Some(1_700_000_000_120_000) })],
                vec![Form::Ticks(Unit::Millis), Form::Zoned { digits: 3 }, Form::MysqlText { digits: 3 }]),
            (Meta::Time { digits: 6 }, binary, vec![Value::Time(-3_020_399_000_001)], ticks.into()),
            (Meta::Time { digits: 3 }, binary, vec![Value::Time(3_601_500_000)], vec![Form::MillisOfDay, Form::Iso]),
        ];
        for (meta, charset, values, forms) in cases {
            let column = Column::new("c", meta, charset);
            for (&value, &form) in
                values.iter().flat_map(|it| forms.iter().map(move |form| (it, form)))
            {
                assert!(is_reversible(form, &column), "{meta:?} as {form:?}");
                let mut scratch = Vec::new();
                let published =
                    KeyValue::of_published(form.datum(value, &mut scratch).unwrap(), form, &column);
                assert!(
                    published.is_some() && published == KeyValue::of(value),
                    "{value:?} as {form:?}"
                );
            }
        }
    }

    #[test]
    fn a_form_that_loses_something_is_no_key() {
        use ColumnMeta as Meta;
        let string = Meta::VarChar { max_bytes: 40 };
        for (meta, charset, form) in [
            (Meta::Integer { bytes: 1 }, "binary", Form::Boolean),
            (Meta::Decimal { precision: 30, scale: 2 }, "binary", Form::Double),
            (Meta::DateTime { digits: 6 }, "binary", Form::Ticks(Unit::Millis)),
            (Meta::Float, "binary", Form::Float),
            (string, "cp932", Form::Text),
            (string, "utf8mb4", Form::Bytes),
        ] {
            let column = Column::new("c", meta, Charset::named(charset).unwrap());
            assert!(!is_reversible(form, &column), "{meta:?} as {form:?}");
        }
    }
}

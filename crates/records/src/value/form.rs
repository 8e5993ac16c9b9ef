//! Converts a cast value to the form that its field declares, before any converter writes it.

use std::fmt::Display;
use std::io::Write;

use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use rowcast_casting::{DateTime, Decimal, Timestamp, Value};

use super::datum::{Datum, FormError};
use super::json;

const MICROS_A_DAY: i64 = 86_400_000_000;

/// How a column's values are represented in records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Integer,
    Float,
    Double,
    /// Any number other than 0 is true.
    Boolean,
    /// A boolean from 0 or 1. Any other number is an error.
    ZeroOrOne,
    /// A BIT column, as this many little-endian bytes.
    Bits {
        bytes: u8,
    },
    /// The bytes of the unscaled number, at this scale.
    Decimal {
        scale: u8,
    },
    /// A decimal as text, with this many digits after the point.
    DecimalText {
        scale: u8,
    },
    Text,
    /// Text that is written as JSON if it holds a JSON object or array.
    Expanded {
        keeps_nulls: bool,
    },
    Bytes,
    Base64,
    Base64UrlSafe,
    Hex,
    /// Days since 1970.
    Days,
    /// A count of units since 1970, or since 00:00 for a TIME.
    Ticks(Unit),
    MillisOfDay,
    /// ISO 8601 in UTC, with no zeros at the end of the fraction.
    Iso,
    /// ISO 8601 in UTC, with this many digits of the fraction.
    Zoned {
        digits: u8,
    },
    /// As MySQL prints the value, which also works for dates that do not exist.
    MysqlText {
        digits: u8,
    },
    Point,
    Geometry,
    /// A Geometry with a third field, which is always null.
    ExtendedGeometry,
    Vector,
}

/// A unit of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Millis,
    Micros,
    Nanos,
}

impl Form {
    /// Converts the value. The result may borrow from `scratch`.
    #[inline]
    pub(crate) fn datum<'a>(
        self,
        value: Value<'a>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Datum<'a>, FormError> {
        self.convert(&value, scratch, &mut |datum| datum)
    }

    /// Converts the value, and gives the result to `take`.
    ///
    /// Each common case calls `take` itself. Once that is inlined, the case's datum stays in
    /// registers. A datum that is returned goes through memory, which costs more than encoding it.
    #[inline(always)]
    pub(crate) fn convert<'a, T>(
        self,
        value: &Value<'a>,
        scratch: &'a mut Vec<u8>,
        take: &mut impl FnMut(Datum<'a>) -> T,
    ) -> Result<T, FormError> {
        Ok(match (value, self) {
            (Value::Null, _) => take(Datum::Null),
            (Value::Int(number), Self::Integer) => take(Datum::Long(*number)),
            (Value::UInt(number), Self::Integer) => {
                let too_high = |_| FormError::OutOfRange("a long ends before 2^63");
                take(Datum::Long((*number).try_into().map_err(too_high)?))
            }
            (Value::Text(text), Self::Text) => take(Datum::Text(text.as_bytes())),
            (Value::Bytes(bytes), Self::Bytes) => take(Datum::Bytes(bytes)),
            (Value::Float(number), Self::Float) => take(Datum::Float(*number)),
            (Value::Double(number), Self::Double) => take(Datum::Double(*number)),
            (Value::Decimal(number), Self::Decimal { scale }) if number.scale() == scale => {
                take(Datum::Bytes(copy_to(scratch, number.unscaled_bytes(&mut [0; 40]))))
            }
            (Value::Date(date), Self::Days) => {
                take(Datum::Long(date.days_since_epoch().ok_or(FormError::InvalidDate)?.into()))
            }
            (Value::DateTime(time), Self::Ticks(unit)) => {
                take(Datum::Long(unit.count(time.micros_since_epoch())?))
            }
            (Value::Timestamp(time), Self::Ticks(unit)) => {
                take(Datum::Long(unit.count(time.micros)?))
            }
            (Value::Time(micros), Self::Ticks(unit)) => {
                take(Datum::Long(unit.count(Some(*micros))?))
            }
            _ => take(self.uncommon_datum(*value, scratch)?),
        })
    }

    fn uncommon_datum<'a>(
        self,
        value: Value<'a>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<Datum<'a>, FormError> {
        Ok(match (value, self) {
            (_, Self::Decimal { scale }) => {
                Datum::Bytes(copy_to(scratch, decimal(value, scale)?.unscaled_bytes(&mut [0; 40])))
            }
            (_, Self::DecimalText { scale }) => text(scratch, decimal(value, scale)?),
            (Value::Float(number), Self::Double) => Datum::Double(number.into()),
            (Value::Decimal(number), Self::Double) => {
                Datum::Double(number.to_string().parse().map_err(|_| FormError::WrongKind)?)
            }
            (Value::Bits(number) | Value::UInt(number), Self::Boolean)
            | (Value::UInt(number @ 0..=1), Self::ZeroOrOne) => Datum::Boolean(number != 0),
            (Value::Int(number), Self::Boolean) | (Value::Int(number @ 0..=1), Self::ZeroOrOne) => {
                Datum::Boolean(number != 0)
            }
            (Value::Int(_) | Value::UInt(_), Self::ZeroOrOne) => {
                return Err(FormError::OutOfRange(
                    "its topic's schema has a boolean, which is 0 or 1",
                ));
            }
            (Value::Text(text), Self::Expanded { keeps_nulls }) => {
                scratch.clear();
                match json::compact(scratch, text.trim(), keeps_nulls) {
                    true => Datum::Json(scratch),
                    false => Datum::Text(text.as_bytes()),
                }
            }
            (Value::Bits(bits), Self::Bits { bytes }) => {
                let all = bits.to_le_bytes();
                Datum::Bytes(copy_to(scratch, all.get(..bytes.into()).ok_or(FormError::WrongKind)?))
            }
            (Value::Bytes(bytes), Self::Base64 | Self::Base64UrlSafe) => {
                scratch.clear();
                json::base64(
                    scratch,
                    if self == Self::Base64 { &STANDARD } else { &URL_SAFE },
                    bytes,
                );
                Datum::Text(scratch)
            }
            (Value::Bytes(bytes), Self::Hex) => text(scratch, hex::encode(bytes)),
            (Value::Time(micros), Self::MillisOfDay) => Datum::Long(within_a_day(micros)? / 1000),
            (Value::Time(micros), Self::Iso) => {
                text(scratch, IsoClock(within_a_day(micros)?, None))
            }
            (Value::Date(date), Self::Iso) => {
                date.days_since_epoch().ok_or(FormError::InvalidDate)?;
                text(scratch, format_args!("{date}Z"))
            }
            (Value::DateTime(time), Self::Iso) => {
                time.micros_since_epoch().ok_or(FormError::InvalidDate)?;
                text(scratch, format_args!("{}T{}", time.date, IsoClock(time.micros, None)))
            }
            (Value::Timestamp(time), Self::Zoned { digits }) => {
                let time = in_utc(time).ok_or(FormError::InvalidDate)?;
                text(scratch, format_args!("{}T{}", time.date, IsoClock(time.micros, Some(digits))))
            }
            (Value::Date(date), Self::MysqlText { .. }) => text(scratch, date),
            (Value::DateTime(time), Self::MysqlText { digits }) => {
                text(scratch, format_args!("{time:.*}", digits.into()))
            }
            // The zero TIMESTAMP has no instant, and MySQL prints it as the zero DATETIME.
            (Value::Timestamp(time), Self::MysqlText { .. }) => {
                return self
                    .uncommon_datum(Value::DateTime(in_utc(time).unwrap_or_default()), scratch);
            }
            (
                Value::Geometry { srid, wkb },
                Self::Point | Self::Geometry | Self::ExtendedGeometry,
            ) => {
                let too_high = |_| FormError::OutOfRange("an SRID must be below 2^31");
                let srid = Some(srid.try_into().map_err(too_high)?).filter(|&srid| srid != 0);
                let no_point = FormError::OutOfRange("a Point needs two coordinates");
                let point =
                    (self == Self::Point).then(|| point(wkb).ok_or(no_point)).transpose()?;
                Datum::Geometry { point, wkb, srid, has_extensions: self == Self::ExtendedGeometry }
            }
            (Value::Vector(vector), Self::Vector) => Datum::Vector(vector),
            _ => return Err(FormError::WrongKind),
        })
    }
}

impl Unit {
    pub(crate) fn per_millisecond(self) -> i64 {
        match self {
            Self::Millis => 1,
            Self::Micros => 1000,
            Self::Nanos => 1_000_000,
        }
    }

    #[inline]
    fn count(self, micros: Option<i64>) -> Result<i64, FormError> {
        let micros = micros.ok_or(FormError::InvalidDate)?;
        Ok(match self {
            Self::Millis => micros.div_euclid(1000),
            Self::Micros => micros,
            Self::Nanos => micros
                .checked_mul(1000)
                .ok_or(FormError::OutOfRange("nanoseconds reach only from 1677 to 2262"))?,
        })
    }
}

#[inline]
fn copy_to<'a>(scratch: &'a mut Vec<u8>, bytes: &[u8]) -> &'a [u8] {
    scratch.clear();
    scratch.extend_from_slice(bytes);
    scratch
}

fn text(scratch: &mut Vec<u8>, shown: impl Display) -> Datum<'_> {
    scratch.clear();
    let _ = write!(scratch, "{shown}");
    Datum::Text(scratch)
}

/// An integer or a decimal at `scale`, which is larger than its own if its column was narrowed.
fn decimal(value: Value<'_>, scale: u8) -> Result<Decimal, FormError> {
    let number = match value {
        Value::Decimal(number) => Some(number),
        Value::UInt(number) => Some(number.into()),
        Value::Int(number) => Decimal::from_unscaled_bytes(&number.to_be_bytes(), 0),
        _ => None,
    };
    number.and_then(|number| number.with_scale(scale)).ok_or(FormError::WrongKind)
}

fn in_utc(time: Timestamp) -> Option<DateTime> {
    DateTime::from_micros_since_epoch(time.micros?)
}

fn within_a_day(micros: i64) -> Result<i64, FormError> {
    let outside = FormError::OutOfRange("a time of day runs from 00:00 to before 24:00");
    (0..MICROS_A_DAY).contains(&micros).then_some(micros).ok_or(outside)
}

/// The coordinates of a point in well-known binary, which MySQL stores as little-endian.
fn point(wkb: &[u8]) -> Option<[f64; 2]> {
    match wkb.strip_prefix(&[1, 1, 0, 0, 0])?.as_chunks() {
        ([x, y], []) => Some([*x, *y].map(f64::from_le_bytes)),
        _ => None,
    }
}

/// Prints microseconds since midnight. The second field is how many digits of the fraction to
/// print; with `None`, it prints as many as the fraction needs.
struct IsoClock(i64, Option<u8>);

impl Display for IsoClock {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (seconds, fraction) = (self.0 / 1_000_000, self.0 % 1_000_000);
        write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        let unit = |digits: u8| 10i64.pow(6 - u32::from(digits.min(6)));
        match self.1.or((0..=6).find(|&digits| fraction % unit(digits) == 0)) {
            None | Some(0) => write!(out, "Z"),
            Some(digits) => write!(out, ".{:01$}Z", fraction / unit(digits), digits.into()),
        }
    }
}

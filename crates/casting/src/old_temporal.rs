//! TIME, DATETIME and TIMESTAMP in the forms from before MySQL 5.6.4 and MariaDB 10.1.2.
//!
//! A table keeps them until it is rebuilt. MySQL's have whole seconds. MariaDB gave them fractions
//! under the same wire types, so only the table's definition tells their width.

use rowcast_decoder::Reader;

use crate::temporal::clock;
use crate::{ColumnMeta, DateTime, Fault, Timestamp, Value};

const MICROS: u64 = 1_000_000;
/// What MariaDB adds to a TIME so that it is never negative: 839 hours.
const TIME_OFFSET_MICROS: i64 = 839 * 3600 * 1_000_000;

pub(crate) fn cast(meta: ColumnMeta, stored: &[u8]) -> Result<Value<'static>, Fault> {
    let mut reader = Reader::new(stored);
    let unit = |digits: u8| 10u64.pow(6 - u32::from(digits.min(6)));
    Ok(match meta {
        // With whole seconds, the decimal digits of a number are those of the clock and the date.
        ColumnMeta::Time { digits: 0 } => {
            let signed = (reader.uint_le(3)? << 40) as i64 >> 40;
            let size = signed.unsigned_abs();
            let packed = packed_clock(size / 10_000, size / 100 % 100, size % 100)?;
            Value::Time(signed.signum() * clock(packed, 838, 0)?)
        }
        ColumnMeta::DateTime { digits: 0 } => {
            let number = reader.u64()?;
            let pair = |nth: u32| number / 100u64.pow(nth) % 100;
            let clock = packed_clock(pair(2), pair(1), pair(0))?;
            date_time([number / 100u64.pow(5), pair(4), pair(3)], clock, 0)?
        }
        ColumnMeta::Timestamp { digits: 0 } => timestamp(reader.u32()?.into(), 0)?,
        ColumnMeta::Time { digits } => {
            let shifted = reader.uint_be(stored.len())?.saturating_mul(unit(digits));
            let micros = i64::try_from(shifted).unwrap_or(i64::MAX) - TIME_OFFSET_MICROS;
            let is_possible = micros.abs() < TIME_OFFSET_MICROS;
            Value::Time(is_possible.then_some(micros).ok_or(Fault::ImpossibleValue("hour"))?)
        }
        ColumnMeta::DateTime { digits } => {
            let mut rest = reader.uint_be(stored.len())?.saturating_mul(unit(digits));
            let [fraction, second, minute, hour, day, month] =
                [MICROS, 60, 60, 24, 32, 13].map(|base| {
                    let digit = rest % base;
                    rest /= base;
                    digit
                });
            date_time([rest, month, day], packed_clock(hour, minute, second)?, fraction)?
        }
        ColumnMeta::Timestamp { digits } => {
            let seconds = reader.uint_be(4)?;
            timestamp(seconds, reader.uint_be(reader.rest().len())?.saturating_mul(unit(digits)))?
        }
        _ => return Err(Fault::ImpossibleValue("type")),
    })
}

fn packed_clock(hour: u64, minute: u64, second: u64) -> Result<u64, Fault> {
    let is_possible = minute < 60 && second < 60;
    let packed = hour << 12 | minute << 6 | second;
    is_possible.then_some(packed).ok_or(Fault::ImpossibleValue("minute or second"))
}

fn date_time(
    [year, month, day]: [u64; 3],
    clock: u64,
    fraction: u64,
) -> Result<Value<'static>, Fault> {
    if year > 9999 || month > 12 || day > 31 || clock >> 12 > 23 {
        return Err(Fault::ImpossibleValue("date or hour"));
    }
    DateTime::from_packed(((year * 13 + month) << 5 | day) << 17 | clock, fraction)
        .map(Value::DateTime)
}

fn timestamp(seconds: u64, fraction: u64) -> Result<Value<'static>, Fault> {
    if fraction >= MICROS {
        return Err(Fault::ImpossibleValue("fraction of a second"));
    }
    let micros = (seconds * MICROS + fraction) as i64;
    Ok(Value::Timestamp(Timestamp { micros: (micros != 0).then_some(micros) }))
}

//! Converts the driver's rows to the cells that the engine casts.

use mysql_async::{Row, Value};
use rowcast_casting::Date;
use rowcast_engine::mysql::Cell;

/// The cells of `row`. They end early at a value that MySQL cannot have sent, and `Rows::push` then
/// refuses the row.
pub(super) fn cells(row: &Row) -> impl Iterator<Item = Cell<'_>> {
    (0..row.len()).map_while(|index| cell(row.as_ref(index)?))
}

#[inline]
fn cell(value: &Value) -> Option<Cell<'_>> {
    let micros = |hours: i64, minutes: u8, seconds: u8, micros: u32| {
        ((hours * 60 + i64::from(minutes)) * 60 + i64::from(seconds)) * 1_000_000
            + i64::from(micros)
    };
    Some(match *value {
        Value::NULL => Cell::Null,
        Value::Int(number) => Cell::Int(number),
        Value::UInt(number) => Cell::UInt(number),
        Value::Float(number) => Cell::Float(number),
        Value::Double(number) => Cell::Double(number),
        Value::Bytes(ref bytes) => Cell::Bytes(bytes),
        Value::Date(year, month, day, hours, minutes, seconds, fraction) => Cell::DateTime(
            Date { year, month, day },
            micros(hours.into(), minutes, seconds, fraction),
        ),
        Value::Time(negative, days, hours, minutes, seconds, fraction) => {
            // A TIME is less than 35 days long.
            let hours = i64::from(u8::try_from(days).ok()?) * 24 + i64::from(hours);
            let length = micros(hours, minutes, seconds, fraction);
            Cell::Time(if negative { -length } else { length })
        }
    })
}

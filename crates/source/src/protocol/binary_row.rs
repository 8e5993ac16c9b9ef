//! Decodes the rows of a prepared statement, straight from their packets and with no allocation.

use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::packets::Column;
use rowcast_casting::Date;
use rowcast_decoder::{DecodeError, Reader};
use rowcast_engine::mysql::{Cell, Rows, SourceError};

/// The bitmap of NULLs begins with this many unused bits.
const UNUSED_BITS: usize = 2;

/// How the values of one column are written.
#[derive(Clone, Copy)]
enum Form {
    /// An integer of this many bytes.
    Signed(usize),
    Unsigned(usize),
    Float,
    Double,
    DateTime,
    Time,
    /// Bytes behind their length.
    Bytes,
}

/// Decodes the rows of one result.
pub(crate) struct RowDecoder(Vec<Form>);

impl RowDecoder {
    pub fn new(columns: &[Column]) -> Self {
        Self(columns.iter().map(Form::of).collect())
    }

    pub fn width(&self) -> usize {
        self.0.len()
    }

    /// Adds the row in `message` to `rows`. A damaged row is an error, and is not added.
    #[inline]
    pub fn decode(&self, message: &[u8], rows: &mut Rows) -> Result<(), SourceError> {
        let bitmap_bytes = (UNUSED_BITS + self.width()).div_ceil(8);
        let Some(([0, nulls @ ..], values)) = message.split_at_checked(1 + bitmap_bytes) else {
            return Err(SourceError::unexpected_reply());
        };
        let mut values = Reader::new(values);
        let is_null =
            |bit: usize| nulls.get(bit / 8).is_some_and(|byte| byte >> (bit % 8) & 1 == 1);
        // The cells end early at a damaged value, and `push` then refuses the row.
        let cells = (UNUSED_BITS..).zip(&self.0).map_while(|(bit, form)| {
            let cell = if is_null(bit) { Cell::Null } else { form.read(&mut values).ok()? };
            let is_last = bit + 1 == UNUSED_BITS + self.width();
            (!is_last || values.is_empty()).then_some(cell)
        });
        rows.push(cells)
    }
}

impl Form {
    fn of(column: &Column) -> Self {
        use ColumnType::*;
        let integer = match column.flags().contains(ColumnFlags::UNSIGNED_FLAG) {
            true => Self::Unsigned,
            false => Self::Signed,
        };
        match column.column_type() {
            MYSQL_TYPE_TINY => integer(1),
            MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR => integer(2),
            MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG => integer(4),
            MYSQL_TYPE_LONGLONG => integer(8),
            MYSQL_TYPE_FLOAT => Self::Float,
            MYSQL_TYPE_DOUBLE => Self::Double,
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => {
                Self::DateTime
            }
            MYSQL_TYPE_TIME => Self::Time,
            _ => Self::Bytes,
        }
    }

    #[inline]
    fn read<'m>(self, values: &mut Reader<'m>) -> Result<Cell<'m>, DecodeError> {
        Ok(match self {
            Self::Signed(bytes) => {
                let unused_bits = 64 - 8 * bytes;
                Cell::Int((values.uint_le(bytes)? << unused_bits) as i64 >> unused_bits)
            }
            Self::Unsigned(bytes) => {
                let number = values.uint_le(bytes)?;
                number.try_into().map_or(Cell::UInt(number), Cell::Int)
            }
            Self::Float => Cell::Float(f32::from_bits(values.u32()?)),
            Self::Double => Cell::Double(f64::from_bits(values.u64()?)),
            // In both kinds of time, the server leaves out the last fields if they are zero.
            Self::DateTime => {
                let mut fields = Reader::new(values.prefixed(1)?);
                let date = match fields.is_empty() {
                    true => Date { year: 0, month: 0, day: 0 },
                    false => Date { year: fields.u16()?, month: fields.u8()?, day: fields.u8()? },
                };
                Cell::DateTime(date, micros_of_day(fields)?)
            }
            Self::Time => {
                let mut fields = Reader::new(values.prefixed(1)?);
                if fields.is_empty() {
                    return Ok(Cell::Time(0));
                }
                let (is_negative, days) = (fields.u8()? != 0, i64::from(fields.u32()?));
                let of_days = days.saturating_mul(86_400_000_000);
                let length = of_days.saturating_add(micros_of_day(fields)?);
                Cell::Time(if is_negative { -length } else { length })
            }
            Self::Bytes => Cell::Bytes(values.packed_bytes()?),
        })
    }
}

#[inline]
fn micros_of_day(mut fields: Reader<'_>) -> Result<i64, DecodeError> {
    if fields.is_empty() {
        return Ok(0);
    }
    let [hours, minutes, seconds] = fields.array()?.map(i64::from);
    let fraction = if fields.is_empty() { 0 } else { fields.u32()? };
    Ok(((hours * 60 + minutes) * 60 + seconds) * 1_000_000 + i64::from(fraction))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_that_is_cut_short_or_runs_on_is_refused() {
        let decoder = RowDecoder(vec![Form::Signed(2), Form::Time, Form::Bytes, Form::Bytes]);
        let row = b"\0\x10\xfe\xff\x08\x01\x01\0\0\0\x02\x03\x04\x02hi";
        let mut rows = Rows::new(decoder.width());
        for length in 0..row.len() {
            assert!(decoder.decode(&row[..length], &mut rows).is_err());
        }
        assert!(decoder.decode(&[&row[..], b"!"].concat(), &mut rows).is_err());
        assert!(rows.is_empty());
        decoder.decode(row, &mut rows).unwrap();
        let row = rows.iter().next().unwrap();
        assert!(matches!(
            [0, 1, 2, 3].map(|index| row.cell(index).unwrap()),
            [Cell::Int(-2), Cell::Time(-93_784_000_000), Cell::Null, Cell::Bytes(b"hi")]
        ));
    }
}

//! The rows that a snapshot reads, and their casting to the values that the binlog would give.

use rowcast_casting::{
    Column, ColumnMeta, Date, DateTime, Decimal, Fault, Row, Timestamp, Value, cast_string,
};

use super::error::SourceError;

/// The size at which the rows so far are taken as a sample of those to come.
const SAMPLE_BYTES: usize = 32 << 10;
/// The most memory that is reserved ahead of the rows that fill it.
const MAX_RESERVED_BYTES: usize = 16 << 20;

/// One value in the form in which MySQL's binary protocol sends it. It has no `Debug`, since no row
/// value may reach a log.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    /// An integer. For a TIMESTAMP column it is microseconds since 1970, and 0 is the zero value.
    Int(i64),
    UInt(u64),
    Float(f32),
    Double(f64),
    /// A string in its column's own charset, the text of a DECIMAL, or any other bytes.
    Bytes(&'a [u8]),
    /// A DATE, a DATETIME, or a TIMESTAMP in UTC: the day, and the microseconds since its midnight.
    DateTime(Date, i64),
    /// A TIME, in microseconds.
    Time(i64),
}

/// A [`Cell`] whose bytes are in the buffer of its [`Rows`].
#[derive(Clone, Copy)]
enum StoredCell {
    Null,
    Int(i64),
    UInt(u64),
    Float(f32),
    Double(f64),
    Bytes { start: usize, length: u32 },
    DateTime(Date, i64),
    Time(i64),
}

/// Rows of one `SELECT`. They are packed into two buffers, so that their size is known and they are
/// freed at once.
#[derive(Default)]
pub struct Rows {
    /// The number of cells in each row.
    width: usize,
    cells: Vec<StoredCell>,
    bytes: Vec<u8>,
    has_reserved: bool,
}

/// One row of [`Rows`]. It has a cell for each column of the table, and may have more after those.
#[derive(Clone, Copy)]
pub struct SnapshotRow<'a> {
    cells: &'a [StoredCell],
    bytes: &'a [u8],
}

impl Rows {
    /// An empty list for rows of `width` cells.
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.cells.len() / self.width.max(1)
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = SnapshotRow<'_>> {
        self.cells
            .chunks_exact(self.width.max(1))
            .map(|cells| SnapshotRow { cells, bytes: &self.bytes })
    }

    /// The bytes of memory that the rows take.
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(self.cells.as_slice())
    }

    /// Reserves memory for `max_bytes` of rows in one step, as soon as the rows so far show how it
    /// divides between cells and bytes. Buffers that grew by doubling would leave the allocator
    /// with as much again in freed memory, for each chunk.
    pub fn reserve_for(&mut self, max_bytes: usize) {
        if self.has_reserved || self.size() < SAMPLE_BYTES {
            return;
        }
        self.has_reserved = true;
        let times = max_bytes.min(MAX_RESERVED_BYTES) / self.size();
        self.cells.reserve_exact(self.cells.len() * times);
        self.bytes.reserve_exact(self.bytes.len() * (times + times / 8));
    }

    /// Adds a row. A row with the wrong number of cells is an error, and is not added.
    pub fn push<'a>(&mut self, row: impl IntoIterator<Item = Cell<'a>>) -> Result<(), SourceError> {
        let (old_cells, old_bytes) = (self.cells.len(), self.bytes.len());
        let stored = row.into_iter().try_for_each(|cell| self.push_cell(cell));
        if stored.is_none() || self.cells.len() != old_cells + self.width {
            self.cells.truncate(old_cells);
            self.bytes.truncate(old_bytes);
            return Err(SourceError::unexpected_reply());
        }
        Ok(())
    }

    /// Returns `None` for a value of 4 GiB or more, which MySQL cannot send.
    #[inline]
    fn push_cell(&mut self, cell: Cell<'_>) -> Option<()> {
        self.cells.push(match cell {
            Cell::Null => StoredCell::Null,
            Cell::Int(number) => StoredCell::Int(number),
            Cell::UInt(number) => StoredCell::UInt(number),
            Cell::Float(number) => StoredCell::Float(number),
            Cell::Double(number) => StoredCell::Double(number),
            Cell::Bytes(bytes) => {
                let (start, length) = (self.bytes.len(), bytes.len().try_into().ok()?);
                self.bytes.extend_from_slice(bytes);
                StoredCell::Bytes { start, length }
            }
            Cell::DateTime(date, micros) => StoredCell::DateTime(date, micros),
            Cell::Time(micros) => StoredCell::Time(micros),
        });
        Some(())
    }
}

impl<'a> SnapshotRow<'a> {
    /// The number of cells.
    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// The cell at `index`, or `None` if the row has no such cell.
    #[inline]
    pub fn cell(&self, index: usize) -> Option<Cell<'a>> {
        Some(match *self.cells.get(index)? {
            StoredCell::Null => Cell::Null,
            StoredCell::Int(number) => Cell::Int(number),
            StoredCell::UInt(number) => Cell::UInt(number),
            StoredCell::Float(number) => Cell::Float(number),
            StoredCell::Double(number) => Cell::Double(number),
            StoredCell::Bytes { start, length } => {
                Cell::Bytes(self.bytes.get(start..start + length as usize)?)
            }
            StoredCell::DateTime(date, micros) => Cell::DateTime(date, micros),
            StoredCell::Time(micros) => Cell::Time(micros),
        })
    }
}

impl Row for SnapshotRow<'_> {
    #[inline(always)]
    fn value<'v>(
        &'v self,
        index: usize,
        column: &'v Column,
        scratch: &'v mut Vec<u8>,
    ) -> Result<Value<'v>, Fault> {
        const MISMATCH: Fault = Fault::ImpossibleValue("form for its column");
        Ok(match (self.cell(index).ok_or(MISMATCH)?, column.meta) {
            (Cell::Null, _) => Value::Null,
            (Cell::Int(micros), ColumnMeta::Timestamp { .. }) => {
                Value::Timestamp(Timestamp { micros: (micros != 0).then_some(micros) })
            }
            (Cell::Int(number), _) if column.unsigned => {
                Value::UInt(number.try_into().map_err(|_| MISMATCH)?)
            }
            (Cell::Int(number), _) => Value::Int(number),
            (Cell::UInt(number), _) => Value::UInt(number),
            (Cell::Float(number), _) => Value::Float(number),
            (Cell::Double(number), _) => Value::Double(number),
            (Cell::Time(micros), _) => Value::Time(micros),
            (Cell::DateTime(date, _), ColumnMeta::Date) => Value::Date(date),
            (Cell::DateTime(date, micros), ColumnMeta::Timestamp { .. }) => {
                Value::Timestamp(Timestamp {
                    micros: DateTime { date, micros }.micros_since_epoch(),
                })
            }
            (Cell::DateTime(date, micros), _) => Value::DateTime(DateTime { date, micros }),
            (Cell::Bytes(text), ColumnMeta::Decimal { scale, .. }) => {
                let number = Decimal::from_text(text);
                Value::Decimal(number.filter(|number| number.scale() == scale).ok_or(MISMATCH)?)
            }
            (Cell::Bytes(bytes), _) => cast_string(column, bytes, scratch)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_of_the_wrong_width_is_an_error_and_leaves_the_other_rows_intact() {
        let mut rows = Rows::new(2);
        rows.push([Cell::Int(1), Cell::Bytes(b"one")]).unwrap();
        let size = rows.size();
        assert!(rows.push([Cell::Bytes(b"short")]).is_err());
        assert!(rows.push([Cell::Null; 3]).is_err());
        assert_eq!(rows.size(), size);
        rows.push([Cell::Int(2), Cell::Bytes(b"two")]).unwrap();
        let last = rows.iter().next_back().unwrap();
        assert_eq!(rows.len(), 2);
        assert!(matches!(last.cell(1), Some(Cell::Bytes(b"two"))) && last.cell(2).is_none());
    }
}

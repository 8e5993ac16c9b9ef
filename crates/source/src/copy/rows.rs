use mysql_async::Value as Wire;
use rowcast_casting::{
    Column, ColumnMeta, Date, DateTime, Decimal, Fault, Row, Timestamp, Value, cast_string,
};

const SAMPLE_BYTES: usize = 32 << 10;
const MOST_ROOM: usize = 16 << 20;

/// Rows of one `SELECT`, packed so that their size is known and they are freed at once.
#[derive(Default)]
pub struct Rows {
    width: usize,
    cells: Vec<Cell>,
    bytes: Vec<u8>,
    has_room: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Cell {
    Null,
    Int(i64),
    UInt(u64),
    Float(f32),
    Double(f64),
    Bytes { start: usize, length: u32 },
    Moment(Date, i64),
    Duration(i64),
}

/// One row as `SELECT` gave it.
#[derive(Clone, Copy)]
pub struct CopiedRow<'a> {
    pub(super) cells: &'a [Cell],
    bytes: &'a [u8],
}

impl Rows {
    pub fn len(&self) -> usize {
        self.cells.len() / self.width.max(1)
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = CopiedRow<'_>> {
        self.cells
            .chunks_exact(self.width.max(1))
            .map(|cells| CopiedRow { cells, bytes: &self.bytes })
    }

    pub(super) fn size(&self) -> usize {
        self.bytes.len() + size_of_val(self.cells.as_slice())
    }

    /// Once the rows show their proportions, makes room for `max_bytes` of them in one step.
    /// Doubling would leave the allocator as much again in freed buffers, for each chunk.
    pub(super) fn make_room(&mut self, max_bytes: usize) {
        if self.has_room || self.size() < SAMPLE_BYTES {
            return;
        }
        self.has_room = true;
        let times = max_bytes.min(MOST_ROOM) / self.size();
        self.cells.reserve_exact(self.cells.len() * times);
        self.bytes.reserve_exact(self.bytes.len() * (times + times / 8));
    }

    pub(super) fn push(&mut self, row: &mysql_async::Row) {
        let micros = |hours: u32, minutes: u8, seconds: u8, micros: u32| {
            ((i64::from(hours) * 60 + i64::from(minutes)) * 60 + i64::from(seconds)) * 1_000_000
                + i64::from(micros)
        };
        self.width = row.len();
        for index in 0..row.len() {
            self.cells.push(match *row.as_ref(index).unwrap_or(&Wire::NULL) {
                Wire::NULL => Cell::Null,
                Wire::Int(number) => Cell::Int(number),
                Wire::UInt(number) => Cell::UInt(number),
                Wire::Float(number) => Cell::Float(number),
                Wire::Double(number) => Cell::Double(number),
                Wire::Bytes(ref bytes) => {
                    let start = self.bytes.len();
                    self.bytes.extend_from_slice(bytes);
                    Cell::Bytes { start, length: bytes.len() as u32 }
                }
                Wire::Date(year, month, day, hours, minutes, seconds, fraction) => Cell::Moment(
                    Date { year, month, day },
                    micros(hours.into(), minutes, seconds, fraction),
                ),
                Wire::Time(negative, days, hours, minutes, seconds, fraction) => {
                    let size =
                        micros(days.min(99) * 24 + u32::from(hours), minutes, seconds, fraction);
                    Cell::Duration(if negative { -size } else { size })
                }
            });
        }
    }
}

impl<'a> CopiedRow<'a> {
    pub(super) fn bytes(&self, start: usize, length: u32) -> &'a [u8] {
        self.bytes.get(start..start + length as usize).unwrap_or_default()
    }
}

impl Row for CopiedRow<'_> {
    #[inline]
    fn value<'v>(
        &'v self,
        index: usize,
        column: &'v Column,
        scratch: &'v mut Vec<u8>,
    ) -> Result<Value<'v>, Fault> {
        const MISMATCH: Fault = Fault::ImpossibleValue("form for its column");
        Ok(match (*self.cells.get(index).ok_or(MISMATCH)?, column.meta) {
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
            (Cell::Duration(micros), _) => Value::Time(micros),
            (Cell::Moment(date, _), ColumnMeta::Date) => Value::Date(date),
            (Cell::Moment(date, micros), ColumnMeta::Timestamp { .. }) => {
                Value::Timestamp(Timestamp {
                    micros: DateTime { date, micros }.micros_since_epoch(),
                })
            }
            (Cell::Moment(date, micros), _) => Value::DateTime(DateTime { date, micros }),
            (Cell::Bytes { start, length }, ColumnMeta::Decimal { scale, .. }) => {
                let number = Decimal::from_text(self.bytes(start, length));
                Value::Decimal(number.filter(|number| number.scale() == scale).ok_or(MISMATCH)?)
            }
            (Cell::Bytes { start, length }, _) => {
                cast_string(column, self.bytes(start, length), scratch)?
            }
        })
    }
}

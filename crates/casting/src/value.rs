//! The typed values that casting gives.

use crate::{Date, DateTime, Decimal, Timestamp};

/// One stored value, with nothing lost. It borrows from the event or from a scratch buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// SQL NULL.
    Null,
    /// A signed integer, or a YEAR.
    Int(i64),
    /// An unsigned integer.
    UInt(u64),
    /// FLOAT.
    Float(f32),
    /// DOUBLE.
    Double(f64),
    /// DECIMAL.
    Decimal(Decimal),
    /// BIT.
    Bits(u64),
    /// Text, an ENUM's label, a SET's labels, or a JSON document: what `SELECT` gives.
    Text(&'a str),
    /// A binary string, or the bytes of a column that is not [interpreted](crate::Column::interpreted).
    Bytes(&'a [u8]),
    /// DATE.
    Date(Date),
    /// DATETIME.
    DateTime(DateTime),
    /// TIMESTAMP.
    Timestamp(Timestamp),
    /// TIME, as signed microseconds.
    Time(i64),
    /// A spatial value.
    Geometry {
        /// Its spatial reference system, or 0 for none.
        srid: u32,
        /// Its well-known binary form, in the stored axis order.
        wkb: &'a [u8],
    },
    /// VECTOR.
    Vector(Vector<'a>),
}

/// The elements of a VECTOR, which may be fewer than its column allows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vector<'a>(pub(crate) &'a [[u8; 4]]);

impl<'a> Vector<'a> {
    /// The elements in order.
    pub fn elements(&self) -> impl ExactSizeIterator<Item = f32> + use<'a> {
        self.0.iter().copied().map(f32::from_le_bytes)
    }
}

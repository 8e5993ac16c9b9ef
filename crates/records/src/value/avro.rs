//! Avro's binary encoding, and the five bytes that Confluent's wire format puts before it.

use super::datum::{Datum, names};

/// The branches of a `["null", T]` union.
const ABSENT: u8 = 0;
const PRESENT: u8 = 2;

/// The five bytes before an Avro value: a zero, and the schema's id.
pub fn header(schema_id: u32) -> [u8; 5] {
    let [a, b, c, d] = schema_id.to_be_bytes();
    [0, a, b, c, d]
}

/// Splits a key or a value into its schema's id and its Avro body.
pub fn split_header(record: &[u8]) -> Option<(u32, &[u8])> {
    match *record {
        [0, a, b, c, d, ref body @ ..] => Some((u32::from_be_bytes([a, b, c, d]), body)),
        _ => None,
    }
}

#[inline(always)]
pub fn long(out: &mut Vec<u8>, number: i64) {
    match ((number << 1) ^ (number >> 63)) as u64 {
        zigzag @ ..0x80 => out.push(zigzag as u8),
        zigzag => varint(out, zigzag),
    }
}

/// Appends the most bytes that a number can take and cuts them back, which tests the room only once.
fn varint(out: &mut Vec<u8>, number: u64) {
    let start = out.len();
    out.extend_from_slice(&[0; 10]);
    let (mut rest, mut end) = (number, start);
    for byte in out.iter_mut().skip(start) {
        (*byte, end) = (rest as u8, end + 1);
        rest >>= 7;
        if rest == 0 {
            break;
        }
        *byte |= 0x80;
    }
    out.truncate(end);
}

#[inline(always)]
pub fn bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    long(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

#[inline]
pub fn optional_long(out: &mut Vec<u8>, number: Option<i64>) {
    out.push(if number.is_some() { PRESENT } else { ABSENT });
    number.into_iter().for_each(|number| long(out, number));
}

/// The one byte that encodes a long below 64, such as a union's branch or a block's length.
#[inline]
pub fn branch(index: u8) -> u8 {
    index << 1
}

/// Writes one field. If the field is optional, `null_branch` is the index of null in its union.
#[inline(always)]
pub(crate) fn field(out: &mut Vec<u8>, datum: Datum<'_>, null_branch: Option<u8>) {
    if let Some(null) = null_branch {
        out.push(branch(null ^ u8::from(!matches!(datum, Datum::Null))));
    }
    match datum {
        Datum::Null => {}
        Datum::Boolean(truth) => out.push(truth.into()),
        Datum::Long(number) => long(out, number),
        Datum::Float(number) => out.extend(number.to_le_bytes()),
        Datum::Double(number) => out.extend(number.to_le_bytes()),
        Datum::Text(data) | Datum::Json(data) | Datum::Bytes(data) => bytes(out, data),
        Datum::Encoded(data) => out.extend_from_slice(data),
        Datum::Geometry { point, wkb, srid, has_extensions } => {
            if let Some(point) = point {
                out.extend(point.map(f64::to_le_bytes).as_flattened());
                out.push(PRESENT);
            }
            bytes(out, wkb);
            optional_long(out, srid.map(i64::from));
            out.extend(has_extensions.then_some(ABSENT));
        }
        Datum::Names(list) => {
            if !list.is_empty() {
                long(out, names(list).count() as i64);
            }
            for name in names(list) {
                out.push(PRESENT);
                bytes(out, name);
            }
            out.push(0);
        }
        Datum::Vector(vector) => {
            let elements = vector.elements();
            if elements.len() > 0 {
                long(out, elements.len() as i64);
                out.extend(elements.flat_map(f32::to_le_bytes));
            }
            out.push(0);
        }
    }
}

/// Reads Avro's binary encoding. A method returns `None` if the bytes end too early.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub fn long(&mut self) -> Option<i64> {
        let mut zigzag = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            zigzag |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        None
    }

    pub fn boolean(&mut self) -> Option<bool> {
        Some(self.take(1)? != [0])
    }

    pub fn float(&mut self) -> Option<f32> {
        Some(f32::from_le_bytes(*self.take(4)?.as_array()?))
    }

    pub fn double(&mut self) -> Option<f64> {
        Some(f64::from_le_bytes(*self.take(8)?.as_array()?))
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.long()?.try_into().ok()?;
        self.take(length)
    }

    /// The bytes that have been read since this cursor was at `earlier`.
    pub fn since(self, earlier: Self) -> Option<&'a [u8]> {
        earlier.0.get(..earlier.0.len().checked_sub(self.0.len())?)
    }
}

//! Reads the column types and their metadata in a table map.

use rowcast_decoder::{DecodeError, Reader};

use crate::{Fault, decimal};

/// How a column is stored in a row image: its wire type, with its metadata read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ColumnMeta {
    /// TINYINT to BIGINT.
    Integer {
        bytes: u8,
    },
    Year,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Bit {
        bits: u8,
    },
    Date,
    /// `digits` is the precision of the fraction, from 0 to 6, here and in the next two.
    Time {
        digits: u8,
    },
    DateTime {
        digits: u8,
    },
    Timestamp {
        digits: u8,
    },
    /// CHAR and BINARY.
    Char {
        max_bytes: u16,
    },
    /// VARCHAR and VARBINARY.
    VarChar {
        max_bytes: u16,
    },
    /// The TEXT and BLOB types. `length_bytes` is the width of the value's length.
    Blob {
        length_bytes: u8,
    },
    Enum {
        bytes: u8,
    },
    Set {
        bytes: u8,
    },
    Json {
        length_bytes: u8,
    },
    Geometry {
        length_bytes: u8,
    },
    Vector {
        length_bytes: u8,
    },
    /// MariaDB's UUID. It is logged as a BINARY, as are the next two, so only a table's definition gives it.
    Uuid,
    Inet4,
    Inet6,
}

/// How a column's values are written, where its [`ColumnMeta`] alone does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Usual,
    /// MariaDB's `COMPRESSED`. A value is one byte longer than the column's size at most.
    Compressed,
    /// A time in [an old form](crate::old_temporal).
    OldTemporal,
    /// Neither the table map nor the definition has told the column's type, so it cannot be cast.
    Unknown,
}

/// Splits a table map's metadata among its wire types.
///
/// Each type has a width of its own and there is no fallback: a wrong guess would shift every
/// later column. So the first unknown type refuses the whole table, with that column's index.
/// MariaDB's compressed columns and the old forms of times count as unknown here, since a
/// `ColumnMeta` does not describe them. [`Table`](crate::Table) reads them.
pub fn parse_col_meta(types: &[u8], metadata: &[u8]) -> Result<Vec<ColumnMeta>, (usize, Fault)> {
    Ok(parse_encoded(types, metadata, false)?.into_iter().map(|(meta, _)| meta).collect())
}

pub(crate) fn parse_encoded(
    types: &[u8],
    metadata: &[u8],
    takes_any_encoding: bool,
) -> Result<Vec<(ColumnMeta, Encoding)>, (usize, Fault)> {
    let mut reader = Reader::new(metadata);
    let columns = types.iter().enumerate().map(|(index, &wire_type)| {
        let read = read_encoded(wire_type, &mut reader).ok().flatten();
        let is_taken = |(meta, encoding): &(ColumnMeta, Encoding)| {
            meta.is_possible() && (takes_any_encoding || *encoding == Encoding::Usual)
        };
        read.filter(is_taken).ok_or((index, Fault::UnknownWireType(wire_type)))
    });
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    if !reader.is_empty() {
        return Err((types.len(), DecodeError::Invalid("column metadata").into()));
    }
    Ok(columns)
}

fn read_encoded(
    wire_type: u8,
    reader: &mut Reader<'_>,
) -> Result<Option<(ColumnMeta, Encoding)>, DecodeError> {
    use ColumnMeta::*;
    Ok(match wire_type {
        7 => Some((Timestamp { digits: 0 }, Encoding::OldTemporal)),
        11 => Some((Time { digits: 0 }, Encoding::OldTemporal)),
        12 => Some((DateTime { digits: 0 }, Encoding::OldTemporal)),
        140 => Some((Blob { length_bytes: reader.u8()? }, Encoding::Compressed)),
        141 => {
            let max_bytes = reader.u16()?.checked_sub(1);
            max_bytes.map(|max_bytes| (VarChar { max_bytes }, Encoding::Compressed))
        }
        _ => read_one(wire_type, reader)?.map(|meta| (meta, Encoding::Usual)),
    })
}

/// The codes are MySQL's `enum_field_types`.
fn read_one(wire_type: u8, reader: &mut Reader<'_>) -> Result<Option<ColumnMeta>, DecodeError> {
    use ColumnMeta::*;
    Ok(Some(match wire_type {
        1 => Integer { bytes: 1 },
        2 => Integer { bytes: 2 },
        9 => Integer { bytes: 3 },
        3 => Integer { bytes: 4 },
        8 => Integer { bytes: 8 },
        4 if reader.u8()? == 4 => Float,
        5 if reader.u8()? == 8 => Double,
        10 => Date,
        13 => Year,
        15 => VarChar { max_bytes: reader.u16()? },
        16 => match reader.array()? {
            [bits @ 0..8, bytes @ 0..=8] => Bit { bits: bytes * 8 + bits },
            _ => return Ok(None),
        },
        17 => Timestamp { digits: reader.u8()? },
        18 => DateTime { digits: reader.u8()? },
        19 => Time { digits: reader.u8()? },
        242 => Vector { length_bytes: reader.u8()? },
        245 => Json { length_bytes: reader.u8()? },
        246 => Decimal { precision: reader.u8()?, scale: reader.u8()? },
        252 => Blob { length_bytes: reader.u8()? },
        254 => match reader.array()? {
            [247, bytes] => Enum { bytes },
            [248, bytes] => Set { bytes },
            // Bits 8 and 9 of the length are folded, inverted, into the real type.
            [real, low] if real | 0x30 == 254 => {
                Char { max_bytes: u16::from(!real & 0x30) << 4 | u16::from(low) }
            }
            _ => return Ok(None),
        },
        255 => Geometry { length_bytes: reader.u8()? },
        _ => return Ok(None),
    }))
}

/// Where a value ends in a row image.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Extent {
    Fixed(usize),
    /// After a length of this many bytes.
    Prefixed(usize),
}

/// The bytes that a time takes in an old form.
fn old_temporal_size(meta: ColumnMeta) -> usize {
    let (sizes, digits) = match meta {
        ColumnMeta::Time { digits } => ([3, 4, 4, 5, 5, 5, 6], digits),
        ColumnMeta::DateTime { digits } => ([8, 6, 6, 7, 7, 7, 8], digits),
        ColumnMeta::Timestamp { digits } => ([4, 5, 5, 6, 6, 7, 7], digits),
        _ => return 0,
    };
    sizes.get(usize::from(digits)).copied().unwrap_or_default()
}

impl ColumnMeta {
    fn is_possible(&self) -> bool {
        use ColumnMeta::*;
        match *self {
            Decimal { precision, scale } => {
                // MySQL's limit on the scale is 30, and MariaDB's is 38.
                (1..=65).contains(&precision) && scale <= precision.min(38)
            }
            Bit { bits } => (1..=64).contains(&bits),
            Time { digits } | DateTime { digits } | Timestamp { digits } => digits <= 6,
            Blob { length_bytes }
            | Json { length_bytes }
            | Geometry { length_bytes }
            | Vector { length_bytes } => (1..=4).contains(&length_bytes),
            Enum { bytes } => matches!(bytes, 1 | 2),
            Set { bytes } => matches!(bytes, 1..=4 | 8),
            Integer { .. } | Year | Float | Double | Date | Char { .. } | VarChar { .. } => true,
            Uuid | Inet4 | Inet6 => true,
        }
    }

    #[inline]
    pub(crate) fn extent(&self, encoding: Encoding) -> Extent {
        use ColumnMeta::*;
        let fraction = |digits: u8| usize::from(digits.div_ceil(2));
        match *self {
            _ if encoding == Encoding::OldTemporal => Extent::Fixed(old_temporal_size(*self)),
            VarChar { max_bytes: 255 } if encoding == Encoding::Compressed => Extent::Prefixed(2),
            Uuid | Inet4 | Inet6 => Extent::Prefixed(1),
            Integer { bytes } | Enum { bytes } | Set { bytes } => Extent::Fixed(bytes.into()),
            Year => Extent::Fixed(1),
            Float => Extent::Fixed(4),
            Double => Extent::Fixed(8),
            Decimal { precision, scale } => Extent::Fixed(decimal::stored_size(precision, scale)),
            Bit { bits } => Extent::Fixed(bits.div_ceil(8).into()),
            Date => Extent::Fixed(3),
            Time { digits } => Extent::Fixed(3 + fraction(digits)),
            DateTime { digits } => Extent::Fixed(5 + fraction(digits)),
            Timestamp { digits } => Extent::Fixed(4 + fraction(digits)),
            Char { max_bytes } | VarChar { max_bytes } => {
                Extent::Prefixed(if max_bytes > 255 { 2 } else { 1 })
            }
            Blob { length_bytes }
            | Json { length_bytes }
            | Geometry { length_bytes }
            | Vector { length_bytes } => Extent::Prefixed(length_bytes.into()),
        }
    }
}

impl Extent {
    /// Takes one value, without its length.
    #[inline]
    pub(crate) fn take<'a>(self, reader: &mut Reader<'a>) -> Result<&'a [u8], DecodeError> {
        match self {
            Self::Fixed(size) => reader.take(size),
            Self::Prefixed(width) => reader.prefixed(width),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn type_254_is_told_apart_by_its_metadata() {
        assert_eq!(
            parse_col_meta(&[254; 5], &[0xf7, 2, 0xf8, 8, 0xfe, 4, 0xde, 0xfd, 0xce, 0xfc]),
            Ok(vec![
                ColumnMeta::Enum { bytes: 2 },
                ColumnMeta::Set { bytes: 8 },
                ColumnMeta::Char { max_bytes: 4 },
                ColumnMeta::Char { max_bytes: 765 },
                ColumnMeta::Char { max_bytes: 1020 },
            ])
        );
    }

    #[test]
    fn the_first_unknown_type_or_impossible_metadata_refuses_the_table() {
        for (wire_type, metadata) in [
            (20, &[][..]),
            (12, &[]),
            (4, &[8]),
            (18, &[7]),
            (246, &[66, 0]),
            (246, &[3, 4]),
            (16, &[1, 8]),
            (252, &[5]),
            (254, &[0xf7, 3]),
            (254, &[0xfd, 3]),
            (15, &[1]),
        ] {
            let (index, fault) = parse_col_meta(&[3, wire_type, 3], metadata).unwrap_err();
            assert_eq!((index, fault), (1, Fault::UnknownWireType(wire_type)));
            assert_eq!(fault.code(), "unsupported_column_type");
        }
    }
}

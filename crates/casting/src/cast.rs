//! Casts the stored bytes of one column to a value.

use rowcast_decoder::{Flavor, Reader};

use crate::meta::Encoding;
use crate::temporal::time_from_stored;
use crate::{
    Column, ColumnMeta, Date, DateTime, Decimal, Fault, Timestamp, Value, Vector, json,
    mariadb_values, old_temporal,
};

/// Casts the value at the start of `bytes`, a row image from that column on, and returns the rest.
///
/// Text that has to be converted is built in `scratch`. Pass the same buffer each time, and
/// nothing is allocated once it has grown.
pub fn cast<'a: 'v, 'v>(
    column: &'v Column,
    bytes: &'a [u8],
    scratch: &'v mut Vec<u8>,
) -> Result<(Value<'v>, &'a [u8]), Fault> {
    let mut reader = Reader::new(bytes);
    let stored = column.extent().take(&mut reader)?;
    Ok((cast_stored(column, stored, scratch)?, reader.rest()))
}

/// Casts exactly one value's bytes, without their length.
#[inline(always)]
pub(crate) fn cast_stored<'v>(
    column: &'v Column,
    stored: &'v [u8],
    scratch: &'v mut Vec<u8>,
) -> Result<Value<'v>, Fault> {
    if column.encoding != Encoding::Usual {
        return cast_encoded(column, stored, scratch);
    }
    let mut reader = Reader::new(stored);
    Ok(match column.meta {
        ColumnMeta::Integer { bytes } => {
            let bits = reader.uint_le(bytes.into())?;
            if column.unsigned {
                Value::UInt(bits)
            } else {
                let unused = 64 - 8 * u32::from(bytes.clamp(1, 8));
                Value::Int((bits << unused) as i64 >> unused)
            }
        }
        ColumnMeta::Year => Value::Int(match reader.u8()? {
            0 => 0,
            since_1900 => 1900 + i64::from(since_1900),
        }),
        ColumnMeta::Float => Value::Float(f32::from_le_bytes(reader.array()?)),
        ColumnMeta::Double => Value::Double(f64::from_le_bytes(reader.array()?)),
        ColumnMeta::Decimal { precision, scale } => {
            Value::Decimal(Decimal::from_stored(stored, precision, scale)?)
        }
        ColumnMeta::Date => Value::Date(Date::from_stored(reader.uint_le(3)?)?),
        ColumnMeta::Time { digits } => Value::Time(time_from_stored(stored, digits)?),
        ColumnMeta::DateTime { digits } => Value::DateTime(DateTime::from_stored(stored, digits)?),
        ColumnMeta::Timestamp { digits } => {
            Value::Timestamp(Timestamp::from_stored(stored, digits, column.flavor)?)
        }
        // The log drops the zeros that pad a BINARY.
        ColumnMeta::Char { max_bytes }
            if column.charset.is_binary() && stored.len() < max_bytes.into() =>
        {
            scratch.clear();
            scratch.extend_from_slice(stored);
            scratch.resize(max_bytes.into(), 0);
            built_utf8(column, scratch, "utf8mb4")?
        }
        ColumnMeta::Enum { bytes } => {
            // Index 0 is the empty string that a lax `sql_mode` stores for an unknown label.
            let label = match (reader.uint_le(bytes.into())? as usize).checked_sub(1) {
                Some(nth) => column.labels.get(nth).ok_or(Fault::ImpossibleValue("ENUM index"))?,
                None => &[][..],
            };
            cast_string(column, label, scratch)?
        }
        ColumnMeta::Set { bytes } => set(column, reader.uint_le(bytes.into())?, scratch)?,
        // MariaDB stores JSON as the text that it was given.
        ColumnMeta::Json { .. } if column.flavor != Flavor::MariaDb => {
            scratch.clear();
            json::write_text(stored, column.flavor, scratch)?;
            built_utf8(column, scratch, "JSON")?
        }
        ColumnMeta::Uuid | ColumnMeta::Inet4 | ColumnMeta::Inet6 => {
            scratch.clear();
            mariadb_values::write_text(column.meta, stored, scratch)?;
            built_utf8(column, scratch, "ascii")?
        }
        _ => cast_string(column, stored, scratch)?,
    })
}

#[inline(never)]
fn cast_encoded<'v>(
    column: &'v Column,
    stored: &'v [u8],
    scratch: &'v mut Vec<u8>,
) -> Result<Value<'v>, Fault> {
    match column.encoding {
        Encoding::Compressed => {
            mariadb_values::inflate(stored, column.interpreted.then_some(column.charset), scratch)?;
            built_utf8(column, scratch, column.charset.name())
        }
        Encoding::OldTemporal => old_temporal::cast(column.meta, stored),
        Encoding::Usual | Encoding::Unknown => Err(Fault::DefinitionUnknown),
    }
}

/// Casts a value that `SELECT` gives as bytes when `character_set_results` is NULL: a string, the
/// labels of an ENUM or SET, JSON text, BIT, a spatial value, a VECTOR, a UUID or an address.
#[inline]
pub fn cast_string<'v>(
    column: &Column,
    bytes: &'v [u8],
    scratch: &'v mut Vec<u8>,
) -> Result<Value<'v>, Fault> {
    let mut reader = Reader::new(bytes);
    Ok(match column.meta {
        ColumnMeta::Bit { bits } => {
            let value = reader.uint_be(bits.div_ceil(8).into())?;
            if value.unbounded_shr(bits.into()) != 0 {
                return Err(Fault::ImpossibleValue("bit"));
            }
            Value::Bits(value)
        }
        ColumnMeta::Vector { .. } => match bytes.as_chunks() {
            (elements, []) => Value::Vector(Vector(elements)),
            _ => return Err(Fault::ImpossibleValue("vector length")),
        },
        _ if !column.interpreted => Value::Bytes(bytes),
        // A NOT NULL column that was never given a value holds no bytes at all.
        ColumnMeta::Geometry { .. } if bytes.is_empty() => Value::Geometry { srid: 0, wkb: bytes },
        ColumnMeta::Geometry { .. } => Value::Geometry { srid: reader.u32()?, wkb: reader.rest() },
        ColumnMeta::Json { .. } if column.flavor == Flavor::Mysql57 => {
            built_utf8(column, json::with_valid_escapes(bytes, scratch), "JSON")?
        }
        ColumnMeta::Json { .. } => built_utf8(column, bytes, "JSON")?,
        _ => Value::Text(column.charset.decode(bytes, scratch)?),
    })
}

#[inline]
pub(crate) fn built_utf8<'v>(
    column: &Column,
    bytes: &'v [u8],
    charset: &'static str,
) -> Result<Value<'v>, Fault> {
    if !column.interpreted {
        return Ok(Value::Bytes(bytes));
    }
    str::from_utf8(bytes).map(Value::Text).map_err(|_| Fault::UnmappableText(charset))
}

fn set<'v>(column: &Column, members: u64, scratch: &'v mut Vec<u8>) -> Result<Value<'v>, Fault> {
    if members.unbounded_shr(column.labels.len() as u32) != 0 {
        return Err(Fault::ImpossibleValue("SET member"));
    }
    scratch.clear();
    for (_, label) in (0..64).zip(&column.labels).filter(|(bit, _)| members >> bit & 1 == 1) {
        // As in the server's `Field_set::val_str`, an empty first label gets no comma.
        let first = scratch.is_empty();
        if column.interpreted {
            scratch.extend((!first).then_some(b','));
            column.charset.append_utf8(label, scratch)?;
        } else {
            scratch.extend_from_slice(if first { b"" } else { column.charset.comma() });
            scratch.extend_from_slice(label);
        }
    }
    built_utf8(column, scratch, column.charset.name())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Charset;
    use crate::ColumnMeta::{Bit, Char, Enum, Integer, Set, Time, VarChar, Year};

    fn column(meta: ColumnMeta, charset: &str) -> Column {
        let mut column = Column::new("c", meta, Charset::named(charset).unwrap());
        column.labels = vec![b"a".to_vec(), b"\xe9".to_vec()];
        column
    }

    fn check(column: &Column, stored: &str, expected: Result<Value<'_>, &str>) {
        let bytes = hex::decode(format!("{stored}aa")).unwrap();
        let mut scratch = Vec::new();
        let got = cast(column, &bytes, &mut scratch).map_err(|fault| fault.code());
        assert_eq!(got, expected.map(|value| (value, &[0xaa][..])), "{:?} {stored}", column.meta);
    }

    #[test]
    fn values_keep_their_sign_range_and_padding() {
        for (meta, charset, stored, expected) in [
            (Integer { bytes: 1 }, "binary", "ff", Value::Int(-1)),
            (Integer { bytes: 3 }, "binary", "000080", Value::Int(-8_388_608)),
            (Year, "binary", "00", Value::Int(0)),
            (Year, "binary", "ff", Value::Int(2155)),
            (Bit { bits: 10 }, "binary", "0201", Value::Bits(513)),
            (Time { digits: 2 }, "binary", "7fffffff", Value::Time(-10_000)),
            (Time { digits: 1 }, "binary", "7fef7cd8", Value::Time(-3_723_400_000)),
            (Char { max_bytes: 3 }, "binary", "0141", Value::Bytes(b"A\0\0")),
            (Char { max_bytes: 3 }, "latin1", "0180", Value::Text("€")),
            (VarChar { max_bytes: 300 }, "sjis", "02008160", Value::Text("\u{301c}")),
            (VarChar { max_bytes: 300 }, "cp932", "02008160", Value::Text("\u{ff5e}")),
            (Enum { bytes: 1 }, "latin1", "00", Value::Text("")),
            (Enum { bytes: 2 }, "latin1", "0200", Value::Text("é")),
            (Set { bytes: 1 }, "latin1", "03", Value::Text("a,é")),
        ] {
            check(&column(meta, charset), stored, Ok(expected));
        }
        let unsigned = Column { unsigned: true, ..column(Integer { bytes: 8 }, "binary") };
        check(&unsigned, "ffffffffffffffff", Ok(Value::UInt(u64::MAX)));
    }

    #[test]
    fn bytes_that_are_no_value_of_their_type_are_refused() {
        for (meta, stored) in [
            (Enum { bytes: 1 }, "03"),
            (Set { bytes: 1 }, "04"),
            (Bit { bits: 2 }, "04"),
            (ColumnMeta::Date, "a1c90f"),
            (Time { digits: 0 }, "80003c"),
            (Time { digits: 0 }, "800f00"),
            (Time { digits: 0 }, "b47000"),
            (Time { digits: 2 }, "80000064"),
            (ColumnMeta::DateTime { digits: 0 }, "99a5438000"),
            (ColumnMeta::DateTime { digits: 0 }, "19a5420000"),
            (ColumnMeta::DateTime { digits: 3 }, "99a54200000001"),
            (ColumnMeta::Timestamp { digits: 6 }, "000000010f4240"),
        ] {
            check(&column(meta, "latin1"), stored, Err("unsupported_column_type"));
        }
    }

    #[test]
    fn text_with_no_unicode_mapping_is_refused_or_carried_as_bytes() {
        for (charset, stored) in [
            ("cp1250", "81"),
            ("gbk", "a140"),
            ("gbk", "b0"),
            ("ascii", "80"),
            ("ucs2", "d83dde00"),
            ("utf16", "d800"),
            ("utf32", "00110000"),
            ("utf8mb4", "eda080"),
        ] {
            let mut column = column(VarChar { max_bytes: 9 }, charset);
            let prefixed = format!("{:02x}{stored}", stored.len() / 2);
            check(&column, &prefixed, Err("unmappable_text"));
            column.interpreted = false;
            check(&column, &prefixed, Ok(Value::Bytes(&hex::decode(stored).unwrap())));
        }
    }
}

//! Decides which SQL type a field is published as, once its column's type has changed.
//!
//! A field keeps the type that its readers know for as long as that type's form holds the column's
//! values. The modes and the converter then treat the column as if it still had that type, so the
//! rule is the same for all of them. See `a_field_keeps_its_form_while_that_holds_every_value`.

use rowcast_casting::sql::{Definition, Shape};
use rowcast_casting::{Column, ColumnMeta};

/// The most digits that a DECIMAL has.
const MAX_PRECISION: u8 = 65;
/// The most bits, with the sign, that an Avro `int` and an Avro `long` hold.
const INT_BITS: u8 = 32;
const LONG_BITS: u8 = 64;

/// Gives `column` the type that its field is published as. `earlier` is what it was published as.
///
/// The one type that is kept although it does not hold every value is a long, for a column that
/// becomes BIGINT UNSIGNED. Hardly any such column reaches 2^63, and a decimal would break every
/// reader. `allows_decimal` says that the user wants the decimal.
pub(super) fn keep(column: &mut Column, earlier: &Shape, allows_decimal: bool) {
    if let Some((meta, unsigned)) = kept(column, earlier, allows_decimal) {
        (column.meta, column.unsigned) = (meta, unsigned);
    }
}

/// The type and whether it is unsigned, or `None` if the column's own type is published.
fn kept(column: &Column, earlier: &Shape, allows_decimal: bool) -> Option<(ColumnMeta, bool)> {
    use ColumnMeta::*;
    let small = |number: u64| u8::try_from(number).ok();
    let meta = match (earlier, column.meta) {
        (&Shape::Integer { bytes, unsigned }, Integer { bytes: new_bytes }) => {
            let (old, new) = (bits(bytes, unsigned), bits(new_bytes, column.unsigned));
            let stays_long = new > LONG_BITS && !allows_decimal;
            return match old >= new || stays_long && old > INT_BITS {
                true => Some((Integer { bytes }, unsigned)),
                false => stays_long.then_some((Integer { bytes: 8 }, false)),
            };
        }
        // More digits before the point need only a higher precision, which changes no value's bytes.
        (&Shape::Decimal { precision: had, scale: old, .. }, Decimal { precision, scale }) => {
            let old = small(old).filter(|&old| old >= scale)?;
            let needed = precision.checked_add(old - scale).filter(|&it| it <= MAX_PRECISION)?;
            Decimal { precision: small(had)?.max(needed), scale: old }
        }
        (Shape::Double, Float) => Double,
        (&Shape::Bit(old), Bit { bits }) => Bit { bits: small(old)?.max(bits) },
        (&Shape::Time(old), Time { digits }) => Time { digits: small(old)?.max(digits) },
        (&Shape::DateTime(old), DateTime { digits }) => {
            DateTime { digits: small(old)?.max(digits) }
        }
        (&Shape::Timestamp(old), Timestamp { digits }) => {
            Timestamp { digits: small(old)?.max(digits) }
        }
        _ => return None,
    };
    Some((meta, column.unsigned))
}

/// How many bits a signed number needs for every value of an integer type.
fn bits(bytes: u8, unsigned: bool) -> u8 {
    bytes.saturating_mul(8).saturating_add(unsigned.into())
}

/// The type as SQL, or `None` if no column of another type could keep it.
pub(super) fn stored(definition: &Definition) -> Option<String> {
    use Shape::*;
    let shape = definition.shape();
    let can_be_kept = matches!(
        shape,
        Integer { .. } | Decimal { .. } | Double | Bit(_) | Time(_) | DateTime(_) | Timestamp(_)
    );
    can_be_kept.then(|| shape.to_string())
}

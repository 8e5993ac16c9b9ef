//! Values as unquoted text, for the String converter and for headers.

use base64::engine::general_purpose::STANDARD;

use super::datum::Datum;
use super::java::{self, Logical};
use super::json;

/// Writes a value with no quotes and no escapes. Bytes are written as they are.
pub(crate) fn plain(out: &mut Vec<u8>, datum: Datum<'_>) {
    match datum {
        Datum::Boolean(truth) => java::boolean(out, truth),
        Datum::Long(number) => java::long(out, number),
        Datum::Float(number) => java::float(out, number),
        Datum::Double(number) => java::double(out, number),
        Datum::Text(text) | Datum::Json(text) | Datum::Bytes(text) => out.extend_from_slice(text),
        Datum::Null
        | Datum::Geometry { .. }
        | Datum::Vector(_)
        | Datum::Names(_)
        | Datum::Encoded(_) => json::datum(out, datum),
    }
}

/// Writes a value as Connect's header converter does. `is_embedded` is true for a field of a
/// struct, whose text is quoted. Returns `None` if a decimal or a date cannot be printed.
pub(crate) fn in_header(
    out: &mut Vec<u8>,
    datum: Datum<'_>,
    logical: Logical,
    is_embedded: bool,
) -> Option<()> {
    let quote = is_embedded.then_some(b'"');
    match (datum, logical) {
        (Datum::Bytes(unscaled), Logical::Decimal(scale)) => {
            return java::decimal(out, unscaled, scale);
        }
        (Datum::Long(count), Logical::Temporal(unit)) => {
            return java::temporal(out, count.checked_mul(unit)?);
        }
        (Datum::Bytes(bytes), _) => {
            out.extend(quote);
            json::base64(out, &STANDARD, bytes);
            out.extend(quote);
        }
        (Datum::Text(text), _) if is_embedded => {
            let escaped =
                |&byte: &u8| b"\"\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
            out.extend(quote.into_iter().chain(text.iter().flat_map(escaped)).chain(quote));
        }
        _ => plain(out, datum),
    }
    Some(())
}

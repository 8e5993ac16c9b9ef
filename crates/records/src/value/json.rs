//! Values as Connect's JSON converter writes them. A key's bytes choose its partition, so the
//! escapes and the digits are Java's.

use std::io::Write;

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use serde_json::value::RawValue;

use super::datum::Datum;
use super::java;
use super::members::Members;

/// How deep a payload is gone into. Below that it is copied as it is.
const MAX_DEPTH: usize = 64;

pub(crate) fn datum(out: &mut Vec<u8>, datum: Datum<'_>) {
    match datum {
        Datum::Null => out.extend(b"null"),
        Datum::Text(text) => string(out, text),
        Datum::Json(text) => out.extend_from_slice(text),
        Datum::Bytes(bytes) => {
            out.push(b'"');
            base64(out, bytes);
            out.push(b'"');
        }
        Datum::Geometry { point, wkb, srid } => {
            let coordinates = point.into_iter().flat_map(|point| ["x", "y"].into_iter().zip(point));
            let members = coordinates.map(|(name, number)| (name, Datum::Double(number)));
            let srid = srid.map_or(Datum::Null, |srid| Datum::Long(srid.into()));
            let members = members.chain([("wkb", Datum::Bytes(wkb)), ("srid", srid)]);
            sequence(out, *b"{}", members, |out, (name, value)| {
                label(out, name);
                self::datum(out, value);
            });
        }
        Datum::Vector(vector) => {
            sequence(out, *b"[]", vector.elements(), |out, it| self::datum(out, Datum::Float(it)));
        }
        // JSON has no such numbers, so Jackson writes them as text.
        Datum::Float(number) if !number.is_finite() => {
            self::datum(out, Datum::Double(number.into()))
        }
        Datum::Double(number) if !number.is_finite() => {
            out.push(b'"');
            java::double(out, number);
            out.push(b'"');
        }
        Datum::Boolean(truth) => java::boolean(out, truth),
        Datum::Long(number) => java::long(out, number),
        Datum::Float(number) => java::float(out, number),
        Datum::Double(number) => java::double(out, number),
    }
}

pub(crate) fn base64(out: &mut Vec<u8>, bytes: &[u8]) {
    // It writes the rest when it is dropped, and a vector takes everything.
    let _ = EncoderWriter::new(out, &STANDARD).write_all(bytes);
}

pub(crate) fn label(out: &mut Vec<u8>, name: &str) {
    string(out, name.as_bytes());
    out.push(b':');
}

fn string(out: &mut Vec<u8>, mut text: &[u8]) {
    out.push(b'"');
    let is_plain = |byte: &u8| matches!(byte, 0x20..0xf0) && !b"\"\\".contains(byte);
    loop {
        let plain = text.iter().position(|byte| !is_plain(byte)).unwrap_or(text.len());
        out.extend_from_slice(text.split_off(..plain).unwrap_or_default());
        let Some(&first) = text.first() else { return out.push(b'"') };
        let special = text.split_off(..if first < 0xf0 { 1 } else { text.len().min(4) });
        match first {
            b'"' | b'\\' => out.extend([b'\\', first]),
            8 => out.extend(br"\b"),
            9 => out.extend(br"\t"),
            10 => out.extend(br"\n"),
            12 => out.extend(br"\f"),
            13 => out.extend(br"\r"),
            _ => {
                for unit in String::from_utf8_lossy(special.unwrap_or_default()).encode_utf16() {
                    let _ = write!(out, "\\u{unit:04X}");
                }
            }
        }
    }
}

fn sequence<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    mut each: impl FnMut(&mut Vec<u8>, T),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        each(out, item);
    }
    out.push(close);
}

/// Writes an object or an array with no white space, and every number as it was. False if `text`
/// is neither.
pub(crate) fn compact(out: &mut Vec<u8>, text: &str, keeps_nulls: bool) -> bool {
    let value = serde_json::from_str(text).ok().filter(|_| text.starts_with(['{', '[']));
    value.map(|value| compact_within(out, value, keeps_nulls, MAX_DEPTH)).is_some()
}

fn compact_within(out: &mut Vec<u8>, value: &RawValue, keeps_nulls: bool, depth: usize) {
    let (text, depth) = (value.get(), depth.checked_sub(1));
    if let (Some(depth), Ok(Members(members))) = (depth, serde_json::from_str(text)) {
        let kept = members.into_iter().filter(|(_, value)| keeps_nulls || value.get() != "null");
        sequence(out, *b"{}", kept, |out, (name, value)| {
            label(out, &name);
            compact_within(out, value, keeps_nulls, depth);
        });
    } else if let (Some(depth), Ok(items)) = (depth, serde_json::from_str::<Vec<_>>(text)) {
        sequence(out, *b"[]", items, |out, item| compact_within(out, item, keeps_nulls, depth));
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_keeps_its_numbers_and_loses_its_nulls() {
        let text = r#"{"a": 1.10, "b": null, "c": [null, {"d": 123456789012345678901234567890}]}"#;
        let mut out = Vec::new();
        assert!(compact(&mut out, text, false));
        assert_eq!(out, br#"{"a":1.10,"c":[null,{"d":123456789012345678901234567890}]}"#);
        assert!(!compact(&mut out, "7", false) && !compact(&mut out, "{", false));
    }
}

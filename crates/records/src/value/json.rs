//! Writes values as Connect's JSON converter does.
//!
//! A key's bytes choose its partition, so the escapes and the digits must be the same as Java's.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, STANDARD};
use rowcast_casting::split_at_escape;
use serde_json::value::RawValue;

use super::datum::{Datum, names};
use super::java;
use super::members::Members;

/// How many levels of a payload are compacted. Deeper levels are copied as they are.
const MAX_DEPTH: usize = 64;

#[inline(always)]
pub(crate) fn datum(out: &mut Vec<u8>, datum: Datum<'_>) {
    match datum {
        Datum::Long(number) => java::long(out, number),
        Datum::Text(text) => string(out, text),
        _ => any_datum(out, datum),
    }
}

fn any_datum(out: &mut Vec<u8>, datum: Datum<'_>) {
    match datum {
        Datum::Null => out.extend(b"null"),
        Datum::Text(text) => string(out, text),
        Datum::Json(text) | Datum::Encoded(text) => out.extend_from_slice(text),
        Datum::Bytes(bytes) => {
            out.push(b'"');
            base64(out, &STANDARD, bytes);
            out.push(b'"');
        }
        Datum::Geometry { point, wkb, srid, has_extensions } => {
            let coordinates = point.into_iter().flat_map(|point| ["x", "y"].into_iter().zip(point));
            let members = coordinates.map(|(name, number)| (name, Datum::Double(number)));
            let srid = srid.map_or(Datum::Null, |srid| Datum::Long(srid.into()));
            let members = members.chain([("wkb", Datum::Bytes(wkb)), ("srid", srid)]);
            let members = members.chain(has_extensions.then_some(("extensions", Datum::Null)));
            sequence(out, b'{', b'}', members, |out, (name, value)| {
                label(out, name);
                self::datum(out, value);
            });
        }
        Datum::Names(list) => sequence(out, b'[', b']', names(list), string),
        Datum::Vector(vector) => {
            sequence(out, b'[', b']', vector.elements(), |out, it| {
                self::datum(out, Datum::Float(it))
            });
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

pub(crate) fn base64(out: &mut Vec<u8>, alphabet: &GeneralPurpose, bytes: &[u8]) {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    // Encoding fails only for want of room.
    let _ = alphabet.encode_slice(bytes, out.split_at_mut(start).1);
}

/// Writes a member's name and its colon.
pub(crate) fn label(out: &mut Vec<u8>, name: &str) {
    string(out, name.as_bytes());
    out.push(b':');
}

/// Writes UTF-8 as a JSON string. As Jackson does, it escapes a character beyond the Basic
/// Multilingual Plane as two UTF-16 units.
fn string(out: &mut Vec<u8>, mut text: &[u8]) {
    out.push(b'"');
    loop {
        let (plain, rest) = split_at_escape(text);
        out.extend_from_slice(plain);
        let length = if matches!(rest, [0xf0..=0xff, ..]) { 4 } else { 1 };
        let (character, rest) = rest.split_at_checked(length).unwrap_or((rest, &[]));
        match *character {
            [] => break,
            [byte @ (b'"' | b'\\')] => out.extend([b'\\', byte]),
            [0x08] => out.extend(br"\b"),
            [b'\t'] => out.extend(br"\t"),
            [b'\n'] => out.extend(br"\n"),
            [0x0c] => out.extend(br"\f"),
            [b'\r'] => out.extend(br"\r"),
            _ => {
                for unit in String::from_utf8_lossy(character).encode_utf16() {
                    let _ = write!(out, "\\u{unit:04X}");
                }
            }
        }
        text = rest;
    }
    out.push(b'"');
}

fn sequence<T>(
    out: &mut Vec<u8>,
    open: u8,
    close: u8,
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

/// Writes a JSON object or array with no white space, and leaves the digits of its numbers as they
/// are. Returns false if `text` is neither an object nor an array.
pub(crate) fn compact(out: &mut Vec<u8>, text: &str, keeps_nulls: bool) -> bool {
    let value = serde_json::from_str(text).ok().filter(|_| text.starts_with(['{', '[']));
    value.map(|value| compact_within(out, value, keeps_nulls, MAX_DEPTH)).is_some()
}

fn compact_within(out: &mut Vec<u8>, value: &RawValue, keeps_nulls: bool, depth: usize) {
    let (text, depth) = (value.get(), depth.checked_sub(1));
    if let (Some(depth), Ok(Members(members))) = (depth, serde_json::from_str(text)) {
        let kept = members.into_iter().filter(|(_, value)| keeps_nulls || value.get() != "null");
        sequence(out, b'{', b'}', kept, |out, (name, value)| {
            label(out, &name);
            compact_within(out, value, keeps_nulls, depth);
        });
    } else if let (Some(depth), Ok(items)) = (depth, serde_json::from_str::<Vec<_>>(text)) {
        sequence(out, b'[', b']', items, |out, item| compact_within(out, item, keeps_nulls, depth));
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_escaped_as_jackson_escapes_them() {
        let mut out = Vec::new();
        string(&mut out, "a\"\\/\u{8}\t\n\u{c}\r\u{1}é€🌲z".as_bytes());
        assert_eq!(str::from_utf8(&out).unwrap(), r#""a\"\\/\b\t\n\f\r\u0001é€\uD83C\uDF32z""#);
    }

    #[test]
    fn a_payload_keeps_its_numbers_and_loses_its_nulls() {
        let text = r#"{"a": 1.10, "b": null, "c": [null, {"d": 123456789012345678901234567890}]}"#;
        let mut out = Vec::new();
        assert!(compact(&mut out, text, false));
        assert_eq!(out, br#"{"a":1.10,"c":[null,{"d":123456789012345678901234567890}]}"#);
        assert!(!compact(&mut out, "7", false) && !compact(&mut out, "{", false));
    }
}

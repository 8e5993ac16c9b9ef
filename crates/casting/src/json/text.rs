//! The text of MySQL's `wrapper_to_string`.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rowcast_decoder::{Flavor, Reader};

use super::binary::{Container, Node};
use super::escapes::split_at_escape;
use super::limits::{DAMAGED, MAX_DEPTH};
use crate::temporal::{Clock, clock};
use crate::{DateTime, Decimal, Fault};

/// Appends the document's text. Its strings are copied unchecked, so it may not be UTF-8.
pub(crate) fn write_text(document: &[u8], flavor: Flavor, out: &mut Vec<u8>) -> Result<(), Fault> {
    let limit = out.len() + text_limit(document.len());
    let style = Style { limit, marks_doubles: flavor != Flavor::Mysql57 };
    write_node(Node::root(document)?, 0, style, out)
}

#[derive(Clone, Copy)]
pub(super) struct Style {
    /// The length that the text may not exceed.
    pub limit: usize,
    /// Whether a whole double ends in `.0`. MySQL 5.7 prints it as an integer.
    pub marks_doubles: bool,
}

/// The text that MySQL 5.7 has printed, as valid JSON. Its earlier releases leave U+001F unescaped, and
/// the line breaks in base64.
pub(crate) fn with_valid_escapes<'a>(text: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    if !text.contains(&0x1f) && !text.contains(&b'\n') {
        return text;
    }
    scratch.clear();
    for &byte in text {
        match byte {
            0x1f => scratch.extend(br"\u001f"),
            b'\n' => scratch.extend(br"\n"),
            _ => scratch.push(byte),
        }
    }
    scratch
}

/// No stored byte gives more than eight of text. Offsets that share a value could give more,
/// without end, and MySQL writes none.
pub(super) fn text_limit(stored: usize) -> usize {
    stored.saturating_mul(8).saturating_add(64)
}

/// It is inlined into the loop over a container, where most values are scalars that need no call.
#[inline(always)]
pub(super) fn write_node(
    node: Node<'_>,
    depth: usize,
    style: Style,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    if depth > MAX_DEPTH || out.len() > style.limit {
        return Err(DAMAGED);
    }
    match node {
        Node::Container(container) => write_container(container, depth, style, out)?,
        Node::Literal(word) => out.extend_from_slice(word.as_bytes()),
        Node::Int(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        Node::UInt(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        Node::Double(number) => write_double(number, style, out).ok_or(DAMAGED)?,
        Node::String(text) => write_quoted(text, out),
        Node::Opaque(wire_type, bytes) => write_opaque(wire_type, bytes, out)?,
    }
    Ok(())
}

fn write_container(
    container: Container<'_>,
    depth: usize,
    style: Style,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    out.push(if container.is_object { b'{' } else { b'[' });
    for index in 0..container.count {
        let key = container.is_object.then(|| container.key(index)).transpose()?;
        write_member_start(index, key, out);
        write_node(container.value(index)?, depth + 1, style, out)?;
    }
    out.push(if container.is_object { b'}' } else { b']' });
    Ok(())
}

#[inline]
pub(super) fn write_member_start(index: usize, key: Option<&[u8]>, out: &mut Vec<u8>) {
    if index > 0 {
        out.extend_from_slice(b", ");
    }
    if let Some(key) = key {
        write_quoted(key, out);
        out.extend_from_slice(b": ");
    }
}

fn write_quoted(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    loop {
        let (plain, rest) = split_at_escape(text);
        out.extend_from_slice(plain);
        let Some((&special, rest)) = rest.split_first() else { break };
        text = rest;
        match special {
            b'"' | b'\\' => out.extend([b'\\', special]),
            0x08 => out.extend(b"\\b"),
            0x0c => out.extend(b"\\f"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\t' => out.extend(b"\\t"),
            ..0x20 => append(out, format_args!("\\u{special:04x}")),
            _ => out.push(special),
        }
    }
    out.push(b'"');
}

/// The shortest digits that read back the same, laid out as `my_gcvt` does it. A whole number
/// gains `.0`, so that it stays a double.
fn write_double(number: f64, style: Style, out: &mut Vec<u8>) -> Option<()> {
    let mut shortest = ryu::Buffer::new();
    let shortest = shortest.format_finite(Some(number.abs()).filter(|size| size.is_finite())?);
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = whole.bytes().chain(fraction.bytes());
    let leading = all.clone().take_while(|&digit| digit == b'0').count();
    let trailing = all.clone().rev().take_while(|&digit| digit == b'0').count();
    let count = (whole.len() + fraction.len()).saturating_sub(leading + trailing);
    let mut digits = all.skip(leading).take(count);
    // How many digits stand before the point.
    let point = whole.len() as isize - leading as isize + exponent.parse::<isize>().ok()?;
    let zeros = |count: usize| std::iter::repeat_n(b'0', count);

    let mark = if style.marks_doubles { ".0" } else { "" }.bytes();
    out.extend(number.is_sign_negative().then_some(b'-'));
    match point {
        _ if count == 0 => out.extend(zeros(1).chain(mark)),
        -14..=0 => {
            out.extend((*b"0.").into_iter().chain(zeros(point.unsigned_abs())).chain(digits))
        }
        1.. if count > point as usize => {
            out.extend(digits.by_ref().take(point as usize));
            out.push(b'.');
            out.extend(digits);
        }
        1..=15 => out.extend(digits.chain(zeros(point as usize - count)).chain(mark)),
        _ => {
            out.extend(digits.next());
            out.extend((count > 1).then_some(b'.'));
            out.extend(digits);
            append(out, format_args!("e{}", point - 1));
        }
    }
    Some(())
}

fn write_opaque(wire_type: u8, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
    const FRACTION: u64 = (1 << 24) - 1;
    let mut reader = Reader::new(bytes);
    match wire_type {
        246 => {
            let [precision, scale] = reader.array()?;
            append(out, format_args!("{}", Decimal::from_stored(reader.rest(), precision, scale)?));
        }
        7 | 10 | 12 => {
            let packed = reader.u64()?;
            match DateTime::from_packed(packed >> 24, packed & FRACTION)? {
                DateTime { date, .. } if wire_type == 10 => append(out, format_args!("\"{date}\"")),
                moment => append(out, format_args!("\"{moment}\"")),
            }
        }
        11 => {
            let packed = reader.u64()? as i64;
            let (sign, size) = (if packed < 0 { "-" } else { "" }, packed.unsigned_abs());
            // The server, too, reads ten bits of hours and no more.
            let micros = clock(size >> 24 & 0x3f_ffff, 1023, size & FRACTION)?;
            append(out, format_args!("\"{sign}{}\"", Clock(micros)));
        }
        // The server's base64 breaks its lines after 76 characters.
        _ => {
            append(out, format_args!("\"base64:type{wire_type}:"));
            for (index, line) in bytes.chunks(57).enumerate() {
                if index > 0 {
                    out.extend(br"\n");
                }
                let mut encoded = [0; 76];
                let length = STANDARD.encode_slice(line, &mut encoded).map_err(|_| DAMAGED)?;
                out.extend(encoded.iter().take(length));
            }
            out.push(b'"');
        }
    }
    Ok(())
}

fn append(out: &mut Vec<u8>, text: std::fmt::Arguments<'_>) {
    // Writing to a `Vec` cannot fail.
    let _ = out.write_fmt(text);
}

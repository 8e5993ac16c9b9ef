//! Prints numbers and dates as Java does, so that their text is the same as Debezium's.

use std::io::Write;

use rowcast_casting::{DateTime, Decimal};
use serde_json::Value as Json;

/// A Connect logical type whose text is not that of its Avro value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Logical {
    None,
    /// A decimal with this scale.
    Decimal(u8),
    /// A date, a time or a timestamp, counted in units of this many milliseconds.
    Temporal(i64),
}

impl Logical {
    pub fn of(avro: &Json) -> Self {
        let name = avro.get("connect.name").and_then(Json::as_str);
        let scale = avro.get("scale").and_then(Json::as_u64).and_then(|it| it.try_into().ok());
        match (scale, name.and_then(|name| name.strip_prefix("org.apache.kafka.connect.data."))) {
            (Some(scale), _) => Self::Decimal(scale),
            (_, Some("Date")) => Self::Temporal(86_400_000),
            (_, Some("Time" | "Timestamp")) => Self::Temporal(1),
            _ => Self::None,
        }
    }
}

pub(crate) fn boolean(out: &mut Vec<u8>, truth: bool) {
    out.extend_from_slice(if truth { b"true" } else { b"false" });
}

pub(crate) fn long(out: &mut Vec<u8>, number: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

pub(crate) fn float(out: &mut Vec<u8>, number: f32) {
    floating_point(out, number, number.into());
}

pub(crate) fn double(out: &mut Vec<u8>, number: f64) {
    floating_point(out, number, number);
}

/// Java's `Double.toString`: it has no exponent from a thousandth to ten million, and always has a
/// point.
fn floating_point(out: &mut Vec<u8>, number: impl ryu::Float, size: f64) {
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format(number);
    match size.abs() {
        f64::INFINITY => out.extend(text.replace("inf", "Infinity").bytes()),
        0.0 | 1e-3..1e7 => out.extend_from_slice(text.as_bytes()),
        _ if size.is_nan() => out.extend_from_slice(text.as_bytes()),
        _ => with_exponent(out, text),
    }
}

/// Rewrites a number other than zero, such as `0.00015` or `15e-5`, as `1.5E-4`.
fn with_exponent(out: &mut Vec<u8>, text: &str) {
    let (number, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let size = number.trim_start_matches('-');
    let point = size.find('.').unwrap_or(size.len());
    let zeros = size.bytes().filter(u8::is_ascii_digit).take_while(|&it| it == b'0').count();
    let mut digits = size.trim_matches(['0', '.']).bytes().filter(u8::is_ascii_digit);
    out.extend(number.starts_with('-').then_some(b'-'));
    out.extend([digits.next().unwrap_or(b'0'), b'.', digits.next().unwrap_or(b'0')]);
    out.extend(digits.chain([b'E']));
    long(out, exponent.parse().unwrap_or(0) + point as i64 - zeros as i64 - 1);
}

/// Java's `BigDecimal.toString`, which has an exponent below a millionth. Returns `None` if the
/// bytes are not a decimal that MySQL can hold.
pub(crate) fn decimal(out: &mut Vec<u8>, unscaled: &[u8], scale: u8) -> Option<()> {
    let number = Decimal::from_unscaled_bytes(unscaled, scale)?;
    let start = out.len();
    write!(out, "{number}").ok()?;
    let text = out.get(start..)?;
    let digits = text.iter().skip_while(|byte| b"-0.".contains(byte)).count().max(1);
    if let Some(exponent @ 7..) = (usize::from(scale) + 1).checked_sub(digits) {
        out.drain(start + usize::from(text.starts_with(b"-"))..out.len() - digits);
        if digits > 1 {
            out.insert(out.len() + 1 - digits, b'.');
        }
        write!(out, "E-{exponent}").ok()?;
    }
    Some(())
}

/// Prints a time, a date or both. Connect chooses among the three by the value, and not by its
/// type. Returns `None` if the year is outside MySQL's range.
pub(crate) fn temporal(out: &mut Vec<u8>, millis: i64) -> Option<()> {
    const DAY: i64 = 86_400_000;
    let time = DateTime::from_micros_since_epoch(millis.checked_mul(1000)?)?;
    let text = format!("{time:.3}");
    let (date, clock) = text.split_once(' ')?;
    let written = match millis {
        0..DAY => write!(out, "{clock}Z"),
        _ if millis % DAY == 0 => write!(out, "{date}"),
        _ => write!(out, "{date}T{clock}Z"),
    };
    written.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn numbers_are_printed_as_java_prints_them() {
        for (number, expected) in [
            (0.0, "0.0"),
            (-0.0, "-0.0"),
            (-5.0, "-5.0"),
            (1e7, "1.0E7"),
            (1.5e-4, "1.5E-4"),
            (-10_203_040.5, "-1.02030405E7"),
            (1e100, "1.0E100"),
            (-1.25e-300, "-1.25E-300"),
            (f64::NEG_INFINITY, "-Infinity"),
            (f64::NAN, "NaN"),
        ] {
            assert_eq!(written(|out| double(out, number)), expected);
        }
        assert_eq!(written(|out| float(out, 0.1)), "0.1");
        // Two texts of this length are equally near, and Java takes the one that ends even.
        assert_eq!(written(|out| float(out, 2_097_152.0 + 0.25)), "2097152.2");
        assert_eq!(written(|out| double(out, 2_f64.powi(50) + 0.25)), "1.1258999068426242E15");
        for (unscaled, scale, expected) in [
            (0, 10, "0E-10"),
            (-12, 8, "-1.2E-7"),
            (-5, 7, "-5E-7"),
            (105, 10, "1.05E-8"),
            (12, 7, "0.0000012"),
            (120, 2, "1.20"),
            (0, 6, "0.000000"),
        ] {
            assert_eq!(
                written(|out| decimal(out, &i8::to_be_bytes(unscaled), scale).unwrap()),
                expected
            );
        }
    }
}

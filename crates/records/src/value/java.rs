//! Values as Java prints them, for the String converter and for headers.

use std::fmt::{Display, UpperExp};
use std::io::Write;

use rowcast_casting::{DateTime, Decimal};
use serde_json::Value as Json;

/// The types that Connect holds as something other than their wire form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Logical {
    None,
    Decimal(u8),
    /// With the milliseconds in its unit.
    Moment(i64),
}

impl Logical {
    pub fn of(avro: &Json) -> Self {
        let name = avro.get("connect.name").and_then(Json::as_str);
        let scale = avro.get("scale").and_then(Json::as_u64).and_then(|it| it.try_into().ok());
        match (scale, name.and_then(|name| name.strip_prefix("org.apache.kafka.connect.data."))) {
            (Some(scale), _) => Self::Decimal(scale),
            (_, Some("Date")) => Self::Moment(86_400_000),
            (_, Some("Time" | "Timestamp")) => Self::Moment(1),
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
    fraction(out, number, number.into());
}

pub(crate) fn double(out: &mut Vec<u8>, number: f64) {
    fraction(out, number, number);
}

/// `Double.toString`: plain from a thousandth to ten million, and always with a point.
fn fraction(out: &mut Vec<u8>, number: impl UpperExp + Display, size: f64) {
    let start = out.len();
    let _ = match size.abs() {
        f64::INFINITY => write!(out, "{}Infinity", if size < 0.0 { "-" } else { "" }),
        0.0 | 1e-3..1e7 => write!(out, "{number}"),
        _ => write!(out, "{number:E}"),
    };
    let digits = out.iter().skip(start).take_while(|&&byte| byte != b'E');
    if size.is_finite() && digits.clone().all(|&byte| byte != b'.') {
        let end = start + digits.count();
        out.splice(end..end, *b".0");
    }
}

/// `BigDecimal.toString`: with an exponent below a millionth.
pub(crate) fn decimal(out: &mut Vec<u8>, unscaled: &[u8], scale: u8) {
    let Some(number) = Decimal::from_unscaled_bytes(unscaled, scale) else { return };
    let start = out.len();
    let _ = write!(out, "{number}");
    let text = out.get(start..).unwrap_or_default();
    let digits = text.iter().skip_while(|byte| b"-0.".contains(byte)).count().max(1);
    if let Some(exponent @ 7..) = (usize::from(scale) + 1).checked_sub(digits) {
        out.drain(start + usize::from(text.starts_with(b"-"))..out.len() - digits);
        if digits > 1 {
            out.insert(out.len() + 1 - digits, b'.');
        }
        let _ = write!(out, "E-{exponent}");
    }
}

/// Connect goes by the value, and not by its type.
pub(crate) fn moment(out: &mut Vec<u8>, millis: i64) {
    const DAY: i64 = 86_400_000;
    let time = DateTime::from_micros_since_epoch(millis.saturating_mul(1000)).unwrap_or_default();
    let text = format!("{time:.3}");
    let (date, clock) = text.split_once(' ').unwrap_or_default();
    let _ = match millis {
        0..DAY => write!(out, "{clock}Z"),
        _ if millis % DAY == 0 => write!(out, "{date}"),
        _ => write!(out, "{date}T{clock}Z"),
    };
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
    fn numbers_have_javas_digits() {
        for (number, expected) in [
            (0.0, "0.0"),
            (-0.0, "-0.0"),
            (-5.0, "-5.0"),
            (1e7, "1.0E7"),
            (1.5e-4, "1.5E-4"),
            (f64::NEG_INFINITY, "-Infinity"),
            (f64::NAN, "NaN"),
        ] {
            assert_eq!(written(|out| double(out, number)), expected);
        }
        assert_eq!(written(|out| float(out, 0.1)), "0.1");
        for (unscaled, scale, expected) in [
            (0, 10, "0E-10"),
            (-12, 8, "-1.2E-7"),
            (-5, 7, "-5E-7"),
            (105, 10, "1.05E-8"),
            (12, 7, "0.0000012"),
            (120, 2, "1.20"),
            (0, 6, "0.000000"),
        ] {
            assert_eq!(written(|out| decimal(out, &i8::to_be_bytes(unscaled), scale)), expected);
        }
    }
}

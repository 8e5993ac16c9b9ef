//! DECIMAL values, and their stored, text and unscaled forms.

use std::fmt;

use rowcast_decoder::Reader;

use crate::Fault;

/// Holds 96 digits. A column has at most 65, and a decimal inside JSON at most 81.
const LIMBS: usize = 5;
const MAX_DIGITS: u8 = 81;
const IMPOSSIBLE: Fault = Fault::ImpossibleValue("decimal digit");

/// An exact decimal number: an integer, and how many of its digits follow the point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decimal {
    negative: bool,
    scale: u8,
    /// From the lowest limb.
    magnitude: [u64; LIMBS],
}

/// MySQL packs nine digits into four bytes, and fewer into as many bytes as they need.
fn group_size(digits: u8) -> usize {
    match digits {
        7.. => 4,
        _ => digits.div_ceil(2).into(),
    }
}

pub(crate) fn stored_size(precision: u8, scale: u8) -> usize {
    let size = |digits: u8| usize::from(digits / 9) * 4 + group_size(digits % 9);
    size(precision.saturating_sub(scale)) + size(scale)
}

impl Decimal {
    /// Reads the form of MySQL's `decimal2bin`: big-endian groups with the short ones outermost,
    /// the top bit flipped, and every bit flipped again in a negative number.
    pub(crate) fn from_stored(bytes: &[u8], precision: u8, scale: u8) -> Result<Self, Fault> {
        let whole = precision.checked_sub(scale).filter(|_| precision <= MAX_DIGITS);
        let (whole, first) = whole.zip(bytes.first()).ok_or(IMPOSSIBLE)?;
        let mut number = Self { negative: first & 0x80 == 0, scale, magnitude: [0; LIMBS] };
        let mut reader = Reader::new(bytes);
        let mut sign_bit = true;
        let mut group = |digits: u8| {
            if digits == 0 {
                return Ok(());
            }
            let size = group_size(digits);
            let mut value = reader.uint_be(size)?;
            if std::mem::take(&mut sign_bit) {
                value ^= 1 << (size * 8 - 1);
            }
            if number.negative {
                value ^= (1 << (size * 8)) - 1;
            }
            let limit = 10u64.pow(digits.into());
            number.push_digits(limit, value);
            if value < limit { Ok(()) } else { Err(IMPOSSIBLE) }
        };
        group(whole % 9)?;
        for _ in 0..whole / 9 + scale / 9 {
            group(9)?;
        }
        group(scale % 9)?;
        Ok(number)
    }

    /// Reads the text that `SELECT` gives for a DECIMAL, such as `-012.50`.
    pub fn from_text(text: &[u8]) -> Option<Self> {
        let digits = text.strip_prefix(b"-").unwrap_or(text);
        let mut parts = digits.splitn(2, |&byte| byte == b'.');
        let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
        if !(1..=MAX_DIGITS.into()).contains(&(whole.len() + fraction.len())) {
            return None;
        }
        let (negative, scale) = (digits.len() < text.len(), fraction.len() as u8);
        let mut number = Self { negative, scale, magnitude: [0; LIMBS] };
        for group in whole.chunks(18).chain(fraction.chunks(18)) {
            let value = group.iter().try_fold(0, |value, &digit| {
                digit.is_ascii_digit().then(|| value * 10 + u64::from(digit - b'0'))
            })?;
            number.push_digits(10u64.pow(group.len() as u32), value);
        }
        Some(number)
    }

    /// Reads what [`unscaled_bytes`](Self::unscaled_bytes) wrote.
    pub fn from_unscaled_bytes(bytes: &[u8], scale: u8) -> Option<Self> {
        let negative = bytes.first().filter(|_| bytes.len() < LIMBS * 8)? & 0x80 != 0;
        let mut number = Self { negative, scale, magnitude: [0; LIMBS] };
        for &byte in bytes {
            number.push_digits(256, (if negative { !byte } else { byte }).into());
        }
        number.push_digits(1, negative.into());
        Some(number)
    }

    /// How many digits follow the point.
    pub fn scale(&self) -> u8 {
        self.scale
    }

    /// The same number with zeros added, so that `scale` digits follow the point. Returns `None` if
    /// it has more digits than that already, or would become too long.
    pub fn with_scale(mut self, scale: u8) -> Option<Self> {
        for _ in 0..scale.checked_sub(self.scale)? {
            self.magnitude.last().filter(|&&highest| highest < 1 << 48)?;
            self.push_digits(10, 0);
        }
        Some(Self { scale, ..self })
    }

    /// The number without its point, as the shortest big-endian two's complement: Avro's form.
    pub fn unscaled_bytes<'b>(&self, buffer: &'b mut [u8; 40]) -> &'b [u8] {
        if let [low @ 0..=0x7fff_ffff_ffff_ffff, 0, 0, 0, 0] = self.magnitude {
            let number = if self.negative { -(low as i64) } else { low as i64 };
            let spare_bits = (number ^ number >> 63).leading_zeros() as usize - 1;
            buffer[32..].copy_from_slice(&number.to_be_bytes());
            return buffer.get(32 + spare_bits / 8..).unwrap_or_default();
        }
        let mut carry = self.negative;
        let slots = buffer.as_chunks_mut::<8>().0.iter_mut().rev();
        for (slot, &limb) in slots.zip(&self.magnitude) {
            let word = if self.negative { !limb } else { limb };
            let sum;
            (sum, carry) = word.overflowing_add(carry.into());
            *slot = sum.to_be_bytes();
        }
        let mut bytes = &buffer[..];
        while let [0x00, 0..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = bytes {
            bytes = bytes.get(1..).unwrap_or_default();
        }
        bytes
    }

    #[inline]
    fn push_digits(&mut self, factor: u64, digits: u64) {
        if let [low, 0, 0, 0, 0] = self.magnitude
            && let Some(low) = low.checked_mul(factor).and_then(|it| it.checked_add(digits))
        {
            self.magnitude[0] = low;
            return;
        }
        let mut carry = digits;
        for limb in &mut self.magnitude {
            let wide = u128::from(*limb) * u128::from(factor) + u128::from(carry);
            (*limb, carry) = (wide as u64, (wide >> 64) as u64);
        }
    }
}

impl From<u64> for Decimal {
    fn from(whole: u64) -> Self {
        Self { negative: false, scale: 0, magnitude: [whole, 0, 0, 0, 0] }
    }
}

/// Prints every digit of the scale, and no exponent.
impl fmt::Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const GROUP: u128 = 10u128.pow(18);
        let mut digits = [b'0'; 18 * 15];
        let mut rest = self.magnitude;
        for group in digits.rchunks_mut(18) {
            if rest == [0; LIMBS] {
                break;
            }
            let mut remainder = 0u64;
            for limb in rest.iter_mut().rev().skip_while(|limb| **limb == 0) {
                let wide = u128::from(remainder) << 64 | u128::from(*limb);
                (*limb, remainder) = ((wide / GROUP) as u64, (wide % GROUP) as u64);
            }
            for digit in group.iter_mut().rev() {
                *digit += (remainder % 10) as u8;
                remainder /= 10;
            }
        }
        let digits = str::from_utf8(&digits).map_err(|_| fmt::Error)?;
        let (whole, fraction) = digits.split_at(digits.len() - usize::from(self.scale));
        let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty());
        let sign = if self.negative { "-" } else { "" };
        let point = if fraction.is_empty() { "" } else { "." };
        write!(out, "{sign}{}{point}{fraction}", whole.unwrap_or("0"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_twos_complement_round_trip() {
        let widest = format!("-{}.{}", "9".repeat(35), "9".repeat(30));
        for (text, bytes) in [
            ("0", "00"),
            ("0.00", "00"),
            ("1.27", "7f"),
            ("1.28", "0080"),
            ("-1.28", "80"),
            ("-0.129", "ff7f"),
            ("9223372036854775808", "008000000000000000"),
            ("-18446744073709551616", "ff0000000000000000"),
            (&widest, "ff0ce9d8e3803c6f757410b9b1c6ba1085dac9f60000000000000001"),
        ] {
            let number = Decimal::from_text(text.as_bytes()).unwrap();
            assert_eq!(number.to_string(), text);
            assert_eq!(hex::encode(number.unscaled_bytes(&mut [0; 40])), bytes, "{text}");
            let back = Decimal::from_unscaled_bytes(&hex::decode(bytes).unwrap(), number.scale());
            assert_eq!(back, Some(number));
        }
    }

    #[test]
    fn a_scale_can_only_grow() {
        let scaled = |scale| Decimal::from_text(b"-1.5").unwrap().with_scale(scale);
        assert_eq!(scaled(30).unwrap().to_string(), format!("-1.5{}", "0".repeat(29)));
        assert_eq!([scaled(0), scaled(255)], [None; 2]);
    }

    #[test]
    fn a_group_with_too_many_digits_is_refused() {
        assert_eq!(Decimal::from_stored(&[0x80 | 99], 2, 0).unwrap().to_string(), "99");
        assert_eq!(Decimal::from_stored(&[0x80 | 100], 2, 0), Err(IMPOSSIBLE));
    }
}

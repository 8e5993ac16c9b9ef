//! The hashes by which Debezium's `PartitionRouting` chooses a partition, of values as Java holds them.

use super::datum::Datum;
use super::java::Logical;

/// `partition.hash.function`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HashFunction {
    /// Java's `hashCode`.
    Java,
    Murmur,
}

/// What a datum does not show of the Java object that Connect holds it in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct JavaType {
    pub logical: Logical,
    pub is_long: bool,
}

impl HashFunction {
    /// Returns `None` for a null.
    pub(crate) fn of(self, datum: Datum<'_>, java_type: JavaType) -> Option<i32> {
        match (self, datum) {
            (Self::Murmur, Datum::Text(text)) => Some(murmur(text)),
            (Self::Murmur, _) => {
                hash_code(datum, java_type).map(|code| murmur(&code.to_le_bytes()))
            }
            (Self::Java, _) => hash_code(datum, java_type),
        }
    }
}

fn hash_code(datum: Datum<'_>, JavaType { logical, is_long }: JavaType) -> Option<i32> {
    let folded = |number: i64| (number ^ (number >> 32)) as i32;
    Some(match (datum, logical) {
        (Datum::Long(count), Logical::Temporal(unit)) => folded(count.wrapping_mul(unit)),
        (Datum::Long(number), _) if is_long => folded(number),
        (Datum::Long(number), _) => number as i32,
        (Datum::Boolean(true), _) => 1231,
        (Datum::Boolean(false), _) => 1237,
        (Datum::Float(number), _) => number.to_bits().cast_signed(),
        (Datum::Double(number), _) => folded(number.to_bits().cast_signed()),
        (Datum::Text(text), _) => {
            polynomial(0, str::from_utf8(text).ok()?.encode_utf16().map(i32::from))
        }
        (Datum::Bytes(unscaled), Logical::Decimal(scale)) => {
            polynomial(big_integer(unscaled)?, [scale.into()])
        }
        // A `ByteBuffer` is hashed from its end.
        (Datum::Bytes(bytes), _) => {
            polynomial(1, bytes.iter().rev().map(|it| it.cast_signed().into()))
        }
        _ => return None,
    })
}

fn polynomial(start: i32, terms: impl IntoIterator<Item = i32>) -> i32 {
    terms.into_iter().fold(start, |sum, term| sum.wrapping_mul(31).wrapping_add(term))
}

/// The hash of a number in two's complement: that of its magnitude's 32-bit words, with its sign.
fn big_integer(bytes: &[u8]) -> Option<i32> {
    let is_negative = bytes.first()?.cast_signed() < 0;
    let mut magnitude = [if is_negative { 0xff } else { 0 }; 40];
    magnitude.get_mut(40_usize.checked_sub(bytes.len())?..)?.copy_from_slice(bytes);
    let mut carry = true;
    for byte in magnitude.iter_mut().rev().filter(|_| is_negative) {
        (*byte, carry) = (!*byte).overflowing_add(carry.into());
    }
    let hash = polynomial(0, magnitude.as_chunks().0.iter().copied().map(i32::from_be_bytes));
    Some(if is_negative { hash.wrapping_neg() } else { hash })
}

/// Debezium's hash is a draft of MurmurHash3 with other constants than the published one, so no crate has it.
fn murmur(bytes: &[u8]) -> i32 {
    const SEED: u64 = 9001;
    let (mut first, mut second) = (0x9368_e53c_2f6a_f274 ^ SEED, 0x586d_cd20_8f7c_d3fd ^ SEED);
    let (mut one, mut other): (u64, u64) = (0x87c3_7b91_1142_53d5, 0x4cf5_ad43_2745_937f);
    let grown = |number: u64, factor, term| number.wrapping_mul(factor).wrapping_add(term);
    for block in bytes.chunks(16) {
        // The bytes of a last, short block are widened with their signs.
        let widened = |byte: u8| {
            if block.len() < 16 { i64::from(byte.cast_signed()) as u64 } else { byte.into() }
        };
        let word = |skipped| {
            let bytes = block.iter().skip(skipped).take(8).enumerate();
            bytes.fold(0, |word, (index, &byte)| word ^ (widened(byte) << (index * 8)))
        };
        let mixed = |word: u64, before, after| {
            word.wrapping_mul(before).rotate_left(23).wrapping_mul(after)
        };
        first = (first ^ mixed(word(0), one, other)).wrapping_add(second);
        second = (second.rotate_left(41) ^ mixed(word(8), other, one)).wrapping_add(first);
        (first, second) = (grown(first, 3, 0x52dc_e729), grown(second, 3, 0x3849_5ab5));
        (one, other) = (grown(one, 5, 0x7b7d_159c), grown(other, 5, 0x6bce_6396));
    }
    second ^= bytes.len() as u64;
    first = first.wrapping_add(second);
    let finished = [first, second.wrapping_add(first)].map(|half| {
        let spread = |number: u64| number ^ (number >> 33);
        spread(
            spread(spread(half).wrapping_mul(0xff51_afd7_ed55_8ccd))
                .wrapping_mul(0xc4ce_b9fe_1a85_ec53),
        )
    });
    (finished.into_iter().fold(0, u64::wrapping_add) >> 32) as i32
}

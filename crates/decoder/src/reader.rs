//! Reads integers and strings from bytes, with every bound checked.

use crate::DecodeError;

/// A cursor whose every read is checked. Shared with rowcast's other crates; not part of the API.
#[derive(Clone, Copy)]
pub struct Reader<'a>(&'a [u8]);

#[allow(missing_docs)]
impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], DecodeError> {
        let (taken, rest) = self.0.split_at_checked(count).ok_or(DecodeError::Truncated)?;
        self.0 = rest;
        Ok(taken)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (taken, rest) = self.0.split_first_chunk().ok_or(DecodeError::Truncated)?;
        self.0 = rest;
        Ok(*taken)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, DecodeError> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, DecodeError> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, DecodeError> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64, DecodeError> {
        self.array().map(u64::from_le_bytes)
    }

    /// A little-endian integer of at most eight bytes.
    #[inline]
    pub fn uint_le(&mut self, width: usize) -> Result<u64, DecodeError> {
        // The usual widths are each one load.
        Ok(match *self.take(width)? {
            [a] => a.into(),
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            ref bytes => bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte)),
        })
    }

    /// A big-endian integer of at most eight bytes.
    #[inline]
    pub fn uint_be(&mut self, width: usize) -> Result<u64, DecodeError> {
        Ok(self.take(width)?.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    }

    /// The protocol's length-encoded integer.
    #[inline]
    pub fn packed(&mut self) -> Result<u64, DecodeError> {
        match self.u8()? {
            small @ 0..=250 => Ok(small.into()),
            252 => self.uint_le(2),
            253 => self.uint_le(3),
            254 => self.u64(),
            _ => Err(DecodeError::Invalid("packed integer")),
        }
    }

    #[inline]
    pub fn packed_len(&mut self) -> Result<usize, DecodeError> {
        usize::try_from(self.packed()?).map_err(|_| DecodeError::Truncated)
    }

    /// Bytes that follow their length-encoded count.
    #[inline]
    pub fn packed_bytes(&mut self) -> Result<&'a [u8], DecodeError> {
        let count = self.packed_len()?;
        self.take(count)
    }

    /// Bytes that follow their count, a little-endian integer of at most four bytes.
    #[inline]
    pub fn prefixed(&mut self, width: usize) -> Result<&'a [u8], DecodeError> {
        let count = self.uint_le(width)?;
        self.take(count as usize)
    }

    /// Bytes up to a zero byte, which is consumed and left out.
    pub fn until_nul(&mut self) -> Result<&'a [u8], DecodeError> {
        let count = self.0.iter().position(|&byte| byte == 0).ok_or(DecodeError::Truncated)?;
        let taken = self.take(count)?;
        self.take(1)?;
        Ok(taken)
    }
}

/// The server keeps identifiers in utf8mb3, whatever the session's charset.
pub(crate) fn identifier(bytes: &[u8]) -> Result<&str, DecodeError> {
    str::from_utf8(bytes).map_err(|_| DecodeError::Invalid("identifier"))
}

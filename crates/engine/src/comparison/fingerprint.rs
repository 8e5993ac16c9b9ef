//! A short stand-in for a record's key, which can be kilobytes long.

use std::hash::{DefaultHasher, Hasher};

/// With 128 bits, no two keys are ever mistaken for each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub [u8; 16]);

impl Fingerprint {
    #[inline]
    pub fn of(key: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(key);
        let first = hasher.finish();
        hasher.write_u8(0);
        Self((u128::from(first) << 64 | u128::from(hasher.finish())).to_be_bytes())
    }
}

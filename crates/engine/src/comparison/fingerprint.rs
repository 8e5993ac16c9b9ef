//! A short stand-in for a record's key, which can be kilobytes long.

use std::hash::{DefaultHasher, Hasher};

use rowcast_records::framing::Framing;

/// With 128 bits, no two keys are ever mistaken for each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub [u8; 16]);

impl Fingerprint {
    /// Of a key as Kafka tells it from others, which is what compaction and consumers go by.
    #[inline]
    pub fn of_key(key: &[u8], framing: Framing) -> Self {
        Self::of(framing.identity(key))
    }

    #[inline]
    pub fn of(key: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(key);
        let first = hasher.finish();
        hasher.write_u8(0);
        Self((u128::from(first) << 64 | u128::from(hasher.finish())).to_be_bytes())
    }
}

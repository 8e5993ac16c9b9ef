//! The keys that the stream has changed since a read of their table was asked for.

use super::key_set::KeySet;
use crate::comparison::Fingerprint;
use crate::failure::Failure;
use crate::io::Io;

/// Two reads can be unpublished at once, so there are two generations of keys.
pub(crate) struct ChangedKeys {
    io: Io,
    older: KeySet,
    newer: KeySet,
}

impl ChangedKeys {
    pub fn new(io: &Io) -> Self {
        Self { io: io.clone(), older: KeySet::new(io), newer: KeySet::new(io) }
    }

    /// Call it as each further read is asked for. Only the read before that one may still be unpublished.
    pub fn start_generation(&mut self) {
        self.older = std::mem::replace(&mut self.newer, KeySet::new(&self.io));
    }

    pub fn insert(&mut self, key: &[u8]) -> Result<(), Failure> {
        self.newer.insert(Fingerprint::of(key))
    }

    #[inline]
    pub fn contains(&mut self, key: &[u8]) -> Result<bool, Failure> {
        if self.older.is_empty() && self.newer.is_empty() {
            return Ok(false);
        }
        let key = Fingerprint::of(key);
        Ok(self.older.contains(key)? || self.newer.contains(key)?)
    }
}

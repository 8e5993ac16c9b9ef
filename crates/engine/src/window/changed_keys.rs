//! The keys that the stream has changed since a read of their table was asked for.

use super::key_set::KeySet;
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
        Self { io: io.clone(), older: KeySet::default(), newer: KeySet::default() }
    }

    /// Call it as each further read is asked for. Only the read before that one may still be unpublished.
    pub fn start_generation(&mut self) {
        self.older = std::mem::take(&mut self.newer);
    }

    pub fn insert(&mut self, key: &[u8]) -> Result<(), Failure> {
        self.newer.insert(key, || self.io.temp_file(0)).map_err(Failure::spool)
    }

    #[inline]
    pub fn contains(&mut self, key: &[u8]) -> Result<bool, Failure> {
        let is_in = |keys: &mut KeySet| keys.contains(key).map_err(Failure::spool);
        Ok(is_in(&mut self.older)? || is_in(&mut self.newer)?)
    }
}

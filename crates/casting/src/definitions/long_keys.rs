//! MariaDB's unique indexes on values that are too long for the storage engine.
//!
//! The server indexes a hash of such values, and that index cannot be the table's key. Each statement
//! that defines the table decides anew which indexes are of this kind. A hash is kept here as one more
//! part of its index, which is an expression.

use super::indexes::Index;
use super::table_definition::TableDefinition;
use crate::sql::{IndexPart, Shape};

/// The longest key that InnoDB can index, in bytes.
const MAX_KEY_BYTES: u64 = 3072;

impl Index {
    pub fn forget_hash(&mut self) {
        self.parts.retain(|part| *part != IndexPart::EXPRESSION);
    }

    pub fn is_hash(&self) -> bool {
        self.parts.contains(&IndexPart::EXPRESSION)
    }
}

impl TableDefinition {
    /// Gives each long index its hash. `None` if it is not certain whether a possible key is long.
    pub(super) fn hash_long_keys(&mut self) -> Option<()> {
        let mut indexes = self.indexes.clone();
        for index in indexes.0.iter_mut().filter(|it| it.is_unique && !it.is_primary()) {
            let bytes = index.parts.iter().map(|part| self.key_bytes(part)).sum::<Option<u64>>();
            match bytes {
                _ if index.is_hash() => {}
                Some(bytes) if bytes > MAX_KEY_BYTES => index.parts.push(IndexPart::EXPRESSION),
                None if self.indexes.primary().is_none() && self.may_be_key(index) => return None,
                _ => {}
            }
        }
        self.indexes = indexes;
        Some(())
    }

    /// MariaDB sorts the indexes only in some statements. So of several possible keys, the first is known
    /// only if it was the key before, and no earlier index has become one.
    pub(super) fn has_certain_key_after(&self, earlier: &Self) -> bool {
        let possible = Vec::from_iter(self.indexes.0.iter().filter(|it| self.may_be_key(it)));
        let is_possible_now = |then: &Index| possible.iter().any(|now| now.name == then.name);
        let (was_possible, others): (Vec<_>, Vec<_>) =
            earlier.indexes.0.iter().partition(|it| earlier.may_be_key(it));
        let first = possible.first().zip(was_possible.first());
        let is_kept = first.is_some_and(|(now, then)| now.name == then.name)
            && !others.into_iter().any(is_possible_now);
        possible.len() < 2
            || is_kept
            || earlier.columns.is_empty()
            || self.indexes.primary().is_some()
    }

    fn may_be_key(&self, index: &Index) -> bool {
        let column = |name| self.columns.get(self.position(name)?);
        index.is_unique
            && !index.is_hash()
            && index.columns().all(|name| column(name).is_some_and(|it| !it.is_nullable))
    }

    /// The most bytes that a part takes. Only strings and shapes are long enough to matter.
    fn key_bytes(&self, part: &IndexPart) -> Option<u64> {
        let column = self.columns.get(self.position(part.column.as_ref()?)?)?;
        let characters = match (part.prefix, &column.shape) {
            (_, Shape::Unknown) => return None,
            (Some(prefix), _) => prefix,
            (None, shape) if column.is_tiny_blob || *shape == Shape::Geometry => u64::MAX,
            (None, shape) => shape.string_size().unwrap_or_default(),
        };
        match characters.min(MAX_KEY_BYTES + 1) {
            characters if characters * 4 <= MAX_KEY_BYTES && column.charset.is_none() => {
                Some(characters)
            }
            characters if characters > MAX_KEY_BYTES => Some(characters),
            characters => Some(characters * u64::from(column.charset?.max_bytes())),
        }
    }
}

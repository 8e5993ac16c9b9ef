//! The two parts of a record that a converter writes.

/// A record's key or its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Key,
    Value,
}

impl Side {
    /// `key` or `value`.
    pub fn name(self) -> &'static str {
        if self == Self::Key { "key" } else { "value" }
    }
}

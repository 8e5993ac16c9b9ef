//! What rowcast needs of a registry's API.

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::error::SinkError;

/// A schema as a registry holds it.
pub(super) struct StoredSchema {
    pub text: String,
    /// The paths of the versions that it refers to.
    pub references: Vec<String>,
}

/// Wherever a method returns `None`, the registry has said that it has no such thing.
pub(super) trait Api: Send + Sync {
    /// The URL under which a person can use Confluent's API.
    fn confluent_url(&self) -> Option<String>;

    /// Fails unless a registry answers.
    fn check(&self) -> Result<(), SinkError>;

    fn subjects(&self) -> Result<Vec<String>, SinkError>;

    /// In any order. A subject that does not exist has none.
    fn version_numbers(&self, subject: &str) -> Result<Vec<u32>, SinkError>;

    /// With the id that records carry for it.
    fn version(&self, subject: &str, number: u32)
    -> Result<Option<(u32, StoredSchema)>, SinkError>;

    fn schema(&self, id: u32) -> Result<Option<StoredSchema>, SinkError>;

    /// `path` is one of [`StoredSchema::references`].
    fn referenced(&self, path: &str) -> Result<Option<StoredSchema>, SinkError>;

    /// Returns the schema's id, or `None` if the schema is incompatible with the subject.
    fn register(
        &self,
        subject: &str,
        schema: &str,
        normalizes: bool,
    ) -> Result<Option<u32>, SinkError>;

    /// Whether the subject would take the schema. It registers nothing.
    fn would_take(&self, subject: &str, schema: &str) -> Result<bool, SinkError>;
}

/// A name as a part of a path.
pub(super) fn escaped(name: &str) -> impl Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(name, ESCAPED)
}

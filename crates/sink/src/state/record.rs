//! What the records of all state topics have in common.

use rowcast_engine::state::json::{self, Unreadable};
use serde::de::DeserializeOwned;

use crate::error::SinkError;
use crate::kafka::Received;

/// The key of a record that has no value and is written only to learn its offset. A leader that was
/// just elected may report too early an end, but it never gives a write too early an offset.
pub(super) const BARRIER_KEY: &str = "barrier";

impl Received<'_> {
    /// The value of a record that a journal or a store wrote. A tombstone gives `None`.
    pub fn content<T: DeserializeOwned>(&self) -> Result<Option<T>, SinkError> {
        json::decode(self.value).map_err(|why| unreadable(self.topic, self.offset, why))
    }

    /// `None` if the record has no key, or a key that is not text as all of rowcast's keys are.
    pub(super) fn text_key(&self) -> Option<&str> {
        str::from_utf8(self.key?).ok()
    }
}

pub(super) fn unreadable(topic: &str, offset: i64, why: Unreadable) -> SinkError {
    let message = format!("the record at offset {offset} of {topic} {why}");
    match why {
        Unreadable::LaterVersion => SinkError::Refused(message),
        Unreadable::Damaged | Unreadable::Foreign => SinkError::UnreadableRecord(message),
    }
}

//! A row that a consumer holds, and the place of its record.

use super::envelope::Image;

/// Where a record is on its topic.
#[derive(Clone, Copy)]
pub struct Location {
    pub partition: usize,
    pub offset: i64,
}

/// A row that the topic has published and not deleted.
pub struct HeldRow<'a> {
    pub image: &'a Image,
    pub location: Location,
    /// The row's record says nothing of the time before this transaction.
    pub since: usize,
    /// Whether an `op=t` has withdrawn a key, which compaction keeps all the same.
    pub is_withdrawn: bool,
}

//! What a comparison of a topic with its table keeps of one record.

/// The digests of the rows in one record's value.
#[derive(Default)]
pub struct Entry<'a> {
    /// The digest of the old row, if the record has one.
    pub before: Option<u64>,
    /// The digest of the new row, or `None` if the record deletes the row.
    pub after: Option<u64>,
    /// The value's preamble, which names or holds its schema, and the bytes of its new row.
    /// It is `None` unless a later delete of the key can repeat them as its old row.
    pub last: Option<(&'a [u8], &'a [u8])>,
    /// Whether either row has a value in a column that the table's records no longer have.
    pub(super) has_other_columns: bool,
}

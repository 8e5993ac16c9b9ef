//! The settings that apply to one table and to each of its columns.

use rowcast_casting::Column;
use rowcast_casting::sql::Definition;

use crate::format::modes::InvalidDates;
use crate::value::mask::Mask;

/// The settings that apply to one column.
#[derive(Clone, Debug)]
pub struct ColumnRule {
    /// An excluded column of the key stays in the key.
    pub included: bool,
    pub as_bytes: bool,
    pub as_string: bool,
    /// For a TINYINT.
    pub as_boolean: bool,
    pub invalid_dates: InvalidDates,
    pub accepts_new_meaning: bool,
    pub mask: Option<Mask>,
    pub truncation: Option<usize>,
}

/// The settings that apply to one table.
pub struct TableRule<'a> {
    /// One for each column.
    pub columns: Vec<ColumnRule>,
    /// The columns of the records' key.
    pub key: Vec<usize>,
    /// The catalogue's, for a table that has no labels of its own.
    pub definitions: Option<&'a [Definition]>,
    /// Whether the field of a column, of the type so named, tells that type.
    pub shows_type: &'a dyn Fn(&Column, &str) -> bool,
}

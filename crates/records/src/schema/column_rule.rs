//! The settings that apply to one table and to each of its columns.

use rowcast_casting::Column;
use rowcast_casting::sql::Definition;

use super::history::FieldHistory;
use crate::format::modes::InvalidDates;
use crate::value::mask::Mask;

/// The settings that apply to one column.
#[derive(Clone, Debug)]
pub struct ColumnRule {
    /// Whether the column is in the records' values. An excluded column of the key stays in the
    /// key.
    pub included: bool,
    /// Whether a text column is published as its stored bytes.
    pub as_bytes: bool,
    /// Whether a binary column is published as UTF-8 text.
    pub as_string: bool,
    /// Whether a TINYINT is published as a boolean.
    pub as_boolean: bool,
    pub invalid_dates: InvalidDates,
    /// Whether the user allows a change of type that old readers would misread.
    pub accepts_new_meaning: bool,
    pub mask: Option<Mask>,
    /// The length to which values are truncated.
    pub truncation: Option<usize>,
}

/// The settings that apply to one table.
pub struct TableRule<'a> {
    /// One rule for each of the table's columns, in order.
    pub columns: Vec<ColumnRule>,
    /// The indexes of the columns of the records' key.
    pub key: Vec<usize>,
    /// The columns' definitions from the catalogue, for a `Table` that lacks its ENUM and SET
    /// labels.
    pub definitions: Option<&'a [Definition]>,
    /// The constant default of each column, as the catalogue prints it. The list may be empty.
    pub defaults: Vec<Option<&'a str>>,
    pub history: &'a FieldHistory,
    /// Whether the user allows the key to change.
    pub accepts_new_key: bool,
    /// Given a column and the name of its type, says whether the field's schema gets the
    /// `__debezium.source.column.*` parameters.
    pub shows_type: &'a dyn Fn(&Column, &str) -> bool,
}

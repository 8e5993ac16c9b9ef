//! The select list and the filter condition of a chunk or a scan.

use rowcast_casting::sql::stays_in_parentheses;
use rowcast_casting::{Column, ColumnMeta};
use rowcast_engine::mysql::{ReadRequest, SourceError, TableDescription, quoted};

/// The columns and the rows that a request reads from a table.
pub(super) struct Selection<'a> {
    pub description: &'a TableDescription,
    /// The positions of the columns to read, in order.
    wanted: Vec<usize>,
    pub condition: String,
    /// A virtual column and a filter are evaluated by the session that reads. They must mean what
    /// they mean to the application, so such a read runs in the application's time zone.
    pub is_in_local_time: bool,
}

impl<'a> Selection<'a> {
    pub fn new(
        description: &'a TableDescription,
        request: &ReadRequest,
    ) -> Result<Self, SourceError> {
        let table = &description.table;
        let is_wanted =
            |index: &usize| table.key.contains(index) || (request.columns)(table, *index);
        let wanted: Vec<_> = (0..table.columns.len()).filter(is_wanted).collect();
        description.require_grants(wanted.iter().copied())?;
        let has_virtual = description.virtual_columns.iter().any(|index| wanted.contains(index));
        Ok(Self {
            description,
            wanted,
            condition: condition(request.filter.as_deref())?,
            is_in_local_time: has_virtual || request.filter.is_some(),
        })
    }

    /// The select list, with NULL for each column that is not wanted. It names the columns, since
    /// `*` omits the invisible ones.
    pub fn columns(&self) -> String {
        let expression = |(index, column)| match self.wanted.binary_search(&index) {
            Ok(_) => exact_value(column, self.is_in_local_time),
            Err(_) => "NULL".into(),
        };
        Vec::from_iter(self.description.table.columns.iter().enumerate().map(expression)).join(", ")
    }
}

/// The expression that reads a column's value without loss.
///
/// A local time can stand for two moments, so outside UTC a TIMESTAMP is read in microseconds.
/// `UNIX_TIMESTAMP` takes a column's stored value, with no conversion.
pub(super) fn exact_value(column: &Column, is_in_local_time: bool) -> String {
    match (column.meta, quoted(&column.name)) {
        (ColumnMeta::Timestamp { .. }, name) if is_in_local_time => {
            format!("CAST(UNIX_TIMESTAMP({name}) * 1000000 AS SIGNED)")
        }
        (_, name) => name,
    }
}

/// A user's filter as a condition that can be joined to others with `AND`.
pub(super) fn condition(filter: Option<&str>) -> Result<String, SourceError> {
    match filter {
        None => Ok("TRUE".into()),
        Some(filter) if stays_in_parentheses(filter) => Ok(format!("({filter}\n)")),
        Some(_) => Err(SourceError::Rejected(
            "a filter must be one expression, with its quotes and parentheses closed and no ';' or '?'".into(),
        )),
    }
}

//! The delete record for a key that is on a topic and no longer in its table.
//!
//! The table cannot supply such a row, so the record repeats bytes from the key's last record.

use crate::template::node::Node;
use crate::template::record::RecordTemplate;
use crate::template::source::{Side, Source};

/// A row that is on a topic, and that its table no longer has.
pub struct StaleKey {
    /// `None` for a keyless row, which only its values name.
    pub key: Option<Vec<u8>>,
    /// The preamble and the row of the key's last record, from `Entry::last`.
    pub last: Option<(Vec<u8>, Vec<u8>)>,
}

/// Makes the template repeat an earlier record's key if it `has_key`, and drops the headers that
/// need a row.
pub(super) fn repeat_key(template: &mut RecordTemplate, has_key: bool) {
    template.key = has_key.then(|| Node::leaf("bytes", Source::Verbatim(Side::Key)));
    template.headers.retain(|(_, header)| header.cells().is_empty());
}

/// In a flattened envelope, an earlier record's bytes have its row in the place of the new row.
pub(super) fn has_both_rows_in_one_struct(value: &Option<Node>) -> bool {
    let row = value.as_ref().and_then(Node::find_row);
    row.is_some_and(|(_, row)| {
        row.fields().iter().any(|(_, it)| it.as_cell().is_some() && it.is_null)
    })
}

/// Makes a delete's value repeat an earlier record's columns in place of its own row. Without
/// `has_last_row` the row becomes null, or the whole value does if the row is not optional.
pub(super) fn replace_row(value: &mut Option<Node>, has_last_row: bool) {
    let is_flattened = has_both_rows_in_one_struct(value);
    let path = value.as_ref().and_then(Node::find_row).map(|(path, _)| path);
    let row = path.iter().flatten().fold(value.as_mut(), |node, name| node?.field_mut(name));
    let Some(row) = row.filter(|row| !row.cells().is_empty()) else { return };
    let is_optional = row.null_branch.is_some();
    match row.as_struct_mut() {
        Some(row) if has_last_row => {
            let end = row
                .fields
                .iter()
                .rposition(|(_, field)| field.is_column())
                .map_or(0, |last| last + 1);
            row.fields.splice(
                ..end,
                [(String::new(), Node::leaf("bytes", Source::Verbatim(Side::Value)))],
            );
        }
        Some(row) if is_flattened => {
            row.fields.iter_mut().for_each(|(_, field)| field.is_null |= field.is_column());
        }
        _ if is_optional => row.is_null = true,
        _ => *value = None,
    }
    if value.as_mut().is_some_and(|value| !blank_columns(value)) {
        *value = None;
    }
}

/// Makes null what a transform has copied from the row to elsewhere. Returns false if that is required.
fn blank_columns(node: &mut Node) -> bool {
    if node.cells().is_empty() {
        return true;
    }
    match node.as_struct_mut() {
        Some(record) => record.fields.iter_mut().all(|(_, field)| blank_columns(field)),
        None => {
            node.is_null = true;
            node.null_branch.is_some()
        }
    }
}

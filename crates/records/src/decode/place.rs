//! Where a table's row stands in its records' values, once the transforms have moved it.

use crate::schema::envelope::Kind;
use crate::schema::node::{Node, Source};
use crate::{Plan, Side, SinkError};

#[derive(Clone)]
pub(super) struct RowPlace {
    /// The names that lead to the struct of the new row.
    pub after: Vec<String>,
    /// The same for the old row, if it has a place of its own.
    pub before: Option<Vec<String>>,
    /// The fields that count.
    pub columns: Vec<String>,
    /// The fields that follow the columns in their struct.
    pub extras: Vec<String>,
    /// Where a deletion has its old row in the new one's place: a field, and its text then.
    pub deletion: Option<(String, String)>,
}

impl RowPlace {
    /// `None` if the values have no struct of columns.
    pub fn of(plan: &Plan) -> Result<Option<Self>, SinkError> {
        let created = plan.fitted(Side::Value)?.map(|(node, _)| node);
        let Some((after, row)) = created.as_ref().and_then(find_row) else { return Ok(None) };
        let deleted = plan.message(Kind::Delete)?.and_then(|message| message.value);
        let (before, old_row) = deleted.as_ref().and_then(find_row).unzip();
        let names = |is_column: bool| {
            let fields = row.fields().iter().filter(|(_, it)| it.as_cell().is_some() == is_column);
            fields.map(|(name, _)| name.clone()).collect()
        };
        let deletion = old_row.iter().flat_map(|old| old.fields()).find_map(|(name, field)| {
            let text = field
                .as_text()
                .filter(|&text| row.field(name).and_then(Node::as_text) != Some(text))?;
            Some((name.clone(), text.to_owned()))
        });
        let before = before.filter(|before| *before != after);
        Ok(Some(Self { after, before, columns: names(true), extras: names(false), deletion }))
    }
}

/// The first struct with columns that is not null, and the path to it.
fn find_row(node: &Node) -> Option<(Vec<String>, &Node)> {
    if node.is_null {
        return None;
    }
    if node.fields().iter().any(|(_, field)| field.as_cell().is_some()) {
        return Some((Vec::new(), node));
    }
    node.fields().iter().find_map(|(name, field)| {
        let (path, row) = find_row(field)?;
        Some(([vec![name.clone()], path].concat(), row))
    })
}

/// Puts an earlier record's columns in place of those of a deletion's row. Without `is_known`, the
/// row is null instead.
pub(crate) fn replace_row(value: &mut Option<Node>, is_known: bool) {
    let path = value.as_ref().and_then(find_row).map(|(path, _)| path);
    let row = path.iter().flatten().fold(value.as_mut(), |node, name| node?.field_mut(name));
    match row.filter(|row| !row.cells().is_empty()) {
        None => {}
        Some(row) if is_known && path.is_some() => {
            let Some(row) = row.as_struct_mut() else { return };
            row.fields.retain(|(_, field)| field.as_cell().is_none());
            row.fields
                .insert(0, (String::new(), Node::leaf("bytes", Source::Verbatim(Side::Value))));
        }
        Some(row) if row.null_branch.is_some() => row.is_null = true,
        Some(_) => *value = None,
    }
}

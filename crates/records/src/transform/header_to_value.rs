//! Debezium's `HeaderToValue`.

use super::header_from::HeaderFields;
use super::step::{Stop, add_field};
use crate::template::node::Node;
use crate::template::record::RecordTemplate;

pub(super) fn apply(settings: &HeaderFields, template: &mut RecordTemplate) -> Result<(), Stop> {
    let Some(value) = template.value.as_mut().filter(|node| !node.is_null) else { return Ok(()) };
    let field_of =
        |header: &str| settings.pairs.iter().find(|(_, it)| it == header).map(|(field, _)| field);
    for (header, node) in &template.headers {
        if let Some(path) = field_of(header) {
            insert(value, path, node.clone())?;
            value.null_branch = None;
        }
    }
    template.headers.retain(|(header, _)| !settings.moves || field_of(header).is_none());
    Ok(())
}

/// A struct on the path that does not exist is added too.
fn insert(node: &mut Node, path: &str, field: Node) -> Result<(), Stop> {
    let Some((name, rest)) = path.split_once('.') else { return add_field(node, path, field) };
    if node.field(name).is_none() {
        add_field(node, name, Node::structure(None, Vec::new()).optional())?;
    }
    node.field_mut(name).map_or(Ok(()), |inner| insert(inner, rest, field))
}

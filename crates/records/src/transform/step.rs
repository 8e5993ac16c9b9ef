//! What all transforms share: the ways in which one can stop, and its access to fields.

use crate::template::avro::base;
use crate::template::node::Node;
use crate::template::source::Source;

/// Why a template does not come out of the transforms.
pub(crate) enum Stop {
    /// Records of this kind are not published.
    Dropped,
    /// The topic depends on this text. Apply the transforms again with its value.
    RoutedBy(Source),
    Failed(String),
}

/// The values that [`Stop::RoutedBy`] has asked for, in the order of asking.
pub(super) type RoutingValues<'a> = std::slice::Iter<'a, Option<String>>;

pub(super) fn fail<T>(cause: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Failed(cause.into()))
}

pub(super) fn field(node: &Node, name: &str) -> Result<Node, Stop> {
    node.extract(name).ok_or_else(|| Stop::Failed(format!("it has no field {name}")))
}

/// The value of a text that chooses a topic. If it is not known yet, this stops to ask for it.
pub(super) fn routing_value(
    source: &Source,
    routing_values: &mut RoutingValues<'_>,
) -> Result<Option<String>, Stop> {
    routing_values.next().cloned().ok_or_else(|| Stop::RoutedBy(source.clone()))
}

/// The same for a column of the row.
pub(super) fn routing_text(
    row: &Node,
    name: &str,
    routing_values: &mut RoutingValues<'_>,
) -> Result<Option<String>, Stop> {
    match field(row, name)?.as_cell().filter(|cell| base(&cell.field.avro) == "string") {
        Some(cell) => routing_value(&Source::Cell(cell.clone()), routing_values),
        None => fail(format!("its field {name} is no text, so it cannot name a topic")),
    }
}

pub(super) fn add_field(node: &mut Node, name: &str, field: Node) -> Result<(), Stop> {
    if node.field(name).is_some() {
        return fail(format!("it would have two fields named {name}"));
    }
    match node.as_struct_mut() {
        Some(record) => record.fields.push((name.into(), field)),
        None => return fail("it is no struct"),
    }
    Ok(())
}

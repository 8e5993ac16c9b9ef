//! Connect's `Flatten`.

use std::sync::Arc;

use super::convert::{convert, fields_of, leaf_type};
use super::step::{Stop, add_field};
use crate::template::avro::base;
use crate::template::node::{Node, Shape};
use crate::template::source::{EventField, Source};
use crate::value::conversion::Conversion;

pub(super) fn apply(part: &mut Option<Node>, delimiter: &str) -> Result<(), Stop> {
    let Some(node) = part.as_mut().filter(|node| !node.is_null) else { return Ok(()) };
    let (nested, mut flat) = (node.clone(), Vec::new());
    fields_of(node)?.clear();
    collect(&nested, "", delimiter, &mut flat)?;
    node.null_branch = None;
    flat.into_iter().try_for_each(|(name, field)| add_field(node, &name, field))
}

/// Each field is optional if a struct around it is, and null if one is.
fn collect(
    node: &Node,
    path: &str,
    delimiter: &str,
    flat: &mut Vec<(String, Node)>,
) -> Result<(), Stop> {
    for (name, field) in spatial_parts(node)?.as_deref().unwrap_or(node.fields()) {
        let name = if path.is_empty() { name.clone() } else { format!("{path}{delimiter}{name}") };
        let mut field = Node { is_null: field.is_null || node.is_null, ..field.clone() };
        if node.null_branch.is_some() {
            field.null_branch.get_or_insert(field.default.is_some().into());
        }
        match &mut field.shape {
            Shape::Struct(_) => collect(&field, &name, delimiter, flat)?,
            Shape::Leaf(avro, _) if base(avro) == "record" => {
                collect(&field, &name, delimiter, flat)?
            }
            Shape::Leaf(_, Source::Event(EventField::Snapshot { has_default })) => {
                // `Flatten` reads each field with its default, whatever the converter would do.
                *has_default = true;
                flat.push((name, field));
            }
            _ => flat.push((name, field)),
        }
    }
    Ok(())
}

/// A Point or a Geometry is one value here, but a struct in Connect.
fn spatial_parts(node: &Node) -> Result<Option<Vec<(String, Node)>>, Stop> {
    let Shape::Leaf(avro, source) = &node.shape else { return Ok(None) };
    let declared = Node::parts_of(avro);
    let part = |(name, declared): &(String, Node)| {
        let shape = Shape::Leaf(Arc::clone(avro), source.clone());
        let mut part = Node { null_branch: declared.null_branch, ..Node::new(shape) };
        convert(
            &mut part,
            leaf_type(declared, name)?.clone(),
            vec![Conversion::Part(name.clone())],
        );
        Ok((name.clone(), part))
    };
    // Connect cannot flatten a map, and this one is always null.
    let is_kept = |(name, _): &&(String, Node)| name != "extensions";
    declared.map(|it| it.fields().iter().filter(is_kept).map(part).collect()).transpose()
}

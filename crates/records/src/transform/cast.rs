//! Connect's `Cast`.

use super::convert::{convert, fields_of, leaf_type, scalar_type};
use super::step::{Stop, fail};
use crate::template::avro::base;
use crate::template::node::Node;
use crate::value::conversion::{Conversion, Scalar};
use crate::value::java::Logical;

/// The setting of `Cast`.
pub enum Cast {
    /// The key or the value is a single value, which gets this type.
    Whole(Scalar),
    /// These fields, where a record has them.
    Fields(Vec<(String, Scalar)>),
}

impl Cast {
    pub(super) fn apply(&self, part: &mut Option<Node>) -> Result<(), Stop> {
        let Some(node) = part.as_mut().filter(|node| !node.is_null) else { return Ok(()) };
        match self {
            Self::Whole(scalar) => cast(node, "itself", *scalar),
            Self::Fields(casts) => fields_of(node)?.iter_mut().try_for_each(|(name, field)| {
                let wanted = casts.iter().rfind(|(listed, _)| listed == name);
                wanted.map_or(Ok(()), |(_, scalar)| cast(field, name, *scalar))
            }),
        }
    }
}

fn cast(node: &mut Node, name: &str, scalar: Scalar) -> Result<(), Stop> {
    let avro = leaf_type(node, name)?;
    let logical = Logical::of(avro);
    let is_binary = base(avro) == "bytes" && logical == Logical::None;
    if matches!(base(avro), "record" | "array") || is_binary && scalar != Scalar::Text {
        return fail(format!("its field {name} has a type that cannot be cast to {scalar}"));
    }
    convert(node, scalar_type(scalar), vec![Conversion::Cast(logical, scalar)]);
    Ok(())
}

//! Changes the type or the values of one field, for the transforms that do so.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::step::{Stop, fail};
use crate::template::field::Field;
use crate::template::node::{Node, Shape};
use crate::template::source::Source;
use crate::value::conversion::{Conversion, Scalar};

/// The Avro type of the field `name`, which must hold a single value.
pub(super) fn leaf_type<'n>(node: &'n Node, name: &str) -> Result<&'n Json, Stop> {
    match &node.shape {
        Shape::Leaf(avro, _) => Ok(avro),
        _ => fail(format!("its field {name} is no single value")),
    }
}

pub(super) fn scalar_type(scalar: Scalar) -> Json {
    match scalar {
        Scalar::Integer(64) => json!("long"),
        Scalar::Integer(32) => json!("int"),
        Scalar::Integer(_) => json!({"type": "int", "connect.type": scalar.to_string()}),
        Scalar::Float => json!("float"),
        Scalar::Double => json!("double"),
        Scalar::Boolean => json!("boolean"),
        Scalar::Text => json!("string"),
    }
}

/// Passes a leaf's values through `conversions`, after which they have the type `avro`. The leaf loses
/// its default, which is a value of its old type.
pub(super) fn convert(node: &mut Node, avro: Json, conversions: Vec<Conversion>) {
    let Shape::Leaf(own, source) = &mut node.shape else { return };
    *own = Arc::new(avro);
    match source {
        Source::Null => {}
        Source::Cell(cell) => {
            let mut field = Field { avro: own.clone(), default: None, ..Field::clone(&cell.field) };
            field.nullable |= node.null_branch.is_some();
            field.conversions.extend(conversions);
            cell.field = Arc::new(field);
        }
        Source::Converted(_, earlier) => earlier.extend(conversions),
        _ => *source = Source::Converted(source.clone().into(), conversions),
    }
    (node.default, node.null_branch) = (None, node.null_branch.map(|_| 0));
}

/// The fields of a key or a value, which must be a struct.
pub(super) fn fields_of(node: &mut Node) -> Result<&mut Vec<(String, Node)>, Stop> {
    node.as_struct_mut().map_or_else(|| fail("it is no struct"), |record| Ok(&mut record.fields))
}

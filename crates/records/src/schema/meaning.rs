//! Describes what a field's values mean to a reader. Only Avro has a registry to guard that, so
//! under the other converters the description is stored and compared. Its words must not change.

use serde_json::Value as Json;

use super::evolve::annotations;
use crate::format::{Converter, Side};
use crate::template::avro::base;

/// What one column of the records' values means to a reader.
pub struct Meaning {
    pub column: String,
    /// This text changes whenever a reader of the old values would misread the new ones or fail.
    pub text: String,
    /// Whether the user allows the meaning to change.
    pub may_change: bool,
    pub is_in_key: bool,
}

pub(crate) fn meaning(avro: &Json, converter: &Converter, side: Side) -> String {
    let prints_decimals = !matches!(converter, Converter::Json { has_numeric_decimals: false, .. });
    match (annotations(avro), base(avro), side) {
        // 1.50 and 1.5000 are the same value, but they are different keys.
        ((.., Some(_)), _, Side::Value) if prints_decimals => "number".into(),
        ((.., Some(scale)), ..) => format!("decimal with scale {scale}"),
        ((Some(name), ..), ..) => name.into(),
        ((_, Some(Json::String(logical)), _), ..) => logical.clone(),
        (_, "int" | "long", _) | (_, "float" | "double", Side::Value) => "number".into(),
        (_, other, _) => other.into(),
    }
}

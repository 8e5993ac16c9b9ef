//! What a field's values mean to a reader, under the converters that have no registry to guard that.
//!
//! The results are stored and compared, so their words are fixed.

use serde_json::Value as Json;

use super::evolve::annotations;
use crate::format::{Converter, Side};
use crate::template::avro::base;

/// A column of the records' values.
pub struct Meaning {
    pub column: String,
    /// It differs whenever a reader would misread new values by the old, or fail on them.
    pub text: String,
    pub may_change: bool,
    pub is_in_key: bool,
}

pub(crate) fn meaning(avro: &Json, converter: &Converter, side: Side) -> String {
    let prints_decimals = !matches!(converter, Converter::Json { has_numeric_decimals: false, .. });
    match (annotations(avro), base(avro), side) {
        // 1.50 and 1.5000 are one value, but two keys.
        ((.., Some(_)), _, Side::Value) if prints_decimals => "number".into(),
        ((.., Some(scale)), ..) => format!("decimal with scale {scale}"),
        ((Some(name), ..), ..) => name.into(),
        ((_, Some(Json::String(logical)), _), ..) => logical.clone(),
        (_, "int" | "long", _) | (_, "float" | "double", Side::Value) => "number".into(),
        (_, other, _) => other.into(),
    }
}

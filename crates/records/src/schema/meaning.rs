//! Describes what a field's values mean to a reader. Only Avro has a registry to guard that, so
//! under the other converters the description is stored and compared. Its words must not change.

use rowcast_casting::ColumnMeta;
use serde_json::Value as Json;

use super::evolve::annotations;
use crate::format::{Converter, Side};
use crate::template::avro::base;

const NUMBER: &str = "number";
const DECIMAL: &str = "decimal with scale ";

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
        ((.., Some(_)), _, Side::Value) if prints_decimals => NUMBER.into(),
        ((.., Some(scale)), ..) => format!("{DECIMAL}{scale}"),
        ((Some(name), ..), ..) => name.into(),
        ((_, Some(Json::String(logical)), _), ..) => logical.clone(),
        (_, "int" | "long", _) | (_, "float" | "double", Side::Value) => NUMBER.into(),
        (_, other, _) => other.into(),
    }
}

/// An SQL type that has this meaning, and that a column of the type `meta` may be able to keep.
pub(crate) fn type_with(meaning: &str, meta: ColumnMeta) -> Option<String> {
    let has_micros = meaning.to_lowercase().contains("micro");
    Some(match (meta, meaning.strip_prefix(DECIMAL)) {
        (ColumnMeta::Integer { .. }, None) if meaning == NUMBER => "bigint".into(),
        (ColumnMeta::Integer { .. }, Some("0")) => "bigint unsigned".into(),
        // The column itself says how many digits come before the point.
        (ColumnMeta::Decimal { .. }, Some(scale)) => format!("decimal({scale},{scale})"),
        (ColumnMeta::DateTime { .. }, _) if has_micros => "datetime(6)".into(),
        (ColumnMeta::Timestamp { .. }, _) if has_micros => "timestamp(6)".into(),
        _ => return None,
    })
}

//! What a field's values mean to a reader, under the converters that have no registry to guard that.
//!
//! The results are stored and compared, so their words are fixed.

use serde_json::Value as Json;

use super::avro::base;
use super::evolve::annotations;
use super::node::Cell;
use crate::schema::envelope::Kind;
use crate::{Converter, Plan, Side, SinkError};

/// A column of the records' values.
pub struct Meaning {
    pub column: String,
    /// It differs whenever a reader would misread new values by the old, or fail on them.
    pub text: String,
    pub may_change: bool,
    pub is_in_key: bool,
}

impl Plan {
    /// None with Avro, whose registry holds the earlier types.
    pub fn meanings(&self) -> Result<Vec<Meaning>, SinkError> {
        let converter = self.format().converter(Side::Value);
        if matches!(converter, Converter::Avro(_)) {
            return Ok(Vec::new());
        }
        let shown = self.shown_columns(Side::Value)?;
        let fields = self.layout.value.iter();
        let fields = fields.filter(|it| shown.as_ref().is_none_or(|all| all.contains(&it.index)));
        Ok(fields
            .map(|field| Meaning {
                column: field.column.name.clone(),
                text: meaning(&field.avro, converter, Side::Value),
                is_in_key: self.layout.key.iter().any(|it| it.index == field.index),
                may_change: field.accepts_new_meaning,
            })
            .collect())
    }

    /// All that decides a key's bytes, beside what its schema id tells.
    pub fn key_form(&self) -> Result<String, SinkError> {
        let converter = self.format().converter(Side::Key);
        let key = self.message(Kind::Create)?.and_then(|message| message.key);
        let form = |Cell { field, .. }: &Cell| match converter {
            Converter::Avro(_) => field.text_form(),
            _ => format!("{} {}", meaning(&field.avro, converter, Side::Key), field.text_form()),
        };
        Ok(key.iter().flat_map(|key| key.cells()).map(form).collect::<Vec<_>>().join(";"))
    }

    /// The index of each column on that side of a new row's record. `None` if rows choose their topics.
    fn shown_columns(&self, side: Side) -> Result<Option<Vec<usize>>, SinkError> {
        let Some(mut message) = self.message(Kind::Create)? else { return Ok(None) };
        let cells = message.side(side).iter().flat_map(|node| node.cells());
        Ok(Some(cells.map(|cell| cell.field.index).collect()))
    }
}

fn meaning(avro: &Json, converter: &Converter, side: Side) -> String {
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

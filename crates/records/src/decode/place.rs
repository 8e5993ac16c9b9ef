//! Finds where a table's row is in its records' values, once the transforms have moved it.

use serde_json::Value as Json;

use crate::encode::Plan;
use crate::error::RecordError;
use crate::format::Side;
use crate::schema::envelope::RecordKind;
use crate::template::node::{Node, Shape};

/// The place of the rows within a table's values.
#[derive(Clone)]
pub(super) struct RowPlace {
    /// The path to the struct of the new row.
    pub after: Vec<String>,
    /// The path to the struct of the old row, if that has a place of its own.
    pub before: Option<Vec<String>>,
    /// The names of the columns that go into a digest.
    pub columns: Vec<String>,
    /// The columns for which the present Avro schema has a default other than null.
    pub defaults: Vec<ColumnDefault>,
    /// The fields that a transform has added after the columns, in the same struct.
    pub extras: Vec<String>,
    /// If a delete has its old row in the new row's place: the field that marks a delete, and its
    /// text in a delete.
    pub deletion: Option<(String, String)>,
}

/// What a reader sees for a column, in a record that lacks it.
#[derive(Clone)]
pub(super) struct ColumnDefault {
    pub column: String,
    /// The column's Avro type.
    pub avro: Json,
    pub value: Json,
}

impl RowPlace {
    /// Returns `None` if the values have no struct of columns.
    pub fn of(plan: &Plan) -> Result<Option<Self>, RecordError> {
        let fitted = plan.fitted(Side::Value)?;
        let choice = fitted.as_ref().and_then(|fitted| fitted.choice.as_ref());
        // No reader knows the defaults of a schema that is not registered.
        let is_registered = choice.is_some_and(|choice| choice.id.get().is_some());
        let created = fitted.map(|fitted| fitted.node);
        let Some((after, row)) = created.as_ref().and_then(Node::find_row) else { return Ok(None) };
        let deleted = plan.template(RecordKind::Delete)?.and_then(|template| template.value);
        let (before, old_row) = deleted.as_ref().and_then(Node::find_row).unzip();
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
        let default = |(name, field): &(String, Node)| {
            let Shape::Leaf(avro, _) = &field.shape else { return None };
            let value = field.default.clone().filter(|_| is_registered)?;
            Some(ColumnDefault { column: name.clone(), avro: Json::clone(avro), value })
        };
        let defaults = row.fields().iter().filter_map(default).collect();
        Ok(Some(Self {
            after,
            before,
            columns: names(true),
            defaults,
            extras: names(false),
            deletion,
        }))
    }
}

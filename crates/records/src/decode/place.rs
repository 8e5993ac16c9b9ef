//! Finds where a table's row is in its records' values, once the transforms have moved it.

use serde_json::Value as Json;

use crate::encode::Plan;
use crate::error::RecordError;
use crate::format::{Converter, Side};
use crate::schema::envelope::RecordKind;
use crate::template::node::{Node, Shape};
use crate::value::avro;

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
    /// The fields that a transform has put beside the columns, in the same struct.
    pub extras: Vec<String>,
    /// How many of `extras` come before the first column, as the old row does in a flattened envelope.
    pub leading_extras: usize,
    /// If a delete has its old row in the new row's place: the field that marks a delete, and its
    /// value in a delete.
    pub deletion: Option<(String, Constant)>,
}

/// A constant, as the converters write it.
#[derive(Clone, PartialEq)]
pub(super) struct Constant {
    pub text: String,
    pub avro: Vec<u8>,
}

impl Constant {
    fn of(node: &Node) -> Option<Self> {
        let (source, mut avro) = (node.source().filter(|_| !node.is_null)?, Vec::new());
        source.read_constant(|datum| avro::field(&mut avro, datum, None))?;
        Some(Self { text: source.constant_text()?, avro })
    }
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
        let mut deleted = plan.template(RecordKind::Delete)?.and_then(|template| template.value);
        // The options can change the fields' names.
        if let (Some(deleted), Converter::Avro(options)) = (&mut deleted, &plan.format().value) {
            deleted.apply_avro_options(options);
        }
        let (before, old_row) = deleted.as_ref().and_then(Node::find_row).unzip();
        let names = |is_column: bool| {
            let fields = row.fields().iter().filter(|(_, it)| it.is_column() == is_column);
            fields.map(|(name, _)| name.clone()).collect()
        };
        let deletion = old_row.iter().flat_map(|old| old.fields()).find_map(|(name, field)| {
            let constant = Constant::of(field)?;
            (row.field(name).and_then(Constant::of).as_ref() != Some(&constant))
                .then(|| (name.clone(), constant))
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
            leading_extras: row.fields().iter().take_while(|(_, it)| !it.is_column()).count(),
            deletion,
        }))
    }
}

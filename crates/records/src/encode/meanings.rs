//! Describes a plan's keys and values in text that is stored, so that a later change is noticed.

use super::plan::Plan;
use crate::error::RecordError;
use crate::format::{Converter, Side};
use crate::schema::envelope::RecordKind;
use crate::schema::meaning::{Meaning, meaning};
use crate::template::field::Field;
use crate::template::node::Node;
use crate::template::source::{Cell, Source};

impl Plan {
    /// The meaning of each column in the records' values. With Avro, the registry holds the earlier
    /// types, so the list has only the columns whose own types a transform keeps out of the schema.
    pub fn meanings(&self) -> Result<Vec<Meaning>, RecordError> {
        let converter = self.format().converter(Side::Value);
        let is_avro = matches!(converter, Converter::Avro(_));
        if is_avro && self.format().transforms.is_empty() {
            return Ok(Vec::new());
        }
        let shown = self.published_columns(|field| !is_avro || field.is_retyped())?;
        let shown = shown.or(is_avro.then(Vec::new));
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

    /// Describes everything that decides a key's bytes and that its schema id does not show.
    pub fn key_form(&self) -> Result<String, RecordError> {
        let converter = self.format().converter(Side::Key);
        let key = self.template(RecordKind::Create)?.and_then(|template| template.key);
        let unconverted = |field: &Field| {
            let own =
                self.layout.key.iter().chain(&self.layout.value).find(|it| it.index == field.index);
            own.map(|own| meaning(&own.avro, converter, Side::Key)).unwrap_or_default()
        };
        let form = |Cell { field, .. }: &Cell| match converter {
            _ if field.is_retyped() => format!("{} {}", unconverted(field), field.text_form()),
            Converter::Avro(_) => field.text_form(),
            _ => format!("{} {}", meaning(&field.avro, converter, Side::Key), field.text_form()),
        };
        let columns = key.iter().flat_map(|key| key.cells()).map(form);
        let inserted =
            key.iter().flat_map(Node::fields).filter_map(|(_, field)| match field.source()? {
                source @ Source::Converted(..) => {
                    Some(format!("constant({})", source.constant_text()?))
                }
                _ => None,
            });
        let framing = self.format().stored_framing(Side::Key).filter(|_| key.is_some());
        Ok(Vec::from_iter(columns.chain(inserted).chain(framing)).join(";"))
    }

    /// The index of each wanted column in the value of a new row's record. Returns `None` if such records
    /// are dropped, or if their topic depends on the row.
    fn published_columns(
        &self,
        is_wanted: impl Fn(&Field) -> bool,
    ) -> Result<Option<Vec<usize>>, RecordError> {
        let Some(template) = self.template(RecordKind::Create)? else { return Ok(None) };
        let cells =
            template.value.iter().flat_map(Node::cells).filter(|cell| is_wanted(&cell.field));
        Ok(Some(cells.map(|cell| cell.field.index).collect()))
    }
}

//! Describes a plan's keys and values in text that is stored, so that a later change is noticed.

use super::plan::Plan;
use crate::error::RecordError;
use crate::format::{Converter, Side};
use crate::schema::envelope::RecordKind;
use crate::schema::meaning::{Meaning, meaning};
use crate::template::source::Cell;

impl Plan {
    /// The meaning of each column in the records' values. The list is empty with Avro, since the
    /// registry then holds the earlier types.
    pub fn meanings(&self) -> Result<Vec<Meaning>, RecordError> {
        let converter = self.format().converter(Side::Value);
        if matches!(converter, Converter::Avro(_)) {
            return Ok(Vec::new());
        }
        let shown = self.published_columns(Side::Value)?;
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
        let form = |Cell { field, .. }: &Cell| match converter {
            Converter::Avro(_) => field.text_form(),
            _ => format!("{} {}", meaning(&field.avro, converter, Side::Key), field.text_form()),
        };
        Ok(key.iter().flat_map(|key| key.cells()).map(form).collect::<Vec<_>>().join(";"))
    }

    /// The index of each column on that side of a new row's record. Returns `None` if such records
    /// are dropped, or if their topic depends on the row.
    fn published_columns(&self, side: Side) -> Result<Option<Vec<usize>>, RecordError> {
        let Some(mut template) = self.template(RecordKind::Create)? else { return Ok(None) };
        let cells = template.side(side).iter().flat_map(|node| node.cells());
        Ok(Some(cells.map(|cell| cell.field.index).collect()))
    }
}

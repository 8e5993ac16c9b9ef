//! The old row of a derived change, which only the row's last record can supply.

use crate::error::{RecordError, UnfitKind};
use crate::template::source::Cell;
use crate::value::datum::Datum;
use crate::value::form::Form;

/// A row as it was last published. Its values have been through the masks already.
pub struct PublishedRow<'a> {
    /// The values that can be repeated.
    pub(crate) columns: Vec<(Cell, Datum<'a>)>,
}

impl<'a> PublishedRow<'a> {
    /// The form in which the row has the cell's value, which a registered schema may have changed.
    pub(super) fn form_of(&self, cell: &Cell) -> Option<Form> {
        let is_same = |kept: &Cell| {
            kept.field.index == cell.field.index && kept.field.conversions == cell.field.conversions
        };
        self.columns.iter().find(|(kept, _)| is_same(kept)).map(|(kept, _)| kept.form)
    }

    #[cold]
    pub(super) fn datum(&self, cell: &Cell) -> Result<Datum<'a>, RecordError> {
        let values = self.columns.iter().filter(|(kept, _)| kept.field.index == cell.field.index);
        let fits = |(kept, datum): &&(Cell, Datum<'_>)| match datum {
            Datum::Null => cell.field.nullable && kept.field.conversions == cell.field.conversions,
            _ => kept.is_like(cell),
        };
        match values.clone().find(fits) {
            Some((_, datum)) => Ok(*datum),
            None => Err(UnfitKind::ValueOutOfRange
                .in_field(&cell.field, "the row's last record has no value that fits the field")),
        }
    }
}

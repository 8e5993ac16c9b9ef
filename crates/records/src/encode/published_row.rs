//! The old row of a derived change, which only the row's last record can supply.

use crate::error::{RecordError, UnfitKind};
use crate::template::source::Cell;
use crate::value::datum::Datum;
use crate::value::form::Form;

/// A row as it was last published. Its values have been through the masks already.
pub struct PublishedRow<'a> {
    /// The values that can be repeated, in the order of their columns.
    columns: Vec<(Cell, Datum<'a>)>,
}

impl<'a> PublishedRow<'a> {
    pub(crate) fn new(mut columns: Vec<(Cell, Datum<'a>)>) -> Self {
        columns.sort_by_key(|(cell, _)| cell.field.index);
        Self { columns }
    }

    /// A transform can put one column into several fields.
    fn values_of(&self, cell: &Cell) -> impl Iterator<Item = &(Cell, Datum<'a>)> {
        let first = self.columns.partition_point(|(kept, _)| kept.field.index < cell.field.index);
        let later = self.columns.iter().skip(first);
        let own = later.take_while(|(kept, _)| kept.field.index == cell.field.index);
        own.filter(|(kept, _)| kept.is_same_column(cell))
    }

    /// The form in which the row has the cell's value, which a registered schema may have changed.
    pub(super) fn form_of(&self, cell: &Cell) -> Option<Form> {
        self.values_of(cell).next().map(|(kept, _)| kept.form)
    }

    #[cold]
    pub(super) fn datum(&self, cell: &Cell) -> Result<Datum<'a>, RecordError> {
        let fits = |(kept, datum): &&(Cell, Datum<'_>)| match datum {
            Datum::Null => cell.field.nullable,
            _ => kept.form == cell.form,
        };
        match self.values_of(cell).find(fits) {
            Some((_, datum)) => Ok(*datum),
            None => Err(UnfitKind::ValueOutOfRange
                .in_field(&cell.field, "the row's last record has no value that fits the field")),
        }
    }
}

//! Where the values of a record come from.

use std::sync::Arc;

use super::field::Field;
use crate::value::conversion::{self, Conversion};
use crate::value::datum::Datum;
use crate::value::form::Form;
use crate::value::java_hash::{HashFunction, JavaType};
pub use crate::value::side::Side;
use crate::value::text;

/// Where one value of a record comes from.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    Null,
    Cell(Cell),
    Event(EventField),
    /// A constant.
    Text(String),
    /// The values of a source that is no column, after a transform. A column's field has its own list.
    Converted(Box<Source>, Vec<Conversion>),
    Compared(Arc<Comparison>),
    Partition(Arc<Partitioner>),
    /// The key or the row of an earlier record, in the bytes that the converter wrote then.
    Verbatim(Side),
}

/// The names of the fields that an update has changed, or of those that it has not.
#[derive(Debug)]
pub(crate) struct Comparison {
    /// Each field's name, with its old and its new cell.
    pub fields: Vec<(String, [Cell; 2])>,
    pub lists_changed: bool,
}

/// The partition that the hashes of some values choose. It is null if all of them are.
#[derive(Debug)]
pub(crate) struct Partitioner {
    pub values: Vec<(Source, JavaType)>,
    pub partitions: i32,
    pub function: HashFunction,
}

impl Source {
    /// Gives `read` the value, if it is the same in every record.
    pub fn read_constant<T>(&self, read: impl FnOnce(Datum<'_>) -> T) -> Option<T> {
        let (source, conversions) = match self {
            Self::Converted(source, conversions) => (&**source, conversions.as_slice()),
            _ => (self, &[][..]),
        };
        let datum = match source {
            Self::Null => Datum::Null,
            Self::Text(text) => Datum::Text(text.as_bytes()),
            _ => return None,
        };
        conversion::apply(conversions, datum, &mut Vec::new()).ok().map(read)
    }

    /// The value as `StringConverter` prints it, if it is the same in every record.
    pub fn constant_text(&self) -> Option<String> {
        let mut bytes = Vec::new();
        self.read_constant(|datum| text::plain(&mut bytes, datum))?;
        String::from_utf8(bytes).ok()
    }

    /// Whether a constant, a column, a time or a partition can be null.
    pub fn may_be_null(&self) -> bool {
        match self {
            Self::Cell(cell) => cell.field.nullable,
            Self::Converted(source, _) => source.may_be_null(),
            _ => matches!(self, Self::Null | Self::Partition(_)),
        }
    }

    /// The columns that the value is made from.
    pub fn cells(&self) -> Vec<&Cell> {
        match self {
            Self::Cell(cell) => vec![cell],
            Self::Converted(source, _) => source.cells(),
            Self::Compared(comparison) => {
                comparison.fields.iter().flat_map(|(_, cells)| cells).collect()
            }
            Self::Partition(partitioner) => {
                partitioner.values.iter().flat_map(|(it, _)| it.cells()).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Cell {
    /// Whether the two are the same column after the same transforms, in whatever form.
    pub fn is_same_column(&self, other: &Self) -> bool {
        self.field.index == other.field.index && self.field.conversions == other.field.conversions
    }

    /// Whether the two give the same value for one row.
    pub fn is_like(&self, other: &Self) -> bool {
        self.is_same_column(other) && self.form == other.form
    }
}

/// One column of a change's old or new row.
#[derive(Clone, Debug)]
pub(crate) struct Cell {
    pub image: Image,
    pub field: Arc<Field>,
    /// The field's own form, unless a registered schema or a transform asks for another.
    pub form: Form,
}

/// A change's old row or its new row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Image {
    Before,
    After,
}

/// A value that describes the event, and is not a column of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EventField {
    /// When the event happened on the server, in units of this many nanoseconds.
    Time(i64),
    /// When the connector read the event, in units of this many nanoseconds.
    Now(i64),
    /// The snapshot marker. Debezium leaves it null in a streamed record, and a converter may then
    /// write the default, `false`.
    Snapshot {
        has_default: bool,
    },
    ServerId,
    Gtid,
    /// The GTID, or else the place of the transaction's `BEGIN`.
    TransactionId,
    File,
    Position,
    Thread,
    Query,
    /// The row's index in its rows event.
    Row,
    /// The event's number among all the events of its transaction.
    TotalOrder,
    /// The event's number among its table's events in the transaction.
    TableOrder,
    /// The number 0, as the partition of a record that always goes to the first one.
    Zero,
    /// This variant and those after it are the parts of a metadata event.
    Database,
    Tables,
    Statement,
    ItemKind,
    ItemName,
    ItemCount,
}

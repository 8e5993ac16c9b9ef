//! Where the values of a record come from.

use std::sync::Arc;

use super::field::Field;
use crate::value::form::Form;

/// Where one value of a record comes from.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    Null,
    Cell(Cell),
    Event(EventField),
    /// A constant.
    Text(String),
    /// The key or the row of an earlier record, in the bytes that the converter wrote then.
    Verbatim(Side),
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

/// A record's key or its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Key,
    Value,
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

impl Side {
    /// `key` or `value`.
    pub fn name(self) -> &'static str {
        if self == Self::Key { "key" } else { "value" }
    }
}

//! The values in a record that describe its event, and are not columns of a row.

use super::source_info::{SnapshotMarker, SourceInfo};
use crate::template::source::EventField;
use crate::value::datum::Datum;

/// How many events a transaction has had so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventOrder {
    /// The events of all tables.
    pub total: i64,
    /// The events of the table that is being written.
    pub table: i64,
}

/// The content of a heartbeat, of a transaction's begin or end, or of a schema change.
#[derive(Default)]
pub struct MetadataEvent {
    /// The database that a schema change is in.
    pub database: String,
    /// The tables of a schema change, as its `source.table` shows them.
    pub tables: Option<String>,
    /// The DDL of a schema change.
    pub statement: String,
    pub items: Vec<MetadataItem>,
}

/// One table that a transaction or a schema change has changed.
pub struct MetadataItem {
    /// What a schema change did to the table, such as `ALTER`.
    pub kind: &'static str,
    pub name: String,
    /// How many events the table has in the transaction.
    pub count: i64,
}

/// Holds the value of every [`EventField`] for one record.
#[derive(Clone, Copy)]
pub(super) struct EventData<'a> {
    pub source: &'a SourceInfo,
    pub row: u32,
    pub order: EventOrder,
    pub metadata: Option<&'a MetadataEvent>,
    /// The item of `metadata` that is being written.
    pub item: Option<&'a MetadataItem>,
}

impl EventField {
    /// Whether the value is small, and stays the same for as long as the source's serial does.
    pub(super) fn is_shared(self) -> bool {
        matches!(
            self,
            Self::Time(_)
                | Self::Now(_)
                | Self::Snapshot { .. }
                | Self::ServerId
                | Self::Gtid
                | Self::TransactionId
                | Self::File
                | Self::Position
                | Self::Thread
        )
    }
}

impl<'a> EventData<'a> {
    pub fn new(source: &'a SourceInfo) -> Self {
        Self { source, row: 0, order: EventOrder::default(), metadata: None, item: None }
    }

    #[inline(always)]
    pub fn datum(&self, field: EventField) -> Datum<'a> {
        let Self { source, metadata, item, .. } = *self;
        let text =
            |text: Option<&'a str>| text.map_or(Datum::Null, |it| Datum::Text(it.as_bytes()));
        let number = |number: Option<i64>| number.map_or(Datum::Null, Datum::Long);
        match field {
            EventField::Time(1) => number(source.source_micros.checked_mul(1000)),
            EventField::Time(unit) => Datum::Long(source.source_micros / (unit / 1000)),
            EventField::Now(unit) => Datum::Long(source.now_nanos / unit),
            EventField::Snapshot { has_default } => match source.marker {
                Some(SnapshotMarker::False) if !has_default => Datum::Null,
                marker => text(Some(marker.map_or("", SnapshotMarker::as_str))),
            },
            EventField::ServerId => Datum::Long(source.server_id.into()),
            EventField::Gtid => text(source.has_gtid.then_some(source.transaction_id.as_str())),
            EventField::TransactionId => {
                text(Some(source.transaction_id.as_str()).filter(|id| !id.is_empty()))
            }
            EventField::File => text(Some(&source.file)),
            EventField::Position => Datum::Long(source.position as i64),
            EventField::Thread => number(source.thread.map(i64::from)),
            EventField::Query => text(source.query.as_deref()),
            EventField::Row => Datum::Long((self.row as i32).into()),
            EventField::TotalOrder => Datum::Long(self.order.total),
            EventField::TableOrder => Datum::Long(self.order.table),
            EventField::Zero => Datum::Long(0),
            EventField::Database => text(metadata.map(|it| it.database.as_str())),
            EventField::Tables => text(metadata.and_then(|it| it.tables.as_deref())),
            EventField::Statement => text(metadata.map(|it| it.statement.as_str())),
            EventField::ItemKind => text(item.map(|it| it.kind)),
            EventField::ItemName => text(item.map(|it| it.name.as_str())),
            EventField::ItemCount => number(item.map(|it| it.count)),
        }
    }
}

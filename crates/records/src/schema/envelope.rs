//! Builds the template that each kind of row change has before any transform: Debezium's envelope.

use std::sync::{Arc, LazyLock};

use serde_json::json;

use super::layout::Layout;
use crate::error::RecordError;
use crate::format::modes::MetadataKind;
use crate::format::{Format, Release};
use crate::template::builtin;
use crate::template::field::Field;
use crate::template::node::{Node, Shape};
use crate::template::record::RecordTemplate;
use crate::template::source::{EventField, Image, Source};

static SOURCE: LazyLock<Option<Node>> =
    LazyLock::new(|| Node::from_avro(builtin::SOURCE.as_ref()?));
static MARIADB_SOURCE: LazyLock<Option<Node>> = LazyLock::new(|| {
    Node::from_avro(&builtin::of_connector(builtin::SOURCE.as_ref()?, "mariadb")?)
});
static TRANSACTION: LazyLock<Option<Node>> =
    LazyLock::new(|| Node::from_avro(builtin::TRANSACTION.as_ref()?));

/// The kinds of record that a table's rows give. Each has a template of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecordKind {
    Create,
    /// A row that a snapshot has read.
    Read,
    /// Only the key of such a row. It is never published.
    KeyOfRead,
    Update,
    Delete,
    Tombstone,
    Truncate,
    /// An update that changes the key gives this record and the next two.
    KeyChangeDelete,
    KeyChangeTombstone,
    KeyChangeCreate,
    /// The delete of a key that a resync finds only on the topic, with the key's last row.
    StaleDelete,
    /// The same, if the last row cannot be repeated.
    StaleDeleteWithoutRow,
    /// The delete of a keyless row that a resync finds only on the topic.
    KeylessStaleDelete,
    StaleTombstone,
}

impl RecordKind {
    pub const COUNT: usize = Self::StaleTombstone as usize + 1;

    /// Whether the record counts as an event of its transaction. A tombstone does not.
    pub fn is_event(self) -> bool {
        self.operation().is_some()
    }

    pub fn is_for_stale_key(self) -> bool {
        matches!(
            self,
            Self::StaleDelete
                | Self::StaleDeleteWithoutRow
                | Self::KeylessStaleDelete
                | Self::StaleTombstone
        )
    }

    /// The envelope's `op`, or `None` for a tombstone.
    fn operation(self) -> Option<&'static str> {
        match self {
            Self::Create | Self::KeyChangeCreate => Some("c"),
            Self::Read | Self::KeyOfRead => Some("r"),
            Self::Update => Some("u"),
            Self::Delete
            | Self::KeyChangeDelete
            | Self::StaleDelete
            | Self::StaleDeleteWithoutRow
            | Self::KeylessStaleDelete => Some("d"),
            Self::Truncate => Some("t"),
            Self::Tombstone | Self::KeyChangeTombstone | Self::StaleTombstone => None,
        }
    }
}

pub(crate) fn template(
    kind: RecordKind,
    layout: &Layout,
    format: &Format,
) -> Result<RecordTemplate, RecordError> {
    let key = |image| row(layout, "Key", &layout.key, image);
    let operation = kind.operation();
    let image = if matches!(operation, None | Some("d")) { Image::Before } else { Image::After };
    let has_key = !layout.key.is_empty() && kind != RecordKind::Truncate;
    let value = operation
        .map(|operation| {
            envelope(kind, operation, layout, format).ok_or(RecordError::BROKEN_BUILTIN)
        })
        .transpose()?;
    let mut template = RecordTemplate::new(&layout.topic, has_key.then(|| key(image)), value);
    template.headers.extend(match kind {
        RecordKind::KeyChangeDelete | RecordKind::KeyChangeTombstone => {
            Some(("__debezium.newkey".into(), key(Image::After)))
        }
        RecordKind::KeyChangeCreate => Some(("__debezium.oldkey".into(), key(Image::Before))),
        _ => None,
    });
    template.headers.extend(context_headers(format));
    Ok(template)
}

pub(crate) fn context_headers(format: &Format) -> impl Iterator<Item = (String, Node)> {
    format.context_headers.iter().map(|(name, text)| (name.clone(), Node::text(text)))
}

/// A struct of these fields, from the old or the new row.
pub(crate) fn row(layout: &Layout, name: &str, fields: &[Arc<Field>], image: Image) -> Node {
    let fields = fields.iter().map(|field| (field.name.clone(), Node::cell(image, field)));
    Node::structure(Some(format!("{}.{name}", layout.namespace)), fields.collect())
}

/// Like `source` and `transaction`, this returns `None` only if a built-in schema is broken.
fn envelope(kind: RecordKind, operation: &str, layout: &Layout, format: &Format) -> Option<Node> {
    let image = |image, operations: &str| Node {
        is_null: !operations.contains(operation),
        ..row(layout, "Value", &layout.value, image).optional()
    };
    let text = |text: &str| Source::Text(text.into());
    let source = source(format, text(&layout.table.database), text(&layout.table.table))?;
    let now = |unit| Some(Node::leaf("long", Source::Event(EventField::Now(unit))).optional());
    let is_in_transaction = format.sends(MetadataKind::Begin)
        && !matches!(operation, "r" | "t")
        && !kind.is_for_stale_key();
    let (block, release) = (Some(transaction(format.release, is_in_transaction)?), format.release);
    let has_finer_times = release >= Release(2, 6);
    let fields = [
        ("before", Some(image(Image::Before, "ud"))),
        ("after", Some(image(Image::After, "cru"))),
        ("source", Some(source)),
        ("transaction", block.clone().filter(|_| release >= Release(2, 7))),
        ("op", Some(Node::text(operation))),
        ("ts_ms", now(1_000_000)),
        ("ts_us", now(1000).filter(|_| has_finer_times)),
        ("ts_ns", now(1).filter(|_| has_finer_times)),
        ("transaction", block.filter(|_| release < Release(2, 7))),
    ];
    let fields = fields.into_iter().filter_map(|(name, node)| Some((name.to_owned(), node?)));
    let mut node =
        Node::structure(Some(format!("{}.Envelope", layout.namespace)), fields.collect());
    if let Some(envelope) = node.as_struct_mut().filter(|_| release >= Release(2, 0)) {
        envelope.version = Some(if has_finer_times { 2 } else { 1 });
    }
    Some(node)
}

/// The `source` block, as the configured release of Debezium has it.
pub(crate) fn source(format: &Format, database: Source, table: Source) -> Option<Node> {
    let mut node =
        Option::clone(if format.connector == "mariadb" { &MARIADB_SOURCE } else { &SOURCE })?;
    let (text, event_field) = (|text: &str| Source::Text(text.into()), Source::Event);
    node.fill(&[
        ("version", text(env!("CARGO_PKG_VERSION"))),
        ("connector", text(format.connector)),
        ("name", text(&format.topic_prefix)),
        ("ts_ms", event_field(EventField::Time(1_000_000))),
        ("snapshot", event_field(EventField::Snapshot { has_default: format.fills_defaults })),
        ("db", database),
        ("ts_us", event_field(EventField::Time(1000))),
        ("ts_ns", event_field(EventField::Time(1))),
        ("table", table),
        ("server_id", event_field(EventField::ServerId)),
        ("gtid", event_field(EventField::Gtid)),
        ("file", event_field(EventField::File)),
        ("pos", event_field(EventField::Position)),
        ("row", event_field(EventField::Row)),
        ("thread", event_field(EventField::Thread)),
        ("query", event_field(EventField::Query)),
    ])?;
    if format.release < Release(3, 0)
        && let Shape::Leaf(avro, _) = &mut node.field_mut("snapshot")?.shape
    {
        *Arc::make_mut(avro).pointer_mut("/connect.parameters/allowed")? =
            json!("true,last,false,incremental");
    }
    let source = node.as_struct_mut()?;
    source.version.take_if(|_| format.release <= Release(3, 0));
    let is_finer = |name: &str| name == "ts_us" || name == "ts_ns";
    source.fields.retain(|(name, _)| format.release >= Release(2, 6) || !is_finer(name));
    Some(node)
}

/// The `transaction` block, which is null unless `is_present`.
fn transaction(release: Release, is_present: bool) -> Option<Node> {
    let mut node = TRANSACTION.clone()?.optional();
    if is_present {
        node.fill(&[
            ("id", Source::Event(EventField::TransactionId)),
            ("total_order", Source::Event(EventField::TotalOrder)),
            ("data_collection_order", Source::Event(EventField::TableOrder)),
        ])?;
    }
    if release < Release(2, 0) {
        let block = node.as_struct_mut()?;
        (block.name, block.version) = (None, None);
    }
    Some(node)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fixed_schemas_are_connect_schemas() {
        for node in [&SOURCE, &MARIADB_SOURCE, &TRANSACTION] {
            apache_avro::Schema::parse(Option::as_ref(node).unwrap().to_avro()).unwrap();
        }
    }
}

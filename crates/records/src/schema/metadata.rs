//! Builds the templates of heartbeats, transaction markers and schema changes.

use super::envelope::{context_headers, source};
use crate::format::modes::MetadataKind;
use crate::format::{Format, Release};
use crate::template::builtin;
use crate::template::node::Node;
use crate::template::record::RecordTemplate;
use crate::template::source::{EventField, Source};

/// Returns `None` only if a built-in schema is broken.
pub(crate) fn template(kind: MetadataKind, topic: &str, format: &Format) -> Option<RecordTemplate> {
    let (text, event_field) = (|text: &str| Source::Text(text.into()), Source::Event);
    let (now, time) =
        (event_field(EventField::Now(1_000_000)), event_field(EventField::Time(1_000_000)));
    let schema_change_key = format!("{}.SchemaChangeKey", format.connector);
    let (schema, key, sources) = match kind {
        MetadataKind::Heartbeat => (
            &builtin::HEARTBEAT,
            ("common.ServerNameKey", "serverName", text(&format.topic_prefix)),
            vec![("ts_ms", now)],
        ),
        MetadataKind::Begin | MetadataKind::End => {
            let mut sources = vec![("id", event_field(EventField::TransactionId)), ("ts_ms", time)];
            sources.extend(match kind {
                MetadataKind::Begin => vec![("status", text("BEGIN"))],
                _ => vec![
                    ("status", text("END")),
                    ("event_count", event_field(EventField::TotalOrder)),
                    ("data_collections.data_collection", event_field(EventField::ItemName)),
                    ("data_collections.event_count", event_field(EventField::ItemCount)),
                ],
            });
            let key =
                ("common.TransactionMetadataKey", "id", event_field(EventField::TransactionId));
            (&builtin::TRANSACTION_METADATA, key, sources)
        }
        MetadataKind::SchemaChange => (
            &builtin::SCHEMA_CHANGE,
            (&*schema_change_key, "databaseName", event_field(EventField::Database)),
            vec![
                ("ts_ms", now),
                ("databaseName", event_field(EventField::Database)),
                ("ddl", event_field(EventField::Statement)),
                ("tableChanges.type", event_field(EventField::ItemKind)),
                ("tableChanges.id", event_field(EventField::ItemName)),
            ],
        ),
    };
    let (key_name, key_field, key_source) = key;
    let key_fields = vec![(key_field.into(), Node::leaf("string", key_source))];
    let mut key = Node::structure(Some(format!("io.debezium.connector.{key_name}")), key_fields);
    key.as_struct_mut()?.version = Some(1);
    let mut value =
        Node::from_avro(&builtin::of_connector(Option::as_ref(schema)?, format.connector)?)?;
    value.fill(&sources)?;
    if kind == MetadataKind::SchemaChange {
        let source =
            source(format, event_field(EventField::Database), event_field(EventField::Tables))?;
        value.as_struct_mut()?.fields.insert(0, ("source".into(), source));
    }
    if format.release < Release(2, 0) {
        (key.as_struct_mut()?.version, value.as_struct_mut()?.version) = (None, None);
    }
    let mut template = RecordTemplate::new(topic, Some(key), Some(value));
    if matches!(kind, MetadataKind::Heartbeat | MetadataKind::SchemaChange) {
        template.partition = Some(event_field(EventField::Zero));
    }
    if kind == MetadataKind::SchemaChange {
        template.headers.extend(context_headers(format));
    }
    Some(template)
}

//! The records that are no row changes: heartbeats, transactions' ends and schema changes.

use super::envelope::{context_headers, source};
use super::fixed;
use super::node::{Message, Node, Source};
use crate::record::Fact;
use crate::{Format, Release};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeKind {
    Heartbeat,
    Begin,
    End,
    SchemaChange,
}

pub(crate) fn message(kind: NoticeKind, topic: &str, format: &Format) -> Option<Message> {
    let (text, fact) = (|text: &str| Source::Text(text.into()), Source::Fact);
    let (now, time) = (fact(Fact::Now(1_000_000)), fact(Fact::Time(1_000_000)));
    let (schema, key, sources) = match kind {
        NoticeKind::Heartbeat => (
            fixed!("heartbeat.avsc"),
            ("common.ServerNameKey", "serverName", text(&format.topic_prefix)),
            vec![("ts_ms", now)],
        ),
        NoticeKind::Begin | NoticeKind::End => {
            let mut sources = vec![("id", fact(Fact::Gtid)), ("ts_ms", time)];
            sources.extend(match kind {
                NoticeKind::Begin => vec![("status", text("BEGIN"))],
                _ => vec![
                    ("status", text("END")),
                    ("event_count", fact(Fact::TotalOrder)),
                    ("data_collections.data_collection", fact(Fact::ItemName)),
                    ("data_collections.event_count", fact(Fact::ItemCount)),
                ],
            });
            let key = ("common.TransactionMetadataKey", "id", fact(Fact::Gtid));
            (fixed!("transaction-metadata.avsc"), key, sources)
        }
        NoticeKind::SchemaChange => (
            fixed!("schema-change.avsc"),
            ("mysql.SchemaChangeKey", "databaseName", fact(Fact::Database)),
            vec![
                ("ts_ms", now),
                ("databaseName", fact(Fact::Database)),
                ("ddl", fact(Fact::Statement)),
                ("tableChanges.type", fact(Fact::ItemKind)),
                ("tableChanges.id", fact(Fact::ItemName)),
            ],
        ),
    };
    let (key_name, key_field, key_source) = key;
    let key_fields = vec![(key_field.into(), Node::leaf("string", key_source))];
    let mut key = Node::structure(Some(format!("io.debezium.connector.{key_name}")), key_fields);
    key.as_struct_mut()?.version = Some(1);
    let mut value = Node::from_avro(&schema)?;
    value.fill(&sources);
    if kind == NoticeKind::SchemaChange {
        let source = source(format, fact(Fact::Database), fact(Fact::Tables))?;
        value.as_struct_mut()?.fields.insert(0, ("source".into(), source));
    }
    if format.release < Release(2, 0) {
        (key.as_struct_mut()?.version, value.as_struct_mut()?.version) = (None, None);
    }
    let mut message = Message::new(topic, Some(key), Some(value));
    if matches!(kind, NoticeKind::Heartbeat | NoticeKind::SchemaChange) {
        message.partition = Some(fact(Fact::Zero));
    }
    if kind == NoticeKind::SchemaChange {
        message.headers.extend(context_headers(format));
    }
    Some(message)
}

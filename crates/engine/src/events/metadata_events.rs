//! The records that are not row changes: the begin and end of transactions, schema changes and heartbeats.

use rowcast_casting::sql::{Ddl, Subject};
use rowcast_casting::{Origin, TableName, Transaction};
use rowcast_records::encode::{
    MetadataEncoder, MetadataEvent, MetadataItem, SnapshotMarker, SourceInfo,
};
use rowcast_records::schema::MetadataKind;

use crate::failure::Failure;
use crate::io::Io;
use crate::settings::Rules;
use crate::writer::Writer;

pub(super) struct MetadataEvents<'a> {
    io: &'a Io,
    rules: &'a Rules,
    encoder: MetadataEncoder,
    source: SourceInfo,
    publishes_transactions: bool,
    /// Whether the open transaction's begin has been written.
    has_begun: bool,
    /// Whether the open transaction has had a statement.
    has_statement: bool,
}

impl<'a> MetadataEvents<'a> {
    pub fn new(io: &'a Io, rules: &'a Rules) -> Result<Self, Failure> {
        Ok(Self {
            io,
            rules,
            encoder: MetadataEncoder::new(&rules.format)?,
            source: SourceInfo::default(),
            publishes_transactions: rules.format.sends(MetadataKind::Begin),
            has_begun: false,
            has_statement: false,
        })
    }

    #[inline]
    pub fn publishes_transactions(&self) -> bool {
        self.publishes_transactions
    }

    pub async fn heartbeat(&mut self, writer: &mut Writer<'_>) -> Result<(), Failure> {
        self.source.set_snapshot("", 0, SnapshotMarker::False, self.io.system_time());
        self.write(MetadataKind::Heartbeat, &MetadataEvent::default(), writer).await
    }

    /// Writes the transaction's begin, unless that has been written before, also by an earlier session.
    pub async fn begin(
        &mut self,
        transaction: &Transaction,
        file: &str,
        writer: &mut Writer<'_>,
    ) -> Result<(), Failure> {
        if std::mem::replace(&mut self.has_begun, true) {
            return Ok(());
        }
        self.source.set_transaction(transaction, file, 0, self.io.system_time());
        if writer.committer.position().is_split(transaction) {
            return Ok(());
        }
        self.write(MetadataKind::Begin, &MetadataEvent::default(), writer).await
    }

    /// As in Debezium, DDL alone is not a transaction.
    pub async fn end(
        &mut self,
        transaction: &Transaction,
        file: &str,
        writer: &mut Writer<'_>,
    ) -> Result<(), Failure> {
        if std::mem::take(&mut self.has_statement) && !self.has_begun {
            return Ok(());
        }
        self.begin(transaction, file, writer).await?;
        self.has_begun = false;
        let items = writer.committer.changed_tables().iter().filter_map(|table| {
            let count = table.runtime.borrow().events;
            (count > 0).then(|| MetadataItem {
                kind: "",
                name: table.plan.table().to_string(),
                count,
            })
        });
        let event = MetadataEvent { items: items.collect(), ..MetadataEvent::default() };
        self.write(MetadataKind::End, &event, writer).await
    }

    pub async fn statement(
        &mut self,
        ddl: Option<&Ddl>,
        origin: &Origin<'_>,
        writer: &mut Writer<'_>,
    ) -> Result<(), Failure> {
        self.has_statement = true;
        let Some(Ddl { text, subjects }) = ddl else { return Ok(()) };
        self.source.set_statement(origin, self.io.system_time());
        for subject in subjects {
            if self.rules.publishes_schema_change(subject, |it| writer.tables.has_captured_in(it)) {
                self.write(MetadataKind::SchemaChange, &schema_change(subject, text), writer)
                    .await?;
            }
        }
        Ok(())
    }

    async fn write(
        &self,
        kind: MetadataKind,
        event: &MetadataEvent,
        writer: &mut Writer<'_>,
    ) -> Result<(), Failure> {
        writer.encode(&self.source, |context| self.encoder.write(kind, context, event)).await
    }
}

fn schema_change(subject: &Subject, text: &str) -> MetadataEvent {
    let quoted = |name: &TableName, quote: &str| {
        let parts = [&name.database, &name.table].map(|it| it.replace(quote, &quote.repeat(2)));
        parts.map(|it| format!("{quote}{it}{quote}")).join(".")
    };
    let (kind, name, statement) = match subject {
        Subject::Database(database) | Subject::Index { session_database: database, .. } => {
            let tables = matches!(subject, Subject::Index { .. }).then(String::new);
            return MetadataEvent {
                database: database.clone(),
                tables,
                statement: text.into(),
                items: Vec::new(),
            };
        }
        Subject::Created(name) => ("CREATE", name, text.into()),
        Subject::Altered(name) | Subject::Renamed { to: name, .. } => ("ALTER", name, text.into()),
        // One statement can drop several tables, and each gets a record of its own.
        Subject::Dropped(name) => {
            let guard = if text.starts_with("DROP TABLE IF EXISTS") { "IF EXISTS " } else { "" };
            ("DROP", name, format!("DROP TABLE {guard}{}", quoted(name, "`")))
        }
    };
    let items = vec![MetadataItem { kind, name: quoted(name, "\""), count: 0 }];
    MetadataEvent {
        database: name.database.clone(),
        tables: Some(name.table.clone()),
        statement,
        items,
    }
}

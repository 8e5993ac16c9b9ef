//! What is kept while the binlog's events are handled.

use std::collections::BTreeMap;
use std::time::Instant;

use rowcast_casting::TableName;
use rowcast_decoder::Flavor;
use rowcast_records::encode::SourceInfo;

use super::metadata_events::MetadataEvents;
use super::statement_format::StatementWrites;
use crate::cascades::{ParentColumns, Parents};
use crate::catalogue;
use crate::definitions::{Resolver, Survey};
use crate::failure::Failure;
use crate::io::{Connection, Io};
use crate::mysql::{LogPosition, ServerState};
use crate::settings::EngineSettings;
use crate::signals::Command;
use crate::table_runtime::BoundTable;
use crate::writer::Writer;

pub(crate) struct EventHandler<'a> {
    pub(super) io: &'a Io,
    pub(super) settings: &'a EngineSettings,
    pub(super) writer: Writer<'a>,
    pub(super) parents: Parents<'a>,
    /// For the rare questions that the binlog does not answer.
    pub(super) metadata_connection: &'a Connection,
    pub(super) metadata_events: MetadataEvents<'a>,
    pub(super) statement_writes: StatementWrites<'a>,
    pub(super) definitions: DefinitionWork<'a>,
    /// The binlog file that is being read.
    pub(super) file: String,
    /// Whether the server ignores the letter case of tables' names.
    pub(super) folds_names: bool,
    pub(super) source: SourceInfo,
    pub(super) transaction: OpenTransaction,
    pub(super) noticed: Noticed,
}

/// One definition of a table whose changes the stream reads.
pub(crate) struct StreamedTable {
    /// `None` if the table is only read because it is a parent.
    pub(super) captured: Option<BoundTable>,
    pub(super) parent: Option<ParentColumns>,
}

/// What is under way to know the tables' definitions.
pub(super) struct DefinitionWork<'a> {
    pub resolver: Resolver<'a>,
    pub server_uuid: String,
    pub flavor: Flavor,
    /// When the resolver last had to ask the server.
    pub last_asked: Option<Instant>,
    /// Whether the table that is planned next has come from the resolver, and not from a full table map.
    pub has_just_described: bool,
    /// The tables whose rows cannot be described, each with the place up to which that is so.
    pub passing_over: BTreeMap<TableName, LogPosition>,
    pub survey: Option<Survey>,
    pub is_before_first_survey: bool,
    /// Whether a table may have lost its definition, or come without one, since the last survey.
    pub may_lack_some: bool,
}

/// What is known of the open source transaction.
#[derive(Default)]
pub(super) struct OpenTransaction {
    /// How many events it has had, as its metadata counts them.
    pub events: i64,
    /// Its signals, which take effect once it is whole.
    pub commands: Vec<Command>,
    /// The XA transaction that it ends, if the stream never saw that one prepared.
    pub older_xid: Option<String>,
    /// Whether the filters leave out the server where it began.
    pub is_filtered_out: bool,
}

/// What the events have shown that the session acts on between transactions.
#[derive(Default)]
pub(super) struct Noticed {
    /// Whether a grant may have shown the account more tables.
    pub new_grants: bool,
    /// Whether the last event was the server's heartbeat.
    pub heartbeat: bool,
}

impl<'a> EventHandler<'a> {
    pub async fn new(
        io: &'a Io,
        settings: &'a EngineSettings,
        writer: Writer<'a>,
        parents: Parents<'a>,
        metadata_connection: &'a Connection,
        server: &ServerState,
    ) -> Result<Self, Failure> {
        Ok(Self {
            io,
            settings,
            metadata_events: MetadataEvents::new(io, &settings.rules)?,
            statement_writes: StatementWrites::resume(metadata_connection, &writer.tables).await?,
            writer,
            parents,
            metadata_connection,
            definitions: DefinitionWork {
                resolver: Resolver::new(io, settings, metadata_connection, server),
                server_uuid: server.uuid.clone(),
                flavor: server.kind.flavor,
                last_asked: None,
                has_just_described: false,
                passing_over: BTreeMap::new(),
                survey: None,
                is_before_first_survey: true,
                may_lack_some: false,
            },
            file: String::new(),
            folds_names: server.folds_names,
            source: SourceInfo::default(),
            transaction: OpenTransaction::default(),
            noticed: Noticed::default(),
        })
    }

    pub fn writer(&mut self) -> &mut Writer<'a> {
        &mut self.writer
    }

    pub fn writer_and_parents(&mut self) -> (&mut Writer<'a>, &mut Parents<'a>) {
        (&mut self.writer, &mut self.parents)
    }

    /// Whether the last event was the server's heartbeat. It says so only once for each.
    pub fn take_server_heartbeat(&mut self) -> bool {
        std::mem::take(&mut self.noticed.heartbeat)
    }

    /// Buffers a record for the heartbeat topic.
    pub async fn write_heartbeat(&mut self) -> Result<(), Failure> {
        self.metadata_events.heartbeat(&mut self.writer).await
    }

    /// Does one piece of the work that waits for the end of a source transaction, and says whether
    /// there was any. A boundary must then follow.
    pub async fn run_deferred(&mut self, reached: LogPosition) -> Result<bool, Failure> {
        if std::mem::take(&mut self.noticed.new_grants) {
            // Only a new connection has all of the account's new privileges.
            let mysql = Connection::new(self.io);
            let tables = catalogue::captured_tables(&mysql, &self.settings.rules).await?;
            tables.iter().for_each(|name| self.writer.tables.discover(name));
            self.definitions.may_lack_some = true;
            return Ok(true);
        }
        if self.learn_definitions(reached).await? {
            return Ok(true);
        }
        let Writer { committer, tables, .. } = &mut self.writer;
        Ok(self.statement_writes.confirm(committer.position(), tables))
    }
}

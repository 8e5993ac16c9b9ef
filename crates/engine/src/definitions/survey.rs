//! Learns from the catalogue the definitions that are not stored yet, with no second dump.
//!
//! The catalogue shows the present. What it shows of a table holds for the stream once the stream
//! has reached that time, unless a statement has named the table on the way there.

use std::collections::BTreeMap;

use rowcast_casting::sql::SchemaChange;
use rowcast_casting::{Charset, TableDefinition, TableName};

use super::store::DefinitionStore;
use crate::io::Connection;
use crate::mysql::{Listed, ServerState, SourceError};
use crate::request::MysqlRequest;

pub(crate) struct Survey {
    tables: BTreeMap<TableName, TableDefinition>,
    charsets: BTreeMap<String, Charset>,
    /// The server right after the catalogue was read.
    pub server: ServerState,
}

impl Survey {
    /// The server must show all that the stream has passed.
    pub async fn read(
        mysql: &Connection,
        names: Vec<TableName>,
        wants_database: impl Fn(&str) -> bool,
        store: &DefinitionStore,
    ) -> Result<Self, SourceError> {
        let keys = Vec::from_iter(names.iter().map(|name| store.key(name)));
        let listed = mysql.ask(|reply| MysqlRequest::Definitions(names, reply)).await?;
        let table =
            |(name, listed)| if let Listed::Table(it) = listed { Some((name, it)) } else { None };
        let charsets = mysql.ask(MysqlRequest::DatabaseCharsets).await?.into_iter();
        let charsets =
            charsets.filter(|(name, _)| wants_database(name) && !store.has_charset(name));
        Ok(Self {
            tables: keys.into_iter().zip(listed).filter_map(table).collect(),
            charsets: charsets
                .map(|(name, charset)| (store.database_key(&name), charset))
                .collect(),
            server: mysql.ask(MysqlRequest::State).await?,
        })
    }

    /// The stream has come to this change. Says whether that has cost a table its definition.
    pub fn forget(&mut self, change: &SchemaChange) -> bool {
        use SchemaChange::*;
        let count = self.tables.len();
        match change {
            CreateTable { table, .. } | AlterTable { table, .. } | DropTable(table) => {
                self.tables.remove(table);
            }
            RenameTable { from, to } => self.tables.retain(|name, _| name != from && name != to),
            CreateDatabase { name, .. } | AlterDatabase { name, .. } | DropDatabase(name) => {
                self.charsets.remove(name);
                self.tables.retain(|table, _| {
                    table.database != *name || !matches!(change, DropDatabase(_))
                });
            }
        }
        self.tables.len() < count
    }

    /// The stream has reached the catalogue's time.
    pub fn adopt(self, store: &mut DefinitionStore) {
        for (name, definition) in self.tables {
            if store.get(&name).is_none() {
                store.set(&name, Some(definition));
            }
        }
        self.charsets.into_iter().for_each(|(name, charset)| store.set_charset(&name, charset));
    }
}

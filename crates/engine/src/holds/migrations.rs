//! Carries out the requests of `rowcast migrate` that no halt brings about.
//!
//! The stream may still have rows from before the change that the request is for, and those belong on
//! the old topic. So a table moves at its first change that halts, or else once the stream has reached
//! the time of the request.

use std::collections::BTreeMap;

use rowcast_casting::TableName;

use super::scheduler::HeldTables;
use crate::commit::Occasion;
use crate::failure::Failure;
use crate::io::Connection;
use crate::mysql::{LogPosition, SourceError};
use crate::request::MysqlRequest;
use crate::writer::Writer;

pub(crate) struct Migrations<'a> {
    mysql: &'a Connection,
    /// Where the binlog ended when each request was first seen.
    waiting: BTreeMap<TableName, LogPosition>,
}

impl<'a> Migrations<'a> {
    pub fn new(mysql: &'a Connection) -> Self {
        Self { mysql, waiting: BTreeMap::new() }
    }

    pub fn are_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Call it between transactions, with the place that the stream has `reached`.
    pub async fn advance(
        &mut self,
        writer: &mut Writer<'_>,
        held: &mut HeldTables<'_>,
        reached: LogPosition,
    ) -> Result<(), Failure> {
        for name in writer.tables.take_new_migrations() {
            // A held table stands at the change that halted.
            let until = match writer.tables.is_held(&name) {
                true => reached,
                false => self.mysql.ask_or_reconnect(MysqlRequest::LogEnd).await?,
            };
            held.retry_now(&name);
            self.waiting.insert(name, until);
        }
        for (name, _) in Vec::from_iter(self.waiting.extract_if(.., |_, until| *until <= reached)) {
            match writer.tables.get(&name).and_then(|state| state.migration) {
                Some(migration) if migration.is_forced => {
                    writer.tables.move_to_topic(&name, migration.version);
                    writer.committer.holds.follow_move(&name);
                    writer.commit_now().await?;
                    return Err(Failure::NewSession);
                }
                Some(_) if writer.tables.streams(&name) => self.try_present(&name, writer).await?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Halts as the table's next row would, which moves the table. If it does not, the request is for
    /// settings that this process does not have, and it waits for the start that has them.
    async fn try_present(&self, name: &TableName, writer: &mut Writer<'_>) -> Result<(), Failure> {
        match self.mysql.ask_or_reconnect(|reply| MysqlRequest::Describe(name.clone(), reply)).await
        {
            Ok(description) => {
                writer.bind(&description.table, Some(&description.definitions), false).await?
            }
            Err(error @ SourceError::Unavailable(_)) => return Err(error.into()),
            Err(_) => return Ok(()),
        };
        writer.notify(Occasion::Boundary).await
    }
}

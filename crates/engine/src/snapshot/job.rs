//! One attempt at one table: either its snapshot or its resync.

use rowcast_casting::TableName;

use super::every_row;
use super::markers::MarkerChoice;
use super::reader::TableReader;
use super::resync::{Pass, ResyncJob};
use super::step::Step;
use crate::failure::Failure;
use crate::mysql::LogPosition;
use crate::writer::Writer;

pub(super) struct Job<'a> {
    pub reader: TableReader<'a>,
    pub is_automatic: bool,
    /// `None` for a snapshot, which keeps its progress in the table's stored state.
    resync: Option<ResyncJob<'a>>,
}

impl<'a> Job<'a> {
    /// `pass` is what an earlier attempt at the table's resync has left.
    pub fn begin(
        mut reader: TableReader<'a>,
        writer: &Writer<'a>,
        pass: Option<Box<Pass<'a>>>,
    ) -> Self {
        let name = reader.table();
        let is_automatic = writer.tables.snapshot_of(name).is_some_and(|it| it.is_automatic());
        let resync = writer.tables.is_resyncing(name).then(|| ResyncJob::new(pass));
        reader.survey(writer, resync.is_some());
        Self { reader, is_automatic, resync }
    }

    pub fn name(&self) -> &TableName {
        self.reader.table()
    }

    /// The size of the rows that the job holds, if it has read all that it ever will.
    pub fn size_if_read(&self) -> Option<usize> {
        self.reader.size_of_last_rows().filter(|_| self.resync.is_none())
    }

    /// `reached` is how far the stream has come. A snapshot's rows wait unless it `is_next` to publish.
    /// A boundary must follow every step but `Waiting`.
    pub async fn step(
        &mut self,
        writer: &mut Writer<'a>,
        markers: &mut MarkerChoice<'a>,
        reached: LogPosition,
        is_next: bool,
    ) -> Result<Step, Failure> {
        match &mut self.resync {
            Some(resync) => resync.step(&mut self.reader, writer, reached).await,
            None => every_row::step(&mut self.reader, writer, markers, reached, is_next).await,
        }
    }

    /// DDL has outdated the rows that are being read. Says whether the job goes on all the same.
    pub fn survives_ddl(&mut self) -> bool {
        self.resync.as_mut().is_some_and(|resync| resync.survives_ddl(&mut self.reader))
    }

    /// Ends the attempt, and returns the part of its work that the next attempt can go on from.
    pub fn suspend(self) -> Result<Option<Box<Pass<'a>>>, Failure> {
        self.resync.map_or(Ok(None), ResyncJob::suspend)
    }
}

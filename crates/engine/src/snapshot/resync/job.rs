//! One attempt at a resync: it reads the table for whichever stage the pass is in.

use std::sync::Arc;

use super::beginning;
use super::pass::{AfterDdl, Pass, Stage};
use crate::failure::Failure;
use crate::halt::Code;
use crate::mysql::{Chunk, LogPosition, ScanPart, SourceError, TableDescription};
use crate::snapshot::reader::{Answer, FIRST_CHUNK_ROWS, TableReader};
use crate::snapshot::step::{Discarded, Step};
use crate::writer::Writer;

/// The halts of a definition that no record has been written with yet.
const BREAKING_CHANGES: [Code; 3] =
    [Code::KeySchemaChanged, Code::SchemaIncompatible, Code::SchemaMeaningChanged];

pub(in crate::snapshot) struct ResyncJob<'a> {
    pass: Option<Box<Pass<'a>>>,
    is_surveyed: bool,
    /// Whether rows have been asked for and not yet been taken.
    is_reading: bool,
    /// Whether DDL has come since the chain of chunks that is being read was first asked for.
    may_be_outdated: bool,
    /// Whether the topic comes before the table in the next step. They take turns.
    prefers_topic: bool,
}

impl<'a> ResyncJob<'a> {
    /// It goes on from `pass`, if an earlier attempt has left one.
    pub fn new(pass: Option<Box<Pass<'a>>>) -> Self {
        Self {
            pass,
            is_surveyed: false,
            is_reading: false,
            may_be_outdated: false,
            prefers_topic: false,
        }
    }

    /// Says whether the job can go on after DDL on its table. Rows that are on their way may be
    /// from before the DDL. They can still be compared, but must not be published.
    pub fn survives_ddl(&mut self, reader: &mut TableReader<'a>) -> bool {
        let is_mid_scan = self.is_reading && reader.has_scanned();
        let Some(pass) = &mut self.pass else { return false };
        match pass.follow_ddl(is_mid_scan) {
            AfterDdl::Restarts => return false,
            AfterDdl::KeepsRows => self.may_be_outdated = true,
            AfterDdl::DropsRows if std::mem::take(&mut self.is_reading) => reader.discard(),
            AfterDdl::DropsRows => {}
        }
        true
    }

    /// The pass, if another attempt can go on from it.
    pub fn suspend(self) -> Result<Option<Box<Pass<'a>>>, Failure> {
        let mut pass = self.pass.filter(|pass| pass.is_resumable());
        if let Some(Pass { stage: Stage::Comparing(comparing), .. }) = pass.as_deref_mut() {
            comparing.comparison.release_memory().map_err(Failure::spool)?;
        }
        Ok(pass)
    }

    pub async fn step(
        &mut self,
        reader: &mut TableReader<'a>,
        writer: &mut Writer<'a>,
        reached: LogPosition,
    ) -> Result<Step, Failure> {
        match self.try_step(reader, writer, reached).await {
            Err(Failure::Halted(halt)) if halt.code == Code::SpoolFailed => Ok(Step::Obstructed(
                format!("{}. Fix: give TMPDIR a writable folder with more room", halt.cause),
            )),
            Err(Failure::Halted(halt)) if BREAKING_CHANGES.contains(&halt.code) => {
                Ok(Step::BreaksReaders(halt))
            }
            outcome => outcome,
        }
    }

    async fn try_step(
        &mut self,
        reader: &mut TableReader<'a>,
        writer: &mut Writer<'a>,
        reached: LogPosition,
    ) -> Result<Step, Failure> {
        // The next chunk is read while the one that has just come is worked through.
        if let Some(next) = reader.receive_chunk() {
            reader.read_chunk(writer, Some(next.progress), next.rows);
            writer.io.let_driver_run().await;
        }
        self.prefers_topic = !self.prefers_topic;
        if self.prefers_topic
            && let Some(step) = self.work(reader, writer).await?
        {
            return Ok(step);
        }
        match reader.take_answer(reached) {
            None => Ok(self.work(reader, writer).await?.unwrap_or(Step::Waiting)),
            Some(Answer::Surveyed { rows, description, .. }) => {
                self.begin(reader, writer, description.as_ref(), rows).await
            }
            Some(Answer::Read(chunk)) => self.take_chunk(reader, writer, &chunk).await,
            Some(Answer::NeedsScan { has_key }) => {
                let pass = self.pass()?;
                pass.is_scanned = true;
                if !has_key {
                    return Ok(Step::Discarded(Discarded::WindowLost));
                }
                reader.scan(writer, false);
                Ok(Step::Worked)
            }
            Some(Answer::Scanned { part, is_first }) => {
                self.take_part(writer, &part, is_first).await
            }
            // The stream may have passed the statement that created the table again.
            Some(Answer::ReadFailed(SourceError::NoSuchTable(_)))
                if self.is_reading && self.may_be_outdated =>
            {
                self.is_reading = false;
                Ok(Step::Worked)
            }
            Some(Answer::ReadFailed(error) | Answer::FilterFailed(error)) => {
                Ok(Step::Failed(error))
            }
            Some(Answer::Failed(failure)) => Err(failure),
        }
    }

    fn pass(&mut self) -> Result<&mut Pass<'a>, Failure> {
        self.pass
            .as_deref_mut()
            .ok_or_else(|| Failure::internal("a resync has rows before it has begun"))
    }

    async fn begin(
        &mut self,
        reader: &mut TableReader<'a>,
        writer: &mut Writer<'a>,
        description: Option<&Arc<TableDescription>>,
        expected_rows: u64,
    ) -> Result<Step, Failure> {
        if self.pass.is_none() {
            match beginning::begin(writer, reader.table(), description).await? {
                Ok(pass) => self.pass = Some(pass.into()),
                Err(step) => return Ok(step),
            }
        }
        self.is_surveyed = true;
        Ok(Step::Began { expected_rows })
    }

    /// Asks for rows if the pass needs them, or else does a piece of its other work.
    async fn work(
        &mut self,
        reader: &mut TableReader<'a>,
        writer: &mut Writer<'a>,
    ) -> Result<Option<Step>, Failure> {
        let Some(pass) = self.pass.as_mut().filter(|_| self.is_surveyed) else { return Ok(None) };
        let (start, is_compared) = match &pass.stage {
            _ if self.is_reading => return pass.work(writer).await,
            Stage::Comparing(comparing) if !comparing.is_table_read => {
                (comparing.progress.clone(), true)
            }
            Stage::Publishing(publishing, _) if publishing.needs_rows() => {
                (publishing.ranges.front().cloned().flatten(), false)
            }
            _ => return pass.work(writer).await,
        };
        match pass.is_scanned {
            true => reader.scan(writer, is_compared && !pass.target.plan.is_keyed()),
            false => reader.read_chunk(writer, start, FIRST_CHUNK_ROWS),
        }
        (self.is_reading, self.may_be_outdated) = (true, false);
        Ok(Some(Step::Worked))
    }

    async fn take_chunk(
        &mut self,
        reader: &mut TableReader<'a>,
        writer: &mut Writer<'a>,
        chunk: &Chunk,
    ) -> Result<Step, Failure> {
        // A new definition is bound as the table's present one, which this chunk's may no longer be.
        if self.may_be_outdated && !self.pass()?.target.has_definition(&chunk.description) {
            self.is_reading = false;
            reader.discard();
            return Ok(Step::Worked);
        }
        self.is_reading = chunk.next.is_some();
        let Pass { target, stage, .. } = self.pass()?;
        if !target.follow(writer, &chunk.description).await? {
            return Ok(Step::Discarded(Discarded::Invalidated));
        }
        match stage {
            Stage::Comparing(comparing) => {
                comparing.take_chunk(target, chunk)?;
                writer.tables.edit_snapshot(&target.name, |it| it.rows += chunk.rows.len() as u64);
            }
            // The ranges mean nothing in another index, so the rest is left to a new comparison.
            Stage::Publishing(publishing, _)
                if publishing.indexes.as_ref() != Some(&chunk.description.chunk_indexes) =>
            {
                publishing.leave_rest_to_next_pass();
                reader.discard();
            }
            Stage::Publishing(publishing, _) => {
                publishing.take_rows(writer, target, &chunk.description, &chunk.rows).await?;
                publishing.ranges.pop_front();
                chunk.next.iter().for_each(|rest| publishing.ranges.push_front(Some(rest.clone())));
            }
            _ => return Err(Failure::internal("a resync has rows that it did not ask for")),
        }
        Ok(Step::Advanced { rows: chunk.rows.len() })
    }

    async fn take_part(
        &mut self,
        writer: &mut Writer<'a>,
        part: &ScanPart,
        is_first: bool,
    ) -> Result<Step, Failure> {
        self.is_reading = !part.is_last;
        let Pass { target, stage, .. } = self.pass()?;
        if !target.follow(writer, &part.description).await? {
            return Ok(Step::Discarded(Discarded::Invalidated));
        }
        match stage {
            Stage::Comparing(comparing) => {
                if is_first {
                    let Some(changes) = target.watch.borrow_mut().changes_in(part)? else {
                        return Ok(Step::Discarded(Discarded::AmbiguousChange));
                    };
                    comparing.observe_all(changes)?;
                    comparing.table.segments.make_void();
                }
                comparing.take_rows(target, &part.rows, part.is_last)?;
                writer.tables.edit_snapshot(&target.name, |it| it.rows += part.rows.len() as u64);
            }
            Stage::Publishing(publishing, _) => {
                publishing.take_rows(writer, target, &part.description, &part.rows).await?;
                publishing.ranges.retain(|_| !part.is_last);
            }
            _ => return Err(Failure::internal("a resync has rows that it did not ask for")),
        }
        Ok(Step::Advanced { rows: part.rows.len() })
    }
}

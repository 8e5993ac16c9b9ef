//! What the stream and the snapshots write through.

use std::cell::RefCell;
use std::rc::Rc;

use rowcast_casting::TableName;
use rowcast_records::decode::Digests;
use rowcast_records::encode::{EncodeContext, Plan, SnapshotMarker, SourceInfo};
use rowcast_records::error::{Detail, RecordError};
use rowcast_records::need::Need;

use super::plans::Plans;
use super::preparations::Preparations;
use super::schema_memory::SchemaMemory;
use crate::commit::{Action, Committer, Occasion};
use crate::failure::Failure;
use crate::io::Io;
use crate::planning;
use crate::settings::{EngineSettings, Unmatched};
use crate::status::Operation;
use crate::table_runtime::TableRuntime;
use crate::tables::TableStates;
use crate::topics::TopicResolver;
use crate::window::{Author, TopicWatches};

pub(crate) struct Writer<'a> {
    pub io: &'a Io,
    pub settings: &'a EngineSettings,
    pub tables: TableStates,
    pub committer: Committer<'a>,
    pub watches: TopicWatches,
    pub(super) topics: TopicResolver<'a>,
    pub(super) plans: Plans,
    pub(super) preparations: Preparations<'a>,
    pub(super) schema_memory: SchemaMemory,
    /// The masks and exclusions that matched nothing at the start.
    pub(super) unmatched: Vec<Unmatched>,
}

impl<'a> Writer<'a> {
    pub fn new(
        io: &'a Io,
        settings: &'a EngineSettings,
        tables: TableStates,
        committer: Committer<'a>,
        topics: TopicResolver<'a>,
        unmatched: Vec<Unmatched>,
    ) -> Self {
        let plans = Plans::new(&settings.rules, &tables);
        Self {
            io,
            settings,
            tables,
            committer,
            watches: TopicWatches::default(),
            topics,
            plans,
            preparations: Preparations::default(),
            schema_memory: SchemaMemory::default(),
            unmatched,
        }
    }

    pub fn runtime(&mut self, name: &TableName) -> Rc<RefCell<TableRuntime>> {
        self.plans.runtime(name)
    }

    /// Counts buffered rows that do not come from the stream.
    pub fn count(&mut self, name: &TableName, operation: Operation, rows: u64, bytes: usize) {
        let runtime = self.runtime(name);
        self.committer.count(&runtime.borrow().counts, operation, rows, bytes);
    }

    pub fn has_large_batches(&self) -> bool {
        self.topics.has_large_batches()
    }

    /// The plan that the table's rows were last written with.
    pub fn latest_plan(&self, name: &TableName) -> Option<Rc<Plan>> {
        self.plans.latest(name)
    }

    /// Makes the next attempt at a table ask Kafka and the registry anew, after a halt with this `detail`.
    pub fn forget_plans(&mut self, name: &TableName, detail: &Detail) {
        self.plans.forget(name);
        self.cancel_preparation(name);
        if let Detail::Topic(topic) | Detail::Size { topic, .. } = detail {
            self.topics.mark_stale(topic);
        }
    }

    /// Lets the session go on after one table's work has failed half-way, unless Kafka has failed.
    pub async fn abandon_incomplete(&mut self) -> Result<(), Failure> {
        if self.committer.has_failed() {
            return Ok(());
        }
        self.committer.abandon_incomplete(&mut self.tables)?;
        self.notify(Occasion::Boundary).await
    }

    /// What digests the records on the topic of the plan's table.
    pub async fn digests(&self, plan: &Plan) -> Result<Digests, Failure> {
        let writers = planning::writers(&self.settings.rules, plan, &self.tables.captured());
        planning::digests(self.io, plan, writers, self.tables.get(plan.table())).await
    }

    /// For records that come from a table or a topic, and not from the binlog.
    pub fn snapshot_source(&self, marker: SnapshotMarker) -> SourceInfo {
        let (mut source, (file, offset)) =
            (SourceInfo::default(), self.committer.position().file_and_offset());
        source.set_snapshot(file, offset, marker, self.io.system_time());
        source
    }

    /// Has `write` buffer records, and repeats it until it has every topic and schema that it needs.
    #[inline]
    pub async fn encode<T>(
        &mut self,
        source: &SourceInfo,
        mut write: impl FnMut(&mut EncodeContext<'_>) -> Result<T, RecordError>,
    ) -> Result<T, Failure> {
        loop {
            match write(&mut EncodeContext { buffer: self.committer.buffer(), source }) {
                Err(RecordError::Needs(need)) => Box::pin(self.answer(*need)).await?,
                outcome => return Ok(outcome?),
            }
        }
    }

    /// Shows the records after `mark` to the watches of their topic. For the stream's records, it
    /// need be called only while there are watches.
    pub async fn note_written(
        &mut self,
        plan: &Plan,
        author: Author<'_>,
        mark: usize,
    ) -> Result<(), Failure> {
        if !matches!(author, Author::Stream(_)) {
            self.runtime(plan.table()).borrow_mut().has_unindexed_records = true;
        }
        while let Some(need) = self.watches.note(plan, author, self.committer.buffer().since(mark)?)
        {
            self.answer(*need).await?;
        }
        Ok(())
    }

    pub async fn answer(&mut self, need: Need) -> Result<(), Failure> {
        match need {
            Need::Topic(need) => self.topics.answer(need).await,
            Need::Registry(need) => self.io.ask_registry(need).await,
        }
    }

    /// Tells the commit policy what has happened, and sends or commits if the policy says so.
    #[inline]
    pub async fn notify(&mut self, occasion: Occasion) -> Result<(), Failure> {
        match self.committer.decide(occasion, &mut self.tables)? {
            Action::Wait => Ok(()),
            // The box keeps the state of a commit out of the future of every row.
            action => {
                let topics = self.topics.states_mut();
                Box::pin(self.committer.carry_out(action, &mut self.tables, topics)).await
            }
        }
    }

    /// Commits all that has been decided. No source transaction may be open.
    pub async fn commit_now(&mut self) -> Result<(), Failure> {
        self.notify(Occasion::Boundary).await?;
        self.notify(Occasion::Barrier).await
    }

    pub async fn check_topics_if_quiet(&mut self) -> Result<(), Failure> {
        self.committer.check_topics_if_quiet(self.topics.states_mut()).await
    }

    /// Commits every whole source transaction, and nothing of the open one. Nothing may be written
    /// afterwards.
    pub async fn close(&mut self) -> Result<(), Failure> {
        self.committer.commit_last(self.topics.states_mut()).await
    }
}

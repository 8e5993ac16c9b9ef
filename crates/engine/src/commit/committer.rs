//! Holds the buffered records and the position that they lead to, and commits the two together.
//!
//! Invariant: the position covers exactly the complete records, and one Kafka transaction carries
//! both. Records are complete only when their source transaction is whole. The one exception is an
//! oversized transaction, whose records are complete as they come, and which commits only at its
//! end or with a count of its changes. See `the_checkpoint_follows_the_cast`.

use std::rc::Rc;
use std::time::{Duration, Instant};

use rowcast_casting::{TableName, Transaction};
use rowcast_records::buffer::RecordBuffer;
use rowcast_records::topic::TopicIndex;

use super::policy::{Action, BufferFill, BufferLimits, CommitPolicy, Occasion};
use crate::failure::Failure;
use crate::io::Io;
use crate::position::{Holds, Position};
use crate::request::{KafkaRequest, TakeOver};
use crate::state::StateWriter;
use crate::status::{Operation, Reached, RowCounter, StatusEvent, TableCounts};
use crate::table_runtime::BoundTable;
use crate::tables::TableStates;
use crate::topics::{TopicStates, TransactionWrites};

/// The brokers have surely written a commit's markers after this long.
const MARKERS_WAIT: Duration = Duration::from_millis(500);
/// A check of the topics that takes longer than this is left for the next time.
const TOPIC_CHECK_LIMIT: Duration = Duration::from_secs(1);

pub(crate) struct Committer<'a> {
    io: &'a Io,
    policy: CommitPolicy,
    /// The position that the open source transaction moves. During a replay, it has changed places
    /// with that of the `replayed` table.
    position: Position,
    /// Any commit stores them as they are then, like the position.
    pub holds: Holds,
    replayed: Option<TableName>,
    /// False only for `rowcast offsets reset`, which removes the checkpoint.
    stores_position: bool,
    buffer: RecordBuffer,
    /// How many of the buffer's bytes are of complete records.
    complete_bytes: usize,
    /// Records that go out with the next commit, and so overtake the incomplete ones in `buffer`.
    priority: RecordBuffer,
    offsets_topic: TopicIndex,
    /// The open source transaction, once it has changed a captured table, and the tables that it has changed.
    transaction: Option<Transaction>,
    changed_tables: Vec<BoundTable>,
    rows: RowCounter,
    /// When the source transaction that has just ended was committed, in microseconds since 1970.
    ended_micros: Option<u64>,
    /// How far the complete records reach, if that has moved since the last commit.
    reached: Option<Reached>,
    last_commit: Instant,
    commits: u64,
    /// Whether a request to the producer has failed, after which nothing may be committed.
    has_failed: bool,
}

impl<'a> Committer<'a> {
    pub fn new(
        io: &'a Io,
        take_over: &TakeOver,
        position: Option<Position>,
        limits: BufferLimits,
        transaction_timeout: Duration,
    ) -> Self {
        Self {
            io,
            policy: CommitPolicy::new(
                limits,
                transaction_timeout,
                take_over.commits_singly,
                io.now(),
            ),
            stores_position: position.is_some(),
            position: position.unwrap_or_default(),
            holds: Holds::default(),
            replayed: None,
            buffer: RecordBuffer::default(),
            complete_bytes: 0,
            priority: RecordBuffer::default(),
            offsets_topic: take_over.offsets_topic,
            transaction: None,
            changed_tables: Vec::new(),
            rows: RowCounter::default(),
            ended_micros: None,
            reached: None,
            last_commit: io.now(),
            commits: 0,
            has_failed: false,
        }
    }

    #[inline]
    pub fn position(&self) -> &Position {
        &self.position
    }

    /// Any commit stores the position as it is then. So a change that depends on incomplete records
    /// or unsaved table states, as the offset of a signal does, needs a boundary before the next `await`.
    pub fn position_mut(&mut self) -> &mut Position {
        &mut self.position
    }

    pub fn position_and_holds(&mut self) -> (&mut Position, &mut Holds) {
        (&mut self.position, &mut self.holds)
    }

    /// Makes the source transactions that follow move the position of a held table.
    pub fn begin_replay(&mut self, name: &TableName) -> Result<(), Failure> {
        if self.holds.position_mut(name).is_none() {
            return Err(Failure::internal("a table is replayed that has no position of its own"));
        }
        self.replayed = Some(name.clone());
        self.swap_positions();
        Ok(())
    }

    pub fn end_replay(&mut self) {
        self.swap_positions();
        self.replayed = None;
    }

    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.replayed.is_some()
    }

    fn swap_positions(&mut self) {
        if let Some(other) = self.replayed.as_ref().and_then(|name| self.holds.position_mut(name)) {
            std::mem::swap(&mut self.position, other);
        }
    }

    /// Changes with each commit. `None` if nothing waits for one.
    pub fn open_commit(&self) -> Option<u64> {
        self.policy.has_uncommitted().then_some(self.commits)
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Gives up the records that are not complete. Those of an oversized transaction have been sent,
    /// so that is split instead. A boundary must follow.
    pub fn abandon_incomplete(&mut self, tables: &mut TableStates) -> Result<(), Failure> {
        if self.policy.is_oversized() {
            self.split(tables)?;
        }
        self.buffer.drop_incomplete();
        self.rows.drop_incomplete();
        self.forget_transaction();
        Ok(())
    }

    #[inline]
    pub fn buffer(&mut self) -> &mut RecordBuffer {
        &mut self.buffer
    }

    /// For records that must be committed ahead of the open source transaction's.
    pub fn priority_buffer(&mut self) -> &mut RecordBuffer {
        &mut self.priority
    }

    /// Writes to the priority buffer, and so with the next commit.
    pub fn state_writer(&mut self) -> StateWriter<'_> {
        StateWriter { buffer: &mut self.priority, offsets_topic: self.offsets_topic }
    }

    /// Counts buffered rows, which are reported once they are committed.
    #[inline]
    pub fn count(
        &mut self,
        table: &Rc<TableCounts>,
        operation: Operation,
        rows: u64,
        bytes: usize,
    ) {
        self.rows.count(table, operation, rows, bytes);
    }

    #[inline]
    pub fn has_grown_since(&self, size: usize) -> bool {
        self.policy.has_grown(size, self.buffer.size())
    }

    /// Call it at the open source transaction's first change to each table.
    #[inline]
    pub fn add_changed_table(&mut self, transaction: &Transaction, table: &BoundTable) {
        self.transaction = Some(*transaction);
        self.changed_tables.push(table.clone());
    }

    pub fn changed_tables(&self) -> &[BoundTable] {
        &self.changed_tables
    }

    /// Moves the position past a whole source transaction. A boundary must follow.
    #[inline]
    pub fn end_transaction(&mut self, transaction: &Transaction) {
        self.forget_transaction();
        self.position.pass(transaction);
        self.ended_micros = Some(transaction.commit_micros());
        if !self.is_replaying() {
            self.reached = self.ended_micros.map(Reached::commit);
        }
    }

    #[inline]
    fn forget_transaction(&mut self) {
        for table in self.changed_tables.drain(..) {
            let runtime = &mut *table.runtime.borrow_mut();
            (runtime.changes, runtime.events) = (0, 0);
        }
        self.transaction = None;
    }

    /// The server has just said that it has nothing more, and will say so again within `interval`.
    pub fn note_quiet(&mut self, interval: Duration) {
        let reached = Reached { micros: self.io.micros_since_1970(), quiet_for: interval * 2 };
        match self.policy.has_uncommitted() {
            true => self.reached = Some(reached),
            false => self.io.report(StatusEvent::Reached(reached)),
        }
    }

    /// When the next commit is due, if anything waits for one.
    pub fn deadline(&self, is_idle: bool) -> Option<Instant> {
        self.policy.deadline(is_idle)
    }

    /// The part of handling an occasion that needs no request. Give the result to [`Self::carry_out`].
    #[inline]
    pub fn decide(
        &mut self,
        occasion: Occasion,
        tables: &mut TableStates,
    ) -> Result<Action, Failure> {
        if self.policy.completes_records(occasion) {
            self.mark_complete(tables)?;
        }
        let total = self.buffer.size();
        let fill = BufferFill { total, incomplete: total.saturating_sub(self.complete_bytes) };
        Ok(self.policy.decide(occasion, fill, self.io.now()))
    }

    pub async fn carry_out(
        &mut self,
        action: Action,
        tables: &mut TableStates,
        topics: &mut TopicStates,
    ) -> Result<(), Failure> {
        if action == Action::Commit && self.policy.is_oversized() {
            self.split(tables)?;
        }
        self.has_failed = true;
        if matches!(action, Action::Commit | Action::BeginOversized) {
            self.commit(topics).await?;
        }
        if action == Action::BeginOversized {
            self.policy.begin_oversized();
            self.mark_complete(tables)?;
        }
        if matches!(action, Action::Send | Action::BeginOversized) {
            self.send(topics).await?;
        }
        self.has_failed = false;
        Ok(())
    }

    /// Commits every whole source transaction and nothing of the open one, unless that has become
    /// impossible. Nothing may be written afterwards.
    pub async fn commit_last(&mut self, topics: &mut TopicStates) -> Result<(), Failure> {
        self.buffer.drop_incomplete();
        self.priority = RecordBuffer::default();
        if self.has_failed || self.policy.is_oversized() {
            return Ok(());
        }
        // That the connector has made a topic cannot be found out later.
        if topics.has_unsaved() {
            self.policy.note_complete(false, self.io.now());
        }
        self.commit(topics).await
    }

    /// Checks the topics if it is time and no commit is near, since each commit checks them too.
    pub async fn check_topics_if_quiet(&mut self, topics: &mut TopicStates) -> Result<(), Failure> {
        if !self.policy.has_open_transaction() && self.io.now() > self.last_commit + MARKERS_WAIT {
            self.check_topics(topics, &TransactionWrites::default()).await?;
        }
        Ok(())
    }

    /// Declares all that is buffered complete, together with the changes to the tables' states.
    #[inline]
    fn mark_complete(&mut self, tables: &mut TableStates) -> Result<(), Failure> {
        let mut states =
            StateWriter { buffer: &mut self.buffer, offsets_topic: self.offsets_topic };
        tables.save(|name, state| states.table(name, state))?;
        tables.definitions.save(&mut states)?;
        self.buffer.mark_complete();
        self.complete_bytes = self.buffer.size();
        let (ended_micros, now) = (self.ended_micros.take(), self.io.now());
        self.policy.note_complete(!self.buffer.is_empty(), now);
        // Cascades, repairs and the parts of an oversized transaction have no time of their own.
        if self.rows.mark_complete(|| ended_micros.unwrap_or_else(|| self.io.micros_since_1970())) {
            self.policy.note_change(now);
        }
        Ok(())
    }

    /// Makes the position cover the part of the open source transaction that has been read.
    fn split(&mut self, tables: &mut TableStates) -> Result<(), Failure> {
        let unknown = || Failure::internal("an oversized transaction has changed no table");
        let transaction = self.transaction.ok_or_else(unknown)?;
        tracing::info!(
            "{} is too long for one Kafka transaction, so a part of it is committed",
            transaction.id()
        );
        for BoundTable { plan, runtime, .. } in &self.changed_tables {
            self.position.split(&transaction, plan.table(), runtime.borrow().changes);
        }
        self.mark_complete(tables)
    }

    async fn send(&mut self, topics: &mut TopicStates) -> Result<(), Failure> {
        if std::mem::take(&mut self.complete_bytes) > 0 {
            topics.count(&self.buffer);
            let buffer = std::mem::take(&mut self.buffer);
            self.buffer = self.send_buffer(buffer).await?;
        }
        Ok(())
    }

    async fn send_buffer(&mut self, buffer: RecordBuffer) -> Result<RecordBuffer, Failure> {
        self.policy.note_send(self.io.now());
        self.io.kafka(|reply| KafkaRequest::Send(buffer, reply)).await
    }

    /// The only place that commits a Kafka transaction.
    async fn commit(&mut self, topics: &mut TopicStates) -> Result<(), Failure> {
        if !self.policy.has_uncommitted() && self.priority.is_empty() {
            return Ok(());
        }
        let start = self.io.now();
        self.send(topics).await?;
        self.priority.mark_complete();
        topics.count(&self.priority);
        let writes = topics.end_transaction();
        self.swap_positions();
        let checkpoint = self.stores_position.then(|| self.position.checkpoint());
        let mut states =
            StateWriter { buffer: &mut self.priority, offsets_topic: self.offsets_topic };
        let saved = self.holds.save(&mut states);
        self.swap_positions();
        saved?;
        let mut states = self.state_writer();
        topics.save(|topic, state| states.topic(topic, state))?;
        states.checkpoint(checkpoint.as_ref())?;
        self.priority.mark_complete();
        let priority = std::mem::take(&mut self.priority);
        self.priority = self.send_buffer(priority).await?;
        let checking = self.check_topics(topics, &writes).await?;
        let commits_singly = self.io.kafka(KafkaRequest::Commit).await?;

        (self.last_commit, self.commits) = (self.io.now(), self.commits + 1);
        let duration = self.last_commit - start;
        self.policy.note_commit(
            self.last_commit,
            duration.saturating_sub(checking),
            commits_singly,
        );
        let (rows, tables) = self.rows.take_complete();
        self.io.report(StatusEvent::Committed { rows, tables, duration });
        if let Some(reached) = self.reached.take() {
            self.io.report(StatusEvent::Reached(reached));
        }
        Ok(())
    }

    /// Fails if a topic has been replaced, or has grown by more than was sent to it. Returns how
    /// long it waited for the brokers to say where the topics end.
    async fn check_topics(
        &self,
        topics: &mut TopicStates,
        writes: &TransactionWrites,
    ) -> Result<Duration, Failure> {
        let due = topics.due(self.io.now(), writes);
        if due.is_empty() {
            return Ok(Duration::ZERO);
        }
        self.io.kafka(KafkaRequest::Flush).await?;
        let (start, time_limit) = (self.io.now(), TOPIC_CHECK_LIMIT);
        let request = |reply| KafkaRequest::TopicEnds { topics: due.clone(), time_limit, reply };
        let found = self.io.kafka(request).await;
        let duration = self.io.now() - start;
        topics.note_check(self.io.now(), duration);
        match found {
            Ok(found) => due.iter().zip(found).try_for_each(|(topic, found)| {
                topics.compare(topic, found.as_ref(), writes).map_err(Failure::Transient)
            })?,
            // The counts stay, so a later check sees all that this one would have.
            Err(error) => tracing::debug!("the topics could not be checked: {error}"),
        }
        Ok(duration)
    }
}

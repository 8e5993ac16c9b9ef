//! One attempt at one table's snapshot: what to read next, and when an answer may be published.

use std::rc::Rc;
use std::sync::Arc;

use rowcast_casting::{Table, TableName};
use rowcast_records::decode::Digests;
use rowcast_records::encode::Plan;
use rowcast_records::transform::Route;

use super::markers::MarkerChoice;
use super::publish::{Discarded, Publisher};
use super::reader::{Answer, TableReader};
use crate::commit::Occasion;
use crate::failure::Failure;
use crate::io::Io;
use crate::kafka::Span;
use crate::mysql::{
    ChunkOutcome, LogPosition, ReadProgress, ReadRequest, SourceError, TableDescription,
    ViewOpening,
};
use crate::request::{KafkaRequest, StaleKeySearch};
use crate::settings::EngineSettings;
use crate::state::{Cursor, SnapshotState};
use crate::window::{ChangedKeys, HeldRecords, Window};
use crate::writer::Writer;
use crate::{catalogue, planning};

/// The size of a chunk until one has shown how wide the rows are.
const FIRST_CHUNK_ROWS: usize = 1024;
/// A filter for a read that is only to give the table's definition.
const NO_ROWS: &str = "FALSE";

pub(super) struct Job<'a> {
    io: &'a Io,
    settings: &'a EngineSettings,
    name: TableName,
    reader: TableReader<'a>,
    server_uuid: String,
    /// How a keyless table's view is opened.
    opening: ViewOpening,
    /// An answer that waits for the stream to reach its high watermark.
    answer: Option<Answer>,
    has_scanned: bool,
    /// The search for stale keys, from when a resync has published every row until the search begins.
    search: Option<StaleKeySearch>,
    /// The plan by which stale keys are deleted.
    deleting_plan: Option<Rc<Plan>>,
}

/// What one step of a job came to.
pub(super) enum Step {
    Waiting,
    /// The first read has been asked for. The table has about this many rows.
    Began {
        expected_rows: u64,
    },
    /// Another request has been made, and no rows were published.
    Requested,
    Advanced {
        rows: usize,
    },
    Done {
        rows: usize,
        replaced_topic: bool,
    },
    Discarded(Discarded),
    Failed(SourceError),
    FilterFailed(SourceError),
}

impl<'a> Job<'a> {
    pub fn begin(
        io: &'a Io,
        settings: &'a EngineSettings,
        name: TableName,
        mut reader: TableReader<'a>,
        server_uuid: String,
        opening: ViewOpening,
    ) -> Self {
        reader.survey(name.clone(), server_uuid.clone());
        let (answer, has_scanned, search, deleting_plan) = Default::default();
        Self {
            io,
            settings,
            name,
            reader,
            server_uuid,
            opening,
            answer,
            has_scanned,
            search,
            deleting_plan,
        }
    }

    pub fn name(&self) -> &TableName {
        &self.name
    }

    /// Whether a part of a scan has been published.
    pub fn has_scanned(&self) -> bool {
        self.has_scanned
    }

    pub fn into_reader(self) -> TableReader<'a> {
        self.reader
    }

    /// `reached` is how far the stream has come. A boundary must follow every step but `Waiting`.
    pub async fn step(
        &mut self,
        writer: &mut Writer<'a>,
        markers: &mut MarkerChoice<'a>,
        reached: LogPosition,
    ) -> Result<Step, Failure> {
        if let Some(search) = self.search.take() {
            return self.begin_search(writer, search).await;
        }
        if self.answer.is_none() {
            self.answer = self.reader.poll();
            self.read_ahead(writer).await;
        }
        let is_due = |answer: &mut Answer| match answer {
            // Far from the binlog's end, a window would only fill up. And the stream may yet show
            // that the table needs no snapshot.
            Answer::Surveyed { log_end, .. } => *log_end <= reached,
            Answer::Read(ChunkOutcome::Chunk(chunk)) => chunk.high_watermark <= reached,
            Answer::Scanned(part) => part.high_watermark <= reached,
            _ => true,
        };
        match self.answer.take_if(is_due) {
            Some(answer) => self.handle(answer, writer, markers).await,
            None => Ok(Step::Waiting),
        }
    }

    /// The next chunk is read while the one that has just come is published.
    async fn read_ahead(&mut self, writer: &mut Writer<'a>) {
        let Some(Answer::Read(ChunkOutcome::Chunk(chunk))) = &self.answer else { return };
        if chunk.next.is_some() {
            if let Some(Window::Keyed(keys)) = &mut writer.runtime(&self.name).borrow_mut().window {
                keys.start_generation();
            }
            self.read_chunk(writer, self.request(writer, chunk.next.clone(), chunk.next_rows));
            self.io.let_driver_run().await;
        }
    }

    async fn handle(
        &mut self,
        answer: Answer,
        writer: &mut Writer<'a>,
        markers: &mut MarkerChoice<'a>,
    ) -> Result<Step, Failure> {
        let is_deleting = self.is_deleting(writer);
        let mut publisher = Publisher { name: &self.name, writer, markers };
        let (published, rows, ended) = match answer {
            Answer::Surveyed { rows, .. } => {
                return self
                    .begin_reading(writer)
                    .await
                    .map(|()| Step::Began { expected_rows: rows });
            }
            Answer::Read(ChunkOutcome::NeedsScan { has_key }) => {
                return Ok(self.scan(writer, has_key));
            }
            Answer::Read(ChunkOutcome::Chunk(chunk)) if is_deleting => {
                (Ok(()), 0, Some(chunk.description))
            }
            Answer::Read(ChunkOutcome::Chunk(chunk)) => {
                let ended = chunk.next.is_none().then(|| chunk.description.clone());
                (publisher.chunk(&chunk).await?, chunk.rows.len(), ended)
            }
            Answer::Scanned(part) => {
                let is_first = !std::mem::replace(&mut self.has_scanned, true);
                let ended = part.is_last.then(|| part.description.clone());
                (publisher.scan_part(&part, is_first).await?, part.rows.len(), ended)
            }
            Answer::StaleKeys(keys) => {
                let unasked = || Failure::internal("stale keys have come that no resync asked for");
                let plan = self.deleting_plan.as_ref().ok_or_else(unasked)?;
                (publisher.deletions(plan, &keys).await?, 0, None)
            }
            Answer::NoMoreStaleKeys => return Ok(Step::Done { rows: 0, replaced_topic: false }),
            Answer::ReadFailed(error) => return Ok(Step::Failed(error)),
            Answer::FilterFailed(error) => return Ok(Step::FilterFailed(error)),
            Answer::Failed(failure) => return Err(failure),
        };
        match (published, ended) {
            (Err(discarded), _) => Ok(Step::Discarded(discarded)),
            (Ok(()), None) => Ok(Step::Advanced { rows }),
            (Ok(()), Some(description)) => self.after_last_row(writer, &description, rows).await,
        }
    }

    /// Binding the table can end its snapshot in the middle of a step. The step then goes on with an
    /// empty state, and the scheduler drops the job after it.
    fn snapshot(&self, writer: &Writer<'_>) -> SnapshotState {
        writer.tables.snapshot_of(&self.name).cloned().unwrap_or_default()
    }

    fn is_deleting(&self, writer: &Writer<'_>) -> bool {
        writer.tables.get(&self.name).is_some_and(|state| state.phase.is_deleting_stale_keys())
    }

    fn open_window(&self, writer: &mut Writer<'_>, has_key: bool) {
        writer.runtime(&self.name).borrow_mut().window = Some(match has_key {
            true => Window::Keyed(ChangedKeys::new(self.io)),
            false => Window::Keyless(HeldRecords::new(self.io)),
        });
    }

    /// Where the topic's partitions start and end, with every record so far committed.
    async fn committed_spans(
        &self,
        writer: &mut Writer<'_>,
        topic: &str,
    ) -> Result<Vec<Span>, Failure> {
        writer.notify(Occasion::Barrier).await?;
        self.io.kafka(|reply| KafkaRequest::Spans(topic.into(), reply)).await
    }

    async fn begin_reading(&mut self, writer: &mut Writer<'a>) -> Result<(), Failure> {
        let (snapshot, is_deleting) = (self.snapshot(writer), self.is_deleting(writer));
        if snapshot.resync && snapshot.start_offsets.is_none() {
            let spans = match self.settings.rules.format.route(&self.name).topic() {
                Some(topic) => self.committed_spans(writer, topic).await?,
                None => Vec::new(),
            };
            let ends = spans.iter().map(|span| span.end).collect();
            writer.tables.edit_snapshot(&self.name, |it| it.start_offsets = Some(ends));
        }
        if snapshot.cursor.is_none() && !is_deleting && snapshot.rows > 0 {
            writer.tables.edit_snapshot(&self.name, |it| it.rows = 0);
        }
        let progress = |Cursor { fingerprint, after, end, .. }| ReadProgress {
            fingerprint,
            cursor: after,
            end,
        };
        let mut request = self.request(writer, snapshot.cursor.map(progress), FIRST_CHUNK_ROWS);
        if is_deleting {
            request.filter = Some(NO_ROWS.into());
        }
        self.open_window(writer, true);
        self.read_chunk(writer, request);
        Ok(())
    }

    fn read_chunk(&mut self, writer: &Writer<'_>, request: ReadRequest) {
        let (rules, hidden) = (self.settings.rules.clone(), writer.tables.hidden(&self.name));
        let is_shown = move |table: &Table, index| {
            rules.layout(table, &hidden, None, &[]).is_ok_and(|layout| layout.shows_column(index))
        };
        self.reader.read_chunk(request, Arc::new(is_shown));
    }

    /// For a table that has no index to read it along.
    fn scan(&mut self, writer: &mut Writer<'_>, has_key: bool) -> Step {
        let mut request = self.request(writer, None, 0);
        if !has_key && request.filter.is_some() {
            let cause = "a part of a keyless table cannot be copied".into();
            return Step::FilterFailed(SourceError::Rejected(cause));
        }
        if has_key && self.is_deleting(writer) {
            request.filter = Some(NO_ROWS.into());
        }
        self.open_window(writer, has_key);
        self.reader.scan(request, if has_key { ViewOpening::AtOnce } else { self.opening });
        Step::Requested
    }

    fn request(
        &self,
        writer: &Writer<'_>,
        progress: Option<ReadProgress>,
        rows: usize,
    ) -> ReadRequest {
        let (settings, snapshot) = (&self.settings.snapshots, self.snapshot(writer));
        let is_initial = !snapshot.requested && !snapshot.resync;
        let initial_filter = settings.first_filter(&self.name).filter(|_| is_initial);
        let visible = writer.committer.position().done().clone();
        let (server_uuid, max_rows) = (self.server_uuid.clone(), settings.rows_in_chunk(rows));
        ReadRequest {
            filter: snapshot.filter.or(initial_filter.map(String::from)),
            progress,
            ..catalogue::first_rows(self.settings, &self.name, server_uuid, visible, max_rows)
        }
    }

    /// Ends the snapshot, unless it is a resync that goes on to delete what the table no longer has.
    async fn after_last_row(
        &mut self,
        writer: &mut Writer<'a>,
        description: &TableDescription,
        rows: usize,
    ) -> Result<Step, Failure> {
        let (name, snapshot) = (&self.name, self.snapshot(writer));
        let is_keyless = description.table.key.is_empty();
        let start_offsets = snapshot.start_offsets.filter(|all| all.iter().any(|&end| end > 0));
        let is_flagged = writer.tables.is_published(name) && writer.tables.is_flagged(name);
        let done = |replaced_topic| Ok(Step::Done { rows, replaced_topic });
        // A snapshot that is not a resync clears no flag.
        let done_keeping_flag = |writer: &mut Writer<'_>| {
            writer.tables.edit_snapshot(name, |snapshot| snapshot.resync = false);
            done(false)
        };

        let repeats_rows = std::mem::take(&mut writer.runtime(name).borrow_mut().repeats_rows);
        if repeats_rows && !snapshot.requested {
            let reason = "its rows were copied again, and its topic takes no op=t to say so";
            writer.tables.flag_without_resync(name, reason);
            return done_keeping_flag(writer);
        }
        if is_keyless || start_offsets.is_none() && !is_flagged {
            return done(is_keyless);
        }
        let (plan, rules) = (writer.bind_for_snapshot(description).await?, &self.settings.rules);
        let is_automatic = self.settings.snapshots.resyncs_automatically;
        let topic =
            planning::comparable_topic(self.io, rules, &plan, &writer.tables.captured()).await?;
        let (topic, start_offsets) = match (topic, start_offsets) {
            (Ok(topic), Some(start_offsets)) => (topic.to_owned(), start_offsets),
            (Ok(_), None) => return done(false),
            (Err(reason), _) => {
                tracing::warn!(
                    "rows that are gone from {name} are not deleted from Kafka: {reason}"
                );
                return if snapshot.requested || is_automatic {
                    done(true)
                } else {
                    done_keeping_flag(writer)
                };
            }
        };
        // Another connector may write to a routed topic, so its keys are deleted only on request.
        if !(matches!(plan.route, Route::Own(_)) || snapshot.may_delete || is_automatic) {
            return done_keeping_flag(writer);
        }
        let digests = self.io.with_registry(|| Digests::new(&plan)).await?;
        if writer.tables.is_invalidated(name) {
            return Ok(Step::Discarded(Discarded::Invalidated));
        }
        writer.tables.edit(name).phase.start_deleting();
        self.search = Some(StaleKeySearch { topic, spans: Vec::new(), start_offsets, digests });
        self.deleting_plan = Some(plan);
        Ok(Step::Advanced { rows })
    }

    /// The search sees every record so far, and a new window sees every key that is written later.
    async fn begin_search(
        &mut self,
        writer: &mut Writer<'a>,
        mut search: StaleKeySearch,
    ) -> Result<Step, Failure> {
        search.spans = self.committed_spans(writer, &search.topic).await?;
        self.open_window(writer, true);
        tracing::info!("{}: looking for keys that are gone", self.name);
        self.reader.find_stale_keys(search);
        Ok(Step::Requested)
    }
}

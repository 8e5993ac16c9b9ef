//! One attempt at one table's copy: what to order next, and when a reply may be published.
//! It is only ever advanced between two of the stream's transactions.

use std::rc::Rc;
use std::sync::Arc;

use rowcast_casting::{Table, TableName};
use rowcast_sink::{CopyState, Cursor, Digests, Plan, Route};
use rowcast_source::{Described, LogPosition, Opening, Outcome, Progress, Request, SourceError};

use super::publish::{self, Void, edit_copy};
use super::worker::{Order, Reply, Worker};
use super::{Sweep, Window};
use crate::failure::Failure;
use crate::task::Pipeline;
use crate::{planning, servers};

/// Until a chunk has shown how wide the rows are.
const FIRST_CHUNK_ROWS: usize = 1024;

pub struct Job {
    pub name: TableName,
    pub worker: Worker,
    server_uuid: String,
    /// For a keyless table's view.
    opening: Opening,
    /// Waits for the stream to reach its fence.
    reply: Option<Reply>,
    pub has_scanned: bool,
    /// Set once the rows of a resync are all copied.
    sweeping: Option<Rc<Plan>>,
}

pub enum Step {
    Waiting,
    /// With an estimate of the table's rows.
    Began(u64),
    /// The table turns out to need a scan, which is ordered.
    Scanning,
    Advanced {
        rows: usize,
    },
    Done {
        rows: usize,
        is_replaced: bool,
    },
    Void(Void),
    Failed(SourceError),
    FilterFailed(SourceError),
}

impl Job {
    pub fn begin(name: TableName, worker: Worker, server_uuid: &str, opening: Opening) -> Self {
        worker.order(Order::Survey(name.clone(), server_uuid.into()));
        Self {
            name,
            worker,
            server_uuid: server_uuid.into(),
            opening,
            reply: None,
            has_scanned: false,
            sweeping: None,
        }
    }

    pub fn step(
        &mut self,
        pipeline: &mut Pipeline<'_>,
        reached: LogPosition,
    ) -> Result<Step, Failure> {
        if self.reply.is_none() {
            self.reply = self.worker.reply();
            // The next chunk is read while this one is published.
            if let Some(Reply::Read(Outcome::Chunk(chunk))) = &self.reply
                && chunk.next.is_some()
            {
                pipeline.plans.lane(&self.name).borrow_mut().window.as_mut().map(Window::turn);
                let request = self.request(pipeline, chunk.next.clone(), chunk.next_rows);
                self.order_chunk(pipeline, request);
            }
        }
        let is_due = |reply: &mut Reply| match reply {
            // Far from the binlog's end, a window would only fill up. And the stream may yet show
            // that the table needs no copy.
            Reply::Surveyed { log_end, .. } => *log_end <= reached,
            Reply::Read(Outcome::Chunk(chunk)) => chunk.fence <= reached,
            Reply::Scanned(part) => part.fence <= reached,
            _ => true,
        };
        match self.reply.take_if(is_due) {
            Some(reply) => self.act(pipeline, reply),
            None => Ok(Step::Waiting),
        }
    }

    fn act(&mut self, pipeline: &mut Pipeline<'_>, reply: Reply) -> Result<Step, Failure> {
        let name = &self.name;
        let (staged, rows, finished) = match reply {
            Reply::Surveyed { rows, .. } => return self.read(pipeline).map(|()| Step::Began(rows)),
            Reply::Read(Outcome::NeedsScan { has_key }) => return Ok(self.scan(pipeline, has_key)),
            Reply::Read(Outcome::Chunk(chunk)) if self.copy(pipeline).sweeping => {
                return self.after_rows(pipeline, &chunk.described, 0);
            }
            Reply::Read(Outcome::Chunk(chunk)) => {
                let finished = chunk.next.is_none().then(|| chunk.described.clone());
                (publish::chunk(pipeline, name, &chunk)?, chunk.rows.len(), finished)
            }
            Reply::Scanned(part) => {
                let is_first = !std::mem::replace(&mut self.has_scanned, true);
                let finished = part.is_last.then(|| part.described.clone());
                (publish::part(pipeline, name, &part, is_first)?, part.rows.len(), finished)
            }
            Reply::Stale(stale) => {
                let staged =
                    self.sweeping.as_ref().map(|plan| publish::deletions(pipeline, plan, &stale));
                (staged.unwrap_or(Ok(Ok(())))?, 0, None)
            }
            Reply::Swept => return Ok(Step::Done { rows: 0, is_replaced: false }),
            Reply::ReadFailed(error) => return Ok(Step::Failed(error)),
            Reply::FilterFailed(error) => return Ok(Step::FilterFailed(error)),
            Reply::Failed(failure) => return Err(failure),
        };
        match (staged, finished) {
            (Err(void), _) => Ok(Step::Void(void)),
            (Ok(()), None) => Ok(Step::Advanced { rows }),
            (Ok(()), Some(described)) => self.after_rows(pipeline, &described, rows),
        }
    }

    fn copy(&self, pipeline: &Pipeline<'_>) -> CopyState {
        pipeline.ledger.copy_of(&self.name).cloned().unwrap_or_default()
    }

    fn open(&self, pipeline: &mut Pipeline<'_>, window: Window) {
        pipeline.plans.lane(&self.name).borrow_mut().window = Some(window);
    }

    fn read(&self, pipeline: &mut Pipeline<'_>) -> Result<(), Failure> {
        let copy = self.copy(pipeline);
        if copy.resync && copy.marks.is_none() {
            pipeline.output.commit()?;
            let route = pipeline.config.rules.format.route(&self.name);
            let spans =
                route.topic().map_or(Ok(Vec::new()), |topic| pipeline.cluster.spans(topic))?;
            edit_copy(pipeline, &self.name, |copy| {
                copy.marks = Some(spans.iter().map(|span| span.end).collect())
            });
        }
        if copy.cursor.is_none() && !copy.sweeping && copy.rows > 0 {
            edit_copy(pipeline, &self.name, |copy| copy.rows = 0);
        }
        let progress =
            |Cursor { fingerprint, after, end, .. }| Progress { fingerprint, cursor: after, end };
        let mut request = self.request(pipeline, copy.cursor.map(progress), FIRST_CHUNK_ROWS);
        if copy.sweeping {
            // Only the table's definition is wanted.
            request.filter = Some("FALSE".into());
        }
        self.open(pipeline, Window::of_keys());
        self.order_chunk(pipeline, request);
        Ok(())
    }

    fn order_chunk(&self, pipeline: &Pipeline<'_>, request: Request) {
        let (rules, hidden) = (pipeline.config.rules.clone(), pipeline.ledger.hidden(&self.name));
        let is_shown = move |table: &Table, index| {
            rules.layout((table, &hidden), None, &[]).is_ok_and(|it| it.shows_column(index))
        };
        self.worker.order(Order::Chunk(request, Arc::new(is_shown)));
    }

    fn scan(&self, pipeline: &mut Pipeline<'_>, has_key: bool) -> Step {
        let mut request = self.request(pipeline, None, 0);
        if !has_key && request.filter.is_some() {
            return Step::FilterFailed(SourceError::Rejected(
                "a part of a keyless table cannot be copied".into(),
            ));
        }
        if self.copy(pipeline).sweeping && has_key {
            request.filter = Some("FALSE".into());
        }
        self.open(pipeline, if has_key { Window::of_keys() } else { Window::holding() });
        self.worker
            .order(Order::Scan(request, if has_key { Opening::AtOnce } else { self.opening }));
        Step::Scanning
    }

    fn request(&self, pipeline: &Pipeline<'_>, progress: Option<Progress>, rows: usize) -> Request {
        let settings = &pipeline.config.snapshots;
        let copy = self.copy(pipeline);
        let first_filter =
            settings.first_filter(&self.name).filter(|_| !copy.requested && !copy.resync);
        let view = (self.server_uuid.clone(), pipeline.output.position.done.clone());
        Request {
            filter: copy.filter.or(first_filter.map(String::from)),
            progress,
            ..servers::first_rows(pipeline.config, &self.name, view, settings.rows_in_chunk(rows))
        }
    }

    fn leave_flagged(&self, pipeline: &mut Pipeline<'_>, rows: usize) -> Step {
        edit_copy(pipeline, &self.name, |copy| copy.resync = false);
        Step::Done { rows, is_replaced: false }
    }

    /// A resync goes on to delete what the table no longer has.
    fn after_rows(
        &mut self,
        pipeline: &mut Pipeline<'_>,
        described: &Described,
        rows: usize,
    ) -> Result<Step, Failure> {
        let (config, copy, is_keyless) =
            (pipeline.config, self.copy(pipeline), described.table.key.is_empty());
        let marks = copy.marks.filter(|marks| marks.iter().any(|&mark| mark > 0));
        let is_flagged = pipeline
            .ledger
            .get(&self.name)
            .is_some_and(|it| it.published && it.needs_resync.is_some());
        if std::mem::take(&mut pipeline.plans.lane(&self.name).borrow_mut().repeats_rows)
            && !copy.requested
        {
            pipeline.ledger.mark(
                &self.name,
                "its rows were copied again, and its topic takes no op=t to say so",
            );
            return Ok(self.leave_flagged(pipeline, rows));
        }
        if is_keyless || marks.is_none() && !is_flagged {
            return Ok(Step::Done { rows, is_replaced: is_keyless });
        }
        let plan = pipeline.bind_copied(described)?;
        let (topic, marks) =
            match (planning::mirror(config, &plan, &pipeline.ledger.captured())?, marks) {
                (Err(reason), _) => {
                    tracing::warn!(
                        "rows that are gone from {} are not deleted from Kafka: {reason}",
                        self.name
                    );
                    return Ok(match copy.requested || config.snapshots.resyncs_automatically {
                        true => Step::Done { rows, is_replaced: true },
                        false => self.leave_flagged(pipeline, rows),
                    });
                }
                (Ok(topic), Some(marks)) => (topic.to_owned(), marks),
                (Ok(_), None) => return Ok(Step::Done { rows, is_replaced: false }),
            };
        // Another connector may write to a routed topic, so its keys are deleted only on request.
        if !(matches!(plan.route, Route::Own(_))
            || copy.deletes
            || config.snapshots.resyncs_automatically)
        {
            return Ok(self.leave_flagged(pipeline, rows));
        }
        let digests = Digests::new(&plan)?;
        self.sweeping = Some(plan);
        if pipeline.ledger.is_disturbed(&self.name) {
            return Ok(Step::Void(Void::Disturbed));
        }
        edit_copy(pipeline, &self.name, |copy| copy.sweeping = true);
        // The sweep must see every record that precedes its window.
        pipeline.settle()?;
        pipeline.output.commit()?;
        self.open(pipeline, Window::of_keys());
        let (kafka, spans) = (config.kafka.clone(), pipeline.cluster.spans(&topic)?);
        tracing::info!("{}: looking for keys that are gone", self.name);
        self.worker.order(Order::Sweep(Sweep { kafka, digests, topic, spans, marks }.into()));
        Ok(Step::Advanced { rows })
    }
}

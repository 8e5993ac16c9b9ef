//! Notices what changes on the server with no event in the dump: `SET gtid_purged`, a reset of the
//! binlog, after which a dump can go on sending heartbeats, and a new replication filter.
//!
//! It only ends the session. The next start checks the server afresh, and halts, heals or waits.
//! The queries run on a thread of their own, so that a server that is slow to answer holds up no row.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rowcast_decoder::GtidSet;
use rowcast_source::{Endpoint, LogPosition, Mysql, ServerFilters, SourceError};

use crate::config::Rules;
use crate::failure::Failure;
use crate::task::Pipeline;

const INTERVAL: Duration = Duration::from_secs(2);

pub struct ServerWatch {
    requests: Sender<Request>,
    replies: Receiver<Option<Finding>>,
    /// When to ask again. `None` while a reply is awaited, and once one has found something.
    next: Option<Instant>,
    finding: Option<Finding>,
}

/// Where the stream stood before the server was asked.
struct Request {
    server_uuid: String,
    done: GtidSet,
    reached: LogPosition,
    /// While tables are copied, their readers may need every connection that the account may have.
    keeps_connection: bool,
}

struct Finding {
    cause: String,
    /// The stream first publishes all that lies before this.
    after: Option<LogPosition>,
}

impl ServerWatch {
    pub fn spawn(pipeline: &Pipeline<'_>) -> Self {
        let ((requests, inbox), (outbox, replies)) = (mpsc::channel(), mpsc::channel());
        let mut watcher = Watcher {
            endpoint: pipeline.config.mysql.clone(),
            rules: pipeline.config.rules.clone(),
            mysql: None,
            harmless: ServerFilters::default(),
            failures: 0,
        };
        let span = tracing::Span::current();
        thread::spawn(move || {
            span.in_scope(|| {
                inbox.iter().try_for_each(|it| outbox.send(watcher.answer(&it))).is_ok()
            })
        });
        Self { requests, replies, next: Some(pipeline.now + INTERVAL), finding: None }
    }

    /// It never waits.
    pub fn poll(&mut self, pipeline: &Pipeline<'_>, reached: LogPosition) -> Result<(), Failure> {
        if let Ok(finding) = self.replies.try_recv() {
            self.next = finding.is_none().then(|| pipeline.now + INTERVAL);
            self.finding = finding;
        }
        if let Some(found) = self.finding.take_if(|it| it.after.is_none_or(|end| end <= reached)) {
            return Err(Failure::Passing(found.cause));
        }
        let position = &pipeline.output.position;
        if let Some(binlog) = &position.binlog
            && self.next.take_if(|next| *next <= pipeline.now).is_some()
        {
            let request = Request {
                server_uuid: binlog.server_uuid.clone(),
                done: position.done.clone(),
                reached,
                keeps_connection: pipeline.ledger.iter().all(|(_, state)| state.copy.is_none()),
            };
            let ended = |_| Failure::Passing("the thread that watches MySQL has ended".into());
            self.requests.send(request).map_err(ended)?;
        }
        Ok(())
    }
}

struct Watcher {
    endpoint: Endpoint,
    rules: Arc<Rules>,
    mysql: Option<Mysql>,
    /// The last filters that were found to touch no captured table.
    harmless: ServerFilters,
    /// How many checks in a row have failed.
    failures: u32,
}

impl Watcher {
    /// A check that fails is no reason to give up a dump that works.
    fn answer(&mut self, request: &Request) -> Option<Finding> {
        match self.check(request) {
            Ok(finding) => {
                self.failures = 0;
                finding
            }
            Err(error) => {
                self.failures = self.failures.saturating_add(1);
                if self.failures == 5 {
                    tracing::warn!("the server's GTIDs and filters cannot be checked: {error}");
                }
                None
            }
        }
    }

    fn check(&mut self, request: &Request) -> Result<Option<Finding>, SourceError> {
        let mut mysql = self.mysql.take().map_or_else(|| Mysql::connect(&self.endpoint), Ok)?;
        let server = mysql.state()?;
        // The address has moved on, and the dump has not. Another server's state says nothing.
        if server.uuid != request.server_uuid {
            return Ok(None);
        }
        let end = mysql.log_end()?;
        if end < request.reached || !server.logged().contains_all(&request.done) {
            return Ok(Some(Finding {
                cause: "the server's binlog was reset".into(),
                after: None,
            }));
        }
        // An ordinary purge may take a file that the stream has received and not yet finished with.
        if !request.done.contains_all(&server.purged) {
            let unlogged = mysql.never_logged(&server)?.difference(&request.done);
            if !unlogged.is_empty() {
                let cause =
                    format!("gtid_purged has gained {unlogged}, which the binlog never held");
                return Ok(Some(Finding { cause, after: Some(end) }));
            }
        }
        let filters = mysql.filters(server.folds_names)?;
        if filters != self.harmless && !filters.is_empty() && !self.rules.accepts_server_filters {
            let captured = mysql.tables()?.into_iter().filter(|name| self.rules.captures(name));
            if let Some(cause) = filters.problems(&captured.collect()).into_iter().next() {
                return Ok(Some(Finding { cause, after: None }));
            }
            self.harmless = filters;
        }
        self.mysql = request.keeps_connection.then_some(mysql);
        Ok(None)
    }
}

//! Ends a read that holds up the application.
//!
//! A read keeps a shared lock on its table. An ALTER, a `LOCK TABLES`, a flush or a write to a MyISAM
//! table waits for that lock, and every later statement on the table queues behind the one that
//! waits. So a second connection keeps asking for no rows of the table. When that query has to queue
//! too, it kills the reading connection, which an account may do to its own with no grant.
//! See `a_read_gives_way_to_what_waits_behind_it`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::select::condition;
use super::{ReadOptions, Request};
use crate::client::quoted_table;
use crate::{Endpoint, Mysql, SourceError};

/// One probe that is slow may only mean that the server was.
const BLOCKED_PROBES: usize = 2;
/// How soon a cancelled read is noticed.
const LONGEST_INTERVAL: Duration = Duration::from_millis(250);
/// A table that is locked for longer than this makes room for the next.
const LONGEST_LOCK_WAIT: Duration = Duration::from_millis(500);
/// What a statement gets for the network, on top of the server's own limit.
const MARGIN: Duration = Duration::from_secs(10);

struct Watcher<'a> {
    connection: Option<Box<Mysql>>,
    endpoint: Endpoint,
    request: &'a Request,
    options: &'a ReadOptions,
    probe: String,
    reader_id: u64,
    reader_opened: Instant,
}

impl ReadOptions {
    /// The wait for the next probe and the blocked probes take three of these together.
    fn probe_time(&self) -> Duration {
        (self.longest_hold / 8).max(Duration::from_millis(10))
    }
}

impl Mysql {
    /// Another connection to the server that the request names.
    pub(super) fn connect_for(endpoint: &Endpoint, request: &Request) -> Result<Self, SourceError> {
        let mut mysql = Self::connect(endpoint)?;
        mysql.check_identity(&request.server_uuid)?;
        mysql.execute("SET SESSION TRANSACTION READ ONLY").map(|()| mysql)
    }

    /// It comes before the read, since a queue on a table soon uses up the server's connections.
    pub(super) fn connect_watcher(&mut self, request: &Request) -> Result<(), SourceError> {
        if self.watcher.is_none() {
            self.watcher = Some(Self::connect_for(self.endpoint(), request)?.into());
        }
        Ok(())
    }

    /// Takes the table's metadata lock for the open transaction.
    pub(super) fn hold_definition(
        &mut self,
        request: &Request,
        options: &ReadOptions,
    ) -> Result<(), SourceError> {
        let wait = (options.probe_time() * 2).min(LONGEST_LOCK_WAIT);
        match self.completes(&select_nothing(request, "TRUE", wait), wait + MARGIN)? {
            true => Ok(()),
            false => Err(SourceError::Unavailable(
                "another session has locked the table, or is waiting to".into(),
            )),
        }
    }

    /// Runs `read`, and fails if it had to be ended. Its flag is set from that moment on.
    pub(super) fn watched<T>(
        &mut self,
        request: &Request,
        options: &ReadOptions,
        read: impl FnOnce(&mut Self, &AtomicBool) -> Result<T, SourceError>,
    ) -> Result<T, SourceError> {
        // The filter is named so that the probe also asks for the tables of its subqueries.
        // The probe is not a prepared statement, so it takes nothing that could start a second one.
        let filter = condition(request.filter.as_deref().filter(|it| !it.contains(';')))?;
        let mut watcher = Watcher {
            probe: select_nothing(request, &filter, options.probe_time()),
            connection: self.watcher.take(),
            endpoint: self.endpoint().clone(),
            request,
            options,
            reader_id: self.id(),
            reader_opened: self.opened,
        };
        let is_ended = AtomicBool::new(false);
        let outcome = thread::scope(|scope| {
            let (_reading, finished) = mpsc::channel();
            let (watcher, is_ended) = (&mut watcher, &is_ended);
            scope.spawn(move || watcher.run(&finished, is_ended));
            read(self, is_ended)
        });
        if is_ended.into_inner() {
            return Err(SourceError::Unavailable(
                "the read gave way to a statement that waited for the table, such as an ALTER"
                    .into(),
            ));
        }
        // The server would go on with a statement that we no longer wait for.
        if matches!(outcome, Err(SourceError::Unavailable(_))) {
            watcher.kill_reader();
        }
        self.watcher = watcher.connection;
        outcome
    }

    /// Ends another connection of this account. That may have ended already, which is as good.
    pub(super) fn kill(&mut self, id: u64) -> bool {
        let outcome = self.completes(&format!("KILL {id}"), Duration::from_secs(2));
        !matches!(outcome, Err(SourceError::Unavailable(_)))
    }
}

impl Watcher<'_> {
    fn run(&mut self, finished: &Receiver<()>, is_ended: &AtomicBool) {
        let interval = self.options.probe_time().min(LONGEST_INTERVAL);
        let mut blocked = 0;
        loop {
            let wait =
                if blocked == 0 || self.connection.is_none() { interval } else { Duration::ZERO };
            if finished.recv_timeout(wait) != Err(RecvTimeoutError::Timeout) {
                return;
            }
            if self.connection.is_none() {
                self.connection = self.reconnect();
            }
            if blocked >= BLOCKED_PROBES || self.options.is_cancelled.load(Relaxed) {
                is_ended.store(true, Relaxed);
                if self.kill_reader() {
                    return;
                }
            } else {
                blocked = if self.is_blocked() { blocked + 1 } else { 0 };
            }
        }
    }

    fn is_blocked(&mut self) -> bool {
        let patience = self.options.probe_time() + MARGIN;
        let outcome = self.connection.as_mut().map(|it| it.completes(&self.probe, patience));
        self.connection.take_if(|_| matches!(outcome, Some(Err(SourceError::Unavailable(_)))));
        matches!(outcome, Some(Ok(false)))
    }

    fn kill_reader(&mut self) -> bool {
        self.connection.take_if(|connection| !connection.kill(self.reader_id));
        self.connection.is_some()
    }

    /// A server that has restarted may have given the reader's id to someone else.
    fn reconnect(&self) -> Option<Box<Mysql>> {
        let reader_age = self.reader_opened.elapsed().as_secs();
        let mut mysql = Mysql::connect_for(&self.endpoint, self.request).ok()?;
        let (_, uptime): (String, u64) =
            mysql.query_one("SHOW GLOBAL STATUS LIKE 'Uptime'").ok()?;
        (uptime + 1 >= reader_age).then(|| mysql.into())
    }
}

/// A query that takes the locks of a read, and gives up after `limit`.
fn select_nothing(request: &Request, filter: &str, limit: Duration) -> String {
    format!(
        "SELECT /*+ MAX_EXECUTION_TIME({}) */ 1 FROM {} WHERE FALSE AND {filter} LIMIT 0",
        limit.as_millis(),
        quoted_table(&request.table)
    )
}

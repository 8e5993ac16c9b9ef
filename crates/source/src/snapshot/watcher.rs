//! Ends a read that blocks the application.
//!
//! A read keeps a shared lock on its table. An ALTER, a `LOCK TABLES`, a flush or a write to a
//! MyISAM table waits for that lock, and every later statement on the table queues behind the one
//! that waits. So a second connection, the watcher, keeps probing the table with a query for no
//! rows. When the probe has to queue too, the watcher kills the reading connection. An account
//! needs no grant to kill its own connections. See `a_read_gives_way_to_what_waits_behind_it`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use mysql_common::row::Row;
use rowcast_engine::mysql::{ReadRequest, SourceError, quoted_table};

use super::selection::condition;
use crate::client::Mysql;
use crate::endpoint::Endpoint;
use crate::read_options::ReadOptions;

/// How many probes in a row must be blocked. One slow probe may only mean that the server is busy.
const BLOCKED_PROBES: usize = 2;
/// The longest time between probes, which is also how soon a cancelled read is noticed.
const LONGEST_INTERVAL: Duration = Duration::from_millis(250);
/// The longest wait for a table's metadata lock. After it the read fails, so that other tables can
/// go on.
const LONGEST_LOCK_WAIT: Duration = Duration::from_millis(500);
/// The time that a statement is allowed for the network, on top of its limit on the server.
const NETWORK_MARGIN: Duration = Duration::from_secs(10);

/// Probes the table during one read.
struct Watcher<'a> {
    connection: Option<Box<Mysql>>,
    endpoint: Endpoint,
    request: &'a ReadRequest,
    options: &'a ReadOptions,
    probe: String,
    reader_id: u64,
    reader_opened: Instant,
}

impl ReadOptions {
    /// The time limit of one probe, and the wait between two. Noticing a blocked table takes up to
    /// three times this: one wait and two probes.
    fn probe_time(&self) -> Duration {
        (self.longest_hold / 8).max(Duration::from_millis(10))
    }
}

impl Mysql {
    /// Opens another read-only connection to the server that the request names.
    pub(super) fn connect_for(
        endpoint: &Endpoint,
        request: &ReadRequest,
    ) -> Result<Self, SourceError> {
        let mut mysql = Self::connect(endpoint)?;
        mysql.check_identity(&request.server_uuid)?;
        mysql.execute("SET SESSION TRANSACTION READ ONLY").map(|()| mysql)
    }

    /// Connects the watcher. This must come before the read, since statements that queue for a
    /// table soon use up the server's connections.
    pub(super) fn connect_watcher(&mut self, request: &ReadRequest) -> Result<(), SourceError> {
        if self.watcher.is_none() {
            self.watcher = Some(Self::connect_for(self.endpoint(), request)?.into());
        }
        Ok(())
    }

    /// Takes the table's metadata lock for the open transaction. The statements `before` and `after`
    /// go in the same command, and their rows are returned. `before` must end in a semicolon.
    pub(super) fn take_metadata_lock(
        &mut self,
        request: &ReadRequest,
        options: &ReadOptions,
        [before, after]: [&str; 2],
    ) -> Result<Vec<Row>, SourceError> {
        let wait = (options.probe_time() * 2).min(LONGEST_LOCK_WAIT);
        let sql = format!("{before} {}; {after}", self.select_nothing(request, "TRUE", wait));
        self.query_in_time(&sql, wait + NETWORK_MARGIN)?.ok_or_else(|| {
            SourceError::Unavailable(
                "another session has locked the table, or is waiting to".into(),
            )
        })
    }

    /// Runs `read` under the watcher, and fails if the watcher ended it. `read` is given a flag
    /// that the watcher sets at that moment.
    pub(super) fn watched<T>(
        &mut self,
        request: &ReadRequest,
        options: &ReadOptions,
        read: impl FnOnce(&mut Self, &AtomicBool) -> Result<T, SourceError>,
    ) -> Result<T, SourceError> {
        // The probe includes the filter, so that it also locks the tables of the filter's
        // subqueries. The probe is not a prepared statement, so it leaves out a filter that has a
        // semicolon.
        let filter = condition(request.filter.as_deref().filter(|filter| !filter.contains(';')))?;
        let mut watcher = Watcher {
            probe: self.select_nothing(request, &filter, options.probe_time()),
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

    /// A query that takes the locks of a read, and gives up after `limit`.
    fn select_nothing(&self, request: &ReadRequest, filter: &str, limit: Duration) -> String {
        let rest =
            format!("1 FROM {} WHERE FALSE AND {filter} LIMIT 0", quoted_table(&request.table));
        self.dialect().select_within(limit, &rest)
    }

    /// Ends another connection of this account, which may have ended already. Returns false if the
    /// server could not be asked.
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
        let timeout = self.options.probe_time() + NETWORK_MARGIN;
        let outcome = self.connection.as_mut().map(|mysql| mysql.completes(&self.probe, timeout));
        self.connection.take_if(|_| matches!(outcome, Some(Err(SourceError::Unavailable(_)))));
        matches!(outcome, Some(Ok(false)))
    }

    /// Returns whether the server could be asked.
    fn kill_reader(&mut self) -> bool {
        self.connection.take_if(|connection| !connection.kill(self.reader_id));
        self.connection.is_some()
    }

    /// Returns `None` if the server has restarted since the reader connected: another client may
    /// have the reader's id by now, and must not be killed.
    fn reconnect(&self) -> Option<Box<Mysql>> {
        let reader_age = self.reader_opened.elapsed().as_secs();
        let mut mysql = Mysql::connect_for(&self.endpoint, self.request).ok()?;
        let (_, uptime): (String, u64) =
            mysql.query_one("SHOW GLOBAL STATUS LIKE 'Uptime'").ok()?;
        (uptime + 1 >= reader_age).then(|| mysql.into())
    }
}

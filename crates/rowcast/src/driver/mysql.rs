//! The connections for queries. Each has a thread of its own, so that a slow query holds up no other work.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_engine::mysql::SourceError;
use rowcast_engine::request::{ConnectionId, MysqlReply, MysqlRequest};
use rowcast_settings::Config;
use rowcast_source::{Dump, Endpoint, Mysql, ReadOptions};

/// How long the driver's end waits for reads of tables to be ended on the server.
const STOP_TIME: Duration = Duration::from_secs(2);
/// How often a resting connection looks at whether it has been closed.
const REST_CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub fn read_options(config: &Config) -> ReadOptions {
    ReadOptions { longest_hold: config.engine.snapshots.longest_hold, ..ReadOptions::default() }
}

pub struct Connections<'a> {
    config: &'a Config,
    open: BTreeMap<ConnectionId, ConnectionThread>,
    /// The threads of closed connections that have read tables, and may still be ending a read.
    ending: Vec<JoinHandle<()>>,
    pace: Pace,
}

/// Keeps some requests, all together, to half of one connection's time. It holds the end of their rest.
#[derive(Clone, Default)]
struct Pace(Arc<Mutex<Option<Instant>>>);

impl Pace {
    /// Counts a request, and returns when its connection may go on.
    fn count(&self, start: Instant, end: Instant) -> Instant {
        let mut rested = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let from = rested.map_or(start, |time| time.max(start));
        *rested.insert(from + (end - start) * 2)
    }
}

struct ConnectionThread {
    requests: Sender<MysqlRequest>,
    is_cancelled: Arc<AtomicBool>,
    has_read_tables: bool,
    thread: JoinHandle<()>,
}

impl<'a> Connections<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, open: BTreeMap::new(), ending: Vec::new(), pace: Pace::default() }
    }

    pub fn serve(&mut self, id: ConnectionId, request: MysqlRequest) {
        let connection = self
            .open
            .entry(id)
            .or_insert_with(|| ConnectionThread::spawn(self.config, self.pace.clone()));
        connection.has_read_tables |=
            matches!(request, MysqlRequest::ReadChunk { .. } | MysqlRequest::Scan { .. });
        // If the thread has died, the request's reply is dropped, which tells the engine.
        let _ = connection.requests.send(request);
    }

    pub fn close(&mut self, id: ConnectionId) {
        let Some(connection) = self.open.remove(&id) else { return };
        connection.is_cancelled.store(true, Relaxed);
        self.ending.retain(|thread| !thread.is_finished());
        self.ending.extend(connection.has_read_tables.then_some(connection.thread));
    }
}

impl Drop for Connections<'_> {
    /// The server would go on with a slow statement, and keep its lock, after this process has ended.
    fn drop(&mut self) {
        // Only a panic leaves connections open.
        Vec::from_iter(self.open.keys().copied()).into_iter().for_each(|id| self.close(id));
        let start = Instant::now();
        while !self.ending.iter().all(JoinHandle::is_finished) && start.elapsed() < STOP_TIME {
            thread::sleep(Duration::from_millis(5));
        }
    }
}

impl ConnectionThread {
    fn spawn(config: &Config, pace: Pace) -> Self {
        let (requests, received) = mpsc::channel();
        let (endpoint, options) = (config.mysql.clone(), read_options(config));
        let (is_cancelled, driver) = (options.is_cancelled.clone(), thread::current());
        let (is_closed, span) = (is_cancelled.clone(), tracing::Span::current());
        let thread = thread::spawn(move || {
            let mut client = Client { endpoint, options, driver, pace, connection: None };
            // Nobody waits for the requests that are still queued when the connection is closed.
            let wanted = received.iter().take_while(|_| !is_closed.load(Relaxed));
            span.in_scope(|| wanted.for_each(|request| client.serve(request)));
        });
        Self { requests, is_cancelled, has_read_tables: false, thread }
    }
}

/// What a connection's thread holds.
struct Client {
    endpoint: Endpoint,
    options: ReadOptions,
    driver: Thread,
    /// The pace of all the connector's paced reads of tables.
    pace: Pace,
    connection: Option<Mysql>,
}

impl Client {
    fn serve(&mut self, request: MysqlRequest) {
        use MysqlRequest::*;
        match request {
            Connect(reply) => self.ask(&reply, |_| Ok(())),
            Execute(sql, reply) => self.ask(&reply, |it| it.execute(&sql)),
            State(reply) => self.ask(&reply, Mysql::state),
            CheckIdentity(uuid, reply) => self.ask(&reply, |it| it.check_identity(&uuid)),
            UnmetPrerequisites(databases, reply) => self.ask(&reply, |it| {
                it.unmet_prerequisites(&Vec::from_iter(databases.iter().map(String::as_str)))
            }),
            Filters { folds_names, reply } => self.ask(&reply, |it| it.filters(folds_names)),
            IsReplica(reply) => self.ask(&reply, Mysql::is_replica),
            LoadingConnection(reply) => self.ask(&reply, Mysql::loading_connection),
            PreparedXids(reply) => self.ask(&reply, Mysql::prepared_xids),
            LogEnd(reply) => self.ask(&reply, Mysql::log_end),
            HasExecuted(set, reply) => self.ask(&reply, |it| it.has_executed(&set)),
            BinlogFiles(reply) => self.ask(&reply, Mysql::binlog_files),
            LoggedBefore(file, reply) => self.ask(&reply, |it| it.logged_before(&file)),
            DomainsAt { file, offset, reply } => {
                self.ask(&reply, |it| it.domains_at(&file, offset))
            }
            StartsAnonymous(file, reply) => self.ask(&reply, |it| it.starts_anonymous(&file)),
            NeverLogged(state, reply) => self.ask(&reply, |it| it.never_logged(&state)),
            FileCreated { file, server_uuid, reply } => {
                self.answer(&reply, Dump::file_created(&self.endpoint, &file, &server_uuid));
            }
            Retention(reply) => self.ask(&reply, |it| Ok(it.retention()?.length)),
            Tables(reply) => self.ask(&reply, Mysql::tables),
            ColumnsByTable(reply) => self.ask(&reply, Mysql::columns_by_table),
            Columns(table, reply) => self.ask(&reply, |it| it.columns(Some(&table))),
            Describe(table, reply) => self.ask(&reply, |it| it.describe(&table)),
            Definitions(tables, reply) => {
                self.ask(&reply, |it| tables.iter().map(|table| it.definition(table)).collect())
            }
            DatabaseCharsets(reply) => self.ask(&reply, Mysql::database_charsets),
            Label(request, reply) => self.ask(&reply, |it| it.label(&request)),
            IsView(table, reply) => self.ask(&reply, |it| it.is_view(&table)),
            ViewNames(reply) => self.ask(&reply, Mysql::view_names),
            IsStoredFunction(word, reply) => self.ask(&reply, |it| it.is_stored_function(&word)),
            Triggers { database, since, reply } => {
                self.ask(&reply, |it| it.triggers(&database, since))
            }
            LogsCascades(reply) => self.ask(&reply, Mysql::logs_cascades),
            ForeignKeys(reply) => self.ask(&reply, Mysql::foreign_keys),
            CollationKeys { collation, texts, is_paced, reply } => {
                let start = Instant::now();
                self.ask(&reply, |it| it.collation_keys(&collation, &texts));
                // A cascade may be waiting for this connection, so it does not rest for other reads.
                self.rest_if_paced(is_paced, &Pace::default(), start);
            }
            ReadsEverything(reply) => self.ask(&reply, Mysql::reads_everything),
            ReadsAllOf(database, reply) => self.ask(&reply, |it| it.reads_all_of(&database)),
            IsDenied(table, reply) => self.ask(&reply, |it| it.is_denied(&table)),
            EstimateRows(table, reply) => self.ask(&reply, |it| it.estimate_rows(&table)),
            FirstWithRows { tables, time_limit, reply } => self.ask(&reply, |it| {
                it.with_time_limit(time_limit, |it| {
                    tables.into_iter().find(|table| may_have_rows(it, table))
                })
            }),
            ReadChunk { request, may_store, reply } => {
                self.options.may_store = may_store;
                let start = Instant::now();
                self.ask(&reply, |it| it.read_chunks(&request));
                self.rest_if_paced(request.is_paced, &self.pace, start);
            }
            Scan { request, opening, reply } => {
                let (mut start, mysql) = (Instant::now(), self.take_connection());
                let each = |part| {
                    self.rest_if_paced(request.is_paced, &self.pace, start);
                    let is_wanted = self.answer(&reply, Ok(part));
                    start = Instant::now();
                    is_wanted
                };
                if let Err(error) = mysql.and_then(|it| it.scan(&request, opening, each)) {
                    self.answer(&reply, Err(error));
                }
            }
        }
    }

    /// Rests for a request that has run since `start`, or until the connection is closed.
    fn rest_if_paced(&self, is_paced: bool, pace: &Pace, start: Instant) {
        let is_open = || !self.options.is_cancelled.load(Relaxed);
        if !(is_paced && is_open()) {
            return;
        }
        let end = pace.count(start, Instant::now());
        while is_open()
            && let Some(left) = end.checked_duration_since(Instant::now())
        {
            thread::sleep(left.min(REST_CHECK_INTERVAL));
        }
    }

    fn take_connection(&mut self) -> Result<Mysql, SourceError> {
        let mysql = self.connection.take().map_or_else(|| Mysql::connect(&self.endpoint), Ok)?;
        Ok(mysql.with_read_options(self.options.clone()))
    }

    fn ask<T>(
        &mut self,
        reply: &MysqlReply<T>,
        query: impl FnOnce(&mut Mysql) -> Result<T, SourceError>,
    ) {
        let answer = self.take_connection().and_then(|mut mysql| {
            let answer = query(&mut mysql);
            self.connection =
                (!matches!(answer, Err(SourceError::Unavailable(_)))).then_some(mysql);
            answer
        });
        self.answer(reply, answer);
    }

    /// Returns whether the engine still wanted the answer.
    fn answer<T>(&self, reply: &MysqlReply<T>, answer: Result<T, SourceError>) -> bool {
        let is_wanted = reply.send(answer);
        self.driver.unpark();
        is_wanted
    }
}

fn may_have_rows(mysql: &mut Mysql, table: &TableName) -> bool {
    !matches!(mysql.has_rows(table), Ok(false) | Err(SourceError::NoSuchTable(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_that_overlap_rest_for_each_other() {
        let (pace, zero) = (Pace::default(), Instant::now());
        let at = |seconds| zero + Duration::from_secs(seconds);
        assert_eq!(pace.count(at(0), at(3)), at(6));
        assert_eq!(pace.count(at(1), at(3)), at(10));
        assert_eq!(pace.count(at(20), at(21)), at(22));
    }
}

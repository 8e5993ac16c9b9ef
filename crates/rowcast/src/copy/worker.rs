//! A thread that does a copy's slow reading, so that the stream never waits for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_sink::Stale;
use rowcast_source::{
    ColumnChoice, Endpoint, LogPosition, Mysql, Opening, Outcome, ReadOptions, Request, Scanned,
    SourceError,
};

use super::sweep::Sweep;
use crate::config::Config;
use crate::failure::Failure;

/// How long a session's end waits for its reads to be ended on the server.
const STOP_TIME: Duration = Duration::from_secs(2);

pub enum Order {
    /// Where does the binlog of the server with this UUID end, and how large is the table?
    Survey(TableName, String),
    /// With the columns whose values a stored cursor may hold.
    Chunk(Request, ColumnChoice),
    Scan(Request, Opening),
    Sweep(Box<Sweep>),
}

pub enum Reply {
    Surveyed {
        log_end: LogPosition,
        rows: u64,
    },
    Read(Outcome),
    Scanned(Scanned),
    Stale(Vec<Stale>),
    Swept,
    ReadFailed(SourceError),
    /// The table can be read, but not with the request's filter.
    FilterFailed(SourceError),
    /// What no single table is the cause of.
    Failed(Failure),
}

/// Dropping it ends its read, and then the thread.
pub struct Worker {
    orders: Sender<Order>,
    replies: Receiver<Reply>,
    is_cancelled: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

pub fn read_options(config: &Config) -> ReadOptions {
    ReadOptions { longest_hold: config.snapshots.longest_hold, ..ReadOptions::default() }
}

impl Worker {
    /// The calling thread is unparked at each reply.
    pub fn spawn(config: &Config) -> Self {
        let ((orders, taken), (given, replies)) = (mpsc::channel(), mpsc::sync_channel(1));
        let (caller, span) = (thread::current(), tracing::Span::current());
        let (endpoint, options) = (config.mysql.clone(), read_options(config));
        let is_cancelled = options.is_cancelled.clone();
        let thread = thread::spawn(move || {
            let _entered = span.entered();
            let reply = |reply| given.send(reply).inspect(|()| caller.unpark()).is_ok();
            let mut reader = Reader { endpoint, options, connection: None };
            for order in taken {
                if let Err(failure) = reader.carry_out(order, &reply) {
                    reply(*failure);
                }
            }
        });
        Self { orders, replies, is_cancelled, thread: Some(thread) }
    }

    /// The server would go on with a slow statement, and keep its lock, after this process has ended.
    pub fn stop_all(workers: impl Iterator<Item = Self>) {
        let threads: Vec<_> = workers.filter_map(|mut worker| worker.thread.take()).collect();
        let start = Instant::now();
        while !threads.iter().all(JoinHandle::is_finished) && start.elapsed() < STOP_TIME {
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// If the thread has died, the next look for a reply says so.
    pub fn order(&self, order: Order) {
        let _ = self.orders.send(order);
    }

    pub fn reply(&self) -> Option<Reply> {
        match self.replies.try_recv() {
            Ok(reply) => Some(reply),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Reply::ReadFailed(SourceError::Unavailable(
                "the reading thread has ended".into(),
            ))),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.is_cancelled.store(true, Relaxed);
    }
}

struct Reader {
    endpoint: Endpoint,
    options: ReadOptions,
    /// It is put back only after an order that went well.
    connection: Option<Mysql>,
}

impl Reader {
    /// An error is the reply that says what went wrong.
    fn carry_out(
        &mut self,
        order: Order,
        reply: &impl Fn(Reply) -> bool,
    ) -> Result<(), Box<Reply>> {
        match order {
            Order::Survey(table, server_uuid) => {
                let mut mysql = self.connect()?;
                let mut survey = || {
                    mysql.check_identity(&server_uuid)?;
                    Ok(Reply::Surveyed {
                        rows: mysql.estimate_rows(&table)?,
                        log_end: mysql.log_end()?,
                    })
                };
                reply(survey().map_err(Reply::ReadFailed)?);
                self.connection = Some(mysql);
            }
            Order::Chunk(request, may_store) => {
                self.options.may_store = may_store;
                let outcome = self.read_chunk(&request)?;
                reply(Reply::Read(outcome.map_err(|error| self.find_fault(request, error))?));
            }
            Order::Scan(request, opening) => {
                let each = |part| reply(Reply::Scanned(part));
                let scanned = self.connect()?.scan(&request, opening, each);
                scanned.map_err(|error| self.find_fault(request, error))?;
            }
            Order::Sweep(sweep) => {
                let swept = sweep.run(|stale| reply(Reply::Stale(stale)));
                reply(swept.map_or_else(Reply::Failed, |()| Reply::Swept));
            }
        }
        Ok(())
    }

    fn connect(&mut self) -> Result<Mysql, Box<Reply>> {
        match self.connection.take().map_or_else(|| Mysql::connect(&self.endpoint), Ok) {
            Ok(mysql) => Ok(mysql.with_read_options(self.options.clone())),
            Err(error @ SourceError::Denied(_)) => Err(Reply::Failed(error.into()).into()),
            Err(error) => Err(Reply::ReadFailed(error).into()),
        }
    }

    fn read_chunk(
        &mut self,
        request: &Request,
    ) -> Result<Result<Outcome, SourceError>, Box<Reply>> {
        let mut mysql = self.connect()?;
        let outcome = mysql.read_chunk(request);
        self.connection = outcome.is_ok().then_some(mysql);
        Ok(outcome)
    }

    /// Reads a row with no filter, to tell a fault of the filter from one of the table.
    fn find_fault(&mut self, request: Request, error: SourceError) -> Box<Reply> {
        if request.filter.is_none()
            || !matches!(error, SourceError::Rejected(_) | SourceError::Denied(_))
        {
            return Reply::ReadFailed(error).into();
        }
        match self.read_chunk(&Request { filter: None, max_rows: 1, ..request }) {
            Ok(Ok(_)) => Reply::FilterFailed(error).into(),
            Ok(Err(error)) => Reply::ReadFailed(error).into(),
            Err(reply) => reply,
        }
    }
}

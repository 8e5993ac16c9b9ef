//! A thread that does a copy's slow reading, so that the stream never waits for it.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;
use std::time::Duration;

use rowcast_casting::TableName;
use rowcast_sink::Stale;
use rowcast_source::{Endpoint, LogPosition, Mysql, Outcome, Request, Scanned, SourceError};

use super::sweep::Sweep;
use crate::failure::Failure;

pub enum Order {
    /// Where does the binlog of the server with this UUID end, and how large is the table?
    Survey(TableName, String),
    Chunk(Request),
    /// With how long to wait for a lock, if one is to be taken.
    Scan(Request, Option<Duration>),
    Sweep(Box<Sweep>),
}

pub enum Reply {
    Surveyed { log_end: LogPosition, rows: u64 },
    Read(Outcome),
    Scanned(Scanned),
    Stale(Vec<Stale>),
    Swept,
    ReadFailed(SourceError),
    SweepFailed(Failure),
}

/// Dropping it ends the thread as soon as that next replies.
pub struct Worker {
    orders: Sender<Order>,
    replies: Receiver<Reply>,
}

impl Worker {
    /// The calling thread is unparked at each reply.
    pub fn spawn(endpoint: Endpoint) -> Self {
        let ((orders, taken), (given, replies)) = (mpsc::channel(), mpsc::sync_channel(1));
        let (caller, span) = (thread::current(), tracing::Span::current());
        thread::spawn(move || {
            let _entered = span.entered();
            let reply = |reply| given.send(reply).inspect(|()| caller.unpark()).is_ok();
            let mut mysql = None;
            for order in taken {
                if let Err(error) = carry_out(order, &endpoint, &mut mysql, &reply) {
                    mysql = None;
                    reply(Reply::ReadFailed(error));
                }
            }
        });
        Self { orders, replies }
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

fn carry_out(
    order: Order,
    endpoint: &Endpoint,
    connection: &mut Option<Mysql>,
    reply: &impl Fn(Reply) -> bool,
) -> Result<(), SourceError> {
    let mysql = match connection {
        Some(mysql) => mysql,
        None => connection.insert(Mysql::connect(endpoint)?),
    };
    match order {
        Order::Survey(table, server_uuid) => {
            mysql.check_identity(&server_uuid)?;
            reply(Reply::Surveyed {
                rows: mysql.estimate_rows(&table)?,
                log_end: mysql.log_end()?,
            });
        }
        Order::Chunk(request) => drop(reply(Reply::Read(mysql.read_chunk(&request)?))),
        Order::Scan(request, lock) => {
            mysql.scan(&mut Mysql::connect(endpoint)?, &request, lock, |part| {
                reply(Reply::Scanned(part))
            })?;
        }
        Order::Sweep(sweep) => {
            let swept = sweep.run(|stale| reply(Reply::Stale(stale)));
            reply(swept.map_or_else(Reply::SweepFailed, |()| Reply::Swept));
        }
    }
    Ok(())
}

//! Runs `heartbeat.action.query` beside the stream, since the query may wait for a lock.

use std::rc::Rc;

use crate::io::{Connection, Io, Task};
use crate::request::MysqlRequest;

pub(super) struct HeartbeatQuery<'a> {
    query: &'a str,
    mysql: Rc<Connection>,
    running: Option<Task<'a, ()>>,
    /// While the query runs, one more heartbeat waits for its turn, and the others are left out.
    is_due: bool,
}

impl<'a> HeartbeatQuery<'a> {
    pub fn new(io: &Io, query: &'a str) -> Self {
        Self { query, mysql: Connection::new(io).into(), running: None, is_due: false }
    }

    pub fn request_run(&mut self) {
        self.is_due = true;
        self.poll();
    }

    pub fn poll(&mut self) {
        self.running.take_if(|task| task.poll().is_some());
        if self.running.is_none() && std::mem::take(&mut self.is_due) {
            let (mysql, query) = (self.mysql.clone(), self.query);
            let mut task = Task::new(async move {
                let execute = |reply| MysqlRequest::Execute(query.into(), reply);
                if let Err(error) = mysql.ask_or_reconnect(execute).await {
                    tracing::warn!("heartbeat.action.query failed: {error}");
                }
            });
            self.running = task.poll().is_none().then_some(task);
        }
    }
}

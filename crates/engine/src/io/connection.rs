//! The engine's handle on one MySQL connection or dump, which the driver holds.

use std::cell::Cell;

use super::handle::Io;
use crate::mysql::SourceError;
use crate::request::{ConnectionId, DumpRequest, MysqlReply, MysqlRequest, Pending, Request};

/// The driver opens the connection at its first request. Dropping the handle closes it.
pub struct Connection {
    io: Io,
    id: ConnectionId,
    /// Whether the last request reached the server, so that the driver has an open connection.
    is_open: Cell<bool>,
}

impl Connection {
    pub fn new(io: &Io) -> Self {
        Self { io: io.clone(), id: io.new_connection_id(), is_open: false.into() }
    }

    /// Queues a request, and leaves it to the caller when to look for the answer.
    pub(crate) fn begin<T>(
        &self,
        request: impl FnOnce(MysqlReply<T>) -> MysqlRequest,
    ) -> Pending<Result<T, SourceError>> {
        self.io.begin(|reply| Request::Mysql(self.id, request(reply)))
    }

    pub async fn ask<T>(
        &self,
        request: impl FnOnce(MysqlReply<T>) -> MysqlRequest,
    ) -> Result<T, SourceError> {
        let answer = self.begin(request).answer().await?;
        self.is_open.set(!matches!(answer, Err(SourceError::Unavailable(_))));
        answer
    }

    /// For a connection that is kept idle for long. If the server has closed it meanwhile, the
    /// request is made once more on a new connection.
    pub async fn ask_or_reconnect<T>(
        &self,
        request: impl Fn(MysqlReply<T>) -> MysqlRequest,
    ) -> Result<T, SourceError> {
        let was_open = self.is_open.get();
        match self.ask(&request).await {
            Err(SourceError::Unavailable(_)) if was_open => self.ask(&request).await,
            answer => answer,
        }
    }

    pub(crate) async fn ask_dump<T>(
        &self,
        request: impl FnOnce(MysqlReply<T>) -> DumpRequest,
    ) -> Result<T, SourceError> {
        self.io.begin(|reply| Request::Dump(self.id, request(reply))).answer().await?
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.io.queue(Request::Close(self.id));
    }
}

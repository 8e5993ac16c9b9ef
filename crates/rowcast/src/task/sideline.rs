//! A connection for the loop's rare questions, made when the first is asked.

use std::sync::mpsc::{self, SyncSender};
use std::thread;

use rowcast_source::{Endpoint, Mysql, SourceError};

pub struct Sideline<'a> {
    endpoint: &'a Endpoint,
    mysql: Option<Mysql>,
    heartbeat_queries: Option<SyncSender<String>>,
}

impl<'a> Sideline<'a> {
    pub fn new(endpoint: &'a Endpoint) -> Self {
        Self { endpoint, mysql: None, heartbeat_queries: None }
    }

    /// A kept connection may have been closed meanwhile, so `question` may be asked twice.
    pub fn ask<T>(
        &mut self,
        question: impl Fn(&mut Mysql) -> Result<T, SourceError>,
    ) -> Result<T, SourceError> {
        match self.mysql.as_mut().map(&question) {
            None | Some(Err(SourceError::Unavailable(_))) => {
                question(self.mysql.insert(Mysql::connect(self.endpoint)?))
            }
            Some(answer) => answer,
        }
    }

    /// Runs `heartbeat.action.query` on a thread of its own, since it may wait for a lock. While it
    /// does, one more beat waits its turn and the others are left out.
    pub fn run_heartbeat_query(&mut self, query: &str) {
        let queries = self.heartbeat_queries.get_or_insert_with(|| {
            let (queries, taken) = mpsc::sync_channel::<String>(1);
            let (endpoint, span) = (self.endpoint.clone(), tracing::Span::current());
            thread::spawn(move || {
                let (_entered, mut sideline) = (span.entered(), Sideline::new(&endpoint));
                for query in taken {
                    if let Err(error) = sideline.ask(|mysql| mysql.execute(&query)) {
                        tracing::warn!("heartbeat.action.query failed: {error}");
                    }
                }
            });
            queries
        });
        let _ = queries.try_send(query.into());
    }
}

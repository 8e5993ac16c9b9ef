//! What a session looks into now and then, between two source transactions.

mod heartbeat_query;
mod older_xa;
mod server_watch;

use std::time::{Duration, Instant};

use self::heartbeat_query::HeartbeatQuery;
use self::older_xa::OlderXaWatch;
use self::server_watch::ServerWatch;
use crate::events::EventHandler;
use crate::failure::Failure;
use crate::io::{Connection, Io};
use crate::mysql::LogPosition;
use crate::request::MysqlRequest;
use crate::settings::EngineSettings;
use crate::signals::SignalTopics;
use crate::status::StatusEvent;
use crate::writer::Writer;

/// How often the checks run, and so how soon a signal is noticed.
const INTERVAL: Duration = Duration::from_millis(100);
const RETENTION_INTERVAL: Duration = Duration::from_secs(600);

pub(crate) struct PeriodicChecks<'a> {
    io: &'a Io,
    settings: &'a EngineSettings,
    server_watch: ServerWatch<'a>,
    older_xa: OlderXaWatch<'a>,
    heartbeat_query: Option<HeartbeatQuery<'a>>,
    next_run: Instant,
    next_heartbeat: Instant,
    next_retention: Instant,
}

impl<'a> PeriodicChecks<'a> {
    pub fn new(io: &'a Io, settings: &'a EngineSettings) -> Self {
        Self {
            io,
            settings,
            server_watch: ServerWatch::new(io, &settings.rules),
            older_xa: OlderXaWatch::new(io),
            heartbeat_query: settings
                .heartbeat_query
                .as_deref()
                .map(|it| HeartbeatQuery::new(io, it)),
            next_run: io.now(),
            next_heartbeat: io.now(),
            next_retention: io.now(),
        }
    }

    pub fn are_due(&self) -> bool {
        self.io.now() >= self.next_run
    }

    /// Moves on the work that runs beside the stream. It never waits.
    pub fn poll(&mut self, writer: &Writer<'_>, reached: LogPosition) -> Result<(), Failure> {
        self.heartbeat_query.iter_mut().for_each(HeartbeatQuery::poll);
        self.server_watch.poll(writer.committer.position(), reached, &writer.tables)
    }

    /// Runs the checks that are due. It returns true as soon as one has changed the position or a
    /// table's state. The caller must then declare a boundary, and call again for the other checks.
    pub async fn run(
        &mut self,
        events: &mut EventHandler<'_>,
        reached: LogPosition,
    ) -> Result<bool, Failure> {
        if !self.are_due() {
            return Ok(false);
        }
        let Writer { committer, tables, .. } = events.writer();
        let signals = SignalTopics { io: self.io, settings: self.settings };
        let (position, holds) = committer.position_and_holds();
        if signals.poll(position, tables, holds).await?
            || self.older_xa.follow(committer.position_mut(), reached, tables).await?
        {
            return Ok(true);
        }
        if self
            .server_watch
            .take_gtids_only()
            .is_some_and(|it| committer.position_mut().keep_gtids_only(&it))
        {
            tracing::info!(
                "every transaction now has a GTID, so the position holds on any replica"
            );
            return Ok(true);
        }

        if self.io.now() >= self.next_retention {
            self.report_retention().await;
        }
        self.next_run = self.io.now() + INTERVAL;
        Ok(false)
    }

    /// Buffers a heartbeat if one is due, and says whether it did. A boundary must then follow.
    pub async fn beat(&mut self, events: &mut EventHandler<'_>) -> Result<bool, Failure> {
        let (now, interval) = (self.io.now(), self.settings.heartbeat_interval);
        if interval.is_zero() || now < self.next_heartbeat {
            return Ok(false);
        }
        self.next_heartbeat = now + interval.max(INTERVAL);
        self.heartbeat_query.iter_mut().for_each(HeartbeatQuery::request_run);
        events.write_heartbeat().await.map(|()| true)
    }

    async fn report_retention(&mut self) {
        self.next_retention = self.io.now() + RETENTION_INTERVAL;
        match Connection::new(self.io).ask(MysqlRequest::Retention).await {
            Ok(retention) => self.io.report(StatusEvent::Retention(retention)),
            Err(error) => tracing::warn!("the binlog's retention could not be read: {error}"),
        }
    }
}

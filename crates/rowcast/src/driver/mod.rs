//! Connects the engine to the world. It owns the sockets, the threads and the clocks, and carries
//! out the engine's requests. What is published, and when, is decided only by the engine.

mod background;
mod batched_reads;
mod dumps;
mod index_store;
mod indexes;
mod kafka;
mod mysql;
mod reports;
mod signals;
mod topic_reads;

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use rowcast_engine::connector::{self, RunOptions};
use rowcast_engine::failure::Failure;
use rowcast_engine::io::{Io, Time};
use rowcast_engine::machine::Machine;
use rowcast_engine::request::Request;
use rowcast_settings::Config;
use rowcast_sink::kafka::Cluster;
use rowcast_worker::status::ConnectorStatus;
use rowcast_worker::stop::Stop;
use tempfile::SpooledTempFile;

use self::dumps::Dumps;
use self::indexes::Indexes;
use self::kafka::Kafka;
use self::mysql::Connections;
pub use self::mysql::read_options;
use self::reports::Reports;

/// A thread that dies with a request in hand wakes nobody, so the driver also wakes by itself.
const LONGEST_PARK: Duration = Duration::from_millis(100);

/// Runs a connector until it stops, fails, or has caught up if it is to end then.
pub fn run(
    config: &Config,
    cluster: &Cluster,
    stop: &Stop,
    status: &ConnectorStatus,
    ends_when_caught_up: bool,
) -> Result<(), Failure> {
    status.label_tables(&config.labelled_tables);
    let options = RunOptions { ends_when_caught_up, ..RunOptions::default() };
    Driver::new(config, Some(cluster), Some(status))
        .drive(stop, async |io| connector::run(io, &config.engine, options).await)
}

/// Runs a command's part of the engine. Each server is connected to when it is first needed.
pub fn perform<T>(
    config: &Config,
    work: impl AsyncFnOnce(&Io) -> Result<T, Failure>,
) -> Result<T, Failure> {
    Driver::new(config, None, None).drive(&Stop::default(), work)
}

struct Driver<'a> {
    config: &'a Config,
    connections: Connections<'a>,
    dumps: Dumps<'a>,
    kafka: Kafka<'a>,
    indexes: Indexes<'a>,
    reports: Reports<'a>,
}

impl<'a> Driver<'a> {
    fn new(
        config: &'a Config,
        cluster: Option<&'a Cluster>,
        status: Option<&'a ConnectorStatus>,
    ) -> Self {
        Self {
            config,
            connections: Connections::new(config),
            dumps: Dumps::new(config),
            kafka: Kafka::new(config, cluster),
            indexes: Indexes::new(config),
            reports: Reports::new(status),
        }
    }

    fn drive<T>(mut self, stop: &Stop, work: impl AsyncFnOnce(&Io) -> T) -> T {
        let mut machine = Machine::new(now(), |bytes| Box::new(SpooledTempFile::new(bytes)), work);
        loop {
            if stop.is_requested() {
                machine.stop();
            }
            let (result, mut is_waiting) = (machine.step(now()), true);
            while let Some(request) = machine.next_request() {
                self.serve(request);
                is_waiting = false;
            }
            match result {
                Some(result) => return result,
                // Each thread that answers a request unparks this one.
                None if is_waiting => thread::park_timeout(LONGEST_PARK),
                None => {}
            }
        }
    }

    fn serve(&mut self, request: Request) {
        match request {
            Request::Mysql(id, request) => self.connections.serve(id, request),
            Request::Dump(id, request) => self.dumps.serve(id, request),
            Request::Close(id) => {
                self.connections.close(id);
                self.dumps.close(id);
            }
            Request::Kafka(request) => self.kafka.serve(request),
            Request::Index(request) => self.indexes.serve(request),
            Request::Registry(request, reply) => {
                let registry = self.config.registry.clone();
                let unset = || Failure::internal("a record needs a registry, and none is set");
                background::answer(reply, move || {
                    Ok(registry.ok_or_else(unset)?.answer(&request)?)
                });
            }
            Request::Wait(longest, reply) => {
                thread::park_timeout(longest);
                reply.send(());
            }
            Request::Report(event) => self.reports.show(event, self.kafka.take_written_topics()),
        }
    }
}

fn now() -> Time {
    Time { instant: Instant::now(), system: SystemTime::now() }
}

//! Streams a recorded binlog through the real engine, into the model broker and registry.
//!
//! The connector has its first start on a server with no tables and no transactions. Once its dump
//! is open, the server has the whole file. Every answer comes at once, and nothing fails.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rowcast_decoder::DecodeError;
use rowcast_engine::connector::BufferLimits;
use rowcast_engine::failure::Failure;
use rowcast_engine::settings::EngineSettings;
use rowcast_records::need::Version;

use crate::broker::Record;
use crate::driver::process::Process;
use crate::mysql::binlog::Binlog;
use crate::mysql::server::Server;
use crate::network::{Network, READ_BYTES};
use crate::servers::Servers;

/// The engine is stopped after so much simulated time with nothing to read. Reading takes none.
const IDLE_TIME: Duration = Duration::from_millis(50);

/// A replay that is ready to run.
pub struct Replay {
    settings: Arc<EngineSettings>,
    binlog: Binlog,
    start: SystemTime,
    /// Whether only the offsets topic's records are kept. The others are still counted.
    pub discards_records: bool,
    /// The number of partitions of a topic that is created with the broker's default. It starts as
    /// 1.
    pub default_partitions: usize,
    /// About how many bytes one read of the dump brings. It starts as 256 KB.
    pub read_bytes: usize,
    pub buffer_limits: BufferLimits,
}

/// What a replay has left in Kafka and the registry.
pub struct Replayed {
    /// The committed records of each partition of each topic, the connector's own topics included.
    pub topics: BTreeMap<String, Vec<Vec<Record>>>,
    /// How many records were committed to topics other than the connector's own.
    pub record_count: usize,
    /// Each subject's versions, oldest first.
    pub subjects: BTreeMap<String, Vec<Version>>,
    /// Why the connector ended, if it did not reach the end of the binlog.
    pub failure: Option<Failure>,
}

impl Replay {
    /// `binlog` is the whole content of the file `file_name`. `start` is the wall clock at the
    /// start.
    pub fn new(
        settings: Arc<EngineSettings>,
        binlog: &[u8],
        file_name: &str,
        start: SystemTime,
    ) -> Result<Self, DecodeError> {
        let mut recorded = Binlog::default();
        recorded.add_recorded(file_name, binlog)?;
        Ok(Self {
            settings,
            binlog: recorded,
            start,
            discards_records: false,
            default_partitions: 1,
            read_bytes: READ_BYTES,
            buffer_limits: BufferLimits::default(),
        })
    }

    pub fn run(self) -> Replayed {
        self.run_with(|step| step())
    }

    /// `around` gets each step of the engine, and must run it once. So it can time the engine, or
    /// count its allocations, without the models.
    pub fn run_with(self, mut around: impl FnMut(&mut dyn FnMut())) -> Replayed {
        let mut mysql =
            Server::new(self.start.duration_since(UNIX_EPOCH).expect("it is after 1970"));
        mysql.binlog = self.binlog.beginning();
        let mut servers = Servers::new(mysql, Network::perfect(), &self.settings);
        servers.network.read_bytes = self.read_bytes;
        servers.discards_records = self.discards_records;
        servers.default_partitions = self.default_partitions;
        let mut process = Process::start(0, self.settings.clone(), self.buffer_limits, &servers);
        let (mut whole, mut stop_time) = (Some(self.binlog), Duration::MAX);
        let exit = loop {
            servers.advance_to(process.next_due().expect("the engine waits for a request"));
            if servers.now > stop_time {
                process.stop();
            }
            let exit = process.advance(&mut servers, &mut around);
            servers.broker.take_ended();
            if let Some(binlog) = whole.take_if(|_| servers.replica.is_some()) {
                (servers.mysql.binlog, stop_time) = (binlog, servers.now + IDLE_TIME);
            }
            // With no faults, another try would only fail in the same way.
            let retry = process.retry_causes.pop().map(|cause| Err(Failure::Transient(cause)));
            if let Some(exit) = exit.or(retry) {
                break exit;
            }
        };
        let topics = servers.broker.topics;
        let published = topics.iter().filter(|(name, _)| !self.settings.is_state_topic(name));
        Replayed {
            record_count: published.map(|(_, topic)| topic.committed_count).sum(),
            topics: topics.into_iter().map(|(name, topic)| (name, topic.into_records())).collect(),
            subjects: servers.registry.subjects,
            failure: exit.err().filter(|failure| !matches!(failure, Failure::Stopped)),
        }
    }
}

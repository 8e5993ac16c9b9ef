//! The binlog dumps. They are read on the engine's own thread, so that no event crosses threads.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use rowcast_engine::mysql::SourceError;
use rowcast_engine::request::{ConnectionId, DumpOptions, DumpRequest};
use rowcast_settings::Config;
use rowcast_source::{Dump, Endpoint};

pub struct Dumps<'a> {
    config: &'a Config,
    open: BTreeMap<ConnectionId, Dump>,
}

impl<'a> Dumps<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, open: BTreeMap::new() }
    }

    pub fn serve(&mut self, id: ConnectionId, request: DumpRequest) {
        match request {
            DumpRequest::Open(options, reply) => reply.send(self.open(id, &options)),
            DumpRequest::Read { mut batch, wait, reply } => {
                let closed = || SourceError::Unavailable("the binlog dump is not open".into());
                let dump = self.open.get_mut(&id).ok_or_else(closed);
                let has_received = dump.and_then(|dump| dump.read(&mut batch, wait));
                reply.send(has_received.map(|has_received| (batch, has_received)))
            }
        };
    }

    pub fn close(&mut self, id: ConnectionId) {
        self.open.remove(&id);
    }

    fn open(&mut self, id: ConnectionId, options: &DumpOptions) -> Result<String, SourceError> {
        let server_id = match options.is_auxiliary {
            // It is high, and so clear of the ids that people choose.
            true => RandomState::new().hash_one(()) as u32 | 1 << 31,
            false => self.config.server_id,
        };
        let heartbeat_interval = options.heartbeat_interval;
        let endpoint = Endpoint { heartbeat_interval, ..self.config.mysql.clone() };
        let dump = Dump::open(&endpoint, server_id, &options.start)?;
        Ok(self.open.entry(id).insert_entry(dump).get().server_uuid().into())
    }
}

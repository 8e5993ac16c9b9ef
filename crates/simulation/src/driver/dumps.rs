//! One process's binlog dumps.

use std::collections::BTreeMap;
use std::time::Duration;

use rowcast_engine::mysql::SourceError;
use rowcast_engine::request::{ConnectionId, DumpRequest, DumpStart};

use super::answer::{Outcome, answer, succeed};
use crate::coverage::Case;
use crate::mysql::dump::Dump;
use crate::mysql::events::ANONYMOUS_GTID;
use crate::mysql::server::{GtidMode, SERVER_UUID};
use crate::network::Fault;
use crate::servers::Servers;

pub struct Dumps {
    process: usize,
    open: BTreeMap<ConnectionId, OpenDump>,
}

struct OpenDump {
    dump: Dump,
    is_auxiliary: bool,
    heartbeat_interval: Duration,
    next_heartbeat: Duration,
}

impl Dumps {
    pub fn new(process: usize) -> Self {
        Self { process, open: BTreeMap::new() }
    }

    pub fn close(&mut self, id: ConnectionId) {
        self.open.remove(&id);
    }

    /// `waited` is how long the request has been blocked so far.
    pub fn carry_out(
        &mut self,
        id: ConnectionId,
        request: DumpRequest,
        fault: Option<Fault>,
        waited: Duration,
        servers: &mut Servers,
    ) -> Outcome<DumpRequest> {
        let (binlog, now) = (&servers.mysql.binlog, servers.now);
        let (mut batch, wait, reply) = match request {
            DumpRequest::Read { batch, wait, reply } => (batch, wait, reply),
            DumpRequest::Open(options, reply) => {
                if !options.is_auxiliary {
                    servers.trace.note(|| format!("mysql starts a dump: {:?}", options.start));
                    servers.replica = Some((self.process, id));
                }
                let is_by_place = matches!(options.start, DumpStart::At { .. });
                servers.trace.reach_if(options.is_auxiliary && is_by_place, Case::LookedAhead);
                let dump = OpenDump {
                    dump: Dump::open(binlog, options.start),
                    is_auxiliary: options.is_auxiliary,
                    heartbeat_interval: options.heartbeat_interval,
                    next_heartbeat: now + options.heartbeat_interval,
                };
                self.open.insert(id, dump);
                return succeed(reply, SERVER_UUID.into(), fault);
            }
        };
        let open = self.open.get_mut(&id).expect("the dump is open");
        if !open.is_auxiliary && servers.replica != Some((self.process, id)) {
            return answer(reply, Err(SourceError::Evicted));
        }
        batch.clear();
        let (most_events, mut bytes) = (servers.network.events_in_read(), 0);
        while batch.len() < most_events
            && bytes < servers.network.read_bytes
            && let Some(event) = open.dump.next_event(binlog)
        {
            let has_gtids = servers.mysql.gtid_mode == GtidMode::On;
            if event[4] == ANONYMOUS_GTID && (has_gtids || open.dump.is_by_gtids()) {
                return answer(reply, Err(SourceError::GtidMode { is_anonymous: true }));
            }
            bytes += event.len();
            batch.push(&event);
        }
        if batch.is_empty() && now >= open.next_heartbeat {
            batch.push(&open.dump.heartbeat(binlog));
        }
        if batch.is_empty() && waited < wait && fault.is_none() {
            let left = (wait - waited).min(open.next_heartbeat - now);
            return Outcome::Blocked(DumpRequest::Read { batch, wait, reply }, left);
        }
        let has_events = !batch.is_empty();
        if has_events {
            open.next_heartbeat = now + open.heartbeat_interval;
        }
        succeed(reply, (batch, has_events), fault)
    }
}

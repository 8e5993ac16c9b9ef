//! Whether a connector runs: its process is a member of a consumer group.
//!
//! This is a courtesy to operators, and nothing's safety rests on it. A command that misses a
//! member still claims and fences, as a new process would.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::faults::{Acl, PATIENCE, REMINDER, persist};
use super::watcher::Watcher;
use super::{Cluster, ffi};
use crate::SinkError;

/// How long a dead process stays a member. Brokers allow no less by default.
const SESSION: Duration = Duration::from_secs(6);
const LEAVING: Duration = Duration::from_millis(500);

/// Dropping it leaves the group.
pub struct Presence {
    stay: Option<Sender<()>>,
    has_left: Receiver<()>,
}

impl Cluster {
    pub(crate) fn join(&self, group: &str, topic: &str) -> Result<Presence, SinkError> {
        let member: Arc<BaseConsumer<Watcher>> = self.settings.client(&[
            ("group.id", group),
            ("session.timeout.ms", &SESSION.as_millis().to_string()),
            ("heartbeat.interval.ms", "1500"),
            ("enable.auto.commit", "false"),
            ("fetch.wait.max.ms", "5000"),
        ])?;
        member
            .subscribe(&[topic])
            .map_err(|error| Acl::Topic("Read", topic).failed("joining", error))?;
        let ((stay, staying), (leaving, has_left)) = (mpsc::channel(), mpsc::channel::<()>());
        let (group, span) = (group.to_owned(), tracing::Span::current());
        thread::spawn(move || {
            span.in_scope(|| attend(&member, &group, &staying));
            drop((member, leaving));
        });
        Ok(Presence { stay: Some(stay), has_left })
    }

    /// How many members a group has, and whether they have all completed their joining.
    pub(crate) fn members(&self, group: &str) -> Result<(usize, bool), SinkError> {
        persist(PATIENCE, || match ffi::describe_group(self.client(), group, REMINDER) {
            Err(Code::GroupIdNotFound) => Ok((0, false)),
            found => found.map_err(|code| {
                Acl::Group("Describe", group).failed(&format!("describing the group {group}"), code)
            }),
        })
    }

    /// A process that was killed looks alive until its session ends, so this may wait that out.
    pub(crate) fn has_live_member(&self, group: &str) -> Result<bool, SinkError> {
        let (start, mut stable_since) = (Instant::now(), None);
        for round in 0.. {
            let (members, is_stable) = self.members(group)?;
            stable_since = is_stable.then(|| stable_since.unwrap_or_else(Instant::now));
            let is_alive = stable_since.is_some_and(|since| since.elapsed() > SESSION * 7 / 6);
            if members == 0 || is_alive || start.elapsed() > SESSION * 4 {
                return Ok(members > 0);
            }
            if round == 0 {
                tracing::info!("waiting a few seconds, to see whether the connector still runs");
            }
            thread::sleep(Duration::from_millis(200));
        }
        Ok(true)
    }
}

/// This is the one client that is always polled, so it also tells of brokers that are lost.
fn attend(member: &BaseConsumer<Watcher>, group: &str, staying: &Receiver<()>) {
    let (mut next_warning, mut has_warned_of_group) = (Instant::now(), false);
    while staying.try_recv() == Err(TryRecvError::Empty) {
        let Some(Err(KafkaError::MessageConsumption(code))) = member.poll(LEAVING / 10) else {
            continue;
        };
        let complaint = member.context().reports().complaint.take();
        match code {
            Code::GroupAuthorizationFailed | Code::InvalidSessionTimeout
                if !has_warned_of_group =>
            {
                has_warned_of_group = true;
                let cause = Acl::Group("Read", group).failed("joining its group", code);
                tracing::warn!("`rowcast offsets` cannot tell that this process runs. {cause}");
            }
            Code::AllBrokersDown
            | Code::BrokerTransportFailure
            | Code::Resolve
            | Code::SSL
            | Code::Authentication
                if Instant::now() >= next_warning =>
            {
                next_warning = Instant::now() + REMINDER;
                let cause = complaint.unwrap_or_else(|| "every broker is down".into());
                tracing::warn!("Kafka: {cause}; connecting again");
            }
            _ => {}
        }
    }
}

impl Drop for Presence {
    /// A broker that is slow to hear of it is left to find out.
    fn drop(&mut self) {
        self.stay = None;
        let _ = self.has_left.recv_timeout(LEAVING);
    }
}

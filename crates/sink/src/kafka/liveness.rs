//! Shows whether a connector runs: while it does, its process is a member of a consumer group.
//!
//! This only lets commands warn an operator, and nothing's safety rests on it. A command that misses
//! a member still claims and fences, as a new process would.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;
use rowcast_engine::settings::Reloading;

use super::cluster::Cluster;
use super::context::Context;
use super::errors::Acl;
use super::ffi::admin::{self, GroupDescription};
use super::retry::{ATTEMPT_TIMEOUT, REQUEST_TIMEOUT, WARNING_DELAY, retry_for};
use crate::error::SinkError;

/// How long a dead process stays a member. Brokers allow no less by default.
const SESSION: Duration = Duration::from_secs(6);
/// How long a process that stops waits to have left the group.
const LEAVE_TIMEOUT: Duration = Duration::from_millis(500);

/// Keeps this process in its connector's group, on a thread of its own. Dropping it leaves the group.
pub struct Liveness {
    /// Nothing is sent on either channel. This one is closed to stop the thread.
    keep_polling: Option<Sender<()>>,
    /// The thread closes this one once it has left the group.
    has_left: Receiver<()>,
}

impl Cluster {
    /// A member must subscribe to some topic. The records of `topic` are ignored.
    pub(crate) fn show_liveness(&self, group: &str, topic: &str) -> Result<Liveness, SinkError> {
        let (id, topic) = (group.to_owned(), topic.to_owned());
        let member = self.settings.lasting_client(move |settings| {
            let member: Arc<BaseConsumer<Context>> = settings.client(&[
                ("group.id", &id),
                ("session.timeout.ms", &SESSION.as_millis().to_string()),
                ("heartbeat.interval.ms", "1500"),
                ("enable.auto.commit", "false"),
                ("fetch.wait.max.ms", "5000"),
            ])?;
            member
                .subscribe(&[&topic])
                .map_err(|error| Acl::Topic("Read", &topic).failed("joining", error))?;
            Ok(member)
        })?;
        let (keep_polling, stop) = mpsc::channel();
        let (until_left, has_left) = mpsc::channel();
        let (group, span) = (group.to_owned(), tracing::Span::current());
        thread::spawn(move || {
            span.in_scope(|| poll_until_closed(&member, &group, &stop));
            drop(member);
            drop(until_left);
        });
        Ok(Liveness { keep_polling: Some(keep_polling), has_left })
    }

    /// Answers at once, but counts a process that was killed until its session ends.
    pub(crate) fn has_member(&self, group: &str) -> Result<bool, SinkError> {
        Ok(self.describe_group(group)?.members > 0)
    }

    /// Whether the group has a member that outlasts a session, which may take as long to find out.
    pub(crate) fn has_live_member(&self, group: &str) -> Result<bool, SinkError> {
        let (start, mut stable_since, mut has_logged) = (Instant::now(), None, false);
        loop {
            let GroupDescription { members, is_stable } = self.describe_group(group)?;
            stable_since = is_stable.then(|| stable_since.unwrap_or_else(Instant::now));
            let is_alive = stable_since.is_some_and(|since| since.elapsed() > SESSION * 7 / 6);
            if members == 0 || is_alive || start.elapsed() > SESSION * 4 {
                return Ok(members > 0);
            }
            if !has_logged {
                has_logged = true;
                tracing::info!("waiting a few seconds, to see whether the connector still runs");
            }
            thread::sleep(Duration::from_millis(200));
        }
    }

    fn describe_group(&self, group: &str) -> Result<GroupDescription, SinkError> {
        let doing = format!("describing the group {group}");
        retry_for(REQUEST_TIMEOUT, || {
            match admin::describe_group(&self.client(), group, ATTEMPT_TIMEOUT) {
                Err(Code::GroupIdNotFound) => Ok(GroupDescription { members: 0, is_stable: false }),
                found => found.map_err(|code| Acl::Group("Describe", group).failed(&doing, code)),
            }
        })
    }
}

/// This is the only client that is polled all the time, so it also warns of lost brokers.
fn poll_until_closed(member: &Reloading<BaseConsumer<Context>>, group: &str, stop: &Receiver<()>) {
    let (mut next_warning, mut has_warned_of_group) = (Instant::now(), false);
    while stop.try_recv() == Err(TryRecvError::Empty) {
        let member = member.get();
        let Some(Err(KafkaError::MessageConsumption(code))) = member.poll(LEAVE_TIMEOUT / 10)
        else {
            continue;
        };
        let error = member.context().reports().connection_error.take();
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
                next_warning = Instant::now() + WARNING_DELAY;
                let cause = error.as_ref().map_or("every broker is down", |error| &error.text);
                tracing::warn!("Kafka: {cause}; connecting again");
            }
            _ => {}
        }
    }
}

impl Drop for Liveness {
    /// If the broker is slow to answer, the membership is left to end with its session.
    fn drop(&mut self) {
        self.keep_polling = None;
        let _ = self.has_left.recv_timeout(LEAVE_TIMEOUT);
    }
}

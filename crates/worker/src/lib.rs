//! `rowcast worker`: many connectors in one process, in a cluster that is made of Kafka alone.
//!
//! Invariant: nothing's safety rests on the assignment. Two workers may both believe that a
//! connector is theirs, and fencing lets only one of them commit.
//! See `nothing_is_lost_or_repeated_as_workers_fail`.

mod bulletin;
mod post;
mod rest;
mod roster;
mod statuses;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rowcast_sink::{Cluster, Journal, SinkError, TopicSpec};

use self::post::Post;
use self::roster::Roster;
use self::statuses::{Status, Statuses};
use crate::config::WorkerConfig;
use crate::failure::Failure;
use crate::http::{self, Health, Reply, Request, Service};
use crate::progress;
use crate::stop::Stop;
use crate::vitals::{Report, Vitals};

const TICK: Duration = Duration::from_millis(100);
/// As in Connect, a worker is unhealthy once it has not reached Kafka for this long.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

struct Worker {
    config: Arc<WorkerConfig>,
    cluster: Cluster,
    roster: Journal<Roster>,
    statuses: Journal<Statuses>,
    posts: Mutex<BTreeMap<String, Post>>,
    /// When Kafka last answered.
    heard: Mutex<Instant>,
}

/// It listens before the worker is ready, so that a probe can tell a start from a death.
#[derive(Default)]
struct Front(OnceLock<Arc<Worker>>);

pub fn run(config: WorkerConfig) -> Result<(), Failure> {
    progress::hide_bars();
    let front = Arc::new(Front::default());
    http::serve(&config.listeners, front.clone())?;
    let cluster = Cluster::connect(&config.kafka)?;
    cluster.refuse_foreign_group(&config.group)?;
    let open = || {
        let roster = Journal::open(&config.kafka, &config.config_topic, config.replicas)?;
        Ok((roster, Journal::open(&config.kafka, &config.status_topic, config.replicas)?))
    };
    let (roster, statuses) = open().map_err(explain_foreign_topic)?;
    roster.read(Roster::begin_following);

    let stop = Stop::on_signal()?;
    let (config, posts, heard) = (Arc::new(config), Mutex::default(), Instant::now().into());
    let worker = Arc::new(Worker { config, cluster, roster, statuses, posts, heard });
    worker.provide_slots()?;
    let WorkerConfig { group, slot_topic, session_timeout, .. } = &*worker.config;
    let membership = worker.cluster.enrol(group, slot_topic, *session_timeout)?;
    let _ = front.0.set(worker.clone());
    tracing::info!("worker {} is ready, in the cluster {}", worker.config.id, worker.config.group);
    let (reporting, reported) = (worker.clone(), Stop::default());
    let done = reported.clone();
    let bulletin = thread::spawn(move || bulletin::keep(&reporting, &done));

    let failure = loop {
        match stop.check().and_then(|()| Ok(membership.poll(TICK)?)) {
            Ok(slots) => worker.follow(&slots),
            Err(failure) => break failure,
        }
    };
    while !worker.posts().is_empty() {
        worker.follow(&BTreeSet::new());
        thread::sleep(TICK / 5);
    }
    reported.request();
    let _ = bulletin.join();
    Err(failure)
}

fn explain_foreign_topic(error: SinkError) -> Failure {
    match error.to_string() {
        cause if cause.contains("Fix:") || cause.starts_with("Kafka:") => error.into(),
        cause => Failure::refused(format!(
            "{cause}. Fix: a topic cannot be shared with Kafka Connect, so take config.storage.topic and \
             status.storage.topic out, or name new topics"
        )),
    }
}

impl Worker {
    fn posts(&self) -> MutexGuard<'_, BTreeMap<String, Post>> {
        self.posts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn heard(&self) -> MutexGuard<'_, Instant> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The topic is empty, and so easily taken for one that may be deleted.
    fn provide_slots(&self) -> Result<(), SinkError> {
        let WorkerConfig { slot_topic, replicas, .. } = &*self.config;
        let highest = self.roster.read(|roster| roster.connectors().map(|it| it.slot).max());
        self.cluster.ensure_topic(slot_topic, &TopicSpec::for_state(*replicas))?;
        self.cluster.grow_topic(slot_topic, highest.unwrap_or(0) as usize + 1)
    }

    /// Takes one step towards running the connectors of these slots, and no others. It never waits.
    fn follow(&self, slots: &BTreeSet<i32>) {
        let ours: BTreeMap<_, _> = self.roster.read(|roster| {
            let ours = roster.connectors().filter(|connector| slots.contains(&connector.slot));
            ours.map(|connector| (connector.name.clone(), connector.clone())).collect()
        });
        let mut posts = self.posts();
        posts.retain(|name, post| {
            let is_outdated =
                ours.get(name).is_none_or(|connector| connector.revision != post.revision);
            // A post whose connector has only changed is kept, for its counters.
            !(is_outdated && post.wind_down()) || ours.contains_key(name)
        });
        for (name, connector) in ours {
            let post = posts.entry(name).or_insert_with(|| Post::new(&connector.name));
            post.take_up(&connector, &self.config);
        }
    }

    /// As the cluster knows it, unless that is this worker's own word and is out of date. While
    /// Kafka does not answer, the worker cannot say so there.
    fn status(&self, name: &str) -> Status {
        let stored = self.statuses.read(|statuses| statuses.of(name));
        let is_silent = self.heard().elapsed() > LONGEST_SILENCE;
        let is_ours = stored.report.worker.as_ref() == Some(&self.config.id);
        match self.posts().get(name) {
            Some(post) if is_ours && post.vitals.stall().is_some() => {
                Status { revision: stored.revision, ..post.status(&self.config.id) }
            }
            _ if is_ours && is_silent => Status::unassigned(name),
            _ => stored,
        }
    }

    fn reports(&self) -> Vec<Report> {
        let connectors = self.roster.read(|roster| Vec::from_iter(roster.connectors().cloned()));
        let report = |connector: &Arc<roster::Connector>| {
            let own = self.posts().get(&connector.name).map(|post| post.status(&self.config.id));
            own.unwrap_or_else(|| self.status(&connector.name)).report
        };
        connectors.iter().map(report).collect()
    }
}

impl Service for Front {
    fn health(&self) -> Health {
        match self.0.get() {
            None => Health::Starting,
            Some(worker) if worker.heard().elapsed() > LONGEST_SILENCE => {
                Health::Unhealthy("Kafka does not answer")
            }
            Some(_) => Health::Healthy,
        }
    }

    fn vitals(&self) -> Vec<Arc<Vitals>> {
        let vitals = |worker: &Arc<Worker>| {
            worker.posts().values().map(|post| post.vitals.clone()).collect()
        };
        self.0.get().map(vitals).unwrap_or_default()
    }

    fn reports(&self) -> Vec<Report> {
        self.0.get().map(|worker| worker.reports()).unwrap_or_default()
    }

    fn route(&self, request: &Request) -> Result<Reply, Reply> {
        rest::route(
            self.0.get().ok_or_else(|| Reply::error(503, "the worker is starting"))?,
            request,
        )
    }
}

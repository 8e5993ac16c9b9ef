//! Keeps the topic of statuses in step with this worker's connectors. It has a thread of its own,
//! since a write waits for Kafka.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rowcast_sink::SinkError;

use super::Worker;
use super::statuses::{Status, Written, status_key, topic_key};
use crate::stop::Stop;

const RENEWAL: Duration = Duration::from_secs(5);
/// How often Kafka is asked for a sign of life.
const PROBE_INTERVAL: Duration = Duration::from_secs(2);

/// Its last round follows the stop, and so withdraws this worker's statuses.
pub fn keep(worker: &Worker, stop: &Stop) {
    let (mut told, mut probed) = (BTreeSet::new(), Instant::now());
    loop {
        let is_last = stop.sleep(super::TICK * 2).is_err();
        if let Err(error) = probe(worker, &mut probed).and_then(|()| round(worker, &mut told)) {
            tracing::warn!("statuses could not be stored: {error}");
            let _ = stop.sleep(PROBE_INTERVAL);
        }
        if is_last {
            return;
        }
    }
}

fn probe(worker: &Worker, probed: &mut Instant) -> Result<(), SinkError> {
    if probed.elapsed() > PROBE_INTERVAL {
        worker.statuses.catch_up(RENEWAL)?;
        (*probed, *worker.heard()) = (Instant::now(), Instant::now());
        worker.provide_slots()?;
    }
    Ok(())
}

/// `told` are the connectors whose statuses this process has written, and not yet withdrawn.
fn round(worker: &Worker, told: &mut BTreeSet<String>) -> Result<(), SinkError> {
    let (journal, id) = (&worker.statuses, &worker.config.id);
    let held: Vec<_> =
        worker.posts().values().map(|post| (post.status(id), post.vitals.clone())).collect();
    for (status, vitals) in &held {
        let name = &status.report.name;
        if !journal
            .read(|all| all.by_name.get(name).is_some_and(|stored| still_holds(stored, status)))
        {
            told.insert(name.clone());
            journal.put(&status_key(name), status)?;
            *worker.heard() = Instant::now();
        }
        let written = vitals.take_topics();
        let known =
            if written.is_empty() { continue } else { journal.read(|all| all.topics(name)) };
        for topic in written.difference(&known) {
            journal.put(&topic_key(name, topic), &Written {})?;
            *worker.heard() = Instant::now();
        }
    }
    for name in told.extract_if(.., |name| held.iter().all(|(held, _)| held.report.name != *name)) {
        if journal.read(|all| all.of(&name).report.worker).as_ref() == Some(id) {
            journal.remove(&status_key(&name))?;
        }
    }
    Ok(())
}

fn still_holds(stored: &Status, present: &Status) -> bool {
    let gist = |it: &Status| {
        (it.revision, it.report.state, it.report.worker.clone(), it.report.cause.clone())
    };
    gist(stored) == gist(present) && stored.age() < RENEWAL
}

//! Keeps the topic of statuses in step with this worker's connectors. It has a thread of its own,
//! since a write waits for Kafka.

use std::time::{Duration, Instant};

use rowcast_sink::SinkError;

use super::Worker;
use super::statuses::{Status, Written, status_key, topic_key};
use crate::stop::Stop;

const RENEWAL: Duration = Duration::from_secs(5);

/// Its last round follows the stop, and so withdraws this worker's statuses.
pub fn keep(worker: &Worker, stop: &Stop) {
    loop {
        let is_last = stop.sleep(super::TICK * 2).is_err();
        if let Err(error) = round(worker) {
            tracing::warn!("statuses could not be stored: {error}");
            let _ = stop.sleep(RENEWAL);
        }
        if is_last {
            return;
        }
    }
}

fn round(worker: &Worker) -> Result<(), SinkError> {
    let (journal, id) = (&worker.statuses, &worker.config.id);
    if worker.heard().elapsed() > RENEWAL {
        journal.catch_up(RENEWAL)?;
        *worker.heard() = Instant::now();
    }
    let held: Vec<_> =
        worker.posts().values().map(|post| (post.status(id), post.vitals.clone())).collect();
    for (status, vitals) in &held {
        let name = &status.report.name;
        if !journal
            .read(|all| all.by_name.get(name).is_some_and(|stored| still_holds(stored, status)))
        {
            journal.put(&status_key(name), status)?;
        }
        let written = vitals.take_topics();
        let known =
            if written.is_empty() { continue } else { journal.read(|all| all.topics(name)) };
        for topic in written.difference(&known) {
            journal.put(&topic_key(name, topic), &Written {})?;
        }
    }
    let is_given_up = |Status { report, .. }: &&Status| {
        report.worker.as_ref() == Some(id)
            && held.iter().all(|(held, _)| held.report.name != report.name)
    };
    let given_up: Vec<_> = journal.read(|all| {
        all.by_name.values().filter(is_given_up).map(|it| status_key(&it.report.name)).collect()
    });
    given_up.iter().try_for_each(|key| journal.remove(key))
}

fn still_holds(stored: &Status, present: &Status) -> bool {
    let gist = |it: &Status| {
        (it.revision, it.report.state, it.report.worker.clone(), it.report.cause.clone())
    };
    gist(stored) == gist(present) && stored.age() < RENEWAL
}

//! Asks where partitions start and end.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use rdkafka::client::Client;
use rowcast_engine::kafka::{Span, TopicEnds, id_from_end, is_zero_id};

use super::cluster::Cluster;
use super::context::Context;
use super::errors::{Acl, failed};
use super::ffi::admin;
use super::retry::{ATTEMPT_TIMEOUT, REQUEST_TIMEOUT, retry_for};
use crate::error::SinkError;

pub(super) const TOPICS_PER_REQUEST: usize = 500;

impl Cluster {
    /// The ends of many topics, in the order of `names`, with `None` for a topic that does not exist.
    /// It retries transient failures, and takes little longer than `wait`.
    pub fn topic_ends(
        &self,
        names: &[&str],
        wait: Duration,
    ) -> Result<Vec<Option<TopicEnds>>, SinkError> {
        let (deadline, mut found) = (Instant::now() + wait, HashMap::default());
        let left = || deadline.saturating_duration_since(Instant::now());
        let distinct = Vec::from_iter(BTreeSet::from_iter(names.iter().copied()));
        for names in distinct.chunks(TOPICS_PER_REQUEST) {
            let attempt = || self.ends_of_existing(names, || left().min(ATTEMPT_TIMEOUT));
            found.extend(retry_for(left(), attempt)?);
        }
        Ok(names.iter().map(|name| found.get(name).cloned()).collect())
    }

    /// `wait` says how long the next request may take.
    fn ends_of_existing<'n>(
        &self,
        names: &[&'n str],
        wait: impl Fn() -> Duration,
    ) -> Result<Vec<(&'n str, TopicEnds)>, SinkError> {
        let existing = self.describe_existing(names, wait())?;
        let partitions = existing
            .iter()
            .flat_map(|(name, topic)| (0..topic.partitions as i32).map(|it| (*name, it)));
        let partitions = Vec::from_iter(partitions);
        let mut all_ends = partition_ends(&self.client(), &partitions, wait())?.into_iter();
        let with_ends = existing.into_iter().map(|(name, topic)| {
            let ends: Vec<_> = all_ends.by_ref().take(topic.partitions).collect();
            let id = if is_zero_id(&topic.id) { id_from_end(ends.iter().sum()) } else { topic.id };
            (name, TopicEnds { id, ends })
        });
        Ok(with_ends.collect())
    }

    /// Where one partition starts and ends.
    pub(super) fn span(&self, topic: &str, partition: i32) -> Result<Span, SinkError> {
        // A new topic's partitions take a moment to get leaders.
        let (start, end) = retry_for(REQUEST_TIMEOUT, || {
            let watermarks = self.client().fetch_watermarks(topic, partition, ATTEMPT_TIMEOUT);
            watermarks.map_err(|error| Acl::Topic("Describe", topic).failed(&doing(topic), error))
        })?;
        Ok(Span { partition, start, end })
    }

    /// Where a topic's first partition ends. It asks only once.
    pub(crate) fn end_within(&self, topic: &str, wait: Duration) -> Result<i64, SinkError> {
        let watermarks = self.client().fetch_watermarks(topic, 0, wait);
        watermarks.map(|(_, end)| end).map_err(|error| failed(&doing(topic), error))
    }
}

/// The end of each of `partitions`, in their order. For a client that reads only committed records,
/// a partition ends where its first open transaction begins.
pub(super) fn partition_ends(
    client: &Client<Context>,
    partitions: &[(&str, i32)],
    wait: Duration,
) -> Result<Vec<i64>, SinkError> {
    let Some((first, _)) = partitions.first() else { return Ok(Vec::new()) };
    let ends =
        admin::list_ends(client, partitions, wait).map_err(|code| failed(&doing(first), code))?;
    let checked = ends.into_iter().zip(partitions).map(|(end, &(topic, _))| {
        end.map_err(|code| Acl::Topic("Describe", topic).failed(&doing(topic), code))
    });
    checked.collect()
}

fn doing(topic: &str) -> String {
    format!("reading the end of {topic}")
}

//! Where partitions end, asked for many at once.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use rdkafka::client::Client;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::faults::{Acl, REMINDER, failed, persist};
use super::watcher::Watcher;
use super::{Cluster, ffi, topic_id};
use crate::SinkError;

const TOPICS_A_REQUEST: usize = 500;

#[derive(Clone, Debug)]
pub struct TopicEnds {
    /// As [`Cluster::find_topic`] gives it.
    pub id: String,
    /// One for each partition. Open transactions are counted.
    pub ends: Vec<i64>,
}

impl Cluster {
    /// In the order of `names`, with `None` for a topic that does not exist. It retries what may
    /// pass, and takes little longer than `wait`.
    pub fn topic_ends(
        &self,
        names: &[&str],
        wait: Duration,
    ) -> Result<Vec<Option<TopicEnds>>, SinkError> {
        let (deadline, mut found) = (Instant::now() + wait, HashMap::default());
        let left = || deadline.saturating_duration_since(Instant::now());
        let distinct = Vec::from_iter(BTreeSet::from_iter(names.iter().copied()));
        for names in distinct.chunks(TOPICS_A_REQUEST) {
            found.extend(persist(left(), || self.ends_of(names, || left().min(REMINDER)))?);
        }
        Ok(names.iter().map(|name| found.get(name).cloned()).collect())
    }

    fn ends_of<'n>(
        &self,
        names: &[&'n str],
        wait: impl Fn() -> Duration,
    ) -> Result<Vec<(&'n str, TopicEnds)>, SinkError> {
        let mut described = ffi::describe_topics(self.client(), names, false, wait())
            .map_err(|code| failed("describing topics", code))?;
        let mut existing = Vec::new();
        for &name in names {
            match described.remove(name).unwrap_or(Err(Code::BadMessage)) {
                Ok(topic) => existing.push((name, topic)),
                Err(Code::UnknownTopicOrPartition) => {}
                Err(code) => {
                    return Err(Acl::Topic("Describe", name)
                        .failed(&format!("describing the topic {name}"), code));
                }
            }
        }
        let places = existing
            .iter()
            .flat_map(|(name, topic)| (0..topic.partitions as i32).map(|it| (*name, it)));
        let mut ends = partition_ends(self.client(), &Vec::from_iter(places), wait())?.into_iter();
        let with_ends = |(name, topic): (&'n str, ffi::Description)| {
            let ends: Vec<_> = ends.by_ref().take(topic.partitions).collect();
            let id = if topic_id::is_zero(&topic.id) {
                topic_id::by_end(ends.iter().sum())
            } else {
                topic.id
            };
            (name, TopicEnds { id, ends })
        };
        Ok(existing.into_iter().map(with_ends).collect())
    }
}

/// In the order of `places`. For a client that reads committed records, a partition ends where its
/// first open transaction begins.
pub(super) fn partition_ends(
    client: &Client<Watcher>,
    places: &[(&str, i32)],
    wait: Duration,
) -> Result<Vec<i64>, SinkError> {
    let Some((first, _)) = places.first() else { return Ok(Vec::new()) };
    let doing = |topic: &str| format!("reading the end of {topic}");
    let ends = ffi::list_ends(client, places, wait).map_err(|code| failed(&doing(first), code))?;
    let named = |(end, &(topic, _)): (Result<i64, Code>, &(&str, i32))| {
        end.map_err(|code| Acl::Topic("Describe", topic).failed(&doing(topic), code))
    };
    ends.into_iter().zip(places).map(named).collect()
}

//! Asks Kafka about many topics at once: where they end, and what their records show.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rowcast_sink::{
    Cluster, Isolation, Reader, RecordCounts, SinkError, Span, TopicEnds, partition_of,
};

use super::Topics;
use crate::config::Config;

const PATIENCE: Duration = Duration::from_secs(30);
const METADATA_LAG: Duration = Duration::from_secs(1);
/// A search first reads so many offsets of a partition beyond those that it expects.
const FIRST_REACH: i64 = 1000;
/// So many offsets are sampled from the ends of a topic, and at least so many from each partition.
const SAMPLE: [i64; 2] = [256, 16];
/// A topic whose last partition is empty has either few keys or a new partition, so more is read.
const LARGE_SAMPLE: i64 = 10_000;

/// The topics that exist.
pub type Found = BTreeMap<String, TopicEnds>;

/// The committed records that a search has seen on one topic.
#[derive(Clone, Copy, Default)]
pub struct Seen {
    pub records: i64,
    pub oldest_millis: Option<i64>,
}

/// The numbers of partitions that explain where every key so far was found.
pub struct KeyPartitions(Vec<usize>);

impl KeyPartitions {
    /// For a topic that now has so many.
    pub fn among(partitions: usize) -> Self {
        Self((1..=partitions).collect())
    }

    pub fn see(&mut self, key: &[u8], partition: i32) {
        self.0.retain(|&count| partition_of(key, count) == Some(partition));
    }

    /// The highest of them.
    pub fn count(&self) -> Option<usize> {
        self.0.last().copied()
    }
}

/// A broker may not yet have heard of a new topic, so it asks twice before it says that a known one is gone.
pub fn find<'t>(
    cluster: &Cluster,
    names: impl IntoIterator<Item = &'t str>,
    known: &Topics,
) -> Result<Found, SinkError> {
    let names = Vec::from_iter(BTreeSet::from_iter(names));
    let ask = || {
        let found = names.iter().zip(cluster.topic_ends(&names, PATIENCE)?);
        Ok(found.filter_map(|(&name, ends)| Some((name.into(), ends?))).collect::<Found>())
    };
    let found = ask()?;
    if !names.iter().any(|name| known.is_replaced(name, found.get(*name))) {
        return Ok(found);
    }
    std::thread::sleep(METADATA_LAG);
    ask()
}

/// Counts each topic's committed records between its counts' ends and the given ones. A topic is
/// read only until it shows more than its counts allow, since another writer may have added much.
pub fn search<'t>(
    config: &Config,
    topics: &[(&'t str, &RecordCounts, &[i64])],
) -> Result<BTreeMap<&'t str, Seen>, SinkError> {
    let mut seen: BTreeMap<_, _> = topics.iter().map(|it| (it.0, Seen::default())).collect();
    let (mut reader, mut read, mut reach) = (None, None, FIRST_REACH);
    loop {
        let mut windows = BTreeMap::new();
        for &(topic, counts, ends) in topics {
            if seen.get(topic).is_some_and(|seen| seen.records > counts.records) {
                continue;
            }
            for (partition, (from, to)) in (0..).zip(counts.paired(ends)) {
                let expected = from + counts.records + counts.markers;
                let start = read.map_or(from, |read| expected.saturating_add(read));
                let end = to.min(expected.saturating_add(reach));
                if start < end {
                    windows.insert((topic, partition), Span { partition, start, end });
                }
            }
        }
        if windows.is_empty() {
            return Ok(seen);
        }
        let reader = match &mut reader {
            Some(reader) => reader,
            none => none.insert(Reader::new(&config.kafka, Isolation::Committed)?),
        };
        let spans: Vec<_> = windows.iter().map(|(&(topic, _), &span)| (topic, span)).collect();
        reader.read_topics(&spans, |record| {
            let window = windows.get(&(record.topic, record.partition));
            if window.is_some_and(|span| (span.start..span.end).contains(&record.offset))
                && let Some(seen) = seen.get_mut(record.topic)
            {
                seen.records += 1;
                seen.oldest_millis = seen.oldest_millis.into_iter().chain(record.timestamp()).min();
            }
            Ok::<_, SinkError>(())
        })?;
        (read, reach) = (Some(reach), reach.saturating_mul(16));
    }
}

/// Those of the topics that hold a committed record, each with the first that it showed.
pub fn with_records<'t>(
    config: &Config,
    topics: impl IntoIterator<Item = (&'t str, &'t TopicEnds)>,
) -> Result<BTreeMap<&'t str, Seen>, SinkError> {
    let none = RecordCounts::default();
    let topics: Vec<_> = topics.into_iter().map(|(name, it)| (name, &none, &it.ends[..])).collect();
    let mut seen = search(config, &topics)?;
    seen.retain(|_, seen| seen.records > 0);
    Ok(seen)
}

/// Gives each topic that has records and no stored number of partitions the number by which its
/// last keys were placed. Debezium and the first release store none, and the topic may have grown
/// since they wrote it.
pub fn learn_key_partitions(
    config: &Config,
    found: &Found,
    topics: &mut Topics,
) -> Result<(), SinkError> {
    let (mut samples, mut spans) = (BTreeMap::new(), Vec::new());
    for (topic, TopicEnds { ends, .. }) in found {
        if topics.get(topic).is_some_and(|state| state.partitions.is_some())
            || ends.iter().all(|&end| end == 0)
        {
            continue;
        }
        samples.insert(topic.as_str(), KeyPartitions::among(ends.len()));
        let reach = match ends.last() {
            Some(0) => LARGE_SAMPLE,
            _ => (SAMPLE[0] / ends.len() as i64).max(SAMPLE[1]),
        };
        for (partition, &end) in (0..).zip(ends).filter(|(_, end)| ends.len() > 1 && **end > 0) {
            spans.push((topic.as_str(), Span { partition, start: (end - reach).max(0), end }));
        }
    }
    if !spans.is_empty() {
        Reader::new(&config.kafka, Isolation::Committed)?.read_topics(&spans, |record| {
            if let (Some(key), Some(sample)) = (record.key, samples.get_mut(record.topic)) {
                sample.see(key, record.partition);
            }
            Ok::<_, SinkError>(())
        })?;
    }
    for (topic, sample) in samples {
        let (fitting, count) = (sample.count(), found.get(topic).map_or(1, |it| it.ends.len()));
        if fitting.is_none() {
            tracing::warn!(
                "no one number of partitions explains where the keys of {topic} lie, so all {count} are used. If the \
                 topic grew while it was written, `rowcast verify` finds the keys that moved"
            );
        }
        topics.edit(topic).partitions = Some(fitting.unwrap_or(count) as i32);
    }
    Ok(())
}

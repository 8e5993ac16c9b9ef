//! Asks Kafka about many topics at once: where they end, and what their records show.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::states::TopicStates;
use crate::failure::Failure;
use crate::io::Io;
use crate::kafka::{Span, TopicEnds, TopicFacts};
use crate::request::{KafkaRequest, KeyPartitions, RecordTally};
use crate::state::RecordCounts;
use rowcast_records::framing::Framing;

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// How long a broker may take to hear of a new topic.
const METADATA_LAG: Duration = Duration::from_secs(1);
/// A search first reads this many offsets of a partition beyond those that it expects.
const FIRST_REACH: i64 = 1000;
/// How many offsets are sampled from the ends of a topic, and at least how many from each partition.
const TOPIC_SAMPLE: i64 = 256;
const PARTITION_SAMPLE: i64 = 16;
/// A topic whose last partition is empty has either few keys or a new partition, so more is read.
const LARGE_SAMPLE: i64 = 10_000;

/// The topics that exist, by name.
pub type Found = BTreeMap<String, TopicEnds>;

/// The records of a topic that lie after the ends of `counts` and before `ends`.
pub(super) struct Growth<'a> {
    pub topic: &'a str,
    pub counts: &'a RecordCounts,
    pub ends: &'a [i64],
}

pub async fn find<'t>(io: &Io, names: impl IntoIterator<Item = &'t str>) -> Result<Found, Failure> {
    let names: Vec<String> = BTreeSet::from_iter(names).into_iter().map(String::from).collect();
    let (topics, time_limit) = (names.clone(), TIME_LIMIT);
    let ends = io.kafka(|reply| KafkaRequest::TopicEnds { topics, time_limit, reply }).await?;
    Ok(names.into_iter().zip(ends).filter_map(|(name, ends)| Some((name, ends?))).collect())
}

/// The topic's settings, or `None` if it does not exist.
pub async fn describe(io: &Io, topic: &str) -> Result<Option<TopicFacts>, Failure> {
    Ok(io.kafka(|reply| KafkaRequest::DescribeTopics(vec![topic.into()], reply)).await?.pop())
}

/// Like [`find`], but it asks twice before it says that a known topic is gone.
pub(super) async fn find_known(
    io: &Io,
    names: &[&str],
    known: &TopicStates,
) -> Result<Found, Failure> {
    let found = find(io, names.iter().copied()).await?;
    if !names.iter().any(|name| known.is_replaced(name, found.get(*name))) {
        return Ok(found);
    }
    io.sleep(METADATA_LAG).await?;
    find(io, names.iter().copied()).await
}

/// Counts the committed records by which each topic has grown. A topic is read only until it shows
/// more than its counts allow, since another writer may have added a great many.
pub(super) async fn count_growth(
    io: &Io,
    topics: &[Growth<'_>],
) -> Result<BTreeMap<String, RecordTally>, Failure> {
    let mut tallies = BTreeMap::<String, RecordTally>::new();
    let (mut read, mut reach) = (None, FIRST_REACH);
    loop {
        let mut spans = BTreeMap::new();
        for &Growth { topic, counts, ends } in topics {
            if tallies.get(topic).is_some_and(|tally| tally.records > counts.records) {
                continue;
            }
            for (partition, (from, to)) in (0..).zip(counts.paired(ends)) {
                let expected = from + counts.records + counts.markers;
                let start = read.map_or(from, |read| expected.saturating_add(read));
                let end = to.min(expected.saturating_add(reach));
                if start < end {
                    spans.insert((topic, partition), Span { partition, start, end });
                }
            }
        }
        if spans.is_empty() {
            return Ok(tallies);
        }
        let spans = spans.into_iter().map(|((topic, _), span)| (topic.into(), span)).collect();
        for (topic, tally) in io.kafka(|reply| KafkaRequest::CountRecords(spans, reply)).await? {
            tallies.entry(topic).or_default().add(tally);
        }
        (read, reach) = (Some(reach), reach.saturating_mul(16));
    }
}

/// The topics that hold a committed record, each with a tally of its first records.
pub async fn with_records<'t>(
    io: &Io,
    topics: impl IntoIterator<Item = (&'t str, &'t TopicEnds)>,
) -> Result<BTreeMap<String, RecordTally>, Failure> {
    let mut whole = Vec::new();
    for (topic, TopicEnds { ends, .. }) in topics {
        // Retention may have deleted a long topic's start. A search from offset 0 would then have
        // widened to most of the topic by the time that it found a record.
        let mut starts = Vec::new();
        if ends.iter().any(|&end| end > FIRST_REACH) {
            let spans = io.kafka(|reply| KafkaRequest::Spans(topic.into(), reply)).await?;
            starts.extend(spans.iter().map(|span| span.start));
        }
        whole.push((topic, RecordCounts::at(&starts), ends));
    }
    let growth = whole.iter().map(|(topic, counts, ends)| Growth { topic, counts, ends });
    let mut tallies = count_growth(io, &Vec::from_iter(growth)).await?;
    tallies.retain(|_, tally| tally.records > 0);
    Ok(tallies)
}

pub async fn holds_records(io: &Io, topic: &str) -> Result<bool, Failure> {
    let found = find(io, [topic]).await?;
    Ok(!with_records(io, found.get(topic).map(|ends| (topic, ends))).await?.is_empty())
}

/// Gives each topic that has records and no stored number of partitions the number by which its
/// last keys were placed. Debezium and the first release store none, and the topic may have grown
/// since they wrote it.
pub(super) async fn learn_key_partitions(
    io: &Io,
    found: &Found,
    framing: Framing,
    states: &mut TopicStates,
) -> Result<(), Failure> {
    let (mut samples, mut spans) = (BTreeMap::new(), Vec::new());
    for (topic, TopicEnds { ends, .. }) in found {
        if states.get(topic).is_some_and(|state| state.partitions.is_some())
            || ends.iter().all(|&end| end == 0)
        {
            continue;
        }
        samples.insert(topic.clone(), KeyPartitions::among(ends.len(), framing));
        let reach = match ends.last() {
            Some(0) => LARGE_SAMPLE,
            _ => (TOPIC_SAMPLE / ends.len() as i64).max(PARTITION_SAMPLE),
        };
        for (partition, &end) in (0..).zip(ends).filter(|(_, end)| ends.len() > 1 && **end > 0) {
            spans.push((topic.clone(), Span { partition, start: (end - reach).max(0), end }));
        }
    }
    if !spans.is_empty() {
        samples = io.kafka(|reply| KafkaRequest::SampleKeys { spans, samples, reply }).await?;
    }
    for (topic, TopicEnds { ends, .. }) in found {
        let Some(sample) = samples.get(topic) else { continue };
        let (fitting, count) = (sample.count(), ends.len());
        if fitting.is_none() {
            tracing::warn!(
                "no one number of partitions explains where the keys of {topic} lie, so all {count} are used. If the \
                 topic grew while it was written, `rowcast verify` finds the keys that moved"
            );
        }
        states.edit(topic).partitions = Some(fitting.unwrap_or(count) as i32);
    }
    Ok(())
}

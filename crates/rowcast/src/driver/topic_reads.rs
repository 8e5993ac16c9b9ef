//! Short reads of the topics that the connector writes.

use std::collections::BTreeMap;

use rowcast_engine::kafka::Span;
use rowcast_engine::request::{KeyPartitions, NewestRecord, RecordTally};
use rowcast_settings::Config;
use rowcast_sink::error::SinkError;
use rowcast_sink::kafka::{Cluster, Isolation, Reader, Received};

use crate::samples;

pub fn count(
    config: &Config,
    spans: &[(String, Span)],
) -> Result<BTreeMap<String, RecordTally>, SinkError> {
    let ranges = spans.iter().map(|(topic, it)| ((topic.as_str(), it.partition), it.start..it.end));
    let ranges = BTreeMap::from_iter(ranges);
    let mut tallies =
        BTreeMap::from_iter(spans.iter().map(|it| (it.0.clone(), RecordTally::default())));
    read(config, spans, |record| {
        // A read may run past the end of a span.
        let range = ranges.get(&(record.topic, record.partition));
        if range.is_some_and(|range| range.contains(&record.offset))
            && let Some(tally) = tallies.get_mut(record.topic)
        {
            tally.add(RecordTally { records: 1, oldest_millis: record.timestamp() });
        }
    })?;
    Ok(tallies)
}

pub fn sample_keys(
    config: &Config,
    spans: &[(String, Span)],
    mut samples: BTreeMap<String, KeyPartitions>,
) -> Result<BTreeMap<String, KeyPartitions>, SinkError> {
    read(config, spans, |record| {
        if let (Some(key), Some(sample)) = (record.key, samples.get_mut(record.topic)) {
            sample.see(key, record.partition);
        }
    })?;
    Ok(samples)
}

pub fn newest(config: &Config, cluster: &Cluster, topic: &str) -> Result<NewestRecord, SinkError> {
    let ends =
        samples::ends(cluster, &Reader::new(&config.kafka, Isolation::Committed)?, topic, 1)?;
    Ok(NewestRecord { key: ends.key, has_value: ends.value.is_some() })
}

fn read(
    config: &Config,
    spans: &[(String, Span)],
    mut each: impl FnMut(Received<'_>),
) -> Result<(), SinkError> {
    let spans = Vec::from_iter(spans.iter().map(|(topic, span)| (topic.as_str(), *span)));
    Reader::new(&config.kafka, Isolation::Committed)?.read_topics(&spans, |record| {
        each(record);
        Ok(())
    })
}

//! Reads the last records of a topic, to learn how Debezium or another connector wrote it.

use std::collections::VecDeque;

use rowcast_engine::kafka::Span;
use rowcast_records::framing::Framing;
use rowcast_sink::error::SinkError;
use rowcast_sink::kafka::{Cluster, Reader};

/// The parts of a record that do not depend on when it was written.
#[derive(PartialEq)]
pub struct Sample {
    pub key: Option<Vec<u8>>,
    pub is_tombstone: bool,
    pub header_names: Vec<String>,
}

/// The last records of a topic.
#[derive(Default)]
pub struct Ends {
    /// Each partition's last records, oldest first.
    pub partitions: Vec<VecDeque<Sample>>,
    /// The key of the record that `value` comes from.
    pub key: Option<Vec<u8>>,
    /// The value of the newest record that has both a key and a value. If no record has both, it is
    /// the value of the newest record that has a value.
    pub value: Option<Vec<u8>>,
    /// The framings that `key` and `value` had in Kafka.
    pub framings: [Option<Framing>; 2],
}

/// Reads up to `count` records at the end of each partition. Commit markers and aborted records
/// take offsets too, so it looks back as far as it must to find a record with a value.
pub fn ends(
    cluster: &Cluster,
    reader: &Reader,
    topic: &str,
    count: usize,
) -> Result<Ends, SinkError> {
    let (mut ends, mut best_rank) = (Ends::default(), None);
    for span in cluster.spans(topic)? {
        let (mut samples, mut has_value) = (VecDeque::new(), false);
        let mut look_back = count as i64 + 8;
        loop {
            let start = span.start.max(span.end - look_back);
            samples.clear();
            reader.read(topic, &[Span { start, ..span }], |record| {
                let key = record.key.map(Vec::from);
                let rank = Some((key.is_some(), record.timestamp()));
                has_value |= record.value.is_some();
                if record.value.is_some() && rank >= best_rank {
                    (best_rank, ends.framings) = (rank, record.framings());
                    (ends.key, ends.value) = (key.clone(), record.value.map(Vec::from));
                }
                samples.drain(..(samples.len() + 1).saturating_sub(count));
                samples.push_back(Sample {
                    key,
                    is_tombstone: record.value.is_none(),
                    header_names: record.header_names(),
                });
                Ok::<_, SinkError>(())
            })?;
            if has_value || start == span.start {
                break;
            }
            look_back *= 16;
        }
        ends.partitions.push(samples);
    }
    Ok(ends)
}

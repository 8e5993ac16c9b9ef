//! A look at the ends of a topic that Debezium or another connector wrote.

use std::collections::VecDeque;

use rowcast_sink::{Cluster, Reader, SinkError, Span};

/// Of a record.
#[derive(PartialEq)]
pub struct Sample {
    pub key: Option<Vec<u8>>,
    pub is_tombstone: bool,
    pub header_names: Vec<String>,
}

#[derive(Default)]
pub struct Ends {
    /// Each partition's last records, oldest first.
    pub partitions: Vec<VecDeque<Sample>>,
    /// The newest of those that have both a key and a value, or else a value.
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
}

/// Up to `count` records of each partition. It looks back as far as it must to find one, since
/// commit markers and aborted records take offsets too.
pub fn ends(
    (cluster, reader): (&Cluster, &Reader),
    topic: &str,
    count: usize,
) -> Result<Ends, SinkError> {
    let (mut ends, mut newest) = (Ends::default(), None);
    for span in cluster.spans(topic)? {
        let (mut samples, mut reach, mut has_value) = (VecDeque::new(), count as i64 + 8, false);
        loop {
            let start = span.start.max(span.end - reach);
            samples.clear();
            reader.read(topic, &[Span { start, ..span }], |record| {
                let (key, header_names) = (record.key.map(Vec::from), record.header_names());
                let rank = Some((key.is_some(), record.timestamp()));
                has_value |= record.value.is_some();
                if record.value.is_some() && rank >= newest {
                    (ends.key, ends.value, newest) =
                        (key.clone(), record.value.map(Vec::from), rank);
                }
                samples.drain(..(samples.len() + 1).saturating_sub(count));
                samples.push_back(Sample {
                    key,
                    is_tombstone: record.value.is_none(),
                    header_names,
                });
                Ok::<_, SinkError>(())
            })?;
            if has_value || start == span.start {
                break;
            }
            reach *= 16;
        }
        ends.partitions.push(samples);
    }
    Ok(ends)
}

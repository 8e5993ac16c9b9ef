//! Finds the keys that a resync must delete, as `rowcast-sink` does on disk.

use std::collections::BTreeMap;

use rowcast_engine::request::StaleKeySearch;
use rowcast_records::decode::StaleKey;
use rowcast_records::error::RecordError;
use rowcast_records::need::Need;

use crate::servers::Servers;

/// `None` while an open transaction holds the read back.
pub fn find(search: &mut StaleKeySearch, servers: &mut Servers) -> Option<Vec<StaleKey>> {
    let mut last_records = BTreeMap::new();
    for (span, &start_offset) in search.spans.iter().zip(&search.start_offsets) {
        let (topic, partition) = (&search.topic, span.partition as usize);
        for (offset, record) in servers.broker.read_committed(topic, partition, 0..span.end)? {
            let old_value = record.value.as_ref().filter(|_| offset < start_offset);
            last_records.extend(record.key.as_ref().map(|key| (key, old_value)));
        }
    }
    let mut stale = Vec::new();
    for (key, value) in last_records {
        let Some(value) = value else { continue };
        let entry = loop {
            match search.digests.entry(value) {
                Ok(entry) => break entry,
                Err(RecordError::Needs(need)) => {
                    let Need::Registry(need) = *need else { panic!("a digest needs a topic") };
                    let answer = servers.registry.answer(&need.request);
                    need.answer(answer);
                }
                Err(error) => panic!("a record of {} cannot be digested: {error}", search.topic),
            }
        };
        let last = entry.last.map(|(preamble, row)| (preamble.into(), row.into()));
        stale.extend(entry.after.map(|_| StaleKey { key: key.clone(), last }));
    }
    Some(stale)
}

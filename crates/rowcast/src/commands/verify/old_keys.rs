//! Finds the rows that a consumer loses if it goes by decoded keys.
//!
//! A key's bytes name its schema, so one row has other bytes under a new schema. Kafka then sees two
//! keys, while a sink that upserts by the decoded key sees one. A delete under the old key must
//! therefore come before the row under the new key, on the same partition.

use std::hash::BuildHasher;
use std::io;

use foldhash::fast::FixedState;
use rowcast_engine::comparison::sorter::Sorter;
use rowcast_engine::failure::Failure;
use rowcast_engine::kafka::Span;
use rowcast_records::decode::{Digests, Readable};
use rowcast_records::format::{Converter, Side};
use rowcast_sink::error::SinkError;
use rowcast_sink::kafka::Reader;
use serde_json::Value as Json;

use crate::context::Context;

/// An Avro key starts with a zero byte and its schema's id.
const AVRO_HEADER_BYTES: usize = 5;
/// In a JSON key with a schema, this follows the schema.
const JSON_PAYLOAD: &[u8] = br#","payload":"#;

/// Notices whether a topic's keys have more than one schema.
pub struct KeySchemas<'a> {
    converter: &'a Converter,
    /// The start of the first key, which names or holds that key's schema.
    first_schema: Option<Vec<u8>>,
    are_several: bool,
}

impl<'a> KeySchemas<'a> {
    pub fn new(converter: &'a Converter) -> Self {
        Self { converter, first_schema: None, are_several: false }
    }

    pub fn observe(&mut self, key: &[u8]) {
        if let Some(first_schema) = &self.first_schema {
            self.are_several |= !key.starts_with(first_schema);
            return;
        }
        let length = match self.converter {
            Converter::Avro(_) => AVRO_HEADER_BYTES,
            Converter::Json { has_schemas: true, .. } => {
                let mut windows = key.windows(JSON_PAYLOAD.len());
                windows.position(|window| window == JSON_PAYLOAD).unwrap_or(key.len())
            }
            _ => 0,
        };
        self.first_schema = Some(key.get(..length).unwrap_or(key).into());
    }

    pub fn are_several(&self) -> bool {
        self.are_several
    }
}

/// Reads the topic once more, and counts the rows that a delete under an older key can follow.
pub fn count_lost_rows(
    context: &Context<'_>,
    reader: &Reader,
    topic: &str,
    spans: &[Span],
    digests: &mut Digests,
) -> Result<u64, Failure> {
    let mut readable = Readable::new(&context.rules.format);
    let mut sorter = Sorter::new(context.io.sort_file());
    reader.read(topic, spans, |record| {
        let Some(key) = record.key else { return Ok(()) };
        let decoded = match context.with_registry(|| readable.json(Side::Key, Some(key))) {
            // The comparison with the table reports a key that the converter did not write.
            Err(SinkError::Refused(_)) => return Ok(()),
            decoded => values_of(decoded?),
        };
        let entry =
            context.with_registry(|| record.value.map(|value| digests.entry(value)).transpose())?;
        let is_row = entry.is_some_and(|entry| entry.after.is_some());
        // `SortedRecord::parse` reads this back.
        let parts: [&[u8]; _] = [
            &(decoded.len() as u32).to_be_bytes(),
            decoded.as_bytes(),
            &record.partition.to_be_bytes(),
            &record.offset.to_be_bytes(),
            &FixedState::default().hash_one(key).to_be_bytes(),
            &[is_row.into()],
        ];
        sorter.push(|entry| entry.extend(parts.into_iter().flatten())).map_err(Failure::spool)
    })?;
    count_sorted(sorter).map_err(Failure::spool)
}

/// A key's values without their names and types, which a sink's table may well not tell apart.
fn values_of(key: Json) -> String {
    match key {
        Json::Object(mut fields) => {
            fields.sort_keys();
            Vec::from_iter(fields.into_iter().map(|(_, value)| values_of(value))).join("\0")
        }
        Json::String(text) => text,
        other => other.to_string(),
    }
}

/// A record as the sorter holds it. Records are sorted by decoded key, partition and offset.
struct SortedRecord {
    partition: [u8; 4],
    /// The hash of the key's bytes, which differs between the key's schemas.
    key_hash: [u8; 8],
    /// False for a delete or a tombstone.
    is_row: bool,
}

impl SortedRecord {
    /// Also returns the start of the entry, which is the same for all records of one decoded key.
    fn parse(entry: &[u8]) -> Option<(&[u8], Self)> {
        let (&is_row, rest) = entry.split_last()?;
        let (rest, &key_hash) = rest.split_last_chunk()?;
        let (rest, _offset) = rest.split_last_chunk::<8>()?;
        let (decoded_key, &partition) = rest.split_last_chunk()?;
        Some((decoded_key, Self { partition, key_hash, is_row: is_row == 1 }))
    }
}

fn count_sorted(sorter: Sorter) -> io::Result<u64> {
    let (mut entries, mut count) = (sorter.finish()?, 0);
    let (mut decoded_key, mut last_records) = (Vec::new(), Vec::<SortedRecord>::new());
    while let Some(entry) = entries.peek() {
        let (key, record) = SortedRecord::parse(entry).ok_or(io::ErrorKind::InvalidData)?;
        key.clone_into(&mut decoded_key);
        last_records
            .retain(|last| last.partition != record.partition || last.key_hash != record.key_hash);
        last_records.push(record);
        entries.advance()?;
        if entries.peek().is_none_or(|next| !next.starts_with(&decoded_key)) {
            count += u64::from(may_lose_row(&last_records));
            last_records.clear();
        }
    }
    Ok(count)
}

/// Whether a consumer can get a delete after the row. For one decoded key, `last_records` has the
/// last record of each form of the key on each partition, in the order of their offsets.
fn may_lose_row(last_records: &[SortedRecord]) -> bool {
    let records = || last_records.iter().enumerate();
    records().filter(|(_, record)| record.is_row).any(|(row_index, row)| {
        records().filter(|(_, record)| !record.is_row).any(|(delete_index, delete)| {
            let may_come_later = delete.partition != row.partition || delete_index > row_index;
            delete.key_hash != row.key_hash && may_come_later
        })
    })
}

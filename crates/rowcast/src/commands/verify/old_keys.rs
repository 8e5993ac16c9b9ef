//! Finds rows that a reader loses if it goes by decoded keys.
//!
//! A key's bytes name its schema, so one row has other bytes under a new schema. Kafka then sees two
//! keys, and a sink that upserts by the decoded key sees one. A delete under the old key must
//! therefore come before the row under the new key, on the same partition.

use std::hash::BuildHasher;
use std::io;

use foldhash::fast::FixedState;
use rowcast_sink::{Converter, Digests, Format, Readable, Reader, Side, SinkError, Span};
use serde_json::Value as Json;

use crate::failure::Failure;
use crate::sorter::Sorter;

/// Notes whether a topic's keys have more than one schema.
pub struct KeySchemas<'a> {
    converter: &'a Converter,
    first: Option<Vec<u8>>,
    pub are_several: bool,
}

/// The last record of one key's bytes on one partition.
struct Last {
    /// The partition, and then a hash of the bytes.
    place: ([u8; 4], [u8; 8]),
    is_row: bool,
}

impl<'a> KeySchemas<'a> {
    pub fn new(format: &'a Format) -> Self {
        Self { converter: &format.key, first: None, are_several: false }
    }

    pub fn see(&mut self, key: &[u8]) {
        const PAYLOAD: &[u8] = br#","payload":"#;
        if let Some(first) = &self.first {
            return self.are_several |= !key.starts_with(first);
        }
        let length = match self.converter {
            Converter::Avro(_) => 5,
            Converter::Json { has_schemas: true, .. } => {
                key.windows(PAYLOAD.len()).position(|it| it == PAYLOAD).unwrap_or(key.len())
            }
            _ => 0,
        };
        self.first = Some(key.get(..length).unwrap_or(key).into());
    }
}

/// Reads the topic once more, and counts such rows.
pub fn count_deleted_rows(
    format: &Format,
    reader: &Reader,
    (topic, spans): (&str, &[Span]),
    digests: &mut Digests,
) -> Result<u64, Failure> {
    let (mut readable, mut sorter) =
        (Readable::new(format), Sorter::new().map_err(Failure::spool)?);
    reader.read(topic, spans, |record| {
        let Some(key) = record.key else { return Ok(()) };
        let decoded = match readable.json(Side::Key, Some(key)) {
            // The comparison with the table reports a key that the converter did not write.
            Err(SinkError::Refused(_)) => return Ok(()),
            decoded => values(decoded?),
        };
        let entry = record.value.map(|value| digests.entry(value)).transpose()?;
        let entry = [
            &(decoded.len() as u32).to_be_bytes(),
            decoded.as_bytes(),
            &record.partition.to_be_bytes(),
            &record.offset.to_be_bytes(),
            &FixedState::default().hash_one(key).to_be_bytes(),
            &[entry.is_some_and(|entry| entry.after.is_some()).into()],
        ];
        sorter.push(&entry).map_err(Failure::spool)
    })?;
    judge(sorter).map_err(Failure::spool)
}

/// A key's values, without their names and types, which a sink's table may well not tell apart.
fn values(key: Json) -> String {
    match key {
        Json::Object(mut fields) => {
            fields.sort_keys();
            Vec::from_iter(fields.into_iter().map(|(_, value)| values(value))).join("\0")
        }
        Json::String(text) => text,
        other => other.to_string(),
    }
}

fn judge(sorter: Sorter) -> io::Result<u64> {
    let (mut entries, mut decoded) = (sorter.finish()?, Vec::new());
    let (mut lasts, mut count) = (Vec::<Last>::new(), 0);
    while let Some((this, &[a, b, c, d, _, _, _, _, _, _, _, _, ref hash @ .., is_row])) =
        entries.peek().and_then(<[u8]>::split_last_chunk::<21>)
    {
        this.clone_into(&mut decoded);
        let place = ([a, b, c, d], *hash);
        lasts.retain(|last| last.place != place);
        lasts.push(Last { place, is_row: is_row == 1 });
        entries.advance()?;
        if entries.peek().is_none_or(|next| !next.starts_with(&decoded)) {
            count += u64::from(loses_row(&lasts));
            lasts.clear();
        }
    }
    Ok(count)
}

/// `lasts` are those of one decoded key, in each partition's order.
fn loses_row(lasts: &[Last]) -> bool {
    let with = |is_row| lasts.iter().enumerate().filter(move |(_, last)| last.is_row == is_row);
    with(true).any(|(row_at, row)| {
        with(false).any(|(delete_at, delete)| {
            delete.place.1 != row.place.1 && (delete.place.0 != row.place.0 || delete_at > row_at)
        })
    })
}

//! The second half of a resync: finds the keys on a topic that the table no longer has.
//!
//! Every row of the table has been published since the resync began, by a chunk or by the stream.
//! So a key is stale if its last record is older than that, and is not a deletion. The topic may
//! have more keys than memory holds, so they are sorted on disk, on a thread of their own.

use std::{io, thread};

use rowcast_engine::failure::Failure;
use rowcast_engine::kafka::Span;
use rowcast_engine::request::{KafkaReply, StaleKeySearch};
use rowcast_records::decode::StaleKey;
use rowcast_settings::Config;
use rowcast_sink::kafka::{Isolation, KafkaSettings, Reader};
use rowcast_sink::registry::{self, Registry};

use crate::sorter::{Sorted, Sorter};

const BATCH_BYTES: usize = 1 << 20;

/// A partition and an offset, in bytes that sort as the numbers do.
type Place = [u8; 12];

fn place(partition: i32, offset: i64) -> Place {
    let [_, _, _, _, place @ ..] = ((partition as u128) << 64 | offset as u128).to_be_bytes();
    place
}

pub fn spawn(config: &Config, search: StaleKeySearch, reply: KafkaReply<Option<Vec<StaleKey>>>) {
    let (kafka, registry) = (config.kafka.clone(), config.registry.clone());
    let (driver, span) = (thread::current(), tracing::Span::current());
    thread::spawn(move || {
        let _entered = span.entered();
        let answer = |answer| {
            let is_wanted = reply.send(answer);
            driver.unpark();
            is_wanted
        };
        let outcome = Finder { search, registry }.run(&kafka, |batch| answer(Ok(Some(batch))));
        answer(outcome.map(|()| None));
    });
}

struct Finder {
    search: StaleKeySearch,
    registry: Option<Registry>,
}

impl Finder {
    /// Gives `each` the stale keys in batches, until it returns false.
    fn run(
        mut self,
        kafka: &KafkaSettings,
        each: impl Fn(Vec<StaleKey>) -> bool,
    ) -> Result<(), Failure> {
        let reader = Reader::new(kafka, Isolation::Committed)?;
        let mut places = stale_places(self.sorted_entries(&reader)?).map_err(Failure::spool)?;
        let StaleKeySearch { topic, spans, start_offsets, digests } = &mut self.search;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for (span, &start_offset) in spans.iter().zip(&*start_offsets) {
            let next_partition = place(span.partition + 1, 0);
            if places.peek().is_none_or(|next| next >= &next_partition[..]) {
                continue;
            }
            reader.read(topic, &[Span { end: start_offset.min(span.end), ..*span }], |record| {
                let here = place(record.partition, record.offset);
                // Compaction may have removed some records since they were first read.
                skip_to(&mut places, &here)?;
                if let (Some(key), Some(value)) = (record.key, record.value)
                    && places.peek() == Some(&here)
                {
                    let last =
                        registry::resolve(self.registry.as_ref(), || digests.entry(value))?.last;
                    bytes += key.len() + value.len() + size_of::<StaleKey>();
                    let last = last.map(|(preamble, row)| (preamble.into(), row.into()));
                    batch.push(StaleKey { key: key.into(), last });
                }
                if bytes >= BATCH_BYTES {
                    bytes = 0;
                    each(std::mem::take(&mut batch)).then_some(()).ok_or(Failure::Stopped)?;
                }
                Ok::<_, Failure>(())
            })?;
            skip_to(&mut places, &next_partition)?;
        }
        each(batch);
        Ok(())
    }

    /// An entry for each record: its key, whether it came after the resync began, its place, and
    /// whether it is an old row. So the last entry of a key tells whether that key is stale.
    fn sorted_entries(&mut self, reader: &Reader) -> Result<Sorted, Failure> {
        let StaleKeySearch { topic, spans, start_offsets, digests } = &mut self.search;
        let mut sorter = Sorter::new().map_err(Failure::spool)?;
        reader.read(topic, spans, |record| {
            let Some(key) = record.key else { return Ok(()) };
            let start_offset = start_offsets.get(record.partition as usize);
            let is_new = start_offset.is_none_or(|&start| record.offset >= start);
            let is_old_row = match record.value.filter(|_| !is_new) {
                Some(value) => registry::resolve(self.registry.as_ref(), || digests.entry(value))?
                    .after
                    .is_some(),
                None => false,
            };
            let (length, place) =
                ((key.len() as u32).to_be_bytes(), place(record.partition, record.offset));
            let entry = [&length, key, &[is_new.into()], &place, &[is_old_row.into()]];
            sorter.push(&entry).map_err(Failure::spool)
        })?;
        sorter.finish().map_err(Failure::spool)
    }
}

fn skip_to(places: &mut Sorted, wanted: &Place) -> Result<(), Failure> {
    while places.peek().is_some_and(|next| next < &wanted[..]) {
        places.advance().map_err(Failure::spool)?;
    }
    Ok(())
}

/// The place of the last record of each stale key, in the order of the topic.
fn stale_places(mut entries: Sorted) -> io::Result<Sorted> {
    let (mut places, mut key) = (Sorter::new()?, Vec::new());
    while let Some((this_key, &[_, ref place @ .., is_old_row])) =
        entries.peek().and_then(<[u8]>::split_last_chunk::<14>)
    {
        let place: Place = *place;
        this_key.clone_into(&mut key);
        entries.advance()?;
        if is_old_row == 1 && entries.peek().is_none_or(|next| !next.starts_with(&key)) {
            places.push(&[&place])?;
        }
    }
    places.finish()
}

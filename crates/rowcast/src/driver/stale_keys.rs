//! The second half of a resync: finds the keys of a topic that the table no longer has.
//!
//! Every row of the table has been published since the resync began, by a chunk or by the stream.
//! So a key is stale if its last record is older than that, and is not a deletion.

use rowcast_sink::{Digests, Isolation, KafkaSettings, Reader, Span, Stale};

use crate::failure::Failure;
use crate::sorter::{Sorted, Sorter};

const BATCH_BYTES: usize = 1 << 20;

pub struct Sweep {
    pub kafka: KafkaSettings,
    pub digests: Digests,
    pub topic: String,
    pub spans: Vec<Span>,
    /// Where each partition ended when the resync began.
    pub marks: Vec<i64>,
}

/// A partition and an offset, in bytes that sort as they do.
type Place = [u8; 12];

fn place(partition: i32, offset: i64) -> Place {
    let [_, _, _, _, place @ ..] = ((partition as u128) << 64 | offset as u128).to_be_bytes();
    place
}

impl Sweep {
    /// Gives `each` the stale keys in batches, until it returns false.
    pub fn run(mut self, each: impl Fn(Vec<Stale>) -> bool) -> Result<(), Failure> {
        let reader = Reader::new(&self.kafka, Isolation::Committed)?;
        let mut places = stale_places(self.sorted_keys(&reader)?).map_err(Failure::spool)?;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for (span, &mark) in self.spans.iter().zip(&self.marks) {
            if places.peek().is_none_or(|next| next >= &place(span.partition + 1, 0)[..]) {
                continue;
            }
            reader.read(&self.topic, &[Span { end: mark.min(span.end), ..*span }], |record| {
                let here = place(record.partition, record.offset);
                // Compaction may have removed some since they were read.
                while places.peek().is_some_and(|next| next < &here[..]) {
                    places.advance().map_err(Failure::spool)?;
                }
                if let (Some(key), Some(value)) = (record.key, record.value)
                    && places.peek() == Some(&here)
                {
                    let last = self.digests.entry(value)?.last;
                    bytes += key.len() + value.len() + size_of::<Stale>();
                    let last = last.map(|(preamble, row)| (preamble.into(), row.into()));
                    batch.push(Stale { key: key.into(), last });
                }
                if bytes >= BATCH_BYTES {
                    bytes = 0;
                    each(std::mem::take(&mut batch)).then_some(()).ok_or(Failure::Stopped)?;
                }
                Ok::<_, Failure>(())
            })?;
            while places.peek().is_some_and(|next| next < &place(span.partition + 1, 0)[..]) {
                places.advance().map_err(Failure::spool)?;
            }
        }
        each(batch);
        Ok(())
    }

    /// An entry for each record: its key, whether it is past the marks, its place, and whether it
    /// is an old row. So the last entry of a key tells its fate.
    fn sorted_keys(&mut self, reader: &Reader) -> Result<Sorted, Failure> {
        let mut sorter = Sorter::new().map_err(Failure::spool)?;
        reader.read(&self.topic, &self.spans, |record| {
            let Some(key) = record.key else { return Ok(()) };
            let is_fresh =
                self.marks.get(record.partition as usize).is_none_or(|&mark| record.offset >= mark);
            let old = record
                .value
                .filter(|_| !is_fresh)
                .map(|value| self.digests.entry(value))
                .transpose()?;
            let is_old_row = old.is_some_and(|entry| entry.after.is_some());
            let (length, place) =
                ((key.len() as u32).to_be_bytes(), place(record.partition, record.offset));
            let entry = [&length, key, &[is_fresh.into()], &place, &[is_old_row.into()]];
            sorter.push(&entry).map_err(Failure::spool)
        })?;
        sorter.finish().map_err(Failure::spool)
    }
}

fn stale_places(mut entries: Sorted) -> std::io::Result<Sorted> {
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

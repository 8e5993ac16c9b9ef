//! Holds the records that are encoded and not yet produced, in memory that is reused.
//!
//! The first records in the buffer are complete: they may be produced. The records after them
//! belong to a source transaction that is still being read, and may yet be dropped.

use std::io::{self, Read, Write};

use crate::error::RecordError;
use crate::framing::{Framed, Framings, header_names};
use crate::topic::TopicIndex;
use crate::value::side::Side;

/// An empty buffer gives back any memory beyond this, which one large row may have needed.
const KEPT_CAPACITY: usize = 8 << 20;
/// The most that Kafka's batch and record framing add to a key, a value and the headers.
pub(crate) const FRAMING_BYTES: usize = 128;
/// The length that stands for a header's null value.
const NULL_LENGTH: u32 = u32::MAX;
/// The number that stands for an absent timestamp, key or value in a withdrawn record.
const ABSENT: i64 = -1;

const BAD_MARK: RecordError =
    RecordError::Internal("a mark is outside the record buffer's incomplete records");
pub(crate) const BAD_ENTRY: RecordError =
    RecordError::Internal("a record is outside its buffer's bytes");

/// Encoded records, in the order in which they are to be produced.
#[derive(Default)]
pub struct RecordBuffer {
    pub(crate) bytes: Vec<u8>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) scratch: Scratch,
    /// How many of the first records are complete. It is never more than the number of records.
    complete: usize,
}

/// Reused memory for the steps that a column's value passes through.
#[derive(Default)]
pub(crate) struct Scratch {
    pub cast: Vec<u8>,
    pub form: Vec<u8>,
    pub redaction: Vec<u8>,
    /// One for each conversion of a column, and then of another source.
    pub conversions: [Vec<Vec<u8>>; 2],
    /// The old value, the new value and the list of names of a comparison.
    pub compared: [Vec<u8>; 3],
}

/// Locates one record. From `start`, the buffer's bytes hold its key, its value and its headers.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub topic: TopicIndex,
    pub partition: i32,
    pub timestamp: Option<i64>,
    pub start: usize,
    /// `None` for a null key.
    pub key_length: Option<u32>,
    /// `None` for a null value.
    pub value_length: Option<u32>,
    /// The length of the key, the value and the headers together.
    pub size: u32,
}

/// One record in a [`RecordBuffer`].
pub struct BufferedRecord<'a> {
    pub topic: TopicIndex,
    pub partition: i32,
    /// Milliseconds since 1970. With `None`, the producer uses the time of sending.
    pub timestamp: Option<i64>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    headers: &'a [u8],
}

/// Iterates over consecutive records of a [`RecordBuffer`].
///
/// The buffer checks every record's bounds before it returns one of these, so none is left out.
#[derive(Clone)]
pub struct Records<'a> {
    entries: &'a [Entry],
    bytes: &'a [u8],
}

/// Consecutive records of one topic, which a producer can take in the same way.
pub struct Run<'a> {
    pub topic: TopicIndex,
    /// Whether the records have only keys and values. Otherwise each has headers or a timestamp.
    pub is_bare: bool,
    pub records: Records<'a>,
}

impl Entry {
    fn is_bare(&self) -> bool {
        self.timestamp.is_none() && self.size as usize == self.key_and_value_size()
    }

    fn key_and_value_size(&self) -> usize {
        [self.key_length, self.value_length].into_iter().flatten().map(|it| it as usize).sum()
    }

    fn end(&self) -> usize {
        self.start + self.size as usize
    }

    /// Returns `None` if the record is not within `bytes`.
    #[inline]
    fn record<'a>(&self, bytes: &'a [u8]) -> Option<BufferedRecord<'a>> {
        let mut rest = bytes.get(self.start..self.end())?;
        let mut part = |length: Option<u32>| match length {
            Some(length) => rest.split_off(..length as usize).map(Some),
            None => Some(None),
        };
        let (key, value) = (part(self.key_length)?, part(self.value_length)?);
        let Self { topic, partition, timestamp, .. } = *self;
        Some(BufferedRecord { topic, partition, timestamp, key, value, headers: rest })
    }
}

/// Appends one header. `write_value` appends its value, and returns the length unless it is null.
pub(crate) fn write_header(
    out: &mut Vec<u8>,
    name: &str,
    write_value: impl FnOnce(&mut Vec<u8>) -> Result<Option<usize>, RecordError>,
) -> Result<(), RecordError> {
    out.extend((name.len() as u32).to_le_bytes());
    out.extend_from_slice(name.as_bytes());
    let length_at = out.len();
    out.extend(NULL_LENGTH.to_le_bytes());
    if let Some(length) = write_value(out)? {
        let Some(place) = out.get_mut(length_at..length_at + 4) else { return Err(BAD_ENTRY) };
        place.copy_from_slice(&(length as u32).to_le_bytes());
    }
    Ok(())
}

impl<'a> BufferedRecord<'a> {
    /// The smallest `max.message.bytes` with which a topic is sure to accept the record.
    /// `overhead` is what the converters' framings add.
    pub fn framed_size(&self, overhead: usize) -> usize {
        let [key, value] = [self.key, self.value].map(|part| part.map_or(0, <[u8]>::len));
        key + value + self.headers.len() + FRAMING_BYTES + overhead
    }

    /// The name and the value of each header.
    pub fn headers(&self) -> impl Iterator<Item = (&'a str, Option<&'a [u8]>)> + use<'a> {
        let mut rest = self.headers;
        let mut next = move || match u32::from_le_bytes(*rest.split_off(..4)?.as_array()?) {
            NULL_LENGTH => Some(None),
            length => rest.split_off(..length as usize).map(Some),
        };
        std::iter::from_fn(move || Some((str::from_utf8(next()??).ok()?, next()?)))
    }
}

impl<'a> Records<'a> {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The bytes of the records' keys, values and headers.
    pub fn size(&self) -> usize {
        self.entries.iter().map(|entry| entry.size as usize).sum()
    }

    /// The bytes of the records' keys and values, without their headers.
    pub fn key_and_value_size(&self) -> usize {
        self.entries.iter().map(Entry::key_and_value_size).sum()
    }

    /// Splits the records into the longest possible runs, in order.
    pub fn runs(&self) -> impl Iterator<Item = Run<'a>> + use<'a> {
        let Self { entries, bytes } = *self;
        let runs = entries.chunk_by(|a, b| a.topic == b.topic && a.is_bare() == b.is_bare());
        runs.filter_map(move |entries| {
            let first = entries.first()?;
            Some(Run {
                topic: first.topic,
                is_bare: first.is_bare(),
                records: Self { entries, bytes },
            })
        })
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = BufferedRecord<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.entries.split_off_first()?.record(self.bytes)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.entries.len(), Some(self.entries.len()))
    }
}

impl DoubleEndedIterator for Records<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.entries.split_off_last()?.record(self.bytes)
    }
}

impl ExactSizeIterator for Records<'_> {}

impl RecordBuffer {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The memory that the records take, in bytes.
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(self.entries.as_slice())
    }

    /// The bytes of the records' keys, values and headers.
    pub fn content_size(&self) -> usize {
        self.bytes.len()
    }

    /// The number of records. Other methods take it as a mark, to find the records added since.
    pub fn mark(&self) -> usize {
        self.entries.len()
    }

    /// Adds a record with no headers, for the first partition of `topic`.
    pub fn push(&mut self, topic: TopicIndex, key: &[u8], value: Option<&[u8]>) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(key);
        value.into_iter().for_each(|value| self.bytes.extend_from_slice(value));
        self.entries.push(Entry {
            topic,
            partition: 0,
            timestamp: None,
            start,
            key_length: Some(key.len() as u32),
            value_length: value.map(|value| value.len() as u32),
            size: (self.bytes.len() - start) as u32,
        });
    }

    /// Replaces what it holds by complete copies of `records`, as Kafka is to hold them.
    pub fn fill_with_framed(
        &mut self,
        records: Records<'_>,
        framings: Framings,
    ) -> Result<(), RecordError> {
        self.drop_complete();
        for record in records {
            let (start, bytes) = (self.bytes.len(), &mut self.bytes);
            let [key_framing, value_framing] = framings;
            let parts = [
                record.key.map(|it| key_framing.frame(it)),
                record.value.map(|it| value_framing.frame(it)),
            ];
            let [key_length, value_length] = parts.each_ref().map(|part| {
                let Framed { zeros, rest, .. } = part.as_ref()?;
                bytes.extend(std::iter::repeat_n(0, *zeros));
                bytes.extend_from_slice(rest);
                Some((zeros + rest.len()) as u32)
            });
            bytes.extend_from_slice(record.headers);
            for (side, part) in [Side::Key, Side::Value].into_iter().zip(&parts) {
                let Some((kind, id)) = part.as_ref().and_then(|part| part.id) else { continue };
                let values: [&[u8]; 2] = [&u64::from(id).to_be_bytes(), b"BINARY"];
                for (name, value) in header_names(side, kind).into_iter().zip(values) {
                    write_header(bytes, name, |bytes| {
                        bytes.extend_from_slice(value);
                        Ok(Some(value.len()))
                    })?;
                }
            }
            let BufferedRecord { topic, partition, timestamp, .. } = record;
            let size = (bytes.len() - start) as u32;
            self.entries.push(Entry {
                topic,
                partition,
                timestamp,
                start,
                key_length,
                value_length,
                size,
            });
        }
        self.mark_complete();
        Ok(())
    }

    /// Calls `write`, and removes whatever it added if it fails.
    #[inline]
    pub(crate) fn all_or_nothing<T>(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<T, RecordError>,
    ) -> Result<T, RecordError> {
        let (records, bytes) = (self.entries.len(), self.bytes.len());
        let result = write(self);
        if result.is_err() {
            self.entries.truncate(records);
            self.bytes.truncate(bytes);
        }
        result
    }

    /// Marks every record so far as complete, so that it may be produced.
    pub fn mark_complete(&mut self) {
        self.complete = self.entries.len();
    }

    /// The complete records.
    pub fn complete(&self) -> Result<Records<'_>, RecordError> {
        self.checked(self.entries.get(..self.complete))
    }

    /// The records after `mark`.
    #[inline]
    pub fn since(&self, mark: usize) -> Result<Records<'_>, RecordError> {
        self.checked(self.entries.get(mark..))
    }

    #[inline]
    fn checked<'a>(&'a self, entries: Option<&'a [Entry]>) -> Result<Records<'a>, RecordError> {
        let Some(entries) = entries else { return Err(BAD_MARK) };
        match entries.iter().all(|entry| entry.record(&self.bytes).is_some()) {
            true => Ok(Records { entries, bytes: &self.bytes }),
            false => Err(BAD_ENTRY),
        }
    }

    /// The topic's index and the partition of each complete record.
    pub fn complete_places(&self) -> impl Iterator<Item = (usize, usize)> {
        let complete = self.entries.iter().take(self.complete);
        complete.map(|entry| (entry.topic.0 as usize, entry.partition as usize))
    }

    /// Drops the complete records, once they are produced.
    pub fn drop_complete(&mut self) {
        self.entries.drain(..std::mem::take(&mut self.complete));
        let Some(start) = self.entries.first().map(|first| first.start) else {
            let Scratch { cast, form, redaction, conversions, compared } = &mut self.scratch;
            let computed = conversions.iter_mut().flatten().chain(compared);
            for buffer in [&mut self.bytes, cast, form, redaction].into_iter().chain(computed) {
                buffer.clear();
                buffer.shrink_to(KEPT_CAPACITY);
            }
            return;
        };
        self.bytes.drain(..start);
        self.entries.iter_mut().for_each(|entry| entry.start -= start);
    }

    /// Drops the records that are not complete.
    pub fn drop_incomplete(&mut self) {
        self.truncate(self.complete);
    }

    /// Drops the records after `mark`, none of which may be complete.
    pub fn drop_since(&mut self, mark: usize) -> Result<(), RecordError> {
        self.check_mark(mark).map(|()| self.truncate(mark))
    }

    /// Drops the first `count` records after `mark`, or all of them if there are fewer.
    pub fn drop_first(&mut self, mark: usize, count: usize) -> Result<(), RecordError> {
        self.check_mark(mark)?;
        self.entries.drain(mark..mark.saturating_add(count).min(self.mark()));
        Ok(())
    }

    fn check_mark(&self, mark: usize) -> Result<(), RecordError> {
        if (self.complete..=self.mark()).contains(&mark) { Ok(()) } else { Err(BAD_MARK) }
    }

    fn truncate(&mut self, count: usize) {
        self.entries.truncate(count);
        self.bytes.truncate(self.entries.last().map_or(0, Entry::end));
    }

    /// Moves the records after `mark` from the buffer to `out`, and returns the bytes written.
    pub fn withdraw(&mut self, mark: usize, out: &mut impl Write) -> io::Result<u64> {
        self.check_mark(mark).map_err(io::Error::other)?;
        let mut written = 0;
        for entry in self.entries.iter().skip(mark) {
            let content = self.bytes.get(entry.start..entry.end());
            let content = content.ok_or_else(|| io::Error::other(BAD_ENTRY))?;
            let head = [
                entry.topic.0.into(),
                entry.partition.into(),
                entry.timestamp.unwrap_or(ABSENT),
                entry.key_length.map_or(ABSENT, i64::from),
                entry.value_length.map_or(ABSENT, i64::from),
                entry.size.into(),
            ];
            out.write_all(head.map(i64::to_le_bytes).as_flattened())?;
            out.write_all(content)?;
            written += (size_of_val(&head) + content.len()) as u64;
        }
        self.truncate(mark);
        Ok(written)
    }

    /// Reads one record that [`Self::withdraw`] wrote, and adds it to the buffer.
    pub fn restore(&mut self, from: &mut impl Read) -> io::Result<()> {
        let mut head = [[0; 8]; 6];
        from.read_exact(head.as_flattened_mut())?;
        let start = self.bytes.len();
        let entry = withdrawn_entry(head.map(i64::from_le_bytes), start).ok_or_else(|| {
            io::Error::new(io::ErrorKind::InvalidData, "a withdrawn record is damaged")
        })?;
        from.take(entry.size.into()).read_to_end(&mut self.bytes)?;
        if self.bytes.len() < entry.end() {
            self.bytes.truncate(start);
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.entries.push(entry);
        Ok(())
    }
}

/// Returns `None` if [`RecordBuffer::withdraw`] cannot have written these numbers.
fn withdrawn_entry(head: [i64; 6], start: usize) -> Option<Entry> {
    let [topic, partition, timestamp, key_length, value_length, size] = head;
    let length = |number: i64| (number != ABSENT).then(|| number.try_into()).transpose().ok();
    let entry = Entry {
        topic: TopicIndex(topic.try_into().ok()?),
        partition: partition.try_into().ok().filter(|&partition| partition >= 0)?,
        timestamp: (timestamp != ABSENT).then_some(timestamp),
        start,
        key_length: length(key_length)?,
        value_length: length(value_length)?,
        size: size.try_into().ok()?,
    };
    (entry.key_and_value_size() <= entry.size as usize).then_some(entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One record for each letter, whose key is that letter and whose topic is its case.
    fn buffer_of(keys: &str) -> RecordBuffer {
        let mut buffer = RecordBuffer::default();
        for key in keys.bytes() {
            buffer.push(TopicIndex(key.is_ascii_uppercase().into()), &[key], Some(b"value"));
        }
        buffer
    }

    fn keys(records: Records<'_>) -> String {
        records.map(|record| char::from(record.key.unwrap()[0])).collect()
    }

    #[test]
    fn a_run_has_one_topic_and_is_bare_throughout_or_nowhere() {
        let mut buffer = buffer_of("abCDEFg");
        buffer.entries[3..5].iter_mut().for_each(|entry| entry.timestamp = Some(1));
        buffer.mark_complete();
        buffer.push(TopicIndex(0), b"h", None);
        let runs = buffer.complete().unwrap().runs();
        let runs = Vec::from_iter(runs.map(|run| format!("{} {}", keys(run.records), run.is_bare)));
        assert_eq!(runs, ["ab true", "C true", "DE false", "F true", "g true"]);
        buffer.drop_complete();
        assert_eq!(keys(buffer.since(0).unwrap()), "h");
    }

    #[test]
    fn a_mark_outside_the_incomplete_records_is_an_error() {
        let mut buffer = buffer_of("ab");
        buffer.mark_complete();
        for mark in [1, 3] {
            assert!(matches!(buffer.drop_since(mark), Err(RecordError::Internal(_))));
            assert!(matches!(buffer.drop_first(mark, 1), Err(RecordError::Internal(_))));
            assert!(buffer.withdraw(mark, &mut Vec::new()).is_err());
        }
        assert!(matches!(buffer.since(3), Err(RecordError::Internal(_))));
        assert_eq!(keys(buffer.complete().unwrap()), "ab");
    }

    #[test]
    fn a_record_that_has_lost_its_bytes_is_an_error_and_not_a_tombstone() {
        let mut buffer = buffer_of("ab");
        buffer.mark_complete();
        buffer.bytes.pop();
        assert!(matches!(buffer.complete(), Err(RecordError::Internal(_))));
    }

    #[test]
    fn withdrawn_records_are_restored_as_they_were() {
        let (mut buffer, mut spool) = (buffer_of("aB"), Vec::new());
        buffer.push(TopicIndex(0), b"c", None);
        buffer.entries[1].timestamp = Some(7);
        assert_eq!(buffer.withdraw(1, &mut spool).unwrap(), spool.len() as u64);
        assert_eq!(keys(buffer.since(0).unwrap()), "a");
        let mut rest = spool.as_slice();
        (0..2).for_each(|_| buffer.restore(&mut rest).unwrap());
        let restored = buffer.since(1).unwrap().map(|it| (it.topic.0, it.timestamp, it.value));
        assert_eq!(Vec::from_iter(restored), [(1, Some(7), Some(&b"value"[..])), (0, None, None)]);
    }

    #[test]
    fn a_damaged_withdrawn_record_is_not_restored() {
        let (mut buffer, mut spool) = (buffer_of("a"), Vec::new());
        buffer.withdraw(0, &mut spool).unwrap();
        let with_byte = |at: usize| [&spool[..at], &[0xff], &spool[at + 1..]].concat();
        let (short, negative_topic, long_key) = (spool[..50].to_vec(), with_byte(7), with_byte(24));
        for damaged in [short, negative_topic, long_key] {
            assert!(buffer.restore(&mut damaged.as_slice()).is_err());
            assert_eq!(buffer.size(), 0);
        }
    }
}

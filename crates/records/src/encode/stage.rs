//! Records that are encoded and not yet produced, in one buffer that is used again and again.

use std::io::{self, Read, Write};

use crate::Topic;

/// Past this, the memory that one large row needed is given back.
const KEPT_CAPACITY: usize = 8 << 20;
/// What a batch and a record add to a key, a value and the headers, at most.
pub(super) const FRAMING_BYTES: usize = 128;
/// As a length, in headers and in withdrawn records.
const NULL: u32 = u32::MAX;

#[derive(Default)]
pub struct Stage {
    pub(crate) bytes: Vec<u8>,
    pub(crate) records: Vec<Record>,
    pub(crate) scratch: Scratch,
    /// How many records belong to transactions that are whole.
    settled: usize,
}

#[derive(Default)]
pub(crate) struct Scratch {
    pub cast: Vec<u8>,
    pub form: Vec<u8>,
    pub cut: Vec<u8>,
}

/// From `start` the stage's bytes have its key, its value and its headers.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub topic: Topic,
    /// `None` leaves it to the key.
    pub partition: Option<i32>,
    pub timestamp: Option<i64>,
    pub start: usize,
    /// The lengths of the two, unless they are null.
    pub key: Option<u32>,
    pub value: Option<u32>,
    pub size: u32,
}

/// A record's bytes.
pub struct Staged<'a> {
    pub topic: Topic,
    pub partition: Option<i32>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    headers: &'a [u8],
}

impl Record {
    /// Whether it has nothing but a key and a value.
    pub fn is_bare(&self) -> bool {
        self.timestamp.is_none() && self.size == self.key_and_value_size()
    }

    pub fn key_and_value_size(&self) -> u32 {
        self.key.unwrap_or(0) + self.value.unwrap_or(0)
    }
}

/// `value` writes the header's, and returns its length unless it is null.
pub(super) fn write_header<E>(
    out: &mut Vec<u8>,
    name: &str,
    value: impl FnOnce(&mut Vec<u8>) -> Result<Option<usize>, E>,
) -> Result<(), E> {
    out.extend((name.len() as u32).to_le_bytes());
    out.extend_from_slice(name.as_bytes());
    let place = out.len();
    out.extend(NULL.to_le_bytes());
    if let (Some(length), Some(place)) = (value(out)?, out.get_mut(place..place + 4)) {
        place.copy_from_slice(&(length as u32).to_le_bytes());
    }
    Ok(())
}

impl<'a> Staged<'a> {
    /// What a topic's limit must be for it.
    pub fn framed_size(&self) -> usize {
        let [key, value] = [self.key, self.value].map(|part| part.map_or(0, <[u8]>::len));
        key + value + self.headers.len() + FRAMING_BYTES
    }

    pub fn headers(&self) -> impl Iterator<Item = (&'a str, Option<&'a [u8]>)> {
        let mut rest = self.headers;
        let mut next = move || {
            let length = u32::from_le_bytes(*rest.split_off(..4)?.as_array()?);
            Some(rest.split_off(..length as usize).filter(|_| length != NULL))
        };
        std::iter::from_fn(move || Some((str::from_utf8(next()??).ok()?, next()?)))
    }
}

impl Stage {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(self.records.as_slice())
    }

    /// The bytes of its keys, values and headers.
    pub fn content_size(&self) -> usize {
        self.bytes.len()
    }

    /// How many records there are, as a mark for the methods that take one.
    pub fn mark(&self) -> usize {
        self.records.len()
    }

    /// Declares every record so far whole, and so fit to be produced.
    pub fn settle(&mut self) {
        self.settled = self.records.len();
    }

    pub fn drop_unsettled(&mut self) {
        self.drop_since(self.settled);
    }

    pub fn drop_since(&mut self, mark: usize) {
        self.records.truncate(mark);
        self.bytes.truncate(self.records.last().map_or(0, |last| last.start + last.size as usize));
    }

    /// Drops the first `count` of the records after `mark`.
    pub fn drop_first(&mut self, mark: usize, count: usize) {
        self.records.drain(mark.min(self.mark())..(mark + count).min(self.mark()));
    }

    pub fn since(&self, mark: usize) -> impl DoubleEndedIterator<Item = Staged<'_>> {
        self.records.get(mark..).unwrap_or_default().iter().map(|record| self.view(record))
    }

    /// Takes the records after `mark` off the stage, and returns how many bytes `out` got.
    pub fn withdraw(&mut self, mark: usize, out: &mut impl Write) -> io::Result<u64> {
        let mut written = 0;
        for record in self.records.get(mark..).unwrap_or_default() {
            let Record { topic, partition, timestamp, start, key, value, size } = *record;
            let (key, value) = (key.map(i64::from), value.map(i64::from));
            let head = [
                Some(topic.0.into()),
                partition.map(i64::from),
                timestamp,
                key,
                value,
                Some(size.into()),
            ];
            let head = head.map(|number| number.unwrap_or(-1).to_le_bytes());
            out.write_all(head.as_flattened())?;
            out.write_all(self.bytes.get(start..start + size as usize).unwrap_or_default())?;
            written += size_of_val(&head) as u64 + u64::from(size);
        }
        self.drop_since(mark);
        Ok(written)
    }

    /// Stages one withdrawn record again.
    pub fn restore(&mut self, from: &mut impl Read) -> io::Result<()> {
        let mut head = [[0; 8]; 6];
        from.read_exact(head.as_flattened_mut())?;
        let [topic, partition, timestamp, key, value, size] =
            head.map(|bytes| Some(i64::from_le_bytes(bytes)).filter(|&number| number >= 0));
        let [topic, key, value, size] = [topic, key, value, size].map(|it| it.map(|it| it as u32));
        let (topic, size, start) =
            (Topic(topic.unwrap_or(NULL)), size.unwrap_or(0), self.bytes.len());
        self.bytes.resize(start + size as usize, 0);
        from.read_exact(self.bytes.get_mut(start..).unwrap_or_default())?;
        let partition = partition.map(|partition| partition as i32);
        self.records.push(Record { topic, partition, timestamp, start, key, value, size });
        Ok(())
    }

    /// For a topic of one partition.
    pub(crate) fn push(&mut self, topic: Topic, key: &[u8], value: Option<&[u8]>) {
        let start = self.bytes.len();
        self.bytes.extend(key.iter().chain(value.unwrap_or_default()));
        let [key, value] = [Some(key), value].map(|part| part.map(|part| part.len() as u32));
        let size = (self.bytes.len() - start) as u32;
        self.records.push(Record {
            topic,
            partition: Some(0),
            timestamp: None,
            start,
            key,
            value,
            size,
        });
    }

    #[inline]
    pub(crate) fn view(&self, record: &Record) -> Staged<'_> {
        let mut rest =
            self.bytes.get(record.start..record.start + record.size as usize).unwrap_or_default();
        let [key, value] =
            [record.key, record.value].map(|length| rest.split_off(..length? as usize));
        Staged { topic: record.topic, partition: record.partition, key, value, headers: rest }
    }

    /// The topic of each settled record, as [`Destination::index`](crate::Destination::index) gives
    /// it, and its partition.
    pub fn settled_places(&self) -> impl Iterator<Item = (usize, usize)> {
        let place = |it: &Record| (it.topic.0 as usize, it.partition.unwrap_or(0) as usize);
        self.settled().iter().map(place)
    }

    pub(crate) fn settled(&self) -> &[Record] {
        self.records.get(..self.settled).unwrap_or_default()
    }

    /// Forgets the settled records, once they are produced.
    pub(crate) fn drop_settled(&mut self) {
        self.records.drain(..std::mem::take(&mut self.settled));
        let Some(start) = self.records.first().map(|first| first.start) else {
            let Scratch { cast, form, cut } = &mut self.scratch;
            for buffer in [&mut self.bytes, cast, form, cut] {
                buffer.clear();
                buffer.shrink_to(KEPT_CAPACITY);
            }
            return;
        };
        self.bytes.drain(..start);
        self.records.iter_mut().for_each(|record| record.start -= start);
    }
}

//! Records that are encoded and not yet produced, in one buffer that is used again and again.

use std::ops::Range;

use crate::Topic;

/// Past this, the memory that one large row needed is given back.
const KEPT_CAPACITY: usize = 8 << 20;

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
}

/// Ranges of the stage's bytes. An empty key or value is null.
pub(crate) struct Record {
    pub topic: Topic,
    pub key: Range<usize>,
    pub value: Range<usize>,
    pub header: Option<(&'static str, Range<usize>)>,
}

impl Stage {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(self.records.as_slice())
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
        self.records.truncate(self.settled);
    }

    pub fn keys_since(&self, mark: usize) -> impl Iterator<Item = &[u8]> {
        self.records.iter().skip(mark).filter_map(|record| self.part(&record.key))
    }

    /// Takes the records after `mark` off the stage, and gives `each` their values.
    pub fn withdraw<E>(
        &mut self,
        mark: usize,
        each: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let withdrawn = self.records.get(mark..).unwrap_or_default();
        let start = withdrawn.first().map_or(self.bytes.len(), |first| first.key.start);
        withdrawn.iter().filter_map(|record| self.part(&record.value)).try_for_each(each)?;
        self.records.truncate(mark);
        self.bytes.truncate(start);
        Ok(())
    }

    pub(crate) fn push(&mut self, topic: Topic, key: &[u8], value: &[u8]) {
        let (key, value) = (self.append(key), self.append(value));
        self.records.push(Record { topic, key, value, header: None });
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Range<usize> {
        self.bytes.extend_from_slice(bytes);
        self.bytes.len() - bytes.len()..self.bytes.len()
    }

    #[inline]
    pub(crate) fn part(&self, range: &Range<usize>) -> Option<&[u8]> {
        self.bytes.get(range.clone()).filter(|part| !part.is_empty())
    }

    pub(crate) fn settled(&self) -> &[Record] {
        self.records.get(..self.settled).unwrap_or_default()
    }

    /// Forgets the settled records, once they are produced.
    pub(crate) fn drop_settled(&mut self) {
        self.records.drain(..std::mem::take(&mut self.settled));
        let Some(first) = self.records.first() else {
            for buffer in [&mut self.bytes, &mut self.scratch.cast, &mut self.scratch.form] {
                buffer.clear();
                buffer.shrink_to(KEPT_CAPACITY);
            }
            return;
        };
        // A transaction's first record starts with its key, and nothing of it lies before that.
        let start = first.key.start;
        self.bytes.drain(..start);
        let shift = |range: &mut Range<usize>| *range = range.start - start..range.end - start;
        for record in &mut self.records {
            shift(&mut record.key);
            shift(&mut record.value);
            record.header.iter_mut().for_each(|(_, range)| shift(range));
        }
    }
}

//! Writes one compiled kind of record straight into the buffer.

use rowcast_casting::{Row, TableName};

use super::program::{Inputs, Program};
use crate::buffer::{self, BAD_ENTRY, Entry, FRAMING_BYTES, RecordBuffer};
use crate::error::{Detail, RecordError, UnfitKind};
use crate::framing::Framing;
use crate::template::source::Source;
use crate::topic::Destination;
use crate::value::datum::Datum;

/// A compiled `RecordTemplate`. A key, a value or a header that has no program is always null.
pub(super) struct Writer {
    pub table: Option<TableName>,
    pub topic: String,
    pub destination: Destination,
    pub key_framing: Framing,
    pub framing_overhead: usize,
    pub key: Option<Program>,
    pub value: Option<Program>,
    pub headers: Vec<(String, Option<Program>)>,
    pub partition: Option<Source>,
    pub timestamp: Option<(Source, i64)>,
    pub null_if_blank: Option<Source>,
}

impl Writer {
    /// Adds one record. After an error, the caller must remove the bytes that it has left behind.
    #[inline]
    pub fn write<R: Row>(
        &self,
        buffer: &mut RecordBuffer,
        inputs: &Inputs<'_, R>,
    ) -> Result<(), RecordError> {
        let RecordBuffer { bytes, scratch, .. } = buffer;
        let start = bytes.len();
        let is_blank = match &self.null_if_blank {
            Some(source) => match inputs.datum(source, scratch)? {
                Datum::Text(text) => text.iter().all(|&byte| byte <= b' '),
                datum => matches!(datum, Datum::Null),
            },
            None => false,
        };
        let mut part = |program: Option<&Program>, preamble, bytes: &mut Vec<u8>| {
            let start = bytes.len();
            let Some(program) = program else { return Ok::<_, RecordError>(None) };
            Ok(program.write(inputs, preamble, scratch, bytes)?.then(|| bytes.len() - start))
        };
        let key = part(self.key.as_ref(), None, bytes)?;
        let value = part(self.value.as_ref().filter(|_| !is_blank), inputs.preamble, bytes)?;
        for (name, program) in &self.headers {
            buffer::write_header(bytes, name, |bytes| part(program.as_ref(), None, bytes))?;
        }
        let size = bytes.len() - start;
        let framed_size = size + FRAMING_BYTES + self.framing_overhead;
        if framed_size > self.destination.max_bytes {
            return Err(self.too_large(framed_size));
        }
        if key.is_none() && self.destination.is_compacted {
            let cause = format!("a record has no key, and its topic {} is compacted", self.topic);
            let error = UnfitKind::KeylessTopicCompacted.within(self.table.as_ref(), None, cause);
            return Err(error.with(Detail::Topic(self.topic.clone())));
        }
        let mut number = |source: &Source| {
            inputs
                .datum(source, scratch)
                .map(|it| if let Datum::Long(it) = it { Some(it) } else { None })
        };
        let partition = match self.partition.as_ref().map(&mut number).transpose()?.flatten() {
            Some(chosen) => self.checked_partition(chosen)?,
            None => {
                let key = key.map(|length| bytes.get(start..start + length).ok_or(BAD_ENTRY));
                self.destination.partition_for(key.transpose()?, self.key_framing)
            }
        };
        let timestamp = match &self.timestamp {
            Some((source, unit)) => number(source)?.map(|count| count / unit).filter(|&it| it > 0),
            None => None,
        };
        buffer.entries.push(Entry {
            topic: self.destination.topic,
            partition,
            timestamp,
            start,
            key_length: key.map(|length| length as u32),
            value_length: value.map(|length| length as u32),
            size: size as u32,
        });
        Ok(())
    }

    fn checked_partition(&self, chosen: i64) -> Result<i32, RecordError> {
        let count = self.destination.partitions;
        chosen.try_into().ok().filter(|chosen| (0..count).contains(chosen)).ok_or_else(|| {
            let cause = format!("a row names none of the {count} partitions of {}", self.topic);
            UnfitKind::TransformFailed.within(self.table.as_ref(), None, cause)
        })
    }

    #[cold]
    fn too_large(&self, size: usize) -> RecordError {
        RecordError::too_large(self.table.as_ref(), &self.topic, size, self.destination.max_bytes)
    }
}

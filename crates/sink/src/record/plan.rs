//! A table's layout, compiled: it writes a row's records straight onto the stage.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rowcast_casting::{Fault, Row, StreamError, TableName};
use serde_json::{Map, json};

use super::avro::{self, ABSENT, PRESENT};
use super::form::{Datum, Misfit};
use super::stamp::TableStamp;
use super::{Record, Scratch, Stage, Stamp};
use crate::schema::Field;
use crate::{Destination, Format, Layout, SchemaIds, SinkError, UnfitKind};

/// What a batch and a record add to a key, a value and a header, at most.
const FRAMING_BYTES: usize = 128;

pub struct Plan {
    layout: Layout,
    ids: SchemaIds,
    destination: Destination,
    stamp: TableStamp,
    tombstones: bool,
}

type Header = Option<(&'static str, Range<usize>)>;

impl Plan {
    pub fn new(layout: Layout, ids: SchemaIds, destination: Destination, format: &Format) -> Self {
        Self {
            stamp: TableStamp::new(&format.topic_prefix, &layout.table),
            tombstones: format.tombstones && layout.is_keyed(),
            layout,
            ids,
            destination,
        }
    }

    pub fn table(&self) -> &TableName {
        &self.layout.table
    }

    pub fn is_keyed(&self) -> bool {
        self.layout.is_keyed()
    }

    pub fn key_schema_id(&self) -> Option<u32> {
        self.ids.key
    }

    /// Stages the records of one change. After an error, drop the stage's unsettled records.
    #[inline]
    pub fn write_change<R: Row>(
        &self,
        stage: &mut Stage,
        (stamp, row): (&Stamp, u32),
        before: Option<&R>,
        after: Option<&R>,
    ) -> Result<(), SinkError> {
        let Some(first) = before.or(after) else { return Ok(()) };
        let key = self.write_key(stage, first)?;
        let write = |stage: &mut Stage, key, op, images, header| {
            let value = self.write_value(stage, (stamp, row), op, images)?;
            self.finish(stage, key, value, header, op == b'd')
        };
        let (Some(old), Some(new)) = (before, after) else {
            let op = if before.is_some() { b'd' } else { b'c' };
            return write(stage, key, op, [before, after], None);
        };
        let new_key = self.write_key(stage, new)?;
        if stage.part(&key) == stage.part(&new_key) {
            stage.bytes.truncate(new_key.start);
            return write(stage, key, b'u', [before, after], None);
        }
        let header = Some(("__debezium.newkey", self.write_key_text(stage, new)?));
        write(stage, key, b'd', [before, None], header)?;
        let header = Some(("__debezium.oldkey", self.write_key_text(stage, old)?));
        write(stage, new_key, b'c', [None, after], header)
    }

    /// Stages a copied row unless its key `is_newer` in the stream.
    #[inline]
    pub fn write_copied<R: Row, E: From<SinkError>>(
        &self,
        stage: &mut Stage,
        stamp: &Stamp,
        row: &R,
        is_newer: impl FnOnce(&[u8]) -> Result<bool, E>,
    ) -> Result<(), E> {
        let key = self.write_key(stage, row)?;
        if stage.part(&key).map_or(Ok(false), is_newer)? {
            stage.bytes.truncate(key.start);
            return Ok(());
        }
        let value = self.write_value(stage, (stamp, 0), b'r', [None, Some(row)])?;
        Ok(self.finish(stage, key, value, None, false)?)
    }

    /// Stages the `op=t` that tells a keyless table's readers to start again.
    pub fn write_truncation(&self, stage: &mut Stage, stamp: &Stamp) {
        let mut value = avro::header(self.ids.value).to_vec();
        value.extend([ABSENT, ABSENT]);
        stamp.write(&mut value, &self.stamp, 0, b't');
        self.write_withdrawn(stage, &value);
    }

    /// Stages a keyless table's record again, after [`Stage::withdraw`].
    pub fn write_withdrawn(&self, stage: &mut Stage, value: &[u8]) {
        stage.push(self.destination.topic, &[], value);
    }

    /// Stages the deletion of a key that the table no longer has. `last` is its last row on the
    /// topic, as [`Entry::row`](super::Entry::row) gives it, and keeps its own schema.
    pub fn write_swept(
        &self,
        stage: &mut Stage,
        stamp: &Stamp,
        key: &[u8],
        (schema_id, last): (u32, &[u8]),
    ) -> Result<(), SinkError> {
        let key = stage.append(key);
        let out = &mut stage.bytes;
        out.extend(avro::header(schema_id));
        out.push(PRESENT);
        out.extend_from_slice(last);
        out.push(ABSENT);
        stamp.write(out, &self.stamp, 0, b'd');
        let value = key.end..out.len();
        self.finish(stage, key, value, None, true)
    }

    #[inline]
    fn finish(
        &self,
        stage: &mut Stage,
        key: Range<usize>,
        value: Range<usize>,
        header: Header,
        is_delete: bool,
    ) -> Result<(), SinkError> {
        let header_size = header.as_ref().map_or(0, |(_, text)| text.len());
        let size = key.len() + value.len() + header_size + FRAMING_BYTES;
        if size > self.destination.max_bytes {
            return Err(self.too_large(size));
        }
        let (topic, none) = (self.destination.topic, value.end..value.end);
        stage.records.push(Record { topic, key: key.clone(), value, header: header.clone() });
        if is_delete && self.tombstones {
            stage.records.push(Record { topic, key, value: none, header });
        }
        Ok(())
    }

    #[inline]
    fn write_key<R: Row>(&self, stage: &mut Stage, row: &R) -> Result<Range<usize>, SinkError> {
        let Stage { bytes, scratch, .. } = stage;
        let start = bytes.len();
        if let Some(id) = self.ids.key {
            bytes.extend(avro::header(id));
            write_fields(self.table(), &self.layout.key, row, scratch, bytes)?;
        }
        Ok(start..bytes.len())
    }

    #[inline]
    fn write_value<R: Row>(
        &self,
        stage: &mut Stage,
        (stamp, row): (&Stamp, u32),
        op: u8,
        images: [Option<&R>; 2],
    ) -> Result<Range<usize>, SinkError> {
        let Stage { bytes, scratch, .. } = stage;
        let start = bytes.len();
        bytes.extend(avro::header(self.ids.value));
        for image in images {
            bytes.push(if image.is_some() { PRESENT } else { ABSENT });
            if let Some(image) = image {
                write_fields(self.table(), &self.layout.value, image, scratch, bytes)?;
            }
        }
        stamp.write(bytes, &self.stamp, row, op);
        Ok(start..bytes.len())
    }

    /// A key as Connect's header converter writes it: `{"id":7}`.
    fn write_key_text<R: Row>(
        &self,
        stage: &mut Stage,
        row: &R,
    ) -> Result<Range<usize>, SinkError> {
        let mut key = Map::new();
        for field in &self.layout.key {
            let value = match datum(self.table(), field, row, &mut stage.scratch)? {
                Datum::Boolean(truth) => json!(truth),
                Datum::Long(number) => json!(number),
                Datum::Float(number) => json!(number),
                Datum::Double(number) => json!(number),
                Datum::Text(text) => json!(String::from_utf8_lossy(text)),
                Datum::Bytes(bytes) | Datum::Geometry { wkb: bytes, .. } => {
                    json!(STANDARD.encode(bytes))
                }
                Datum::Null | Datum::Vector(_) => json!(null),
            };
            key.insert(field.name.clone(), value);
        }
        Ok(stage.append(json!(key).to_string().as_bytes()))
    }

    #[cold]
    fn too_large(&self, size: usize) -> SinkError {
        let (topic, limit) = (&self.layout.topic, self.destination.max_bytes);
        let cause = format!("a record needs {size} bytes, and the topic {topic} takes {limit}");
        UnfitKind::RecordTooLarge.at(self.table(), None, cause)
    }
}

#[inline]
pub(super) fn write_fields<R: Row>(
    table: &TableName,
    fields: &[Field],
    row: &R,
    scratch: &mut Scratch,
    out: &mut Vec<u8>,
) -> Result<(), SinkError> {
    for field in fields {
        let datum = datum(table, field, row, scratch)?;
        if field.nullable {
            out.push(if matches!(datum, Datum::Null) { ABSENT } else { PRESENT });
        }
        avro::datum(out, datum);
    }
    Ok(())
}

#[inline(always)]
fn datum<'v, R: Row>(
    table: &TableName,
    field: &'v Field,
    row: &'v R,
    scratch: &'v mut Scratch,
) -> Result<Datum<'v>, SinkError> {
    let value = row
        .value(field.index, &field.column, &mut scratch.cast)
        .map_err(|fault| cast_failed(table, field, fault))?;
    match field.form.datum(value, &mut scratch.form) {
        Ok(Datum::Null) if !field.nullable => {
            Err(cast_failed(table, field, Fault::ImpossibleValue("NULL")))
        }
        Ok(datum) => Ok(datum),
        Err(Misfit::InvalidDate) if field.nulls_invalid_dates => Ok(Datum::Null),
        Err(misfit) => Err(does_not_fit(table, field, misfit)),
    }
}

#[cold]
fn cast_failed(table: &TableName, field: &Field, fault: Fault) -> SinkError {
    StreamError::from(fault).in_table(table).in_column(&field.column.name).into()
}

#[cold]
fn does_not_fit(table: &TableName, field: &Field, misfit: Misfit) -> SinkError {
    let (kind, cause) = match misfit {
        Misfit::InvalidDate => (
            UnfitKind::InvalidDate,
            "the stored date has a zero month or day, or does not exist".to_owned(),
        ),
        Misfit::OutOfRange(range) => {
            (UnfitKind::ValueOutOfRange, format!("the value does not fit its field: {range}"))
        }
        Misfit::WrongKind => {
            return cast_failed(table, field, Fault::ImpossibleValue("form for its field"));
        }
    };
    kind.at(table, Some(&field.column.name), cause)
}

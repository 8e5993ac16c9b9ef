//! The flat steps that write one key, value or header, in any converter's format.

use std::cell::RefCell;

use rowcast_casting::{ColumnMeta, Fault, Row, StreamError, Value};

use super::event::EventData;
use super::published_row::PublishedRow;
use crate::buffer::Scratch;
use crate::error::{Detail, RecordError, UnfitKind};
use crate::template::field::Field;
use crate::template::source::{Cell, Side, Source};
use crate::value::datum::{Datum, FormError};
use crate::value::form::Form;
use crate::value::java::{self, Logical};
use crate::value::{avro, conversion, json, text};

/// Writes one key, value or header for each row, with no allocation and no tree to walk.
#[derive(Default)]
pub(super) struct Program {
    /// The bytes before the value: Avro's schema id, or the JSON converter's schema.
    pub preamble: Vec<u8>,
    /// Whether the program repeats an earlier record's row, and so needs that record's preamble.
    pub has_verbatim: bool,
    pub steps: Vec<Step>,
    /// If this source gives null, nothing is written and the key, value or header is null in Kafka.
    pub nullable_source: Option<Source>,
}

/// One step of a [`Program`].
pub(super) enum Step {
    Literal(Vec<u8>),
    /// A column in Avro, with the index of null in its union. This is the most common step, and is
    /// a variant of its own for speed.
    AvroCell(Cell, Option<u8>),
    /// A column in JSON, unless it is a decimal that is written as a number. It too is for speed.
    JsonCell(Cell),
    Value(Source, Style),
    /// Steps that depend only on the `SourceInfo`, with its serial and their bytes from the last
    /// run.
    Shared(Vec<Step>, RefCell<(u64, Vec<u8>)>),
    /// Steps that are repeated for each item of a metadata event.
    Each(Vec<Step>),
    /// Writes this closing bracket, in place of the comma after the last item.
    Close(u8),
}

/// How one value is written.
pub(super) enum Style {
    Avro {
        null_branch: Option<u8>,
    },
    Json(Logical),
    /// A field of the String converter's `Struct{...}`, after this label. A null field is left out.
    Member(String, Logical),
    /// Unquoted text, or raw bytes.
    Plain(Logical),
    Header {
        logical: Logical,
        is_embedded: bool,
    },
}

/// All the values that one record is written from.
pub(super) struct Inputs<'a, R> {
    /// The old row and the new row.
    pub rows: [Option<&'a R>; 2],
    /// The old row of a derived change, which is not among `rows`.
    pub published: Option<&'a PublishedRow<'a>>,
    pub event: EventData<'a>,
    /// The key of an earlier record, for `Source::Verbatim`.
    pub verbatim_key: &'a [u8],
    /// The row in that record's value.
    pub verbatim_row: &'a [u8],
    /// The preamble of that record's value, which has the schema that the row was written with.
    pub preamble: Option<&'a [u8]>,
}

impl<'a, R: Row> Inputs<'a, R> {
    pub fn new(rows: [Option<&'a R>; 2], event: EventData<'a>) -> Self {
        Self { rows, published: None, event, verbatim_key: &[], verbatim_row: &[], preamble: None }
    }

    pub fn datum<'v>(
        &'v self,
        source: &'v Source,
        scratch: &'v mut Scratch,
    ) -> Result<Datum<'v>, RecordError> {
        Ok(match source {
            Source::Cell(cell) => return self.cell(cell, scratch),
            Source::Event(event_field) => self.event.datum(*event_field),
            Source::Text(text) => Datum::Text(text.as_bytes()),
            Source::Verbatim(Side::Key) => Datum::Bytes(self.verbatim_key),
            Source::Verbatim(Side::Value) => Datum::Bytes(self.verbatim_row),
            Source::Null => Datum::Null,
            Source::Converted(source, conversions) => {
                return self.converted(source, conversions, scratch);
            }
            Source::Compared(comparison) => return self.compared(comparison, scratch),
            Source::Partition(partitioner) => return self.partition(partitioner, scratch),
        })
    }

    /// Casts a column's value, converts it to its field's form, and applies any redaction and conversions.
    pub fn cell<'v>(
        &'v self,
        cell: &'v Cell,
        scratch: &'v mut Scratch,
    ) -> Result<Datum<'v>, RecordError> {
        let (field, Scratch { cast, form, redaction, conversions: [buffers, _], .. }) =
            (&*cell.field, scratch);
        let Some(row) = self.row_of(cell) else {
            let absent = || cast_failed(field, Fault::ImpossibleValue("absent row"));
            return self.published.ok_or_else(absent)?.datum(cell);
        };
        let datum = convert(row, cell, cast, form, |datum| datum)?;
        let datum = match &field.redaction {
            None => datum,
            Some(rule) => rule.apply(datum, redaction).map_err(|it| does_not_fit(field, it))?,
        };
        conversion::apply(&field.conversions, datum, buffers)
            .map_err(|cause| UnfitKind::TransformFailed.in_field(field, cause))
    }

    /// Writes what [`cell`](Self::cell) gives. An unaltered value is written as it is converted.
    #[inline(always)]
    fn write_cell(
        &self,
        cell: &Cell,
        scratch: &mut Scratch,
        write: impl FnMut(Datum<'_>),
    ) -> Result<(), RecordError> {
        match self.row_of(cell).filter(|_| cell.field.is_unaltered()) {
            Some(row) => convert(row, cell, &mut scratch.cast, &mut scratch.form, write),
            None => self.cell(cell, scratch).map(write),
        }
    }

    #[inline(always)]
    fn row_of(&self, cell: &Cell) -> Option<&'a R> {
        self.rows.get(cell.image as usize).copied().flatten()
    }
}

/// Casts a column's value, converts it to its field's form, and gives the result to `take`.
#[inline(always)]
fn convert<'v, T>(
    row: &'v impl Row,
    cell: &'v Cell,
    cast_scratch: &'v mut Vec<u8>,
    form_scratch: &'v mut Vec<u8>,
    mut take: impl FnMut(Datum<'v>) -> T,
) -> Result<T, RecordError> {
    let field = &*cell.field;
    // The value is read where the cast has put it. A move would copy all of its bytes.
    let converted = match &row.value(field.index, &field.column, cast_scratch) {
        Err(fault) => return Err(cast_failed(field, *fault)),
        Ok(Value::Null) if !field.nullable => {
            return Err(cast_failed(field, Fault::ImpossibleValue("NULL")));
        }
        Ok(value) => cell.form.convert(value, form_scratch, &mut take),
    };
    match converted {
        Ok(taken) => Ok(taken),
        Err(FormError::InvalidDate) if field.nulls_invalid_dates => Ok(take(Datum::Null)),
        Err(error) => Err(does_not_fit(field, error)),
    }
}

impl Program {
    /// Appends the key, value or header to `out`. Returns false if it is null. `preamble` is that
    /// of the earlier record whose row is repeated, if any is.
    #[inline]
    pub fn write<R: Row>(
        &self,
        inputs: &Inputs<'_, R>,
        preamble: Option<&[u8]>,
        scratch: &mut Scratch,
        out: &mut Vec<u8>,
    ) -> Result<bool, RecordError> {
        if let Some(source) = &self.nullable_source
            && matches!(inputs.datum(source, scratch)?, Datum::Null)
        {
            return Ok(false);
        }
        out.extend_from_slice(preamble.filter(|_| self.has_verbatim).unwrap_or(&self.preamble));
        run(&self.steps, inputs, scratch, out).map(|()| true)
    }

    /// A hash of the bytes that the program writes for every row. It is stored as the schema id of
    /// keys that are not Avro, so it must not change.
    pub fn constant_hash(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.preamble);
        for step in &self.steps {
            match step {
                Step::Literal(bytes) => hasher.update(bytes),
                Step::Value(_, Style::Member(label, _)) => hasher.update(label.as_bytes()),
                _ => {}
            }
        }
        hasher.finalize()
    }
}

fn run<R: Row>(
    steps: &[Step],
    inputs: &Inputs<'_, R>,
    scratch: &mut Scratch,
    out: &mut Vec<u8>,
) -> Result<(), RecordError> {
    for step in steps {
        match step {
            Step::Literal(bytes) => out.extend_from_slice(bytes),
            Step::AvroCell(cell, null_branch) => inputs.write_cell(
                cell,
                scratch,
                #[inline(always)]
                |datum| avro::field(out, datum, *null_branch),
            )?,
            Step::JsonCell(cell) => inputs.write_cell(
                cell,
                scratch,
                #[inline(always)]
                |datum| json::datum(out, datum),
            )?,
            Step::Value(Source::Event(field), Style::Avro { null_branch }) => {
                avro::field(out, inputs.event.datum(*field), *null_branch)
            }
            Step::Value(source, style) => style.write(out, inputs.datum(source, scratch)?)?,
            Step::Shared(steps, cache) => {
                let (serial, bytes) = &mut *cache.borrow_mut();
                if *serial != inputs.event.source.serial {
                    bytes.clear();
                    run(steps, inputs, scratch, bytes)?;
                    *serial = inputs.event.source.serial;
                }
                out.extend_from_slice(bytes);
            }
            Step::Each(steps) => {
                for item in inputs.event.metadata.iter().flat_map(|metadata| &metadata.items) {
                    let event = EventData { item: Some(item), ..inputs.event };
                    run(steps, &Inputs::new(inputs.rows, event), scratch, out)?;
                }
            }
            Step::Close(bracket) => {
                out.pop_if(|last| *last == b',');
                out.push(*bracket);
            }
        }
    }
    Ok(())
}

impl Style {
    /// Fails only for a decimal or a date that no cast value can give.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, datum: Datum<'_>) -> Result<(), RecordError> {
        let unprintable = || RecordError::Internal("a decimal or a date cannot be printed");
        match (self, datum) {
            (Self::Avro { null_branch }, _) => avro::field(out, datum, *null_branch),
            (Self::Member(..), Datum::Null) => {}
            (Self::Member(label, logical), _) => {
                out.extend_from_slice(label.as_bytes());
                Self::Plain(*logical).write(out, datum)?;
                out.push(b',');
            }
            (
                Self::Json(Logical::Decimal(scale)) | Self::Plain(Logical::Decimal(scale)),
                Datum::Bytes(unscaled),
            ) => java::decimal(out, unscaled, *scale).ok_or_else(unprintable)?,
            (Self::Json(_), _) => json::datum(out, datum),
            (Self::Plain(_), _) => text::plain(out, datum),
            (Self::Header { logical, is_embedded }, _) => {
                text::in_header(out, datum, *logical, *is_embedded).ok_or_else(unprintable)?
            }
        }
        Ok(())
    }
}

#[cold]
fn cast_failed(field: &Field, fault: Fault) -> RecordError {
    StreamError::from(fault).in_table(&field.table).in_column(&field.column.name).into()
}

#[cold]
fn does_not_fit(field: &Field, error: FormError) -> RecordError {
    match error {
        FormError::InvalidDate => UnfitKind::InvalidDate
            .in_field(field, "the stored date has a zero month or day, or does not exist"),
        FormError::OutOfRange(range) => UnfitKind::ValueOutOfRange
            .in_field(field, format!("the value does not fit its field: {range}"))
            .with(match field.column.meta {
                ColumnMeta::Integer { bytes: 8 } if field.form == Form::Integer => Detail::Long,
                ColumnMeta::Integer { .. } => Detail::Boolean,
                ColumnMeta::Time { .. }
                | ColumnMeta::DateTime { .. }
                | ColumnMeta::Timestamp { .. } => Detail::Time,
                _ => Detail::None,
            }),
        FormError::WrongKind => cast_failed(field, Fault::ImpossibleValue("form for its field")),
    }
}

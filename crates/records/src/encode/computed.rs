//! The values that transforms compute for each record, from its other values.

use rowcast_casting::Row;

use super::program::Inputs;
use crate::buffer::Scratch;
use crate::error::{RecordError, UnfitKind};
use crate::template::source::{Cell, Comparison, Partitioner, Source};
use crate::value::conversion::{self, Conversion};
use crate::value::datum::Datum;
use crate::value::{avro, json};

impl<R: Row> Inputs<'_, R> {
    /// `source` is a constant, a value of the event, or a number.
    pub(super) fn converted<'v>(
        &'v self,
        source: &'v Source,
        conversions: &'v [Conversion],
        scratch: &'v mut Scratch,
    ) -> Result<Datum<'v>, RecordError> {
        let datum = match source {
            Source::Text(text) => Datum::Text(text.as_bytes()),
            Source::Event(field) => self.event.datum(*field),
            _ => match self.datum(source, scratch)? {
                Datum::Long(number) => Datum::Long(number),
                Datum::Null => Datum::Null,
                _ => return Err(RecordError::Internal("a computed value is no number")),
            },
        };
        let [_, buffers] = &mut scratch.conversions;
        conversion::apply(conversions, datum, buffers).map_err(|cause| {
            UnfitKind::TransformFailed.within(
                None,
                None,
                format!("a field that is no column cannot be converted: {cause}"),
            )
        })
    }

    pub(super) fn compared<'v>(
        &self,
        comparison: &Comparison,
        scratch: &'v mut Scratch,
    ) -> Result<Datum<'v>, RecordError> {
        let [mut old, mut new, mut names] = std::mem::take(&mut scratch.compared);
        names.clear();
        for (name, [before, after]) in &comparison.fields {
            let form = self.published.and_then(|row| row.form_of(before)).unwrap_or(before.form);
            let [before, after] = [before, after].map(|cell| Cell { form, ..cell.clone() });
            old.clear();
            let old_datum = self.cell(&before, scratch)?;
            let is_encoded = matches!(old_datum, Datum::Encoded(_));
            avro::field(&mut old, old_datum, Some(0));
            let new_datum = self.cell(&after, scratch)?;
            new.clear();
            avro::field(&mut new, new_datum, Some(0));
            // A value that is repeated from an earlier record may be in JSON.
            if is_encoded && old != new {
                new.truncate(1);
                json::datum(&mut new, new_datum);
            }
            if (old != new) == comparison.lists_changed {
                names.extend(name.bytes().chain([0]));
            }
        }
        scratch.compared = [old, new, names];
        let [.., names] = &scratch.compared;
        Ok(Datum::Names(names))
    }

    pub(super) fn partition(
        &self,
        partitioner: &Partitioner,
        scratch: &mut Scratch,
    ) -> Result<Datum<'static>, RecordError> {
        let mut sum = None;
        for (source, java_type) in &partitioner.values {
            let hash = partitioner.function.of(self.datum(source, scratch)?, *java_type);
            sum = hash.map(|hash| hash.wrapping_add(sum.unwrap_or(0))).or(sum);
        }
        // Debezium takes the highest number for 0.
        let partition =
            sum.and_then(|sum| ((sum & i32::MAX) % i32::MAX).checked_rem(partitioner.partitions));
        Ok(partition.map_or(Datum::Null, |partition| Datum::Long(partition.into())))
    }
}

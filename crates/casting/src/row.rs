//! Row images. One is first cut into cells by the columns' widths alone, so a column that nobody
//! asks for is never cast and cannot fail.

use rowcast_decoder::{DecodeError, Reader, RowsEvent, RowsKind};

use crate::cast::{built_utf8, cast_stored};
use crate::meta::{Encoding, Extent};
use crate::{Column, ColumnMeta, Fault, Table, Value, json};

/// A row whose values are cast on demand.
pub trait Row {
    /// The value at `index`. `column` is the table's column there, or a copy of it that is
    /// [interpreted](Column::interpreted) otherwise. `scratch` is as for [`cast`](crate::cast).
    fn value<'v>(
        &'v self,
        index: usize,
        column: &'v Column,
        scratch: &'v mut Vec<u8>,
    ) -> Result<Value<'v>, Fault>;
}

/// A row as it was before or after a change in the binlog.
#[derive(Clone, Copy)]
pub struct RowImage<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) cells: &'a [Cell],
    /// The before image's cells, to which this image's JSON changes apply.
    pub(crate) earlier: &'a [Cell],
}

/// Offsets into the event's images, not slices, so that one list of cells serves every event.
#[derive(Clone, Copy)]
pub(crate) enum Cell {
    Null,
    Stored(u32, u32),
    JsonChanges(u32, u32),
    /// A generated column that the server has left out.
    Omitted,
}

impl RowImage<'_> {
    /// Internal to rowcast: whether both rows store the same bytes at `index`.
    #[doc(hidden)]
    #[inline]
    pub fn stores_same(&self, other: &Self, index: usize) -> bool {
        match (self.cells.get(index), other.cells.get(index)) {
            (Some(Cell::Null), Some(Cell::Null)) => true,
            (Some(&Cell::Stored(start, end)), Some(&Cell::Stored(other_start, other_end))) => {
                self.bytes.get(start as usize..end as usize)
                    == other.bytes.get(other_start as usize..other_end as usize)
            }
            _ => false,
        }
    }

    /// Whether the ENUM or SET at `index` holds the label at `label`.
    pub(crate) fn has_label(&self, index: usize, meta: ColumnMeta, label: usize) -> bool {
        let Some(&Cell::Stored(start, end)) = self.cells.get(index) else { return false };
        let stored = self.bytes.get(start as usize..end as usize).unwrap_or_default();
        Reader::new(stored).uint_le(stored.len()).is_ok_and(|number| match meta {
            ColumnMeta::Set { .. } => number.unbounded_shr(label as u32) & 1 == 1,
            _ => number == label as u64 + 1,
        })
    }
}

impl Row for RowImage<'_> {
    #[inline(always)]
    fn value<'v>(
        &'v self,
        index: usize,
        column: &'v Column,
        scratch: &'v mut Vec<u8>,
    ) -> Result<Value<'v>, Fault> {
        let slice = |start: u32, end: u32| {
            self.bytes.get(start as usize..end as usize).ok_or(DecodeError::Truncated)
        };
        match *self.cells.get(index).ok_or(DecodeError::Truncated)? {
            Cell::Null => Ok(Value::Null),
            Cell::Omitted => Err(Fault::OmittedGeneratedColumn),
            Cell::Stored(start, end) => cast_stored(column, slice(start, end)?, scratch),
            Cell::JsonChanges(start, end) => {
                let Some(&Cell::Stored(old_start, old_end)) = self.earlier.get(index) else {
                    return Err(Fault::ImpossibleValue("partial JSON update"));
                };
                scratch.clear();
                json::write_patched_text(slice(old_start, old_end)?, slice(start, end)?, scratch)?;
                built_utf8(column, scratch, "JSON")
            }
        }
    }
}

/// Cuts one table's row images into cells.
pub(crate) struct Cutter {
    extents: Vec<Extent>,
    json_columns: Vec<usize>,
}

impl Cutter {
    /// The widths are those of the table map, but for the times of an old form. Those are taken from
    /// `described`, which may lack the hidden columns at the end.
    pub fn new(mapped: &Table, described: &Table) -> Self {
        let extent = |(index, column): (usize, &Column)| {
            let is_old = column.encoding == Encoding::OldTemporal;
            described.columns.get(index).filter(|_| is_old).unwrap_or(column).extent()
        };
        let metas = || mapped.columns.iter().map(|column| column.meta);
        let is_json = |(index, meta)| matches!(meta, ColumnMeta::Json { .. }).then_some(index);
        Self {
            extents: mapped.columns.iter().enumerate().map(extent).collect(),
            json_columns: metas().enumerate().filter_map(is_json).collect(),
        }
    }

    #[inline]
    pub fn column_count(&self) -> usize {
        self.extents.len()
    }

    /// Reads the images of the next change from `reader`, a cursor into those of `rows`. `cells`
    /// are for the image before the change, and for the one after it.
    #[inline]
    pub fn next_change<'a>(
        &self,
        rows: &RowsEvent<'a>,
        reader: &mut Reader<'_>,
        [before, after]: &'a mut [Vec<Cell>; 2],
    ) -> Result<[Option<RowImage<'a>>; 2], DecodeError> {
        let (bytes, total) = (rows.images, rows.images.len());
        let (has_before, has_after) =
            (rows.kind != RowsKind::Insert, rows.kind != RowsKind::Delete);
        match rows.has_full_images {
            _ if !has_before => {}
            true => self.cut(total, reader, before)?,
            false => self.cut_with_omissions(rows, reader, before)?,
        }
        match rows.kind {
            RowsKind::Delete => {}
            _ if !rows.has_full_images => self.cut_with_omissions(rows, reader, after)?,
            RowsKind::PartialUpdate => self.cut_partial(total, reader, after)?,
            _ => self.cut(total, reader, after)?,
        }
        Ok([
            has_before.then_some(RowImage { bytes, cells: before, earlier: &[] }),
            has_after.then_some(RowImage { bytes, cells: after, earlier: before }),
        ])
    }

    /// Reads one image from `reader`, a cursor into images of `total` bytes.
    #[inline]
    fn cut(
        &self,
        total: usize,
        reader: &mut Reader<'_>,
        cells: &mut Vec<Cell>,
    ) -> Result<(), DecodeError> {
        let nulls = reader.take(self.extents.len().div_ceil(8))?;
        cells.resize(self.extents.len(), Cell::Null);
        // A copy of the cursor stays in registers.
        let mut rest = *reader;
        for (index, (cell, extent)) in cells.iter_mut().zip(&self.extents).enumerate() {
            *cell = if bit(nulls, index) {
                Cell::Null
            } else {
                stored_cell(*extent, total, &mut rest)?
            };
        }
        *reader = rest;
        Ok(())
    }

    /// Reads an image that lacks some columns. It has a null bit only for each of the others.
    #[inline(never)]
    fn cut_with_omissions(
        &self,
        rows: &RowsEvent<'_>,
        reader: &mut Reader<'_>,
        cells: &mut Vec<Cell>,
    ) -> Result<(), DecodeError> {
        let is_held = |index: &usize| rows.holds_column(*index) == Some(true);
        let held = || (0..self.extents.len()).filter(is_held);
        // An image of no columns would take no bytes, and so the event would never end.
        let count = Some(held().count()).filter(|&count| count > 0);
        let nulls = reader.take(count.ok_or(DecodeError::Invalid("row image"))?.div_ceil(8))?;
        cells.clear();
        let mut nth = 0;
        for (index, extent) in self.extents.iter().enumerate() {
            cells.push(match is_held(&index) {
                false => Cell::Omitted,
                true if bit(nulls, nth) => Cell::Null,
                true => stored_cell(*extent, rows.images.len(), reader)?,
            });
            nth += usize::from(is_held(&index));
        }
        Ok(())
    }

    /// Reads a partial update's after image. It starts with options and, if they say so, a bit for
    /// each JSON column: whether that holds changes in place of a value.
    fn cut_partial(
        &self,
        total: usize,
        reader: &mut Reader<'_>,
        cells: &mut Vec<Cell>,
    ) -> Result<(), DecodeError> {
        let partial = match reader.packed()? {
            0 => &[],
            1 => reader.take(self.json_columns.len().div_ceil(8))?,
            _ => return Err(DecodeError::Invalid("row value option")),
        };
        self.cut(total, reader, cells)?;
        for (_, &index) in
            self.json_columns.iter().enumerate().filter(|(nth, _)| bit(partial, *nth))
        {
            if let Some(cell) = cells.get_mut(index)
                && let Cell::Stored(start, end) = *cell
            {
                *cell = Cell::JsonChanges(start, end);
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn stored_cell(extent: Extent, total: usize, reader: &mut Reader<'_>) -> Result<Cell, DecodeError> {
    let length = extent.take(reader)?.len();
    let end = total - reader.rest().len();
    Ok(Cell::Stored((end - length) as u32, end as u32))
}

#[inline]
fn bit(bitmap: &[u8], index: usize) -> bool {
    bitmap.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
}

//! The events that hold row images.

use crate::{DecodeError, Reader};

/// What happened to the rows of a [`RowsEvent`], which decides the images that each has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RowsKind {
    /// An after image.
    Insert,
    /// A before image, then an after image.
    Update,
    /// As `Update`, but a JSON column of the after image may hold changes in place of a value.
    PartialUpdate,
    /// A before image.
    Delete,
}

/// Row images of one table. Only the table's definition tells where each ends.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct RowsEvent<'a> {
    /// The id that a [`TableMapEvent`](crate::TableMapEvent) has bound.
    pub table_id: u64,
    /// What happened to the rows.
    pub kind: RowsKind,
    /// The event's flags.
    pub flags: u16,
    /// How many columns the table has.
    pub column_count: usize,
    /// Whether every image holds every column, as under `binlog_row_image=FULL`.
    pub has_full_images: bool,
    /// The images, back to back.
    pub images: &'a [u8],
    /// A bit for each column that the images hold: one bitmap, or two for an update.
    bitmaps: &'a [u8],
}

/// The flag of a session with `foreign_key_checks` off, in which no foreign key acts.
const NO_FOREIGN_KEY_CHECKS: u16 = 0x02;
/// The flag of a server that logs the rows which foreign keys change, as MySQL does from 9.6.
const LOGS_CASCADES: u16 = 0x10;

impl<'a> RowsEvent<'a> {
    /// Whether a foreign key that refers to these rows may have changed other rows, of which the
    /// binlog says nothing.
    #[inline]
    pub fn may_hide_cascades(&self) -> bool {
        self.kind != RowsKind::Insert && self.flags & (NO_FOREIGN_KEY_CHECKS | LOGS_CASCADES) == 0
    }

    /// Internal to rowcast: whether each kind of image holds the column at `index`. `None` if one
    /// kind does and the other does not.
    #[doc(hidden)]
    pub fn holds_column(&self, index: usize) -> Option<bool> {
        let bitmaps = self.bitmaps.chunks(self.column_count.div_ceil(8).max(1));
        let mut bits =
            bitmaps.map(|it| it.get(index / 8).is_some_and(|it| it >> (index % 8) & 1 == 1));
        let first = bits.next()?;
        bits.all(|bit| bit == first).then_some(first)
    }

    #[inline]
    pub(crate) fn parse(
        mut reader: Reader<'a>,
        kind: RowsKind,
        has_extra_data: bool,
    ) -> Result<Self, DecodeError> {
        let table_id = reader.uint_le(6)?;
        let flags = reader.u16()?;
        if has_extra_data {
            // The length counts its own two bytes.
            let length = reader.u16()?.checked_sub(2).ok_or(DecodeError::Invalid("rows header"))?;
            reader.take(length.into())?;
        }
        let column_count = reader.packed_len()?;
        let from_bitmaps = reader.rest();
        let mut has_full_images = all_present(&mut reader, column_count)?;
        if matches!(kind, RowsKind::Update | RowsKind::PartialUpdate) {
            has_full_images &= all_present(&mut reader, column_count)?;
        }
        let images = reader.rest();
        let bitmaps = from_bitmaps.get(..from_bitmaps.len() - images.len()).unwrap_or_default();
        Ok(Self { table_id, kind, flags, column_count, has_full_images, images, bitmaps })
    }
}

/// Reads a bitmap of present columns. Its padding bits may have either value.
#[inline]
fn all_present(reader: &mut Reader<'_>, columns: usize) -> Result<bool, DecodeError> {
    let whole = reader.take(columns / 8)?.iter().all(|&byte| byte == 0xff);
    let last = match columns % 8 {
        0 => true,
        bits => reader.u8()?.trailing_ones() as usize >= bits,
    };
    Ok(whole && last)
}

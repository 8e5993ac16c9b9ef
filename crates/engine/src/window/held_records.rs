//! A keyless table's streamed records, kept back until its snapshot is published.

use std::io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom};

use rowcast_casting::{Origin, Spool};
use rowcast_records::buffer::RecordBuffer;

use crate::failure::Failure;
use crate::io::Io;
use crate::mysql::ScanPart;
use crate::position::ChangePlace;

const MEMORY_BYTES: usize = 1 << 20;
/// If more transactions than this come before the snapshot's view is known, it is opened again.
const MAX_TRANSACTIONS_BEFORE_VIEW: usize = 400_000;

pub(crate) struct HeldRecords {
    spool: BufWriter<Box<dyn Spool>>,
    length: u64,
    /// Until the view is known, each transaction with the offset of its records in the spool.
    before_view: Option<Vec<(ChangePlace, u64)>>,
    /// The offset in the spool of the first change that the view does not contain.
    start: u64,
}

impl HeldRecords {
    pub fn new(io: &Io) -> Self {
        let spool = BufWriter::new(io.temp_file(MEMORY_BYTES));
        Self { spool, length: 0, before_view: Some(Vec::new()), start: 0 }
    }

    /// Takes the records after `mark` out of the buffer, and says whether there is room for more.
    pub fn hold(
        &mut self,
        origin: &Origin<'_>,
        buffer: &mut RecordBuffer,
        mark: usize,
    ) -> Result<bool, Failure> {
        if let Some(before_view) = &mut self.before_view
            && before_view.last().is_none_or(|(last, _)| !last.has_transaction_of(origin))
        {
            before_view.push((ChangePlace::of(origin), self.length));
        }
        self.length += buffer.withdraw(mark, &mut self.spool).map_err(Failure::spool)?;
        Ok(self
            .before_view
            .as_ref()
            .is_none_or(|before_view| before_view.len() < MAX_TRANSACTIONS_BEFORE_VIEW))
    }

    /// Drops the changes that the view already contains. The stream must have reached the view's
    /// high watermark. False means that some change may or may not be in the view.
    pub fn drop_changes_in(&mut self, view: &ScanPart) -> bool {
        let Some(before_view) = self.before_view.take() else { return true };
        let first_left = before_view.iter().find(|(change, _)| !change.is_surely_in(view));
        self.start = first_left.map_or(self.length, |&(_, offset)| offset);
        first_left.is_none_or(|(change, _)| change.is_surely_not_in(view))
    }

    pub fn is_empty(&self) -> bool {
        self.start == self.length
    }

    /// The records after the view, for [`RecordBuffer::restore`].
    pub fn release(self) -> io::Result<impl BufRead> {
        let mut spool = self.spool.into_inner().map_err(io::IntoInnerError::into_error)?;
        spool.seek(SeekFrom::Start(self.start))?;
        Ok(BufReader::new(spool))
    }
}

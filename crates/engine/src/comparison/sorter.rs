//! An external merge sort of byte strings, for more entries than memory holds.
//!
//! Entries are sorted in memory, a run at a time. Each run is appended to one temporary file, and
//! the runs are merged while the result is read.

use std::cell::RefCell;
use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::rc::Rc;

use rowcast_casting::Spool;

/// How much memory the entries of one run may take.
const RUN_BYTES: usize = 8 << 20;
/// How much memory the read buffers of all the runs may take during the merge.
const MERGE_BYTES: usize = 8 << 20;

/// Collects entries in any order.
pub struct Sorter {
    run_bytes: usize,
    /// The entries of the current run, end to end.
    bytes: Vec<u8>,
    /// The [`prefix`] of each entry of the current run, and where the entry is in `bytes`.
    entries: Vec<(u64, Range<u32>)>,
    file: BufWriter<Box<dyn Spool>>,
    /// Where each finished run is in `file`.
    runs: Vec<Range<u64>>,
}

/// Gives the entries back in ascending order.
pub struct Sorted {
    /// The runs that have entries left, with the least next entry on top.
    runs: BinaryHeap<Reverse<Run>>,
}

/// A run that is being merged. Runs are ordered by their next entries.
struct Run {
    next_prefix: u64,
    next_entry: Vec<u8>,
    reader: Box<BufReader<FileRange>>,
}

/// Reads one part of a file that several readers share.
struct FileRange {
    file: Rc<RefCell<Box<dyn Spool>>>,
    unread: Range<u64>,
}

/// An entry's first bytes as a number, which decides most comparisons.
#[inline]
fn prefix(entry: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|index| entry.get(index).copied().unwrap_or(0));
    u64::from_be_bytes(entry.first_chunk().copied().unwrap_or_else(padded))
}

impl Sorter {
    /// `file` must be empty.
    pub fn new(file: Box<dyn Spool>) -> Self {
        let (bytes, entries, runs) = Default::default();
        Self {
            run_bytes: RUN_BYTES,
            bytes,
            entries,
            file: BufWriter::with_capacity(1 << 16, file),
            runs,
        }
    }

    /// Adds the bytes that `write` appends as one entry.
    #[inline]
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let start = self.bytes.len();
        write(&mut self.bytes);
        let end = u32::try_from(self.bytes.len()).map_err(io::Error::other)?;
        let entry = self.bytes.get(start..).ok_or(io::ErrorKind::InvalidInput)?;
        self.entries.push((prefix(entry), start as u32..end));
        if self.bytes.len() + size_of_val(self.entries.as_slice()) >= self.run_bytes {
            self.write_run()?;
        }
        Ok(())
    }

    /// Ends the current run, and frees its memory.
    pub fn release_memory(&mut self) -> io::Result<()> {
        self.write_run()?;
        (self.bytes, self.entries) = Default::default();
        Ok(())
    }

    /// Sorts the entries in memory, and appends each to the file after its length.
    fn write_run(&mut self) -> io::Result<()> {
        if self.entries.is_empty() {
            return Ok(());
        }
        let entry = |range: &Range<u32>| self.bytes.get(range.start as usize..range.end as usize);
        self.entries
            .sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| entry(&a.1).cmp(&entry(&b.1))));
        let start = self.file.stream_position()?;
        for (_, range) in self.entries.drain(..) {
            self.file.write_all(&(range.end - range.start).to_le_bytes())?;
            self.file.write_all(entry(&range).ok_or(io::ErrorKind::InvalidInput)?)?;
        }
        self.bytes.clear();
        self.runs.push(start..self.file.stream_position()?);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Sorted> {
        self.release_memory()?;
        let file = self.file.into_inner().map_err(io::IntoInnerError::into_error)?;
        let file = Rc::new(RefCell::new(file));
        let buffer_bytes = (MERGE_BYTES / self.runs.len().max(1)).clamp(1 << 10, 1 << 16);
        let mut runs = BinaryHeap::new();
        for unread in self.runs {
            let range = FileRange { file: file.clone(), unread };
            let reader = Box::new(BufReader::with_capacity(buffer_bytes, range));
            let mut run = Run { next_prefix: 0, next_entry: Vec::new(), reader };
            if run.read_next_entry()? {
                runs.push(Reverse(run));
            }
        }
        Ok(Sorted { runs })
    }
}

impl Sorted {
    /// The least entry that is left.
    #[inline]
    pub fn peek(&self) -> Option<&[u8]> {
        self.runs.peek().map(|Reverse(run)| run.next_entry.as_slice())
    }

    /// Drops the entry that [`Self::peek`] shows.
    #[inline]
    pub fn advance(&mut self) -> io::Result<()> {
        if let Some(mut least) = self.runs.peek_mut()
            && !least.0.read_next_entry()?
        {
            PeekMut::pop(least);
        }
        Ok(())
    }
}

impl Run {
    /// Returns false if the run has ended.
    #[inline]
    fn read_next_entry(&mut self) -> io::Result<bool> {
        if self.reader.fill_buf()?.is_empty() {
            return Ok(false);
        }
        let mut length = [0; 4];
        self.reader.read_exact(&mut length)?;
        self.next_entry.resize(u32::from_le_bytes(length) as usize, 0);
        self.reader.read_exact(&mut self.next_entry)?;
        self.next_prefix = prefix(&self.next_entry);
        Ok(true)
    }
}

impl Ord for Run {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.next_prefix
            .cmp(&other.next_prefix)
            .then_with(|| self.next_entry.cmp(&other.next_entry))
    }
}

impl PartialOrd for Run {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.next_entry == other.next_entry
    }
}

impl Eq for Run {}

impl Read for FileRange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min((self.unread.end - self.unread.start) as usize);
        let (buffer, _) = buffer.split_at_mut(wanted);
        let file = &mut *self.file.borrow_mut();
        file.seek(SeekFrom::Start(self.unread.start))?;
        file.read_exact(buffer)?;
        self.unread.start += wanted as u64;
        Ok(wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_runs_merge_into_one_order() {
        let mut entries: Vec<_> = (0..5000u32)
            .map(|n| (n.wrapping_mul(2_654_435_761) % 3000).to_string().repeat(n as usize % 4))
            .collect();
        let file = Box::new(io::Cursor::new(Vec::new()));
        let mut sorter = Sorter { run_bytes: 999, ..Sorter::new(file) };
        entries.iter().for_each(|entry| sorter.push(|out| out.extend(entry.as_bytes())).unwrap());
        assert!(sorter.runs.len() > 50);
        let mut sorted = sorter.finish().unwrap();
        entries.sort();
        for entry in entries {
            assert_eq!(sorted.peek(), Some(entry.as_bytes()));
            sorted.advance().unwrap();
        }
        assert_eq!(sorted.peek(), None);
    }
}

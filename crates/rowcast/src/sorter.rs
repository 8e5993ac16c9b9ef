//! An external merge sort of byte strings, for more entries than memory holds.
//!
//! Entries are sorted in memory, a run at a time. Each run is appended to one temporary file, and
//! the runs are merged while the result is read.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

/// How much memory the entries of one run may take.
const RUN_BYTES: usize = 16 << 20;
/// How much memory the read buffers of all the runs may take during the merge.
const MERGE_BYTES: usize = 8 << 20;

/// Collects entries in any order.
pub struct Sorter {
    run_bytes: usize,
    /// The entries of the current run, end to end.
    bytes: Vec<u8>,
    /// Where each entry of the current run is in `bytes`.
    entries: Vec<Range<usize>>,
    file: BufWriter<File>,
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
    next_entry: Vec<u8>,
    reader: Box<BufReader<FileRange>>,
}

/// Reads one part of a file that several readers share.
struct FileRange {
    file: Rc<File>,
    unread: Range<u64>,
}

impl Sorter {
    pub fn new() -> io::Result<Self> {
        let file = BufWriter::with_capacity(1 << 16, tempfile::tempfile()?);
        Ok(Self {
            run_bytes: RUN_BYTES,
            bytes: Vec::new(),
            entries: Vec::new(),
            file,
            runs: Vec::new(),
        })
    }

    /// Joins the parts, and adds them as one entry.
    pub fn push(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let start = self.bytes.len();
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.entries.push(start..self.bytes.len());
        if self.bytes.len() + size_of_val(self.entries.as_slice()) >= self.run_bytes {
            self.write_run()?;
        }
        Ok(())
    }

    /// Sorts the entries in memory, and appends each to the file after its length.
    fn write_run(&mut self) -> io::Result<()> {
        self.entries.sort_unstable_by_key(|range| self.bytes.get(range.clone()));
        let start = self.file.stream_position()?;
        for range in self.entries.drain(..) {
            let entry = self.bytes.get(range);
            let entry = entry.ok_or_else(|| io::Error::other("an entry is outside its run"))?;
            self.file.write_all(&(entry.len() as u32).to_le_bytes())?;
            self.file.write_all(entry)?;
        }
        self.bytes.clear();
        self.runs.push(start..self.file.stream_position()?);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Sorted> {
        self.write_run()?;
        let file = Rc::new(self.file.into_inner()?);
        let buffer_bytes = (MERGE_BYTES / self.runs.len()).clamp(1 << 10, 1 << 16);
        let mut sorted = Sorted { runs: BinaryHeap::new() };
        for unread in self.runs {
            let range = FileRange { file: file.clone(), unread };
            let reader = Box::new(BufReader::with_capacity(buffer_bytes, range));
            sorted.read_next_entry(Run { next_entry: Vec::new(), reader })?;
        }
        Ok(sorted)
    }
}

impl Sorted {
    /// The least entry that is left.
    pub fn peek(&self) -> Option<&[u8]> {
        self.runs.peek().map(|Reverse(run)| run.next_entry.as_slice())
    }

    /// Drops the entry that [`Self::peek`] shows.
    pub fn advance(&mut self) -> io::Result<()> {
        self.runs.pop().map_or(Ok(()), |Reverse(run)| self.read_next_entry(run))
    }

    /// Puts the run on the heap with its next entry, unless it has ended.
    fn read_next_entry(&mut self, mut run: Run) -> io::Result<()> {
        if !run.reader.fill_buf()?.is_empty() {
            let mut length = [0; 4];
            run.reader.read_exact(&mut length)?;
            run.next_entry.resize(u32::from_le_bytes(length) as usize, 0);
            run.reader.read_exact(&mut run.next_entry)?;
            self.runs.push(Reverse(run));
        }
        Ok(())
    }
}

impl Ord for Run {
    fn cmp(&self, other: &Self) -> Ordering {
        self.next_entry.cmp(&other.next_entry)
    }
}

impl PartialOrd for Run {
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
        let read = self.file.read_at(buffer, self.unread.start)?;
        self.unread.start += read as u64;
        Ok(read)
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
        let mut sorter = Sorter { run_bytes: 999, ..Sorter::new().unwrap() };
        entries.iter().for_each(|entry| sorter.push(&[entry.as_bytes()]).unwrap());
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

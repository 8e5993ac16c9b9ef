//! Sorts more byte strings than memory holds: sorted runs in one temporary file, then a merge.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

const RUN_BYTES: usize = 16 << 20;
/// Shared among the runs while they are merged.
const MERGE_BYTES: usize = 8 << 20;

pub struct Sorter {
    run_bytes: usize,
    bytes: Vec<u8>,
    entries: Vec<Range<usize>>,
    file: BufWriter<File>,
    runs: Vec<Range<u64>>,
}

pub struct Sorted {
    runs: Vec<BufReader<Run>>,
    heads: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
}

struct Run {
    file: Rc<File>,
    rest: Range<u64>,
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

    /// Adds the parts, joined, as one entry.
    pub fn push(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let start = self.bytes.len();
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.entries.push(start..self.bytes.len());
        if self.bytes.len() + size_of_val(self.entries.as_slice()) >= self.run_bytes {
            self.write_run()?;
        }
        Ok(())
    }

    fn write_run(&mut self) -> io::Result<()> {
        let entry = |range: &Range<usize>| self.bytes.get(range.clone()).unwrap_or_default();
        self.entries.sort_unstable_by_key(entry);
        let start = self.file.stream_position()?;
        for range in self.entries.drain(..) {
            self.file.write_all(&(range.len() as u32).to_le_bytes())?;
            self.file.write_all(entry(&range))?;
        }
        self.bytes.clear();
        self.runs.push(start..self.file.stream_position()?);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Sorted> {
        self.write_run()?;
        let file = Rc::new(self.file.into_inner()?);
        let buffer = (MERGE_BYTES / self.runs.len()).clamp(1 << 10, 1 << 16);
        let open = |rest| BufReader::with_capacity(buffer, Run { file: file.clone(), rest });
        let mut sorted =
            Sorted { runs: self.runs.into_iter().map(open).collect(), heads: BinaryHeap::new() };
        (0..sorted.runs.len()).try_for_each(|run| sorted.refill(run, Vec::new()))?;
        Ok(sorted)
    }
}

impl Sorted {
    pub fn peek(&self) -> Option<&[u8]> {
        self.heads.peek().map(|Reverse((entry, _))| entry.as_slice())
    }

    pub fn advance(&mut self) -> io::Result<()> {
        self.heads.pop().map_or(Ok(()), |Reverse((buffer, run))| self.refill(run, buffer))
    }

    fn refill(&mut self, run: usize, mut entry: Vec<u8>) -> io::Result<()> {
        let Some(reader) = self.runs.get_mut(run) else { return Ok(()) };
        if !reader.fill_buf()?.is_empty() {
            let mut length = [0; 4];
            reader.read_exact(&mut length)?;
            entry.resize(u32::from_le_bytes(length) as usize, 0);
            reader.read_exact(&mut entry)?;
            self.heads.push(Reverse((entry, run)));
        }
        Ok(())
    }
}

impl Read for Run {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min((self.rest.end - self.rest.start) as usize);
        let read =
            self.file.read_at(buffer.get_mut(..wanted).unwrap_or_default(), self.rest.start)?;
        self.rest.start += read as u64;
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

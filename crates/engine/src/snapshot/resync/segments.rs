//! Remembers where a table's chunks began, so that only the parts with differences are read again.

use std::collections::{BTreeSet, VecDeque};

use crate::mysql::ReadProgress;

/// When there are this many segments, each is merged with its neighbour.
const MAX_SEGMENTS: usize = 2048;

/// A segment is a run of consecutive chunks.
pub(super) struct Segments {
    /// Where each segment but the first starts.
    starts: Vec<ReadProgress>,
    chunks_per_segment: u64,
    chunks: u64,
    /// Whether the table was read along several indexes, so that the segments mean nothing.
    is_void: bool,
}

/// A stretch of the table to read. `None` is the whole table.
pub(super) type Range = Option<ReadProgress>;

impl Default for Segments {
    fn default() -> Self {
        Self { starts: Vec::new(), chunks_per_segment: 1, chunks: 0, is_void: false }
    }
}

impl Segments {
    /// The number of the chunk that is being compared.
    pub fn current_chunk(&self) -> u64 {
        self.chunks
    }

    pub fn start_next_chunk(&mut self, start: &ReadProgress) {
        self.chunks += 1;
        self.is_void |=
            self.starts.last().is_some_and(|last| last.fingerprint != start.fingerprint);
        if !self.chunks.is_multiple_of(self.chunks_per_segment) {
            return;
        }
        self.starts.push(start.clone());
        if self.starts.len() == MAX_SEGMENTS {
            self.starts = std::mem::take(&mut self.starts).into_iter().skip(1).step_by(2).collect();
            self.chunks_per_segment *= 2;
        }
    }

    pub fn make_void(&mut self) {
        self.is_void = true;
    }

    pub fn segment_of(&self, chunk: u64) -> usize {
        (chunk / self.chunks_per_segment) as usize
    }

    /// The fewest ranges that cover these segments, in the table's order.
    pub fn ranges(&self, segments: &BTreeSet<usize>) -> VecDeque<Range> {
        let Some(last_start) = self.starts.last().filter(|_| !self.is_void) else {
            return segments.first().map(|_| None).into_iter().collect();
        };
        let segments = Vec::from_iter(segments.iter().copied());
        let range = |run: &[usize]| {
            let start = run.first()?.checked_sub(1).and_then(|before| self.starts.get(before));
            let end = self.starts.get(*run.last()?).map_or(&last_start.end, |next| &next.cursor);
            Some(ReadProgress {
                fingerprint: last_start.fingerprint.clone(),
                cursor: start.map(|start| start.cursor.clone()).unwrap_or_default(),
                end: end.clone(),
            })
        };
        segments.chunk_by(|one, next| one + 1 == *next).map(range).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In a table of this many chunks, chunk `n` ends with the key `n`.
    fn ranges(chunks: u64, wanted: &[u64]) -> Vec<String> {
        let mut segments = Segments::default();
        for chunk in 0..chunks - 1 {
            let (cursor, end) = (vec![chunk.to_string()], vec!["end".into()]);
            segments.start_next_chunk(&ReadProgress { fingerprint: "f".into(), cursor, end });
        }
        assert!(segments.starts.len() < MAX_SEGMENTS);
        let wanted = wanted.iter().map(|&chunk| segments.segment_of(chunk)).collect();
        let text = |it: ReadProgress| format!("{}..={}", it.cursor.concat(), it.end.concat());
        segments.ranges(&wanted).into_iter().map(|it| it.map_or("all".into(), text)).collect()
    }

    #[test]
    fn ranges_cover_the_wanted_chunks_in_bounded_memory() {
        assert_eq!(ranges(1, &[]), [""; 0]);
        assert_eq!(ranges(1, &[0]), ["all"]);
        assert_eq!(ranges(9, &[0, 3, 4, 8]), ["..=0", "2..=4", "7..=end"]);
        assert_eq!(ranges(5001, &[0, 4005, 5000]), ["..=3", "4003..=4007", "4999..=end"]);
    }
}

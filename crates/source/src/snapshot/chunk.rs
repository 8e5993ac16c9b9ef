//! Reads the next chunks of a table, on several connections side by side.
//!
//! The readers take consecutive ranges of one index. Each finds where its range ends by counting
//! rows along the index, which is several times quicker than reading them, and passes that key to
//! the next reader. So the ranges are even however the keys are spread, and only the server ever
//! compares keys. The chunks are answered in the index's order, so one cursor covers them all.

use std::sync::mpsc;
use std::thread;

use rowcast_engine::mysql::{Chunk, ChunkOutcome, ReadRequest, SourceError};

use super::range::{Bounds, Start};
use crate::client::{Mysql, OtherReader};
use crate::endpoint::Endpoint;
use crate::read_options::ReadOptions;

impl Mysql {
    /// Reads the rows that follow the request's progress, in key order. It starts from the first
    /// row if the table no longer has the index that the progress refers to.
    pub fn read_chunks(&mut self, request: &ReadRequest) -> Result<ChunkOutcome, SourceError> {
        let (endpoint, options) = (self.endpoint().clone(), self.read_options.clone());
        // A first read shows how wide the rows are. With a condition, counting rows is no quicker
        // than reading them.
        let is_split =
            request.progress.is_some() && request.filter.is_none() && request.lookup.is_none();
        let mut others = std::mem::take(&mut self.other_readers);
        let wanted = if is_split { request.readers.saturating_sub(1) } else { 0 };
        others.resize_with(wanted, OtherReader::default);
        let outcome = thread::scope(|scope| {
            let (mut next_start, mut threads) = (None, Vec::new());
            for other in others.iter_mut().rev().filter(|it| !matches!(it, OtherReader::Refused)) {
                let (sender, receiver) = mpsc::channel();
                let bounds =
                    Bounds { start: Start::Passed(receiver), next: next_start.replace(sender) };
                let (endpoint, options) = (&endpoint, &options);
                threads.push(scope.spawn(move || other.read(endpoint, options, request, bounds)));
            }
            let first =
                self.read_range(request, Bounds { start: Start::Requested, next: next_start });
            let later = threads.into_iter().rev().map_while(|thread| thread.join().ok()?);
            first.map(|outcome| joined(outcome, later))
        });
        self.other_readers = others;
        outcome
    }
}

impl OtherReader {
    /// Returns `None` after any failure. The first reader then comes to that range itself, and
    /// reports what is wrong with it.
    fn read(
        &mut self,
        endpoint: &Endpoint,
        options: &ReadOptions,
        request: &ReadRequest,
        bounds: Bounds,
    ) -> Option<(ChunkOutcome, bool)> {
        let mysql = match std::mem::replace(self, Self::Refused) {
            Self::Connected(mysql) => *mysql,
            _ => Mysql::connect(endpoint).ok()?,
        };
        let mut mysql = mysql.with_read_options(options.clone());
        let outcome = mysql.read_range(request, bounds);
        *self = Self::Connected(mysql.into());
        outcome.ok()
    }
}

/// Puts the ranges together, as far as they leave no gap and are of one definition. Each comes with
/// whether it was read up to the key that it passed on.
fn joined(
    (first, mut reaches_next): (ChunkOutcome, bool),
    later: impl Iterator<Item = (ChunkOutcome, bool)>,
) -> ChunkOutcome {
    let ChunkOutcome::Chunks(mut chunks) = first else { return first };
    let definition = |chunks: &[Chunk]| chunks.first().map(|it| it.description.clone());
    for (outcome, reaches) in later {
        match outcome {
            ChunkOutcome::Chunks(more)
                if reaches_next && definition(&more) == definition(&chunks) =>
            {
                chunks.extend(more);
            }
            _ => break,
        }
        reaches_next = reaches;
    }
    ChunkOutcome::Chunks(chunks)
}

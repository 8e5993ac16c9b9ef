//! What the stream publishes for a table while rows of it are being read.
//!
//! Invariant: no key goes backwards. A read's view shows all that was published before the window
//! opened, and its rows are published only once the stream has passed all that the view shows. So a
//! row is current unless the stream changed it in between, and then the stream's record stands.
//! See `no_key_goes_backwards_and_no_row_is_copied_twice`.

use std::io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom};

use rowcast_casting::{Origin, Row};
use rowcast_decoder::Gtid;
use rowcast_sink::{Plan, Stage};
use rowcast_source::{LogPosition, Scanned};
use tempfile::SpooledTempFile;

use super::key_set::KeySet;
use crate::failure::Failure;

/// With more transactions than this before a keyless table's view is known, it is opened again.
const MAX_UNPLACED: usize = 400_000;

pub enum Window {
    Keys(Keys),
    Held(Held),
}

/// Two reads can be under way, so there are two generations of keys.
#[derive(Default)]
pub struct Keys {
    older: KeySet,
    newer: KeySet,
}

/// A keyless table's records, kept back until its copy is published.
pub struct Held {
    spool: BufWriter<SpooledTempFile>,
    length: u64,
    /// Until the view is known: each transaction, its place in the log and in the spool.
    unplaced: Option<Vec<(Gtid, LogPosition, u64)>>,
    /// Where in the spool the changes after the view start.
    start: u64,
}

impl Window {
    pub fn of_keys() -> Self {
        Self::Keys(Keys::default())
    }

    pub fn holding() -> Self {
        let spool = BufWriter::new(SpooledTempFile::new(1 << 20));
        Self::Held(Held { spool, length: 0, unplaced: Some(Vec::new()), start: 0 })
    }

    /// Sees the records that one change has staged after `mark`, and takes a keyless table's off
    /// the stage. False means that the window is of no more use.
    pub fn see(
        &mut self,
        plan: &Plan,
        (origin, rows): (&Origin<'_>, [Option<&impl Row>; 2]),
        stage: &mut Stage,
        mark: usize,
    ) -> Result<bool, Failure> {
        match (self, plan.is_keyed()) {
            (Self::Keys(keys), true) => {
                let note = |key: &[u8]| keys.newer.insert(key).map_err(Failure::spool);
                plan.identify((stage, mark), rows, note).map(|()| true)
            }
            (Self::Held(held), false) => {
                let has_room = held.note(origin);
                held.length += stage.withdraw(mark, &mut held.spool).map_err(Failure::spool)?;
                Ok(has_room)
            }
            (Self::Keys(_), false) => {
                stage.drop_since(mark);
                Ok(false)
            }
            (Self::Held(_), true) => Ok(false),
        }
    }

    /// Call it as each read is ordered. Only the read before that may still be unpublished.
    pub fn turn(&mut self) {
        if let Self::Keys(Keys { older, newer }) = self {
            *older = std::mem::take(newer);
        }
    }

    /// For a copied row, whose records are staged after `mark`.
    #[inline]
    pub fn has_seen_row(
        &self,
        plan: &Plan,
        row: &impl Row,
        staged: (&mut Stage, usize),
    ) -> Result<bool, Failure> {
        let mut is_seen = false;
        plan.identify(staged, [None, Some(row)], |key| self.has_seen(key).map(|it| is_seen |= it))?;
        Ok(is_seen)
    }

    #[inline]
    pub fn has_seen(&self, key: &[u8]) -> Result<bool, Failure> {
        let Self::Keys(Keys { older, newer }) = self else { return Ok(false) };
        let is_in = |keys: &KeySet| keys.contains(key).map_err(Failure::spool);
        Ok(is_in(older)? || is_in(newer)?)
    }
}

impl Held {
    fn note(&mut self, origin: &Origin<'_>) -> bool {
        let (Some(unplaced), gtid) = (&mut self.unplaced, origin.transaction.gtid) else {
            return true;
        };
        if unplaced.last().is_none_or(|(last, ..)| *last != gtid) {
            unplaced.push((gtid, LogPosition::new(origin.file, origin.position), self.length));
        }
        unplaced.len() < MAX_UNPLACED
    }

    /// Drops the changes that the view shows. The stream must have reached its fence. False means
    /// that some change may or may not be in the view.
    pub fn place(&mut self, Scanned { shown, may_show, fence, .. }: &Scanned) -> bool {
        let Some(unplaced) = self.unplaced.take() else { return true };
        let first_unshown = unplaced.iter().find(|(gtid, ..)| !shown.contains(gtid));
        self.start = first_unshown.map_or(self.length, |&(.., offset)| offset);
        first_unshown.is_none_or(|(gtid, place, _)| {
            place >= fence || may_show.as_ref().is_some_and(|set| !set.contains(gtid))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.start == self.length
    }

    /// The records after the view, for [`Stage::restore`].
    pub fn release(self) -> io::Result<impl BufRead> {
        let mut spool = self.spool.into_inner().map_err(io::IntoInnerError::into_error)?;
        spool.seek(SeekFrom::Start(self.start))?;
        Ok(BufReader::new(spool))
    }
}

//! The second stage of a resync: it sorts the rows that differ by what would repair them.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rowcast_records::decode::Provenance;

use super::segments::Segments;
use super::target::Target;
use super::verdict::{Situation, Tally};
use crate::comparison::{ComparedRow, Difference, Fingerprint};
use crate::failure::Failure;
use crate::io::Io;
use crate::topics::StalePlaces;
use crate::window::KeySet;

/// For how many keyless rows one pass can remember that only some of their copies are missing.
const MAX_PARTLY_MISSING: usize = 100_000;

pub(super) struct Findings {
    pub tally: Tally,
    pub different: WantedRows,
    pub missing: WantedRows,
    pub expired: WantedRows,
    /// How many more copies of a keyless row the topic needs, where it has some.
    pub missing_copies: HashMap<Fingerprint, u64>,
    /// The records of the extra rows that may be deleted.
    pub stale: StalePlaces,
    /// Whether a difference was found that only another pass can repair.
    pub needs_another_pass: bool,
}

/// Rows to publish, and the segments of the table that hold them.
pub(super) struct WantedRows {
    pub keys: KeySet,
    pub segments: BTreeSet<usize>,
}

impl Findings {
    pub fn new(io: &Io) -> Self {
        let wanted = || WantedRows { keys: KeySet::new(io), segments: BTreeSet::new() };
        Self {
            tally: Tally::default(),
            different: wanted(),
            missing: wanted(),
            expired: wanted(),
            missing_copies: HashMap::default(),
            stale: StalePlaces::new(io),
            needs_another_pass: false,
        }
    }

    pub fn add(
        &mut self,
        row: &ComparedRow,
        target: &Target,
        situation: &Situation,
        segments: &Segments,
    ) -> Result<(), Failure> {
        // A keyed table's topic can have keyless records from before its key, which no delete can name.
        if row.identity.is_keyed != situation.is_keyed {
            return Ok(());
        }
        self.tally.unmatched += row.unmatched_deletes;
        let Some(difference) = row.difference() else { return Ok(()) };
        let fingerprint = row.identity.fingerprint;
        // A keyless row was counted exactly, but a keyed row may have been read after its change.
        if situation.is_keyed && target.watch.borrow_mut().has_changed(fingerprint)? {
            return Ok(());
        }
        let wanted = match difference {
            Difference::Extra(count) => return self.add_extra(row, count, target, situation),
            Difference::Withdrawn => return self.add_extra(row, 1, target, situation),
            Difference::Different => {
                self.tally.different += 1;
                &mut self.different
            }
            Difference::Missing(count) => {
                let has_expired =
                    situation.has_lost_start && !(row.has_record && situation.is_keyed);
                *if has_expired { &mut self.tally.expired } else { &mut self.tally.missing } +=
                    count;
                if !situation.may_add() || !self.note_copies(row, count) {
                    return Ok(());
                }
                if has_expired { &mut self.expired } else { &mut self.missing }
            }
        };
        wanted.segments.insert(segments.segment_of(row.chunk));
        wanted.keys.insert(fingerprint)
    }

    /// Says whether this pass can publish the right number of the row's copies.
    fn note_copies(&mut self, row: &ComparedRow, missing: u64) -> bool {
        if missing == row.times_in_table {
            return true;
        }
        let has_room = self.missing_copies.len() < MAX_PARTLY_MISSING;
        self.needs_another_pass |= !has_room;
        has_room && self.missing_copies.insert(row.identity.fingerprint, missing).is_none()
    }

    fn add_extra(
        &mut self,
        row: &ComparedRow,
        count: u64,
        target: &Target,
        situation: &Situation,
    ) -> Result<(), Failure> {
        let record =
            row.live_record().ok_or_else(|| Failure::internal("an extra row has no record"))?;
        let is_proven = record.provenance == Provenance::Own
            || record.provenance == Provenance::Unknown && situation.may_delete_unproven();
        if !is_proven {
            self.tally.unproven += count;
            return Ok(());
        }
        self.tally.extra += count;
        if !situation.is_keyed && !record.is_repeatable {
            self.tally.unrepeatable += count;
        } else if !target.was_read(record.place) {
            self.needs_another_pass |= situation.may_delete();
        } else if situation.may_delete() {
            (0..count).try_for_each(|_| self.stale.add(record.place))?;
        }
        Ok(())
    }
}

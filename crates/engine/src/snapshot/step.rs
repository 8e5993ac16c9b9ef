//! What one step of a table's snapshot or resync comes to.

use crate::halt::Halt;
use crate::mysql::SourceError;
use crate::state::SnapshotState;

pub(super) enum Step {
    Waiting,
    /// The first read has been asked for. The table has about this many rows.
    Began {
        expected_rows: u64,
    },
    /// Something has been done, and no rows were read.
    Worked,
    Advanced {
        rows: usize,
    },
    /// A snapshot has published its last rows. `settles_flag` says that no resync need follow it.
    Done {
        rows: usize,
        settles_flag: bool,
    },
    /// A resync has ended, with this as its last state. The table's new state has been set.
    Resynced(Box<SnapshotState>),
    /// The table has no topic that a resync can work on. Its new state has been set.
    NotResynced,
    Discarded(Discarded),
    Failed(SourceError),
    FilterFailed(SourceError),
    /// A resync cannot read its topic or use its temporary files, for this cause. The stream needs
    /// neither, so it goes on.
    Obstructed(String),
    /// A resync has found the table with a key or a type that would break its readers.
    BreaksReaders(Box<Halt>),
    /// The step has failed half-way, at something that no retry changes by itself.
    Halted(Box<Halt>),
}

/// Why rows that were read cannot be used.
pub(super) enum Discarded {
    /// The table's snapshot has been replaced or restarted, and the scheduler is about to see that.
    Invalidated,
    /// The window could not keep track of the stream's changes.
    WindowLost,
    /// A keyless table changed while its view was opened, so that change may or may not be in the view.
    AmbiguousChange,
}

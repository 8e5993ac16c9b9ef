//! The hard cases that the seeds must reach, since a simulation that avoids them proves little.

use std::collections::BTreeSet;

/// The cases that one run has reached.
pub type Coverage = BTreeSet<Case>;

macro_rules! cases {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Case { $($(#[$doc])* $name,)* }

        impl Case {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

cases! {
    /// A process is killed.
    Crash,
    /// A process is killed after it asked for a commit, and before it heard the answer.
    CrashInCommit,
    /// A process is killed while the checkpoint is in the middle of a source transaction.
    CrashInSplit,
    /// A process is killed while a table has a snapshot to finish.
    CrashInSnapshot,
    /// A process is killed while a table has a resync to finish.
    CrashInResync,
    /// A process is killed while an XA transaction is prepared.
    CrashWithPreparedXa,
    /// A process is killed while an XA transaction with no GTID is prepared.
    CrashWithAnonymousXa,
    /// A checkpoint gives up its places, since every transaction has a GTID.
    MovedToGtids,
    /// A second dump looks ahead for DDL, from a place in the binlog.
    LookedAhead,
    /// DDL follows so soon after the first start that a definition is not certain, and the fix works.
    DefinitionUnknown,
    /// A process that was asked to stop ends.
    GracefulStop,
    /// A process ends because a newer one has taken over.
    Fenced,
    /// A commit takes effect, and its answer is an error.
    CommitAnswerLost,
    /// A commit reaches the broker after its process has died.
    CommitAfterCrash,
    /// The broker aborts a transaction that was open for too long.
    TransactionTimedOut,
    /// Records are produced and then aborted.
    AbortedRecords,
    /// A source transaction is committed in parts.
    SplitTransaction,
    /// A snapshot publishes a row.
    SnapshotRow,
    /// A chunk has a row that was changed before its high watermark, which the window must drop.
    WindowDrop,
    /// A read must wait for a transaction that the stream has passed and the server does not show.
    ReadAwaitsVisibility,
    /// A snapshot goes on from a stored cursor.
    SnapshotResumed,
    /// DDL on a table is logged between a chunk's read and its high watermark.
    DdlDuringChunk,
    /// It cannot be told whether a scan's view shows a change to its keyless table.
    ViewInDoubt,
    /// A keyless table's change is published while that table has a snapshot, or right after.
    KeylessChangeBesideSnapshot,
    /// A keyless table's snapshot starts with `op=t`.
    KeylessSnapshotRepeated,
    /// An XA transaction is prepared when the first checkpoint is stored.
    XaBeforeFirstStart,
    /// The connector halts on a value that cannot be cast, and goes on after the fix.
    HaltedAndFixed,
    /// A table's changes are held, while the checkpoint goes on.
    ChangesHeld,
    /// A table's snapshot or resync is held.
    ReadHeld,
    /// A held table catches up with the stream.
    HeldTableReplayed,
    /// A resync gives up the history of a held table.
    HeldHistoryGivenUp,
    /// A process is killed while a table is held.
    CrashWhileHeld,
    /// DDL changes a table that is held.
    DdlWhileHeld,
    /// A hidden column gets a name that the settings do not hide.
    HiddenColumnRenamed,
    /// A table with a hidden column gets another name.
    HiddenTableRenamed,

    // The kinds of DDL. Each counts only on a table whose topic has rows.
    Truncated,
    PartitionDropped,
    ValuesRewritten,
    NotNullColumnAdded,
    NullableColumnAdded,
    ColumnRenamed,
    ColumnDropped,
    IndexAdded,
    /// An online schema change puts an exact copy in the table's place.
    SwappedAlike,
    SwappedWithDifferences,
    /// A new table gets the name of one that was dropped or renamed.
    CreatedAgain,
    /// DDL changes a table that has a snapshot to finish.
    DdlDuringSnapshot,
    /// DDL changes a keyless table that has a resync to finish.
    KeylessDdlDuringResync,

    /// A resync deletes a key that the table no longer has.
    StaleKeyDeleted,
    MissingRowRepaired,
    DifferentRowRepaired,
    KeylessRowRepaired,
    KeylessRowDeleted,
    /// A resync that nobody asked for gives a keyless topic `op=t` and a whole snapshot.
    KeylessTopicReplaced,
    /// A resync that nobody asked for reads rows, and publishes nothing.
    ResyncFindsNothing,
    /// An audit repairs a table that has no flag.
    AuditRepairs,
    /// A table is read for work that nobody asked for.
    PacedRead,
    /// A table is flagged after its resync has begun to compare it.
    FlagDuringResync,
    /// A keyed table's change is published while that table has a resync.
    ChangeDuringResync,
    KeylessChangeDuringResync,
    /// Records expire while their table has a resync to finish.
    ExpiryDuringResync,
    /// A topic loses its start after a resync has noted that start, and before the resync reads it.
    ExpiryBeforeTopicRead,
    /// A flag's resync publishes an expired row again.
    ExpiredRowRepublished,
    /// At rest, a table that has had a resync lacks expired rows on its topic.
    ExpiredRowsLeftOut,
    /// At rest, a table that has had a resync lacks declined rows on its topic.
    DeclinedRowsLeftOut,
    /// At rest, an archive that has had a resync keeps rows that its table has lost.
    RemovedRowsKept,
    /// At rest, a flag has an obstacle.
    FlagBlocked,
    /// At rest, the topic of a dropped table has rows.
    DroppedTopicLeft,
    /// A resync on request deletes the rows of a dropped table.
    DroppedTopicEmptied,
    /// Resyncs on request remove all the differences that were left at rest.
    ResyncedOnRequest,

    /// A row that a cascade has deleted gets its record.
    CascadeDeleted,
    CascadeUpdated,
    /// A row gets the record of the key that a cascade has given it.
    CascadeMovedKey,
    /// A row gets a record for a cascade that came through another table.
    CascadeChained,
    /// A cascade's record is published while its table has a snapshot or a resync.
    CascadeDuringRead,
    /// A cascade's record is for a row that its topic does not have.
    CascadeOfUnpublishedRow,
    /// A process is killed while its checkpoint owes a cascade.
    CrashWithOwedCascade,
    /// The store loses its indexes.
    IndexFailed,
    /// A process takes over the indexes of an earlier one.
    IndexKept,
    ForeignKeyAdded,
    ForeignKeyDropped,
}

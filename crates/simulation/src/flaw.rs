//! Flaws that the driver can put between the engine and the servers, to show that the oracle
//! catches them. They are the four that the chaos run's auditor must catch too.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// The checkpoint is committed in one Kafka transaction, and its rows in the next.
    CheckpointBeforeRows,
    /// The rows are committed in one Kafka transaction, and their checkpoint in the next.
    CheckpointAfterRows,
    /// A chunk's rows are from before its window opened, so the window cannot protect them.
    ChunkOutsideWindow,
    /// A Kafka transaction ends after each row, wherever in its source transaction that is.
    CommitWithinTransaction,
}

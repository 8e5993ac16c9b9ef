//! Follows each table's resync through the stored states.
//!
//! A table's state is stored right after the records that belong to it. So a record with no source
//! transaction is the work of whatever resync the last state before that record shows.

use std::collections::{BTreeMap, BTreeSet};

use super::held_row::HeldRow;
use super::stored::{Checkpoint, TableStatus, Work};
use super::topic::Starts;
use super::violation::Violation;
use super::violation::ViolationKind::Restarted;
use crate::coverage::Case;
use crate::mysql::server::{Server, TransactionKind};
use crate::mysql::table::Change;
use crate::trace::Trace;

#[derive(Default)]
pub struct Resyncs {
    running: BTreeMap<String, Resync>,
    /// The tables of which a person has asked for every row.
    requested: BTreeSet<String>,
    /// For each table whose rows a resync has found changed, the records that had expired by then.
    /// With them is the transaction at which that resync began.
    owed: BTreeMap<String, (usize, Starts)>,
}

/// It lasts through restarts of the connector.
#[derive(Clone)]
pub struct Resync {
    pub work: Work,
    /// The resync reads no view from before this transaction.
    pub began: usize,
    /// Whether the table has had a flag since the resync began.
    pub is_flagged: bool,
    /// Whether it has found the topic empty or has published `op=t`, and so publishes every row.
    pub has_empty_topic: bool,
    starts: Starts,
    pass: Option<Pass>,
}

/// Only a new session or a person's signal may make a resync compare its topic again.
#[derive(Clone, Copy, PartialEq)]
struct Pass {
    session: SessionId,
    next_signals: [i64; 2],
}

/// A process, and how many sessions it has begun.
pub type SessionId = (usize, usize);

impl Resyncs {
    pub fn of(&self, table: &str) -> Option<&Resync> {
        self.running.get(table)
    }

    pub fn is_requested(&self, table: &str) -> bool {
        self.requested.contains(table)
    }

    /// Takes each stored state of a table. `earlier` is the checkpoint from before its commit.
    pub fn follow(
        &mut self,
        table: &str,
        status: TableStatus,
        earlier: &Checkpoint,
        starts: &Starts,
        trace: &mut Trace,
    ) {
        if status.requests_every_row {
            self.requested.insert(table.into());
        }
        let running = self.running.remove(table);
        if running.as_ref().is_some_and(|it| it.work.is_automatic())
            && status.work.is_none()
            && status.found_nothing
        {
            trace.reach(Case::ResyncFindsNothing);
        }
        let Some(work) = status.work.filter(|work| *work != Work::Snapshot) else { return };
        let mut resync = running.filter(|it| it.work == work).unwrap_or_else(|| Resync {
            work,
            began: earlier.done.last().copied().unwrap_or(0),
            is_flagged: false,
            has_empty_topic: false,
            starts: starts.clone(),
            pass: None,
        });
        resync.has_empty_topic |= status.has_snapshot && !status.is_published;
        resync.is_flagged |= status.is_flagged;
        if resync.pass.is_some() && status.is_flagged && !status.is_served {
            trace.reach(Case::FlagDuringResync);
        }
        self.running.insert(table.into(), resync);
    }

    /// The connector has asked for a table's topic to be read.
    pub fn begin_pass(
        &mut self,
        table: &str,
        session: SessionId,
        checkpoint: &Checkpoint,
    ) -> Result<(), Violation> {
        let pass = Pass {
            session,
            next_signals: [checkpoint.next_signal, checkpoint.next_debezium_signal],
        };
        let resync = self.running.get_mut(table).filter(|it| it.work.is_automatic());
        match resync.is_some_and(|it| it.pass.replace(pass) == Some(pass)) {
            true => {
                Restarted.because(format!("the resync of {table} begins again before it has ended"))
            }
            false => Ok(()),
        }
    }

    pub fn note_replaced_topic(&mut self, table: &str) {
        self.running.get_mut(table).into_iter().for_each(|it| it.has_empty_topic = true);
    }

    /// A flag's resync has found a row with other values, so the expired rows may have changed too.
    pub fn note_changed_rows(&mut self, table: &str) {
        let Resync { began, starts, .. } = &self.running[table];
        self.owed.insert(table.into(), (*began, starts.clone()));
    }

    /// Whether an expired row must be published again. A resync may not see a row that is written
    /// unlogged while it runs.
    pub fn owes(&self, table: &str, row: &HeldRow<'_>, server: &Server) -> bool {
        self.owed.get(table).is_some_and(|(began, starts)| {
            let is_it = |change: &Change| {
                change.table == table && change.rows().any(|it| it.id() == row.image.id)
            };
            let is_written_unlogged = server.transactions[*began..].iter().any(
                |it| matches!(&it.kind, TransactionKind::Unlogged(changes) if changes.iter().any(is_it)),
            );
            starts.has_expired(row.location) && !is_written_unlogged
        })
    }
}

//! Whether a topic equals its table, but for what a resync that nobody asked for must leave alone.

use std::collections::BTreeSet;

use super::Oracle;
use super::stored::TableStatus;
use super::violation::Violation;
use super::violation::ViolationKind::Diverged;
use crate::coverage::Case;
use crate::mysql::server::Server;
use crate::trace::Trace;

/// The ways in which a topic may differ from its table.
#[derive(Clone, Copy, Default)]
pub struct Leeway {
    lacks_declined_rows: bool,
    keeps_removed_rows: bool,
    lacks_expired_rows: bool,
}

impl Oracle {
    /// Call it at rest. The topic must equal its table, or the table's state must say why it does not.
    pub fn check_table(
        &self,
        table: &str,
        server: &Server,
        trace: &mut Trace,
    ) -> Result<(), Violation> {
        let (status, topic) = (self.stored.status(table), &self.topics[table]);
        let exists = server.latest().contains_key(table);
        if exists && status.is_dropped {
            return Diverged.because(format!("{table} exists, and counts as dropped"));
        } else if status.is_blocked {
            trace.reach(Case::FlagBlocked);
            let has_limits =
                self.expected.declines_rows || self.is_archive(table) || !topic.starts.0.is_empty();
            return match has_limits {
                true => Ok(()),
                false => Diverged
                    .because(format!("{table} has a blocked flag, and nothing limits its resync")),
            };
        } else if status.is_flagged {
            return Ok(());
        } else if !exists {
            if !topic.rows(None).is_empty() {
                trace.reach(Case::DroppedTopicLeft);
            }
            return Ok(());
        }
        let leeway = self.leeway(table, status);
        let difference = |leeway| self.difference(table, server.last_logged(), leeway, server);
        if let Some(difference) = difference(leeway) {
            return Diverged.because(format!("{table} is not flagged, but {difference}"));
        }
        for (case, without) in [
            (Case::DeclinedRowsLeftOut, Leeway { lacks_declined_rows: false, ..leeway }),
            (Case::RemovedRowsKept, Leeway { keeps_removed_rows: false, ..leeway }),
            (Case::ExpiredRowsLeftOut, Leeway { lacks_expired_rows: false, ..leeway }),
        ] {
            if status.has_resynced && difference(without).is_some() {
                trace.reach(case);
            }
        }
        Ok(())
    }

    /// What a resync that a person asks for must still repair, if anything.
    pub fn imperfection(&self, table: &str, server: &Server) -> Option<String> {
        match self.stored.status(table).is_flagged {
            true => Some("the table is flagged".into()),
            false => self.difference(table, server.last_logged(), Leeway::default(), server),
        }
    }

    /// Both the settings and the table's state must give a reason for each kind of difference.
    pub(super) fn leeway(&self, table: &str, status: TableStatus) -> Leeway {
        Leeway {
            lacks_declined_rows: self.expected.declines_rows && status.declines_rows,
            keeps_removed_rows: self.is_archive(table) && status.keeps_rows,
            lacks_expired_rows: true,
        }
    }

    pub(super) fn is_archive(&self, table: &str) -> bool {
        self.expected.archives.contains(&table)
    }

    /// How the table's topic differs from the table as it was after a transaction.
    pub(super) fn difference(
        &self,
        name: &str,
        number: usize,
        leeway: Leeway,
        server: &Server,
    ) -> Option<String> {
        let (topic, table) = (&self.topics[name], server.view(number).get(name).map(AsRef::as_ref));
        let (mut published, mut shown) = (BTreeSet::new(), BTreeSet::new());
        for held in topic.rows(table) {
            let (id, version) = (held.image.id, held.image.version);
            let row = table.and_then(|table| table.rows.get(&id));
            let is_true = table
                .zip(row)
                .is_some_and(|(table, row)| held.image.shows(row, table, self.expected.values));
            let has_expired = topic.starts.has_expired(held.location);
            if is_true && !shown.insert(id) {
                return Some(format!("the topic has the row {id}v{version} twice"));
            } else if has_expired
                && row.is_some()
                && !leeway.lacks_declined_rows
                && self.resyncs.owes(name, &held, server)
            {
                return Some(format!(
                    "the expired row {id} is not published again, though rows have changed"
                ));
            } else if has_expired || held.is_withdrawn && row.is_some() {
                continue;
            } else if is_true {
                published.insert(id);
            } else if !leeway.keeps_removed_rows || topic.is_keyed() && row.is_some() {
                return Some(format!("the topic has a row {id}v{version} that the table does not"));
            }
        }
        let may_lack =
            |id| leeway.lacks_declined_rows || leeway.lacks_expired_rows && topic.may_have_lost(id);
        let row = table?
            .rows
            .values()
            .find(|row| !published.contains(&row.id()) && !may_lack(row.id()))?;
        Some(format!("the topic lacks the row {}v{}", row.id(), row.version()))
    }
}

//! The DDL between the stream and the end of the binlog. A second dump reads it, once for a whole backlog.

use std::collections::VecDeque;

use rowcast_casting::sql::SchemaChange;
use rowcast_casting::{Lineage, TableName};
use rowcast_decoder::TransactionId;

use super::store::DefinitionStore;
use crate::binlog::{Skim, Skimmed};
use crate::failure::Failure;
use crate::io::Io;
use crate::mysql::{LogPosition, ServerState, TransactionSet};
use crate::settings::EngineSettings;

/// The most changes that are kept.
const MAX_CHANGES: usize = 50_000;

pub(super) struct LookAhead<'a> {
    io: &'a Io,
    settings: &'a EngineSettings,
    skim: Option<Skim<'a>>,
    /// The transaction that the dump is in.
    transaction: Option<TransactionId>,
    /// Every change from the stream's place up to `end` is in `changes`.
    end: LogPosition,
    changes: VecDeque<ChangeAhead>,
}

pub(super) struct ChangeAhead {
    pub place: LogPosition,
    pub transaction: Option<TransactionId>,
    change: SchemaChange,
}

impl<'a> LookAhead<'a> {
    pub fn new(io: &'a Io, settings: &'a EngineSettings) -> Self {
        let (skim, transaction, end, changes) = Default::default();
        Self { io, settings, skim, transaction, end, changes }
    }

    /// Forgets what is no longer ahead of `place`.
    pub fn pass(&mut self, place: LogPosition) {
        while self.changes.pop_front_if(|it| it.place < place).is_some() {}
        if self.end < place {
            (self.end, self.skim) = (place, None);
        }
    }

    /// Closes the dump, which the server would give up if it stayed unread for long.
    pub fn rest(&mut self) {
        self.skim = None;
    }

    /// Starts at the first transaction that is not `done`, for a reader that knows no place yet.
    pub async fn start_after(
        &mut self,
        server: &ServerState,
        done: &TransactionSet,
    ) -> Result<(), Failure> {
        self.skim = Some(Skim::open(self.io, self.settings, server, done).await?);
        Ok(())
    }

    /// Reads on to `end`, and says whether there was room for all that it found.
    pub async fn extend(
        &mut self,
        end: LogPosition,
        server: &ServerState,
        store: &DefinitionStore,
    ) -> Result<bool, Failure> {
        while self.end < end && self.changes.len() < MAX_CHANGES {
            let Some(skim) = &mut self.skim else {
                self.start_after(server, &TransactionSet::before(self.end)).await?;
                continue;
            };
            match skim.next(end).await? {
                Some((_, Skimmed::Start(id))) => self.transaction = Some(id),
                Some((place, Skimmed::Statement(statement))) => {
                    let ahead =
                        |change| ChangeAhead { place, transaction: self.transaction, change };
                    self.changes.extend(store.changes_of(&statement).into_iter().map(ahead));
                }
                None => {}
            }
            self.end = self.end.max(skim.position());
        }
        Ok(self.end >= end)
    }

    /// What becomes of the table, and the first and the last change that concern it.
    pub fn lineage(&self, name: &TableName) -> (Lineage<'_>, Option<[&ChangeAhead; 2]>) {
        let (mut lineage, mut ends) = (Lineage::new(name.clone()), None::<[&ChangeAhead; 2]>);
        for ahead in self.changes.iter().filter(|it| lineage.follow(&it.change)) {
            ends = Some([ends.map_or(ahead, |[first, _]| first), ahead]);
        }
        (lineage, ends)
    }

    pub fn end(&self) -> LogPosition {
        self.end
    }
}

//! The held tables, each with its own position. They are stored with each checkpoint.
//!
//! Invariant: a held table's change is published exactly if the table's own position covers it,
//! and that position is never ahead of the stream's. See `a_held_table_catches_up_with_every_change`.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;

use super::stream_position::Position;
use crate::failure::Failure;
use crate::halt::{Code, HaltRecord};
use crate::state::json::Unwritable;
use crate::state::{Checkpoint, Hold, Signal, StateWriter, StoredDefinition};

#[derive(Default)]
pub(crate) struct Holds {
    all: BTreeMap<TableName, Hold<Position>>,
    unsaved: BTreeSet<TableName>,
}

impl Holds {
    pub fn of(stored: &BTreeMap<TableName, Hold>) -> Result<Self, Failure> {
        let mut holds = Self::default();
        for (name, hold) in stored {
            let position = hold.checkpoint.clone().map(Position::of).transpose()?;
            holds.all.insert(name.clone(), hold.with_checkpoint(position));
        }
        Ok(holds)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn get(&self, name: &TableName) -> Option<&Hold<Position>> {
        self.all.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&TableName, &Hold<Position>)> {
        self.all.iter()
    }

    /// The tables whose changes the stream leaves out.
    pub fn stopped_tables(&self) -> BTreeSet<TableName> {
        self.iter().filter(|(_, hold)| hold.stops_changes()).map(|(name, _)| name.clone()).collect()
    }

    pub fn edit(&mut self, name: &TableName) -> Option<&mut Hold<Position>> {
        if self.all.contains_key(name) && !self.unsaved.contains(name) {
            self.unsaved.insert(name.clone());
        }
        self.all.get_mut(name)
    }

    pub fn position_mut(&mut self, name: &TableName) -> Option<&mut Position> {
        self.edit(name)?.checkpoint.as_mut()
    }

    /// Holds the table's changes from the stream's position on. A table that is held so keeps its own.
    pub fn hold_changes(
        &mut self,
        name: &TableName,
        halt: HaltRecord,
        stream: &Position,
        definition: Option<StoredDefinition>,
        now_micros: u64,
    ) -> Result<(), Failure> {
        if let Some(hold) = self.edit(name).filter(|hold| hold.stops_changes()) {
            hold.halt = halt;
            return Ok(());
        }
        let Checkpoint { gtid_set, places, domains, binlog, splits, file, position, .. } =
            stream.checkpoint();
        let own = Checkpoint {
            gtid_set,
            places,
            domains,
            binlog,
            splits,
            file,
            position,
            ..Checkpoint::default()
        };
        let reached_micros = stream.last().map_or(now_micros, |(_, micros)| micros);
        let checkpoint = Some(Position::of(own)?);
        self.insert(
            name,
            Hold { halt, checkpoint, definition, reached_micros, rows: 0, is_given_up: false },
        );
        Ok(())
    }

    /// Holds the table's snapshot or resync, which has failed after `rows`.
    pub fn hold_read(&mut self, name: &TableName, halt: HaltRecord, rows: u64) {
        let (checkpoint, definition, reached_micros, is_given_up) = Default::default();
        self.insert(name, Hold { halt, checkpoint, definition, reached_micros, rows, is_given_up });
    }

    /// The table's snapshot or resync has read this many rows, or with `None` is over.
    pub fn follow_read(&mut self, name: &TableName, rows: Option<u64>) {
        if self
            .get(name)
            .is_some_and(|it| !it.stops_changes() && rows.is_none_or(|rows| rows > it.rows))
        {
            self.remove(name);
        }
    }

    /// A resync gives up the table's history. So does a snapshot, if it is to refill a deleted topic.
    pub fn follow_signal(&mut self, signal: &Signal) {
        let name = TableName::new(&signal.database, &signal.table);
        if signal.filter.is_none() && signal.migration.is_none() {
            // The new request replaces the read that was held.
            self.follow_read(&name, None);
        }
        if let Some(hold) =
            self.edit(&name).filter(|it| it.stops_changes() && signal.migration.is_none())
        {
            hold.is_given_up |= signal.resync || hold.is_for(Code::TopicMissing);
        }
    }

    /// The table has a new topic, so its snapshot begins anew, and it no longer matters if the old topic is gone.
    pub fn follow_move(&mut self, name: &TableName) {
        self.follow_read(name, None);
        if let Some(hold) = self.edit(name).filter(|it| it.is_for(Code::TopicMissing)) {
            hold.is_given_up = true;
        }
    }

    fn insert(&mut self, name: &TableName, hold: Hold<Position>) {
        self.unsaved.insert(name.clone());
        self.all.insert(name.clone(), hold);
    }

    pub fn remove(&mut self, name: &TableName) {
        self.unsaved.extend(self.all.remove_entry(name).map(|(name, _)| name));
    }

    pub fn retain(&mut self, keeps: impl Fn(&TableName, &Hold<Position>) -> bool) {
        self.unsaved
            .extend(self.all.extract_if(.., |name, hold| !keeps(name, hold)).map(|it| it.0));
    }

    pub fn save(&mut self, states: &mut StateWriter<'_>) -> Result<(), Unwritable> {
        while let Some(name) = self.unsaved.pop_first() {
            let stored = |hold: &Hold<Position>| {
                hold.with_checkpoint(hold.checkpoint.as_ref().map(Position::checkpoint))
            };
            states.hold(&name, self.get(&name).map(stored).as_ref())?;
        }
        Ok(())
    }
}

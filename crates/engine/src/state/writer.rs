//! Buffers state records, so that they are committed with the rows before them.

use rowcast_casting::TableName;
use rowcast_records::buffer::RecordBuffer;
use rowcast_records::topic::TopicIndex;
use serde::Serialize;

use super::checkpoint::{Checkpoint, Reset, SettingsRecord, StoredCheckpoint};
use super::definitions::{StoredDatabase, StoredDefinition};
use super::hold::Hold;
use super::json::{self, Unwritable};
use super::table::TableState;
use super::topic::{TopicState, TopicsBaseline};
use crate::halt::HaltRecord;

/// Each method writes a tombstone for `None`.
pub struct StateWriter<'a> {
    pub buffer: &'a mut RecordBuffer,
    pub offsets_topic: TopicIndex,
}

impl StateWriter<'_> {
    pub fn checkpoint(&mut self, checkpoint: Option<&Checkpoint>) -> Result<(), Unwritable> {
        let stored =
            checkpoint.map(|checkpoint| StoredCheckpoint { checkpoint, counts_records: true });
        self.put(json::CHECKPOINT_KEY, stored.as_ref())
    }

    pub fn table(
        &mut self,
        name: &TableName,
        state: Option<&TableState>,
    ) -> Result<(), Unwritable> {
        self.put(&json::table_key(json::TABLE_KEY_PREFIX, name), state)
    }

    pub fn hold(&mut self, name: &TableName, hold: Option<&Hold>) -> Result<(), Unwritable> {
        self.put(&json::table_key(json::HOLD_KEY_PREFIX, name), hold)
    }

    pub fn settings(&mut self, settings: Option<&SettingsRecord>) -> Result<(), Unwritable> {
        self.put(json::SETTINGS_KEY, settings)
    }

    pub fn definition(
        &mut self,
        name: &TableName,
        definition: Option<&StoredDefinition>,
    ) -> Result<(), Unwritable> {
        self.put(&json::table_key(json::DEFINITION_KEY_PREFIX, name), definition)
    }

    pub fn database(
        &mut self,
        name: &str,
        state: Option<&StoredDatabase>,
    ) -> Result<(), Unwritable> {
        self.put(&format!("{}{name}", json::DATABASE_KEY_PREFIX), state)
    }

    pub fn topic(&mut self, name: &str, state: Option<&TopicState>) -> Result<(), Unwritable> {
        self.put(&format!("{}{name}", json::TOPIC_KEY_PREFIX), state)
    }

    pub fn baseline(&mut self, baseline: Option<&TopicsBaseline>) -> Result<(), Unwritable> {
        self.put(json::BASELINE_KEY, baseline)
    }

    pub fn reset(&mut self, reset: Option<&Reset>) -> Result<(), Unwritable> {
        self.put(json::RESET_KEY, reset)
    }

    pub fn forget_halt(&mut self) -> Result<(), Unwritable> {
        self.put(json::HALT_KEY, None::<&HaltRecord>)
    }

    fn put(&mut self, key: &str, content: Option<&impl Serialize>) -> Result<(), Unwritable> {
        let value = content.map(json::encode).transpose()?;
        self.buffer.push(self.offsets_topic, key.as_bytes(), value.as_deref());
        Ok(())
    }
}

//! Writes a connector's state within its Kafka transactions.

use rowcast_casting::TableName;
use serde::Serialize;

use super::stored::{self, BASELINE, CHECKPOINT, Counted, HALT, RESET};
use super::topic::TOPIC;
use super::{Checkpoint, HaltRecord, Reset, TableState, TopicState, TopicsBaseline};
use crate::{Stage, Topic};

/// Stages state records, to be committed with the rows before them.
pub struct StateWriter(pub(super) Topic);

impl StateWriter {
    pub fn checkpoint(&self, stage: &mut Stage, checkpoint: Option<&Checkpoint>) {
        let counted = checkpoint.map(|checkpoint| Counted { checkpoint, counts_records: true });
        self.put(stage, CHECKPOINT, counted.as_ref());
    }

    pub fn table(&self, stage: &mut Stage, name: &TableName, state: Option<&TableState>) {
        self.put(stage, &stored::table_key(name), state);
    }

    pub fn topic(&self, stage: &mut Stage, name: &str, state: Option<&TopicState>) {
        self.put(stage, &format!("{TOPIC}{name}"), state);
    }

    pub fn baseline(&self, stage: &mut Stage, baseline: Option<&TopicsBaseline>) {
        self.put(stage, BASELINE, baseline);
    }

    pub fn reset(&self, stage: &mut Stage, reset: Option<&Reset>) {
        self.put(stage, RESET, reset);
    }

    pub fn forget_halt(&self, stage: &mut Stage) {
        self.put(stage, HALT, None::<&HaltRecord>);
    }

    fn put(&self, stage: &mut Stage, key: &str, content: Option<&impl Serialize>) {
        stage.push(self.0, key.as_bytes(), content.map(stored::encode).as_deref());
    }
}

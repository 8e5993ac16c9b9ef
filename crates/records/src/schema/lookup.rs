//! Fetches the schemas that records on a topic name by their ids.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use serde_json::Value as Json;

use crate::error::RecordError;
use crate::need::{RegistryAnswer, RegistryRequest, Slot};

/// Asks the registry for each schema once, and keeps the answer.
#[derive(Default)]
pub(crate) struct SchemaLookup {
    asked: HashMap<u32, Slot<RegistryAnswer>>,
    known: HashMap<u32, Json>,
}

impl SchemaLookup {
    /// The schema that has this id, or a need for it.
    pub fn get(&mut self, id: u32) -> Result<&Json, RecordError> {
        let vacant = match self.known.entry(id) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let slot = self.asked.entry(id).or_default();
        let Some(answer) = slot.take() else {
            return Err(RecordError::needs_registry(RegistryRequest::Schema { id }, slot));
        };
        self.asked.remove(&id);
        match answer {
            RegistryAnswer::Schema(schema) => Ok(vacant.insert(schema)),
            _ => Err(RecordError::WRONG_ANSWER),
        }
    }

    /// Frees a schema, for a caller that keeps what it has derived from the schema.
    pub fn forget(&mut self, id: u32) {
        self.known.remove(&id);
    }
}

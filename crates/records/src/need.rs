//! Questions that this crate cannot answer without I/O.
//!
//! A call that lacks an answer fails with `RecordError::Needs`, and leaves the buffer and its other
//! arguments as they were. The caller answers the need and repeats the call. The need shares a slot
//! with the object that raised it, so the answer can be given later and on any thread. A need that
//! is dropped without an answer is raised again. One call may raise several needs, one at a time.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use rowcast_casting::TableName;
use serde_json::Value as Json;

use crate::template::node::Node;
use crate::topic::{Destination, TopicUse};

/// A question that must be answered before a call can succeed.
#[derive(Debug)]
pub enum Need {
    Topic(TopicNeed),
    Registry(RegistryNeed),
}

/// Asks for a topic to be opened, and created if it does not exist.
///
/// A plan asks once for each kind of record, and once more for each value of a column that chooses
/// topics. So it may ask for a topic that is open already.
#[derive(Debug)]
pub struct TopicNeed {
    pub topic: String,
    pub topic_use: TopicUse,
    /// The table whose row is being written, or `None` for a metadata record.
    pub table: Option<TableName>,
    pub(crate) slot: Slot<TopicAnswer>,
}

/// The answer to a [`TopicNeed`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct TopicAnswer {
    pub destination: Destination,
    /// In a dry run no schema is registered, and a schema that has no id gets the id 0.
    pub is_dry_run: bool,
}

/// Asks for one request to the schema registry.
#[derive(Debug)]
pub struct RegistryNeed {
    pub request: RegistryRequest,
    pub(crate) slot: Slot<RegistryAnswer>,
}

/// A request to the schema registry.
#[derive(Clone, Debug, PartialEq)]
pub enum RegistryRequest {
    /// List the subject's versions. All but the newest may come from a cache.
    Versions { subject: String },
    /// Check, without any cache, that the subject still has this version unchanged.
    Confirm { subject: String, version: Version },
    /// Register the schema, which is JSON text, under the subject.
    Register { subject: String, schema: String, normalizes: bool },
    /// List the names of all the subjects.
    Subjects,
    /// Fetch the schema that has this id.
    Schema { id: u32 },
}

/// The answer to the [`RegistryRequest`] of the same name.
#[derive(Clone, Debug, PartialEq)]
pub enum RegistryAnswer {
    /// Oldest first. A subject that does not exist has no versions.
    Versions(Vec<Version>),
    Confirmed(bool),
    /// The schema's id, or `None` if the registry refuses the schema as incompatible.
    Registered(Option<u32>),
    Subjects(BTreeSet<String>),
    /// The schema, with every type that it refers to defined in place.
    Schema(Json),
}

/// One version of a subject in the schema registry.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub number: u32,
    pub id: u32,
    /// A hash of the names of its fields, which rules out most versions without parsing them.
    pub names: u64,
    /// The schema as JSON, with no references to other subjects.
    pub text: String,
}

/// Where an answer waits until the call is repeated. A clone shares the slot.
#[derive(Debug)]
pub(crate) struct Slot<T>(Arc<Mutex<Option<T>>>);

impl TopicNeed {
    /// Stores the destination where the repeated call finds it.
    pub fn answer(self, destination: Destination) {
        self.slot.put(TopicAnswer { destination, is_dry_run: false });
    }

    /// Like [`Self::answer`], but the call then registers no schema.
    pub(crate) fn answer_dry_run(self, destination: Destination) {
        self.slot.put(TopicAnswer { destination, is_dry_run: true });
    }
}

impl RegistryNeed {
    /// Stores the answer where the repeated call finds it.
    pub fn answer(self, answer: RegistryAnswer) {
        self.slot.put(answer);
    }
}

impl Version {
    /// `schema` must have every type that it refers to defined in place.
    pub fn new(number: u32, id: u32, schema: &Json) -> Self {
        // Another producer may have registered a schema that no Connect schema gives. Such a
        // version is never chosen, so its hash does not matter.
        let names = Node::from_avro(schema).as_ref().map_or(0, hash_of_names);
        Self { number, id, names, text: schema.to_string() }
    }
}

/// Schemas that are written alike have the same fields in the same order, and so the same hash.
pub(crate) fn hash_of_names(node: &Node) -> u64 {
    let mut hasher = DefaultHasher::new();
    node.fields().iter().for_each(|(name, field)| (name, hash_of_names(field)).hash(&mut hasher));
    hasher.finish()
}

impl<T> Slot<T> {
    fn put(&self, answer: T) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(answer);
    }

    /// Removes the answer, if one has been given.
    pub fn take(&self) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

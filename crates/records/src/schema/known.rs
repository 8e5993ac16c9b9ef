//! What is stored of a registered schema, so that it can be used again with no request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::need::Version;
use crate::template::node::Node;

/// By subject.
pub type KnownSchemas = BTreeMap<String, KnownSchema>;

/// A schema's id in the registry, and a hash of the schema that the id stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownSchema {
    pub id: u32,
    hash: String,
}

/// Where the registry has a schema, for people to look it up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SchemaVersion {
    pub id: u32,
    pub version: Option<u32>,
}

impl KnownSchema {
    /// `text` is the schema as [`Node::to_avro`] writes it.
    pub(crate) fn new(id: u32, text: &str) -> Self {
        let hash = openssl::sha::sha256(text.as_bytes());
        Self { id, hash: hex::encode(hash.split_at(16).0) }
    }

    /// Whether this is the same schema as `earlier`, under another id.
    pub fn renumbers(&self, earlier: &Self) -> bool {
        self.hash == earlier.hash && self.id != earlier.id
    }

    /// Whether the registry's version is this schema, under this id.
    pub fn is(&self, version: &Version) -> bool {
        let node = serde_json::from_str(&version.text).ok().and_then(|it| Node::from_avro(&it));
        node.is_some_and(|node| *self == Self::new(version.id, &node.to_avro().to_string()))
    }
}

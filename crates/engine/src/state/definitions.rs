//! The stored definitions of tables, and the defaults of their databases.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default)]
pub struct StoredDefinitions {
    pub tables: BTreeMap<TableName, StoredDefinition>,
    pub databases: BTreeMap<String, StoredDatabase>,
}

/// A table's definition at the checkpoint.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredDefinition {
    /// A `CREATE TABLE` with only the columns, their labels and the indexes.
    pub sql: String,
    /// Whether it was worked out from DDL, and the server has not confirmed it since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub derived: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredDatabase {
    pub charset: String,
}

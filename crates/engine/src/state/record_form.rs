//! What the settings made of a table's rows, when its topic was last judged against them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A change to this flags the table, even if the table is never written again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordForm {
    /// The value's converter, and the transforms that reshape the value.
    pub value: String,
    /// How each column is hidden, by its name in lower case. It holds no salt.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub hidden: BTreeMap<String, String>,
}

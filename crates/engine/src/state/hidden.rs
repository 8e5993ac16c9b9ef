//! What is hidden of a table. It is stored because the settings hide by name, and names change.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Columns are named in lower case, since MySQL ignores their letter case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hidden {
    /// Why the whole table is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<Hiding>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub columns: BTreeMap<String, Hiding>,
    /// The tables, as `db.table`, whose rows or definition it has taken since its columns were last seen.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub former_tables: BTreeSet<String>,
    /// The names that each column has had since then.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub former_columns: BTreeMap<String, BTreeSet<String>>,
    /// All of the table's columns at the stream's position. It is empty if they are not known.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub seen: BTreeSet<String>,
}

/// How a table or a column is hidden, and which setting asked for that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hiding {
    pub how: Concealment,
    /// The setting that asked for it, without any salt.
    pub setting: String,
    /// The name that the setting matched, as `db.table` or `db.table.column`.
    pub origin: String,
    /// Whether the column is dropped or renamed. This then only shows that the setting once matched.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gone: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Concealment {
    /// Cut to this many characters.
    Truncated(usize),
    Masked,
    /// An include list does not name it.
    Omitted,
    Excluded,
}

impl Hidden {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Concealment {
    /// The greater this is, the less of a value shows. An omitted column can show in the key, and a
    /// masked one cannot.
    pub fn strength(self) -> usize {
        match self {
            Self::Truncated(most) => (usize::MAX - 3).saturating_sub(most),
            Self::Omitted => usize::MAX - 2,
            Self::Masked => usize::MAX - 1,
            Self::Excluded => usize::MAX,
        }
    }
}

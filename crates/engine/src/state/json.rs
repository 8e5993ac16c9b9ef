//! The keys of the stored records, and the versioned JSON of their values.

use rowcast_casting::TableName;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

const VERSION: u32 = 1;

pub const OWNER_KEY: &str = "owner";
pub const CHECKPOINT_KEY: &str = "checkpoint";
pub const HALT_KEY: &str = "halt";
pub const RESET_KEY: &str = "reset";
pub const SETTINGS_KEY: &str = "settings";
pub const BASELINE_KEY: &str = "topics";
/// Starts the key of a topic's state, and of the note of a topic in the signals topic.
pub const TOPIC_KEY_PREFIX: &str = "topic:";
pub const TABLE_KEY_PREFIX: &str = "table:";
pub const HOLD_KEY_PREFIX: &str = "hold:";
pub const DEFINITION_KEY_PREFIX: &str = "definition:";
pub const DATABASE_KEY_PREFIX: &str = "database:";

/// Why a stored value cannot be read. Each message follows "the record at ...". None quotes the
/// value, which can hold a row's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("is damaged")]
    Damaged,
    #[error("was written by a later release of rowcast. Fix: upgrade")]
    LaterVersion,
    #[error("was not written by rowcast")]
    Foreign,
}

#[derive(Debug, thiserror::Error)]
#[error("a piece of state cannot be written as JSON")]
pub struct Unwritable;

pub fn table_key(prefix: &str, name: &TableName) -> String {
    format!("{prefix}{}", json!([name.database, name.table]))
}

pub fn table_of_key(prefix: &str, key: &str) -> Option<TableName> {
    let (database, table) = serde_json::from_str(key.strip_prefix(prefix)?).ok()?;
    Some(TableName { database, table })
}

pub fn encode(content: &impl Serialize) -> Result<Vec<u8>, Unwritable> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u32,
        #[serde(flatten)]
        content: T,
    }
    serde_json::to_vec(&Versioned { version: VERSION, content }).map_err(|_| Unwritable)
}

/// A tombstone gives `None`.
pub fn decode<T: DeserializeOwned>(value: Option<&[u8]>) -> Result<Option<T>, Unreadable> {
    #[derive(Deserialize)]
    struct Version {
        version: u32,
    }
    let Some(value) = value else { return Ok(None) };
    match serde_json::from_slice(value) {
        Ok(Version { version: VERSION }) => {
            serde_json::from_slice(value).map(Some).map_err(|_| Unreadable::Damaged)
        }
        Ok(_) => Err(Unreadable::LaterVersion),
        Err(_) => Err(Unreadable::Foreign),
    }
}

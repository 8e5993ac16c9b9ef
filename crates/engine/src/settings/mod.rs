//! The typed settings that the engine decides by.
//!
//! Nothing here knows of files or of a setting's text. The `rowcast-settings` crate reads and
//! validates those, and fills in the public fields of these types.

mod columns;
pub mod names;
mod patterns;
mod reloading;
mod row_filter;
mod rules;
mod snapshots;
mod spelling;
#[cfg(test)]
mod testing;
mod tls;
mod unmatched;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use self::columns::{BooleanColumns, Columns, MaskedColumns, TruncatedColumns};
pub use self::patterns::{Budget, Case, Filter, PatternError, Patterns, PatternsBuilder};
pub use self::reloading::Reloading;
pub use self::row_filter::filter_of;
pub use self::rules::Rules;
pub use self::snapshots::{SnapshotMode, SnapshotSettings};
pub use self::tls::{Identity, Tls};
pub use self::unmatched::Unmatched;
use crate::kafka::NewTopics;

/// The default of `state.prefix`.
pub const DEFAULT_STATE_PREFIX: &str = "_rowcast.";

/// How the names of the topics that hold a connector's or a worker's state end.
const STATE_TOPIC_ENDINGS: [&str; 5] = [".offsets", ".signals", ".configs", ".statuses", ".slots"];

/// All the settings of one connector that the engine reads.
pub struct EngineSettings {
    pub rules: Arc<Rules>,
    pub snapshots: SnapshotSettings,
    /// Whether the changes that foreign keys make with no row events are published.
    pub follows_cascades: bool,
    /// Whether the indexes of cascades outlive the process.
    pub keeps_indexes: bool,
    /// Whether a fault that lies in one table holds only that table.
    pub holds_tables: bool,
    /// Whether a change that would break a topic's readers moves its table to a new topic.
    pub moves_tables: bool,
    pub fixes: FixSettings,
    /// A checksum of the settings that decide the form of keys and fields.
    pub form_checksum: u32,
    pub new_topics: NewTopics,
    /// How long the broker lets a Kafka transaction stay open.
    pub transaction_timeout: Duration,
    /// The most bytes in one of the producer's batches, if the user has set that.
    pub batch_bytes: Option<usize>,
    /// How often a heartbeat record is published. Zero turns heartbeat records off.
    pub heartbeat_interval: Duration,
    /// SQL that runs on MySQL with each heartbeat record.
    pub heartbeat_query: Option<String>,
    /// How often an idle MySQL server sends a heartbeat event on the binlog connection.
    pub dump_heartbeat_interval: Duration,
    /// Whether rows of Debezium's signal table are taken as signals.
    pub reads_signal_table: bool,
    /// Debezium's signal topic, if signals are read from Kafka.
    pub debezium_signal_topic: Option<String>,
    /// The MySQL server as messages name it.
    pub mysql_address: String,
    /// The topic that holds this connector's checkpoint and the states of its tables.
    pub offsets_topic: String,
    /// The topic on which rowcast's own commands send signals to this connector.
    pub signals_topic: String,
    /// The start of the names of the topics that hold state.
    pub state_prefix: String,
}

/// What the fix of a halt must know to be pasted as it is.
#[derive(Default)]
pub struct FixSettings {
    /// The arguments that name this connector to rowcast's commands.
    pub connector_arguments: String,
    /// The start of a command that changes a topic's settings.
    pub kafka_configs: String,
    /// The URL of one of the registry's nodes, without any login.
    pub registry_url: Option<String>,
    /// Another id than the one under which the connector is a replica now.
    pub spare_server_id: u32,
    /// The present text of each list that a fix may add to, by the setting's name.
    pub lists: BTreeMap<&'static str, String>,
}

impl FixSettings {
    /// The command that gives a topic these settings.
    pub fn alter_topic(&self, topic: &str, settings: &str) -> String {
        format!("{} --alter --topic {topic} --add-config {settings}", self.kafka_configs)
    }
}

impl EngineSettings {
    /// Whether any connector or worker may keep its state in the topic.
    pub fn is_state_topic(&self, topic: &str) -> bool {
        let format = &self.rules.format;
        let table_prefix = format!("{}{}", format.topic_prefix, format.topic_delimiter);
        // A team's ACLs may force both prefixes to be the same, and a table may be named `statuses`.
        let is_table_topic =
            topic.starts_with(&table_prefix) && table_prefix.len() >= self.state_prefix.len();
        let has_state_prefix = topic.starts_with(DEFAULT_STATE_PREFIX)
            || topic.starts_with(&self.state_prefix) && !is_table_topic;
        has_state_prefix && STATE_TOPIC_ENDINGS.iter().any(|ending| topic.ends_with(ending))
            || topic == self.offsets_topic
            || topic == self.signals_topic
    }
}

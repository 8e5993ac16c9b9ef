//! Settings for the engine's unit tests.

use std::sync::Arc;
use std::time::Duration;

use rowcast_records::format::{Converter, Format, Release};
use rowcast_records::schema::{Adjustment, BinaryMode, DecimalMode, InvalidDates, Modes, TimeMode};

use super::{
    Columns, DEFAULT_STATE_PREFIX, EngineSettings, Filter, Patterns, Rules, SnapshotMode,
    SnapshotSettings,
};
use crate::kafka::{NewTopics, TopicSpec};

impl EngineSettings {
    /// rowcast's defaults for a connector named `n` with the topic prefix `p`, but with JSON
    /// converters. Every table outside MySQL's own databases is captured.
    pub fn for_tests() -> Self {
        let default =
            TopicSpec { partitions: -1, replicas: -1, settings: Vec::new(), tuning: Vec::new() };
        Self {
            rules: Arc::new(rules()),
            snapshots: snapshots(),
            follows_cascades: true,
            keeps_indexes: false,
            holds_tables: false,
            moves_tables: false,
            fixes: Default::default(),
            form_checksum: 0,
            new_topics: NewTopics { default, groups: Vec::new(), are_plain: false },
            transaction_timeout: Duration::from_secs(60),
            batch_bytes: None,
            heartbeat_interval: Duration::ZERO,
            heartbeat_query: None,
            dump_heartbeat_interval: Duration::from_secs(1),
            reads_signal_table: true,
            debezium_signal_topic: None,
            mysql_address: "mysql:3306".into(),
            offsets_topic: format!("{DEFAULT_STATE_PREFIX}n.offsets"),
            signals_topic: format!("{DEFAULT_STATE_PREFIX}n.signals"),
            state_prefix: DEFAULT_STATE_PREFIX.into(),
        }
    }

    /// Lets a test adjust the rules, before anything shares them.
    pub fn rules_mut(&mut self) -> &mut Rules {
        Arc::get_mut(&mut self.rules).unwrap()
    }

    /// Lets a test adjust the records' format, before anything shares it.
    pub fn format_mut(&mut self) -> &mut Format {
        Arc::get_mut(&mut self.rules_mut().format).unwrap()
    }
}

fn rules() -> Rules {
    Rules {
        format: Arc::new(format()),
        columns: columns(),
        sources: Filter::default(),
        accepts_server_filters: false,
        includes_query: false,
        databases: Filter::default(),
        tables: Filter::default(),
        table_include_text: String::new(),
        released: Patterns::default(),
        allows_unmatched: false,
        ignores_built_in: true,
        ignores_shadow_tables: true,
        ignored_statements: Patterns::default(),
        accepted_keys: Patterns::default(),
        signal_table: None,
        limits_ddl_to_tables: false,
        limits_ddl_to_databases: true,
    }
}

fn columns() -> Columns {
    Columns {
        filter: Filter::default(),
        invalid_dates: InvalidDates::Fail,
        invalid_date_columns: Patterns::default(),
        string_date_columns: Patterns::default(),
        as_bytes: Patterns::default(),
        as_string: Patterns::default(),
        accepted_changes: Patterns::default(),
        keys: Vec::new(),
        masks: Vec::new(),
        truncations: Vec::new(),
        propagated_columns: Patterns::default(),
        propagated_types: Patterns::default(),
        booleans: Vec::new(),
    }
}

fn format() -> Format {
    let json = Converter::Json { has_schemas: true, has_numeric_decimals: false };
    Format {
        topic_prefix: "p".into(),
        topic_delimiter: ".".into(),
        topic_names: Adjustment::Avro,
        schema_names: Adjustment::Avro,
        field_names: Adjustment::Avro,
        modes: Modes {
            decimal: DecimalMode::Precise,
            time: TimeMode::Avro,
            unsigned_bigint_as_long: false,
            binary: BinaryMode::Bytes,
            is_debezium: false,
        },
        release: Release::DEFAULT,
        connector: "mysql",
        tombstones: true,
        skipped_operations: "t".into(),
        skips_unchanged: false,
        metadata_topics: Vec::new(),
        context_headers: Vec::new(),
        transforms: Vec::new(),
        key: json.clone(),
        value: json,
        fills_defaults: true,
    }
}

fn snapshots() -> SnapshotSettings {
    SnapshotSettings {
        mode: SnapshotMode::Initial,
        streams: true,
        heals_purges: false,
        threads: 2,
        rows_per_second: None,
        chunk_rows: 8192,
        chunk_bytes: 2 << 20,
        lock_timeout: Some(Duration::from_secs(2)),
        longest_hold: Duration::from_secs(2),
        resyncs_automatically: true,
        audit_interval: None,
        archives: Patterns::default(),
        tables: Patterns::default(),
        first_filters: Default::default(),
    }
}

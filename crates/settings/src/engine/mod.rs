//! Builds the engine's typed settings from checked values.
//!
//! A function here that returns `None` has added a problem to the values, which says why.

mod apicurio;
mod columns;
mod field_transforms;
pub mod format;
mod rules;
mod snapshots;
mod topics;
mod transforms;

use std::collections::BTreeSet;
use std::sync::Arc;

use rowcast_engine::settings::{EngineSettings, FixSettings};
use rowcast_records::format::Format;
use rowcast_sink::kafka::KafkaSettings;
use rowcast_sink::registry::Registry;
use rowcast_sink::state::Store;
use rowcast_source::Endpoint;

use crate::declarations::connector::*;
use crate::layers::Entry;
use crate::values::Values;

/// With no JVM, nothing can be sent by JMX, so that channel is accepted and ignored.
const SIGNAL_CHANNEL_NAMES: [&str; 3] = ["source", "kafka", "jmx"];

pub fn read(
    values: &mut Values,
    format: Format,
    mysql: &Endpoint,
    store: &Store,
    state_prefix: &str,
    fixes: FixSettings,
) -> Option<EngineSettings> {
    let new_topics = topics::read(values, format.modes.is_debezium);
    let snapshots = snapshots::read(values, &format)?;
    let rules = Arc::new(rules::read(values, format)?);
    let channels = signal_channels(values);
    Some(EngineSettings {
        follows_cascades: values.is_on(CASCADES),
        keeps_indexes: !values.text(CASCADE_INDEX_DIR).is_empty(),
        holds_tables: match values.has(HALT_SCOPE) {
            true => values.is(HALT_SCOPE, "table"),
            false => values.is(ERRORS_TOLERANCE, "all"),
        },
        moves_tables: values.is(BREAKING_CHANGES, "new_topic"),
        fixes,
        form_checksum: values.form_checksum,
        rules,
        snapshots,
        new_topics,
        transaction_timeout: values.duration(TRANSACTION_TIMEOUT),
        batch_bytes: values.has(BATCH_SIZE).then(|| values.number(BATCH_SIZE)),
        heartbeat_interval: values.duration(HEARTBEAT_INTERVAL),
        heartbeat_query: values.given(HEARTBEAT_QUERY).map(String::from),
        dump_heartbeat_interval: mysql.heartbeat_interval,
        reads_signal_table: channels.contains(&"source"),
        debezium_signal_topic: channels.contains(&"kafka").then(|| debezium_signal_topic(values)),
        mysql_address: mysql.to_string(),
        offsets_topic: store.offsets_topic.clone(),
        signals_topic: store.signals_topic.clone(),
        state_prefix: state_prefix.into(),
    })
}

pub fn fixes(
    values: &Values,
    kafka: &KafkaSettings,
    registry: Option<&Registry>,
    server_id: u32,
) -> FixSettings {
    let lists = [
        INVALID_DATE_COLUMNS,
        INVALID_DATE_STRING_COLUMNS,
        AS_BYTES,
        TABLE_EXCLUDE,
        COLUMN_EXCLUDE,
        ACCEPT_COLUMN_CHANGES,
    ];
    FixSettings {
        connector_arguments: "CONNECTOR".into(),
        kafka_configs: kafka.tool("kafka-configs"),
        registry_url: registry.and_then(Registry::url),
        spare_server_id: crc32fast::hash(format!("{}{server_id}", kafka.client_id).as_bytes())
            | 1 << 31,
        lists: lists.map(|setting| (setting.name, values.text(setting).to_owned())).into(),
    }
}

/// A checksum of the settings that can change the form of a key or a field. Masks cannot, and their
/// names hold salts.
pub fn form_checksum(entries: &[Entry]) -> u32 {
    const STARTS: [&str; 12] = [
        "key.converter.apicurio.",
        "value.converter.apicurio.",
        "transforms",
        "predicates",
        "converters",
        "connector.class",
        "debezium.version",
        "message.key.columns",
        "invalid.date.",
        "column.as.",
        "column.propagate.",
        "datatype.propagate.",
    ];
    const ENDS: [&str; 7] = [
        ".handling.mode",
        ".precision.mode",
        ".adjustment.mode",
        ".converter",
        ".schemas.enable",
        ".decimal.format",
        ".selector",
    ];
    let decides_form = |Entry { key, .. }: &&Entry| {
        STARTS.iter().any(|it| key.starts_with(it)) || ENDS.iter().any(|it| key.ends_with(it))
    };
    let lines = entries.iter().filter(decides_form).map(|it| format!("{}={}\n", it.key, it.value));
    crc32fast::hash(String::from_iter(BTreeSet::from_iter(lines)).as_bytes())
}

fn signal_channels(values: &mut Values) -> Vec<&'static str> {
    let given = values.items(SIGNAL_CHANNELS);
    let is_given = |name: &&str| given.iter().any(|channel| channel.eq_ignore_ascii_case(name));
    let known = Vec::from_iter(SIGNAL_CHANNEL_NAMES.into_iter().filter(is_given));
    if given.len() > known.len() {
        values.problems.push(format!(
            "{} names a channel that rowcast lacks, such as file. It has source, kafka, and `rowcast snapshot`",
            SIGNAL_CHANNELS.name
        ));
    }
    known
}

fn debezium_signal_topic(values: &Values) -> String {
    let default = || format!("{}-signal", values.text(TOPIC_PREFIX));
    values.given(SIGNAL_TOPIC).map_or_else(default, String::from)
}

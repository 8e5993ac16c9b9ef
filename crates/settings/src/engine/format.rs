//! Reads the settings that decide what records look like.

use rowcast_records::format::{AvroOptions, Converter, Format, Release, Side, Subjects};
use rowcast_records::schema::{Adjustment, BinaryMode, DecimalMode, MetadataKind, Modes, TimeMode};

use rowcast_records::framing::Framing;

use super::{apicurio, transforms};
use crate::debezium::{self, Compatibility};
use crate::declarations;
use crate::declarations::connector::*;
use crate::declarations::parts::*;
use crate::values::Values;

pub fn needs_registry(values: &Values) -> bool {
    [KEY_CONVERTER, VALUE_CONVERTER].iter().any(|it| values.class(it) == "AvroConverter")
}

pub fn read(values: &mut Values, compatibility: Compatibility) -> Option<Format> {
    use BinaryMode::{Base64, Base64UrlSafe, Bytes, Hex};
    use TimeMode::{Adaptive, Avro, Connect, IsoString, Microseconds, Nanoseconds};
    let Compatibility { is_debezium, named_release } = compatibility;
    let prefix = values.text(TOPIC_PREFIX).to_owned();
    let release = named_release.unwrap_or(Release::DEFAULT);
    let connector = if values.class(CLASS) == "MariaDbConnector" { "mariadb" } else { "mysql" };
    let (key, _) = converter(values, Side::Key, named_release)?;
    let (value, fills_defaults) = converter(values, Side::Value, named_release)?;
    let is_schemaless_json = matches!(value, Converter::Json { has_schemas: false, .. });
    Some(Format {
        topic_delimiter: values.text(TOPIC_DELIMITER).into(),
        topic_names: values.choice(TOPIC_NAMES, [Adjustment::Avro, Adjustment::AvroUnicode])?,
        schema_names: values.adjustment(SCHEMA_NAMES)?,
        field_names: values.adjustment(FIELD_NAMES)?,
        modes: Modes {
            decimal: values.choice(
                DECIMAL_MODE,
                [DecimalMode::Precise, DecimalMode::Double, DecimalMode::String],
            )?,
            time: values.choice(
                TIME_MODE,
                [Avro, Adaptive, Connect, Microseconds, Nanoseconds, IsoString],
            )?,
            unsigned_bigint_as_long: values.is(BIGINT_MODE, "long"),
            binary: values.choice(BINARY_MODE, [Bytes, Base64, Base64UrlSafe, Hex])?,
            is_debezium,
        },
        release,
        connector,
        tombstones: values.is_on(TOMBSTONES),
        skipped_operations: skipped_operations(values),
        skips_unchanged: values.is_on(SKIP_UNCHANGED),
        metadata_topics: metadata_topics(values),
        context_headers: match values.is_on(EXTENDED_HEADERS) {
            true => debezium::context_headers(release, &prefix, connector),
            false => Vec::new(),
        },
        transforms: transforms::read(values, named_release, is_schemaless_json),
        topic_prefix: prefix,
        key,
        value,
        fills_defaults,
    })
}

/// Also says whether Kafka Connect's converter, with these options, would write a field's default
/// in place of a null.
fn converter(
    values: &mut Values,
    side: Side,
    release: Option<Release>,
) -> Option<(Converter, bool)> {
    let (class, subjects) = if side == Side::Key {
        (KEY_CONVERTER, KEY_SUBJECTS)
    } else {
        (VALUE_CONVERTER, VALUE_SUBJECTS)
    };
    let (name, url) = (values.class(class).to_owned(), values.text(REGISTRY_URL).to_owned());
    let is_apicurio = values.is(class, declarations::apicurio::CLASS);
    values.part(&format!("{}.", class.name), |part| {
        Some(match name.as_str() {
            _ if is_apicurio => (Converter::Avro(apicurio::options(part, &url, release)?), true),
            "AvroConverter" => {
                part.claim(AVRO_CONVERTER);
                let strategies = [Subjects::Topic, Subjects::Record, Subjects::TopicAndRecord];
                let options = AvroOptions {
                    subjects: part.choice(subjects, strategies)?,
                    artifacts: None,
                    framing: Framing::FourBytes,
                    registers: part.is_on(AUTO_REGISTER),
                    uses_latest: part.is_on(USE_LATEST),
                    normalizes: part.is_on(NORMALIZE),
                    has_metadata: part.is_on(CONNECT_METADATA),
                    scrubs_names: part.is_on(SCRUB_NAMES),
                };
                (Converter::Avro(options), !part.is_on(IGNORE_DEFAULTS))
            }
            "JsonConverter" => {
                part.claim(JSON_CONVERTER);
                let has_schemas = part.is_on(SCHEMAS_ENABLE);
                let has_numeric_decimals = part.is(DECIMAL_FORMAT, "numeric");
                (Converter::Json { has_schemas, has_numeric_decimals }, part.is_on(REPLACE_NULLS))
            }
            "ByteArrayConverter" => (Converter::ByteArray, false),
            "StringConverter" => {
                part.claim(STRING_CONVERTER);
                (Converter::String, false)
            }
            // The class is missing or refused. A stand-in lets the rest of the file be checked.
            _ => {
                part.discard_unclaimed();
                (Converter::String, false)
            }
        })
    })
}

fn skipped_operations(values: &mut Values) -> String {
    let mut operations = values.items(SKIPPED_OPERATIONS);
    operations.iter_mut().for_each(|operation| operation.make_ascii_lowercase());
    operations.retain(|operation| operation != "none");
    if !operations.iter().all(|operation| ["c", "u", "d", "t"].contains(&operation.as_str())) {
        values
            .problems
            .push(format!("{} must be some of c,u,d,t, or none", SKIPPED_OPERATIONS.name));
    }
    operations.concat()
}

/// Each kind of metadata record that is published, with its topic.
fn metadata_topics(values: &mut Values) -> Vec<(MetadataKind, String)> {
    let has_heartbeats = !values.duration(HEARTBEAT_INTERVAL).is_zero();
    let (prefix, delimiter) = (values.text(TOPIC_PREFIX), values.text(TOPIC_DELIMITER));
    let heartbeats = [values.text(HEARTBEAT_PREFIX), prefix].join(delimiter);
    let heartbeats = values.given(HEARTBEAT_TOPIC).map_or(heartbeats, String::from);
    let transactions = [prefix, values.text(TRANSACTION_TOPIC)].join(delimiter);
    let all = [
        (has_heartbeats, MetadataKind::Heartbeat, heartbeats),
        (values.is_on(TRANSACTION_METADATA), MetadataKind::Begin, transactions.clone()),
        (values.is_on(TRANSACTION_METADATA), MetadataKind::End, transactions),
        (values.is_on(SCHEMA_CHANGES), MetadataKind::SchemaChange, prefix.into()),
    ];
    all.into_iter().filter(|(is_on, ..)| *is_on).map(|(_, kind, topic)| (kind, topic)).collect()
}

//! The settings that decide what records look like.

use rowcast_sink::{
    Adjustment, AvroOptions, BinaryMode, Converter, DecimalMode, Format, Modes, NoticeKind,
    Registry, Release, Side, Subjects, TimeMode,
};

use super::settings::parts::*;
use super::settings::*;
use super::values::Values;
use super::{debezium, transforms};

pub const ADJUSTMENTS: [Adjustment; 3] =
    [Adjustment::None, Adjustment::Avro, Adjustment::AvroUnicode];

pub fn needs_registry(values: &Values) -> bool {
    [KEY_CONVERTER, VALUE_CONVERTER].iter().any(|it| values.class(it) == "AvroConverter")
}

pub fn format(
    values: &mut Values,
    registry: Option<&Registry>,
    (is_debezium, named_release): (bool, Option<Release>),
) -> Option<Format> {
    use BinaryMode::*;
    use TimeMode::*;
    let (prefix, release) =
        (values.text(TOPIC_PREFIX).to_owned(), named_release.unwrap_or(Release::LATEST));
    let [(key, _), (value, fills_defaults)] =
        [Side::Key, Side::Value].map(|side| converter(values, side, registry));
    let takes_any_json = matches!(value, Converter::Json { has_schemas: false, .. });
    Some(Format {
        topic_delimiter: values.text(TOPIC_DELIMITER).into(),
        topic_names: values.choice(TOPIC_NAMES, [Adjustment::Avro, Adjustment::AvroUnicode])?,
        schema_names: values.choice(SCHEMA_NAMES, ADJUSTMENTS)?,
        field_names: values.choice(FIELD_NAMES, ADJUSTMENTS)?,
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
        tombstones: values.is_on(TOMBSTONES),
        skipped_operations: skipped(values),
        skips_unchanged: values.is_on(SKIPS_UNCHANGED),
        notices: notices(values),
        context_headers: match values.is_on(EXTENDED_HEADERS) {
            true => debezium::context_headers(release, &prefix),
            false => Vec::new(),
        },
        transforms: transforms::all(values, named_release, takes_any_json),
        topic_prefix: prefix,
        key,
        value,
        fills_defaults,
    })
}

/// Also says whether Connect's would write a default in place of a null.
fn converter(values: &mut Values, side: Side, registry: Option<&Registry>) -> (Converter, bool) {
    let (class, subjects) = if side == Side::Key {
        (KEY_CONVERTER, KEY_SUBJECTS)
    } else {
        (VALUE_CONVERTER, VALUE_SUBJECTS)
    };
    let name = values.class(class).to_owned();
    values.part(&format!("{}.", class.name), |part| match (name.as_str(), registry) {
        ("AvroConverter", Some(registry)) => {
            part.claim(AVRO);
            let strategies = [Subjects::Topic, Subjects::Record, Subjects::TopicAndRecord];
            let options = AvroOptions {
                registry: registry.clone(),
                subjects: part.choice(subjects, strategies).unwrap_or(Subjects::Topic),
                registers: part.is_on(REGISTERS),
                uses_latest: part.is_on(USES_LATEST),
                normalizes: part.is_on(NORMALIZES),
                has_metadata: part.is_on(METADATA),
                scrubs_names: part.is_on(SCRUBS),
            };
            (Converter::Avro(options), !part.is_on(KEEPS_NULLS))
        }
        ("JsonConverter", _) => {
            part.claim(JSON);
            let (has_schemas, has_numeric_decimals) =
                (part.is_on(HAS_SCHEMAS), part.is(DECIMALS, "numeric"));
            (Converter::Json { has_schemas, has_numeric_decimals }, part.is_on(REPLACES_NULLS))
        }
        ("ByteArrayConverter", _) => (Converter::ByteArray, false),
        ("StringConverter", _) => {
            part.claim(STRING);
            (Converter::String, false)
        }
        _ => {
            part.abandon();
            (Converter::String, false)
        }
    })
}

fn skipped(values: &mut Values) -> String {
    let mut operations = values.items(SKIPPED);
    operations.iter_mut().for_each(|operation| operation.make_ascii_lowercase());
    operations.retain(|operation| operation != "none");
    if !operations.iter().all(|operation| ["c", "u", "d", "t"].contains(&operation.as_str())) {
        values.problems.push(format!("{} must be some of c,u,d,t, or none", SKIPPED.name));
    }
    operations.concat()
}

fn notices(values: &Values) -> Vec<(NoticeKind, String)> {
    let (prefix, delimiter) = (values.text(TOPIC_PREFIX), values.text(TOPIC_DELIMITER));
    let heartbeats = [values.text(HEARTBEAT_PREFIX), prefix].join(delimiter);
    let heartbeats = values.given(HEARTBEAT_TOPIC).map_or(heartbeats, String::from);
    let transactions = [prefix, values.text(TRANSACTION_TOPIC)].join(delimiter);
    let all = [
        (!values.duration(HEARTBEAT_INTERVAL).is_zero(), NoticeKind::Heartbeat, heartbeats),
        (values.is_on(TRANSACTIONS), NoticeKind::Begin, transactions.clone()),
        (values.is_on(TRANSACTIONS), NoticeKind::End, transactions),
        (values.is_on(SCHEMA_CHANGES), NoticeKind::SchemaChange, prefix.into()),
    ];
    all.into_iter().filter(|(is_on, ..)| *is_on).map(|(_, kind, topic)| (kind, topic)).collect()
}

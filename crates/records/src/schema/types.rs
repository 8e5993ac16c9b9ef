//! The Avro type of each column, and the form in which its values are written.

use rowcast_casting::{Column, ColumnMeta};
use rowcast_decoder::Flavor;
use serde_json::{Value as Json, json};

use super::column_rule::ColumnRule;
use crate::format::modes::{BinaryMode, DecimalMode, InvalidDates, TimeMode};
use crate::format::{Format, Release};
use crate::template::avro::logical_type;
use crate::template::builtin::{EXTENDED_GEOMETRY, GEOMETRY, POINT};
use crate::value::form::{Form, Unit};

pub(crate) fn is_date(column: &Column) -> bool {
    use ColumnMeta::*;
    matches!(column.meta, Date | DateTime { .. } | Timestamp { .. })
}

/// The form and the Avro type of a column. Returns `None` for a column type that is not known here.
pub(super) fn of(
    column: &Column,
    labels: &[String],
    Format { modes, release, .. }: &Format,
    rule: &ColumnRule,
    in_key: bool,
) -> Option<(Form, Json)> {
    use ColumnMeta::*;
    let is_mysql_text = rule.invalid_dates == InvalidDates::String;
    let labelled = |name| {
        let mut avro = debezium("string", name);
        let labels: Vec<_> = labels.iter().map(|label| label.replace(',', "\\,")).collect();
        add_parameters(&mut avro, [("allowed".into(), labels.join(","))]);
        (Form::Text, avro)
    };
    Some(match column.meta {
        _ if !column.interpreted => binary(modes.binary),
        Date if is_mysql_text => (Form::MysqlText { digits: 0 }, json!("string")),
        DateTime { digits } | Timestamp { digits } if is_mysql_text => {
            (Form::MysqlText { digits }, json!("string"))
        }
        Integer { bytes: 1 } if rule.as_boolean => (Form::Boolean, json!("boolean")),
        Integer { bytes: 8 } if column.unsigned && !modes.unsigned_bigint_as_long => decimal(20, 0),
        // Every integer key is a long, so that widening its column keeps the key's bytes.
        Integer { .. } | Year if in_key && !modes.is_debezium => (Form::Integer, json!("long")),
        Integer { bytes: 1 }
            if modes.is_debezium && !column.unsigned && *release >= Release(3, 7) =>
        {
            (Form::Integer, json!({"type": "int", "connect.type": "int8"}))
        }
        Integer { bytes }
            if modes.is_debezium && (bytes == 1 || bytes == 2 && !column.unsigned) =>
        {
            (Form::Integer, json!({"type": "int", "connect.type": "int16"}))
        }
        Enum { .. } if modes.is_debezium => labelled("data.Enum"),
        Set { .. } if modes.is_debezium => labelled("data.EnumSet"),
        Integer { bytes } if bytes == 8 || bytes == 4 && column.unsigned => {
            (Form::Integer, json!("long"))
        }
        Integer { .. } => (Form::Integer, json!("int")),
        Year => (Form::Integer, debezium("int", "time.Year")),
        Float => (Form::Float, json!("float")),
        Double => (Form::Double, json!("double")),
        Decimal { precision, scale } => match modes.decimal {
            DecimalMode::Precise => decimal(precision, scale),
            DecimalMode::Double => (Form::Double, json!("double")),
            DecimalMode::String => (Form::DecimalText { scale }, json!("string")),
        },
        Bit { bits: 1 } => (Form::Boolean, json!("boolean")),
        Bit { bits } => (
            Form::Bits { bytes: bits.div_ceil(8) },
            with(
                debezium("bytes", "data.Bits"),
                "connect.parameters",
                json!({"length": bits.to_string()}),
            ),
        ),
        Char { .. } | VarChar { .. } | Blob { .. } | Enum { .. } | Set { .. } => {
            (Form::Text, json!("string"))
        }
        Uuid => (Form::Text, debezium("string", "data.Uuid")),
        Inet4 | Inet6 => (Form::Text, json!("string")),
        // Debezium takes a table's types from `SHOW CREATE TABLE`, where MariaDB's JSON is a LONGTEXT.
        Json { .. } if modes.is_debezium && column.flavor == Flavor::MariaDb => {
            (Form::Text, json!("string"))
        }
        Json { .. } => (Form::Text, debezium("string", "data.Json")),
        Date => date(modes.time),
        Time { .. } => time(modes.time),
        DateTime { digits } => date_time(modes.time, digits),
        Timestamp { digits } => timestamp(modes.time, digits),
        Geometry { .. } if column.is_point => (Form::Point, POINT.clone()?),
        Geometry { .. } if *release >= Release(3, 7) => {
            (Form::ExtendedGeometry, EXTENDED_GEOMETRY.clone()?)
        }
        Geometry { .. } => (Form::Geometry, GEOMETRY.clone()?),
        Vector { .. } => {
            (Form::Vector, with(debezium("array", "data.FloatVector"), "items", json!("float")))
        }
        _ => return None,
    })
}

fn binary(mode: BinaryMode) -> (Form, Json) {
    match mode {
        BinaryMode::Bytes => (Form::Bytes, json!("bytes")),
        BinaryMode::Base64 => (Form::Base64, json!("string")),
        BinaryMode::Base64UrlSafe => (Form::Base64UrlSafe, json!("string")),
        BinaryMode::Hex => (Form::Hex, json!("string")),
    }
}

fn decimal(precision: u8, scale: u8) -> (Form, Json) {
    let avro = json!({
        "type": "bytes",
        "scale": scale,
        "precision": precision,
        "connect.version": 1,
        "connect.parameters": {"scale": scale.to_string(), "connect.decimal.precision": precision.to_string()},
        "connect.name": "org.apache.kafka.connect.data.Decimal",
        "logicalType": "decimal",
    });
    (Form::Decimal { scale }, avro)
}

fn date(mode: TimeMode) -> (Form, Json) {
    match mode {
        TimeMode::Avro | TimeMode::Connect => (Form::Days, logical_type("int", "Date", "date")),
        TimeMode::IsoString => (Form::Iso, debezium("string", "time.IsoDate")),
        _ => (Form::Days, debezium("int", "time.Date")),
    }
}

fn time(mode: TimeMode) -> (Form, Json) {
    match mode {
        TimeMode::Connect => (Form::MillisOfDay, logical_type("int", "Time", "time-millis")),
        TimeMode::Nanoseconds => (Form::Ticks(Unit::Nanos), debezium("long", "time.NanoTime")),
        TimeMode::IsoString => (Form::Iso, debezium("string", "time.IsoTime")),
        _ => (Form::Ticks(Unit::Micros), debezium("long", "time.MicroTime")),
    }
}

fn date_time(mode: TimeMode, digits: u8) -> (Form, Json) {
    let millis = (Form::Ticks(Unit::Millis), debezium("long", "time.Timestamp"));
    let micros = (Form::Ticks(Unit::Micros), debezium("long", "time.MicroTimestamp"));
    let local = |(form, avro), name: &str| (form, with(avro, "logicalType", json!(name)));
    match mode {
        TimeMode::Avro if digits <= 3 => local(millis, "local-timestamp-millis"),
        TimeMode::Avro => local(micros, "local-timestamp-micros"),
        TimeMode::Adaptive if digits <= 3 => millis,
        TimeMode::Adaptive | TimeMode::Microseconds => micros,
        TimeMode::Connect => (millis.0, logical_type("long", "Timestamp", "timestamp-millis")),
        TimeMode::Nanoseconds => (Form::Ticks(Unit::Nanos), debezium("long", "time.NanoTimestamp")),
        TimeMode::IsoString => (Form::Iso, debezium("string", "time.IsoTimestamp")),
    }
}

fn timestamp(mode: TimeMode, digits: u8) -> (Form, Json) {
    match mode {
        TimeMode::Avro if digits <= 3 => {
            (Form::Ticks(Unit::Millis), logical_type("long", "Timestamp", "timestamp-millis"))
        }
        TimeMode::Avro => {
            (Form::Ticks(Unit::Micros), json!({"type": "long", "logicalType": "timestamp-micros"}))
        }
        _ => (Form::Zoned { digits }, debezium("string", "time.ZonedTimestamp")),
    }
}

/// An Avro type with one of Debezium's semantic names.
fn debezium(base: &str, name: &str) -> Json {
    json!({"type": base, "connect.version": 1, "connect.name": format!("io.debezium.{name}")})
}

fn with(mut avro: Json, attribute: &str, value: Json) -> Json {
    if let Some(attributes) = avro.as_object_mut() {
        attributes.insert(attribute.into(), value);
    }
    avro
}

/// Adds to the type's `connect.parameters`.
pub(super) fn add_parameters(avro: &mut Json, added: impl IntoIterator<Item = (String, String)>) {
    let mut parameters =
        avro.get("connect.parameters").and_then(Json::as_object).cloned().unwrap_or_default();
    parameters.extend(added.into_iter().map(|(name, value)| (name, value.into())));
    let annotated = if avro.is_object() { avro.take() } else { json!({"type": avro}) };
    *avro = with(annotated, "connect.parameters", parameters.into());
}

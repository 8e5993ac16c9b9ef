//! The schemas that are the same for every table, from the files in `schemas/`.

use std::sync::LazyLock;

use serde_json::Value as Json;

/// A schema that is compiled into the program. It is `None` if its file is not JSON.
pub(crate) type Builtin = LazyLock<Option<Json>>;

macro_rules! builtin {
    ($file:literal) => {
        LazyLock::new(|| serde_json::from_str(include_str!(concat!("../../schemas/", $file))).ok())
    };
}

pub(crate) static SOURCE: Builtin = builtin!("source.avsc");
pub(crate) static TRANSACTION: Builtin = builtin!("transaction.avsc");
pub(crate) static HEARTBEAT: Builtin = builtin!("heartbeat.avsc");
pub(crate) static TRANSACTION_METADATA: Builtin = builtin!("transaction-metadata.avsc");
pub(crate) static SCHEMA_CHANGE: Builtin = builtin!("schema-change.avsc");
pub(crate) static POINT: Builtin = builtin!("point.avsc");
pub(crate) static GEOMETRY: Builtin = builtin!("geometry.avsc");
/// From Debezium 3.7, a Geometry has a map of extensions, which is null for MySQL's values.
pub(crate) static EXTENDED_GEOMETRY: Builtin = builtin!("geometry-2.avsc");

/// Whether a record with this name in Connect is a Point or a Geometry, which a single value of a column
/// fills.
pub(crate) fn is_spatial(name: &str, record: &Json) -> bool {
    [&POINT, &GEOMETRY, &EXTENDED_GEOMETRY].into_iter().flat_map(|it| it.iter()).any(|avro| {
        avro.get("connect.name").is_some_and(|it| it == name)
            && avro.get("fields") == record.get("fields")
    })
}

/// Whether a Geometry's type has the map of extensions.
pub(crate) fn has_extensions(avro: &Json) -> bool {
    avro.pointer("/fields/2/name").is_some_and(|name| name == "extensions")
}

/// The schema with the names that Debezium's `connector` gives its types. The files have MySQL's.
pub(crate) fn of_connector(schema: &Json, connector: &str) -> Option<Json> {
    let own = format!("io.debezium.connector.{connector}");
    serde_json::from_str(&schema.to_string().replace("io.debezium.connector.mysql", &own)).ok()
}

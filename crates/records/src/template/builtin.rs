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

/// The Point or Geometry schema, if `name` is its name. Both are Avro records that a single value
/// of a column fills.
pub(crate) fn spatial_type(name: &str) -> Option<&'static Json> {
    let mut schemas = POINT.iter().chain(GEOMETRY.iter());
    schemas.find(|avro| avro.get("connect.name").is_some_and(|it| it == name))
}

/// The schema with the names that Debezium's `connector` gives its types. The files have MySQL's.
pub(crate) fn of_connector(schema: &Json, connector: &str) -> Option<Json> {
    let own = format!("io.debezium.connector.{connector}");
    serde_json::from_str(&schema.to_string().replace("io.debezium.connector.mysql", &own)).ok()
}

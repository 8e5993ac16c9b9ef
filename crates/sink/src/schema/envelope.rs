//! The key and envelope schemas around a table's fields: writing them, and reading them back.

use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use super::Field;

/// A fixed schema. The test below shows that each parses.
macro_rules! fixed {
    ($file:literal) => {
        LazyLock::new(|| {
            serde_json::from_str(include_str!(concat!("../../../../schemas/", $file)))
                .unwrap_or_default()
        })
    };
}

static SOURCE: LazyLock<Json> = fixed!("source.avsc");
static TRANSACTION: LazyLock<Json> = fixed!("transaction.avsc");
pub(crate) static POINT: LazyLock<Json> = fixed!("point.avsc");
pub(crate) static GEOMETRY: LazyLock<Json> = fixed!("geometry.avsc");

/// A field of a schema that the registry holds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Registered {
    pub name: String,
    pub avro: Json,
    /// The branch of its union that is null, if it has one.
    pub null_branch: Option<i64>,
}

pub(crate) fn key(namespace: &str, fields: &[Field]) -> Json {
    json!({
        "type": "record",
        "name": "Key",
        "namespace": namespace,
        "fields": declare(fields),
        "connect.name": format!("{namespace}.Key"),
    })
}

pub(crate) fn envelope(namespace: &str, fields: &[Field]) -> Json {
    let row = json!({
        "type": "record",
        "name": "Value",
        "fields": declare(fields),
        "connect.name": format!("{namespace}.Value"),
    });
    json!({
        "type": "record",
        "name": "Envelope",
        "namespace": namespace,
        "fields": [
            optional("before", row),
            optional("after", json!("Value")),
            {"name": "source", "type": *SOURCE},
            optional("transaction", TRANSACTION.clone()),
            {"name": "op", "type": "string"},
            optional("ts_ms", json!("long")),
            optional("ts_us", json!("long")),
            optional("ts_ns", json!("long")),
        ],
        "connect.version": 2,
        "connect.name": format!("{namespace}.Envelope"),
    })
}

fn optional(name: &str, avro: Json) -> Json {
    json!({"name": name, "type": ["null", avro], "default": null})
}

/// Avro defines a record once, and refers to it by name after that.
fn declare(fields: &[Field]) -> Vec<Json> {
    let mut defined = Vec::new();
    let declare = |field: &Field| {
        let avro = match field.avro.get("fields").and(field.avro.get("connect.name")).cloned() {
            Some(name) if defined.contains(&name) => name,
            name => {
                defined.extend(name);
                field.avro.clone()
            }
        };
        match field.nullable {
            true => optional(&field.name, avro),
            false => json!({"name": field.name, "type": avro}),
        }
    };
    fields.iter().map(declare).collect()
}

/// The fields of a key schema, or of the row in an envelope. `None` if it is neither.
pub(crate) fn fields_of(schema: &Json) -> Option<Vec<Registered>> {
    let is_envelope = schema.get("name")? == "Envelope";
    let fields = schema.pointer(if is_envelope { "/fields/0/type/1/fields" } else { "/fields" })?;
    let read = |field: &Json| {
        let (avro, null_branch) = match field.get("type")? {
            Json::Array(branches) => match branches.as_slice() {
                [null, avro] if null == "null" => (avro, Some(0)),
                [avro, null] if null == "null" => (avro, Some(1)),
                _ => return None,
            },
            avro => (avro, None),
        };
        let name = Some(avro.get("connect.name").unwrap_or(avro));
        let spatial = [&*POINT, &*GEOMETRY].into_iter().find(|it| it.get("connect.name") == name);
        let avro = spatial.unwrap_or(avro).clone();
        Some(Registered { name: field.get("name")?.as_str()?.into(), avro, null_branch })
    };
    fields.as_array()?.iter().map(read).collect()
}

/// The Avro type under any annotations.
pub(crate) fn base(avro: &Json) -> &str {
    avro.get("type").unwrap_or(avro).as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fixed_schemas_are_avro() {
        for schema in [&SOURCE, &TRANSACTION, &POINT, &GEOMETRY] {
            assert_eq!(base(schema), "record");
            apache_avro::Schema::parse(Json::clone(schema)).unwrap();
        }
    }
}

//! Connect schemas as the JSON converter writes them into each record.

use serde_json::{Map, Value as Json, json};

use super::avro::base;
use super::node::{Node, Shape};

impl Node {
    /// What stands before a value in a record that holds its schema.
    pub fn json_preamble(&self) -> String {
        format!(r#"{{"schema":{},"payload":"#, self.to_connect())
    }

    pub fn to_connect(&self) -> Json {
        let (kind, attributes) = match &self.shape {
            Shape::Leaf(avro, _) => (leaf_kind(avro), Json::clone(avro)),
            Shape::List(item) => (json!({"type": "array", "items": item.to_connect()}), json!({})),
            Shape::Struct(it) => (
                fields(&it.fields),
                json!({"connect.name": it.name, "connect.version": it.version}),
            ),
        };
        let mut schema: Map<_, _> = kind.as_object().cloned().unwrap_or_default();
        schema.insert("optional".into(), self.null_branch.is_some().into());
        for name in ["name", "version", "doc", "parameters"] {
            let value = attributes.get(format!("connect.{name}")).filter(|it| !it.is_null());
            schema.extend(value.map(|value| (name.into(), value.clone())));
        }
        schema.extend(self.default.clone().map(|default| ("default".into(), default)));
        schema.into()
    }
}

fn fields(fields: &[(String, Node)]) -> Json {
    let named = |(name, field): &(String, Node)| {
        let mut schema = field.to_connect();
        schema.as_object_mut().map(|schema| schema.insert("field".into(), json!(name)));
        schema
    };
    json!({"type": "struct", "fields": fields.iter().map(named).collect::<Json>()})
}

fn leaf_kind(avro: &Json) -> Json {
    match (avro.get("connect.type"), base(avro)) {
        (Some(narrow), _) => json!({"type": narrow}),
        (_, "int") => json!({"type": "int32"}),
        (_, "long") => json!({"type": "int64"}),
        (_, "array") => json!({"type": "array", "items": {"type": "float", "optional": false}}),
        (_, "record") => {
            // Under another name it is not taken for a leaf again.
            let parts = json!({"type": "record", "name": "parts", "fields": avro.get("fields")});
            fields(Node::from_avro(&parts).as_ref().map_or(&[], Node::fields))
        }
        (_, other) => json!({"type": other}),
    }
}

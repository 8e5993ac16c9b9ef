//! Writes Connect schemas as the JSON converter puts them into each record.

use serde_json::{Map, Value as Json, json};

use super::avro::{base, is_list_of_names};
use super::node::{Node, Shape};

impl Node {
    /// The text before the payload, in a JSON key or value that includes its schema.
    pub fn json_preamble(&self) -> String {
        format!(r#"{{"schema":{},"payload":"#, self.to_connect())
    }

    pub fn to_connect(&self) -> Json {
        self.connect_attributes().into()
    }

    fn connect_attributes(&self) -> Map<String, Json> {
        let (mut schema, attributes) = match &self.shape {
            Shape::Leaf(avro, _) => (leaf_type(avro), Json::clone(avro)),
            Shape::List(item) => (array_type(item.to_connect()), json!({})),
            Shape::Struct(it) => (
                struct_type(&it.fields),
                json!({"connect.name": it.name, "connect.version": it.version}),
            ),
        };
        schema.insert("optional".into(), self.null_branch.is_some().into());
        for name in ["name", "version", "doc", "parameters"] {
            let value = attributes.get(format!("connect.{name}")).filter(|it| !it.is_null());
            schema.extend(value.map(|value| (name.into(), value.clone())));
        }
        schema.extend(self.default.clone().map(|default| ("default".into(), default)));
        schema
    }
}

fn simple_type(name: impl Into<Json>) -> Map<String, Json> {
    Map::from_iter([("type".into(), name.into())])
}

fn array_type(items: Json) -> Map<String, Json> {
    let mut schema = simple_type("array");
    schema.insert("items".into(), items);
    schema
}

fn struct_type(fields: &[(String, Node)]) -> Map<String, Json> {
    let fields = fields.iter().map(|(name, field)| {
        let mut schema = field.connect_attributes();
        schema.insert("field".into(), json!(name));
        schema
    });
    let mut schema = simple_type("struct");
    schema.insert("fields".into(), fields.collect());
    schema
}

fn leaf_type(avro: &Json) -> Map<String, Json> {
    match (avro.get("connect.type"), base(avro)) {
        (Some(narrow), _) => simple_type(narrow.clone()),
        (_, "int") => simple_type("int32"),
        (_, "long") => simple_type("int64"),
        _ if is_list_of_names(avro) => array_type(json!({"type": "string", "optional": true})),
        (_, "array") => array_type(json!({"type": "float", "optional": false})),
        (_, "map") => {
            let (mut schema, text) =
                (simple_type("map"), json!({"type": "string", "optional": false}));
            schema.extend(["keys", "values"].map(|part| (part.into(), text.clone())));
            schema
        }
        // A leaf record is a Point or a Geometry.
        (_, "record") => struct_type(Node::parts_of(avro).as_ref().map_or(&[], Node::fields)),
        (_, other) => simple_type(other),
    }
}

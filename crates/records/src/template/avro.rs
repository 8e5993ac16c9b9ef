//! Converts Connect schemas to Avro and back, exactly as Confluent's converter does.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::{Map, Value as Json, json};

use super::builtin::is_spatial;
use super::node::{Node, Shape, Struct};
use super::source::Source;

/// The limit on a parsed schema's size. Each reference to a record is expanded, so a small schema
/// could otherwise grow exponentially.
const MAX_NODES: usize = 100_000;

/// The attributes of a type. Their order is part of a schema's text, and so decides its id.
const ATTRIBUTES: [&str; 14] = [
    "type",
    "name",
    "namespace",
    "fields",
    "items",
    "scale",
    "precision",
    "connect.doc",
    "connect.version",
    "connect.parameters",
    "connect.default",
    "connect.name",
    "connect.type",
    "logicalType",
];

/// The name of an Avro type, without its attributes. It is empty for a union.
pub(crate) fn base(avro: &Json) -> &str {
    avro.get("type").unwrap_or(avro).as_str().unwrap_or_default()
}

/// An Avro type with one of Connect's logical names. Confluent's converter refuses a Debezium name
/// on the logical types that Connect has too.
pub(crate) fn logical_type(base: &str, name: &str, logical: &str) -> Json {
    let name = format!("org.apache.kafka.connect.data.{name}");
    json!({"type": base, "connect.version": 1, "connect.name": name, "logicalType": logical})
}

/// Whether the type is that of a list of fields' names, which a single value fills.
pub(crate) fn is_list_of_names(avro: &Json) -> bool {
    avro.get("items") == Some(&json!(["null", "string"]))
}

/// The type with only the wanted attributes, in the order of [`ATTRIBUTES`].
pub(crate) fn with_only(avro: &Json, is_wanted: impl Fn(&str) -> bool) -> Json {
    let kept = ATTRIBUTES.into_iter().filter(|name| is_wanted(name));
    let kept: Map<_, _> =
        kept.filter_map(|name| Some((name.into(), avro.get(name)?.clone()))).collect();
    if kept.len() > 1 { kept.into() } else { json!(base(avro)) }
}

impl Node {
    pub fn to_avro(&self) -> Json {
        self.avro_within("", &mut Vec::new())
    }

    /// `enclosing` is the namespace around the node. `defined` has the records that have been
    /// written so far, since Avro defines a record once and refers to it by name after that.
    fn avro_within(&self, enclosing: &str, defined: &mut Vec<String>) -> Json {
        let avro = match (&self.shape, record_name(self)) {
            (_, Some(name)) if defined.contains(&name) => match name.rsplit_once('.') {
                Some((namespace, short)) if namespace == enclosing => json!(short),
                _ => json!(name),
            },
            (Shape::Leaf(avro, _), name) => {
                defined.extend(name);
                with_only(avro, |_| true)
            }
            (Shape::List(item), _) => {
                json!({"type": "array", "items": item.avro_within(enclosing, defined)})
            }
            (Shape::Struct(record), name) => {
                defined.extend(name);
                record.to_avro(enclosing, defined)
            }
        };
        match self.null_branch {
            None => avro,
            Some(0) => json!(["null", avro]),
            Some(_) => json!([avro, "null"]),
        }
    }

    /// Sets or removes a field's default, which Confluent's converter repeats within the type.
    pub fn set_default(&mut self, default: Option<Json>) {
        if let Shape::Leaf(avro, _) = &mut self.shape {
            let mut attributes = avro.as_object().cloned().unwrap_or_default();
            attributes.entry("type").or_insert_with(|| base(avro).into());
            attributes.extend(default.clone().map(|it| ("connect.default".into(), it)));
            let is_wanted = |name: &str| default.is_some() || name != "connect.default";
            *avro = Arc::new(with_only(&attributes.into(), is_wanted));
        }
        self.default = default;
    }

    /// A struct with the fields of a Point or a Geometry. Under its own name it would be parsed as a leaf
    /// again, so its fields are parsed under another name.
    pub fn parts_of(spatial: &Json) -> Option<Self> {
        Self::from_avro(
            &json!({"type": "record", "name": "parts", "fields": spatial.get("fields")}),
        )
    }

    /// Gives each record the full name that `renamed` makes of its present one.
    pub fn rename_records(&mut self, renamed: &impl Fn(&str) -> String) {
        match &mut self.shape {
            Shape::Struct(record) => {
                record.avro_name = renamed(&record.avro_name);
                record.fields.iter_mut().for_each(|(_, field)| field.rename_records(renamed));
            }
            Shape::List(item) => item.rename_records(renamed),
            Shape::Leaf(..) => {}
        }
    }

    /// Parses an Avro schema into a node whose values are all null. Returns `None` if no Connect
    /// schema would give this Avro schema.
    pub fn from_avro(avro: &Json) -> Option<Self> {
        Parser { defined: HashMap::default(), nodes: 0 }.node(avro, "")
    }
}

fn record_name(node: &Node) -> Option<String> {
    match &node.shape {
        Shape::Struct(record) => Some(record.avro_name.clone()),
        Shape::Leaf(avro, _) if base(avro) == "record" => full_name(avro, ""),
        _ => None,
    }
}

fn full_name(record: &Json, enclosing: &str) -> Option<String> {
    let name = record.get("name")?.as_str()?;
    let namespace = record.get("namespace").and_then(Json::as_str).unwrap_or(enclosing);
    let is_full = name.contains('.') || namespace.is_empty();
    Some(if is_full { name.into() } else { format!("{namespace}.{name}") })
}

impl Struct {
    fn to_avro(&self, enclosing: &str, defined: &mut Vec<String>) -> Json {
        let (namespace, name) = self.avro_name.rsplit_once('.').unwrap_or(("", &self.avro_name));
        let mut declare = |(name, field): &(String, Node)| {
            let avro = field.avro_within(namespace, defined);
            match field.default.clone().or((field.null_branch == Some(0)).then_some(Json::Null)) {
                Some(default) => json!({"name": name, "type": avro, "default": default}),
                None => json!({"name": name, "type": avro}),
            }
        };
        let attributes = [
            ("type", Some(json!("record"))),
            ("name", Some(json!(name))),
            ("namespace", (namespace != enclosing).then(|| json!(namespace))),
            ("fields", Some(self.fields.iter().map(&mut declare).collect())),
            ("connect.version", self.version.map(Json::from)),
            ("connect.name", self.name.clone().map(Json::from)),
        ];
        attributes.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

/// The state of [`Node::from_avro`].
struct Parser {
    /// The records that have been defined, by full name, each with its number of nodes.
    defined: HashMap<String, (Node, usize)>,
    nodes: usize,
}

impl Parser {
    fn node(&mut self, avro: &Json, enclosing: &str) -> Option<Node> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return None;
        }
        let shape = match (avro.as_array().map(Vec::as_slice), base(avro)) {
            (Some([first, second]), _) => {
                let null_branch = [first, second].iter().position(|branch| *branch == "null")?;
                let node = self.node(if null_branch == 0 { second } else { first }, enclosing)?;
                return Some(Node { null_branch: Some(null_branch as u8), ..node });
            }
            (_, "record") => return self.record(avro, enclosing),
            (_, "array") if avro.get("items")? != "float" && !is_list_of_names(avro) => {
                Shape::List(Box::new(self.node(avro.get("items")?, enclosing)?))
            }
            (_, "map") if avro.get("values")? == "string" => {
                Shape::Leaf(Arc::new(avro.clone()), Source::Null)
            }
            (_, "array" | "boolean" | "int" | "long" | "float" | "double" | "bytes" | "string") => {
                Shape::Leaf(Arc::new(avro.clone()), Source::Null)
            }
            (_, name) => {
                let (node, size) =
                    self.defined.get(&full_name(&json!({"name": name}), enclosing)?)?;
                self.nodes += size;
                return Some(node.clone());
            }
        };
        Some(Node { is_null: true, ..Node::new(shape) })
    }

    fn record(&mut self, avro: &Json, enclosing: &str) -> Option<Node> {
        let (avro_name, nodes) = (full_name(avro, enclosing)?, self.nodes);
        let namespace = avro_name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let mut field = |field: &Json| {
            let default = field.get("default").filter(|default| !default.is_null()).cloned();
            let node = Node { default, ..self.node(field.get("type")?, namespace)? };
            Some((field.get("name")?.as_str()?.to_owned(), node))
        };
        let fields =
            avro.get("fields")?.as_array()?.iter().map(&mut field).collect::<Option<_>>()?;
        let record = Struct {
            name: avro.get("connect.name").and_then(Json::as_str).map(String::from),
            version: avro.get("connect.version").and_then(Json::as_u64),
            avro_name: avro_name.clone(),
            fields,
        };
        let shape = match is_spatial(record.name.as_ref().unwrap_or(&avro_name), avro) {
            true => Shape::Leaf(Arc::new(avro.clone()), Source::Null),
            false => Shape::Struct(record),
        };
        let node = Node { is_null: true, ..Node::new(shape) };
        self.defined.insert(avro_name, (node.clone(), self.nodes - nodes));
        Some(node)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_is_written_as_it_was_read() {
        let text = include_str!("../../schemas/example-envelope.avsc");
        let avro: Json = serde_json::from_str(text).unwrap();
        assert_eq!(Node::from_avro(&avro).unwrap().to_avro().to_string(), avro.to_string());
    }

    #[test]
    fn a_schema_that_grows_exponentially_is_not_read() {
        let mut fields =
            vec![json!({"name": "a", "type": {"type": "record", "name": "r0", "fields": []}})];
        for level in 1..64 {
            let twice =
                ["a", "b"].map(|name| json!({"name": name, "type": format!("r{}", level - 1)}));
            let record = json!({"type": "record", "name": format!("r{level}"), "fields": twice});
            fields.push(json!({"name": format!("f{level}"), "type": record}));
        }
        assert!(
            Node::from_avro(&json!({"type": "record", "name": "r", "fields": fields})).is_none()
        );
    }
}

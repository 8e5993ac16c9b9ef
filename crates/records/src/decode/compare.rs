//! Compares a key or a value that is on a topic with what a plan would write in its place.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::json::{member, text_before};
use crate::encode::{Fitted, Plan};
use crate::error::RecordError;
use crate::format::{Converter, Side};
use crate::schema::KeyHint;
use crate::template::node::Node;
use crate::value::avro::split_header;

/// How a key or a value on a topic compares with what a plan would write.
pub enum Verdict {
    Same,
    /// Only the defaults differ. A table map does not show a column's default.
    LacksDefaults,
    /// One line for each difference.
    Differs(Vec<String>),
}

/// Each field's type and default, by the field's path.
type Fields = BTreeMap<String, (String, Option<Json>)>;

impl KeyHint {
    /// Takes the hint from a key that Debezium wrote.
    pub fn of(key: &[u8], converter: &Converter) -> Self {
        match converter {
            Converter::Avro(_) => {
                Self { schema_id: split_header(key).map(|(id, _)| id), ..Self::default() }
            }
            Converter::Json { has_schemas: true, .. } => {
                let fields = embedded_schema(key).as_ref().map(fields).unwrap_or_default();
                let defaults = fields.into_iter().filter_map(|(path, (_, it))| Some((path, it?)));
                Self { defaults: defaults.collect(), ..Self::default() }
            }
            _ => Self::default(),
        }
    }
}

impl Plan {
    /// Compares the schema of `part`, a key or a value from a topic, with that of a new row's
    /// record. It may need to read the registry.
    pub fn compare(&self, side: Side, part: &[u8]) -> Result<Verdict, RecordError> {
        let differs = |line: &str| Ok(Verdict::Differs(vec![line.into()]));
        let Some(Fitted { node, choice }) = self.fitted(side)? else {
            return differs("it would be null");
        };
        let planned = fields(&node.to_connect());
        let on_topic = match self.format().converter(side) {
            Converter::Avro(_) => {
                let Some((id, _)) = split_header(part) else { return differs("it is not Avro") };
                if choice.is_some_and(|choice| choice.id.get() == Some(id)) {
                    return Ok(Verdict::Same);
                }
                let mut schemas = self.compared_schemas.borrow_mut();
                Node::from_avro(schemas.get(id)?).map(|node| node.to_connect())
            }
            Converter::Json { has_schemas: true, .. } => {
                let text = str::from_utf8(part).unwrap_or_default();
                let preamble =
                    member(text, "payload").and_then(|payload| text_before(payload, text));
                if preamble == Some(&node.json_preamble()) {
                    return Ok(Verdict::Same);
                }
                embedded_schema(part)
            }
            Converter::Json { .. } => {
                let Ok(value) = serde_json::from_slice(part) else {
                    return differs("it is not JSON");
                };
                let mut lines = Vec::new();
                type_mismatches(&value, &node.to_connect(), "", &mut lines);
                return Ok(if lines.is_empty() { Verdict::Same } else { Verdict::Differs(lines) });
            }
            Converter::String | Converter::ByteArray => {
                let first = node.fields().first().filter(|_| side == Side::Key);
                return match first
                    .is_none_or(|(name, _)| part.starts_with(format!("Struct{{{name}=").as_bytes()))
                {
                    true => Ok(Verdict::Same),
                    false => differs("it is another converter's, or has other fields"),
                };
            }
        };
        let Some(on_topic) = on_topic.as_ref().map(fields) else {
            return differs("it has no Connect schema");
        };
        let lines = differences(&on_topic, &planned);
        let has_defaults = on_topic
            .iter()
            .any(|(path, (_, it))| planned.get(path).is_some_and(|planned| planned.1 != *it));
        match (lines.is_empty(), has_defaults) {
            (true, true) if side == Side::Value => Ok(Verdict::LacksDefaults),
            (true, _) => differs("its schema has other defaults or attributes, or another order"),
            (false, _) => Ok(Verdict::Differs(lines)),
        }
    }
}

/// The Connect schema that the JSON converter wrote into a key or a value.
fn embedded_schema(part: &[u8]) -> Option<Json> {
    serde_json::from_str(member(str::from_utf8(part).ok()?, "schema")?).ok()
}

/// The name, the path and the schema of each field of a Connect struct.
fn children<'a>(
    schema: &'a Json,
    path: &'a str,
) -> impl Iterator<Item = (&'a str, String, &'a Json)> {
    schema.get("fields").and_then(Json::as_array).into_iter().flatten().filter_map(move |field| {
        let name = field.get("field")?.as_str()?;
        Some((name, if path.is_empty() { name.into() } else { format!("{path}.{name}") }, field))
    })
}

fn fields(schema: &Json) -> Fields {
    fn collect(schema: &Json, path: String, all: &mut Fields) {
        children(schema, &path).for_each(|(_, path, field)| collect(field, path, all));
        let text = |pointer| schema.pointer(pointer).and_then(Json::as_str);
        let optional = (schema.get("optional") == Some(&Json::Bool(true))).then_some("optional");
        let words = [optional, text("/type"), text("/name"), text("/parameters/scale")];
        let words = Vec::from_iter(words.into_iter().flatten()).join(" ");
        all.insert(path, (words, schema.get("default").cloned()));
    }
    let mut all = Fields::new();
    collect(schema, String::new(), &mut all);
    all
}

fn shown(path: &str) -> &str {
    if path.is_empty() { "the whole" } else { path }
}

fn differences(on_topic: &Fields, planned: &Fields) -> Vec<String> {
    let paths = on_topic.keys().chain(planned.keys().filter(|path| !on_topic.contains_key(*path)));
    let line = |path: &String| {
        let [old, new] =
            [on_topic, planned].map(|it| it.get(path).map_or("absent", |(words, _)| words));
        (old != new).then(|| format!("{} is {old}, and would be {new}", shown(path)))
    };
    paths.filter(|path| !path.starts_with("before")).filter_map(line).collect()
}

/// Adds a line for each place where `value`, which is JSON with no schema, does not match `schema`.
fn type_mismatches(value: &Json, schema: &Json, path: &str, lines: &mut Vec<String>) {
    let planned = schema.get("type").and_then(Json::as_str).unwrap_or_default();
    let on_topic = match value {
        Json::Object(members) if planned == "struct" => {
            for (name, path, field) in children(schema, path) {
                match members.get(name) {
                    Some(member) => type_mismatches(member, field, &path, lines),
                    None => lines.push(format!("{path} is absent, and would be added")),
                }
            }
            let lost =
                members.keys().filter(|name| !children(schema, path).any(|(it, ..)| it == *name));
            return lines
                .extend(lost.map(|name| format!("{name} would be absent from {}", shown(path))));
        }
        Json::Bool(_) if planned != "boolean" => "a boolean",
        Json::Number(_) if ["string", "boolean", "struct"].contains(&planned) => "a number",
        Json::String(_) if !["string", "bytes"].contains(&planned) => "a string",
        _ => return,
    };
    lines.push(format!("{} is {on_topic}, and would be {planned}", shown(path)));
}

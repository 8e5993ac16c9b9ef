//! Compares a key or a value that is on a topic with what a plan would write in its place.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::json::{ahead_of, member};
use crate::encode::{Fitted, Plan};
use crate::error::RecordError;
use crate::format::{Converter, Side};
use crate::schema::KeyHint;
use crate::template::node::Node;
use crate::value::avro::split_header;

pub enum Verdict {
    Same,
    /// Only the defaults differ, which a table map does not tell.
    LacksDefaults,
    /// A line for each field.
    Differs(Vec<String>),
}

/// By a field's path, its type and its default.
type Fields = BTreeMap<String, (String, Option<Json>)>;

impl KeyHint {
    /// What a key that Debezium wrote tells of those that are to follow it.
    pub fn of(key: &[u8], converter: &Converter) -> Self {
        match converter {
            Converter::Avro(_) => {
                Self { schema_id: split_header(key).map(|(id, _)| id), ..Self::default() }
            }
            Converter::Json { has_schemas: true, .. } => {
                let fields = own_schema(key).as_ref().map(fields).unwrap_or_default();
                let defaults = fields.into_iter().filter_map(|(path, (_, it))| Some((path, it?)));
                Self { defaults: defaults.collect(), ..Self::default() }
            }
            _ => Self::default(),
        }
    }
}

impl Plan {
    pub fn compare(&self, side: Side, part: &[u8]) -> Result<Verdict, RecordError> {
        let differs = |line: &str| Ok(Verdict::Differs(vec![line.into()]));
        let Some(Fitted { node, choice }) = self.fitted(side)? else {
            return differs("it would be null");
        };
        let ours = fields(&node.to_connect());
        let theirs = match self.format().converter(side) {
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
                let preamble = member(text, "payload").and_then(|payload| ahead_of(payload, text));
                if preamble == Some(&node.json_preamble()) {
                    return Ok(Verdict::Same);
                }
                own_schema(part)
            }
            Converter::Json { .. } => {
                let Ok(value) = serde_json::from_slice(part) else {
                    return differs("it is not JSON");
                };
                let mut lines = Vec::new();
                misfits(&value, &node.to_connect(), "", &mut lines);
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
        let Some(theirs) = theirs.as_ref().map(fields) else {
            return differs("it has no Connect schema");
        };
        let lines = differences(&theirs, &ours);
        let has_defaults =
            theirs.iter().any(|(path, (_, it))| ours.get(path).is_some_and(|ours| ours.1 != *it));
        match (lines.is_empty(), has_defaults) {
            (true, true) if side == Side::Value => Ok(Verdict::LacksDefaults),
            (true, _) => differs("its schema has other defaults or attributes, or another order"),
            (false, _) => Ok(Verdict::Differs(lines)),
        }
    }
}

fn own_schema(part: &[u8]) -> Option<Json> {
    serde_json::from_str(member(str::from_utf8(part).ok()?, "schema")?).ok()
}

/// The struct's fields in a Connect schema, each with its path.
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

fn differences(theirs: &Fields, ours: &Fields) -> Vec<String> {
    let paths = theirs.keys().chain(ours.keys().filter(|path| !theirs.contains_key(*path)));
    let line = |path: &String| {
        let [old, new] = [theirs, ours].map(|it| it.get(path).map_or("absent", |(words, _)| words));
        (old != new).then(|| format!("{} is {old}, and would be {new}", shown(path)))
    };
    paths.filter(|path| !path.starts_with("before")).filter_map(line).collect()
}

/// Where JSON with no schema is not what `schema` would give.
fn misfits(value: &Json, schema: &Json, path: &str, lines: &mut Vec<String>) {
    let ours = schema.get("type").and_then(Json::as_str).unwrap_or_default();
    let theirs = match value {
        Json::Object(members) if ours == "struct" => {
            for (name, path, field) in children(schema, path) {
                match members.get(name) {
                    Some(member) => misfits(member, field, &path, lines),
                    None => lines.push(format!("{path} is absent, and would be added")),
                }
            }
            let lost =
                members.keys().filter(|name| !children(schema, path).any(|(it, ..)| it == *name));
            return lines
                .extend(lost.map(|name| format!("{name} would be absent from {}", shown(path))));
        }
        Json::Bool(_) if ours != "boolean" => "a boolean",
        Json::Number(_) if ["string", "boolean", "struct"].contains(&ours) => "a number",
        Json::String(_) if !["string", "bytes"].contains(&ours) => "a string",
        _ => return,
    };
    lines.push(format!("{} is {theirs}, and would be {ours}", shown(path)));
}

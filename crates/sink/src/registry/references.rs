//! Inlines a schema's references: the types that it names and that other subjects define.

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;

/// `schema` with each type of `referenced` defined where it is first named, as Avro requires.
pub(super) fn inlined<'a>(mut schema: Json, referenced: impl Iterator<Item = &'a Json>) -> Json {
    let mut definitions = HashMap::default();
    referenced.for_each(|referenced| collect(referenced, "", &mut definitions));
    if !definitions.is_empty() {
        Inliner { definitions, defined: HashSet::default() }.visit(&mut schema, "");
    }
    schema
}

/// Each named type by its full name.
type Definitions<'a> = HashMap<String, &'a Json>;

/// The attributes under which a schema or a field has other schemas or fields.
const PARTS: [&str; 4] = ["type", "fields", "items", "values"];

fn qualified(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.into()
    } else {
        format!("{namespace}.{name}")
    }
}

fn namespace_of(full_name: &str) -> &str {
    full_name.rsplit_once('.').map_or("", |(namespace, _)| namespace)
}

/// The full name of the type that `schema` defines, if it defines one.
fn defined_name(schema: &Json, enclosing: &str) -> Option<String> {
    let kind = schema.get("type")?.as_str()?;
    let namespace = schema.get("namespace").and_then(Json::as_str).unwrap_or(enclosing);
    let name = schema.get("name")?.as_str()?;
    ["record", "enum", "fixed"].contains(&kind).then(|| qualified(name, namespace))
}

/// Adds every type that `schema` defines, at any depth.
fn collect<'a>(schema: &'a Json, enclosing: &str, definitions: &mut Definitions<'a>) {
    let name = defined_name(schema, enclosing);
    let namespace = name.as_deref().map_or(enclosing, namespace_of);
    let parts = PARTS.iter().filter_map(|part| schema.get(part));
    for part in parts.chain(schema.as_array().into_iter().flatten()) {
        collect(part, namespace, definitions);
    }
    definitions.extend(name.map(|name| (name, schema)));
}

/// Walks a schema, and replaces the first use of each referenced name by the type's definition.
struct Inliner<'a> {
    definitions: Definitions<'a>,
    /// The types that the schema has defined so far. Avro allows only one definition of each.
    defined: HashSet<String>,
}

impl Inliner<'_> {
    fn visit(&mut self, schema: &mut Json, enclosing: &str) {
        if let Some(name) = schema.as_str().map(|name| qualified(name, enclosing))
            && !self.defined.contains(&name)
            && let Some(&definition) = self.definitions.get(&name)
        {
            *schema = definition.clone();
            // The definition no longer inherits the namespace of the schema that it came from.
            if defined_name(schema, enclosing).as_ref() != Some(&name)
                && let Some(attributes) = schema.as_object_mut()
            {
                attributes.insert("namespace".into(), namespace_of(&name).into());
            }
        }
        let name = defined_name(schema, enclosing);
        if let Some(name) = &name
            && !self.defined.insert(name.clone())
        {
            *schema = name.as_str().into();
            return;
        }
        let namespace = name.as_deref().map_or(enclosing, namespace_of);
        match schema {
            Json::Array(parts) => parts.iter_mut().for_each(|part| self.visit(part, namespace)),
            Json::Object(attributes) => {
                let parts =
                    attributes.iter_mut().filter(|(name, _)| PARTS.contains(&name.as_str()));
                parts.for_each(|(_, part)| self.visit(part, namespace));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_type_is_defined_once_and_in_its_own_namespace() {
        let record = |name: &str, types: &[Json]| {
            let fields =
                (0..).zip(types).map(|(n, it)| json!({"name": format!("f{n}"), "type": it}));
            json!({"type": "record", "name": name, "fields": Vec::from_iter(fields)})
        };
        let inner = record("Inner", &[json!(["null", "Inner"])]);
        let outer = record("b.Outer", std::slice::from_ref(&inner));
        let schema =
            record("a.Top", &[json!("b.Inner"), json!(["null", "b.Outer"]), json!("b.Outer")]);
        let mut placed = inner;
        placed["namespace"] = "b".into();
        let second = json!(["null", record("b.Outer", &[json!("b.Inner")])]);
        let expected = record("a.Top", &[placed, second, json!("b.Outer")]);
        assert_eq!(inlined(schema, [&outer].into_iter()), expected);
    }
}

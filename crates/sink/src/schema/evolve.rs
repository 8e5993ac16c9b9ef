//! Chooses a table's schemas, given the versions that its subjects already have.
//!
//! Invariant: a replay makes the same choice. A version is reused if deriving from it changes
//! nothing, and the oldest such wins, so versions that were registered later cannot alter it.
//! See `a_replay_gets_the_same_schema_ids`.

use serde_json::Value as Json;

use super::envelope::{self, Registered, base};
use super::{Field, Layout};
use crate::record::Form;
use crate::{Registry, SinkError, UnfitKind};

/// A schema's id and its fields.
type Version = (u32, Vec<Registered>);

/// A layout that has been fitted to its subjects' versions.
pub struct Chosen {
    pub layout: Layout,
    /// Whether the key's subject has versions, and none of them fits.
    pub has_new_key: bool,
    /// The id of the key's version that fits.
    pub reused_key_id: Option<u32>,
    /// The columns whose types differ from the latest version's.
    retyped: Vec<String>,
}

/// The ids that the registry gave. Only [`Chosen::register`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SchemaIds {
    pub(crate) key: Option<u32>,
    pub(crate) value: u32,
}

impl SchemaIds {
    pub fn key(self) -> Option<u32> {
        self.key
    }
}

impl Chosen {
    /// Reads the registry, and changes nothing in it.
    pub fn new(layout: Layout, registry: &Registry) -> Result<Self, SinkError> {
        let versions = |part| -> Result<Vec<_>, SinkError> {
            let schemas = registry.versions(&format!("{}-{part}", layout.topic))?;
            Ok(schemas
                .iter()
                .filter_map(|(id, it)| Some((*id, envelope::fields_of(it)?)))
                .collect())
        };
        let keys = if layout.is_keyed() { versions("key")? } else { Vec::new() };
        let values = versions("value")?;
        Self::among(layout, &keys, &values)
    }

    fn among(mut layout: Layout, keys: &[Version], values: &[Version]) -> Result<Self, SinkError> {
        let (reused_key_id, key) = reuse(&layout.key, keys).unzip();
        let has_new_key = key.is_none() && !keys.is_empty();
        layout.key = key.unwrap_or(layout.key);
        let mut retyped = Vec::new();
        if let Some((_, fields)) = reuse(&layout.value, values) {
            layout.value = fields;
        } else if let Some((_, latest)) = values.last() {
            layout.value = derive(&layout.value, latest);
            for field in &layout.value {
                let old = values.iter().rev().find_map(|(_, version)| named(version, field));
                let Some(old) = old.filter(|old| old.avro != field.avro) else { continue };
                if changes_meaning(&old.avro, &field.avro) && !field.accepts_new_meaning {
                    let cause = format!(
                        "its type changes from {} to {}, and a reader with the old schema would get wrong values",
                        describe(&old.avro),
                        describe(&field.avro)
                    );
                    let column = Some(field.column.name.as_str());
                    return Err(UnfitKind::SchemaMeaningChanged.at(&layout.table, column, cause));
                }
                let (old, new) = (describe(&old.avro), describe(&field.avro));
                retyped.push(format!("{} ({old} to {new})", field.column.name));
            }
        }
        Ok(Self { layout, has_new_key, reused_key_id, retyped })
    }

    /// A schema that is already there keeps its id.
    pub fn register(&self, registry: &Registry) -> Result<SchemaIds, SinkError> {
        let register = |part: &str, schema: Json| {
            let subject = format!("{}-{part}", self.layout.topic);
            registry.register(&subject, &schema)?.ok_or_else(|| {
                let mut cause = format!("the registry refuses the new schema of subject {subject}");
                if !self.retyped.is_empty() {
                    cause += &format!("; these columns changed: {}", self.retyped.join(", "));
                }
                UnfitKind::SchemaIncompatible.at(&self.layout.table, None, cause)
            })
        };
        let key = self.layout.key_schema().map(|schema| register("key", schema)).transpose()?;
        Ok(SchemaIds { key, value: register("value", self.layout.value_schema())? })
    }
}

fn named<'a>(version: &'a [Registered], field: &Field) -> Option<&'a Registered> {
    version.iter().find(|old| old.name == field.name)
}

fn reuse(fields: &[Field], versions: &[Version]) -> Option<(u32, Vec<Field>)> {
    let is_same = |(new, old): (&Field, &Registered)| {
        new.name == old.name && new.avro == old.avro && new.nullable.then_some(0) == old.null_branch
    };
    versions.iter().filter(|(_, version)| version.len() == fields.len()).find_map(
        |(id, version)| {
            let derived = derive(fields, version);
            derived.iter().zip(version).all(is_same).then_some((*id, derived))
        },
    )
}

/// A field keeps a type that still holds its values, and stays nullable. A new one is nullable,
/// so that old records can be read with the new schema.
fn derive(fields: &[Field], version: &[Registered]) -> Vec<Field> {
    let derive = |field: &Field| {
        let mut field = field.clone();
        let old = named(version, &field);
        field.nullable |= old.is_none_or(|old| old.null_branch.is_some());
        if let Some(old) = old.filter(|old| is_wider(&old.avro, &field.avro)) {
            field.avro = old.avro.clone();
            if field.form == Form::Float {
                field.form = Form::Double;
            }
        }
        field
    };
    fields.iter().map(derive).collect()
}

fn is_wider(old: &Json, new: &Json) -> bool {
    let number = |avro: &Json, name| avro.get(name).and_then(Json::as_u64);
    match (old.as_str(), new.as_str()) {
        (Some("long"), Some("int")) | (Some("double"), Some("float")) => true,
        _ => {
            number(new, "scale").is_some()
                && number(old, "scale") == number(new, "scale")
                && number(old, "precision") > number(new, "precision")
        }
    }
}

/// Whether Avro would read one as the other, and so pass on a number in another unit or scale.
/// What Avro cannot read at all is left to the registry's own rule.
fn changes_meaning(old: &Json, new: &Json) -> bool {
    let is_number = |avro| matches!(base(avro), "int" | "long" | "float" | "double");
    let is_string = |avro| matches!(base(avro), "bytes" | "string");
    // JSON is text like any other, and a year is a plain number.
    let annotations = |avro: &Json| {
        let is_plain = |name: &&str| name.ends_with(".Json") || name.ends_with(".Year");
        let name = avro.get("connect.name").and_then(Json::as_str).filter(|name| !is_plain(name));
        (name.map(String::from), avro.get("logicalType").cloned(), avro.get("scale").cloned())
    };
    let differs = annotations(old) != annotations(new);
    match (base(old), base(new)) {
        ("long" | "float" | "double", "int") | ("float" | "double", "long") => false,
        _ if is_number(old) && is_number(new) => differs,
        (old_base, new_base) => {
            is_string(old) && is_string(new) && (differs || old_base != new_base)
        }
    }
}

fn describe(avro: &Json) -> String {
    let name = avro.get("logicalType").or(avro.get("connect.name")).and_then(Json::as_str);
    match (avro.get("precision"), avro.get("scale")) {
        (Some(precision), Some(scale)) => format!("decimal({precision},{scale})"),
        _ => name.unwrap_or(base(avro)).into(),
    }
}

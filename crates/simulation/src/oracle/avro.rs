//! Reads Avro's binary encoding into JSON values, sharing no code with the encoder.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};

/// The types that the model's columns and the envelope have.
#[derive(Clone)]
pub enum Schema {
    Null,
    Boolean,
    Number,
    String,
    Union(Vec<Schema>),
    Record(Vec<(String, Schema)>),
}

impl Schema {
    pub fn parse(schema: &Json) -> Result<Self, String> {
        parse(schema, &mut BTreeMap::new())
    }

    /// `None` unless `bytes` are exactly one value of this schema.
    pub fn read(&self, mut bytes: &[u8]) -> Option<Json> {
        self.read_from(&mut bytes).filter(|_| bytes.is_empty())
    }

    fn read_from(&self, bytes: &mut &[u8]) -> Option<Json> {
        Some(match self {
            Self::Null => Json::Null,
            Self::Boolean => (*bytes.split_off_first()? == 1).into(),
            Self::Number => number(bytes)?.into(),
            Self::String => {
                let length = usize::try_from(number(bytes)?).ok()?;
                str::from_utf8(bytes.split_off(..length)?).ok()?.into()
            }
            Self::Union(branches) => {
                branches.get(usize::try_from(number(bytes)?).ok()?)?.read_from(bytes)?
            }
            Self::Record(fields) => {
                let mut record = Map::new();
                for (name, schema) in fields {
                    match schema.read_from(bytes)? {
                        // Readers take a missing field for null, and this saves much time.
                        Json::Null => {}
                        value => drop(record.insert(name.clone(), value)),
                    }
                }
                record.into()
            }
        })
    }
}

/// `named` holds the records that were defined so far, by the last part of their names.
fn parse(schema: &Json, named: &mut BTreeMap<String, Schema>) -> Result<Schema, String> {
    let short = |name: &str| name.rsplit('.').next().unwrap_or(name).to_owned();
    match schema {
        Json::String(name) => match name.as_str() {
            "null" => Ok(Schema::Null),
            "boolean" => Ok(Schema::Boolean),
            "int" | "long" => Ok(Schema::Number),
            "string" => Ok(Schema::String),
            other => named.get(&short(other)).cloned().ok_or(format!("unknown Avro type {other}")),
        },
        Json::Array(branches) => {
            branches.iter().map(|it| parse(it, named)).collect::<Result<_, _>>().map(Schema::Union)
        }
        _ if schema["type"] == "record" => {
            let name = |of: &Json| of["name"].as_str().map(String::from).ok_or("a name is missing");
            let mut fields = Vec::new();
            for field in schema["fields"].as_array().ok_or("a record has no fields")? {
                fields.push((name(field)?, parse(&field["type"], named)?));
            }
            named.insert(short(&name(schema)?), Schema::Record(fields.clone()));
            Ok(Schema::Record(fields))
        }
        Json::Object(_) => parse(&schema["type"], named),
        other => Err(format!("{other} is no Avro type")),
    }
}

/// A zigzag number of seven bits a byte.
fn number(bytes: &mut &[u8]) -> Option<i64> {
    let mut raw = 0u64;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        raw |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some((raw >> 1) as i64 ^ -((raw & 1) as i64));
        }
    }
    None
}

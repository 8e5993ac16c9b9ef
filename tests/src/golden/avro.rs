//! Prints an Avro datum as text that, with the schema, determines every byte of the datum.
//!
//! A general decoder would not do, since it accepts several encodings of one value. This one shows
//! bytes as hex, keeps the blocks of an array apart, and refuses a number that is padded.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

/// The datum in `bytes`, which must hold nothing else.
pub fn to_text(schema: &Value, bytes: &[u8]) -> Result<String> {
    let mut reader = Reader { bytes, named_types: HashMap::new() };
    reader.learn_names(schema);
    let text = reader.datum(schema)?;
    ensure!(reader.bytes.is_empty(), "{} bytes follow the datum", reader.bytes.len());
    Ok(text)
}

struct Reader<'a> {
    bytes: &'a [u8],
    /// The record types, by their names with no namespace.
    named_types: HashMap<&'a str, &'a Value>,
}

fn without_namespace(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, last)| last)
}

impl<'a> Reader<'a> {
    fn learn_names(&mut self, schema: &'a Value) {
        if let (true, Some(name)) = (schema["type"] == "record", schema["name"].as_str()) {
            self.named_types.insert(without_namespace(name), schema);
        }
        match schema {
            Value::Array(items) => items.iter().for_each(|it| self.learn_names(it)),
            Value::Object(members) => members.values().for_each(|it| self.learn_names(it)),
            _ => {}
        }
    }

    fn datum(&mut self, schema: &'a Value) -> Result<String> {
        if let Some(branches) = schema.as_array() {
            let branch = branches.get(usize::try_from(self.long()?)?);
            return self.datum(branch.context("a union has no such branch")?);
        }
        Ok(match schema.as_str().or(schema["type"].as_str()).context("a type with no name")? {
            "null" => "null".into(),
            "boolean" => match self.take(1)? {
                [0] => "false".into(),
                [1] => "true".into(),
                other => bail!("{other:?} is no boolean"),
            },
            "int" | "long" => self.long()?.to_string(),
            "float" => format!("{:?}", f32::from_le_bytes(self.take(4)?.try_into()?)),
            "double" => format!("{:?}", f64::from_le_bytes(self.take(8)?.try_into()?)),
            "bytes" => format!("0x{}", hex::encode(self.with_length()?)),
            "string" => Value::from(str::from_utf8(self.with_length()?)?).to_string(),
            "record" => self.record(schema)?,
            "array" => self.array(&schema["items"])?,
            name => {
                let named = self.named_types.get(without_namespace(name));
                self.record(named.with_context(|| format!("the type {name} is unknown"))?)?
            }
        })
    }

    fn record(&mut self, schema: &'a Value) -> Result<String> {
        let mut fields = Vec::new();
        for field in schema["fields"].as_array().context("a record with no fields")? {
            let name = field["name"].as_str().context("a field with no name")?;
            fields.push(format!("{name}: {}", self.datum(&field["type"])?));
        }
        Ok(format!("{{{}}}", fields.join(", ")))
    }

    fn array(&mut self, item_type: &'a Value) -> Result<String> {
        let mut blocks = Vec::new();
        while let count @ 1.. = u64::try_from(self.long()?)? {
            let items: Result<Vec<_>> = (0..count).map(|_| self.datum(item_type)).collect();
            blocks.push(items?.join(", "));
        }
        Ok(format!("[{}]", blocks.join(" | ")))
    }

    fn long(&mut self) -> Result<i64> {
        let last = self.bytes.iter().position(|byte| byte & 0x80 == 0).context("a cut number")?;
        let bytes = self.take(last + 1)?;
        ensure!(last == 0 || bytes[last] != 0, "a number is padded");
        let zigzag = bytes.iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
        Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    fn with_length(&mut self) -> Result<&'a [u8]> {
        let length = usize::try_from(self.long()?)?;
        self.take(length)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.bytes.split_off(..length).context("the datum is cut short")
    }
}

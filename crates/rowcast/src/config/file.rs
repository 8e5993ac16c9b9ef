//! Reads a connector file into its settings. No message quotes the file, which holds passwords.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use java_properties::PropertiesIter;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::settings::RELEASE;

const MAX_BYTES: u64 = 4 << 20;

/// In the file's order, with repeats.
pub type Pairs = Vec<(String, String)>;

pub fn read(path: &Path) -> Result<Pairs, String> {
    let text = text(path)?;
    let is_json = path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("json"))
        || text.trim_start().starts_with('{');
    let pairs = if is_json { json(&text) } else { properties(&text) };
    pairs.map_err(|cause| format!("{}: {cause}", path.display()))
}

pub fn read_properties(path: &Path) -> Result<Pairs, String> {
    properties(&text(path)?).map_err(|cause| format!("{}: {cause}", path.display()))
}

pub fn bytes(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= MAX_BYTES => Ok(bytes),
        Ok(_) => Err(format!("{}: the file is over the limit of 4 MiB", path.display())),
        Err(error) => Err(format!("{}: {error}", path.display())),
    }
}

pub fn text(path: &Path) -> Result<String, String> {
    match encoding_rs::UTF_8.decode(&bytes(path)?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(format!("{}: the file is not UTF-8 text. Fix: save it as UTF-8", path.display())),
    }
}

fn properties(text: &str) -> Result<Pairs, String> {
    let mut pairs = Vec::new();
    PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
        .read_into(|key, value| pairs.push((key, value)))
        .map_err(|error| {
            format!("line {} has a broken \\u escape", error.line_number().unwrap_or_default())
        })?;
    Ok(pairs)
}

fn json(text: &str) -> Result<Pairs, String> {
    let Members(top) = serde_json::from_str(text).map_err(|error| match error.is_data() {
        true => "the file must hold a JSON object".to_owned(),
        // A syntax error's message has a place and no text.
        false => format!("the file is not valid JSON: {error}"),
    })?;
    let is = |key: &str, name: &str| key.trim().eq_ignore_ascii_case(name);
    let mut pairs = Vec::new();
    for (key, member) in top {
        match member {
            Member::Object(Members(settings)) if is(&key, "config") => {
                for (key, member) in settings {
                    pairs.push(setting(key, member)?);
                }
            }
            _ if is(&key, "config") => return Err("\"config\" must be an object".into()),
            // Connect adds these when it shows a connector.
            _ if is(&key, "tasks") || is(&key, "type") => {}
            member => pairs.push(setting(key, member)?),
        }
    }
    Ok(pairs)
}

fn setting(key: String, member: Member) -> Result<(String, String), String> {
    match member {
        Member::Other(Value::String(text)) => Ok((key, text)),
        Member::Other(Value::Null) => Ok((key, String::new())),
        // A password such as 1.50 would lose its spelling.
        Member::Other(Value::Number(number))
            if number.is_f64() && !key.trim().eq_ignore_ascii_case(RELEASE.name) =>
        {
            Err(format!("{key} is not a whole number. Fix: put it in quotes"))
        }
        Member::Other(plain @ (Value::Number(_) | Value::Bool(_))) => Ok((key, plain.to_string())),
        _ => Err(format!("{key} must be text, a number or a boolean; a list is text with commas")),
    }
}

/// An object with its repeated keys, which a map would drop unseen.
struct Members(Vec<(String, Member)>);

#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Member {
    Object(Members),
    Other(Value),
}

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

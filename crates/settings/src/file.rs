//! Reads a connector file into its settings. No message quotes the file, which holds passwords.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use java_properties::PropertiesIter;
use rowcast_sink::Members;

use super::layers::shown;

const MAX_BYTES: u64 = 4 << 20;

/// In the file's order, with repeats.
pub type Pairs = Vec<(String, String)>;

pub fn read(path: &Path) -> Result<Pairs, String> {
    let text = text(path)?;
    let is_json = path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("json"))
        || text.trim_start().starts_with('{');
    let pairs = if is_json { json(&text) } else { properties(&text).inspect(warn_of_quotes) };
    pairs.map_err(|cause| format!("{}: {cause}", path.display()))
}

fn warn_of_quotes(pairs: &Pairs) {
    let is_quoted = |value: &str| value.len() > 1 && value.starts_with('"') && value.ends_with('"');
    for (key, _) in pairs.iter().filter(|(_, value)| is_quoted(value.trim())) {
        tracing::warn!(
            "{} is in quotes, which a properties file makes part of the value",
            shown(key)
        );
    }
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
    for (key, value) in top {
        if is(&key, "config") {
            let Members(settings) =
                serde_json::from_str(value.get()).map_err(|_| "\"config\" must be an object")?;
            for (key, value) in settings {
                pairs.push(json_setting(key.into(), value.get())?);
            }
        // Connect adds these when it shows a connector.
        } else if !is(&key, "tasks") && !is(&key, "type") {
            pairs.push(json_setting(key.into(), value.get())?);
        }
    }
    Ok(pairs)
}

/// A number keeps its spelling, which a password such as 1.50 needs.
pub fn json_setting(key: String, json: &str) -> Result<(String, String), String> {
    match json.as_bytes().first() {
        Some(b'[' | b'{') => Err(format!(
            "{} must be text, a number or a boolean; a list is text with commas",
            shown(&key)
        )),
        Some(b'"' | b'n') => match serde_json::from_str::<Option<String>>(json) {
            Ok(text) => Ok((key, text.unwrap_or_default())),
            Err(_) => Err(format!("{} has a broken \\u escape", shown(&key))),
        },
        _ => Ok((key, json.into())),
    }
}

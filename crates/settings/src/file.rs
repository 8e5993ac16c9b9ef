//! Parses a connector's or a worker's file into keys and values.
//!
//! No error quotes the file, since the file holds passwords.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use java_properties::PropertiesIter;
use rowcast_engine::failure::Failure;
use rowcast_records::decode::Members;

use crate::salt;

const MAX_BYTES: u64 = 4 << 20;

/// Keys and values in the file's order. A key may be repeated.
pub(crate) type Pairs = Vec<(String, String)>;

/// Why a file cannot be read as settings.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{}: {cause}", path.display())]
    In { path: PathBuf, cause: Box<FileError> },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is over the limit of 4 MiB")]
    TooLarge,
    #[error("the file is not UTF-8 text. Fix: save it as UTF-8")]
    NotUtf8,
    /// The place is a line's number or a setting's name.
    #[error("{place} has a broken \\u escape")]
    BrokenEscape { place: String },
    /// The message of a syntax error has a line and a column, and none of the text.
    #[error("the file is not valid JSON: {0}")]
    JsonSyntax(serde_json::Error),
    #[error("the file must hold a JSON object")]
    NotAnObject,
    #[error("\"config\" must be an object")]
    ConfigNotAnObject,
    #[error("{key} must be text, a number or a boolean; a list is text with commas")]
    NestedValue { key: String },
}

impl FileError {
    fn in_file(self, path: &Path) -> Self {
        Self::In { path: path.into(), cause: Box::new(self) }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::refused(error.to_string())
    }
}

/// Reads a file of JSON or of properties.
pub(crate) fn read(path: &Path) -> Result<Pairs, FileError> {
    let text = read_text(path)?;
    let is_json = path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("json"))
        || text.trim_start().starts_with('{');
    let pairs =
        if is_json { parse_json(&text) } else { parse_properties(&text).inspect(warn_of_quotes) };
    pairs.map_err(|error| error.in_file(path))
}

fn warn_of_quotes(pairs: &Pairs) {
    let is_quoted = |value: &str| value.len() > 1 && value.starts_with('"') && value.ends_with('"');
    for (key, _) in pairs.iter().filter(|(_, value)| is_quoted(value.trim())) {
        tracing::warn!(
            "{} is in quotes, which a properties file makes part of the value",
            salt::redacted(key)
        );
    }
}

pub(crate) fn read_properties(path: &Path) -> Result<Pairs, FileError> {
    parse_properties(&read_text(path)?).map_err(|error| error.in_file(path))
}

pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>, FileError> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= MAX_BYTES => Ok(bytes),
        Ok(_) => Err(FileError::TooLarge.in_file(path)),
        Err(error) => Err(FileError::Io(error).in_file(path)),
    }
}

/// Reads a text file of up to 4 MiB, without its byte order mark.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    match encoding_rs::UTF_8.decode(&read_bytes(path)?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(FileError::NotUtf8.in_file(path)),
    }
}

pub(crate) fn parse_properties(text: &str) -> Result<Pairs, FileError> {
    let mut pairs = Vec::new();
    PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
        .read_into(|key, value| pairs.push((key, value)))
        .map_err(|error| FileError::BrokenEscape {
            place: error.line_number().map_or("a line".into(), |line| format!("line {line}")),
        })?;
    Ok(pairs)
}

/// Takes Kafka Connect's `{"name": ..., "config": {...}}`, or a flat object.
fn parse_json(text: &str) -> Result<Pairs, FileError> {
    let Members(top) = serde_json::from_str(text).map_err(|error| match error.is_data() {
        true => FileError::NotAnObject,
        false => FileError::JsonSyntax(error),
    })?;
    let is = |key: &str, name: &str| key.trim().eq_ignore_ascii_case(name);
    let mut pairs = Vec::new();
    for (key, value) in top {
        if is(&key, "config") {
            let Members(settings) =
                serde_json::from_str(value.get()).map_err(|_| FileError::ConfigNotAnObject)?;
            for (key, value) in settings {
                pairs.push(json_setting(key.into(), value.get())?);
            }
        // Kafka Connect adds `tasks` and `type` when it shows a connector.
        } else if !is(&key, "tasks") && !is(&key, "type") {
            pairs.push(json_setting(key.into(), value.get())?);
        }
    }
    Ok(pairs)
}

/// A setting from the raw JSON of its value. A number keeps its spelling, which a password such as
/// 1.50 needs, and null is the empty value.
pub fn json_setting(key: String, json: &str) -> Result<(String, String), FileError> {
    match json.as_bytes().first() {
        Some(b'[' | b'{') => Err(FileError::NestedValue { key: salt::redacted(&key).into() }),
        Some(b'"' | b'n') => match serde_json::from_str::<Option<String>>(json) {
            Ok(text) => Ok((key, text.unwrap_or_default())),
            Err(_) => Err(FileError::BrokenEscape { place: salt::redacted(&key).into() }),
        },
        _ => Ok((key, json.into())),
    }
}

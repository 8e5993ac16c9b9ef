//! Writes what a connector published as the text of a golden file.
//!
//! The text determines every byte, except for what no second run could repeat:
//!
//! | In the file | Stands for |
//! |---|---|
//! | `<now ms>`, `<now us>`, `<now ns>` | The time at which a change was processed |
//! | `avro #1`, `#1` | An id of the registry's. Schemas are numbered in the order of their first use |
//! | `<version>`, `<run id>` | rowcast's version, and the id of its process |
//! | `<topic id>`, `<binlog>`, `<offset>` | Kafka's id of a topic, the identity of the server's binlog, and how far the signals topic was read |
//! | `<last read>` | After a halt, where the last whole read from the server ended. Only the GTID set is a position |

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use fancy_regex::{Captures, Regex};
use serde_json::Value;
use serde_json::value::RawValue;

use super::avro;

/// How long after [`Output::started`] a time still counts as a time of processing.
const LONGEST_RUN: Duration = Duration::from_secs(86_400);
const SCHEMA_LINE_WIDTH: usize = 100;

/// One committed Kafka record.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    /// In milliseconds since 1970.
    pub timestamp: Option<i64>,
}

/// All that one connector left in Kafka and in the registry.
pub struct Output {
    /// When the connector began to read the script's events. No time in the binlog may lie in the
    /// day after it.
    pub started: SystemTime,
    /// The records of each partition of each topic, except the connector's topics of state.
    pub topics: BTreeMap<String, Vec<Vec<Record>>>,
    /// The records of the offsets topic.
    pub state: Vec<Record>,
    /// The ids of each subject's versions, oldest first.
    pub subjects: BTreeMap<String, Vec<u32>>,
    /// The text of each schema in the registry, by its id.
    pub schemas: BTreeMap<u32, String>,
}

impl Output {
    pub fn render(&self) -> Result<String> {
        let mut renderer = Renderer { output: self, schemas: Vec::new() };
        let mut text = String::new();
        for (topic, partitions) in &self.topics {
            for (number, records) in partitions.iter().enumerate() {
                writeln!(text, "== topic {topic}, partition {number}\n")?;
                for record in records {
                    writeln!(text, "{}", renderer.record(record)?)?;
                }
            }
        }
        writeln!(text, "== subjects\n")?;
        for (subject, ids) in &self.subjects {
            let numbers: Result<Vec<_>> = ids.iter().map(|&id| renderer.registered(id)).collect();
            writeln!(text, "{subject}: {}", numbers?.join(" "))?;
        }
        writeln!(text, "\n== state\n\n{}", renderer.state()?)?;
        for (index, schema) in renderer.schemas.iter().enumerate() {
            writeln!(text, "== schema #{}\n\n{}\n", index + 1, wrapped(schema))?;
        }
        Ok(text.trim_end().to_owned() + "\n")
    }

    /// The placeholder for a number that is a time of processing.
    fn as_time_of_processing(&self, number: u128) -> Option<&'static str> {
        let start = self.started.duration_since(UNIX_EPOCH).ok()?;
        let run = start.as_nanos()..(start + LONGEST_RUN).as_nanos();
        let units = [(1_000_000, "<now ms>"), (1_000, "<now us>"), (1, "<now ns>")];
        // A time is rounded down to its unit, which can take it to just before the start.
        let unit = units.iter().find(|(nanos, _)| run.contains(&((number + 1) * nanos - 1)));
        unit.map(|(_, placeholder)| *placeholder)
    }
}

struct Renderer<'a> {
    output: &'a Output,
    /// The registry's schemas and those inside JSON records, in the order of their first use.
    schemas: Vec<&'a str>,
}

impl<'a> Renderer<'a> {
    fn record(&mut self, record: &'a Record) -> Result<String> {
        let mut text = format!("key    {}\n", self.part(record.key.as_deref())?);
        writeln!(text, "value  {}", self.part(record.value.as_deref())?)?;
        for (name, value) in &record.headers {
            let is_run_id = name == "__debezium.context.runId";
            let value = if is_run_id { "<run id>".into() } else { self.part(value.as_deref())? };
            writeln!(text, "header {name} = {value}")?;
        }
        let is_chosen = |millis: &i64| self.output.as_time_of_processing(*millis as u128).is_none();
        if let Some(millis) = record.timestamp.filter(is_chosen) {
            writeln!(text, "time   {millis}")?;
        }
        Ok(self.without_times_and_version(&text))
    }

    /// A key, a value or a header's value.
    fn part(&mut self, bytes: Option<&'a [u8]>) -> Result<String> {
        let Some(bytes) = bytes else { return Ok("(none)".into()) };
        if let [0, a, b, c, d, datum @ ..] = bytes {
            let id = u32::from_be_bytes([*a, *b, *c, *d]);
            if let Some(schema) = self.output.schemas.get(&id) {
                let datum = avro::to_text(&serde_json::from_str(schema)?, datum)?;
                return Ok(format!("avro {} {datum}", self.numbered(schema)));
            }
        }
        let Some(text) = str::from_utf8(bytes).ok().filter(|it| !it.contains(char::is_control))
        else {
            return Ok(format!("hex {}", hex::encode(bytes)));
        };
        let members: Option<BTreeMap<&str, &RawValue>> = serde_json::from_str(text).ok();
        Ok(match members.and_then(|members| members.get("schema").map(|it| it.get())) {
            Some(schema) => format!("text {}", text.replacen(schema, &self.numbered(schema), 1)),
            None => format!("text {text}"),
        })
    }

    fn without_times_and_version(&self, text: &str) -> String {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b\d{13,19}\b").unwrap());
        static VERSION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(version(?:: "|":"|=))\d+\.\d+\.\d+"#).unwrap());
        let text = NUMBER.replace_all(text, |found: &Captures<'_>| {
            let placeholder = self.output.as_time_of_processing(found[0].parse().unwrap());
            placeholder.unwrap_or(&found[0]).to_owned()
        });
        VERSION.replace_all(&text, "$1<version>").into()
    }

    fn registered(&mut self, id: u32) -> Result<String> {
        Ok(self.numbered(self.output.schemas.get(&id).context("a schema that nobody registered")?))
    }

    fn numbered(&mut self, schema: &'a str) -> String {
        let index = self.schemas.iter().position(|known| *known == schema).unwrap_or_else(|| {
            self.schemas.push(schema);
            self.schemas.len() - 1
        });
        format!("#{}", index + 1)
    }

    /// The last checkpoint, halt and state of each table. The other keys depend on when commits fell.
    fn state(&mut self) -> Result<String> {
        let mut latest = BTreeMap::new();
        for record in &self.output.state {
            let key = str::from_utf8(record.key.as_deref().context("state with no key")?)?;
            if matches!(key, "checkpoint" | "halt") || key.starts_with("table:") {
                latest.insert(key, record.value.as_deref());
            }
        }
        let (mut text, has_halted) = (String::new(), matches!(latest.get("halt"), Some(Some(_))));
        for (key, value) in latest {
            let Some(value) = value else { continue };
            let mut state: serde_json::Map<String, Value> = serde_json::from_slice(value)?;
            writeln!(text, "{key}")?;
            for (name, member) in state.iter_mut().filter(|(_, member)| !member.is_null()) {
                let id = member.as_u64().and_then(|id| u32::try_from(id).ok());
                match (name.as_str(), id.filter(|id| self.output.schemas.contains_key(id))) {
                    ("key_schema_id", Some(id)) => *member = self.registered(id)?.into(),
                    ("topic_id", _) => *member = "<topic id>".into(),
                    ("binlog", _) => *member = "<binlog>".into(),
                    ("next_signal", _) => *member = "<offset>".into(),
                    ("file" | "position", _) if has_halted => *member = "<last read>".into(),
                    _ => {}
                }
            }
            for (name, member) in state {
                writeln!(text, "  {name}: {member}")?;
            }
        }
        Ok(text)
    }
}

/// Breaks a schema's one line after some of its `},`.
fn wrapped(schema: &str) -> String {
    let mut lines = vec![String::new()];
    for piece in schema.split_inclusive("},") {
        match lines.last_mut() {
            Some(line) if line.is_empty() || line.len() + piece.len() <= SCHEMA_LINE_WIDTH => {
                *line += piece;
            }
            _ => lines.push(piece.into()),
        }
    }
    lines.join("\n")
}

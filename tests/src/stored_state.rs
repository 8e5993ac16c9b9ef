//! What a release wrote to its own topics, as a file of `tests/releases`.
//!
//! A line `[name]` starts a topic, which is named without the state prefix. Each line after it is a
//! record: its key, a tab and its value. A tombstone has no tab.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::connector::workspace;

/// Stands in the file for the port of the MySQL server that the release was connected to.
pub const MYSQL_PORT: &str = "$mysql_port";

/// One topic of state.
pub struct StateTopic {
    /// Such as `shop.offsets`.
    pub name: String,
    /// Each record's key and value.
    pub records: Vec<(String, Option<String>)>,
}

pub fn path(release: &str) -> PathBuf {
    workspace().join(format!("tests/releases/{release}.txt"))
}

pub fn read(release: &str) -> Result<Vec<StateTopic>> {
    let mut topics = Vec::new();
    for line in fs::read_to_string(path(release))?.lines() {
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            topics.push(StateTopic { name: name.into(), records: Vec::new() });
        } else if !line.is_empty() {
            let record = match line.split_once('\t') {
                Some((key, value)) => (key.into(), Some(value.into())),
                None => (line.into(), None),
            };
            topics.last_mut().context("a record before the first topic")?.records.push(record);
        }
    }
    Ok(topics)
}

pub fn write(release: &str, topics: &[StateTopic]) -> Result<()> {
    let mut text = String::new();
    for topic in topics {
        writeln!(text, "[{}]", topic.name)?;
        for (key, value) in &topic.records {
            match value {
                Some(value) => writeln!(text, "{key}\t{value}")?,
                None => writeln!(text, "{key}")?,
            }
        }
        text.push('\n');
    }
    Ok(fs::write(path(release), text.trim_end().to_owned() + "\n")?)
}

//! The columns whose values will differ from Debezium's, because those were wrong. It goes by each
//! column's type, and reads no rows.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_sink::{InvalidDates, TimeMode};
use rowcast_source::{Listed, Mysql};

use super::{Findings, Severity};
use crate::config::Config;
use crate::failure::Failure;

pub fn differences(
    config: &Config,
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
    findings: &mut Findings,
) -> Result<(), Failure> {
    for column in mysql.columns(None)?.iter().filter(|column| captured.contains(&column.table)) {
        for reason in reasons(config, column) {
            findings.add(Severity::Note, format!("{}.{}", column.table, column.name), reason);
        }
    }
    Ok(())
}

fn reasons(config: &Config, column: &Listed) -> Vec<&'static str> {
    let (declared, modes) = (column.declared.as_str(), config.rules.format.modes);
    let is_narrow = column.is_narrow();
    let rule = config.rules.columns.rule(&column.table, &column.name, is_narrow);
    let name = declared.split(['(', ' ']).next().unwrap_or_default();
    let has_comma = declared.split("','").any(|label| label.contains(','));
    let is_date = matches!(name, "date" | "datetime" | "timestamp");
    let all = [
        (
            column.hides_nulls && config.rules.format.fills_defaults,
            "NULL was written as the column's default, and will be null",
        ),
        (
            name == "bigint" && declared.contains("unsigned") && modes.unsigned_bigint_as_long,
            "values from 2^63 wrapped to negative numbers, and will halt unless bigint.unsigned.handling.mode is precise",
        ),
        (
            is_date && rule.invalid_dates == InvalidDates::Fail,
            "a zero or impossible date became null or another date, and will halt unless invalid.date.handling.mode is set",
        ),
        (
            is_date && name != "timestamp",
            "years below 100 gained 1900 or 2000, and will be as stored",
        ),
        (
            name == "timestamp" && declared.contains('('),
            "snapshots trimmed the fraction's zeros, and all will have the column's digits",
        ),
        (name == "year", "0000 was streamed as 1900, and will be 0"),
        (
            name == "time" && matches!(modes.time, TimeMode::Connect | TimeMode::IsoString),
            "a negative time or one from 24:00 became null, and will halt",
        ),
        (name == "tinyint" && rule.as_boolean, "a negative number was false, and will be true"),
        (
            is_narrow && !rule.as_boolean,
            "if Debezium saw it declared as BOOLEAN, it was true or false. Avro stays so, and halts on other numbers \
             than 0 and 1. JSON will have numbers, unless TinyIntOneToBooleanConverter takes the column",
        ),
        (name == "float", "snapshots kept about six digits, and all will be exact"),
        (
            name == "double",
            "if Debezium saw it declared as REAL, it was cut to four bytes, and will have all eight",
        ),
        (
            name == "json",
            "streamed text was compact, and all will be as SELECT gives it, with spaces",
        ),
        (
            matches!(name, "enum" | "set") && has_comma,
            "a label's comma was streamed after a backslash, and will be alone",
        ),
    ];
    all.into_iter()
        .filter(|(applies, _)| *applies && rule.included)
        .map(|(_, reason)| reason)
        .collect()
}

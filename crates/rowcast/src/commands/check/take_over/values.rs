//! Lists the columns whose values will differ from the values that Debezium published, because
//! Debezium's were not what MySQL stores. It goes by each column's type, and reads no rows.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::CatalogueColumn;
use rowcast_engine::settings::Rules;
use rowcast_records::schema::{InvalidDates, TimeMode};
use rowcast_source::Mysql;

use crate::commands::check::findings::Findings;

pub fn report_differences(
    rules: &Rules,
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
    findings: &mut Findings,
) -> Result<(), Failure> {
    for column in mysql.columns(None)?.iter().filter(|column| captured.contains(&column.table)) {
        for difference in differences(rules, column) {
            findings.note(format!("{}.{}", column.table, column.name), difference);
        }
    }
    Ok(())
}

/// Each sentence says what Debezium did with the column's values, and then what rowcast will do.
fn differences(rules: &Rules, column: &CatalogueColumn) -> Vec<&'static str> {
    let (declared, modes) = (column.declared.as_str(), rules.format.modes);
    let is_tinyint_1 = column.is_tinyint_1();
    let rule = rules.columns.rule(&column.table, &column.name, is_tinyint_1);
    let name = declared.split_once(['(', ' ']).map_or(declared, |(type_name, _)| type_name);
    let has_comma = declared.split("','").any(|label| label.contains(','));
    let is_date = matches!(name, "date" | "datetime" | "timestamp");
    let all = [
        (
            column.is_nullable_with_default && rules.format.fills_defaults,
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
            is_tinyint_1 && !rule.as_boolean,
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
        .map(|(_, difference)| difference)
        .collect()
}

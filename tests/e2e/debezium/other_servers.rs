//! What may also differ between rowcast and Debezium on MariaDB and MySQL 5.7. The manual lists each.

use std::sync::LazyLock;

use fancy_regex::Regex;
use rowcast_tests::servers::Version;
use serde_json::Value;

/// Blanks out a record's display widths, and the times and offsets that Debezium takes from an earlier event.
pub fn blank(value: &mut Value, version: Version) {
    static OFFSET_IN_STRUCT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"pos=\d+").unwrap());
    let lacks_offsets = version == Version::MARIADB_11_8;
    // These servers print a display width for every integer and YEAR.
    let kind = value["__debezium.source.column.type"].as_str().unwrap_or_default();
    let has_width = kind.trim_end_matches(" UNSIGNED").ends_with("INT") || kind == "YEAR";
    let is_begin = value["status"] == "BEGIN";
    match value {
        _ if version.is_modern() => {}
        Value::String(text) if lacks_offsets => {
            *text = OFFSET_IN_STRUCT.replace_all(text, "pos").into()
        }
        Value::Array(items) => items.iter_mut().for_each(|item| blank(item, version)),
        Value::Object(members) => members.retain(|name, member| {
            blank(member, version);
            match name.as_str() {
                "__debezium.source.column.length" => !has_width,
                "ts_ms" => !(is_begin && version.is_mariadb),
                "pos" => !lacks_offsets,
                _ => true,
            }
        }),
        _ => {}
    }
}

/// On MariaDB, Debezium begins a transaction for each DDL statement, and never ends it.
pub fn leave_ddl_out_of_transactions(records: &mut Vec<Value>) {
    let id_if = |status: &str, record: &Value| {
        let payload = record.pointer("/value/payload").filter(|it| it["status"] == status)?;
        Some(payload["id"].clone())
    };
    let ended = Vec::from_iter(records.iter().filter_map(|it| id_if("END", it)));
    records.retain(|it| id_if("BEGIN", it).is_none_or(|id| ended.contains(&id)));
    let payloads = records.iter_mut().filter_map(|it| it.pointer_mut("/value/payload"));
    payloads.filter(|it| it["op"] == "t").for_each(|it| it["transaction"] = Value::Null);
}

//! The Avro type of each MySQL type, by default and under each mode.
//!
//! The oracle resolves units before it compares, so the types themselves are pinned here. The golden
//! files pin the other modes: decimals as strings, BIGINT UNSIGNED as a long, and nanoseconds.

use rowcast_tests::datum::Datum;
use rowcast_tests::records::{column_fields, non_null};
use rowcast_tests::run::Run;
use serde_json::Value;

use crate::scenario::Scenario;

/// A column, its type, two values that every mode can carry, and its default Avro type.
const COLUMNS: &[(&str, &str, [&str; 2], &str)] = &[
    ("tiny", "TINYINT UNSIGNED", ["255", "0"], "int"),
    ("medium", "MEDIUMINT", ["-8388608", "8388607"], "int"),
    ("uint", "INT UNSIGNED", ["4294967295", "0"], "long"),
    ("big", "BIGINT", ["-9223372036854775808", "1"], "long"),
    ("ubig", "BIGINT UNSIGNED", ["9223372036854775807", "0"], "bytes decimal(20,0)"),
    ("yr", "YEAR", ["2155", "0"], "int"),
    ("f", "FLOAT", ["16777215", "-1e-45"], "float"),
    ("dbl", "DOUBLE", ["0.1", "5e-324"], "double"),
    ("price", "DECIMAL(9,4)", ["-0.0500", "0"], "bytes decimal(9,4)"),
    (
        "wide",
        "DECIMAL(65,30)",
        ["12345678901234567890123456789012345.000000000000000000000000000001", "-0.3"],
        "bytes decimal(65,30)",
    ),
    ("whole", "DECIMAL(30,0) ZEROFILL", ["9007199254740993", "100"], "bytes decimal(30,0)"),
    ("flag", "BIT(1)", ["1", "0"], "boolean"),
    ("bits", "BIT(17)", ["0x010203", "0"], "bytes io.debezium.data.Bits"),
    ("txt", "VARCHAR(9)", ["'é🌲'", "''"], "string"),
    ("fixed", "BINARY(4)", ["0xFBFF", "''"], "bytes"),
    ("raw", "BLOB", ["0xFBEFFFFE00", "''"], "bytes"),
    ("e", "ENUM('a','b')", ["'b'", "'a'"], "string"),
    ("members", "SET('a','b')", ["'a,b'", "''"], "string"),
    ("doc", "JSON", ["'{\"a\": 1.0}'", "'null'"], "string"),
    ("day", "DATE", ["'2024-02-29'", "'1000-01-01'"], "int date"),
    (
        "dt0",
        "DATETIME",
        ["'2024-01-02 03:04:05'", "'1969-12-31 23:59:59'"],
        "long local-timestamp-millis io.debezium.time.Timestamp",
    ),
    (
        "dt3",
        "DATETIME(3)",
        ["'2024-01-02 03:04:05.120'", "'1700-01-01 00:00:00.001'"],
        "long local-timestamp-millis io.debezium.time.Timestamp",
    ),
    (
        "dt4",
        "DATETIME(4)",
        ["'2024-01-02 03:04:05.1239'", "'1969-12-31 23:59:59.9999'"],
        "long local-timestamp-micros io.debezium.time.MicroTimestamp",
    ),
    (
        "ts3",
        "TIMESTAMP(3)",
        ["'2024-01-02 03:04:05.120'", "'1970-01-01 00:00:01'"],
        "long timestamp-millis",
    ),
    (
        "ts6",
        "TIMESTAMP(6)",
        ["'2038-01-19 03:14:07.999999'", "'2000-01-01'"],
        "long timestamp-micros",
    ),
    ("tm", "TIME(6)", ["'23:59:59.999999'", "'00:00:00'"], "long io.debezium.time.MicroTime"),
    (
        "spot",
        "POINT",
        ["POINT(1.5, -2)", "ST_GeomFromText('POINT(10 120)', 4326)"],
        "record io.debezium.data.geometry.Point",
    ),
    (
        "shape",
        "GEOMETRY",
        ["POINT(0, 0)", "ST_GeomFromText('LINESTRING(0 0, 5 6)')"],
        "record io.debezium.data.geometry.Geometry",
    ),
];

/// The Avro type, its logical type, and its Debezium name where that tells how to read it.
fn describe(avro_type: &Value) -> String {
    let avro_type = non_null(avro_type);
    let mut words = vec![avro_type.as_str().or(avro_type["type"].as_str()).unwrap().to_owned()];
    match avro_type["logicalType"].as_str() {
        Some("decimal") => {
            words.push(format!("decimal({},{})", avro_type["precision"], avro_type["scale"]))
        }
        logical => words.extend(logical.map(String::from)),
    }
    let is_informative = |name: &&str| {
        name.starts_with("io.debezium.")
            && ![".Year", ".Enum", ".EnumSet", ".Json"].iter().any(|end| name.ends_with(end))
    };
    words.extend(avro_type["connect.name"].as_str().filter(is_informative).map(String::from));
    words.join(" ")
}

/// Expects an exact topic, in which the types in `changed` are as given and all others are the
/// default.
fn check(settings: &[(&str, &str)], changed: &[(&str, &str)]) -> Run {
    let definitions: Vec<_> =
        COLUMNS.iter().map(|(name, sql, ..)| format!("{name} {sql} NULL")).collect();
    let mut s = Scenario::new().with(settings).started(&format!(
        "SET time_zone = '+00:00'; CREATE TABLE t (id INT PRIMARY KEY, {})",
        definitions.join(", ")
    ));
    for row in 0..2 {
        let values: Vec<_> = COLUMNS.iter().map(|(_, _, values, _)| values[row]).collect();
        s.sql(&format!("INSERT INTO t VALUES ({row}, {})", values.join(", ")));
    }
    s.sql("INSERT INTO t (id) VALUES (2); UPDATE t SET tiny = 1");
    let run = s.assert_exact();

    let schema = s.connector.servers.registry.schema(s.records("t")[0].change().schema_id).unwrap();
    for (field, (name, _, _, default)) in column_fields(&schema)[1..].iter().zip(COLUMNS) {
        let changed =
            changed.iter().find(|(names, _)| names.split(' ').any(|changed| changed == *name));
        assert_eq!(describe(&field["type"]), changed.map_or(*default, |(_, avro)| avro), "{name}");
        assert_eq!(
            (&field["type"][0], field.get("default")),
            (&"null".into(), Some(&Value::Null)),
            "{name}"
        );
    }
    run
}

const ZONED: (&str, &str) = ("ts3 ts6", "string io.debezium.time.ZonedTimestamp");
const DEBEZIUM_DATE: (&str, &str) = ("day", "int io.debezium.time.Date");

#[test]
fn defaults() {
    check(&[], &[]);
}

#[test]
fn decimals_as_doubles_with_a_warning() {
    let run = check(&[("decimal.handling.mode", "double")], &[("price wide whole", "double")]);
    assert!(run.logs(&["WARN", "decimal.handling.mode"]), "{run}");
}

#[test]
fn binary_as_text() {
    for mode in ["base64", "base64-url-safe", "hex"] {
        check(&[("binary.handling.mode", mode)], &[("fixed raw", "string")]);
    }
}

#[test]
fn adaptive_time() {
    let millis = ("dt0 dt3", "long io.debezium.time.Timestamp");
    let micros = ("dt4", "long io.debezium.time.MicroTimestamp");
    check(
        &[("time.precision.mode", "adaptive_time_microseconds")],
        &[DEBEZIUM_DATE, ZONED, millis, micros],
    );
}

#[test]
fn connect_time_with_a_warning() {
    let changed = [ZONED, ("dt0 dt3 dt4", "long timestamp-millis"), ("tm", "int time-millis")];
    let run = check(&[("time.precision.mode", "connect")], &changed);
    assert!(run.logs(&["WARN", "time.precision.mode"]), "{run}");
}

#[test]
fn time_in_microseconds() {
    let micros = ("dt0 dt3 dt4", "long io.debezium.time.MicroTimestamp");
    check(&[("time.precision.mode", "microseconds")], &[DEBEZIUM_DATE, ZONED, micros]);
}

#[test]
fn time_as_iso_strings() {
    check(
        &[("time.precision.mode", "isostring")],
        &[
            ZONED,
            ("day", "string io.debezium.time.IsoDate"),
            ("dt0 dt3 dt4", "string io.debezium.time.IsoTimestamp"),
            ("tm", "string io.debezium.time.IsoTime"),
        ],
    );
}

#[test]
fn dates_as_mysqls_text() {
    check(&[("invalid.date.handling.mode", "string")], &[("day dt0 dt3 dt4 ts3 ts6", "string")]);
}

#[test]
fn invalid_dates_become_null_even_in_required_columns() {
    let mut s = Scenario::new().with(&[("invalid.date.handling.mode", "null")]).started(
        "SET sql_mode = 'ALLOW_INVALID_DATES';
         CREATE TABLE t (id INT PRIMARY KEY, d DATE NOT NULL, dt DATETIME(2) NOT NULL, ts TIMESTAMP NOT NULL)",
    );
    s.sql(
        "INSERT INTO t VALUES (1, '2019-02-31', '2019-00-01 01:02:03', 0), (2, '0000-01-01', '0000-12-31', '2020-01-01')",
    );
    s.assert_exact();
    let records = s.records("t");
    assert_eq!(records[0].after()["d"], Datum::Null);
    assert_eq!(records[1].after()["d"], Datum::Days(-719_528));
}

#[test]
fn invalid_date_columns_narrows_the_mode() {
    let mut s = Scenario::new()
        .with(&[
            ("invalid.date.handling.mode", "string"),
            ("invalid.date.columns", r".*\.t\.legacy"),
        ])
        .started(
            "SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, legacy DATE, checked DATE)",
        );
    s.sql("INSERT INTO t VALUES (1, '0000-00-00', '2020-01-01')");
    s.assert_exact();
    assert_eq!(describe(&s.field(&s.connector, "t", "checked")["type"]), "int date");
    s.sql("INSERT INTO t VALUES (2, NULL, '0000-00-00')");
    s.connector.halts("invalid_date", &["checked"]);
}

#[test]
fn text_can_be_bytes_and_bytes_can_be_text() {
    let mut s = Scenario::new()
        .with(&[("column.as.bytes", r".*\.legacy"), ("column.as.string", r".*\.utf8_inside")])
        .started("CREATE TABLE t (id INT PRIMARY KEY, legacy TEXT CHARSET cp1250, utf8_inside BLOB, other BLOB)");
    s.sql("INSERT INTO t VALUES (1, 0x41E981, 'é🌲', 'é')");
    s.assert_exact();
    let records = s.records("t");
    assert_eq!(records[0].after()["legacy"].bytes(), b"\x41\xe9\x81");
    assert_eq!(records[0].after()["utf8_inside"].text(), "é🌲");
    s.sql("INSERT INTO t (id, utf8_inside) VALUES (2, CONCAT(_binary '$secret', 0xFF))");
    s.connector.halts("unmappable_text", &["utf8_inside", "column.as.string"]);
}

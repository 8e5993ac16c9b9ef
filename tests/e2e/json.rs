//! JSON is the text that SELECT gives, however the server stored or logged it.

use rand::Rng;
use rand::seq::IndexedRandom;
use rowcast_tests::sql::literal;

use crate::generator::values;
use crate::scenario::Scenario;
use crate::seed;

const TABLE: &str = "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, j JSON, k JSON)";

#[test]
fn doubles_print_as_the_server_prints_them() {
    let mut rng = seed::rng();
    let mut doubles: Vec<f64> = (0..10_000).map(|_| values::double(&mut rng)).collect();
    // The server switches to an exponent by the number of digits and the place of the point.
    for exponent in -330..=310 {
        for digits in ["1", "1.5", "-9.99", "1.2345678901234", "-1.2345678901234567"] {
            doubles.push(format!("{digits}e{exponent}").parse().unwrap());
        }
    }
    doubles.retain(|double| double.is_finite());
    let mut s = Scenario::new().started(TABLE);
    for batch in doubles.chunks(200) {
        let literals: Vec<_> = batch.iter().map(|double| format!("{double:e}")).collect();
        s.sql(&format!("INSERT INTO t (j) VALUES (JSON_ARRAY({}))", literals.join(",")));
    }
    s.assert_exact();
}

#[test]
fn every_type_of_column_can_be_inside() {
    let mut s = Scenario::new().started(TABLE);
    s.sql(
        "SET sql_mode = 'ALLOW_INVALID_DATES';
         CREATE TEMPORARY TABLE src (a DECIMAL(65,30), b DATE, c DATETIME(6), d TIMESTAMP(1) NULL, e TIME(6), f BIT(64),
           g BINARY(3), h VARBINARY(300), i TINYBLOB, j LONGBLOB, k YEAR, l ENUM('x'), m FLOAT, n POINT, o TEXT CHARSET sjis);
         INSERT INTO src VALUES
          (-0.000000000000000000000000000001, '0000-00-00', '0000-00-00', 0, '-838:59:59', ~0, '', REPEAT(0xFB, 57), '', REPEAT(0xFF, 58), 0, 'x', 0.1, POINT(1, 2), 'やま'),
          (0, '2019-02-31', '9999-12-31 23:59:59.999999', '2020-01-01 00:00:00.5', '-00:00:00.000001', 0, 0x01, REPEAT('a', 114), 0x00, REPEAT('b', 300), 2155, NULL, 1e38, NULL, '');
         INSERT INTO t (j, k) SELECT JSON_ARRAY(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o), JSON_OBJECT('a', a, 'e', e) FROM src;
         INSERT INTO t (j, k) SELECT CAST(c AS JSON), CAST(a AS JSON) FROM src",
    );
    s.assert_exact();
}

#[test]
fn documents_past_64_kib_use_the_large_format() {
    let mut s = Scenario::new().started(TABLE);
    let scalars = "-1, 32768, -2147483648, CAST(4294967295 AS UNSIGNED), CAST(7 AS UNSIGNED), TRUE, NULL, 1.50, 1e0";
    let members: Vec<_> = (0..9_000).map(|n| format!("\"k{n}\": {}", n * 7919 % 100_000)).collect();
    s.sql(&format!(
        "INSERT INTO t (j, k) VALUES
          (JSON_ARRAY({scalars}, REPEAT('é', 40000), JSON_ARRAY({scalars})), '{{{}}}'),
          (JSON_OBJECT(REPEAT('k', 65535), JSON_ARRAY(REPEAT('x', 70000), {scalars})), CONCAT('[', REPEAT('0,', 70000), '1]')),
          (CONCAT(REPEAT('{{\"a\":', 99), '1', REPEAT('}}', 99)), JSON_QUOTE(REPEAT('\\n', 20000)))",
        members.join(",")
    ));
    s.assert_exact();
}

/// Makes random edits. The server does those that fit in place, and leaves holes behind them.
fn edit_at_random(row_value_options: &str) {
    const PATHS: &[&str] = &[
        "$.a",
        "$.bb",
        "$.new",
        "$.list",
        "$.list[0]",
        "$.list[2]",
        "$.list[last]",
        "$.list[last-1]",
        "$.list[99]",
        "$.o.x",
        "$.o.y[1]",
        "$.o.y[0].z",
        r#"$."odd key""#,
        r#"$."q\"\\.[0]""#,
        r#"$."é🌲""#,
        r#"$."""#,
        r#"$."tab\t""#,
        "$.a[0]",
        "$.a[1]",
        "$.o[0].x",
        "$.é",
    ];
    let mut rng = seed::rng();
    let mut s = Scenario::new().started(TABLE);
    let document = literal(
        r#"{"a": "a string with room to spare", "bb": 1, "list": [1, "two two two", 3.5, [4]], "": 0, "é🌲": [],
            "o": {"x": "more room to spare", "y": [{"z": 70000}, null]}, "odd key": true, "q\"\\.[0]": "escaped"}"#,
    );
    for padding in [500, 500, 500, 500, 500, 70_000] {
        let padded = format!("JSON_SET({document}, '$.pad', REPEAT('p', {padding}))");
        s.sql(&format!("INSERT INTO t (j, k) VALUES ({padded}, JSON_SET({document}, '$.pad', REPEAT('q', 300)))"));
    }
    s.sql(&format!("SET binlog_row_value_options = '{row_value_options}'"));
    for _ in 0..300 {
        let mut assignments = Vec::new();
        for column in *[&["j"][..], &["k"], &["j", "k"]].choose(&mut rng).unwrap() {
            let mut edited = column.to_string();
            for _ in 0..rng.random_range(1..=3) {
                let path = literal(PATHS.choose(&mut rng).unwrap());
                edited = match rng.random_range(0..6) {
                    0 => format!("JSON_REMOVE({edited}, {path})"),
                    1 | 2 => {
                        format!("JSON_REPLACE({edited}, {path}, {})", values::json(&mut rng, 1))
                    }
                    _ => format!("JSON_SET({edited}, {path}, {})", values::json(&mut rng, 1)),
                };
            }
            assignments.push(format!("{column} = {edited}"));
        }
        let id = rng.random_range(1..=6);
        let update =
            format!("UPDATE t SET {} WHERE id IN ({id}, {id} - 1)", assignments.join(", "));
        println!("{update};");
        s.session.run(&update);
    }
    // Each before image is checked against the last after image, so every step is compared.
    s.assert_exact();
}

#[test]
fn holes_left_by_updates_in_place_are_skipped() {
    edit_at_random("");
}

#[test]
fn partial_updates_are_applied_to_the_before_image() {
    edit_at_random("PARTIAL_JSON");
}

#[test]
fn a_partial_update_counts_excluded_and_null_json_columns() {
    let columns: Vec<_> = (0..10)
        .map(|n| format!("j{n} JSON DEFAULT (JSON_OBJECT('pad', REPEAT('p', 99), 'n', {n}))"))
        .collect();
    let mut s = Scenario::new()
        .with(&[("column.exclude.list", r".*\.j[18]")])
        .started(&format!("CREATE TABLE t (id INT PRIMARY KEY, {})", columns.join(", ")));
    s.sql(
        "INSERT INTO t (id, j0) VALUES (1, NULL), (2, '[]'); SET binlog_row_value_options = PARTIAL_JSON;
         UPDATE t SET j1 = JSON_SET(j1, '$.n', -1), j2 = NULL, j3 = '3', j9 = JSON_SET(j9, '$.n', -9), id = id + 10",
    );
    s.assert_exact();
}

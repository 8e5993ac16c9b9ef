//! A snapshot ignores the server's session defaults, except where they decide what the application
//! sees.

use std::collections::BTreeSet;

use rowcast_tests::datum::Datum;

use crate::scenario::{KEYED, KEYLESS, Scenario};

#[test]
fn no_default_of_the_server_breaks_a_read() {
    let mut s = Scenario::on_own_server(&[])
        .with_snapshot()
        .with(&[("incremental.snapshot.chunk.size", "20"), ("snapshot.max.rows.per.second", "30")])
        .with_table("t", KEYED, 50)
        .with_table("keyless", KEYLESS, 5);
    s.sql(
        "SET GLOBAL init_connect = 'SET max_join_size = 1, sql_safe_updates = 1, sql_select_limit = 0,
           completion_type = 2, sql_auto_is_null = 1, autocommit = 0,
           sql_mode = \"ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH\", sql_quote_show_create = 0,
           wait_timeout = 2, NAMES gbk; START TRANSACTION'",
    );
    let run = s.assert_exact();
    assert!(!run.logs(&["WARN", "put off"]), "{run}");
    let unlimited = s.connector.with(&[("snapshot.max.rows.per.second", "0")]);
    assert_eq!(unlimited.verify(&[])["equal"], true);
}

/// A time zone whose clocks went back an hour at 1,700,000,000, and forward again a day later.
const ZONE_WITH_DAYLIGHT_SAVING: &str = "
    INSERT INTO mysql.time_zone VALUES (1, 'N');
    INSERT INTO mysql.time_zone_name VALUES ('Saving', 1);
    INSERT INTO mysql.time_zone_transition_type VALUES (1, 0, 28800, 0, 'S'), (1, 1, 32400, 1, 'D');
    INSERT INTO mysql.time_zone_transition VALUES (1, 1600000000, 1), (1, 1700000000, 0), (1, 1700086400, 1);
    SET GLOBAL time_zone = 'Saving', GLOBAL div_precision_increment = 7, GLOBAL lc_time_names = 'de_DE'";

#[test]
fn a_virtual_column_is_what_the_application_sees_and_a_timestamp_is_exact() {
    let mut s = Scenario::on_own_server(&[]).with_snapshot().with(&[
        ("incremental.snapshot.chunk.size", "3"),
        ("invalid.date.handling.mode", "string"),
    ]);
    s.sql(ZONE_WITH_DAYLIGHT_SAVING);
    s.sql("SET time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES'");
    let keys = ["ts, id", "ts DESC, id", "part, ts, id", "id", "born, id"];
    let indexes = keys.map(|key| format!("PRIMARY KEY ({key})"));
    let indexes = Vec::from_iter(indexes.iter().map(String::as_str).chain([KEYLESS]));
    // Two rows for every 20 minutes round each change of the clocks, and two with the zero time.
    for (table, index) in indexes.iter().enumerate() {
        let typed = if index.contains("born") { "2023-02-28" } else { "2023-02-30" };
        s.sql(&format!(
            "CREATE TABLE t{table} (id INT NOT NULL, part INT NOT NULL, ts TIMESTAMP(3) NOT NULL,
               born DATE NOT NULL, typed CHAR(10), {index});
             INSERT INTO t{table}
             WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 81)
             SELECT n, n % 2,
               IF(n < 80, FROM_UNIXTIME(1699988000.25 + n DIV 40 * 86400 + n % 40 DIV 2 * 1200), '0000-00-00'),
               IF(n < 9, '0000-00-00', '2000-01-01'), '{typed}' FROM numbers;
             ALTER TABLE t{table} ADD local CHAR(23) AS (CAST(ts AS CHAR)), ADD day INT AS (DAY(ts)),
               ADD third CHAR(20) AS (CAST(id / 3 AS CHAR)),
               ADD parsed CHAR(20) AS (DAYNAME(CAST(typed AS DATE)))"
        ));
    }
    // The server keeps a table open with this session's precision of division, which is not the new default.
    s.sql("FLUSH TABLES; TRUNCATE performance_schema.table_io_waits_summary_by_table");
    s.connector.catch_up();
    // If each chunk scanned from the start, this would be over 1,100.
    let fetched = "SELECT MAX(count_fetch) FROM performance_schema.table_io_waits_summary_by_table
                   WHERE object_schema = DATABASE()";
    let fetched: usize = s.session.value(fetched).parse().unwrap();
    assert!((82..400).contains(&fetched), "{fetched} rows of one table were read");
    let mut application = s.new_session();
    for (table, index) in indexes.iter().enumerate() {
        let table = format!("t{table}");
        let records = s.records(&table);
        let text = |datum: &Datum| match datum {
            Datum::Null => String::new(),
            Datum::Int(number) => number.to_string(),
            other => other.text().to_owned(),
        };
        let from_snapshot = records.iter().map(|record| {
            ["id", "local", "day", "third", "parsed"].map(|it| text(&record.after()[it])).to_vec()
        });
        let selected =
            application.rows(&format!("SELECT id, local, day, third, parsed FROM {table}"));
        assert_eq!(records.len(), 82, "{index}");
        assert_eq!(BTreeSet::from_iter(from_snapshot), BTreeSet::from_iter(selected), "{index}");
    }
    // The stream has each TIMESTAMP as it is stored, so it must find the snapshot rows' keys.
    application.run("DELETE IGNORE FROM t0 WHERE id < 60");
    s.connector.catch_up();
    let [from_snapshot, deleted] = ["r", "d"].map(|op| {
        let records = s.records("t0").into_iter().filter(|record| record.op() == op);
        BTreeSet::from_iter(records.map(|record| record.key_bytes))
    });
    assert!(deleted.len() == 60 && deleted.is_subset(&from_snapshot));
    assert_eq!(s.connector.verify(&[])["equal"], true);

    // The hour from 06:13:20 comes twice, and the filter means both.
    let filter = "ts >= '2023-11-15 06:13:20' AND ts < '2023-11-15 07:13:20'";
    let duplicate = s.connector.duplicate(&[("snapshot.mode", "no_data")]);
    duplicate.cli("snapshot", &[&s.qualified("t3"), "--where", filter]).succeeds();
    duplicate.catch_up();
    assert_eq!(duplicate.records(&format!("{}.{}", duplicate.name, s.qualified("t3"))).len(), 12);
}

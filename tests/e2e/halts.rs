//! Halts that a real server provokes. Each names its place and its fix, and shows no value.

use rowcast_tests::secret;

use crate::scenario::Scenario;

/// Writes a good row, `bad`, and another good row. Returns when the connector has halted between.
fn halted_by_value(
    settings: &[(&str, &str)],
    sql_type: &str,
    bad: &str,
    code: &str,
    fix: &str,
) -> Scenario {
    let mut s = Scenario::new().with(settings).started(&format!(
        "SET sql_mode = 'ALLOW_INVALID_DATES', binlog_rows_query_log_events = ON;
         CREATE TABLE t (id INT, k VARCHAR(20) DEFAULT '$secret', culprit {sql_type} NULL, PRIMARY KEY (id, k))"
    ));
    s.sql("INSERT INTO t (id) VALUES (1)");
    let gtid = s.transaction(&format!(
        "INSERT /* $secret */ INTO t (id, culprit) VALUES (2, NULL), (3, {bad})"
    ));
    s.sql("INSERT INTO t (id) VALUES (4)");
    s.connector.halts(code, &[&s.qualified("t"), "culprit", &gtid, fix]);
    assert_eq!(s.ids("t"), [1]);
    s
}

#[test]
fn invalid_date() {
    let zero_day = format!("'{} 01:02:03'", secret::INVALID_DATE);
    for (sql_type, bad) in
        [("DATETIME(6)", &zero_day[..]), ("DATE", "'2023-02-29'"), ("TIMESTAMP", "0")]
    {
        let s = halted_by_value(&[], sql_type, bad, "invalid_date", "invalid.date.handling.mode");
        s.with(&[("invalid.date.handling.mode", "null")]).assert_exact();
    }
}

#[test]
fn an_invalid_date_in_a_key_is_never_nulled() {
    let mut s = Scenario::new()
        .with(&[("invalid.date.handling.mode", "null")])
        .started("SET sql_mode = ''; CREATE TABLE t (born DATE PRIMARY KEY)");
    // As nulls these two keys would be one, and compaction would drop a row.
    s.sql(&format!("INSERT INTO t VALUES ('{}'), ('0000-00-00')", secret::INVALID_DATE));
    s.connector.halts("invalid_date", &["born", "invalid.date.handling.mode"]);
}

#[test]
fn unmappable_text() {
    let bad = "CONCAT(_binary '$secret', 0x81)";
    let s = halted_by_value(&[], "TEXT CHARSET cp1250", bad, "unmappable_text", "column.as.bytes");
    s.with(&[("column.exclude.list", r".*\.culprit")]).assert_exact();
}

#[test]
fn unsigned_bigint_past_a_long() {
    let mode = "bigint.unsigned.handling.mode";
    halted_by_value(
        &[(mode, "long")],
        "BIGINT UNSIGNED",
        secret::NUMBER,
        "value_out_of_range",
        mode,
    );
}

#[test]
fn time_outside_its_mode() {
    let key = "time.precision.mode";
    for (mode, sql_type, bad) in [
        ("connect", "TIME", "'-00:00:01'"),
        ("isostring", "TIME", "'25:00:00'"),
        ("nanoseconds", "DATETIME", "'2263-01-01'"),
    ] {
        halted_by_value(&[(key, mode)], sql_type, bad, "value_out_of_range", key);
    }
}

#[test]
fn record_too_large() {
    let limit = [("topic.creation.default.max.message.bytes", "20000")];
    let s = halted_by_value(
        &limit,
        "TEXT",
        "REPEAT('$secret', 3000)",
        "record_too_large",
        "max.message.bytes",
    );
    s.with(&[("column.exclude.list", r".*\.culprit")]).assert_exact();
}

#[test]
fn records_that_fit_a_small_limit_are_not_batched_past_it() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)");
    s.connector.topics().create(&s.topic("t"), 1, &[("max.message.bytes", "5000")]);
    s.fill("t", 200, 2000);
    s.assert_exact();
}

#[test]
fn columns_that_collide() {
    let mut s =
        Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY, `a-b` TEXT, `a b` TEXT)");
    s.sql("INSERT INTO t VALUES (1, '$secret', 'other')");
    s.connector
        .halts("name_collision", &[&s.qualified("t"), "a-b", "a b", "field.name.adjustment.mode"]);
    s.with(&[("field.name.adjustment.mode", "avro_unicode")]).assert_exact();
}

#[test]
fn tables_that_collide_even_across_a_restart() {
    // Kafka itself takes `.` and `_` in a topic's name for the same character.
    for (first, second) in [("x y", "x_y"), ("x.y", "x_y")] {
        let mut s = Scenario::new().started("");
        s.sql(&format!(
            "CREATE TABLE `{first}` (id TEXT); INSERT INTO `{first}` VALUES ('$secret')"
        ));
        s.assert_exact();
        s.sql(&format!(
            "CREATE TABLE `{second}` (id TEXT); INSERT INTO `{second}` VALUES ('$secret')"
        ));
        s.connector.halts("name_collision", &[first, second, "rowcast migrate"]);
    }
}

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, note TEXT)";

/// A scenario in which row 1 is published.
fn with_one_row(s: Scenario) -> Scenario {
    let mut s = s.started(TABLE);
    s.sql("INSERT INTO t VALUES (1, '$secret')");
    s.assert_exact();
    s
}

#[test]
fn statement_format_halts_only_where_a_captured_table_may_change() {
    let mut s = with_one_row(Scenario::new());
    s.sql(
        "CREATE DATABASE $db_b; USE $db_b; CREATE TABLE elsewhere (note TEXT);
         SET binlog_format = STATEMENT; SET @v = '$secret'; INSERT INTO elsewhere VALUES (@v)",
    );
    s.assert_exact();
    let gtid = s.transaction("UPDATE /* $secret */ `$db`.t SET note = CONCAT('$secret', @v)");
    s.connector.halts("statement_format", &["binlog_format", &gtid]);
}

#[test]
fn statement_format_can_be_ignored_by_table() {
    let mut s = with_one_row(Scenario::new());
    s.sql("SET binlog_format = STATEMENT; UPDATE t SET note = '$secret'; SET binlog_format = ROW; INSERT INTO t VALUES (2, '')");
    s.connector.halts("statement_format", &["statement.dml.ignore.tables"]);
    let of_another_table = s.connector.with(&[("statement.dml.ignore.tables", r".*\.other")]);
    of_another_table.run().halts("statement_format", &[]);
    s.connector.set("statement.dml.ignore.tables", &format!(r"{}\.t", s.db));
    s.assert_exact();
}

#[test]
fn partial_row_image() {
    let mut s = with_one_row(Scenario::new());
    s.sql("SET binlog_row_image = MINIMAL");
    let gtid = s.transaction("UPDATE t SET note = 'new $secret'");
    s.connector.halts("partial_row_image", &["binlog_row_image", &s.qualified("t"), &gtid]);
    assert_eq!(s.ids("t"), [1]);
}

#[test]
fn missing_gtid() {
    let mut s = with_one_row(Scenario::on_own_server(&[]));
    s.sql(
        "SET GLOBAL gtid_mode = ON_PERMISSIVE; SET gtid_next = 'ANONYMOUS'; INSERT INTO t VALUES (2, '$secret');
         SET gtid_next = 'AUTOMATIC'; SET GLOBAL gtid_mode = ON; INSERT INTO t VALUES (3, '')",
    );
    s.connector.halts("missing_gtid", &["ON_PERMISSIVE"]);
    assert_eq!(s.ids("t"), [1]);
    s.sql("SET GLOBAL gtid_mode = ON_PERMISSIVE");
    s.assert_exact();
    assert_eq!(s.ids("t"), [1, 2, 3]);
}

#[test]
fn position_purged_only_if_something_unread_is_gone() {
    let mut s = with_one_row(Scenario::on_own_server(&[]));
    s.purge_binlogs();
    s.sql("INSERT INTO t VALUES (2, '$secret')");
    s.assert_exact();

    s.sql("INSERT INTO t VALUES (3, '$secret')");
    s.purge_binlogs();
    s.sql("INSERT INTO t VALUES (4, '$secret')");
    s.connector.halts("position_purged", &[]);
    assert_eq!(s.ids("t"), [1, 2]);
}

#[test]
fn position_diverged_even_once_the_gtids_are_reused() {
    let mut s = with_one_row(Scenario::on_own_server(&[]));
    let checkpoint = s.connector.checkpoint();
    let reset = s.version().reset_binlog();
    s.sql(reset);
    s.connector.halts("position_diverged", &[]);

    // As after a restore from a backup: the same GTIDs now stand for other transactions.
    for id in 2..30 {
        s.sql(&format!("INSERT INTO t VALUES ({id}, '$secret')"));
    }
    assert_eq!(
        s.session.value(&format!("SELECT GTID_SUBSET('{checkpoint}', @@gtid_executed)")),
        "1"
    );
    s.connector.halts("position_diverged", &[]);
    assert_eq!(s.ids("t"), [1]);
}

#[test]
fn topic_missing_at_the_next_start() {
    let mut s = with_one_row(Scenario::new());
    let (topics, topic) = (s.connector.topics(), s.topic("t"));
    topics.delete(&topic);
    s.sql("INSERT INTO t VALUES (2, '$secret')");
    s.connector.halts("topic_missing", &[&topic]);
    assert_eq!(topics.partitions(&topic), 0, "the topic was made again");

    // A new topic of the old name has lost row 1 just the same.
    topics.create(&topic, 1, &[]);
    s.connector.halts("topic_missing", &[&topic]);
}

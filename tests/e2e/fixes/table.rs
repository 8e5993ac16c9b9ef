//! The faults that lie in one table. Each halts the connector, or with `halt.scope=table` holds the table.

use super::operator::Operator;
use crate::debezium::with_lines;
use crate::scenario::Scenario;

macro_rules! in_both_scopes {
    ($($fault:ident),+ $(,)?) => {
        mod halted {
            $(#[test] fn $fault() { super::$fault("connector") })+
        }
        mod held {
            $(
                #[test]
                #[ignore = "`halted` has the same fixes, and `held_tables` tests holds"]
                fn $fault() { super::$fault("table") }
            )+
        }
    };
}

in_both_scopes!(
    invalid_date,
    invalid_date_in_a_key,
    invalid_date_in_a_snapshot,
    unmappable_text,
    long_out_of_range,
    time_out_of_range,
    record_too_large,
    columns_collide,
    tables_collide,
    schema_incompatible,
    schema_incompatible_on_a_shared_topic,
    schema_meaning_changed,
    key_changed,
    key_lost,
    topic_missing,
    keyless_topic_compacted,
    shared_topic_compacted,
    mask_ineffective,
    transform_failed,
    schema_not_registered,
    partial_row_image,
    definition_unknown,
);

const MORE: &str = "INSERT INTO t (id) VALUES (9); DELETE FROM t WHERE id = 1";
const MERGED: &str = r"transforms=r
    transforms.r.type=RegexRouter
    transforms.r.regex=(.*)_old
    transforms.r.replacement=$1";

fn table(column: &str) -> String {
    format!(
        "SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(20) DEFAULT '$secret', c {column});
         INSERT INTO t (id) VALUES (1)"
    )
}

fn operator(scope: &str, lines: &str) -> Operator {
    let mut s = Scenario::new();
    s.connector = with_lines(&s.connector, lines);
    Operator::new(s, scope)
}

/// The column `c` gets a value that halts, and the row is then written again.
fn by_value(operator: Operator, column: &str, value: &str, code: &str) {
    let cause = format!("INSERT INTO t (id, c) VALUES (2, {value}); UPDATE t SET note = 'new'");
    let mut operator = operator.provoke(&table(column), &cause);
    operator.fix(code, &["column: c"]);
    operator.ends_well(MORE);
}

fn by_alter(scope: &str, column: &str, clause: &str, code: &str, facts: &[&str]) {
    let cause =
        format!("UPDATE t SET c = 1; ALTER TABLE t {clause}; INSERT INTO t (id, c) VALUES (2, 2)");
    let mut operator = operator(scope, "").provoke(&table(column), &cause);
    operator.fix(code, facts);
    operator.ends_well(MORE);
}

fn invalid_date(scope: &str) {
    by_value(operator(scope, ""), "DATETIME NOT NULL DEFAULT '2020-01-01'", "0", "invalid_date");
}

fn invalid_date_in_a_key(scope: &str) {
    let setup = "SET sql_mode = ''; CREATE TABLE t (id INT, day DATE DEFAULT '2020-01-01', PRIMARY KEY (id, day));
        INSERT INTO t (id) VALUES (1)";
    let mut operator = operator(scope, "").provoke(setup, "INSERT INTO t VALUES (2, 0)");
    operator.fix("invalid_date", &["column: day"]);
    operator.ends_well(MORE);
}

fn invalid_date_in_a_snapshot(scope: &str) {
    let mut operator = operator(scope, "");
    operator.s.sql(&format!("{}; INSERT INTO t (id, c) VALUES (2, 0)", table("DATE")));
    operator.fix("invalid_date", &["column: c"]);
    operator.ends_well(MORE);
}

fn unmappable_text(scope: &str) {
    by_value(operator(scope, ""), "TEXT CHARSET cp1250", "x'81'", "unmappable_text");
}

fn long_out_of_range(scope: &str) {
    let operator = operator(scope, "bigint.unsigned.handling.mode=long");
    by_value(operator, "BIGINT UNSIGNED", "~0", "value_out_of_range");
}

fn time_out_of_range(scope: &str) {
    by_value(
        operator(scope, "time.precision.mode=connect"),
        "TIME",
        "'-00:00:01'",
        "value_out_of_range",
    );
}

fn record_too_large(scope: &str) {
    by_value(operator(scope, ""), "LONGTEXT", "REPEAT('x', 9000000)", "record_too_large");
}

fn columns_collide(scope: &str) {
    let cause =
        "ALTER TABLE t ADD `a-b` INT, ADD `a b` INT; INSERT INTO t (id, `a-b`) VALUES (2, 2)";
    let mut operator = operator(scope, "").provoke(&table("INT"), cause);
    operator.fix("name_collision", &["a-b", "a b"]);
    operator.ends_well(MORE);
}

fn tables_collide(scope: &str) {
    let cause = "CREATE TABLE `t it's` LIKE t_it_s; INSERT INTO `t it's` VALUES (2)";
    let setup = "CREATE TABLE t_it_s (id INT PRIMARY KEY); INSERT INTO t_it_s VALUES (1)";
    let mut operator = operator(scope, "").provoke(setup, cause);
    operator.fix("name_collision", &["t_it_s", "t it's"]);
    operator.ends_well("INSERT INTO `t it's` VALUES (3); INSERT INTO t_it_s VALUES (4)");
}

fn schema_incompatible(scope: &str) {
    by_alter(scope, "INT", "MODIFY c TEXT", "schema_incompatible", &["c (int to string)"]);
}

/// No table of a shared topic can move, so the fix goes to the registry.
fn schema_incompatible_on_a_shared_topic(scope: &str) {
    let setup = format!("{}; CREATE TABLE t_old LIKE t", table("INT"));
    let cause = "ALTER TABLE t MODIFY c TEXT; INSERT INTO t (id, c) VALUES (2, 'x')";
    let mut operator = operator(scope, MERGED).provoke(&setup, cause);
    operator.fix("schema_incompatible", &["curl"]);
    operator.ends_verified();
}

fn schema_meaning_changed(scope: &str) {
    by_alter(
        scope,
        "DECIMAL(6,2)",
        "MODIFY c DECIMAL(8,4)",
        "schema_meaning_changed",
        &["(6,2)", "(8,4)"],
    );
}

fn key_changed(scope: &str) {
    let clause = "DROP PRIMARY KEY, ADD PRIMARY KEY (id, c)";
    by_alter(
        scope,
        "INT NOT NULL DEFAULT 0",
        clause,
        "key_schema_changed",
        &["from (id int) to (id int, c int)"],
    );
}

fn key_lost(scope: &str) {
    by_alter(scope, "INT", "DROP PRIMARY KEY", "key_schema_changed", &["to no key"]);
}

fn topic_missing(scope: &str) {
    let mut operator = operator(scope, "").provoke(&table("INT"), "INSERT INTO t (id) VALUES (2)");
    operator.s.connector.topics().delete(&operator.s.topic("t"));
    operator.fix("topic_missing", &[]);
    operator.ends_well(MORE);
}

fn keyless_topic_compacted(scope: &str) {
    let mut operator = operator(scope, "").provoke("CREATE TABLE other (id INT)", "");
    operator.s.connector.topics().create(
        &operator.s.topic("t"),
        1,
        &[("cleanup.policy", "compact")],
    );
    operator.s.sql("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)");
    operator.fix("keyless_topic_compacted", &[]);
    operator.ends_well(MORE);
}

fn shared_topic_compacted(scope: &str) {
    let json = "key.converter=org.apache.kafka.connect.json.JsonConverter\nkey.converter.schemas.enable=false";
    let mut operator = operator(scope, &format!("{MERGED}\n{json}"));
    operator.s.connector.topics().create(
        &operator.s.topic("t"),
        1,
        &[("cleanup.policy", "compact")],
    );
    operator = operator
        .provoke(&table("INT"), "CREATE TABLE t_old LIKE t; INSERT INTO t_old (id) VALUES (2)");
    operator.fix("shared_topic_compacted", &[]);
    operator.ends_verified();
}

fn mask_ineffective(scope: &str) {
    let mut operator =
        operator(scope, "column.mask.with.3.chars=$db.t.c").provoke(&table("TEXT"), "");
    // A start would be refused, so only a connector that is running halts.
    let mut running = operator.spawn(&[]);
    running.until_it_logs(&["streaming from"]);
    operator.s.sql("ALTER TABLE t MODIFY c BLOB; INSERT INTO t (id, c) VALUES (2, '$secret')");
    let run = if scope == "table" {
        running.until_it_logs(&["held: mask_ineffective"]);
        running.stop_with("TERM")
    } else {
        running.finish().halts("mask_ineffective", &["column: c"])
    };
    operator.apply(&run);
    operator.ends_well(MORE);
}

/// The row names no valid topic, so it can only be left out.
fn transform_failed(scope: &str) {
    let lines = "transforms=u
        transforms.u.type=ExtractNewRecordState
        transforms.u.delete.tombstone.handling.mode=tombstone
        transforms.u.route.by.field=c";
    let operator = operator(scope, lines);
    let topic = format!("{}.chosen", operator.s.connector.name);
    let cause = format!(
        "INSERT INTO t (id, c) VALUES (2, 'no topic'); INSERT INTO t (id, c) VALUES (3, '{topic}')"
    );
    let mut operator = operator.provoke(&table(&format!("VARCHAR(99) DEFAULT '{topic}'")), &cause);
    operator.fix("transform_failed", &["offsets skip"]);
    operator.run().succeeds();
    assert_eq!(
        Vec::from_iter(operator.s.tail().iter().map(|it| it["value"]["id"].clone())),
        [1, 3]
    );
}

fn schema_not_registered(scope: &str) {
    let mut operator = operator(scope, "")
        .provoke(&table("INT"), "ALTER TABLE t ADD d INT; INSERT INTO t (id) VALUES (2)");
    operator.set("value.converter.auto.register.schemas", "false");
    operator.fix("schema_not_registered", &[]);
    operator.ends_well(MORE);
}

fn partial_row_image(scope: &str) {
    let cause = "SET binlog_row_image = MINIMAL; UPDATE t SET c = 1; SET binlog_row_image = FULL";
    let mut operator = operator(scope, "").provoke(&table("INT"), cause);
    operator.fix("partial_row_image", &[]);
    operator.ends_well(MORE);
}

fn definition_unknown(scope: &str) {
    let mut operator = Operator::new(Scenario::stock(), scope)
        .provoke(&table("INT"), "INSERT INTO t (id) VALUES (2)");
    operator.s.unlogged("ALTER TABLE t RENAME COLUMN c TO d");
    operator.fix("definition_unknown", &[]);
    operator.ends_well(MORE);
}

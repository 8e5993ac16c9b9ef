//! `rowcast verify`: it finds every difference, raises no false alarm, and shows no value.

use rdkafka::Message;
use rowcast_tests::secret;
use serde_json::{Value, json};

use crate::load::{self, ROWS, change_rows};
use crate::scenario::{KEYED, KEYLESS, Scenario};
use crate::seed;

/// A table of ten rows that are all in its topic.
fn after_snapshot(index: &str) -> Scenario {
    Scenario::new().with_snapshot().with_table("t", index, 10).started("")
}

/// The missing, extra and different rows of `t`.
#[track_caller]
fn differences(s: &Scenario) -> [u64; 3] {
    let report = s.connector.verify(&[&s.qualified("t")]);
    let counts =
        ["missing", "extra", "different"].map(|kind| report["tables"][0][kind].as_u64().unwrap());
    assert_eq!(report["equal"], counts == [0; 3], "{report}");
    counts
}

fn raises_no_false_alarm(index: &str, runs: usize) {
    let s = Scenario::on_own_server(&[])
        .with_snapshot()
        .with(&[("topic.creation.default.partitions", "2")])
        .with_table("t", index, ROWS)
        .started("");
    let running = s.connector.stream();
    load::during(&s, &[change_rows, change_rows], &mut seed::rng(), |_| {
        for _ in 0..runs {
            assert_eq!(differences(&s), [0; 3]);
        }
        // The writers never touch this row, so only a `verify` that compares nothing would miss it.
        s.new_session().run("SET sql_log_bin = 0; INSERT INTO t (id) VALUES (-100)");
        assert_eq!(differences(&s), [1, 0, 0]);
    });
    running.stop_with("TERM").succeeds();
    assert!(s.count("t", "u") > 100, "the writers hardly wrote");
}

#[test]
fn twenty_runs_under_writes_raise_no_false_alarm() {
    raises_no_false_alarm(KEYED, 20);
}

#[test]
fn nor_does_a_keyless_table_under_writes() {
    raises_no_false_alarm(KEYLESS, 4);
}

#[test]
fn each_unlogged_change_is_found_and_a_resync_repairs_it() {
    let mut s = after_snapshot(KEYED);
    for (change, expected) in [
        ("UPDATE t SET body = CONCAT(body, ' ') WHERE id = 2", [0, 0, 1]),
        ("DELETE FROM t WHERE id = 10", [0, 1, 0]),
        ("INSERT INTO t (id) VALUES (11)", [1, 0, 0]),
    ] {
        s.unlogged(change);
        assert_eq!(differences(&s), expected, "{change}");
        s.request_resync("t");
        s.assert_repaired();
        assert_eq!(differences(&s), [0; 3], "{change}");
    }
}

#[test]
fn identical_keyless_rows_are_counted() {
    let mut s = after_snapshot(KEYLESS);
    s.sql("INSERT INTO t SELECT * FROM t");
    s.connector.catch_up();
    assert_eq!(differences(&s), [0; 3]);
    s.unlogged("DELETE FROM t WHERE id = 1 LIMIT 1; INSERT INTO t SELECT * FROM t WHERE id = 2");
    assert_eq!(differences(&s), [2, 1, 0]);
    s.request_resync("t");
    s.assert_repaired();
    assert_eq!(differences(&s), [0; 3]);
}

#[test]
fn the_report_has_a_part_for_each_table_and_nothing_is_written() {
    let mut s =
        Scenario::new().with_table("never_copied", KEYED, 4).started("").with_table("t", KEYED, 3);
    s.sql("UPDATE t SET version = 1; DELETE FROM t WHERE id = 3");
    s.connector.catch_up();
    let (records, topics) = (s.records("t").len(), s.connector.topic_names());

    let part = |table: &str, rows: u64, missing: u64| {
        json!({
            "table": s.qualified(table), "topic": s.topic(table), "rows": rows, "missing": missing,
            "extra": 0, "different": 0, "pending": 0, "unknown": 0, "start_deleted": false,
        })
    };
    let mut declined = part("never_copied", 4, 4);
    declined["declines_rows"] = true.into();
    let mut report = s.connector.verify(&[]);
    report["tables"].as_array_mut().unwrap().sort_by_key(|part| part["table"].to_string());
    assert_eq!(report, json!({"equal": false, "tables": [declined, part("t", 2, 0)]}));
    assert_eq!(
        s.connector.verify(&[&s.qualified("t")]),
        json!({"equal": true, "tables": [part("t", 2, 0)]})
    );
    assert_eq!((s.records("t").len(), s.connector.topic_names()), (records, topics));
}

/// These fields of each table's part of the report.
fn fields<const N: usize>(report: &Value, names: [&str; N]) -> Value {
    let parts = report["tables"].as_array().unwrap();
    parts.iter().map(|part| json!(names.map(|name| &part[name]).as_slice())).collect()
}

#[test]
fn many_tables_share_one_dump_or_need_none() {
    let mut s = Scenario::on_own_server(&["--log-output=TABLE"]).with_snapshot();
    for (table, index) in [("a", KEYED), ("b", KEYED), ("c", KEYLESS), ("d", KEYED)] {
        s = s.with_table(table, index, 3);
    }
    s.connector.catch_up();
    s.sql("SET GLOBAL general_log = ON");
    let (mut session, mut earlier_dumps) = (s.new_session(), 0);
    let mut verify = |s: &Scenario| {
        let report = s.connector.verify(&[]);
        let dumps = "SELECT COUNT(*) FROM mysql.general_log WHERE command_type LIKE 'Binlog Dump%'";
        let dumps: u32 = session.value(dumps).parse().unwrap();
        let new_dumps = dumps - std::mem::replace(&mut earlier_dumps, dumps);
        (fields(&report, ["different", "pending"]), new_dumps)
    };

    // A row differs, and nothing was executed that could explain it.
    s.unlogged("UPDATE b SET version = 7 WHERE id = 1");
    assert_eq!(verify(&s), (json!([[0, 0], [1, 0], [0, 0], [0, 0]]), 0));
    // Something was executed, and no row differs.
    s.unlogged("UPDATE b SET version = 0");
    s.sql("ALTER TABLE d COMMENT 'altered'");
    assert_eq!(verify(&s), (json!([[0, 0], [0, 0], [0, 0], [0, 0]]), 0));
    // The change of a key in `a` does not excuse the same key in `b`.
    s.unlogged("UPDATE b SET version = 7 WHERE id = 1");
    s.sql(
        "UPDATE a SET version = 1 WHERE id = 1; UPDATE b SET version = 1 WHERE id = 2;
         DELETE FROM c WHERE id = 3",
    );
    assert_eq!(verify(&s), (json!([[0, 1], [1, 1], [0, 1], [0, 0]]), 1));
}

#[test]
fn on_a_shared_topic_each_table_answers_for_its_own_records() {
    let mut s = Scenario::new().with_snapshot().with_table("a", KEYED, 3).with_table("b", KEYED, 5);
    s.sql("DELETE FROM b WHERE id <= 3");
    let merged = s.connector.with(&[
        ("transforms", "r"),
        ("transforms.r.type", "RegexRouter"),
        ("transforms.r.regex", r"(.*)\.[ab]"),
        ("transforms.r.replacement", "$1.all"),
        ("key.converter", "JsonConverter"),
        ("key.converter.schemas.enable", "false"),
    ]);
    // These records have no source block and no schema, so nothing in them names their table.
    let bare = merged.duplicate(&[
        ("transforms", "u,r"),
        ("transforms.u.type", "ExtractNewRecordState"),
        ("transforms.u.delete.tombstone.handling.mode", "tombstone"),
        ("value.converter", "JsonConverter"),
        ("value.converter.schemas.enable", "false"),
    ]);
    merged.catch_up();
    bare.catch_up();
    assert_eq!(merged.verify(&[])["equal"], true);
    assert_eq!(bare.verify(&[])["equal"], false);

    s.unlogged("DELETE FROM a WHERE id = 1; UPDATE b SET version = 1 WHERE id = 5");
    let counts = ["extra", "different", "unattributed"];
    assert_eq!(fields(&merged.verify(&[]), counts), json!([[1, 0, null], [0, 1, null]]));
    assert_eq!(fields(&bare.verify(&[]), counts), json!([[0, 0, 3], [0, 1, 3]]));
}

#[test]
fn the_report_says_which_differences_the_connector_leaves_on_purpose() {
    let mut s = Scenario::new()
        .with_table("declined", KEYED, 2)
        .with(&[("resync.keep.removed.rows", r".*\.archive")])
        .started("");
    let no_deletes = s.started_duplicate(&[("skipped.operations", "d")]);
    s = s.with_table("archive", KEYED, 3);
    s.sql("DELETE FROM archive WHERE id = 1; TRUNCATE archive");
    s.connector.catch_up();
    no_deletes.catch_up();

    let names = ["missing", "extra", "declines_rows", "keeps_rows", "skips_deletes"];
    assert_eq!(
        fields(&s.connector.verify(&[]), names),
        json!([[0, 2, null, true, null], [2, 0, true, null, null]])
    );
    assert_eq!(fields(&no_deletes.verify(&[]), names)[0], json!([0, 3, null, true, true]));
    let text = s.connector.cli("verify", &[]).exits(1).stdout;
    assert!(text.contains("keeps rows") && text.contains("snapshot settings"), "{text}");

    // The report's advice works.
    ["archive", "declined"].iter().for_each(|table| s.request_resync(table));
    s.connector.catch_up();
    assert_eq!(s.connector.verify(&[])["equal"], true);
}

#[test]
fn only_what_is_published_is_compared() {
    let mut s = Scenario::new()
        .with_snapshot()
        .with(&[("column.exclude.list", r".*\.body")])
        .with_table("t", KEYED, 3)
        .started("");
    // The topic now holds rows of two schemas, which a reader of the newer sees alike.
    s.sql("ALTER TABLE t ADD later INT FIRST; UPDATE t SET later = 1 WHERE id = 1");
    s.connector.catch_up();
    s.unlogged("UPDATE t SET body = 'other'");
    assert_eq!(differences(&s), [0; 3]);
    s.unlogged("UPDATE t SET later = 2 WHERE id = 2");
    assert_eq!(differences(&s), [0, 0, 1]);
}

#[test]
fn keys_are_printed_only_on_request_and_values_never() {
    const VALUE: &str = "a-value-that-differs";
    let mut s = after_snapshot(KEYED);
    s.unlogged(&format!(
        "UPDATE t SET body = '{VALUE}' WHERE id = 1; DELETE FROM t WHERE id = 2;
         INSERT INTO t (id, body) VALUES (11, '{VALUE}')"
    ));
    // Each key holds the secret, for which every run is searched unless it has --show-keys.
    for arguments in [&[][..], &["--json"], &["--show-keys"], &["--json", "--show-keys"]] {
        let run = s.connector.cli("verify", arguments).exits(1);
        assert!(run.stdout.contains(&s.qualified("t")), "{}", run.stdout);
        assert_eq!(run.stdout.contains(secret::TEXT), arguments.contains(&"--show-keys"));
        assert!(!run.stdout.contains(VALUE) && !run.stderr.contains(VALUE), "with {arguments:?}");
    }

    let report = s.connector.verify(&["--show-keys"]);
    let mut keys: Vec<Value> = report["tables"][0]["keys"].as_array().unwrap().clone();
    keys.sort_by_key(|entry| entry["key"]["id"].as_i64());
    let expected = [("different", 1), ("extra", 2), ("missing", 11)]
        .map(|(kind, id)| json!({"kind": kind, "key": {"id": id, "tag": secret::TEXT}}));
    assert_eq!(keys, expected);
}

#[test]
fn rows_lost_with_the_start_of_a_topic_are_unknown_and_the_rest_are_judged() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 10);
    let (topics, topic) = (s.connector.topics(), s.topic("t"));
    // Kafka deletes no records from a topic that is only compacted.
    topics.create(&topic, 1, &[("cleanup.policy", "delete")]);
    s.connector.catch_up();
    topics.delete_before(&topic, s.records("t")[4].offset);

    let report = s.connector.verify(&[]);
    let part = &report["tables"][0];
    assert_eq!(report["equal"], false);
    assert_eq!((&part["start_deleted"], &part["unknown"]), (&json!(true), &json!(4)));
    let text = s.connector.cli("verify", &[]).exits(1).stdout;
    assert!(
        text.contains("start") && !text.contains("No differences"),
        "it does not say why rows are unknown: {text}"
    );

    s.unlogged("UPDATE t SET version = 1 WHERE id IN (1, 9); DELETE FROM t WHERE id = 10");
    assert_eq!(differences(&s), [0, 1, 1]);
    s.request_resync("t");
    s.connector.catch_up();
    assert_eq!(differences(&s), [0; 3]);
    assert_eq!(s.connector.verify(&[])["tables"][0]["unknown"], 0);
}

#[test]
fn statements_logged_for_another_database_do_not_keep_it_from_judging() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 3).started("");
    s.sql(
        "CREATE DATABASE $db_b; USE $db_b; CREATE TABLE t (v INT); SET binlog_format = STATEMENT;
         UPDATE t JOIN t AS other SET t.v = 1",
    );
    assert_eq!(s.connector.verify(&[])["equal"], true);
}

#[test]
fn a_table_of_which_nothing_was_compared_is_no_pass() {
    let mut s = after_snapshot(KEYED);
    s.sql("UPDATE t SET version = 1");
    let report = s.connector.verify(&[]);
    assert_eq!((&report["equal"], &report["tables"][0]["behind"]), (&json!(false), &json!(true)));
    s.connector.catch_up();
    s.sql("UPDATE t SET version = 2 WHERE id = 1");
    assert_eq!(s.connector.verify(&[])["equal"], true);

    s.sql("TRUNCATE t");
    s.connector.cli("verify", &[]).is_refused(&["redefined or emptied", "catch up"]);
    s.fill("t", 200, 1);
    let without_snapshot = s.connector.duplicate(&[]);
    without_snapshot
        .with(&[("snapshot.max.rows.per.second", "1")])
        .stream()
        .stop_with("TERM")
        .succeeds();
    let report = without_snapshot.verify(&[]);
    assert_eq!((&report["equal"], &report["tables"][0]["copying"]), (&json!(false), &json!(true)));

    let none = s.connector.with(&[("table.include.list", r"nothing\.here")]);
    none.cli("verify", &[]).is_refused(&["no table is captured"]);
}

/// The key and the value of each record of `t`.
fn raw_records(s: &Scenario) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut records = Vec::new();
    s.connector.topics().scan(&s.topic("t"), |record| {
        records.push((record.key().unwrap().into(), record.payload().unwrap().into()));
    });
    records
}

#[test]
fn records_that_a_sink_would_misread_are_found() {
    let s = Scenario::new()
        .with_snapshot()
        .with(&[("key.converter", "JsonConverter")])
        .with_table("t", "PRIMARY KEY (id)", 3)
        .started("");
    let (topics, topic, records) = (s.connector.topics(), s.topic("t"), raw_records(&s));
    let (key, value) = (&records[0].0[..], &records[0].1[..]);
    let old_key = String::from_utf8(key.into()).unwrap().replace("int64", "int32");
    assert_ne!(old_key.as_bytes(), key);
    let found = |count: &str| {
        let report = s.connector.verify(&[]);
        assert_eq!(report["equal"], count.is_empty(), "{count}: {report}");
        assert!(count.is_empty() || report["tables"][0][count] == 1, "{count}: {report}");
    };

    topics.send_to(&topic, 0, Some(old_key.as_bytes()), Some(value));
    found("extra");
    topics.send_to(&topic, 0, Some(old_key.as_bytes()), None);
    found("deleted_by_old_key");
    topics.send_to(&topic, 0, Some(key), Some(value));
    found("");

    topics.grow(&topic, 2);
    topics.send_to(&topic, 1, Some(key), Some(value));
    found("misplaced");
}

#[test]
fn rows_from_before_a_table_had_its_key_are_extra() {
    let s = Scenario::new().with_snapshot().with_table("t", "PRIMARY KEY (id)", 3);
    let (topics, topic) = (s.connector.topics(), s.topic("t"));
    topics.create(&topic, 1, &[("cleanup.policy", "delete")]);
    s.connector.catch_up();
    topics.send_to(&topic, 0, None, Some(&raw_records(&s)[0].1));
    assert_eq!(differences(&s), [0, 1, 0]);
}

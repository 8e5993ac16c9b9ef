//! Where Connect's transform would publish a wrong value, or show a hidden one, rowcast halts.

use super::with_lines;
use crate::scenario::Scenario;

/// A started connector on the table `t`, whose transform `x` follows an unwrapping and has these options.
fn after_unwrapping(class: &str, options: &str, columns: &str) -> Scenario {
    let mut s = Scenario::new();
    let options = options.split_whitespace().map(|it| format!("\ntransforms.x.{it}"));
    let lines = format!(
        "transforms=u,x\ntransforms.u.type=ExtractNewRecordState\ntransforms.u.delete.tombstone.handling.mode=drop
         transforms.x.type={class}{}",
        String::from_iter(options)
    );
    s.connector = with_lines(&s.connector, &lines);
    s.started(&format!("CREATE TABLE t (id INT PRIMARY KEY); {columns}"))
}

#[test]
fn a_value_that_would_come_out_wrong_halts() {
    let to_time = "field=c target.type=Time unix.precision=microseconds";
    for (class, options, column, value, cause) in [
        ("Cast$Value", "spec=c:int8", "INT", "128", "no number of the type"),
        ("TimestampConverter$Value", to_time, "TIME", "'25:00:00'", "outside one day"),
        (
            "TimestampConverter$Value",
            "field=c target.type=unix",
            "DATETIME(6)",
            "NOW()",
            "must be microseconds",
        ),
    ] {
        let mut s = after_unwrapping(class, options, "");
        s.sql(&format!("ALTER TABLE t ADD c {column}; INSERT INTO t VALUES (1, {value})"));
        s.connector.halts("transform_failed", &[cause]);
    }
}

#[test]
fn a_cast_hides_no_change_of_unit_or_scale() {
    for (class, options, before, after, code) in [
        (
            "Cast$Value",
            "spec=c:int64",
            "ADD c DATETIME(3)",
            "c DATETIME(6)",
            "schema_meaning_changed",
        ),
        (
            "Cast$Key",
            "spec=id:string",
            "MODIFY id DECIMAL(5,2)",
            "id DECIMAL(7,4)",
            "key_schema_changed",
        ),
    ] {
        let mut s = after_unwrapping(class, options, &format!("ALTER TABLE t {before}"));
        s.sql(&format!("INSERT INTO t (id) VALUES (1); ALTER TABLE t MODIFY {after}; INSERT INTO t (id) VALUES (2)"));
        s.connector.halts(code, &[&s.qualified("t")]);
    }
}

#[test]
fn a_mask_that_misses_its_column_halts() {
    for (first, cause) in [("", "is inside before"), ("f,", "is now the field")] {
        let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY, email TEXT)");
        s.sql("INSERT INTO t VALUES (1, '$secret')");
        let flatten = "transforms.f.type=Flatten$Value\ntransforms.f.delimiter=_";
        let flatten = if first.is_empty() { "" } else { flatten };
        let lines = format!(
            "transforms={first}m\n{flatten}\ntransforms.m.type=MaskField$Value\ntransforms.m.fields=email"
        );
        let run = with_lines(&s.connector, &lines).run();
        assert!(run.code != Some(0) && run.stderr.contains(cause), "{run}");
        assert_eq!(s.connector.topic_names(), [""; 0]);
    }
}

#[test]
fn the_topic_of_a_table_with_no_key_gets_the_partitions_that_its_rows_are_spread_over() {
    let mut s = Scenario::new();
    s.connector = with_lines(
        &s.connector,
        "topic.creation.default.partitions=3\ntransforms=x\ntransforms.x.type=PartitionRouting
         transforms.x.partition.payload.fields=change.n\ntransforms.x.partition.topic.num=3",
    );
    let mut s = s.started("CREATE TABLE t (n INT)");
    s.sql("INSERT INTO t VALUES (0), (1), (2)");
    s.connector.catch_up();
    let topics = s.connector.topics();
    assert!((0..3).all(|partition| topics.high_watermark(&s.topic("t"), partition) > 0));
}

//! Offsets that a running Debezium gives only by chance, and what `check --take-over` must find.

use rowcast_tests::connector::Connector;
use rowcast_tests::run::Run;
use serde_json::{Value, json};

use super::records::published;
use super::with_lines;
use crate::scenario::Scenario;

fn with_offset(connector: &Connector, command: &str, offset: &Value, flags: &[&str]) -> Run {
    let reply = json!({"offsets": [{"partition": {"server": connector.settings["topic.prefix"]}, "offset": offset}]});
    let file = connector.write("offsets.json", &format!("\u{feff}{reply:#}\r\n"));
    connector.cli(command, &[&[file.to_str().unwrap()], flags].concat())
}

/// Runs one transaction, and returns Debezium's offset at its BEGIN.
fn offset_in(s: &mut Scenario, statements: &str) -> Value {
    s.sql("FLUSH BINARY LOGS");
    let (gtids, file) = (
        s.session.value("SELECT @@gtid_executed"),
        s.session.column("SHOW BINARY LOGS").pop().unwrap(),
    );
    s.sql(&format!("BEGIN; {statements}; COMMIT"));
    let events = s.session.rows(&format!("SHOW BINLOG EVENTS IN '{file}'"));
    let pos: u64 =
        events.iter().find(|event| event[2].ends_with("Gtid")).unwrap()[4].parse().unwrap();
    json!({"file": file, "pos": pos, "gtids": gtids})
}

fn at(offset: &Value, event: u32, row: u32) -> Value {
    let mut offset = offset.clone();
    (offset["event"], offset["row"]) = (event.into(), row.into());
    offset
}

/// Each record of the table `t`, as its operation and id.
fn records(connector: &Connector) -> String {
    let topics = published(connector, &connector.servers.kafka);
    let records = topics
        .iter()
        .filter(|((topic, _), _)| topic.ends_with(".t"))
        .flat_map(|(_, records)| records);
    let word = |it: &Value| {
        format!(
            "{}{}",
            it["value"]["payload"]["op"].as_str().unwrap_or("-"),
            it["key read"]["payload"]["id"]
        )
    };
    records.map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_import_goes_on_from_the_very_record() {
    let mut s = Scenario::on_own_server(&[]);
    s.sql("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE other (id INT); INSERT INTO t VALUES (9)");
    s.connector = with_lines(&s.connector, "table.include.list=$db.t");
    let changes = "INSERT INTO other VALUES (1); INSERT INTO t VALUES (1), (2), (3); DELETE FROM t WHERE id < 4";
    for compression in ["OFF", "ON"] {
        s.sql(&format!("SET binlog_transaction_compression = {compression}"));
        // The offset cannot be in this transaction, which has too few rows.
        s.sql("DELETE FROM t WHERE id = 9; INSERT INTO t VALUES (9)");
        let begin = offset_in(&mut s, changes);
        let mut with_itself = at(&begin, 4, 2);
        with_itself["gtids"] = s.session.value("SELECT @@gtid_executed").into();
        let mut elsewhere = at(&begin, 4, 2);
        elsewhere["file"] = "before-a-failover.000007".into();
        let mut elsewhere_with_itself = elsewhere.clone();
        elsewhere_with_itself["gtids"] = with_itself["gtids"].clone();
        for (offset, expected) in [
            (begin.clone(), "c1 c2 c3 d1 -1 d2 -2 d3 -3"),
            (at(&begin, 4, 2), "c3 d1 -1 d2 -2 d3 -3"),
            (with_itself, "c3 d1 -1 d2 -2 d3 -3"),
            (elsewhere, "c1 c2 c3 d1 -1 d2 -2 d3 -3"),
            (elsewhere_with_itself, "c1 c2 c3 d1 -1 d2 -2 d3 -3"),
            // No record of that delete is on the topic, so it cannot count as done.
            (at(&begin, 6, 2), "d2 -2 d3 -3"),
            (at(&begin, 7, 0), ""),
        ] {
            let connector = s.connector.duplicate(&[]);
            with_offset(&connector, "offsets import", &offset, &[]).succeeds();
            connector.catch_up();
            assert_eq!(records(&connector), expected, "{offset}, compression {compression}");
        }
    }

    // Debezium can stop between a delete and its tombstone.
    for tombstones in ["false", "true"] {
        let earlier = s.started_duplicate(&[
            ("tombstones.on.delete", tombstones),
            ("snapshot.mode", "no_data"),
        ]);
        let offset =
            at(&offset_in(&mut s, "INSERT INTO t VALUES (5); DELETE FROM t WHERE id = 5"), 4, 1);
        earlier.catch_up();
        let successor =
            earlier.duplicate(&[("topic.prefix", &earlier.name), ("tombstones.on.delete", "true")]);
        successor.run().is_refused(&["offsets import"]);
        with_offset(&successor, "offsets import", &offset, &[]).succeeds();
        successor.catch_up();
        assert_eq!(records(&successor), "c5 d5 -5");
        with_offset(&successor, "offsets import", &offset, &[])
            .is_refused(&["replaces the checkpoint", "--yes"]);
    }

    // An earlier primary's last transaction is not published again, over the changes since.
    s.transaction("INSERT INTO t VALUES (6)");
    let earlier = s.started_duplicate(&[]);
    s.sql("DELETE FROM t WHERE id = 6");
    earlier.catch_up();
    s.sql("INSERT INTO t VALUES (7), (8)");
    let gtids = s.session.value("SELECT @@gtid_executed");
    let offset = json!({"file": "before-a-failover.000007", "pos": 900, "gtids": gtids, "event": 2, "row": 1});
    let connector = s.connector.duplicate(&[]);
    with_offset(&connector, "offsets import", &offset, &[]).succeeds();
    connector.catch_up();
    assert_eq!(records(&connector), "c7 c8");

    // Once the transaction is purged, only the table has its rows.
    s.purge_binlogs();
    let successor = earlier.duplicate(&[("topic.prefix", &earlier.name)]).with_snapshot();
    with_offset(&successor, "offsets import", &offset, &[]).succeeds();
    successor.catch_up();
    assert_eq!(records(&successor), "d6 -6 r7 r8 r9");
}

#[test]
fn an_import_snapshots_the_tables_whose_rows_were_never_published() {
    let mut s = Scenario::new().with_snapshot();
    for (table, ids) in [("a", [1, 2]), ("b", [3, 4])] {
        let rows = ids.map(|id| format!("({id}, '{}.{table}')", s.db)).join(", ");
        s.sql(&format!(
            "CREATE TABLE {table} (id INT PRIMARY KEY, place VARCHAR(40)); INSERT INTO {table} VALUES {rows}"
        ));
    }
    s.sql("CREATE TABLE unused LIKE a");
    let route = "transforms.r.type=org.apache.kafka.connect.transforms.RegexRouter
        transforms.r.regex=.*\ntransforms.r.replacement=$p.all";
    let unwrap = "transforms.u.type=io.debezium.transforms.ExtractNewRecordState
        transforms.u.delete.tombstone.handling.mode=tombstone";
    let only_b = "table.include.list=$db.b";
    // The earlier connector stands for a Debezium that published only the table `a`.
    for (lines, successor_lines, expected) in [
        (String::new(), "", 4),
        (String::new(), "snapshot.mode=no_data", 2),
        (format!("transforms=r\n{route}"), "", 4),
        (format!("transforms=r\n{route}"), only_b, 4),
        (format!("transforms=u,r\n{route}\n{unwrap}"), "", 4),
        (format!("transforms=u\n{unwrap}\ntransforms.u.route.by.field=place"), "", 4),
    ] {
        let base = with_lines(&s.connector.duplicate(&[]), &lines);
        with_lines(&base, "table.include.list=$db.a").catch_up();
        let successor =
            with_lines(&base.duplicate(&[("topic.prefix", &base.name)]), successor_lines);
        if !successor_lines.is_empty() {
            successor.topics().create(&format!("{}.{}", base.name, s.qualified("b")), 1, &[]);
        }
        let offset =
            json!({"file": "", "pos": 0, "gtids": s.session.value("SELECT @@gtid_executed")});
        let import = with_offset(&successor, "offsets import", &offset, &[]).succeeds();
        let is_named = |table| import.logs(&[&s.qualified(table), "has rows"]);
        assert_eq!(["a", "b", "unused"].map(is_named), [false, true, false], "{lines}: {import}");
        successor.catch_up();
        let (topics, mut count) = (successor.topics(), 0);
        let names = [successor.topic_names(), topics.starting_with(&format!("{}.", s.db))].concat();
        topics.scan_all(&names, |_| count += 1);
        assert_eq!(count, expected, "{lines} {successor_lines}");
    }
}

#[test]
fn a_taken_over_topic_keeps_its_rows_and_gains_no_declined_ones() {
    let mut s = Scenario::new();
    s.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0)");
    // The earlier connector stands for a Debezium that took no snapshot, and missed a delete.
    s = s.started("");
    s.sql("INSERT INTO t VALUES (2, 0), (3, 0)");
    s.connector.catch_up();
    s.unlogged("DELETE FROM t WHERE id = 2; UPDATE t SET n = 1");
    let successor = s.connector.duplicate(&[("topic.prefix", &s.connector.name)]);
    let offset = json!({"file": "", "pos": 0, "gtids": s.session.value("SELECT @@gtid_executed")});
    let import = with_offset(&successor, "offsets import", &offset, &[]).succeeds();
    assert!(import.logs(&["keep them until `rowcast resync`"]), "{import}");

    let audited = successor.with(&[("resync.interval.ms", "1")]);
    let mut running = audited.stream();
    running.until_it_logs(&["resynced", "0 missing, 1 different and 0 extra"]);
    running.stop_with("TERM").succeeds();
    assert_eq!(records(&successor), "c2 c3 r3");
    successor.cli("resync", &[&s.qualified("t")]).succeeds();
    successor.catch_up();
    assert_eq!(records(&successor), "c2 c3 r3 d2 -2 r1");
}

#[test]
fn an_import_with_no_gtids_goes_on_from_the_very_record_or_is_refused() {
    let mut s = Scenario::on_own_stock_server(&[]);
    s.sql("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); FLUSH BINARY LOGS");
    let (file, pos) = s.session.binlog_end();
    let mut begin =
        offset_in(&mut s, "INSERT INTO t (id) VALUES (1), (2), (3); DELETE FROM t WHERE id = 1");
    begin.as_object_mut().unwrap().remove("gtids");
    s.sql("ALTER TABLE t ADD c INT FIRST, RENAME COLUMN id TO k; ALTER TABLE t CHANGE k id INT");
    let (last_file, end) = s.session.binlog_end();
    let imported = [
        (json!({"file": file, "pos": pos}), "c1 c2 c3 d1 -1"),
        (begin.clone(), "c1 c2 c3 d1 -1"),
        (at(&begin, 2, 2), "c3 d1 -1"),
        (at(&begin, 5, 0), ""),
        (json!({"file": last_file, "pos": end}), ""),
    ]
    .map(|(offset, expected)| {
        let connector = s.connector.duplicate(&[]);
        with_offset(&connector, "offsets import", &offset, &[]).succeeds();
        (connector, offset, expected)
    });

    let mut of_another_time = at(&begin, 2, 2);
    of_another_time["ts_sec"] = 1_000_000_000.into();
    let inside_an_event = json!({"file": last_file, "pos": end - 9});
    for offset in [of_another_time, inside_an_event, json!({"file": last_file, "pos": end + 9})] {
        with_offset(&s.connector, "offsets import", &offset, &[])
            .is_refused(&[&last_file, "offsets reset"]);
    }

    // The import has stored the definitions, and a later import cannot undo this statement.
    s.sql("ALTER TABLE t DROP a");
    with_offset(&s.connector, "offsets import", &begin, &[])
        .is_refused(&["definition_unknown", &s.qualified("t")]);
    for (connector, offset, expected) in imported {
        connector.catch_up();
        assert_eq!(records(&connector), expected, "{offset}");
    }
}

#[test]
fn the_check_finds_what_would_break_and_changes_nothing() {
    let mut s = Scenario::on_own_server(&[]).with(&[("topic.creation.default.partitions", "3")]);
    s = s.started("CREATE TABLE t (id INT PRIMARY KEY, doc JSON, n INT DEFAULT 7, plain INT)");
    let early = offset_in(&mut s, "INSERT INTO t (id) VALUES (1), (2), (3), (4), (5), (6)");
    s.connector.catch_up();
    let successor = s.connector.duplicate(&[("topic.prefix", &s.connector.name)]);
    let report = with_offset(&successor, "check", &early, &["--take-over"]).succeeds().stdout;
    for words in [
        "t.doc: ",
        "t.n: NULL",
        "6 of the first 6 rows",
        "last 6 keys are in the partitions",
        "it can be read",
    ] {
        assert!(report.contains(words) && !report.contains("t.plain"), "{words}: {report}");
    }

    s.sql("SET GLOBAL binlog_row_metadata = MINIMAL; DELETE FROM t; SET GLOBAL binlog_row_metadata = FULL");
    s.sql("ALTER TABLE t MODIFY plain TEXT FIRST");
    let key =
        s.records("t").into_iter().find(|record| record.partition > 0).unwrap().key_bytes.unwrap();
    successor.topics().send(&s.topic("t"), &key, None);
    let changed = with_lines(&successor, "message.key.columns=$db.t:id,n");
    let problems = [
        "keys would differ",
        "not in the partitions",
        "definition_unknown",
        "registry would refuse",
    ];
    let report = with_offset(&changed, "check", &early, &["--take-over"]).exits(2).stdout;
    for words in problems {
        assert!(
            report.lines().any(|it| it.starts_with("problem") && it.contains(words)),
            "{words}: {report}"
        );
    }
    assert_eq!(successor.topics().starting_with(&format!("_rowcast.{}", successor.name)), [""; 0]);
    assert_eq!(
        successor.servers.registry.version_count(&format!("{}-value", s.topic("t"))).unwrap(),
        1
    );

    for (member, value, words) in [
        ("snapshot", json!("INITIAL"), "unfinished"),
        ("gtids", json!("x"), "gtids are"),
        ("pos", json!("x"), "not one of"),
    ] {
        let mut offset = early.clone();
        offset[member] = value;
        with_offset(&successor, "offsets import", &offset, &[]).is_refused(&[words]);
    }
}

#[test]
fn the_settings_that_choose_a_start_and_a_source_apply() {
    let mut s = Scenario::on_own_server(&[]);
    s.sql(
        "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE beats (n INT); INSERT INTO t VALUES (1)",
    );
    let foreign = s.transaction("INSERT INTO t VALUES (2)");
    s.sql(&format!("GRANT INSERT ON $db.beats TO {}", rowcast_tests::servers::mysql::USER));
    let based =
        "snapshot.mode=configuration_based\nsnapshot.mode.configuration.based.snapshot.data=true";
    for (lines, expected) in [
        ("snapshot.mode=never", "c1 c2"),
        (&format!("snapshot.mode=never\ngtid.source.excludes={}", &foreign[..36]), "c1"),
        (based, "r1 r2"),
    ] {
        let connector = with_lines(&s.connector.duplicate(&[]), lines);
        connector.catch_up();
        assert_eq!(records(&connector), expected, "{lines}");
    }
    s.connector.duplicate(&[("snapshot.mode", "recovery")]).run().is_refused(&["offsets import"]);
    let unregistered = s.connector.duplicate(&[
        ("snapshot.mode", "never"),
        ("value.converter.auto.register.schemas", "false"),
    ]);
    unregistered.halts("schema_not_registered", &["-value"]);
    let beating = with_lines(
        &s.connector,
        "heartbeat.interval.ms=50\nheartbeat.action.query=INSERT INTO $db.beats VALUES (1)",
    );
    beating.stream().until("two beats", |_| s.count("beats", "c") > 1);
}

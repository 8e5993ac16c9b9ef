//! A position that is a file and an offset.

use std::thread;

use rowcast_tests::connector::Connector;
use rowcast_tests::datum::Datum;
use rowcast_tests::servers::mysql::SURVIVES_KILL;
use rowcast_tests::servers::{Mysql, Servers};
use rowcast_tests::wait;

use crate::load::{self, ROWS};
use crate::scenario::{KEYED, KEYLESS, Scenario};
use crate::seed;

/// A scenario on a server of its own, whose connector has published one row.
fn with_one_row(flags: &[&str]) -> Scenario {
    let mut s = Scenario::on_own_stock_server(flags)
        .with_snapshot()
        .started("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, day DATE)");
    insert(&mut s, 1);
    s.connector.catch_up();
    s
}

fn insert(s: &mut Scenario, transactions: usize) {
    s.sql(&"INSERT INTO t () VALUES ();".repeat(transactions));
}

fn end(s: &mut Scenario) -> String {
    let (file, offset) = s.session.binlog_end();
    format!("{file}:{offset}")
}

fn checkpoint(connector: &Connector) -> String {
    let checkpoint = &connector.offsets()["checkpoint"];
    format!("{}:{}", checkpoint["file"].as_str().unwrap(), checkpoint["position"])
}

fn exports_gtids(connector: &Connector) -> bool {
    connector.cli("offsets export", &[]).succeeds().json()["offsets"][0]["offset"]["gtids"]
        .is_string()
}

#[test]
fn a_prepared_xa_transaction_holds_back_only_itself() {
    let mut s = with_one_row(&[SURVIVES_KILL]);
    s.prepare("kept", "INSERT INTO t (id) VALUES (100)");
    s.prepare("undone", "INSERT INTO t (id) VALUES (200)");
    s.sql(
        "SET binlog_transaction_compression = ON; INSERT INTO t (id) VALUES (2); FLUSH BINARY LOGS",
    );
    s.connector.catch_up();
    s.sql("XA ROLLBACK 'undone'; INSERT INTO t (id) VALUES (3)");
    s.connector.catch_up();
    s.sql("XA COMMIT 'kept'");
    // After a crash, the file ends with no rotation.
    s.connector.servers.mysql.kill();
    s.connector.servers.mysql.restart().unwrap();
    s.session = s.new_session();
    s.sql("INSERT INTO t (id) VALUES (4)");
    s.assert_exact().flags_nothing();
    assert_eq!(s.ids("t"), [1, 2, 3, 100, 4]);
    assert!(s.records("t").iter().all(|record| record.change().source["gtid"] == Datum::Null));
    assert_eq!(checkpoint(&s.connector), end(&mut s));
}

#[test]
fn a_reset_a_restore_or_another_server_halts() {
    let mut s = with_one_row(&[SURVIVES_KILL]);
    let mysql = s.connector.servers.mysql.clone();
    let copy = mysql.restored_copy().unwrap();
    s.session = s.new_session();
    let at = |connector: &Connector, server: &Mysql| {
        connector.with(&[("database.port", &server.port.to_string())])
    };
    // Both servers now begin a file of the same name, and log transactions of the same size.
    copy.session().run(&format!("USE {}; {}", s.db, "INSERT INTO t () VALUES ();".repeat(3)));
    insert(&mut s, 1);
    s.connector.catch_up();
    at(&s.connector, &copy).run().halts("position_diverged", &["offsets reset"]);
    at(&s.connector, &Servers::shared_stock().mysql)
        .run()
        .halts("position_diverged", &["another server"]);
    s.assert_exact();

    // The same place is there again within the same second, so only the last transaction tells.
    mysql.forget_binlog();
    s.connector.run().halts("position_diverged", &[]);
    s.connector.cli("offsets reset", &["--yes"]).succeeds();
    s.assert_repaired();
    insert(&mut s, 1);
    let mut running = s.connector.stream();
    running.until("the row", |_| s.ids("t").contains(&3));
    mysql.forget_binlog();
    insert(&mut s, 3);
    running.finish().halts("position_diverged", &[]);
    assert_eq!(s.ids("t"), [1, 2, 3]);
}

#[test]
fn a_purge_halts_only_if_something_unread_may_be_gone() {
    let mut s = with_one_row(&[]);
    let mut running = s.connector.stream();
    s.purge_binlogs();
    let place = end(&mut s);
    running.until("the checkpoint to follow the rotation", |_| checkpoint(&s.connector) == place);
    running.stop_with("KILL");
    insert(&mut s, 1);
    s.assert_exact();
    insert(&mut s, 1);
    s.purge_binlogs();
    s.connector.halts("position_purged", &[]);
    s.with(&[("snapshot.mode", "when_needed")]).assert_repaired();
}

#[test]
fn gtid_mode_can_be_switched_on_and_off_under_a_running_stream() {
    let mut s = with_one_row(&[]);
    let (stopped, mut rows) = (s.started_duplicate(&[]), 1);
    let mut step = |s: &mut Scenario, running: &mut rowcast_tests::run::Running, mode: &str| {
        s.sql(&format!("SET GLOBAL enforce_gtid_consistency = ON, GLOBAL gtid_mode = {mode}"));
        insert(s, 1);
        rows += 1;
        running.until("the row", |_| s.ids("t").len() == rows);
    };
    let mut running = s.connector.stream();
    for mode in ["OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"] {
        step(&mut s, &mut running, mode);
    }
    running.until_it_logs(&["every transaction now has a GTID"]);
    assert!(!running.stop_with("TERM").succeeds().logs(&["WARN"]));
    assert!(
        exports_gtids(&s.connector)
            && s.connector.checkpoint() == s.session.value("SELECT @@gtid_executed")
    );

    // The server refuses to send what this connector has yet to read.
    stopped.halts("missing_gtid", &["ON_PERMISSIVE"]);
    let mut running = s.connector.stream();
    step(&mut s, &mut running, "ON_PERMISSIVE");
    stopped.catch_up();
    assert_eq!(stopped.records(&s.topic("t").replace(&s.connector.name, &stopped.name)).len(), 5);
    for mode in ["OFF_PERMISSIVE", "OFF"] {
        step(&mut s, &mut running, mode);
    }
    running.stop_with("TERM").succeeds();
    assert!(!exports_gtids(&s.connector));
    s.assert_exact().flags_nothing();
    assert_eq!(s.ids("t"), [1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn files_with_no_gtid_are_not_skipped_by_a_dump_of_gtids() {
    let mut s =
        Scenario::on_own_server(&[]).started("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)");
    s.sql(
        "SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE; INSERT INTO t VALUES (1);
         SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = ON; INSERT INTO t VALUES (2)",
    );
    s.connector.halts("missing_gtid", &[]);
    s.sql("SET GLOBAL gtid_mode = ON_PERMISSIVE");
    s.assert_exact();
    assert_eq!(s.ids("t"), [1, 2]);
}

#[test]
fn the_checkpoint_can_be_moved_by_places() {
    let mut s = with_one_row(&[]);
    let first = end(&mut s);
    s.sql("SET sql_mode = ''; INSERT INTO t VALUES (2, '0000-00-00'); DELETE FROM t WHERE id = 2");
    let halted = s
        .connector
        .halts("invalid_date", &[&format!("place:  {}", first.split_once('.').unwrap().1)]);
    assert!(!halted.stderr.contains("GTID:") && s.connector.offsets()["halt"]["gtid"].is_null());
    let skip = s.connector.cli("offsets skip", &["--yes"]).succeeds();
    assert!(skip.logs(&["the transaction at"]) && skip.logs(&[&s.qualified("t")]), "{skip}");
    s.connector.halts("invalid_date", &[]);
    s.connector.cli("offsets skip", &["--yes"]).succeeds();
    let second = end(&mut s);
    insert(&mut s, 1);
    s.assert_repaired();

    let set = |connector: &Connector, place: &str| connector.cli("offsets set", &[place, "--yes"]);
    assert!(set(&s.connector, &second).succeeds().logs(&["published a second time"]));
    assert_eq!(checkpoint(&s.connector), second);
    s.connector.catch_up();
    assert_eq!(s.ids("t"), [1, 3, 3]);
    insert(&mut s, 1);
    let last = end(&mut s);
    assert!(set(&s.connector, &last).succeeds().logs(&["never published"]));
    s.assert_repaired();
    assert_eq!(s.snapshot_ids("t"), [4]);

    let (file, offset) = second.split_once(':').unwrap();
    let after_first_event =
        &s.session.rows(&format!("SHOW BINLOG EVENTS IN '{file}' FROM {offset} LIMIT 1"))[0][4];
    set(&s.connector, &format!("{file}:{after_first_event}"))
        .is_refused(&["not between two transactions", offset]);
    set(&s.connector, "binlog.000099:4").is_refused(&["has not reached"]);
    set(&s.connector, "").is_refused(&["FILE:OFFSET"]);
}

#[test]
fn a_snapshot_waits_for_a_logged_transaction_that_has_no_gtid() {
    let mut s = with_one_row(&[]);
    s.sql(
        "INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so';
         SET GLOBAL rpl_semi_sync_source_timeout = 600000, GLOBAL rpl_semi_sync_source_enabled = ON",
    );
    let (mut running, mut writer) = (s.connector.stream(), s.new_session());
    let writing = thread::spawn(move || writer.run("UPDATE t SET day = '2024-02-29'"));
    running.until("the change", |_| s.count("t", "u") == 1);
    s.connector.cli("snapshot", &[&s.qualified("t")]).succeeds();
    let listings = "SELECT variable_value FROM performance_schema.global_status WHERE variable_name = 'Questions'";
    let before: u64 = s.session.value(listings).parse().unwrap();
    wait::until("the snapshot to try for a while", || {
        s.session.value(listings).parse::<u64>().unwrap() > before + 200
    });
    assert_eq!(s.count("t", "r"), 0);
    s.sql("SET GLOBAL rpl_semi_sync_source_enabled = OFF");
    writing.join().unwrap();
    running.until("the snapshot", |_| s.count("t", "r") == 1);
    assert_ne!(s.records("t").pop().unwrap().after()["day"], Datum::Null);
}

#[test]
fn snapshots_and_verify_are_exact_under_load() {
    let flags = ["--sync-binlog=1", "--binlog-group-commit-sync-delay=2000"];
    let s = Scenario::on_own_stock_server(&flags)
        .with_snapshot()
        .with(&[("incremental.snapshot.chunk.size", "20")])
        .with_table("t", KEYED, ROWS)
        .with_table("u", KEYLESS, ROWS);
    let change_keyless = |session: &mut rowcast_tests::sql::Session, _: &mut _| {
        session.run("UPDATE u SET version = version + 1 ORDER BY RAND() LIMIT 3; DO SLEEP(0.005)");
    };
    load::during(
        &s,
        &[load::change_rows, load::change_rows, change_keyless],
        &mut seed::rng(),
        |_| {
            let mut running = s.connector.stream();
            running.until("the snapshots", |_| {
                ["t", "u"].iter().all(|it| s.count(it, "r") > 0 && s.snapshot_state(it).is_null())
            });
            assert_eq!(s.connector.verify(&[])["equal"], true);
            running.stop_with("KILL");
        },
    );
    s.assert_exact().flags_nothing();
}

#[test]
#[ignore = "writes a transaction of over 4 GiB"]
fn offsets_past_4_gib_are_counted() {
    let mut s = with_one_row(&["--sync-binlog=1", "--binlog-group-commit-sync-delay=200000"]);
    s.connector.set("table.exclude.list", r".*\.large");
    s.sql("CREATE TABLE large (body LONGBLOB) ENGINE = BLACKHOLE");
    let mut large = s.new_session();
    let writing = thread::spawn(move || {
        large.run(&format!(
            "BEGIN; {} COMMIT",
            "INSERT INTO large VALUES (REPEAT('x', 1 << 24));".repeat(258)
        ))
    });
    // One of these commits waits for the large one to be written, and gets into its file.
    let writers = [(); 3].map(|()| s.new_session());
    thread::scope(|scope| {
        for mut writer in writers {
            let writing = &writing;
            scope.spawn(move || {
                while !writing.is_finished() {
                    writer.run("INSERT INTO t () VALUES ()");
                }
            });
        }
    });
    s.assert_exact().flags_nothing();
    let source = |record: &rowcast_tests::records::Record| record.change().source.clone();
    let late = s
        .records("t")
        .iter()
        .map(source)
        .find(|it| it["pos"].int() > 1 << 32)
        .expect("a row past 4 GiB");

    // A dump cannot start there, so it starts earlier and passes over what is done.
    let (file, count) = (late["file"].text(), s.ids("t").len());
    let size =
        s.session.rows("SHOW BINARY LOGS").into_iter().find(|it| it[0] == file).unwrap().remove(1);
    let events =
        s.session.rows(&format!("SHOW BINLOG EVENTS IN '{file}' FROM {}", late["pos"].int()));
    let next = events
        .iter()
        .find(|it| it[2] == "Anonymous_Gtid" || it[2] == "Rotate")
        .map_or(size, |it| it[1].clone());
    s.connector.cli("offsets set", &[&format!("{file}:{next}"), "--yes"]).succeeds();
    s.connector.catch_up();
    let records = s.records("t");
    let first_repeat =
        records[..count].iter().position(|it| source(it)["pos"] == late["pos"]).unwrap() + 1;
    assert_eq!(s.ids("t")[count..], s.ids("t")[first_repeat..count]);
}

//! rowcast holds up neither the application nor its own stream.

use std::thread;

use rowcast_tests::connector::Connector;
use rowcast_tests::names::unique_name;
use rowcast_tests::run::Running;
use rowcast_tests::servers::{connect, mysql};
use rowcast_tests::sql::Session;
use rowcast_tests::wait;

use crate::load::{self, ROWS, change_rows};
use crate::scenario::{KEYED, KEYLESS, Scenario};
use crate::seed;
use crate::snapshot::slowed;

/// A session whose statements fail if they wait for a lock, long before any of these reads could
/// end.
fn impatient_session(s: &Scenario) -> Session {
    let mut session = s.new_session();
    session.run("SET lock_wait_timeout = 10");
    session
}

fn is_read(s: &mut Scenario, table: &str) -> bool {
    let sql = format!(
        "SELECT 1 FROM performance_schema.metadata_locks
           JOIN performance_schema.threads ON thread_id = owner_thread_id
         WHERE object_schema = DATABASE() AND object_name = '{table}' AND lock_status = 'GRANTED'
           AND processlist_command = 'Execute' AND processlist_time >= 1"
    );
    !s.session.rows(&sql).is_empty()
}

/// An account with SELECT on one database, and the two grants for replication.
fn with_least_grants(mut s: Scenario) -> Scenario {
    let user = s.own_account("REPLICATION SLAVE, REPLICATION CLIENT", "");
    s.sql(&format!("GRANT SELECT ON $db.* TO {user}"));
    s
}

#[test]
fn a_read_gives_way_to_what_waits_behind_it() {
    let mut s = with_least_grants(Scenario::new());
    // The tables must be larger than the sockets' buffers. They are unlogged, so other tests need
    // not read their rows.
    s.sql("CREATE TABLE t (id INT, body TEXT); CREATE TABLE old (id INT, body TEXT) ENGINE MyISAM");
    s.sql("SET sql_log_bin = 0");
    s.fill("t", 2_000, 15_000);
    s.sql("INSERT INTO old SELECT * FROM t; SET sql_log_bin = 1");
    s.connector.catch_up();
    let alter = "ALTER TABLE t COMMENT 'altered'";
    for (command, table, statement) in [
        ("run", "t", "LOCK TABLES t WRITE"),
        ("run", "old", "UPDATE old SET id = 0 WHERE id = 1"),
        ("verify", "t", alter),
        ("check", "t", alter),
    ] {
        let only = s.qualified(table);
        let slow = [("snapshot.max.rows.per.second", "10"), ("table.include.list", only.as_str())];
        let running = match command {
            "run" => s.connector.duplicate(&slow).with_snapshot().stream(),
            "check" => s.connector.with(&slow).spawn(command, &["--data"]),
            _ => s.connector.with(&slow).spawn(command, &[]),
        };
        wait::until("the scan", || is_read(&mut s, table));
        impatient_session(&s).run(statement);
        running.stop_with("KILL");
    }
}

fn slow_chunk() -> (Scenario, Running) {
    let mut s = with_least_grants(Scenario::new()).with_table("t", KEYED, 3).started("");
    let filter = "id = 1 OR body IS NULL OR SLEEP(IF(version = 0, 100, 0)) = 0";
    s.connector.cli("snapshot", &[&s.qualified("t"), "--where", filter]).succeeds();
    let running = s.connector.stream();
    wait::until("the chunk", || is_read(&mut s, "t"));
    (s, running)
}

#[test]
fn a_slow_chunk_gives_way_and_is_read_again() {
    let (s, mut running) = slow_chunk();
    impatient_session(&s).run("LOCK TABLES t WRITE; UPDATE t SET version = 1; UNLOCK TABLES");
    running.until_it_logs(&[&format!("copied {}", s.qualified("t"))]);
    assert!(running.stop_with("TERM").succeeds().logs(&["WARN", "gave way"]));
    assert_eq!(s.connector.verify(&[])["equal"], true);
}

#[test]
fn a_slow_chunk_ends_with_the_process() {
    let (s, running) = slow_chunk();
    running.stop_with("TERM").succeeds();
    // `SLEEP` notices by itself that its client is gone, but only every five seconds.
    s.new_session().run("SET lock_wait_timeout = 2; ALTER TABLE t COMMENT 'altered'");
}

#[test]
fn a_busy_keyless_table_is_snapshotted_beside_a_long_query() {
    let mut s = Scenario::on_own_server(&["--sync-binlog=1", "--lock-wait-timeout=10"])
        .with_snapshot()
        .with_table("t", KEYLESS, ROWS);
    let user = s.own_account(mysql::GRANTS, "");
    let (mut slow, mut owners) = (s.new_session(), [s.new_session(), s.new_session()]);
    let slow_id = slow.value("SELECT CONNECTION_ID()");
    let query = thread::spawn(move || slow.try_run("SELECT SLEEP(1000) FROM t LIMIT 1"));
    let flushes = "SHOW GLOBAL STATUS LIKE 'Com_flush'";
    let before = s.session.rows(flushes);
    // A writer that is held up fails, and its panic fails the test.
    load::during(&s, &[change_rows as load::Writer; 8], &mut seed::rng(), |_| {
        s.connector.catch_up();
        // While a session owns a GTID, the server always has a transaction that may be committing.
        for owner in &mut owners {
            owner.run("SET @next = CONCAT(UUID(), ':1'); SET gtid_next = @next; BEGIN");
        }
        s.connector.cli("snapshot", &[&s.qualified("t")]).succeeds();
        s.connector.catch_up();
        s.new_session().run(&format!("REVOKE RELOAD, LOCK TABLES ON *.* FROM {user}"));
        s.connector.cli("snapshot", &[&s.qualified("t")]).succeeds();
        s.connector.catch_up();
    });
    assert!(!query.is_finished(), "the snapshot waited for the query");
    assert_eq!(s.session.rows(flushes), before);
    s.sql(&format!("KILL {slow_id}"));
    s.assert_exact();
}

fn as_debezium(connector: &Connector) -> Connector {
    connector.with(&[
        ("connector.class", connect::CLASS),
        ("debezium.version", "3.6"),
        ("key.converter", "io.confluent.connect.avro.AvroConverter"),
        ("value.converter", "io.confluent.connect.avro.AvroConverter"),
        ("include.schema.changes", "false"),
        ("skipped.operations", "none"),
        ("snapshot.max.threads", "1"),
        ("database.server.id", &rand::random_range(1_000..1_000_000).to_string()),
    ])
}

#[test]
fn a_locked_table_holds_up_no_other() {
    let mut s = Scenario::new().with_snapshot();
    for table in ["a", "m", "z"] {
        s = s.with_table(table, KEYED, 30);
    }
    s.sql("CREATE TABLE beats (id INT)");
    s.own_account("SELECT, INSERT, REPLICATION SLAVE, REPLICATION CLIENT", "");
    let (beat, masked) = (format!("INSERT INTO {}.beats VALUES (1)", s.db), s.qualified("m.body"));
    s.connector = as_debezium(&slowed(&s.connector, 0)).with(&[
        ("heartbeat.interval.ms", "100"),
        ("heartbeat.action.query", &beat),
        ("topic.heartbeat.prefix", &unique_name("beats")),
        ("column.mask.with.3.chars", &masked),
    ]);
    let mut locker = s.new_session();
    locker.run("LOCK TABLES m WRITE, beats WRITE");
    let mut running = s.connector.stream();
    running.until_it_logs(&[&format!("copied {}", s.qualified("z"))]);
    // The stream has seen no row of `m`, and must look the table up.
    locker.run("TRUNCATE m; INSERT INTO m (id) VALUES (1)");
    s.sql("INSERT INTO a (id) VALUES (31)");
    running.until("the change", |_| s.count("a", "c") == 1);
    drop(locker);
    running.until_it_logs(&[&format!("copied {}", s.qualified("m"))]);
    running.until("a heartbeat's row", |_| s.session.value("SELECT COUNT(*) FROM beats") != "0");
    running.stop_with("TERM").succeeds();
    assert_eq!((s.count("a", "r"), s.count("z", "r")), (30, 30));
}

//! The position when the server's history is rewritten, filtered, or only seems to differ.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::thread;

use rowcast_tests::connector::Connector;
use rowcast_tests::proxy::{Event, Proxy};
use rowcast_tests::wait;
use serde_json::json;

use crate::scenario::Scenario;

const FOREIGN: &str = "11111111-1111-1111-1111-111111111111";

/// A scenario on a server of its own, whose binlog holds just two transactions.
fn with_two_rows() -> Scenario {
    let mut s = Scenario::on_own_server(&[]).with_snapshot();
    s.sql("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, body TEXT)");
    reset(&mut s, "", 2);
    s
}

fn insert(s: &mut Scenario, transactions: usize) {
    s.sql(&"INSERT INTO t () VALUES ();".repeat(transactions));
}

fn reset(s: &mut Scenario, option: &str, then_inserts: usize) {
    s.sql(&format!("{} {option}", s.version().reset_binlog()));
    insert(s, then_inserts);
}

fn executed(s: &mut Scenario) -> String {
    s.session.value("SELECT @@gtid_executed")
}

fn import(connector: &Connector, gtids: &str) {
    let offset = json!({"file": "", "pos": 0, "gtids": gtids});
    let reply = json!({"offsets": [{"partition": {"server": connector.name}, "offset": offset}]});
    let file = connector.write("offsets.json", &reply.to_string());
    connector.cli("offsets import", &[file.to_str().unwrap(), "--yes"]).succeeds();
}

#[track_caller]
fn all_diverge(connectors: &[&Connector]) {
    let runs: Vec<_> =
        connectors.iter().map(|it| it.spawn("run", &["--until-caught-up"])).collect();
    for run in runs {
        run.finish().halts("position_diverged", &["offsets reset"]);
    }
}

fn check_finds(connector: &Connector, words: &[&str]) {
    let report = connector.cli("check", &[]).exits(2).stdout;
    let is_it =
        |line: &str| line.starts_with("problem") && words.iter().all(|it| line.contains(it));
    assert!(report.lines().any(is_it), "{words:?}: {report}");
}

#[test]
fn a_reset_binlog_is_noticed_whatever_the_checkpoint_holds() {
    // Nothing was streamed.
    let mut s = with_two_rows();
    let (placed, imported, gtids) =
        (s.connector.duplicate(&[]), s.connector.duplicate(&[]), executed(&mut s));
    s.connector.catch_up();
    placed.cli("offsets set", &[&gtids, "--yes"]).succeeds();
    import(&imported, &gtids);
    reset(&mut s, "", 5);
    all_diverge(&[&s.connector, &placed, &imported]);
    check_finds(&s.connector, &["position_diverged"]);
    s.connector.cli("offsets reset", &["--yes"]).succeeds();
    s.assert_repaired();

    // The last transaction is purged, before the checkpoint was made or after it. The new binlog
    // is then numbered as if a purge had taken the old one.
    let healed = s.started_duplicate(&[("snapshot.mode", "when_needed")]);
    insert(&mut s, 1);
    s.connector.catch_up();
    s.purge_binlogs();
    s.connector.catch_up();
    healed.catch_up();
    reset(&mut s, "TO 100", 7);
    all_diverge(&[&healed]);
    // The very GTIDs of the checkpoint are purged again.
    reset(&mut s, "", 6);
    s.purge_binlogs();
    all_diverge(&[&s.connector]);

    // There was no transaction at all.
    reset(&mut s, "", 0);
    let empty = s.started_duplicate(&[]);
    insert(&mut s, 1);
    reset(&mut s, "", 1);
    all_diverge(&[&empty]);
}

#[test]
fn a_history_that_changes_under_a_running_stream_is_noticed() {
    let mut s = with_two_rows().with(&[("snapshot.mode", "when_needed")]);
    let halting = s.connector.duplicate(&[("snapshot.mode", "no_data")]).stream();
    let mut healing = s.connector.stream();
    healing.until("the snapshot", |_| s.ids("t") == [1, 2]);
    // This sets the GTIDs before it loads the rows, as mysqldump's output does.
    s.sql(&format!(
        "SET @MYSQLDUMP_TEMP_LOG_BIN = 1; SET sql_log_bin = 0; SET GLOBAL gtid_purged = '+{FOREIGN}:1-5'"
    ));
    halting.finish().halts("position_purged", &[FOREIGN]);
    healing.until_it_logs(&["WARN", "loads a dump"]);
    s.sql("INSERT INTO t () VALUES (); SET sql_log_bin = 1");
    healing.until("the loaded row", |_| s.ids("t").contains(&3) && s.snapshot_state("t").is_null());
    healing.stop_with("TERM").succeeds();

    // A reset that keeps the GTIDs loses nothing.
    let gtids = executed(&mut s);
    reset(&mut s, "", 0);
    s.sql(&format!("SET GLOBAL gtid_purged = '{gtids}'"));
    let mut running = s.connector.stream();
    insert(&mut s, 3);
    running.until("the rows", |_| s.ids("t").contains(&6));

    // The dump waits for the new file to grow as long as the old one, and sends heartbeats.
    reset(&mut s, "", 1);
    running.finish().halts("position_diverged", &[]);

    // Here the dump goes on into the second file of the new binlog.
    let running = s.connector.duplicate(&[("snapshot.mode", "no_data")]).stream();
    s.sql("INSERT INTO t (body) VALUES (REPEAT('x', 5000)); DO SLEEP(1.1)");
    reset(&mut s, "", 3);
    s.sql("FLUSH BINARY LOGS");
    insert(&mut s, 1);
    running.finish().halts("position_diverged", &[]);
}

#[test]
fn a_replication_filter_on_a_captured_table_is_refused() {
    let mut s = with_two_rows();
    let (table, port) = (s.qualified("t"), s.connector.servers.mysql.port);
    s.own_account("SELECT, REPLICATION SLAVE, REPLICATION CLIENT", "");
    let add_channel = |s: &mut Scenario, name: &str| {
        s.sql(&format!(
            "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port} FOR CHANNEL '{name}'"
        ))
    };
    let filter = |s: &mut Scenario, name: &str, rule: &str| {
        s.sql(&format!("CHANGE REPLICATION FILTER REPLICATE_{name} = {rule}"))
    };
    add_channel(&mut s, "east");
    for (name, rule) in [
        ("DO_DB", "(other)"),
        ("IGNORE_DB", "(other, $db)"),
        ("DO_TABLE", "($db.other) FOR CHANNEL 'east'"),
        ("IGNORE_TABLE", "($db.t) FOR CHANNEL 'east'"),
        ("WILD_DO_TABLE", "('$db.t_')"),
        ("WILD_IGNORE_TABLE", "('db%._')"),
        ("REWRITE_DB", "(($db, other))"),
    ] {
        filter(&mut s, name, rule);
        check_finds(&s.connector, &[&name.to_lowercase().replace('_', "-"), "east", &table]);
        filter(&mut s, name, "()");
    }

    // Each source has its own tables.
    add_channel(&mut s, "west");
    filter(&mut s, "WILD_DO_TABLE", "('other.%') FOR CHANNEL 'west'");
    filter(&mut s, "WILD_DO_TABLE", "('$db.%') FOR CHANNEL 'east'");
    filter(&mut s, "IGNORE_TABLE", "($db.other)");
    s.connector.cli("check", &[]).succeeds();
    let mut running = s.connector.stream();
    filter(&mut s, "IGNORE_TABLE", "($db.t)");
    running.until_it_logs(&["WARN", "replicate-ignore-table", &table]);
    running.stop_with("TERM").succeeds();
    s.connector.run().is_refused(&["replicate-ignore-table", &table, "server.filters.accept"]);
    s.with(&[("server.filters.accept", "true")]).assert_exact();
}

#[test]
fn a_binlog_that_is_filtered_by_database_is_refused() {
    let mut s = Scenario::on_own_server(&["--binlog-ignore-db=mysql"]);
    s.sql("CREATE TABLE t (id INT PRIMARY KEY)");
    check_finds(&s.connector, &["binlog-ignore-db=mysql", "TRUNCATE"]);
    s.connector.run().is_refused(&["binlog-ignore-db=mysql"]);
}

#[test]
fn a_transaction_that_awaits_its_acknowledgement_is_no_divergence() {
    let mut s = with_two_rows();
    s.sql(
        "INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so';
         SET GLOBAL rpl_semi_sync_source_timeout = 600000, GLOBAL rpl_semi_sync_source_enabled = ON",
    );
    let mut running = s.connector.stream();
    running.until("the snapshot", |_| s.ids("t") == [1, 2] && s.snapshot_state("t").is_null());
    let mut writer = s.new_session();
    let writing = thread::spawn(move || writer.run("INSERT INTO t () VALUES ()"));
    running.until("the row", |_| s.ids("t") == [1, 2, 3]);
    running.stop_with("TERM").succeeds();
    let checkpoint = s.connector.checkpoint();
    assert_ne!(checkpoint, executed(&mut s));

    s.connector.catch_up();
    s.connector.cli("check", &[]).succeeds();
    let set = s.connector.cli("offsets set", &[&checkpoint, "--yes"]).succeeds();
    assert!(set.logs(&["No table is flagged"]), "{set}");
    let successor = s.connector.duplicate(&[]);
    import(&successor, &checkpoint);

    // A snapshot and `verify` read no row until the server shows all that was published.
    let waiting =
        "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'SELECT WAIT_FOR%'";
    let snapshotting = successor.spawn("run", &["--until-caught-up"]);
    wait::until("the snapshot to wait", || s.session.value(waiting) == "1");
    let verifying = s.connector.spawn("verify", &[]);
    wait::until("both to wait", || s.session.value(waiting) == "2");
    s.sql("DO SLEEP(3.2); SET GLOBAL rpl_semi_sync_source_enabled = OFF");
    writing.join().unwrap();
    verifying.finish().succeeds();
    snapshotting.finish().succeeds();
    s.assert_exact_with(&successor);
    assert_eq!(s.ids("t"), [1, 2, 3]);
}

/// The relay makes each transaction of `FOREIGN` a view change, with the commit time of `member`.
fn as_member(member: Arc<AtomicU8>) -> impl FnMut(Event) -> Vec<Event> + Clone {
    const GTID: u8 = 33;
    const VIEW_CHANGE: u8 = 37;
    const COMMIT_TIME: usize = 42;
    let mut is_view_change = false;
    move |event: Event| {
        if event.kind() == GTID && event.body()[1..17] == [0x11; 16] {
            is_view_change = true;
            vec![event.edited(|body| body[COMMIT_TIME] ^= member.load(SeqCst))]
        } else if std::mem::take(&mut is_view_change) {
            vec![event.clone(), event.rebuilt(VIEW_CHANGE, 0, &[0; 52])]
        } else {
            vec![event]
        }
    }
}

#[test]
fn another_member_of_a_group_is_no_divergence() {
    let (mut s, member) = (with_two_rows(), Arc::new(AtomicU8::new(0)));
    let proxy = Proxy::start(s.connector.servers.mysql.port, as_member(member.clone()));
    s = s.with(&[("database.port", &proxy.port.to_string()), ("database.ssl.mode", "disabled")]);
    s.connector.catch_up();
    for number in 1..3 {
        s.sql(&format!(
            "SET gtid_next = '{FOREIGN}:{number}'; BEGIN; COMMIT; SET gtid_next = 'AUTOMATIC'"
        ));
    }
    s.connector.catch_up();
    let started_since = s.started_duplicate(&[]);
    member.store(1, SeqCst);
    insert(&mut s, 1);
    s.assert_exact();
    s.assert_exact_with(&started_since);

    // A member that lags is waited for, as a replica is.
    s.sql(&format!(
        "SET sql_log_bin = 0; INSTALL PLUGIN group_replication SONAME 'group_replication.so';
         SET GLOBAL group_replication_group_name = '{FOREIGN}'"
    ));
    reset(&mut s, "", 0);
    s.connector.spawn("run", &[]).until_it_logs(&["WARN", "has yet to execute"]);
}

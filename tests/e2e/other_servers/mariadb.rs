//! What only MariaDB has: its logins, its kinds of table and its XA.

use std::fs;

use rowcast_tests::process::TempDir;
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::Version;

use super::stock;
use crate::check::{assert_finds, findings};
use crate::scenario::{KEYED, Scenario};

fn scenario(flags: &[&str]) -> Scenario {
    Scenario::on(&stock(Version::MARIADB_11_8, flags))
}

#[test]
fn check_names_the_default_binlog_format_and_each_fix_works_as_printed() {
    let mut s = scenario(&["--binlog-format=MIXED"]).with_snapshot();
    s.own_account("SELECT", "");
    s.sql("CREATE TABLE bare (n INT); INSERT INTO bare VALUES (1)");
    assert_finds(
        &findings(&s.connector, &[]),
        &[
            &["problem", "binlog_format", "MIXED"],
            &["problem", "REPLICATION SLAVE"],
            &["problem", "REPLICATION CLIENT"],
            &["warning", "no key"],
        ],
    );
    let report = s.connector.cli("check", &[]).exits(2).stdout;
    let fixes = report.lines().filter_map(|line| line.trim().strip_prefix("fix: "));
    fixes.for_each(|fix| s.new_session().run(fix));
    s.connector.cli("check", &["--strict", "--data"]).succeeds();
    s.assert_exact();
}

#[test]
fn an_ed25519_account_logs_in_and_a_parsec_one_is_refused_by_name() {
    let mut s = scenario(&[]).with_snapshot().with_table("t", KEYED, 3);
    let user = s.own_account("SELECT, REPLICATION SLAVE, REPLICATION CLIENT", "");
    let use_plugin = |s: &mut Scenario, plugin: &str| {
        s.sql(&format!(
            "INSTALL SONAME 'auth_{plugin}'; ALTER USER {user} IDENTIFIED VIA {plugin} USING PASSWORD('{PASSWORD}')"
        ));
    };
    use_plugin(&mut s, "ed25519");
    s.assert_exact();
    s.connector.with(&[("database.password", "another")]).run().is_refused(&["denied"]);
    use_plugin(&mut s, "parsec");
    s.connector.run().is_refused(&["parsec", "ed25519"]);
}

#[test]
fn a_system_versioned_table_is_refused_with_the_setting_that_excludes_it() {
    for metadata in ["NO_LOG", "FULL"] {
        let flag = format!("--binlog-row-metadata={metadata}");
        let mut s = scenario(&[&flag]).with_table("t", KEYED, 0).started("");
        s.sql(
            "CREATE TABLE kept (id INT PRIMARY KEY) WITH SYSTEM VERSIONING; INSERT INTO kept VALUES (1);
             DELETE FROM kept; INSERT INTO t (id) VALUES (1)",
        );
        let (pattern, new_connector) = (s.qualified("kept"), s.connector.duplicate(&[]));
        new_connector.run().is_refused(&["system-versioned", "table.exclude.list", &pattern]);
        s.connector.halts("unsupported_table", &[&s.qualified("kept"), "system-versioned"]);
        s.connector.with(&[("table.exclude.list", &pattern)]).catch_up();
        assert_eq!((s.ids("t"), s.connector.topic_names()), (vec![1], vec![s.topic("t")]));
    }
}

#[test]
fn generated_columns_that_updates_lack_are_refused_and_the_other_columns_are_exact() {
    for metadata in ["NO_LOG", "FULL"] {
        let mut s = scenario(&[&format!("--binlog-row-metadata={metadata}")]).started("");
        s.sql(
            "CREATE TABLE t (id INT PRIMARY KEY, a INT, virt INT AS (-a) VIRTUAL, b INT, kept INT AS (a * 2) STORED,
               c TEXT, d INT, e INT, f INT, g INT);
             INSERT INTO t (id, a, b, c, g) VALUES (1, 5, NULL, 'one', 7), (2, NULL, 3, NULL, NULL), (3, 1, 1, '', 1);
             UPDATE t SET a = 6, b = 4, f = 9; DELETE FROM t WHERE id = 3",
        );
        let (virt, kept) = (s.qualified("t.virt"), s.qualified("t.kept"));
        s.connector.duplicate(&[]).run().is_refused(&["column.exclude.list", &virt, &kept]);
        s.connector.halts("unsupported_table", &[&format!("column.exclude.list={virt}")]);
        s.connector.set("column.exclude.list", &format!("{virt},{kept}"));
        s.assert_exact();

        s.sql("SET binlog_row_image = MINIMAL; DELETE FROM t WHERE id = 1");
        s.connector.halts("partial_row_image", &[]);
    }
}

#[test]
fn a_unique_index_is_the_key_even_while_mariadb_has_not_sorted_it_to_the_front() {
    let mut s = scenario(&["--binlog-row-metadata=FULL"]).with_snapshot().started(
        "CREATE TABLE t (a INT, id INT, n INT, UNIQUE (a), UNIQUE (id));
         ALTER TABLE t MODIFY id INT NOT NULL; INSERT INTO t VALUES (NULL, 1, 1), (NULL, 2, 2)",
    );
    let marked = "SELECT COUNT(*) FROM information_schema.columns WHERE table_schema = DATABASE() AND column_key = 'PRI'";
    assert_eq!(s.session.value(marked), "0");
    s.sql(
        "UPDATE t SET n = 3 WHERE id = 1; ALTER TABLE t ADD INDEX (n); DELETE FROM t WHERE id = 2",
    );
    assert_eq!(s.session.value(marked), "1");
    s.assert_exact();
}

#[test]
fn a_sequence_is_not_captured() {
    let mut s = scenario(&["--binlog-row-metadata=FULL"]).with_snapshot();
    s.sql("CREATE SEQUENCE earlier NOCACHE; CREATE TABLE t (id BIGINT PRIMARY KEY)");
    s.connector.catch_up();
    s.sql(
        "CREATE SEQUENCE later START WITH 9 NOCACHE; INSERT INTO t VALUES (NEXTVAL(earlier)), (NEXTVAL(later));
         DROP SEQUENCE later",
    );
    s.assert_exact().flags_nothing();
    assert_eq!(s.connector.topic_names(), [s.topic("t")]);
}

#[test]
fn a_prepared_transaction_is_published_only_when_it_commits_even_across_a_restart() {
    let mut s = scenario(&[]).with_table("t", KEYED, 0).started("");
    s.prepare("kept", "INSERT INTO t (id) VALUES (1)");
    s.prepare("undone", "INSERT INTO t (id) VALUES (2)");
    s.sql("XA START 'one'; INSERT INTO t (id) VALUES (3); XA END 'one'; XA COMMIT 'one' ONE PHASE");
    s.connector.catch_up();
    assert_eq!(s.ids("t"), [3]);
    s.sql("XA ROLLBACK 'undone'; XA COMMIT 'kept'");
    s.assert_exact().flags_nothing();
    assert_eq!(s.ids("t"), [3, 1]);
}

#[test]
fn an_encrypted_binlog_is_read() {
    let files = TempDir::new().unwrap();
    fs::write(files.join("keys"), format!("1;{}\n", "5a".repeat(32))).unwrap();
    let keys = format!("--file-key-management-filename={}", files.join("keys").display());
    let mut s = scenario(&["--plugin-load-add=file_key_management", &keys, "--encrypt-binlog"])
        .with_table("t", KEYED, 0)
        .started("");
    for script in ["INSERT INTO t (id) VALUES (1); FLUSH LOGS", "INSERT INTO t (id) VALUES (2)"] {
        s.sql(script);
        s.assert_exact();
    }
}

#[test]
fn a_purge_halts_only_if_the_gtids_show_that_something_unread_is_gone() {
    let mut s = scenario(&[]).with_table("t", KEYED, 0).started("");
    s.purge_binlogs();
    s.sql("INSERT INTO t (id) VALUES (1)");
    s.assert_exact().flags_nothing();
    s.sql("INSERT INTO t (id) VALUES (2)");
    s.purge_binlogs();
    s.connector.halts("position_purged", &[]);
}

#[test]
fn a_binlog_that_gives_out_the_same_gtids_again_halts() {
    let mut s = scenario(&[]).with_table("t", KEYED, 0).started("RESET MASTER");
    s.sql("INSERT INTO t (id) VALUES (1)");
    s.connector.catch_up();
    // The times in a binlog have whole seconds.
    s.sql(
        "DO SLEEP(1); RESET MASTER; INSERT INTO t (id) VALUES (2); INSERT INTO t (id) VALUES (3)",
    );
    s.connector.halts("position_diverged", &[]);
}

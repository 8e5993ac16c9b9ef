//! `rowcast init`: the file that it prints runs as it is.

use std::path::Path;
use std::process::Command;

use rowcast_tests::connector::Connector;
use rowcast_tests::run::{Run, Running};
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::mysql;
use serde_json::{Value, json};

use crate::scenario::Scenario;

/// The tables of WordPress that have dates or large values, with its types, defaults and keys.
const WORDPRESS: &str = "SET sql_mode = '';
    CREATE TABLE wp_options (option_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
      option_name VARCHAR(191) NOT NULL DEFAULT '' UNIQUE, option_value LONGTEXT NOT NULL,
      autoload VARCHAR(20) NOT NULL DEFAULT 'yes') COLLATE utf8mb4_unicode_520_ci;
    CREATE TABLE wp_posts (ID BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, post_author BIGINT UNSIGNED NOT NULL DEFAULT 0,
      post_date DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00', post_date_gmt DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00',
      post_content LONGTEXT NOT NULL, post_title TEXT NOT NULL, post_status VARCHAR(20) NOT NULL DEFAULT 'publish',
      KEY (post_status, post_date, ID)) COLLATE utf8mb4_unicode_520_ci;
    CREATE TABLE wp_users (ID BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, user_login VARCHAR(60) NOT NULL DEFAULT '',
      user_registered DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00') COLLATE utf8mb4_unicode_520_ci;
    CREATE TABLE wp_term_relationships (object_id BIGINT UNSIGNED NOT NULL DEFAULT 0,
      term_taxonomy_id BIGINT UNSIGNED NOT NULL DEFAULT 0, PRIMARY KEY (object_id, term_taxonomy_id));
    INSERT INTO wp_options (option_name, option_value) VALUES ('siteurl', '$secret'), ('cache', REPEAT('$secret-', 130000));
    INSERT INTO wp_posts (post_date, post_status) VALUES ('2024-01-01 10:00:00', 'draft');
    INSERT INTO wp_term_relationships VALUES (1, 1)";

fn with_password(command: &mut Command) -> Run {
    Running::spawn(command.env("MYSQL_PASSWORD", PASSWORD)).finish()
}

fn init(s: &Scenario, database: &str, flags: &[&str]) -> Run {
    let Connector { servers, name, .. } = &s.connector;
    let url = format!("mysql://{}@127.0.0.1:{}/{database}", mysql::USER, servers.mysql.port);
    let (kafka, registry) = (servers.kafka.address(), servers.registry.url());
    let arguments = [&["--kafka", &kafka, "--registry", &registry, "--name", name], flags].concat();
    with_password(&mut s.connector.command("init", Path::new(&url), &arguments))
}

/// Runs the printed file, and expects the topics to equal the tables.
#[track_caller]
fn assert_runs(s: &Scenario, printed: &Run) {
    let file = s.connector.write("printed.json", &printed.stdout);
    with_password(&mut s.connector.command("run", &file, &["--until-caught-up"])).succeeds();
    with_password(&mut s.connector.command("verify", &file, &[])).succeeds();
}

/// The settings beyond the eight that every file has.
fn chosen(printed: &Run) -> Value {
    let settings = printed.json()["config"].take();
    assert_eq!(settings["database.password"], "${env:MYSQL_PASSWORD}");
    settings.as_object().unwrap().clone().into_iter().skip(8).collect()
}

#[test]
fn wordpress_runs_with_no_halt_whether_or_not_its_rows_are_read() {
    for flags in [&[][..], &["--data"]] {
        let mut s = Scenario::stock();
        s.sql(WORDPRESS);
        let printed = init(&s, &s.db, flags).succeeds();
        assert_eq!(chosen(&printed), json!({"invalid.date.handling.mode": "null"}));
        assert!(printed.logs(&["wp_posts.post_date_gmt", "zero date"]), "{printed}");
        assert_eq!(
            s.connector.topics().starting_with(&format!("_rowcast.{}.", s.connector.name)),
            [""; 0]
        );
        assert_runs(&s, &printed);
        s.sql(
            "UPDATE wp_options SET autoload = 'no'; INSERT INTO wp_users (user_login) VALUES ('a')",
        );
        assert_runs(&s, &printed);
        assert_eq!((s.count("wp_options", "u"), s.count("wp_users", "c")), (2, 1));
    }
}

#[test]
fn only_the_settings_that_the_tables_and_their_rows_need_are_chosen() {
    let mut s = Scenario::on_own_server(&[]);
    init(&s, &s.db, &[]).is_refused(&["sees no table"]);
    s.sql(
        "SET sql_mode = '';
         CREATE TABLE t (id INT PRIMARY KEY, day DATE, word VARCHAR(9) CHARSET cp1250, data LONGBLOB);
         INSERT INTO t VALUES (1, 0, 0x418142, NULL), (2, NULL, '', REPEAT('x', 9 << 20));
         CREATE TABLE days (day DATE PRIMARY KEY); INSERT INTO days VALUES (0)",
    );
    assert_eq!(chosen(&init(&s, &s.db, &[]).succeeds()), json!({}));
    s.sql(
        "CREATE TABLE `a b` (`é` INT PRIMARY KEY, `è` INT); CREATE TABLE a_b (id INT PRIMARY KEY)",
    );
    s.sql("INSERT INTO `a b` VALUES (1, 2); INSERT INTO a_b VALUES (1)");
    let printed = init(&s, &s.db, &["--data"]).succeeds();
    let expected = json!({
        "column.as.bytes": s.qualified("t.word"),
        "field.name.adjustment.mode": "avro_unicode",
        "invalid.date.handling.mode": "null",
        "invalid.date.string.columns": s.qualified("days.day"),
        "topic.creation.default.max.message.bytes": (32 << 20).to_string(),
        "topic.name.adjustment.mode": "avro_unicode",
    });
    assert_eq!(chosen(&printed), expected);
    assert!(
        expected.as_object().unwrap().keys().all(|setting| printed.logs(&[setting])),
        "{printed}"
    );
    assert_runs(&s, &printed);

    s.sql("SET GLOBAL binlog_row_image = MINIMAL");
    assert!(init(&s, &s.db, &[]).is_refused(&["binlog_row_image"]).json().is_object());
}

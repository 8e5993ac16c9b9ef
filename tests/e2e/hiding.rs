//! Masked and excluded values stay hidden, whatever their table or column is called.

use std::collections::BTreeMap;

use rowcast_tests::connector::Connector;
use rowcast_tests::run::lines_with;
use rowcast_tests::secret;
use rowcast_tests::servers::connect;
use serde_json::json;

use crate::scenario::Scenario;

const JSON: &str = "org.apache.kafka.connect.json.JsonConverter";
const EXCLUDE: &str = "column.exclude.list";
const MASK: &str = "column.mask.with.3.chars";
const RELEASE: &str = "hiding.release.list";
const COLUMNS: &str = "(id INT PRIMARY KEY, ssn VARCHAR(20), name VARCHAR(20))";

/// The connector with some settings changed, in which `$db` is the database.
fn with(s: &Scenario, connector: &Connector, settings: &[(&str, &str)]) -> Connector {
    let mut connector = connector.clone();
    settings.iter().for_each(|(key, value)| connector.set(key, &value.replace("$db", &s.db)));
    connector
}

fn scenario(settings: &[(&str, &str)]) -> Scenario {
    let mut s = Scenario::new().with_snapshot();
    s.connector = with(&s, &s.connector, settings);
    s
}

/// Whether any topic of the connector, its own included, holds the secret.
fn leaks(connector: &Connector) -> bool {
    let (topics, mut has_secret) = (connector.topics(), false);
    let mut names = topics.starting_with(&connector.settings["topic.prefix"]);
    names.push(format!("_rowcast.{}.offsets", connector.name));
    topics.scan_all(&names, |record| {
        use rdkafka::Message;
        let parts = [record.key(), record.payload()].into_iter().flatten();
        has_secret |= parts.map(String::from_utf8_lossy).any(|it| it.contains(secret::TEXT));
    });
    has_secret
}

/// The value that compaction keeps for each key of the table, as text.
fn latest_values(s: &Scenario, connector: &Connector, table: &str) -> Vec<String> {
    let mut latest = BTreeMap::new();
    connector.topics().scan(&format!("{}.{}.{table}", connector.name, s.db), |record| {
        use rdkafka::Message;
        let value = String::from_utf8_lossy(record.payload().unwrap_or_default());
        latest.insert(record.key().unwrap().to_vec(), value.into_owned());
    });
    latest.into_values().collect()
}

#[test]
fn values_that_become_hidden_are_overwritten_in_a_table_that_is_never_written_again() {
    const TABLES: [&str; 8] =
        ["excluded", "masked", "cut", "salted", "dropped", "renamed", "swapped", "same"];
    let salted = |salt| format!("column.mask.hash.v2.SHA-256.with.salt.{salt}");
    let (old_salt, new_salt, kept_salt) = (salted("Pepper"), salted("Paprika"), salted("Cumin"));
    let mut s = scenario(&[(&old_salt, r"$db\.salted\.ssn"), (&kept_salt, r"$db\.same\.ssn")]);
    let schemaless = [
        ("key.converter", JSON),
        ("value.converter", JSON),
        ("value.converter.schemas.enable", "false"),
    ];
    let mut connectors = [s.connector.clone(), s.connector.duplicate(&schemaless)];
    for table in TABLES {
        s.sql(&format!("CREATE TABLE {table} {COLUMNS}; INSERT INTO {table} VALUES (1, '$secret', 'n'), (2, '$secret', 'n')"));
    }
    connectors.iter().for_each(|connector| drop(connector.catch_up()));
    // The row 2 now has the value only in its record's old row.
    s.sql("UPDATE excluded SET ssn = NULL WHERE id = 2; ALTER TABLE dropped DROP ssn");
    connectors.iter().for_each(|connector| drop(connector.catch_up().flags_nothing()));
    s.sql(
        "ALTER TABLE renamed RENAME COLUMN ssn TO tax_id;
         CREATE TABLE _swapped_new LIKE swapped; INSERT INTO _swapped_new SELECT * FROM swapped;
         RENAME TABLE swapped TO _swapped_old, _swapped_new TO swapped",
    );

    for connector in &mut connectors {
        let old_hashes = latest_values(&s, connector, "salted");
        connector.settings.remove(&old_salt);
        let hiding = [
            (EXCLUDE, r"$db\.(excluded|dropped|_swapped_new)\.ssn,$db\.renamed\.tax_id"),
            (MASK, r"$db\.masked\.ssn"),
            ("column.truncate.to.3.chars", r"$db\.cut\.ssn"),
            (&new_salt, r"$db\.salted\.ssn"),
        ];
        *connector = with(&s, connector, &hiding);
        let run = connector.catch_up();
        assert!(!run.logs(&["needs_resync", &s.qualified("same")]), "{run}");
        for table in TABLES {
            let values = latest_values(&s, connector, table);
            assert_eq!(values.len(), 2, "{table}");
            assert!(
                !values.iter().any(|it| it.contains(secret::TEXT) || old_hashes.contains(it)),
                "{table}"
            );
        }
        connector.catch_up().flags_nothing();
        assert_eq!(connector.verify(&[])["equal"], true);
        connector.topics().scan(&format!("_rowcast.{}.offsets", connector.name), |record| {
            let state =
                String::from_utf8_lossy(rdkafka::Message::payload(record).unwrap_or_default());
            assert!(
                !["Pepper", "Paprika", "Cumin"].iter().any(|salt| state.contains(salt)),
                "{state}"
            );
        });
    }
}

/// Each script starts from a table of its own, `$t`, and leaves the row 2 in the table that is named.
const MOVES: [(&str, &str); 9] = [
    ("ALTER TABLE $t RENAME COLUMN ssn TO tax_id; INSERT INTO $t VALUES (2, '$secret', 'n')", "$t"),
    (
        "ALTER TABLE $t CHANGE SSN a VARCHAR(30); ALTER TABLE $t RENAME COLUMN a TO b;
         INSERT INTO $t VALUES (2, '$secret', 'n')",
        "$t",
    ),
    (
        "ALTER TABLE $t RENAME COLUMN ssn TO name, RENAME COLUMN name TO ssn;
         INSERT INTO $t VALUES (2, '$secret', 'n')",
        "$t",
    ),
    ("RENAME TABLE $t TO $t_2025; INSERT INTO $t_2025 VALUES (2, '$secret', 'n')", "$t_2025"),
    (
        "ALTER TABLE $t RENAME TO $t_2025, RENAME COLUMN ssn TO tax_id; DROP TABLE $t_2025;
         CREATE TABLE $t_2025 (id INT PRIMARY KEY, tax_id VARCHAR(20), name VARCHAR(20));
         INSERT INTO $t_2025 VALUES (2, '$secret', 'n')",
        "$t_2025",
    ),
    ("CREATE TABLE $t_copy LIKE $t; INSERT INTO $t_copy SELECT 2, ssn, name FROM $t", "$t_copy"),
    (
        "CREATE TABLE _$t_gho LIKE $t; ALTER TABLE _$t_gho RENAME COLUMN ssn TO tax_id;
         INSERT INTO _$t_gho SELECT * FROM $t; RENAME TABLE $t TO _$t_del, _$t_gho TO $t;
         DROP TABLE _$t_del; INSERT INTO $t VALUES (2, '$secret', 'n')",
        "$t",
    ),
    (
        "CREATE TABLE _$t_new (id INT PRIMARY KEY, ssn VARCHAR(20), name VARCHAR(20));
         ALTER TABLE _$t_new CHANGE ssn tax_id VARCHAR(20); RENAME TABLE $t TO _$t_old, _$t_new TO $t;
         DROP TABLE _$t_old; INSERT INTO $t VALUES (2, '$secret', 'n')",
        "$t",
    ),
    (
        "SET sql_log_bin = 0; ALTER TABLE $t RENAME COLUMN ssn TO tax_id; SET sql_log_bin = 1;
         INSERT INTO $t VALUES (2, '$secret', 'n')",
        "$t",
    ),
];

#[test]
fn a_hidden_column_stays_hidden_under_any_name() {
    let mut s = scenario(&[]);
    let connectors = [EXCLUDE, MASK, "column.truncate.to.3.chars"]
        .map(|setting| with(&s, &s.connector.duplicate(&[]), &[(setting, r"$db\.t\d\.ssn")]));
    for nth in 0..MOVES.len() {
        s.sql(&format!(
            "CREATE TABLE t{nth} {COLUMNS}; INSERT INTO t{nth} VALUES (1, '$secret', 'n')"
        ));
    }
    connectors.iter().for_each(|connector| drop(connector.catch_up()));
    for (nth, (script, _)) in MOVES.iter().enumerate() {
        s.sql(&script.replace("$t", &format!("t{nth}")));
    }
    connectors.iter().for_each(|connector| drop(connector.catch_up()));
    // After a restart, and also in a snapshot.
    s.sql("UPDATE t0 SET name = 'later'");
    for connector in &connectors {
        connector.cli("resync", &[&s.qualified("t0")]).succeeds();
        assert!(!connector.catch_up().logs(&["stays hidden"]), "it warned a second time");
        assert_eq!(connector.verify(&[&s.qualified("t0")])["equal"], true);
        assert!(!leaks(connector));
        for (nth, (_, table)) in MOVES.iter().enumerate() {
            let table = table.replace("$t", &format!("t{nth}"));
            let records = connector.records(&format!("{}.{}.{table}", connector.name, s.db));
            assert!(records.iter().any(|it| it.after()["id"].int() == 2), "{table} does not flow");
        }
    }
}

#[test]
fn one_warning_names_the_setting_and_only_a_release_publishes() {
    let mut s = scenario(&[(MASK, r"$db\.t\.ssn")]).started(&format!("CREATE TABLE t {COLUMNS}"));
    s.sql("ALTER TABLE t RENAME COLUMN ssn TO tax_id; INSERT INTO t VALUES (1, '$secret', 'n')");
    let log = s.connector.catch_up().stderr;
    assert_eq!(lines_with(&log, &["WARN", "t.tax_id", MASK, RELEASE]).len(), 1, "{log}");
    assert_eq!(s.tail()[0]["value"]["after"]["tax_id"], "***");

    s.connector.settings.remove(MASK);
    s.sql("UPDATE t SET name = 'again'");
    s.connector.catch_up();
    assert!(!leaks(&s.connector));

    let offsets = s.connector.cli("offsets export", &[]).succeeds().stdout;
    let offsets = s.connector.write("offsets.json", &offsets);
    s.connector.set("state.prefix", "moved.");
    s.connector.cli("offsets import", &[offsets.to_str().unwrap()]).succeeds();
    s.sql("UPDATE t SET name = 'moved'");
    s.connector.catch_up();
    assert!(!leaks(&s.connector));

    s.connector.set(RELEASE, &s.qualified("t.tax_id"));
    s.sql("UPDATE t SET name = 'released'");
    s.connector.catch_up();
    assert!(leaks(&s.connector));
}

#[test]
fn settings_that_are_ahead_of_the_stream_still_hide_its_backlog() {
    let mut s = scenario(&[(EXCLUDE, r"$db\.t\.ssn"), ("table.exclude.list", r"$db\.u")])
        .started(&format!("CREATE TABLE t {COLUMNS}; CREATE TABLE u {COLUMNS}"));
    s.sql(
        "INSERT INTO t VALUES (1, '$secret', 'n'); INSERT INTO u SELECT * FROM t;
         ALTER TABLE t RENAME COLUMN ssn TO tax_id; RENAME TABLE u TO v; INSERT INTO t VALUES (2, '$secret', 'n')",
    );
    s.connector =
        with(&s, &s.connector, &[(EXCLUDE, r"$db\.t\.tax_id"), ("table.exclude.list", r"$db\.v")]);
    assert!(!s.connector.catch_up().logs(&["stays hidden"]));
    assert_eq!(s.ids("t"), [1, 2]);
    assert!(!leaks(&s.connector));
    // A table that the settings excluded by its own name is published once that setting is removed.
    s.connector.settings.remove("table.exclude.list");
    s.connector.catch_up();
    assert_eq!(s.ids("v"), [1]);
}

#[test]
fn an_excluded_table_stays_excluded_unless_it_takes_a_captured_name() {
    let mut s = scenario(&[
        ("table.exclude.list", r"$db\.t,$db\..*_tmp"),
        (EXCLUDE, r"$db\.orders\.ssn,$db\.orders_tmp\.name"),
    ])
    .started(&format!(
        "CREATE TABLE t {COLUMNS}; CREATE TABLE orders {COLUMNS}; INSERT INTO t VALUES (1, '$secret', '')"
    ));
    s.sql(&format!(
        "DROP TABLE IF EXISTS t_2025; RENAME TABLE t TO t_2025; INSERT INTO t_2025 VALUES (2, '$secret', '');
         CREATE TABLE twin (id INT); DROP TABLE twin; CREATE TABLE via (id INT); DROP TABLE via;
         CREATE TABLE twin LIKE t_2025; INSERT INTO twin SELECT * FROM t_2025;
         CREATE TABLE orders_tmp {COLUMNS}; INSERT INTO orders_tmp VALUES (1, '$secret', '$secret');
         DROP TABLE orders; RENAME TABLE orders_tmp TO orders; INSERT INTO orders VALUES (2, '$secret', '$secret')"
    ));
    assert!(s.connector.catch_up().logs(&["t_2025", "table.exclude.list", RELEASE]));
    s.sql("RENAME TABLE twin TO via, via TO third; INSERT INTO third VALUES (3, '$secret', '')");
    s.connector.catch_up();
    assert_eq!(s.connector.topic_names(), [s.topic("orders")]);
    assert_eq!(s.snapshot_ids("orders"), [1, 2]);
    assert!(!leaks(&s.connector));
    assert_eq!(s.connector.verify(&[])["equal"], true);
    s.connector.cli("snapshot", &[&s.qualified("third")]).is_refused(&[RELEASE]);

    s.connector.set(RELEASE, &s.qualified("third"));
    s.connector.catch_up();
    assert_eq!(s.ids("third"), [1, 2, 3]);
}

#[test]
fn a_rename_that_the_stream_never_sees_shows_nothing() {
    let mut s = scenario(&[(EXCLUDE, r"$db\.t\.ssn"), ("table.exclude.list", r"$db\.u")]).started(
        &format!(
            "CREATE TABLE t {COLUMNS}; CREATE TABLE u (id INT PRIMARY KEY, note TEXT);
         INSERT INTO t VALUES (1, '$secret', 'n'); INSERT INTO u VALUES (1, '$secret')"
        ),
    );
    s.sql("ALTER TABLE t ADD shown INT");
    s.connector.catch_up();
    s.sql("ALTER TABLE t RENAME COLUMN ssn TO tax_id; RENAME TABLE u TO v");
    s.connector.cli("offsets reset", &["--yes"]).succeeds();
    s.connector.catch_up();
    assert_eq!(s.ids("t"), [1], "the resync has nothing to publish, since the column stays hidden");
    s.sql("RENAME TABLE v TO w");
    let executed = s.session.value("SELECT @@gtid_executed");
    s.connector.cli("offsets set", &[&executed, "--yes"]).succeeds();
    s.connector.catch_up();
    assert!(!leaks(&s.connector));
}

#[test]
fn an_include_list_undoes_no_mask_and_hides_no_published_column() {
    let listed = |last| format!(r"$db\.t\.(id|ssn|{last})");
    let mut s = scenario(&[("column.include.list", &listed("name")), (MASK, r"$db\.t\.ssn")])
        .started(&format!("CREATE TABLE t {COLUMNS}; INSERT INTO t VALUES (1, '$secret', 'n')"));
    s.sql(
        "CREATE TABLE _t_gho LIKE t; RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del;
         ALTER TABLE t RENAME COLUMN name TO full_name; INSERT INTO t VALUES (2, '$secret', 'n')",
    );
    s.connector = with(&s, &s.connector, &[("column.include.list", &listed("full_name"))]);
    s.connector.catch_up();
    assert_eq!(s.tail()[1]["value"]["after"], json!({"id": 2, "ssn": "***", "full_name": "n"}));

    s.sql(
        "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (ssn); RENAME TABLE t TO t_2025;
         INSERT INTO t_2025 VALUES (3, '$secret too', 'n')",
    );
    s.connector.run().halts("mask_ineffective", &["t_2025", "ssn"]);
    assert!(!leaks(&s.connector));
}

#[test]
fn an_exclusion_that_would_hide_nothing_is_refused() {
    let mut s = scenario(&[]);
    s.sql(&format!("CREATE TABLE t {COLUMNS}; INSERT INTO t VALUES (1, '$secret', 'n')"));
    for (settings, names) in [
        (&[(EXCLUDE, r"t\.ssn")][..], &["t.ssn", "hiding.allow.unmatched"][..]),
        (&[(EXCLUDE, r"$db\.t\.ssn # a comment")], &["t.ssn", "hiding.allow.unmatched"]),
        (&[("table.exclude.list", "t")], &["table.exclude.list", "matches nothing"]),
        (&[(EXCLUDE, r"$db\.t\.id")], &["t.id", "message.key.columns"]),
        (&[(EXCLUDE, r"$db\.t\.ssn"), ("include.query", "true")], &[EXCLUDE, "include.query"]),
        (&[("column.include.list", r".*\.id"), ("include.query", "true")], &["include.query"]),
    ] {
        let connector = with(&s, &s.connector, settings);
        connector.run().is_refused(names);
        connector.cli("check", &[]).exits(2);
    }
    assert_eq!(s.connector.topic_names(), [""; 0]);
    let allowed = [(EXCLUDE, r"t\.ssn"), ("hiding.allow.unmatched", "true")];
    with(&s, &s.connector.duplicate(&[]), &allowed).catch_up();
}

#[test]
fn an_exclusion_that_once_matched_or_waits_blocks_no_start() {
    let mut s = scenario(&[(EXCLUDE, r"$db\.t\.ssn,$db\.t\.future"), (MASK, r"$db\.t\.name")])
        .started(&format!("CREATE TABLE t {COLUMNS}; CREATE TABLE u {COLUMNS}"));
    s.sql("ALTER TABLE t DROP ssn, DROP name; INSERT INTO t VALUES (1)");
    s.connector.catch_up();
    s.sql("ALTER TABLE t ADD future TEXT; INSERT INTO t VALUES (2, '$secret')");
    s.connector.catch_up();
    assert_eq!(s.ids("t"), [1, 2]);
    assert!(!leaks(&s.connector));
}

#[test]
fn ddl_that_would_undo_an_exclusion_halts() {
    for (exclusion, column) in [(r"later\.ssn", "later.ssn"), (r"$db\.later\.id", "id")] {
        let mut s = scenario(&[(EXCLUDE, exclusion)]);
        let running = s.connector.stream();
        s.sql(
            "CREATE TABLE later (id CHAR(9) PRIMARY KEY, ssn TEXT); INSERT INTO later VALUES ('$secret', '$secret')",
        );
        running.finish().halts("mask_ineffective", &[column]);
        assert!(!leaks(&s.connector));
    }
}

#[test]
fn schema_change_records_hold_no_ddl_of_other_databases_and_no_connection_string() {
    let mut s = scenario(&[
        ("connector.class", connect::CLASS),
        ("key.converter", JSON),
        ("value.converter", JSON),
        ("value.converter.schemas.enable", "false"),
    ]);
    s.sql("CREATE TABLE t (id INT PRIMARY KEY)");
    let mut by_table = with(&s, &s.connector.duplicate(&[]), &[("table.include.list", r"$db\.t")]);
    by_table.settings.remove("database.include.list");
    let connectors = [s.connector.clone(), by_table];
    connectors.iter().for_each(|connector| drop(connector.catch_up()));
    s.sql(
        "CREATE DATABASE $db_b; CREATE TABLE $db_b.u (id INT) COMMENT '$secret';
         CREATE INDEX i ON $db_b.u (id) COMMENT '$secret';
         ALTER TABLE t CONNECTION = 'mysql://u:$secret@h/d/t'",
    );
    for connector in connectors {
        connector.catch_up();
        let mut statements = Vec::new();
        connector.topics().scan(&connector.name, |record| {
            let value = rdkafka::Message::payload(record).unwrap();
            statements
                .push(serde_json::from_slice::<serde_json::Value>(value).unwrap()["ddl"].clone());
        });
        assert_eq!(statements, [json!("ALTER TABLE t CONNECTION = '********'")]);
    }
}

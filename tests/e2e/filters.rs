//! Database, table and column filters. What is filtered out can neither leak nor halt.

use rowcast_tests::oracle::Oracle;

use crate::scenario::Scenario;

#[test]
fn lists_match_whole_names_of_databases_and_tables() {
    let mut s = Scenario::new();
    let db = s.db.clone();
    s.connector.set("database.include.list", &format!("{db}.*"));
    s.sql("CREATE DATABASE $db_b");
    let all = ["$db.orders", "$db.orders_old", "$db.users", "$db_b.orders"];
    let mut excluding = s.connector.duplicate(&[("database.exclude.list", &format!("{db}_b"))]);
    excluding.settings.remove("database.include.list");
    // Other tests share the server, so this one must stay within its own databases.
    excluding.set("table.include.list", &format!("{db}.*"));
    excluding.catch_up();
    let connectors = [
        (s.started_duplicate(&[]), &all[..]),
        (s.started_duplicate(&[("database.include.list", &db)]), &all[..3]),
        (excluding, &all[..3]),
        (s.started_duplicate(&[("table.include.list", r".*\.orders")]), &[all[0], all[3]]),
        (
            s.started_duplicate(&[("table.exclude.list", &format!(r"{db}\.ORDERS, .*_old"))]),
            &all[2..],
        ),
    ];
    for table in all {
        s.sql(&format!(
            "CREATE TABLE {table} (id INT PRIMARY KEY); INSERT INTO {table} VALUES (1)"
        ));
    }
    for (connector, tables) in connectors {
        connector.catch_up();
        let topics =
            tables.iter().map(|table| format!("{}.{}", connector.name, table.replace("$db", &db)));
        assert_eq!(connector.topic_names(), topics.collect::<Vec<_>>());
    }
}

#[test]
fn an_excluded_column_is_stepped_over_without_a_cast() {
    let mut s = Scenario::new().with(&[("column.exclude.list", r".*\.t\.hidden_.*")]).started(
        "SET sql_mode = '';
         CREATE TABLE t (id INT PRIMARY KEY, hidden_date DATE, a INT, hidden_text TEXT CHARSET cp1250,
                         hidden_json JSON, hidden_decimal DECIMAL(30,7), hidden_time TIME(3), b TEXT)",
    );
    let including = {
        let mut duplicate = s.connector.duplicate(&[("column.include.list", r".*\.id,.*\.b")]);
        duplicate.settings.remove("column.exclude.list");
        duplicate.catch_up();
        duplicate
    };
    s.sql("INSERT INTO t VALUES (1, '0000-00-00', -1, 0x81, '[\"$secret\"]', 1.5, '-1:2:3.4', 'kept'); UPDATE t SET a = 2");
    s.assert_exact();
    assert_eq!(s.records("t")[0].after().names(), ["id", "a", "b"]);
    s.assert_exact_with(&including);
    assert_eq!(including.records(&including.topic_names()[0])[0].after().names(), ["id", "b"]);
}

#[test]
fn an_excluded_key_column_stays_in_a_key_that_names_it() {
    let mut s = Scenario::new()
        .with(&[("column.exclude.list", r".*\.id"), ("message.key.columns", r".*\.t:id")])
        .started("CREATE TABLE t (id INT PRIMARY KEY, v INT)");
    s.sql("INSERT INTO t VALUES (1, 7), (2, 7); UPDATE t SET id = 3 WHERE id = 1");
    s.assert_exact();
    let first = &s.records("t")[0];
    assert_eq!(first.key.as_ref().unwrap()["id"].int(), 1);
    assert_eq!(first.after().names(), ["v"]);
}

#[test]
fn nothing_in_an_uncaptured_table_halts() {
    let mut s = Scenario::new().with(&[("table.exclude.list", r".*\.bad")]).started(
        "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE bad (id INT PRIMARY KEY, d DATE, s TEXT)",
    );
    s.sql(
        "SET sql_mode = '';
         BEGIN; INSERT INTO t VALUES (1); INSERT INTO bad VALUES (1, '0000-00-00', '$secret'); COMMIT;
         SET binlog_row_image = MINIMAL; UPDATE bad SET s = ''; SET binlog_row_image = FULL;
         TRUNCATE bad; INSERT INTO t VALUES (2)",
    );
    s.connector.catch_up().flags_nothing();
    assert_eq!(Oracle::read(&s.connector, &s.db).published_tables(), ["t"]);
    assert_eq!(s.ids("t"), [1, 2]);
}

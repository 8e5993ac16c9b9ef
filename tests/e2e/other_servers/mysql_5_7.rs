//! What only MySQL 5.7 logs.

use rowcast_tests::servers::Version;

use super::stock;
use crate::scenario::{KEYED, Scenario};

fn scenario() -> Scenario {
    Scenario::on(&stock(Version::MYSQL_5_7, &[]))
}

#[test]
fn a_drop_table_that_partly_failed_is_followed_as_far_as_it_went() {
    let mut s = scenario().with_snapshot().with_table("dropped", KEYED, 2).started(
        "CREATE TABLE parent (id INT UNSIGNED PRIMARY KEY); INSERT INTO parent VALUES (1);
         CREATE TABLE child (id INT UNSIGNED PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id))",
    );
    s.session.try_run("DROP TABLE dropped, parent, absent").unwrap_err();
    assert_eq!(s.session.column("SHOW TABLES"), ["child", "parent"]);
    s.sql("INSERT INTO parent VALUES (4294967295)");
    s = s.with_table("dropped", KEYED, 1);
    s.assert_repaired();
    assert_eq!((s.ids("parent"), s.count("parent", "d")), (vec![1, 4_294_967_295], 0));
}

#[test]
fn a_column_that_this_release_logs_wrongly_is_refused_with_the_setting_that_excludes_it() {
    let mut s = scenario().started("");
    s.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, j JSON, part JSON AS (j->'$.a') VIRTUAL);
         INSERT INTO t (id, j) VALUES (1, '{\"a\": \"a rather long text\"}'); UPDATE t SET j = '{\"a\": [1]}'",
    );
    let pattern = s.qualified("t.part");
    s.connector.duplicate(&[]).run().is_refused(&["5.7.24", "column.exclude.list", &pattern]);
    s.sql("ALTER TABLE t DROP part");
    s.connector.halts("unsupported_table", &["5.7.24", "part"]);
    s.connector.set("column.exclude.list", &pattern);
    s.assert_exact();
}

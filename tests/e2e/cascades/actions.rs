//! Each kind of foreign key gives the records that a logged change would, with no resync.

use rowcast_tests::datum::Datum;
use rowcast_tests::sql::numbers;

use super::{FAMILY, assert_derived, streamed};

#[track_caller]
fn assert_each_derived(setup: &str, scripts: &[&str]) {
    let mut s = streamed(setup);
    for script in scripts {
        println!("{script}");
        s.sql(script);
        assert_derived(&s);
    }
}

#[test]
fn each_action_gives_its_change_with_the_parents_transaction() {
    let mut s = streamed(
        "CREATE TABLE parent (id INT PRIMARY KEY, code CHAR(3) UNIQUE);
         CREATE TABLE follows (id INT PRIMARY KEY, p INT, note TEXT,
           FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
         CREATE TABLE forgets (id INT PRIMARY KEY, code CHAR(3), at POINT, n DECIMAL(5, 2), f FLOAT,
           FOREIGN KEY (code) REFERENCES parent (code) ON DELETE SET NULL ON UPDATE SET NULL);
         INSERT INTO parent VALUES (1, 'a'), (2, 'b'), (3, 'c');
         INSERT INTO follows VALUES (10, 1, '$secret'), (20, 2, NULL), (30, 3, 'x'), (40, NULL, 'y');
         INSERT INTO forgets VALUES (1, 'a', POINT(1, 2), 1.5, 0.1), (2, 'b', NULL, NULL, 2), (3, 'c', NULL, 0, 3)",
    );
    let deleted = s.transaction("DELETE FROM parent WHERE id = 1");
    let updated = s.transaction("UPDATE parent SET id = 22, code = 'bb' WHERE id = 2");
    assert_derived(&s);
    let words = |table| {
        let records = s.records(table).into_iter().filter(|it| it.op() != "c");
        let mut words = Vec::from_iter(records.map(|it| {
            let gtid = it.change.as_ref().map_or("", |it| it.source["gtid"].text()).to_owned();
            (it.key.as_ref().unwrap()["id"].int(), it.op().to_owned(), gtid)
        }));
        words.sort_by_key(|it| it.0);
        words
    };
    let word = |id, op: &str, gtid: &str| (id, op.to_owned(), gtid.to_owned());
    assert_eq!(
        words("follows"),
        [word(10, "d", &deleted), word(10, "-", ""), word(20, "u", &updated)]
    );
    assert_eq!(words("forgets"), [word(1, "u", &deleted), word(2, "u", &updated)]);
}

#[test]
fn a_change_that_either_of_two_transactions_can_have_made_names_neither() {
    let mut s = streamed(FAMILY);
    s.sql(
        "DELETE FROM parent WHERE id = 1; INSERT INTO parent VALUES (1);
         INSERT INTO child (id, parent) VALUES (21, 1); DELETE FROM parent WHERE id = 1;
         UPDATE parent SET id = 8 WHERE id = 2; UPDATE parent SET id = 9 WHERE id = 8",
    );
    assert_derived(&s);
    let derived = s.records("child").into_iter().filter(|it| ["d", "u"].contains(&it.op()));
    let is_unnamed = derived.map(|it| it.change.unwrap().source["gtid"] == Datum::Null);
    assert_eq!(Vec::from_iter(is_unnamed), [true; 5]);
}

#[test]
fn a_cascade_changes_the_childs_own_key_and_goes_on() {
    assert_each_derived(
        "CREATE TABLE a (id INT PRIMARY KEY);
         CREATE TABLE b (a INT, n INT, PRIMARY KEY (a, n),
           FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE ON UPDATE CASCADE);
         CREATE TABLE c (a INT, n INT, m INT, PRIMARY KEY (a, n, m),
           FOREIGN KEY (a, n) REFERENCES b (a, n) ON DELETE CASCADE ON UPDATE CASCADE);
         INSERT INTO a VALUES (1), (2), (3);
         INSERT INTO b SELECT a.id, x.id FROM a, a x;
         INSERT INTO c SELECT b.*, id FROM b, a",
        &[
            "UPDATE a SET id = 9 WHERE id = 1",
            "DELETE FROM a WHERE id = 2",
            "UPDATE b SET n = n + 10 WHERE a = 3",
        ],
    );
}

#[test]
fn a_row_that_moves_to_the_key_of_another_replaces_it() {
    assert_each_derived(
        "CREATE TABLE user (id INT PRIMARY KEY);
         CREATE TABLE profile (id INT PRIMARY KEY, name VARCHAR(9),
           FOREIGN KEY (id) REFERENCES user (id) ON DELETE CASCADE ON UPDATE CASCADE);
         INSERT INTO user VALUES (1), (2), (3); INSERT INTO profile VALUES (1, 'a'), (2, 'b'), (3, 'c')",
        &[
            "DELETE FROM user WHERE id = 1; UPDATE user SET id = 1 WHERE id = 2",
            "UPDATE user SET id = 9 WHERE id = 1; UPDATE user SET id = 1 WHERE id = 3; UPDATE user SET id = 3 WHERE id = 9",
        ],
    );
}

#[test]
fn text_keys_are_found_as_their_collation_compares_them() {
    assert_each_derived(
        "CREATE TABLE word (w VARCHAR(20) COLLATE utf8mb4_unicode_ci PRIMARY KEY);
         CREATE TABLE spelling (w VARCHAR(20) COLLATE utf8mb4_unicode_ci, n INT, PRIMARY KEY (w, n),
           FOREIGN KEY (w) REFERENCES word (w) ON DELETE CASCADE ON UPDATE CASCADE);
         INSERT INTO word VALUES ('straße'), ('été'), ('other');
         INSERT INTO spelling VALUES ('STRASSE', 1), ('straße ', 2), ('ETE', 1), ('été', 2), ('Other', 1)",
        &["DELETE FROM word WHERE w = 'strasse'", "UPDATE word SET w = 'Été' WHERE w = 'ete'"],
    );
}

#[test]
fn a_table_that_refers_to_itself_is_followed_to_the_servers_depth() {
    assert_each_derived(
        &format!("CREATE TABLE node (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES node (id) ON DELETE CASCADE);
         INSERT INTO node SELECT n + 1, NULLIF(n, 0) FROM {} ORDER BY n;
         INSERT INTO node VALUES (100, NULL), (101, 100)", numbers(15)),
        &["DELETE FROM node WHERE id = 1"],
    );
}

#[test]
fn a_chain_of_fifteen_tables_is_followed_to_its_end() {
    let mut setup =
        "CREATE TABLE t1 (id INT PRIMARY KEY); INSERT INTO t1 VALUES (1), (2), (3)".to_owned();
    for n in 2..=15 {
        setup += &format!(
            "; CREATE TABLE t{n} (id INT PRIMARY KEY,
                 FOREIGN KEY (id) REFERENCES t{0} (id) ON DELETE CASCADE ON UPDATE CASCADE);
             INSERT INTO t{n} SELECT * FROM t{0}",
            n - 1
        );
    }
    let mut s = streamed(&setup);
    for statement in ["DELETE FROM t1 WHERE id = 1", "UPDATE t1 SET id = 9 WHERE id = 2"] {
        let gtid = s.transaction(statement);
        assert_derived(&s);
        let last = s.records("t15").into_iter().filter_map(|it| it.change).next_back().unwrap();
        assert_eq!(last.source["gtid"].text(), gtid);
    }
}

#[test]
fn every_statement_that_removes_or_changes_a_parent_is_followed() {
    assert_each_derived(
        "CREATE TABLE parent (id INT PRIMARY KEY, code INT UNIQUE, n INT DEFAULT 0);
         CREATE TABLE child (id INT PRIMARY KEY, p INT, code INT,
           FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE,
           FOREIGN KEY (code) REFERENCES parent (code) ON DELETE SET NULL ON UPDATE CASCADE);
         INSERT INTO parent (id, code) VALUES (1, 100), (2, 200), (3, 300), (4, 400), (5, 500), (6, 600), (7, 700),
           (8, 800), (9, 900), (10, 1000), (11, 1100), (12, 1200);
         INSERT INTO child SELECT id, id, NULL FROM parent UNION SELECT -id, NULL, code FROM parent",
        &[
            "REPLACE INTO parent VALUES (1, 100, 1); REPLACE INTO parent VALUES (20, 200, 0);
             INSERT INTO parent VALUES (3, 0, 0) ON DUPLICATE KEY UPDATE code = 333;
             INSERT INTO parent VALUES (0, 400, 0) ON DUPLICATE KEY UPDATE id = 44",
            // The parent comes back, and so does one of its children.
            "BEGIN; DELETE FROM parent WHERE id = 5; INSERT INTO parent VALUES (5, 500, 0);
             INSERT INTO child VALUES (55, 5, 500); COMMIT;
             UPDATE parent SET id = 66 WHERE id = 6; UPDATE parent SET id = 6 WHERE id = 7;
             UPDATE parent SET id = 7 WHERE id = 66",
            "SET foreign_key_checks = 0; DELETE FROM parent WHERE id = 8; SET foreign_key_checks = 1;
             BEGIN; DELETE FROM parent WHERE id = 9; ROLLBACK;
             XA START '$db'; DELETE FROM parent WHERE id = 10; XA END '$db'; XA PREPARE '$db'; XA COMMIT '$db';
             /*!80020 SET binlog_transaction_compression = ON */; DELETE FROM parent WHERE id = 11",
        ],
    );
}

#[test]
fn keys_of_every_common_type_are_followed() {
    let types = [
        ("BIGINT UNSIGNED", ["18446744073709551615", "9223372036854775808", "0", "1"]),
        ("TINYINT", ["-128", "127", "0", "1"]),
        ("DECIMAL(20, 4)", ["-0.5", "1234567890123456.789", "0", "1"]),
        ("BINARY(16)", ["UNHEX(MD5('a'))", "x'00ff27'", "''", "x'5c'"]),
        ("VARBINARY(8)", ["x'00'", "x'0000'", "''", "x'20'"]),
        ("CHAR(8) CHARSET latin1", ["'é''\\\\'", "'€'", "''", "'x'"]),
        ("VARCHAR(8) CHARSET utf8mb4 COLLATE utf8mb4_bin", ["'a'", "'A'", "'😀'", "'?'"]),
        ("DATE", ["'1000-01-01'", "'9999-12-31'", "'1970-01-01'", "'2024-02-29'"]),
        (
            "DATETIME(6)",
            [
                "'1969-12-31 23:59:59.999999'",
                "'2024-01-01 0:0:0.5'",
                "'2000-01-01'",
                "'2001-01-01'",
            ],
        ),
        (
            "TIMESTAMP(3)",
            ["'1970-01-02'", "'2038-01-18 1:2:3.456'", "'2000-01-01'", "'2001-01-01'"],
        ),
        ("TIME(2)", ["'-838:59:58.99'", "'0:0:0.01'", "'0:0:0'", "'24:0:0'"]),
        ("YEAR", ["1901", "2155", "2000", "2001"]),
    ];
    let (mut setup, mut changes) = (String::new(), String::new());
    for (n, (kind, [deleted, updated, kept, new])) in types.into_iter().enumerate() {
        setup += &format!(
            "CREATE TABLE p{n} (k {kind} NOT NULL PRIMARY KEY, n INT);
             CREATE TABLE c{n} (k {kind} NOT NULL, n INT, PRIMARY KEY (k, n),
               FOREIGN KEY (k) REFERENCES p{n} (k) ON DELETE CASCADE ON UPDATE CASCADE);
             INSERT INTO p{n} VALUES ({deleted}, 1), ({updated}, 2), ({kept}, 3);
             INSERT INTO c{n} SELECT * FROM p{n};"
        );
        changes += &format!("DELETE FROM p{n} WHERE n = 1; UPDATE p{n} SET k = {new} WHERE n = 2;");
    }
    assert_each_derived(&setup, &[&changes]);
}

#[test]
fn a_cascade_of_many_rows_is_published_whole() {
    assert_each_derived(
        &format!(
            "CREATE TABLE parent (id INT PRIMARY KEY);
         CREATE TABLE child (p INT, n INT, PRIMARY KEY (p, n),
           FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
         INSERT INTO parent SELECT n + 1 FROM {};
         INSERT INTO child SELECT 1, id FROM parent UNION SELECT id, 0 FROM parent",
            numbers(4500)
        ),
        &["UPDATE parent SET id = 0 WHERE id = 1; DELETE FROM parent WHERE id > 10"],
    );
}

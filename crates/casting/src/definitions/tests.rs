//! What statements make of a definition. Real servers judge the same in the end-to-end tests.

use super::*;
use crate::sql::{Mode, SchemaChange};
use crate::{Charset, Statement, TableName};

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, e ENUM('x','y'))";

fn changes(script: &str) -> Vec<SchemaChange> {
    let mode = Mode { server_charset: Charset::named("latin1"), ..Mode::default() };
    script.split(';').flat_map(|sql| Statement::parse(sql, "d", mode, false).changes).collect()
}

fn after(script: &str) -> Option<TableDefinition> {
    let mut definitions = Definitions::new(false);
    definitions.set_charset("d", Charset::named("utf8mb4"));
    changes(script).iter().for_each(|change| drop(definitions.apply_change(change)));
    let definition = definitions.get(&TableName::new("d", "t")).cloned()?;
    assert_eq!(definition.to_string().parse(), Ok(definition.clone()), "{definition}");
    Some(definition)
}

/// The columns with their labels, and then the key.
fn summary(definition: Option<TableDefinition>) -> String {
    let Some(definition) = definition else { return "unknown".into() };
    let column = |column: &table_definition::ColumnDefinition| {
        let labels = column.labels.iter().flat_map(|labels| {
            let text =
                |bytes: &Vec<u8>| labels.charset.decode(bytes, &mut Vec::new()).unwrap().to_owned();
            labels.all.iter().map(move |it| format!(":{}", it.as_ref().map_or("<?>".into(), text)))
        });
        column.name.clone() + &String::from_iter(labels)
    };
    let key = definition.key().into_iter().map(|index| definition.columns[index].name.clone());
    let columns = Vec::from_iter(definition.columns.iter().map(column)).join(" ");
    format!("{columns} / {}", Vec::from_iter(key).join(" "))
}

#[test]
fn a_statement_moves_and_renames_columns_as_the_server_does() {
    for (sql, expected) in [
        ("ALTER TABLE t CHANGE a b INT, CHANGE b a INT", "id b a e:x:y / id"),
        ("ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN B TO a", "id b a e:x:y / id"),
        ("ALTER TABLE t MODIFY b INT AFTER id, ADD first INT FIRST", "first id b a e:x:y / id"),
        ("ALTER TABLE t CHANGE id k INT AFTER c, CHANGE a c INT", "c k b e:x:y / k"),
        ("ALTER TABLE t DROP id, ADD id INT AFTER b", "a b id e:x:y / id"),
        ("ALTER TABLE t ADD (c INT, KEY (c), d SET('p ')), DROP a", "id b e:x:y c d:p / id"),
        ("ALTER TABLE t ADD c INT PARTITION BY KEY (id)", "id a b e:x:y c / id"),
        ("ALTER TABLE t ENGINE=InnoDB, ALTER a SET DEFAULT 1, ORDER BY a, b", "id a b e:x:y / id"),
        ("ALTER TABLE t DROP PARTITION a, b", "id a b e:x:y / id"),
        ("ALTER TABLE t MODIFY e ENUM('y','😀','?', 0x41)", "id a b e:y:😀:?:<?> / id"),
        ("ALTER TABLE t MODIFY e ENUM('é','😀') CHARSET latin1", "id a b e:é:<?> / id"),
        (
            "ALTER TABLE t MODIFY e ENUM('é'); ALTER TABLE t CONVERT TO CHARSET latin1",
            "id a b e:Ã© / id",
        ),
        (
            "CREATE TABLE n LIKE t; ALTER TABLE n DROP a; RENAME TABLE t TO o, n TO t",
            "id b e:x:y / id",
        ),
        ("CREATE TABLE IF NOT EXISTS t (z INT)", "id a b e:x:y / id"),
        ("DROP DATABASE d; CREATE DATABASE d; CREATE TABLE t (e ENUM('😀'))", "e:<?> / "),
        (
            "ALTER TABLE t ADD COLUMN IF NOT EXISTS c INT, ADD IF NOT EXISTS a INT FIRST",
            "id a b e:x:y c / id",
        ),
        (
            "ALTER ONLINE TABLE IF EXISTS t NOWAIT DROP IF EXISTS z, CHANGE IF EXISTS a c INT",
            "id c b e:x:y / id",
        ),
        (
            "SET STATEMENT lock_wait_timeout=(1) FOR CREATE OR REPLACE TABLE t (z INT PRIMARY KEY)",
            "z / z",
        ),
        ("ALTER TABLE t DROP SYSTEM VERSIONING", "unknown"),
        ("ALTER TABLE t DROP missing", "unknown"),
        ("ALTER TABLE t ADD UNIQUE (a); ALTER TABLE t DROP a, ADD a CHAR(9) NOT NULL", "unknown"),
        (
            "DROP TABLE t; CREATE TABLE t (a SERIAL NULL, b INT NULL AUTO_INCREMENT UNIQUE)",
            "a b / b",
        ),
        (
            "ALTER TABLE t ADD n ENUM('x') UNIQUE; ALTER TABLE t MODIFY n CHAR(9) NOT NULL",
            "unknown",
        ),
        (
            "ALTER TABLE t ADD n CHAR(9), ADD UNIQUE (n(4)); ALTER TABLE t MODIFY n FLOAT(7,2)",
            "unknown",
        ),
        ("ALTER TABLE t RENAME TO u", "unknown"),
        ("DROP TABLE t; CREATE TABLE t (a INT) SELECT 1 AS b", "unknown"),
    ] {
        assert_eq!(summary(after(&format!("{TABLE};{sql}"))), expected, "{sql}");
    }
}

#[test]
fn a_unique_index_stands_in_for_a_primary_key() {
    let table =
        "CREATE TABLE t (a INT UNIQUE, b INT NOT NULL, s VARCHAR(9) NOT NULL, UNIQUE (s(3)))";
    for (sql, expected) in [
        ("DO 0", ""),
        ("ALTER TABLE t MODIFY a INT NOT NULL", "a"),
        ("CREATE UNIQUE INDEX u ON t (b, s); ALTER TABLE t MODIFY a INT NOT NULL", "b s"),
        ("ALTER TABLE t ADD CONSTRAINT u UNIQUE (b); ALTER TABLE t DROP CONSTRAINT u", ""),
        ("ALTER TABLE t MODIFY s VARCHAR(3) NOT NULL", "s"),
        ("ALTER TABLE t ADD UNIQUE (b), ADD PRIMARY KEY (s(2), a)", "s a"),
        ("ALTER TABLE t ADD UNIQUE (b), ADD PRIMARY KEY (a); ALTER TABLE t DROP PRIMARY KEY", "b"),
        ("ALTER TABLE t ADD UNIQUE (b); ALTER TABLE t RENAME KEY b TO c; DROP INDEX c ON t", ""),
    ] {
        assert_eq!(
            summary(after(&format!("{table};{sql}"))),
            format!("a b s / {expected}"),
            "{sql}"
        );
    }
    let numbered = format!("{table}; ALTER TABLE t ADD UNIQUE (s); DROP INDEX s_2 ON t");
    assert_eq!(summary(after(&numbered)), "unknown");
    let written = "CREATE TABLE t (a INT NOT NULL UNIQUE, id INT PRIMARY KEY)";
    assert_eq!(summary(written.parse().ok()), "a id / id");
}

#[test]
fn a_question_mark_that_the_server_printed_is_not_proved() {
    let printed = "CREATE TABLE `t` (\n  `e` enum('a?','é') NOT NULL,\n  `l` set('?') CHARACTER SET latin1\n) \
        ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci";
    assert_eq!(summary(printed.parse().ok()), "e:<?>:é l:? / ");
}

#[test]
fn only_a_statement_that_destroys_nothing_can_be_undone() {
    for (sql, expected) in [
        (
            "ALTER TABLE t ADD c INT FIRST, ADD INDEX (c); RENAME TABLE t TO u, u TO t",
            "id a b e:x:y / id",
        ),
        ("ALTER TABLE t CHANGE a b BIGINT, RENAME COLUMN b TO a", "id a b e:x:y / id"),
        ("ALTER TABLE t MODIFY e ENUM('y','x')", "id a b e / id"),
        ("ALTER TABLE t DROP a", "unknown"),
        ("ALTER TABLE t MODIFY a INT FIRST", "unknown"),
        ("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (a)", "unknown"),
        ("ALTER TABLE t DROP PRIMARY KEY", "unknown"),
    ] {
        let (changes, mut lineage) = (changes(sql), Lineage::new(TableName::new("d", "t")));
        assert!(changes.iter().all(|change| lineage.follow(change)));
        let last = after(&format!("{TABLE};{sql}")).unwrap();
        assert_eq!(lineage.forward(&after(TABLE).unwrap()).as_ref(), Some(&last), "{sql}");
        assert_eq!(summary(lineage.backward(&last)), expected, "{sql}");
    }
}

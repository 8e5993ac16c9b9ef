//! Every kind of key is paged through once, by range scans.

use super::assert_stream_agrees_with_snapshot;
use crate::scenario::Scenario;

const ROWS: usize = 200;
/// Small enough that nearly every awkward value falls at the edge of some chunk.
const CHUNK: usize = 3;

/// Snapshots one table for each pair of a definition and its values, which are functions of a row
/// number `n`.
fn assert_paged(s: Scenario, tables: &[(impl AsRef<str>, &str)]) {
    let mut s = s.with_snapshot().with(&[("incremental.snapshot.chunk.size", &CHUNK.to_string())]);
    s.sql("SET sql_mode = '', time_zone = '+00:00'");
    let mut sizes = Vec::new();
    for (index, (definition, values)) in tables.iter().enumerate() {
        s.sql(&format!(
            "CREATE TABLE t{index} (number INT, {});
             INSERT IGNORE INTO t{index}
             WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {ROWS})
             SELECT n, {values} FROM numbers",
            definition.as_ref()
        ));
        let rows: usize =
            s.session.value(&format!("SELECT COUNT(*) FROM t{index}")).parse().unwrap();
        assert!(rows > ROWS / 2, "most keys of t{index} collide");
        sizes.push((rows, rows_read(&mut s, index)));
    }

    s.connector.catch_up();
    for (index, (rows, read_before)) in sizes.into_iter().enumerate() {
        let definition = tables[index].0.as_ref();
        // If each chunk scanned from the start, this would be over 16 times the rows.
        let read = rows_read(&mut s, index) - read_before;
        assert!((rows..=3 * rows).contains(&read), "read {read} rows of {rows}, by {definition}");
        assert_eq!(s.count(&format!("t{index}"), "r"), rows, "{definition}");
    }
    s.assert_exact();
    assert_stream_agrees_with_snapshot(&s);
}

/// How many rows the storage engine has been asked for.
fn rows_read(s: &mut Scenario, table: usize) -> usize {
    let query = format!(
        "SELECT count_fetch FROM performance_schema.table_io_waits_summary_by_table
         WHERE object_schema = DATABASE() AND object_name = 't{table}'"
    );
    s.session.value(&query).parse().unwrap()
}

/// Tables whose key is one column, from pairs of a type and its values.
fn keyed_by<'a>(types: &[(impl AsRef<str>, &'a str)]) -> Vec<(String, &'a str)> {
    let definition = |of: &str| format!("k {of} NOT NULL, PRIMARY KEY (k)");
    types.iter().map(|(of, values)| (definition(of.as_ref()), *values)).collect()
}

#[test]
fn composite_in_every_direction() {
    let tables =
        ["a, b, c", "c, a, b", "a DESC, b DESC, c DESC", "a, b DESC, c", "b DESC, a, c DESC"].map(
            |key| {
                (
                    format!("a INT, b VARCHAR(8), c BIGINT UNSIGNED, PRIMARY KEY ({key})"),
                    "n % 3 - 1, CONCAT('k', n % 7), 18446744073709551615 - n DIV 21",
                )
            },
        );
    assert_paged(Scenario::new(), &tables);
}

#[test]
fn descending() {
    let tables = [
        ("k BIGINT, PRIMARY KEY (k DESC)", "(n - 100) * 92233720368547758"),
        ("k VARCHAR(20), PRIMARY KEY (k DESC)", "CONCAT('$secret', n)"),
    ];
    assert_paged(Scenario::new(), &tables);
}

#[test]
fn text_in_several_collations() {
    // Case, accents, expansions, padding and SQL's own special characters, on both sides of a digit.
    let values = r"CONCAT(ELT(1 + n % 10, 'a', 'B', 'ä', 'Z', 'ß', '''', '\\', '山', '', '_'), n DIV 10 % 5,
                          ELT(1 + n DIV 50, '', '\t', 'ss ', '%'))";
    let types = [
        "VARCHAR(8) COLLATE utf8mb4_0900_ai_ci",
        "VARCHAR(8) COLLATE utf8mb4_0900_as_cs",
        "VARCHAR(8) COLLATE utf8mb4_bin",
        "CHAR(8) COLLATE utf8mb4_general_ci",
        "VARCHAR(8) COLLATE latin1_german2_ci",
        "VARCHAR(8) COLLATE utf16_unicode_ci",
        "VARCHAR(8) COLLATE gbk_chinese_ci",
    ];
    assert_paged(Scenario::new(), &keyed_by(&types.map(|of| (of, values))));
}

#[test]
fn binary() {
    let types = [
        ("VARBINARY(4)", "CONCAT(CHAR(n DIV 4 * 5), REPEAT(0x00, n % 4))"),
        ("BINARY(16)", "UNHEX(LEFT(SHA2(n, 256), 2 * (8 + n % 9)))"),
        ("BIT(64)", "n << 56"),
    ];
    assert_paged(Scenario::new(), &keyed_by(&types));
}

#[test]
fn enums_whose_labels_sort_unlike_their_indexes() {
    let tables = ["e, id", "e DESC, id", "id, e"].map(|key| {
        (format!("e ENUM('z','m','3','a'), id INT, PRIMARY KEY ({key})"), "n % 5, n DIV 5")
    });
    assert_paged(Scenario::new(), &tables);
}

#[test]
fn numbers_that_a_double_or_six_digits_would_blur() {
    let types = [
        ("DECIMAL(30,10)", "IF(n % 2, 1, -1) * (12345678901234567890 + n * 0.0000000001)"),
        ("DOUBLE", "(n - 100) / 7e0"),
        ("FLOAT", "16777000 + n"),
    ];
    assert_paged(Scenario::new(), &keyed_by(&types));
}

#[test]
fn temporal() {
    let types = [
        ("DATE", "DATE '1969-10-01' + INTERVAL n DAY"),
        ("DATETIME(6)", "TIMESTAMP '1969-12-31 23:59:59.9999' + INTERVAL n MICROSECOND"),
        ("TIMESTAMP(3)", "TIMESTAMP '2024-10-26 12:00:00' + INTERVAL n * 600001000 MICROSECOND"),
        ("TIME(6)", "SEC_TO_TIME((n - 100) * 30000.000001)"),
        ("YEAR", "IF(n = 0, 0, 1900 + n)"),
    ];
    assert_paged(Scenario::new(), &keyed_by(&types));
}

#[test]
fn generated_and_invisible() {
    let mut s = Scenario::new();
    s.sql("SET sql_generate_invisible_primary_key = ON");
    assert_paged(s, &[("v INT", "n % 2")]);
}

#[test]
fn a_unique_index_on_columns_that_cannot_be_null() {
    let tables = [
        ("k VARCHAR(8) NOT NULL, UNIQUE (k)", "CONCAT('k', n)"),
        (
            "maybe INT, a INT NOT NULL, b INT NOT NULL, UNIQUE (maybe), UNIQUE (a, b)",
            "NULL, n % 2, n",
        ),
        ("k TEXT, u INT NOT NULL, PRIMARY KEY (k(4)), UNIQUE (u)", "CONCAT(n, ' and more'), -n"),
    ];
    assert_paged(Scenario::new(), &tables);
}

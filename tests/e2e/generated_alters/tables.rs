//! Random small tables whose values are easily changed by a conversion.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

const ROWS: usize = 4;

/// Each type, with its awkward values.
pub const TYPES: &[(&str, &[&str])] = &[
    ("TIMESTAMP NULL", &["'2024-10-27 00:30:00'", "'2024-10-27 01:30:00'", "NULL"]),
    (
        "TIMESTAMP(6) NOT NULL DEFAULT NOW(6) ON UPDATE NOW(6)",
        &["'2024-10-27 01:59:59.999999'", "'1970-01-01 00:00:01'"],
    ),
    ("TIMESTAMP NULL", &["0", "'2038-01-19 03:14:07'"]),
    ("DATETIME(6)", &["'2024-03-31 02:30:00.5'", "'9999-12-31 23:59:59.999999'", "'0000-01-01'"]),
    ("DATETIME", &["'2020-02-30 10:00:00'", "'2020-00-10'", "0"]),
    ("DATE", &["'2020-02-30'", "'2020-01-00'", "0", "NULL"]),
    ("TIME(6)", &["'-838:59:59'", "'-00:00:00.999999'", "'24:00:00'"]),
    ("YEAR", &["0", "1901", "2155", "NULL"]),
    ("TINYINT", &["-128", "0", "127", "NULL"]),
    ("INT(5) ZEROFILL", &["0", "7", "4294967295"]),
    ("BIGINT UNSIGNED", &["0", "18446744073709551615"]),
    ("DECIMAL(6,3)", &["-0.001", "1.005", "999.999", "NULL"]),
    ("DECIMAL(65,30) UNSIGNED", &["0", "1e-30", "1e35"]),
    ("FLOAT", &["0.1", "16777215", "1e-45", "-0e0"]),
    ("FLOAT(7,2)", &["1.005", "99999.99", "-0.001"]),
    ("DOUBLE(30,15)", &["0.1", "123456789.123456789", "-1e-16"]),
    ("DOUBLE", &["5e-324", "1.7976931348623157e308", "-0e0", "0.1"]),
    ("BIT(1)", &["0", "1", "NULL"]),
    ("BIT(64)", &["1", "18446744073709551615"]),
    ("CHAR(5)", &["'a '", "' '", "'é\\t'", "NULL"]),
    ("CHAR(5) CHARSET utf16", &["'a '", "'🌲'"]),
    ("VARCHAR(9)", &["'a  '", "''", "'🌲é'", "'12'", "NULL"]),
    ("VARCHAR(9) CHARSET latin1", &["'é'", "'€ '", "'2020-1-1'"]),
    ("VARCHAR(9) CHARSET sjis", &["'山'", "'\\\\'", "'~'"]),
    ("TEXT", &["REPEAT('é', 200)", "'a '", "NULL"]),
    ("BINARY(3)", &["x'00'", "x'ff20'", "''"]),
    ("BLOB", &["x'ff00'", "''", "NULL"]),
    ("ENUM('é','b')", &["'é'", "'b'", "'none of them'", "NULL"]),
    ("ENUM('é','b') CHARSET latin1", &["'é'", "'b'"]),
    ("ENUM('2','1','')", &["1", "2", "3", "0"]),
    ("ENUM('a','A') COLLATE utf8mb4_bin", &["1", "2"]),
    ("ENUM('a','A')", &["1", "2"]),
    ("ENUM('🌲','?')", &["1", "2"]),
    ("SET('é','b','1')", &["7", "4", "0", "NULL"]),
    ("SET('a','A')", &["1", "2", "3"]),
    (
        "JSON",
        &[
            "'{\"b\": 1.0, \"a\": [1e2, null]}'",
            "JSON_ARRAY(1.50, x'ff', DATE '2020-01-01')",
            "'null'",
        ],
    ),
    ("JSON NOT NULL", &["NULL", "'1'"]),
    ("GEOMETRY", &["POINT(1, -0e0)", "ST_SRID(POINT(1, 2), 4326)", "NULL"]),
];

/// The type of a base column, and a generated column on it that depends on the base's bytes or on
/// the session. `$` is the base column.
const GENERATED: &[(&str, &str)] = &[
    ("VARCHAR(9) CHARSET latin1", "CHAR(32) AS (MD5($))"),
    ("CHAR(5)", "INT AS (LENGTH($))"),
    ("TINYINT", "DECIMAL(30,20) AS ($ / 7)"),
    ("DECIMAL(6,3)", "VARCHAR(40) AS (CONCAT($))"),
    ("TIMESTAMP NULL", "VARCHAR(40) AS (CONCAT($))"),
    ("DATE", "INT AS (DAY($))"),
    ("DATETIME(6)", "TIME AS ($)"),
    ("ENUM('é','b')", "INT AS ($ + 0)"),
];

pub struct Table {
    pub name: String,
    /// The statements that create and fill it.
    pub setup: String,
    /// The name and the definition of each column but `id`.
    pub columns: Vec<(String, String)>,
    pub is_partitioned: bool,
    pub has_generated_column: bool,
}

impl Table {
    pub fn random(name: String, rng: &mut StdRng) -> Self {
        let count = rng.random_range(1..=5);
        let mut types = Vec::from_iter(TYPES.choose_multiple(rng, count));
        let generated = rng.random_bool(0.25).then(|| GENERATED.choose(rng).unwrap());
        if let Some((base, _)) = generated {
            types[0] = TYPES.iter().find(|(of, _)| of == base).unwrap();
        }
        let mut columns =
            Vec::from_iter((0..).zip(&types).map(|(n, (of, _))| (format!("c{n}"), of.to_string())));
        let written = Vec::from_iter(columns.iter().map(|(name, _)| name.clone())).join(", ");
        if let Some((_, definition)) = generated {
            let kind = ["STORED", "VIRTUAL"].choose(rng).unwrap();
            columns.push(("g".into(), format!("{} {kind}", definition.replace('$', "c0"))));
        }

        let id = [
            "id INT PRIMARY KEY",
            "id INT AUTO_INCREMENT PRIMARY KEY",
            "id INT NOT NULL UNIQUE",
            "id INT",
        ];
        let mut parts =
            vec![id.choose(rng).unwrap().to_string(), "x TEXT, y INT, KEY i (y)".into()];
        parts.extend(columns.iter().map(|(name, definition)| format!("{name} {definition}")));
        let can_partition = types.iter().all(|(of, _)| *of != "GEOMETRY");
        let mut options = "";
        // With MyISAM or two FULLTEXT indexes, the server copies a table without being told to.
        match rng.random_range(0..10) {
            0 | 1 => options = "ENGINE = MyISAM",
            2 => parts.push("FULLTEXT (x), FULLTEXT (x)".into()),
            3 if can_partition => {
                options = "PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (2), PARTITION p1 VALUES LESS THAN (9))"
            }
            4 if can_partition => {
                options = "PARTITION BY LIST (id) (PARTITION p0 VALUES IN (0, 1), PARTITION p1 VALUES IN (2, 3))"
            }
            5 if can_partition => options = "PARTITION BY HASH (id) PARTITIONS 2",
            _ => parts.push(format!("CONSTRAINT {name}_check CHECK (y > 0)")),
        }

        let row = |id| {
            let values =
                Vec::from_iter(types.iter().map(|(_, values)| *values.choose(rng).unwrap()));
            format!("({id}, {})", values.join(", "))
        };
        let rows = Vec::from_iter((0..ROWS).map(row)).join(", ");
        let setup = format!(
            "CREATE TABLE {name} ({}) {options};\nINSERT IGNORE INTO {name} (id, {written}) VALUES {rows}",
            parts.join(", ")
        );
        let is_partitioned = options.starts_with("PARTITION");
        Self { name, setup, columns, is_partitioned, has_generated_column: generated.is_some() }
    }
}

//! The benchmarks' tables, and the ways in which they get their rows.

use std::sync::LazyLock;

use anyhow::Result;

use crate::sql::Session;

/// One benchmark: its tables, and the changes that are timed.
#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub description: &'static str,
    /// Enough rows to keep rowcast busy for a second or more.
    pub rows: u64,
    pub kind: Kind,
    pub shape: Shape,
    /// How many tables share the rows. They take turns, a transaction at a time.
    pub tables: u64,
    pub rows_per_transaction: u64,
}

/// How a workload's rows reach the connector.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Inserts,
    /// One update of each row that was there before the connector first started.
    Updates,
    Snapshot,
}

/// Which columns a workload's tables have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Orders,
    Wide,
    Blob,
    Document,
}

pub const BULK: Workload = Workload {
    name: "bulk",
    description: "1,000-row transactions",
    rows: 2_000_000,
    kind: Kind::Inserts,
    shape: Shape::Orders,
    tables: 1,
    rows_per_transaction: 1_000,
};

pub const SINGLE: Workload = Workload {
    name: "single",
    description: "one-row transactions",
    rows: 600_000,
    rows_per_transaction: 1,
    ..BULK
};

pub const SNAPSHOT: Workload =
    Workload { name: "snapshot", description: "snapshot", kind: Kind::Snapshot, ..BULK };

pub const UPDATES: Workload = Workload {
    name: "updates",
    description: "updates",
    rows: 600_000,
    kind: Kind::Updates,
    ..BULK
};

pub const WIDE: Workload = Workload {
    name: "wide",
    description: "100 columns",
    rows: 200_000,
    shape: Shape::Wide,
    ..BULK
};

pub const BLOBS: Workload = Workload {
    name: "blobs",
    description: "100 KB blobs",
    rows: 6_000,
    shape: Shape::Blob,
    rows_per_transaction: 10,
    ..BULK
};

pub const DOCUMENTS: Workload = Workload {
    name: "json",
    description: "20 KB JSON",
    rows: 12_000,
    shape: Shape::Document,
    ..BLOBS
};

pub const TABLES: Workload = Workload {
    name: "tables",
    description: "500 tables at once",
    rows: 600_000,
    tables: 500,
    rows_per_transaction: 20,
    ..BULK
};

/// This table gets one row after each backlog. Once that row is committed to Kafka, so is the
/// backlog. It also gets one row before, so that preparing its topic and schemas is part of the start.
pub const END_TABLE: &str = "finish";

/// Each column's definition, and its value as a function of the row's number `n`.
const ORDERS: [(&str, &str); 11] = [
    ("customer INT NOT NULL", "n * 7919 % 100000"),
    ("quantity SMALLINT NOT NULL", "n % 50"),
    ("sku VARCHAR(20) NOT NULL", "CONCAT('SKU-', n * 31 % 1000000)"),
    ("note VARCHAR(100)", "CONCAT('Zoë ', LEFT(SHA2(n, 256), 16 + n % 16))"),
    ("state ENUM('new','paid','sent') NOT NULL", "ELT(1 + n % 3, 'new', 'paid', 'sent')"),
    ("total DECIMAL(12,2) NOT NULL", "n * 37 % 1000000 / 100"),
    ("weight DOUBLE", "n / 7e0"),
    ("gift TINYINT NOT NULL", "n % 2"),
    ("due DATE", "DATE '2024-01-01' + INTERVAL n % 365 DAY"),
    (
        "placed DATETIME(6) NOT NULL",
        "TIMESTAMP '2024-01-01 00:00:00' + INTERVAL n * 1000003 MICROSECOND",
    ),
    (
        "extras JSON",
        "IF(n % 10 = 0, NULL, JSON_OBJECT('channel', 'web', 'tags', JSON_ARRAY(n % 9, 'a')))",
    ),
];
/// Like an image, it cannot be compressed.
static IMAGE: LazyLock<String> =
    LazyLock::new(|| format!("CONCAT({})", ["RANDOM_BYTES(1000)"; 100].join(", ")));
const DOCUMENT: (&str, &str) = (
    "document JSON",
    r#"CONCAT('[', REPEAT(CONCAT('{"id": ', n, ', "price": 12.5, "tags": ["a", "b"], "gift": true, "note": "',
       LEFT(SHA2(n, 256), 24), '"}, '), 200), 'null]')"#,
);

impl Workload {
    pub fn table_names(&self) -> Vec<String> {
        (0..self.tables).map(|number| format!("orders{number}")).collect()
    }

    /// The definition and the value of each column except `id`.
    fn columns(&self) -> Vec<(String, &'static str)> {
        let (repeats, last) = match self.shape {
            Shape::Orders => (1, None),
            Shape::Wide => (9, None),
            Shape::Blob => (1, Some(("image MEDIUMBLOB", IMAGE.as_str()))),
            Shape::Document => (1, Some(DOCUMENT)),
        };
        let repeat = |round| ORDERS.map(|(column, value)| ("x".repeat(round) + column, value));
        (0..repeats)
            .flat_map(repeat)
            .chain(last.map(|(column, value)| (column.into(), value)))
            .collect()
    }

    pub fn create(&self, session: &mut Session, database: &str) {
        session.run(&format!(
            "CREATE DATABASE {database}; USE {database}; CREATE TABLE {END_TABLE} (id INT AUTO_INCREMENT PRIMARY KEY)"
        ));
        let columns: String =
            self.columns().iter().map(|(column, _)| format!(", {column}")).collect();
        for table in self.table_names() {
            session.run(&format!("CREATE TABLE {table} (id BIGINT PRIMARY KEY{columns})"));
        }
    }

    /// The statement for one transaction, whose first row has the number `next`.
    pub fn change(&self, table: &str, next: &str) -> String {
        let values: String = self.columns().iter().map(|(_, value)| format!(", {value}")).collect();
        match self.rows_per_transaction {
            step if self.kind == Kind::Updates => format!(
                "UPDATE {table} SET quantity = quantity + 1 WHERE id >= {next} AND id < {next} + {step}"
            ),
            1 => format!("INSERT INTO {table} SELECT n{values} FROM (SELECT {next} AS n) AS numbers"),
            step => format!(
                "INSERT INTO {table}
                 WITH RECURSIVE numbers (n) AS
                   (SELECT {next} UNION ALL SELECT numbers.n + 1 FROM numbers WHERE numbers.n + 1 < {next} + {step})
                 SELECT n{values} FROM numbers"
            ),
        }
    }

    /// Changes the rows numbered from `first`, and then inserts the row that marks the end.
    pub fn load(&self, session: &mut Session, first: u64, rows: u64) -> Result<()> {
        let step = self.rows_per_transaction;
        let round: String = self
            .table_names()
            .iter()
            .map(|it| format!("{}; SET next = next + {step};", self.change(it, "next")))
            .collect();
        // The loop runs in the server, which spares a round trip for each transaction.
        session.try_run(&format!(
            "CREATE PROCEDURE load_backlog() BEGIN
               DECLARE next BIGINT DEFAULT {first};
               WHILE next < {first} + {rows} DO {round} END WHILE;
             END"
        ))?;
        let mark = format!("INSERT INTO {END_TABLE} VALUES ()");
        session.run(&format!("{mark}; CALL load_backlog(); {mark}; DROP PROCEDURE load_backlog"));
        Ok(())
    }

    /// The nearest number of rows, from `rows` up, that gives each table whole transactions.
    pub fn whole(&self, rows: u64) -> u64 {
        rows.next_multiple_of(self.rows_per_transaction * self.tables)
    }
}

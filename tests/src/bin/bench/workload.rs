//! The table, and the ways in which it gets its rows.

use anyhow::Result;
use rowcast_tests::sql::Session;

pub struct Workload {
    pub name: &'static str,
    pub description: &'static str,
    /// Enough to keep rowcast busy for a second or more.
    pub rows: u64,
    /// Whether the rows are in the table before the connector first starts.
    pub is_copied: bool,
    /// How many times Debezium's rate rowcast must reach.
    pub goal: f64,
    rows_per_transaction: u64,
}

pub const WORKLOADS: &[Workload] = &[
    Workload {
        name: "bulk",
        description: "1,000-row transactions",
        rows: 2_000_000,
        is_copied: false,
        goal: 5.0,
        rows_per_transaction: 1_000,
    },
    Workload {
        name: "single",
        description: "one-row transactions",
        rows: 600_000,
        is_copied: false,
        goal: 5.0,
        rows_per_transaction: 1,
    },
    Workload {
        name: "snapshot",
        description: "a first snapshot",
        rows: 1_500_000,
        is_copied: true,
        goal: 4.0,
        rows_per_transaction: 1_000,
    },
];

pub const ROWS_TABLE: &str = "orders";
/// Gets one row after each backlog. Once that is committed to Kafka, so is all before it.
pub const END_TABLE: &str = "finish";

/// Every column's value, as a function of the row's number `n`.
const ROW: &str = "n, n * 7919 % 100000, n % 50, CONCAT('SKU-', n * 31 % 1000000),
    CONCAT('Zoë ', LEFT(SHA2(n, 256), 16 + n % 16)), ELT(1 + n % 3, 'new', 'paid', 'sent'),
    n * 37 % 1000000 / 100, n / 7e0, n % 2, DATE '2024-01-01' + INTERVAL n % 365 DAY,
    TIMESTAMP '2024-01-01 00:00:00' + INTERVAL n * 1000003 MICROSECOND,
    IF(n % 10 = 0, NULL, JSON_OBJECT('channel', 'web', 'tags', JSON_ARRAY(n % 9, 'a')))";

pub fn create(session: &mut Session, database: &str) {
    session.run(&format!(
        "CREATE DATABASE {database}; USE {database};
         CREATE TABLE {END_TABLE} (id INT AUTO_INCREMENT PRIMARY KEY);
         CREATE TABLE {ROWS_TABLE} (
           id BIGINT PRIMARY KEY, customer INT NOT NULL, quantity SMALLINT NOT NULL, sku VARCHAR(20) NOT NULL,
           note VARCHAR(100), state ENUM('new','paid','sent') NOT NULL, total DECIMAL(12,2) NOT NULL, weight DOUBLE,
           gift TINYINT NOT NULL, due DATE, placed DATETIME(6) NOT NULL, extras JSON)"
    ));
}

impl Workload {
    /// Inserts the rows numbered from `first`, and then the row that marks the end.
    pub fn load(&self, session: &mut Session, first: u64, rows: u64) -> Result<()> {
        let step = self.rows_per_transaction;
        let insert = match step {
            1 => format!("SET n = next; INSERT INTO {ROWS_TABLE} VALUES ({ROW})"),
            _ => format!(
                "INSERT INTO {ROWS_TABLE}
                 WITH RECURSIVE numbers (n) AS
                   (SELECT next UNION ALL SELECT numbers.n + 1 FROM numbers WHERE numbers.n + 1 < next + {step})
                 SELECT {ROW} FROM numbers"
            ),
        };
        // A local variable would hide the column of the same name.
        let declarations = if step == 1 { "next, n" } else { "next" };
        // The loop runs in the server, which spares a round trip for each transaction.
        session.try_run(&format!(
            "CREATE PROCEDURE load_backlog() BEGIN
               DECLARE {declarations} BIGINT DEFAULT {first};
               WHILE next < {first} + {rows} DO {insert}; SET next = next + {step}; END WHILE;
             END"
        ))?;
        session.run(&format!(
            "CALL load_backlog(); INSERT INTO {END_TABLE} VALUES (); DROP PROCEDURE load_backlog"
        ));
        Ok(())
    }
}

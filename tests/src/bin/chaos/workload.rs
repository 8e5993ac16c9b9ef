//! The tables, and the writers that change them throughout.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use rand::Rng;
use rand::rngs::StdRng;
use rowcast_tests::sql::{self, Session};

use crate::mysql_pair::MysqlPair;
use rowcast_tests::audit::JOURNAL;

/// The tables whose versions are audited, and their topics' partitions.
pub const AUDITED: [(&str, i32); 4] = [("accounts", 3), (JOURNAL, 1), ("bulk", 1), (HELD, 1)];
/// The table that is held now and then, by a row that is too large for its topic.
pub const HELD: &str = "ledger";
pub const WRITERS: i64 = 2;
const ACCOUNTS: i64 = 8_000;
/// One account in this many is written. The others show whether a snapshot has each row once.
const HOT: i64 = 8;
pub const COLD_ROWS: usize = (ACCOUNTS - ACCOUNTS / HOT) as usize;

pub fn is_cold(table: &str, id: i64) -> bool {
    table == "accounts" && id < ACCOUNTS && id % HOT != 0
}

/// The table that is truncated and loaded again, so that its topic has creates of live keys.
pub const TRUNCATED: &str = "batches";

/// The tables that foreign keys change. A kill may cost them a resync, so only their outcome is judged.
pub const CASCADED: [&str; 2] = ["lines_of_order", "parcels"];

/// Statements that flag three tables. The resyncs of two of them, which are being written, must find
/// nothing. That of the third must delete the rows that were not loaded again.
pub fn flagging_statements(rng: &mut StdRng) -> String {
    format!(
        "RENAME TABLE notes TO old, old TO notes, {JOURNAL} TO old, old TO {JOURNAL};
         TRUNCATE {TRUNCATED};
         INSERT INTO {TRUNCATED} (id) SELECT id FROM accounts WHERE id < 400 AND RAND({}) < 0.5",
        rng.random::<u16>()
    )
}

/// `notes` has no key. `shapes` is there to be altered, which needs the registry.
pub fn create(session: &mut Session, database: &str) {
    session.run(&format!("CREATE DATABASE {database}; USE {database}"));
    for (table, index, rows, bytes) in [
        ("accounts", "PRIMARY KEY", ACCOUNTS, 100),
        (JOURNAL, "PRIMARY KEY", WRITERS * 2, 0),
        ("bulk", "PRIMARY KEY", 100, 25_000),
        (HELD, "PRIMARY KEY", 50, 0),
        ("notes", "INDEX", 300, 100),
        (TRUNCATED, "PRIMARY KEY", 400, 0),
        ("shapes", "PRIMARY KEY", 1, 0),
    ] {
        session.run(&format!(
            "CREATE TABLE {table} (id BIGINT NOT NULL, version INT NOT NULL DEFAULT 0, body MEDIUMTEXT, {index} (id));
             INSERT INTO {table} (id, body) SELECT n, RPAD('', {bytes}, SHA2(n, 256)) FROM {} ORDER BY n",
            sql::numbers(rows as usize)
        ));
    }
    session.run(
        "CREATE TABLE orders (id BIGINT PRIMARY KEY);
         CREATE TABLE lines_of_order (id BIGINT AUTO_INCREMENT PRIMARY KEY, order_id BIGINT,
           FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE);
         CREATE TABLE parcels (id BIGINT AUTO_INCREMENT PRIMARY KEY, line BIGINT,
           FOREIGN KEY (line) REFERENCES lines_of_order (id) ON DELETE SET NULL)",
    );
}

/// One thread's endless series of transactions.
pub struct Writer<'a> {
    pub number: i64,
    pub database: &'a str,
    pub pause: Duration,
    pub rng: StdRng,
}

impl Writer<'_> {
    /// Writes to whichever server is the primary. Any error is taken to mean that the server was
    /// killed.
    pub fn run(&mut self, mysql: &MysqlPair, is_over: &AtomicBool) {
        let mut open: Option<(u16, Session)> = None;
        for round in (0..).take_while(|_| !is_over.load(SeqCst)) {
            let script = self.transaction(round);
            mysql.write(|port| {
                let kept = open.take().filter(|(old, _)| *old == port).map(|(_, session)| session);
                let session = kept.or_else(|| Session::open(port).ok());
                open = session.and_then(|mut session| {
                    session.try_run(&script).ok().map(|()| (port, session))
                });
            });
            thread::sleep(if open.is_some() { self.pause } else { Duration::from_millis(100) });
        }
    }

    fn transaction(&mut self, round: i64) -> String {
        let (number, rng) = (self.number, &mut self.rng);
        let raise =
            |table, rows: &str| format!("UPDATE {table} SET version = version + 1 WHERE {rows};");
        // This is larger than rowcast's buffer. It may rightly be committed in parts, so it is not
        // in the journal.
        if round % 3_000 == 1_000 {
            return format!("USE {}; {}", self.database, raise("bulk", "TRUE"));
        }
        let hot = (0..rng.random_range(1..6))
            .map(|_| (rng.random_range(0..ACCOUNTS / HOT) * HOT).to_string());
        let mut middle =
            raise("accounts", &format!("id IN ({})", hot.collect::<Vec<_>>().join(",")));
        let own = ACCOUNTS + round / 10 * WRITERS + number;
        middle += &match round % 10 {
            0 => format!("INSERT INTO accounts (id) VALUES ({own});"),
            1 => format!(
                "INSERT INTO orders VALUES ({own}); INSERT INTO lines_of_order (order_id) VALUES ({own}), ({own});
                 INSERT INTO parcels (line) VALUES (LAST_INSERT_ID());"
            ),
            // These orders are a few rounds old, so that some of their lines are published and some not.
            4 => format!("UPDATE orders SET id = -id WHERE id = {};", own - WRITERS * rng.random_range(0..20)),
            7 => format!("DELETE FROM orders WHERE id IN ({0}, -{0});", own - WRITERS * rng.random_range(0..40)),
            3 => raise("accounts", &format!("id = {own}")),
            6 => format!("DELETE FROM accounts WHERE id = {own};"),
            9 => raise("notes", &format!("id = {}", rng.random_range(0..150) * WRITERS + number)),
            _ => raise(HELD, &format!("id = {}", rng.random_range(1..50))),
        };
        let [begin, end] = [0, 1].map(|row| raise(JOURNAL, &format!("id = {}", number * 2 + row)));
        format!("USE {}; BEGIN; {begin} {middle} {end} COMMIT", self.database)
    }
}

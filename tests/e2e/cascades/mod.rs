//! The changes that foreign keys make, which MySQL before 9.6 does not log.

mod actions;
mod collations;
mod forms;
mod generated;
mod index;
mod parents;
mod whole_repairs;

use rowcast_tests::oracle::{History, Oracle};
use rowcast_tests::run::Run;

use rowcast_tests::servers::Version;

use crate::scenario::{Scenario, assert_equal};

/// The parents 1 to 4. The children `n` and `n + 10` refer to the parent `n`.
const FAMILY: &str = "CREATE TABLE parent (id INT PRIMARY KEY);
    CREATE TABLE child (id INT PRIMARY KEY, parent INT, body VARCHAR(200) DEFAULT '$secret',
      CONSTRAINT to_parent FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
    INSERT INTO parent VALUES (1), (2), (3), (4);
    INSERT INTO child (id, parent) SELECT id, id FROM parent UNION SELECT id + 10, id FROM parent";

/// A scenario on a server that leaves its cascades out of the binlog, as MySQL 9.6 can too.
fn scenario() -> Scenario {
    let s = Scenario::new();
    match s.version() != Version::MYSQL_9 {
        true => s,
        false => Scenario::on_own_server(&["--innodb-native-foreign-keys=ON"]),
    }
}

/// A scenario whose connector has streamed all of `setup`.
#[track_caller]
fn streamed(setup: &str) -> Scenario {
    let mut s = scenario().started("");
    s.sql(setup);
    s.connector.catch_up();
    s
}

/// Catches up. Each record must follow from its key's last, with the right old row, and no table
/// may need a resync.
#[track_caller]
fn assert_derived(s: &Scenario) -> Run {
    let run = s.connector.catch_up();
    assert!(!run.logs(&["needs_resync"]), "{run}");
    assert_equal(Oracle::read(&s.connector, &s.db).with_history(History::Streamed));
    run
}

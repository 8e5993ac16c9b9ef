//! What goes on around a connector under test: writers, and `kill -9`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rowcast_tests::connector::Connector;
use rowcast_tests::sql::Session;

use crate::scenario::Scenario;

/// One step of a writer, which is repeated on a session of its own.
pub type Writer = fn(&mut Session, &mut StdRng);

/// How many rows to give the table that [`change_rows`] writes to.
pub const ROWS: usize = 3_000;

const DEADLOCK: u16 = 1213;

/// Calls `body` while the writers run.
pub fn during(s: &Scenario, writers: &[Writer], rng: &mut StdRng, body: impl FnOnce(&mut StdRng)) {
    struct SetOnDrop<'a>(&'a AtomicBool);
    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let stop = AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop_even_on_panic = SetOnDrop(&stop);
        for write in writers {
            let (stop, mut session, mut rng) = (&stop, s.new_session(), StdRng::from_rng(rng));
            scope.spawn(move || {
                while !stop.load(Ordering::Relaxed) {
                    write(&mut session, &mut rng);
                    thread::sleep(Duration::from_millis(2));
                }
            });
        }
        body(rng);
    });
}

/// An insert, update, delete or key change in `t`, as [`Scenario::with_table`] makes it. A row's
/// version only grows.
pub fn change_rows(session: &mut Session, rng: &mut StdRng) {
    // Some ids lie past the end of the table as it was filled.
    let [id, other] = [(); 2].map(|()| rng.random_range(1..ROWS + ROWS / 10));
    let statement = match rng.random_range(0..10) {
        0..=4 => format!("UPDATE t SET version = version + 1 WHERE id BETWEEN {id} AND {id} + 2"),
        5..=7 => format!("INSERT IGNORE INTO t (id) VALUES ({id})"),
        8 => format!("DELETE FROM t WHERE id = {id}"),
        _ => format!("UPDATE IGNORE t SET id = {other} WHERE id = {id}"),
    };
    match session.try_run(&statement) {
        Err(mysql_async::Error::Server(error)) if error.code == DEADLOCK => {}
        outcome => outcome.unwrap(),
    }
}

/// DDL on `t` that leaves its key and its rows' values as they are.
pub fn change_definition(session: &mut Session, rng: &mut StdRng) {
    // Under a dropped column's name, old records could hold other values than the rows.
    let column = format!("extra{}", rng.random::<u32>());
    let [add, drop] = [format!("ADD {column} INT FIRST"), format!("DROP {column}")];
    // Each new column costs calls to the registry, which slows as versions pile up. At a steady
    // pace, a busy machine's stream would never catch up.
    session.run("SET @round = IFNULL(@round, 0) + 1");
    let slowness = 1 + session.value("SELECT @round").parse::<u64>().unwrap() / 6;
    for change in [&add, "ADD INDEX i (version)", &drop, "DROP INDEX i"] {
        thread::sleep(Duration::from_millis(rng.random_range(100..700) * slowness));
        session.run(&format!("ALTER TABLE t {change}"));
    }
}

pub fn kill_at_random_moments(connector: &Connector, kills: usize, rng: &mut StdRng) {
    for kill in 0..kills {
        // Every third kill falls in the start-up, among claiming, fencing and reading the
        // checkpoint.
        let running = if kill % 3 == 2 { connector.spawn("run", &[]) } else { connector.stream() };
        thread::sleep(Duration::from_millis(rng.random_range(0..500)));
        running.stop_with("KILL");
    }
}

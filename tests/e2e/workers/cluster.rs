//! Three workers and their connectors, under a write load.

use std::collections::BTreeMap;
use std::time::Instant;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rowcast_tests::audit::{Audit, Op, Seen};
use rowcast_tests::connector::Connector;
use rowcast_tests::names::unique_name;
use rowcast_tests::sql::Session;
use rowcast_tests::wait;
use rowcast_tests::worker::Worker;

use crate::load;
use crate::scenario::{KEYED, Scenario};

const ROWS: usize = 5;

fn raise_a_version<const CONNECTORS: usize>(session: &mut Session, rng: &mut StdRng) {
    let (table, id) = (rng.random_range(0..CONNECTORS), rng.random_range(1..=ROWS));
    session
        .run(&format!("UPDATE t{table} SET version = version + 1 WHERE id = {id}; DO SLEEP(0.02)"));
}

/// Waits until every connector runs on one of `workers`, and no worker has two more than another.
fn await_spread(workers: &[Worker], connectors: usize) {
    wait::until("an even spread", || {
        let mut counts: BTreeMap<_, _> = workers.iter().map(|worker| (worker.id(), 0)).collect();
        let all = workers[0].get("/connectors?expand=status");
        for task in all.as_object().unwrap().values().map(|it| &it["status"]["tasks"][0]) {
            assert_ne!(task["state"], "FAILED", "{task}");
            match counts.get_mut(task["worker_id"].as_str().unwrap()) {
                Some(count) if task["state"] == "RUNNING" => *count += 1,
                _ => return false,
            }
        }
        counts.values().sum::<usize>() == connectors
            && counts.values().max().unwrap() - counts.values().min().unwrap() <= 1
    });
}

#[test]
fn nothing_is_lost_or_repeated_as_workers_fail() {
    kill_freeze_and_restart_workers::<7>();
}

#[test]
#[ignore = "takes minutes"]
fn nothing_is_lost_or_repeated_with_twenty_connectors() {
    kill_freeze_and_restart_workers::<20>();
}

/// With `--nocapture` it prints how long a move takes.
fn kill_freeze_and_restart_workers<const CONNECTORS: usize>() {
    let mut s = Scenario::on_own_server(&[]).with_snapshot();
    s = (0..CONNECTORS).fold(s, |s, table| s.with_table(&format!("t{table}"), KEYED, ROWS));
    s.connector.log_level = "info";
    let duplicate = |table| {
        s.connector.duplicate(&[("table.include.list", &s.qualified(&format!("t{table}")))])
    };
    let (connectors, group) = (Vec::from_iter((0..CONNECTORS).map(duplicate)), unique_name("g"));
    // They start in turn, since twenty registrations at once deadlock Apicurio.
    connectors.iter().for_each(|connector| drop(connector.catch_up()));
    let start = || Worker::start(&s.connector, &group, "");
    let mut workers = vec![start(), start(), start()];
    connectors
        .iter()
        .zip(workers.iter().cycle())
        .for_each(|(connector, worker)| worker.create(connector));
    await_spread(&workers, CONNECTORS);
    let topic =
        |table: usize, connector: &Connector| format!("{}.{}.t{table}", connector.name, s.db);

    load::during(&s, &[raise_a_version::<CONNECTORS>], &mut StdRng::seed_from_u64(1), |_| {
        let (killed, _) = (Instant::now(), workers.remove(0).running.stop_with("KILL"));
        await_spread(&workers, CONNECTORS);
        println!("a killed worker's connectors ran again after {:.1?}", killed.elapsed());
        workers.push(start());
        await_spread(&workers, CONNECTORS);

        workers[0].running.process.signal("STOP").unwrap();
        await_spread(&workers[1..], CONNECTORS);
        workers[0].running.process.signal("CONT").unwrap();
        workers.rotate_left(1);
        await_spread(&workers, CONNECTORS);

        for _ in 0..3 {
            workers.remove(0).running.stop_with("TERM").succeeds();
            workers.push(start());
            await_spread(&workers, CONNECTORS);
        }
    });

    wait::until("the last changes", || {
        let reports = workers[0].get("/rowcast/status");
        reports["connectors"].as_array().unwrap().iter().all(|report| report["lag_seconds"] == 0.0)
    });
    let mut session = s.new_session();
    for (table, connector) in connectors.iter().enumerate() {
        let mut audit = Audit::default();
        for record in connector.records(&topic(table, connector)) {
            let (row, op) =
                (record.after(), if record.op() == "r" { Op::Snapshot } else { Op::Change });
            audit.see(Seen {
                table: "t",
                id: row["id"].int(),
                version: row["version"].int(),
                op,
                offset: record.offset,
            });
        }
        for row in session.rows(&format!("SELECT id, version FROM t{table}")) {
            audit.expect("t", row[0].parse().unwrap(), row[1].parse().unwrap(), Some(1));
        }
        audit.close();
        assert!(audit.is_clean() && audit.records > ROWS, "t{table}: {audit}");
    }
}

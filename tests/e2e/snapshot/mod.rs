//! Snapshots: publishing the rows that a table already holds.

mod chunks;
mod concurrency;
mod faults;
mod hidden_keys;
mod keyless;
mod keys;
mod modes;
mod ranges;
mod sessions;
mod signals;
mod unreadable;

use rowcast_tests::connector::Connector;
use rowcast_tests::datum::Datum;
use rowcast_tests::run::Running;
use rowcast_tests::sql::identifier;

use crate::scenario::Scenario;

/// The same connector, with small chunks and a pace that leaves time to interfere with a snapshot.
pub fn slowed(connector: &Connector, rows_per_second: usize) -> Connector {
    connector.with(&[
        ("snapshot.max.rows.per.second", &rows_per_second.to_string()),
        ("incremental.snapshot.chunk.size", "25"),
        ("snapshot.chunk.max.bytes", "16384"),
    ])
}

/// Starts `connector`, and returns once it has committed more snapshot rows of `t`.
#[track_caller]
pub fn start_snapshot(s: &Scenario, connector: &Connector) -> Running {
    let mut running = connector.stream();
    // A killed process may have left a Kafka transaction open, which the new process has now ended.
    let before = s.count("t", "r");
    running.until("a part of the snapshot", |_| s.count("t", "r") > before);
    running
}

/// Kills a slow snapshot of `t` between its first rows and its last.
#[track_caller]
pub fn kill_mid_snapshot(s: &Scenario) {
    start_snapshot(s, &slowed(&s.connector, 100)).stop_with("KILL");
}

/// Deletes every row, and expects the stream to give the key bytes and values that the snapshot gave.
#[track_caller]
pub fn assert_stream_agrees_with_snapshot(s: &Scenario) {
    let mut session = s.new_session();
    session.run("SET foreign_key_checks = 0");
    for table in session.column("SHOW FULL TABLES WHERE table_type = 'BASE TABLE'") {
        session.run(&format!("DELETE FROM {}", identifier(&table)));
    }
    s.connector.catch_up();

    let mut compared = 0;
    for topic in s.connector.topic_names() {
        let records = s.connector.records(&topic);
        let [from_snapshot, streamed] = ["r", "d"].map(|op| {
            let mut rows: Vec<(_, &Vec<(String, Datum)>)> = Vec::new();
            for record in records.iter().filter(|record| record.op() == op) {
                let image = record.change().before.as_ref().unwrap_or_else(|| record.after());
                rows.push((&record.key_bytes, &image.0));
            }
            rows.sort();
            rows
        });
        assert_eq!(
            from_snapshot.len(),
            streamed.len(),
            "snapshot rows and deleted rows in {topic}"
        );
        for (from_snapshot, streamed) in from_snapshot.iter().zip(&streamed) {
            assert!(
                from_snapshot == streamed,
                "in {topic}\nsnapshot: {:.3000}\nstreamed: {:.3000}",
                format!("{from_snapshot:?}"),
                format!("{streamed:?}")
            );
        }
        compared += from_snapshot.len();
    }
    assert!(compared > 0, "no snapshot has rows");
}

//! A gigabyte, as one transaction or as a table of wide rows, passes in little memory.
#![cfg(target_os = "linux")]

use std::time::Duration;

use rowcast_tests::records::Decoder;

use crate::scenario::Scenario;

const ROWS: usize = 262_144;
const ROW_BYTES: usize = 4_096;
const LIMIT: u64 = 128_000_000;
const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, body TEXT)";

fn streams_a_gigabyte(begin: &str, commit: &str) -> Scenario {
    let mut s = Scenario::on_own_server(&[]).started(TABLE);
    s.sql(begin);
    s.fill("t", ROWS, ROW_BYTES);
    s.sql(commit);
    assert_passes_in_little_memory(&mut s);
    s
}

fn assert_passes_in_little_memory(s: &mut Scenario) {
    s.connector.log_level = "info";
    let running = s.connector.spawn("run", &["--until-caught-up"]);
    let peak = running.finish_within(Duration::from_secs(900)).succeeds().peak_memory.unwrap();
    assert!(peak < LIMIT, "it held {} MB", peak / 1_000_000);

    // The oracle would hold several copies of the table, so compare checksums.
    let mut checksums =
        s.session.column("SELECT CRC32(body) FROM t ORDER BY id").into_iter().zip(1..);
    let mut decoder = Decoder::new(&s.connector.servers.registry);
    let topics = s.connector.topics();
    topics.scan(&s.topic("t"), |message| {
        let record = decoder.decode(message);
        let checksum = crc32fast::hash(record.after()["body"].text().as_bytes());
        assert_eq!(Some((checksum.to_string(), record.after()["id"].int())), checksums.next());
    });
    assert_eq!(checksums.count(), 0, "rows are missing");
    topics.delete(&s.topic("t"));
}

#[test]
#[ignore = "writes a gigabyte"]
fn plain() {
    streams_a_gigabyte("BEGIN", "COMMIT");
}

#[test]
#[ignore = "writes a gigabyte"]
fn compressed() {
    let mut s = streams_a_gigabyte("SET binlog_transaction_compression = ON; BEGIN", "COMMIT");
    let logged: usize =
        s.session.rows("SHOW BINARY LOGS").iter().map(|log| log[1].parse::<usize>().unwrap()).sum();
    assert!(logged < ROWS * ROW_BYTES / 10, "the server did not compress it");
}

#[test]
#[ignore = "writes a gigabyte"]
fn prepared_as_xa() {
    streams_a_gigabyte("XA START 'big'", "XA END 'big'; XA PREPARE 'big'; XA COMMIT 'big'");
}

#[test]
#[ignore = "writes a gigabyte"]
fn snapshot_with_no_useful_limit_on_a_chunks_rows() {
    let mut s = Scenario::on_own_server(&[]).with_snapshot();
    s.connector.set("incremental.snapshot.chunk.size", &ROWS.to_string());
    s.sql(TABLE);
    s.fill("t", ROWS, ROW_BYTES);
    assert_passes_in_little_memory(&mut s);
}

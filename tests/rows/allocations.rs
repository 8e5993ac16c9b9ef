//! Counts what is allocated between a binlog's bytes and the records that the producer is given.
//!
//! A start allocates, and so does each request, which comes once for a batch of events. So the engine
//! gets a whole binlog as one batch, and a binlog with twice the changes must not allocate more.

mod recording;

use allocation_counter::measure;
use recording::{AVRO, Depth, Recording, record};
use rowcast_engine::connector::BufferLimits;
use rowcast_tests::servers::Mysql;
use rowcast_tests::workload::Workload;

const JSON: &str = "org.apache.kafka.connect.json.JsonConverter";
/// With twice the changes, each buffer that holds the batch's records doubles once more.
const BUFFER_GROWTH: u64 = 8;
/// An allocation for each row or transaction shows in every attempt. A stray one does not.
const ATTEMPTS: usize = 3;

#[test]
fn a_row_or_a_transaction_allocates_nothing() {
    let mysql = Mysql::start(&[Mysql::READABLE_BINLOG]).unwrap();
    assert!((0..ATTEMPTS).any(|_| most_added_allocations(&mysql) <= BUFFER_GROWTH));
}

/// The most that twice the changes add to the allocations, of any workload and any way to read it.
fn most_added_allocations(mysql: &Mysql) -> u64 {
    let changes = |workload: &Workload| workload.whole((workload.rows / 500).max(50));
    let [short, long] = [1, 2].map(|times| record(mysql, |it| times * changes(it)).unwrap());
    assert_eq!(short.len(), 6);
    type Count = fn(&Recording) -> u64;
    let ways: [(&str, Count); 4] = [
        ("decoded", |it| measure(|| it.read(Depth::Decode)).count_total),
        ("cast", |it| measure(|| it.read(Depth::Cast)).count_total),
        ("published as Avro", |it| allocations_of_engine(it, AVRO)),
        ("published as JSON", |it| allocations_of_engine(it, JSON)),
    ];
    let mut most = 0;
    for (short, long) in short.iter().zip(&long) {
        for (way, allocations) in ways {
            // The first run also makes what a process makes once.
            let [_, fewer, more] = [short, short, long].map(allocations);
            let (more_changes, more) = (long.changes - short.changes, more.saturating_sub(fewer));
            println!(
                "{more_changes} more changes of `{}`, {way}: {more} more allocations",
                long.name
            );
            most = most.max(more);
        }
    }
    most
}

fn allocations_of_engine(recording: &Recording, converter: &str) -> u64 {
    const NO_LIMIT: usize = 1 << 30;
    let (mut replay, mut count) = (recording.replay(converter), 0);
    replay.read_bytes = NO_LIMIT;
    replay.buffer_limits =
        BufferLimits { send_bytes: NO_LIMIT, gap_bytes: NO_LIMIT, oversized_bytes: NO_LIMIT };
    recording.finish(replay, |step| count += measure(step).count_total);
    count
}

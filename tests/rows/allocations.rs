//! Counts what is allocated between a binlog's bytes and the records that the producer is given.
//!
//! A start allocates, and so does each request, which comes once for a batch of events. So the engine
//! gets a whole binlog as one batch, and a binlog with twice the changes must not allocate more.

mod recording;

use allocation_counter::measure;
use recording::{Depth, FORMS, Recording, record};
use rowcast_casting::TableName;
use rowcast_engine::catalogue::first_rows;
use rowcast_engine::connector::BufferLimits;
use rowcast_engine::mysql::{ChunkOutcome, ReadRequest};
use rowcast_settings::Config;
use rowcast_tests::golden::NO_SERVERS;
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::Mysql;
use rowcast_tests::workload::{BULK, Workload};

/// With twice the changes, each buffer that holds the batch's records doubles once more.
const BUFFER_GROWTH: u64 = 8;
/// An allocation for each row or transaction shows in every attempt. A stray one does not.
const ATTEMPTS: usize = 3;

#[test]
fn a_row_or_a_transaction_allocates_nothing() {
    let mysql = Mysql::start(&[Mysql::READABLE_BINLOG]).unwrap();
    assert!((0..ATTEMPTS).any(|_| most_added_allocations(&mysql) <= BUFFER_GROWTH));
}

/// The readers' threads decode as this thread does, which reads a table's first range.
#[test]
fn a_row_of_a_snapshot_allocates_nothing() {
    const ROWS: usize = 8_000;
    let mysql = Mysql::start(&[]).unwrap();
    let mut session = mysql.session();
    BULK.create(&mut session, "db");
    BULK.load(&mut session, 0, ROWS as u64).unwrap();
    let config = Config::from_properties(&format!(
        "{}name=rows\ntopic.prefix=rows\ndatabase.port={}\ndatabase.password={PASSWORD}",
        NO_SERVERS.replace("mysql.invalid", "127.0.0.1"),
        mysql.port
    ));
    let Ok(config) = config else { panic!("the settings are refused") };
    let mut reader = rowcast_source::Mysql::connect(&config.mysql).unwrap();
    let (table, server) = (TableName::new("db", "orders0"), session.value("SELECT @@server_uuid"));
    let [_, fewer, more] = [ROWS / 2, ROWS / 2, ROWS].map(|rows| {
        let request = first_rows(&config.engine, &table, server.clone(), Default::default(), rows);
        let request = ReadRequest { max_bytes: 1 << 23, chunk_bytes: 1 << 23, ..request };
        let allocations = measure(|| match reader.read_chunks(&request) {
            Ok(ChunkOutcome::Chunks(chunks)) => assert_eq!(chunks[0].rows.len(), rows),
            _ => panic!("the table was not read"),
        });
        allocations.count_total
    });
    assert!(more <= fewer + BUFFER_GROWTH, "{fewer} allocations, and {more} for twice the rows");
}

/// The most that twice the changes add to the allocations, of any workload and any way to read it.
fn most_added_allocations(mysql: &Mysql) -> u64 {
    let changes = |workload: &Workload| workload.whole((workload.rows / 500).max(50));
    let [short, long] = [1, 2].map(|times| record(mysql, |it| times * changes(it)).unwrap());
    assert_eq!(short.len(), 6);
    type Count = Box<dyn Fn(&Recording) -> u64>;
    let read = |depth| -> Count { Box::new(move |it| measure(|| it.read(depth)).count_total) };
    let publish = |form| -> Count { Box::new(move |it| allocations_of_engine(it, form)) };
    let mut ways = vec![("decoded", read(Depth::Decode)), ("cast", read(Depth::Cast))];
    ways.extend(FORMS.map(|(name, form)| (name, publish(form))));
    let mut most = 0;
    for (short, long) in short.iter().zip(&long) {
        for (way, allocations) in &ways {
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

fn allocations_of_engine(recording: &Recording, form: &str) -> u64 {
    const NO_LIMIT: usize = 1 << 30;
    let (mut replay, mut count) = (recording.replay(form), 0);
    replay.read_bytes = NO_LIMIT;
    replay.buffer_limits =
        BufferLimits { send_bytes: NO_LIMIT, gap_bytes: NO_LIMIT, oversized_bytes: NO_LIMIT };
    recording.finish(replay, |step| count += measure(step).count_total);
    count
}

//! Binlogs that a real server wrote for the benchmark's workloads, and two ways to process them.

use std::hint::black_box;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rowcast_casting::{Assembler, Change, Handler, Origin, Row, StreamError, Table, Transaction};
use rowcast_decoder::{Decoder, split_file};
use rowcast_settings::Config;
use rowcast_simulation::replay::Replay;
use rowcast_tests::golden::{BINLOG, NO_SERVERS};
use rowcast_tests::servers::Mysql;
use rowcast_tests::workload::{BLOBS, BULK, DOCUMENTS, Kind, SINGLE, UPDATES, WIDE, Workload};

/// The forms of record, each with the settings that choose it.
pub const FORMS: [(&str, &str); 4] = [
    ("avro", ""),
    ("json", "key.converter=$json\nvalue.converter=$json"),
    ("debezium-avro", "$debezium\nkey.converter=$avro\nvalue.converter=$avro"),
    (
        "debezium-json",
        "$debezium\nkey.converter=$json\nvalue.converter=$json
         key.converter.schemas.enable=false\nvalue.converter.schemas.enable=false",
    ),
];
const DEBEZIUM: &str = "connector.class=io.debezium.connector.mysql.MySqlConnector
    debezium.version=3.6\ninclude.schema.changes=false\ndatabase.connectionTimeZone=UTC";

/// The binlog of one workload's changes, with no other statement.
pub struct Recording {
    pub name: &'static str,
    pub changes: u64,
    pub binlog: Vec<u8>,
}

/// Records each workload that streams a single table, with as many changes as `changes` gives it.
pub fn record(mysql: &Mysql, changes: impl Fn(&Workload) -> u64) -> Result<Vec<Recording>> {
    let mut session = mysql.session();
    let record = |workload: &Workload| {
        let (name, changes) = (workload.name, workload.whole(changes(workload)));
        session.run(&format!("DROP DATABASE IF EXISTS {name}"));
        workload.create(&mut session, name);
        if workload.kind == Kind::Updates {
            BULK.load(&mut session, 0, changes)?;
        }
        mysql.forget_binlog();
        for first in (0..changes).step_by(workload.rows_per_transaction as usize) {
            session.run(&workload.change("orders0", &first.to_string()));
        }
        Ok(Recording { name, changes, binlog: mysql.first_binlog()? })
    };
    [BULK, SINGLE, UPDATES, WIDE, BLOBS, DOCUMENTS].iter().map(record).collect()
}

impl Recording {
    /// Prepares the real engine to stream the binlog, with the settings of one of [`FORMS`].
    pub fn replay(&self, form: &str) -> Replay {
        let settings = format!("{NO_SERVERS}name=rows\ntopic.prefix=rows\n{form}")
            .replace("$debezium", DEBEZIUM)
            .replace("$avro", "io.confluent.connect.avro.AvroConverter")
            .replace("$json", "org.apache.kafka.connect.json.JsonConverter");
        let Ok(config) = Config::from_properties(&settings) else { panic!("refused: {settings}") };
        // A first start in the second in which the binlog was created waits, and so does more work.
        let start = SystemTime::now() + Duration::from_secs(60);
        let mut replay = Replay::new(config.engine, &self.binlog, BINLOG, start).unwrap();
        replay.discards_records = true;
        replay
    }

    /// Runs `replay` to its end. `around` gets each step of the engine, and none of the model servers'.
    pub fn finish(&self, replay: Replay, around: impl FnMut(&mut dyn FnMut())) {
        let replayed = replay.run_with(around);
        assert_eq!(replayed.failure.map(|failure| failure.to_string()), None);
        assert_eq!(replayed.record_count as u64, self.changes);
    }

    /// Reads the binlog as a user of the decoder and casting crates would.
    pub fn read(&self, depth: Depth) {
        let mut reader = Reader { depth, changes: 0, scratch: Vec::new() };
        let (mut decoder, mut assembler) = (Decoder::new(), Assembler::new());
        for bytes in split_file(&self.binlog).unwrap() {
            assembler.push(&decoder.decode(bytes.unwrap()).unwrap(), &mut reader).unwrap();
        }
        assert_eq!(reader.changes, self.changes);
    }
}

/// How far [`Recording::read`] takes each change.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Events are checked, and rows are cut into cells.
    Decode,
    /// Each cell also becomes a value.
    Cast,
}

struct Reader {
    depth: Depth,
    changes: u64,
    scratch: Vec<u8>,
}

impl Handler for Reader {
    type Plan = Table;
    type Error = StreamError;

    fn plan(&mut self, table: &Table) -> Result<Table, StreamError> {
        Ok(table.clone())
    }

    fn change(&mut self, table: &Table, _: &Origin, change: Change) -> Result<(), StreamError> {
        self.changes += 1;
        let rows = black_box([change.before.as_ref(), change.after.as_ref()]);
        for row in rows.into_iter().flatten().filter(|_| self.depth == Depth::Cast) {
            for (index, column) in table.columns.iter().enumerate() {
                black_box(row.value(index, column, &mut self.scratch)?);
            }
        }
        Ok(())
    }

    fn commit(&mut self, _: &Transaction) -> Result<(), StreamError> {
        Ok(())
    }
}

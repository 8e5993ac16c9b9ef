//! Plays a binlog that a real server wrote through the crates, with no I/O once it is planned.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rowcast_casting::{Assembler, Change, Handler, Origin, Row, StreamError, Table, Transaction};
use rowcast_decoder::{Decoder, split_file};
use rowcast_sink as sink;
use rowcast_sink::{Converter, Desk, Layout, Order, Plan, Rehearsal, SinkError, Stamp};
use rowcast_tests::servers::{Mysql, Registry};
use rowcast_tests::workload::{BULK, Kind, WORKLOADS, Workload};

/// The binlog of one workload's changes, with no other statement.
pub struct Recording {
    pub name: &'static str,
    pub changes: u64,
    file: Vec<u8>,
}

/// One for each of the benchmark's workloads that streams a single table.
pub fn record() -> Result<Vec<Recording>> {
    let mysql = Mysql::start(&["--secure-file-priv="])?;
    let mut session = mysql.session();
    let is_streamed = |it: &&Workload| it.kind != Kind::Snapshot && it.tables == 1;
    let record = |workload: &Workload| {
        let (name, changes) = (workload.name, workload.whole(workload.rows / 500));
        workload.create(&mut session, name);
        if workload.kind == Kind::Updates {
            BULK.load(&mut session, 0, changes)?;
        }
        session.run("FLUSH BINARY LOGS");
        let log = session.rows("SHOW BINARY LOGS").pop().expect("a binlog").remove(0);
        for first in (0..changes).step_by(workload.rows_per_transaction as usize) {
            session.run(&workload.change("orders0", &first.to_string()));
        }
        session.run("FLUSH BINARY LOGS");
        let file = session.value(&format!("SELECT HEX(LOAD_FILE(CONCAT(@@datadir, '{log}')))"));
        Ok(Recording { name, changes, file: hex::decode(file)? })
    };
    WORKLOADS.iter().filter(is_streamed).map(record).collect()
}

/// How far each change is taken.
pub enum Work {
    /// Events are checked, and rows are cut into cells.
    Decode,
    /// And each cell becomes a value.
    Cast,
    /// And each change becomes its records.
    Encode(Arc<sink::Format>),
}

impl Work {
    /// A connector's defaults.
    pub fn encode(converter: Converter) -> Self {
        Self::Encode(Arc::new(sink::Format {
            topic_prefix: "rows".into(),
            topic_delimiter: ".".into(),
            topic_names: sink::Adjustment::Avro,
            schema_names: sink::Adjustment::Avro,
            field_names: sink::Adjustment::Avro,
            modes: sink::Modes {
                decimal: sink::DecimalMode::Precise,
                time: sink::TimeMode::Avro,
                unsigned_bigint_as_long: false,
                binary: sink::BinaryMode::Bytes,
                is_debezium: false,
            },
            release: sink::Release::LATEST,
            tombstones: true,
            skipped_operations: "t".into(),
            skips_unchanged: false,
            notices: Vec::new(),
            context_headers: Vec::new(),
            transforms: Vec::new(),
            key: converter.clone(),
            value: converter,
            fills_defaults: false,
        }))
    }
}

pub fn avro(registry: &Registry) -> Converter {
    let (login, wait) = (sink::RegistryLogin::FromUrl, Duration::from_secs(10));
    Converter::Avro(sink::AvroOptions {
        registry: sink::Registry::new(&[&registry.url()], &sink::Tls::default(), login, wait),
        subjects: sink::Subjects::Topic,
        registers: true,
        uses_latest: false,
        normalizes: false,
        has_metadata: true,
        scrubs_names: false,
    })
}

pub struct Player<'a> {
    recording: &'a Recording,
    decoder: Decoder,
    assembler: Assembler<(Table, Option<Plan>)>,
    worker: Worker,
}

struct Worker {
    work: Work,
    changes: u64,
    scratch: Vec<u8>,
    stamp: Stamp,
    rehearsal: Rehearsal,
}

impl<'a> Player<'a> {
    /// It plays once, which compiles the plans and grows the buffers.
    pub fn warm(recording: &'a Recording, work: Work) -> Self {
        let (scratch, stamp, rehearsal) = Default::default();
        let worker = Worker { work, changes: 0, scratch, stamp, rehearsal };
        let mut player =
            Self { recording, decoder: Decoder::new(), assembler: Assembler::new(), worker };
        let events = split_file(&recording.file).unwrap();
        events.take(1).for_each(|description| player.push(description.unwrap()));
        player.play();
        player
    }

    /// Leaves out the file's first and last events, at which table ids are forgotten.
    pub fn play(&mut self) {
        let mut events = split_file(&self.recording.file).unwrap().skip(2).peekable();
        while let Some(bytes) = events.next().filter(|_| events.peek().is_some()) {
            self.push(bytes.unwrap());
        }
        assert_eq!(std::mem::take(&mut self.worker.changes), self.recording.changes);
    }

    fn push(&mut self, bytes: &[u8]) {
        self.assembler.push(&self.decoder.decode(bytes).unwrap(), &mut self.worker).unwrap();
    }
}

impl Handler for Worker {
    type Plan = (Table, Option<Plan>);
    type Error = SinkError;

    fn plan(&mut self, table: &Table) -> Result<Self::Plan, SinkError> {
        let Work::Encode(format) = &self.work else { return Ok((table.clone(), None)) };
        let column = sink::ColumnRule {
            included: true,
            as_bytes: false,
            as_string: false,
            as_boolean: false,
            invalid_dates: sink::InvalidDates::Fail,
            accepts_new_meaning: false,
            mask: None,
            truncation: None,
        };
        let rule = sink::TableRule {
            columns: vec![column; table.columns.len()],
            key: table.key.clone(),
            definitions: None,
            shows_type: &|_, _| false,
        };
        let plan = Plan::new(Layout::new(table, format, &rule)?, format, Default::default())?;
        Ok((table.clone(), Some(plan)))
    }

    fn change(
        &mut self,
        (table, plan): &Self::Plan,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), SinkError> {
        self.changes += 1;
        let rows = black_box([change.before.as_ref(), change.after.as_ref()]);
        if let Some(plan) = plan {
            if origin.row == 0 {
                self.stamp.set_streamed(origin);
            }
            let stamp = &self.stamp;
            let records = self.rehearsal.of(|desk| {
                let mut desk = Desk { stage: desk.stage, outlets: desk.outlets, stamp };
                plan.write_change(&mut desk, (origin.row, &mut Order::default()), rows)
            })?;
            assert_eq!(records.count(), 1);
        } else if matches!(self.work, Work::Cast) {
            for row in rows.into_iter().flatten() {
                for (index, column) in table.columns.iter().enumerate() {
                    let value = row.value(index, column, &mut self.scratch);
                    black_box(value.map_err(StreamError::from)?);
                }
            }
        }
        Ok(())
    }

    fn commit(&mut self, _: &Transaction) -> Result<(), SinkError> {
        Ok(())
    }
}

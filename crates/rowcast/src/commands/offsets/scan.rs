//! Searches the binlog for the place that Debezium's offset names, counting events as Debezium does.

use std::cell::RefCell;
use std::collections::BTreeMap;

use rowcast_casting::{
    AsyncHandler, Change, Described, Origin, Spool, Statement, Table, TableName, Transaction,
    Undescribed,
};
use rowcast_decoder::{Body, DomainGtid, Event, Flavor, TransactionId};
use rowcast_engine::binlog::XA_MEMORY_BYTES;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::{ServerState, TransactionSet};
use rowcast_engine::state::TableState;
use rowcast_records::decode::DryRun;
use rowcast_records::encode::{EventOrder, Plan};

use super::debezium::{DebeziumOffset, refuse_unknown};
use crate::commands::describer::Describer;
use crate::context::Context;
use crate::samples::Sample;

/// The offset that is looked for, and the server whose binlog is searched.
pub struct OffsetSearch<'a> {
    pub context: &'a Context<'a>,
    pub server: &'a ServerState,
    pub offset: &'a DebeziumOffset,
    pub states: &'a BTreeMap<TableName, TableState>,
}

/// Where the offset is among the binlog's transactions. No field is set if it was not found.
#[derive(Default)]
pub struct Place {
    /// The transaction that the offset is in.
    pub within: Option<TransactionId>,
    /// The XA transaction that the offset is in. There, Debezium's position is the end of a rows event.
    pub within_xa: Option<TransactionId>,
    /// The transaction that ends right at the offset.
    pub at_end_of: Option<TransactionId>,
    /// Whether the transaction that was read last may have been logged at the offset's time. On
    /// another server, some transaction can begin at the same place by chance.
    pub fits_time: bool,
}

/// How much Debezium published of the transaction that its offset is in.
#[derive(Default)]
pub struct PublishedPart {
    /// The number of each table's changes, with `last_change` included.
    pub changes: BTreeMap<TableName, u64>,
    pub last_change: Option<LastChange>,
    pub domain_gtid: Option<DomainGtid>,
    /// Whether nothing of the transaction is left to publish.
    pub is_whole: bool,
}

/// The row change that the offset names.
pub struct LastChange {
    pub table: TableName,
    /// The change's records in order, each with its topic.
    pub records: Vec<(String, Sample)>,
}

impl Place {
    pub fn is_found(&self) -> bool {
        self.within.or(self.within_xa).or(self.at_end_of).is_some()
    }
}

impl OffsetSearch<'_> {
    /// Looks for the offset in the transactions that are not `done`, up to the first that is not
    /// among `earlier`. It decodes no rows.
    pub async fn find_place(
        &self,
        done: &TransactionSet,
        earlier: &TransactionSet,
    ) -> Result<Place, Failure> {
        Ok(self.scan(done, earlier, false).await?.place)
    }

    /// Reads the transaction that the offset is in, which must not be among `done`.
    pub async fn count_published(&self, done: &TransactionSet) -> Result<PublishedPart, Failure> {
        Ok(self.scan(done, &self.server.logged(), true).await?.published)
    }

    async fn scan(
        &self,
        done: &TransactionSet,
        earlier: &TransactionSet,
        reads_rows: bool,
    ) -> Result<Scanner<'_>, Failure> {
        let mut scanner = Scanner {
            search: self,
            reads_rows,
            describer: Describer::new(self.context, self.server, None),
            file: String::new(),
            current: CurrentTransaction::default(),
            place: Place::default(),
            published: PublishedPart::default(),
        };
        let mut unread = done.lacks(&self.server.logged());
        let mut stream = self.context.open_binlog(self.server, done).await?;
        while !stream.has_passed(&unread) {
            stream.step(&mut scanner).await?;
            if let Some(open) = stream.transaction() {
                scanner.begin_transaction(open);
            } else if let Some(id) = scanner.current.id.take() {
                let (file, position) = stream.file_and_offset();
                scanner
                    .end_transaction(id, file == self.offset.file && position == self.offset.pos);
                unread.remove(&id);
                if scanner.place.is_found() || !earlier.contains(&id) {
                    break;
                }
            }
        }
        Ok(scanner)
    }
}

/// The transaction that began last.
#[derive(Default)]
struct CurrentTransaction {
    /// `None` once the transaction has ended.
    id: Option<TransactionId>,
    /// The earliest and the latest time that its events have, in seconds since 1970.
    seconds: Option<(u64, u64)>,
    /// How many events it has had from its `BEGIN` on, for which MariaDB's GTID event stands.
    events: u64,
    is_xa: bool,
    has_committed: bool,
}

/// The handler of one scan.
struct Scanner<'a> {
    search: &'a OffsetSearch<'a>,
    /// Whether the published rows are decoded and counted.
    reads_rows: bool,
    describer: Describer<'a>,
    /// The binlog file that is being read.
    file: String,
    current: CurrentTransaction,
    place: Place,
    published: PublishedPart,
}

/// What a scan needs to encode one table's changes.
struct TableEncoder {
    plan: Plan,
    dry_run: RefCell<DryRun>,
}

impl Scanner<'_> {
    fn ends_at_offset(&self, event: &Event<'_>) -> bool {
        let offset = self.search.offset;
        self.file == offset.file && event.header.end_position == offset.pos as u32
    }

    /// Whether the scan is in the offset's transaction, and not past the offset's event.
    fn is_in_published_part(&self) -> bool {
        self.place.within.is_some() && self.current.events <= self.search.offset.event + 1
    }

    /// It does nothing if the transaction has begun before.
    fn begin_transaction(&mut self, transaction: &Transaction) {
        if self.current.id.is_none() {
            let (id, offset) = (transaction.id(), self.search.offset);
            let events = transaction.domain_gtid.is_some().into();
            self.current = CurrentTransaction { id: Some(id), events, ..Default::default() };
            self.published.domain_gtid = transaction.domain_gtid;
            self.place.within =
                (self.file == offset.file && transaction.begin_offset == offset.pos).then_some(id);
            self.note_time(transaction.timestamp.into());
            transaction
                .original_commit_micros
                .into_iter()
                .for_each(|it| self.note_time(it / 1_000_000));
        }
    }

    fn note_time(&mut self, time: u64) {
        let (first, last) = self.current.seconds.unwrap_or((time, time));
        self.current.seconds = Some((first.min(time), last.max(time)));
    }

    fn end_transaction(&mut self, id: TransactionId, ends_at_offset: bool) {
        // Before the transaction's first row, the offset still has the time of an earlier one.
        let (offset, (first, last)) =
            (self.search.offset, self.current.seconds.unwrap_or_default());
        self.place.fits_time =
            offset.row == 0 || offset.ts_sec.is_none_or(|it| (first..=last).contains(&it));
        if self.current.has_committed {
            self.place.at_end_of = ends_at_offset.then_some(id);
        } else {
            // Only an XA prepare ends with no commit. Its rows count only once it is committed.
            self.place.within_xa = self.place.within.take().or(self.place.within_xa);
        }
    }
}

impl AsyncHandler for Scanner<'_> {
    type Plan = TableEncoder;
    type Error = Failure;

    fn observe(&mut self, event: &Event<'_>) {
        if self.current.id.is_some() && event.header.timestamp != 0 {
            self.note_time(event.header.timestamp.into());
        }
        match &event.body {
            Body::Rotate { file, .. } => self.file = (*file).into(),
            Body::Query(query) => {
                let is_first = self.current.events == 0;
                self.current.is_xa |= is_first && query.text.starts_with(b"XA START");
                self.current.events += 1;
            }
            Body::Rows(_) if self.current.is_xa && self.ends_at_offset(event) => {
                self.place.within_xa = self.current.id
            }
            Body::Heartbeat => {}
            // MariaDB sends Debezium the SQL of rows only if it asks for that.
            Body::Other
                if event.flavor == Flavor::MariaDb
                    && event.rows_query().is_some()
                    && !self.search.context.rules.includes_query => {}
            _ => self.current.events += 1,
        }
    }

    fn captures(&mut self, database: &str, table: &str) -> bool {
        self.reads_rows
            && self.is_in_published_part()
            && self.search.context.rules.captures(&TableName::new(database, table))
    }

    async fn describe(
        &mut self,
        unnamed: Undescribed<'_>,
        origin: &Origin<'_>,
    ) -> Result<Option<Described>, Failure> {
        self.describer.describe_or_halt(unnamed, origin).await.map_err(refuse_unknown)
    }

    async fn plan(&mut self, table: &Table) -> Result<TableEncoder, Failure> {
        let OffsetSearch { context, states, .. } = self.search;
        let plan = context.binlog_plan(table, states.get(&table.name)).await?;
        Ok(TableEncoder { plan, dry_run: RefCell::default() })
    }

    async fn change(
        &mut self,
        TableEncoder { plan, dry_run }: &TableEncoder,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), Failure> {
        let OffsetSearch { context, offset, .. } = self.search;
        // Debezium counts events from 0, and rows from 1.
        let (here, last) = ((self.current.events - 1, origin.row + 1), (offset.event, offset.row));
        if here > last || origin.transaction.prepare.is_some() {
            return Ok(());
        }
        *self.published.changes.entry(plan.table().clone()).or_default() += 1;
        if here < last {
            return Ok(());
        }
        let mut dry_run = dry_run.borrow_mut();
        let rows = [change.before.as_ref(), change.after.as_ref()];
        context.with_registry(|| {
            dry_run.run(|encoding| plan.write_change(encoding, 0, &mut EventOrder::default(), rows))
        })?;
        let records = dry_run.records()?.map(|(topic, record)| {
            let sample = Sample {
                key: record.key.map(Vec::from),
                is_tombstone: record.value.is_none(),
                header_names: record.headers().map(|(name, _)| name.into()).collect(),
            };
            (topic.into(), sample)
        });
        self.published.last_change =
            Some(LastChange { table: plan.table().clone(), records: records.collect() });
        Ok(())
    }

    async fn statement(&mut self, _: &Statement, _: &Origin<'_>) -> Result<(), Failure> {
        Ok(())
    }

    async fn commit(&mut self, _: &Transaction) -> Result<(), Failure> {
        self.current.has_committed = true;
        // A transaction of a single event is DDL, and an offset at event 0 is before that DDL.
        self.published.is_whole = self.is_in_published_part() && self.search.offset.event > 0;
        Ok(())
    }

    fn unknown_xa(&mut self, _: &str, _: bool) -> Result<(), Failure> {
        Ok(())
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        self.search.context.io.temp_file(XA_MEMORY_BYTES)
    }
}

//! Makes a table's index ready for its present definition: it reuses what the store has, or builds it.
//!
//! The topic alone is enough if it holds exactly the table's rows. If rows have expired or were
//! declined, a scan of the table comes first, and the topic's records then replace what it found.
//! If the topic keeps rows on purpose, a cascade must not delete those, so only the scan counts.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rowcast_casting::TableName;
use rowcast_records::decode::{RowExtractor, RowFormat, Writers};
use rowcast_records::encode::Plan;

use super::error::JobError;
use super::index::{Header, TableIndex};
use super::search::Reader;
use super::shape::Shape;
use crate::commit::Occasion;
use crate::failure::Failure;
use crate::foreign_keys::ForeignKeys;
use crate::io::{Connection, Io};
use crate::kafka::{Span, TopicEnds, TopicFacts, is_same_topic};
use crate::mysql::{LogPosition, TableDescription};
use crate::planning;
use crate::request::{IndexRequest, KafkaRequest};
use crate::topics::reads;
use crate::writer::Writer;

/// Compaction removes a delete after `delete.retention.ms`, which is a day by default. An index that
/// is further behind than this could miss one.
const LONGEST_LAG: Duration = Duration::from_hours(12);
const SCAN_CHUNK_ROWS: usize = 8192;

/// All that a build needs of the session.
pub(super) struct Build {
    shape: Shape,
    format: RowFormat,
    description: TableDescription,
    plan: Plan,
    writers: Writers,
    /// The header of a new index, before it has read the topic.
    header: Header,
    topic: Option<(TopicFacts, Vec<Span>)>,
    keeps_rows: bool,
}

pub(super) struct Built {
    pub index: Rc<TableIndex>,
    /// The scan that the index must stand for, if the table's state asks for one.
    pub scan: Option<u64>,
    /// If the table was scanned, every change that the scan saw lies before this position.
    pub scanned_until: Option<LogPosition>,
}

/// Whether a cascade that came before the index could change rows that the topic cannot name.
pub(super) async fn needs_early_index(
    name: &TableName,
    writer: &Writer<'_>,
) -> Result<bool, Failure> {
    let Some(state) = writer.tables.get(name) else { return Ok(false) };
    if state.repair.keeps_rows
        || state.repair.declines_rows
        || writer.settings.rules.format.skips('c')
    {
        return Ok(true);
    }
    let Some(topic) = &state.topic else { return Ok(false) };
    Ok(reads::describe(writer.io, topic).await?.is_some_and(|it| it.expires))
}

impl Build {
    /// The stream must have reached the time of the description. Only the outer error is the session's.
    pub async fn prepare(
        description: TableDescription,
        keys: &ForeignKeys,
        writer: &mut Writer<'_>,
    ) -> Result<Result<Self, JobError>, Failure> {
        writer.notify(Occasion::Barrier).await?;
        let prepared = Self::plan(description, keys, writer).await;
        writer.notify(Occasion::Boundary).await.map(|()| prepared)
    }

    async fn plan(
        description: TableDescription,
        keys: &ForeignKeys,
        writer: &mut Writer<'_>,
    ) -> Result<Self, JobError> {
        let (io, settings, name) = (writer.io, writer.settings, &description.table.name);
        let plan =
            planning::present_plan(io, settings, &description, writer.tables.get(name)).await?;
        let captured =
            writer.tables.iter().map(|(name, _)| name).filter(|it| writer.tables.captures(it));
        let shape = Shape::of(io, &settings.rules, &plan, &description, keys, captured).await?;
        let (shape, format) = shape.map_err(JobError::Obstacle)?;
        if let ([], [(_, cause), ..]) = (shape.served.as_slice(), shape.unserved.as_slice()) {
            return Err(JobError::Obstacle(cause.clone()));
        }
        let mut topic = None;
        if let Some(facts) = reads::describe(io, &shape.topic).await? {
            topic = Some((
                facts,
                io.kafka(|reply| KafkaRequest::Spans(shape.topic.clone(), reply)).await?,
            ));
        }

        let state = writer.tables.edit(name);
        let keeps_rows = state.repair.keeps_rows;
        let needs_scan = keeps_rows || state.repair.declines_rows || !plan.publishes_inserts();
        let served =
            shape.served.iter().map(|it| format!("{:?} {:?}", it.key.columns, it.key.collations));
        let hidden = state.record_form.iter().flat_map(|form| &form.hidden);
        let hidden = hidden.map(|(column, how)| format!("{column} {how}"));
        let header = Header {
            identity: Vec::from_iter(
                [format.identity.clone()].into_iter().chain(served).chain(hidden),
            )
            .join("; "),
            scan: needs_scan
                .then(|| *state.repair.index_scan.get_or_insert(io.micros_since_1970())),
            ..Header::default()
        };
        let writers = planning::writers(&writer.settings.rules, &plan, &writer.tables.captured());
        Ok(Self { shape, format, description, plan, writers, header, topic, keeps_rows })
    }

    pub async fn run(mut self, io: &Io, reader: &Reader<'_>) -> Result<Built, JobError> {
        let name = self.shape.table.name.clone();
        let (mut id, stored) = io.index(|reply| IndexRequest::Open(name.clone(), reply)).await?;
        let stored = stored.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let stored =
            stored.filter(|it| self.can_go_on_from(it, io) && self.format.follow(&it.columns));
        if stored.is_none() {
            tracing::info!("indexing {name} for its foreign keys");
            io.index(|reply| IndexRequest::Remove(name.clone(), reply)).await?;
            (id, _) = io.index(|reply| IndexRequest::Open(name.clone(), reply)).await?;
        }

        let Self { shape, format, description, plan, writers, header, topic, keeps_rows } = self;
        let (is_new, format, required_scan) = (stored.is_none(), Arc::new(format), header.scan);
        let mut header = Header { columns: format.signatures(), ..stored.unwrap_or(header) };
        let extractor =
            io.with_registry(|| RowExtractor::new(&plan, writers, format.clone())).await?;
        let index = Rc::new(TableIndex {
            io: io.clone(),
            id,
            shape,
            description,
            format,
            extractor: Arc::new(Mutex::new(extractor)),
            plan,
            dry_run: RefCell::default(),
            header: RefCell::default(),
            store_bytes: Cell::new(0),
        });
        let (topic_id, spans) = topic.map(|(facts, spans)| (facts.id, spans)).unwrap_or_default();
        let mut scanned_until = None;
        if is_new {
            if header.scan.is_some() || spans.iter().any(|span| span.start > 0) {
                scanned_until = Some(scan(&index, reader).await?);
            }
            header.topic_id.clone_from(&topic_id);
            header.ends =
                spans.iter().map(|it| if keeps_rows { it.end } else { it.start }).collect();
        }
        let mysql: &Connection = &reader.mysql;
        index.write(Vec::new(), Some(&header), mysql, true, None).await?;
        let ends = TopicEnds { id: topic_id, ends: spans.iter().map(|span| span.end).collect() };
        index.follow(&ends, mysql, true, None).await?;
        if is_new {
            tracing::info!("indexed {name}");
        }
        Ok(Built { index, scan: required_scan, scanned_until })
    }

    /// Whether the stored rows, and the records that the topic still has after them, add up to the index.
    fn can_go_on_from(&self, stored: &Header, io: &Io) -> bool {
        let is_same_scan = self.header.scan.is_none_or(|scan| stored.scan == Some(scan));
        let has_read = stored.ends.iter().any(|&end| end > 0);
        let has_rest = self.topic.as_ref().map_or(!has_read, |(facts, spans)| {
            let end_of =
                |span: &Span| stored.ends.get(span.partition as usize).copied().unwrap_or(0);
            let lag =
                Duration::from_millis(io.millis_since_1970().saturating_sub(stored.read_millis));
            // A commit's marker can follow the end that was noted.
            let is_behind = spans.iter().any(|span| end_of(span) + 1 < span.end);
            (!has_read || is_same_topic(&stored.topic_id, &facts.id, true))
                && spans.iter().all(|span| (span.start - 1..=span.end).contains(&end_of(span)))
                && !(facts.is_compacted && is_behind && lag > LONGEST_LAG)
        });
        stored.identity == self.header.identity && is_same_scan && has_rest
    }
}

/// Indexes each of the table's rows as a snapshot would publish it.
async fn scan(index: &TableIndex, reader: &Reader<'_>) -> Result<LogPosition, JobError> {
    let (mut progress, mut max_rows) = (None, SCAN_CHUNK_ROWS / 8);
    loop {
        let chunk = reader.read(&index.shape.table, None, progress, max_rows).await?;
        let mut records = Vec::with_capacity(chunk.rows.len());
        for row in chunk.rows.iter() {
            records.extend(index.extract(&row).await?);
        }
        index.write(records, None, &reader.mysql, true, None).await?;
        (progress, max_rows) = (chunk.next, chunk.next_rows.min(SCAN_CHUNK_ROWS));
        if progress.is_none() {
            return Ok(chunk.high_watermark);
        }
    }
}

//! Reads a table's rows as a snapshot would, for the commands that only look at them.

use std::panic::resume_unwind;
use std::thread;
use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_engine::backoff::Backoff;
use rowcast_engine::catalogue::{self, unreadable};
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::{
    ChunkOutcome, LogPosition, ReadRequest, Rows, SnapshotRow, SourceError, TableDescription,
    TransactionSet, ViewOpening,
};
use rowcast_records::decode::DryRun;
use rowcast_records::encode::Plan;
use rowcast_settings::Config;
use rowcast_sink::registry;
use rowcast_source::Mysql;

use crate::driver;
use crate::progress::ProgressBar;

const FIRST_CHUNK_ROWS: usize = 1024;
/// How long a read is retried while its table is locked, or while the server does not answer.
const RETRY_TIME: Duration = Duration::from_secs(30);
const RETRY_BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));

/// A record that rowcast would publish for a row.
pub struct ExpectedRecord {
    pub topic: String,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
}

/// The records of the table's first rows. A row that would halt gives no record, and a table that
/// cannot be read in chunks gives none at all. Afterwards the plan is of no use for other dry runs.
pub fn first_records(
    config: &Config,
    mysql: &mut Mysql,
    plan: &Plan,
    max_rows: usize,
) -> Result<Vec<ExpectedRecord>, Failure> {
    let server_uuid = mysql.state()?.uuid;
    let request = catalogue::first_rows(
        &config.engine,
        plan.table(),
        server_uuid,
        TransactionSet::default(),
        max_rows,
    );
    let ChunkOutcome::Chunks(chunks) = mysql.read_chunks(&request)? else {
        return Ok(Vec::new());
    };
    let (mut dry_run, mut records) = (DryRun::default(), Vec::new());
    for row in chunks.iter().flat_map(|chunk| chunk.rows.iter()) {
        let write = || dry_run.run(|context| plan.write_snapshot_row(context, &row));
        if registry::resolve(config.registry.as_ref(), write).is_ok() {
            records.extend(dry_run.records()?.map(|(topic, record)| ExpectedRecord {
                topic: topic.into(),
                key: record.key.map(Vec::from),
                value: record.value.map(Vec::from),
            }));
        }
    }
    Ok(records)
}

/// Gives every row of the table to `each`, no faster than snapshots may read. The first read waits
/// until the server shows all the transactions in `visible`.
///
/// Returns a position in the binlog after every change that the rows show. Returns `None` if the
/// table was redefined meanwhile, or if a scan of it was cut short, as it is for an `ALTER TABLE`.
pub fn read_all(
    config: &Config,
    mysql: &mut Mysql,
    description: &TableDescription,
    visible: TransactionSet,
    mut each: impl FnMut(&SnapshotRow<'_>) -> Result<(), Failure>,
) -> Result<Option<LogPosition>, Failure> {
    let (name, snapshots) = (&description.table.name, &config.engine.snapshots);
    let mut progress = ProgressBar::new(format!("reading {name}"), 0, mysql.estimate_rows(name)?);
    let (server_uuid, max_rows) = (mysql.state()?.uuid, snapshots.rows_in_chunk(FIRST_CHUNK_ROWS));
    let mut request = catalogue::first_rows(&config.engine, name, server_uuid, visible, max_rows);
    request.readers = snapshots.readers_for_each(1);
    let mut take_rows = |rows: &Rows| {
        rows.iter().try_for_each(|row| each(&row))?;
        progress.advance(rows.len());
        thread::sleep(snapshots.time_for(rows.len()));
        Ok(())
    };
    let mut outcome = with_retries(name, || mysql.read_chunks(&request))?;
    while let ChunkOutcome::Chunks(chunks) = outcome {
        let Some(last) = chunks.last().filter(|it| *it.description == *description) else {
            return Ok(None);
        };
        let high_watermark =
            chunks.iter().fold(last.high_watermark, |end, it| end.max(it.high_watermark));
        request.progress = last.next.clone();
        request.max_rows = snapshots.rows_in_chunk(last.next_rows);
        // The next chunks are read while these are taken.
        let next = thread::scope(|scope| {
            let read = || with_retries(name, || mysql.read_chunks(&request));
            let next = request.progress.is_some().then(|| scope.spawn(read));
            chunks.into_iter().try_for_each(|chunk| take_rows(&chunk.rows))?;
            next.map(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic))).transpose()
        })?;
        let Some(next) = next else { return Ok(Some(high_watermark)) };
        outcome = next;
    }
    with_retries(name, || scan(config, description, &request, &mut take_rows))?
}

/// How far a scan has come.
enum ScanState {
    NotBegun,
    /// Rows have been taken, and every change that they show is before this position.
    Reading(LogPosition),
    Redefined,
    Failed(Failure),
}

/// Reads a table that has no index to chunk by, in one query. The outer error is for a scan that may
/// be tried again. The inner result is that of [`read_all`].
fn scan(
    config: &Config,
    description: &TableDescription,
    request: &ReadRequest,
    mut take_rows: impl FnMut(&Rows) -> Result<(), Failure>,
) -> Result<Result<Option<LogPosition>, Failure>, SourceError> {
    let mysql = Mysql::connect(&config.mysql)?.with_read_options(driver::read_options(config));
    let mut state = ScanState::NotBegun;
    let outcome = mysql.scan(request, ViewOpening::AtOnce, |part| {
        state = if *part.description != *description {
            ScanState::Redefined
        } else if let Err(failure) = take_rows(&part.rows) {
            ScanState::Failed(failure)
        } else {
            ScanState::Reading(part.high_watermark)
        };
        matches!(state, ScanState::Reading(_))
    });
    match (state, outcome) {
        (ScanState::Failed(failure), _) => Ok(Err(failure)),
        (ScanState::Redefined, _) | (ScanState::NotBegun, Ok(())) => Ok(Ok(None)),
        (ScanState::Reading(high_watermark), Ok(())) => Ok(Ok(Some(high_watermark))),
        // Another scan would give the same rows again, so only the caller can start over.
        (ScanState::Reading(_), Err(error @ SourceError::Unavailable(_))) => {
            tracing::warn!("{} was not read to its end: {error}", description.table.name);
            Ok(Ok(None))
        }
        (_, Err(error)) => Err(error),
    }
}

fn with_retries<T>(
    name: &TableName,
    mut read: impl FnMut() -> Result<T, SourceError>,
) -> Result<T, Failure> {
    let (mut backoff, mut failing_since) = (RETRY_BACKOFF, None::<Instant>);
    loop {
        let error = match read() {
            Err(error @ SourceError::Unavailable(_)) => error,
            outcome => return outcome.map_err(|error| unreadable(name, error)),
        };
        match failing_since {
            None => {
                tracing::warn!("{name} is read again: {error}");
                failing_since = Some(Instant::now());
            }
            Some(since) if since.elapsed() > RETRY_TIME => return Err(unreadable(name, error)),
            Some(_) => {}
        }
        thread::sleep(backoff.next_wait());
    }
}

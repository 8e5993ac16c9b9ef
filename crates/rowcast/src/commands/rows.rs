//! Reads all of a table's rows, at the pace that snapshots are allowed.

use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_decoder::GtidSet;
use rowcast_source::{
    CopiedRow, Described, LogPosition, Mysql, Opening, Outcome, Rows, SourceError,
};

use crate::config::Config;
use crate::copy::read_options;
use crate::failure::Failure;
use crate::progress::Meter;
use crate::servers::{self, unreadable};
use crate::task::Retry;

/// How long a read is tried again while its table is locked, or the server is away.
const PATIENCE: Duration = Duration::from_secs(30);

/// It waits until the server shows all that is `visible`. It returns a place in the binlog after
/// all that was read, or `None` if the table was redefined meanwhile, or if a scan of it had to
/// give way, as it does to an ALTER.
pub fn read(
    config: &Config,
    mysql: &mut Mysql,
    (described, visible): (&Described, GtidSet),
    mut each: impl FnMut(&CopiedRow<'_>) -> Result<(), Failure>,
) -> Result<Option<LogPosition>, Failure> {
    let (name, settings) = (&described.table.name, &config.snapshots);
    let mut meter = Meter::new(format!("reading {name}"), 0, mysql.estimate_rows(name)?);
    let view = (mysql.state()?.uuid, visible);
    let mut request = servers::first_rows(config, name, view, settings.rows_in_chunk(1024));
    let mut take = |read: &Described, rows: &Rows| {
        if read != described {
            return Ok(false);
        }
        rows.iter().try_for_each(|row| each(&row))?;
        meter.advance(rows.len());
        std::thread::sleep(settings.time_for(rows.len()));
        Ok::<_, Failure>(true)
    };
    while let Outcome::Chunk(chunk) = retried(name, || mysql.read_chunk(&request))? {
        let is_same = take(&chunk.described, &chunk.rows)?;
        if !is_same || chunk.next.is_none() {
            return Ok(is_same.then_some(chunk.fence));
        }
        (request.progress, request.max_rows) =
            (chunk.next, settings.rows_in_chunk(chunk.next_rows));
    }
    retried(name, || {
        let mut taken = None;
        let scanner = Mysql::connect(&config.mysql)?.with_read_options(read_options(config));
        let scanned = scanner.scan(&request, Opening::AtOnce, |part| {
            let fence =
                take(&part.described, &part.rows).map(|is_same| is_same.then_some(part.fence));
            matches!(taken.insert(fence), Ok(Some(_)))
        });
        match (scanned, taken) {
            // Rows have been taken, so only the caller can start again.
            (Err(error @ SourceError::Unavailable(_)), Some(Ok(Some(_)))) => {
                tracing::warn!("{name} was not read to its end: {error}");
                Ok(Ok(None))
            }
            (Err(error), None | Some(Ok(Some(_)))) => Err(error),
            (_, taken) => Ok(taken.unwrap_or(Ok(None))),
        }
    })?
}

fn retried<T>(
    name: &TableName,
    mut read: impl FnMut() -> Result<T, SourceError>,
) -> Result<T, Failure> {
    let (mut retry, mut failing_since) = (Retry::default(), None);
    loop {
        let error = match read() {
            Err(error @ SourceError::Unavailable(_)) => error,
            outcome => return outcome.map_err(|error| unreadable(name, error)),
        };
        let now = Instant::now();
        match failing_since {
            None => tracing::warn!("{name} is read again: {error}"),
            Some(since) if now > since + PATIENCE => return Err(unreadable(name, error)),
            Some(_) => {}
        }
        failing_since.get_or_insert(now);
        std::thread::sleep(retry.after_failure(now, None).unwrap_or_default());
    }
}

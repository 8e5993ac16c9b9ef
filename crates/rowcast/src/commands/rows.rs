//! Reads all of a table's rows, at the pace that snapshots are allowed.

use rowcast_decoder::GtidSet;
use rowcast_source::{CopiedRow, Described, LogPosition, Mysql, Outcome, Rows, SourceError};

use crate::config::Config;
use crate::failure::Failure;
use crate::progress::Meter;
use crate::servers::{self, unreadable};

/// It waits until the server shows all that is `visible`. It returns a place in the binlog after
/// all that was read, or `None` if the table was redefined meanwhile.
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
    let failed = |error: SourceError| unreadable(name, error);
    while let Outcome::Chunk(chunk) = mysql.read_chunk(&request).map_err(failed)? {
        let is_same = take(&chunk.described, &chunk.rows)?;
        if !is_same || chunk.next.is_none() {
            return Ok(is_same.then_some(chunk.fence));
        }
        (request.progress, request.max_rows) =
            (chunk.next, settings.rows_in_chunk(chunk.next_rows));
    }
    let connect = || Mysql::connect(&config.mysql);
    let (mut taken, mut is_given_up) = (Ok(None), false);
    let scanned = connect()?.scan(&mut connect()?, &request, None, |part| {
        taken = take(&part.described, &part.rows).map(|is_same| is_same.then_some(part.fence));
        is_given_up = !matches!(taken, Ok(Some(_)));
        !is_given_up
    });
    match scanned {
        Err(error) if !is_given_up => Err(failed(error)),
        _ => taken,
    }
}

//! Waits until queries can see transactions that the server has logged.
//!
//! MySQL logs a transaction, and sends it to its replicas, before its own readers can see it. A
//! GTID can be waited for. For a place in the binlog there is no such function, and no position that
//! the server reports is safe. But the server counts the transactions with no GTID that it has not
//! finished, and it finishes them in the order of the binlog. So if it has logged at least as many
//! after the place as it counts, all before the place are visible.
//! [MariaDB](super::mariadb) reports the place up to which all is visible.
//! See `a_snapshot_waits_for_a_logged_transaction_that_has_no_gtid`.

use std::thread;
use std::time::{Duration, Instant};

use mysql_common::row::Row;
use rowcast_decoder::{GtidSet, LogPosition};
use rowcast_engine::mysql::{Cut, FIRST_OFFSET, SourceError, TransactionSet};

use super::mariadb;
use crate::client::{Mysql, field};

/// How many waits of three seconds a committing transaction is given to become visible. Together
/// they outlast a semi-synchronous source's default time-out.
const COMMIT_WAITS: u32 = 5;
const WAIT: Duration = Duration::from_secs(3);
/// How many events are listed at first, and at most, to count the transactions after a place.
const EVENT_LIMITS: (u64, u64) = (64, 1 << 16);

const SHOW_UNFINISHED: &str = "SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'";

/// Reads the answer to [`SHOW_UNFINISHED`].
fn unfinished(row: &Row) -> Result<usize, SourceError> {
    field(row, "Value").parse().map_err(|_| SourceError::unexpected_reply())
}

fn is_executed(set: &GtidSet) -> String {
    match set.is_empty() {
        true => "SELECT 1 AS shown".into(),
        false => format!("SELECT GTID_SUBSET('{set}', @@GLOBAL.gtid_executed) AS shown"),
    }
}

impl Mysql {
    /// Queries that do not wait, and from whose rows [`is_all_visible`](Self::is_all_visible) tells
    /// whether the server shows all of `set`. They must run outside a transaction.
    pub(crate) fn visibility_queries(&self, set: &TransactionSet) -> String {
        let gtids = is_executed(&set.gtids);
        if set.has_places() { format!("{gtids}; {}", self.show_progress()) } else { gtids }
    }

    /// False means only that [`has_executed`](Self::has_executed) must be asked.
    pub(crate) fn is_all_visible(
        &self,
        set: &TransactionSet,
        rows: &[Row],
    ) -> Result<bool, SourceError> {
        let (gtids, progress) = rows.split_first().ok_or_else(SourceError::unexpected_reply)?;
        Ok(field(gtids, "shown") == "1"
            && set.last_cut().map_or(Ok(true), |cut| self.is_visible_before(cut, progress))?)
    }

    /// Queries of how far the server has come with committing what it has logged.
    pub(crate) fn show_progress(&self) -> &'static str {
        if self.dialect().is_mariadb() { mariadb::SHOW_PROGRESS } else { SHOW_UNFINISHED }
    }

    /// Whether their rows show that all is visible before a cut, which was logged before they ran.
    pub(crate) fn is_visible_before(
        &self,
        cut: Cut,
        progress: &[Row],
    ) -> Result<bool, SourceError> {
        match progress {
            _ if self.dialect().is_mariadb() => mariadb::shows_all_before(progress, cut),
            [count] => Ok(unfinished(count)? == 0),
            _ => Err(SourceError::unexpected_reply()),
        }
    }

    /// Waits a few seconds for all of `set` to be visible on the server, and returns whether it is.
    /// It waits longer for transactions that the server is committing.
    pub fn has_executed(&mut self, set: &TransactionSet) -> Result<bool, SourceError> {
        Ok(self.shows_gtids(&set.gtids)?
            && set.last_cut().map_or(Ok(true), |cut| self.shows_all_before(cut))?)
    }

    fn shows_gtids(&mut self, set: &GtidSet) -> Result<bool, SourceError> {
        // With `gtid_mode=OFF`, the server refuses to wait even for what it has executed.
        if set.is_empty() || self.query_one::<u8>(&is_executed(set))? == 1 {
            return Ok(true);
        }
        let wait = format!("SELECT WAIT_FOR_EXECUTED_GTID_SET('{set}', {})", WAIT.as_secs());
        for _ in 0..COMMIT_WAITS {
            if self.query_one::<u8>(&wait)? == 0 {
                return Ok(true);
            }
            if !self.state()?.logged().gtids.contains_all(set) {
                break;
            }
        }
        Ok(false)
    }

    fn shows_all_before(&mut self, cut: Cut) -> Result<bool, SourceError> {
        if self.dialect().is_mariadb() {
            return self.await_commits_before(cut, WAIT * COMMIT_WAITS);
        }
        let (start, mut limit, mut logged_since) = (Instant::now(), EVENT_LIMITS.0, 0);
        // The count must be read after the transactions that it is compared with.
        while unfinished(&self.query_one(SHOW_UNFINISHED)?)? > logged_since {
            if start.elapsed() > WAIT * COMMIT_WAITS {
                return Ok(false);
            }
            let counted = self.count_logged_since(cut, limit)?;
            if counted <= logged_since {
                thread::sleep((start.elapsed() / 4).min(Duration::from_millis(100)));
            }
            (logged_since, limit) = (counted, (limit * 2).min(EVENT_LIMITS.1));
        }
        Ok(true)
    }

    /// How many transactions with no GTID there are among the first events after the cut, and finish
    /// later than every transaction before it.
    fn count_logged_since(&mut self, cut: Cut, limit: u64) -> Result<usize, SourceError> {
        if self.query_one::<u8>("SELECT @@binlog_order_commits")? == 0 {
            return Ok(0);
        }
        let (current, end) = self.file_and_end()?;
        let mut starts = vec![(cut.place.file_name(&current), cut.place.offset())];
        if cut.place < end.with_offset(0) {
            starts.push((current, FIRST_OFFSET));
        }
        let mut count = 0;
        for (file, offset) in starts {
            let sql = format!("SHOW BINLOG EVENTS IN ? FROM {offset} LIMIT {limit}");
            let events: Vec<Row> = match self.query_with(&sql, (&file,)) {
                // The file has been purged, or has an event that the statement cannot hold.
                Err(SourceError::Rejected(_)) => continue,
                events => events?,
            };
            let is_later = |event: &&Row| {
                let place =
                    LogPosition::new(&file, field(event, "Pos").parse().unwrap_or_default());
                field(event, "Event_type") == "Anonymous_Gtid" && Cut::before(place) >= cut
            };
            count += events.iter().filter(is_later).count();
        }
        Ok(count)
    }
}

//! The queries that only MariaDB needs: for its GTIDs, for what it has made visible, and for its
//! replication as an account without `SLAVE MONITOR` sees it.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use mysql_common::row::Row;
use rowcast_decoder::{DomainPosition, LogPosition};
use rowcast_engine::mysql::{Cut, ServerDomains, SourceError};

use crate::client::{Mysql, field};

/// Outside a transaction, this gives the place in the binlog up to which every transaction is visible.
const SHOW_COMMITTED_END: &str = "SHOW STATUS LIKE 'binlog_snapshot_%'";

/// MariaDB moves that place past an `XA COMMIT` before the rows are visible, and lists the transaction
/// as prepared until they are.
pub(super) const SHOW_PROGRESS: &str = "SHOW STATUS LIKE 'binlog_snapshot_%'; XA RECOVER";

/// An XA transaction that stays listed for this long was not being committed, since nothing on that
/// path waits for a disk or a lock.
const LONGEST_XA_COMMIT: Duration = Duration::from_millis(250);

/// Whether the answer to [`SHOW_PROGRESS`] shows that all before the cut is visible.
pub(super) fn shows_all_before(rows: &[Row], cut: Cut) -> Result<bool, SourceError> {
    let (status, prepared) = rows.split_at_checked(2).ok_or_else(SourceError::unexpected_reply)?;
    Ok(prepared.is_empty() && has_committed(status, cut)?)
}

fn has_committed(status: &[Row], cut: Cut) -> Result<bool, SourceError> {
    let [file, offset] = status else { return Err(SourceError::unexpected_reply()) };
    let offset = field(offset, "Value").parse().map_err(|_| SourceError::unexpected_reply())?;
    Ok(Cut::before(LogPosition::new(&field(file, "Value"), offset)) >= cut)
}

impl Mysql {
    /// Waits up to `limit` until all before the cut is visible, and says whether it is.
    pub(super) fn await_commits_before(
        &mut self,
        cut: Cut,
        limit: Duration,
    ) -> Result<bool, SourceError> {
        let pause =
            |since: Instant| thread::sleep((since.elapsed() / 4).min(Duration::from_millis(100)));
        let start = Instant::now();
        while !has_committed(&self.query(SHOW_COMMITTED_END)?, cut)? {
            if start.elapsed() > limit {
                return Ok(false);
            }
            pause(start);
        }
        let (start, mut listed) = (Instant::now(), self.prepared_xids()?.unwrap_or_default());
        while !listed.is_empty() && start.elapsed() < LONGEST_XA_COMMIT {
            pause(start);
            let still_listed = self.prepared_xids()?.unwrap_or_default();
            listed.retain(|xid| still_listed.contains(xid));
        }
        Ok(true)
    }

    /// A replica logs a transaction before it counts it as applied. So in this order, nothing seems to
    /// be applied and not logged unless it is.
    pub(super) fn domains(&mut self) -> Result<ServerDomains, SourceError> {
        let both: Vec<String> = self.query("SELECT @@gtid_slave_pos; SELECT @@gtid_binlog_pos")?;
        let [applied, logged] = both.as_slice() else {
            return Err(SourceError::unexpected_reply());
        };
        Ok(ServerDomains { logged: position(logged)?, applied: position(applied)? })
    }

    /// The last transaction of each domain before a place. `None` if no event starts there.
    pub fn domains_at(
        &mut self,
        file: &str,
        offset: u64,
    ) -> Result<Option<DomainPosition>, SourceError> {
        // The function takes only the low 32 bits of the offset.
        let Ok(offset) = u32::try_from(offset) else { return Ok(None) };
        let found: Vec<Option<String>> =
            self.query_with("SELECT BINLOG_GTID_POS(?, ?)", (file, offset))?;
        found.into_iter().flatten().next().map(|text| position(&text)).transpose()
    }

    /// The global variables and counters of replication, which need no grant. Of the filters, they
    /// show those of the default connection to a primary, and not those of a named one.
    pub(super) fn replication_variables(&mut self) -> Result<HashMap<String, String>, SourceError> {
        let sql = "SHOW GLOBAL VARIABLES LIKE 'replicate\\_%'; SHOW GLOBAL STATUS LIKE 'Slave%'";
        let rows: Vec<(String, String)> = self.query(sql)?;
        Ok(rows.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect())
    }
}

fn position(text: &str) -> Result<DomainPosition, SourceError> {
    text.parse().map_err(|_| SourceError::unexpected_reply())
}

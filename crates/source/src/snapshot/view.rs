//! Opens a consistent view of a table, and finds out which transactions the view contains.
//!
//! A commit's GTID is in `gtid_owned` before its rows are visible, and in `gtid_executed` only
//! afterwards. So a view shows all that was executed before it opened, and nothing that was neither
//! owned nor executed after it opened. Even a busy server has moments when those two
//! sets are the same.
//!
//! With no GTIDs, a view shows all before the binlog's end if the server has finished those
//! transactions once that end has been read, and it shows nothing after a later end.

use std::thread;
use std::time::{Duration, Instant};

use mysql_common::row::Row;
use rowcast_engine::mysql::{
    Cut, ReadRequest, SourceError, TransactionSet, ViewOpening, quoted_table,
};

use crate::client::{Mysql, field};
use crate::read_options::ReadOptions;
use crate::server::gtids::{gtid_set, owned_gtids};
use crate::server::state::end_of;

/// How long to look for a moment with no commit under way.
const SEARCH_TIME: Duration = Duration::from_millis(500);
/// A GTID that is owned for this long is not being committed. For example, a replica's applier
/// owns a GTID from the start of its transaction.
const LONGEST_COMMIT: Duration = Duration::from_millis(100);

/// What is known about the contents of a view. The transactions that are in `may_show` and not in
/// `shown` are in doubt.
pub(super) struct View {
    /// The view contains every one of these transactions.
    pub shown: TransactionSet,
    /// The view contains no change to the table from outside this set.
    pub may_show: TransactionSet,
}

impl Mysql {
    /// Opens a view of an InnoDB table. It leaves a transaction open, which holds no lock yet.
    pub(super) fn open_view(
        &mut self,
        request: &ReadRequest,
        options: &ReadOptions,
        opening: ViewOpening,
    ) -> Result<View, SourceError> {
        self.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")?;
        let (start, mut first_in_doubt) = (Instant::now(), None);
        loop {
            let view = self.start_snapshot(&request.visible)?;
            let in_doubt = view.may_show.difference(&view.shown);
            let are_not_committing =
                first_in_doubt.get_or_insert_with(|| in_doubt.clone()).contains_all(&in_doubt)
                    && !in_doubt.has_places()
                    && start.elapsed() > LONGEST_COMMIT;
            if opening == ViewOpening::AtOnce || in_doubt.is_empty() || are_not_committing {
                return Ok(view);
            }
            self.execute("COMMIT")?;
            if start.elapsed() > SEARCH_TIME {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
        let lock_holder = self.lock_table(request, options, opening);
        // This leaves in doubt only what is logged while the view opens.
        let mut visible = request.visible.clone();
        if visible.has_places() {
            visible.insert_before(self.log_end()?);
            self.has_executed(&visible)?.then_some(()).ok_or_else(SourceError::not_yet_visible)?;
        }
        let view = self.start_snapshot(&visible)?;
        // If the lock could be released, then it was held all along, and nothing is in doubt.
        Ok(
            match lock_holder
                .is_some_and(|mut lock_holder| lock_holder.execute("UNLOCK TABLES").is_ok())
            {
                true => View { may_show: view.shown.clone(), ..view },
                false => view,
            },
        )
    }

    /// Starts a transaction between two readings of how far the server has come. The statements are
    /// sent together, so that no round trip lies between them. The server must show all of `visible`,
    /// and the view has places only if that set does.
    fn start_snapshot(&mut self, visible: &TransactionSet) -> Result<View, SourceError> {
        let dialect = self.dialect();
        let [executed, owned] = ["gtid_executed", "gtid_owned"].map(|it| dialect.gtid_variable(it));
        let start = format!(
            "SELECT {executed} AS gtids; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY; \
             SELECT {owned} AS gtids; SELECT {executed} AS gtids"
        );
        let (status, known) = (dialect.show_log_status(), visible.last_cut());
        let rows: Vec<Row> = match known {
            Some(_) => {
                self.query(&format!("{status}; {}; {start}; {status}", self.show_progress()))?
            }
            None => self.query(&start)?,
        };
        let (gtids, places) = match (rows.as_slice(), known) {
            ([first_end, progress @ .., before, owned, after, last_end], Some(known)) => {
                let first_end = end_of(first_end)?;
                let is_visible = self.is_visible_before(Cut::before(first_end), progress)?;
                let shown = if is_visible { first_end } else { known.place };
                ([before, owned, after], Some((shown, end_of(last_end)?)))
            }
            ([before, owned, after], None) => ([before, owned, after], None),
            _ => return Err(SourceError::unexpected_reply()),
        };
        let [before, owned, after] = gtids.map(|row| field(row, "gtids"));
        let mut view =
            View { shown: gtid_set(&before)?.into(), may_show: owned_gtids(&owned).into() };
        view.may_show.gtids.insert_all(&gtid_set(&after)?);
        if let Some((shown, may_show)) = places {
            view.shown.insert_before(shown);
            view.may_show.insert_before(may_show);
        }
        Ok(view)
    }

    /// Takes a read lock on the table through another connection, and returns that connection.
    /// Returns `None` if `opening` allows no lock, or if the lock could not be had.
    ///
    /// While this lock is awaited, writers go ahead of it and readers pass it. `FLUSH TABLES` is
    /// granted sooner, but it makes every statement wait for the longest one that has the table
    /// open.
    pub(super) fn lock_table(
        &mut self,
        request: &ReadRequest,
        options: &ReadOptions,
        opening: ViewOpening,
    ) -> Option<Self> {
        if opening != ViewOpening::BetweenCommitsOrLocked {
            return None;
        }
        let mut lock_holder = Self::connect_for(self.endpoint(), request).ok()?;
        let wait = options.longest_hold / 2;
        // If this process freezes or loses the network, the server releases the lock.
        let seconds = wait.as_secs().max(1);
        let limits = format!("SET SESSION lock_wait_timeout = {seconds}, wait_timeout = {seconds}");
        lock_holder.execute(&limits).ok()?;
        match lock_holder
            .completes(&format!("LOCK TABLES {} READ", quoted_table(&request.table)), wait)
        {
            Ok(true) => return Some(lock_holder),
            Err(SourceError::Unavailable(_)) => drop(self.kill(lock_holder.id())),
            Ok(false) | Err(_) => {}
        }
        None
    }
}

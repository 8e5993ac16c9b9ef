//! Opens a view of a table for which it is known which transactions it shows.
//!
//! A commit's GTID is in `gtid_owned` before its rows are visible, and in `gtid_executed` only
//! afterwards. So a view shows all that was executed before it opened, and nothing that was neither
//! owned nor executed after it opened. Even a busy server has moments when those two are the same.

use std::thread;
use std::time::{Duration, Instant};

use rowcast_decoder::GtidSet;

use super::{ReadOptions, Request};
use crate::client::quoted_table;
use crate::server::owned_gtids;
use crate::{Mysql, SourceError};

/// How long to look for a moment with no commit under way.
const SEARCH_TIME: Duration = Duration::from_millis(500);
/// A GTID that is owned for this long is not being committed. A replica's applier, for one, owns it
/// from the transaction's start.
const LONGEST_COMMIT: Duration = Duration::from_millis(100);

/// How hard to try for a view that no change to the table is in doubt about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    AtOnce,
    BetweenCommits,
    /// Failing that, under `LOCK TABLES ... READ`.
    BetweenCommitsOrLocked,
}

pub(super) struct View {
    pub shown: GtidSet,
    /// It shows no change to the table from outside this.
    pub may_show: GtidSet,
}

impl Mysql {
    /// For InnoDB. It leaves a transaction open, which holds no lock yet.
    pub(super) fn open_view(
        &mut self,
        (request, options): (&Request, &ReadOptions),
        opening: Opening,
    ) -> Result<View, SourceError> {
        self.execute("SET SESSION transaction_isolation = 'REPEATABLE-READ'")?;
        let (start, mut first_doubts) = (Instant::now(), None);
        loop {
            let view = self.start_snapshot()?;
            let doubts = view.may_show.difference(&view.shown);
            let are_old = first_doubts.get_or_insert_with(|| doubts.clone()).contains_all(&doubts)
                && start.elapsed() > LONGEST_COMMIT;
            if opening == Opening::AtOnce || doubts.is_empty() || are_old {
                return Ok(view);
            }
            if start.elapsed() > SEARCH_TIME {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
        let locker = self.lock_table((request, options), opening);
        let view = self.start_snapshot()?;
        // If the lock could be released, then it was held all along.
        Ok(match locker.is_some_and(|mut locker| locker.execute("UNLOCK TABLES").is_ok()) {
            true => View { may_show: view.shown.clone(), ..view },
            false => view,
        })
    }

    /// The statements are sent together, so that no round trip lies between them.
    fn start_snapshot(&mut self) -> Result<View, SourceError> {
        let texts: Vec<String> = self.query_all(
            "SELECT @@GLOBAL.gtid_executed; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY; \
             SELECT @@GLOBAL.gtid_owned; SELECT @@GLOBAL.gtid_executed",
        )?;
        let [before, owned, after] = texts.as_slice() else {
            return Err(SourceError::unexpected_reply());
        };
        let set = |text: &str| text.parse().map_err(|_| SourceError::unexpected_reply());
        let mut may_show = owned_gtids(owned);
        may_show.insert_all(&set(after)?);
        Ok(View { shown: set(before)?, may_show })
    }

    /// Another connection that holds the table's writers off, if that is allowed and could be had.
    ///
    /// While this lock is awaited, writers go ahead of it and readers pass it. `FLUSH TABLES` is
    /// granted sooner, but it makes every statement wait for the longest one that has the table open.
    pub(super) fn lock_table(
        &mut self,
        (request, options): (&Request, &ReadOptions),
        opening: Opening,
    ) -> Option<Self> {
        if opening != Opening::BetweenCommitsOrLocked {
            return None;
        }
        let mut locker = Self::connect_for(self.endpoint(), request).ok()?;
        let wait = options.longest_hold / 2;
        // Should we freeze or lose the network, the server takes the lock back.
        let seconds = wait.as_secs().max(1);
        let limits = format!("SET SESSION lock_wait_timeout = {seconds}, wait_timeout = {seconds}");
        locker.execute(&limits).ok()?;
        match locker.completes(&format!("LOCK TABLES {} READ", quoted_table(&request.table)), wait)
        {
            Ok(true) => return Some(locker),
            Err(SourceError::Unavailable(_)) => drop(self.kill(locker.id())),
            Ok(false) | Err(_) => {}
        }
        None
    }
}

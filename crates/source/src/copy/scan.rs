use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rowcast_decoder::GtidSet;

use super::select::Selection;
use super::view::Opening;
use super::{Request, Rows};
use crate::client::quoted_table;
use crate::{Described, LogPosition, Mysql, SourceError};

/// A part of a table that is read by one statement, and so in one view.
pub struct Scanned {
    pub described: Arc<Described>,
    /// The view shows every one of these transactions.
    pub shown: Arc<GtidSet>,
    /// It shows no change from outside these, where that is known.
    pub may_show: Option<Arc<GtidSet>>,
    /// It shows nothing from after this. Of a change that neither this nor the two sets decide,
    /// nothing is known.
    pub fence: LogPosition,
    pub rows: Rows,
    pub is_last: bool,
}

impl Mysql {
    /// Reads a whole table and gives it to `each` in parts, until that returns false.
    pub fn scan(
        mut self,
        request: &Request,
        opening: Opening,
        mut each: impl FnMut(Scanned) -> bool,
    ) -> Result<(), SourceError> {
        let options = &self.read_options.clone();
        // Should this process freeze after the last row was sent, the server ends the transaction.
        self.execute("SET SESSION wait_timeout = 3600")?;
        self.connect_watcher(request)?;
        self.await_visible(request)?;
        // With another engine, the view is that of the statement. A second connection marks its
        // place in the binlog once the first row has come.
        let (shown, may_show, mut second) = if self.engine_of_base_table(&request.table)?
            == "InnoDB"
        {
            let view = self.open_view((request, options), opening)?;
            (view.shown, Some(Arc::new(view.may_show)), None)
        } else {
            let locker = self.lock_table((request, options), opening);
            let second = locker.map_or_else(|| Self::connect_for(self.endpoint(), request), Ok)?;
            self.execute("START TRANSACTION READ ONLY")?;
            (self.state()?.executed, None, Some(second))
        };
        let (shown, mut is_whole) = (Arc::new(shown), false);
        let outcome = self.watched(request, options, |mysql, is_ended| {
            mysql.hold_definition(request, options)?;
            let described = Arc::new(mysql.describe(&request.table)?);
            let selection = Selection::new(&described, request)?;
            mysql.evaluate_as_application(&selection, true)?;
            let (columns, table) = (selection.columns(), quoted_table(&request.table));
            let sql = format!("SELECT {columns} FROM {table} WHERE {}", selection.condition);
            let mut fence = mysql.log_end()?;
            // The first part is one row, so that the view is marked, and any lock gone, at once.
            let mut part_size = [1].into_iter();
            let max_bytes = || part_size.next().unwrap_or(request.max_bytes);
            mysql.select(&sql, max_bytes, |rows, is_last| {
                if let Some(mut second) = second.take() {
                    fence = second.log_end()?;
                    second.execute("UNLOCK TABLES")?;
                }
                let (described, shown, may_show) =
                    (described.clone(), shown.clone(), may_show.clone());
                // Reading the rest only to drop it could take hours.
                if is_ended.load(Relaxed) && !is_last
                    || !each(Scanned { described, shown, may_show, fence, rows, is_last })
                {
                    return Err(SourceError::Unavailable("the scan was given up".into()));
                }
                is_whole = is_last;
                Ok(true)
            })
        });
        // The connection may have been ended after its last row, which loses nothing.
        if is_whole { Ok(()) } else { outcome }
    }
}

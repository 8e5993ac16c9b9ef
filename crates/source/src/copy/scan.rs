use std::sync::Arc;
use std::time::Duration;

use rowcast_decoder::GtidSet;

use super::select::{condition, select_list};
use super::{Request, Rows};
use crate::client::quoted_table;
use crate::{Described, LogPosition, Mysql, SourceError};

/// A part of a table that is read by one statement, and so in one view.
pub struct Scanned {
    pub described: Arc<Described>,
    /// The view shows every one of these transactions.
    pub shown: Arc<GtidSet>,
    /// It shows nothing from after this. Of a change that lies before this and is not in `shown`,
    /// nothing is known; under a lock there is no such change.
    pub fence: LogPosition,
    pub rows: Rows,
    pub is_last: bool,
}

impl Mysql {
    /// Reads a whole table and gives it to `each` in parts, until that returns false. `second` is
    /// another connection, which marks the view's place in the binlog while this one is reading.
    /// With `lock`, the longest wait for one, it holds the table's writers off until the view is open.
    ///
    /// After an error, or a false from `each`, drop both connections.
    pub fn scan(
        &mut self,
        second: &mut Self,
        request: &Request,
        lock: Option<Duration>,
        mut each: impl FnMut(Scanned) -> bool,
    ) -> Result<(), SourceError> {
        let table = quoted_table(&request.table);
        self.await_visible(request)?;
        second.await_visible(request)?;
        if let Some(wait) = lock {
            // While the lock is awaited the table's writers queue behind it, so give up soon.
            let seconds = wait.as_millis().div_ceil(1000);
            // Should we freeze or lose the network while we hold it, the server takes it back.
            second.execute(&format!(
                "SET SESSION lock_wait_timeout = {seconds}, wait_timeout = {}",
                seconds + 3
            ))?;
            second.execute(&format!("FLUSH TABLES {table} WITH READ LOCK"))?;
        }
        self.execute("START TRANSACTION READ ONLY")?;
        let described = Arc::new(self.describe(&request.table)?);
        let filter = condition(request.filter.as_deref())?;
        let sql =
            format!("SELECT {} FROM {table} WHERE {filter}", select_list(&described, request));
        let shown = Arc::new(second.state()?.executed);
        let mut marked = None;
        // The first part is one row, so that the view is marked, and the lock gone, at once.
        let mut part_size = [1].into_iter();
        self.select(
            &sql,
            || part_size.next().unwrap_or(request.max_bytes),
            |rows, is_last| {
                let fence = match marked {
                    Some(fence) => fence,
                    None => {
                        let fence = *marked.insert(second.log_end()?);
                        second.execute("UNLOCK TABLES")?;
                        fence
                    }
                };
                let part = Scanned {
                    described: described.clone(),
                    shown: shown.clone(),
                    fence,
                    rows,
                    is_last,
                };
                // Reading the rest only to drop it could take hours.
                each(part)
                    .then_some(true)
                    .ok_or_else(|| SourceError::Unavailable("the scan was given up".into()))
            },
        )?;
        self.execute("COMMIT")
    }
}

//! Reads a whole table with one `SELECT`, for tables that cannot be read in chunks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rowcast_engine::mysql::{ReadRequest, ScanPart, SourceError, ViewOpening, quoted_table};

use super::selection::Selection;
use crate::client::Mysql;

impl Mysql {
    /// Reads a whole table and gives it to `each` in parts, until `each` returns false.
    pub fn scan(
        mut self,
        request: &ReadRequest,
        opening: ViewOpening,
        mut each: impl FnMut(ScanPart) -> bool,
    ) -> Result<(), SourceError> {
        let options = &self.read_options.clone();
        // If this process freezes after the last row was sent, the server ends the transaction.
        self.execute("SET SESSION wait_timeout = 3600")?;
        self.connect_watcher(request)?;
        self.await_visible(request)?;
        // Only InnoDB can open a view before the `SELECT`. With another engine, a second connection
        // reads the high watermark once the first row has come.
        let is_innodb = self.engine_of_base_table(&request.table)?.as_deref() == Some("InnoDB");
        let (shown, may_show, mut second) = if is_innodb {
            let view = self.open_view(request, options, opening)?;
            (view.shown, Some(Arc::new(view.may_show)), None)
        } else {
            let lock_holder = self.lock_table(request, options, opening);
            let second =
                lock_holder.map_or_else(|| Self::connect_for(self.endpoint(), request), Ok)?;
            self.execute("START TRANSACTION READ ONLY")?;
            // Another engine shows a change before it is logged, and under a lock nothing is in between.
            (self.state()?.visible(), None, Some(second))
        };
        let (shown, mut is_whole) = (Arc::new(shown), false);
        let outcome = self.watched(request, options, |mysql, is_ended| {
            mysql.take_metadata_lock(request, options, ["", ""])?;
            let description = Arc::new(mysql.describe(&request.table)?);
            let selection = Selection::new(&description, request)?;
            mysql.evaluate_as_application(&selection, true)?;
            let (columns, table) = (selection.columns(), quoted_table(&request.table));
            let sql = format!("SELECT {columns} FROM {table} WHERE {}", selection.condition);
            let mut high_watermark = mysql.log_end()?;
            // The first part is one row, so that the high watermark is read, and any table lock
            // is released, as early as possible.
            mysql.select(&sql, 1, |rows, is_last| {
                if let Some(mut second) = second.take() {
                    high_watermark = second.log_end()?;
                    second.execute("UNLOCK TABLES")?;
                }
                let part = ScanPart {
                    description: description.clone(),
                    shown: shown.clone(),
                    may_show: may_show.clone(),
                    high_watermark,
                    rows,
                    is_last,
                };
                // Give up with an error: reading the rest only to drop it could take hours.
                if is_ended.load(Relaxed) && !is_last || !each(part) {
                    return Err(SourceError::Unavailable("the scan was given up".into()));
                }
                is_whole = is_last;
                Ok(Some(request.chunk_bytes.min(request.max_bytes)))
            })
        });
        // The connection may have been ended after its last row, which loses nothing.
        if is_whole { Ok(()) } else { outcome }
    }
}

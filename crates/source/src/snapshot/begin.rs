//! Begins the transaction of a range's read, in as few round trips as it can.

use std::sync::Arc;
use std::time::Duration;

use rowcast_engine::mysql::{ReadRequest, SourceError, TableDescription};

use crate::catalogue::kept_description::{show_create, statement_in};
use crate::client::{Mysql, field};

impl Mysql {
    /// Runs `begin` once the request's transactions are visible, takes the table's metadata lock,
    /// and describes the table. The lock keeps DDL from coming between the definition and the rows.
    pub(super) fn begin_read(
        &mut self,
        request: &ReadRequest,
        begin: &str,
    ) -> Result<Arc<TableDescription>, SourceError> {
        let (name, options) = (&request.table, self.read_options.clone());
        // Mostly the transactions are visible and the table is as it was, and one command shows both.
        if self.has_described(name) {
            let before = format!(
                "SELECT {} AS uuid; {}; {begin};",
                self.dialect().identity(),
                self.visibility_queries(&request.visible)
            );
            let rows = self.take_metadata_lock(request, &options, [&before, &show_create(name)])?;
            let [identity, visibility @ .., created] = rows.as_slice() else {
                return Err(SourceError::unexpected_reply());
            };
            if field(identity, "uuid") == request.server_uuid
                && self.is_all_visible(&request.visible, visibility)?
            {
                return self.describe_locked(name, statement_in(created));
            }
            self.execute(&format!(
                "COMMIT; SET SESSION {}",
                self.dialect().time_limit(Duration::ZERO)
            ))?;
        }
        self.await_visible(request)?;
        self.engine_of_base_table(name)?;
        self.take_metadata_lock(request, &options, [&format!("{begin};"), ""])?;
        let statement = self.create_statement(name)?;
        self.describe_locked(name, statement)
    }
}

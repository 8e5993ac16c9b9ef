//! The settings of a connection for queries. They override whatever the server's defaults and its
//! `init_connect` have made of the session, except for what a virtual column's value depends on.

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Value};

use crate::SourceError;

/// Values arrive in their column's own charset. Each statement gets a view of its own, and no
/// server default refuses a statement, cuts a result short or changes what a condition means.
const SETTINGS: &str = "character_set_client = utf8mb4, character_set_connection = utf8mb4, \
    character_set_results = NULL, autocommit = 1, completion_type = 'NO_CHAIN', \
    sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0, \
    sql_auto_is_null = 0, sql_buffer_result = 0, sql_quote_show_create = 1, lock_wait_timeout = 30 \
    /*!80000 , transaction_isolation = 'READ-COMMITTED', range_optimizer_max_mem_size = 67108864 */ \
    /*!80016 , use_secondary_engine = OFF */ \
    /*!80030 , show_gipk_in_create_table_and_information_schema = ON */";

/// A connection may idle, and a scan may stall, for as long as Kafka is slow.
pub(crate) const LONG_TIMEOUTS: &str =
    "wait_timeout = 28800, net_write_timeout = 3600 /*!80000 , max_execution_time = 0 */";

/// These change how our statements are parsed, or what an ordinary column's value is.
const UNUSABLE_MODES: [&str; 4] =
    ["ANSI", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "PAD_CHAR_TO_FULL_LENGTH"];

/// What a new session starts with, and so what the application most likely has.
pub(crate) struct Defaults {
    time_zone: String,
    sql_mode: String,
}

/// Returns the connection's id, which a proxy may not give in its greeting.
pub(crate) async fn set_up(connection: &mut Conn) -> Result<(u64, Defaults), SourceError> {
    // `init_connect` may have begun a transaction, which would keep its view and its locks.
    connection.query_drop(format!("SET SESSION {SETTINGS}, {LONG_TIMEOUTS}; COMMIT")).await?;
    let found = connection.query_first("SELECT CONNECTION_ID(), @@time_zone, @@sql_mode").await?;
    let found = found.and_then(|row| mysql_async::from_row_opt(row).ok());
    let (id, time_zone, sql_mode) = found.ok_or_else(SourceError::unexpected_reply)?;
    let defaults = Defaults { time_zone, sql_mode };
    connection.query_drop(format!("SET SESSION {}", defaults.usual())).await?;
    Ok((id, defaults))
}

impl Defaults {
    /// Times are in UTC, as the binlog has them, and a condition may hold any date that a table can.
    pub fn usual(&self) -> String {
        // The server builds this mode into a virtual column's expression when it opens the table.
        let kept = self.modes().filter(|&mode| mode == "NO_UNSIGNED_SUBTRACTION");
        let modes = Vec::from_iter(kept.chain(["ALLOW_INVALID_DATES"]));
        format!("time_zone = '+00:00', sql_mode = '{}'", modes.join(","))
    }

    pub fn applications_zone(&self) -> String {
        format!("time_zone = {}", Value::from(&self.time_zone).as_sql(false))
    }

    pub fn applications_mode(&self) -> String {
        let modes = Vec::from_iter(self.modes().filter(|mode| !UNUSABLE_MODES.contains(mode)));
        format!("sql_mode = {}", Value::from(modes.join(",")).as_sql(false))
    }

    fn modes(&self) -> impl Iterator<Item = &str> {
        self.sql_mode.split(',')
    }
}

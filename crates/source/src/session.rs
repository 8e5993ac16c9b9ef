//! The session variables of a connection for queries. They override the server's defaults and its
//! `init_connect`, except for the settings that a virtual column's value depends on.

use std::time::Duration;

use mysql_common::row::convert::from_row_opt;
use mysql_common::value::Value;

use crate::dialect::Dialect;
use crate::error::WireError;
use crate::protocol::connection::Connection;

/// Values arrive in their column's own charset, and no server default refuses a statement, cuts a result
/// short or changes what a condition means.
const SETTINGS: &str = "character_set_client = utf8mb4, character_set_connection = utf8mb4, \
    character_set_results = NULL, autocommit = 1, completion_type = 'NO_CHAIN', \
    sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0, \
    sql_auto_is_null = 0, sql_buffer_result = 0, sql_quote_show_create = 1, lock_wait_timeout = 30";

/// Each statement gets a fresh read view.
const ISOLATION: &str = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED";

/// A connection may idle, and a scan may stall, for as long as Kafka is slow.
pub(crate) fn long_timeouts(dialect: Dialect) -> String {
    format!(
        "wait_timeout = 28800, net_write_timeout = 3600, {}",
        dialect.time_limit(Duration::ZERO)
    )
}

/// These SQL modes change how our statements are parsed, or what an ordinary column's value is.
const UNUSABLE_MODES: [&str; 10] = [
    "ANSI",
    "ANSI_QUOTES",
    "DB2",
    "EMPTY_STRING_IS_NULL",
    "MAXDB",
    "MSSQL",
    "NO_BACKSLASH_ESCAPES",
    "ORACLE",
    "PAD_CHAR_TO_FULL_LENGTH",
    "POSTGRESQL",
];

/// The settings that a new session starts with, which the application's sessions most likely have.
pub(crate) struct SessionDefaults {
    time_zone: String,
    sql_mode: String,
}

/// Sets a new session up, and returns its defaults. The connection's id is queried, because a proxy
/// may give another id in its greeting.
pub(crate) fn set_up(connection: &mut Connection) -> Result<SessionDefaults, WireError> {
    let (limit, dialect) = (connection.endpoint.connect_timeout, connection.dialect);
    // An older server may lack some variable. It must still come to the check that names its version.
    let own = format!(", {}, {}", dialect.session_settings(), long_timeouts(dialect));
    let own = if dialect.is_supported() { &own } else { "" };
    // `init_connect` may have begun a transaction, which would keep its view and its locks.
    let sql = format!(
        "SET SESSION {SETTINGS}{own}; COMMIT; {ISOLATION}; SELECT CONNECTION_ID(), @@time_zone, @@sql_mode"
    );
    let found =
        connection.query(&sql, limit)?.concat().pop().and_then(|row| from_row_opt(row).ok());
    let (id, time_zone, sql_mode) = found.ok_or_else(WireError::unexpected_reply)?;
    let defaults = SessionDefaults { time_zone, sql_mode };
    connection.query(&format!("SET SESSION {}", defaults.own_settings()), limit)?;
    connection.id = Some(id);
    Ok(defaults)
}

impl SessionDefaults {
    /// The assignments that our sessions normally run under. Times are in UTC, as in the binlog,
    /// and a condition may hold any date that a table can.
    pub fn own_settings(&self) -> String {
        // The server builds this mode into a virtual column's expression when it opens the table.
        let kept = self.modes().filter(|&mode| mode == "NO_UNSIGNED_SUBTRACTION");
        let modes = Vec::from_iter(kept.chain(["ALLOW_INVALID_DATES"]));
        format!("time_zone = '+00:00', sql_mode = '{}'", modes.join(","))
    }

    /// The assignment that gives a session the application's time zone.
    pub fn application_time_zone(&self) -> String {
        format!("time_zone = {}", Value::from(&self.time_zone).as_sql(false))
    }

    /// The assignment that gives a session the application's SQL modes, as far as we can use them.
    pub fn application_sql_mode(&self) -> String {
        let modes = Vec::from_iter(self.modes().filter(|mode| !UNUSABLE_MODES.contains(mode)));
        format!("sql_mode = {}", Value::from(modes.join(",")).as_sql(false))
    }

    fn modes(&self) -> impl Iterator<Item = &str> {
        self.sql_mode.split(',')
    }
}

//! What differs between the SQL of MySQL 8 and later, MySQL 5.7 and MariaDB.

use std::time::Duration;

use rowcast_casting::sql::unquoted_text;
use rowcast_decoder::Flavor;
use rowcast_engine::mysql::ServerKind;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect(pub ServerKind);

impl Dialect {
    /// `version` is the text in the server's greeting.
    pub fn of_version(version: &str) -> Self {
        // MariaDB 10 puts this before its own version.
        let mut numbers =
            version.trim_start_matches("5.5.5-").split(|it: char| !it.is_ascii_digit());
        let mut number = || numbers.next().and_then(|digits| digits.parse().ok()).unwrap_or(0);
        let numbers = (number(), number(), number());
        let flavor = match numbers {
            _ if version.contains("MariaDB") => Flavor::MariaDb,
            (..8, ..) => Flavor::Mysql57,
            _ => Flavor::Mysql,
        };
        Self(ServerKind { flavor, version: numbers })
    }

    pub fn flavor(self) -> Flavor {
        self.0.flavor
    }

    pub fn is_mariadb(self) -> bool {
        self.flavor() == Flavor::MariaDb
    }

    fn is_mysql_from(self, version: (u16, u16, u16)) -> bool {
        !self.is_mariadb() && self.0.version >= version
    }

    /// Whether rowcast reads this release. MariaDB 10.5 is the first that logs XA transactions whole.
    pub fn is_supported(self) -> bool {
        match self.flavor() {
            Flavor::MariaDb => self.0.version >= (10, 5, 2),
            Flavor::Mysql57 => self.0.version >= (5, 7, 9),
            _ => self.0.version >= (8, 0, 1),
        }
    }

    /// The assignments that a session needs on this server alone. No idle
    /// transaction is ended, a long list of keys is read by ranges, and a table's statistics come from its
    /// engine, which spares the server storing them.
    pub fn session_settings(self) -> &'static str {
        match self.flavor() {
            Flavor::MariaDb => {
                "in_predicate_conversion_threshold = 0, idle_transaction_timeout = 0, \
                 idle_readonly_transaction_timeout = 0"
            }
            _ => {
                "range_optimizer_max_mem_size = 67108864 /*!80003 , information_schema_stats_expiry = 0 */ \
                 /*!80016 , use_secondary_engine = OFF */ \
                 /*!80030 , show_gipk_in_create_table_and_information_schema = ON */"
            }
        }
    }

    /// The assignment after which each `SELECT` fails at `limit`. Zero is no limit.
    pub fn time_limit(self, limit: Duration) -> String {
        let millis = limit.as_nanos().div_ceil(1_000_000).min(u32::MAX.into());
        match self.is_mariadb() {
            true => format!("max_statement_time = {}.{:03}", millis / 1000, millis % 1000),
            false => format!("max_execution_time = {millis}"),
        }
    }

    /// A `SELECT` with its own time limit. `rest` is what follows that word.
    pub fn select_within(self, limit: Duration, rest: &str) -> String {
        match self.is_mariadb() {
            true => format!("SET STATEMENT {} FOR SELECT {rest}", self.time_limit(limit)),
            false => format!("SELECT /*+ MAX_EXECUTION_TIME({}) */ {rest}", limit.as_millis()),
        }
    }

    /// The expression that tells this server from every other.
    pub fn identity(self) -> &'static str {
        match self.is_mariadb() {
            true => "CONCAT(@@GLOBAL.server_id, '@', @@hostname, ':', @@port)",
            false => "@@server_uuid",
        }
    }

    /// One of MySQL's global variables of GTIDs. On MariaDB it is empty.
    pub fn gtid_variable(self, name: &str) -> String {
        if self.is_mariadb() { "''".into() } else { format!("@@GLOBAL.{name}") }
    }

    pub fn show_log_status(self) -> &'static str {
        if self.is_mysql_from((8, 2, 0)) { "SHOW BINARY LOG STATUS" } else { "SHOW MASTER STATUS" }
    }

    pub fn show_replica_status(self) -> &'static str {
        match self.is_mariadb() {
            true => "SHOW ALL SLAVES STATUS",
            false if self.is_mysql_from((8, 0, 22)) => "SHOW REPLICA STATUS",
            false => "SHOW SLAVE STATUS",
        }
    }

    /// A statement that takes the grant `REPLICATION SLAVE`. MariaDB has none.
    pub fn show_replicas(self) -> Option<&'static str> {
        let is_new = self.is_mysql_from((8, 0, 22));
        (!self.is_mariadb()).then_some(if is_new { "SHOW REPLICAS" } else { "SHOW SLAVE HOSTS" })
    }

    /// What to run so that global variables go through these values, and keep the last.
    pub fn set_for_good(self, values: &[(&str, &str)]) -> String {
        let (scope, note) = match self.flavor() {
            Flavor::Mysql => ("PERSIST", ""),
            _ => ("GLOBAL", " -- and set it in the server's option file too"),
        };
        let statements =
            values.iter().map(|(name, value)| format!("SET {scope} {name} = {value};"));
        Vec::from_iter(statements).join(" ") + note
    }

    /// The same for a variable that changes only at a start.
    pub fn set_at_start(self, name: &str, value: &str) -> String {
        match self.flavor() {
            Flavor::Mysql => {
                format!("SET PERSIST_ONLY {name} = {value}; -- and restart the server")
            }
            _ => format!("put {name}={value} in the server's option file, and restart the server"),
        }
    }

    pub fn how_to_turn_binlog_on(self) -> &'static str {
        match self.flavor() {
            Flavor::Mysql => "start the server without --skip-log-bin",
            _ => {
                "put log_bin=binlog, binlog_format=ROW and a server_id in the server's option file, and restart the server"
            }
        }
    }

    /// What a dump's session must set, after the settings that every server takes. MariaDB otherwise
    /// sends other events in the place of its own.
    pub fn dump_settings(self) -> &'static str {
        if self.is_mariadb() { ", @mariadb_slave_capability = 4" } else { "" }
    }

    /// The flags of `COM_BINLOG_DUMP`. MariaDB must be asked for the SQL beside the rows, since only the
    /// sizes of all events give their places.
    pub fn dump_flags(self) -> u16 {
        const SEND_ANNOTATE_ROWS: u16 = 2;
        if self.is_mariadb() { SEND_ANNOTATE_ROWS } else { 0 }
    }

    /// Whether an account with only `SELECT` sees the actions of foreign keys in `information_schema`.
    pub fn lists_foreign_key_actions(self) -> bool {
        !self.is_mariadb()
    }

    /// What ends the argument of `WEIGHT_STRING` so that it weighs only letters, where the server can.
    pub fn first_level_only(self) -> &'static str {
        if self.is_mariadb() { " LEVEL 1" } else { "" }
    }

    /// A column's default in the form in which MySQL 8 lists a constant. `None` for NULL. MariaDB lists
    /// SQL, and both it and MySQL 5.7 list the bytes of a binary string as they are.
    pub fn column_default(self, listed: Vec<u8>, is_binary: bool) -> Option<ListedDefault> {
        let constant = match self.flavor() {
            Flavor::MariaDb if listed == b"NULL" => return None,
            Flavor::MariaDb => {
                String::from_utf8(listed).ok().filter(|_| !is_binary).and_then(|sql| {
                    let is_number = sql.parse::<f64>().is_ok() || sql.starts_with("b'");
                    if is_number { Some(sql) } else { unquoted_text(&sql) }
                })
            }
            Flavor::Mysql57 if is_binary => Some(format!("0x{}", hex::encode(listed))),
            _ => String::from_utf8(listed).ok(),
        };
        Some(ListedDefault { constant })
    }
}

/// A default other than NULL.
pub(crate) struct ListedDefault {
    /// `None` if it is an expression, or cannot be read.
    pub constant: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_greeting_tells_the_kind_of_server() {
        for (version, flavor, is_supported) in [
            ("8.4.2", Flavor::Mysql, true),
            ("5.7.20-log", Flavor::Mysql57, true),
            ("5.6.51", Flavor::Mysql57, false),
            ("5.5.5-10.11.18-MariaDB-0+deb12u1-log", Flavor::MariaDb, true),
            ("11.8.9-MariaDB", Flavor::MariaDb, true),
            ("5.5.5-10.4.34-MariaDB", Flavor::MariaDb, false),
        ] {
            let dialect = Dialect::of_version(version);
            assert_eq!(
                (dialect.flavor(), dialect.is_supported()),
                (flavor, is_supported),
                "{version}"
            );
        }
    }

    #[test]
    fn mariadbs_defaults_are_read_as_sql() {
        let read = |sql: &str| {
            Dialect::of_version("11.8.9-MariaDB")
                .column_default(sql.into(), false)
                .map(|it| it.constant)
        };
        assert_eq!(read("NULL"), None);
        assert_eq!(read("'NULL'"), Some(Some("NULL".into())));
        assert_eq!(read("'a''b'"), Some(Some("a'b".into())));
        assert_eq!(read("-1.50"), Some(Some("-1.50".into())));
        assert_eq!(read("current_timestamp()"), Some(None));
        assert_eq!(read("'a' + 'b'"), Some(None));
    }
}

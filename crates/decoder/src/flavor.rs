//! The kinds of server, and what differs between their binlogs.

/// MariaDB numbers its own events from here on.
const FIRST_MARIADB_EVENT: usize = 160;

/// The kind of server that wrote a binlog.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flavor {
    /// MySQL 8.0 or later.
    #[default]
    Mysql,
    /// MySQL 5.7.
    Mysql57,
    /// MariaDB.
    MariaDb,
}

impl Flavor {
    /// The writer of a format description. MariaDB can be told to give any version, so it is known by
    /// the number of event types that it describes.
    pub(crate) fn of_format(server_version: &[u8], event_types: usize) -> Self {
        match server_version {
            _ if event_types >= FIRST_MARIADB_EVENT => Self::MariaDb,
            [b'5', b'.', ..] => Self::Mysql57,
            _ => Self::Mysql,
        }
    }

    /// Whether a transaction's rows can be followed by a `ROLLBACK` or a `ROLLBACK TO` that undoes them.
    #[inline]
    pub fn logs_undone_rows(self) -> bool {
        self != Self::Mysql
    }

    /// Whether a transaction is logged with the microsecond of its commit.
    pub fn logs_commit_micros(self) -> bool {
        self == Self::Mysql
    }

    /// Whether every table map gives all that is needed to cast values: the sign of each integer, the
    /// charset of each string, and a wire type of its own for each type.
    #[inline]
    pub fn logs_whole_types(self) -> bool {
        self == Self::Mysql
    }

    /// Whether the images of an update or a delete may lack the generated columns, even under
    /// `binlog_row_image=FULL`. Those of MariaDB 11.8.9 do, and those of 10.11 do not.
    pub fn may_omit_generated_columns(self) -> bool {
        self == Self::MariaDb
    }

    /// Whether a table map counts the spatial columns among those that have a collation.
    pub fn collates_geometry(self) -> bool {
        self == Self::MariaDb
    }
}

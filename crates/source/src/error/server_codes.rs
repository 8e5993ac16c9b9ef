//! Sorts MySQL's error codes by what can be done about each.
//!
//! The server's own message is kept only for the codes that are known to quote no value and no
//! statement.

use rowcast_engine::mysql::SourceError;

use super::WireError;

impl WireError {
    /// The error that an error packet with this code and message stands for.
    pub fn from_code(code: u16, message: &str) -> Self {
        let error = match code {
            1184 => Self::network(
                "the server ended the login with error 1184, as it does when init_connect fails",
            ),
            1042 | 1043 | 1152..=1161 => {
                Self::network(format!("the connection broke down with error {code}"))
            }
            // The client's own codes come from a proxy such as MySQL Router. ProxySQL has the
            // 9000s.
            2000..=2999 | 9000..=9999 => {
                Self::network(format!("a proxy could not reach the server, and gave error {code}"))
            }
            _ => Self::server(server_error(code, message)),
        };
        Self { code: Some(code), ..error }
    }
}

fn server_error(code: u16, message: &str) -> SourceError {
    let quoted = || format!("{message} (error {code})");
    let explained = |cause: &str, fix: &str| format!("{cause} (error {code}). Fix: {fix}");
    match code {
        // Every failure of a binlog dump has this code, and only the message says which it is. So
        // the message is read, here and nowhere else.
        1236 if message.contains("purged") || message.contains("find first log file") => {
            SourceError::Purged
        }
        1236 if message.contains("same server_uuid/server_id") => SourceError::Evicted,
        // MariaDB has a code of its own for this.
        4052 if message.contains("same server_uuid/server_id") => SourceError::Evicted,
        1236 if ["more GTIDs", "> file size", "impossible position"]
            .iter()
            .any(|it| message.contains(it)) =>
        {
            SourceError::Ahead
        }
        1236 if message.contains("anonymous transaction") || message.contains("GTID_MODE") => {
            SourceError::GtidMode { is_anonymous: message.contains("anonymous transaction") }
        }
        // Aurora turns its binlog off for a moment while it promotes a replica.
        1236 if message.contains("not open") => SourceError::Unavailable(quoted()),
        1236 => SourceError::Unreadable,
        1044 | 1045 | 1130 | 1142 | 1143 | 1227 | 1251 | 1370 | 1524 | 1698 | 1820 | 1862
        | 3118 | 3159 => SourceError::Denied(quoted()),
        1049 | 1146 => SourceError::NoSuchTable(quoted()),
        // Too many connections, shutdown, lock time-outs, a killed query, a table that was
        // rebuilt under the view, offline mode, an execution time-out, an idle time-out.
        1040 | 1053 | 1129 | 1203 | 1205 | 1213 | 1226 | 1317 | 1412 | 1969 | 3024 | 3032
        | 4031 => SourceError::Unavailable(quoted()),
        1461 => SourceError::Unavailable(explained(
            "the server is out of prepared statements",
            "raise max_prepared_stmt_count, or close the clients that hold them",
        )),
        23 | 24 | 1021 | 1037 | 1038 | 1041 | 1114 | 1135 | 1206 | 1637 | 3170 | 4081 | 4082 => {
            SourceError::Unavailable(explained(
                "the server is out of memory, disk space, files or threads",
                "see its error log",
            ))
        }
        1047
        | 1077..=1080
        | 1243
        | 1615
        | 1684
        | 1689
        | 1927
        | 3058
        | 3168
        | 3169
        | 3796..=3798 => SourceError::Unavailable(format!(
            "the server broke the statement off, or is not ready for it (error {code})"
        )),
        1054 | 1290 | 1305 | 1792 | 1836 => SourceError::Rejected(quoted()),
        1064 => SourceError::Rejected("syntax error (error 1064)".into()),
        1812 | 1814 => SourceError::Rejected(explained(
            "the table's tablespace is discarded or missing",
            "run ALTER TABLE ... IMPORT TABLESPACE, or drop or exclude the table",
        )),
        126 | 127 | 134 | 144 | 145 | 1016 | 1017 | 1024 | 1030 | 1033 | 1034 | 1035 | 1168
        | 1194 | 1195 | 1712 | 1877 => SourceError::Rejected(explained(
            "the table's files are damaged or cannot be read",
            "see the server's error log and CHECK TABLE, and then repair, restore or exclude the table",
        )),
        1286 | 1429 | 1430 | 3185 => SourceError::Rejected(explained(
            "the table's storage engine, remote server or encryption key is not available",
            "see the server's error log, or exclude the table",
        )),
        _ => SourceError::Rejected(explained(
            "its reason is withheld, since it may quote a value",
            &format!("`perror {code}` and MySQL's error reference explain it"),
        )),
    }
}

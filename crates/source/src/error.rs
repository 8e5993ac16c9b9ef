use rowcast_decoder::DecodeError;

use crate::{Endpoint, SslMode};

/// A failure to read from MySQL. The server's own words are kept only for errors known to quote
/// no value and no statement.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    /// It may pass: the network, a restart, a time-out.
    #[error("MySQL: {0}")]
    Unavailable(String),
    /// The account, its grants or the connection's security were refused.
    #[error("MySQL: {0}")]
    Denied(String),
    #[error("MySQL: {0}")]
    NoSuchTable(String),
    /// A statement failed in a way that it would fail again.
    #[error("MySQL refused a statement: {0}")]
    Rejected(String),
    #[error("MySQL's address now leads to another server than the one whose binlog is read")]
    Moved,
    #[error("the server has purged binlogs that hold transactions after the checkpoint")]
    Purged,
    #[error("another replica connected to MySQL with the same server id")]
    Evicted,
    #[error("the checkpoint holds transactions that this server never executed")]
    Ahead,
    #[error("the binlog holds a transaction with no GTID")]
    Anonymous,
    #[error("the server cannot read its own binlog; its error log says why")]
    Unreadable,
    #[error(transparent)]
    Event(DecodeError),
}

impl SourceError {
    pub(crate) fn from_server(code: u16, message: &str) -> Self {
        let quoted = || format!("{message} (error {code})");
        let explained = |cause: &str, fix: &str| format!("{cause} (error {code}). Fix: {fix}");
        match code {
            // Every failure of a dump has this code, and they differ only in their text.
            1236 if message.contains("purged") => Self::Purged,
            1236 if message.contains("same server_uuid/server_id") => Self::Evicted,
            1236 if message.contains("more GTIDs") => Self::Ahead,
            1236 if message.contains("anonymous transaction") => Self::Anonymous,
            // Aurora turns its binlog off for a moment while it promotes a replica.
            1236 if message.contains("not open") => Self::Unavailable(quoted()),
            1236 => Self::Unreadable,
            1044 | 1045 | 1130 | 1142 | 1143 | 1227 | 1251 | 1370 | 1524 | 1820 | 1862 | 3118
            | 3159 => Self::Denied(quoted()),
            1049 | 1146 => Self::NoSuchTable(quoted()),
            // Too many connections, shutdown, lock time-outs, a killed query, a table that was
            // rebuilt under the view, offline mode, an execution time-out, an idle time-out.
            1040 | 1053 | 1129 | 1203 | 1205 | 1213 | 1226 | 1317 | 1412 | 3024 | 3032 | 4031 => {
                Self::Unavailable(quoted())
            }
            1461 => Self::Unavailable(explained(
                "the server is out of prepared statements",
                "raise max_prepared_stmt_count, or close the clients that hold them",
            )),
            23 | 24 | 1021 | 1037 | 1038 | 1041 | 1114 | 1135 | 1206 | 1637 | 3170 | 4081
            | 4082 => Self::Unavailable(explained(
                "the server is out of memory, disk space, files or threads",
                "see its error log",
            )),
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
            | 3796..=3798 => Self::Unavailable(format!(
                "the server broke the statement off, or is not ready for it (error {code})"
            )),
            1184 => Self::Unavailable(
                "the server ended the login with error 1184, as it does when init_connect fails"
                    .into(),
            ),
            1042 | 1043 | 1152..=1161 => {
                Self::Unavailable(format!("the connection broke down with error {code}"))
            }
            // The client's own codes come from a proxy such as MySQL Router. ProxySQL has the 9000s.
            2000..=2999 | 9000..=9999 => Self::Unavailable(format!(
                "a proxy could not reach the server, and gave error {code}"
            )),
            1054 | 1290 | 1305 | 1792 | 1836 => Self::Rejected(quoted()),
            1064 => Self::Rejected("syntax error (error 1064)".into()),
            1812 | 1814 => Self::Rejected(explained(
                "the table's tablespace is discarded or missing",
                "run ALTER TABLE ... IMPORT TABLESPACE, or drop or exclude the table",
            )),
            126 | 127 | 134 | 144 | 145 | 1016 | 1017 | 1024 | 1030 | 1033 | 1034 | 1035 | 1168
            | 1194 | 1195 | 1712 | 1877 => Self::Rejected(explained(
                "the table's files are damaged or cannot be read",
                "see the server's error log and CHECK TABLE, and then repair, restore or exclude the table",
            )),
            1286 | 1429 | 1430 | 3185 => Self::Rejected(explained(
                "the table's storage engine, remote server or encryption key is not available",
                "see the server's error log, or exclude the table",
            )),
            _ => Self::Rejected(explained(
                "its reason is withheld, since it may quote a value",
                &format!("`perror {code}` and MySQL's error reference explain it"),
            )),
        }
    }

    /// Whether the server said it, rather than the network or a clock.
    pub(crate) fn is_from_server(&self) -> bool {
        !matches!(self, Self::Unavailable(cause) if !cause.contains("(error "))
    }

    pub(crate) fn unexpected_reply() -> Self {
        Self::Unavailable("the reply does not follow the MySQL protocol".into())
    }

    pub(crate) fn tls(cause: impl std::fmt::Display) -> Self {
        let cause = cause.to_string();
        if is_tls_refusal(&cause) {
            Self::Denied(format!(
                "TLS failed; check database.ssl.mode and the certificates: {cause}"
            ))
        } else {
            Self::Unavailable(format!("TLS failed: {cause}"))
        }
    }

    /// Under TLS 1.3 a server judges our certificate after the handshake, and its hanging up can
    /// overtake the alert that says why. A restart looks the same, so the failure may still pass.
    pub(crate) fn during_login(self, endpoint: &Endpoint) -> Self {
        const HUNG_UP: [&str; 3] = ["Broken pipe", "Connection reset", "connection closed"];
        let shows_certificate =
            endpoint.ssl_identity.is_some() && endpoint.ssl_mode != SslMode::Disabled;
        match self {
            Self::Unavailable(cause)
                if shows_certificate && HUNG_UP.iter().any(|words| cause.contains(words)) =>
            {
                Self::Unavailable(format!(
                    "{cause} during the login, as when the server does not trust the certificate \
                     in database.ssl.keystore or database.ssl.cert"
                ))
            }
            other => other,
        }
    }

    pub(crate) fn no_tls() -> Self {
        Self::Denied("the server offers no TLS, which database.ssl.mode requires".into())
    }
}

impl From<std::io::Error> for SourceError {
    fn from(error: std::io::Error) -> Self {
        match error.to_string() {
            // Under TLS 1.3, a server's verdict on our certificate comes after the handshake.
            cause if is_tls_refusal(&cause) => Self::tls(cause),
            cause => Self::Unavailable(cause),
        }
    }
}

fn is_tls_refusal(cause: &str) -> bool {
    cause.contains("certificate") || cause.contains("unknown ca")
}

impl From<DecodeError> for SourceError {
    fn from(_: DecodeError) -> Self {
        Self::unexpected_reply()
    }
}

impl From<mysql_async::Error> for SourceError {
    fn from(error: mysql_async::Error) -> Self {
        use mysql_async::{DriverError, Error, IoError};
        match error {
            Error::Server(error) => Self::from_server(error.code, &error.message),
            Error::Io(IoError::Io(error)) => error.into(),
            Error::Io(IoError::Tls(error)) => Self::tls(error),
            Error::Driver(DriverError::NoClientSslFlagFromServer) => Self::no_tls(),
            Error::Driver(DriverError::UnknownAuthPlugin { name }) => unsupported_plugin(&name),
            Error::Driver(DriverError::ConnectionClosed) => {
                Self::Unavailable("connection closed".into())
            }
            // The driver's other errors can quote a row or a packet.
            _ => Self::unexpected_reply(),
        }
    }
}

pub(crate) fn unsupported_plugin(name: &str) -> SourceError {
    SourceError::Denied(format!(
        "the account is unknown or uses {name}; rowcast needs caching_sha2_password or mysql_native_password"
    ))
}

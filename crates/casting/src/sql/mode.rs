//! The settings of a session that matter when a statement is read.

use rowcast_decoder::Flavor;

use crate::Charset;

/// The session's settings that change what a statement means.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mode {
    pub flavor: Flavor,
    /// Whether the server refuses, rather than adjusts, a value that does not fit.
    pub strict: bool,
    pub ansi_quotes: bool,
    pub no_backslash_escapes: bool,
    pub real_as_float: bool,
    pub implicit_timestamp_defaults: bool,
    /// Whether the statement converted times by a zone whose clocks may ever have been put back.
    pub zone_may_repeat_hours: bool,
    pub literals: Literals,
    /// The default charset of a new database, if it is known.
    pub server_charset: Option<Charset>,
}

/// How far a statement's strings show what the server has stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Literals {
    /// The server may have changed any character above this one, on its way between two charsets.
    pub highest_exact: char,
    /// Whether the server may have written the statement itself, as it does for `SHOW CREATE TABLE`.
    pub are_printed: bool,
}

impl Default for Literals {
    fn default() -> Self {
        Self { highest_exact: char::MAX, are_printed: false }
    }
}

impl Literals {
    /// The strings of a logged statement, whose session had these charsets.
    pub(super) fn of(text: &str, client: Option<Charset>, connection: Option<Charset>) -> Self {
        let highest_exact = |charset: Option<Charset>| match charset.map(Charset::name) {
            Some("utf8mb4") => char::MAX,
            Some("utf8mb3") => '\u{ffff}',
            _ => '\u{7f}',
        };
        Self {
            highest_exact: highest_exact(client).min(highest_exact(connection)),
            // The server logs its own text for `CREATE TABLE ... SELECT`, and for a generated key.
            are_printed: ["CREATE TABLE ", "CREATE OR REPLACE TABLE "]
                .iter()
                .any(|it| text.starts_with(it))
                && text.contains(" (\n  "),
        }
    }
}

//! The settings of a session that matter when a statement is read.

/// The session's settings that change what a statement means.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mode {
    /// Whether the server refuses, rather than adjusts, a value that does not fit.
    pub strict: bool,
    pub ansi_quotes: bool,
    pub no_backslash_escapes: bool,
    pub real_as_float: bool,
    pub implicit_timestamp_defaults: bool,
    /// Whether the statement converted times by a zone whose clocks may ever have been put back.
    pub zone_may_repeat_hours: bool,
}

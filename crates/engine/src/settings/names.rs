//! The names of the settings that the engine's messages and its stored state mention.
//!
//! The settings are declared under these constants, so a message cannot name a setting that does
//! not exist.

pub const DATABASE_INCLUDE: &str = "database.include.list";
pub const DATABASE_EXCLUDE: &str = "database.exclude.list";
pub const TABLE_INCLUDE: &str = "table.include.list";
pub const TABLE_EXCLUDE: &str = "table.exclude.list";
pub const COLUMN_INCLUDE: &str = "column.include.list";
pub const COLUMN_EXCLUDE: &str = "column.exclude.list";
pub const INVALID_DATE_MODE: &str = "invalid.date.handling.mode";
pub const INVALID_DATE_COLUMNS: &str = "invalid.date.columns";
pub const INVALID_DATE_STRING_COLUMNS: &str = "invalid.date.string.columns";
pub const AS_BYTES: &str = "column.as.bytes";
pub const ACCEPT_COLUMN_CHANGES: &str = "schema.change.accept.columns";
pub const HIDING_RELEASE: &str = "hiding.release.list";
pub const HIDING_ALLOW_UNMATCHED: &str = "hiding.allow.unmatched";

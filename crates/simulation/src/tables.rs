//! The names that the simulated database uses, which the workload and the oracle both go by.

use crate::mysql::table::KeyKind;

/// A table's topic is this and the table's name.
pub const TOPIC_PREFIX: &str = "sim.shop.";
/// The connector may split only a transaction with at least this many changes.
pub const LARGE_TRANSACTION_CHANGES: usize = 12;
/// The settings do not capture this table.
const UNCAPTURED: &str = "scratch";
/// The name that a table passes through while two tables swap their names.
pub const SWAP: &str = "swap";
/// The copy that an online schema change fills, and the name that it moves the old table to.
pub const SHADOW: &str = "_table_gho";
pub const REPLACED: &str = "_table_del";
/// The filter that some signals ask for.
pub const EVEN_IDS: &str = "id % 2 = 0";

/// A name always has the same kind of key, since a new key would halt the connector.
const TABLES: [(&str, KeyKind); 7] = [
    ("orders", KeyKind::Primary),
    ("items", KeyKind::Primary),
    ("users", KeyKind::Primary),
    ("docs", KeyKind::Unpageable),
    ("events", KeyKind::None),
    ("audit", KeyKind::None),
    (UNCAPTURED, KeyKind::Primary),
];

pub fn all() -> impl Iterator<Item = &'static str> {
    TABLES.into_iter().map(|(name, _)| name)
}

pub fn captured() -> impl Iterator<Item = &'static str> {
    all().filter(|name| *name != UNCAPTURED)
}

pub fn is_captured(table: &str) -> bool {
    captured().any(|name| name == table)
}

pub fn key_of(table: &str) -> KeyKind {
    TABLES.into_iter().find(|(name, _)| *name == table).expect("it is a table's name").1
}

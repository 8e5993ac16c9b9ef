//! Compares the names of databases, tables and columns.

/// Whether two names differ at most in letter case.
pub fn is_alike(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

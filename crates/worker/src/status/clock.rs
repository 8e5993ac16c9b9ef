//! The wall clock, in the unit of MySQL's commit timestamps.

use std::time::{SystemTime, UNIX_EPOCH};

/// Microseconds since 1970. A clock that is set to before 1970 gives 0.
pub fn now_micros() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as u64)
}

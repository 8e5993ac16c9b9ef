//! Writes times and numbers of rows for a person to read.

use indicatif::HumanCount;

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

/// `expected` is an estimate of the total, and is left out once `rows` has reached it.
pub fn rows_of(rows: u64, expected: u64) -> String {
    let of = if expected > rows { format!(" of {}", HumanCount(expected)) } else { String::new() };
    format!("{}{of} rows", HumanCount(rows))
}

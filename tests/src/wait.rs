//! Waiting for a condition, in place of sleeping.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

/// How long any wait may take. It is long enough for a loaded machine, so reaching it means that
/// something hangs.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// Calls `probe` until it yields a value or fails.
pub fn poll<T>(
    what: &str,
    limit: Duration,
    mut probe: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(value) = probe()? {
            return Ok(value);
        }
        let waited = start.elapsed();
        if waited > limit {
            bail!("waited {limit:?} for {what}");
        }
        thread::sleep((waited / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    poll(what, TIMEOUT, || Ok(holds().then_some(()))).unwrap();
}

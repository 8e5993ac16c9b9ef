//! Converts between librdkafka's C values and Rust's.

use std::ffi::{CStr, c_char};
use std::time::Duration;

use rdkafka::types::RDKafkaErrorCode as Code;

/// A time-out as librdkafka takes it. One that is too long becomes the longest.
pub fn millis(wait: Duration) -> i32 {
    wait.as_millis().try_into().unwrap_or(i32::MAX)
}

pub fn checked(status: impl Into<Code>) -> Result<(), Code> {
    match status.into() {
        Code::NoError => Ok(()),
        code => Err(code),
    }
}

/// Copies a C string. Null gives the empty string.
///
/// # Safety
/// `text` must be null, or a live C string.
pub unsafe fn owned(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
    text.to_string_lossy().into_owned()
}

//! A bearer token, whoever issued it.

use std::time::SystemTime;

/// A token, and when it stops being valid.
#[derive(Clone, PartialEq)]
pub(crate) struct Token {
    pub text: String,
    pub expires: SystemTime,
}

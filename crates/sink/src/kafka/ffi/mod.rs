//! The calls into librdkafka that the rdkafka crate lacks. This is rowcast's only unsafe code.
//!
//! The crate looks a topic up by name for each record, flushes in steps of 100 ms, takes no
//! interceptor, and renews a token only in a client that is polled. It cannot tell a topic's id, why
//! its settings were withheld or its creation refused, or at which offset a partition ended.
//! Every pointer here is either owned and freed in this module, or borrowed from a value that
//! outlives the call.
#![allow(unsafe_code)]

mod admin;
mod events;
mod producer;
mod transactions;

use std::ffi::{CStr, CString, c_char};
use std::time::{Duration, UNIX_EPOCH};

use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::types::RDKafkaErrorCode as Code;

pub(super) use self::admin::{
    Description, NewTopic, create_topic, describe_group, describe_settings, describe_topic,
    describe_topics, list_ends,
};
pub(crate) use self::events::Message;
pub(super) use self::events::{Fetched, fetch};
pub(super) use self::producer::Producer;
pub(super) use self::transactions::Transactional;
use super::watcher::Watcher;
use crate::auth::Token;

/// Gives the client the token for its next OAUTHBEARER logins, and says whether it took it.
pub(super) fn set_token(
    client: &Client<Watcher>,
    token: &Token,
    extensions: &[(String, String)],
) -> bool {
    let text = |text: &String| CString::new(text.as_str()).unwrap_or_default();
    let pairs: Vec<_> =
        extensions.iter().flat_map(|(name, value)| [name, value]).map(text).collect();
    let mut pairs: Vec<_> = pairs.iter().map(|part| part.as_ptr()).collect();
    let expires = token.expires.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
    let (token, mut cause) = (text(&token.text), [0; 256]);
    // SAFETY: the client is alive, the strings are copied, and each length is that of its array.
    let status = unsafe {
        c::rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            token.as_ptr(),
            expires,
            c"rowcast".as_ptr(),
            pairs.as_mut_ptr(),
            pairs.len(),
            cause.as_mut_ptr(),
            cause.len(),
        )
    };
    Code::from(status) == Code::NoError
}

fn millis(wait: Duration) -> i32 {
    wait.as_millis().try_into().unwrap_or(i32::MAX)
}

/// # Safety
/// `text` must be null, or a live C string.
unsafe fn owned(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
    text.to_string_lossy().into_owned()
}

//! The calls into librdkafka and its allocator that their crates lack. This is rowcast's only unsafe code.
//!
//! The rdkafka crate looks a topic up by name for each record, flushes in steps of 100 ms, takes no
//! interceptor, renews a token only in a client that is polled, and needs a second client and an
//! executor for admin requests. It cannot tell a topic's id, why a topic's settings were withheld or
//! its creation was refused, or at which offset a partition ended.
//!
//! Every pointer here is either owned and freed in this module, or borrowed from a value that
//! outlives the call.
#![allow(unsafe_code)]

pub(super) mod admin;
pub(super) mod allocator;
pub(super) mod alter;
mod convert;
pub(super) mod events;
pub(super) mod produce;
pub(super) mod token;
pub(super) mod transactions;

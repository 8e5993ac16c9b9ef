//! Kafka's clients, built on librdkafka.
//!
//! A [`Cluster`] asks about topics and groups, a [`Producer`] writes records in transactions, and a
//! [`Reader`] reads them back.

mod access;
mod batching;
mod bearer;
mod cluster;
mod context;
mod creation;
mod ends;
mod errors;
mod ffi;
mod in_flight;
mod liveness;
mod membership;
mod producer;
mod reader;
mod rejection;
mod retry;
mod security;
mod settings;
pub(crate) mod state_topics;
mod topic_settings;
mod topics;

pub use access::TopicAccess;
pub use bearer::Bearer;
pub use cluster::Cluster;
pub use ffi::allocator::return_freed_memory_soon;
pub use liveness::Liveness;
pub use membership::Membership;
pub use producer::Producer;
pub use reader::{Isolation, Reader, Received};
pub use security::{Sasl, Security};
pub use settings::KafkaSettings;
pub use topics::FoundTopic;

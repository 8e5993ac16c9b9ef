//! Kafka, through librdkafka.

mod cluster;
mod ffi;
mod publisher;
mod reader;
mod topics;

pub use cluster::{Cluster, KafkaSettings};
pub use publisher::{Destination, Publisher, Topic};
pub use reader::{Isolation, Reader, Received, Span};
pub use topics::{TopicFacts, TopicSpec};

//! Kafka, through librdkafka.

mod access;
mod backlog;
mod cluster;
mod faults;
mod ffi;
mod membership;
mod new_topics;
mod partition;
mod presence;
mod publisher;
mod reader;
mod security;
mod settings;
mod topics;
mod watcher;

pub use access::TopicAccess;
pub use cluster::Cluster;
pub use membership::Membership;
pub use new_topics::{NewTopics, TopicGroup, TopicSpec, TopicUse, has_topic_characters};
pub use partition::partition_of;
pub use presence::Presence;
pub use publisher::{Destination, Publisher, Topic};
pub use reader::{Isolation, Reader, Received, Span};
pub use security::{Bearer, Sasl, Security};
pub use settings::KafkaSettings;
pub use topics::TopicFacts;

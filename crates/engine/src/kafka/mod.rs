//! Plain data about Kafka topics, which the sink reads from the brokers and the engine decides on.

mod facts;
mod new_topics;
mod topic_id;

pub use facts::{Span, TopicEnds, TopicFacts};
pub use new_topics::{NewTopics, TopicGroup, TopicList, TopicSpec};
pub use topic_id::{id_from_end, is_same_topic, is_zero_id};

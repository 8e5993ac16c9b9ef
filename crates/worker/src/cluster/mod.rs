//! A cluster of workers, which coordinate through Kafka alone and have no leader.
//!
//! The config topic holds the connectors, and the status topic holds how each is doing. A third
//! topic is empty, and has one partition, called a slot, for each connector. A consumer group
//! spreads the slots over the workers, and a worker runs the connectors of its slots.
//!
//! Invariant: exactly-once delivery does not depend on the assignment. Two workers may both believe
//! that a connector is theirs, and fencing lets only one of them commit.
//! See `nothing_is_lost_or_repeated_as_workers_fail`.

pub mod config_store;
mod connector_task;
pub mod status_publisher;
pub mod status_store;
mod table_exchange;
mod table_relay;
pub mod worker;

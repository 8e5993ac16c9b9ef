//! Requests for snapshots: rowcast's own signals, and Debezium's from its table or its topic.

mod command;
mod topics;

pub(crate) use command::Command;
pub(crate) use topics::SignalTopics;

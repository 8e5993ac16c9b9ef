//! Everything that the engine asks of the world outside it.
//!
//! The engine does no I/O. It queues a [`Request`], and goes on once the driver has answered
//! through the request's [`Reply`]. The driver may answer at once or later, and on any thread.
//! The requests of one MySQL connection must be carried out in order, and so must those to Kafka
//! and those to the indexes.

mod index;
mod kafka;
mod mysql;
mod reply;

use std::time::Duration;

use rowcast_records::need::{RegistryAnswer, RegistryRequest};

pub use self::index::{
    FoundRows, IndexError, IndexId, IndexReply, IndexRequest, IndexedRow, RowSearch, Written,
};
pub use self::kafka::{
    KafkaReply, KafkaRequest, KeyPartitions, NewestRecord, RecordTally, RowsRead, SignalChannel,
    SignalRecord, StaleKeyRead, TakeOver, TopicRead,
};
pub use self::mysql::{
    ConnectionId, DumpOptions, DumpRequest, DumpStart, MysqlReply, MysqlRequest,
};
pub use self::reply::{Pending, Reply, Unanswered, reply_channel};
use crate::failure::Failure;
use crate::status::StatusEvent;

/// How many requests the engine may have under way at the registry.
pub const MAX_REGISTRY_REQUESTS: usize = 16;

pub enum Request {
    Mysql(ConnectionId, MysqlRequest),
    Dump(ConnectionId, DumpRequest),
    /// Ends a connection or a dump. A read that is under way on it must be ended on the server too.
    Close(ConnectionId),
    Kafka(KafkaRequest),
    Index(IndexRequest),
    Registry(RegistryRequest, Reply<Result<RegistryAnswer, Failure>>),
    /// Lets at most this much time pass. The driver answers early if another reply comes meanwhile.
    Wait(Duration, Reply<()>),
    Report(StatusEvent),
}

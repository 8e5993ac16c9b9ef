//! Producing in batches, to topics whose handles are kept.

use std::ffi::CString;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::producer::{BaseProducer, Producer as _};
use rdkafka::types::{RDKafkaErrorCode as Code, RDKafkaRespErr as Status};

use super::{Watcher, millis};

/// A producer, and handles to its topics, which must be freed before it is.
pub struct Producer {
    pub safe: Arc<BaseProducer<Watcher>>,
    topics: Vec<NonNull<c::rd_kafka_topic_t>>,
    batch: Vec<c::rd_kafka_message_t>,
}

impl Producer {
    pub fn new(safe: Arc<BaseProducer<Watcher>>) -> Self {
        Self { safe, topics: Vec::new(), batch: Vec::new() }
    }

    /// Topics are numbered in the order of these calls.
    pub fn add_topic(&mut self, name: &str) -> Result<(), Code> {
        let name = CString::new(name).map_err(|_| Code::InvalidTopic)?;
        let client = self.safe.client().native_ptr();
        // SAFETY: the client is alive, and the name is copied. Null selects the client's settings.
        let topic = unsafe { c::rd_kafka_topic_new(client, name.as_ptr(), ptr::null_mut()) };
        self.topics.push(NonNull::new(topic).ok_or(Code::InvalidTopic)?);
        Ok(())
    }

    /// Queues keys and values in order. With no `partition`, the key chooses it.
    pub fn produce<'a>(
        &mut self,
        topic: usize,
        partition: Option<i32>,
        records: impl Iterator<Item = [Option<&'a [u8]>; 2]>,
    ) -> Result<(), Code> {
        let topic = self.topics.get(topic).ok_or(Code::UnknownTopic)?.as_ptr();
        let start =
            |part: Option<&[u8]>| part.map_or(ptr::null(), <[u8]>::as_ptr).cast_mut().cast();
        self.batch.clear();
        self.batch.extend(records.map(|[key, value]| c::rd_kafka_message_t {
            err: Status::RD_KAFKA_RESP_ERR_NO_ERROR,
            rkt: ptr::null_mut(),
            partition: 0,
            payload: start(value),
            len: value.map_or(0, <[u8]>::len),
            key: start(key),
            key_len: key.map_or(0, <[u8]>::len),
            offset: 0,
            _private: ptr::null_mut(),
        }));
        let count = self.batch.len().try_into().map_err(|_| Code::QueueFull)?;
        let (partition, batch) = (partition.unwrap_or(-1), self.batch.as_mut_ptr());
        // SAFETY: `batch` has `count` elements, whose keys and values are borrowed for `'a`. With
        // this flag librdkafka copies them before it returns, and never writes to them.
        let queued = unsafe {
            c::rd_kafka_produce_batch(topic, partition, c::RD_KAFKA_MSG_F_COPY, batch, count)
        };
        if queued == count {
            return Ok(());
        }
        let mut codes = self.batch.iter().map(|message| Code::from(message.err));
        Err(codes.find(|&code| code != Code::NoError).unwrap_or(Code::Fail))
    }

    /// Sends what lingers, and says whether all was acknowledged within `wait`.
    pub fn flush(&self, wait: Duration) -> bool {
        // SAFETY: the client is alive.
        let status = unsafe { c::rd_kafka_flush(self.safe.client().native_ptr(), millis(wait)) };
        status == Status::RD_KAFKA_RESP_ERR_NO_ERROR
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        for topic in &self.topics {
            // SAFETY: each handle is freed once, and the client is dropped only after this.
            unsafe { c::rd_kafka_topic_destroy(topic.as_ptr()) };
        }
    }
}

//! Producing in batches, to topics whose handles are kept.

use std::ffi::{CString, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use rdkafka::bindings as c;
use rdkafka::types::{RDKafkaErrorCode as Code, RDKafkaRespErr as Status};

use super::Transactional;
use crate::Staged;

/// A producer, and handles to its topics, which must be freed before it is.
pub struct Producer {
    pub transactional: Arc<Transactional>,
    topics: Vec<NonNull<c::rd_kafka_topic_t>>,
    batch: Vec<c::rd_kafka_message_t>,
}

impl Producer {
    pub fn new(transactional: Arc<Transactional>) -> Self {
        Self { transactional, topics: Vec::new(), batch: Vec::new() }
    }

    /// Topics are numbered in the order of these calls.
    pub fn add_topic(&mut self, name: &str) -> Result<(), Code> {
        let name = CString::new(name).map_err(|_| Code::InvalidTopic)?;
        let client = self.transactional.client.native_ptr();
        // SAFETY: the client is alive, and the name is copied. Null selects the client's settings.
        let topic = unsafe { c::rd_kafka_topic_new(client, name.as_ptr(), ptr::null_mut()) };
        self.topics.push(NonNull::new(topic).ok_or(Code::InvalidTopic)?);
        Ok(())
    }

    /// Queues keys and values in order, without headers. A record's key chooses its partition if it has none.
    pub fn produce<'a>(
        &mut self,
        topic: usize,
        records: impl Iterator<Item = Staged<'a>>,
    ) -> Result<(), Code> {
        let topic = self.topics.get(topic).ok_or(Code::UnknownTopic)?.as_ptr();
        self.batch.clear();
        self.batch.extend(records.zip(0..).map(
            |(Staged { partition, key, value, .. }, offset)| c::rd_kafka_message_t {
                err: Status::RD_KAFKA_RESP_ERR_NO_ERROR,
                rkt: ptr::null_mut(),
                partition: partition.unwrap_or(-1),
                payload: start(value),
                len: value.map_or(0, <[u8]>::len),
                key: start(key),
                key_len: key.map_or(0, <[u8]>::len),
                offset,
                _private: ptr::null_mut(),
            },
        ));
        // One call takes one partition. Its flag for several would add a partition that librdkafka
        // does not know yet to the transaction as -1. The offsets keep each partition's order.
        if self.batch.iter().all(|message| message.partition >= 0) {
            self.batch.sort_unstable_by_key(|message| (message.partition, message.offset));
        }
        for run in self.batch.chunk_by_mut(|one, other| one.partition == other.partition) {
            let count = run.len().try_into().map_err(|_| Code::QueueFull)?;
            let (partition, flags) =
                (run.first().map_or(-1, |it| it.partition), c::RD_KAFKA_MSG_F_COPY);
            // SAFETY: `run` has `count` elements, whose keys and values are borrowed for `'a`. With
            // this flag librdkafka copies them before it returns, and never writes to them.
            let queued = unsafe {
                c::rd_kafka_produce_batch(topic, partition, flags, run.as_mut_ptr(), count)
            };
            if queued != count {
                let mut codes = run.iter().map(|message| Code::from(message.err));
                return Err(codes.find(|&code| code != Code::NoError).unwrap_or(Code::Fail));
            }
        }
        Ok(())
    }

    /// Queues one record, with its headers and any timestamp.
    pub fn produce_one(
        &mut self,
        topic: usize,
        record: &Staged<'_>,
        timestamp: Option<i64>,
    ) -> Result<(), Code> {
        use c::rd_kafka_vtype_t::*;
        let topic = self.topics.get(topic).ok_or(Code::UnknownTopic)?.as_ptr();
        let length = |part: Option<&[u8]>| part.map_or(0, <[u8]>::len);
        // SAFETY: each tag is followed by the types that librdkafka reads for it. It copies names,
        // keys and values before it returns, and owns the headers only if it succeeds.
        unsafe {
            let headers = c::rd_kafka_headers_new(4);
            for (name, value) in record.headers() {
                let (name_size, size) = (name.len() as isize, length(value) as isize);
                c::rd_kafka_header_add(
                    headers,
                    name.as_ptr().cast(),
                    name_size,
                    start(value),
                    size,
                );
            }
            let status = c::rd_kafka_producev(
                self.transactional.client.native_ptr(),
                RD_KAFKA_VTYPE_RKT,
                topic,
                RD_KAFKA_VTYPE_PARTITION,
                record.partition.unwrap_or(-1),
                RD_KAFKA_VTYPE_MSGFLAGS,
                c::RD_KAFKA_MSG_F_COPY,
                RD_KAFKA_VTYPE_KEY,
                start(record.key),
                length(record.key),
                RD_KAFKA_VTYPE_VALUE,
                start(record.value),
                length(record.value),
                RD_KAFKA_VTYPE_TIMESTAMP,
                timestamp.unwrap_or(0),
                RD_KAFKA_VTYPE_HEADERS,
                headers,
                RD_KAFKA_VTYPE_END,
            );
            if status == Status::RD_KAFKA_RESP_ERR_NO_ERROR {
                return Ok(());
            }
            c::rd_kafka_headers_destroy(headers);
            Err(status.into())
        }
    }
}

fn start(part: Option<&[u8]>) -> *mut c_void {
    part.map_or(ptr::null(), <[u8]>::as_ptr).cast_mut().cast()
}

impl Drop for Producer {
    fn drop(&mut self) {
        for topic in &self.topics {
            // SAFETY: each handle is freed once, and the client is dropped only after this.
            unsafe { c::rd_kafka_topic_destroy(topic.as_ptr()) };
        }
    }
}

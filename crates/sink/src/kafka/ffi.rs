//! The calls into librdkafka that the rdkafka crate lacks. This is rowcast's only unsafe code.
//!
//! The crate looks a topic up by name for each record, flushes in steps of 100 ms, and cannot tell
//! a topic's id. Every pointer here is either owned and freed in this module, or borrowed from a
//! value that outlives the call.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::bindings as c;
use rdkafka::producer::{BaseProducer, Producer as _};
use rdkafka::types::{RDKafkaErrorCode as Code, RDKafkaRespErr as Status};

use super::cluster::Watcher;

/// A producer, and handles to its topics, which must be freed before it is.
pub(super) struct Producer {
    pub safe: BaseProducer<Watcher>,
    topics: Vec<NonNull<c::rd_kafka_topic_t>>,
    batch: Vec<c::rd_kafka_message_t>,
}

impl Producer {
    pub fn new(safe: BaseProducer<Watcher>) -> Self {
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

/// A topic's id and its number of partitions. It never creates the topic.
pub(super) fn describe_topic(
    producer: &BaseProducer<Watcher>,
    name: &str,
    wait: Duration,
) -> Result<(String, usize), Code> {
    let name = CString::new(name).map_err(|_| Code::InvalidTopic)?;
    let client = producer.client().native_ptr();
    // SAFETY: the client is alive. The request copies the names, and holds its own reference to
    // the queue, so both can be freed while it is under way. The event is read before it is freed.
    unsafe {
        let queue = c::rd_kafka_queue_new(client);
        let names = c::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
        c::rd_kafka_DescribeTopics(client, names, ptr::null(), queue);
        c::rd_kafka_TopicCollection_destroy(names);
        let event = NonNull::new(c::rd_kafka_queue_poll(queue, millis(wait)));
        let description = event.ok_or(Code::OperationTimedOut).and_then(|event| {
            let description = read_description(event);
            c::rd_kafka_event_destroy(event.as_ptr());
            description
        });
        c::rd_kafka_queue_destroy(queue);
        description
    }
}

/// # Safety
/// `event` must be a live result of `rd_kafka_DescribeTopics`.
unsafe fn read_description(event: NonNull<c::rd_kafka_event_t>) -> Result<(String, usize), Code> {
    // SAFETY: everything read here belongs to the event, and is checked for null where it can be.
    unsafe {
        let status = Code::from(c::rd_kafka_event_error(event.as_ptr()));
        let result = c::rd_kafka_event_DescribeTopics_result(event.as_ptr());
        if status != Code::NoError || result.is_null() {
            return Err(status);
        }
        let (mut count, mut partitions) = (0, 0);
        let topics = c::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        let topic = if count == 1 { *topics } else { return Err(Code::BadMessage) };
        let error = c::rd_kafka_TopicDescription_error(topic);
        if !error.is_null() {
            return Err(c::rd_kafka_error_code(error).into());
        }
        c::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
        let id = c::rd_kafka_Uuid_base64str(c::rd_kafka_TopicDescription_topic_id(topic));
        let id = if id.is_null() { c"" } else { CStr::from_ptr(id) };
        Ok((id.to_string_lossy().into_owned(), partitions))
    }
}

fn millis(wait: Duration) -> i32 {
    wait.as_millis().try_into().unwrap_or(i32::MAX)
}

//! Hands records to librdkafka, many in one call, through topic handles that are kept.

use std::ffi::{CString, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use rdkafka::bindings as c;
use rdkafka::types::{RDKafkaErrorCode as Code, RDKafkaRespErr as Status};
use rowcast_records::buffer::{BufferedRecord, Records};
use rowcast_records::topic::TopicIndex;

use super::transactions::TransactionalClient;

/// librdkafka's handles to the topics of one client.
pub struct TopicHandles {
    /// The handles must be freed before the client is, so they keep it alive.
    client: Arc<TransactionalClient>,
    handles: Vec<NonNull<c::rd_kafka_topic_t>>,
    /// Reused by each call of `produce_bare`. Its pointers are valid only within that call.
    batch: Vec<c::rd_kafka_message_t>,
}

impl TopicHandles {
    pub fn new(client: Arc<TransactionalClient>) -> Self {
        Self { client, handles: Vec::new(), batch: Vec::new() }
    }

    /// Topics are numbered from 0, in the order of these calls.
    pub fn open(&mut self, name: &str) -> Result<TopicIndex, Code> {
        let name = CString::new(name).map_err(|_| Code::InvalidTopic)?;
        let client = self.client.base.native_ptr();
        // SAFETY: the client is alive, and the name is copied. Null selects the client's settings.
        let handle = unsafe { c::rd_kafka_topic_new(client, name.as_ptr(), ptr::null_mut()) };
        let index = TopicIndex(self.handles.len() as u32);
        self.handles.push(NonNull::new(handle).ok_or(Code::InvalidTopic)?);
        Ok(index)
    }

    fn handle(&self, topic: TopicIndex) -> Result<*mut c::rd_kafka_topic_t, Code> {
        self.handles.get(topic.0 as usize).map(|it| it.as_ptr()).ok_or(Code::UnknownTopic)
    }

    /// Queues records that have only keys and values, and keeps their order within each partition.
    pub fn produce_bare(&mut self, topic: TopicIndex, records: Records<'_>) -> Result<(), Code> {
        let topic = self.handle(topic)?;
        self.batch.clear();
        // librdkafka ignores `offset` here, so it holds each record's place in the order.
        self.batch.extend(records.zip(0..).map(|(record, offset)| c::rd_kafka_message_t {
            err: Status::RD_KAFKA_RESP_ERR_NO_ERROR,
            rkt: ptr::null_mut(),
            partition: record.partition,
            payload: start(record.value),
            len: length(record.value),
            key: start(record.key),
            key_len: length(record.key),
            offset,
            _private: ptr::null_mut(),
        }));
        // Each call gets one partition's records. With its flag for several partitions, librdkafka
        // would add a partition that it does not know yet to the transaction as -1.
        self.batch.sort_unstable_by_key(|message| (message.partition, message.offset));
        for run in self.batch.chunk_by_mut(|one, other| one.partition == other.partition) {
            let count = run.len().try_into().map_err(|_| Code::QueueFull)?;
            let partition = run.first().ok_or(Code::InvalidArgument)?.partition;
            let flags = c::RD_KAFKA_MSG_F_COPY;
            // SAFETY: `run` has `count` elements, whose keys and values `records` borrows. With this
            // flag librdkafka copies them before it returns, and never writes to them.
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

    /// Queues records with their headers and timestamps. librdkafka takes those only one at a time.
    pub fn produce_each(&self, topic: TopicIndex, mut records: Records<'_>) -> Result<(), Code> {
        let topic = self.handle(topic)?;
        // librdkafka would read the clock for each record. To it, 0 means the present time.
        let now = UNIX_EPOCH.elapsed().map_or(0, |it| it.as_millis() as i64);
        records.try_for_each(|it| self.produce_one(topic, &it, it.timestamp.unwrap_or(now)))
    }

    /// `topic` is one of `handles`.
    fn produce_one(
        &self,
        topic: *mut c::rd_kafka_topic_t,
        record: &BufferedRecord<'_>,
        timestamp: i64,
    ) -> Result<(), Code> {
        use c::rd_kafka_vtype_t::*;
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
                self.client.base.native_ptr(),
                RD_KAFKA_VTYPE_RKT,
                topic,
                RD_KAFKA_VTYPE_PARTITION,
                record.partition,
                RD_KAFKA_VTYPE_MSGFLAGS,
                c::RD_KAFKA_MSG_F_COPY,
                RD_KAFKA_VTYPE_KEY,
                start(record.key),
                length(record.key),
                RD_KAFKA_VTYPE_VALUE,
                start(record.value),
                length(record.value),
                RD_KAFKA_VTYPE_TIMESTAMP,
                timestamp,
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

/// Null stands for a key or a value that is null.
fn start(part: Option<&[u8]>) -> *mut c_void {
    part.map_or(ptr::null(), <[u8]>::as_ptr).cast_mut().cast()
}

fn length(part: Option<&[u8]>) -> usize {
    part.map_or(0, <[u8]>::len)
}

impl Drop for TopicHandles {
    fn drop(&mut self) {
        for topic in &self.handles {
            // SAFETY: each handle is freed once, and the client is dropped only after this.
            unsafe { c::rd_kafka_topic_destroy(topic.as_ptr()) };
        }
    }
}

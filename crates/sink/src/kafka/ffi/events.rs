//! Takes events from a client's queue.
//!
//! The rdkafka crate can do so too, but it drops the offset of a partition's end, and cannot poll a
//! producer that it did not create.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::slice;
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::convert::{millis, owned};
use crate::kafka::context::Context;

/// An event of librdkafka. It owns its messages, and must be freed before its client is.
pub(super) struct Event<'c>(NonNull<c::rd_kafka_event_t>, PhantomData<&'c Client<Context>>);

/// A record of an [`Event`].
#[derive(Clone, Copy)]
pub struct Message<'e>(&'e c::rd_kafka_message_t);

/// What a consumer's queue gives.
pub enum Fetched<'e> {
    Record(Message<'e>),
    /// The broker that answered has nothing at `offset` or after it.
    End {
        topic: String,
        partition: i32,
        offset: i64,
    },
    Error(Code),
}

/// Gives `each` what the consumer fetches next, if anything comes within `wait`.
pub fn fetch<T>(
    consumer: &BaseConsumer<Context>,
    wait: Duration,
    each: impl FnOnce(Fetched<'_>) -> T,
) -> Option<T> {
    let client = consumer.client();
    // SAFETY: the client is alive. The queue is null only if the consumer has no group id.
    let queue = unsafe { c::rd_kafka_queue_get_consumer(client.native_ptr()) };
    // SAFETY: the handle is this client's, and is not used again.
    let event = unsafe { next_event(client, NonNull::new(queue)?, wait) }?;
    let fetched = match event.error() {
        Code::NoError => Fetched::Record(event.messages().next()?),
        Code::PartitionEOF => event.end()?,
        code => Fetched::Error(code),
    };
    Some(each(fetched))
}

/// The next event that is not a log line. Log lines and errors are given to the client's context.
///
/// # Safety
/// `queue` must be a handle to a queue of `client`. It is freed here.
pub(super) unsafe fn next_event(
    client: &Client<Context>,
    queue: NonNull<c::rd_kafka_queue_t>,
    wait: Duration,
) -> Option<Event<'_>> {
    let start = Instant::now();
    let mut left = wait;
    // SAFETY: the caller's promise. An event's strings last as long as the event does.
    unsafe {
        let event = loop {
            let Some(raw) = NonNull::new(c::rd_kafka_queue_poll(queue.as_ptr(), millis(left)))
            else {
                break None;
            };
            let (event, raw) = (Event(raw, PhantomData), raw.as_ptr());
            let (mut facility, mut line) = (ptr::null(), ptr::null());
            if c::rd_kafka_event_log(raw, &mut facility, &mut line, ptr::null_mut()) == 0 {
                client.context().log(RDKafkaLogLevel::Warning, &owned(facility), &owned(line));
                left = wait.saturating_sub(start.elapsed());
                continue;
            }
            let is_error = c::rd_kafka_event_type(raw) == c::RD_KAFKA_EVENT_ERROR;
            if is_error && event.error() != Code::PartitionEOF {
                let reason = owned(c::rd_kafka_event_error_string(raw));
                client.context().error(KafkaError::Global(event.error()), reason.trim());
            }
            break Some(event);
        };
        c::rd_kafka_queue_destroy(queue.as_ptr());
        event
    }
}

impl Event<'_> {
    fn error(&self) -> Code {
        // SAFETY: the event is alive.
        unsafe { c::rd_kafka_event_error(self.0.as_ptr()) }.into()
    }

    /// Each message is given only once. Only a fetch and a delivery report have messages.
    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        // SAFETY: the event is alive, and keeps its messages until it is freed.
        let next = || unsafe { c::rd_kafka_event_message_next(self.0.as_ptr()).as_ref() };
        std::iter::from_fn(next).map(Message)
    }

    fn end(&self) -> Option<Fetched<'static>> {
        // SAFETY: the event is alive, and the result is a copy that is ours to free.
        unsafe {
            let place = c::rd_kafka_event_topic_partition(self.0.as_ptr());
            let end = place.as_ref().map(|it| Fetched::End {
                topic: owned(it.topic),
                partition: it.partition,
                offset: it.offset,
            })?;
            c::rd_kafka_topic_partition_destroy(place);
            Some(end)
        }
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and is freed only here.
        unsafe { c::rd_kafka_event_destroy(self.0.as_ptr()) };
    }
}

impl<'e> Message<'e> {
    /// The name is UTF-8, because a client knows only the topics that rowcast has named to it.
    pub fn topic(self) -> &'e str {
        // SAFETY: a fetched or reported message holds on to its topic, which has a name.
        unsafe { CStr::from_ptr(c::rd_kafka_topic_name(self.0.rkt)) }.to_str().unwrap_or_default()
    }

    pub fn partition(self) -> i32 {
        self.0.partition
    }

    pub fn offset(self) -> i64 {
        self.0.offset
    }

    pub fn error(self) -> Code {
        self.0.err.into()
    }

    pub fn key(self) -> Option<&'e [u8]> {
        // SAFETY: the message owns so many bytes there.
        unsafe { bytes(self.0.key.cast(), self.0.key_len) }
    }

    pub fn value(self) -> Option<&'e [u8]> {
        // SAFETY: as for the key.
        unsafe { bytes(self.0.payload.cast(), self.0.len) }
    }

    pub fn timestamp(self) -> Option<i64> {
        // SAFETY: the message is alive, and the kind of its timestamp need not be asked for.
        Some(unsafe { c::rd_kafka_message_timestamp(self.0, ptr::null_mut()) })
            .filter(|&it| it != -1)
    }

    /// The name and value of each header. A name that is not UTF-8 is given as empty.
    pub fn headers(self) -> impl Iterator<Item = (&'e str, Option<&'e [u8]>)> {
        let mut all = ptr::null_mut();
        // SAFETY: the message is alive. `all` stays null if it has no headers.
        unsafe { c::rd_kafka_message_headers(self.0, &mut all) };
        (0..).map_while(move |index| {
            let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
            let all = NonNull::new(all)?.as_ptr();
            // SAFETY: the message owns its headers. The outputs are set if the index is in range.
            unsafe {
                let found =
                    c::rd_kafka_header_get_all(all, index, &mut name, &mut value, &mut size);
                (Code::from(found) == Code::NoError).then(|| {
                    (CStr::from_ptr(name).to_str().unwrap_or_default(), bytes(value.cast(), size))
                })
            }
        })
    }
}

/// # Safety
/// `start` must be null, or the first of `length` bytes that last for `'e`.
unsafe fn bytes<'e>(start: *const u8, length: usize) -> Option<&'e [u8]> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, length) })
}

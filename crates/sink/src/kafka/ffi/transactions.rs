//! A transactional producer's client, which counts the requests that end its transactions.
//!
//! The count comes from an interceptor. That must be in place before the client is created, and the
//! rdkafka crate's producer has no way to add one.

use std::ffi::{c_char, c_int, c_void};
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::types::{RDKafkaErrorCode as Code, RDKafkaRespErr as Status, RDKafkaType};

use super::events::next_event;
use super::{Watcher, millis, owned};
use crate::kafka::rejection::Undelivered;

const END_TXN: i16 = 26;
/// How long a client that is dropped waits for the reports of the records that it gives up.
const CLOSING: Duration = Duration::from_millis(500);

pub struct Transactional {
    pub client: Client<Watcher>,
    /// The client's threads write to it, so it is declared, and so dropped, after the client.
    end_requests: Arc<AtomicU32>,
}

pub struct CallError {
    pub is_retriable: bool,
    text: String,
}

impl fmt::Display for CallError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl FromClientConfigAndContext<Watcher> for Transactional {
    fn from_config_and_context(config: &ClientConfig, watcher: Watcher) -> KafkaResult<Self> {
        let (native, end_requests) = (config.create_native_config()?, Arc::<AtomicU32>::default());
        let count = Arc::as_ptr(&end_requests).cast_mut().cast();
        // SAFETY: the configuration is alive, and the count outlives the client that is made of it.
        let status = unsafe {
            c::rd_kafka_conf_set_events(
                native.ptr(),
                c::RD_KAFKA_EVENT_DR | c::RD_KAFKA_EVENT_ERROR,
            );
            c::rd_kafka_conf_interceptor_add_on_new(
                native.ptr(),
                c"rowcast".as_ptr(),
                Some(on_new),
                count,
            )
        };
        if status != Status::RD_KAFKA_RESP_ERR_NO_ERROR {
            return Err(KafkaError::Global(status.into()));
        }
        let client = Client::new(config, native, RDKafkaType::RD_KAFKA_PRODUCER, watcher)?;
        Ok(Self { client, end_requests })
    }
}

unsafe extern "C" fn on_new(
    client: *mut c::rd_kafka_t,
    _: *const c::rd_kafka_conf_t,
    count: *mut c_void,
    _: *mut c_char,
    _: usize,
) -> Status {
    // SAFETY: librdkafka calls this while it creates the client, which is when it takes interceptors.
    unsafe {
        c::rd_kafka_interceptor_add_on_request_sent(
            client,
            c"rowcast".as_ptr(),
            Some(on_request_sent),
            count,
        )
    }
}

/// A broker's thread calls it once a request is written whole, and before it reads the reply.
unsafe extern "C" fn on_request_sent(
    _: *mut c::rd_kafka_t,
    _socket: c_int,
    _broker_name: *const c_char,
    _broker_id: i32,
    api_key: i16,
    _api_version: i16,
    _correlation_id: i32,
    _size: usize,
    count: *mut c_void,
) -> Status {
    if api_key == END_TXN {
        // SAFETY: this is `end_requests`, which outlives the client's threads.
        unsafe { &*count.cast::<AtomicU32>() }.fetch_add(1, Ordering::SeqCst);
    }
    Status::RD_KAFKA_RESP_ERR_NO_ERROR
}

impl Transactional {
    /// How many EndTxn requests were sent since the last call.
    pub fn take_end_requests(&self) -> u32 {
        self.end_requests.swap(0, Ordering::SeqCst)
    }

    pub fn init(&self, wait: Duration) -> Result<(), CallError> {
        // SAFETY: the client is alive, and the error is ours.
        unsafe { outcome(c::rd_kafka_init_transactions(self.client.native_ptr(), millis(wait))) }
    }

    pub fn begin(&self) -> Result<(), CallError> {
        // SAFETY: as for `init`.
        unsafe { outcome(c::rd_kafka_begin_transaction(self.client.native_ptr())) }
    }

    /// It cannot end while a delivery report is unread.
    pub fn commit(&self, wait: Duration) -> Result<(), CallError> {
        // SAFETY: as for `init`.
        unsafe { outcome(c::rd_kafka_commit_transaction(self.client.native_ptr(), millis(wait))) }
    }

    pub fn abort(&self, wait: Duration) -> Result<(), CallError> {
        // SAFETY: as for `init`.
        unsafe { outcome(c::rd_kafka_abort_transaction(self.client.native_ptr(), millis(wait))) }
    }

    /// Sends what lingers, and says whether all was acknowledged within `wait`.
    pub fn flush(&self, wait: Duration) -> bool {
        // SAFETY: the client is alive.
        let status = unsafe { c::rd_kafka_flush(self.client.native_ptr(), millis(wait)) };
        status == Status::RD_KAFKA_RESP_ERR_NO_ERROR
    }

    /// How many records wait, together with the reports that are unread.
    pub fn waiting(&self) -> usize {
        // SAFETY: the client is alive.
        unsafe { c::rd_kafka_outq_len(self.client.native_ptr()) }.try_into().unwrap_or(0)
    }

    /// Gives the watcher every report, after waiting up to `wait` for the first.
    pub fn poll(&self, mut wait: Duration) {
        // SAFETY: the client is alive, and each handle to its queue is given away once.
        while let Some(event) = unsafe {
            let queue = NonNull::new(c::rd_kafka_queue_get_main(self.client.native_ptr()));
            queue.and_then(|queue| next_event(&self.client, queue, wait))
        } {
            wait = Duration::ZERO;
            if let Some(batch) = Undelivered::of(event.messages()) {
                self.client.context().note_undelivered(batch);
            }
        }
    }

    /// Takes in reports until no record waits, or for `limit`.
    pub fn drain(&self, limit: Duration) {
        let start = Instant::now();
        while !self.flush(Duration::from_millis(1)) && start.elapsed() < limit {
            self.poll(Duration::ZERO);
        }
        self.poll(Duration::ZERO);
    }

    pub fn fatal_error(&self) -> Option<Code> {
        self.client.fatal_error().map(|(code, _)| code)
    }
}

impl Drop for Transactional {
    fn drop(&mut self) {
        let all = c::RD_KAFKA_PURGE_F_QUEUE | c::RD_KAFKA_PURGE_F_INFLIGHT;
        // SAFETY: the client is alive.
        unsafe { c::rd_kafka_purge(self.client.native_ptr(), all) };
        self.drain(CLOSING);
    }
}

/// # Safety
/// `error` must be null, or an error that nobody else frees.
unsafe fn outcome(error: *mut c::rd_kafka_error_t) -> Result<(), CallError> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    unsafe {
        let is_retriable = c::rd_kafka_error_is_retriable(error) != 0;
        let text = owned(c::rd_kafka_error_string(error));
        c::rd_kafka_error_destroy(error);
        Err(CallError { is_retriable, text })
    }
}

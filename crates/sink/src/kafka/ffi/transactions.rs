//! A transactional producer's client, which counts the requests that end its transactions.
//!
//! The count comes from an interceptor. That must be in place before the client is created, and the
//! rdkafka crate's producer has no way to add one.

use std::ffi::{c_char, c_int, c_void};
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

use super::convert::{millis, owned};
use super::events::{Event, next_event};
use crate::kafka::context::Context;
use crate::kafka::errors::ClientError;
use crate::kafka::rejection::FailedBatch;

/// The API key of EndTxn, the request that commits or aborts.
const END_TXN: i16 = 26;
/// How long a client that is dropped waits for the reports of the records that it purges.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

/// librdkafka's transactional producer.
pub struct TransactionalClient {
    pub base: Client<Context>,
    /// The client's threads write to this count. It is declared after the client so that it is
    /// dropped after the client.
    end_requests: Arc<AtomicU32>,
}

/// The failure of a call that begins or ends transactions.
pub struct TransactionError {
    pub cause: ClientError,
    /// Whether the same call may be made again.
    pub is_retriable: bool,
}

impl FromClientConfigAndContext<Context> for TransactionalClient {
    fn from_config_and_context(config: &ClientConfig, context: Context) -> KafkaResult<Self> {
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
        let base = Client::new(config, native, RDKafkaType::RD_KAFKA_PRODUCER, context)?;
        Ok(Self { base, end_requests })
    }
}

/// Adds the interceptor to a client that is being created.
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

/// A broker's thread calls this once it has written a whole request, and before it reads the reply.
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

impl TransactionalClient {
    pub fn context(&self) -> &Context {
        self.base.context()
    }

    /// How many EndTxn requests were sent since the last call.
    pub fn take_end_requests(&self) -> u32 {
        self.end_requests.swap(0, Ordering::SeqCst)
    }

    pub fn init(&self, wait: Duration) -> Result<(), TransactionError> {
        // SAFETY: the client is alive, and the error is ours.
        unsafe { outcome(c::rd_kafka_init_transactions(self.base.native_ptr(), millis(wait))) }
    }

    pub fn begin(&self) -> Result<(), TransactionError> {
        // SAFETY: as in `init`.
        unsafe { outcome(c::rd_kafka_begin_transaction(self.base.native_ptr())) }
    }

    /// A commit cannot finish while a delivery report is unread.
    pub fn commit(&self, wait: Duration) -> Result<(), TransactionError> {
        // SAFETY: as in `init`.
        unsafe { outcome(c::rd_kafka_commit_transaction(self.base.native_ptr(), millis(wait))) }
    }

    pub fn abort(&self, wait: Duration) -> Result<(), TransactionError> {
        // SAFETY: as in `init`.
        unsafe { outcome(c::rd_kafka_abort_transaction(self.base.native_ptr(), millis(wait))) }
    }

    /// Sends the records that linger, and says whether all were acknowledged within `wait`.
    pub fn flush(&self, wait: Duration) -> bool {
        // SAFETY: the client is alive.
        let status = unsafe { c::rd_kafka_flush(self.base.native_ptr(), millis(wait)) };
        status == Status::RD_KAFKA_RESP_ERR_NO_ERROR
    }

    /// How many records are not yet acknowledged, plus how many reports are unread.
    pub fn waiting(&self) -> usize {
        // SAFETY: the client is alive.
        unsafe { c::rd_kafka_outq_len(self.base.native_ptr()) }.unsigned_abs() as usize
    }

    /// Gives the context every report, after waiting up to `wait` for the first.
    pub fn poll(&self, mut wait: Duration) {
        // SAFETY: the client is alive, and each handle to its queue is given away once.
        while let Some(event) = unsafe {
            let queue = NonNull::new(c::rd_kafka_queue_get_main(self.base.native_ptr()));
            queue.and_then(|queue| next_event(&self.base, queue, wait))
        } {
            wait = Duration::ZERO;
            if let Some(batch) = failed_batch(&event) {
                self.context().report_failed_batch(batch);
            }
        }
    }

    /// Reads reports until every record is acknowledged or has failed, or until `limit` is over.
    pub fn drain(&self, limit: Duration) {
        let start = Instant::now();
        while !self.flush(Duration::from_millis(1)) && start.elapsed() < limit {
            self.poll(Duration::ZERO);
        }
        self.poll(Duration::ZERO);
    }

    pub fn fatal_error(&self) -> Option<Code> {
        self.base.fatal_error().map(|(code, _)| code)
    }
}

impl Drop for TransactionalClient {
    fn drop(&mut self) {
        let all = c::RD_KAFKA_PURGE_F_QUEUE | c::RD_KAFKA_PURGE_F_INFLIGHT;
        // SAFETY: the client is alive.
        unsafe { c::rd_kafka_purge(self.base.native_ptr(), all) };
        self.drain(CLOSE_TIMEOUT);
    }
}

/// The failed records of a delivery report, if it has any.
fn failed_batch(event: &Event<'_>) -> Option<FailedBatch> {
    let mut failed = event.messages().filter(|it| it.error() != Code::NoError).peekable();
    let first = failed.peek()?;
    let (topic, code) = (first.topic().into(), first.error());
    let mut batch = FailedBatch { topic, code, records: 0, bytes: 0 };
    for message in failed {
        let parts = message.key().into_iter().chain(message.value());
        batch.add(message.error(), parts.map(<[u8]>::len).sum());
    }
    Some(batch)
}

/// # Safety
/// `error` must be null, or an error that nobody else frees.
unsafe fn outcome(error: *mut c::rd_kafka_error_t) -> Result<(), TransactionError> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    unsafe {
        let is_retriable = c::rd_kafka_error_is_retriable(error) != 0;
        let code = c::rd_kafka_error_code(error).into();
        let text = owned(c::rd_kafka_error_string(error));
        c::rd_kafka_error_destroy(error);
        Err(TransactionError { cause: ClientError { code, text }, is_retriable })
    }
}

//! The handle by which every part of the engine queues requests and reads the time.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rowcast_casting::Spool;
use rowcast_records::error::RecordError;
use rowcast_records::need::{Need, RegistryAnswer, RegistryNeed, RegistryRequest};

use crate::failure::Failure;
use crate::request::{
    ConnectionId, IndexError, IndexReply, IndexRequest, KafkaReply, KafkaRequest, Pending, Reply,
    Request, reply_channel,
};
use crate::status::StatusEvent;

/// A sleep looks this often at whether it should stop.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// One reading of both of the driver's clocks.
#[derive(Clone, Copy)]
pub struct Time {
    pub instant: Instant,
    pub system: SystemTime,
}

/// Makes empty storage for what may outgrow memory. The argument is how many bytes may stay in
/// memory. Nothing in it outlives the process.
pub type TempFiles = fn(usize) -> Box<dyn Spool>;

#[derive(Clone)]
pub struct Io(Rc<Shared>);

struct Shared {
    requests: RefCell<VecDeque<Request>>,
    now: Cell<Time>,
    is_stopping: Cell<bool>,
    connections: Cell<u64>,
    temp_files: TempFiles,
}

impl Io {
    pub(crate) fn new(now: Time, temp_files: TempFiles) -> Self {
        Self(Rc::new(Shared {
            requests: RefCell::default(),
            now: now.into(),
            is_stopping: false.into(),
            connections: 0.into(),
            temp_files,
        }))
    }

    pub(crate) fn set_time(&self, now: Time) {
        self.0.now.set(now);
    }

    pub(crate) fn set_stopping(&self) {
        self.0.is_stopping.set(true);
    }

    pub(crate) fn take_request(&self) -> Option<Request> {
        self.0.requests.borrow_mut().pop_front()
    }

    pub(crate) fn new_connection_id(&self) -> ConnectionId {
        ConnectionId(self.0.connections.replace(self.0.connections.get() + 1))
    }

    /// The time of the current step. It moves only while the engine awaits something.
    #[inline]
    pub fn now(&self) -> Instant {
        self.0.now.get().instant
    }

    #[inline]
    pub fn system_time(&self) -> SystemTime {
        self.0.now.get().system
    }

    pub fn micros_since_1970(&self) -> u64 {
        self.system_time().duration_since(UNIX_EPOCH).map_or(0, |age| age.as_micros() as u64)
    }

    pub fn millis_since_1970(&self) -> u64 {
        self.micros_since_1970() / 1000
    }

    #[inline]
    pub fn check_stop(&self) -> Result<(), Failure> {
        if self.0.is_stopping.get() { Err(Failure::Stopped) } else { Ok(()) }
    }

    pub fn temp_file(&self, memory_bytes: usize) -> Box<dyn Spool> {
        (self.0.temp_files)(memory_bytes)
    }

    /// Storage for a sort, which needs no file for a small table.
    pub fn sort_file(&self) -> Box<dyn Spool> {
        self.temp_file(1 << 20)
    }

    pub fn report(&self, event: StatusEvent) {
        self.queue(Request::Report(event));
    }

    pub(crate) fn queue(&self, request: Request) {
        self.0.requests.borrow_mut().push_back(request);
    }

    /// Queues a request, and leaves it to the caller when to look for the answer.
    pub(crate) fn begin<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Pending<T> {
        let (reply, pending) = reply_channel();
        self.queue(request(reply));
        pending
    }

    pub async fn kafka<T>(
        &self,
        request: impl FnOnce(KafkaReply<T>) -> KafkaRequest,
    ) -> Result<T, Failure> {
        self.begin(|reply| Request::Kafka(request(reply))).answer().await?
    }

    pub(crate) async fn index<T>(
        &self,
        request: impl FnOnce(IndexReply<T>) -> IndexRequest,
    ) -> Result<T, IndexError> {
        self.begin(|reply| Request::Index(request(reply))).answer().await?
    }

    /// Repeats a call into the records crate until the registry has told it all that it needs.
    pub async fn with_registry<T>(
        &self,
        mut call: impl FnMut() -> Result<T, RecordError>,
    ) -> Result<T, Failure> {
        loop {
            match call() {
                Err(RecordError::Needs(need)) => match *need {
                    Need::Registry(need) => self.ask_registry(need).await?,
                    Need::Topic(_) => return Err(Failure::internal("a schema needs a topic")),
                },
                outcome => return Ok(outcome?),
            }
        }
    }

    pub(crate) async fn ask_registry(&self, need: RegistryNeed) -> Result<(), Failure> {
        let answer = self.registry(need.request.clone()).await?;
        need.answer(answer);
        Ok(())
    }

    pub(crate) async fn registry(
        &self,
        request: RegistryRequest,
    ) -> Result<RegistryAnswer, Failure> {
        self.begin(|reply| Request::Registry(request, reply)).answer().await?
    }

    /// Returns after at most `longest`, or as soon as any answer has come.
    pub(crate) async fn wait(&self, longest: Duration) -> Result<(), Failure> {
        Ok(self.begin(|reply| Request::Wait(longest, reply)).answer().await?)
    }

    /// It ends early, with an error, if the engine is to stop.
    pub async fn sleep(&self, duration: Duration) -> Result<(), Failure> {
        let end = self.now() + duration;
        while self.now() < end {
            self.check_stop()?;
            self.wait((end - self.now()).min(STOP_CHECK_INTERVAL)).await?;
        }
        self.check_stop()
    }

    /// Ends the step, so that the driver starts on the queued requests before the engine goes on.
    pub async fn let_driver_run(&self) {
        poll_fn(
            |_| if self.0.requests.borrow().is_empty() { Poll::Ready(()) } else { Poll::Pending },
        )
        .await
    }
}

//! Creates the topics of new tables beside the stream, many in each request.
//!
//! No failure is reported here. Opening the topic repeats what has failed, and reports it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::reads;
use crate::failure::Failure;
use crate::io::{Io, Task};
use crate::kafka::{TopicFacts, TopicSpec};
use crate::request::{KafkaRequest, Reply, reply_channel};

/// A broker answers one connection's requests in turn, so a larger request would hold up a commit.
const MOST_AT_ONCE: usize = 100;

/// A topic as it is to be if rowcast makes it.
#[derive(Clone)]
pub(crate) struct NewTopic {
    pub name: String,
    pub spec: TopicSpec,
    /// The least limit on a record's size that it should have.
    pub bytes: usize,
}

type Asked = Vec<(NewTopic, Reply<()>)>;

/// The handle by which tasks ask for topics.
#[derive(Clone)]
pub(crate) struct CreationQueue {
    asked: Rc<RefCell<Asked>>,
    pub(super) has_large_batches: bool,
}

pub(super) struct Creations<'a> {
    pub queue: CreationQueue,
    batch: Option<(BTreeSet<String>, Task<'a, Batch>)>,
    /// A limit that the brokers have taken, and that is above their default.
    accepted_bytes: Option<usize>,
}

/// The outcome of one batch.
#[derive(Default)]
pub(super) struct Batch {
    /// The topics that did not exist.
    pub missing: Asked,
    /// One for each of those, or none after a failure.
    pub made: Vec<TopicFacts>,
    accepted_bytes: Option<usize>,
}

impl CreationQueue {
    /// The least limit on a record's size that a topic should have, if rowcast makes it.
    pub fn wanted_bytes(&self, spec: &TopicSpec, has_large_rows: bool) -> usize {
        spec.wanted_bytes(has_large_rows || self.has_large_batches)
    }

    /// Says whether the topic has been made for this call.
    pub async fn create(&self, topic: NewTopic) -> bool {
        let (reply, mut pending) = reply_channel();
        self.asked.borrow_mut().push((topic, reply));
        pending.answer().await.is_ok()
    }
}

impl<'a> Creations<'a> {
    pub fn new(has_large_batches: bool) -> Self {
        let queue = CreationQueue { asked: Rc::default(), has_large_batches };
        Self { queue, batch: None, accepted_bytes: None }
    }

    /// Begins the next batch unless one is under way. `is_wanted` may still rule a topic out.
    pub fn begin_batch(&mut self, io: &'a Io, is_wanted: impl Fn(&str) -> bool) {
        let mut queue = self.queue.asked.borrow_mut();
        if self.batch.is_some() || queue.is_empty() {
            return;
        }
        let (count, mut names) = (queue.len().min(MOST_AT_ONCE), BTreeSet::new());
        let mut topics = Vec::from_iter(queue.drain(..count));
        topics.retain(|(it, _)| is_wanted(&it.name) && names.insert(it.name.clone()));
        // With the limit in the creation itself, no crash can leave a topic without it.
        for (topic, _) in topics.iter_mut().filter(|it| Some(it.0.bytes) == self.accepted_bytes) {
            topic.spec.tuning.push(("max.message.bytes".into(), topic.bytes.to_string()));
        }
        let task = Task::new(async move {
            let mut batch = Batch::default();
            if let Err(failure) = batch.create(io, topics).await {
                tracing::debug!("topics could not be made together: {failure}");
            }
            batch
        });
        self.batch = Some((names, task));
    }

    pub fn is_creating(&self, topic: &str) -> bool {
        self.batch.as_ref().is_some_and(|(names, _)| names.contains(topic))
    }

    /// Returns the batch that was under way, if it has ended.
    pub fn poll(&mut self) -> Option<Batch> {
        let batch = self.batch.as_mut()?.1.poll()?;
        (self.batch, self.accepted_bytes) = (None, batch.accepted_bytes.or(self.accepted_bytes));
        Some(batch)
    }
}

impl Batch {
    async fn create(
        &mut self,
        io: &Io,
        mut topics: Vec<(NewTopic, Reply<()>)>,
    ) -> Result<(), Failure> {
        let found = reads::find(io, topics.iter().map(|(it, _)| it.name.as_str())).await?;
        topics.retain(|(it, _)| !found.contains_key(&it.name));
        self.missing = topics;
        if self.missing.is_empty() {
            return Ok(());
        }
        let specs = self.missing.iter().map(|(it, _)| (it.name.clone(), it.spec.clone())).collect();
        let mut made = io.kafka(|reply| KafkaRequest::EnsureTopics(specs, reply)).await?;
        let wanted = made.iter_mut().zip(self.missing.iter().map(|(it, _)| it.bytes));
        let small = Vec::from_iter(wanted.filter(|(facts, bytes)| facts.max_bytes < *bytes));
        if !small.is_empty() {
            let limits =
                small.iter().map(|(facts, bytes)| (TopicFacts::clone(facts), *bytes)).collect();
            let raised = io.kafka(|reply| KafkaRequest::RaiseSizeLimits(limits, reply)).await?;
            for ((facts, bytes), raised) in small.into_iter().zip(raised) {
                self.accepted_bytes = Some(bytes).filter(|_| raised.max_bytes == bytes);
                *facts = raised;
            }
        }
        self.made = made;
        Ok(())
    }
}

//! The work on topics that is done before they are opened, for many at once.

use std::future::poll_fn;
use std::task::Poll;

use super::creation::CreationQueue;
use super::descriptions::Description;
use super::reads;
use super::resolver::TopicResolver;
use crate::failure::Failure;
use crate::kafka::TopicEnds;
use crate::request::KafkaRequest;

impl TopicResolver<'_> {
    pub fn creation_queue(&self) -> CreationQueue {
        self.creations.queue.clone()
    }

    /// Whether the producer makes the large batches that far brokers need.
    pub fn has_large_batches(&self) -> bool {
        self.creations.queue.has_large_batches
    }

    /// Whether several of the tables that were present at the start go to the topic.
    pub fn is_shared(&self, topic: &str) -> bool {
        self.states.shared.contains(topic)
    }

    /// Moves the creation of topics on.
    pub fn advance_creations(&mut self) {
        self.take_batch();
        // A topic that has a state exists, or else is lost. Only opening it may decide what follows.
        let is_unknown =
            |it: &str| self.states.get(it).is_none() && !self.settings.is_state_topic(it);
        self.creations.begin_batch(self.io, is_unknown);
        self.take_batch();
    }

    fn take_batch(&mut self) {
        let Some(batch) = self.creations.poll() else { return };
        let mut made = batch.made.into_iter();
        for (topic, reply) in batch.missing {
            let Some(facts) = made.next() else {
                self.perhaps_made.insert(topic.name);
                continue;
            };
            let ends = TopicEnds { id: facts.id.clone(), ends: vec![0; facts.partitions as usize] };
            self.states.identify(&topic.name, Some(&ends));
            self.states.edit(&topic.name).requested_bytes = Some(topic.bytes);
            self.descriptions.keep(Description { facts, ends }, self.io.now());
            reply.send(());
        }
    }

    /// Returns once no batch is making the topic, so that it is never opened half made.
    pub(super) async fn await_creation(&mut self, topic: &str) {
        poll_fn(|_| {
            self.take_batch();
            if self.creations.is_creating(topic) { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }

    /// What Kafka has lately said of the topic, if that is what its state expects.
    pub(super) async fn take_description(&mut self, topic: &str) -> Option<Description> {
        let count = self.descriptions.want(topic, self.io.now());
        if count > 0
            && self.states.get(topic).is_some()
            && let Err(failure) = self.describe_from(topic, count).await
        {
            tracing::debug!("topics could not be described together: {failure}");
        }
        let description = self.descriptions.take(topic, self.io.now())?;
        let is_expected = !self.states.is_replaced(topic, Some(&description.ends));
        (is_expected && !self.stale.contains(topic)).then_some(description)
    }

    /// Describes `first` and the topics after it that are, like it, open or not yet open.
    async fn describe_from(&mut self, first: &str, count: usize) -> Result<(), Failure> {
        let (io, is_open) = (self.io, |topic| self.destination(topic).is_some());
        let is_wanted = |topic: &_| {
            is_open(*topic) == is_open(first) && !self.descriptions.has(topic, io.now())
        };
        let mut found =
            reads::find(io, self.states.starting_at(first).filter(is_wanted).take(count)).await?;
        let names = found.keys().cloned().collect();
        for facts in io.kafka(|reply| KafkaRequest::DescribeTopics(names, reply)).await? {
            if let Some(ends) = found.remove(&facts.name) {
                self.descriptions.keep(Description { facts, ends }, io.now());
            }
        }
        Ok(())
    }
}

//! Turns a topic's name into the destination that its records are buffered for.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rowcast_records::error::UnfitKind;
use rowcast_records::topic::{Destination, TopicUse};

use super::creation::Creations;
use super::descriptions::Descriptions;
use super::states::TopicStates;
use crate::failure::Failure;
use crate::io::Io;
use crate::kafka::TopicFacts;
use crate::request::KafkaRequest;
use crate::settings::EngineSettings;

pub(crate) struct TopicResolver<'a> {
    pub(super) io: &'a Io,
    pub(super) settings: &'a EngineSettings,
    pub(super) states: TopicStates,
    opened: HashMap<String, Destination>,
    /// The opened topics whose settings a person may have changed since, to fix a hold.
    pub(super) stale: BTreeSet<String>,
    pub(super) descriptions: Descriptions,
    pub(super) creations: Creations<'a>,
    /// The topics that did not exist before a request to create them failed.
    pub(super) perhaps_made: BTreeSet<String>,
}

/// What a topic is opened for.
#[derive(Clone, Copy)]
pub(super) struct Purpose {
    pub topic_use: TopicUse,
    /// Whether the topic did not exist just now.
    pub is_new: bool,
    /// Whether one row can outgrow Kafka's default limit on a record.
    pub has_large_rows: bool,
}

impl<'a> TopicResolver<'a> {
    pub fn new(
        io: &'a Io,
        settings: &'a EngineSettings,
        states: TopicStates,
        has_large_batches: bool,
    ) -> Self {
        let (opened, stale, descriptions, perhaps_made) = Default::default();
        let creations = Creations::new(has_large_batches);
        Self { io, settings, states, opened, stale, descriptions, creations, perhaps_made }
    }

    /// Has the topic's settings read again before its next record.
    pub fn mark_stale(&mut self, topic: &str) {
        self.stale.insert(topic.into());
    }

    #[inline]
    pub fn states_mut(&mut self) -> &mut TopicStates {
        &mut self.states
    }

    /// `None` unless this session has opened the topic.
    pub(super) fn destination(&self, topic: &str) -> Option<Destination> {
        self.opened.get(topic).copied()
    }

    /// Unless the topic has just been `described`, it creates the topic if need be and reads its
    /// settings anew. The caller must have checked the topic's history.
    pub(super) async fn open(
        &mut self,
        topic: &str,
        Purpose { topic_use, is_new, has_large_rows }: Purpose,
        described: Option<TopicFacts>,
    ) -> Result<(TopicFacts, Destination), Failure> {
        self.refuse_state_topic(topic)?;
        let (io, spec) = (self.io, self.settings.new_topics.spec(topic, topic_use));
        let wanted_bytes = self.creations.queue.wanted_bytes(&spec, has_large_rows);
        let only = |mut all: Vec<TopicFacts>| {
            all.pop()
                .ok_or_else(|| Failure::internal("a topic that was asked for is not described"))
        };
        let mut facts = match described {
            Some(facts) => facts,
            None => {
                let topics = vec![(topic.into(), spec)];
                only(io.kafka(|reply| KafkaRequest::EnsureTopics(topics, reply)).await?)?
            }
        };
        self.stale.remove(topic);
        let is_new = self.perhaps_made.remove(topic) || is_new;
        // The limit is raised after the creation, since the brokers' default may be higher.
        let requested = self.states.get(topic).and_then(|state| state.requested_bytes);
        if is_new || requested.is_some_and(|bytes| bytes < wanted_bytes) {
            self.states.edit(topic).requested_bytes = Some(wanted_bytes);
            if facts.max_bytes < wanted_bytes {
                let limits = vec![(facts, wanted_bytes)];
                facts =
                    only(io.kafka(|reply| KafkaRequest::RaiseSizeLimits(limits, reply)).await?)?;
            }
        }
        let destination = io.kafka(|reply| KafkaRequest::OpenTopic(facts.clone(), reply)).await?;
        let destination = self.states.open(&facts, destination);
        self.opened.insert(topic.into(), destination);
        Ok((facts, destination))
    }

    /// A row can name its topic, and must not be able to write a checkpoint.
    pub(super) fn refuse_state_topic(&self, topic: &str) -> Result<(), Failure> {
        if self.settings.is_state_topic(topic) {
            let cause = "a record is routed to one of a connector's own topics".into();
            return Err(UnfitKind::TransformFailed.within(None, None, cause).into());
        }
        Ok(())
    }
}

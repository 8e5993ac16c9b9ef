//! Turns a topic's name into the destination that its records are buffered for.

use foldhash::HashMap;
use rowcast_records::error::UnfitKind;
use rowcast_records::topic::{Destination, TopicUse};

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
}

impl<'a> TopicResolver<'a> {
    pub fn new(io: &'a Io, settings: &'a EngineSettings, states: TopicStates) -> Self {
        Self { io, settings, states, opened: HashMap::default() }
    }

    #[inline]
    pub fn states_mut(&mut self) -> &mut TopicStates {
        &mut self.states
    }

    /// `None` unless this session has opened the topic.
    pub(super) fn destination(&self, topic: &str) -> Option<Destination> {
        self.opened.get(topic).copied()
    }

    /// Creates the topic unless it exists, and reads its settings anew. The caller must have checked
    /// the topic's history.
    pub(super) async fn open(
        &mut self,
        topic: &str,
        topic_use: TopicUse,
    ) -> Result<(TopicFacts, Destination), Failure> {
        self.refuse_state_topic(topic)?;
        let (io, spec) = (self.io, self.settings.new_topics.spec(topic, topic_use));
        let facts = io.kafka(|reply| KafkaRequest::EnsureTopic(topic.into(), spec, reply)).await?;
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

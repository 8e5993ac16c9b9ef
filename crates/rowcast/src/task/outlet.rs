//! The producer, and the topics that it has been given.

use foldhash::HashMap;
use rowcast_sink::{
    Cluster, Destination, Outlets, Publisher, SinkError, TopicFacts, TopicUse, UnfitKind,
};

use crate::config::Config;

pub struct Outlet<'a> {
    pub publisher: Publisher,
    pub config: &'a Config,
    cluster: &'a Cluster,
    opened: HashMap<String, Destination>,
}

impl<'a> Outlet<'a> {
    pub fn new(config: &'a Config, cluster: &'a Cluster, publisher: Publisher) -> Self {
        Self { publisher, config, cluster, opened: HashMap::default() }
    }

    /// Creates the topic unless it exists, and reads its settings anew.
    pub fn ready(
        &mut self,
        topic: &str,
        topic_use: TopicUse,
    ) -> Result<(TopicFacts, Destination), SinkError> {
        // A row can name its topic, and must not be able to write a checkpoint.
        if self.config.is_state_topic(topic) {
            let cause = "a record is routed to one of a connector's own topics".into();
            return Err(UnfitKind::TransformFailed.within(None, None, cause));
        }
        let found =
            self.cluster.ensure_topic(topic, &self.config.new_topics.spec(topic, topic_use))?;
        let facts = self.cluster.topic_facts(topic, found)?;
        let destination = self.publisher.destination(&facts)?;
        self.opened.insert(topic.into(), destination);
        Ok((facts, destination))
    }
}

impl Outlets for Outlet<'_> {
    fn is_live(&self) -> bool {
        true
    }

    fn open(&mut self, topic: &str, topic_use: TopicUse) -> Result<Destination, SinkError> {
        match self.opened.get(topic) {
            Some(destination) => Ok(*destination),
            None => self.ready(topic, topic_use).map(|(_, destination)| destination),
        }
    }
}

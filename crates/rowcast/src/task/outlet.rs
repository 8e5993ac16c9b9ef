//! The producer, and the topics that it has been given.

use foldhash::HashMap;
use rowcast_casting::TableName;
use rowcast_sink::{
    Cluster, Destination, Outlets, Publisher, Route, SinkError, TopicFacts, TopicUse, UnfitKind,
};

use super::topics::{Topics, chosen, compaction, reads};
use crate::config::Config;

pub struct Outlet<'a> {
    pub publisher: Publisher,
    pub config: &'a Config,
    pub cluster: &'a Cluster,
    pub topics: Topics,
    /// Each with whether it is compacted.
    opened: HashMap<String, (Destination, bool)>,
}

impl<'a> Outlet<'a> {
    pub fn new(
        (config, cluster): (&'a Config, &'a Cluster),
        publisher: Publisher,
        topics: Topics,
    ) -> Self {
        Self { publisher, config, cluster, topics, opened: HashMap::default() }
    }

    pub fn is_open(&self, topic: &str) -> bool {
        self.opened.contains_key(topic)
    }

    /// Creates the topic unless it exists, and reads its settings anew. Its history must be checked first.
    pub fn ready(
        &mut self,
        topic: &str,
        topic_use: TopicUse,
    ) -> Result<(TopicFacts, Destination), SinkError> {
        self.refuse_state_topic(topic)?;
        let found =
            self.cluster.ensure_topic(topic, &self.config.new_topics.spec(topic, topic_use))?;
        let facts = self.cluster.topic_facts(topic, found)?;
        let destination = self.topics.open(&facts, self.publisher.destination(&facts)?);
        self.opened.insert(topic.into(), (destination, facts.is_compacted));
        Ok((facts, destination))
    }

    /// A row can name its topic, and must not be able to write a checkpoint.
    fn refuse_state_topic(&self, topic: &str) -> Result<(), SinkError> {
        if self.config.is_state_topic(topic) {
            let cause = "a record is routed to one of a connector's own topics".into();
            return Err(UnfitKind::TransformFailed.within(None, None, cause));
        }
        Ok(())
    }

    /// For a topic that no table's route names. `chooser` is the table whose row chose it.
    fn open_other(
        &mut self,
        topic: &str,
        topic_use: TopicUse,
        chooser: Option<&TableName>,
    ) -> Result<(Destination, bool), SinkError> {
        self.refuse_state_topic(topic)?;
        let found = reads::find(self.cluster, [topic], &self.topics)?;
        if let Some(table) = chooser {
            chosen::admit(table, (topic, found.get(topic)), self)?;
        }
        self.topics.identify(topic, found.get(topic));
        reads::learn_key_partitions(self.config, &found, &mut self.topics)?;
        // Rows of any table may come to choose it.
        let topic_use = if chooser.is_some() && topic_use == TopicUse::Rows {
            TopicUse::Log
        } else {
            topic_use
        };
        self.ready(topic, topic_use).map(|(facts, destination)| (destination, facts.is_compacted))
    }
}

impl Outlets for Outlet<'_> {
    fn is_live(&self) -> bool {
        true
    }

    fn open(
        &mut self,
        topic: &str,
        topic_use: TopicUse,
        table: Option<&TableName>,
    ) -> Result<Destination, SinkError> {
        let chooser = table.filter(|table| self.config.rules.format.route(table) == Route::Varies);
        let (destination, is_compacted) = match self.opened.get(topic) {
            Some(opened) => *opened,
            None => self.open_other(topic, topic_use, chooser)?,
        };
        if let Some(table) = chooser {
            if is_compacted && topic_use == TopicUse::Rows {
                compaction::check_chosen(self.config, table, topic, &self.topics)?;
            }
            chosen::note(table, topic, self)?;
        }
        Ok(destination)
    }
}

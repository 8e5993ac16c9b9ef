//! What a start, or an import, does with the topics as it finds them.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;
use rowcast_records::transform::Route;

use super::history::TableTopic;
use super::reads::{self, Found};
use super::resolver::TopicResolver;
use crate::failure::Failure;
use crate::request::KafkaRequest;
use crate::state::{RecordCounts, StoredState, TopicsBaseline};
use crate::tables::TableStates;

pub const UNKNOWN_RECORDS_FIX: &str = "Fix: if Debezium wrote them, run `rowcast offsets import`. Otherwise use the \
    `name` and state.prefix of the connector that did, or another topic.prefix, or run `rowcast offsets reset`, which \
    resyncs each table's own topic and adds to a routed one";

impl TopicResolver<'_> {
    /// Checks the topics of all the tables that are `present`, and returns the baseline to store.
    /// With `requests_accept_foreign`, a resync that was asked for accepts another writer's records.
    pub async fn check_at_start(
        &mut self,
        stored: &StoredState,
        present: &BTreeSet<TableName>,
        requests_accept_foreign: bool,
        tables: &mut TableStates,
    ) -> Result<TopicsBaseline, Failure> {
        let rules = &self.settings.rules;
        // The replay of a held table checks its topic.
        let streamed = present.iter().filter(|name| tables.streams(name));
        let routes: Vec<_> =
            streamed.map(|name| (name, rules.route(name, tables.get(name)))).collect();
        let pairs: Vec<_> =
            routes.iter().filter_map(|(name, route)| TableTopic::of(name, route)).collect();
        let choosers = routes.iter().filter(|(_, route)| *route == Route::Varies).map(|it| it.0);
        let (choosers, mut named) = (BTreeSet::from_iter(choosers), BTreeSet::new());
        let shared = pairs.iter().filter(|pair| !named.insert(pair.topic));
        self.states.shared = shared.map(|pair| pair.topic.into()).collect();

        let is_first_start = stored.is_first_start();
        self.states.first_start_millis = match stored.baseline.filter(|_| stored.reset.is_none()) {
            Some(baseline) => baseline.first_start_millis,
            None => {
                // This precedes the search below, so that a record in between counts as another writer's.
                self.accept_all(stored.baseline.is_some()).await?;
                is_first_start.then(|| self.io.millis_since_1970() as i64)
            }
        };
        let found = reads::find_known(self.io, &Vec::from_iter(named), &self.states).await?;
        if is_first_start {
            self.refuse_records(&found, !choosers.is_empty()).await?;
        }
        self.check_history(&pairs, &found, requests_accept_foreign, tables).await?;
        self.check_chosen_before(&choosers, tables).await?;
        Ok(TopicsBaseline { first_start_millis: self.states.first_start_millis })
    }

    /// Accepts all that the topics hold now. It stores where each topic under the prefix ends,
    /// whether or not its table exists yet. From then on a table's own topic with no state must be empty.
    pub async fn accept_all(&mut self, keeps_partitions: bool) -> Result<(), Failure> {
        let (format, states) = (&self.settings.rules.format, &mut self.states);
        let prefix = format!("{}{}", format.topic_prefix, format.topic_delimiter);
        let all = self.io.kafka(KafkaRequest::TopicNames).await?;
        let mut names = Vec::from_iter(all.iter().map(String::as_str));
        names.retain(|name| name.starts_with(&prefix) || states.get(name).is_some());
        names.retain(|name| !self.settings.is_state_topic(name));
        let found = reads::find_known(self.io, &names, states).await?;
        let known: Vec<_> = states.iter().map(|(topic, _)| topic.to_owned()).collect();
        known.iter().for_each(|topic| states.identify(topic, found.get(topic)));
        for (topic, found) in &found {
            if states.get(topic).is_some() || found.ends.iter().any(|&end| end > 0) {
                states.identify(topic, Some(found));
                let state = states.edit(topic);
                state.counts = Some(RecordCounts::at(&found.ends));
                state.partitions.take_if(|_| !keeps_partitions);
            }
        }
        Ok(())
    }

    /// With no checkpoint, the records may be another connector's, or the checkpoint may have been lost.
    async fn refuse_records(&self, found: &Found, rows_choose: bool) -> Result<(), Failure> {
        let mut chosen = BTreeSet::new();
        if rows_choose {
            chosen = self.io.kafka(KafkaRequest::ChosenTopics).await?;
        }
        let chosen = reads::find(self.io, chosen.iter().map(String::as_str)).await?;
        let all: BTreeMap<_, _> =
            found.iter().chain(&chosen).map(|(topic, ends)| (topic.as_str(), ends)).collect();
        let problem = |topic| {
            format!("the topic {topic} holds records, but this connector has no checkpoint")
        };
        let mut problems: Vec<_> =
            reads::with_records(self.io, all).await?.into_keys().map(problem).collect();
        if problems.is_empty() {
            return Ok(());
        }
        problems.push(UNKNOWN_RECORDS_FIX.into());
        Err(Failure::Refused(problems))
    }
}

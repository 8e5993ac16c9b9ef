//! What a start, or an import, does with the topics as it finds them.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;
use rowcast_sink::{
    Cluster, Isolation, Reader, RecordCounts, Route, Stage, StateWriter, Stored, TopicState,
    TopicsBaseline,
};

use super::Pipeline;
use super::topics::history::{self, Place};
use super::topics::reads::{self, Found};
use super::topics::{Topics, chosen};
use crate::config::Config;
use crate::failure::Failure;
use crate::vitals;

pub const UNKNOWN_RECORDS_FIX: &str = "Fix: if Debezium wrote them, run `rowcast offsets import`. Otherwise use the \
    `name` and state.prefix of the connector that did, or another topic.prefix, or run `rowcast offsets reset`, which \
    resyncs each table's own topic and adds to a routed one";

/// Checks the topics of all the tables that are `present`, once the waiting signals are taken up.
/// With `heeds_requests`, a resync that waits accepts another writer's records.
pub fn check_topics(
    pipeline: &mut Pipeline<'_>,
    stored: &Stored,
    present: &BTreeSet<TableName>,
    heeds_requests: bool,
) -> Result<(), Failure> {
    let Pipeline { config, cluster, output, ledger, .. } = pipeline;
    let (outlet, format) = (&mut output.outlet, &config.rules.format);
    let captured = present.iter().filter(|name| ledger.captures(name));
    let routes: Vec<_> = captured.map(|name| (name, format.route(name))).collect();
    let places: Vec<_> = routes.iter().filter_map(|(name, route)| Place::of(name, route)).collect();
    let choosers = routes.iter().filter(|(_, route)| *route == Route::Varies).map(|it| it.0);
    let (choosers, mut named) = (BTreeSet::from_iter(choosers), BTreeSet::new());
    let shared = places.iter().filter(|place| !named.insert(place.topic));
    outlet.topics.shared = shared.map(|place| place.topic.into()).collect();

    let is_first_start = stored.is_first_start();
    let baseline = stored.baseline.filter(|_| stored.reset.is_none());
    outlet.topics.first_start_millis = match baseline {
        Some(baseline) => baseline.first_start_millis,
        None => {
            // Before the topics are searched, so that a record in between counts as another writer's.
            accept_all(config, cluster, stored.baseline.is_some(), &mut outlet.topics)?;
            is_first_start.then(|| vitals::now_micros() as i64 / 1000)
        }
    };
    let found = reads::find(cluster, named, &outlet.topics)?;
    if is_first_start {
        refuse_records(config, cluster, &found, !choosers.is_empty())?;
    }
    history::check((&places, &found), heeds_requests, ledger, outlet)?;
    chosen::check_known(&choosers, ledger, outlet)?;
    let now = TopicsBaseline { first_start_millis: outlet.topics.first_start_millis };
    if stored.baseline != Some(now) {
        output.states.baseline(&mut output.stage, Some(&now));
    }
    Ok(())
}

/// Stages the states that accept all that the topics hold now, as Debezium has left them.
pub fn take_over_topics(
    (config, cluster): (&Config, &Cluster),
    stored: BTreeMap<String, TopicState>,
    states: &StateWriter,
    stage: &mut Stage,
) -> Result<(), Failure> {
    let mut topics = Topics::new(stored);
    accept_all(config, cluster, false, &mut topics)?;
    topics.save(|topic, state| states.topic(stage, topic, state));
    states.baseline(stage, Some(&TopicsBaseline::default()));
    Ok(())
}

/// Stores where each topic under the prefix ends, whether or not its table exists yet. From then on
/// a table's own topic with no state must be empty.
fn accept_all(
    config: &Config,
    cluster: &Cluster,
    keeps_partitions: bool,
    topics: &mut Topics,
) -> Result<(), Failure> {
    let format = &config.rules.format;
    let prefix = format!("{}{}", format.topic_prefix, format.topic_delimiter);
    let mut names = cluster.topic_names()?;
    names.retain(|name| name.starts_with(&prefix) || topics.get(name).is_some());
    names.retain(|name| !config.is_state_topic(name));
    let found = reads::find(cluster, names.iter().map(String::as_str), topics)?;
    let known: Vec<_> = topics.iter().map(|(topic, _)| topic.to_owned()).collect();
    known.iter().for_each(|topic| topics.identify(topic, found.get(topic)));
    for (topic, found) in &found {
        if topics.get(topic).is_some() || found.ends.iter().any(|&end| end > 0) {
            topics.identify(topic, Some(found));
            let state = topics.edit(topic);
            state.counts = Some(RecordCounts::at(&found.ends));
            state.partitions.take_if(|_| !keeps_partitions);
        }
    }
    Ok(())
}

/// With no checkpoint, the records may be another connector's, or the checkpoint may have been lost.
fn refuse_records(
    config: &Config,
    cluster: &Cluster,
    found: &Found,
    rows_choose: bool,
) -> Result<(), Failure> {
    let mut chosen = BTreeSet::new();
    if rows_choose {
        let reader = Reader::new(&config.kafka, Isolation::Committed)?;
        chosen = config.store.chosen_topics(cluster, &reader)?;
    }
    let chosen =
        reads::find(cluster, chosen.iter().map(String::as_str), &Topics::new(BTreeMap::new()))?;
    let all: BTreeMap<_, _> = found.iter().chain(&chosen).map(|(it, ends)| (&**it, ends)).collect();
    let problem =
        |topic| format!("the topic {topic} holds records, but this connector has no checkpoint");
    let mut problems: Vec<_> = reads::with_records(config, all)?.into_keys().map(problem).collect();
    if problems.is_empty() {
        return Ok(());
    }
    problems.push(UNKNOWN_RECORDS_FIX.into());
    Err(Failure::Refused(problems))
}

//! Checks the topics that a connector writes: its own state topics, and the topics of its records.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::kafka::{TopicFacts, TopicSpec, is_same_topic};
use rowcast_engine::state::{StoredState, TableState};
use rowcast_engine::topics::{UNKNOWN_RECORDS_FIX, compaction, reads, replaces_keys};
use rowcast_records::encode::Plan;
use rowcast_records::error::UnfitKind;
use rowcast_records::format::Side;
use rowcast_records::topic::TopicUse;
use rowcast_settings::Config;
use rowcast_sink::kafka::Cluster;

use super::acls;
use super::findings::{Findings, KAFKA};
use crate::connections::Kafka;
use crate::context::Context;

/// Kafka's default for `max.message.bytes`. A broker tells its own default only to an account that
/// has rights on the cluster.
const DEFAULT_MAX_BYTES: usize = 1_048_588;

/// Checks the offsets topic and the topics that signals come from. Returns the connector's state, if
/// the ACLs allow reading it.
pub fn check_state_topics(
    config: &Config,
    kafka: &Kafka,
    findings: &mut Findings,
) -> Result<Option<StoredState>, Failure> {
    let (store, cluster) = (&config.store, &kafka.cluster);
    let spec = TopicSpec::for_state(config.engine.new_topics.default.replicas);
    acls::check_group_and_transactions(config, cluster, findings)?;
    if let Some((topic, settings)) = config.signal_source()
        && let Some(cluster) = findings.ok_or_report(topic, Cluster::connect(settings))
    {
        acls::check_topic(config, &cluster, topic, &spec, &["Read"], findings)?;
    }
    acls::check_topic(config, cluster, &store.signals_topic, &spec, &["Read"], findings)?;
    let needed = ["Read", "Write"];
    let may_read =
        acls::check_topic(config, cluster, &store.offsets_topic, &spec, &needed, findings)?;
    for problem in store.topic_problems(cluster)? {
        findings.problem(KAFKA, problem);
    }
    may_read.then(|| kafka.load_state(config)).transpose()
}

/// How large a topic's records may be.
#[derive(Clone, Copy)]
pub struct SizeLimit {
    pub max_bytes: usize,
    pub topic_exists: bool,
}

/// What the check has learnt of a topic.
enum Topic {
    /// The ACLs do not allow reading it.
    Unreadable,
    /// It would be created with this limit on its records' size.
    Absent {
        max_bytes: usize,
    },
    Present(TopicFacts),
}

/// Checks the topics of a connector's records. It asks Kafka about each topic only once.
pub struct TopicChecker<'a> {
    context: &'a Context<'a>,
    cluster: &'a Cluster,
    /// Whether a record on a topic is a problem, as it is before a first start.
    must_be_empty: bool,
    topics: BTreeMap<String, Topic>,
    /// For each compacted topic, the tables so far that go there, and the ids of their keys' schemas.
    tables_by_compacted_topic: BTreeMap<String, Vec<(TableName, Option<u32>)>>,
}

impl Topic {
    fn facts(&self) -> Option<&TopicFacts> {
        if let Self::Present(facts) = self { Some(facts) } else { None }
    }

    fn size_limit(&self) -> Option<SizeLimit> {
        match *self {
            Self::Unreadable => None,
            Self::Absent { max_bytes } => Some(SizeLimit { max_bytes, topic_exists: false }),
            Self::Present(TopicFacts { max_bytes, .. }) => {
                Some(SizeLimit { max_bytes, topic_exists: true })
            }
        }
    }
}

impl<'a> TopicChecker<'a> {
    pub fn new(context: &'a Context<'a>, cluster: &'a Cluster, must_be_empty: bool) -> Self {
        let (topics, tables_by_compacted_topic) = Default::default();
        Self { context, cluster, must_be_empty, topics, tables_by_compacted_topic }
    }

    /// Checks a table's topic, and returns its size limit. There is no limit to return if the
    /// table's rows choose their topics, or if the topic cannot be read.
    pub async fn check_table(
        &mut self,
        plan: &Plan,
        state: Option<&TableState>,
        findings: &mut Findings,
    ) -> Option<SizeLimit> {
        let (context, name, topic) = (self.context, plan.table(), plan.route.topic()?);
        self.check_once(topic, compaction::topic_use(context.settings, plan, false), findings)
            .await;
        let found = self.topics.get(topic)?;
        let mut size_limit = found.size_limit()?;
        let spec = context.settings.new_topics.spec(topic, plan.topic_use);
        if !size_limit.topic_exists {
            size_limit.max_bytes =
                size_limit.max_bytes.max(spec.wanted_bytes(plan.layout.can_be_large()));
        }
        if state.is_some_and(|state| has_lost_records(state, topic, found.facts())) {
            let cause = format!("its topic {topic} was deleted, and the records on it are lost");
            findings.failure(name, UnfitKind::TopicMissing.at(name, None, cause));
        }
        // Only a transform can put two tables on one topic.
        if found.facts().is_some_and(|facts| facts.is_compacted)
            && !context.rules.format.transforms.is_empty()
        {
            let tables = self.tables_by_compacted_topic.entry(topic.into()).or_default();
            let others = tables.iter().map(|(other, key_schema_id)| (other, *key_schema_id));
            let outcome = compaction::check(context.io, context.settings, plan, topic, others);
            findings.ok_or_report(name, outcome.await);
            // A registry that does not answer is reported with the table's schemas.
            let key = context.with_registry(|| plan.schema(Side::Key)).ok().flatten();
            tables.push((name.clone(), key.and_then(|key| key.id)));
        }
        Some(size_limit)
    }

    /// Fails if the table's key has changed, and its topic cannot take the new key. Call it after
    /// [`Self::check_table`].
    pub async fn check_key(
        &self,
        plan: &Plan,
        state: Option<&TableState>,
        captured: &BTreeSet<TableName>,
    ) -> Result<(), Failure> {
        let Some(topic) = plan.route.topic() else { return Ok(()) };
        let facts = match self.topics.get(topic) {
            Some(Topic::Present(facts)) => Some(facts),
            Some(Topic::Absent { .. }) => None,
            // Why the topic cannot be read is already reported.
            Some(Topic::Unreadable) | None => return Ok(()),
        };
        let captured = || captured.iter().cloned().collect();
        let Context { io, rules, .. } = self.context;
        replaces_keys(io, rules, plan, facts, state, captured).await.map(drop)
    }

    /// Checks the topics of heartbeats, transaction metadata and schema changes.
    pub async fn finish(mut self, findings: &mut Findings) {
        self.must_be_empty = false;
        for (_, topic) in &self.context.rules.format.metadata_topics {
            self.check_once(topic, TopicUse::Events, findings).await;
        }
        let security = &self.context.config.kafka.security;
        let has_login = security.sasl.is_some() || security.tls.get().identity.is_some();
        if has_login && self.topics.values().any(|topic| matches!(topic, Topic::Absent { .. })) {
            findings.note(
                KAFKA,
                "on a topic that does not exist yet, an ACL for Read cannot be told from one for Write",
            );
        }
    }

    async fn check_once(&mut self, topic: &str, topic_use: TopicUse, findings: &mut Findings) {
        if !self.topics.contains_key(topic) {
            match self.check(topic, topic_use, findings).await {
                Ok(found) => drop(self.topics.insert(topic.into(), found)),
                Err(failure) => findings.failure(topic, failure),
            }
        }
    }

    async fn check(
        &self,
        topic: &str,
        topic_use: TopicUse,
        findings: &mut Findings,
    ) -> Result<Topic, Failure> {
        let (config, cluster) = (self.context.config, self.cluster);
        let spec = config.engine.new_topics.spec(topic, topic_use);
        let needed = ["Read", "Write", "DescribeConfigs"];
        if !acls::check_topic(config, cluster, topic, &spec, &needed, findings)? {
            return Ok(Topic::Unreadable);
        }
        let Some(facts) = cluster.describe_topics(&[topic])?.pop() else {
            return Ok(Topic::Absent { max_bytes: spec.max_bytes().unwrap_or(DEFAULT_MAX_BYTES) });
        };
        if facts.is_compacted && topic_use == TopicUse::Keyless {
            let text = format!(
                "it would halt with keyless_topic_compacted: it is compacted, and its records have no key. Fix: {}",
                config.engine.fixes.alter_topic(topic, "cleanup.policy=delete")
            );
            findings.problem(topic, text);
        }
        if self.must_be_empty && reads::holds_records(self.context.io, topic).await? {
            let text = "it holds records, but this connector has no checkpoint";
            findings.problem(topic, format!("{text}. {UNKNOWN_RECORDS_FIX}"));
        }
        Ok(Topic::Present(facts))
    }
}

/// Whether the topic that the table's rows went to was deleted, with no snapshot due to refill it.
fn has_lost_records(state: &TableState, topic: &str, found: Option<&TopicFacts>) -> bool {
    let was_written = state.published && state.topic.as_deref() == Some(topic);
    let is_gone = |id: &String| found.is_none_or(|found| !is_same_topic(id, &found.id, false));
    let refills =
        state.phase.snapshot().is_some_and(|it| it.filter.is_none() && !it.is_automatic());
    was_written && !refills && state.topic_id.as_ref().is_some_and(is_gone)
}

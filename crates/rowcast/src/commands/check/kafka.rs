//! The topics, and the ACLs on them.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use rowcast_sink::{
    Cluster, Plan, Sasl, Side, SinkError, Stored, TableState, TopicAccess, TopicSpec, TopicUse,
    UnfitKind, is_same_topic, shell_quoted,
};

use super::Severity::{Note, Problem};
use super::{Findings, KAFKA, Kafka};
use crate::config::Config;
use crate::failure::Failure;
use crate::task::{UNKNOWN_RECORDS_FIX, compaction};

/// Kafka's own default, which a broker does not tell to an account without rights on the cluster.
const DEFAULT_MAX_BYTES: usize = 1_048_588;

/// How large a topic's records may be.
#[derive(Clone, Copy)]
pub struct Room {
    pub max_bytes: usize,
    pub exists: bool,
}

pub struct Topics<'a> {
    config: &'a Config,
    cluster: &'a Cluster,
    must_be_empty: bool,
    examined: BTreeMap<String, Option<Room>>,
    /// The id of each examined topic that exists.
    ids: BTreeMap<String, String>,
    /// The examined topics that are compacted, each with its tables so far and their keys' schema ids.
    compacted: BTreeMap<String, Vec<(TableName, Option<u32>)>>,
}

fn lacks(
    config: &Config,
    (kind, flag): (&str, &str),
    name: &str,
    operations: &[&str],
    findings: &mut Findings,
) {
    if operations.is_empty() {
        return;
    }
    let principal = match &config.kafka.security.sasl {
        Some(Sasl::Password { user, .. }) => shell_quoted(&format!("User:{user}")),
        _ => "\"User:$PRINCIPAL\"".into(),
    };
    // One ACL serves all the topics that start alike.
    let format = &config.rules.format;
    let starts = [
        format!("{}{}", format.topic_prefix, format.topic_delimiter),
        format!("{}.", config.store.transactional_id),
    ];
    let start = starts.iter().find(|start| kind == "Topic" && name.starts_with(*start));
    let (shown, resource) = match start {
        Some(start) => (format!("{start}*"), format!("{start} --resource-pattern-type prefixed")),
        None => (name.into(), name.into()),
    };
    let flags: String =
        operations.iter().map(|operation| format!(" --operation {operation}")).collect();
    findings.add(Problem, KAFKA, format!(
        "no ACL allows {} on {kind} {shown}. Fix: {} --add --allow-principal {principal}{flags} --{flag} {resource}",
        operations.join(", "),
        config.kafka.tool("kafka-acls"),
    ));
}

/// Whether the topic exists, unless the ACLs hide that.
fn check_access(
    (config, cluster): (&Config, &Cluster),
    (topic, spec): (&str, &TopicSpec),
    needed: &[&'static str],
    findings: &mut Findings,
) -> Result<Option<bool>, SinkError> {
    let (mut missing, exists) = match cluster.access_to_topic(topic, needed)? {
        TopicAccess::Lacks(missing) => (missing, Some(true)),
        TopicAccess::Absent => (Vec::new(), Some(false)),
        TopicAccess::Hidden => (vec!["Read", "Write"], None),
    };
    if exists != Some(true) {
        missing.extend(
            (needed.contains(&"DescribeConfigs") && !cluster.may_read_settings(topic))
                .then_some("DescribeConfigs"),
        );
        match cluster.rehearse_creation(topic, spec) {
            Err(error) if error.to_string().contains("no ACL allows") => missing.push("Create"),
            outcome => drop(findings.attempt(topic, outcome)),
        }
    }
    lacks(config, ("Topic", "topic"), topic, &missing, findings);
    Ok(exists.filter(|_| missing.iter().all(|it| ["Write", "Create"].contains(it))))
}

/// Returns what the connector has stored, if that may be read.
pub fn own_topics(
    config: &Config,
    (cluster, reader): Kafka<'_>,
    findings: &mut Findings,
) -> Result<Option<Stored>, Failure> {
    let (store, spec) = (&config.store, TopicSpec::for_state(config.new_topics.default.replicas));
    let id = &store.transactional_id;
    let sees_group = cluster.may_see_group(id);
    if !sees_group {
        lacks(config, ("Group", "group"), id, &["Read"], findings);
    }
    // One that runs has the ACL, and a broker with no limit on time-outs would let the question fence it.
    if !(sees_group && store.seems_to_run(cluster)? || cluster.may_use_transactional_id(id)?) {
        lacks(config, ("TransactionalId", "transactional-id"), id, &["Write"], findings);
    }
    if let Some((topic, kafka)) = &config.signals.topic
        && let Some(cluster) = findings.attempt(topic, Cluster::connect(kafka))
    {
        check_access((config, &cluster), (topic, &spec), &["Read"], findings)?;
    }
    check_access((config, cluster), (&store.signals_topic, &spec), &["Read"], findings)?;
    let exists = check_access(
        (config, cluster),
        (&store.offsets_topic, &spec),
        &["Read", "Write"],
        findings,
    )?;
    for problem in store.topic_problems(cluster)? {
        findings.add(Problem, KAFKA, problem);
    }
    Ok(exists.map(|_| store.load(cluster, reader)).transpose()?.map(|(stored, _)| stored))
}

impl<'a> Topics<'a> {
    pub fn new(config: &'a Config, cluster: &'a Cluster, must_be_empty: bool) -> Self {
        let (examined, ids, compacted) = Default::default();
        Self { config, cluster, must_be_empty, examined, ids, compacted }
    }

    /// `None` if the table's rows choose their topics, or the ACLs hide its topic.
    pub fn examine_table(
        &mut self,
        (plan, state): (&Plan, Option<&TableState>),
        findings: &mut Findings,
    ) -> Option<Room> {
        let (name, topic) = (plan.table(), plan.route.topic()?);
        let room = self.examine(topic, compaction::topic_use(self.config, plan, false), findings);
        let room = findings.attempt(topic, room).flatten()?;
        let written = state.filter(|it| it.published && it.topic.as_deref() == Some(topic));
        let known = written.filter(|it| it.copy.is_none()).and_then(|it| it.topic_id.as_ref());
        if known
            .is_some_and(|id| self.ids.get(topic).is_none_or(|it| !is_same_topic(id, it, false)))
        {
            let cause = format!("its topic {topic} was deleted, and the records on it are lost");
            findings.attempt(name, Err::<(), _>(UnfitKind::TopicMissing.at(name, None, cause)));
        }
        if let Some(tables) = self.compacted.get_mut(topic) {
            let others = tables.iter().map(|(other, key_id)| (other, *key_id));
            findings.attempt(name, compaction::check(self.config, (plan, topic), others));
            // A registry that does not answer is reported with the table's schemas.
            let key = plan.schema(Side::Key).ok().flatten();
            tables.push((name.clone(), key.and_then(|key| key.id)));
        }
        Some(room)
    }

    fn examine(
        &mut self,
        topic: &str,
        topic_use: TopicUse,
        findings: &mut Findings,
    ) -> Result<Option<Room>, Failure> {
        if let Some(room) = self.examined.get(topic) {
            return Ok(*room);
        }
        let Self { config, cluster, .. } = *self;
        let spec = config.new_topics.spec(topic, topic_use);
        let exists = check_access(
            (config, cluster),
            (topic, &spec),
            &["Read", "Write", "DescribeConfigs"],
            findings,
        )?;
        let room = match exists.map(|_| cluster.find_topic(topic)).transpose()? {
            None => None,
            Some(None) => {
                let given = spec.settings.iter().rfind(|(name, _)| name == "max.message.bytes");
                let max_bytes =
                    given.and_then(|(_, value)| value.parse().ok()).unwrap_or(DEFAULT_MAX_BYTES);
                Some(Room { max_bytes, exists: false })
            }
            Some(Some(found)) => {
                let facts = cluster.topic_facts(topic, found)?;
                self.ids.insert(topic.into(), facts.id.clone());
                if facts.is_compacted && !config.rules.format.transforms.is_empty() {
                    self.compacted.insert(topic.into(), Vec::new());
                }
                if facts.is_compacted && topic_use == TopicUse::Keyless {
                    findings.add(Problem, topic, format!(
                        "it would halt with keyless_topic_compacted: it is compacted, and its records have no key. \
                         Fix: {} --alter --topic {topic} --add-config cleanup.policy=delete",
                        config.kafka.tool("kafka-configs")
                    ));
                }
                if self.must_be_empty && cluster.holds_records(topic, &config.kafka)? {
                    let text = format!(
                        "it holds records, but this connector has no checkpoint. {UNKNOWN_RECORDS_FIX}"
                    );
                    findings.add(Problem, topic, text);
                }
                Some(Room { max_bytes: facts.max_bytes, exists: true })
            }
        };
        self.examined.insert(topic.into(), room);
        Ok(room)
    }

    /// Examines the topics that are no table's.
    pub fn finish(mut self, findings: &mut Findings) {
        self.must_be_empty = false;
        for (_, topic) in &self.config.rules.format.notices {
            let examined = self.examine(topic, TopicUse::Events, findings);
            findings.attempt(topic, examined);
        }
        let security = &self.config.kafka.security;
        let has_login = security.sasl.is_some()
            || security.tls.as_ref().is_some_and(|tls| tls.identity.is_some());
        if has_login && self.examined.values().flatten().any(|room| !room.exists) {
            findings.add(Note, KAFKA, "on a topic that does not exist yet, an ACL for Read cannot be told from one for Write");
        }
    }
}

//! What a topic is created with.

const POLICY: &str = "cleanup.policy";

/// For a count, -1 is the broker's default.
#[derive(Clone, Debug)]
pub struct TopicSpec {
    pub partitions: i32,
    pub replicas: i32,
    /// Of a repeated name the last wins.
    pub settings: Vec<(String, String)>,
    /// Settings that rowcast prefers, and does without where the brokers refuse them. `settings`
    /// override them. Of a repeated name, the last value that the brokers take wins.
    pub tuning: Vec<(String, String)>,
}

pub struct NewTopics {
    pub default: TopicSpec,
    /// The first that takes a topic has it.
    pub groups: Vec<TopicGroup>,
    /// Whether what no setting says is left to the broker, whatever the topic is for.
    pub are_plain: bool,
}

/// Says whether a topic is in the list.
pub type TopicList = Box<dyn Fn(&str) -> bool + Send + Sync>;

pub struct TopicGroup {
    pub include: TopicList,
    pub exclude: TopicList,
    pub spec: TopicSpec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopicUse {
    /// Each key is one row, so its last record says all.
    Rows,
    /// Keys order the records, and may be shared by several.
    Events,
    /// It holds a table's rows, but a key may not be one row's alone. So every record is kept.
    Log,
    /// The same, where several tables are known to be on it.
    Merged,
    Keyless,
}

impl NewTopics {
    pub fn spec(&self, topic: &str, topic_use: TopicUse) -> TopicSpec {
        const WEEK_MS: &str = "604800000";
        const KEPT: [(&str, &str); 3] =
            [(POLICY, "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")];
        let given = self.group(topic).unwrap_or(&self.default);
        let drops_compaction =
            topic_use == TopicUse::Merged && given.compacts() && !self.group_compacts(topic);
        let mut spec = match topic_use {
            _ if self.are_plain && !drops_compaction => return given.clone(),
            TopicUse::Rows => {
                given.with(&[(POLICY, "compact")]).tuned(&[("min.compaction.lag.ms", WEEK_MS)])
            }
            TopicUse::Events => given.with(&[]),
            TopicUse::Log | TopicUse::Merged => given.with(&KEPT),
            TopicUse::Keyless => TopicSpec { partitions: 1, ..given.with(&KEPT) },
        };
        spec.settings.extend(given.settings.iter().cloned());
        if topic_use == TopicUse::Keyless || drops_compaction {
            spec.settings.push((POLICY.into(), "delete".into()));
        }
        spec
    }

    /// Whether a group that names the topic asks for compaction. That says that the topic's keys
    /// are unique, however many tables it has.
    pub fn group_compacts(&self, topic: &str) -> bool {
        self.group(topic).is_some_and(TopicSpec::compacts)
    }

    fn group(&self, topic: &str) -> Option<&TopicSpec> {
        let group = self.groups.iter().find(|it| (it.include)(topic) && !(it.exclude)(topic));
        group.map(|group| &group.spec)
    }
}

impl TopicSpec {
    /// For a topic of state. A start reads all that is left of it, so it is compacted early.
    pub fn for_state(replicas: i32) -> Self {
        let settings = owned(&[(POLICY, "compact")]);
        Self { partitions: 1, replicas, settings, tuning: Vec::new() }.tuned(&[
            // This is the least that Confluent Cloud takes.
            ("segment.bytes", "52428800"),
            ("segment.bytes", "4194304"),
            ("max.message.bytes", "4194304"),
            ("min.compaction.lag.ms", "0"),
            ("min.cleanable.dirty.ratio", "0.01"),
            ("delete.retention.ms", "600000"),
        ])
    }

    /// The same counts, with these settings alone.
    pub fn with(&self, settings: &[(&str, &str)]) -> Self {
        Self { settings: owned(settings), tuning: Vec::new(), ..*self }
    }

    fn compacts(&self) -> bool {
        let policy = self.settings.iter().rfind(|(name, _)| name == POLICY);
        policy.is_some_and(|(_, value)| value.contains("compact"))
    }

    pub fn tuned(self, tuning: &[(&str, &str)]) -> Self {
        Self { tuning: owned(tuning), ..self }
    }
}

fn owned(settings: &[(&str, &str)]) -> Vec<(String, String)> {
    settings.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

pub fn has_topic_characters(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

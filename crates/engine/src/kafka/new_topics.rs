//! Chooses the partitions, replicas and settings that a new topic is created with.

use rowcast_records::topic::TopicUse;

const POLICY: &str = "cleanup.policy";
/// The limit that a topic gets for large values or batches. Confluent Cloud takes no more.
const LARGE_RECORD_BYTES: usize = 8 << 20;

/// What one topic is created with.
#[derive(Clone, Debug)]
pub struct TopicSpec {
    /// -1 is the broker's default.
    pub partitions: i32,
    /// -1 is the broker's default.
    pub replicas: i32,
    /// Settings that the topic must have. If a name is repeated, its last value wins.
    pub settings: Vec<(String, String)>,
    /// Settings that rowcast prefers, and does without if the brokers refuse them. `settings`
    /// override them. If a name is repeated, the last value that the brokers take wins.
    pub tuning: Vec<(String, String)>,
}

/// The user's `topic.creation.*` settings.
pub struct NewTopics {
    /// For a topic that is in no group.
    pub default: TopicSpec,
    /// A topic belongs to the first group that matches it.
    pub groups: Vec<TopicGroup>,
    /// Whether a topic gets only the user's settings, and none that rowcast chooses by its use.
    pub are_plain: bool,
}

/// Says whether a topic's name is in a list.
pub type TopicList = Box<dyn Fn(&str) -> bool + Send + Sync>;

/// One of `topic.creation.groups`: the topics that it matches, and what they are created with.
pub struct TopicGroup {
    pub include: TopicList,
    pub exclude: TopicList,
    pub spec: TopicSpec,
}

impl NewTopics {
    /// The user's settings for the topic, on top of those that suit its use.
    pub fn spec(&self, topic: &str, topic_use: TopicUse) -> TopicSpec {
        const WEEK_MS: &str = "604800000";
        const KEEP_ALL: [(&str, &str); 3] =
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
            TopicUse::Log | TopicUse::Merged => given.with(&KEEP_ALL),
            TopicUse::Keyless => TopicSpec { partitions: 1, ..given.with(&KEEP_ALL) },
        };
        spec.settings.extend(given.settings.iter().cloned());
        if topic_use == TopicUse::Keyless || drops_compaction {
            spec.settings.push((POLICY.into(), "delete".into()));
        }
        spec
    }

    /// Whether the topic's group asks for compaction. By that the user says that the topic's keys
    /// are unique, however many tables are on it.
    pub fn group_compacts(&self, topic: &str) -> bool {
        self.group(topic).is_some_and(TopicSpec::compacts)
    }

    fn group(&self, topic: &str) -> Option<&TopicSpec> {
        let group = self.groups.iter().find(|it| (it.include)(topic) && !(it.exclude)(topic));
        group.map(|group| &group.spec)
    }
}

impl TopicSpec {
    /// For a topic that holds rowcast's own state. Each start reads the whole topic, so it is
    /// compacted early. Commit markers outlive compaction, hence the short `delete.retention.ms`.
    pub fn for_state(replicas: i32) -> Self {
        let settings = owned(&[(POLICY, "compact")]);
        Self { partitions: 1, replicas, settings, tuning: Vec::new() }.tuned(&[
            // Confluent Cloud takes no smaller segments, and so refuses the next value.
            ("segment.bytes", "52428800"),
            ("segment.bytes", "4194304"),
            ("max.message.bytes", "4194304"),
            ("min.compaction.lag.ms", "0"),
            ("min.cleanable.dirty.ratio", "0.01"),
            ("delete.retention.ms", "600000"),
        ])
    }

    /// A spec with the same partitions and replicas, these settings alone, and no tuning.
    pub fn with(&self, settings: &[(&str, &str)]) -> Self {
        Self { settings: owned(settings), tuning: Vec::new(), ..*self }
    }

    /// The limit on a record's size, if the user has given one.
    pub fn max_bytes(&self) -> Option<usize> {
        self.settings.iter().rfind(|(name, _)| name == "max.message.bytes")?.1.parse().ok()
    }

    /// The least limit on a record's size that a topic should have, if rowcast makes it.
    /// `is_large` says that its rows, or the producer's batches, can outgrow Kafka's default limit.
    pub fn wanted_bytes(&self, is_large: bool) -> usize {
        self.max_bytes().unwrap_or(if is_large { LARGE_RECORD_BYTES } else { 0 })
    }

    fn compacts(&self) -> bool {
        let policy = self.settings.iter().rfind(|(name, _)| name == POLICY);
        policy.is_some_and(|(_, value)| value.contains("compact"))
    }

    /// Replaces the tuning.
    pub fn tuned(self, tuning: &[(&str, &str)]) -> Self {
        Self { tuning: owned(tuning), ..self }
    }
}

fn owned(settings: &[(&str, &str)]) -> Vec<(String, String)> {
    settings.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

//! What a topic is created with.

use crate::transform::Pattern;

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

pub struct TopicGroup {
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    pub spec: TopicSpec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopicUse {
    /// Each key is one row, so its last record says all.
    Rows,
    /// Keys order the records, and may be shared by several.
    Events,
    Keyless,
}

impl NewTopics {
    pub fn spec(&self, topic: &str, topic_use: TopicUse) -> TopicSpec {
        const WEEK_MS: &str = "604800000";
        let is_in = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(topic));
        let group = self.groups.iter().find(|it| is_in(&it.include) && !is_in(&it.exclude));
        let given = group.map_or(&self.default, |group| &group.spec);
        let mut spec = match topic_use {
            _ if self.are_plain => return given.clone(),
            TopicUse::Rows => given
                .with(&[("cleanup.policy", "compact")])
                .tuned(&[("min.compaction.lag.ms", WEEK_MS)]),
            TopicUse::Events => given.with(&[]),
            TopicUse::Keyless => TopicSpec { partitions: 1, ..given.with(&[]) },
        };
        spec.settings.extend(given.settings.iter().cloned());
        if topic_use == TopicUse::Keyless {
            spec.settings.push(("cleanup.policy".into(), "delete".into()));
        }
        spec
    }
}

impl TopicSpec {
    /// For a topic of state. A start reads all that is left of it, so it is compacted early.
    pub fn for_state(replicas: i32) -> Self {
        let settings = owned(&[("cleanup.policy", "compact")]);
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

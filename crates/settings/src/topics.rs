//! The settings for new topics.

use rowcast_sink::{NewTopics, TopicGroup, TopicSpec};

use super::patterns::{Case, Patterns};
use super::settings::parts::*;
use super::settings::*;
use super::values::Values;

pub fn new_topics(values: &mut Values, are_plain: bool) -> NewTopics {
    let default = TopicSpec {
        partitions: values.number(PARTITIONS),
        replicas: values.number(REPLICAS),
        settings: topic_settings(values, "topic.creation.default."),
        tuning: Vec::new(),
    };
    let mut names = values.items(TOPIC_GROUPS);
    names.retain(|name| name != "default");
    let group =
        |name| values.part(&format!("topic.creation.{name}."), |part| group(part, &default));
    NewTopics { groups: names.into_iter().map(group).collect(), default, are_plain }
}

fn group(part: &mut Values, default: &TopicSpec) -> TopicGroup {
    part.claim(GROUP);
    let [include, exclude] = [GROUP_INCLUDE, GROUP_EXCLUDE].map(|list| {
        let patterns = Patterns::new(part.items(list), Case::Sensitive, &part.budget);
        let patterns = part.accept(list, patterns).unwrap_or_default();
        Box::new(move |topic: &str| patterns.matches(topic))
            as Box<dyn Fn(&str) -> bool + Send + Sync>
    });
    let count = |setting, default| if part.has(setting) { part.number(setting) } else { default };
    let (partitions, replicas) =
        (count(GROUP_PARTITIONS, default.partitions), count(GROUP_REPLICAS, default.replicas));
    TopicGroup {
        include,
        exclude,
        spec: TopicSpec {
            partitions,
            replicas,
            settings: topic_settings(part, ""),
            tuning: Vec::new(),
        },
    }
}

fn topic_settings(values: &mut Values, start: &str) -> Vec<(String, String)> {
    let mut settings = values.family(start);
    // The default group takes every topic, whatever these two say.
    settings.retain(|(name, value)| !value.is_empty() && name != "include" && name != "exclude");
    settings
}

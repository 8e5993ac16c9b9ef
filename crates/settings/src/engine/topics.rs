//! Reads the settings that new topics are created with.

use rowcast_engine::kafka::{NewTopics, TopicGroup, TopicList, TopicSpec};
use rowcast_engine::settings::{Case, Patterns};

use crate::declarations::connector::*;
use crate::declarations::parts::*;
use crate::declarations::setting::Setting;
use crate::values::Values;

/// Under Debezium's class, a new topic gets only the settings that the user gives.
pub fn read(values: &mut Values, is_debezium: bool) -> NewTopics {
    let default = TopicSpec {
        partitions: values.number(PARTITIONS),
        replicas: values.number(REPLICAS),
        settings: kafka_settings(values, "topic.creation.default."),
        tuning: Vec::new(),
    };
    let mut names = values.items(TOPIC_GROUPS);
    names.retain(|name| name != "default");
    let group =
        |name| values.part(&format!("topic.creation.{name}."), |part| group(part, &default));
    NewTopics { groups: names.into_iter().map(group).collect(), default, are_plain: is_debezium }
}

fn group(part: &mut Values, default: &TopicSpec) -> TopicGroup {
    part.claim(TOPIC_GROUP);
    let mut count =
        |setting, default| if part.has(setting) { part.number(setting) } else { default };
    let partitions = count(GROUP_PARTITIONS, default.partitions);
    let replicas = count(GROUP_REPLICAS, default.replicas);
    TopicGroup {
        include: topic_list(part, GROUP_INCLUDE),
        exclude: topic_list(part, GROUP_EXCLUDE),
        spec: TopicSpec {
            partitions,
            replicas,
            settings: kafka_settings(part, ""),
            tuning: Vec::new(),
        },
    }
}

fn topic_list(part: &mut Values, setting: &Setting) -> TopicList {
    let patterns = Patterns::new(part.items(setting), Case::Sensitive, &part.budget);
    let patterns = part.accept(setting, patterns).unwrap_or_default();
    Box::new(move |topic| patterns.matches(topic))
}

/// Every unclaimed key after `prefix` is one of Kafka's own settings for a topic.
fn kafka_settings(values: &mut Values, prefix: &str) -> Vec<(String, String)> {
    let mut settings = values.claim_prefixed(prefix);
    // The default group takes every topic, so its `include` and `exclude` are ignored.
    settings.retain(|(name, value)| !value.is_empty() && name != "include" && name != "exclude");
    settings
}

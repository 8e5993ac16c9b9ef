//! Turns the halts that a check foresees into settings that prevent them.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_engine::halt::{Code, Halt};
use rowcast_records::error::Detail;

/// How many causes are shown for one setting.
const MAX_CAUSES: usize = 3;

/// What each setting that can be chosen means for the user's records.
const EFFECTS: [(&str, &str); 7] = [
    (
        "invalid.date.handling.mode",
        "A zero or impossible date is published as null, and so every date field is nullable.",
    ),
    ("invalid.date.string.columns", "These key columns are published as MySQL's text."),
    ("column.as.bytes", "These columns are published as their stored bytes."),
    ("column.exclude.list", "These columns are NOT published."),
    ("field.name.adjustment.mode", "A character that Avro forbids is written as its code."),
    ("topic.name.adjustment.mode", "A character that Kafka forbids is written as its code."),
    ("topic.creation.default.max.message.bytes", "New topics take records of this many bytes."),
];

#[derive(Default)]
pub struct Choices(BTreeMap<&'static str, Choice>);

#[derive(Default)]
struct Choice {
    /// The items of a list, or else the one value.
    values: BTreeSet<String>,
    causes: Vec<String>,
}

impl Choices {
    /// Takes the settings in the halt's fix, and returns whether any of them is new.
    pub fn prevent(&mut self, halt: &Halt) -> bool {
        let is_same_topic = (halt.code, &halt.detail) == (Code::NameCollision, &Detail::SameTopic);
        let for_topics = is_same_topic.then_some("topic.name.adjustment.mode=avro_unicode");
        let mut has_changed = false;
        for step in halt.fix.iter().map(String::as_str).chain(for_topics) {
            let Some((key, value)) = step.split_once('=') else { continue };
            let Some((key, _)) = EFFECTS.iter().find(|(known, _)| *known == key) else { continue };
            let choice = self.0.entry(key).or_default();
            has_changed |= choice.add(value);
            let table = halt.table.iter().map(ToString::to_string);
            let place = Vec::from_iter(table.chain(halt.column.clone())).join(".");
            let cause = format!("{place}: {}", halt.cause);
            choice.causes.extend((!choice.causes.contains(&cause)).then_some(cause));
        }
        has_changed
    }

    pub fn settings(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.0.iter().map(|(key, choice)| (*key, choice.value()))
    }

    /// For each setting, a line with its value, one with its effect, and some with its causes.
    pub fn explanation(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (key, effect) in EFFECTS {
            let Some(choice) = self.0.get(key) else { continue };
            lines.extend([format!("{key}={}", choice.value()), format!("    {effect}")]);
            lines.extend(choice.causes.iter().take(MAX_CAUSES).map(|it| format!("    for {it}")));
            let others = choice.causes.len().saturating_sub(MAX_CAUSES);
            lines.extend((others > 0).then(|| format!("    and for {others} more")));
        }
        lines
    }
}

impl Choice {
    /// A list gains the items, and a limit rises to the number. Returns whether the value has changed.
    fn add(&mut self, value: &str) -> bool {
        let earlier = self.value();
        match value.parse::<u64>() {
            Ok(limit) => self.values = [limit.max(earlier.parse().unwrap_or(0)).to_string()].into(),
            Err(_) => self.values.extend(value.split(',').map(String::from)),
        }
        self.value() != earlier
    }

    fn value(&self) -> String {
        Vec::from_iter(self.values.iter().map(String::as_str)).join(",")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_joined_limits_only_rise_and_commands_are_no_settings() {
        let mut choices = Choices::default();
        for (step, is_new) in [
            ("column.as.bytes=d.t.b", true),
            ("column.as.bytes=d.t.a", true),
            ("column.as.bytes=d.t.b,d.t.a", false),
            ("topic.creation.default.max.message.bytes=16", true),
            ("topic.creation.default.max.message.bytes=8", false),
            ("kafka-configs.sh --add-config max.message.bytes=32", false),
        ] {
            let halt = Halt { fix: vec![step.into()], ..Halt::new(Code::InvalidDate, "") };
            assert_eq!(choices.prevent(&halt), is_new, "{step}");
        }
        assert_eq!(Vec::from_iter(choices.settings().map(|it| it.1)), ["d.t.a,d.t.b", "16"]);
    }
}

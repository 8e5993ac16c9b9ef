//! Checks the settings that become part of topics' names.

use rowcast_records::topic::has_topic_characters;

use crate::declarations::serving::STATE_PREFIX;
use crate::declarations::setting::Setting;
use crate::values::Values;

pub fn check_part(values: &mut Values, setting: &Setting) {
    if !has_topic_characters(values.text(setting)) || values.text(setting).len() > 200 {
        values.problems.push(format!(
            "{} is part of topics' names, so it takes up to 200 ASCII letters, digits, '.', '_' and '-'",
            setting.name
        ));
    }
}

/// The prefix is limited so that a state topic's name stays within Kafka's 249 characters, even
/// for the longest connector name.
pub fn state_prefix(values: &mut Values) -> String {
    let prefix = values.text(STATE_PREFIX).to_owned();
    if !has_topic_characters(&prefix) || prefix.len() > 40 || !prefix.ends_with(['.', '_', '-']) {
        values.problems.push(format!(
            "{} starts topics' names, so it takes up to 40 ASCII letters, digits, '.', '_' and '-', \
             and ends in one of those three marks",
            STATE_PREFIX.name
        ));
    }
    prefix
}

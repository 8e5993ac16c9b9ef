//! Whether a table can move to a new topic, and to which.

use rowcast_casting::TableName;
use rowcast_records::topic::TopicVersion;
use rowcast_records::transform::Route;

use super::sharing::{as_kafka_spells, other_table_on_topic};
use crate::settings::Rules;
use crate::state::TableState;

/// Why the table cannot have a new topic. The text follows "because".
pub fn obstacle_to_move(
    rules: &Rules,
    name: &TableName,
    captured: &[TableName],
) -> Option<&'static str> {
    match rules.format.route(name) {
        Route::Varies => Some("its rows choose their topics, or are dropped"),
        Route::Merged(_) => Some("its topic is meant for several tables"),
        Route::Own(_) | Route::Routed(_) => other_table_on_topic(rules, name, captured)
            .map(|_| "its topic is shared with another table"),
    }
}

/// The next version whose name is free. Kafka takes `orders.v2` for the topic of a table `orders_v2`.
pub fn next_topic_version<'s>(
    rules: &Rules,
    name: &TableName,
    states: impl Iterator<Item = (&'s TableName, &'s TableState)>,
) -> TopicVersion {
    let (mut version, mut taken) = (TopicVersion::default(), Vec::new());
    for (other, state) in states {
        if other == name {
            version = state.topic_version;
        }
        taken.extend(rules.route(other, Some(state)).topic().map(as_kafka_spells));
    }
    let is_taken = |version: &TopicVersion| {
        rules
            .format
            .route(name)
            .to_version(*version)
            .topic()
            .is_some_and(|it| taken.contains(&as_kafka_spells(it)))
    };
    let mut later =
        std::iter::successors(Some(version.next()), |it| Some(it.next())).take(taken.len() + 1);
    later.find(|it| !is_taken(it)).unwrap_or(version.next())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::EngineSettings;

    #[test]
    fn a_version_is_passed_over_if_kafka_would_take_it_for_another_tables_topic() {
        let (rules, state) = (EngineSettings::for_tests().rules, TableState::default());
        let names = ["t", "t_v2", "u"].map(|it| TableName::new("d", it));
        let next = |name| {
            let version = next_topic_version(&rules, name, names.iter().map(|it| (it, &state)));
            version.append_to(name.table.clone())
        };
        assert_eq!(names.each_ref().map(next), ["t.v3", "t_v2.v2", "u.v2"]);
    }
}

//! Keeps compaction from taking one table's row for another's, when transforms put both on a topic.

use rowcast_casting::TableName;
use rowcast_records::encode::Plan;
use rowcast_records::error::{Detail, RecordError, UnfitKind};
use rowcast_records::format::{Converter, Format, Side};
use rowcast_records::topic::TopicUse;
use rowcast_records::transform::{Action, Merge, Route};

use super::states::TopicStates;
use crate::failure::Failure;
use crate::io::Io;
use crate::settings::EngineSettings;

/// What a table's topic is created for. `is_shared` says that another table is known to go there.
pub fn topic_use(settings: &EngineSettings, plan: &Plan, is_shared: bool) -> TopicUse {
    let format = &settings.rules.format;
    match (plan.topic_use, &plan.route) {
        (TopicUse::Keyless, _) => TopicUse::Keyless,
        (TopicUse::Rows, Route::Merged(_))
            if merge(format).is_some_and(|it| it.key_field.is_some()) =>
        {
            TopicUse::Rows
        }
        // The user has said that the keys are unique, so compaction that was asked for stays.
        (_, Route::Merged(_)) if merge(format).is_some() => TopicUse::Log,
        _ if is_shared => TopicUse::Merged,
        (TopicUse::Rows, Route::Own(_)) => TopicUse::Rows,
        (TopicUse::Rows, Route::Routed(topic)) if !may_merge(settings, plan.table(), topic) => {
            TopicUse::Rows
        }
        _ => TopicUse::Log,
    }
}

/// Whether a table that is yet to come could be routed to this table's topic. It could if the topic
/// lacks the table's name, or if a name that differs a little is captured and gets the same topic.
fn may_merge(settings: &EngineSettings, name: &TableName, topic: &str) -> bool {
    let databases = similar(&name.database).map(|it| TableName::new(it, &name.table));
    let tables = similar(&name.table).map(|it| TableName::new(&name.database, it));
    !topic.contains(&name.table)
        || databases.chain(tables).any(|other| {
            settings.rules.format.route(&other).topic() == Some(topic)
                && settings.rules.captures(&other)
        })
}

/// The name with one character changed, or with one of the usual suffixes of shards and archives.
fn similar(name: &str) -> impl Iterator<Item = String> {
    let other = |character| match character {
        '1' => '2',
        '0'..='9' => '1',
        'a' => 'b',
        _ => 'a',
    };
    let changed = (0..name.chars().count()).map(move |place| {
        name.chars().enumerate().map(|(at, it)| if at == place { other(it) } else { it }).collect()
    });
    changed.chain(["1", "_1", "_2025", "_a"].map(|suffix| format!("{name}{suffix}")))
}

/// The `ByLogicalTableRouter` that is the last transform to change keys. It either adds the table to each key,
/// or has been told that keys are unique across tables.
fn merge(format: &Format) -> Option<&Merge> {
    let last = format
        .transforms
        .iter()
        .rev()
        .map(|it| &it.action)
        .find(|action| matches!(action, Action::Merge(_)) || reshapes_key(action));
    if let Some(Action::Merge(merge)) = last { Some(merge) } else { None }
}

fn reshapes_key(action: &Action) -> bool {
    matches!(
        action,
        Action::Extract(Side::Key, _)
            | Action::Replace(Side::Key, _)
            | Action::ValueToKey(_)
            | Action::Outbox(_)
    )
}

/// Fails if compaction could remove the rows of the plan's table for those of one of the `others`,
/// which are on its topic and come with their keys' schema ids. Call it only for a compacted topic.
pub async fn check<'n>(
    io: &Io,
    settings: &EngineSettings,
    plan: &Plan,
    topic: &str,
    others: impl IntoIterator<Item = (&'n TableName, Option<u32>)>,
) -> Result<(), Failure> {
    let format = &settings.rules.format;
    if plan.topic_use != TopicUse::Rows
        || format.transforms.is_empty()
        || matches!(plan.route, Route::Merged(_)) && merge(format).is_some()
        || settings.new_topics.group_compacts(topic)
    {
        return Ok(());
    }
    for (other, other_id) in others.into_iter().filter(|(other, _)| *other != plan.table()) {
        // Keys with different ids never have the same bytes.
        if other_id.is_some()
            && io.with_registry(|| plan.schema(Side::Key)).await?.and_then(|key| key.id) == other_id
        {
            return Err(collision(plan.table(), other, topic).into());
        }
    }
    Ok(())
}

/// Like [`check`], for a topic that rows choose. The schemas of its keys are not stored.
pub(super) fn check_chosen(
    settings: &EngineSettings,
    table: &TableName,
    topic: &str,
    topics: &TopicStates,
) -> Result<(), RecordError> {
    let format = &settings.rules.format;
    let keys_name_table =
        matches!(format.key, Converter::Avro(_) | Converter::Json { has_schemas: true, .. })
            && !format.transforms.iter().any(|it| reshapes_key(&it.action));
    if keys_name_table || settings.new_topics.group_compacts(topic) {
        return Ok(());
    }
    let tables = topics.get(topic).into_iter().flat_map(|state| &state.tables);
    let mut names = tables.map(|(database, table)| TableName::new(database, table));
    names.find(|other| other != table).map_or(Ok(()), |other| Err(collision(table, &other, topic)))
}

fn collision(table: &TableName, other: &TableName, topic: &str) -> RecordError {
    let cause =
        format!("its keys can equal those of {other}, and their topic {topic} is compacted");
    UnfitKind::SharedTopicCompacted.at(table, None, cause).with(Detail::Topic(topic.into()))
}

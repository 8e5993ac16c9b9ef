//! Decides what a connector does by itself about a halt that lies in one table.

use rowcast_casting::TableName;
use rowcast_records::topic::TopicVersion;

use crate::fixes::{Fixer, is_fixed_by_new_topic};
use crate::halt::{Halt, HaltRecord};
use crate::planning;
use crate::settings::EngineSettings;
use crate::tables::TableStates;

pub(crate) enum Remedy {
    NewTopic(TableName, TopicVersion),
    Hold(TableName, HaltRecord),
}

/// Whether the halt may have a remedy, as far as that can be told without the tables' states.
pub(crate) fn may_exist(halt: &Halt, settings: &EngineSettings) -> bool {
    halt.sole_table().is_some() && (settings.holds_tables || is_fixed_by_new_topic(halt, settings))
}

/// `None` halts the connector. Either way the halt gets its fix.
pub(crate) fn choose(
    halt: &mut Halt,
    settings: &EngineSettings,
    tables: &TableStates,
) -> Option<Remedy> {
    let name = halt.sole_table().filter(|name| tables.captures(name)).cloned();
    let (captured, is_held) = (&tables.captured(), name.is_some() && settings.holds_tables);
    Fixer { settings, captured, is_held }.add_fix(halt);
    let name = name?;
    if is_fixed_by_new_topic(halt, settings)
        && planning::obstacle_to_move(&settings.rules, &name, captured).is_none()
    {
        let requested = tables.get(&name).and_then(|state| state.migration).map(|it| it.version);
        // A topic that has refused the table's very first record shows that no new topic will do.
        let is_futile = tables.last_moved.as_ref() == Some(&name)
            && tables.get(&name).is_none_or(|state| state.topic.is_none());
        let automatic = || planning::next_topic_version(&settings.rules, &name, tables.iter());
        if let Some(version) = requested.or((settings.moves_tables && !is_futile).then(automatic)) {
            return Some(Remedy::NewTopic(name, version));
        }
    }
    is_held.then(|| Remedy::Hold(name, halt.record()))
}

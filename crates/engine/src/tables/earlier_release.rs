//! Fills in what releases before automatic resyncs did not store of a table.

use std::collections::BTreeMap;

use rowcast_casting::TableName;

use crate::settings::EngineSettings;
use crate::state::{Flag, RecordForm, RepairState, TableState};

/// Gives each table that has none the repair state that a start would give it.
pub fn fill_in_repairs(settings: &EngineSettings, tables: &mut BTreeMap<TableName, TableState>) {
    for (name, state) in tables.iter_mut().filter(|(_, state)| state.repair.is_unknown) {
        state.repair = repair_state(settings, name, state);
    }
}

/// Each guess errs towards publishing less and deleting less.
fn repair_state(settings: &EngineSettings, name: &TableName, state: &TableState) -> RepairState {
    let (snapshots, is_debezium) = (&settings.snapshots, settings.rules.format.modes.is_debezium);
    // An import also marks rows as unread, although Debezium has published them.
    let was_skipped = state.has_unread_rows && !(is_debezium && snapshots.snapshots_unasked(name));
    RepairState {
        declines_rows: was_skipped || snapshots.first_filter(name).is_some(),
        // Its users were never told that removed rows would be deleted, and may rely on them.
        keeps_rows: state.published && (state.phase.flag().is_some() || is_debezium),
        shows_hidden_values: state.published
            && !(state.hidden.columns.is_empty() && state.excluded.is_empty()),
        has_skipped_rows: state.phase.flag().is_some(),
        ..RepairState::default()
    }
}

/// The form of the topic's records, as far as the state proves that it is the `present` one.
///
/// Those releases stored a field's asterisks or truncation. But they stored nothing of a salt, and
/// they left the values of a newly excluded column on the topic. A state with no columns is that of
/// an import, which goes on with the settings that wrote the topic.
pub(super) fn record_form(state: &TableState, present: &RecordForm) -> RecordForm {
    let mut form = present.clone();
    for column in state.columns.keys() {
        let (key, field_form) = (column.to_lowercase(), state.field_forms.get(column));
        // A column with no field's form was added, and no record has had it yet.
        if field_form.zip(form.hidden.get(&key)).is_some_and(|(old, how)| !old.ends_with(how)) {
            form.hidden.remove(&key);
        }
    }
    form
}

/// Whether the flag is one that those releases gave a table when it was dropped or renamed away.
pub(super) fn marks_dropped_table(flag: &Flag) -> bool {
    ["DROP TABLE", "DROP DATABASE", "it was renamed"].contains(&flag.reason.as_str())
}

/// Whether the flag is the one by which format version 1 accepted a new key, and left both keys on the topic.
pub(super) fn marks_mixed_keys(flag: &Flag) -> bool {
    flag.reason == "its key has a new schema, and its rows are on the topic under the old"
}

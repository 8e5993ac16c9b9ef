//! Applies, at a session's start, the remedy of the halt that ended the last session.

use super::run_state::RunState;
use crate::failure::{Failure, MULTILINE_TARGET};
use crate::io::Io;
use crate::position::{Holds, Position};
use crate::remedy::{self, Remedy};
use crate::settings::EngineSettings;
use crate::state::{Hold, StoredState};
use crate::tables::TableStates;

/// Settles which tables the session holds. `position` is right before the transaction that halted.
/// It fails with that halt if there is no remedy.
pub(super) fn apply(
    io: &Io,
    settings: &EngineSettings,
    run: &mut RunState,
    stored: &StoredState,
    position: &Position,
    (tables, holds): (&mut TableStates, &mut Holds),
) -> Result<(), Failure> {
    // A gap in the stream repairs every table anyway.
    holds.retain(|name, hold| {
        let has_work = hold.stops_changes() || tables.snapshot_of(name).is_some();
        tables.captures(name) && has_work && !tables.has_gap()
    });
    move_halted_table(stored, tables);
    tables.last_moved.clone_from(&run.last_moved);
    if let Some(mut halt) = run.halt.take() {
        match remedy::choose(&mut halt, settings, tables) {
            Some(Remedy::NewTopic(name, version)) => {
                tracing::warn!("{name} needs a new topic ({}): {}", halt.code.name(), halt.cause);
                tables.move_to_topic(&name, version);
                holds.follow_move(&name);
                run.retries.forget(&name);
                (tables.last_moved, run.last_moved) = (Some(name.clone()), Some(name));
            }
            // A table that halts the stream although it is held would do so for ever.
            Some(Remedy::Hold(name, record))
                if !holds.get(&name).is_some_and(Hold::stops_changes)
                    && !run.unsaved_holds.contains_key(&name) =>
            {
                tracing::error!(target: MULTILINE_TARGET, "{}", record.report("held"));
                run.retries.note_failure(&name, true, io.now());
                run.unsaved_holds.insert(name, record);
            }
            _ => {
                run.has_no_remedy = true;
                return Err(Failure::Halted(halt));
            }
        }
    }
    for (name, record) in &run.unsaved_holds {
        holds.hold_changes(
            name,
            record.clone(),
            position,
            tables.definitions.stored(name),
            io.micros_since_1970(),
        )?;
    }
    Ok(())
}

/// A table that has halted the connector stands at the change that halted, so it can move at once.
fn move_halted_table(stored: &StoredState, tables: &mut TableStates) {
    let Some(halted) = stored.halt.as_ref().and_then(|halt| halt.table.as_ref()) else { return };
    for name in tables.names().into_iter().filter(|name| name.to_string() == *halted) {
        if let Some(migration) =
            tables.get(&name).and_then(|it| it.migration).filter(|it| it.is_forced)
        {
            tables.move_to_topic(&name, migration.version);
        }
    }
}

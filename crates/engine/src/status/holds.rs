//! Sums up the held tables.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use serde::{Deserialize, Serialize};

use super::lists::count_and_list;
use crate::halt::HaltRecord;
use crate::state::Hold;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HoldSummary {
    pub held_tables: usize,
    /// Some of them, by `db.table`.
    pub holds: BTreeMap<String, HeldTable>,
    /// The earliest of the moments that all held tables have reached, in microseconds since 1970.
    pub held_since_micros: Option<u64>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HeldTable {
    pub halt: HaltRecord,
    /// Up to when its changes are published. `None` if only its snapshot or resync is held.
    pub reached_micros: Option<u64>,
    /// Whether it is on its way back, by a replay or by a repair.
    pub is_recovering: bool,
}

impl HeldTable {
    pub fn of<P>(hold: &Hold<P>, is_replayed: bool) -> Self {
        Self {
            halt: hold.halt.clone(),
            reached_micros: hold.stops_changes().then_some(hold.reached_micros),
            is_recovering: hold.is_given_up || is_replayed,
        }
    }
}

impl HoldSummary {
    /// `replayed` is the table that a second dump is reading for.
    pub fn of<'h, P: 'h>(
        holds: impl Iterator<Item = (&'h TableName, &'h Hold<P>)>,
        replayed: Option<&TableName>,
    ) -> Self {
        let mut summary = Self::default();
        for (name, hold) in holds {
            let reached_micros = hold.stops_changes().then_some(hold.reached_micros);
            summary.held_since_micros =
                summary.held_since_micros.into_iter().chain(reached_micros).min();
            if count_and_list(&mut summary.held_tables) {
                let table = HeldTable::of(hold, replayed == Some(name));
                summary.holds.insert(name.to_string(), table);
            }
        }
        summary
    }
}

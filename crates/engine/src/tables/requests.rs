//! Copies that are asked for, and what signals can do to them.

use rowcast_casting::TableName;
use rowcast_sink::{CopyState, Signal};

use super::Ledger;

impl Ledger {
    pub fn take_up(&mut self, signal: Signal, blocking: bool) {
        let name = TableName::new(signal.database, signal.table);
        if !self.captures(&name) {
            return tracing::warn!("a signal names {name}, which is not captured");
        }
        self.edit(&name).copy_failed = false;
        let paused =
            self.tables.values().filter_map(|state| state.copy.as_ref()).any(|copy| copy.paused);
        match (&mut self.edit(&name).copy, signal.filter) {
            (Some(CopyState { next_filter, .. }), Some(filter)) => {
                *next_filter = Some(match next_filter.take() {
                    Some(earlier) => format!("({earlier}\n) OR ({filter}\n)"),
                    None => filter,
                });
            }
            (earlier, filter) => {
                let resync = signal.resync || earlier.as_ref().is_some_and(|copy| copy.resync);
                let deletes = signal.resync || earlier.as_ref().is_some_and(|copy| copy.deletes);
                let binding = earlier.as_ref().is_some_and(|copy| copy.binding || !copy.requested);
                let copy = CopyState {
                    resync,
                    requested: true,
                    filter,
                    paused,
                    blocking,
                    binding,
                    deletes,
                    ..CopyState::default()
                };
                self.set_copy(&name, Some(copy));
            }
        }
    }

    pub fn withdraw_request(&mut self, name: &TableName) {
        let Some(copy) = self.copy_of(name) else { return };
        if copy.requested && !copy.binding && !copy.resync {
            tracing::info!("a signal stops the copy of {name}");
            return self.set_copy(name, None);
        }
        tracing::warn!(
            "a signal cannot stop the copy of {name}, since its topic would be wrong without it"
        );
        self.edit(name).copy.iter_mut().for_each(|copy| copy.next_filter = None);
    }

    pub fn pause_requests(&mut self, paused: bool) {
        for name in self.names() {
            if let Some(copy) =
                self.copy_of(&name).filter(|copy| copy.requested && copy.paused != paused)
            {
                tracing::info!(
                    "a signal {} the copy of {name}",
                    if paused { "pauses" } else { "resumes" }
                );
                self.set_copy(&name, Some(CopyState { paused, ..copy.clone() }));
            }
        }
    }

    /// Says whether the table is owed a copy of all its rows. If so, that can no longer be stopped.
    pub fn bind_whole_copy(&mut self, name: &TableName) -> bool {
        let is_binding =
            self.copy_of(name).filter(|copy| copy.filter.is_none()).map(|copy| copy.binding);
        if is_binding == Some(false) {
            self.edit(name).copy.iter_mut().for_each(|copy| copy.binding = true);
        }
        is_binding.is_some()
    }
}

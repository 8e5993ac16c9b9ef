//! Resolves table ids to tables.

use foldhash::HashMap;

use crate::{Fault, Table};

/// What each table id stands for at one point of the log. It stores and resolves, and no more.
///
/// Rows must be resolved by their own id, never by the latest map: a statement over several
/// tables sends all of their maps before any rows.
#[derive(Debug)]
pub struct TableRegistry<T = Table> {
    bound: HashMap<u64, T>,
}

impl<T> Default for TableRegistry<T> {
    fn default() -> Self {
        Self { bound: HashMap::default() }
    }
}

impl<T> TableRegistry<T> {
    /// A registry in which no id is bound.
    pub fn new() -> Self {
        Self::default()
    }

    /// Binds `table_id`, in place of whatever it stood for.
    pub fn put(&mut self, table_id: u64, table: T) {
        self.bound.insert(table_id, table);
    }

    /// What `table_id` stands for, or [`Fault::UnmappedTableId`].
    pub fn resolve(&self, table_id: u64) -> Result<&T, Fault> {
        self.bound.get(&table_id).ok_or(Fault::UnmappedTableId(table_id))
    }

    /// Unbinds every id. A restarted server counts them from the start again, in a new file.
    pub fn invalidate(&mut self) {
        self.bound.clear();
    }

    pub(crate) fn resolve_mut(&mut self, table_id: u64) -> Result<&mut T, Fault> {
        self.bound.get_mut(&table_id).ok_or(Fault::UnmappedTableId(table_id))
    }

    pub(crate) fn len(&self) -> usize {
        self.bound.len()
    }
}

//! Numbers of rows and bytes, by operation.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Published rows, and the bytes of their records.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RowCounts {
    pub rows: ByOperation,
    pub bytes: ByOperation,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ByOperation {
    pub create: u64,
    pub update: u64,
    pub delete: u64,
    pub read: u64,
}

#[derive(Clone, Copy)]
pub enum Operation {
    Create,
    Update,
    Delete,
    Read,
}

impl RowCounts {
    #[inline]
    pub fn count(&mut self, operation: Operation, rows: u64, bytes: usize) {
        *self.rows.of(operation) += rows;
        *self.bytes.of(operation) += bytes as u64;
    }
}

impl AddAssign for RowCounts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.bytes += other.bytes;
    }
}

impl ByOperation {
    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.read == 0 && !self.has_changes()
    }

    #[inline]
    pub(crate) fn has_changes(self) -> bool {
        self.create + self.update + self.delete > 0
    }

    #[inline]
    pub(crate) fn of(&mut self, operation: Operation) -> &mut u64 {
        match operation {
            Operation::Create => &mut self.create,
            Operation::Update => &mut self.update,
            Operation::Delete => &mut self.delete,
            Operation::Read => &mut self.read,
        }
    }

    pub fn named(self) -> [(&'static str, u64); 4] {
        [
            ("create", self.create),
            ("update", self.update),
            ("delete", self.delete),
            ("read", self.read),
        ]
    }
}

impl AddAssign for ByOperation {
    #[inline]
    fn add_assign(&mut self, Self { create, update, delete, read }: Self) {
        self.create += create;
        self.update += update;
        self.delete += delete;
        self.read += read;
    }
}

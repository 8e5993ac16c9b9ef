//! Counts the rows that are buffered, for all tables and for each, until they are committed.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use rowcast_casting::TableName;

use super::counts::{ByOperation, Operation, RowCounts};
use super::table::TableActivity;

/// One table's rows that are not yet committed.
pub(crate) struct TableCounts {
    name: Arc<TableName>,
    incomplete: Cell<ByOperation>,
    complete: Cell<ByOperation>,
    /// When the last of its complete changes was made, in microseconds since 1970.
    changed_micros: Cell<Option<u64>>,
}

#[derive(Default)]
pub(crate) struct RowCounter {
    incomplete: Counted,
    complete: Counted,
}

#[derive(Default)]
struct Counted {
    total: RowCounts,
    /// Each table that has such rows is listed once.
    tables: Vec<Rc<TableCounts>>,
}

impl TableCounts {
    pub fn new(name: &TableName) -> Self {
        let (incomplete, complete, changed_micros) = Default::default();
        Self { name: name.clone().into(), incomplete, complete, changed_micros }
    }
}

impl RowCounter {
    #[inline]
    pub fn count(
        &mut self,
        table: &Rc<TableCounts>,
        operation: Operation,
        rows: u64,
        bytes: usize,
    ) {
        self.incomplete.total.count(operation, rows, bytes);
        let mut counts = table.incomplete.get();
        if counts.is_empty() && rows > 0 {
            self.incomplete.tables.push(table.clone());
        }
        *counts.of(operation) += rows;
        table.incomplete.set(counts);
    }

    pub fn drop_incomplete(&mut self) {
        self.incomplete.total = RowCounts::default();
        self.incomplete.tables.drain(..).for_each(|table| _ = table.incomplete.take());
    }

    /// Says whether the rows that have become complete include a change. `changed_micros` is when
    /// those changes were made.
    #[inline]
    pub fn mark_complete(&mut self, changed_micros: impl Fn() -> u64) -> bool {
        let total = std::mem::take(&mut self.incomplete.total);
        self.complete.total += total;
        for table in self.incomplete.tables.drain(..) {
            let (new, mut counts) = (table.incomplete.take(), table.complete.get());
            let is_listed = !counts.is_empty();
            counts += new;
            table.complete.set(counts);
            if new.has_changes() {
                table.changed_micros.set(Some(changed_micros()));
            }
            self.complete.tables.extend((!is_listed).then_some(table));
        }
        total.rows.has_changes()
    }

    pub fn take_complete(&mut self) -> (RowCounts, Vec<(Arc<TableName>, TableActivity)>) {
        let tables = self.complete.tables.drain(..).map(|table| {
            let last_change_millis = table.changed_micros.take().map(|micros| micros / 1000);
            (
                table.name.clone(),
                TableActivity { changes: table.complete.take(), last_change_millis },
            )
        });
        (std::mem::take(&mut self.complete.total), tables.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_reported_once_with_only_its_complete_rows() {
        let [a, b] = ["a", "b"].map(|it| Rc::new(TableCounts::new(&TableName::new("d", it))));
        let mut counter = RowCounter::default();
        for (operation, micros) in [(Operation::Update, 7_000), (Operation::Read, 9_000)] {
            counter.count(&a, operation, 2, 10);
            counter.mark_complete(|| micros);
        }
        counter.count(&b, Operation::Create, 1, 10);
        counter.drop_incomplete();
        counter.count(&a, Operation::Delete, 1, 10);

        let (total, tables) = counter.take_complete();
        let [(name, activity)] = &tables[..] else { panic!("{} tables", tables.len()) };
        assert_eq!((name.table.as_str(), activity.last_change_millis), ("a", Some(7)));
        assert_eq!(activity.changes.named().map(|it| it.1), [0, 2, 0, 2]);
        assert!(total.rows == activity.changes);
    }
}

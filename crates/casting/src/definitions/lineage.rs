//! What becomes of one table in a run of statements.

use super::table_definition::TableDefinition;
use crate::TableName;
use crate::sql::{Clause, SchemaChange, is_alike};

/// Internal to rowcast: the statements that alter one table, whatever it is called at the time.
#[doc(hidden)]
pub struct Lineage<'a> {
    /// The table's name after the statements so far. `None` once it has been dropped.
    pub name: Option<TableName>,
    /// The clauses of each statement, or `None` for one that is not understood.
    steps: Vec<Option<&'a [Clause]>>,
}

impl<'a> Lineage<'a> {
    pub fn new(name: TableName) -> Self {
        Self { name: Some(name), steps: Vec::new() }
    }

    /// Takes the next change, and says whether it concerns the table.
    pub fn follow(&mut self, change: &'a SchemaChange) -> bool {
        use SchemaChange::*;
        let Some(name) = &self.name else { return false };
        match change {
            AlterTable { table, clauses } if table == name => self.steps.push(clauses.as_deref()),
            RenameTable { from, to } if from == name => self.name = Some(to.clone()),
            DropTable(table) if table == name => self.name = None,
            DropDatabase(database) if *database == name.database => self.name = None,
            // Another table has taken the name, so this one has gone by a statement that was not logged.
            CreateTable { table, if_not_exists: false, .. } | RenameTable { to: table, .. }
                if table == name =>
            {
                self.name = None;
                self.steps.push(None);
            }
            _ => return false,
        }
        true
    }

    pub fn is_unaltered(&self) -> bool {
        self.steps.iter().all(|clauses| clauses.is_some_and(<[Clause]>::is_empty))
    }

    /// The definition at the end, from the one at the start.
    pub fn forward(&self, first: &TableDefinition) -> Option<TableDefinition> {
        self.steps
            .iter()
            .try_fold(first.clone(), |definition, clauses| definition.altered((*clauses)?))
    }

    /// The definition at the start, from the one at the end.
    pub fn backward(&self, last: &TableDefinition) -> Option<TableDefinition> {
        self.steps
            .iter()
            .try_rfold(last.clone(), |definition, clauses| definition.before((*clauses)?))
    }

    /// What a column of the first definition is called at the end, if it still has its labels.
    pub fn last_name_of(&self, column: &str) -> Option<String> {
        self.steps.iter().try_fold(column.to_owned(), |column, clauses| {
            let mut new_name = None;
            for clause in (*clauses)? {
                match clause.unconditional() {
                    Clause::RenameColumn { from, to } if is_alike(from, &column) => {
                        new_name = Some(to.clone())
                    }
                    Clause::DropColumn(name) | Clause::ChangeColumn(name, _)
                        if is_alike(name, &column) =>
                    {
                        return None;
                    }
                    _ => {}
                }
            }
            new_name.or(Some(column))
        })
    }
}

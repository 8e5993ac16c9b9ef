//! Works out the definition before a statement, from the definition after it.
//!
//! That is possible only if the statement has destroyed nothing: the place of a column that it has
//! dropped or moved is lost, and so are the labels that it has replaced.

use super::table_definition::TableDefinition;
use crate::sql::{Clause, ColumnClause, PRIMARY, Shape, is_alike};

impl TableDefinition {
    /// `None` if the names or the key before the statement are not certain.
    pub(super) fn before(&self, clauses: &[Clause]) -> Option<Self> {
        let (mut known, mut inverse) = (self.clone(), Vec::new());
        // With no primary key, any change to a unique index or its columns may have changed the key.
        let has_primary = self.indexes.primary().is_some();
        for clause in clauses {
            match clause {
                Clause::AddColumn(added) => inverse.push(Clause::DropColumn(added.name.clone())),
                Clause::ChangeColumn(from, ColumnClause { name, place: None, .. }) => {
                    let mut unique = self.indexes.0.iter().filter(|index| index.is_unique);
                    (has_primary || !unique.any(|index| index.has_column(name))).then_some(())?;
                    let column = known.columns.get_mut(self.position(name)?)?;
                    (column.shape, column.charset, column.labels) = (Shape::Unknown, None, None);
                    column.is_tiny_blob = false;
                    inverse.push(Clause::RenameColumn { from: name.clone(), to: from.clone() });
                }
                Clause::RenameColumn { from, to } => {
                    inverse.push(Clause::RenameColumn { from: to.clone(), to: from.clone() });
                }
                Clause::AddIndex { is_unique: false, .. } | Clause::HashLongKeys => {}
                Clause::AddIndex { name: Some(name), .. } if !is_alike(name, PRIMARY) => {
                    inverse.push(Clause::DropIndex(name.clone()));
                }
                Clause::AddIndex { name: None, .. }
                | Clause::DropIndex(_)
                | Clause::DropConstraint(_)
                    if has_primary => {}
                Clause::RenameIndex { from, to } => {
                    inverse.push(Clause::RenameIndex { from: to.clone(), to: from.clone() });
                }
                Clause::DefaultCharset(_) => known.charset = None,
                Clause::ConvertTo(_) => {
                    known.charset = None;
                    for column in &mut known.columns {
                        (column.charset, column.labels) = (None, None);
                    }
                }
                _ => return None,
            }
        }
        known.altered(&inverse)
    }
}

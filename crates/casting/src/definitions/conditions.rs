//! MariaDB's `IF EXISTS` and `IF NOT EXISTS`, in the clauses of `ALTER TABLE`.

use super::table_definition::TableDefinition;
use crate::sql::{Clause, is_alike};

/// A name that a clause gives, or takes away.
#[derive(Clone, Copy)]
enum Name<'a> {
    Column(&'a str),
    Index(&'a str),
}

impl Name<'_> {
    fn is(self, other: Self) -> bool {
        match (self, other) {
            (Self::Column(one), Self::Column(other)) | (Self::Index(one), Self::Index(other)) => {
                is_alike(one, other)
            }
            _ => false,
        }
    }
}

fn names(clause: &Clause) -> Vec<Name<'_>> {
    use Name::{Column, Index};
    match clause.unconditional() {
        Clause::AddColumn(new) => vec![Column(&new.name)],
        Clause::DropColumn(name) => vec![Column(name)],
        Clause::ChangeColumn(from, new) => vec![Column(from), Column(&new.name)],
        Clause::RenameColumn { from, to } => vec![Column(from), Column(to)],
        Clause::AddIndex { name, parts, .. } => {
            let name = name.as_deref().or(parts.first().and_then(|it| it.column.as_deref()));
            Vec::from_iter(name.map(Index))
        }
        Clause::DropIndex(name) | Clause::DropConstraint(name) => vec![Index(name)],
        Clause::RenameIndex { from, to } => vec![Index(from), Index(to)],
        _ => Vec::new(),
    }
}

impl TableDefinition {
    /// The clauses whose conditions hold, without those conditions. `None` if a condition is about a
    /// name that another clause has too, since the server then judges it by that clause as well.
    pub(super) fn effective(&self, clauses: &[Clause]) -> Option<Vec<Clause>> {
        let mut effective = Vec::new();
        for (position, clause) in clauses.iter().enumerate() {
            let Clause::Conditional(inner) = clause else {
                effective.push(clause.clone());
                continue;
            };
            let others = clauses.iter().enumerate().filter(|(other, _)| *other != position);
            let (own, mut others) = (names(inner), others.flat_map(|(_, it)| names(it)));
            (!others.any(|other| own.iter().any(|name| name.is(other)))).then_some(())?;
            let exists = self.has(*own.first()?)?;
            let holds = match **inner {
                Clause::AddColumn(_) | Clause::AddIndex { .. } => !exists,
                _ => exists,
            };
            effective.extend(holds.then(|| Clause::clone(inner)));
        }
        // If no clause is left, the server leaves the table as it is.
        let is_void = effective == [Clause::HashLongKeys] && clauses.len() > 1;
        Some(if is_void { Vec::new() } else { effective })
    }

    /// `None` if an index whose name is not certain may be the one.
    fn has(&self, name: Name<'_>) -> Option<bool> {
        match name {
            Name::Column(name) => Some(self.position(name).is_some()),
            Name::Index(name) => self.indexes.find(name).map(|found| found.is_some()),
        }
    }
}

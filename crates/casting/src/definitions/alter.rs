//! Applies the clauses of one statement to a definition, as MySQL's `prepare_fields_and_keys` does.
//!
//! The clauses do not take effect one after another. Each names a column or an index by the name
//! that it had before the statement, which is how one statement can swap two names.

use super::indexes::{Index, Indexes};
use super::table_definition::{ColumnDefinition, Labels, TableDefinition};
use crate::Charset;
use crate::sql::{Clause, ColumnClause, Place, Shape, is_alike};

/// A column of the new definition, and the name by which the old indexes know it.
struct NewColumn {
    column: ColumnDefinition,
    old_name: String,
}

/// The charsets that a statement gives its table.
#[derive(Clone, Copy)]
struct Charsets {
    default: Option<Charset>,
    /// The target of `CONVERT TO`, if the statement has that clause.
    converted: Option<Option<Charset>>,
}

impl TableDefinition {
    /// The definition after the statement. `None` if the clauses do not fit this definition, or if
    /// their effect is not certain.
    pub(super) fn altered(&self, clauses: &[Clause]) -> Option<Self> {
        let clauses = &self.effective(clauses)?;
        let (mut altered, have_nulls) = self.with_clauses(clauses)?;
        altered.indexes.sort(have_nulls);
        let is_mariadb = clauses.contains(&Clause::HashLongKeys);
        let is_certain =
            !altered.has_uncertain_prefix() && (!is_mariadb || altered.has_certain_key_after(self));
        is_certain.then_some(altered)
    }

    /// A definition that was printed, and so has its indexes in the server's order.
    pub(super) fn printed(clauses: &[Clause]) -> Option<Self> {
        let as_printed = clauses.iter().filter(|it| **it != Clause::HashLongKeys).cloned();
        Self::default().with_clauses(&Vec::from_iter(as_printed)).map(|(definition, _)| definition)
    }

    /// The indexes are not yet sorted. It also says of each whether the server takes it to allow nulls.
    fn with_clauses(&self, clauses: &[Clause]) -> Option<(Self, Vec<bool>)> {
        let mut charsets = Charsets { default: self.charset, converted: None };
        for clause in clauses {
            match *clause {
                Clause::DefaultCharset(charset) => charsets.default = charset,
                Clause::ConvertTo(charset) => {
                    charsets = Charsets { default: charset, converted: Some(charset) }
                }
                _ => {}
            }
        }
        // MySQL refuses two different defaults, and MariaDB takes one of them.
        let is_other_default = |it: &Clause| matches!(it, Clause::DefaultCharset(it) if Some(*it) != charsets.converted);
        if charsets.converted.is_some() && clauses.iter().any(is_other_default) {
            return None;
        }
        let columns = self.new_columns(clauses, charsets)?;
        let indexes = self.new_indexes(clauses, &columns)?;
        let columns = columns.into_iter().map(|it| it.column).collect();
        let is_system_versioned =
            self.is_system_versioned || clauses.contains(&Clause::AddSystemVersioning);
        let mut altered = Self { columns, indexes, charset: charsets.default, is_system_versioned };
        let mut have_nulls = altered.settle_indexes()?;
        if clauses.contains(&Clause::HashLongKeys) {
            altered.hash_long_keys()?;
            let indexes = altered.indexes.0.iter().zip(&mut have_nulls);
            indexes.for_each(|(index, has_null)| *has_null |= index.is_hash());
        }
        Some((altered, have_nulls))
    }

    /// The server takes a prefix away from a column that is no string, and its index may then be the key.
    fn has_uncertain_prefix(&self) -> bool {
        let candidates = self.indexes.0.iter().filter(|it| it.is_unique && !it.is_primary());
        let prefixes = candidates.flat_map(|it| &it.parts).filter(|it| it.prefix.is_some());
        let mut columns =
            prefixes.filter_map(|it| self.columns.get(self.position(it.column.as_ref()?)?));
        columns.any(|column| column.shape == Shape::Unknown)
    }

    fn new_columns(&self, clauses: &[Clause], charsets: Charsets) -> Option<Vec<NewColumn>> {
        let mut columns = Vec::new();
        for old in &self.columns {
            let names_it =
                |clause: &&Clause| old_column(clause).is_some_and(|it| is_alike(it, &old.name));
            // MariaDB applies a second clause for this name to a column that the statement adds.
            (clauses.iter().filter(names_it).count() < 2).then_some(())?;
            let column = match clauses.iter().find(names_it) {
                Some(Clause::DropColumn(_)) => continue,
                Some(Clause::ChangeColumn(_, new)) => defined(new, charsets),
                Some(Clause::RenameColumn { to, .. }) => {
                    ColumnDefinition { name: to.clone(), ..converted(old, charsets) }
                }
                _ => converted(old, charsets),
            };
            columns.push(NewColumn { column, old_name: old.name.clone() });
        }
        let position = |columns: &[NewColumn], name: &str| {
            columns.iter().position(|it| is_alike(&it.column.name, name))
        };
        for clause in clauses {
            old_column(clause).map_or(Some(0), |name| self.position(name))?;
            let (column, place) = match clause {
                Clause::AddColumn(new) => (
                    NewColumn { column: defined(new, charsets), old_name: new.name.clone() },
                    &new.place,
                ),
                Clause::ChangeColumn(_, ColumnClause { name, place: place @ Some(_), .. }) => {
                    (columns.remove(position(&columns, name)?), place)
                }
                _ => continue,
            };
            let index = match place {
                None => columns.len(),
                Some(Place::First) => 0,
                Some(Place::After(name)) => position(&columns, name)? + 1,
            };
            columns.insert(index, column);
        }
        Some(columns)
    }

    fn new_indexes(&self, clauses: &[Clause], columns: &[NewColumn]) -> Option<Indexes> {
        let mut indexes = self.indexes.clone();
        if clauses.contains(&Clause::HashLongKeys) {
            indexes.0.iter_mut().for_each(Index::forget_hash);
        }
        for clause in clauses {
            let (name, new_name) = match clause {
                Clause::DropIndex(name) | Clause::DropConstraint(name) => (name, None),
                Clause::RenameIndex { from, to } => (from, Some(to)),
                _ => continue,
            };
            // An index that is not found is one that a foreign key has brought.
            let Some(index) = self.indexes.find(name)?.and_then(|it| indexes.0.get_mut(it)) else {
                continue;
            };
            match new_name {
                Some(name) => index.name.clone_from(name),
                None if matches!(clause, Clause::DropConstraint(_)) && !index.is_unique => {}
                None => index.parts.clear(),
            }
        }
        // A column that is dropped and added again under its name stays in its indexes, and so does an
        // ENUM or a SET that becomes a string. The indexes keep their old lengths, so one on a string may
        // have become a prefix, which is no key.
        let is_replaced_string = |name: &str| {
            let is_dropped =
                |it: &Clause| matches!(it, Clause::DropColumn(it) if is_alike(it, name));
            let is_string =
                |it: &NewColumn| is_alike(&it.old_name, name) && can_have_prefix(&it.column.shape);
            let had_labels = |it: &ColumnDefinition| {
                is_alike(&it.name, name) && matches!(it.shape, Shape::Enum(_) | Shape::Set(_))
            };
            (clauses.iter().any(is_dropped) || self.columns.iter().any(had_labels))
                && columns.iter().any(is_string)
        };
        let mut candidates = indexes.0.iter().filter(|it| it.is_unique && !it.is_primary());
        if candidates.any(|index| index.columns().any(is_replaced_string)) {
            return None;
        }
        for index in &mut indexes.0 {
            index.parts.retain_mut(|part| {
                let Some(name) = &mut part.column else { return true };
                let new = columns.iter().find(|it| is_alike(&it.old_name, name));
                new.inspect(|it| name.clone_from(&it.column.name)).is_some()
            });
        }
        indexes.0.retain(|index| !index.parts.is_empty());
        for clause in clauses {
            if let Clause::AddIndex { name, is_unique, parts } = clause {
                indexes.add(name.as_deref(), *is_unique, parts.clone());
            }
        }
        Some(indexes)
    }

    /// The columns of a primary key become NOT NULL, and a prefix of a whole column is no prefix.
    fn settle_indexes(&mut self) -> Option<Vec<bool>> {
        let Self { columns, indexes, .. } = self;
        // The server judges the indexes one by one. So for those that come before a new primary key,
        // the columns of that key can still be null.
        let mut have_nulls = Vec::new();
        for index in &mut indexes.0 {
            let is_primary = index.is_primary();
            let has_null = have_nulls.push_mut(index.parts.iter().any(|it| it.column.is_none()));
            for part in &mut index.parts {
                let Some(name) = &part.column else { continue };
                let column = columns.iter_mut().find(|it| is_alike(&it.name, name))?;
                column.is_nullable &= !is_primary;
                *has_null |= column.is_nullable;
                part.prefix.take_if(|&mut prefix| match column.shape.string_size() {
                    Some(size) => prefix >= size,
                    None => column.shape != Shape::Unknown,
                });
            }
        }
        Some(have_nulls)
    }
}

fn can_have_prefix(shape: &Shape) -> bool {
    shape.is_string() || *shape == Shape::Unknown
}

/// The existing column that the clause drops, redefines or renames.
fn old_column(clause: &Clause) -> Option<&str> {
    match clause {
        Clause::DropColumn(name)
        | Clause::ChangeColumn(name, _)
        | Clause::RenameColumn { from: name, .. } => Some(name),
        _ => None,
    }
}

fn defined(clause: &ColumnClause, charsets: Charsets) -> ColumnDefinition {
    let charset = match (clause.charset, charsets.converted) {
        (Some(own), _) if own.is_binary() => Some(own),
        (_, Some(converted)) => converted,
        (own, None) => own.or(charsets.default),
    };
    let labels = |charset| Labels {
        charset,
        all: clause.labels.iter().map(|it| it.bytes(charset)).collect(),
    };
    ColumnDefinition {
        name: clause.name.clone(),
        shape: in_charset(&clause.shape, charset),
        charset: charset.filter(|it| clause.shape.is_string() && *it != Charset::unknown()),
        is_point: clause.is_point,
        is_tiny_blob: clause.is_tiny_blob,
        is_json_text: clause.is_json_text,
        is_nullable: clause.is_nullable,
        generation: clause.generation,
        labels: charset.filter(|_| !clause.labels.is_empty()).map(labels),
    }
}

/// Text in the charset `binary` is a binary string.
fn in_charset(shape: &Shape, charset: Option<Charset>) -> Shape {
    match (shape, charset.is_some_and(|it| it.is_binary())) {
        (&Shape::Char(size), true) => Shape::Binary(size),
        (&Shape::Text(size), true) => Shape::Bytes(size),
        _ => shape.clone(),
    }
}

/// `CONVERT TO` keeps the bytes of a column's labels, and reads them in the new charset.
fn converted(old: &ColumnDefinition, charsets: Charsets) -> ColumnDefinition {
    let mut column = old.clone();
    if let Some(target) = charsets.converted
        && column.charset.is_some_and(|it| !it.is_binary())
    {
        (column.shape, column.charset) = (in_charset(&column.shape, target), target);
    }
    if let Some(target) = charsets.converted
        && let Some(labels) = column.labels.take_if(|it| !it.charset.is_binary())
    {
        // In a charset of wide characters the server may pad them.
        let is_narrow = |charset: &Charset| charset.comma().len() == 1;
        let charset = target
            .filter(|it| *it == labels.charset || is_narrow(it) && is_narrow(&labels.charset));
        column.labels = charset.map(|charset| Labels { charset, ..labels });
    }
    column
}

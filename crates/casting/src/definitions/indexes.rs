//! A table's indexes, as far as they decide its key.
//!
//! A table with no primary key has its first unique index over NOT NULL columns in place of one.
//! So the order of the indexes matters, and so do the names by which they are dropped.

use rowcast_decoder::Flavor;

use crate::sql::{IndexPart, PRIMARY, is_alike};
use crate::{Column, ColumnMeta};

/// In the server's order.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Indexes(pub Vec<Index>);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Index {
    /// It is empty if the server has chosen it, and its choice is not certain.
    pub name: String,
    pub is_unique: bool,
    pub parts: Vec<IndexPart>,
}

impl Index {
    pub fn is_primary(&self) -> bool {
        is_alike(&self.name, PRIMARY)
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns().any(|column| is_alike(column, name))
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| part.column.as_deref())
    }
}

impl Indexes {
    pub fn of_key(columns: Vec<String>) -> Self {
        let part = |column| IndexPart { column: Some(column), prefix: None };
        let parts = Vec::from_iter(columns.into_iter().map(part));
        let key = Index { name: PRIMARY.into(), is_unique: true, parts };
        Self(Vec::from_iter(Some(key).filter(|key| !key.parts.is_empty())))
    }

    pub fn primary(&self) -> Option<&Index> {
        self.0.iter().find(|index| index.is_primary())
    }

    /// Whether these columns, which a table map has beyond the table's own, can be MariaDB's hashes.
    /// It logs one for each unique index that is too long for the storage engine.
    pub fn may_have_hash_columns(&self, columns: &[Column]) -> bool {
        let is_hash = |it: &Column| {
            it.flavor == Flavor::MariaDb && it.meta == ColumnMeta::Integer { bytes: 8 }
        };
        let unique = self.0.iter().filter(|index| index.is_unique && !index.is_primary());
        columns.iter().all(is_hash) && columns.len() <= unique.count()
    }

    /// `position` gives the index of a column that can be in a key.
    pub fn key(&self, position: impl Fn(&str) -> Option<usize>) -> Vec<usize> {
        let as_key = |index: &Index| {
            let is_whole = |part: &&IndexPart| part.prefix.is_none() || index.is_primary();
            let column = |part| position(Some(part).filter(is_whole)?.column.as_deref()?);
            index.parts.iter().map(column).collect()
        };
        let unique = self.0.iter().filter(|index| index.is_unique);
        self.primary().into_iter().chain(unique).find_map(as_key).unwrap_or_default()
    }

    /// The server names an index after its first column, and adds a number if that name is taken.
    /// Which number is not certain, since a foreign key can bring an index and take it away again.
    pub fn add(&mut self, name: Option<&str>, is_unique: bool, parts: Vec<IndexPart>) {
        let is_free = |name: &&str| {
            !is_alike(name, PRIMARY) && !self.0.iter().any(|it| is_alike(&it.name, name))
        };
        let chosen = parts.first().and_then(|part| part.column.as_deref()).filter(is_free);
        let name = name.or(chosen).unwrap_or_default().into();
        self.0.push(Index { name, is_unique, parts });
    }

    /// The position of the index with this name. The outer `None` means that the name may be that
    /// of a unique index which could be the key, and whose name is not certain.
    pub fn find(&self, name: &str) -> Option<Option<usize>> {
        let may_have_name = |index: &Index| {
            let column = index.parts.first().and_then(|part| part.column.as_ref());
            let starts = |column: &String| name.to_lowercase().starts_with(&column.to_lowercase());
            index.is_unique && index.name.is_empty() && column.is_some_and(starts)
        };
        let found = self.0.iter().position(|index| is_alike(&index.name, name));
        (!self.0.iter().any(may_have_name)).then_some(found)
    }

    /// Puts the indexes in the order of the server's `sort_keys`. `have_nulls` has an entry for each.
    pub fn sort(&mut self, have_nulls: Vec<bool>) {
        let mut all = Vec::from_iter(self.0.drain(..).zip(have_nulls));
        all.sort_by_key(|(index, has_null)| {
            let has_prefix = index.parts.iter().any(|part| part.prefix.is_some());
            (!index.is_unique, *has_null, !index.is_primary(), has_prefix)
        });
        self.0.extend(all.into_iter().map(|(index, _)| index));
    }
}

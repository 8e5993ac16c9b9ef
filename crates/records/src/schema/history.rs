//! What a table's fields have been, as far as its next layout depends on that.
//!
//! The history is part of a table's stored state, so a replay gives the same layouts, and its
//! fields' names must not change.

use std::collections::BTreeMap;

use rowcast_casting::Table;
use rowcast_casting::sql::{Alteration, Definition};
use serde::{Deserialize, Serialize};

use super::kept_type;

/// The names, types and defaults that a topic's readers know.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FieldHistory {
    /// The SQL type that each number or time is published as, by the column that its field is named
    /// after. A dropped column stays, since its readers would know it if it came back.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) types: BTreeMap<String, String>,
    /// The fields of the key, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) key: Vec<KeyField>,
    /// For each field of the values' Avro schema, a checksum of its meaning and its default. Those
    /// two decide what a reader makes of the records that were written before.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) checksums: BTreeMap<String, u32>,
    /// Whether no layout has been stored yet. The types are then those that the columns had, and
    /// `key` lists every column that has been changed since, because any may be in the key.
    #[serde(rename = "assumed", skip_serializing_if = "std::ops::Not::not")]
    pub is_assumed: bool,
}

/// One field of a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeyField {
    /// The column's present name.
    pub column: String,
    /// The name that the column had when the field was named after it.
    pub name: String,
}

impl FieldHistory {
    /// For a table with no stored history. `columns` has each published column's SQL definition.
    pub fn assumed(columns: &BTreeMap<String, String>) -> Self {
        let types = columns.iter().filter_map(|(column, sql)| {
            Some((column.clone(), kept_type::stored(&Definition::parse(sql))?))
        });
        Self { types: types.collect(), is_assumed: true, ..Self::default() }
    }

    /// Follows the key's columns through one `ALTER TABLE`, whose clauses take effect together.
    /// `published` are the columns that the topic's records have had.
    pub fn follow(&mut self, alterations: &[&Alteration], published: &[&str]) {
        let renames = alterations.iter().filter_map(|alteration| match alteration {
            Alteration::Change { from, to, .. } => Some((from, to)),
            _ => None,
        });
        let is_dropped = |field: &KeyField| {
            let drops = |it: &&Alteration| matches!(it, Alteration::Drop { column } if is_same(column, &field.column));
            alterations.iter().any(drops)
        };
        let as_published = |column: &str| published.iter().copied().find(|it| is_same(it, column));
        for (from, to) in renames.clone() {
            // A column that takes over another's published name is meant to be read under that name.
            let takes_over = as_published(to).is_some() && !is_same(from, to);
            if self.is_assumed && self.key_name(from).is_none() && !takes_over {
                let name = as_published(from).unwrap_or(from).into();
                self.key.push(KeyField { column: from.clone(), name });
            }
        }
        self.key.retain(|field| !is_dropped(field));
        for field in &mut self.key {
            if let Some((_, to)) = renames.clone().find(|(from, _)| is_same(from, &field.column)) {
                field.column.clone_from(to);
            }
        }
    }

    /// For a definition that may be ahead of the statements that have been followed. A column of
    /// the key that the table lacks is taken to be the column that now has its place in `key`.
    pub fn presume_renames(&mut self, table: &Table, key: &[usize]) {
        if self.is_assumed || self.key.len() != key.len() {
            return;
        }
        let present = key.iter().filter_map(|&index| table.columns.get(index));
        for (field, column) in self.key.iter_mut().zip(present) {
            if !table.columns.iter().any(|it| is_same(&it.name, &field.column)) {
                field.column.clone_from(&column.name);
            }
        }
    }

    /// The present names of the key's columns, if they are known.
    pub fn key_columns(&self) -> impl Iterator<Item = &str> {
        self.key.iter().filter(|_| !self.is_assumed).map(|field| field.column.as_str())
    }

    /// The name under which the key has had this column.
    pub(super) fn key_name(&self, column: &str) -> Option<&str> {
        let field = self.key.iter().find(|field| is_same(&field.column, column))?;
        Some(&field.name)
    }

    /// The type of the field that is named after this column.
    pub(super) fn definition(&self, column: &str) -> Option<Definition> {
        self.types.get(column).map(|sql| Definition::parse(sql))
    }
}

/// MySQL ignores the letter case of columns' names.
pub(super) fn is_same(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

//! What the settings say of each column: whether it is published, in what form, and under what mask.

use rowcast_casting::{ColumnMeta, Table, TableName};
use rowcast_records::schema::{ColumnRule, InvalidDates, Mask};

use super::names;
use super::patterns::{Filter, Patterns};
use crate::state::{Concealment, Hiding};

/// The settings that apply to single columns. Unless a field says otherwise, its patterns match
/// `db.table.column`.
pub struct Columns {
    pub filter: Filter,
    pub invalid_dates: InvalidDates,
    /// The columns that `invalid_dates` applies to. An empty list means every column.
    pub invalid_date_columns: Patterns,
    /// The columns whose dates are published as text, whatever `invalid_dates` says.
    pub string_date_columns: Patterns,
    pub as_bytes: Patterns,
    pub as_string: Patterns,
    /// The columns whose values may change their meaning, as by a new scale.
    pub accepted_changes: Patterns,
    /// The columns of `message.key.columns`, one list for each, in the order of the key.
    pub keys: Vec<Patterns>,
    /// The first mask that matches a column applies.
    pub masks: Vec<MaskedColumns>,
    /// The shortest truncation that matches a column applies.
    pub truncations: Vec<TruncatedColumns>,
    /// The columns whose schemas name their MySQL type.
    pub propagated_columns: Patterns,
    /// The types, as `db.table.TYPE`, whose columns' schemas name their MySQL type.
    pub propagated_types: Patterns,
    pub booleans: Vec<BooleanColumns>,
}

/// One `column.mask.*` setting.
pub struct MaskedColumns {
    /// The setting's name, without its salt.
    pub setting: String,
    pub columns: Patterns,
    pub mask: Mask,
}

/// One `column.truncate.to.N.chars` setting.
pub struct TruncatedColumns {
    pub setting: String,
    pub columns: Patterns,
    pub max_characters: usize,
}

/// One converter that publishes TINYINT columns as booleans.
pub struct BooleanColumns {
    /// An empty list means every TINYINT column.
    pub columns: Patterns,
    /// Whether a column must also be declared as `tinyint(1)`.
    pub checks_width: bool,
}

impl Columns {
    /// The rule for a column by its present name. `is_narrow` says that it is declared as `tinyint(1)`.
    pub fn rule(&self, table: &TableName, column: &str, is_narrow: bool) -> ColumnRule {
        let name = format!("{table}.{column}");
        let is_chosen = |patterns: &Patterns| patterns.is_empty() || patterns.matches(&name);
        let is_boolean =
            |it: &BooleanColumns| is_chosen(&it.columns) && (is_narrow || !it.checks_width);
        let truncations = self.truncations.iter().filter(|it| it.columns.may_match(&name));
        ColumnRule {
            included: self.filter.admits(&name),
            as_bytes: self.as_bytes.matches(&name),
            as_string: self.as_string.matches(&name),
            as_boolean: self.booleans.iter().any(is_boolean),
            invalid_dates: if self.string_date_columns.matches(&name) {
                InvalidDates::String
            } else if is_chosen(&self.invalid_date_columns) {
                self.invalid_dates
            } else {
                InvalidDates::Fail
            },
            accepts_new_meaning: self.accepted_changes.matches(&name),
            mask: self.mask(&name),
            truncation: truncations.map(|it| it.max_characters).min(),
        }
    }

    fn mask(&self, name: &str) -> Option<Mask> {
        self.masks.iter().find(|it| it.columns.may_match(name)).map(|it| it.mask.clone())
    }

    /// Each list that names columns to hide, with the name of its setting and the way it hides them.
    pub fn hiding_lists(&self) -> impl Iterator<Item = (&str, &Patterns, Concealment)> {
        let masks =
            self.masks.iter().map(|it| (it.setting.as_str(), &it.columns, Concealment::Masked));
        let truncations = self.truncations.iter().map(|it| {
            (it.setting.as_str(), &it.columns, Concealment::Truncated(it.max_characters))
        });
        [(names::COLUMN_EXCLUDE, &self.filter.exclude, Concealment::Excluded)]
            .into_iter()
            .chain(masks)
            .chain(truncations)
            .filter(|(_, list, _)| !list.is_empty())
    }

    /// Makes the rule hide at least as much as `hiding` says. A mask whose setting is gone cannot
    /// be applied, so its column is left out.
    pub(super) fn conceal(&self, mut rule: ColumnRule, hiding: Option<&Hiding>) -> ColumnRule {
        match hiding.map(|it| (it.how, &it.origin)) {
            None => {}
            Some((Concealment::Truncated(most), _)) => rule.truncation = Some(most),
            Some((Concealment::Masked, origin)) => {
                rule.mask = self.mask(origin);
                rule.included &= rule.mask.is_some();
            }
            Some((Concealment::Omitted | Concealment::Excluded, _)) => rule.included = false,
        }
        rule
    }

    /// Whether the table's rules depend on its TINYINT columns' display widths, which only the
    /// catalogue knows.
    pub fn needs_widths(&self, table: &Table) -> bool {
        self.booleans.iter().any(|it| it.checks_width)
            && table.columns.iter().any(|column| column.meta == ColumnMeta::Integer { bytes: 1 })
    }

    /// The indexes of the columns that make the records' key.
    pub fn key(&self, table: &Table) -> Vec<usize> {
        let key = self.named_key(table);
        if key.is_empty() { table.key.clone() } else { key }
    }

    /// The indexes of the columns that `message.key.columns` names.
    pub(super) fn named_key(&self, table: &Table) -> Vec<usize> {
        let mut key = Vec::new();
        for patterns in &self.keys {
            for (index, column) in table.columns.iter().enumerate() {
                if patterns.matches(&format!("{}.{}", table.name, column.name))
                    && !key.contains(&index)
                {
                    key.push(index);
                }
            }
        }
        key
    }

    /// Whether the column at `index` is in the records' value or in their key.
    pub fn are_read(&self, table: &Table, index: usize) -> bool {
        let column = table.columns.get(index);
        column.is_some_and(|column| self.filter.admits(&format!("{}.{}", table.name, column.name)))
            || self.key(table).contains(&index)
    }

    /// Whether the column's schema names its MySQL type.
    pub(super) fn shows_type(&self, table: &TableName, column: &str, type_name: &str) -> bool {
        self.propagated_columns.matches(&format!("{table}.{column}"))
            || self.propagated_types.matches(&format!("{table}.{type_name}"))
    }
}

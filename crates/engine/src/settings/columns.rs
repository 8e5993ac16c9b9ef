//! What the settings say of each column.

use rowcast_casting::{ColumnMeta, Table, TableName};
use rowcast_sink::{ColumnRule, Concealment, Hiding, InvalidDates, Mask};

use super::layers::shown;
use super::patterns::{Filter, Patterns};
use super::settings::parts::*;
use super::settings::*;
use super::values::Values;

/// The most that a mask or a truncation may count.
const MAX_CHARACTERS: usize = 1 << 30;
const MAX_STARS: usize = 1 << 16;

pub struct Columns {
    pub(super) filter: Filter,
    invalid_dates: InvalidDates,
    invalid_date_columns: Patterns,
    as_bytes: Patterns,
    as_string: Patterns,
    accepted: Patterns,
    keys: Vec<Patterns>,
    /// Each with its setting, less the salt.
    masks: Vec<(String, Patterns, Mask)>,
    truncations: Vec<(String, Patterns, usize)>,
    typed_columns: Patterns,
    typed_types: Patterns,
    /// TINYINT columns that are booleans, and whether only if they are declared with a width of 1.
    booleans: Vec<(Patterns, bool)>,
}

impl Columns {
    pub(super) fn new(values: &mut Values) -> Option<Self> {
        let modes = [InvalidDates::Fail, InvalidDates::Null, InvalidDates::String];
        let names = values.items(COLUMN_CONVERTERS);
        let boolean = |name: String| {
            values.part(&format!("{name}."), |part| {
                part.claim(COLUMN_CONVERTER);
                if !part.has(COLUMN_CONVERTER_TYPE) {
                    part.abandon();
                }
                (part.list(SELECTOR), part.is_on(CHECKS_WIDTH))
            })
        };
        let columns = Self {
            booleans: names.into_iter().map(boolean).collect(),
            filter: values.filter(COLUMN_INCLUDE, COLUMN_EXCLUDE),
            invalid_dates: values.choice(INVALID_DATE_MODE, modes)?,
            invalid_date_columns: values.list(INVALID_DATE_COLUMNS),
            as_bytes: values.list(AS_BYTES),
            as_string: values.list(AS_STRING),
            accepted: values.list(ACCEPT_COLUMNS),
            keys: values.accept(KEY_COLUMNS, keys(values)).unwrap_or_default(),
            masks: masks(values),
            truncations: truncations(values),
            typed_columns: values.list(TYPED_COLUMNS),
            typed_types: values.list(TYPED_TYPES),
        };
        let omits = (!columns.filter.include.is_empty()).then_some(COLUMN_INCLUDE.name);
        let hiding = columns.hiding_lists().map(|(setting, ..)| setting).chain(omits).next();
        if let Some(setting) = hiding.filter(|_| values.is_on(INCLUDES_QUERY)) {
            values.problems.push(format!(
                "{setting} would hide nothing, since {} publishes each statement",
                INCLUDES_QUERY.name
            ));
        }
        Some(columns)
    }

    /// `is_narrow` says that it is declared as `tinyint(1)`.
    pub fn rule(&self, table: &TableName, column: &str, is_narrow: bool) -> ColumnRule {
        let name = format!("{table}.{column}");
        let is_chosen = |patterns: &Patterns| patterns.is_empty() || patterns.matches(&name);
        let lengths = self.truncations.iter().filter(|(_, patterns, _)| patterns.may_match(&name));
        ColumnRule {
            included: self.filter.admits(&name),
            as_bytes: self.as_bytes.matches(&name),
            as_string: self.as_string.matches(&name),
            as_boolean: self
                .booleans
                .iter()
                .any(|(it, checks_width)| is_chosen(it) && (is_narrow || !checks_width)),
            invalid_dates: if is_chosen(&self.invalid_date_columns) {
                self.invalid_dates
            } else {
                InvalidDates::Fail
            },
            accepts_new_meaning: self.accepted.matches(&name),
            mask: self.mask(&name),
            truncation: lengths.map(|(.., most)| *most).min(),
        }
    }

    fn mask(&self, name: &str) -> Option<Mask> {
        let found = self.masks.iter().find(|(_, patterns, _)| patterns.may_match(name));
        found.map(|(.., mask)| mask.clone())
    }

    /// Each list that names columns to hide, with its setting.
    pub fn hiding_lists(&self) -> impl Iterator<Item = (&str, &Patterns, Concealment)> {
        let masks =
            self.masks.iter().map(|(key, list, _)| (key.as_str(), list, Concealment::Masked));
        let truncations = self.truncations.iter();
        [(COLUMN_EXCLUDE.name, &self.filter.exclude, Concealment::Excluded)]
            .into_iter()
            .chain(masks)
            .chain(
                truncations
                    .map(|(key, list, most)| (key.as_str(), list, Concealment::Truncated(*most))),
            )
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

    /// Whether the rules depend on what only the catalogue knows of the table.
    pub fn needs_widths(&self, table: &Table) -> bool {
        self.booleans.iter().any(|(_, checks_width)| *checks_width)
            && table.columns.iter().any(|column| column.meta == ColumnMeta::Integer { bytes: 1 })
    }

    /// The columns of the records' key.
    pub fn key(&self, table: &Table) -> Vec<usize> {
        let key = self.named_key(table);
        if key.is_empty() { table.key.clone() } else { key }
    }

    /// The columns that `message.key.columns` names.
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

    /// Whether the records have the column at `index`, other than as a part of the table's own key.
    pub fn are_read(&self, table: &Table, index: usize) -> bool {
        let column = table.columns.get(index);
        column.is_some_and(|column| self.filter.admits(&format!("{}.{}", table.name, column.name)))
            || self.key(table).contains(&index)
    }

    pub(super) fn shows_type(&self, table: &TableName, column: &str, type_name: &str) -> bool {
        self.typed_columns.matches(&format!("{table}.{column}"))
            || self.typed_types.matches(&format!("{table}.{type_name}"))
    }
}

fn keys(values: &Values) -> Result<Vec<Patterns>, String> {
    let mut keys = Vec::new();
    for item in values.text(KEY_COLUMNS).split(';').filter(|item| !item.trim().is_empty()) {
        let (table, columns) = item.split_once(':').ok_or("each part is db.table:column,column")?;
        for column in columns.split(',') {
            let expression = format!("{}.{}", table.trim(), column.trim());
            keys.push(Patterns::parse_within(&expression, &values.budget)?);
        }
    }
    Ok(keys)
}

fn count(text: &str, before: &str, most: usize) -> Option<usize> {
    text.strip_prefix(before)?.strip_suffix(".chars")?.parse().ok().filter(|&count| count <= most)
}

/// Every key that starts so must be understood, since one that is passed over would leak.
fn family<T>(
    values: &mut Values,
    start: &str,
    forms: &str,
    read: impl Fn(&str) -> Option<T>,
) -> Vec<(String, Patterns, T)> {
    let mut found = Vec::new();
    for (rest, list) in values.family(start) {
        let key = shown(&format!("{start}{rest}")).to_owned();
        match (read(&rest), Patterns::parse_within(&list, &values.budget)) {
            (_, Ok(patterns)) if patterns.is_empty() => {
                values.problems.push(format!("{key} lists no column"))
            }
            (Some(meaning), Ok(patterns)) => found.push((key, patterns, meaning)),
            (None, _) => {
                values.problems.push(format!("{key} is not a setting. It must be {forms}"))
            }
            (_, Err(cause)) => values.problems.push(format!("{key}: {cause}")),
        }
    }
    found
}

fn truncations(values: &mut Values) -> Vec<(String, Patterns, usize)> {
    let read = |rest: &str| count(rest, ".to.", MAX_CHARACTERS);
    family(values, "column.truncate", "column.truncate.to.N.chars", read)
}

fn masks(values: &mut Values) -> Vec<(String, Patterns, Mask)> {
    let forms = "column.mask.with.N.chars, or column.mask.hash.v2.ALGORITHM.with.salt.SALT with one such as SHA-256";
    let mut masks = family(values, "column.mask", forms, |rest| {
        let Some(hash) = rest.strip_prefix(".hash.") else {
            return count(rest, ".with.", MAX_STARS).map(Mask::Stars);
        };
        let (algorithm, salt) =
            hash.split_once(".with.salt.").filter(|(_, salt)| !salt.is_empty())?;
        let plain = algorithm.strip_prefix("v2.");
        Mask::hash(plain.unwrap_or(algorithm), salt, plain.is_none())
    });
    masks.sort_by_key(|(.., mask)| !matches!(mask, Mask::Stars(_)));
    masks
}

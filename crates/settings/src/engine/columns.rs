//! Reads the settings of single columns, including masks and truncations.

use rowcast_engine::settings::{
    BooleanColumns, Columns, MaskedColumns, Patterns, TruncatedColumns,
};
use rowcast_records::schema::{InvalidDates, Mask};

use crate::declarations::connector::*;
use crate::declarations::parts::*;
use crate::salt;
use crate::values::Values;

/// The largest N of `column.truncate.to.N.chars`.
const MAX_CHARACTERS: usize = 1 << 30;
/// The largest N of `column.mask.with.N.chars`.
const MAX_STARS: usize = 1 << 16;

pub fn read(values: &mut Values) -> Option<Columns> {
    let modes = [InvalidDates::Fail, InvalidDates::Null, InvalidDates::String];
    let columns = Columns {
        booleans: booleans(values),
        filter: values.filter(COLUMN_INCLUDE, COLUMN_EXCLUDE),
        invalid_dates: values.choice(INVALID_DATE_MODE, modes)?,
        invalid_date_columns: values.list(INVALID_DATE_COLUMNS),
        string_date_columns: values.list(INVALID_DATE_STRING_COLUMNS),
        as_bytes: values.list(AS_BYTES),
        as_string: values.list(AS_STRING),
        accepted_changes: values.list(ACCEPT_COLUMN_CHANGES),
        keys: values.accept(KEY_COLUMNS, keys(values)).unwrap_or_default(),
        masks: masks(values),
        truncations: truncations(values),
        propagated_columns: values.list(PROPAGATED_COLUMNS),
        propagated_types: values.list(PROPAGATED_TYPES),
    };
    let omits = (!columns.filter.include.is_empty()).then_some(COLUMN_INCLUDE.name);
    let hiding = columns.hiding_lists().map(|(setting, ..)| setting).chain(omits).next();
    if let Some(setting) = hiding.filter(|_| values.is_on(INCLUDE_QUERY)) {
        values.problems.push(format!(
            "{setting} would hide nothing, since {} publishes each statement",
            INCLUDE_QUERY.name
        ));
    }
    Some(columns)
}

fn booleans(values: &mut Values) -> Vec<BooleanColumns> {
    let names = values.items(COLUMN_CONVERTERS);
    let converter = |name: String| {
        values.part(&format!("{name}."), |part| {
            part.claim(COLUMN_CONVERTER);
            if !part.has(COLUMN_CONVERTER_TYPE) {
                part.discard_unclaimed();
            }
            BooleanColumns {
                columns: part.list(SELECTOR),
                checks_width: part.is_on(LENGTH_CHECKER),
            }
        })
    };
    names.into_iter().map(converter).collect()
}

fn keys(values: &Values) -> Result<Vec<Patterns>, String> {
    let mut keys = Vec::new();
    for item in values.text(KEY_COLUMNS).split(';').filter(|item| !item.trim().is_empty()) {
        let (table, columns) = item.split_once(':').ok_or("each part is db.table:column,column")?;
        for column in columns.split(',') {
            let expression = format!("{}.{}", table.trim(), column.trim());
            let patterns = Patterns::parse_within(&expression, &values.budget);
            keys.push(patterns.map_err(|error| error.to_string())?);
        }
    }
    Ok(keys)
}

fn truncations(values: &mut Values) -> Vec<TruncatedColumns> {
    let parse = |rest: &str| length(rest, ".to.", MAX_CHARACTERS);
    let found = hiding_settings(values, "column.truncate", "column.truncate.to.N.chars", parse);
    let truncation =
        |(setting, columns, max_characters)| TruncatedColumns { setting, columns, max_characters };
    found.into_iter().map(truncation).collect()
}

/// Masks of asterisks come first, so that they win over a hash of the same column.
fn masks(values: &mut Values) -> Vec<MaskedColumns> {
    let forms = "column.mask.with.N.chars, or column.mask.hash.v2.ALGORITHM.with.salt.SALT with one such as SHA-256";
    let mut found = hiding_settings(values, "column.mask", forms, |rest| {
        let Some(hash) = rest.strip_prefix(".hash.") else {
            return length(rest, ".with.", MAX_STARS).map(Mask::Stars);
        };
        let (algorithm, salt) =
            hash.split_once(".with.salt.").filter(|(_, salt)| !salt.is_empty())?;
        // Without `v2`, Debezium hashes the text as Java serialises it.
        let v2_algorithm = algorithm.strip_prefix("v2.");
        Mask::hash(v2_algorithm.unwrap_or(algorithm), salt, v2_algorithm.is_none())
    });
    found.sort_by_key(|(.., mask)| !matches!(mask, Mask::Stars(_)));
    found
        .into_iter()
        .map(|(setting, columns, mask)| MaskedColumns { setting, columns, mask })
        .collect()
}

/// The N of `text`, which must be `before`, then N, then `.chars`.
fn length(text: &str, before: &str, max: usize) -> Option<usize> {
    text.strip_prefix(before)?.strip_suffix(".chars")?.parse().ok().filter(|&count| count <= max)
}

/// Claims every key that starts with `prefix`. Returns each key without its salt, its list of
/// columns, and what `parse` makes of the rest of the key.
///
/// A key that `parse` does not understand is refused, since ignoring it would leak a column.
fn hiding_settings<T>(
    values: &mut Values,
    prefix: &str,
    valid_forms: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Vec<(String, Patterns, T)> {
    let mut found = Vec::new();
    for (rest, list) in values.claim_prefixed(prefix) {
        let key = salt::redacted(&format!("{prefix}{rest}")).to_owned();
        match (parse(&rest), Patterns::parse_within(&list, &values.budget)) {
            (_, Ok(patterns)) if patterns.is_empty() => {
                values.problems.push(format!("{key} lists no column"))
            }
            (Some(parsed), Ok(patterns)) => found.push((key, patterns, parsed)),
            (None, _) => {
                values.problems.push(format!("{key} is not a setting. It must be {valid_forms}"))
            }
            (_, Err(cause)) => values.problems.push(format!("{key}: {cause}")),
        }
    }
    found
}

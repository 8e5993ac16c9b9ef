//! Finds the rows in what the JSON converter and the String converter wrote.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::entry::Entry;
use super::place::{Constant, RowPlace};
use crate::value::members::Members;

/// The text of one member of a JSON object.
pub(super) fn member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    let Members(members) = serde_json::from_str(object).ok()?;
    members.into_iter().find(|(known, _)| known == name).map(|(_, value)| value.get())
}

pub(super) fn hashed(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The text of `whole` before `part`, which must be a slice of `whole`.
pub(super) fn text_before<'a>(part: &str, whole: &'a str) -> Option<&'a str> {
    whole.get(..part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?)
}

/// Digests the rows in a JSON value. Returns `None` if the value lacks its payload.
pub(super) fn entry<'a>(text: &'a str, place: &RowPlace, has_schemas: bool) -> Option<Entry<'a>> {
    let payload = if has_schemas { member(text, "payload")? } else { text };
    let mut has_other_columns = false;
    let mut row = |path: &Vec<String>| {
        let object = path.iter().try_fold(payload, |object, name| member(object, name))?;
        let Members(members) = serde_json::from_str(object).ok()?;
        let is_deletion = place.deletion.as_ref().is_some_and(|(marker, Constant { text, .. })| {
            members
                .iter()
                .any(|(name, value)| name == marker && value.get().trim_matches('"') == text)
        });
        let mut columns =
            members.iter().filter(|(name, _)| !place.extras.iter().any(|it| it == name));
        let mut digest = 0u64;
        for (name, value) in columns.clone().filter(|(_, value)| value.get() != "null") {
            match place.columns.iter().any(|it| it == name) {
                true => digest = digest.wrapping_add(hashed((name, value.get()))),
                false => has_other_columns = true,
            }
        }
        let last = columns.next_back()?.1.get();
        let bytes = object.get(1..text_before(last, object)?.len() + last.len())?.as_bytes();
        (!is_deletion).then_some((digest, bytes))
    };
    let (before, after) = (place.before.as_ref().and_then(&mut row), row(&place.after));
    let preamble = text_before(payload, text)?.as_bytes();
    Some(Entry {
        before: before.map(|(digest, _)| digest),
        after: after.map(|(digest, _)| digest),
        last: after.map(|(_, row)| (preamble, row)),
        has_other_columns,
    })
}

/// Digests the rows in a value of the String converter. `Struct{...}` escapes nothing and cannot be
/// parsed, so a row is found by the labels around it, and is compared as text.
pub(super) fn string_entry<'a>(text: &'a str, place: &RowPlace) -> Entry<'a> {
    let is_deletion = |(marker, Constant { text: value, .. }): &(String, Constant)| {
        text.rsplit_once(&format!(",{marker}=")).is_some_and(|(_, rest)| rest.starts_with(value))
    };
    let cut = |text: &'a str, label: &str| text.rsplit_once(label).map_or(text, |(head, _)| head);
    let opening =
        |path: &[String]| path.last().map_or("Struct{".into(), |it| format!("{it}=Struct{{"));
    let rows = text.strip_suffix('}').unwrap_or(text);
    let rows = match place.after.is_empty() {
        true => {
            let trailing = place.extras.iter().skip(place.leading_extras);
            trailing.fold(rows, |rows, name| cut(rows, &format!(",{name}=")))
        }
        false => cut(rows, "},source=Struct{"),
    };
    let (head, after) = match rows.split_once(&opening(&place.after)) {
        Some((head, after)) => (head.strip_suffix("},").unwrap_or(head), Some(after)),
        None => (rows, None),
    };
    // A null field is left out, so any column may be the first.
    let from_first_column = |row: &'a str| {
        let starts = place.columns.iter().filter_map(|name| row.find(&format!("{name}=")));
        row.get(starts.min().unwrap_or(0)..)
    };
    let after = if place.leading_extras > 0 { after.and_then(from_first_column) } else { after };
    let after = after.filter(|_| !place.deletion.as_ref().is_some_and(is_deletion));
    let before = place.before.as_ref().and_then(|path| Some(head.split_once(&opening(path))?.1));
    Entry {
        before: before.map(hashed),
        after: after.map(hashed),
        last: after.map(|row| (&[][..], row.as_bytes())),
        // The digest of the whole text already covers them.
        has_other_columns: false,
    }
}

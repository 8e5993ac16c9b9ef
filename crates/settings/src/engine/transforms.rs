//! Reads the settings of transforms and their predicates.

use std::collections::BTreeMap;

use rowcast_records::format::{Release, Side};
use rowcast_records::transform::{
    Action, Deletes, Merge, Outbox, OutboxUpdates, Placement, Predicate, Replace, Rewrite,
    Transform, Unwrap,
};

use super::field_transforms;
use crate::declarations::classes;
use crate::declarations::connector::{DEBEZIUM_VERSION, PREDICATES, TRANSFORMS};
use crate::declarations::parts::*;
use crate::declarations::setting::Setting;
use crate::values::Values;

/// The transforms in their order. A transform that is refused is left out.
///
/// `release` is `debezium.version`, if that is set. `is_schemaless_json` says that values are JSON
/// with no schemas.
pub fn read(
    values: &mut Values,
    release: Option<Release>,
    is_schemaless_json: bool,
) -> Vec<Transform> {
    let mut predicates = BTreeMap::new();
    for name in values.items(PREDICATES) {
        predicates
            .entry(name.to_lowercase())
            .or_insert_with(|| values.part(&format!("predicates.{name}."), predicate));
    }
    let names = values.items(TRANSFORMS);
    let transform = |name: String| {
        values.part(&format!("transforms.{name}."), |part| {
            part.claim(TRANSFORM);
            let action = action(part, release, is_schemaless_json)?;
            let wanted = part.given(TRANSFORM_PREDICATE).map(|wanted| {
                let found = predicates.get(&wanted.to_lowercase()).cloned();
                found.ok_or_else(|| format!("{} does not list {wanted}", PREDICATES.name))
            });
            let predicate = part.accept(TRANSFORM_PREDICATE, wanted.transpose())?.flatten();
            Some(Transform {
                name,
                predicate: predicate.map(|it| (it, !part.is_on(NEGATE))),
                action,
            })
        })
    };
    names.into_iter().filter_map(transform).collect()
}

fn predicate(part: &mut Values) -> Option<Predicate> {
    part.claim(PREDICATE);
    match part.class(PREDICATE_TYPE) {
        "TopicNameMatches" => {
            part.require(TOPIC_PATTERN);
            part.pattern(TOPIC_PATTERN).map(Predicate::TopicMatches)
        }
        "HasHeaderKey" => {
            part.require(HEADER_NAME);
            Some(Predicate::HasHeader(part.text(HEADER_NAME).into()))
        }
        _ => Some(Predicate::IsTombstone),
    }
}

fn action(part: &mut Values, release: Option<Release>, is_schemaless_json: bool) -> Option<Action> {
    part.claim(classes::settings_of(part.text(TRANSFORM_TYPE)));
    let class = part.class(TRANSFORM_TYPE).to_owned();
    let (class, side) = class.split_once('$').unwrap_or((&class, ""));
    let side = if side == "Key" { Side::Key } else { Side::Value };
    Some(match class {
        "RegexRouter" => Action::Route(rewrite(part, REGEX, REPLACEMENT)?),
        "ByLogicalTableRouter" => Action::Merge(merge(part, None)?),
        "ToLogicalTopicRouter" => Action::Merge(merge(part, Some("__dbz__sourceIdentifier"))?),
        "ExtractNewRecordState" => Action::Unwrap(unwrap(part, release)?),
        "EventRouter" => Action::Outbox(outbox(part, is_schemaless_json)?.into()),
        "ReplaceField" => Action::Replace(side, replace(part)?),
        "ExtractField" | "HoistField" => match (class, part.text(FIELD)) {
            ("HoistField", field) => Action::Hoist(side, field.into()),
            (_, field) if part.is(FIELD_SYNTAX, "V1") => Action::Extract(side, vec![field.into()]),
            (_, field) => Action::Extract(side, path(field)),
        },
        "ValueToKey" => Action::ValueToKey(part.items(FIELDS)),
        "Filter" => Action::Drop,
        "ReadToInsertEvent" => Action::ReadToInsert,
        _ => return field_transforms::action(part, class, side),
    })
}

/// Splits a `V2` field at the dots that are outside backticks.
fn path(field: &str) -> Vec<String> {
    let mut is_quoted = false;
    let names = field.split(|letter| {
        is_quoted ^= letter == '`';
        letter == '.' && !is_quoted
    });
    names.map(|name| name.trim_matches('`').into()).collect()
}

fn rewrite(part: &mut Values, regex: &Setting, replacement: &Setting) -> Option<Rewrite> {
    let pattern = part.pattern(regex)?;
    part.accept(replacement, Rewrite::new(pattern, part.text(replacement)))
}

/// `key_field` takes the place of the declared default.
fn merge(part: &mut Values, key_field: Option<&str>) -> Option<Merge> {
    let key_field = key_field.filter(|_| !part.has(KEY_FIELD));
    let key_text = part.has(KEY_REGEX).then(|| {
        part.require(KEY_REPLACEMENT);
        rewrite(part, KEY_REGEX, KEY_REPLACEMENT)
    });
    Some(Merge {
        topic: rewrite(part, TOPIC_REGEX, TOPIC_REPLACEMENT)?,
        key_field: part
            .is_on(UNIQUE_KEYS)
            .then(|| key_field.unwrap_or(part.text(KEY_FIELD)).into()),
        key_text: key_text.flatten(),
        schema_names: part.adjustment(ROUTED_SCHEMA_NAMES)?,
    })
}

fn unwrap(part: &mut Values, release: Option<Release>) -> Option<Unwrap> {
    use Deletes::{Drop, NullRow, Rewrite, Tombstone};
    // What a delete becomes, and whether its tombstone is kept.
    let modes =
        [(Drop, false), (NullRow, false), (Tombstone, false), (Rewrite, false), (Rewrite, true)];
    let mode = if part.has(DELETE_MODE) { Some(part.choice(DELETE_MODE, modes)?) } else { None };
    let (deletes, keeps_tombstones) = match (mode, release) {
        (None, Some(release)) if release < Release(3, 2) => {
            (part.choice(OLD_DELETE_MODE, [Drop, NullRow, Rewrite])?, !part.is_on(DROP_TOMBSTONES))
        }
        (None, None) => {
            part.problems.push(format!(
                "what becomes of a delete depends on Debezium's release: up to 3.1 it is dropped by default, and \
                 from 3.2 delete.handling.mode is ignored. Fix: set {} to the release that ran this file, which \
                 `rowcast check --take-over` finds, or set {}",
                DEBEZIUM_VERSION.name,
                part.key(DELETE_MODE)
            ));
            return None;
        }
        (mode, _) => {
            for old in [OLD_DELETE_MODE, DROP_TOMBSTONES].into_iter().filter(|old| part.has(old)) {
                tracing::warn!(
                    "{} has no effect, as in Debezium: {} applies",
                    part.key(old),
                    DELETE_MODE.name
                );
            }
            mode.unwrap_or((NullRow, false))
        }
    };
    Some(Unwrap {
        deletes,
        keeps_tombstones,
        fields: (part.text_or_blank(FIELD_PREFIX).into(), part.items(ADDED_FIELDS)),
        headers: (part.text_or_blank(HEADER_PREFIX).into(), part.items(ADDED_HEADERS)),
        route_by: part.given(ROUTE_BY).map(String::from),
    })
}

fn outbox(part: &mut Values, is_schemaless_json: bool) -> Option<Outbox> {
    if part.is_on(EXPAND_PAYLOAD) && !is_schemaless_json {
        part.problems.push(format!(
            "rowcast lacks {} with this converter, since it infers no schemas. The nearest that it has: \
             JsonConverter with schemas.enable=false, or the payload as a string",
            part.key(EXPAND_PAYLOAD)
        ));
    }
    let addition = |item: &String| {
        let mut words = item.split(':').map(str::trim);
        let (column, place) = words.next().zip(words.next())?;
        let places = [
            ("header", Placement::Header),
            ("envelope", Placement::Envelope),
            ("partition", Placement::Partition),
        ];
        let (_, place) = places.into_iter().find(|(name, _)| place.eq_ignore_ascii_case(name))?;
        Some((column.to_owned(), place, words.next().unwrap_or(column).to_owned()))
    };
    let additions = part.items(ADDITIONS).iter().map(addition).collect::<Option<_>>();
    let additions = additions.ok_or("each is column:header, column:envelope or column:partition");
    Some(Outbox {
        additions: part.accept(ADDITIONS, additions)?,
        topic: rewrite(part, EVENT_REGEX, EVENT_TOPIC)?,
        id: part.text(EVENT_ID).into(),
        key: part.text(EVENT_KEY).into(),
        payload: part.text(EVENT_PAYLOAD).into(),
        timestamp: part.given(EVENT_TIME).map(String::from),
        route_by: part.text(EVENT_ROUTE).into(),
        updates: if part.is(EVENT_UPDATES, "fatal") {
            OutboxUpdates::Halt
        } else {
            OutboxUpdates::Warn
        },
        empties_blank_payloads: part.is_on(TOMBSTONE_ON_EMPTY),
        expansion: part.is_on(EXPAND_PAYLOAD).then(|| !part.is(PAYLOAD_NULLS, "ignore")),
        needs_additions: part.is(MISSING_ADDITION, "error"),
    })
}

fn replace(part: &mut Values) -> Option<Replace> {
    let rename = |item: &String| {
        item.split_once(':').map(|(old, new)| (old.trim().into(), new.trim().into()))
    };
    let renames = part.items(RENAMES).iter().map(rename).collect::<Option<_>>();
    let renames = part.accept(RENAMES, renames.ok_or("each is old:new"))?;
    Some(Replace {
        include: part.items(INCLUDED_FIELDS),
        exclude: part.items(EXCLUDED_FIELDS),
        renames,
    })
}

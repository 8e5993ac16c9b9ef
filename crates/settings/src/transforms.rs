//! The settings of transforms and their predicates.

use std::collections::BTreeMap;

use rowcast_sink::transform::{
    Action, Deletes, Merge, Outbox, OutboxUpdates, Placement, Predicate, Replace, Rewrite,
    Transform, Unwrap,
};
use rowcast_sink::{Release, Side};

use super::format::ADJUSTMENTS;
use super::settings::parts::*;
use super::settings::{PREDICATES, RELEASE, Setting, TRANSFORMS};
use super::values::Values;

/// One that is refused is left out. With `takes_any_json`, values are JSON that needs no schema.
pub fn all(values: &mut Values, release: Option<Release>, takes_any_json: bool) -> Vec<Transform> {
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
            let action = action(part, release, takes_any_json)?;
            let guard = part.given(GUARD).map(|guard| {
                let found = predicates.get(&guard.to_lowercase()).cloned();
                found.ok_or_else(|| format!("{} does not list {guard}", PREDICATES.name))
            });
            let predicate = part.accept(GUARD, guard.transpose())?.flatten();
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
            part.require(PATTERN);
            part.pattern(PATTERN).map(Predicate::TopicMatches)
        }
        "HasHeaderKey" => {
            part.require(HEADER);
            Some(Predicate::HasHeader(part.text(HEADER).into()))
        }
        _ => Some(Predicate::IsTombstone),
    }
}

fn action(part: &mut Values, release: Option<Release>, takes_any_json: bool) -> Option<Action> {
    let class = part.class(TRANSFORM_TYPE).to_owned();
    let (class, side) = class.split_once('$').unwrap_or((&class, ""));
    let side = if side == "Key" { Side::Key } else { Side::Value };
    Some(match class {
        "RegexRouter" => {
            part.claim(ROUTER);
            Action::Route(rewrite(part, REGEX, REPLACEMENT)?)
        }
        "ByLogicalTableRouter" => Action::Merge(merge(part)?),
        "ExtractNewRecordState" => Action::Unwrap(unwrap(part, release)?),
        "EventRouter" => Action::Outbox(outbox(part, takes_any_json)?.into()),
        "ReplaceField" => Action::Replace(side, replace(part)?),
        "ExtractField" | "HoistField" => {
            part.claim(ONE_FIELD);
            match (class, part.text(FIELD)) {
                ("HoistField", field) => Action::Hoist(side, field.into()),
                (_, field) if part.is(SYNTAX, "V1") => Action::Extract(side, vec![field.into()]),
                (_, field) => Action::Extract(side, path(field)),
            }
        }
        "ValueToKey" => {
            part.claim(TO_KEY);
            Action::ValueToKey(part.items(FIELDS))
        }
        "Filter" => Action::Drop,
        _ => {
            part.abandon();
            return None;
        }
    })
}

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

fn merge(part: &mut Values) -> Option<Merge> {
    part.claim(MERGE);
    let key_text = part.has(KEY_REGEX).then(|| {
        part.require(KEY_REPLACEMENT);
        rewrite(part, KEY_REGEX, KEY_REPLACEMENT)
    });
    Some(Merge {
        topic: rewrite(part, MERGE_REGEX, MERGE_REPLACEMENT)?,
        key_field: part.is_on(IS_UNIQUE).then(|| part.text(KEY_FIELD).into()),
        key_text: key_text.flatten(),
        schema_names: part.choice(MERGE_NAMES, ADJUSTMENTS)?,
    })
}

fn unwrap(part: &mut Values, release: Option<Release>) -> Option<Unwrap> {
    use Deletes::*;
    part.claim(UNWRAP);
    let modes =
        [(Drop, false), (NullRow, false), (Tombstone, false), (Rewrite, false), (Rewrite, true)];
    let (deletes, keeps_tombstones) = match (part.choice(DELETES, modes), release) {
        (None, Some(release)) if release < Release(3, 2) => {
            (part.choice(OLD_DELETES, [Drop, NullRow, Rewrite])?, !part.is_on(DROPS_TOMBSTONES))
        }
        (None, None) => {
            part.problems.push(format!(
                "what becomes of a delete depends on Debezium's release: up to 3.1 it is dropped by default, and \
                 from 3.2 delete.handling.mode is ignored. Fix: set {} to the release that ran this file, or set {}",
                RELEASE.name,
                part.key(DELETES)
            ));
            return None;
        }
        (mode, _) => {
            for old in [OLD_DELETES, DROPS_TOMBSTONES].into_iter().filter(|old| part.has(old)) {
                tracing::warn!(
                    "{} has no effect, as in Debezium: {} applies",
                    part.key(old),
                    DELETES.name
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

fn outbox(part: &mut Values, takes_any_json: bool) -> Option<Outbox> {
    part.claim(OUTBOX);
    if part.is_on(EXPANDS) && !takes_any_json {
        part.problems.push(format!(
            "rowcast lacks {} with this converter, since it infers no schemas. The nearest that it has: \
             JsonConverter with schemas.enable=false, or the payload as a string",
            part.key(EXPANDS)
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
    let additions = additions
        .ok_or_else(|| "each is column:header, column:envelope or column:partition".into());
    Some(Outbox {
        additions: part.accept(ADDITIONS, additions)?,
        topic: rewrite(part, EVENT_REGEX, EVENT_TOPIC)?,
        id: part.text(EVENT_ID).into(),
        key: part.text(EVENT_KEY).into(),
        payload: part.text(PAYLOAD).into(),
        timestamp: part.given(EVENT_TIME).map(String::from),
        route_by: part.text(EVENT_ROUTE).into(),
        updates: if part.is(UPDATES, "fatal") { OutboxUpdates::Halt } else { OutboxUpdates::Warn },
        empties_blank_payloads: part.is_on(EMPTIES),
        expansion: part.is_on(EXPANDS).then(|| !part.is(PAYLOAD_NULLS, "ignore")),
        needs_additions: part.is(MISSING, "error"),
    })
}

fn replace(part: &mut Values) -> Option<Replace> {
    part.claim(REPLACE);
    let rename = |item: &String| {
        item.split_once(':').map(|(old, new)| (old.trim().into(), new.trim().into()))
    };
    let renames = part.items(RENAMES).iter().map(rename).collect::<Option<_>>();
    let renames = part.accept(RENAMES, renames.ok_or_else(|| "each is old:new".into()))?;
    Some(Replace { include: part.items(KEPT), exclude: part.items(DROPPED), renames })
}

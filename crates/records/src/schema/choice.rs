//! Chooses a record's Avro schema, given the versions that its subject already has.
//!
//! Invariant: a replay makes the same choice. A version is reused if the record fits it unchanged,
//! and the oldest such version wins, so versions that were registered later cannot alter the
//! choice. See `a_replay_gets_the_same_schema_ids`. On Debezium's topics the newest such version
//! wins, because Debezium's versions differ in defaults that a table map does not show, and its
//! readers have the newest.
//!
//! Unless the caller vouches for a [`KnownSchema`], a choice takes these requests to the registry,
//! each raised as a need:
//!
//! 1. `Versions` lists the subject.
//! 2. `Confirm` checks the best version, unless it is the newest, since an older version may have
//!    come from a cache. If it has changed, the search starts again at step 1.
//! 3. `Register` adds a new version if none fits, once a record is to be written with it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use foldhash::HashMap;
use rowcast_casting::TableName;
use serde_json::Value as Json;

use super::evolve::{changes_meaning, describe};
use super::known::{KnownSchema, KnownSchemas};
use crate::error::{Detail, RecordError, UnfitKind};
use crate::format::{AvroOptions, Side, Subjects};
use crate::names::legal;
use crate::need::{RegistryAnswer, RegistryRequest, Slot, Version, hash_of_names};
use crate::template::node::Node;

/// How many times a subject is listed before the search gives up on versions that keep changing.
const ATTEMPTS: u32 = 3;

/// What is known about the keys that are already on a table's topic, so that new keys match them.
#[derive(Clone, Default)]
pub struct KeyHint {
    /// The id of the keys' Avro schema.
    pub schema_id: Option<u32>,
    /// The default of each field. The JSON converter with schemas writes them into every key.
    pub defaults: BTreeMap<String, Json>,
}

/// Chooses the schemas of one table's records, or of the metadata records.
///
/// It remembers its choices, so that every kind of record with the same schema gets the same id.
pub(crate) struct SchemaChooser {
    pub table: Option<TableName>,
    pub hint: KeyHint,
    /// The schemas that the registry need not be asked about.
    pub known: KnownSchemas,
    prefers_newest: bool,
    /// Whether the topic may hold other tables' records, and its subjects their schemas.
    is_routed: bool,
    /// Both maps are keyed by a hash of the subject and the wanted schema.
    chosen: RefCell<HashMap<u64, Rc<SchemaChoice>>>,
    searches: RefCell<HashMap<u64, Search>>,
    /// Takes the answer that [`Self::earlier_values`] needs.
    listing: Slot<RegistryAnswer>,
}

/// The schema that records are written with: an existing version, or a new one.
pub(crate) struct SchemaChoice {
    pub subject: String,
    /// The schema as JSON.
    pub text: String,
    /// `None` until the schema is registered.
    pub id: Cell<Option<u32>>,
    /// The number that it has in its subject, or will get there. `None` if the registry was not asked.
    pub version: Option<u32>,
    /// Whether the subject has versions, and none of them fits.
    pub is_change: bool,
    /// The columns whose types differ from those in earlier versions, each with both types.
    pub retyped: Vec<String>,
    registration: Slot<RegistryAnswer>,
}

/// The schema that a record would have with no regard to earlier versions, and its subject.
struct Wanted<'a> {
    node: &'a Node,
    subject: String,
    side: Side,
    options: &'a AvroOptions,
}

/// A search among a subject's versions that is waiting for the registry.
#[derive(Default)]
struct Search {
    /// The version that is being confirmed. With `None`, the subject is being listed.
    candidate: Option<Version>,
    failed_attempts: u32,
    slot: Slot<RegistryAnswer>,
}

impl SchemaChooser {
    pub fn new(
        table: Option<TableName>,
        hint: KeyHint,
        prefers_newest: bool,
        is_routed: bool,
    ) -> Self {
        let (known, chosen, searches, listing) = Default::default();
        Self { table, hint, known, prefers_newest, is_routed, chosen, searches, listing }
    }

    /// Chooses a schema for `node`, and changes `node` to match it. It registers nothing.
    ///
    /// After an error `node` is partly changed, so repeat the call with a fresh copy.
    pub fn fit(
        &self,
        node: &mut Node,
        topic: &str,
        side: Side,
        options: &AvroOptions,
    ) -> Result<Rc<SchemaChoice>, RecordError> {
        node.apply_avro_options(options);
        let subject = self.subject(node, topic, side, options)?;
        let choice = self.choose(&Wanted { node, subject, side, options })?;
        let schema = serde_json::from_str(&choice.text).ok().and_then(|it| Node::from_avro(&it));
        *node = schema.and_then(|schema| fitted(node, &schema, side)).ok_or_else(|| {
            let cause = format!("two different records of its {} have one name", side.name());
            self.unfit(UnfitKind::NameCollision, None, cause)
        })?;
        Ok(choice)
    }

    /// The newest version of the values' subject, and each that was the last to have one of
    /// `node`'s fields, oldest first. `node` must have the converter's options applied.
    pub fn earlier_values(
        &self,
        node: &Node,
        topic: &str,
        options: &AvroOptions,
    ) -> Result<Vec<Node>, RecordError> {
        let side = Side::Value;
        let subject = self.subject(node, topic, side, options)?;
        match self.listing.take() {
            Some(RegistryAnswer::Versions(versions)) => {
                let wanted = Wanted { node, subject, side, options };
                Ok(last_to_have_each_field(node, &versions, |version| self.parse(version, &wanted)))
            }
            Some(_) => Err(RecordError::WRONG_ANSWER),
            None => {
                let request = RegistryRequest::Versions { subject };
                Err(RecordError::needs_registry(request, &self.listing))
            }
        }
    }

    fn subject(
        &self,
        node: &Node,
        topic: &str,
        side: Side,
        options: &AvroOptions,
    ) -> Result<String, RecordError> {
        let (namespace, record) = match (record_name(node), &options.artifacts) {
            (Some(name), Some(_)) => {
                name.rsplit_once('.').map_or((None, Some(name)), |it| (Some(it.0), Some(it.1)))
            }
            (name, _) => (None, name),
        };
        let grouped = |namespace: Option<&str>, name: String| {
            let group = options.artifacts.as_ref().and_then(|it| it.group.as_deref()).or(namespace);
            Ok(group.map(|group| format!("{group}/{name}")).unwrap_or(name))
        };
        match (options.subjects, record) {
            (Subjects::Topic, _) => grouped(None, format!("{topic}-{}", side.name())),
            (Subjects::Record, Some(name)) => grouped(namespace, name.into()),
            (Subjects::TopicAndRecord, Some(name)) => grouped(namespace, format!("{topic}-{name}")),
            (_, None) => {
                let cause =
                    format!("its {} is no record, so no subject is named after it", side.name());
                Err(self.unfit(UnfitKind::TransformFailed, None, cause))
            }
        }
    }

    /// Returns an earlier choice, or takes the search for this one a step further.
    fn choose(&self, wanted: &Wanted<'_>) -> Result<Rc<SchemaChoice>, RecordError> {
        let (mut hasher, text) = (DefaultHasher::new(), wanted.node.to_avro().to_string());
        (&wanted.subject, &text).hash(&mut hasher);
        let hash = hasher.finish();
        if let Some(choice) = self.chosen.borrow().get(&hash) {
            return Ok(choice.clone());
        }
        let mut searches = self.searches.borrow_mut();
        // Where a person registers the schemas, a restart must notice what that person has changed.
        let known = self.known.get(&wanted.subject).filter(|_| wanted.options.registers);
        let result = match known.filter(|known| **known == KnownSchema::new(known.id, &text)) {
            Some(known) => Ok(SchemaChoice::existing(wanted.subject.clone(), known.id, text)),
            None => self.advance(searches.entry(hash).or_default(), wanted),
        };
        // A search that has failed is forgotten too, so that the next call reads the subject anew.
        if !matches!(result, Err(RecordError::Needs(_))) {
            searches.remove(&hash);
        }
        let choice = Rc::new(result?);
        self.chosen.borrow_mut().insert(hash, choice.clone());
        Ok(choice)
    }

    /// Takes in the registry's answer, if there is one. Returns the choice, or the next need.
    fn advance(
        &self,
        search: &mut Search,
        wanted: &Wanted<'_>,
    ) -> Result<SchemaChoice, RecordError> {
        let subject = wanted.subject.clone();
        match (search.slot.take(), &search.candidate) {
            (None, _) => {}
            (Some(RegistryAnswer::Versions(mut versions)), None) => {
                if wanted.options.uses_latest && !wanted.options.registers {
                    versions.drain(..versions.len().saturating_sub(1));
                }
                let Some(best) = self.best_version(wanted, &versions) else {
                    return self.new_version(wanted, &versions);
                };
                // Records will carry the version's id, so the id is never taken from a cache alone.
                if versions.last().is_some_and(|newest| newest.number == best.number) {
                    return Ok(SchemaChoice::of_version(subject, best));
                }
                search.candidate = Some(best.clone());
            }
            (Some(RegistryAnswer::Confirmed(true)), Some(version)) => {
                return Ok(SchemaChoice::of_version(subject, version));
            }
            (Some(RegistryAnswer::Confirmed(false)), Some(_)) => {
                search.candidate = None;
                search.failed_attempts += 1;
                if search.failed_attempts == ATTEMPTS {
                    return Err(RecordError::Unavailable(format!(
                        "the schema registry keeps changing the versions of {subject}"
                    )));
                }
            }
            (Some(_), _) => return Err(RecordError::WRONG_ANSWER),
        }
        let request = match search.candidate.clone() {
            Some(version) => RegistryRequest::Confirm { subject, version },
            None => RegistryRequest::Versions { subject },
        };
        Err(RecordError::needs_registry(request, &search.slot))
    }

    /// Returns `None` for a version that is no Connect schema, or that belongs to another table.
    fn parse(&self, version: &Version, wanted: &Wanted<'_>) -> Option<Node> {
        let old = Node::from_avro(&serde_json::from_str(&version.text).ok()?)?;
        let [old_name, name] = [&old, wanted.node].map(|it| record_name(it).map(legal));
        (!self.is_routed || old_name == name).then_some(old)
    }

    /// Of the versions that fit, the one that the topic's keys have, or else the oldest or newest.
    fn best_version<'v>(
        &self,
        wanted: &Wanted<'_>,
        versions: &'v [Version],
    ) -> Option<&'v Version> {
        let Wanted { node, side, .. } = *wanted;
        let names = hash_of_names(node);
        let fits = |version: &&Version| {
            version.names == names
                && self.parse(version, wanted).is_some_and(|old| fitted(node, &old, side).is_some())
        };
        versions.iter().filter(fits).max_by_key(|it| {
            let is_in_use = side == Side::Key && self.hint.schema_id == Some(it.id);
            (is_in_use, if self.prefers_newest { it.number } else { u32::MAX - it.number })
        })
    }

    /// Derives a schema that stays as close as it can to the subject's newest version.
    fn new_version(
        &self,
        wanted: &Wanted<'_>,
        versions: &[Version],
    ) -> Result<SchemaChoice, RecordError> {
        let Wanted { node, side, .. } = *wanted;
        let olds = last_to_have_each_field(node, versions, |version| self.parse(version, wanted));
        let (mut derived, olds) = (node.clone(), Vec::from_iter(&olds));
        // The readers of a subject that already has an illegal name know its records by that name.
        if olds.last().is_none_or(|newest| record_name(newest) != record_name(node)) {
            derived.make_names_legal();
        }
        if let (Side::Value, Some(newest)) = (side, olds.last()) {
            derived.adopt(newest, side);
            derived.default_to_null();
        }
        let (mut retyped, mut misread) = (Vec::new(), None);
        derived.retyped(&olds, &mut |cell, old, new| {
            let (column, old_type, new_type) =
                (&cell.field.column.name, describe(old), describe(new));
            let line = format!("{column} ({old_type} to {new_type})");
            if old_type != new_type && !retyped.contains(&line) {
                retyped.push(line);
            }
            if side == Side::Value && changes_meaning(old, new) && !cell.field.accepts_new_meaning {
                misread.get_or_insert((column.clone(), old_type, new_type));
            }
        });
        if let Some((column, old, new)) = misread {
            let cause = format!(
                "its type changes from {old} to {new}, and a reader with the old schema would get wrong values"
            );
            let error = self.unfit(UnfitKind::SchemaMeaningChanged, Some(&column), cause);
            return Err(error.with(Detail::Subject(wanted.subject.clone())));
        }
        Ok(SchemaChoice {
            subject: wanted.subject.clone(),
            text: derived.to_avro().to_string(),
            id: Cell::new(None),
            version: Some(versions.last().map_or(1, |newest| newest.number.saturating_add(1))),
            is_change: !olds.is_empty(),
            retyped,
            registration: Slot::default(),
        })
    }

    /// Returns the chosen schema's id. If the schema is new, it first needs to be registered.
    pub fn register(
        &self,
        choice: &SchemaChoice,
        options: &AvroOptions,
    ) -> Result<u32, RecordError> {
        let SchemaChoice { subject, text, retyped, registration, .. } = choice;
        if let Some(id) = choice.id.get() {
            return Ok(id);
        }
        let (kind, mut cause) = match registration.take() {
            _ if !options.registers => (
                UnfitKind::SchemaNotRegistered,
                format!("no version of subject {subject} fits, and auto.register.schemas is false"),
            ),
            None => {
                let (subject, schema, normalizes) =
                    (subject.clone(), text.clone(), options.normalizes);
                let request = RegistryRequest::Register { subject, schema, normalizes };
                return Err(RecordError::needs_registry(request, registration));
            }
            Some(RegistryAnswer::Registered(Some(id))) => {
                choice.id.set(Some(id));
                return Ok(id);
            }
            Some(RegistryAnswer::Registered(None)) => (
                UnfitKind::SchemaIncompatible,
                format!("the registry refuses the new schema of subject {subject}"),
            ),
            Some(_) => return Err(RecordError::WRONG_ANSWER),
        };
        if !retyped.is_empty() {
            cause += &format!("; these columns changed: {}", retyped.join(", "));
        }
        Err(self.unfit(kind, None, cause).with(Detail::Subject(subject.clone())))
    }

    /// An error in this chooser's table.
    pub fn unfit(&self, kind: UnfitKind, column: Option<&str>, cause: String) -> RecordError {
        kind.within(self.table.as_ref(), column, cause)
    }
}

impl SchemaChoice {
    /// The id that a dry run's records carry if their schema is not registered.
    pub const UNREGISTERED_ID: u32 = 0;

    fn of_version(subject: String, version: &Version) -> Self {
        let existing = Self::existing(subject, version.id, version.text.clone());
        Self { version: Some(version.number), ..existing }
    }

    fn existing(subject: String, id: u32, text: String) -> Self {
        Self {
            subject,
            text,
            id: Cell::new(Some(id)),
            version: None,
            is_change: false,
            retyped: Vec::new(),
            registration: Slot::default(),
        }
    }

    /// The id that a record would carry if nothing more were registered.
    pub fn dry_run_id(&self) -> u32 {
        self.id.get().unwrap_or(Self::UNREGISTERED_ID)
    }
}

fn record_name(node: &Node) -> Option<&str> {
    node.as_struct().map(|record| record.avro_name.as_str())
}

/// `node` as `old` describes it, if it can be.
fn fitted(node: &Node, old: &Node, side: Side) -> Option<Node> {
    let mut node = node.clone();
    node.adopt(old, side);
    node.is_like(old).then_some(node)
}

/// The latest version, and each that was the last to have one of `node`'s fields, oldest first.
/// Parsing all of a long history at each change would take longer than everything else.
fn last_to_have_each_field(
    node: &Node,
    versions: &[Version],
    parse: impl Fn(&Version) -> Option<Node>,
) -> Vec<Node> {
    let (mut olds, mut unseen) = (Vec::new(), Vec::<String>::new());
    for version in versions.iter().rev() {
        let may_matter = olds.is_empty() || unseen.iter().any(|name| version.text.contains(name));
        if let Some(old) = may_matter.then(|| parse(version)).flatten() {
            olds.insert(0, old);
            unseen = unseen_names(node, &Vec::from_iter(&olds));
        }
    }
    olds
}

/// The names of the fields that none of `olds` has, as JSON spells them.
fn unseen_names(node: &Node, olds: &[&Node]) -> Vec<String> {
    let within = |(name, field): &(String, Node)| match Vec::from_iter(
        olds.iter().filter_map(|old| old.field(name)),
    )
    .as_slice()
    {
        [] => vec![Json::from(name.as_str()).to_string()],
        olds => unseen_names(field, olds),
    };
    node.fields().iter().flat_map(within).collect()
}

//! Chooses a record's Avro schema, given the versions that its subject already has.
//!
//! Invariant: a replay makes the same choice. A version is reused if deriving from it changes
//! nothing, and the oldest such wins, so versions that were registered later cannot alter it.
//! See `a_replay_gets_the_same_schema_ids`. On Debezium's topics the newest wins, since its
//! versions differ in defaults that we cannot see, and its readers have the last.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use rowcast_casting::TableName;
use serde_json::Value as Json;

use super::evolve::{changes_meaning, describe};
use super::node::Node;
use super::registry::{Version, hash_of_names};
use crate::{AvroOptions, Side, SinkError, Subjects, UnfitKind};

/// How often a subject is read before its versions count as changing under us.
const ATTEMPTS: u32 = 3;

/// What is known of the keys on a table's topic.
#[derive(Clone, Default)]
pub struct KeyHint {
    pub schema_id: Option<u32>,
    /// By field. With JSON and schemas they are part of each key's bytes.
    pub defaults: BTreeMap<String, Json>,
}

/// Remembers its choices, so that all of a table's kinds of record get the same.
pub(crate) struct Chooser {
    pub table: Option<TableName>,
    pub hint: KeyHint,
    prefers_newest: bool,
    /// Whether the topic may have other tables' records, and their schemas.
    is_routed: bool,
    chosen: RefCell<Vec<(u64, Rc<Choice>)>>,
}

pub(crate) struct Choice {
    pub subject: String,
    pub text: String,
    /// `None` until it is registered.
    pub id: Cell<Option<u32>>,
    /// Whether the subject has versions, and none of them fits.
    pub is_change: bool,
    /// The columns whose types differ from the latest version's.
    pub retyped: Vec<String>,
}

impl Chooser {
    pub fn new(
        table: Option<TableName>,
        hint: KeyHint,
        prefers_newest: bool,
        is_routed: bool,
    ) -> Self {
        Self { table, hint, prefers_newest, is_routed, chosen: RefCell::default() }
    }

    /// Makes `node` what the chosen schema says. It reads the registry, and changes nothing in it.
    pub fn fit(
        &self,
        node: &mut Node,
        (topic, side): (&str, Side),
        options: &AvroOptions,
    ) -> Result<Rc<Choice>, SinkError> {
        node.ready_for_avro(options);
        let subject = self.subject(node, (topic, side), options.subjects)?;
        let mut hasher = DefaultHasher::new();
        (&subject, node.to_avro().to_string()).hash(&mut hasher);
        let (hash, mut chosen) = (hasher.finish(), self.chosen.borrow_mut());
        let choice = match chosen.iter().find(|(known, _)| *known == hash) {
            Some((_, choice)) => choice.clone(),
            None => {
                let choice = Rc::new(self.choose(node, subject, side, options)?);
                chosen.push((hash, choice.clone()));
                choice
            }
        };
        let schema = serde_json::from_str(&choice.text).ok().and_then(|it| Node::from_avro(&it));
        match schema.and_then(|schema| fitted(node, &schema, side)) {
            Some(fitted) => *node = fitted,
            None => {
                let cause = format!("two different records of its {} have one name", side.name());
                return Err(self.unfit(UnfitKind::NameCollision, None, cause));
            }
        }
        Ok(choice)
    }

    fn subject(
        &self,
        node: &Node,
        (topic, side): (&str, Side),
        strategy: Subjects,
    ) -> Result<String, SinkError> {
        match (strategy, node.as_struct().map(|record| &record.avro_name)) {
            (Subjects::Topic, _) => Ok(format!("{topic}-{}", side.name())),
            (Subjects::Record, Some(name)) => Ok(name.clone()),
            (Subjects::TopicAndRecord, Some(name)) => Ok(format!("{topic}-{name}")),
            (_, None) => {
                let cause =
                    format!("its {} is no record, so no subject is named after it", side.name());
                Err(self.unfit(UnfitKind::TransformFailed, None, cause))
            }
        }
    }

    fn choose(
        &self,
        node: &Node,
        subject: String,
        side: Side,
        options: &AvroOptions,
    ) -> Result<Choice, SinkError> {
        let name = |node: &Node| node.as_struct().map(|record| record.avro_name.clone());
        let parse = |version: &Version| {
            let old = Node::from_avro(&serde_json::from_str(&version.text).ok()?)?;
            (!self.is_routed || name(&old) == name(node)).then_some(old)
        };
        let (mut attempts, names) = (0..ATTEMPTS, hash_of_names(node));
        let versions = loop {
            attempts.next().ok_or_else(|| {
                SinkError::Unavailable(format!(
                    "the schema registry keeps changing the versions of {subject}"
                ))
            })?;
            let mut all = options.registry.versions(&subject)?;
            if options.uses_latest && !options.registers {
                all.drain(..all.len().saturating_sub(1));
            }
            let last = all.last().map(|version| version.number);
            let fits = |version: &&Version| {
                version.names == names
                    && parse(version).is_some_and(|old| fitted(node, &old, side).is_some())
            };
            let best = all.iter().filter(fits).max_by_key(|it| {
                let is_in_use = side == Side::Key && self.hint.schema_id == Some(it.id);
                (is_in_use, if self.prefers_newest { it.number } else { u32::MAX - it.number })
            });
            let Some(best) = best else { break all };
            // Records get its id, so that is never taken from memory alone.
            if Some(best.number) == last || options.registry.confirms(&subject, best)? {
                let (text, id) = (best.text.clone(), Some(best.id).into());
                return Ok(Choice { subject, text, id, is_change: false, retyped: Vec::new() });
            }
        };
        let olds = last_to_have_each_field(node, &versions, parse);
        let (mut derived, olds) = (node.clone(), Vec::from_iter(&olds));
        if let (Side::Value, Some(latest)) = (side, olds.last()) {
            derived.adopt(latest, side);
        }
        let (mut retyped, mut misread) = (Vec::new(), None);
        derived.retyped(&olds, &mut |cell, old, new| {
            let (column, types) = (&cell.field.column.name, [describe(old), describe(new)]);
            if side == Side::Value && changes_meaning(old, new) && !cell.field.accepts_new_meaning {
                misread.get_or_insert((column.clone(), types.clone()));
            }
            let line = format!("{column} ({} to {})", types[0], types[1]);
            if types[0] != types[1] && !retyped.contains(&line) {
                retyped.push(line);
            }
        });
        if let Some((column, [old, new])) = misread {
            let cause = format!(
                "its type changes from {old} to {new}, and a reader with the old schema would get wrong values"
            );
            return Err(self.unfit(UnfitKind::SchemaMeaningChanged, Some(&column), cause));
        }
        let (text, is_change) = (derived.to_avro().to_string(), !olds.is_empty());
        Ok(Choice { subject, text, id: None.into(), is_change, retyped })
    }

    pub fn register(&self, choice: &Choice, options: &AvroOptions) -> Result<u32, SinkError> {
        let Choice { subject, text, retyped, .. } = choice;
        if let Some(id) = choice.id.get() {
            return Ok(id);
        }
        let mut cause =
            format!("no version of subject {subject} fits, and auto.register.schemas is false");
        let mut kind = UnfitKind::SchemaNotRegistered;
        if options.registers {
            if let Some(id) = options.registry.register(subject, text, options.normalizes)? {
                choice.id.set(Some(id));
                return Ok(id);
            }
            cause = format!("the registry refuses the new schema of subject {subject}");
            kind = UnfitKind::SchemaIncompatible;
        }
        if !retyped.is_empty() {
            cause += &format!("; these columns changed: {}", retyped.join(", "));
        }
        Err(self.unfit(kind, None, cause))
    }

    pub fn unfit(&self, kind: UnfitKind, column: Option<&str>, cause: String) -> SinkError {
        kind.within(self.table.as_ref(), column, cause)
    }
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

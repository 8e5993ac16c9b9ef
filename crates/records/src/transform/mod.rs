//! Kafka Connect's transforms and Debezium's. Each reshapes a [`Message`], so it runs once for a
//! kind of record and not once for a row.

mod fields;
mod merge;
mod outbox;
mod pattern;
mod unwrap;

pub use self::fields::Replace;
pub use self::merge::Merge;
pub use self::outbox::{Outbox, OutboxUpdates, Placement};
pub use self::pattern::{Pattern, Rewrite};
pub use self::unwrap::{Deletes, Unwrap};
use crate::Side;
use crate::schema::avro::base;
use crate::schema::node::{Cell, Message, Node};

pub struct Transform {
    /// Its alias in the connector's file.
    pub name: String,
    /// With the answer for which the transform applies.
    pub predicate: Option<(Predicate, bool)>,
    pub action: Action,
}

#[derive(Clone)]
pub enum Predicate {
    TopicMatches(Pattern),
    HasHeader(String),
    IsTombstone,
}

pub enum Action {
    Route(Rewrite),
    Merge(Merge),
    Unwrap(Unwrap),
    Outbox(Box<Outbox>),
    Replace(Side, Replace),
    /// With the path to the field.
    Extract(Side, Vec<String>),
    Hoist(Side, String),
    ValueToKey(Vec<String>),
    Drop,
}

/// Where a table's new rows go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    Own(String),
    /// A transform names it, so other tables may have it too.
    Routed(String),
    /// It is meant for several tables, which other connectors may read.
    Merged(String),
    /// It depends on the row, or they are dropped.
    Varies,
}

/// Why a message does not come out of the transforms.
pub(crate) enum Stop {
    Dropped,
    /// Its topic depends on this column. Try again with the column's value.
    Needs(Cell),
    Failed(String),
}

/// The values of the columns that were asked for, in the order of asking.
type Known<'a> = std::slice::Iter<'a, Option<String>>;

impl Route {
    pub fn topic(&self) -> Option<&str> {
        match self {
            Self::Own(topic) | Self::Routed(topic) | Self::Merged(topic) => Some(topic),
            Self::Varies => None,
        }
    }
}

pub(crate) fn apply(
    transforms: &[Transform],
    mut message: Message,
    known: &[Option<String>],
) -> Result<Message, Stop> {
    // A later topic may be a row's value.
    let (mut known, first_topic) = (known.iter(), message.topic.clone());
    for transform in transforms {
        transform.apply(&mut message, &mut known).map_err(|stop| match stop {
            Stop::Failed(cause) => Stop::Failed(format!(
                "the transform {} cannot take a record of {first_topic}: {cause}",
                transform.name
            )),
            stop => stop,
        })?;
    }
    Ok(message)
}

/// `message` need have no columns, so what fails for lack of one is passed over.
pub(crate) fn route(transforms: &[Transform], mut message: Message) -> Route {
    let (first, mut is_merged) = (message.topic.clone(), false);
    for transform in transforms {
        let is_by_value = match &transform.action {
            Action::Outbox(_) => true,
            Action::Unwrap(unwrap) => unwrap.route_by.is_some(),
            _ => false,
        };
        let before = message.topic.clone();
        if is_by_value
            && message.envelope().is_some()
            && transform.concerns(&message).is_ok_and(|it| it)
            || matches!(transform.apply(&mut message, &mut [].iter()), Err(Stop::Dropped))
        {
            return Route::Varies;
        }
        is_merged |= matches!(transform.action, Action::Merge(_)) && message.topic != before;
    }
    match message.topic {
        topic if is_merged => Route::Merged(topic),
        topic if topic == first => Route::Own(topic),
        topic => Route::Routed(topic),
    }
}

impl Transform {
    fn concerns(&self, message: &Message) -> Result<bool, Stop> {
        let Some((predicate, wanted)) = &self.predicate else { return Ok(true) };
        let may_be_null = |value: &Node| value.as_cell().is_some_and(|cell| cell.field.nullable);
        let answer = match predicate {
            Predicate::TopicMatches(pattern) => pattern.matches(&message.topic),
            Predicate::HasHeader(name) => message.headers.iter().any(|(known, _)| known == name),
            Predicate::IsTombstone if message.is_tombstone() => true,
            Predicate::IsTombstone => {
                if message.unless_blank.is_some() || message.value.as_ref().is_some_and(may_be_null)
                {
                    return fail("whether it is a tombstone would depend on a column's value");
                }
                false
            }
        };
        Ok(answer == *wanted)
    }

    fn apply(&self, message: &mut Message, known: &mut Known<'_>) -> Result<(), Stop> {
        if !self.concerns(message)? {
            return Ok(());
        }
        match &self.action {
            Action::Route(rewrite) => {
                rewrite.apply(&message.topic).into_iter().for_each(|topic| message.topic = topic);
                Ok(())
            }
            Action::Merge(merge) => merge.apply(message),
            Action::Unwrap(unwrap) => unwrap.apply(message, known),
            Action::Outbox(outbox) => outbox.apply(message, known),
            Action::Replace(side, replace) => replace.apply(message.side(*side)),
            Action::Extract(side, path) => fields::extract(message.side(*side), path),
            Action::Hoist(side, name) => fields::hoist(message.side(*side), name),
            Action::ValueToKey(names) => fields::value_to_key(message, names),
            Action::Drop => Err(Stop::Dropped),
        }
    }
}

fn fail<T>(cause: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Failed(cause.into()))
}

fn field(node: &Node, name: &str) -> Result<Node, Stop> {
    node.extract(name).ok_or_else(|| Stop::Failed(format!("it has no field {name}")))
}

/// The text of a column that chooses a topic.
fn routing_text(row: &Node, name: &str, known: &mut Known<'_>) -> Result<Option<String>, Stop> {
    match field(row, name)?.as_cell().filter(|cell| base(&cell.field.avro) == "string") {
        Some(cell) => known.next().cloned().ok_or_else(|| Stop::Needs(cell.clone())),
        None => fail(format!("its field {name} is no text, so it cannot name a topic")),
    }
}

fn add_field(node: &mut Node, name: &str, field: Node) -> Result<(), Stop> {
    if node.field(name).is_some() {
        return fail(format!("it would have two fields named {name}"));
    }
    match node.as_struct_mut() {
        Some(record) => record.fields.push((name.into(), field)),
        None => return fail("it is no struct"),
    }
    Ok(())
}

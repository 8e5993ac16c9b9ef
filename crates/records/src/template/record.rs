//! The template of a whole record: its topic, key, value and headers.

use super::node::{Node, Struct};
use super::source::{Side, Source};
use crate::value::conversion::{Conversion, TimeForm};

/// One kind of record, such as a table's updates, with no values in it yet.
#[derive(Clone, Debug)]
pub(crate) struct RecordTemplate {
    pub topic: String,
    /// A key or value of `None` is a null that has no schema.
    pub key: Option<Node>,
    pub value: Option<Node>,
    pub headers: Vec<(String, Node)>,
    /// With `None`, the key chooses the partition.
    pub partition: Option<Source>,
    /// The record's timestamp, and how many of its units make a millisecond.
    pub timestamp: Option<(Source, i64)>,
    /// The record's value is null whenever this source gives null or white space.
    pub null_if_blank: Option<Source>,
}

impl RecordTemplate {
    pub fn new(topic: &str, key: Option<Node>, value: Option<Node>) -> Self {
        let (headers, partition, timestamp, null_if_blank) = Default::default();
        Self { topic: topic.into(), key, value, headers, partition, timestamp, null_if_blank }
    }

    pub fn side(&mut self, side: Side) -> &mut Option<Node> {
        if side == Side::Key { &mut self.key } else { &mut self.value }
    }

    /// The record's timestamp in milliseconds, if a transform has given it one.
    pub fn time(&self) -> Option<Node> {
        let (source, per_millisecond) = self.timestamp.clone()?;
        let to_millis = Conversion::ReadTime(TimeForm::Unix(1_000_000 / per_millisecond));
        Some(Node::leaf("long", Source::Converted(source.into(), vec![to_millis])))
    }

    /// Whether a transform chooses partitions by hashing, so that a key's records are in no order.
    pub fn scatters_keys(&self) -> bool {
        matches!(self.partition, Some(Source::Partition(_)))
    }

    pub fn is_tombstone(&self) -> bool {
        self.value.as_ref().is_none_or(|value| value.is_null)
    }

    /// The value, if it is still a change's envelope. Like Debezium, this goes by the struct's
    /// name.
    pub fn envelope(&self) -> Option<&Node> {
        let is_named = |it: &Struct| it.name.as_ref().is_some_and(|it| it.ends_with(".Envelope"));
        self.value.as_ref().filter(|value| value.as_struct().is_some_and(is_named))
    }
}

//! Finds out which tables have records on a topic that is not theirs alone.
//!
//! When in doubt, a table counts as absent. A needless snapshot only repeats rows, while a missing
//! snapshot loses them.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::kafka::Span;
use rowcast_records::decode::Readable;
use rowcast_records::format::Side;
use rowcast_sink::error::SinkError;
use rowcast_source::Mysql;
use serde_json::Value as Json;

use crate::commands::rows::{self, ExpectedRecord};
use crate::connections::Kafka;
use crate::context::Context;
use crate::tables;

/// How many of a table's first rows are looked for.
const SAMPLE_ROWS: usize = 256;
/// A long topic is read only in this many slices, evenly spread. A table's snapshot is one run of
/// records, so the slices find the large tables, whose snapshots would cost the most.
const MAX_SLICES: i64 = 32;
/// How many records a slice has, over all the partitions.
const SLICE_RECORDS: i64 = 16_384;
/// The search gives up after this many records that cannot be decoded, because each of them may cost
/// a request to the registry.
const MAX_UNREADABLE: usize = 100;

/// The tables among `names` that have a record on `topic`. `names` must be all the captured tables
/// that go to the topic.
pub async fn tables_on<'n>(
    context: &Context<'_>,
    mysql: &mut Mysql,
    kafka: &Kafka,
    topic: &str,
    names: &[&'n TableName],
) -> Result<BTreeSet<&'n TableName>, Failure> {
    let mut search = Search {
        context,
        names,
        readable: Readable::new(&context.rules.format),
        tables_by_content: None,
        unreadable: 0,
        found: BTreeSet::new(),
    };
    for spans in slices(&kafka.cluster.spans(topic)?) {
        loop {
            let unreadable_before = search.unreadable;
            match kafka
                .reader
                .read(topic, &spans, |record| search.look_at(record.key, record.value))
            {
                Ok(()) => break,
                Err(Interruption::Done) => return Ok(search.found),
                Err(Interruption::Failed(error)) => return Err(error.into()),
                // This happens at most once. The slice is then read again.
                Err(Interruption::NeedsRows) => {
                    search.tables_by_content =
                        Some(tables_by_content(context, mysql, names).await?);
                    search.unreadable = unreadable_before;
                }
            }
        }
    }
    Ok(search.found)
}

/// For a table whose rows choose their topics: whether a record was ever written to a topic that its
/// first rows choose. Records that have expired count too, because an outbox must not repeat them.
/// `None` if no first rows can be read, as for a table with no key.
pub async fn has_written_chosen_topics(
    context: &Context<'_>,
    mysql: &mut Mysql,
    kafka: &Kafka,
    name: &TableName,
) -> Result<Option<bool>, Failure> {
    let records = first_records(context, mysql, name).await?;
    let topics: BTreeSet<_> = records.into_iter().map(|record| record.topic).collect();
    for topic in &topics {
        if kafka.cluster.spans(topic)?.iter().any(|span| span.end > 0) {
            return Ok(Some(true));
        }
    }
    Ok((!topics.is_empty()).then_some(false))
}

/// The search of one topic for the records of some tables.
struct Search<'a, 'n> {
    context: &'a Context<'a>,
    names: &'a [&'n TableName],
    readable: Readable<'a>,
    /// It is read from MySQL only once a record does not say which table it comes from.
    tables_by_content: Option<TablesByContent<'n>>,
    unreadable: usize,
    found: BTreeSet<&'n TableName>,
}

/// For the content of each of the tables' first rows, the table that has it. The table is `None` if
/// several tables have such a row.
type TablesByContent<'n> = HashMap<String, Option<&'n TableName>>;

/// Why a read of the topic ends early.
enum Interruption {
    /// Every table is found, or too many records cannot be decoded.
    Done,
    /// A record can be assigned only by comparing it with the tables' rows.
    NeedsRows,
    Failed(SinkError),
}

impl From<SinkError> for Interruption {
    fn from(error: SinkError) -> Self {
        Self::Failed(error)
    }
}

impl Search<'_, '_> {
    fn look_at(&mut self, key: Option<&[u8]>, value: Option<&[u8]>) -> Result<(), Interruption> {
        let decoded = Decoded::of(self.context, &mut self.readable, key, value);
        self.unreadable += usize::from(decoded.is_none());
        if value.is_some() {
            // A record that cannot be decoded says nothing of its origin, so it may be any table's.
            self.assign(decoded.unwrap_or_default())?;
        }
        match self.found.len() == self.names.len() || self.unreadable > MAX_UNREADABLE {
            true => Err(Interruption::Done),
            false => Ok(()),
        }
    }

    /// Counts the record's table as found, if only one table can be the record's.
    fn assign(&mut self, record: Decoded) -> Result<(), Interruption> {
        let (origin, prefix) = (record.origin(), &self.context.rules.format.topic_prefix);
        let candidates: Vec<_> = self.names.iter().filter(|it| origin.may_be(prefix, it)).collect();
        let table = match candidates.as_slice() {
            [] => None,
            [name] => Some(**name),
            _ => {
                let tables = self.tables_by_content.as_ref().ok_or(Interruption::NeedsRows)?;
                tables.get(&record.content()).copied().flatten()
            }
        };
        self.found.extend(table);
        Ok(())
    }
}

/// The newest slice comes first, because it shows every table that is being written.
fn slices(spans: &[Span]) -> Vec<Vec<Span>> {
    let longest = spans.iter().map(|span| span.end - span.start).fold(0, i64::max);
    let length = (SLICE_RECORDS / (spans.len() as i64).max(1)).max(64);
    let count = (longest / length + 1).min(MAX_SLICES);
    let slice = |index: i64, span: &Span| {
        let slack = (span.end - span.start - length).max(0);
        let start = span.start + slack - slack * index / (count - 1).max(1);
        Span { start, end: span.end.min(start + length), ..*span }
    };
    (0..count).map(|index| spans.iter().map(|span| slice(index, span)).collect()).collect()
}

/// A record's key and value as JSON.
#[derive(Default)]
struct Decoded {
    key: Json,
    value: Json,
}

impl Decoded {
    fn of(
        context: &Context<'_>,
        readable: &mut Readable<'_>,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
    ) -> Option<Self> {
        let mut decode = |side, bytes| context.with_registry(|| readable.json(side, bytes)).ok();
        Some(Self { key: decode(Side::Key, key)?, value: decode(Side::Value, value)? })
    }

    /// A record can name its origin in its source block, in the fields that unwrapping can add, or
    /// in the field that keeps the keys of merged tables apart.
    fn origin(&self) -> RecordOrigin<'_> {
        let source_field = |field: &str| {
            let paths = ["/source/", "/__", "/__source_"].map(|start| format!("{start}{field}"));
            paths.iter().find_map(|path| self.value.pointer(path)?.as_str())
        };
        RecordOrigin {
            topic_prefix: source_field("name"),
            database: source_field("db"),
            table: source_field("table"),
            unrouted_topic: self.key.get("__dbz__physicalTableIdentifier").and_then(Json::as_str),
        }
    }

    /// What the record says of its row, without the added fields that describe the change.
    fn content(mut self) -> String {
        if let Some(fields) = self.value.as_object_mut() {
            fields.retain(|name, _| !name.starts_with("__"));
        }
        format!("{}{}", self.key, self.value)
    }
}

/// What a record says of where it comes from.
struct RecordOrigin<'r> {
    topic_prefix: Option<&'r str>,
    database: Option<&'r str>,
    table: Option<&'r str>,
    /// The topic that the record would have gone to, had no transform merged it with others.
    unrouted_topic: Option<&'r str>,
}

impl RecordOrigin<'_> {
    /// False only if the record names another table or another connector.
    fn may_be(&self, topic_prefix: &str, name: &TableName) -> bool {
        self.table.is_none_or(|table| table == name.table)
            && self.database.is_none_or(|database| database == name.database)
            && self.topic_prefix.is_none_or(|prefix| prefix == topic_prefix)
            && self.unrouted_topic.is_none_or(|topic| topic.ends_with(&name.table))
    }
}

async fn tables_by_content<'n>(
    context: &Context<'_>,
    mysql: &mut Mysql,
    names: &[&'n TableName],
) -> Result<TablesByContent<'n>, Failure> {
    let (mut readable, mut tables) = (Readable::new(&context.rules.format), HashMap::default());
    for &name in names {
        for ExpectedRecord { key, value, .. } in first_records(context, mysql, name).await? {
            let decoded = Decoded::of(context, &mut readable, key.as_deref(), value.as_deref());
            let Some(decoded) = decoded else { break };
            let table = tables.entry(decoded.content()).or_insert(Some(name));
            table.take_if(|table| *table != name);
        }
    }
    Ok(tables)
}

/// The records of the table's first rows. A table that would halt gives none.
async fn first_records(
    context: &Context<'_>,
    mysql: &mut Mysql,
    name: &TableName,
) -> Result<Vec<ExpectedRecord>, Failure> {
    match context.present_plan(&tables::describe(mysql, name)?, None).await {
        Ok(plan) => rows::first_records(context.config, mysql, &plan, SAMPLE_ROWS),
        Err(Failure::Halted(_)) => Ok(Vec::new()),
        Err(failure) => Err(failure),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_cover_a_short_topic_and_both_ends_of_a_long_one() {
        let of = |end| slices(&[Span { partition: 0, start: 5, end }]).concat();
        for end in [6, 16_389, 16_390, 40_000, 200_000] {
            let spans = of(end);
            assert_eq!((spans[0].end, spans.last().unwrap().start), (end, 5));
            assert!(spans.windows(2).all(|pair| pair[1].end >= pair[0].start), "{end}");
        }
        let long = of(1 << 40);
        assert_eq!((long.len(), long[0].end, long[31].start), (32, 1 << 40, 5));
    }
}

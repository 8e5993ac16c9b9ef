//! Which tables have records on a topic that is not theirs alone.
//!
//! Doubt counts as absence, since a needless copy only repeats rows and a missing one loses them.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rowcast_casting::TableName;
use rowcast_decoder::GtidSet;
use rowcast_sink::{Cluster, Readable, Reader, Rehearsal, Side, SinkError, Span};
use rowcast_source::{Mysql, Outcome};
use serde_json::Value as Json;

use crate::config::Config;
use crate::failure::Failure;
use crate::{planning, servers};

/// How many of a table's first rows are looked for.
const SAMPLE_ROWS: usize = 256;
/// A long topic is read only in this many slices of each partition, evenly spread. A table's
/// snapshot is one run of records, so the tables that are dear to copy again are the ones found.
const SLICES: i64 = 32;
/// Of all the partitions together.
const SLICE_RECORDS: i64 = 16_384;
/// Each record that cannot be decoded may cost a request to the registry.
const MAX_UNREADABLE: usize = 100;

/// A record that rowcast would write for a row.
struct Expected {
    topic: String,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
}

/// Those of `names` that have a record on `topic`. They are all the captured tables that go there.
pub fn tables_on<'n>(
    config: &Config,
    (mysql, (cluster, reader)): (&mut Mysql, (&Cluster, &Reader)),
    topic: &str,
    names: &[&'n TableName],
) -> Result<BTreeSet<&'n TableName>, Failure> {
    let (mut readable, mut found) = (Readable::new(&config.rules.format), BTreeSet::new());
    let (mut rows, mut unreadable) = (None, 0);
    for spans in slices(&cluster.spans(topic)?) {
        let read = reader.read(topic, &spans, |record| {
            let decoded = decode(&mut readable, record.key, record.value);
            unreadable += usize::from(decoded.is_none());
            let (key, value) = decoded.unwrap_or_default();
            let (from, prefix) = (Provenance::of(&key, &value), &config.rules.format.topic_prefix);
            match Vec::from_iter(names.iter().filter(|name| from.may_be(prefix, name))).as_slice() {
                _ if record.value.is_none() => {}
                [] => {}
                [name] => drop(found.insert(**name)),
                _ => {
                    let rows = match &rows {
                        Some(rows) => rows,
                        None => {
                            rows.insert(first_rows(config, mysql, names).map_err(Ended::Failed)?)
                        }
                    };
                    found.extend(rows.get(&content(key, value)).copied().flatten());
                }
            }
            let is_done = found.len() == names.len() || unreadable > MAX_UNREADABLE;
            if is_done { Err(Ended::Done) } else { Ok(()) }
        });
        match read {
            Ok(()) => {}
            Err(Ended::Done) => break,
            Err(Ended::Failed(failure)) => return Err(failure),
        }
    }
    Ok(found)
}

/// For a table whose rows choose their topics: whether no record was ever written to any topic
/// that its first rows choose. Records that have expired count, since an outbox must not repeat them.
/// `None` if no first rows can be read, as of a table with no key.
pub fn has_unwritten_topics(
    config: &Config,
    (mysql, cluster): (&mut Mysql, &Cluster),
    name: &TableName,
) -> Result<Option<bool>, Failure> {
    let topics = BTreeSet::from_iter(expected(config, mysql, name)?.into_iter().map(|it| it.topic));
    for topic in &topics {
        if cluster.spans(topic)?.iter().any(|span| span.end > 0) {
            return Ok(Some(false));
        }
    }
    Ok((!topics.is_empty()).then_some(true))
}

/// Why a read of a topic ends early.
enum Ended {
    Done,
    Failed(Failure),
}

impl From<SinkError> for Ended {
    fn from(error: SinkError) -> Self {
        Self::Failed(error.into())
    }
}

/// The newest slice comes first, since it shows every table that is being written.
fn slices(spans: &[Span]) -> Vec<Vec<Span>> {
    let longest = spans.iter().map(|span| span.end - span.start).max().unwrap_or(0);
    let length = (SLICE_RECORDS / (spans.len() as i64).max(1)).max(64);
    let count = (longest / length + 1).min(SLICES);
    let slice = |index: i64, span: &Span| {
        let room = (span.end - span.start - length).max(0);
        let start = span.start + room - room * index / (count - 1).max(1);
        Span { start, end: span.end.min(start + length), ..*span }
    };
    (0..count).map(|index| spans.iter().map(|span| slice(index, span)).collect()).collect()
}

fn decode(
    readable: &mut Readable<'_>,
    key: Option<&[u8]>,
    value: Option<&[u8]>,
) -> Option<(Json, Json)> {
    Some((readable.json(Side::Key, key).ok()?, readable.json(Side::Value, value).ok()?))
}

/// What a record says of where it comes from: in its source block, in the fields that an unwrapped
/// record can add, or in the field that keeps merged tables' keys apart.
struct Provenance<'r> {
    prefix: Option<&'r str>,
    database: Option<&'r str>,
    table: Option<&'r str>,
    first_topic: Option<&'r str>,
}

impl<'r> Provenance<'r> {
    fn of(key: &'r Json, value: &'r Json) -> Self {
        let told = |field: &str| {
            let places = ["/source/", "/__", "/__source_"].into_iter();
            places
                .filter_map(|place| value.pointer(&format!("{place}{field}")))
                .find_map(Json::as_str)
        };
        let first_topic = key.get("__dbz__physicalTableIdentifier").and_then(Json::as_str);
        Self { prefix: told("name"), database: told("db"), table: told("table"), first_topic }
    }

    /// False only if it names another table or connector.
    fn may_be(&self, prefix: &str, name: &TableName) -> bool {
        self.table.is_none_or(|table| table == name.table)
            && self.database.is_none_or(|database| database == name.database)
            && self.prefix.is_none_or(|told| told == prefix)
            && self.first_topic.is_none_or(|topic| topic.ends_with(&name.table))
    }
}

/// What a record says of its row, without the fields that tell of the change.
fn content(key: Json, mut value: Json) -> String {
    value.as_object_mut().into_iter().for_each(|it| it.retain(|name, _| !name.starts_with("__")));
    format!("{key}{value}")
}

/// The table that each content comes from, or `None` if it is that of rows in several.
fn first_rows<'n>(
    config: &Config,
    mysql: &mut Mysql,
    names: &[&'n TableName],
) -> Result<HashMap<String, Option<&'n TableName>>, Failure> {
    let (mut readable, mut tables) = (Readable::new(&config.rules.format), HashMap::default());
    for &name in names {
        let records = expected(config, mysql, name)?.into_iter();
        for (key, value) in
            records.map_while(|it| decode(&mut readable, it.key.as_deref(), it.value.as_deref()))
        {
            tables.entry(content(key, value)).or_insert(Some(name)).take_if(|it| *it != name);
        }
    }
    Ok(tables)
}

/// The records of the table's first rows. A table or a row that would halt gives none.
fn expected(
    config: &Config,
    mysql: &mut Mysql,
    name: &TableName,
) -> Result<Vec<Expected>, Failure> {
    let plan = match planning::present(config, &servers::describe(mysql, name)?, None) {
        Err(Failure::Halted(_)) => return Ok(Vec::new()),
        plan => plan?,
    };
    let view = (mysql.state()?.uuid, GtidSet::new());
    let request = servers::first_rows(config, name, view, SAMPLE_ROWS);
    let Outcome::Chunk(chunk) = mysql.read_chunk(&request)? else { return Ok(Vec::new()) };
    let (mut rehearsal, mut all) = (Rehearsal::default(), Vec::new());
    for row in chunk.rows.iter() {
        let records = rehearsal.of(|desk| plan.write_copied(desk, &row)).into_iter().flatten();
        all.extend(records.map(|(topic, record)| Expected {
            topic: topic.into(),
            key: record.key.map(Vec::from),
            value: record.value.map(Vec::from),
        }));
    }
    Ok(all)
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

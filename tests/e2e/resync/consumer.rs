//! A consumer that follows all of a connector's topics, whatever the converter.
//!
//! It describes each record by a word: the operation, and then the row's `id`. So `r3` is a
//! snapshot record, `d2` a delete, `-2` a tombstone, and `t` a truncation. An unwrapped row counts
//! as `r`, or as `d` if it is marked as deleted.

use std::collections::{BTreeMap, HashMap};

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use rdkafka::Message;
use rowcast_tests::connector::Connector;
use serde_json::{Map, Value};

/// What a consumer has read so far. A topic goes by the last part of its name.
#[derive(Default)]
pub struct Consumer {
    next_offsets: HashMap<(String, i32), i64>,
    schemas: HashMap<u32, Schema>,
    topics: BTreeMap<String, Vec<Change>>,
}

/// One record.
pub struct Change {
    pub op: String,
    pub before: Value,
    pub after: Value,
    id: Option<i64>,
    key: Option<Vec<u8>>,
}

impl Consumer {
    /// The words of the new records of each topic that has some. They are sorted by `id`, and the
    /// records of one `id` keep their order.
    pub fn poll(&mut self, connector: &Connector) -> BTreeMap<String, String> {
        let mut new = BTreeMap::<String, Vec<_>>::new();
        connector.topics().scan_remaining(&connector.topic_names(), |message| {
            let place = (message.topic().to_owned(), message.partition());
            let next_offset = self.next_offsets.entry(place).or_default();
            if message.offset() < *next_offset {
                return;
            }
            *next_offset = message.offset() + 1;
            // As Debezium does, its class follows a keyless delete with a record that is all null.
            if message.key().is_none() && message.payload().is_none() {
                return;
            }
            let [key, value] =
                [message.key(), message.payload()].map(|bytes| self.decode(connector, bytes));
            let change = Change::new(message.key(), &key, value);
            let topic = message.topic().rsplit('.').next().unwrap();
            new.entry(topic.into()).or_default().push((change.id, change.word()));
            self.topics.entry(topic.into()).or_default().push(change);
        });
        let join = |(topic, mut words): (String, Vec<(Option<i64>, String)>)| {
            words.sort_by_key(|(id, _)| *id);
            (topic, Vec::from_iter(words.into_iter().map(|(_, word)| word)).join(" "))
        };
        new.into_iter().map(join).collect()
    }

    /// Drops all that was read from a topic which has been deleted.
    pub fn forget(&mut self, topic: &str) {
        self.next_offsets.retain(|(name, _), _| name.rsplit('.').next() != Some(topic));
        self.topics.remove(topic);
    }

    pub fn changes(&self, topic: &str) -> &[Change] {
        self.topics.get(topic).map_or(&[], Vec::as_slice)
    }

    /// The `id:body` of each row that a sink holds once it has applied the topic's records, sorted.
    pub fn rows(&self, topic: &str) -> Vec<String> {
        let text = |row: &Value| {
            format!("{}:{}", id_of(row).unwrap(), row["body"].as_str().unwrap_or_default())
        };
        let mut rows = Vec::<(Option<&[u8]>, String)>::new();
        for Change { op, before, after, key, .. } in self.changes(topic) {
            let key = key.as_deref();
            if op == "t" {
                rows.clear();
            } else if key.is_some() {
                rows.retain(|(other, _)| *other != key);
            } else if !before.is_null() {
                let equal = rows.iter().position(|(_, row)| *row == text(before));
                equal.map(|index| rows.remove(index));
            }
            if !after.is_null() {
                rows.push((key, text(after)));
            }
        }
        let mut rows = Vec::from_iter(rows.into_iter().map(|(_, row)| row));
        rows.sort();
        rows
    }

    fn decode(&mut self, connector: &Connector, bytes: Option<&[u8]>) -> Value {
        match bytes {
            None => Value::Null,
            Some(&[0, a, b, c, d, ref body @ ..]) => {
                let id = u32::from_be_bytes([a, b, c, d]);
                let schema = self.schemas.entry(id).or_insert_with(|| {
                    Schema::parse(connector.servers.registry.schema(id).unwrap()).unwrap()
                });
                let reader = GenericDatumReader::builder(schema).build().unwrap();
                reader.read_value(&mut &*body).unwrap().try_into().unwrap()
            }
            Some(text) if text.starts_with(b"Struct{") => {
                parse_struct(&mut str::from_utf8(text).unwrap())
            }
            Some(json) => {
                let mut json: Value = serde_json::from_slice(json).unwrap();
                json.get_mut("payload").map(Value::take).unwrap_or(json)
            }
        }
    }
}

impl Change {
    fn new(key_bytes: Option<&[u8]>, key: &Value, value: Value) -> Self {
        let (op, before, after) = match value["op"].as_str() {
            Some(op) => (op.into(), value["before"].clone(), value["after"].clone()),
            None if value.is_null() => ("-".into(), Value::Null, Value::Null),
            None if value["__deleted"] == "true" => ("d".into(), value, Value::Null),
            None => ("r".into(), Value::Null, value),
        };
        let id = [key, &after, &before].into_iter().find_map(id_of);
        Self { op, before, after, id, key: key_bytes.map(Vec::from) }
    }

    fn word(&self) -> String {
        format!("{}{}", self.op, self.id.map(|id| id.to_string()).unwrap_or_default())
    }
}

/// The `id` of a row or of a key. An outbox's key is the bare value.
fn id_of(row: &Value) -> Option<i64> {
    let id = row.get("id").unwrap_or(row);
    id.as_i64().or_else(|| id.as_str()?.parse().ok())
}

/// Takes one value off what `StringConverter` wrote. No text in these tests has a comma or a brace.
fn parse_struct(text: &mut &str) -> Value {
    let Some(fields) = text.strip_prefix("Struct{") else {
        let (value, rest) = text.split_at(text.find([',', '}']).unwrap());
        *text = rest;
        return value.into();
    };
    *text = fields;
    let mut members = Map::new();
    while !text.starts_with('}') {
        let (name, rest) = text.trim_start_matches(',').split_once('=').unwrap();
        *text = rest;
        members.insert(name.into(), parse_struct(text));
    }
    *text = &text[1..];
    members.into()
}

//! A connector's records, with what may differ between rowcast and Debezium blanked out. The manual
//! lists each of those differences.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use fancy_regex::Regex;
use rdkafka::Message;
use rdkafka::message::Headers;
use rowcast_tests::connector::Connector;
use rowcast_tests::servers::{Kafka, Registry};
use rowcast_tests::topics::Topics;
use serde_json::{Value, json};

use super::other_servers;

/// Records by topic and partition. A record with no key counts as in partition -1, since Java's
/// producer picks any.
pub type Published = BTreeMap<(String, i32), Vec<Value>>;

pub fn published(connector: &Connector, kafka: &Kafka) -> Published {
    let (topics, prefix) = (Topics::new(kafka), &connector.settings["topic.prefix"]);
    let is_ours = |name: &&String| {
        name.contains(prefix)
            && !["_rowcast.", "_history."].iter().any(|it| name.starts_with(it))
            && !name.ends_with("-signal")
    };
    let mut reader = Reader { registry: &connector.servers.registry, schemas: BTreeMap::new() };
    let (mut published, version) = (Published::new(), connector.servers.mysql.version);
    for topic in topics.starting_with("").iter().filter(is_ours) {
        topics.scan(topic, |message| {
            let headers = message.headers().into_iter().flat_map(Headers::iter).map(|header| {
                json!([
                    header.key,
                    header.value.filter(|_| !header.key.ends_with("runId")).map(text)
                ])
            });
            let id_in_header = |name: &str| {
                let mut all = message.headers().into_iter().flat_map(Headers::iter);
                all.find(|it| it.key == name)?.value?.last_chunk().copied()
            };
            let mut record = json!({
                "key": message.key().map(text),
                "key read": reader.read(message.key(), id_in_header("apicurio.key.globalId")),
                "headers": headers.collect::<Value>(),
                "value": reader.read(message.payload(), id_in_header("apicurio.value.globalId")),
            });
            if topic.ends_with("timed") {
                record["timestamp"] = message.timestamp().to_millis().into();
            }
            let is_made_up = record
                .pointer("/value/payload")
                .is_some_and(|it| it["ddl"].is_string() && it["source"]["snapshot"] != "false");
            blank(&mut record["value"], topic.ends_with(".transaction"));
            other_servers::blank(&mut record, version);
            let partition = if message.key().is_some() { message.partition() } else { -1 };
            let records = published.entry((topic.clone(), partition)).or_default();
            let is_repeated_heartbeat =
                topic.contains("heartbeat") && records.last() == Some(&record);
            if !is_made_up && !is_repeated_heartbeat {
                records.push(record);
            }
        });
    }
    if version.is_mariadb {
        published.values_mut().for_each(other_servers::leave_ddl_out_of_transactions);
    }
    published.retain(|_, records| !records.is_empty());
    for (_, records) in published.iter_mut().filter(|((_, partition), _)| *partition < 0) {
        records.sort_by_cached_key(Value::to_string);
    }
    published
}

/// The first place in which each topic differs.
pub fn differences(ours: &Published, theirs: &Published) -> Vec<String> {
    let places: BTreeMap<_, _> =
        ours.keys().chain(theirs.keys()).map(|place| (place, ())).collect();
    let lines = places.keys().filter_map(|place| {
        let [ours, theirs] = [ours, theirs].map(|it| json!(it.get(place)));
        Some((&place.0, format!("{place:?}{}", first_difference(&ours, &theirs)?)))
    });
    lines.collect::<BTreeMap<_, _>>().into_values().collect()
}

fn first_difference(ours: &Value, theirs: &Value) -> Option<String> {
    // They are compared as text, so that the members' order counts.
    let [our_text, their_text] = [ours, theirs].map(Value::to_string);
    if our_text == their_text {
        return None;
    }
    let within = match (ours, theirs) {
        (Value::Array(one), Value::Array(other)) => (0..one.len().max(other.len()))
            .find_map(|at| Some(format!("/{at}{}", first_difference(&ours[at], &theirs[at])?))),
        (Value::Object(one), Value::Object(other)) if one.keys().eq(other.keys()) => {
            let mut names = one.keys().filter(|name| *name != "key").chain(one.keys());
            names.find_map(|name| {
                Some(format!("/{name}{}", first_difference(&one[name], &other[name])?))
            })
        }
        _ => None,
    };
    within.or(Some(format!("\n   rowcast: {our_text:.600}\n  Debezium: {their_text:.600}")))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.into()).unwrap_or_else(|_| hex::encode(bytes))
}

/// Blanks out times, versions, and what a schema change record has from Debezium's DDL grammar.
fn blank(value: &mut Value, keeps_time: bool) {
    static IN_STRUCT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(ts_.s|version)=[\w.]+").unwrap());
    if let Value::String(text) = value {
        *text = IN_STRUCT.replace_all(text, "$1").into();
    }
    let Value::Object(members) = value else { return };
    let is_snapshot = members.get("snapshot").is_some_and(|marker| marker != "false");
    let is_flat_snapshot = members.get("source_snapshot").is_some_and(|marker| marker != "false");
    let is_requested =
        is_snapshot && (members["snapshot"] == "incremental" || members["table"] == "blocked");
    for (name, member) in members.iter_mut().filter(|(name, _)| *name != "schema") {
        match name.as_str() {
            // A flattened envelope has its source's fields at the top.
            "source_version" => *member = json!("a version"),
            "source_ts_ms" | "source_ts_us" | "source_ts_ns" if is_flat_snapshot => {
                *member = json!("a clock")
            }
            "ts_ms" | "ts_us" | "ts_ns" | "__ts_ms" if is_snapshot || !keeps_time => {
                *member = json!("a clock")
            }
            "version" if member.is_string() => *member = json!("a version"),
            "file" | "pos" | "gtid" | "server_id" | "thread" if is_requested => {
                *member = json!("a place")
            }
            "tableChanges" => {
                member.as_array_mut().into_iter().flatten().for_each(|it| it["table"] = Value::Null)
            }
            "data_collections" => {
                member.as_array_mut().into_iter().for_each(|it| it.sort_by_key(Value::to_string))
            }
            _ => blank(member, keeps_time || name == "source"),
        }
    }
}

struct Reader<'a> {
    registry: &'a Registry,
    /// By the id, and whether that is one of Apicurio's global ids.
    schemas: BTreeMap<(u32, bool), (Value, Schema)>,
}

impl Reader<'_> {
    fn read(&mut self, part: Option<&[u8]>, id_in_header: Option<[u8; 4]>) -> Value {
        let Some(part) = part else { return Value::Null };
        let (id, is_global, body) = match (id_in_header, part) {
            (Some(id), body) => (id, true, body),
            (None, &[0, 0, 0, 0, 0, a, b, c, d, ref body @ ..]) => ([a, b, c, d], true, body),
            (None, &[0, a, b, c, d, ref body @ ..]) => ([a, b, c, d], false, body),
            _ => return serde_json::from_slice(part).unwrap_or_else(|_| json!(text(part))),
        };
        let id = u32::from_be_bytes(id);
        let (text, schema) = self.schemas.entry((id, is_global)).or_insert_with(|| {
            let text =
                if is_global { self.registry.global_schema(id) } else { self.registry.schema(id) };
            let text = text.unwrap();
            (text.clone(), Schema::parse(text).unwrap())
        });
        let value =
            GenericDatumReader::builder(schema).build().unwrap().read_value(&mut &*body).unwrap();
        json!({"schema": text, "payload": Value::try_from(value).unwrap()})
    }
}

//! Decodes Kafka records in Confluent's wire format with apache-avro.

use std::collections::HashMap;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use num_bigint::BigInt;
use rdkafka::Message;
use serde_json::Value as Json;

use crate::datum::{Datum, Row};
use crate::servers::Registry;

/// One Kafka record, with its key and its envelope decoded.
#[derive(Clone, Debug)]
pub struct Record {
    pub partition: i32,
    pub offset: i64,
    pub key_bytes: Option<Vec<u8>>,
    pub key: Option<Row>,
    /// `None` for a tombstone.
    pub change: Option<Change>,
}

/// The envelope of one row change.
#[derive(Clone, Debug)]
pub struct Change {
    pub schema_id: u32,
    pub op: String,
    pub before: Option<Row>,
    pub after: Option<Row>,
    pub source: Row,
}

impl Record {
    /// The envelope's `op`, or `-` for a tombstone.
    pub fn op(&self) -> &str {
        self.change.as_ref().map_or("-", |change| &change.op)
    }

    #[track_caller]
    pub fn change(&self) -> &Change {
        self.change.as_ref().expect("not a tombstone")
    }

    #[track_caller]
    pub fn after(&self) -> &Row {
        self.change().after.as_ref().expect("an after image")
    }

    #[track_caller]
    pub fn key_schema_id(&self) -> u32 {
        split_header(self.key_bytes.as_ref().expect("a key")).0
    }
}

/// Decodes records, and asks the registry for each schema once.
pub struct Decoder<'a> {
    registry: &'a Registry,
    readers: HashMap<u32, Reader>,
}

struct Reader {
    avro: GenericDatumReader<'static>,
    /// The type of each column, as registered: apache-avro drops `connect.name`.
    columns: HashMap<String, Json>,
}

impl<'a> Decoder<'a> {
    pub fn new(registry: &'a Registry) -> Self {
        Self { registry, readers: HashMap::new() }
    }

    pub fn decode(&mut self, message: &impl Message) -> Record {
        let key = message.key().map(|bytes| {
            let (_, reader, key) = self.read(bytes);
            reader.row(key).expect("a key record")
        });
        let change = message.payload().map(|bytes| {
            let (schema_id, reader, envelope) = self.read(bytes);
            let mut fields: HashMap<_, _> =
                fields(envelope).expect("an envelope").into_iter().collect();
            let mut take = |name| fields.remove(name).unwrap_or_else(|| panic!("no field {name}"));
            Change {
                schema_id,
                op: datum(take("op"), &Json::Null).text().into(),
                before: reader.row(take("before")),
                after: reader.row(take("after")),
                source: row(take("source"), |_| &Json::Null).expect("a source block"),
            }
        });
        Record {
            partition: message.partition(),
            offset: message.offset(),
            key_bytes: message.key().map(Vec::from),
            key,
            change,
        }
    }

    fn read(&mut self, bytes: &[u8]) -> (u32, &Reader, Avro) {
        let (id, mut body) = split_header(bytes);
        let reader = self
            .readers
            .entry(id)
            .or_insert_with(|| Reader::new(&self.registry.schema(id).unwrap()));
        let value = reader.avro.read_value(&mut body).expect("valid Avro");
        assert!(body.is_empty(), "{} bytes follow the Avro datum", body.len());
        (id, reader, value)
    }
}

impl Reader {
    fn new(schema: &Json) -> Self {
        // A reader borrows its schema, and a run meets few of them.
        let parsed =
            Box::leak(Box::new(Schema::parse_str(&schema.to_string()).expect("a valid schema")));
        Self {
            avro: GenericDatumReader::builder(parsed).build().unwrap(),
            columns: column_fields(schema)
                .iter()
                .map(|field| {
                    (field["name"].as_str().unwrap().into(), non_null(&field["type"]).clone())
                })
                .collect(),
        }
    }

    fn row(&self, value: Avro) -> Option<Row> {
        row(value, |name| &self.columns[name])
    }
}

/// The fields that stand for columns, in the schema of a key or of an envelope.
pub fn column_fields(schema: &Json) -> &[Json] {
    let row = match schema["name"].as_str() {
        Some(name) if name.ends_with("Envelope") => non_null(&schema["fields"][0]["type"]),
        _ => schema,
    };
    row["fields"].as_array().expect("a record schema")
}

/// The branch of a union that is not null, or the type itself.
pub fn non_null(avro_type: &Json) -> &Json {
    match avro_type.as_array() {
        Some(branches) => branches.iter().find(|branch| *branch != "null").expect("a branch"),
        None => avro_type,
    }
}

fn split_header(bytes: &[u8]) -> (u32, &[u8]) {
    match *bytes {
        [0, a, b, c, d, ref body @ ..] => (u32::from_be_bytes([a, b, c, d]), body),
        _ => panic!("not Confluent's wire format"),
    }
}

fn fields(value: Avro) -> Option<Vec<(String, Avro)>> {
    match value {
        Avro::Null => None,
        Avro::Union(_, inner) => fields(*inner),
        Avro::Record(fields) => Some(fields),
        other => panic!("expected a record, but got {other:?}"),
    }
}

fn row<'a>(value: Avro, type_of: impl Fn(&str) -> &'a Json) -> Option<Row> {
    let cell = |(name, value): (String, Avro)| {
        let datum = datum(value, type_of(&name));
        (name, datum)
    };
    Some(Row(fields(value)?.into_iter().map(cell).collect()))
}

fn datum(value: Avro, avro_type: &Json) -> Datum {
    let nanos = |count: i64, unit: i128| i128::from(count) * unit;
    match value {
        Avro::Union(_, inner) => datum(*inner, avro_type),
        Avro::Null => Datum::Null,
        Avro::Boolean(value) => Datum::Bool(value),
        Avro::Int(value) => datum(Avro::Long(value.into()), avro_type),
        Avro::Long(value) => match avro_type["connect.name"].as_str() {
            Some("io.debezium.time.Date") => Datum::Days(value),
            Some("io.debezium.time.MicroTime") => Datum::Time(nanos(value, 1_000)),
            Some("io.debezium.time.NanoTime") => Datum::Time(nanos(value, 1)),
            Some("io.debezium.time.Timestamp") => Datum::Instant(nanos(value, 1_000_000)),
            Some("io.debezium.time.MicroTimestamp") => Datum::Instant(nanos(value, 1_000)),
            Some("io.debezium.time.NanoTimestamp") => Datum::Instant(nanos(value, 1)),
            _ => Datum::Int(value),
        },
        Avro::Float(value) => Datum::Float(value.to_bits()),
        Avro::Double(value) => Datum::Double(value.to_bits()),
        Avro::Bytes(bytes) => Datum::Bytes(bytes),
        Avro::String(text) => Datum::Text(text),
        Avro::Date(days) => Datum::Days(days.into()),
        Avro::TimeMillis(time) => Datum::Time(nanos(time.into(), 1_000_000)),
        Avro::TimestampMillis(at) | Avro::LocalTimestampMillis(at) => {
            Datum::Instant(nanos(at, 1_000_000))
        }
        Avro::TimestampMicros(at) | Avro::LocalTimestampMicros(at) => {
            Datum::Instant(nanos(at, 1_000))
        }
        Avro::Decimal(decimal) => {
            let length = Vec::try_from(&decimal).unwrap().len();
            let unscaled = BigInt::from(decimal);
            // A key's bytes are its identity, so a number must have one spelling.
            assert_eq!(length, unscaled.to_signed_bytes_be().len(), "{unscaled} is padded");
            Datum::decimal(unscaled, avro_type["scale"].as_u64().unwrap_or(0) as usize)
        }
        Avro::Array(items) => {
            Datum::Array(items.into_iter().map(|item| datum(item, &Json::Null)).collect())
        }
        record @ Avro::Record(_) => geometry(&row(record, |_| &Json::Null).unwrap()),
        other => panic!("no MySQL type maps to {other:?}"),
    }
}

fn geometry(record: &Row) -> Datum {
    let coordinates = ["x", "y"].iter().filter_map(|axis| record.get(axis).cloned());
    Datum::Geometry {
        // Debezium writes SRID 0 as null.
        srid: if record["srid"] == Datum::Null { 0 } else { record["srid"].int() as u32 },
        wkb: record["wkb"].bytes().to_vec(),
        coordinates: coordinates.collect(),
    }
}

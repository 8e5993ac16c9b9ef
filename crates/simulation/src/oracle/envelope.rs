//! Reads the records of a table's topic, as a consumer would.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;

use rowcast_decoder::{LogPosition, TransactionId};
use serde_json::Value as Json;

use super::avro::Schema;
use crate::mysql::server::Server;
use crate::mysql::table::{ColumnKind, Row, Table, Value};
use crate::registry::Registry;

/// The days from 1970 to 2023-12-31.
const DAY_ZERO: i64 = 19_722;

pub struct Envelope {
    pub op: char,
    pub before: Option<Image>,
    pub after: Option<Image>,
    /// The number of the source transaction. The records of a snapshot or a resync have none.
    pub transaction: Option<usize>,
}

/// A row as a record has it.
#[derive(Clone)]
pub struct Image {
    pub id: i64,
    pub version: i64,
    fields: Json,
}

/// What the settings let a published value differ in from the stored one.
#[derive(Clone, Copy, Default)]
pub struct ValueRules {
    pub hides_secrets: bool,
    pub nulls_invalid_dates: bool,
}

/// Reads keys and values in Confluent's Avro format, or as JSON with or without a schema.
#[derive(Default)]
pub struct Deserializer {
    schemas: BTreeMap<u32, Schema>,
}

impl Deserializer {
    pub fn key(&mut self, bytes: &[u8], registry: &Registry) -> Option<i64> {
        self.read(bytes, registry)?["id"].as_i64()
    }

    pub fn envelope(
        &mut self,
        bytes: &[u8],
        registry: &Registry,
        server: &Server,
    ) -> Option<Envelope> {
        let mut json = self.read(bytes, registry)?;
        let mut image = |name: &str| match json.get_mut(name).map(Json::take) {
            None | Some(Json::Null) => Some(None),
            Some(fields) => {
                let (id, version) = (fields["id"].as_i64()?, fields["version"].as_i64()?);
                Some(Some(Image { id, version, fields }))
            }
        };
        let (before, after) = (image("before")?, image("after")?);
        let op = json["op"].as_str()?.parse().ok()?;
        let source = &json["source"];
        let place = LogPosition::new(source["file"].as_str()?, source["pos"].as_u64()?);
        let transaction = match source["gtid"].as_str() {
            Some(gtid) => Some(server.number_of(&TransactionId::Gtid(gtid.parse().ok()?))),
            None if source["server_id"] == 0 => None,
            None => {
                let number = server.number_of(&TransactionId::Anonymous(place));
                Some((!server.transactions[number].has_gtid).then_some(number)?)
            }
        };
        Some(Envelope { op, before, after, transaction })
    }

    fn read(&mut self, bytes: &[u8], registry: &Registry) -> Option<Json> {
        let [0, a, b, c, d, body @ ..] = bytes else {
            let mut json: Json = serde_json::from_slice(bytes).ok()?;
            return Some(json.get_mut("payload").map(Json::take).unwrap_or(json));
        };
        let id = u32::from_be_bytes([*a, *b, *c, *d]);
        let schema = match self.schemas.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Schema::parse(registry.schema(id)?).ok()?),
        };
        schema.read(body)
    }
}

impl Image {
    /// Whether both have the same value for each of the table's columns, or with `None` for every field.
    pub fn equals(&self, other: &Self, table: Option<&Table>) -> bool {
        let is_same = |name: &String| self.fields[name] == other.fields[name];
        self.version == other.version
            && match table {
                Some(table) => table.columns.iter().all(|column| is_same(&column.name)),
                None => [self, other]
                    .iter()
                    .flat_map(|it| it.fields.as_object())
                    .flat_map(|it| it.keys())
                    .all(is_same),
            }
    }

    /// Whether it has the row's value for each of the table's columns. A missing field is null.
    pub fn shows(&self, row: &Row, table: &Table, rules: ValueRules) -> bool {
        self.version == row.version()
            && table.columns.iter().zip(&row.0).all(|(column, value)| {
                let field = &self.fields[&column.name];
                match value {
                    _ if column.kind == ColumnKind::Secret && rules.hides_secrets => true,
                    Value::Null => field.is_null(),
                    Value::Number(number) => field == number,
                    Value::Text(text) => field == &**text,
                    Value::Day(0) => rules.nulls_invalid_dates && field.is_null(),
                    Value::Day(day) => *field == DAY_ZERO + i64::from(*day),
                }
            })
    }
}

impl fmt::Display for Envelope {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let image = |image: &Option<Image>| match image {
            Some(image) => format!("{}v{}", image.id, image.version),
            None => "none".into(),
        };
        write!(out, "op={} ({} -> {})", self.op, image(&self.before), image(&self.after))?;
        match self.transaction {
            Some(number) => write!(out, " of transaction {number}"),
            None => write!(out, " of a snapshot"),
        }
    }
}

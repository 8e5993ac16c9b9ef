//! Decodes records for people to read. It uses apache-avro, which shares no code with the encoder.

use std::collections::hash_map::Entry::{Occupied, Vacant};

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::HashMap;
use rowcast_casting::{Date, DateTime, Decimal};
use serde_json::{Value as Json, json};

use crate::error::RecordError;
use crate::format::{Converter, Format, Side};
use crate::names::Adjustment;
use crate::schema::lookup::SchemaLookup;
use crate::template::node::Node;
use crate::value::avro::split_header;

/// Turns keys and values into JSON for display.
pub struct Readable<'a> {
    format: &'a Format,
    schemas: HashMap<u32, Schema>,
    lookup: SchemaLookup,
}

impl<'a> Readable<'a> {
    pub fn new(format: &'a Format) -> Self {
        Self { format, schemas: HashMap::default(), lookup: SchemaLookup::default() }
    }

    /// Decodes a key or a value. Bytes become base64, and Avro's decimals, dates and times become
    /// text. It may need the record's schema from the registry.
    pub fn json(&mut self, side: Side, record: Option<&[u8]>) -> Result<Json, RecordError> {
        let Some(record) = record else { return Ok(Json::Null) };
        match self.format.converter(side) {
            Converter::Avro(_) => self.avro(record),
            Converter::Json { has_schemas, .. } => {
                let mut whole: Json =
                    serde_json::from_slice(record).map_err(|_| RecordError::foreign_record())?;
                let payload = whole.get_mut("payload").filter(|_| *has_schemas).map(Json::take);
                Ok(payload.unwrap_or(whole))
            }
            Converter::String => Ok(json!(String::from_utf8_lossy(record))),
            Converter::ByteArray => Ok(json!(STANDARD.encode(record))),
        }
    }

    fn avro(&mut self, record: &[u8]) -> Result<Json, RecordError> {
        let (id, mut body) = split_header(record).ok_or_else(RecordError::foreign_record)?;
        let schema = match self.schemas.entry(id) {
            Occupied(known) => known.into_mut(),
            Vacant(new) => {
                let schema = Schema::parse(with_legal_names(self.lookup.get(id)?.clone()));
                let schema = schema.map_err(|_| RecordError::foreign_record())?;
                self.lookup.forget(id);
                new.insert(schema)
            }
        };
        if *schema == Schema::Bytes {
            return Ok(json!(STANDARD.encode(body)));
        }
        let reader = GenericDatumReader::builder(schema)
            .build()
            .map_err(|_| RecordError::foreign_record())?;
        // The library's error is dropped, because it can quote a row's values.
        let value = reader.read_value(&mut body).map_err(|_| RecordError::foreign_record())?;
        let mut records = Vec::new();
        collect(schema, &mut records);
        show(value, schema, &records).ok_or_else(RecordError::foreign_record)
    }
}

/// Debezium's namespaces are topics' names, which the library may refuse as Avro names.
fn with_legal_names(avro: Json) -> Json {
    let Some(mut node) = Node::from_avro(&avro) else { return avro };
    node.rename_records(&|name| Adjustment::AvroUnicode.namespace(name, false));
    node.to_avro()
}

fn show(value: Avro, schema: &Schema, records: &[&Schema]) -> Option<Json> {
    let moment = |micros: i64, digits: usize, zone: &str| {
        Some(json!(format!("{:.digits$}{zone}", DateTime::from_micros_since_epoch(micros)?)))
    };
    match (value, schema) {
        (value, Schema::Ref { name }) => {
            let named = records.iter().find(|record| record.name() == Some(name))?;
            show(value, named, records)
        }
        (Avro::Union(branch, value), Schema::Union(union)) => {
            show(*value, union.variants().get(branch as usize)?, records)
        }
        (Avro::Record(values), Schema::Record(record)) => {
            let fields = values.into_iter().zip(&record.fields);
            fields
                .map(|((name, value), field)| Some((name, show(value, &field.schema, records)?)))
                .collect()
        }
        (Avro::Decimal(number), Schema::Decimal(decimal)) => {
            let (bytes, scale) = (Vec::try_from(number).ok()?, decimal.scale.try_into().ok()?);
            Some(json!(Decimal::from_unscaled_bytes(&bytes, scale)?.to_string()))
        }
        (Avro::Date(days), _) => Some(json!(Date::from_days_since_epoch(days.into())?.to_string())),
        (Avro::LocalTimestampMillis(millis), _) => moment(millis.checked_mul(1000)?, 3, ""),
        (Avro::LocalTimestampMicros(micros), _) => moment(micros, 6, ""),
        (Avro::TimestampMillis(millis), _) => moment(millis.checked_mul(1000)?, 3, "Z"),
        (Avro::TimestampMicros(micros), _) => moment(micros, 6, "Z"),
        (Avro::Bytes(bytes), _) => Some(json!(STANDARD.encode(bytes))),
        // The float goes through its shortest text. Widened directly, 0.1 would show as
        // 0.10000000149.
        (Avro::Float(number), _) => Some(json!(number.to_string().parse::<f64>().ok()?)),
        (Avro::Array(items), Schema::Array(array)) => {
            items.into_iter().map(|item| show(item, &array.items, records)).collect()
        }
        (value, _) => value.try_into().ok(),
    }
}

/// Collects the record schemas within `schema`, so that references to them can be resolved.
fn collect<'s>(schema: &'s Schema, records: &mut Vec<&'s Schema>) {
    match schema {
        Schema::Union(union) => union.variants().iter().for_each(|branch| collect(branch, records)),
        Schema::Array(array) => collect(&array.items, records),
        Schema::Record(record) => {
            records.push(schema);
            record.fields.iter().for_each(|field| collect(&field.schema, records));
        }
        _ => {}
    }
}

//! Decodes records for people, with apache-avro: a reader that shares no code with our writer.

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
use crate::template::node::{Node, Shape};
use crate::value::avro::split_header;

pub struct Readable<'a> {
    format: &'a Format,
    schemas: HashMap<u32, Schema>,
    lookup: SchemaLookup,
}

impl<'a> Readable<'a> {
    pub fn new(format: &'a Format) -> Self {
        Self { format, schemas: HashMap::default(), lookup: SchemaLookup::default() }
    }

    /// Bytes become base64. Avro's decimals, dates and times become text.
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
        // The library's errors can quote what it read.
        let value = reader.read_value(&mut body).map_err(|_| RecordError::foreign_record())?;
        let mut records = Vec::new();
        collect(schema, &mut records);
        show(value, schema, &records).ok_or_else(RecordError::foreign_record)
    }
}

/// Debezium's namespaces are topics' names, which the library would refuse.
fn with_legal_names(avro: Json) -> Json {
    fn rename(node: &mut Node) {
        match &mut node.shape {
            Shape::Struct(record) => {
                record.avro_name = Adjustment::AvroUnicode.namespace(&record.avro_name, false);
                record.fields.iter_mut().for_each(|(_, field)| rename(field));
            }
            Shape::List(item) => rename(item),
            Shape::Leaf(..) => {}
        }
    }
    let Some(mut node) = Node::from_avro(&avro) else { return avro };
    rename(&mut node);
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
        // By way of its shortest text, or 0.1 would show the digits of the double next to it.
        (Avro::Float(number), _) => Some(json!(number.to_string().parse::<f64>().ok()?)),
        (Avro::Array(items), Schema::Array(array)) => {
            items.into_iter().map(|item| show(item, &array.items, records)).collect()
        }
        (value, _) => value.try_into().ok(),
    }
}

/// The named schemas, for the references to them.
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

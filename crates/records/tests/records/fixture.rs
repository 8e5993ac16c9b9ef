//! A table, its settings, and a caller that answers needs.

use std::sync::Arc;

use rowcast_casting::{Charset, Column, ColumnMeta, Fault, Row, Table, TableName, Value};
use rowcast_records::buffer::RecordBuffer;
use rowcast_records::encode::{EncodeContext, Plan, SourceInfo};
use rowcast_records::error::{RecordError, UnfitKind};
use rowcast_records::format::{AvroOptions, Converter, Format, Release, Subjects};
use rowcast_records::framing::Framing;
use rowcast_records::need::{Need, RegistryAnswer, RegistryRequest, Version};
use rowcast_records::schema::{
    Adjustment, BinaryMode, ColumnRule, DecimalMode, FieldHistory, InvalidDates, KeyHint, Layout,
    Modes, TableRule, TimeMode,
};
use rowcast_records::topic::{Destination, TopicIndex};
use serde_json::Value as Json;

pub const INT: ColumnMeta = ColumnMeta::Integer { bytes: 4 };
pub const BIGINT: ColumnMeta = ColumnMeta::Integer { bytes: 8 };
pub const TEXT: ColumnMeta = ColumnMeta::VarChar { max_bytes: 40 };

pub const AVRO: AvroOptions = AvroOptions {
    artifacts: None,
    framing: Framing::FourBytes,
    subjects: Subjects::Topic,
    registers: true,
    uses_latest: false,
    normalizes: false,
    has_metadata: true,
    scrubs_names: false,
};

/// The default settings of a column.
pub const COLUMN_RULE: ColumnRule = ColumnRule {
    included: true,
    as_bytes: false,
    as_string: false,
    as_boolean: false,
    invalid_dates: InvalidDates::Fail,
    accepts_new_meaning: false,
    mask: None,
    truncation: None,
};

/// A row of the table `d.t`, which has the key `id` and the column `c`.
pub struct TestRow(pub i64, pub Value<'static>);

impl Row for TestRow {
    fn value<'v>(
        &'v self,
        index: usize,
        _: &'v Column,
        _: &'v mut Vec<u8>,
    ) -> Result<Value<'v>, Fault> {
        Ok(if index == 0 { Value::Int(self.0) } else { self.1 })
    }
}

pub fn format() -> Format {
    Format {
        topic_prefix: "p".into(),
        topic_delimiter: ".".into(),
        topic_names: Adjustment::Avro,
        schema_names: Adjustment::Avro,
        field_names: Adjustment::Avro,
        modes: Modes {
            decimal: DecimalMode::Precise,
            time: TimeMode::Avro,
            unsigned_bigint_as_long: false,
            binary: BinaryMode::Bytes,
            is_debezium: false,
        },
        release: Release::DEFAULT,
        connector: "mysql",
        tombstones: true,
        skipped_operations: String::new(),
        skips_unchanged: false,
        metadata_topics: Vec::new(),
        context_headers: Vec::new(),
        transforms: Vec::new(),
        key: Converter::Avro(AVRO),
        value: Converter::Avro(AVRO),
        fills_defaults: false,
    }
}

/// The plan of `d.t` with the default settings, where `c` has this type.
pub fn plan(c: ColumnMeta) -> Plan {
    plan_with(c, format(), KeyHint::default())
}

pub fn plan_with(c: ColumnMeta, format: Format, hint: KeyHint) -> Plan {
    plan_named(TableName::new("d", "t"), c, format, hint)
}

/// The plan of another table with the same columns.
pub fn plan_of(name: TableName, format: Format) -> Plan {
    plan_named(name, INT, format, KeyHint::default())
}

fn plan_named(name: TableName, c: ColumnMeta, format: Format, hint: KeyHint) -> Plan {
    let charset = if c == TEXT { Charset::named("utf8mb4").unwrap() } else { Charset::binary() };
    let columns = vec![Column::new("id", INT, Charset::binary()), Column::new("c", c, charset)];
    let table = Table::new(name, columns, vec![0]);
    let rule = TableRule {
        columns: vec![COLUMN_RULE; 2],
        key: vec![0],
        definitions: None,
        defaults: Vec::new(),
        history: &FieldHistory::default(),
        accepts_new_key: false,
        shows_type: &|_, _| false,
    };
    Plan::new(Layout::new(&table, &format, &rule).unwrap(), &Arc::new(format), hint).unwrap()
}

/// Answers needs as a broker and a registry would, and logs each of them.
#[derive(Default)]
pub struct Caller {
    /// Each version with its subject. A version's id is its place in this list, from 1.
    pub schemas: Vec<(String, Json)>,
    /// How many of the next confirmations fail.
    pub failing_confirmations: u32,
    pub refuses_new_schemas: bool,
    log: Vec<String>,
}

impl Caller {
    /// Repeats `call` until it has no need left.
    pub fn complete<T>(
        &mut self,
        mut call: impl FnMut() -> Result<T, RecordError>,
    ) -> Result<T, RecordError> {
        for _ in 0..50 {
            match call() {
                Err(RecordError::Needs(need)) => self.answer(*need),
                result => return result,
            }
        }
        panic!("the needs do not end: {:?}", self.log)
    }

    /// The records that `write` adds to an empty buffer.
    pub fn records(
        &mut self,
        mut write: impl FnMut(&mut EncodeContext<'_>) -> Result<(), RecordError>,
    ) -> RecordBuffer {
        let (mut buffer, source) = (RecordBuffer::default(), SourceInfo::default());
        self.complete(|| write(&mut EncodeContext { buffer: &mut buffer, source: &source }))
            .unwrap();
        buffer
    }

    /// The needs that were answered since the last call of this method.
    pub fn take_log(&mut self) -> Vec<String> {
        std::mem::take(&mut self.log)
    }

    pub fn answer(&mut self, need: Need) {
        match need {
            Need::Topic(need) => {
                self.log.push(format!("topic {}", need.topic));
                need.answer(Destination {
                    topic: TopicIndex(0),
                    max_bytes: 1 << 20,
                    is_compacted: false,
                    partitions: 1,
                    key_partitions: 1,
                });
            }
            Need::Registry(need) => {
                let (line, answer) = self.serve(&need.request);
                self.log.push(line);
                need.answer(answer);
            }
        }
    }

    fn serve(&mut self, request: &RegistryRequest) -> (String, RegistryAnswer) {
        match request {
            RegistryRequest::Versions { subject } => {
                let own = (1..).zip(&self.schemas).filter(|(_, (known, _))| known == subject);
                let versions = (1..)
                    .zip(own)
                    .map(|(number, (id, (_, schema)))| Version::new(number, id, schema));
                (format!("versions {subject}"), RegistryAnswer::Versions(versions.collect()))
            }
            RegistryRequest::Confirm { subject, version } => {
                let is_same = self.failing_confirmations == 0;
                self.failing_confirmations -= u32::from(!is_same);
                (
                    format!("confirm {subject} {}", version.number),
                    RegistryAnswer::Confirmed(is_same),
                )
            }
            RegistryRequest::Register { subject, schema, .. } => {
                let id = (!self.refuses_new_schemas).then(|| {
                    self.schemas.push((subject.clone(), serde_json::from_str(schema).unwrap()));
                    self.schemas.len() as u32
                });
                (format!("register {subject}"), RegistryAnswer::Registered(id))
            }
            RegistryRequest::Subjects => {
                let subjects = self.schemas.iter().map(|(subject, _)| subject.clone());
                ("subjects".into(), RegistryAnswer::Subjects(subjects.collect()))
            }
            RegistryRequest::Schema { id } => {
                let (_, schema) = &self.schemas[*id as usize - 1];
                (format!("schema {id}"), RegistryAnswer::Schema(schema.clone()))
            }
        }
    }
}

pub fn unfit_kind<T>(result: Result<T, RecordError>) -> Option<UnfitKind> {
    if let Err(RecordError::Unfit(unfit)) = result { Some(unfit.kind) } else { None }
}

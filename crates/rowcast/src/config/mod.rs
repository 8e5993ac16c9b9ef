//! A connector's configuration: from its file to typed values.

mod aliases;
mod file;
mod patterns;
mod placeholders;
mod rules;
mod security;
mod settings;
mod values;

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rowcast_sink::{
    Adjustment, BinaryMode, DecimalMode, Format, InvalidDates, KafkaSettings, Modes, Registry,
    Store, TimeMode, TopicSpec,
};
use rowcast_source::{Endpoint, Secret, SslMode};

pub use self::rules::Rules;
use self::settings::*;
use self::values::Values;
use crate::failure::Failure;

pub struct Config {
    pub mysql: Endpoint,
    pub server_id: u32,
    pub kafka: KafkaSettings,
    pub producer: Producing,
    pub new_topics: TopicSpec,
    pub registry: Registry,
    pub store: Store,
    pub rules: Arc<Rules>,
    pub snapshots: Snapshots,
}

pub struct Producing {
    pub transaction_timeout: Duration,
    pub batch_bytes: usize,
    /// Under librdkafka's names.
    pub overrides: Vec<(String, String)>,
}

#[derive(Clone, Copy)]
pub struct Snapshots {
    pub mode: SnapshotMode,
    pub threads: usize,
    rows_a_second: Option<NonZero<usize>>,
    chunk_rows: usize,
    pub chunk_bytes: usize,
    /// How long to wait for a lock, if one may be taken.
    pub lock_timeout: Option<Duration>,
    pub resyncs_automatically: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnapshotMode {
    Initial,
    InitialOnly,
    NoData,
    Always,
    WhenNeeded,
}

impl Snapshots {
    /// At most a second's worth, under a limit on the rate.
    pub fn rows_in_chunk(&self, wanted: usize) -> usize {
        wanted.min(self.chunk_rows).min(self.rows_a_second.map_or(usize::MAX, NonZero::get))
    }

    pub fn time_for(&self, rows: usize) -> Duration {
        Duration::from_secs_f64(
            self.rows_a_second.map_or(0.0, |rate| rows as f64 / rate.get() as f64),
        )
    }
}

impl Config {
    /// A refusal lists every mistake in the file.
    pub fn load(path: &Path) -> Result<Self, Failure> {
        Self::from_pairs(file::read(path).map_err(Failure::refused)?)
    }

    /// `settings` are `key=value` between spaces.
    #[cfg(test)]
    pub fn for_tests(settings: &str) -> Self {
        let required = "name=n topic.prefix=p bootstrap.servers=b schema.registry.url=http://r database.hostname=h database.user=u";
        let pairs =
            required.split(' ').chain(settings.split(' ')).filter_map(|pair| pair.split_once('='));
        Self::from_pairs(pairs.map(|(key, value)| (key.into(), value.into())).collect()).unwrap()
    }

    fn from_pairs(pairs: file::Pairs) -> Result<Self, Failure> {
        let mut values = Values::check(pairs);
        check_together(&mut values);
        match Self::build(&mut values) {
            Some(config) if values.problems.is_empty() => Ok(config),
            _ => Err(Failure::Refused(values.problems)),
        }
    }

    fn build(values: &mut Values) -> Option<Self> {
        let (rules, mysql) = (Arc::new(rules(values)?), endpoint(values)?);
        let (security, tokens) = security::kafka(values);
        let registry = security::registry(values, &security, tokens);
        let name = values.text(NAME);
        Some(Self {
            server_id: match values.number(SERVER_ID) {
                // High, and so clear of the ids that people choose.
                0 => crc32fast::hash(name.as_bytes()) | 1 << 31,
                given => given,
            },
            kafka: KafkaSettings {
                bootstrap_servers: values.text(BOOTSTRAP_SERVERS).into(),
                client_id: format!("_rowcast.{name}"),
                connect_timeout: mysql.connect_timeout,
                security,
            },
            producer: Producing {
                transaction_timeout: values.duration(TRANSACTION_TIMEOUT),
                batch_bytes: values.number(BATCH_SIZE),
                overrides: vec![
                    ("linger.ms".into(), values.text(LINGER).into()),
                    ("compression.type".into(), values.text(COMPRESSION).into()),
                ],
            },
            new_topics: TopicSpec {
                partitions: values.number(PARTITIONS),
                replicas: values.number(REPLICAS),
                settings: values.topic_settings(),
            },
            registry,
            store: Store::new(name),
            snapshots: snapshots(values)?,
            rules,
            mysql,
        })
    }
}

/// What a single value's declaration cannot say.
fn check_together(values: &mut Values) {
    for setting in [NAME, TOPIC_PREFIX] {
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if !values.text(setting).bytes().all(is_legal) || values.text(setting).len() > 200 {
            values.problems.push(format!(
                "{} is part of topics' names, so it takes up to 200 ASCII letters, digits, '.', '_' and '-'",
                setting.name
            ));
        }
    }
    for (short, long) in [(HEARTBEAT, READ_TIMEOUT), (LINGER, TRANSACTION_TIMEOUT)] {
        if values.duration(short) * 2 > values.duration(long) {
            values.problems.push(format!("{} must be at least twice {}", long.name, short.name));
        }
    }
}

fn endpoint(values: &mut Values) -> Option<Endpoint> {
    use SslMode::*;
    let ssl_mode =
        values.choice(SSL_MODE, [Disabled, Preferred, Required, VerifyCa, VerifyIdentity])?;
    let (ssl_ca, ssl_identity) = security::mysql(values, ssl_mode);
    Some(Endpoint {
        host: values.text(HOST).into(),
        port: values.number(PORT),
        user: values.text(USER).into(),
        password: Secret(values.text(PASSWORD).into()),
        ssl_mode,
        ssl_ca,
        ssl_identity,
        connect_timeout: values.duration(CONNECT_TIMEOUT),
        query_timeout: values.duration(QUERY_TIMEOUT),
        heartbeat_interval: values.duration(HEARTBEAT),
        read_timeout: values.duration(READ_TIMEOUT),
    })
}

fn rules(values: &mut Values) -> Option<Rules> {
    Some(Rules {
        databases: values.filter(DATABASE_INCLUDE, DATABASE_EXCLUDE),
        tables: values.filter(TABLE_INCLUDE, TABLE_EXCLUDE),
        columns: values.filter(COLUMN_INCLUDE, COLUMN_EXCLUDE),
        ignores_shadow_tables: values.is(IGNORE_SHADOW_TABLES, "true"),
        ignored_statements: values.list(IGNORE_STATEMENTS),
        invalid_dates: values.choice(
            INVALID_DATE_MODE,
            [InvalidDates::Fail, InvalidDates::Null, InvalidDates::String],
        )?,
        invalid_date_columns: values.list(INVALID_DATE_COLUMNS),
        as_bytes: values.list(AS_BYTES),
        as_string: values.list(AS_STRING),
        accepted_columns: values.list(ACCEPT_COLUMNS),
        accepted_keys: values.list(ACCEPT_KEYS),
        format: format(values)?,
    })
}

fn format(values: &Values) -> Option<Format> {
    use BinaryMode::*;
    use TimeMode::*;
    let adjustments = [Adjustment::None, Adjustment::Avro, Adjustment::AvroUnicode];
    Some(Format {
        topic_prefix: values.text(TOPIC_PREFIX).into(),
        topic_names: values.choice(TOPIC_NAMES, [Adjustment::Avro, Adjustment::AvroUnicode])?,
        schema_names: values.choice(SCHEMA_NAMES, adjustments)?,
        field_names: values.choice(FIELD_NAMES, adjustments)?,
        modes: Modes {
            decimal: values.choice(
                DECIMAL_MODE,
                [DecimalMode::Precise, DecimalMode::Double, DecimalMode::String],
            )?,
            time: values.choice(
                TIME_MODE,
                [Avro, Adaptive, Connect, Microseconds, Nanoseconds, IsoString],
            )?,
            unsigned_bigint_as_long: values.is(BIGINT_MODE, "long"),
            binary: values.choice(BINARY_MODE, [Bytes, Base64, Base64UrlSafe, Hex])?,
        },
        tombstones: values.is(TOMBSTONES, "true"),
    })
}

fn snapshots(values: &Values) -> Option<Snapshots> {
    use SnapshotMode::*;
    Some(Snapshots {
        mode: values.choice(SNAPSHOT_MODE, [Initial, InitialOnly, NoData, Always, WhenNeeded])?,
        threads: values.number(SNAPSHOT_THREADS),
        rows_a_second: NonZero::new(values.number(SNAPSHOT_RATE)),
        chunk_rows: values.number(CHUNK_ROWS),
        chunk_bytes: values.number(CHUNK_BYTES),
        lock_timeout: values.is(LOCKING_MODE, "minimal").then(|| values.duration(LOCK_TIMEOUT)),
        resyncs_automatically: values.is(AUTOMATIC_RESYNC, "true"),
    })
}

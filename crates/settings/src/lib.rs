//! A connector's configuration: from its files to typed values.

mod aliases;
mod columns;
mod debezium;
mod definitions;
mod file;
mod format;
mod layers;
mod leftovers;
mod listeners;
mod logins;
mod patterns;
mod placeholders;
mod rules;
pub mod secrets;
mod security;
mod settings;
mod snapshots;
#[cfg(test)]
mod tests;
mod topics;
mod transforms;
mod values;
mod worker;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rowcast_sink::{KafkaSettings, NewTopics, Notices, Release, Store, has_topic_characters};
use rowcast_source::{Endpoint, Secret};

pub use self::definitions::{Definition, definitions, plugins};
pub use self::file::{json_setting, text as read_text};
pub use self::listeners::Listeners;
pub use self::patterns::{Budget, Case, Patterns, PatternsBuilder};
use self::placeholders::Providers;
pub use self::rules::*;
use self::settings::*;
pub use self::snapshots::{SnapshotMode, Snapshots, filter_of};
use self::values::Values;
pub use self::worker::WorkerConfig;
use crate::failure::Failure;

pub const DEFAULT_STATE_PREFIX: &str = "_rowcast.";

/// Where a value comes from, which decides what files and variables it may read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// A worker's file may read any.
    Worker,
    /// A connector's file keeps to the providers' limits, if they have any.
    File,
    /// This may read only what those limits allow.
    Rest,
}

pub struct Config {
    pub name: String,
    pub listeners: Listeners,
    pub mysql: Endpoint,
    pub server_id: u32,
    pub kafka: KafkaSettings,
    pub producer: Producing,
    pub new_topics: NewTopics,
    pub store: Store,
    pub state_prefix: String,
    /// What the names of tables' own topics start with.
    table_topics_start: String,
    pub rules: Arc<Rules>,
    pub snapshots: Snapshots,
    /// Zero for none.
    pub heartbeat_interval: Duration,
    pub heartbeat_query: Option<String>,
    pub signals: Signals,
}

pub struct Producing {
    pub transaction_timeout: Duration,
    pub batch_bytes: usize,
    /// Under librdkafka's names.
    pub overrides: Vec<(String, String)>,
}

/// Where Debezium's signals come from.
pub struct Signals {
    pub reads_table: bool,
    pub topic: Option<(String, KafkaSettings)>,
}

impl Config {
    /// A refusal lists every mistake in the files.
    pub fn load(connector: &Path, worker: Option<&Path>) -> Result<Self, Failure> {
        let read = |path| file::read(path).map_err(Failure::refused);
        Self::from_pairs(
            read(connector)?,
            worker.map(read).transpose()?.unwrap_or_default(),
            Origin::File,
        )
    }

    /// Whether a connector or a worker may keep its state in the topic.
    pub fn is_state_topic(&self, topic: &str) -> bool {
        let kinds = [".offsets", ".signals", ".configs", ".statuses", ".slots"];
        // Both prefixes may be one that a team's ACLs allow, and a table may be named `statuses`.
        let is_of_a_table = topic.starts_with(&self.table_topics_start)
            && self.table_topics_start.len() >= self.state_prefix.len();
        let has_prefix = topic.starts_with(DEFAULT_STATE_PREFIX)
            || topic.starts_with(&self.state_prefix) && !is_of_a_table;
        has_prefix && kinds.iter().any(|kind| topic.ends_with(kind))
            || topic == self.store.offsets_topic
            || topic == self.store.signals_topic
    }

    /// `settings` are `key=value` between spaces.
    #[cfg(test)]
    pub fn for_tests(settings: &str) -> Self {
        tests::load(settings, "").unwrap()
    }

    fn from_pairs(
        connector: file::Pairs,
        worker: file::Pairs,
        origin: Origin,
    ) -> Result<Self, Failure> {
        let [mut connector, mut worker] = [connector, worker].map(layers::layer);
        let given = |setting: &Setting| {
            connector.get(setting.name).or(worker.get(setting.name)).filter(|it| !it.is_empty())
        };
        let is_debezium = layers::is_debezium(&worker, &connector);
        let is_confined = origin == Origin::Rest;
        let providers = Providers::new(
            [&worker].into_iter().chain((!is_confined).then_some(&connector)),
            is_debezium,
        );
        let resolve = |it| {
            providers.resolve(
                it,
                if connector.contains_key(RELEASE.name) { origin } else { Origin::Worker },
            )
        };
        let release = given(RELEASE).map(|it| debezium::release(&resolve(it)?)).transpose();
        let known_release = release.clone().ok().flatten().unwrap_or(Release::LATEST);
        for layer in [&mut connector, &mut worker] {
            aliases::rename(layer, known_release < Release(2, 0));
        }
        // A file that is PUT to Connect has its name in the URL alone.
        if let Some(prefix) = connector.get(TOPIC_PREFIX.name).filter(|_| is_debezium).cloned() {
            connector.entry(NAME.name.into()).or_insert(prefix);
        }
        let defaults = if is_debezium { debezium::defaults(known_release) } else { Vec::new() };
        let mut values = Values::new(
            layers::merge(&worker, &connector, is_debezium, origin),
            &settings::all(),
            providers,
            defaults,
        );
        if is_debezium {
            layers::warn_of_unused_options(&connector);
        }
        if is_confined {
            values.problems.extend(logins::diversions(&worker, &connector));
        }
        let release = values.accept(RELEASE, release).unwrap_or(Some(known_release));
        check_together(&mut values);
        let config = Self::build(&mut values, (is_debezium, release));
        leftovers::sort_out(&mut values, is_debezium);
        let config = config
            .filter(|_| values.problems.is_empty())
            .ok_or(Failure::Refused(values.problems))?;
        Notices::new(&config.rules.format).map_err(|error| {
            Failure::refused(format!(
                "{error}. Fix: give the transform a predicate, or turn such records off"
            ))
        })?;
        Ok(config)
    }

    fn build(values: &mut Values, origin: (bool, Option<Release>)) -> Option<Self> {
        let mysql = endpoint(values)?;
        let (security, tokens) = security::kafka(values);
        let registry =
            format::needs_registry(values).then(|| security::registry(values, &security, tokens));
        let format = format::format(values, registry.as_ref(), origin)?;
        let name = values.text(NAME).to_owned();
        let state_prefix = state_prefix(values);
        let kafka = KafkaSettings {
            bootstrap_servers: values.text(BOOTSTRAP_SERVERS).into(),
            client_id: format!("{state_prefix}{name}"),
            connect_timeout: mysql.connect_timeout,
            security,
        };
        Some(Self {
            server_id: match values.number(SERVER_ID) {
                // High, and so clear of the ids that people choose.
                0 => crc32fast::hash(name.as_bytes()) | 1 << 31,
                given => given,
            },
            producer: Producing {
                transaction_timeout: values.duration(TRANSACTION_TIMEOUT),
                batch_bytes: values.number(BATCH_SIZE),
                overrides: vec![
                    ("linger.ms".into(), values.text(LINGER).into()),
                    ("compression.type".into(), values.text(COMPRESSION).into()),
                ],
            },
            new_topics: topics::new_topics(values, format.modes.is_debezium),
            store: Store::new(&format!("{state_prefix}{name}")),
            state_prefix,
            table_topics_start: [TOPIC_PREFIX, TOPIC_DELIMITER].map(|it| values.text(it)).concat(),
            snapshots: Snapshots::new(values)?,
            rules: Arc::new(Rules::new(values, format)?),
            heartbeat_interval: values.duration(HEARTBEAT_INTERVAL),
            heartbeat_query: values.given(HEARTBEAT_QUERY).map(String::from),
            signals: signals(values, &kafka),
            listeners: Listeners::new(values),
            kafka,
            mysql,
            name,
        })
    }
}

/// What a single value's declaration cannot say.
fn check_together(values: &mut Values) {
    [NAME, TOPIC_PREFIX, TOPIC_DELIMITER]
        .into_iter()
        .for_each(|setting| check_name(values, setting));
    for (short, long) in [(HEARTBEAT, READ_TIMEOUT), (LINGER, TRANSACTION_TIMEOUT)] {
        if values.duration(short) * 2 > values.duration(long) {
            values.problems.push(format!("{} must be at least twice {}", long.name, short.name));
        }
    }
}

fn check_name(values: &mut Values, setting: &Setting) {
    if !has_topic_characters(values.text(setting)) || values.text(setting).len() > 200 {
        values.problems.push(format!(
            "{} is part of topics' names, so it takes up to 200 ASCII letters, digits, '.', '_' and '-'",
            setting.name
        ));
    }
}

/// With the longest name and ending, a topic's name stays within Kafka's 249 characters.
fn state_prefix(values: &mut Values) -> String {
    let prefix = values.text(STATE_PREFIX).to_owned();
    if !has_topic_characters(&prefix) || prefix.len() > 40 || !prefix.ends_with(['.', '_', '-']) {
        values.problems.push(format!(
            "{} starts topics' names, so it takes up to 40 ASCII letters, digits, '.', '_' and '-', \
             and ends in one of those three marks",
            STATE_PREFIX.name
        ));
    }
    prefix
}

fn endpoint(values: &mut Values) -> Option<Endpoint> {
    let ssl_mode = security::mysql_mode(values)?;
    let (ssl_ca, ssl_identity) = security::mysql(values);
    Some(Endpoint {
        host: values.text(HOST).into(),
        port: values.number(PORT),
        user: values.text(USER).into(),
        password: Secret(values.text(PASSWORD).into()),
        ssl_mode,
        ssl_ca,
        ssl_identity,
        allows_public_key_retrieval: values.is_on(PUBLIC_KEY_RETRIEVAL),
        connect_timeout: values.duration(CONNECT_TIMEOUT),
        query_timeout: values.duration(QUERY_TIMEOUT),
        heartbeat_interval: values.duration(HEARTBEAT),
        read_timeout: values.duration(READ_TIMEOUT),
    })
}

fn signals(values: &mut Values, kafka: &KafkaSettings) -> Signals {
    let channels = values.items(SIGNAL_CHANNELS);
    let has = |wanted: &str| channels.iter().any(|channel| channel.eq_ignore_ascii_case(wanted));
    // With no JVM, nothing can be sent by JMX.
    if channels.len() > ["source", "kafka", "jmx"].into_iter().filter(|known| has(known)).count() {
        values.problems.push(format!(
            "{} names a channel that rowcast lacks, such as file. It has source, kafka, and `rowcast snapshot`",
            SIGNAL_CHANNELS.name
        ));
    }
    let topic = values
        .given(SIGNAL_TOPIC)
        .map_or(format!("{}-signal", values.text(TOPIC_PREFIX)), String::from);
    let bootstrap_servers = values.given(SIGNAL_SERVERS).unwrap_or(&kafka.bootstrap_servers).into();
    let kafka = KafkaSettings { bootstrap_servers, ..kafka.clone() };
    Signals { reads_table: has("source"), topic: has("kafka").then_some((topic, kafka)) }
}

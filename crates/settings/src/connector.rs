//! Builds a connector's typed configuration from its file and its worker's.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rowcast_engine::failure::Failure;
use rowcast_engine::printable::shell_word;
use rowcast_engine::settings::{EngineSettings, Patterns};
use rowcast_records::encode::MetadataEncoder;
use rowcast_records::format::Release;
use rowcast_sink::kafka::KafkaSettings;
use rowcast_sink::registry::Registry;
use rowcast_sink::state::Store;
use rowcast_source::{Endpoint, Secret};

use crate::debezium::{self, Compatibility};
use crate::declarations::connector::*;
use crate::declarations::security::PUBLIC_KEY_RETRIEVAL;
use crate::declarations::serving::METRICS_TABLES;
use crate::file::{self, Pairs};
use crate::layers::{self, Layer};
use crate::listeners::Listeners;
use crate::origin::Origin;
use crate::placeholders::Providers;
use crate::unknown_settings::{self, Unknown};
use crate::values::Values;
use crate::{aliases, declarations, engine, secret_destinations, security, topic_names};

/// Everything that one connector is configured with.
pub struct Config {
    pub name: String,
    pub listeners: Listeners,
    /// The tables that have metrics of their own.
    pub labelled_tables: Patterns,
    pub mysql: Endpoint,
    /// The id under which the connector is a replica of MySQL.
    pub server_id: u32,
    pub kafka: KafkaSettings,
    pub producer: ProducerSettings,
    /// The topics that hold the connector's state.
    pub store: Store,
    pub state_prefix: String,
    /// How to reach Debezium's signal topic. It is set exactly when `engine.debezium_signal_topic` is.
    pub signal_kafka: Option<KafkaSettings>,
    pub engine: Arc<EngineSettings>,
    /// It is set if keys or values are Avro.
    pub registry: Option<Registry>,
    /// The folder in which the indexes of cascades outlive the process.
    pub index_dir: Option<PathBuf>,
}

/// The producer's settings that the engine has no need of.
pub struct ProducerSettings {
    pub linger: Duration,
    /// The codec of compression, under librdkafka's name.
    pub codec: String,
}

impl Config {
    /// Reads a connector's file, over its worker's if there is one. A refusal lists every mistake.
    pub fn load(connector: &Path, worker: Option<&Path>) -> Result<Self, Failure> {
        Self::load_as(connector, worker, None)
    }

    /// The same, with `release` in the place of any `debezium.version`.
    pub fn load_as(
        connector: &Path,
        worker: Option<&Path>,
        release: Option<Release>,
    ) -> Result<Self, Failure> {
        let word = |path: &Path| shell_word(&path.to_string_lossy());
        let arguments = word(connector)
            + &worker.map(|it| format!(" --worker {}", word(it))).unwrap_or_default();
        let mut connector = file::read(connector)?;
        if let Some(release) = release {
            connector.retain(|(key, _)| !key.eq_ignore_ascii_case(DEBEZIUM_VERSION.name));
            connector.push((DEBEZIUM_VERSION.name.into(), release.to_string()));
        }
        let worker = worker.map(file::read).transpose()?.unwrap_or_default();
        let config = Self::from_pairs(connector, worker, Origin::File)?;
        Ok(config.called(arguments))
    }

    /// Reads settings that would be in a connector's file.
    pub fn from_settings(settings: Vec<(String, String)>) -> Result<Self, Failure> {
        Self::from_pairs(settings, Pairs::new(), Origin::File)
    }

    /// Sets the words that name this connector in a command, for the fixes of halts.
    pub(crate) fn called(mut self, arguments: String) -> Self {
        if let Some(engine) = Arc::get_mut(&mut self.engine) {
            engine.fixes.connector_arguments = arguments;
        }
        self
    }

    /// Reads the text of a connector's `.properties` file. Like [`Self::load`], it connects to no
    /// server.
    pub fn from_properties(text: &str) -> Result<Self, Failure> {
        Self::from_pairs(file::parse_properties(text)?, Pairs::new(), Origin::File)
    }

    /// Debezium's signal topic and how to reach it, if signals are read from Kafka.
    pub fn signal_source(&self) -> Option<(&str, &KafkaSettings)> {
        self.engine.debezium_signal_topic.as_deref().zip(self.signal_kafka.as_ref())
    }

    /// `origin` is that of the connector's settings.
    pub(crate) fn from_pairs(
        connector: Pairs,
        worker: Pairs,
        origin: Origin,
    ) -> Result<Self, Failure> {
        let (mut values, compatibility) =
            merged_values(layers::layer(connector), layers::layer(worker), origin);
        check_combinations(&mut values);
        let config = Self::build(&mut values, compatibility);
        let unknown = if compatibility.is_debezium { Unknown::Warn } else { Unknown::Refuse };
        unknown_settings::report(&mut values, unknown);
        let config = config
            .filter(|_| values.problems.is_empty())
            .ok_or(Failure::Refused(values.problems))?;
        // Transforms also see heartbeats, transactions' records and schema change records.
        MetadataEncoder::new(&config.engine.rules.format).map_err(|error| {
            Failure::refused(format!(
                "{error}. Fix: give the transform a predicate, or turn such records off"
            ))
        })?;
        Ok(config)
    }

    /// If the result is `None`, `values` has a problem that says why.
    fn build(values: &mut Values, compatibility: Compatibility) -> Option<Self> {
        let mysql = endpoint(values)?;
        let (security, tokens) = security::kafka::read(values);
        let format = engine::format::read(values, compatibility)?;
        let registry = match engine::format::needs_registry(values) {
            true => security::registry::read(values, &format, &security, tokens),
            false => None,
        };
        let name = values.text(NAME).to_owned();
        let state_prefix = topic_names::state_prefix(values);
        let kafka = KafkaSettings {
            bootstrap_servers: values.text(BOOTSTRAP_SERVERS).into(),
            client_id: format!("{state_prefix}{name}"),
            connect_timeout: mysql.connect_timeout,
            security,
            framings: format.framings(),
        };
        let store = Store::new(&format!("{state_prefix}{name}"));
        let server_id = match values.has(SERVER_ID) {
            true => values.number(SERVER_ID),
            // The top bit keeps the id clear of the low ids that people choose.
            false => crc32fast::hash(name.as_bytes()) | 1 << 31,
        };
        let fixes = engine::fixes(values, &kafka, registry.as_ref(), server_id);
        let engine = engine::read(values, format, &mysql, &store, &state_prefix, fixes)?;
        let signal_kafka = engine.debezium_signal_topic.is_some().then(|| KafkaSettings {
            bootstrap_servers: values
                .given(SIGNAL_SERVERS)
                .unwrap_or(&kafka.bootstrap_servers)
                .into(),
            ..kafka.clone()
        });
        let index_dir =
            values.given(CASCADE_INDEX_DIR).map(|path| values.path(CASCADE_INDEX_DIR, path));
        Some(Self {
            index_dir: values.accept(CASCADE_INDEX_DIR, index_dir.transpose())?,
            server_id,
            producer: ProducerSettings {
                linger: values.duration(LINGER),
                codec: values.text(COMPRESSION).into(),
            },
            listeners: Listeners::new(values),
            labelled_tables: values.list(METRICS_TABLES),
            engine: Arc::new(engine),
            name,
            mysql,
            kafka,
            store,
            state_prefix,
            signal_kafka,
            registry,
        })
    }
}

/// Merges the two files, and checks each declared setting. The class and the release are read
/// first, since they decide the other settings' names and defaults.
fn merged_values(
    mut connector: Layer,
    mut worker: Layer,
    origin: Origin,
) -> (Values, Compatibility) {
    let is_debezium = layers::is_debezium(&worker, &connector);
    // A connector that comes over REST must not declare providers, or it could lift their limits.
    let may_declare_providers = origin != Origin::Rest;
    let declaring = [&worker].into_iter().chain(may_declare_providers.then_some(&connector));
    let providers = Providers::new(declaring, is_debezium);

    let version = DEBEZIUM_VERSION.name;
    let version_origin = if connector.contains_key(version) { origin } else { Origin::Worker };
    let version = connector.get(version).or(worker.get(version)).filter(|it| !it.is_empty());
    let named_release =
        version.map(|it| debezium::release(&providers.resolve(it, version_origin)?)).transpose();
    let release = named_release.clone().ok().flatten().unwrap_or(Release::DEFAULT);

    for layer in [&mut connector, &mut worker] {
        aliases::rename(layer, release < Release(2, 0));
    }
    // A file that is PUT to Kafka Connect has no name, since the name is in the URL.
    if let Some(prefix) = connector.get(TOPIC_PREFIX.name).filter(|_| is_debezium).cloned() {
        connector.entry(NAME.name.into()).or_insert(prefix);
    }
    let defaults = if is_debezium { debezium::defaults(release) } else { Vec::new() };
    let entries = layers::merge(&worker, &connector, is_debezium, origin);
    let form_checksum = engine::form_checksum(&entries);
    let mut values = Values::new(entries, &declarations::all(), providers, defaults);
    values.form_checksum = form_checksum;
    if is_debezium {
        layers::warn_of_unused_options(&connector);
    }
    if origin == Origin::Rest {
        values.problems.extend(secret_destinations::redirected_logins(&worker, &connector));
    }
    // A release that is refused still counts as named, so that it causes no second problem.
    let named_release = values.accept(DEBEZIUM_VERSION, named_release).unwrap_or(Some(release));
    (values, Compatibility { is_debezium, named_release })
}

/// Checks what the declaration of a single setting cannot express.
fn check_combinations(values: &mut Values) {
    for setting in [NAME, TOPIC_PREFIX, TOPIC_DELIMITER] {
        topic_names::check_part(values, setting);
    }
    for (short, long) in [(DUMP_HEARTBEAT_INTERVAL, READ_TIMEOUT), (LINGER, TRANSACTION_TIMEOUT)] {
        if values.duration(short) * 2 > values.duration(long) {
            values.problems.push(format!("{} must be at least twice {}", long.name, short.name));
        }
    }
}

fn endpoint(values: &mut Values) -> Option<Endpoint> {
    Some(Endpoint {
        host: values.text(HOST).into(),
        port: values.number(PORT),
        user: values.text(USER).into(),
        password: Secret(values.text(PASSWORD).into()),
        ssl_mode: security::mysql::ssl_mode(values)?,
        tls: security::mysql::tls(values),
        allows_public_key_retrieval: values.is_on(PUBLIC_KEY_RETRIEVAL),
        connect_timeout: values.duration(CONNECT_TIMEOUT),
        query_timeout: values.duration(QUERY_TIMEOUT),
        heartbeat_interval: values.duration(DUMP_HEARTBEAT_INTERVAL),
        read_timeout: values.duration(READ_TIMEOUT),
    })
}

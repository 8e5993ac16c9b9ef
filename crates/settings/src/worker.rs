//! Reads a worker's file, which has the worker's own settings and the defaults of its connectors.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use rowcast_engine::failure::Failure;
use rowcast_engine::printable::shell_word;
use rowcast_sink::kafka::KafkaSettings;

use crate::connector::Config;
use crate::declarations::connector::{BOOTSTRAP_SERVERS, CLASS, CONNECT_TIMEOUT};
use crate::declarations::serving::*;
use crate::file::{self, Pairs};
use crate::layers::{self, Layer};
use crate::listeners::{Listener, Listeners};
use crate::origin::Origin;
use crate::placeholders::Providers;
use crate::secrets::{self, Resolved, Settings};
use crate::unknown_settings::{self, Unknown};
use crate::values::Values;
use crate::{aliases, declarations, secret_destinations, security, topic_names};

/// The prefixes of a connector's keys that are not declared under a fixed name, such as
/// `transforms.NAME.type`.
const OPEN_PREFIXES: [&str; 7] = [
    "key.converter.",
    "value.converter.",
    "transforms.",
    "predicates.",
    "column.",
    "topic.creation.",
    "snapshot.select.",
];

/// Everything that a worker is configured with.
pub struct WorkerConfig {
    /// The worker's name in statuses, as `host:port`.
    pub id: String,
    pub kafka: KafkaSettings,
    pub listeners: Listeners,
    /// The cluster's `group.id`.
    pub group: String,
    pub config_topic: String,
    pub status_topic: String,
    /// The empty topic whose partitions assign connectors to workers.
    pub slot_topic: String,
    /// The replication factor of those three topics.
    pub replicas: i32,
    pub session_timeout: Duration,
    shows_secrets: bool,
    /// The settings that the worker's connectors inherit.
    defaults: Layer,
}

impl WorkerConfig {
    /// Reads a worker's file. A refusal lists every mistake.
    pub fn load(path: &Path) -> Result<Self, Failure> {
        Self::from_pairs(file::read(path)?)
    }

    /// Reads the text of a worker's `.properties` file.
    pub fn from_properties(text: &str) -> Result<Self, Failure> {
        Self::from_pairs(file::parse_properties(text)?)
    }

    pub(crate) fn from_pairs(pairs: Pairs) -> Result<Self, Failure> {
        let mut layer = layers::layer(pairs);
        aliases::rename(&mut layer, false);
        let providers = Providers::new([&layer], false);
        let secure = declarations::security::GROUPS.concat();
        let own = [&[BOOTSTRAP_SERVERS, CONNECT_TIMEOUT], STATE, &secure, HTTP, WORKER].concat();
        let defaults = vec![(LISTENERS, "http://127.0.0.1:8083")];
        let mut values =
            Values::new(layers::entries(&layer, Origin::Worker), &own, providers, defaults);
        topic_names::check_part(&mut values, GROUP_ID);
        let prefix = topic_names::state_prefix(&mut values);
        let listeners = Listeners::new(&mut values);
        let (security, _) = security::kafka::read(&mut values);
        let defaults = connector_defaults(layer, &mut values);
        unknown_settings::report(&mut values, Unknown::Warn);

        let group = values.text(GROUP_ID).to_owned();
        let topic = |given: Option<&str>, kind| {
            given.map_or(format!("{prefix}{group}.{kind}"), String::from)
        };
        let config_topic = topic(values.given(CONFIG_TOPIC), "configs");
        let status_topic = topic(values.given(STATUS_TOPIC), "statuses");
        let kafka = KafkaSettings {
            bootstrap_servers: values.text(BOOTSTRAP_SERVERS).into(),
            client_id: format!("{prefix}{group}"),
            connect_timeout: values.duration(CONNECT_TIMEOUT),
            security,
            framings: Default::default(),
        };
        let replicas = values.number(CLUSTER_REPLICAS);
        let session_timeout = values.duration(SESSION_TIMEOUT);
        if !values.problems.is_empty() {
            return Err(Failure::Refused(values.problems));
        }
        let first =
            listeners.all.first().ok_or_else(|| Failure::refused("listeners lists none"))?;
        if config_topic == status_topic {
            return Err(Failure::refused(
                "config.storage.topic and status.storage.topic must differ",
            ));
        }
        Ok(Self {
            id: worker_id(&values, first),
            slot_topic: topic(None, "slots"),
            kafka,
            listeners,
            group,
            config_topic,
            status_topic,
            replicas,
            session_timeout,
            shows_secrets: values.is_on(SHOWS_SECRETS),
            defaults,
        })
    }

    /// A connector's settings as the REST API shows them.
    pub fn shown(&self, settings: &Settings) -> Settings {
        self.with_class(if self.shows_secrets {
            settings.clone()
        } else {
            secrets::masked(settings)
        })
    }

    /// Adds the class that applies to a connector which names none. Some clients fail without one.
    pub fn with_class(&self, mut settings: Settings) -> Settings {
        if !settings.keys().any(|key| key.trim().eq_ignore_ascii_case(CLASS.name)) {
            let class = self.defaults.get(CLASS.name).map(String::as_str).or(CLASS.default);
            settings.extend(class.map(|class| (CLASS.name.into(), class.into())));
        }
        settings
    }

    /// What each placeholder in a connector's settings resolves to, where the connector may read it.
    pub fn resolved<'a>(
        &self,
        settings: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Resolved {
        let providers = Providers::new([&self.defaults], false);
        let insides = settings.into_iter().flat_map(|(_, value)| value.split("${").skip(1));
        let placeholders: BTreeSet<_> =
            insides.filter_map(|it| Some(format!("${{{}}}", it.split_once('}')?.0))).collect();
        let resolve = |it: String| Some((it.clone(), providers.resolve(&it, Origin::Rest).ok()?));
        Resolved(placeholders.into_iter().filter_map(resolve).collect())
    }

    /// A problem for each stored secret that a request leaves in place, while it changes where the
    /// secret goes. `given` is the request, and `changed` what it makes of `stored`.
    pub fn moved_secrets(
        &self,
        given: &[(String, Option<String>)],
        stored: &Settings,
        changed: &Settings,
    ) -> Vec<String> {
        let kept = secrets::kept(given, stored, changed);
        let [stored, changed, kept] =
            [stored, changed, &kept].map(|it| layers::layer(it.clone().into_iter().collect()));
        secret_destinations::moved_secrets(&self.defaults, &stored, &changed, &kept)
    }

    /// The configuration of a connector that came over REST. It may read only the files and
    /// environment variables that the worker's file allows.
    pub fn connector<'a>(
        &self,
        settings: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Result<Config, Failure> {
        let pairs = settings.into_iter().map(|(key, value)| (key.clone(), value.clone()));
        let defaults = self.defaults.clone().into_iter().collect();
        let config = Config::from_pairs(pairs.collect(), defaults, Origin::Rest)?;
        let arguments = format!("{} {}", shell_word(&self.url()), config.name);
        Ok(config.called(arguments))
    }

    /// Where a command reaches this worker. A listener on every address has the worker's own name.
    fn url(&self) -> String {
        match self.listeners.all.first() {
            Some(first) if !first.address.ip().is_unspecified() => first.url(),
            Some(first) if first.is_secure => format!("https://{}", self.id),
            _ => format!("http://{}", self.id),
        }
    }
}

/// The settings of the worker's file that its connectors inherit.
///
/// Afterwards `values.unclaimed` has only the keys that neither the worker nor a connector has. The
/// worker reports those once, so they are not passed on for each connector to report again.
fn connector_defaults(mut layer: Layer, values: &mut Values) -> Layer {
    let declared = declarations::all();
    values.unclaimed.retain(|entry| {
        !aliases::has_prefix(&entry.key, &OPEN_PREFIXES)
            && declared.iter().all(|it| it.name != entry.key)
    });
    layer.retain(|key, _| {
        let is_unknown = values.unclaimed.iter().any(|entry| entry.written_key == *key);
        key.starts_with("config.providers.")
            || !is_unknown && WORKER.iter().all(|it| it.name != key)
    });
    layer
}

fn worker_id(values: &Values, listener: &Listener) -> String {
    let ip = listener.address.ip();
    let host = match values.given(ADVERTISED_HOST) {
        Some(host) => host.to_owned(),
        None if ip.is_unspecified() || ip.is_loopback() => {
            gethostname::gethostname().to_string_lossy().into_owned()
        }
        None => listener.host.clone(),
    };
    let port =
        values.given(ADVERTISED_PORT).map_or(listener.address.port().to_string(), String::from);
    format!("{host}:{port}")
}

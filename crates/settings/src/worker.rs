//! A worker's file: its own settings, and the defaults of its connectors.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use rowcast_sink::KafkaSettings;

use super::file::{self, Pairs};
use super::placeholders::Providers;
use super::secrets::{self, Resolved, Settings};
use super::settings::{self, *};
use super::values::Values;
use super::{Config, Listeners, Origin, aliases, layers, leftovers, logins, security};
use crate::failure::Failure;

/// The starts of a connector's keys that hold a name of the user's.
const FAMILIES: [&str; 7] = [
    "key.converter.",
    "value.converter.",
    "transforms.",
    "predicates.",
    "column.",
    "topic.creation.",
    "snapshot.select.",
];

pub struct WorkerConfig {
    /// As statuses name it.
    pub id: String,
    pub kafka: KafkaSettings,
    pub listeners: Listeners,
    pub group: String,
    pub config_topic: String,
    pub status_topic: String,
    pub slot_topic: String,
    pub replicas: i32,
    pub session_timeout: Duration,
    defaults: Pairs,
}

impl WorkerConfig {
    pub fn load(path: &Path) -> Result<Self, Failure> {
        Self::from_pairs(file::read(path).map_err(Failure::refused)?)
    }

    pub(super) fn from_pairs(pairs: Pairs) -> Result<Self, Failure> {
        let mut layer = layers::layer(pairs);
        aliases::rename(&mut layer, false);
        let providers = Providers::new([&layer], false);
        let own =
            [&[BOOTSTRAP_SERVERS, CONNECT_TIMEOUT], STATE, SECURITY, LISTENING, WORKER].concat();
        let defaults = vec![(LISTENERS, "http://127.0.0.1:8083")];
        let mut values =
            Values::new(layers::entries(&layer, Origin::Worker), &own, providers, defaults);
        super::check_name(&mut values, GROUP_ID);
        let prefix = super::state_prefix(&mut values);
        let (listeners, (security, _)) =
            (Listeners::new(&mut values), security::kafka(&mut values));

        let declared = settings::all();
        values.rest.retain(|entry| {
            !aliases::starts(&entry.key, &FAMILIES)
                && declared.iter().all(|it| it.name != entry.key)
        });
        // What is left is mentioned here, and no connector need mention it again.
        layer.retain(|key, _| {
            let is_left = values.rest.iter().any(|entry| entry.spelt == *key);
            key.starts_with("config.providers.")
                || !is_left && WORKER.iter().all(|it| it.name != key)
        });
        leftovers::sort_out(&mut values, true);
        let Some(first) = listeners.all.first().filter(|_| values.problems.is_empty()) else {
            values
                .problems
                .extend(values.problems.is_empty().then(|| "listeners lists none".into()));
            return Err(Failure::Refused(values.problems));
        };

        let machine = gethostname::gethostname().to_string_lossy().into_owned();
        let is_its_own = !first.address.ip().is_unspecified() && !first.address.ip().is_loopback();
        let host = if is_its_own { &first.host } else { &machine };
        let port =
            values.given(ADVERTISED_PORT).map_or(first.address.port().to_string(), String::from);
        let group = values.text(GROUP_ID).to_owned();
        let topic = |given: Option<&str>, kind| {
            given.map_or(format!("{prefix}{group}.{kind}"), String::from)
        };
        let (config_topic, status_topic) = (
            topic(values.given(CONFIG_TOPIC), "configs"),
            topic(values.given(STATUS_TOPIC), "statuses"),
        );
        if config_topic == status_topic {
            return Err(Failure::refused(
                "config.storage.topic and status.storage.topic must differ",
            ));
        }
        Ok(Self {
            id: format!("{}:{port}", values.given(ADVERTISED_HOST).unwrap_or(host)),
            kafka: KafkaSettings {
                bootstrap_servers: values.text(BOOTSTRAP_SERVERS).into(),
                client_id: format!("{prefix}{group}"),
                connect_timeout: values.duration(CONNECT_TIMEOUT),
                security,
            },
            config_topic,
            status_topic,
            slot_topic: topic(None, "slots"),
            replicas: values.number(CLUSTER_REPLICAS),
            session_timeout: values.duration(SESSION_TIMEOUT),
            defaults: layer.into_iter().collect(),
            listeners,
            group,
        })
    }

    pub fn resolved<'a>(
        &self,
        settings: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Resolved {
        let providers = Providers::new([&self.defaults.iter().cloned().collect()], false);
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
        logins::moved_secrets(&self.defaults.iter().cloned().collect(), &stored, &changed, &kept)
    }

    /// A connector that came over REST. It may read only what this file allows.
    pub fn connector<'a>(
        &self,
        settings: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Result<Config, Failure> {
        let pairs = settings.into_iter().map(|(key, value)| (key.clone(), value.clone()));
        Config::from_pairs(pairs.collect(), self.defaults.clone(), Origin::Rest)
    }
}

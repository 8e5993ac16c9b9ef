//! Refuses a change that would send a secret somewhere other than the server that it was given for.
//!
//! Invariant: whoever has not given a secret cannot change where it is sent, or how it is protected
//! on the way. That holds for a stored secret that replies show masked, and for a login that a
//! connector inherits from its worker.
//!
//! Settings are compared as they take effect: under their declared names, and merged over the
//! worker's. Placeholders are compared as they are written, since what one stands for can change.

use std::collections::BTreeSet;

use crate::aliases::{self, has_prefix};
use crate::declarations::connector::*;
use crate::declarations::security::*;
use crate::declarations::setting::{Kind, Setting};
use crate::layers::{self, Entry, Layer};
use crate::origin::Origin;
use crate::placeholders::Providers;
use crate::{salt, secrets};

const MYSQL_SERVER: [&Setting; 7] =
    [HOST, PORT, USER, SSL_MODE, SSL_CA, DB_TRUSTSTORE, PUBLIC_KEY_RETRIEVAL];
const BROKERS: [&Setting; 6] = [
    BOOTSTRAP_SERVERS,
    SIGNAL_SERVERS,
    SECURITY_PROTOCOL,
    KAFKA_TRUSTSTORE,
    KAFKA_CERTIFICATES,
    HOST_NAME_CHECK,
];
const SASL: [&Setting; 4] = [SASL_MECHANISM, TOKEN_URL, CLIENT_ID, TOKEN_SCOPE];
const REGISTRY: [&Setting; 3] = [REGISTRY_URL, REGISTRY_TRUSTSTORE, REGISTRY_CERTIFICATES];
const ISSUER: [&Setting; 3] = [ISSUER_URL, BEARER_CLIENT_ID, BEARER_SCOPE];
/// Whoever chooses the rows, and can read their hashes, can test guesses at a salt or a value.
const SALTED: [&Setting; 3] = [HOST, PORT, BOOTSTRAP_SERVERS];

/// The settings that say where the secret under `key` goes, and how it is protected. There are none
/// for a secret that rowcast sends nowhere.
fn destination_settings(key: &str) -> Vec<&'static Setting> {
    let is = |settings: &[&Setting]| settings.iter().any(|setting| setting.name == key);
    match key {
        _ if key.ends_with("truststore.password") => Vec::new(),
        _ if key.starts_with("column.mask.") => SALTED.into(),
        _ if is(&[PASSWORD, DB_KEYSTORE, DB_KEYSTORE_PASSWORD, DB_KEY, HEARTBEAT_QUERY]) => {
            MYSQL_SERVER.into()
        }
        _ if key.starts_with(SELECT_OVERRIDES.name) => MYSQL_SERVER.into(),
        _ if is(&[JAAS]) => [&BROKERS[..], &SASL].concat(),
        // The login module's options hold the token endpoint's trust store.
        _ if key.starts_with("sasl.") => [&BROKERS[..], &SASL, &[JAAS]].concat(),
        _ if key.starts_with("ssl.") => BROKERS.into(),
        _ if key.starts_with("bearer.auth.") => [REGISTRY, ISSUER].concat(),
        _ if is(&[BASIC_PASSWORD]) => [&REGISTRY[..], &[BASIC_USER]].concat(),
        _ if has_prefix(key, &["schema.registry.", "basic.auth."]) => REGISTRY.into(),
        _ => Vec::new(),
    }
}

/// A connector's settings as they take effect.
struct Effective(Vec<Entry>);

impl Effective {
    fn of(worker: &Layer, connector: &Layer) -> Self {
        let is_debezium = layers::is_debezium(worker, connector);
        Self(layers::merge(worker, connector, is_debezium, Origin::Rest))
    }

    fn given(&self, setting: &Setting) -> BTreeSet<String> {
        let given = self.0.iter().filter(|it| it.key == setting.name && !it.value.is_empty());
        let spell = |Entry { value, .. }: &Entry| match setting.kind {
            Kind::Choice(_) if !value.contains('$') => value.to_lowercase(),
            _ => value.clone(),
        };
        given.map(spell).collect()
    }

    /// What is given for the setting, or else its default.
    fn values(&self, setting: &Setting) -> BTreeSet<String> {
        match self.given(setting) {
            given if !given.is_empty() => given,
            _ if setting.name == SIGNAL_SERVERS.name => self.values(BOOTSTRAP_SERVERS),
            _ => setting.default.map(str::to_lowercase).into_iter().collect(),
        }
    }

    fn is(&self, setting: &Setting, choices: &[&str]) -> bool {
        self.values(setting).iter().all(|value| choices.contains(&value.as_str()))
    }

    /// The setting that sends Kafka's login to the registry too, or that has a placeholder and so may.
    fn login_sharing(&self) -> Option<&'static Setting> {
        let may_share = |value: &String| value.contains('$') || value.contains("inherit");
        [BASIC_SOURCE, BEARER_SOURCE].into_iter().find(|it| self.given(it).iter().any(may_share))
    }

    /// The settings whose change from `before` affects the secret under `key`.
    fn changes(&self, before: &Self, key: &str) -> Vec<&'static Setting> {
        let sharing = self.login_sharing().filter(|_| key.starts_with("sasl."));
        let mut changes = destination_settings(key);
        changes.extend(sharing.iter().flat_map(|_| REGISTRY));
        changes.retain(|it| it.name != key && self.values(it) != before.values(it));
        changes.extend(sharing.filter(|_| before.login_sharing().is_none()));
        changes
    }

    /// Whether the change to `setting` sends a worker's login to no new place, and weakens nothing.
    fn is_as_safe_as(&self, worker: &Self, setting: &Setting) -> bool {
        let is = |settings: &[&Setting]| settings.iter().any(|it| it.name == setting.name);
        if is(&[SSL_MODE, SSL_CA, DB_TRUSTSTORE]) {
            // Under these modes the worker would give its password to any server at the address.
            let checks_nothing = worker.is(SSL_MODE, &["disabled", "preferred", "required"])
                && [SSL_CA, DB_TRUSTSTORE].iter().all(|it| worker.given(it).is_empty())
                && worker.is(PUBLIC_KEY_RETRIEVAL, &["true"]);
            let encrypts = self.is(SSL_MODE, &["required", "verify_ca", "verify_identity"]);
            let is_kept = self.values(SSL_MODE) == worker.values(SSL_MODE);
            let is_strictest = is(&[SSL_MODE]) && self.is(SSL_MODE, &["verify_identity"]);
            is_strictest || checks_nothing && (encrypts || is_kept)
        } else if is(&[USER]) {
            // A worker that names no account leaves that to each connector.
            worker.given(USER).is_empty()
        } else if is(&[PUBLIC_KEY_RETRIEVAL]) {
            self.is(setting, &["false"])
        } else if is(&[HOST_NAME_CHECK]) {
            self.is(setting, &["https"])
        } else if is(&[SIGNAL_SERVERS]) {
            self.values(setting) == worker.values(BOOTSTRAP_SERVERS)
        } else if is(&[BASIC_SOURCE, BEARER_SOURCE]) {
            worker.values(REGISTRY_URL).iter().all(|url| url.starts_with("https://"))
        } else {
            false
        }
    }

    /// Whether the worker's entry is a login.
    fn is_login(&self, Entry { key, value, .. }: &Entry, providers: &Providers) -> bool {
        let value = providers.resolve(value, Origin::Worker).unwrap_or_else(|_| value.clone());
        let is = |settings: &[&Setting]| settings.iter().any(|setting| setting.name == key);
        match key {
            _ if value.is_empty() => false,
            // No server learns a client certificate's key, so a worker with no host may share it with every connector.
            _ if is(&[DB_KEYSTORE, DB_KEY, DB_KEYSTORE_PASSWORD]) => !self.given(HOST).is_empty(),
            _ if is(&[KAFKA_KEYSTORE, REGISTRY_KEYSTORE]) => true,
            // A token in a file is a login too.
            _ if is(&[TOKEN_URL]) => !value.starts_with("http") || value.contains('@'),
            _ if is(&[REGISTRY_URL, ISSUER_URL]) => value.contains('@'),
            _ => secrets::is_secret(key),
        }
    }
}

/// A problem for each of the worker's logins that a connector from REST would send elsewhere.
pub fn redirected_logins(worker: &Layer, connector: &Layer) -> Vec<String> {
    let providers = Providers::new([worker], false);
    let before = Effective(layers::entries(worker, Origin::Worker));
    let after = Effective::of(worker, connector);
    let own = layers::entries(connector, Origin::Rest);
    let is_inherited = |entry: &&Entry| {
        let is_repeated = own.iter().any(|it| it.key == entry.key && it.value == entry.value);
        let is_unused = entry.key.starts_with("sasl.oauthbearer.")
            && after.is(SASL_MECHANISM, &["plain", "scram-sha-256", "scram-sha-512"]);
        entry.origin == Origin::Worker
            && !is_repeated
            && !is_unused
            && before.is_login(entry, &providers)
    };
    let refuse = |Entry { key, .. }: &Entry| {
        let changes = after.changes(&before, key);
        let changed = changes.iter().find(|it| !after.is_as_safe_as(&before, it))?.name;
        Some(format!(
            "{changed} is not the worker's, so the worker's {} may not be used. Fix: give the connector its own",
            salt::redacted(key)
        ))
    };
    let problems: BTreeSet<_> = after.0.iter().filter(is_inherited).filter_map(refuse).collect();
    problems.into_iter().collect()
}

/// A problem for each secret in `kept` that `changed` sends elsewhere, or protects differently,
/// than `stored` does.
pub fn moved_secrets(worker: &Layer, stored: &Layer, changed: &Layer, kept: &Layer) -> Vec<String> {
    let (before, after) = (Effective::of(worker, stored), Effective::of(worker, changed));
    let refuse = |(written_key, value): (&String, &String)| {
        let changed =
            after.changes(&before, aliases::canonical(written_key, value).0).first()?.name;
        Some(format!(
            "{} must be given again, since {changed} changes where it goes or how it is protected. \
             Fix: send the secret itself in this request",
            salt::redacted(written_key)
        ))
    };
    kept.iter().filter_map(refuse).collect()
}

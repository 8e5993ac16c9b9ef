//! Reads the schema registry's URLs and security, under the names of Confluent's client.

use std::sync::Arc;
use std::time::Duration;

use rowcast_engine::settings::{Reloading, Tls};
use rowcast_records::format::{Converter, Format, Side};
use rowcast_sink::auth::{ClientCredentials, Issuer, Tokens};
use rowcast_sink::kafka::{Sasl, Security};
use rowcast_sink::registry::{Registry, RegistryLogin};

use super::scheme::has_scheme;
use super::stores;
use crate::declarations::connector::{CONNECT_TIMEOUT, REGISTRY_URL};
use crate::declarations::security::*;
use crate::declarations::setting::Setting;
use crate::values::Values;

/// A client of the registry, which has not connected yet. It may share Kafka's login.
pub fn read(
    values: &mut Values,
    format: &Format,
    kafka: &Security,
    kafka_tokens: Option<Arc<Tokens>>,
) -> Option<Registry> {
    values.require(REGISTRY_URL);
    let list = values.text(REGISTRY_URL).to_owned();
    let urls: Vec<_> = list.split(',').map(str::trim).filter(|url| !url.is_empty()).collect();
    let all_have = |scheme| urls.iter().all(|url| has_scheme(url, scheme));
    let mut tls = Reloading::default();
    if all_have("https") {
        tls = stores::tls(values, &REGISTRY_STORES);
    } else if all_have("http") {
        values.refuse_any(&REGISTRY_STORES.contents(), "schema.registry.url is not https://");
    } else {
        values.problems.push(format!(
            "{} must be URLs that all start with https://, or all with http://",
            REGISTRY_URL.name
        ));
    }
    values.allow_only_one(USER_INFO, BASIC_USER);
    let connect_timeout = values.duration(CONNECT_TIMEOUT);
    let login = login(values, &tls, connect_timeout, kafka, kafka_tokens);
    let login = login.map_err(|problem| values.problems.push(problem)).ok()?;
    let [key, value] = [Side::Key, Side::Value].map(|side| match format.converter(side) {
        Converter::Avro(options) => Some(options.artifacts.as_ref().map(|it| it.ids)),
        _ => None,
    });
    if key.zip(value).is_some_and(|(key, value)| key != value) {
        values.problems.push("keys and values are both Avro, so they must have the same converter and the same kind of id".into());
    }
    values.accept(
        REGISTRY_URL,
        Registry::new(&urls, key.or(value).flatten(), &tls, login, connect_timeout),
    )
}

fn login(
    values: &Values,
    tls: &Reloading<Tls>,
    connect_timeout: Duration,
    kafka: &Security,
    kafka_tokens: Option<Arc<Tokens>>,
) -> Result<RegistryLogin, String> {
    // Credentials that are given are meant to be used, even if no source says so.
    let source = |setting, implied: &[(&Setting, &'static str)]| {
        let implied = implied.iter().find(|(setting, _)| values.has(setting)).map(|(_, it)| *it);
        values.given(setting).filter(|source| *source != "URL").or(implied)
    };
    let basic =
        source(BASIC_SOURCE, &[USER_INFO, BASIC_USER, BASIC_PASSWORD].map(|it| (it, "USER_INFO")));
    let bearer =
        source(BEARER_SOURCE, &[(BEARER_TOKEN, "STATIC_TOKEN"), (ISSUER_URL, "OAUTHBEARER")]);
    let chosen = match (basic, bearer) {
        (Some(_), Some(_)) => {
            return Err("basic.auth.* and bearer.auth.* cannot both be set".into());
        }
        (basic, bearer) => basic.or(bearer).unwrap_or_default(),
    };
    let needed = |setting: &Setting| {
        values.given(setting).ok_or(format!("{} is required for {chosen}", setting.name))
    };
    let headers =
        [("target-sr-cluster", LOGICAL_CLUSTER), ("confluent-identity-pool-id", IDENTITY_POOL)];
    let headers =
        headers.iter().filter_map(|(name, it)| Some((*name, values.given(it)?.into()))).collect();
    Ok(match (chosen, &kafka.sasl, kafka_tokens) {
        ("", ..) => RegistryLogin::FromUrl,
        ("USER_INFO", ..) if values.has(BASIC_USER) || values.has(BASIC_PASSWORD) => {
            RegistryLogin::Basic(format!("{}:{}", needed(BASIC_USER)?, needed(BASIC_PASSWORD)?))
        }
        ("USER_INFO", ..) => RegistryLogin::Basic(needed(USER_INFO)?.into()),
        ("STATIC_TOKEN", ..) => RegistryLogin::Token(needed(BEARER_TOKEN)?.into(), headers),
        ("OAUTHBEARER", ..) => {
            let (id, secret) = (needed(BEARER_CLIENT_ID)?, needed(BEARER_CLIENT_SECRET)?);
            let (url, scope) = (needed(ISSUER_URL)?, values.given(BEARER_SCOPE));
            let client = ClientCredentials::new(url, id, secret, scope, tls, connect_timeout);
            let issuer = Issuer::Endpoint(client.map_err(|error| error.to_string())?);
            RegistryLogin::Issued(Arc::new(Tokens::new(issuer)), headers)
        }
        ("SASL_INHERIT", Some(Sasl::Password { user, password, .. }), _) => {
            RegistryLogin::Basic(format!("{user}:{password}"))
        }
        ("SASL_OAUTHBEARER_INHERIT", _, Some(tokens)) => RegistryLogin::Issued(tokens, headers),
        _ => return Err(format!("{chosen} needs a login of its kind in sasl.mechanism")),
    })
}

//! Reads the TLS and SASL settings of the connections to Kafka, under the Java client's names.

use std::env;
use std::sync::Arc;

use rowcast_engine::settings::{Reloading, Tls};
use rowcast_sink::auth::{ClientCredentials, Issuer, Msk, Tokens};
use rowcast_sink::kafka::{Bearer, Sasl, Security};

use super::jaas::Jaas;
use super::scheme::has_scheme;
use super::stores;
use crate::declarations::connector::{BOOTSTRAP_SERVERS, CONNECT_TIMEOUT};
use crate::declarations::security::*;
use crate::unknown_settings;
use crate::values::Values;

/// If the login uses bearer tokens, their source is returned too, so that the registry can share it.
pub fn read(values: &mut Values) -> (Security, Option<Arc<Tokens>>) {
    let protocol = values.text(SECURITY_PROTOCOL).to_owned();
    let because = format!("{} is {protocol}", SECURITY_PROTOCOL.name);
    let mut security = Security::default();
    if protocol.ends_with("SSL") {
        (security.uses_tls, security.tls) = (true, stores::tls(values, &KAFKA_STORES));
        security.skips_host_name = values.is(HOST_NAME_CHECK, "none");
    } else {
        values.refuse_any(&KAFKA_STORES.contents(), &because);
    }
    if security.skips_host_name {
        tracing::warn!(
            "{} is off, so any host with a trusted certificate can pass for a broker",
            HOST_NAME_CHECK.name
        );
    }
    if !protocol.starts_with("SASL") {
        values.refuse_any(&[JAAS, TOKEN_URL, CLIENT_SECRET], &because);
        // An explicit protocol shows that the mechanism is meant to go unused. The default does not.
        if !values.has(SECURITY_PROTOCOL) {
            values.refuse_any(&[SASL_MECHANISM, LOGIN_HANDLER, CLIENT_HANDLER], &because);
        }
        return (security, None);
    }
    let jaas = values.given(JAAS).map_or(Ok(Jaas::default()), Jaas::parse);
    let Some(mut jaas) = values.accept(JAAS, jaas) else { return (security, None) };
    let (sasl, tokens) = match sasl(values, &mut jaas) {
        Ok(_) if !jaas.options.is_empty() => {
            // A name that is not known may be half of a password with a stray quote in it.
            let known = KNOWN_OPTIONS.iter().find(|known| jaas.take(known).is_some());
            let option = known.map_or("an option".into(), |known| format!("the option {known}"));
            values
                .problems
                .push(format!("{} has {option} that rowcast lacks for this mechanism", JAAS.name));
            return (security, None);
        }
        Ok(found) => found,
        Err(problem) => {
            values.problems.push(problem);
            return (security, None);
        }
    };
    security.sasl = Some(sasl);
    (security, tokens)
}

/// The options of `sasl.jaas.config` that a message may name.
const KNOWN_OPTIONS: [&str; 7] = [
    "username",
    "password",
    "tokenauth",
    "clientId",
    "clientSecret",
    "awsRoleExternalId",
    "awsRoleAccessKeyId",
];

fn sasl(values: &mut Values, jaas: &mut Jaas) -> Result<(Sasl, Option<Arc<Tokens>>), String> {
    let mechanism = values.text(SASL_MECHANISM).to_owned();
    let is_iam = jaas.module == "IAMLoginModule"
        || [LOGIN_HANDLER, CLIENT_HANDLER].iter().any(|it| values.text(it).contains(".msk."));
    let issuer = match mechanism.as_str() {
        "" => return Err(format!("{} is required with SASL", SASL_MECHANISM.name)),
        "AWS_MSK_IAM" => msk(values, jaas)?,
        "OAUTHBEARER" if is_iam => msk(values, jaas)?,
        "OAUTHBEARER" => oauth(values, jaas)?,
        _ => {
            let login = jaas.take("username").zip(jaas.take("password"));
            let (user, password) = login
                .ok_or(format!("{} needs a username and a password for {mechanism}", JAAS.name))?;
            return Ok((Sasl::Password { mechanism, user, password }, None));
        }
    };
    let extensions = jaas.options.extract_if(.., |name, _| name.starts_with("extension_"));
    let extensions = extensions.map(|(name, value)| (name.replacen("extension_", "", 1), value));
    let tokens = Arc::new(Tokens::new(issuer));
    Ok((Sasl::Bearer(Bearer::new(tokens.clone(), extensions.collect())), Some(tokens)))
}

fn oauth(values: &mut Values, jaas: &mut Jaas) -> Result<Issuer, String> {
    let url = values.text(TOKEN_URL).to_owned();
    if url.is_empty() {
        let subject = jaas.take("unsecuredLoginStringClaim_sub");
        let subject = subject.ok_or(format!("{} is required for OAUTHBEARER", TOKEN_URL.name))?;
        return Ok(Issuer::Unsecured { subject });
    }
    // This is not parsed as a URL, which would make the relative path of `file:token` absolute.
    if let Some(path) = url.strip_prefix("file:") {
        return values.path(TOKEN_URL, path.strip_prefix("//").unwrap_or(path)).map(Issuer::File);
    }
    let mut option = |setting, name| {
        let in_jaas = jaas.take(name);
        values.given(setting).map(String::from).or(in_jaas)
    };
    let (id, secret) = (option(CLIENT_ID, "clientId"), option(CLIENT_SECRET, "clientSecret"));
    let scope = option(TOKEN_SCOPE, "scope");
    let (id, secret) = id.zip(secret).ok_or(format!(
        "{} needs clientId and clientSecret, unless {} and {} are set",
        JAAS.name, CLIENT_ID.name, CLIENT_SECRET.name
    ))?;
    let (tls, timeout) = (endpoint_tls(values, jaas), values.duration(CONNECT_TIMEOUT));
    let client = ClientCredentials::new(&url, &id, &secret, scope.as_deref(), &tls, timeout);
    client.map(Issuer::Endpoint).map_err(|error| error.to_string())
}

/// The token endpoint has stores of its own, as `ssl.*` options among the login module's.
fn endpoint_tls(values: &mut Values, jaas: &mut Jaas) -> Reloading<Tls> {
    let options = jaas.options.extract_if(.., |name, _| name.starts_with("ssl."));
    let mut stores = values.nested(JAAS, options.collect(), KAFKA_SECURITY);
    stores.problems.extend(stores.unclaimed.iter().map(unknown_settings::message));
    if !has_scheme(values.text(TOKEN_URL), "https") {
        stores.refuse_any(&KAFKA_STORES.contents(), &format!("{} is not https://", TOKEN_URL.name));
    }
    let tls = stores::tls(&mut stores, &KAFKA_STORES);
    values
        .problems
        .extend(stores.problems.iter().map(|problem| format!("in {}, {problem}", JAAS.name)));
    tls
}

fn msk(values: &Values, jaas: &mut Jaas) -> Result<Issuer, String> {
    let in_name = region_of(values.text(BOOTSTRAP_SERVERS));
    let in_env = || env::var("AWS_REGION").or_else(|_| env::var("AWS_DEFAULT_REGION")).ok();
    let region = in_name.or_else(in_env);
    // These options only tune Amazon's Java library, so they are ignored.
    for name in ["awsDebugCreds", "awsMaxRetries", "awsMaxBackOffTimeMs", "awsStsRegion"] {
        jaas.take(name);
    }
    Ok(Issuer::Msk(Msk {
        region: region
            .ok_or("bootstrap.servers names no AWS region for MSK IAM. Fix: set AWS_REGION")?,
        profile: jaas.take("awsProfileName"),
        role: jaas.take("awsRoleArn"),
        session_name: jaas.take("awsRoleSessionName").unwrap_or("rowcast".into()),
    }))
}

/// The AWS region in the host name of an MSK broker.
fn region_of(brokers: &str) -> Option<String> {
    let (before, _) = brokers.split_once(".amazonaws.com")?;
    let mut labels = before.rsplit('.');
    let region = labels.next()?;
    labels.next()?.starts_with("kafka").then(|| region.into())
}

#[cfg(test)]
mod tests {
    use super::region_of;

    #[test]
    fn the_region_is_read_from_msks_host_names_alone() {
        for (brokers, region) in [
            ("b-1.a.b.c2.kafka.eu-west-1.amazonaws.com:9098,b-2.x:9098", Some("eu-west-1")),
            ("boot-a.c1.kafka-serverless.us-east-2.amazonaws.com:9098", Some("us-east-2")),
            ("lb.us-east-2.elb.amazonaws.com:9098", None),
            ("kafka.example:9098", None),
        ] {
            assert_eq!(region_of(brokers).as_deref(), region);
        }
    }
}

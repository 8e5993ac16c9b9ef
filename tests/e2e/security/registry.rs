//! TLS, client certificates, passwords and tokens on the connection to the registry.

use std::sync::LazyLock;

use rowcast_tests::certificates::Certificate;
use rowcast_tests::connector::Connector;
use rowcast_tests::issuer::TokenEndpoint;
use rowcast_tests::names::unique_name;
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::gateway::Gateway;
use rowcast_tests::servers::{Servers, free_port};

use super::{TABLE, WRONG, is_refused, publishes};
use crate::scenario::Scenario;

pub static GATEWAY: LazyLock<Gateway> =
    LazyLock::new(|| Gateway::before(&Servers::shared().registry).unwrap());

pub fn through(s: &Scenario, url: &str) -> Connector {
    s.connector.with(&[
        ("schema.registry.url", url),
        ("schema.registry.ssl.truststore.location", &GATEWAY.authority.pem_file()),
    ])
}

/// Expects a row under a new schema to be published, so that the registry is also written to.
#[track_caller]
fn registers(s: &Scenario, connector: &Connector) {
    s.new_session().run(&format!("ALTER TABLE t ADD {} INT", unique_name("c")));
    publishes(s, connector);
}

#[test]
fn tls_checks_the_authority_and_the_host_and_never_falls_back() {
    let s = Scenario::new().started(TABLE);
    let (secured, stranger) = (through(&s, &GATEWAY.open), Certificate::authority("Another CA"));
    registers(&s, &secured);
    let mistrustful = [("schema.registry.ssl.truststore.location", &stranger.pem_file()[..])];
    is_refused(&s, &secured.with(&mistrustful), &["certificate", "schema.registry.ssl"]);
    let misnamed = GATEWAY.open.replace("127.0.0.1", "localhost");
    is_refused(&s, &through(&s, &misnamed), &["certificate", "host name"]);
    is_refused(&s, &through(&s, &GATEWAY.downgrading), &["plain text"]);
    let mixed = format!("{},{}", GATEWAY.open, s.connector.servers.registry.url());
    is_refused(&s, &through(&s, &mixed), &["https://"]);
}

#[test]
fn a_client_certificate_logs_in() {
    let s = Scenario::new().started(TABLE);
    let (anonymous, own) = (through(&s, &GATEWAY.mutual), GATEWAY.authority.issue("cdc"));
    is_refused(&s, &anonymous, &["schema.registry.url"]);
    let store = [
        ("schema.registry.ssl.keystore.location", &own.pkcs12_store()[..]),
        ("schema.registry.ssl.keystore.password", PASSWORD),
    ];
    registers(&s, &anonymous.with(&store));
}

#[test]
fn passwords_and_tokens_log_in() {
    let s = Scenario::new().started(TABLE);
    let issuer = TokenEndpoint::start(|| PASSWORD.into());
    let logins = |secret: &str| {
        [
            through(&s, &GATEWAY.basic.replace("//", &format!("//cdc:{secret}@"))),
            through(&s, &GATEWAY.basic).with(&[
                ("basic.auth.credentials.source", "USER_INFO"),
                ("basic.auth.user.info", &format!("cdc:{secret}")),
            ]),
            through(&s, &GATEWAY.bearer).with(&[("bearer.auth.token", secret)]),
            through(&s, &GATEWAY.bearer).with(&[
                ("bearer.auth.credentials.source", "OAUTHBEARER"),
                ("bearer.auth.issuer.endpoint.url", &issuer.url),
                ("bearer.auth.client.id", "cdc"),
                ("bearer.auth.client.secret", secret),
            ]),
        ]
    };
    logins(PASSWORD).iter().for_each(|connector| registers(&s, connector));
    logins(WRONG).iter().for_each(|connector| is_refused(&s, connector, &["401"]));
}

#[test]
fn the_next_url_is_tried_when_one_is_down() {
    let s = Scenario::new().started(TABLE);
    registers(&s, &through(&s, &format!("https://127.0.0.1:{}, {}", free_port(), GATEWAY.open)));
}

//! TLS and client certificates on the connection to MySQL.

use rowcast_tests::certificates::Certificate;
use rowcast_tests::relay::Listener;
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::mysql::GRANTS;

use super::{TABLE, WRONG, is_refused, publishes};
use crate::scenario::Scenario;

/// A scenario on a server with a certificate, and the authority that has signed it.
pub fn on_certified_server() -> (Scenario, Certificate) {
    let authority = Certificate::authority("MySQL's CA");
    let own = authority.issue("mysql");
    let s = Scenario::on_own_server(&[
        &format!("--ssl-ca={}", authority.pem_file()),
        &format!("--ssl-cert={}", own.pem_file()),
        &format!("--ssl-key={}", own.key_file()),
    ]);
    (s.started(TABLE), authority)
}

#[test]
fn each_mode_checks_what_it_says() {
    let (mut s, authority) = on_certified_server();
    s.own_account(GRANTS, "REQUIRE SSL");
    let (right, wrong) = (authority.pem_file(), Certificate::authority("Another CA"));
    let with = |mode, ca: &str, host| {
        let settings =
            [("database.ssl.mode", mode), ("database.ssl.ca", ca), ("database.hostname", host)];
        s.connector.with(&settings)
    };
    is_refused(&s, &with("disabled", "", "127.0.0.1"), &["database.ssl"]);
    is_refused(&s, &with("disabled", &right, "127.0.0.1"), &["database.ssl.ca", "disabled"]);
    publishes(&s, &with("required", "", "localhost"));
    // An authority is checked whatever the mode.
    for (mode, checks_host) in
        [("", false), ("required", false), ("verify_ca", false), ("verify_identity", true)]
    {
        publishes(&s, &with(mode, &right, "127.0.0.1"));
        is_refused(&s, &with(mode, &wrong.pem_file(), "127.0.0.1"), &["certificate"]);
        match checks_host {
            true => is_refused(&s, &with(mode, &right, "localhost"), &["certificate"]),
            false => publishes(&s, &with(mode, &right, "localhost")),
        }
        let impostor = with(mode, &right, "127.0.0.1").with(&[("database.password", WRONG)]);
        is_refused(&s, &impostor, &["database.password"]);
    }
}

#[test]
fn a_client_certificate_is_taken_from_pem_files_or_a_store() {
    let (mut s, authority) = on_certified_server();
    s.own_account(GRANTS, "REQUIRE SUBJECT '/CN=cdc'");
    let (own, strangers) =
        (authority.issue("cdc"), Certificate::authority("Another CA").issue("cdc"));
    let trusting = s.connector.with(&[
        ("database.ssl.mode", "verify_identity"),
        ("database.ssl.truststore", &authority.trust_store("PKCS12").unwrap()),
        ("database.ssl.truststore.password", PASSWORD),
    ]);
    let from_store = |store: String, password| {
        trusting.with(&[
            ("database.ssl.keystore", &store),
            ("database.ssl.keystore.password", password),
        ])
    };
    let files = [("database.ssl.cert", &own.pem_file()[..]), ("database.ssl.key", &own.key_file())];
    publishes(&s, &trusting.with(&files));
    publishes(&s, &from_store(own.pkcs12_store(), PASSWORD));
    publishes(&s, &from_store(own.pem_store(), PASSWORD));

    is_refused(&s, &trusting, &["database.ssl"]);
    is_refused(&s, &from_store(strangers.pkcs12_store(), PASSWORD), &["database.ssl"]);
    // The server's TLS alert is lost if the server closes the connection first.
    let hangs_up = Listener::start(("127.0.0.1", 0), drop);
    let unheard = trusting.with(&files).with(&[("database.port", &hangs_up.port().to_string())]);
    is_refused(&s, &unheard, &["does not trust", "database.ssl.keystore"]);
    is_refused(&s, &from_store(own.pkcs12_store(), WRONG), &["database.ssl.keystore.password"]);
}

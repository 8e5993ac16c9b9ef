//! TLS, key stores, passwords and tokens on the connection to Kafka.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rowcast_tests::certificates::Certificate;
use rowcast_tests::connector::Connector;
use rowcast_tests::install;
use rowcast_tests::issuer::{SigningKey, TokenEndpoint};
use rowcast_tests::relay::{Api, Interceptor, Listener};
use rowcast_tests::run::Running;
use rowcast_tests::secret::PASSWORD;

use super::{KAFKA, TABLE, WRONG, is_refused, jaas, on_secured_kafka, publishes, streams_a_row};
use crate::scenario::Scenario;

pub fn over_tls(s: &Scenario, protocol: &str, port: u16) -> Connector {
    s.connector.with(&[
        ("bootstrap.servers", &format!("127.0.0.1:{port}")),
        ("security.protocol", protocol),
        ("ssl.truststore.location", &KAFKA.authority.pem_file()),
    ])
}

#[test]
fn tls_checks_the_authority_and_the_host() {
    let s = on_secured_kafka().started(TABLE);
    let secured = over_tls(&s, "SSL", KAFKA.tls);
    publishes(&s, &secured);
    let inline =
        [("ssl.truststore.location", ""), ("ssl.truststore.certificates", &KAFKA.authority.pem())];
    publishes(&s, &secured.with(&inline));

    let stranger = Certificate::authority("Another CA");
    let mistrustful = secured.with(&[("ssl.truststore.location", &stranger.pem_file())]);
    is_refused(&s, &mistrustful, &["certificate", "ssl.truststore"]);
    let misnamed = secured.with(&[("bootstrap.servers", &format!("localhost:{}", KAFKA.tls))]);
    is_refused(&s, &misnamed, &["certificate", "host name"]);
    publishes(&s, &misnamed.with(&[("ssl.endpoint.identification.algorithm", "")]));
}

#[test]
fn nothing_falls_back_to_plain_text() {
    let s = on_secured_kafka().started(TABLE);
    is_refused(&s, &over_tls(&s, "SSL", KAFKA.admin.port), &["security.protocol"]);
    is_refused(&s, &over_tls(&s, "", KAFKA.admin.port), &["ssl.truststore.location", "PLAINTEXT"]);
    let login =
        [("sasl.mechanism", "PLAIN"), ("sasl.jaas.config", &jaas("Plain", "cdc", PASSWORD))];
    is_refused(&s, &over_tls(&s, "SASL_SSL", KAFKA.sasl).with(&login), &["security.protocol"]);
}

#[test]
fn mutual_tls_takes_each_kind_of_key_store() {
    let s = on_secured_kafka().started(TABLE);
    let (anonymous, own) = (over_tls(&s, "SSL", KAFKA.mutual_tls), KAFKA.authority.issue("cdc"));
    let from_store = |store: String, password| {
        anonymous.with(&[("ssl.keystore.location", &store), ("ssl.keystore.password", password)])
    };
    let inline = |password| {
        anonymous.with(&[
            ("producer.override.ssl.keystore.certificate.chain", &own.pem().replace('\n', " ")),
            ("producer.override.ssl.keystore.key", &own.encrypted_key()),
            ("producer.override.ssl.key.password", password),
        ])
    };
    publishes(&s, &from_store(own.pkcs12_store(), PASSWORD));
    publishes(&s, &from_store(own.pem_store(), PASSWORD));
    publishes(&s, &inline(PASSWORD));

    let strangers = Certificate::authority("Another CA").issue("cdc");
    is_refused(&s, &anonymous, &["ssl.keystore"]);
    is_refused(&s, &from_store(strangers.pkcs12_store(), PASSWORD), &["ssl.keystore"]);
    // The broker's TLS alert is lost if the broker closes the connection first.
    let hangs_up = Listener::start(("127.0.0.1", 0), drop);
    is_refused(&s, &over_tls(&s, "SSL", hangs_up.port()), &["ssl.keystore"]);
    is_refused(&s, &from_store(own.pkcs12_store(), WRONG), &["ssl.keystore.password"]);
    is_refused(&s, &inline(WRONG), &["ssl.key.password"]);
}

#[test]
fn a_jks_store_is_read_and_a_jceks_store_is_refused_with_a_command_that_converts_it() {
    let s = on_secured_kafka().started(TABLE);
    let own = KAFKA.authority.issue("cdc");
    let trusting = |store: &str| {
        let settings = [("ssl.truststore.location", store), ("ssl.truststore.password", PASSWORD)];
        over_tls(&s, "SSL", KAFKA.tls).with(&settings)
    };
    let mutual = trusting(&KAFKA.authority.trust_store("JKS").unwrap()).with(&[
        ("bootstrap.servers", &format!("127.0.0.1:{}", KAFKA.mutual_tls)),
        ("ssl.keystore.location", &own.key_store("JKS").unwrap()),
        ("ssl.keystore.password", PASSWORD),
    ]);
    publishes(&s, &mutual);
    // As in Java, a trust store needs no password.
    publishes(&s, &mutual.with(&[("ssl.truststore.password", "")]));
    for setting in ["ssl.truststore.password", "ssl.keystore.password", "ssl.key.password"] {
        is_refused(&s, &mutual.with(&[(setting, WRONG)]), &[setting]);
    }

    let store = KAFKA.authority.trust_store("JCEKS").unwrap();
    let refusal = trusting(&store).run().is_refused(&["JCEKS"]).stderr;
    let arguments = refusal.split_once("Fix: keytool").unwrap().1.lines().next().unwrap();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!(r#""$0" {arguments}"#)])
        .arg(install::keytool().unwrap().get_program());
    let mut keytool = shell.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    // keytool asks for the new password twice, and then for the old one.
    keytool.stdin.take().unwrap().write_all(format!("{PASSWORD}\n").repeat(3).as_bytes()).unwrap();
    assert!(keytool.wait().unwrap().success());
    publishes(&s, &trusting(&format!("{store}.p12")));
}

#[test]
fn passwords_log_in_by_plain_and_by_scram() {
    let s = on_secured_kafka().started(TABLE);
    let bare = over_tls(&s, "SASL_PLAINTEXT", KAFKA.sasl).with(&[("ssl.truststore.location", "")]);
    let secured = over_tls(&s, "SASL_SSL", KAFKA.sasl_tls);
    for (connector, mechanism, module) in [
        (&bare, "PLAIN", "Plain"),
        (&secured, "PLAIN", "Plain"),
        (&secured, "SCRAM-SHA-256", "Scram"),
        (&secured, "SCRAM-SHA-512", "Scram"),
    ] {
        let with = |password| {
            let login = jaas(module, "cdc", password);
            connector.with(&[("sasl.mechanism", mechanism), ("sasl.jaas.config", &login)])
        };
        publishes(&s, &with(PASSWORD));
        is_refused(&s, &with(WRONG), &["sasl.jaas.config"]);
    }
}

fn by_oauth(s: &Scenario, url: &str, options: &str) -> Connector {
    let class = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule";
    over_tls(s, "SASL_SSL", KAFKA.sasl_tls).with(&[
        ("sasl.mechanism", "OAUTHBEARER"),
        ("sasl.oauthbearer.token.endpoint.url", url),
        ("sasl.jaas.config", &format!("{class} required {options};")),
    ])
}

#[test]
fn tokens_log_in_and_are_renewed_before_they_expire() {
    let s = on_secured_kafka().started(TABLE);
    let issuer = TokenEndpoint::start(|| KAFKA.signing_key.token(9));
    let client = |secret| format!(r#"clientId="cdc" clientSecret="{secret}""#);
    let mut running = by_oauth(&s, &issuer.url, &client(PASSWORD)).stream();
    streams_a_row(&s, &mut running);
    running.until("the first token to have expired", |_| issuer.issued() >= 3);
    streams_a_row(&s, &mut running);
    running.stop_with("TERM").succeeds();

    is_refused(&s, &by_oauth(&s, &issuer.url, &client(WRONG)), &["token endpoint", "401"]);
    let file = s.connector.write("token", &SigningKey::generate().token(600));
    let from_file = by_oauth(&s, &format!("file://{}", file.display()), "");
    is_refused(&s, &from_file, &["sasl.jaas.config"]);
    fs::write(&file, KAFKA.signing_key.token(600) + "\n").unwrap();
    publishes(&s, &from_file);
}

/// Only AWS can verify the signature. A relay takes it out, and gives the broker a token of ours.
#[test]
fn msk_iam_sends_a_signed_url_as_its_token() {
    let s = on_secured_kafka().started(TABLE);
    let sent = Arc::new(Mutex::new(String::new()));
    let kept = sent.clone();
    let (advertised, behind) = KAFKA.relayed;
    let relay = Interceptor::default().relay(advertised, behind, move |request| {
        let start = request.windows(3).position(|part| part == b"n,,");
        let Some(start) = start.filter(|_| Api::SaslAuthenticate.is_of(&request)) else {
            return request;
        };
        let message = String::from_utf8_lossy(&request[start..]);
        *kept.lock().unwrap() = message.split([' ', '\x01']).nth(2).unwrap().into();
        let ours = format!("n,,\x01auth=Bearer {}\x01\x01", KAFKA.signing_key.token(600));
        [&request[..start - 4], &(ours.len() as u32).to_be_bytes(), ours.as_bytes()].concat()
    });
    let connector = s.connector.with(&[
        ("bootstrap.servers", &relay.address.to_string()),
        ("security.protocol", "SASL_PLAINTEXT"),
        ("sasl.mechanism", "AWS_MSK_IAM"),
        ("sasl.jaas.config", "software.amazon.msk.auth.iam.IAMLoginModule required;"),
    ]);
    s.new_session().run("INSERT INTO t VALUES ()");
    let mut command = connector.command("run", &connector.file(), &["--until-caught-up"]);
    command.env_clear().envs([
        ("AWS_REGION", "eu-west-1"),
        ("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE"),
        ("AWS_SECRET_ACCESS_KEY", PASSWORD),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    Running::spawn(&mut command).finish().succeeds();
    assert_eq!(s.ids("t"), [1]);
    let url = String::from_utf8(URL_SAFE_NO_PAD.decode(&*sent.lock().unwrap()).unwrap()).unwrap();
    for part in ["//kafka.eu-west-1.amazonaws.com/?", "Credential=AKIDEXAMPLE", "X-Amz-Signature="]
    {
        assert!(url.contains(part), "{url}");
    }
}

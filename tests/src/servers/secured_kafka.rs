//! One Apache Kafka node with ACLs, and a listener for each way of logging in.
//!
//! `cdc` may do anything, and `limited` only what an ACL allows. Every password is [`PASSWORD`].

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::broker::{Broker, Setup};
use super::{Kafka, Tuning, free_port};
use crate::certificates::Certificate;
use crate::issuer::SigningKey;
use crate::process::TempDir;
use crate::secret::PASSWORD;

const SECURITY: &str = "org.apache.kafka.common.security";

/// A running broker, with the port of each of its listeners.
pub struct SecuredKafka {
    /// In plain text, as a super user.
    pub admin: Arc<Kafka>,
    pub tls: u16,
    pub mutual_tls: u16,
    /// PLAIN, SCRAM and OAUTHBEARER, over TLS.
    pub sasl_tls: u16,
    /// PLAIN, in plain text.
    pub sasl: u16,
    /// OAUTHBEARER in plain text: the port that is advertised, and the one that is listened on.
    pub relayed: (u16, u16),
    pub authority: Certificate,
    pub signing_key: SigningKey,
    _keep_alive: (Broker, Certificate, TempDir),
}

/// An ACL that allows the user `limited` one operation. The words are those of `kafka-acls.sh`.
#[derive(Clone, Debug)]
pub struct Acl {
    pub resource: String,
    pub name: String,
    pub is_prefix: bool,
    pub operation: String,
}

impl SecuredKafka {
    pub fn start() -> Result<Self> {
        let (authority, signing_key) =
            (Certificate::authority("Kafka's CA"), SigningKey::generate());
        let (own, files) = (authority.issue("broker"), TempDir::new()?);
        fs::write(files.join("jwks"), signing_key.jwks())?;
        let jwks = format!("file:{}", files.join("jwks").display());
        let [controller, admin, tls, mutual_tls, sasl_tls, sasl, relay, relayed] =
            [(); 8].map(|()| free_port());
        let common = format!(
            "CONTROLLER://127.0.0.1:{controller},ADMIN://127.0.0.1:{admin},TLS://127.0.0.1:{tls},\
             MUTUAL://127.0.0.1:{mutual_tls},LOGIN://127.0.0.1:{sasl_tls},BARE://127.0.0.1:{sasl}"
        );
        let (truststore, keystore) = (authority.pem_file(), own.pkcs12_store());
        let mut properties = format!(
            "listeners={common},RELAYED://127.0.0.1:{relayed}
             advertised.listeners={common},RELAYED://127.0.0.1:{relay}
             listener.security.protocol.map=CONTROLLER:PLAINTEXT,ADMIN:PLAINTEXT,TLS:SSL,MUTUAL:SSL,\
               LOGIN:SASL_SSL,BARE:SASL_PLAINTEXT,RELAYED:SASL_PLAINTEXT
             inter.broker.listener.name=ADMIN
             controller.quorum.bootstrap.servers=127.0.0.1:{controller}
             num.network.threads=1
             authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
             super.users=User:ANONYMOUS;User:cdc;User:CN=cdc
             ssl.truststore.type=PEM
             ssl.truststore.location={truststore}
             ssl.keystore.type=PKCS12
             ssl.keystore.location={keystore}
             ssl.keystore.password={PASSWORD}
             listener.name.mutual.ssl.client.auth=required
             listener.name.login.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
             listener.name.bare.sasl.enabled.mechanisms=PLAIN
             listener.name.relayed.sasl.enabled.mechanisms=OAUTHBEARER
             listener.name.login.oauthbearer.connections.max.reauth.ms=600000
             sasl.oauthbearer.jwks.endpoint.url={jwks}
             sasl.oauthbearer.expected.audience=kafka
             sasl.oauthbearer.expected.issuer=tests
             sasl.oauthbearer.clock.skew.seconds=0\n"
        );
        let users = format!(r#"user_cdc="{PASSWORD}" user_limited="{PASSWORD}""#);
        for (mechanism, module, options) in [
            ("login.plain", "plain.Plain", &users[..]),
            ("bare.plain", "plain.Plain", &users),
            ("login.scram-sha-256", "scram.Scram", ""),
            ("login.scram-sha-512", "scram.Scram", ""),
            ("login.oauthbearer", "oauthbearer.OAuthBearer", ""),
            ("relayed.oauthbearer", "oauthbearer.OAuthBearer", ""),
        ] {
            let stem = format!("listener.name.{mechanism}.sasl");
            properties +=
                &format!("{stem}.jaas.config={SECURITY}.{module}LoginModule required {options};\n");
            if mechanism.ends_with("oauthbearer") {
                let handler = format!("{SECURITY}.{module}ValidatorCallbackHandler");
                properties += &format!("{stem}.server.callback.handler.class={handler}\n");
            }
        }
        let [short, long] =
            [256, 512].map(|bits| format!("SCRAM-SHA-{bits}=[name=cdc,password={PASSWORD}]"));
        let broker = Broker::launch(&Setup {
            tuning: Tuning::QuickStart,
            port: admin,
            properties,
            format_flags: &["--standalone", "--add-scram", &short, "--add-scram", &long],
            jvm_flags: &[&format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={jwks}")],
        })?;
        broker.await_listening()?;
        Ok(Self {
            admin: Kafka::ready_at(&[admin])?.into(),
            tls,
            mutual_tls,
            sasl_tls,
            sasl,
            relayed: (relay, relayed),
            authority,
            signing_key,
            _keep_alive: (broker, own, files),
        })
    }

    /// Sends version 1 of CreateAcls by hand, since the Rust client lacks it.
    pub fn allow(&self, acl: &Acl) -> Result<()> {
        const ALLOW: u8 = 3;
        let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
        let code = |word: &str, codes: &[(&str, u8)]| {
            codes.iter().find(|it| it.0 == word).map(|it| it.1).context(word.to_owned())
        };
        let resource = code(&acl.resource, &[("Topic", 2), ("Group", 3), ("TransactionalId", 5)])?;
        let operations = [("Read", 3), ("Write", 4), ("Create", 5), ("DescribeConfigs", 10)];
        // The API's key and version, a correlation id, no client id, and one ACL.
        let head = [0, 30, 0, 1, 0, 0, 0, 1, 0xff, 0xff, 0, 0, 0, 1, resource];
        let request = [
            &head[..],
            &text(&acl.name),
            &[if acl.is_prefix { 4 } else { 3 }],
            &text("User:limited"),
            &text("*"),
            &[code(&acl.operation, &operations)?, ALLOW],
        ]
        .concat();
        let mut socket = TcpStream::connect(("127.0.0.1", self.admin.port))?;
        socket.write_all(&[&(request.len() as u32).to_be_bytes(), &request[..]].concat())?;
        let mut reply = [0; 18];
        socket.read_exact(&mut reply)?;
        ensure!(reply[16..] == [0, 0], "the broker refuses {acl:?}");
        Ok(())
    }
}

//! The effects of the settings that secure connections.
//!
//! `$CERTS` is the directory of [`Certificates`](crate::tests::certificates::Certificates), and
//! `$MOCK` is the address of the mock registry.

use rowcast_sink::kafka::Sasl;
use rowcast_source::SslMode;

use super::table::Table;
use crate::Config;
use crate::tests::mock_registry::CLIENT_CERTIFICATE;

const KAFKA_TLS: &str = "security.protocol=SSL";
const PASSWORD_LOGIN: &str = "security.protocol=SASL_PLAINTEXT sasl.mechanism=PLAIN \
    sasl.jaas.config=M\trequired\tusername=a\tpassword=b;";

#[rustfmt::skip]
pub const TABLES: &[Table<Config>] = &[
    Table { context: &[], rows: &[
        ("database.ssl.mode=verify_identity", |c| c.mysql.ssl_mode == SslMode::VerifyIdentity),
        ("database.ssl.ca=$CERTS/cert.pem", verifies_mysql),
        ("database.ssl.truststore=$CERTS/cert.pem", verifies_mysql),
        ("database.ssl.keystore=$CERTS/pair.pem", has_mysql_identity),
        ("database.allowpublickeyretrieval=false", |c| !c.mysql.allows_public_key_retrieval),
        ("security.protocol=SSL", |c| c.kafka.security.uses_tls && c.kafka.security.sasl.is_none()),
    ] },
    Table { context: &["database.ssl.truststore=$CERTS/pair.p12"], rows: &[("database.ssl.truststore.password=pw", verifies_mysql)] },
    Table { context: &["database.ssl.keystore=$CERTS/pair.p12"], rows: &[("database.ssl.keystore.password=pw", has_mysql_identity)] },
    Table { context: &["database.ssl.key=$CERTS/key.pem"], rows: &[("database.ssl.cert=$CERTS/cert.pem", has_mysql_identity)] },
    Table { context: &["database.ssl.cert=$CERTS/cert.pem"], rows: &[("database.ssl.key=$CERTS/key.pem", has_mysql_identity)] },

    Table { context: &[KAFKA_TLS], rows: &[
        ("ssl.truststore.location=$CERTS/cert.pem", has_kafka_trust),
        ("ssl.truststore.certificates=${dir:$CERTS:cert.pem}", has_kafka_trust),
        ("ssl.keystore.location=$CERTS/pair.pem", has_kafka_identity),
        ("ssl.endpoint.identification.algorithm=", |c| c.kafka.security.skips_host_name),
    ] },
    Table { context: &[KAFKA_TLS, "ssl.truststore.location=$CERTS/pair.p12"], rows: &[("ssl.truststore.password=pw", has_kafka_trust)] },
    Table { context: &[KAFKA_TLS, "ssl.keystore.location=$CERTS/pair.p12"], rows: &[("ssl.keystore.password=pw", has_kafka_identity)] },
    Table { context: &[KAFKA_TLS, "ssl.keystore.location=$CERTS/encrypted.pem"], rows: &[
        ("ssl.key.password=pw", has_kafka_identity),
        ("ssl.keystore.password=pw", has_kafka_identity),
    ] },
    Table { context: &[KAFKA_TLS, "ssl.keystore.key=${dir:$CERTS:key.pem}"], rows: &[("ssl.keystore.certificate.chain=${dir:$CERTS:cert.pem}", has_kafka_identity)] },
    Table { context: &[KAFKA_TLS, "ssl.keystore.certificate.chain=${dir:$CERTS:cert.pem}"], rows: &[("ssl.keystore.key=${dir:$CERTS:key.pem}", has_kafka_identity)] },
    Table { context: &[PASSWORD_LOGIN], rows: &[
        ("sasl.mechanism=scram-sha-512", |c| matches!(&c.kafka.security.sasl, Some(Sasl::Password { mechanism, .. }) if mechanism == "SCRAM-SHA-512")),
        ("sasl.jaas.config=M\trequired\tusername=c\tpassword=d;", |c| matches!(&c.kafka.security.sasl, Some(Sasl::Password { user, password, .. }) if user == "c" && password == "d")),
    ] },
    // Only an MSK IAM login needs no token endpoint. The region is read from the broker's name.
    Table { context: &["security.protocol=SASL_SSL sasl.mechanism=OAUTHBEARER bootstrap.servers=b.kafka.eu-west-1.amazonaws.com.invalid:9098"], rows: &[
        ("sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler", has_bearer_login),
        ("sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler", has_bearer_login),
    ] },
];

const PLAIN: &str = "schema.registry.url=http://$MOCK";
const SECURE: &str = "schema.registry.url=https://$MOCK";
const TRUSTED: &str = "schema.registry.ssl.truststore.location=$CERTS/cert.pem";
const ISSUER: &str = "bearer.auth.issuer.endpoint.url=http://$MOCK/token bearer.auth.client.id=a bearer.auth.client.secret=b";
const KAFKA_ISSUER: &str = "security.protocol=SASL_PLAINTEXT sasl.mechanism=OAUTHBEARER \
    sasl.oauthbearer.token.endpoint.url=http://$MOCK/token sasl.jaas.config=M\trequired\tclientId=a\tclientSecret=b\tscope=c;";

/// Each check gets the text of the requests that the mock received. `YTpi` is `a:b` in base64,
/// `eDpi` is `x:b`, and `YTp4` is `a:x`.
#[rustfmt::skip]
pub const OF_REQUESTS: &[Table<String>] = &[
    Table { context: &[PLAIN], rows: &[
        ("schema.registry.url=http://a:b@$MOCK/base", |sent| sent.starts_with("GET /base/config") && sent.contains("Basic YTpi")),
        ("basic.auth.user.info=a:b", |sent| sent.contains("Basic YTpi")),
        ("bearer.auth.token=fixed", |sent| sent.contains("Bearer fixed")),
    ] },
    Table { context: &[PLAIN, "basic.auth.username=a basic.auth.password=b"], rows: &[
        ("basic.auth.username=x", |sent| sent.contains("Basic eDpi")),
        ("basic.auth.password=x", |sent| sent.contains("Basic YTp4")),
    ] },
    Table { context: &[PLAIN, PASSWORD_LOGIN], rows: &[
        ("basic.auth.credentials.source=SASL_INHERIT", |sent| sent.contains("Basic YTpi")),
    ] },
    Table { context: &[PLAIN, ISSUER], rows: &[
        ("bearer.auth.issuer.endpoint.url=http://$MOCK/other", |sent| sent.starts_with("POST /other") && sent.contains("Bearer issued")),
        ("bearer.auth.client.id=x", |sent| sent.contains("Basic eDpi")),
        ("bearer.auth.client.secret=x", |sent| sent.contains("Basic YTp4")),
        ("bearer.auth.scope=x", |sent| sent.contains("scope=x")),
        ("bearer.auth.logical.cluster=x", |sent| sent.contains("target-sr-cluster: x")),
        ("bearer.auth.identity.pool.id=x", |sent| sent.contains("confluent-identity-pool-id: x")),
    ] },
    Table { context: &[PLAIN, KAFKA_ISSUER], rows: &[
        ("bearer.auth.credentials.source=SASL_OAUTHBEARER_INHERIT", |sent| sent.contains("Bearer issued")),
    ] },
    // The registry shares Kafka's tokens, so its request makes Kafka's login fetch one.
    Table { context: &[PLAIN, KAFKA_ISSUER, "bearer.auth.credentials.source=SASL_OAUTHBEARER_INHERIT"], rows: &[
        ("sasl.oauthbearer.token.endpoint.url=http://$MOCK/other", |sent| sent.starts_with("POST /other")),
        ("sasl.oauthbearer.client.credentials.client.id=x", |sent| sent.contains("Basic eDpi")),
        ("sasl.oauthbearer.client.credentials.client.secret=x", |sent| sent.contains("Basic YTp4")),
        ("sasl.oauthbearer.scope=x", |sent| sent.contains("scope=x")),
    ] },

    Table { context: &[SECURE], rows: &[
        ("schema.registry.ssl.truststore.location=$CERTS/cert.pem", |sent| !sent.is_empty()),
        ("schema.registry.ssl.truststore.certificates=${dir:$CERTS:cert.pem}", |sent| !sent.is_empty()),
    ] },
    Table { context: &[SECURE, "schema.registry.ssl.truststore.location=$CERTS/pair.p12"], rows: &[
        ("schema.registry.ssl.truststore.password=pw", |sent| !sent.is_empty()),
    ] },
    Table { context: &[SECURE, TRUSTED], rows: &[
        ("schema.registry.ssl.keystore.location=$CERTS/pair.pem", |sent| sent.contains(CLIENT_CERTIFICATE)),
    ] },
    Table { context: &[SECURE, TRUSTED, "schema.registry.ssl.keystore.location=$CERTS/pair.p12"], rows: &[
        ("schema.registry.ssl.keystore.password=pw", |sent| sent.contains(CLIENT_CERTIFICATE)),
    ] },
    Table { context: &[SECURE, TRUSTED, "schema.registry.ssl.keystore.location=$CERTS/encrypted.pem"], rows: &[
        ("schema.registry.ssl.key.password=pw", |sent| sent.contains(CLIENT_CERTIFICATE)),
    ] },
    Table { context: &[SECURE, TRUSTED, "schema.registry.ssl.keystore.key=${dir:$CERTS:key.pem}"], rows: &[
        ("schema.registry.ssl.keystore.certificate.chain=${dir:$CERTS:cert.pem}", |sent| sent.contains(CLIENT_CERTIFICATE)),
    ] },
    Table { context: &[SECURE, TRUSTED, "schema.registry.ssl.keystore.certificate.chain=${dir:$CERTS:cert.pem}"], rows: &[
        ("schema.registry.ssl.keystore.key=${dir:$CERTS:key.pem}", |sent| sent.contains(CLIENT_CERTIFICATE)),
    ] },
];

fn verifies_mysql(config: &Config) -> bool {
    config.mysql.tls.get().trusted.is_some() && config.mysql.ssl_mode == SslMode::VerifyCa
}

fn has_mysql_identity(config: &Config) -> bool {
    config.mysql.tls.get().identity.is_some() && config.mysql.ssl_mode == SslMode::Required
}

fn has_kafka_trust(config: &Config) -> bool {
    config.kafka.security.tls.get().trusted.is_some()
}

fn has_kafka_identity(config: &Config) -> bool {
    config.kafka.security.tls.get().identity.is_some()
}

fn has_bearer_login(config: &Config) -> bool {
    matches!(config.kafka.security.sasl, Some(Sasl::Bearer(_)))
}

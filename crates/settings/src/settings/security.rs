//! The settings that secure the connections to Kafka and the registry, and the login to MySQL.

use super::*;

settings! {
    SECURITY:
    /// Whether, on a connection with no TLS, MySQL may be asked for a public key to encrypt the
    /// password with. It is also read after `driver.`.
    PUBLIC_KEY_RETRIEVAL = "database.allowpublickeyretrieval", BOOLEAN, Some("true");

    /// How Kafka is reached. See [Security](security.md).
    SECURITY_PROTOCOL = "security.protocol",
        Kind::Choice(&["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]), Some("PLAINTEXT");
    /// A PEM or PKCS#12 file of certificates to trust for Kafka, in place of the system's.
    KAFKA_TRUSTSTORE = "ssl.truststore.location", Kind::Text, Some("");
    /// Its password.
    KAFKA_TRUSTSTORE_PASSWORD = "ssl.truststore.password", Kind::Text, Some("");
    /// Has no effect: the file's bytes tell.
    KAFKA_TRUSTSTORE_TYPE = "ssl.truststore.type", STORE_TYPE, Some("");
    /// Those certificates as PEM text, in place of a file.
    KAFKA_CERTIFICATES = "ssl.truststore.certificates", Kind::Text, Some("");
    /// A PEM or PKCS#12 file with the client's certificate and key.
    KAFKA_KEYSTORE = "ssl.keystore.location", Kind::Text, Some("");
    /// Its password.
    KAFKA_KEYSTORE_PASSWORD = "ssl.keystore.password", Kind::Text, Some("");
    /// Has no effect: the file's bytes tell.
    KAFKA_KEYSTORE_TYPE = "ssl.keystore.type", STORE_TYPE, Some("");
    /// The client's certificates as PEM text, in place of a file.
    KAFKA_CHAIN = "ssl.keystore.certificate.chain", Kind::Text, Some("");
    /// Its key as PEM text.
    KAFKA_KEY = "ssl.keystore.key", Kind::Text, Some("");
    /// The password of an encrypted PEM key.
    KAFKA_KEY_PASSWORD = "ssl.key.password", Kind::Text, Some("");
    /// Whether a broker's certificate must name its host. As in Java, an empty value is `none`.
    HOST_NAME_CHECK = "ssl.endpoint.identification.algorithm", Kind::Choice(&["https", "none"]), Some("https");
    /// Required with SASL.
    SASL_MECHANISM = "sasl.mechanism",
        Kind::Choice(&["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]), Some("");
    /// The login, as `CLASS required name="value" ...;`.
    JAAS = "sasl.jaas.config", Kind::Text, Some("");
    /// Where OAUTHBEARER's tokens come from: `https:`, `http:` or `file:`.
    TOKEN_URL = "sasl.oauthbearer.token.endpoint.url", Kind::Text, Some("");
    /// In place of the login's `clientId`.
    CLIENT_ID = "sasl.oauthbearer.client.credentials.client.id", Kind::Text, Some("");
    /// In place of its `clientSecret`.
    CLIENT_SECRET = "sasl.oauthbearer.client.credentials.client.secret", Kind::Text, Some("");
    /// In place of its `scope`.
    TOKEN_SCOPE = "sasl.oauthbearer.scope", Kind::Text, Some("");
    /// Amazon's class selects MSK IAM. Kafka's own have no effect.
    LOGIN_HANDLER = "sasl.login.callback.handler.class", Kind::Choice(&[
        "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
        "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler",
        "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler",
    ]), Some("");
    /// Either selects MSK IAM.
    CLIENT_HANDLER = "sasl.client.callback.handler.class", Kind::Choice(&[
        "software.amazon.msk.auth.iam.IAMClientCallbackHandler",
        "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler",
    ]), Some("");

    /// A PEM or PKCS#12 file of certificates to trust for the registry, in place of the system's.
    REGISTRY_TRUSTSTORE = "schema.registry.ssl.truststore.location", Kind::Text, Some("");
    /// Its password.
    REGISTRY_TRUSTSTORE_PASSWORD = "schema.registry.ssl.truststore.password", Kind::Text, Some("");
    /// Has no effect: the file's bytes tell.
    REGISTRY_TRUSTSTORE_TYPE = "schema.registry.ssl.truststore.type", STORE_TYPE, Some("");
    /// Those certificates as PEM text, in place of a file.
    REGISTRY_CERTIFICATES = "schema.registry.ssl.truststore.certificates", Kind::Text, Some("");
    /// A PEM or PKCS#12 file with the client's certificate and key.
    REGISTRY_KEYSTORE = "schema.registry.ssl.keystore.location", Kind::Text, Some("");
    /// Its password.
    REGISTRY_KEYSTORE_PASSWORD = "schema.registry.ssl.keystore.password", Kind::Text, Some("");
    /// Has no effect: the file's bytes tell.
    REGISTRY_KEYSTORE_TYPE = "schema.registry.ssl.keystore.type", STORE_TYPE, Some("");
    /// The client's certificates as PEM text, in place of a file.
    REGISTRY_CHAIN = "schema.registry.ssl.keystore.certificate.chain", Kind::Text, Some("");
    /// Its key as PEM text.
    REGISTRY_KEY = "schema.registry.ssl.keystore.key", Kind::Text, Some("");
    /// The password of an encrypted PEM key.
    REGISTRY_KEY_PASSWORD = "schema.registry.ssl.key.password", Kind::Text, Some("");
    /// The registry's certificate must always name its host.
    REGISTRY_HOST_NAME_CHECK = "schema.registry.ssl.endpoint.identification.algorithm",
        Kind::Choice(&["https"]), Some("https");
    /// Where the registry's user and password come from: its URL, the next setting, or Kafka's login.
    BASIC_SOURCE = "basic.auth.credentials.source", Kind::Choice(&["URL", "USER_INFO", "SASL_INHERIT"]), Some("");
    /// As `user:password`.
    USER_INFO = "basic.auth.user.info", Kind::Text, Some("");
    /// Where the registry's token comes from: the next setting, an issuer, or Kafka's login.
    BEARER_SOURCE = "bearer.auth.credentials.source",
        Kind::Choice(&["STATIC_TOKEN", "OAUTHBEARER", "SASL_OAUTHBEARER_INHERIT"]), Some("");
    /// A fixed token.
    BEARER_TOKEN = "bearer.auth.token", Kind::Text, Some("");
    /// An OAuth token endpoint. It is reached with the registry's stores.
    ISSUER_URL = "bearer.auth.issuer.endpoint.url", Kind::Text, Some("");
    /// The client's id there.
    BEARER_CLIENT_ID = "bearer.auth.client.id", Kind::Text, Some("");
    /// Its secret.
    BEARER_CLIENT_SECRET = "bearer.auth.client.secret", Kind::Text, Some("");
    /// The scope to ask for.
    BEARER_SCOPE = "bearer.auth.scope", Kind::Text, Some("");
    /// For Confluent Cloud.
    LOGICAL_CLUSTER = "bearer.auth.logical.cluster", Kind::Text, Some("");
    /// For Confluent Cloud.
    IDENTITY_POOL = "bearer.auth.identity.pool.id", Kind::Text, Some("");
}

/// The settings that give one connection its certificates.
pub struct StoreSettings {
    pub truststore: &'static Setting,
    pub truststore_password: &'static Setting,
    pub certificates: &'static Setting,
    pub keystore: &'static Setting,
    pub keystore_password: &'static Setting,
    pub chain: &'static Setting,
    pub key: &'static Setting,
    pub key_password: &'static Setting,
}

impl StoreSettings {
    /// Those that hold certificates or keys.
    pub fn contents(&self) -> [&'static Setting; 5] {
        [self.truststore, self.certificates, self.keystore, self.chain, self.key]
    }
}

pub const KAFKA_STORES: StoreSettings = StoreSettings {
    truststore: KAFKA_TRUSTSTORE,
    truststore_password: KAFKA_TRUSTSTORE_PASSWORD,
    certificates: KAFKA_CERTIFICATES,
    keystore: KAFKA_KEYSTORE,
    keystore_password: KAFKA_KEYSTORE_PASSWORD,
    chain: KAFKA_CHAIN,
    key: KAFKA_KEY,
    key_password: KAFKA_KEY_PASSWORD,
};

pub const REGISTRY_STORES: StoreSettings = StoreSettings {
    truststore: REGISTRY_TRUSTSTORE,
    truststore_password: REGISTRY_TRUSTSTORE_PASSWORD,
    certificates: REGISTRY_CERTIFICATES,
    keystore: REGISTRY_KEYSTORE,
    keystore_password: REGISTRY_KEYSTORE_PASSWORD,
    chain: REGISTRY_CHAIN,
    key: REGISTRY_KEY,
    key_password: REGISTRY_KEY_PASSWORD,
};

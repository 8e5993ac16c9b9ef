//! The settings that secure the connections to Kafka and the registry, and the login to MySQL.

use super::setting::*;

pub const GROUPS: &[&[&Setting]] = &[MYSQL_LOGIN, KAFKA_SECURITY, REGISTRY_SECURITY];

settings! {
    MYSQL_LOGIN:
    /// Whether, on a MySQL connection without TLS, rowcast may ask the server for a public key to encrypt the
    /// password with. Anyone who poses as the server can send such a key. `driver.allowPublicKeyRetrieval` is
    /// the same setting.
    PUBLIC_KEY_RETRIEVAL = "database.allowpublickeyretrieval", BOOLEAN, Some("true");
}

settings! {
    KAFKA_SECURITY:
    /// Whether connections to Kafka use TLS, a SASL login, or both. See [Security](../guides/security.md).
    SECURITY_PROTOCOL = "security.protocol",
        Kind::Choice(&["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]), Some("PLAINTEXT");
    /// A PEM, PKCS#12 or JKS file of the CA certificates to trust for Kafka, instead of the system's.
    KAFKA_TRUSTSTORE = "ssl.truststore.location", Kind::Text, Some("");
    /// The password of `ssl.truststore.location`.
    KAFKA_TRUSTSTORE_PASSWORD = "ssl.truststore.password", Kind::Text, Some("");
    /// Accepted and ignored. The format of `ssl.truststore.location` is detected from the file.
    KAFKA_TRUSTSTORE_TYPE = "ssl.truststore.type", STORE_TYPE, Some("");
    /// The CA certificates to trust for Kafka, as PEM text. It is an alternative to `ssl.truststore.location`.
    KAFKA_CERTIFICATES = "ssl.truststore.certificates", Kind::Text, Some("");
    /// A PEM, PKCS#12 or JKS file with the client certificate and private key that rowcast presents to Kafka.
    KAFKA_KEYSTORE = "ssl.keystore.location", Kind::Text, Some("");
    /// The password of `ssl.keystore.location`.
    KAFKA_KEYSTORE_PASSWORD = "ssl.keystore.password", Kind::Text, Some("");
    /// Accepted and ignored. The format of `ssl.keystore.location` is detected from the file.
    KAFKA_KEYSTORE_TYPE = "ssl.keystore.type", STORE_TYPE, Some("");
    /// The client certificate chain that rowcast presents to Kafka, as PEM text. With `ssl.keystore.key`, it is
    /// an alternative to `ssl.keystore.location`.
    KAFKA_CHAIN = "ssl.keystore.certificate.chain", Kind::Text, Some("");
    /// The private key of `ssl.keystore.certificate.chain`, as PEM text.
    KAFKA_KEY = "ssl.keystore.key", Kind::Text, Some("");
    /// The password of the client's private key for Kafka, if that key is encrypted PEM. If unset,
    /// `ssl.keystore.password` is used.
    KAFKA_KEY_PASSWORD = "ssl.key.password", Kind::Text, Some("");
    /// Whether a Kafka broker's certificate must name the broker's host (`https`) or not (`none`). As in Java's
    /// client, an empty value means `none`.
    HOST_NAME_CHECK = "ssl.endpoint.identification.algorithm", Kind::Choice(&["https", "none"]), Some("https");
    /// The SASL mechanism of the login to Kafka. Required if `security.protocol` is `SASL_PLAINTEXT` or `SASL_SSL`.
    SASL_MECHANISM = "sasl.mechanism",
        Kind::Choice(&["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]), Some("");
    /// The credentials of the SASL login to Kafka, in Java's form: `CLASS required name="value" ...;`. PLAIN
    /// and SCRAM need the options `username` and `password`.
    JAAS = "sasl.jaas.config", Kind::Text, Some("");
    /// Where the OAUTHBEARER login to Kafka gets its tokens: the `https:` or `http:` URL of an OAuth token
    /// endpoint, or the `file:` URL of a file in which another program keeps a token.
    TOKEN_URL = "sasl.oauthbearer.token.endpoint.url", Kind::Text, Some("");
    /// The OAuth client id for Kafka's token endpoint. It overrides `clientId` in `sasl.jaas.config`.
    CLIENT_ID = "sasl.oauthbearer.client.credentials.client.id", Kind::Text, Some("");
    /// The OAuth client secret for Kafka's token endpoint. It overrides `clientSecret` in `sasl.jaas.config`.
    CLIENT_SECRET = "sasl.oauthbearer.client.credentials.client.secret", Kind::Text, Some("");
    /// The OAuth scope to request from Kafka's token endpoint. It overrides `scope` in `sasl.jaas.config`.
    TOKEN_SCOPE = "sasl.oauthbearer.scope", Kind::Text, Some("");
    /// With `sasl.mechanism=OAUTHBEARER`, Amazon's class selects an MSK IAM login. Kafka's own classes are
    /// accepted and ignored.
    LOGIN_HANDLER = "sasl.login.callback.handler.class", Kind::Choice(&[
        "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
        "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler",
        "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler",
    ]), Some("");
    /// With `sasl.mechanism=OAUTHBEARER`, either of Amazon's classes selects an MSK IAM login.
    /// `sasl.mechanism=AWS_MSK_IAM` needs no class.
    CLIENT_HANDLER = "sasl.client.callback.handler.class", Kind::Choice(&[
        "software.amazon.msk.auth.iam.IAMClientCallbackHandler",
        "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler",
    ]), Some("");
}

settings! {
    REGISTRY_SECURITY:
    /// A PEM, PKCS#12 or JKS file of the CA certificates to trust for the schema registry, instead of the system's.
    REGISTRY_TRUSTSTORE = "schema.registry.ssl.truststore.location", Kind::Text, Some("");
    /// The password of `schema.registry.ssl.truststore.location`.
    REGISTRY_TRUSTSTORE_PASSWORD = "schema.registry.ssl.truststore.password", Kind::Text, Some("");
    /// Accepted and ignored. The format of `schema.registry.ssl.truststore.location` is detected from the file.
    REGISTRY_TRUSTSTORE_TYPE = "schema.registry.ssl.truststore.type", STORE_TYPE, Some("");
    /// The CA certificates to trust for the schema registry, as PEM text. It is an alternative to
    /// `schema.registry.ssl.truststore.location`.
    REGISTRY_CERTIFICATES = "schema.registry.ssl.truststore.certificates", Kind::Text, Some("");
    /// A PEM, PKCS#12 or JKS file with the client certificate and private key that rowcast presents to the schema
    /// registry.
    REGISTRY_KEYSTORE = "schema.registry.ssl.keystore.location", Kind::Text, Some("");
    /// The password of `schema.registry.ssl.keystore.location`.
    REGISTRY_KEYSTORE_PASSWORD = "schema.registry.ssl.keystore.password", Kind::Text, Some("");
    /// Accepted and ignored. The format of `schema.registry.ssl.keystore.location` is detected from the file.
    REGISTRY_KEYSTORE_TYPE = "schema.registry.ssl.keystore.type", STORE_TYPE, Some("");
    /// The client certificate chain that rowcast presents to the schema registry, as PEM text. With
    /// `schema.registry.ssl.keystore.key`, it is an alternative to `schema.registry.ssl.keystore.location`.
    REGISTRY_CHAIN = "schema.registry.ssl.keystore.certificate.chain", Kind::Text, Some("");
    /// The private key of `schema.registry.ssl.keystore.certificate.chain`, as PEM text.
    REGISTRY_KEY = "schema.registry.ssl.keystore.key", Kind::Text, Some("");
    /// The password of the client's private key for the schema registry, if that key is encrypted PEM. If
    /// unset, `schema.registry.ssl.keystore.password` is used.
    REGISTRY_KEY_PASSWORD = "schema.registry.ssl.key.password", Kind::Text, Some("");
    /// The schema registry's certificate must always name the registry's host, so only `https` is accepted.
    REGISTRY_HOST_NAME_CHECK = "schema.registry.ssl.endpoint.identification.algorithm",
        Kind::Choice(&["https"]), Some("https");
    /// Where the user and password for the schema registry come from: `schema.registry.url` (`URL`),
    /// `basic.auth.user.info` (`USER_INFO`), or `sasl.jaas.config` (`SASL_INHERIT`). If this is unset or `URL`,
    /// and `basic.auth.user.info` is set, that login is used.
    BASIC_SOURCE = "basic.auth.credentials.source", Kind::Choice(&["URL", "USER_INFO", "SASL_INHERIT"]), Some("");
    /// The login for the schema registry's basic authentication, as `user:password`.
    USER_INFO = "basic.auth.user.info", Kind::Text, Some("");
    /// The user of that login alone, which Apicurio's converter calls `apicurio.auth.username`.
    BASIC_USER = "basic.auth.username", Kind::Text, Some("");
    /// The password of `basic.auth.username`.
    BASIC_PASSWORD = "basic.auth.password", Kind::Text, Some("");
    /// Where the bearer token for the schema registry comes from: `bearer.auth.token` (`STATIC_TOKEN`),
    /// `bearer.auth.issuer.endpoint.url` (`OAUTHBEARER`), or Kafka's OAUTHBEARER login
    /// (`SASL_OAUTHBEARER_INHERIT`). If unset, the token or the issuer is used if it is set.
    BEARER_SOURCE = "bearer.auth.credentials.source",
        Kind::Choice(&["STATIC_TOKEN", "OAUTHBEARER", "SASL_OAUTHBEARER_INHERIT"]), Some("");
    /// A fixed bearer token for the schema registry.
    BEARER_TOKEN = "bearer.auth.token", Kind::Text, Some("");
    /// The URL of the OAuth token endpoint that issues tokens for the schema registry. It is reached with the
    /// certificates of `schema.registry.ssl.*`.
    ISSUER_URL = "bearer.auth.issuer.endpoint.url", Kind::Text, Some("");
    /// The OAuth client id for `bearer.auth.issuer.endpoint.url`.
    BEARER_CLIENT_ID = "bearer.auth.client.id", Kind::Text, Some("");
    /// The OAuth client secret for `bearer.auth.issuer.endpoint.url`.
    BEARER_CLIENT_SECRET = "bearer.auth.client.secret", Kind::Text, Some("");
    /// The OAuth scope to request from `bearer.auth.issuer.endpoint.url`.
    BEARER_SCOPE = "bearer.auth.scope", Kind::Text, Some("");
    /// The id of a Confluent Cloud schema registry. It is sent with each bearer token, in the header
    /// `target-sr-cluster`.
    LOGICAL_CLUSTER = "bearer.auth.logical.cluster", Kind::Text, Some("");
    /// The id of a Confluent Cloud identity pool. It is sent to the schema registry with each bearer token, in
    /// the header `confluent-identity-pool-id`.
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
    /// The settings that hold certificates or keys, as opposed to passwords.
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

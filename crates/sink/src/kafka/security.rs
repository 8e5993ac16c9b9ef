//! The TLS and SASL settings of Kafka's clients.

use std::sync::Arc;

use super::bearer::Bearer;
use crate::auth::Tls;

/// How a client secures its connections and logs in. The default is plain text with no login.
#[derive(Clone, Default)]
pub struct Security {
    pub tls: Option<Tls>,
    /// Whether a broker's certificate is accepted whatever host it names.
    pub skips_host_name: bool,
    pub sasl: Option<Sasl>,
}

/// A SASL login.
#[derive(Clone)]
pub enum Sasl {
    /// PLAIN or SCRAM.
    Password { mechanism: String, user: String, password: String },
    /// OAUTHBEARER, which MSK's IAM login uses too.
    Bearer(Arc<Bearer>),
}

impl Security {
    /// The same as settings of librdkafka.
    pub(super) fn settings(&self) -> Vec<(&str, &str)> {
        let protocol = match (&self.sasl, &self.tls) {
            (None, None) => "plaintext",
            (None, Some(_)) => "ssl",
            (Some(_), None) => "sasl_plaintext",
            (Some(_), Some(_)) => "sasl_ssl",
        };
        let mut settings = vec![("security.protocol", protocol)];
        if let Some(Tls { trusted, identity }) = &self.tls {
            let check = if self.skips_host_name { "none" } else { "https" };
            settings.push(("ssl.endpoint.identification.algorithm", check));
            settings.extend(trusted.as_deref().map(|pem| ("ssl.ca.pem", pem)));
            if let Some(identity) = identity {
                settings.push(("ssl.certificate.pem", &identity.chain));
                settings.push(("ssl.key.pem", &identity.key));
            }
        }
        match &self.sasl {
            Some(Sasl::Password { mechanism, user, password }) => settings.extend([
                ("sasl.mechanism", mechanism.as_str()),
                ("sasl.username", user),
                ("sasl.password", password),
            ]),
            Some(Sasl::Bearer(_)) => settings.push(("sasl.mechanism", "OAUTHBEARER")),
            None => {}
        }
        settings
    }
}

//! The TLS and SASL settings of Kafka's clients.

use std::env;
use std::sync::Arc;

use rowcast_engine::settings::{Reloading, Tls};

use super::bearer::Bearer;

/// How a client secures its connections and logs in. The default is plain text with no login.
#[derive(Clone, Default)]
pub struct Security {
    pub uses_tls: bool,
    /// A client of librdkafka keeps the certificates that it was made with. So a client that lasts is
    /// made again when these are replaced.
    pub tls: Reloading<Tls>,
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
    /// The same as settings of librdkafka, with these certificates.
    pub(super) fn settings<'a>(
        &'a self,
        Tls { trusted, identity }: &'a Tls,
    ) -> Vec<(&'a str, &'a str)> {
        let protocol = match (&self.sasl, self.uses_tls) {
            (None, false) => "plaintext",
            (None, true) => "ssl",
            (Some(_), false) => "sasl_plaintext",
            (Some(_), true) => "sasl_ssl",
        };
        let mut settings = vec![("security.protocol", protocol)];
        if self.uses_tls {
            let check = if self.skips_host_name { "none" } else { "https" };
            settings.push(("ssl.endpoint.identification.algorithm", check));
            settings.extend(trusted.as_deref().map(|pem| ("ssl.ca.pem", pem)));
            // An OpenSSL that is linked in does not know where this system keeps its certificates.
            let is_located =
                ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().any(|it| env::var_os(it).is_some());
            if cfg!(feature = "portable") && trusted.is_none() && !is_located {
                settings.push(("ssl.ca.location", "probe"));
            }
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

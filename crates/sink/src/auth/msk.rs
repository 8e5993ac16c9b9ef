//! Amazon MSK's IAM authentication: the OAUTHBEARER token is a URL that Signature Version 4 has signed.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use openssl::sha::sha256;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqsign_aws_v4::{Credential, EMPTY_STRING_SHA256};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::time::Timestamp;

use super::aws;
use super::token::Token;
use crate::error::SinkError;

/// Signature Version 4 fixes exactly which characters are escaped. The `url` crate escapes others.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const LIFETIME: Duration = Duration::from_secs(900);

/// The options of a login to MSK.
pub struct Msk {
    pub region: String,
    /// A profile of AWS's configuration files.
    pub profile: Option<String>,
    /// The ARN of a role to assume.
    pub role: Option<String>,
    /// The name of the session in which the role is assumed.
    pub session_name: String,
}

impl Msk {
    pub(super) fn token(&self) -> Result<Token, SinkError> {
        let role =
            self.role.as_deref().map(|arn| aws::Role { arn, session_name: &self.session_name });
        let credential = aws::credentials(&self.region, self.profile.as_deref(), role)?;
        let now = Timestamp::now();
        let url = signed_url(&credential, &self.region, now)
            .map_err(|error| SinkError::Refused(format!("MSK IAM: cannot sign: {error}")))?;
        let expires =
            credential.expires_in.into_iter().fold(now.saturating_add(LIFETIME), Ord::min);
        let agent = concat!("&User-Agent=rowcast%2F", env!("CARGO_PKG_VERSION"));
        Ok(Token { text: URL_SAFE_NO_PAD.encode(url + agent), expires: expires.as_system_time() })
    }
}

fn signed_url(
    credential: &Credential,
    region: &str,
    now: Timestamp,
) -> reqsign_core::Result<String> {
    let (host, time) = (format!("kafka.{region}.amazonaws.com"), now.format_iso8601());
    let scope = [&now.format_date(), region, "kafka-cluster", "aws4_request"];
    // In the order of their names, which is the order that is signed.
    let parameters = [
        ("Action", Some("kafka-cluster:Connect".to_owned())),
        ("X-Amz-Algorithm", Some(ALGORITHM.into())),
        ("X-Amz-Credential", Some(format!("{}/{}", credential.access_key_id, scope.join("/")))),
        ("X-Amz-Date", Some(time.clone())),
        ("X-Amz-Expires", Some(LIFETIME.as_secs().to_string())),
        ("X-Amz-Security-Token", credential.session_token.clone()),
        ("X-Amz-SignedHeaders", Some("host".into())),
    ];
    let escaped = parameters.iter().filter_map(|(name, value)| {
        Some(format!("{name}={}", utf8_percent_encode(value.as_ref()?, RESERVED)))
    });
    let query = escaped.collect::<Vec<_>>().join("&");
    let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{EMPTY_STRING_SHA256}");
    let digest = hex::encode(sha256(request.as_bytes()));
    let signed = format!("{ALGORITHM}\n{time}\n{}\n{digest}", scope.join("/"));
    let mut key = format!("AWS4{}", credential.secret_access_key).into_bytes();
    for message in scope.into_iter().chain([signed.as_str()]) {
        key = aws::OpenSsl.hmac_sha256(&key, message.as_bytes())?.into();
    }
    Ok(format!("https://{host}/?{query}&X-Amz-Signature={}", hex::encode(key)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The signatures are those of aws-msk-iam-sasl-signer-python for the same inputs.
    #[test]
    fn urls_are_signed_as_amazons_own_signer_signs_them() {
        for (session_token, signature) in [
            (None, "fb745bda661dbe5ba625991b8f2167284769ba61d3f3285cc7633315e5d2556e"),
            (
                Some("to/ken+=".to_owned()),
                "2d7f4b56cd17207b8fe254ba9ef3f98c2165c41ef776f3ac5a99f2441fce57c6",
            ),
        ] {
            let credential = Credential {
                access_key_id: "AKIDEXAMPLE".into(),
                secret_access_key: "example/secret".into(),
                session_token,
                expires_in: None,
            };
            let now = Timestamp::from_second(1_700_000_000).unwrap();
            let url = signed_url(&credential, "eu-west-1", now).unwrap();
            assert!(url.starts_with("https://kafka.eu-west-1.amazonaws.com/?Action="), "{url}");
            assert!(url.ends_with(&format!("&X-Amz-Signature={signature}")), "{url}");
        }
    }
}

//! Finds AWS credentials where AWS's own tools would, through reqsign.
//!
//! reqsign has no I/O or cryptography of its own, so this file gives it files, HTTP and OpenSSL.

use std::time::Duration;

use bytes::Bytes;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sha;
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, Credential, DefaultCredentialProvider, RequestSigner,
};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, Error, FileRead, HttpSend, OsEnv, ProvideCredential, Result, Signer};
use ureq::Agent;
use ureq::http::{Request, Response};

use super::tls::default_agent;
use crate::error::SinkError;

/// A role to assume with the credentials that were found.
pub(super) struct Role<'a> {
    pub arn: &'a str,
    pub session_name: &'a str,
}

pub(super) fn credentials(
    region: &str,
    profile: Option<&str>,
    role: Option<Role<'_>>,
) -> std::result::Result<Credential, SinkError> {
    let context = Context::new()
        .with_env(OsEnv)
        .with_file_read(Files)
        .with_crypto(OpenSsl)
        .with_http_send(Http(default_agent(Duration::from_secs(2))?));
    let mut chain = DefaultCredentialProvider::builder().no_process();
    if let Some(profile) = profile {
        chain = chain.with_profile(profile);
    }
    // The I/O below blocks, so this runtime needs no driver, and it starts no thread.
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    let runtime = runtime.map_err(|error| SinkError::Unavailable(format!("MSK IAM: {error}")))?;
    let found = match role {
        None => runtime.block_on(chain.build().provide_credential(&context)),
        Some(Role { arn, session_name }) => {
            let signer = RequestSigner::new("sts", region);
            let signer = Signer::new(context.clone(), chain.build(), signer);
            let assumed = AssumeRoleCredentialProvider::new(arn.into(), signer)
                .with_role_session_name(session_name.into())
                .with_region(region.into())
                .with_regional_sts_endpoint();
            runtime.block_on(assumed.provide_credential(&context))
        }
    };
    // Only an error's kind is shown, since its message can quote what a server answered.
    let cause = match found {
        Ok(Some(credential)) => return Ok(credential),
        Ok(None) => "none were found".to_owned(),
        Err(error) => error.kind().to_string(),
    };
    Err(SinkError::Unavailable(format!(
        "MSK IAM: no AWS credentials: {cause}. Fix: set AWS_ACCESS_KEY_ID and \
         AWS_SECRET_ACCESS_KEY, or give the machine, the task or the pod a role"
    )))
}

#[derive(Debug)]
struct Files;

impl FileRead for Files {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(std::fs::read(path)?)
    }
}

#[derive(Debug)]
struct Http(Agent);

impl HttpSend for Http {
    async fn http_send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let failed = |error: ureq::Error| Error::unexpected(error.to_string());
        let (head, body) = request.into_parts();
        let response = match body.is_empty() {
            true => self.0.run(Request::from_parts(head, ())),
            false => self.0.run(Request::from_parts(head, body.as_ref())),
        };
        let (head, mut body) = response.map_err(failed)?.into_parts();
        Ok(Response::from_parts(head, body.read_to_vec().map_err(failed)?.into()))
    }
}

#[derive(Debug)]
pub(super) struct OpenSsl;

impl CryptoProvider for OpenSsl {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        Ok(sha::sha1(input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        Ok(sha::sha256(input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        hmac(MessageDigest::sha1(), key, input)
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        hmac(MessageDigest::sha256(), key, input)
    }
}

fn hmac<const N: usize>(digest: MessageDigest, key: &[u8], input: &[u8]) -> Result<[u8; N]> {
    let mut code = [0; N];
    PKey::hmac(key)
        .and_then(|key| openssl::sign::Signer::new(digest, &key)?.sign_oneshot(&mut code, input))
        .map_err(|error| Error::unexpected(error.to_string()))?;
    Ok(code)
}

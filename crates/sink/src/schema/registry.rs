//! A client of Confluent's schema registry API.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::{Agent, Body};

use crate::SinkError;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Clone)]
pub struct Registry {
    agent: Agent,
    url: String,
}

#[derive(Deserialize)]
struct WithSchema {
    #[serde(default)]
    id: u32,
    schema: String,
}

impl Registry {
    pub fn new(url: &str, timeout: Duration) -> Self {
        let tls = TlsConfig::builder()
            .provider(TlsProvider::NativeTls)
            .root_certs(RootCerts::PlatformVerifier);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_connect(Some(timeout))
            .timeout_global(Some(timeout.max(Duration::from_secs(15))))
            .http_status_as_error(false)
            .proxy(None);
        Self { agent: config.build().into(), url: url.trim_end_matches('/').into() }
    }

    /// Fails unless a registry answers.
    pub fn check(&self) -> Result<(), SinkError> {
        let found = self.get::<Json>("config")?;
        found.map(drop).ok_or_else(|| refused("this URL does not lead to a registry's API"))
    }

    /// A subject's schemas and their ids, oldest first.
    pub(crate) fn versions(&self, subject: &str) -> Result<Vec<(u32, Json)>, SinkError> {
        let path = versions_path(subject);
        let mut numbers: Vec<u32> = self.get(&path)?.unwrap_or_default();
        numbers.sort_unstable();
        let schemas = numbers.iter().map(|number| self.schema_at(&format!("{path}/{number}")));
        schemas.filter_map(Result::transpose).collect()
    }

    pub(crate) fn schema(&self, id: u32) -> Result<Json, SinkError> {
        let schema = self.schema_at(&format!("schemas/ids/{id}"))?;
        schema
            .map(|(_, schema)| schema)
            .ok_or_else(|| refused(&format!("it has no schema {id}, which a record names")))
    }

    /// The schema's id, or `None` if it is incompatible or illegal.
    pub(crate) fn register(&self, subject: &str, schema: &Json) -> Result<Option<u32>, SinkError> {
        #[derive(Deserialize)]
        struct WithId {
            id: u32,
        }
        let request = self.agent.post(format!("{}/{}", self.url, versions_path(subject)));
        let response = request
            .content_type("application/vnd.schemaregistry.v1+json")
            .send(json!({"schema": schema.to_string()}).to_string())
            .map_err(unavailable)?;
        match response.status() {
            StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY => Ok(None),
            _ => parse(response).map(|reply: WithId| Some(reply.id)),
        }
    }

    fn schema_at(&self, path: &str) -> Result<Option<(u32, Json)>, SinkError> {
        let parse = |found: WithSchema| {
            let schema = serde_json::from_str(&found.schema);
            Ok((found.id, schema.map_err(|_| refused(&format!("{path} is not Avro")))?))
        };
        self.get(path)?.map(parse).transpose()
    }

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, SinkError> {
        let response =
            self.agent.get(format!("{}/{path}", self.url)).call().map_err(unavailable)?;
        (response.status() != StatusCode::NOT_FOUND).then(|| parse(response)).transpose()
    }
}

fn versions_path(subject: &str) -> String {
    format!("subjects/{}/versions", utf8_percent_encode(subject, ESCAPED))
}

fn parse<T: DeserializeOwned>(mut response: Response<Body>) -> Result<T, SinkError> {
    let answered = format!("it answered {}", response.status());
    match response.status().as_u16() {
        200..300 => {
            let text = response.body_mut().read_to_string().map_err(unavailable)?;
            serde_json::from_str(&text).map_err(|_| refused("its answer is not a registry's"))
        }
        408 | 429 | 500.. => Err(SinkError::Unavailable(about(&answered))),
        _ => Err(refused(&answered)),
    }
}

/// The URL is left out, as it can hold a password.
fn about(cause: &str) -> String {
    format!("the schema registry (schema.registry.url): {cause}")
}

fn refused(cause: &str) -> SinkError {
    SinkError::Refused(about(cause))
}

fn unavailable(error: ureq::Error) -> SinkError {
    match error {
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => refused("the URL is not valid"),
        error => SinkError::Unavailable(about(&error.to_string())),
    }
}

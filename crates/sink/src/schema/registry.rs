//! A client of Confluent's schema registry API.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::RegistryLogin;
use super::transport::{Patience, Reply, Transport, refused};
use crate::{SinkError, Tls};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Clone)]
pub struct Registry(Arc<Transport>);

#[derive(Deserialize)]
struct WithSchema {
    #[serde(default)]
    id: u32,
    schema: String,
}

impl Registry {
    /// `urls` are those of one registry's nodes.
    pub fn new(urls: &[&str], tls: &Tls, login: RegistryLogin, connect_timeout: Duration) -> Self {
        Self(Arc::new(Transport::new(urls, tls, login, connect_timeout)))
    }

    /// Fails unless a registry answers.
    pub fn check(&self) -> Result<(), SinkError> {
        match self.0.call("config", None, Patience::None)? {
            Reply { status: 404, .. } => Err(refused("this URL does not lead to a registry's API")),
            // An account with rights to its own subjects alone.
            Reply { status: 403, .. } if self.0.has_login() => Ok(()),
            reply => reply.json::<Json>().map(drop),
        }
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
    pub(crate) fn register(
        &self,
        subject: &str,
        schema: &str,
        normalizes: bool,
    ) -> Result<Option<u32>, SinkError> {
        #[derive(Deserialize)]
        struct WithId {
            id: u32,
        }
        let body = json!({"schema": schema}).to_string();
        let path = versions_path(subject) + if normalizes { "?normalize=true" } else { "" };
        match self.0.call(&path, Some(&body), Patience::Some)? {
            Reply { status: 409 | 422, .. } => Ok(None),
            reply => reply.json().map(|reply: WithId| Some(reply.id)),
        }
    }

    /// Whether the subject would take the schema. It registers nothing.
    pub fn would_take(&self, subject: &str, schema: &Json) -> Result<bool, SinkError> {
        let body = json!({"schema": schema.to_string()}).to_string();
        let path = format!("compatibility/{}/latest", versions_path(subject));
        match self.0.call(&path, Some(&body), Patience::Some)? {
            Reply { status: status @ (404 | 422), .. } => Ok(status == 404),
            reply => {
                reply.json().map(|it: Json| it.get("is_compatible") == Some(&Json::Bool(true)))
            }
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
        let reply = self.0.call(path, None, Patience::Some)?;
        (reply.status != 404).then(|| reply.json()).transpose()
    }
}

fn versions_path(subject: &str) -> String {
    format!("subjects/{}/versions", utf8_percent_encode(subject, ESCAPED))
}

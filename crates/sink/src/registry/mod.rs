//! A client of Confluent's schema registry API.

mod cache;
mod references;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use self::cache::Cache;
pub(crate) use self::cache::{Version, hash_of_names};
use super::RegistryLogin;
use super::node::Node;
use super::transport::{Patience, Reply, Transport, refused};
use crate::{SinkError, Tls};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// With their references' references. Real schemas have a few.
const MAX_REFERENCES: usize = 100;

#[derive(Clone)]
pub struct Registry {
    transport: Arc<Transport>,
    cache: Arc<Mutex<Cache>>,
}

#[derive(Deserialize)]
struct WithSchema {
    #[serde(default)]
    id: u32,
    schema: String,
    #[serde(default)]
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    subject: String,
    /// -1 is the latest.
    version: i64,
}

impl Registry {
    /// `urls` are those of one registry's nodes.
    pub fn new(urls: &[&str], tls: &Tls, login: RegistryLogin, connect_timeout: Duration) -> Self {
        let transport = Arc::new(Transport::new(urls, tls, login, connect_timeout));
        Self { transport, cache: Arc::default() }
    }

    /// Fails unless a registry answers.
    pub fn check(&self) -> Result<(), SinkError> {
        match self.transport.call("config", None, Patience::None)? {
            Reply { status: 404, .. } => Err(refused("this URL does not lead to a registry's API")),
            // An account with rights to its own subjects alone.
            Reply { status: 403, .. } if self.transport.has_login() => Ok(()),
            reply => reply.json::<Json>().map(drop),
        }
    }

    /// A subject's versions, oldest first. All but the last may come from memory.
    ///
    /// A version never changes, but a subject that was deleted for good, or a registry that lost its
    /// data, numbers other schemas alike. So the newest of the known versions is always read again,
    /// and the older ones are trusted only if it is as it was.
    pub(crate) fn versions(&self, subject: &str) -> Result<Vec<Version>, SinkError> {
        let numbers = self.version_numbers(subject)?;
        let mut known = self.cache().get(subject);
        known.retain(|version| numbers.binary_search(&version.number).is_ok());
        if let Some(newest) = known.last()
            && self.version(subject, newest.number)?.as_ref() != Some(newest)
        {
            known.clear();
        }
        let (mut known, mut versions) = (known.into_iter().peekable(), Vec::new());
        for number in numbers {
            versions.extend(match known.next_if(|version| version.number == number) {
                Some(version) => Some(version),
                None => self.version(subject, number)?,
            });
        }
        self.cache().put(subject, &versions);
        Ok(versions)
    }

    /// Whether the registry still has this version as it was. If not, the subject is read anew.
    pub(crate) fn confirms(&self, subject: &str, version: &Version) -> Result<bool, SinkError> {
        let is_same = self.version(subject, version.number)?.as_ref() == Some(version);
        if !is_same {
            self.cache().put(subject, &[]);
        }
        Ok(is_same)
    }

    pub(crate) fn schema(&self, id: u32) -> Result<Json, SinkError> {
        let found = self.get(&format!("schemas/ids/{id}"))?;
        let found = found
            .ok_or_else(|| refused(&format!("it has no schema {id}, which a record names")))?;
        self.whole(found, &format!("the schema {id}"))
    }

    /// The schema's id, or `None` if it is incompatible.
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
        match self.transport.call(&path, Some(&body), Patience::Some)? {
            Reply { status: 409, .. } => Ok(None),
            reply @ Reply { status: 413 | 422, .. } => Err(unprocessable(subject, &reply)),
            reply => reply.json().map(|reply: WithId| Some(reply.id)),
        }
    }

    /// Whether the subject would take the schema. It registers nothing.
    pub fn would_take(&self, subject: &str, schema: &Json) -> Result<bool, SinkError> {
        let body = json!({"schema": schema.to_string()}).to_string();
        let path = format!("compatibility/{}", versions_path(subject));
        let verdict = |reply: Reply| match reply.status {
            _ if reply.is_absence() => Ok(true),
            413 | 422 => Err(unprocessable(subject, &reply)),
            _ => reply.json().map(|it: Json| it.get("is_compatible") == Some(&Json::Bool(true))),
        };
        // Only this route obeys a transitive level, and not every registry has it.
        let reply = self.transport.call(&path, Some(&body), Patience::Some)?;
        if reply.is_absence() || !matches!(reply.status, 404 | 405) {
            return verdict(reply);
        }
        let versions = match self.is_transitive(subject)? {
            true => self.version_numbers(subject)?.iter().map(u32::to_string).collect(),
            false => vec!["latest".to_owned()],
        };
        for version in versions {
            let path = format!("{path}/{version}");
            if !verdict(self.transport.call(&path, Some(&body), Patience::Some)?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_transitive(&self, subject: &str) -> Result<bool, SinkError> {
        let own = format!("config/{}", utf8_percent_encode(subject, ESCAPED));
        for path in [own.as_str(), "config"] {
            let config =
                self.transport.call(path, None, Patience::Some)?.json::<Json>().unwrap_or_default();
            // Apicurio says NONE of a subject that follows the global level.
            match config.get("compatibilityLevel").and_then(Json::as_str) {
                None | Some("NONE") => {}
                Some(level) => return Ok(level.ends_with("_TRANSITIVE")),
            }
        }
        Ok(false)
    }

    fn version_numbers(&self, subject: &str) -> Result<Vec<u32>, SinkError> {
        let mut numbers: Vec<u32> = self.get(&versions_path(subject))?.unwrap_or_default();
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn version(&self, subject: &str, number: u32) -> Result<Option<Version>, SinkError> {
        let path = format!("{}/{number}", versions_path(subject));
        let Some(found @ WithSchema { id, .. }) = self.get(&path)? else { return Ok(None) };
        let schema = self.whole(found, &path)?;
        let names = Node::from_avro(&schema).as_ref().map_or(0, hash_of_names);
        Ok(Some(Version { number, id, names, text: schema.to_string() }))
    }

    /// The schema with every type that it refers to defined in place. `what` names it in errors.
    fn whole(&self, found: WithSchema, what: &str) -> Result<Json, SinkError> {
        let parse = |text: &str| {
            serde_json::from_str::<Json>(text).map_err(|_| refused(&format!("{what} is not Avro")))
        };
        let (schema, mut unread) = (parse(&found.schema)?, found.references.unwrap_or_default());
        let mut referenced = BTreeMap::new();
        while let Some(Reference { subject, version }) = unread.pop() {
            let path = format!("{}/{version}", versions_path(&subject));
            if referenced.contains_key(&path) {
                continue;
            } else if referenced.len() == MAX_REFERENCES {
                return Err(refused(&format!("{what} has over {MAX_REFERENCES} references")));
            }
            // An old version still serves its records when what it refers to is soft-deleted.
            let found: WithSchema =
                (self.get(&format!("{path}?deleted=true"))?).ok_or_else(|| {
                    refused(&format!("{what} refers to {path}, which it does not have"))
                })?;
            referenced.insert(path, parse(&found.schema)?);
            unread.extend(found.references.into_iter().flatten());
        }
        Ok(references::inlined(schema, referenced.values()))
    }

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, SinkError> {
        let reply = self.transport.call(path, None, Patience::Some)?;
        (!reply.is_absence()).then(|| reply.json()).transpose()
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A schema is refused for a reason that no compatibility level would change.
fn unprocessable(subject: &str, reply: &Reply) -> SinkError {
    let (reason, fix) = match (reply.status, reply.error_code()) {
        (_, Some(42201)) => (
            "is not valid Avro",
            "set field.name.adjustment.mode and schema.name.adjustment.mode to avro, so that every name is legal".into(),
        ),
        (_, Some(42205)) => (
            "may not be registered, as in the modes READONLY and IMPORT",
            format!(
                r#"PUT /mode/{subject} with {{"mode": "READWRITE"}}, or point schema.registry.url at the registry that takes writes"#
            ),
        ),
        (413, _) | (_, Some(42209)) => (
            "is too large",
            "raise the limit of the registry or its proxy, or leave columns out with column.exclude.list".into(),
        ),
        _ => ("is refused", "see the registry's log for the reason. `rowcast schema` prints the schema".to_owned()),
    };
    let code = reply.error_code().filter(|&code| code > 0).unwrap_or(reply.status.into());
    refused(&format!("the new schema of subject {subject} {reason} (error {code}). Fix: {fix}"))
}

fn versions_path(subject: &str) -> String {
    format!("subjects/{}/versions", utf8_percent_encode(subject, ESCAPED))
}

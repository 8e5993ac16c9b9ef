//! The registry's routes that rowcast uses: reading and registering schemas, and asking whether a
//! schema is compatible.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rowcast_records::error::RecordError;
use rowcast_records::need::{Need, RegistryAnswer, RegistryRequest, Version};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::cache::Cache;
use super::references;
use super::transport::{RegistryLogin, Reply, Transport, refused};
use crate::auth::Tls;
use crate::error::SinkError;

/// The characters that are escaped in a subject's name, where it is part of a path.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// The most references that a schema may have, directly or through others. Real schemas have a few.
const MAX_REFERENCES: usize = 100;

/// A schema registry. Clones share their connections and their cache.
#[derive(Clone)]
pub struct Registry {
    transport: Arc<Transport>,
    cache: Arc<Mutex<Cache>>,
}

/// The registry's reply for a version or for a schema id.
#[derive(Deserialize)]
struct SchemaReply {
    /// The reply for a schema id leaves this out.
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

/// Repeats `call` until it no longer needs anything of the registry, and answers each such need in
/// between. `registry` may be `None` only if the converters use no registry.
pub fn resolve<T>(
    registry: Option<&Registry>,
    mut call: impl FnMut() -> Result<T, RecordError>,
) -> Result<T, SinkError> {
    loop {
        let need = match call() {
            Err(RecordError::Needs(need)) => need,
            outcome => return Ok(outcome?),
        };
        match (*need, registry) {
            (Need::Registry(need), Some(registry)) => {
                let answer = registry.answer(&need.request)?;
                need.answer(answer);
            }
            (Need::Registry(_), None) => {
                return Err(SinkError::Internal("a record needs a registry, and none is set"));
            }
            (Need::Topic(_), _) => {
                return Err(SinkError::Internal(
                    "a record needs a topic, outside a connector's run",
                ));
            }
        }
    }
}

impl Registry {
    /// `urls` are those of one registry's nodes. It makes no request, so a URL that is not valid
    /// fails only the first request.
    pub fn new(
        urls: &[&str],
        tls: &Tls,
        login: RegistryLogin,
        connect_timeout: Duration,
    ) -> Result<Self, SinkError> {
        let transport = Arc::new(Transport::new(urls, tls, login, connect_timeout)?);
        Ok(Self { transport, cache: Arc::default() })
    }

    /// Carries out one request, and retries it for a few seconds if the registry is unavailable.
    pub fn answer(&self, request: &RegistryRequest) -> Result<RegistryAnswer, SinkError> {
        match request {
            RegistryRequest::Versions { subject } => {
                self.versions(subject).map(RegistryAnswer::Versions)
            }
            RegistryRequest::Confirm { subject, version } => {
                self.confirms(subject, version).map(RegistryAnswer::Confirmed)
            }
            RegistryRequest::Register { subject, schema, normalizes } => {
                self.register(subject, schema, *normalizes).map(RegistryAnswer::Registered)
            }
            RegistryRequest::Subjects => {
                Ok(RegistryAnswer::Subjects(self.get("subjects")?.unwrap_or_default()))
            }
            RegistryRequest::Schema { id } => self.schema(*id).map(RegistryAnswer::Schema),
        }
    }

    /// The URL of the first node, without any login.
    pub fn url(&self) -> Option<String> {
        self.transport.url()
    }

    /// Fails unless a registry answers.
    pub fn check(&self) -> Result<(), SinkError> {
        match self.transport.call_once("config", None)? {
            Reply { status: 404, .. } => Err(refused("this URL does not lead to a registry's API")),
            // The account may have rights only to its own subjects.
            Reply { status: 403, .. } if self.transport.has_login() => Ok(()),
            reply => reply.json::<Json>().map(drop),
        }
    }

    /// A subject's versions, oldest first. All but the last may come from the cache.
    ///
    /// A version never changes, but its number is used again for another schema after a subject is
    /// hard-deleted or a registry loses its data. So the newest cached version is always read again,
    /// and the older versions are trusted only if the newest is unchanged.
    fn versions(&self, subject: &str) -> Result<Vec<Version>, SinkError> {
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

    /// Whether the registry still has this version as it was. If not, the subject's cache is dropped.
    fn confirms(&self, subject: &str, version: &Version) -> Result<bool, SinkError> {
        let is_same = self.version(subject, version.number)?.as_ref() == Some(version);
        if !is_same {
            self.cache().put(subject, &[]);
        }
        Ok(is_same)
    }

    fn schema(&self, id: u32) -> Result<Json, SinkError> {
        let found = self.get(&format!("schemas/ids/{id}"))?;
        let found = found
            .ok_or_else(|| refused(&format!("it has no schema {id}, which a record names")))?;
        self.with_references(found, &format!("the schema {id}"))
    }

    /// Returns the schema's id, or `None` if the schema is incompatible with the subject.
    fn register(
        &self,
        subject: &str,
        schema: &str,
        normalizes: bool,
    ) -> Result<Option<u32>, SinkError> {
        #[derive(Deserialize)]
        struct IdReply {
            id: u32,
        }
        let body = json!({"schema": schema}).to_string();
        let path = versions_path(subject) + if normalizes { "?normalize=true" } else { "" };
        match self.transport.call(&path, Some(&body))? {
            Reply { status: 409, .. } => Ok(None),
            reply @ Reply { status: 413 | 422, .. } => Err(unprocessable(subject, &reply)),
            reply => reply.json().map(|reply: IdReply| Some(reply.id)),
        }
    }

    /// Whether the subject would take the schema. It registers nothing.
    pub fn would_take(&self, subject: &str, schema: &Json) -> Result<bool, SinkError> {
        let body = json!({"schema": schema.to_string()}).to_string();
        let path = format!("compatibility/{}", versions_path(subject));
        let is_compatible = |reply: Reply| match reply.status {
            _ if reply.is_not_found() => Ok(true),
            413 | 422 => Err(unprocessable(subject, &reply)),
            _ => reply.json().map(|it: Json| it.get("is_compatible") == Some(&Json::Bool(true))),
        };
        // Only this route obeys a transitive level. On a registry that lacks the route, the schema
        // is checked against one version at a time.
        let reply = self.transport.call(&path, Some(&body))?;
        if reply.is_not_found() || !matches!(reply.status, 404 | 405) {
            return is_compatible(reply);
        }
        let versions = match self.is_transitive(subject)? {
            true => self.version_numbers(subject)?.iter().map(u32::to_string).collect(),
            false => vec!["latest".to_owned()],
        };
        for version in versions {
            let path = format!("{path}/{version}");
            if !is_compatible(self.transport.call(&path, Some(&body))?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_transitive(&self, subject: &str) -> Result<bool, SinkError> {
        let own = format!("config/{}", utf8_percent_encode(subject, ESCAPED));
        for path in [own.as_str(), "config"] {
            // A level that is not set, or that the account may not read, says nothing.
            let Ok(config) = self.transport.call(path, None)?.json::<Json>() else { continue };
            // Apicurio says NONE of a subject that follows the global level.
            match config.get("compatibilityLevel").and_then(Json::as_str) {
                None | Some("NONE") => {}
                Some(level) => return Ok(level.ends_with("_TRANSITIVE")),
            }
        }
        Ok(false)
    }

    /// In ascending order. A subject that does not exist has none.
    fn version_numbers(&self, subject: &str) -> Result<Vec<u32>, SinkError> {
        let mut numbers: Vec<u32> = self.get(&versions_path(subject))?.unwrap_or_default();
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn version(&self, subject: &str, number: u32) -> Result<Option<Version>, SinkError> {
        let path = format!("{}/{number}", versions_path(subject));
        let Some(found @ SchemaReply { id, .. }) = self.get(&path)? else { return Ok(None) };
        Ok(Some(Version::new(number, id, &self.with_references(found, &path)?)))
    }

    /// The schema with every type that it refers to defined in place. `what` names it in errors.
    fn with_references(&self, found: SchemaReply, what: &str) -> Result<Json, SinkError> {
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
            let found: SchemaReply =
                (self.get(&format!("{path}?deleted=true"))?).ok_or_else(|| {
                    refused(&format!("{what} refers to {path}, which it does not have"))
                })?;
            referenced.insert(path, parse(&found.schema)?);
            unread.extend(found.references.into_iter().flatten());
        }
        Ok(references::inlined(schema, referenced.values()))
    }

    /// `None` if the registry says that it has no such thing.
    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, SinkError> {
        let reply = self.transport.call(path, None)?;
        (!reply.is_not_found()).then(|| reply.json()).transpose()
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The error for a schema that is refused for a reason that no compatibility level would change.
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

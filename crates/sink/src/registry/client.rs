//! Answers requests for schemas under either API, with their references resolved and their versions cached.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rowcast_records::error::RecordError;
use rowcast_records::framing::IdKind;
use rowcast_records::need::{Need, RegistryAnswer, RegistryRequest, Version};
use serde_json::Value as Json;

use super::api::{Api, StoredSchema, escaped};
use super::apicurio::{self, Apicurio};
use super::cache::Cache;
use super::confluent::Confluent;
use super::references;
use super::transport::{RegistryLogin, Transport, refused};
use crate::error::SinkError;
use rowcast_engine::settings::{Reloading, Tls};

/// The most references that a schema may have, directly or through others. Real schemas have a few.
const MAX_REFERENCES: usize = 100;

/// A schema registry. Clones share their connections and their cache.
#[derive(Clone)]
pub struct Registry {
    api: Arc<dyn Api>,
    cache: Arc<Mutex<Cache>>,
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
    /// fails only the first request. With `apicurio_ids` it uses Apicurio's own API, and ids of that kind.
    pub fn new(
        urls: &[&str],
        apicurio_ids: Option<IdKind>,
        tls: &Reloading<Tls>,
        login: RegistryLogin,
        connect_timeout: Duration,
    ) -> Result<Self, SinkError> {
        let transport = |urls: &[&str]| Transport::new(urls, tls, login, connect_timeout);
        let api: Arc<dyn Api> = match apicurio_ids {
            None => Arc::new(Confluent(transport(urls)?)),
            Some(ids) => {
                let urls = urls
                    .iter()
                    .map(|url| apicurio::base_url(url))
                    .collect::<Result<Vec<_>, _>>()?;
                Arc::new(Apicurio {
                    transport: transport(&Vec::from_iter(urls.iter().map(String::as_str)))?,
                    ids,
                })
            }
        };
        Ok(Self { api, cache: Arc::default() })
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
                self.api.register(subject, schema, *normalizes).map(RegistryAnswer::Registered)
            }
            RegistryRequest::Subjects => {
                Ok(RegistryAnswer::Subjects(self.api.subjects()?.into_iter().collect()))
            }
            RegistryRequest::Schema { id } => self.schema(*id).map(RegistryAnswer::Schema),
        }
    }

    /// The URL of the first node, without any login, if it has Confluent's API.
    pub fn url(&self) -> Option<String> {
        self.api.confluent_url()
    }

    /// Fails unless a registry answers.
    pub fn check(&self) -> Result<(), SinkError> {
        self.api.check()
    }

    /// Whether the subject would take the schema. It registers nothing.
    pub fn would_take(&self, subject: &str, schema: &Json) -> Result<bool, SinkError> {
        self.api.would_take(subject, &schema.to_string())
    }

    /// A subject's versions, oldest first. All but the last may come from the cache.
    ///
    /// A version never changes, but its number is used again for another schema after a subject is
    /// hard-deleted or a registry loses its data. So the newest cached version is always read again,
    /// and the older versions are trusted only if the newest is unchanged.
    fn versions(&self, subject: &str) -> Result<Vec<Version>, SinkError> {
        let mut numbers = self.api.version_numbers(subject)?;
        numbers.sort_unstable();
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
        let found = self.api.schema(id)?;
        let found = found
            .ok_or_else(|| refused(&format!("it has no schema {id}, which a record names")))?;
        self.with_references(found, &format!("the schema {id}"))
    }

    fn version(&self, subject: &str, number: u32) -> Result<Option<Version>, SinkError> {
        let Some((id, found)) = self.api.version(subject, number)? else { return Ok(None) };
        let schema =
            self.with_references(found, &format!("version {number} of {}", escaped(subject)))?;
        Ok(Some(Version::new(number, id, &schema)))
    }

    /// The schema with every type that it refers to defined in place. `what` names it in errors.
    fn with_references(&self, found: StoredSchema, what: &str) -> Result<Json, SinkError> {
        let parse = |text: &str| {
            serde_json::from_str::<Json>(text).map_err(|_| refused(&format!("{what} is not Avro")))
        };
        let (schema, mut unread, mut referenced) =
            (parse(&found.text)?, found.references, BTreeMap::new());
        while let Some(reference) = unread.pop() {
            if referenced.contains_key(&reference) {
                continue;
            } else if referenced.len() == MAX_REFERENCES {
                return Err(refused(&format!("{what} has over {MAX_REFERENCES} references")));
            }
            let missing =
                || refused(&format!("{what} refers to {reference}, which it does not have"));
            let found = self.api.referenced(&reference)?.ok_or_else(missing)?;
            referenced.insert(reference, parse(&found.text)?);
            unread.extend(found.references);
        }
        Ok(references::inlined(schema, referenced.values()))
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

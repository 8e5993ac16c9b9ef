//! Confluent's API of a schema registry.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::api::{Api, StoredSchema, escaped};
use super::transport::{Body, Reply, Transport, refused};
use crate::error::SinkError;

pub(super) struct Confluent(pub Transport);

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

impl From<SchemaReply> for StoredSchema {
    fn from(reply: SchemaReply) -> Self {
        let path = |it: Reference| format!("{}/{}", versions_path(&it.subject), it.version);
        Self {
            text: reply.schema,
            references: reply.references.into_iter().flatten().map(path).collect(),
        }
    }
}

impl Api for Confluent {
    fn confluent_url(&self) -> Option<String> {
        self.0.url()
    }

    fn check(&self) -> Result<(), SinkError> {
        match self.0.call_once("config", None)? {
            Reply { status: 404, .. } => Err(refused("this URL does not lead to a registry's API")),
            // The account may have rights only to its own subjects.
            Reply { status: 403, .. } if self.0.has_login() => Ok(()),
            reply => reply.json::<Json>().map(drop),
        }
    }

    fn subjects(&self) -> Result<Vec<String>, SinkError> {
        Ok(self.get("subjects")?.unwrap_or_default())
    }

    fn version_numbers(&self, subject: &str) -> Result<Vec<u32>, SinkError> {
        Ok(self.get(&versions_path(subject))?.unwrap_or_default())
    }

    fn version(
        &self,
        subject: &str,
        number: u32,
    ) -> Result<Option<(u32, StoredSchema)>, SinkError> {
        let found = self.get::<SchemaReply>(&format!("{}/{number}", versions_path(subject)))?;
        Ok(found.map(|it| (it.id, it.into())))
    }

    fn schema(&self, id: u32) -> Result<Option<StoredSchema>, SinkError> {
        Ok(self.get::<SchemaReply>(&format!("schemas/ids/{id}"))?.map(StoredSchema::from))
    }

    /// An old version still serves its records when what it refers to is soft-deleted.
    fn referenced(&self, path: &str) -> Result<Option<StoredSchema>, SinkError> {
        Ok(self.get::<SchemaReply>(&format!("{path}?deleted=true"))?.map(StoredSchema::from))
    }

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
        match self.0.call(&path, Some(&post(&body)))? {
            Reply { status: 409, .. } => Ok(None),
            reply @ Reply { status: 413 | 422, .. } => Err(unprocessable(subject, &reply)),
            reply => reply.json().map(|reply: IdReply| Some(reply.id)),
        }
    }

    fn would_take(&self, subject: &str, schema: &str) -> Result<bool, SinkError> {
        let body = json!({"schema": schema}).to_string();
        let path = format!("compatibility/{}", versions_path(subject));
        let is_compatible = |reply: Reply| match reply.status {
            _ if is_not_found(&reply) => Ok(true),
            413 | 422 => Err(unprocessable(subject, &reply)),
            _ => reply.json().map(|it: Json| it.get("is_compatible") == Some(&Json::Bool(true))),
        };
        // Only this route obeys a transitive level. On a registry that lacks the route, the schema
        // is checked against one version at a time.
        let reply = self.0.call(&path, Some(&post(&body)))?;
        if is_not_found(&reply) || !matches!(reply.status, 404 | 405) {
            return is_compatible(reply);
        }
        let versions = match self.is_transitive(subject)? {
            true => self.version_numbers(subject)?.iter().map(u32::to_string).collect(),
            false => vec!["latest".to_owned()],
        };
        for version in versions {
            let path = format!("{path}/{version}");
            if !is_compatible(self.0.call(&path, Some(&post(&body)))?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Confluent {
    fn is_transitive(&self, subject: &str) -> Result<bool, SinkError> {
        let own = format!("config/{}", escaped(subject));
        for path in [own.as_str(), "config"] {
            // A level that is not set, or that the account may not read, says nothing.
            let Ok(config) = self.0.call(path, None)?.json::<Json>() else { continue };
            // Apicurio says NONE of a subject that follows the global level.
            match config.get("compatibilityLevel").and_then(Json::as_str) {
                None | Some("NONE") => {}
                Some(level) => return Ok(level.ends_with("_TRANSITIVE")),
            }
        }
        Ok(false)
    }

    /// `None` if the registry says that it has no such thing.
    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, SinkError> {
        let reply = self.0.call(path, None)?;
        (!is_not_found(&reply)).then(|| reply.json()).transpose()
    }
}

/// Whether the registry says that it has no such subject, version, schema or setting.
fn is_not_found(reply: &Reply) -> bool {
    reply.status == 404 && matches!(reply.error_code(), Some(40401..=40499))
}

fn post(text: &str) -> Body<'_> {
    Body {
        method: "POST",
        headers: vec![("content-type", "application/vnd.schemaregistry.v1+json")],
        text,
    }
}

/// The error for a schema that is refused for a reason that no compatibility level would change.
fn unprocessable(subject: &str, reply: &Reply) -> SinkError {
    let (reason, fix) = match (reply.status, reply.error_code()) {
        (_, Some(42201)) => (
            "is not valid Avro",
            "set field.name.adjustment.mode to avro, and give transforms only names and delimiters that Avro allows".into(),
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
    format!("subjects/{}/versions", escaped(subject))
}

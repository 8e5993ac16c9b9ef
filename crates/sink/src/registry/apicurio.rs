//! Version 2 of Apicurio Registry's own API, which Apicurio 3 serves too.
//!
//! A subject is an artifact, written `GROUP/ARTIFACT` unless it is in the default group.

use rowcast_records::framing::IdKind;
use serde::Deserialize;
use serde_json::Value as Json;

use super::api::{Api, StoredSchema, escaped};
use super::transport::{Body, Reply, Transport, refused};
use crate::error::SinkError;

const DEFAULT_GROUP: &str = "default";
/// A list of subjects that is this long is known to be cut short.
const MOST_SUBJECTS: usize = 1000;
const MOST_VERSIONS: usize = 100_000;

pub(super) struct Apicurio {
    pub transport: Transport,
    pub ids: IdKind,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VersionReply {
    version: String,
    global_id: u32,
    content_id: u32,
    state: Option<String>,
}

/// An artifact in a list, or a version that a schema refers to.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    group_id: Option<String>,
    #[serde(alias = "id")]
    artifact_id: String,
    version: Option<String>,
}

impl Named {
    fn subject(&self) -> String {
        match self.group_id.as_deref().filter(|group| *group != DEFAULT_GROUP) {
            Some(group) => format!("{group}/{}", self.artifact_id),
            None => self.artifact_id.clone(),
        }
    }
}

/// The URL of version 2, from that of version 2 or 3.
pub(super) fn base_url(url: &str) -> Result<String, SinkError> {
    let base = url.trim_end_matches('/').strip_suffix(['2', '3']).filter(|it| it.ends_with("/v"));
    let advice = "for Apicurio's converter, it must end in /apis/registry/v2 or /apis/registry/v3";
    base.map(|base| format!("{base}2")).ok_or_else(|| refused(advice))
}

impl Api for Apicurio {
    fn confluent_url(&self) -> Option<String> {
        None
    }

    fn check(&self) -> Result<(), SinkError> {
        match self.transport.call_once("system/info", None)? {
            Reply { status: 404, .. } => Err(refused("this URL does not lead to Apicurio's API")),
            reply => reply.json::<Json>().map(drop),
        }
    }

    fn subjects(&self) -> Result<Vec<String>, SinkError> {
        #[derive(Deserialize)]
        struct List {
            artifacts: Vec<Named>,
        }
        let list: List = self
            .transport
            .call(&format!("search/artifacts?limit={MOST_SUBJECTS}"), None)?
            .json()?;
        Ok(list.artifacts.iter().map(Named::subject).collect())
    }

    /// A version that a person has given a name, and not a number, is passed over.
    fn version_numbers(&self, subject: &str) -> Result<Vec<u32>, SinkError> {
        #[derive(Deserialize)]
        struct List {
            versions: Vec<VersionReply>,
        }
        let reply =
            self.get(&format!("{}/versions?limit={MOST_VERSIONS}", artifact_path(subject)))?;
        let versions =
            reply.map(|it| it.json::<List>()).transpose()?.into_iter().flat_map(|it| it.versions);
        let usable = versions.filter(|it| it.state.as_deref() != Some("DISABLED"));
        Ok(usable.filter_map(|it| it.version.parse().ok()).collect())
    }

    fn version(
        &self,
        subject: &str,
        number: u32,
    ) -> Result<Option<(u32, StoredSchema)>, SinkError> {
        self.version_at(&format!("{}/versions/{number}", artifact_path(subject)))
    }

    fn schema(&self, id: u32) -> Result<Option<StoredSchema>, SinkError> {
        let path = format!(
            "ids/{}/{id}",
            if self.ids == IdKind::Global { "globalIds" } else { "contentIds" }
        );
        let Some(content) = self.get(&path)? else { return Ok(None) };
        let references: Vec<Named> =
            self.transport.call(&format!("{path}/references"), None)?.json()?;
        let path = |it: &Named| {
            format!(
                "{}/versions/{}",
                artifact_path(&it.subject()),
                escaped(it.version.as_deref().unwrap_or("latest"))
            )
        };
        Ok(Some(StoredSchema {
            text: content.json::<Json>()?.to_string(),
            references: references.iter().map(path).collect(),
        }))
    }

    fn referenced(&self, path: &str) -> Result<Option<StoredSchema>, SinkError> {
        Ok(self.version_at(path)?.map(|(_, schema)| schema))
    }

    fn register(&self, subject: &str, schema: &str, _: bool) -> Result<Option<u32>, SinkError> {
        let (group, artifact) = group_and_artifact(subject);
        let path = format!("groups/{}/artifacts?ifExists=RETURN_OR_UPDATE", escaped(group));
        let mut body = avro("POST", schema);
        body.headers.push(("x-registry-artifactid", artifact));
        match self.transport.call(&path, Some(&body))? {
            Reply { status: 409, .. } => Ok(None),
            reply => reply.json().map(|version| Some(self.id_of(&version))),
        }
    }

    fn would_take(&self, subject: &str, schema: &str) -> Result<bool, SinkError> {
        let reply = self
            .transport
            .call(&format!("{}/test", artifact_path(subject)), Some(&avro("PUT", schema)))?;
        match reply.status {
            409 => Ok(false),
            204 => Ok(true),
            _ if is_not_found(&reply) => Ok(true),
            _ => reply.json::<Json>().map(|_| true),
        }
    }
}

impl Apicurio {
    fn id_of(&self, version: &VersionReply) -> u32 {
        if self.ids == IdKind::Global { version.global_id } else { version.content_id }
    }

    fn version_at(&self, path: &str) -> Result<Option<(u32, StoredSchema)>, SinkError> {
        let Some(reply) = self.get(&format!("{path}/meta"))? else { return Ok(None) };
        let id = self.id_of(&reply.json()?);
        Ok(self.schema(id)?.map(|schema| (id, schema)))
    }

    fn get(&self, path: &str) -> Result<Option<Reply>, SinkError> {
        Ok(Some(self.transport.call(path, None)?).filter(|reply| !is_not_found(reply)))
    }
}

/// A path that the registry does not know has the same status, but an exception with a shorter name.
fn is_not_found(reply: &Reply) -> bool {
    let kind = reply
        .error_name()
        .and_then(|name| Some(name.strip_suffix("NotFoundException")?.to_owned()));
    reply.status == 404 && kind.is_some_and(|kind| !kind.is_empty())
}

fn group_and_artifact(subject: &str) -> (&str, &str) {
    subject.rsplit_once('/').unwrap_or((DEFAULT_GROUP, subject))
}

fn artifact_path(subject: &str) -> String {
    let (group, artifact) = group_and_artifact(subject);
    format!("groups/{}/artifacts/{}", escaped(group), escaped(artifact))
}

fn avro<'a>(method: &'static str, text: &'a str) -> Body<'a> {
    Body {
        method,
        headers: vec![("content-type", "application/json"), ("x-registry-artifacttype", "AVRO")],
        text,
    }
}

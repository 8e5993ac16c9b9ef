//! A model of a schema registry. It takes every schema, as under the compatibility level `NONE`.

use std::collections::BTreeMap;

use rowcast_records::need::{RegistryAnswer, RegistryRequest, Version};
use serde_json::Value as Json;

#[derive(Default)]
pub struct Registry {
    /// By id, less one. As in Confluent's registry, a schema has one id under all subjects.
    schemas: Vec<Json>,
    /// Each subject's versions, oldest first.
    pub subjects: BTreeMap<String, Vec<Version>>,
}

impl Registry {
    pub fn schema(&self, id: u32) -> Option<&Json> {
        self.schemas.get((id as usize).checked_sub(1)?)
    }

    pub fn answer(&mut self, request: &RegistryRequest) -> RegistryAnswer {
        let versions = |subject| self.subjects.get(subject).map_or(&[][..], Vec::as_slice);
        match request {
            RegistryRequest::Versions { subject } => {
                RegistryAnswer::Versions(versions(subject).to_vec())
            }
            RegistryRequest::Confirm { subject, version } => {
                RegistryAnswer::Confirmed(versions(subject).contains(version))
            }
            RegistryRequest::Register { subject, schema, .. } => {
                RegistryAnswer::Registered(Some(self.register(subject, schema)))
            }
            RegistryRequest::Subjects => {
                RegistryAnswer::Subjects(self.subjects.keys().cloned().collect())
            }
            RegistryRequest::Schema { id } => {
                RegistryAnswer::Schema(self.schema(*id).expect("the id was given out").clone())
            }
        }
    }

    fn register(&mut self, subject: &str, text: &str) -> u32 {
        let schema: Json = serde_json::from_str(text).expect("a schema is JSON");
        let index = self.schemas.iter().position(|known| *known == schema).unwrap_or_else(|| {
            self.schemas.push(schema);
            self.schemas.len() - 1
        });
        let (id, versions) = (index as u32 + 1, self.subjects.entry(subject.into()).or_default());
        if versions.iter().all(|version| version.id != id) {
            versions.push(Version::new(versions.len() as u32 + 1, id, &self.schemas[index]));
        }
        id
    }
}

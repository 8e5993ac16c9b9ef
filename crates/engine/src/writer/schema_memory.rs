//! Spares a connector of many tables the registry's requests for schemas that it has used before.
//!
//! Invariant: a stored id is used only while the registry is known to be the one that gave it. A
//! registry that has lost its data gives the same ids to other schemas. So some tables always ask the
//! registry themselves, and one check then covers the rest: each subject must still be listed, and the
//! newest of all the stored ids must still be its schema's. If any id has changed, all are forgotten.
//! See `stored_schema_ids_are_not_used_with_another_registry`.

use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_records::need::{RegistryAnswer, RegistryRequest};
use rowcast_records::schema::KnownSchemas;

use crate::failure::Failure;
use crate::io::Io;
use crate::tables::TableStates;

/// With fewer tables, nothing is stored.
const LEAST_TABLES: usize = 50;
/// So many tables ask the registry themselves before each check.
const SAMPLE: usize = 8;
/// How long a check holds.
const LIFETIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct SchemaMemory {
    checked: Option<Instant>,
    /// How many tables with stored ids have asked the registry since the last check.
    sampled: usize,
}

impl SchemaMemory {
    /// The schemas that the table's next plan may use with no request.
    pub fn recall(&self, name: &TableName, tables: &TableStates, now: Instant) -> KnownSchemas {
        let state = tables.get(name).filter(|_| self.is_checked(now));
        state.map(|state| state.schemas.clone()).unwrap_or_default()
    }

    fn is_checked(&self, now: Instant) -> bool {
        self.checked.is_some_and(|time| now < time + LIFETIME)
    }

    /// Stores the schemas of the table's new plan, and checks the others once enough tables have asked.
    pub async fn learn(
        &mut self,
        io: &Io,
        name: &TableName,
        mut schemas: KnownSchemas,
        tables: &mut TableStates,
    ) {
        let stored = tables.get(name).map(|state| state.schemas.clone()).unwrap_or_default();
        let has_moved = |(subject, old)| schemas.get(subject).is_some_and(|new| new.renumbers(old));
        if stored.iter().any(has_moved) {
            forget(tables, |_| true);
        }
        if tables.len() < LEAST_TABLES {
            schemas.clear();
        }
        if tables.get(name).is_some_and(|state| state.schemas != schemas) {
            tables.edit(name).schemas = schemas;
        }
        self.sampled += usize::from(!stored.is_empty() && !self.is_checked(io.now()));
        if self.sampled >= SAMPLE {
            self.sampled = 0;
            match check(io, tables).await {
                Ok(()) => self.checked = Some(io.now()),
                Err(failure) => {
                    tracing::debug!("the stored schemas could not be checked: {failure}")
                }
            }
        }
    }
}

/// Forgets each stored schema that the registry may no longer have.
async fn check(io: &Io, tables: &mut TableStates) -> Result<(), Failure> {
    let wrong_answer = || Failure::internal("the registry has answered another request");
    let all = tables.iter().flat_map(|(_, state)| &state.schemas);
    let Some((subject, newest)) = all.max_by_key(|(_, known)| known.id) else { return Ok(()) };
    let subject = subject.clone();
    let request = RegistryRequest::Versions { subject: subject.clone() };
    let RegistryAnswer::Versions(versions) = io.registry(request).await? else {
        return Err(wrong_answer());
    };
    if !versions.iter().any(|version| newest.is(version)) {
        forget(tables, |_| true);
        return Ok(());
    }
    let RegistryAnswer::Subjects(listed) = io.registry(RegistryRequest::Subjects).await? else {
        return Err(wrong_answer());
    };
    // Apicurio lists only its first thousand subjects. A list that lacks one which exists shows nothing.
    if listed.contains(&subject) {
        forget(tables, |subject| !listed.contains(subject));
    }
    Ok(())
}

/// Forgets the schemas of each table that has one of these subjects.
fn forget(tables: &mut TableStates, is_gone: impl Fn(&String) -> bool) {
    let stale = tables.iter().filter(|(_, state)| state.schemas.keys().any(&is_gone));
    for name in Vec::from_iter(stale.map(|(name, _)| name.clone())) {
        tables.edit(&name).schemas.clear();
    }
}

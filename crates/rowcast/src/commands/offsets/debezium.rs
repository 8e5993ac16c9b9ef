//! Debezium's offset for MySQL or MariaDB, as Kafka Connect's REST API shows it and takes it.

use std::fmt::Display;
use std::path::Path;

use rowcast_casting::TableName;
use rowcast_decoder::{DomainPosition, GtidSet, LogPosition};
use rowcast_engine::failure::Failure;
use rowcast_engine::halt::Code;
use rowcast_engine::position::History;
use rowcast_engine::settings::Rules;
use rowcast_engine::state::Checkpoint;
use rowcast_settings::file::read_text;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::target::Target;

/// Where Debezium stopped. The fields have Debezium's names.
#[derive(Deserialize)]
pub struct DebeziumOffset {
    pub file: String,
    /// The position in `file`. Within a transaction, it is where the transaction's GTID event ends, or
    /// on MariaDB where that starts.
    pub pos: u64,
    /// The transactions before the one that the offset is in. A server with no GTIDs gives none.
    #[serde(default)]
    gtids: Option<String>,
    /// When the last event that Debezium published was logged, in seconds since 1970.
    #[serde(default)]
    pub ts_sec: Option<u64>,
    /// Which event of the transaction was being published. The BEGIN is event 0.
    #[serde(default)]
    pub event: u64,
    /// How many rows of that event were published.
    #[serde(default)]
    pub row: u32,
    /// The transaction that was open. Debezium stores it only with transaction metadata.
    #[serde(default)]
    transaction_id: Json,
    /// The kind of snapshot that was running. Older releases store a boolean.
    #[serde(default)]
    snapshot: Json,
    #[serde(default)]
    snapshot_completed: bool,
    /// A text that names the tables which an incremental snapshot had yet to finish.
    #[serde(default)]
    incremental_snapshot_collections: String,
}

/// Why some JSON holds no offset that a connector could go on from.
#[derive(Debug, thiserror::Error)]
pub enum OffsetError {
    #[error("it must be Connect's reply to GET /connectors/NAME/offsets")]
    NoOffsets,
    #[error("it has no offset for the topic.prefix {0}")]
    NoneForPrefix(String),
    #[error("its offset is not one of Debezium's for MySQL or MariaDB")]
    OtherConnector,
    #[error(
        "Debezium's first snapshot is unfinished, or nothing has followed it. Fix: let it finish and publish \
         one change, or run `rowcast offsets reset`, which snapshots every table"
    )]
    InInitialSnapshot,
}

impl From<OffsetError> for Failure {
    fn from(error: OffsetError) -> Self {
        Self::refused(error.to_string())
    }
}

impl DebeziumOffset {
    /// Reads the connector's offset from a file that holds Kafka Connect's reply.
    pub fn read(rules: &Rules, path: &Path) -> Result<Self, Failure> {
        let refused =
            |cause: &dyn Display| Failure::refused(format!("{}: {cause}", path.display()));
        let text = read_text(path).map_err(|error| Failure::refused(error.to_string()))?;
        let reply: Json = serde_json::from_str(&text)
            .map_err(|error| refused(&format!("the file is not valid JSON: {error}")))?;
        let offset = Self::from_json(rules, &reply).map_err(|error| refused(&error))?;
        offset.ok_or_else(|| refused(&"its offset is null"))
    }

    /// Picks the connector's offset from Kafka Connect's list of offsets. `None` if the offset is null.
    pub fn from_json(rules: &Rules, body: &Json) -> Result<Option<Self>, OffsetError> {
        let entries = body.get("offsets").and_then(Json::as_array).ok_or(OffsetError::NoOffsets)?;
        let prefix = &rules.format.topic_prefix;
        let is_ours =
            |entry: &&Json| entry.pointer("/partition/server").is_some_and(|it| it == prefix);
        let entry = entries.iter().rfind(is_ours);
        let entry = entry.ok_or_else(|| OffsetError::NoneForPrefix(prefix.clone()))?;
        let offset = entry.get("offset").and_then(|json| Option::<Self>::deserialize(json).ok());
        match offset.ok_or(OffsetError::OtherConnector)? {
            Some(offset) if offset.is_in_initial_snapshot() => Err(OffsetError::InInitialSnapshot),
            offset => Ok(offset),
        }
    }

    pub fn is_between_transactions(&self) -> bool {
        self.event == 0 && self.row == 0
    }

    /// Whether the offset is known to be in a transaction, if only at the transaction's BEGIN.
    pub fn has_open_transaction(&self) -> bool {
        !self.is_between_transactions() || !self.transaction_id.is_null()
    }

    /// The offset's GTIDs, if it has any and they name all that the server logs. Otherwise its place.
    pub async fn target(&self, history: &History<'_>) -> Result<Target, Failure> {
        let (text, place) =
            (self.gtids.as_deref().unwrap_or_default(), LogPosition::new(&self.file, self.pos));
        let refused =
            |error: &dyn Display| Failure::refused(format!("the offset's gtids are {error}"));
        if history.server.domains.is_some() {
            let passed: DomainPosition = text.parse().map_err(|error| refused(&error))?;
            // The place is more exact, but holds only on the server that Debezium read. Debezium's GTIDs
            // include the open transaction if none came before it.
            let before = history.domains_at(place).await?;
            let is_here = passed.is_empty()
                || before
                    .is_some_and(|it| it == passed || it.is_empty() && self.has_open_transaction());
            return Ok(if is_here { Target::Place(place) } else { Target::Domains(passed) });
        }
        match text.parse::<GtidSet>().map_err(|error| refused(&error))? {
            gtids if history.server.has_gtids && !gtids.is_empty() => Ok(Target::Gtids(gtids)),
            _ => Ok(Target::Place(place)),
        }
    }

    fn is_in_initial_snapshot(&self) -> bool {
        [json!(true), json!("true"), json!("INITIAL")].contains(&self.snapshot)
            && !self.snapshot_completed
    }

    pub fn is_in_blocking_snapshot(&self) -> bool {
        self.snapshot == "BLOCKING" && !self.snapshot_completed
    }

    pub fn is_in_incremental_snapshot_of(&self, name: &TableName) -> bool {
        let mut words = self.incremental_snapshot_collections.split(['"', ',']);
        words.any(|word| word == name.to_string())
    }
}

/// Debezium knows the earlier definitions of its tables, so it can get past DDL that rowcast cannot
/// undo. This turns such a halt into a refusal that says so, and leaves any other failure as it is.
pub fn refuse_unknown(failure: Failure) -> Failure {
    match failure {
        Failure::Halted(halt) if halt.code == Code::DefinitionUnknown => Failure::refused(format!(
            "definition_unknown: after Debezium's offset, {}. Fix: let Debezium publish up to the present, and \
             import its offset then",
            halt.cause
        )),
        failure => failure,
    }
}

/// A checkpoint as Debezium's offset, in Kafka Connect's list of offsets.
pub fn to_json(rules: &Rules, checkpoint: Option<&Checkpoint>) -> Json {
    let entry = checkpoint.map(|checkpoint| {
        let (file, position) = checkpoint.file_and_offset();
        let are_gtids_exact = checkpoint.places.is_empty()
            || checkpoint.places.len() == 1 && checkpoint.domains.is_some();
        let offset = match are_gtids_exact {
            true => json!({"file": file, "pos": position, "gtids": checkpoint.gtids()}),
            false => json!({"file": file, "pos": position}),
        };
        json!({"partition": {"server": rules.format.topic_prefix}, "offset": offset})
    });
    json!({"offsets": Vec::from_iter(entry)})
}

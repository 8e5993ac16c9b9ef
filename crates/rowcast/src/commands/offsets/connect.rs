//! Debezium's offset, as Kafka Connect's REST API shows and takes it.

use std::path::Path;

use rowcast_decoder::GtidSet;
use rowcast_sink::Stored;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::commands::{connect_kafka, print};
use crate::config::{Config, read_text};
use crate::failure::Failure;

#[derive(Deserialize)]
pub struct Offset {
    pub file: String,
    /// Within a transaction, where its GTID event ends.
    pub pos: u64,
    /// Those before that transaction.
    #[serde(default)]
    gtids: String,
    /// Of the transaction's events, with BEGIN as 0, the one that was being published.
    #[serde(default)]
    pub event: u64,
    /// How many of that event's rows were.
    #[serde(default)]
    pub row: u32,
    /// With transaction metadata, the transaction that was open.
    #[serde(default)]
    transaction_id: Json,
    #[serde(default)]
    snapshot: Json,
    #[serde(default)]
    snapshot_completed: bool,
    /// The tables that an incremental snapshot had yet to finish, in a text that names them.
    #[serde(default)]
    pub incremental_snapshot_collections: String,
}

impl Offset {
    pub fn read(config: &Config, path: &Path) -> Result<Self, Failure> {
        let refused = |cause: &str| Failure::refused(format!("{}: {cause}", path.display()));
        let reply: Json = serde_json::from_str(&read_text(path).map_err(Failure::refused)?)
            .map_err(|error| refused(&format!("the file is not valid JSON: {error}")))?;
        Self::find(config, &reply)
            .map_err(|cause| refused(&cause))?
            .ok_or_else(|| refused("its offset is null"))
    }

    /// The connector's among those of Connect's shape. `None` if it is null.
    pub fn find(config: &Config, reply: &Json) -> Result<Option<Self>, String> {
        let all = reply.get("offsets").and_then(Json::as_array);
        let all = all.ok_or("it must be Connect's reply to GET /connectors/NAME/offsets")?;
        let prefix = &config.rules.format.topic_prefix;
        let ours = all
            .iter()
            .rfind(|it| it.pointer("/partition/server").is_some_and(|server| server == prefix));
        let ours = ours.ok_or_else(|| format!("it has no offset for the topic.prefix {prefix}"))?;
        let offset = ours.get("offset").and_then(|offset| Option::<Self>::deserialize(offset).ok());
        let Some(offset) = offset.ok_or("its offset is not one of Debezium's for MySQL")? else {
            return Ok(None);
        };
        let is_first_copy =
            [json!(true), json!("true"), json!("INITIAL")].contains(&offset.snapshot);
        if is_first_copy && !offset.snapshot_completed {
            return Err(
                "Debezium's first snapshot is unfinished, or nothing has followed it. Fix: let it finish and publish \
                 one change, or run `rowcast offsets reset`, which copies every table".into(),
            );
        }
        Ok(Some(offset))
    }

    pub fn is_between_transactions(&self) -> bool {
        self.event == 0 && self.row == 0
    }

    /// Whether it is in a transaction, if only at its BEGIN.
    pub fn has_open_transaction(&self) -> bool {
        !self.is_between_transactions() || !self.transaction_id.is_null()
    }

    pub fn gtids(&self) -> Result<GtidSet, Failure> {
        self.gtids.parse().ok().filter(|set: &GtidSet| !set.is_empty()).ok_or_else(|| {
            Failure::refused("Debezium's offset has no GTIDs. Fix: set gtid_mode=ON, restart Debezium, and let it publish a change")
        })
    }

    pub fn is_in_blocking_snapshot(&self) -> bool {
        self.snapshot == "BLOCKING" && !self.snapshot_completed
    }
}

pub fn export(config: &Config) -> Result<(), Failure> {
    let (cluster, reader) = connect_kafka(config)?;
    super::refuse_if_running(config, &cluster)?;
    let (stored, _) = config.store.load(&cluster, &reader)?;
    let checkpoint = stored
        .checkpoint
        .as_ref()
        .ok_or_else(|| Failure::refused("the connector has no checkpoint"))?;
    for split in &checkpoint.splits {
        tracing::warn!(
            "a part of {} is published, and Debezium will publish all of it",
            split.gtid
        );
    }
    for (name, _) in
        stored.tables.iter().filter(|(_, it)| it.copy.is_some() || it.needs_resync.is_some())
    {
        tracing::warn!(
            "{name} has an unfinished copy or needs_resync, and Debezium will not know it"
        );
    }
    print(format_args!("{:#}", as_connects(config, &stored)))
}

pub fn as_connects(config: &Config, stored: &Stored) -> Json {
    let offsets = stored.checkpoint.iter().map(|checkpoint| {
        let offset = json!({"file": checkpoint.file, "pos": checkpoint.position, "gtids": checkpoint.gtid_set});
        json!({"partition": {"server": config.rules.format.topic_prefix}, "offset": offset})
    });
    json!({"offsets": Vec::from_iter(offsets)})
}

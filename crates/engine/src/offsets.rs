//! Stores a position that a person has chosen, for the `rowcast offsets` commands.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use rowcast_decoder::TransactionId;

use crate::commit::{BufferLimits, Committer};
use crate::definitions::DefinitionStore;
use crate::failure::Failure;
use crate::io::Io;
use crate::ownership;
use crate::position::{Holds, Position};
use crate::request::KafkaRequest;
use crate::settings::EngineSettings;
use crate::state::{Checkpoint, TableState, TopicsBaseline};
use crate::tables::TableStates;
use crate::topics::{TopicResolver, TopicStates};
use crate::writer::Writer;

#[derive(Default)]
pub struct Move {
    /// The checkpoint that the move was planned from. Nothing is stored if it has changed since.
    pub from: Option<Checkpoint>,
    /// `None` removes the checkpoint, so that the next start goes on from the server's present.
    pub to: Option<Position>,
    /// `None` gives up the history of every held table. Otherwise they stay held.
    pub skipped: Option<Skipped>,
    /// The tables whose changes a person chose to skip.
    pub flagged: Vec<TableName>,
    /// The tables that may have changes which the server has purged. They are resynced at once.
    pub recovered: Vec<TableName>,
    /// The reason that the flags of all these tables give.
    pub flag: &'static str,
    /// For an import, the tables' states as Debezium has left their topics.
    pub imported: Option<BTreeMap<TableName, TableState>>,
    /// The tables' definitions at the new position, if they have been worked out.
    pub definitions: Option<DefinitionStore>,
    /// The states from when the connector had another `state.prefix`, for what is hidden and which tables have moved.
    pub earlier_tables: BTreeMap<TableName, TableState>,
}

/// Transactions that held tables must pass over too.
pub struct Skipped {
    pub transactions: Vec<TransactionId>,
    /// The one table that passes over them. `None` is every table.
    pub table: Option<TableName>,
}

/// Takes the connector over, and stores the move in one Kafka transaction.
pub async fn store_move(io: &Io, settings: &EngineSettings, planned: Move) -> Result<(), Failure> {
    io.kafka(KafkaRequest::Claim).await?;
    let outcome = commit_move(io, settings, planned).await;
    ownership::close_producer(io).await;
    outcome
}

async fn commit_move(io: &Io, settings: &EngineSettings, planned: Move) -> Result<(), Failure> {
    let mut take_over = ownership::take_over(io, settings, settings.batch_bytes).await?;
    let stored = std::mem::take(&mut take_over.stored);
    if stored.checkpoint != planned.from {
        return Err(Failure::refused("nothing was changed, since the connector has run meanwhile"));
    }
    let reset = planned.to.is_none().then(|| stored.signal_offsets());
    let mut tables = TableStates::new(settings, stored.tables, false);
    if let Some(definitions) = planned.definitions {
        tables.definitions = definitions;
        tables.definitions.replace(&stored.definitions);
    }
    let mut topics = TopicResolver::new(
        io,
        settings,
        TopicStates::new(stored.topics, io.now()),
        take_over.has_large_batches,
    );
    let (limits, timeout) = (BufferLimits::default(), settings.transaction_timeout);
    let mut committer = Committer::new(io, &take_over, planned.to, limits, timeout);
    committer.holds = Holds::of(&stored.holds)?;
    let mut given_up = Vec::new();
    for name in committer.holds.stopped_tables() {
        match &planned.skipped {
            Some(Skipped { table: Some(table), .. }) if *table != name => {}
            Some(Skipped { transactions, .. }) => {
                let position = committer.holds.position_mut(&name);
                position.into_iter().for_each(|it| transactions.iter().for_each(|id| it.skip(id)));
            }
            None => {
                committer.holds.remove(&name);
                given_up.push(name);
            }
        }
    }
    let mut states = committer.state_writer();
    states.forget_halt()?;
    states.reset(reset.as_ref())?;
    if let Some(imported) = planned.imported {
        topics.accept_all(false).await?;
        states.baseline(Some(&TopicsBaseline::default()))?;
        imported.into_iter().for_each(|(name, state)| *tables.edit(&name) = state);
    } else if stored.baseline.is_none() {
        // The new checkpoint would vouch for counts that a release which keeps none has outdated.
        states.baseline(None)?;
    }
    for (name, earlier) in planned.earlier_tables {
        tables.keep_if_moved(&name, &earlier);
        tables.keep_hidden(&name, earlier.hidden);
    }
    planned.flagged.iter().for_each(|name| tables.flag_skipped(name, planned.flag));
    given_up.iter().for_each(|name| {
        tables.recover_or_flag(name, "the checkpoint was moved while it was held")
    });
    planned.recovered.iter().for_each(|name| tables.recover(name, planned.flag));
    Writer::new(io, settings, tables, committer, topics, Vec::new()).commit_now().await
}

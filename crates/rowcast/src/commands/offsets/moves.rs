//! Works out what `offsets set`, `skip` and `reset` would store, and says what that means. Nothing
//! here writes.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;
use rowcast_decoder::{Gtid, GtidSet};
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::ServerState;
use rowcast_engine::position::Position;
use rowcast_engine::state::{Reset, ResyncCause, StoredState, TableState};

use super::{repairs, transactions};
use crate::connections::connect_mysql;
use crate::context::Context;

/// A move that is yet to be confirmed and stored.
#[derive(Default)]
pub struct PlannedMove {
    /// `None` removes the checkpoint.
    pub to: Option<Position>,
    /// The tables whose changes the move skips.
    pub flagged: Vec<TableName>,
    /// The tables that may have changes which the server has purged.
    pub recovered: Vec<TableName>,
    /// The reason that the flags of all these tables give.
    pub flag: &'static str,
    /// For an import, the state that each table gets.
    pub imported: Option<BTreeMap<TableName, TableState>>,
    /// Sentences that say what is lost or repeated.
    pub consequences: Vec<String>,
}

/// What a move does to the topics.
#[derive(Default)]
struct Impact {
    /// The tables whose topics will no longer equal them.
    tables: BTreeSet<TableName>,
    consequences: Vec<String>,
}

pub async fn skip(context: &Context<'_>, stored: &StoredState) -> Result<PlannedMove, Failure> {
    let (Some(checkpoint), Some(halt)) = (&stored.checkpoint, &stored.halt) else {
        return Err(Failure::refused("the connector has not halted, so there is nothing to skip"));
    };
    let (mut position, mut lost) = (Position::of(checkpoint.clone())?, GtidSet::new());
    for gtid in halt.gtids.iter().filter_map(|gtid| gtid.parse::<Gtid>().ok()) {
        if !position.done().contains(&gtid) {
            lost.insert(&gtid);
            position.skip(&gtid);
        }
    }
    if lost.is_empty() {
        return Err(Failure::refused(format!(
            "the halt {} is in no transaction that could be skipped. Fix: apply the halt's other fix, or run `rowcast offsets reset`",
            halt.code
        )));
    }
    let mut impact = Impact::default();
    impact.say(format!("The changes of {lost} are never published. Nothing is repeated."));
    impact.tables = impact.tables_changed_by(context, stored, &lost).await;
    Ok(impact.into_move(context, stored, position, "a transaction was skipped").await)
}

pub async fn set(
    context: &Context<'_>,
    stored: &StoredState,
    wanted: &GtidSet,
) -> Result<PlannedMove, Failure> {
    // Unlike a failure of the engine's connection, a failure of this one names the settings to check.
    connect_mysql(context.config)?;
    let server = context.server_state().await?;
    check_in_binlog(&server, wanted)?;
    let mut impact = Impact::default();
    let mut position = match stored.checkpoint.clone() {
        Some(checkpoint) => {
            let mut old = Position::of(checkpoint)?;
            impact.assess(context, stored, &server, &mut old, wanted).await?;
            old.moved_to(wanted.clone())
        }
        None => {
            impact.say(format!(
                "There is no checkpoint, so what was published before is not known. The stream starts after [{wanted}]."
            ));
            impact.tables.extend(known_tables(context, stored));
            let mut position = Position::placed(wanted.clone());
            let Reset { next_signal, next_topic_signal } = stored.signal_offsets();
            (position.next_signal, position.next_topic_signal) = (next_signal, next_topic_signal);
            position
        }
    };
    context.history(&server).note(&mut position).await?;
    Ok(impact.into_move(context, stored, position, "the checkpoint was moved").await)
}

/// A reset works without MySQL. It then just cannot name the transactions that it loses.
pub async fn reset(context: &Context<'_>, stored: &StoredState) -> PlannedMove {
    let mut so_far = String::new();
    if let Some(checkpoint) = &stored.checkpoint
        && let Ok(done) = checkpoint.gtid_set.parse()
        && let Ok(server) = context.server_state().await
    {
        so_far = format!(", so far [{}],", server.executed.difference(&done));
    }
    let mut consequences = vec![format!(
        "The next start is at the server's present. The unpublished changes before it{so_far} are never published."
    )];
    let tables = stored.tables.iter().filter(|(name, state)| {
        context.rules.captures(name) && !state.phase.is_dropped() && !state.phase.is_uncaptured()
    });
    let tables = tables.map(|(name, state)| (name, Some(state)));
    consequences.extend(repairs::describe(context, ResyncCause::Recovery, tables).await);
    PlannedMove { to: None, consequences, ..PlannedMove::default() }
}

/// Fails unless the server can stream from right after `wanted`.
fn check_in_binlog(server: &ServerState, wanted: &GtidSet) -> Result<(), Failure> {
    let (unknown, purged) = (wanted.difference(&server.logged()), server.purged.difference(wanted));
    if !unknown.is_empty() {
        return Err(Failure::refused(format!(
            "the server never executed {unknown}. Fix: give a part of its gtid_executed"
        )));
    }
    if !purged.is_empty() {
        return Err(Failure::refused(format!(
            "the server has purged {purged}, so the stream cannot start before them. Fix: add them to the set"
        )));
    }
    Ok(())
}

/// The captured tables that the connector has a state for.
fn known_tables(context: &Context<'_>, stored: &StoredState) -> Vec<TableName> {
    stored.tables.keys().filter(|name| context.rules.captures(name)).cloned().collect()
}

/// Whether the position holds transactions that are not in this server's history.
async fn has_diverged(
    context: &Context<'_>,
    server: &ServerState,
    position: &mut Position,
) -> Result<bool, Failure> {
    if !server.logged().contains_all(position.done()) {
        return Ok(true);
    }
    match context.history(server).check(position, false).await {
        Ok(()) => Ok(false),
        Err(Failure::Halted(_)) => Ok(true),
        Err(failure) => Err(failure),
    }
}

impl Impact {
    fn say(&mut self, sentence: impl Into<String>) {
        self.consequences.push(sentence.into());
    }

    /// Adds what is lost and what is repeated by a move from `old` to after `wanted`.
    async fn assess(
        &mut self,
        context: &Context<'_>,
        stored: &StoredState,
        server: &ServerState,
        old: &mut Position,
        wanted: &GtidSet,
    ) -> Result<(), Failure> {
        let (lost, repeated) = (wanted.difference(old.done()), old.done().difference(wanted));
        let has_diverged = has_diverged(context, server, old).await?;
        if has_diverged {
            self.say("The topics hold transactions that this server does not have.");
            self.tables.extend(known_tables(context, stored));
        }
        if lost.is_empty() {
            self.say("Nothing is lost.");
        } else {
            self.say(format!("The changes of {lost} are never published."));
            let changed = self.tables_changed_by(context, stored, &lost).await;
            self.tables.extend(changed);
        }
        if repeated.is_empty() {
            self.say("Nothing is repeated.");
            return Ok(());
        }
        self.say(format!("The changes of {repeated} are published a second time."));
        // A keyed topic ends up right again, but a keyless topic gets those rows twice.
        let is_keyless = |name: &TableName| {
            stored.tables.get(name).is_some_and(|it| it.published && it.key_schema_id.is_none())
        };
        if !has_diverged && stored.tables.keys().any(is_keyless) {
            let changed = self.tables_changed_by(context, stored, &repeated).await;
            self.tables.extend(changed.into_iter().filter(is_keyless));
        }
        Ok(())
    }

    /// If the transactions cannot be read, it says so, and returns every known table.
    async fn tables_changed_by(
        &mut self,
        context: &Context<'_>,
        stored: &StoredState,
        gtids: &GtidSet,
    ) -> BTreeSet<TableName> {
        let known = known_tables(context, stored);
        let cause = match transactions::changed_tables(context, gtids, &known).await {
            Ok(changed) => return changed,
            Err(Failure::Halted(halt)) => halt.cause,
            Err(failure) => failure.to_string(),
        };
        self.say(format!("Any table may be affected, since they cannot be read: {cause}."));
        known.into_iter().collect()
    }

    /// A move to `position` that flags the affected tables, with `flag` as the reason.
    async fn into_move(
        mut self,
        context: &Context<'_>,
        stored: &StoredState,
        position: Position,
        flag: &'static str,
    ) -> PlannedMove {
        if self.tables.is_empty() {
            self.say("No table is flagged.");
        }
        let tables = self.tables.iter().map(|name| (name, stored.tables.get(name)));
        self.consequences.extend(repairs::describe(context, ResyncCause::Flag, tables).await);
        let (flagged, consequences) = (self.tables.into_iter().collect(), self.consequences);
        PlannedMove { to: Some(position), flagged, flag, consequences, ..PlannedMove::default() }
    }
}

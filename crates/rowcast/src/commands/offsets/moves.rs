//! Works out what `offsets set`, `skip` and `reset` would store, and says what that means. Nothing
//! here writes.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_decoder::GtidSet;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::{ServerState, TransactionSet};
use rowcast_engine::offsets::{Move, Skipped};
use rowcast_engine::position::{Position, Preceding};
use rowcast_engine::state::{Hold, Reset, ResyncCause, StoredState};

use super::{repairs, transactions};
use crate::connections::connect_mysql;
use crate::context::Context;
use crate::target::Target;

const SKIPPED: &str = "a transaction was skipped";

/// A move that is yet to be confirmed and stored.
pub struct PlannedMove {
    /// It lacks what it was planned from, which is added when it is stored.
    pub change: Move,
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
        let held = if stored.holds.is_empty() { "" } else { ". Fix: name the held table" };
        return Err(Failure::refused(format!(
            "the connector has not halted, so there is nothing to skip{held}"
        )));
    };
    let (mut position, mut lost) = (Position::of(checkpoint.clone())?, TransactionSet::default());
    for id in halt.transactions() {
        if !position.done().contains(&id) {
            lost.insert(&id);
            position.skip(&id);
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
    let mut planned = impact.into_move(context, stored, position, SKIPPED).await;
    planned.change.skipped =
        Some(Skipped { transactions: halt.transactions().collect(), table: None });
    Ok(planned)
}

/// The connector's own checkpoint stays where it is.
pub async fn skip_for_table(
    context: &Context<'_>,
    stored: &StoredState,
    table: &str,
) -> Result<PlannedMove, Failure> {
    let is_it = |(name, hold): &(&TableName, &Hold)| {
        name.to_string() == table && hold.stops_changes() && !hold.halt.gtids.is_empty()
    };
    let (Some((name, hold)), Some(checkpoint)) =
        (stored.holds.iter().find(is_it), &stored.checkpoint)
    else {
        return Err(Failure::refused(format!(
            "no transaction holds {table}, so there is nothing to skip"
        )));
    };
    let (lost, mut impact) =
        (TransactionSet::from_iter(hold.halt.transactions()), Impact::default());
    impact
        .say(format!("The changes of {lost} to {name} are never published. Nothing is repeated."));
    impact.tables.insert(name.clone());
    let mut planned =
        impact.into_move(context, stored, Position::of(checkpoint.clone())?, SKIPPED).await;
    planned.change.skipped = Some(Skipped {
        transactions: hold.halt.transactions().collect(),
        table: Some(name.clone()),
    });
    Ok(planned)
}

pub async fn set(
    context: &Context<'_>,
    stored: &StoredState,
    target: &Target,
) -> Result<PlannedMove, Failure> {
    // Unlike a failure of the engine's connection, a failure of this one names the settings to check.
    connect_mysql(context.config)?;
    let server = context.server_state().await?;
    let wanted = &transactions_before(context, &server, target).await?;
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
        && let Some(done) = checkpoint.done()
        && let Ok(server) = context.server_state().await
    {
        so_far = format!(", so far [{}],", done.lacks(&server.visible()));
    }
    let mut consequences = vec![format!(
        "The next start is at the server's present. The unpublished changes before it{so_far} are never published."
    )];
    let tables = stored.tables.iter().filter(|(name, state)| {
        context.rules.captures(name) && !state.phase.is_dropped() && !state.phase.is_uncaptured()
    });
    let tables = tables.map(|(name, state)| (name, Some(state)));
    consequences.extend(repairs::describe(context, ResyncCause::Recovery, tables).await);
    PlannedMove { change: Move { to: None, ..Move::default() }, consequences }
}

/// Fails unless the server can stream from the target.
async fn transactions_before(
    context: &Context<'_>,
    server: &ServerState,
    target: &Target,
) -> Result<TransactionSet, Failure> {
    match target {
        Target::Domains(passed) => context.history(server).transactions_up_to(passed.clone()).await,
        Target::Gtids(_) if server.domains.is_some() => Err(Failure::refused(
            "the server is MariaDB. Fix: give its GTIDs as DOMAIN-SERVER-SEQUENCE, or a place as FILE:OFFSET",
        )),
        Target::Gtids(_) if !server.has_gtids => Err(Failure::refused(
            "the server's gtid_mode is not ON, so GTIDs do not name all its transactions. Fix: give a place as FILE:OFFSET",
        )),
        Target::Gtids(gtids) => check_in_binlog(server, gtids).map(|()| gtids.clone().into()),
        Target::Place(place) => match context.history(server).preceding(*place).await? {
            Preceding { done, is_boundary: true } => Ok(done),
            Preceding { done, .. } => Err(Failure::refused(format!(
                "{place} is not between two transactions. Fix: give the start of one, such as {}",
                done.first_gap().unwrap_or_default()
            ))),
        },
    }
}

/// Fails unless the server can stream from right after `wanted`.
fn check_in_binlog(server: &ServerState, wanted: &GtidSet) -> Result<(), Failure> {
    let (unknown, purged) =
        (wanted.difference(&server.logged().gtids), server.purged.difference(wanted));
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
    let history = context.history(server);
    let outcome = match history.align(position).await {
        Ok(()) if !server.logged().contains_all(position.done()) => return Ok(true),
        Ok(()) => history.check(position, false).await,
        failed => failed,
    };
    match outcome {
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
        wanted: &TransactionSet,
    ) -> Result<(), Failure> {
        let has_diverged = has_diverged(context, server, old).await?;
        let (lost, repeated) = (old.done().lacks(wanted), wanted.lacks(old.done()));
        if old.done().has_places() && !wanted.has_places() {
            self.say("Any change with no GTID that is not yet published never will be.");
            self.tables.extend(known_tables(context, stored));
        }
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
        wanted: &TransactionSet,
    ) -> BTreeSet<TableName> {
        let known = known_tables(context, stored);
        let cause = match transactions::changed_tables(context, wanted, &known).await {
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
        PlannedMove {
            change: Move { to: Some(position), flagged, flag, ..Move::default() },
            consequences,
        }
    }
}

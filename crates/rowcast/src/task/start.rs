//! Decides where the stream starts, and refuses a start that would lose or mix up rows.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_sink::{Reset, Stored};
use rowcast_source::{Mysql, ServerState};

use super::position::{Position, UNLISTED};
use crate::config::{Config, SnapshotMode};
use crate::failure::Failure;
use crate::halt::Code;
use crate::ledger::Ledger;

pub struct Start {
    pub position: Position,
    pub server: ServerState,
    /// The captured tables that the server has.
    pub present: BTreeSet<TableName>,
}

pub fn find(
    config: &Config,
    stored: &Stored,
    is_restart: bool,
    ledger: &mut Ledger,
) -> Result<Start, Failure> {
    let mut mysql = Mysql::connect(&config.mysql)?;
    if is_restart {
        check_still_fit(config, &mut mysql)?;
    }
    let resumed = stored.checkpoint.clone().map(Position::of).transpose()?;
    if let Some(position) = &resumed {
        check_executed(&mut mysql, position)?;
    }
    // Before the catalogue is read, so that the stream sees whatever that misses.
    let (server, older_xids) = present_state(&mut mysql)?;
    let present = crate::servers::captured_tables(config, &mut mysql)?;
    let is_first_start = resumed.is_none() && stored.reset.is_none();
    let Reset { next_signal, next_topic_signal } = stored.signal_offsets();
    let (position, gap) = match resumed {
        Some(position) if is_kept(config, &server, &position)? => (Some(position), None),
        Some(_) => (None, Some("the server purged changes before they were read")),
        None if is_first_start && config.snapshots.mode == SnapshotMode::Recovery => {
            return Err(Failure::refused(
                "snapshot.mode=recovery needs a checkpoint. Fix: run `rowcast offsets import`, or use no_data",
            ));
        }
        None if is_first_start && config.snapshots.mode == SnapshotMode::Never => {
            (Some(Position::placed(server.purged.clone(), 0)), None)
        }
        None => (None, stored.reset.as_ref().map(|_| "the checkpoint was reset")),
    };
    gap.into_iter().for_each(|reason| ledger.mend_all(reason));
    ledger.reconcile(&present);
    let position = position.unwrap_or_else(|| Position {
        next_topic_signal,
        ..Position::after(server.executed.clone(), older_xids, next_signal)
    });
    Ok(Start { position, server, present })
}

/// Fails as a start from this position would.
pub fn check_position(
    config: &Config,
    mysql: &mut Mysql,
    position: &Position,
) -> Result<(), Failure> {
    check_executed(mysql, position)?;
    is_kept(config, &mysql.state()?, position).map(drop)
}

/// Whether the server still has all that follows the position. If not, it halts unless that is to be healed.
fn is_kept(config: &Config, server: &ServerState, position: &Position) -> Result<bool, Failure> {
    let lost = server.purged.difference(&position.done);
    match lost.is_empty() || config.snapshots.heals_purges {
        true => Ok(lost.is_empty()),
        false => {
            Err(Failure::halted(Code::PositionPurged, format!("the server has purged {lost}")))
        }
    }
}

/// A failover may have led to a server that logs too little, or to one that is not yet promoted.
fn check_still_fit(config: &Config, mysql: &mut Mysql) -> Result<(), Failure> {
    let tables = crate::servers::captured_tables(config, mysql)?;
    match crate::servers::unmet_prerequisites(mysql, &tables)? {
        unmet if unmet.is_empty() => Ok(()),
        unmet => Err(Failure::Passing(unmet.join("; "))),
    }
}

fn check_executed(mysql: &mut Mysql, position: &Position) -> Result<(), Failure> {
    let begun = position.begun();
    if mysql.has_executed(&begun)? {
        return Ok(());
    }
    let missing = begun.difference(&mysql.state()?.executed);
    if missing.is_empty() {
        Ok(())
    } else if mysql.is_replica()? {
        Err(Failure::Passing(format!("the server is a replica that has yet to execute {missing}")))
    } else {
        Err(Failure::halted(Code::PositionDiverged, format!("the server never executed {missing}")))
    }
}

/// With the XA transactions that were prepared at about that moment, on either side of it.
fn present_state(mysql: &mut Mysql) -> Result<(ServerState, Vec<String>), Failure> {
    let (before, server, after) = (mysql.prepared_xids()?, mysql.state()?, mysql.prepared_xids()?);
    let xids: BTreeSet<_> = match before.zip(after) {
        Some((before, after)) => before.into_iter().chain(after).collect(),
        None => [UNLISTED.to_owned()].into(),
    };
    Ok((server, xids.into_iter().collect()))
}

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
        check_logged(&mut mysql, position)?;
    }
    // Before the catalogue is read, so that the stream sees whatever that misses.
    let (server, older_xids) = present_state(&mut mysql)?;
    let present = crate::servers::captured_tables(config, &mut mysql)?;
    check_filters(config, (&mut mysql, &server), &present, is_restart)?;
    let is_first_start = stored.is_first_start();
    let Reset { next_signal, next_topic_signal } = stored.signal_offsets();
    let (position, gap) = match resumed {
        Some(mut position) if is_kept(config, &server, &position)? => {
            position.check_history((&config.mysql, &mut mysql, &server), true)?;
            (Some(position), None)
        }
        Some(position) => {
            check_loaded(&mut mysql, &server, &position)?;
            (None, Some("the server purged changes before they were read"))
        }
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
    let mut position = position.unwrap_or_else(|| Position {
        next_topic_signal,
        ..Position::after(server.executed.clone(), older_xids, next_signal)
    });
    position.note_history((&config.mysql, &mut mysql, &server))?;
    Ok(Start { position, server, present })
}

/// Fails as a start from this position would.
pub fn check_position(
    config: &Config,
    mysql: &mut Mysql,
    mut position: Position,
) -> Result<(), Failure> {
    check_logged(mysql, &position)?;
    let server = mysql.state()?;
    match is_kept(config, &server, &position)? {
        true => position.check_history((&config.mysql, mysql, &server), false),
        false => Ok(()),
    }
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

/// mysqldump's output sets gtid_purged before it loads any row, and logs none of them. A resync
/// that began then would leave the topics with a part of the dump, and count them as mended.
fn check_loaded(
    mysql: &mut Mysql,
    server: &ServerState,
    position: &Position,
) -> Result<(), Failure> {
    if !position.done.contains_all(&mysql.never_logged(server)?)
        && let Some(id) = mysql.loading_connection()?
    {
        return Err(Failure::Passing(format!(
            "gtid_purged was set, and MySQL's connection {id} has sql_log_bin off, as when it loads a dump. \
             The tables are resynced once it has finished, or after `rowcast offsets reset`"
        )));
    }
    Ok(())
}

/// A failover may have led to a server that logs too little, or to one that is not yet promoted.
fn check_still_fit(config: &Config, mysql: &mut Mysql) -> Result<(), Failure> {
    let tables = crate::servers::captured_tables(config, mysql)?;
    match crate::servers::unmet_prerequisites(mysql, &tables)? {
        unmet if unmet.is_empty() => Ok(()),
        unmet => Err(Failure::Passing(unmet.join("; "))),
    }
}

/// As with the prerequisites, a connector that has been running waits for the server to be put right.
fn check_filters(
    config: &Config,
    (mysql, server): (&mut Mysql, &ServerState),
    captured: &BTreeSet<TableName>,
    is_restart: bool,
) -> Result<(), Failure> {
    if config.rules.accepts_server_filters {
        return Ok(());
    }
    match mysql.filters(server.folds_names)?.problems(captured) {
        problems if problems.is_empty() => Ok(()),
        problems if is_restart => Err(Failure::Passing(problems.join("; "))),
        problems => Err(Failure::Refused(problems)),
    }
}

/// A transaction need not be visible: the stream may have read it while the server was committing it.
fn check_logged(mysql: &mut Mysql, position: &Position) -> Result<(), Failure> {
    let begun = position.begun();
    if mysql.state()?.logged().contains_all(&begun) || mysql.has_executed(&begun)? {
        return Ok(());
    }
    let missing = begun.difference(&mysql.state()?.logged());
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

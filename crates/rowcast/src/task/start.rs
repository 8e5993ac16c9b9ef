//! Decides where the stream starts, and refuses a start that would lose or mix up rows.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_sink::{Cluster, Reset, Route, Stored};
use rowcast_source::{Mysql, ServerState};

use super::position::{Position, UNLISTED};
use crate::config::{Config, SnapshotMode};
use crate::failure::Failure;
use crate::halt::Code;
use crate::ledger::Ledger;

pub const UNKNOWN_RECORDS_FIX: &str = "Fix: if Debezium wrote them, run `rowcast offsets import`. Otherwise use the \
    `name` of the connector that did, or another topic.prefix, or run `rowcast offsets reset`, which resyncs each \
    table's own topic and adds to a routed one";

pub struct Start {
    pub position: Position,
    pub server: ServerState,
    /// The captured tables that the server has.
    pub present: BTreeSet<TableName>,
}

pub fn find(
    config: &Config,
    cluster: &Cluster,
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
    adopt_topics(config, cluster, &present, is_first_start, ledger)?;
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

/// A topic that holds records of unknown origin may have rows that were deleted since, so it is
/// mended. A first start refuses it: it may be another connector's, or its checkpoint was lost.
fn adopt_topics(
    config: &Config,
    cluster: &Cluster,
    present: &BTreeSet<TableName>,
    is_first_start: bool,
    ledger: &mut Ledger,
) -> Result<(), Failure> {
    let is_unknown = |name: &&TableName| !ledger.get(name).is_some_and(|state| state.published);
    let unknown: Vec<_> = present.iter().filter(is_unknown).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    let existing = BTreeSet::from_iter(cluster.topic_names()?);
    let mut problems = Vec::new();
    for name in unknown {
        // On a routed topic they may well be another table's.
        let topic = match config.rules.format.route(name) {
            Route::Own(topic) => topic,
            Route::Routed(topic) | Route::Merged(topic) if is_first_start => topic,
            _ => continue,
        };
        if !existing.contains(&topic) || !cluster.holds_records(&topic, &config.kafka)? {
            continue;
        }
        match is_first_start {
            true => problems.push(format!(
                "the topic {topic} holds records, but this connector has no checkpoint"
            )),
            false if crate::planning::sharer(config, name, present).is_some() => {}
            false => ledger.adopt(name),
        }
    }
    if problems.is_empty() {
        return Ok(());
    }
    problems.dedup();
    problems.push(UNKNOWN_RECORDS_FIX.into());
    Err(Failure::Refused(problems))
}

//! Decides where the stream starts, and refuses a start that would lose or mix up rows.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_sink::{Checkpoint, Cluster};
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
    cluster: &Cluster,
    (checkpoint, was_reset): (Option<Checkpoint>, bool),
    ledger: &mut Ledger,
) -> Result<Start, Failure> {
    let mut mysql = Mysql::connect(&config.mysql)?;
    let stored = checkpoint.map(Position::of).transpose()?;
    if let Some(position) = &stored {
        check_executed(&mut mysql, position)?;
    }
    // Before the catalogue is read, so that the stream sees whatever that misses.
    let (server, older_xids) = present_state(&mut mysql)?;
    let present = crate::servers::captured_tables(config, &mut mysql)?;
    let next_signal = stored.as_ref().map_or(0, |position| position.next_signal);
    let (position, gap) = match stored {
        Some(position) if position.done.contains_all(&server.purged) => (Some(position), None),
        Some(_) if config.snapshots.mode == SnapshotMode::WhenNeeded => {
            (None, Some("the server purged changes before they were read"))
        }
        Some(position) => {
            let cause =
                format!("the server has purged {}", server.purged.difference(&position.done));
            return Err(Failure::halted(Code::PositionPurged, cause));
        }
        None => {
            adopt_topics(config, cluster, &present, was_reset, ledger)?;
            (None, was_reset.then_some("the checkpoint was reset"))
        }
    };
    gap.into_iter().for_each(|reason| ledger.mend_all(reason));
    ledger.reconcile(&present);
    let position = match position {
        Some(position) => position,
        None if was_reset => {
            let signals = cluster.spans(&config.store.signals_topic)?;
            Position::after(
                server.executed.clone(),
                older_xids,
                signals.first().map_or(0, |span| span.end),
            )
        }
        None => Position::after(server.executed.clone(), older_xids, next_signal),
    };
    Ok(Start { position, server, present })
}

fn check_executed(mysql: &mut Mysql, position: &Position) -> Result<(), Failure> {
    if mysql.has_executed(&position.done)? {
        return Ok(());
    }
    let missing = position.done.difference(&mysql.state()?.executed);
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

/// Topics that hold records are taken on only after a reset. Otherwise they may be another
/// connector's, or their checkpoint was lost, and rows deleted since would stay on them for good.
fn adopt_topics(
    config: &Config,
    cluster: &Cluster,
    present: &BTreeSet<TableName>,
    was_reset: bool,
    ledger: &mut Ledger,
) -> Result<(), Failure> {
    let existing = BTreeSet::from_iter(cluster.topic_names()?);
    let mut problems = Vec::new();
    for name in present {
        let topic = config.rules.format.topic(name);
        if !existing.contains(&topic)
            || cluster.spans(&topic)?.iter().all(|span| span.start == span.end)
        {
            continue;
        }
        ledger.edit(name).published = true;
        problems
            .push(format!("the topic {topic} holds records, but this connector has no checkpoint"));
    }
    if was_reset || problems.is_empty() {
        return Ok(());
    }
    problems.push(
        "Fix: use the `name` of the connector that wrote them, or another topic.prefix, or take them over with \
         `rowcast offsets reset`, which resyncs each"
            .into(),
    );
    Err(Failure::Refused(problems))
}

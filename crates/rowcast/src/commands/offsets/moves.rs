//! Works out what `offsets set`, `skip` and `reset` would do, and says it. Nothing here writes.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_decoder::{Gtid, GtidSet};
use rowcast_sink::{Reset, Stored, TableState};
use rowcast_source::Mysql;

use super::affected;
use crate::config::Config;
use crate::failure::Failure;
use crate::servers;
use crate::task::Position;

pub struct Move {
    /// `None` leaves the next start to begin at the server's present.
    pub to: Option<Position>,
    /// The tables to flag, and why.
    pub flags: (BTreeSet<TableName>, &'static str),
    /// For an import, what is known of each table from then on.
    pub states: Option<Vec<(TableName, TableState)>>,
    /// What is lost or repeated, a sentence a line.
    pub account: Vec<String>,
}

pub fn skip(config: &Config, stored: &Stored) -> Result<Move, Failure> {
    let (Some(checkpoint), Some(halt)) = (&stored.checkpoint, &stored.halt) else {
        return Err(Failure::refused("the connector has not halted, so there is nothing to skip"));
    };
    let (mut position, mut lost) = (Position::of(checkpoint.clone())?, GtidSet::new());
    for gtid in halt.gtids.iter().filter_map(|gtid| gtid.parse::<Gtid>().ok()) {
        if !position.done.contains(&gtid) {
            lost.insert(&gtid);
            position.skip(&gtid);
        }
    }
    if lost.is_empty() {
        return Err(Failure::refused(format!(
            "the halt {} is in no transaction that could be skipped. Fix: take its other way on, or `rowcast offsets reset`",
            halt.code
        )));
    }
    let mut account =
        vec![format!("The changes of {lost} are never published. Nothing is repeated.")];
    let tables = changed_by(config, stored, &lost, &mut account);
    Ok(flagging(position, tables, "a transaction was skipped", account))
}

pub fn set(config: &Config, stored: &Stored, wanted: &GtidSet) -> Result<Move, Failure> {
    let mut mysql = servers::connect_mysql(config)?;
    let server = mysql.state()?;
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
    let reason = "the checkpoint was moved";
    let Some(mut old) = stored.checkpoint.clone().map(Position::of).transpose()? else {
        let Reset { next_signal, next_topic_signal } = stored.signal_offsets();
        let mut position =
            Position { next_topic_signal, ..Position::placed(wanted.clone(), next_signal) };
        position.note_history((&config.mysql, &mut mysql, &server))?;
        let account = vec![format!(
            "There is no checkpoint, so what was published before is not known. The stream starts after [{wanted}]."
        )];
        return Ok(flagging(
            position,
            known_tables(config, stored).into_iter().collect(),
            reason,
            account,
        ));
    };
    let (lost, repeated) = (wanted.difference(&old.done), old.done.difference(wanted));
    let mut account = Vec::new();
    let mut tables = BTreeSet::new();
    let is_diverged = !server.logged().contains_all(&old.done)
        || match old.check_history((&config.mysql, &mut mysql, &server), false) {
            Err(Failure::Halted(_)) => true,
            checked => checked.map(|()| false)?,
        };
    if is_diverged {
        account.push("The topics hold transactions that this server does not have.".into());
        tables.extend(known_tables(config, stored));
    }
    if lost.is_empty() {
        account.push("Nothing is lost.".into());
    } else {
        account.push(format!("The changes of {lost} are never published."));
        tables.extend(changed_by(config, stored, &lost, &mut account));
    }
    if repeated.is_empty() {
        account.push("Nothing is repeated.".into());
    } else {
        account.push(format!("The changes of {repeated} are published a second time."));
        // A keyed topic ends up right again. A keyless one has its rows twice.
        let is_keyless = |name: &TableName| {
            stored.tables.get(name).is_some_and(|it| it.published && it.key_schema_id.is_none())
        };
        if !is_diverged && stored.tables.keys().any(is_keyless) {
            tables.extend(
                changed_by(config, stored, &repeated, &mut account).into_iter().filter(is_keyless),
            );
        }
    }
    let mut position = old.moved_to(wanted.clone());
    position.note_history((&config.mysql, &mut mysql, &server))?;
    Ok(flagging(position, tables, reason, account))
}

pub fn reset(config: &Config, stored: &Stored) -> Result<Move, Failure> {
    let unread = stored.checkpoint.as_ref().and_then(|checkpoint| {
        let executed =
            Mysql::connect(&config.mysql).and_then(|mut mysql| mysql.state()).ok()?.executed;
        Some(format!(", so far [{}],", executed.difference(&checkpoint.gtid_set.parse().ok()?)))
    });
    let account = vec![
        format!(
            "The next start is at the server's present. The unpublished changes before it{} are never published.",
            unread.unwrap_or_default()
        ),
        "Every table is then resynced, which repeats its rows, or under snapshot.mode=no_data flagged as needs_resync."
            .into(),
    ];
    Ok(Move { to: None, flags: Default::default(), states: None, account })
}

fn known_tables(config: &Config, stored: &Stored) -> Vec<TableName> {
    stored.tables.keys().filter(|name| config.rules.captures(name)).cloned().collect()
}

/// Where the binlog cannot tell, that is every table.
fn changed_by(
    config: &Config,
    stored: &Stored,
    gtids: &GtidSet,
    account: &mut Vec<String>,
) -> BTreeSet<TableName> {
    let known = known_tables(config, stored);
    affected::tables(config, gtids, &known).unwrap_or_else(|failure| {
        let cause = if let Failure::Halted(halt) = &failure {
            halt.cause.clone()
        } else {
            failure.to_string()
        };
        account.push(format!("Any table may be affected, since they cannot be read: {cause}."));
        known.into_iter().collect()
    })
}

fn flagging(
    to: Position,
    tables: BTreeSet<TableName>,
    reason: &'static str,
    mut account: Vec<String>,
) -> Move {
    let names: Vec<_> = tables.iter().map(ToString::to_string).collect();
    account.push(match names.is_empty() {
        true => "No table is flagged.".into(),
        false => format!(
            "Flagged as needs_resync, or copied if never yet published: {}.",
            names.join(", ")
        ),
    });
    Move { to: Some(to), flags: (tables, reason), states: None, account }
}

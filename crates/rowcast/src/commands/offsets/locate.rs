//! Turns Debezium's offset into rowcast's position.
//!
//! Invariant: a transaction counts as done only if the offset shows that it was published.
//!
//! If the offset's file and position are not in the binlog, as after a failover, only its GTIDs
//! count, and transactions may be repeated. Those GTIDs may include the very transaction that the
//! offset is in. So the newest of them counts as done only if it cannot be that transaction.
//! Repeating the newest transaction, and no older one, keeps each row's changes in order.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use rowcast_decoder::{Gtid, GtidSet};
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::ServerState;
use rowcast_engine::position::Position;
use rowcast_engine::state::{Split, TableState};

use super::debezium::DebeziumOffset;
use super::scan::{LastChange, OffsetSearch, PublishedPart};
use super::transactions;
use crate::connections::Kafka;
use crate::context::Context;

/// The position that an offset stands for.
pub struct Located {
    pub position: Position,
    /// A sentence on the changes that may be published a second time, if there are any.
    pub warning: Option<String>,
}

/// `states` are the states that the import gives the tables.
pub async fn locate(
    context: &Context<'_>,
    kafka: &Kafka,
    server: &ServerState,
    offset: &DebeziumOffset,
    states: &BTreeMap<TableName, TableState>,
) -> Result<Located, Failure> {
    let gtids = offset.gtids()?;
    check_in_binlog(server, &gtids)?;
    let search = OffsetSearch { context, server, offset, gtids: &gtids, states };
    let mut place = search.find_place(&gtids).await?;
    if !place.is_found() {
        // Debezium's first transaction is among its GTIDs before the transaction has ended.
        let newest = GtidSet::from_iter(gtids.range_ends()).difference(&server.purged);
        place = search.find_place(&gtids.difference(&newest)).await?;
    }

    let mut position = Position::inherited(gtids.clone(), offset.file.clone(), offset.pos);
    place.at_end_of.iter().for_each(|gtid| position.skip(gtid));
    let mut warning = None;
    if !place.is_found() {
        warning = allow_for_unknown_place(context, server, offset, &mut position).await?;
    } else if let Some(gtid) = place.within {
        position.rewind(&gtid);
        let published = search.count_published(position.done()).await?;
        match published.is_whole {
            true => position.skip(&gtid),
            false => position.add_split(split_of(kafka, gtid, published)?),
        }
    } else if let Some(gtid) = place.within_xa {
        position.rewind(&gtid);
        warning =
            Some(format!("The offset is in the XA transaction {gtid}, which is published again."));
    }
    Ok(Located { position, warning })
}

/// Fails unless the server can stream from right after `gtids`.
fn check_in_binlog(server: &ServerState, gtids: &GtidSet) -> Result<(), Failure> {
    let (unknown, purged) = (gtids.difference(&server.logged()), server.purged.difference(gtids));
    if !unknown.is_empty() {
        return Err(Failure::refused(format!(
            "the server never executed {unknown}. Fix: point the connector at the server that Debezium read"
        )));
    }
    if !purged.is_empty() {
        return Err(Failure::refused(format!(
            "the server has purged {purged}, which Debezium's offset lacks. Fix: run `rowcast offsets reset`, or if \
             gtid.source.* left them out, add them to the offset's gtids"
        )));
    }
    Ok(())
}

/// Moves the position back as far as it must go for an offset whose file and position are not in
/// this server's binlog. Returns a sentence on what may be repeated.
async fn allow_for_unknown_place(
    context: &Context<'_>,
    server: &ServerState,
    offset: &DebeziumOffset,
    position: &mut Position,
) -> Result<Option<String>, Failure> {
    // An offset at a BEGIN can look like an offset between transactions. Debezium lists an open
    // transaction among its GTIDs only if it knew of no earlier one, and then lists no other.
    let unpurged = position.done().difference(&server.purged);
    let may_be_in_first = unpurged.to_string().parse::<Gtid>().is_ok() && !offset.file.is_empty();
    if !offset.has_open_transaction() && !may_be_in_first {
        return Ok(None);
    }
    let mut warning = String::from(
        "The offset's place is not in this server's binlog, so the transaction that it is in is published again.",
    );
    if let Some(gtid) = context.history(server).newest_of(position).await?
        && transactions::may_hold_rows(context, server, gtid, offset.row).await?
    {
        position.rewind(&gtid);
        warning += &format!(
            " That may be {gtid}, which its GTID set holds, so that is published again too."
        );
    }
    Ok(Some(warning))
}

/// Describes the published part of a transaction as a checkpoint does.
fn split_of(kafka: &Kafka, gtid: Gtid, published: PublishedPart) -> Result<Split, Failure> {
    let PublishedPart { mut changes, last_change, .. } = published;
    let mut records = None;
    if let Some(last) = last_change.filter(|last| last.records.len() > 1) {
        let count = count_published_records(kafka, &last)?;
        if count < last.records.len() {
            changes.entry(last.table.clone()).and_modify(|changes| *changes -= 1);
            records = Some((last.table.database, last.table.table, count));
        }
    }
    let changes =
        changes.into_iter().map(|(name, count)| (name.database, name.table, count)).collect();
    Ok(Split { gtid: gtid.to_string(), changes, records })
}

/// Debezium gives one offset to a delete and its tombstone, and to all the records of a key's
/// change. Only the topic can tell how many of those records were published before the stop.
fn count_published_records(kafka: &Kafka, change: &LastChange) -> Result<usize, Failure> {
    for (index, (topic, sample)) in change.records.iter().enumerate().rev() {
        let ends = kafka.last_records(topic, 1)?;
        if ends.partitions.iter().any(|samples| samples.back() == Some(sample)) {
            return Ok(index + 1);
        }
    }
    Ok(0)
}

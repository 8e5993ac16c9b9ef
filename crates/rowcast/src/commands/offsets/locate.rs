//! Turns Debezium's offset into rowcast's position.
//!
//! Invariant: a transaction counts as done only if the offset shows that it was published.
//!
//! An offset with no GTIDs must name a place that this server's binlog has. Otherwise, if the
//! offset's file and position are not in the binlog, as after a failover, only its GTIDs
//! count, and transactions may be repeated. Those GTIDs may include the very transaction that the
//! offset is in. So the newest of them counts as done only if it cannot be that transaction.
//! Repeating the newest transaction, and no older one, keeps each row's changes in order.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use rowcast_decoder::{Gtid, GtidSet, LogPosition, TransactionId};
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::{ServerState, TransactionSet};
use rowcast_engine::position::{Position, Preceding};
use rowcast_engine::state::{Split, TableState};

use super::debezium::DebeziumOffset;
use super::scan::{LastChange, OffsetSearch, Place, PublishedPart};
use super::transactions;
use crate::connections::Kafka;
use crate::context::Context;
use crate::target::Target;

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
    let search = OffsetSearch { context, server, offset, states };
    let (done, place) = match offset.target(&context.history(server)).await? {
        Target::Domains(passed) => {
            let done = context.history(server).transactions_up_to(passed).await?;
            let place = search.find_place(&done, &done).await?;
            (done, Some(place))
        }
        Target::Gtids(gtids) => find_by_gtids(&search, gtids).await?,
        Target::Place(place) => find_by_place(&search, place).await?,
    };
    let mut position = Position::inherited(done, offset.file.clone(), offset.pos);
    let Some(place) = place else { return Ok(Located { position, warning: None }) };
    place.at_end_of.iter().for_each(|id| position.skip(id));
    let mut warning = None;
    if !place.is_found() {
        warning = allow_for_unknown_place(context, server, offset, &mut position).await?;
    } else if let Some(id) = place.within {
        position.rewind(&id);
        let published = search.count_published(position.done()).await?;
        match published.is_whole {
            true => position.skip(&id),
            false => position.add_split(split_of(kafka, id, published)?),
        }
    } else if let Some(id) = place.within_xa {
        position.rewind(&id);
        warning =
            Some(format!("The offset is in the XA transaction {id}, which is published again."));
    }
    Ok(Located { position, warning })
}

/// What is done before the offset, and where the offset is among the transactions around that.
async fn find_by_gtids(
    search: &OffsetSearch<'_>,
    gtids: GtidSet,
) -> Result<(TransactionSet, Option<Place>), Failure> {
    check_in_binlog(search.server, &gtids)?;
    // Debezium's first transaction is among its GTIDs before the transaction has ended.
    let newest = GtidSet::from_iter(gtids.range_ends()).difference(&search.server.purged);
    let (earlier, done) = (gtids.difference(&newest).into(), gtids.into());
    let mut place = search.find_place(&done, &done).await?;
    if !place.is_found() {
        place = search.find_place(&earlier, &done).await?;
    }
    Ok((done, Some(place)))
}

/// The same for an offset with no GTIDs. It has no [`Place`] if it is between two transactions.
async fn find_by_place(
    search: &OffsetSearch<'_>,
    place: LogPosition,
) -> Result<(TransactionSet, Option<Place>), Failure> {
    let Preceding { done, is_boundary } =
        search.context.history(search.server).preceding(place).await?;
    if is_boundary && search.offset.is_between_transactions() {
        return Ok((done, None));
    }
    let found = search.find_place(&done, &done).await?;
    match (found.within.or(found.within_xa), is_boundary) {
        (Some(_), _) if found.fits_time => Ok((done, Some(found))),
        // Debezium keeps the count of a transaction's rows until the next one begins.
        (None, true) => Ok((done, None)),
        _ => Err(Failure::refused(format!(
            "this server's binlog does not have the offset's transaction at {}:{}. Fix: point the connector at the \
             server that Debezium read, or run `rowcast offsets reset`",
            search.offset.file, search.offset.pos
        ))),
    }
}

/// Fails unless the server can stream from right after `gtids`.
fn check_in_binlog(server: &ServerState, gtids: &GtidSet) -> Result<(), Failure> {
    let (unknown, purged) =
        (gtids.difference(&server.logged().gtids), server.purged.difference(gtids));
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
    let unpurged = position.done().gtids.difference(&server.purged);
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
        position.rewind(&TransactionId::Gtid(gtid));
        warning += &format!(
            " That may be {gtid}, which its GTID set holds, so that is published again too."
        );
    }
    Ok(Some(warning))
}

/// Describes the published part of a transaction as a checkpoint does.
fn split_of(kafka: &Kafka, id: TransactionId, published: PublishedPart) -> Result<Split, Failure> {
    let PublishedPart { mut changes, last_change, domain_gtid, .. } = published;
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
    Ok(Split {
        gtid: id.to_string(),
        domain_gtid: domain_gtid.map(|it| it.to_string()),
        changes,
        records,
    })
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

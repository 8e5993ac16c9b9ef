//! Finds out what lies before a place in the binlog that a person, or Debezium, has named, and which
//! place a time stands for.

use rowcast_decoder::{LogPosition, TransactionId};

use super::history::History;
use crate::binlog::{Skim, Skimmed};
use crate::failure::Failure;
use crate::mysql::{FIRST_OFFSET, TransactionSet};
use crate::request::MysqlRequest;

/// The transactions that end before a place.
pub struct Preceding {
    pub done: TransactionSet,
    /// False if the place may be inside a transaction, which is then the first that `done` lacks.
    pub is_boundary: bool,
}

impl History<'_> {
    /// Where the first transaction starts that was committed at `micros` since 1970 or later. If there
    /// is none, it is the binlog's end.
    pub async fn place_at(&self, micros: u64) -> Result<LogPosition, Failure> {
        let (server, seconds) = (self.server, micros / 1_000_000);
        if seconds > server.now_seconds.into() {
            return Err(Failure::refused("by the server's clock, that time is in the future"));
        }
        let files = self.mysql.ask(MysqlRequest::BinlogFiles).await?;
        // A file's time has whole seconds, so a file of that very second may begin too late.
        let mut rest = files.as_slice();
        while let [earlier @ .., file] = rest
            && u64::from(self.file_created(file).await?) >= seconds
        {
            rest = earlier;
        }
        let is_whole =
            server.purged.is_empty() && files.first().is_some_and(|file| file.ends_with(".000001"));
        let Some(file) = rest.last().or(files.first().filter(|_| is_whole)) else {
            return Err(Failure::refused(format!(
                "the server has purged the changes of that time. Fix: give a later time, or the start of its binlog, {}:{FIRST_OFFSET}",
                files.first().map_or("", String::as_str)
            )));
        };
        let done = TransactionSet::before(LogPosition::new(file, FIRST_OFFSET));
        let mut skim = Skim::open(self.io, self.settings, server, &done).await?;
        Ok(skim.first_since(micros, server.end).await?.unwrap_or(server.end))
    }

    /// The server would start a dump at any event, even in the middle of a transaction. So this reads
    /// the place's file from its beginning.
    pub async fn preceding(&self, place: LogPosition) -> Result<Preceding, Failure> {
        let (server, beginning) = (self.server, place.with_offset(FIRST_OFFSET));
        let file = place.file_name(&server.file);
        if !self.mysql.ask(MysqlRequest::BinlogFiles).await?.contains(&file) || place > server.end {
            let fate = if place < server.end { "has purged" } else { "has not reached" };
            return Err(Failure::refused(format!(
                "the server {fate} {file}:{}. Fix: point the connector at the server whose binlog that is, \
                 or run `rowcast offsets reset`",
                place.offset()
            )));
        }
        let mut done = TransactionSet::from(self.logged_before(&file).await?);
        done.gtids.insert_all(&self.never_logged().await?);
        let mut skim =
            Skim::open(self.io, self.settings, server, &TransactionSet::before(beginning)).await?;
        let mut last: Option<(TransactionId, LogPosition)> = None;
        while let Some((start, found)) = skim.next(place).await? {
            if let (Skimmed::Start(id), true) = (found, start < place) {
                done.insert(&id);
                last = Some((id, start));
            }
        }
        // A file's last event takes the dump on into the next file.
        let is_at_file_end = skim.position().with_offset(0) > place;
        if is_at_file_end && place != skim.file_end() {
            return Err(Failure::refused(format!(
                "{file} does not reach the offset {}. Fix: point the connector at the server whose binlog \
                 does, or run `rowcast offsets reset`",
                place.offset()
            )));
        }
        let is_boundary = is_at_file_end
            || skim.position() == place
                && (last.is_none() || skim.is_between_transactions(server.end).await?);
        match last.filter(|_| !is_boundary) {
            Some((id, start)) => {
                done.remove(&id);
                done.insert_before(start);
            }
            None => done.insert_before(if is_boundary { place } else { beginning }),
        }
        Ok(Preceding { done, is_boundary })
    }
}

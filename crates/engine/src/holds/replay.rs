//! One attempt at bringing a held table up to the stream.

use std::time::Instant;

use rowcast_casting::{TableName, Transaction};

use crate::binlog::{Stream, StreamOptions};
use crate::commit::Occasion;
use crate::events::{EventHandler, ReplayState, Replayer, StreamedTable};
use crate::failure::Failure;
use crate::io::{Connection, Io};
use crate::mysql::{LogPosition, TransactionSet};
use crate::position::History;
use crate::request::MysqlRequest;

pub(super) struct Replay<'a> {
    io: &'a Io,
    stream: Stream<StreamedTable>,
    state: ReplayState<'a>,
    /// Whether the open transaction has only begun, because the stream has yet to pass it.
    is_ahead: bool,
}

/// How far the stream has come. It stands still during a replay's turn.
struct Goal {
    done: TransactionSet,
    reached: LogPosition,
}

impl Goal {
    /// The stream leaves a prepared XA transaction out of `done`, so only its place tells.
    fn has_passed(&self, transaction: &Transaction) -> bool {
        transaction.start < self.reached || self.done.contains(&transaction.id())
    }
}

impl<'a> Replay<'a> {
    /// Halts if the server no longer has all that follows the table's position.
    pub async fn open(
        name: &TableName,
        events: &mut EventHandler<'a>,
        server_uuid: &str,
    ) -> Result<Self, Failure> {
        let writer = events.writer();
        writer.notify(Occasion::SlowWork).await?;
        let (io, settings) = (writer.io, writer.settings);
        let mysql = &Connection::new(io);
        let server = &mysql.ask(MysqlRequest::State).await?;
        if server.uuid != server_uuid {
            return Err(Failure::Transient(format!(
                "{} leads to another server",
                settings.mysql_address
            )));
        }
        let not_held = || Failure::internal("a table is replayed that has no position of its own");
        let hold = writer.committer.holds.edit(name).ok_or_else(not_held)?;
        let (definition, position) =
            (hold.definition.clone(), hold.checkpoint.as_mut().ok_or_else(not_held)?);
        if position.done().has_places() && !position.is_of(server) {
            // These are places in another server's binlog.
            hold.halt.gtids.clear();
        }
        History { io, settings, mysql, server }.require_kept(position).await?;
        let stream =
            Stream::open(io, settings, StreamOptions::auxiliary(server, position.done())).await?;
        let state = ReplayState::new(name.clone(), definition, events, server);
        Ok(Self { io, stream, state, is_ahead: false })
    }

    pub fn table(&self) -> &TableName {
        &self.state.name
    }

    /// Publishes whole transactions until `deadline`, and says whether the table has met the stream.
    /// After a failure, the table's position covers exactly what is buffered.
    pub async fn take_turn(
        &mut self,
        events: &mut EventHandler<'a>,
        reached: LogPosition,
        deadline: Instant,
    ) -> Result<bool, Failure> {
        let goal = Goal { done: events.writer().committer.position().done().clone(), reached };
        let Self { io, stream, state, is_ahead } = self;
        let mut replayer = Replayer::begin(events, state)?;
        let outcome = async {
            loop {
                *is_ahead = stream.transaction().is_some_and(|it| !goal.has_passed(it));
                let writer = replayer.events.writer();
                if *is_ahead || stream.is_between_transactions() {
                    let (position, (file, offset)) =
                        (writer.committer.position_mut(), stream.file_and_offset());
                    if !*is_ahead && !file.is_empty() {
                        position.reach(file, offset);
                    }
                    let has_met =
                        stream.position() >= goal.reached && position.done().covers(&goal.done);
                    if has_met || *is_ahead || io.now() >= deadline {
                        return Ok(has_met);
                    }
                }
                io.check_stop()?;
                writer.notify(Occasion::Busy).await?;
                stream.step(&mut replayer).await?;
            }
        };
        let mut outcome = outcome.await;
        if outcome.is_err() {
            outcome = replayer.events.writer().abandon_incomplete().await.and(outcome);
        }
        replayer.end();
        outcome
    }
}

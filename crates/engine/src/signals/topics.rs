//! Reads signals from Kafka. How far each topic has been read is a part of the position, so a
//! signal takes effect exactly once.

use rowcast_casting::TableName;

use super::command::Command;
use crate::failure::Failure;
use crate::io::Io;
use crate::kafka::Span;
use crate::position::{Holds, Position};
use crate::request::{KafkaRequest, SignalChannel, SignalRecord};
use crate::settings::EngineSettings;
use crate::state::{SignalMessage, json};
use crate::tables::TableStates;

pub(crate) struct SignalTopics<'a> {
    pub io: &'a Io,
    pub settings: &'a EngineSettings,
}

impl SignalTopics<'_> {
    /// Applies the signals that are waiting at a start, since one of them may be the fix of a halt.
    pub async fn catch_up(
        &self,
        position: &mut Position,
        tables: &mut TableStates,
        holds: &mut Holds,
    ) -> Result<(), Failure> {
        for (channel, topic) in self.channels() {
            let next = match (channel, &position.next_topic_signal) {
                (SignalChannel::Own, _) => position.next_signal,
                (SignalChannel::Debezium, Some((known, next))) if known == topic => *next,
                (SignalChannel::Debezium, _) => 0,
            };
            let span =
                self.io.kafka(|reply| KafkaRequest::SignalSpan { channel, next, reply }).await?;
            let span = span.unwrap_or(Span { partition: 0, start: next, end: next });
            // A topic that ends before the stored offset is a new one, and is read from its start.
            let mut next = if next > span.end { span.start } else { next.max(span.start) };
            while next < span.end {
                self.io.check_stop()?;
                let rest = Span { start: next, ..span };
                let records =
                    self.io.kafka(|reply| KafkaRequest::ReadSignals(channel, rest, reply)).await?;
                let Some(last) = records.last() else { break };
                next = last.offset + 1;
                records
                    .iter()
                    .for_each(|it| self.apply(channel, topic, it, position, tables, holds));
            }
            if channel == SignalChannel::Own {
                position.next_signal = next;
            }
            self.io.kafka(|reply| KafkaRequest::FollowSignals(channel, next, reply)).await?;
        }
        Ok(())
    }

    /// Applies the next signal, and says whether one had come. A boundary must then follow.
    pub async fn poll(
        &self,
        position: &mut Position,
        tables: &mut TableStates,
        holds: &mut Holds,
    ) -> Result<bool, Failure> {
        for (channel, topic) in self.channels() {
            if let Some(record) =
                self.io.kafka(|reply| KafkaRequest::PollSignal(channel, reply)).await?
            {
                self.apply(channel, topic, &record, position, tables, holds);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn channels(&self) -> impl Iterator<Item = (SignalChannel, &str)> {
        let debezium =
            self.settings.debezium_signal_topic.as_deref().map(|it| (SignalChannel::Debezium, it));
        [(SignalChannel::Own, self.settings.signals_topic.as_str())].into_iter().chain(debezium)
    }

    fn apply(
        &self,
        channel: SignalChannel,
        topic: &str,
        record: &SignalRecord,
        position: &mut Position,
        tables: &mut TableStates,
        holds: &mut Holds,
    ) {
        let (offset, value) = (record.offset, record.value.as_deref());
        match channel {
            SignalChannel::Own => {
                match json::decode(value) {
                    Ok(Some(SignalMessage::Request(signal))) => {
                        holds.follow_signal(&signal);
                        tables.request_snapshot(signal, false);
                    }
                    Ok(Some(SignalMessage::Cancellation { cancel: (database, table) })) => {
                        tables
                            .cancel(&TableName::new(database, table), self.io.millis_since_1970());
                    }
                    Ok(None) => {}
                    Err(error) => tracing::warn!(
                        "a signal is passed over: the record at offset {offset} of {topic} {error}"
                    ),
                }
                position.next_signal = offset + 1;
            }
            SignalChannel::Debezium => {
                // Connectors can share the topic, and a signal's key names the connector that it is for.
                let prefix = self.settings.rules.format.topic_prefix.as_bytes();
                let own = value.filter(|_| record.key.as_deref() == Some(prefix));
                own.and_then(Command::of_record).into_iter().for_each(|it| it.apply(tables));
                position.next_topic_signal = Some((topic.into(), offset + 1));
            }
        }
    }
}

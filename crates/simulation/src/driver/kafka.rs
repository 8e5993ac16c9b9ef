//! Answers one process's Kafka requests from the model broker.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use rowcast_engine::failure::Failure;
use rowcast_engine::kafka::{Span, TopicEnds, TopicFacts, TopicSpec};
use rowcast_engine::request::{
    KafkaRequest, NewestRecord, RecordTally, SignalChannel, SignalRecord, TakeOver,
};
use rowcast_engine::settings::EngineSettings;
use rowcast_engine::state::{Owner, StoredState, json};
use rowcast_records::topic::Destination;

use super::answer::{Outcome, POLL_INTERVAL, Transient, answer, succeed};
use super::producer::{OFFSETS_TOPIC, Producer};
use super::topic_reads::{self, answer_in_batches};
use crate::broker::{Broker, Record, Topic};
use crate::flaw::Flaw;
use crate::network::Fault;
use crate::servers::Servers;

/// The default of a topic's `max.message.bytes`.
const MAX_MESSAGE_BYTES: usize = 1_048_588;

pub struct KafkaClient {
    pub settings: Arc<EngineSettings>,
    /// The value of this process's claim.
    claim: Vec<u8>,
    /// Whether the last attempt to check the claim has failed.
    pub is_unsure_of_claim: bool,
    producer: Option<Producer>,
    /// The next offset of each channel that is followed.
    next_signals: BTreeMap<SignalChannel, i64>,
}

impl KafkaClient {
    pub fn new(process: usize, settings: Arc<EngineSettings>) -> Self {
        let claim = json::encode(&Owner { id: format!("process-{process}") }).unwrap();
        Self {
            settings,
            claim,
            is_unsure_of_claim: false,
            producer: None,
            next_signals: BTreeMap::new(),
        }
    }

    pub fn is_latest_claim(&self, broker: &Broker) -> bool {
        let mut records =
            broker.topics[&self.settings.offsets_topic].partitions[0].committed.values();
        let claim = records.rfind(|record| record.key.as_deref() == Some(b"owner"));
        claim.is_some_and(|record| record.value.as_ref() == Some(&self.claim))
    }

    pub fn carry_out(
        &mut self,
        request: KafkaRequest,
        fault: Option<Fault>,
        servers: &mut Servers,
    ) -> Outcome<KafkaRequest> {
        use KafkaRequest as Request;
        let blocked = |request| Outcome::Blocked(request, POLL_INTERVAL);
        let (settings, broker) = (self.settings.clone(), &mut servers.broker);
        let arrives = fault != Some(Fault::RequestLost);
        match request {
            Request::Claim(reply) => {
                if arrives {
                    broker.append(&settings.offsets_topic, "owner", Some(self.claim.clone()));
                }
                succeed(reply, (), fault)
            }
            Request::Announce(reply) => succeed(reply, (), fault),
            Request::IsLatestClaim(reply) => {
                self.is_unsure_of_claim = fault.is_some();
                succeed(reply, self.is_latest_claim(broker), fault)
            }
            Request::TakeOver { reply, .. } if !arrives => answer(reply, Err(Failure::transient())),
            Request::TakeOver { reply, .. } => succeed(reply, self.take_over(servers), fault),
            Request::RecordHalt(halt, reply) => {
                broker.append(&settings.offsets_topic, "halt", Some(json::encode(&halt).unwrap()));
                succeed(reply, (), fault)
            }

            Request::OpenTopic(facts, reply) => {
                let TopicFacts { max_bytes, is_compacted, partitions, .. } = facts;
                let topic = self.producer().index_of(&facts.name);
                let key_partitions = partitions;
                let found =
                    Destination { topic, max_bytes, is_compacted, partitions, key_partitions };
                succeed(reply, found, None)
            }
            Request::Send(mut buffer, reply) => {
                answer(reply, self.producer().send(&mut buffer, fault, servers).map(|()| buffer))
            }
            Request::Flush(reply) => answer(reply, self.producer().flush(fault, servers)),
            Request::Commit(reply) => {
                answer(reply, self.producer().commit(fault, servers).map(|()| false))
            }
            Request::CloseProducer(reply) => {
                self.producer.take().into_iter().for_each(|it| it.close(fault, servers));
                self.next_signals.clear();
                answer(reply, ())
            }

            Request::TopicNames(reply) => {
                succeed(reply, broker.topics.keys().cloned().collect(), fault)
            }
            Request::TopicEnds { topics, reply, .. } => {
                succeed(reply, topics.iter().map(|topic| ends(broker, topic)).collect(), fault)
            }
            Request::Spans(topic, reply) => {
                let mut spans = spans(broker, &topic);
                if servers.flaw == Some(Flaw::ExpiryUnreported) {
                    spans.iter_mut().for_each(|span| span.start = 0);
                }
                succeed(reply, spans, fault)
            }
            Request::EnsureTopics(topics, reply) => {
                let facts =
                    topics.into_iter().map(|(topic, spec)| ensure_topic(topic, &spec, servers));
                succeed(reply, facts.collect(), fault)
            }
            // The model's broker refuses, as a managed one may.
            Request::RaiseSizeLimits(limits, reply) => {
                succeed(reply, limits.into_iter().map(|(facts, _)| facts).collect(), fault)
            }
            Request::DescribeTopics(names, reply) => {
                let facts = names.into_iter().filter_map(|name| {
                    let facts = facts(name.clone(), broker.topics.get(&name)?, MAX_MESSAGE_BYTES);
                    Some(TopicFacts { expires: facts.expires || servers.has_retention, ..facts })
                });
                succeed(reply, facts.collect(), fault)
            }
            Request::CountRecords(spans, reply) => {
                let Some(records) = read(broker, &spans) else {
                    return blocked(Request::CountRecords(spans, reply));
                };
                let mut tallies = BTreeMap::<String, RecordTally>::new();
                for record in records {
                    let tally = RecordTally { records: 1, oldest_millis: record.timestamp };
                    tallies.entry(record.topic.to_string()).or_default().add(tally);
                }
                succeed(reply, tallies, fault)
            }
            Request::SampleKeys { spans, mut samples, reply } => {
                let Some(records) = read(broker, &spans) else {
                    return blocked(Request::SampleKeys { spans, samples, reply });
                };
                for record in records {
                    if let (Some(key), Some(sample)) =
                        (&record.key, samples.get_mut(&*record.topic))
                    {
                        sample.see(key, record.partition as i32);
                    }
                }
                succeed(reply, samples, fault)
            }
            Request::NewestRecord(topic, reply) => {
                let whole = spans(broker, &topic).into_iter().map(|span| (topic.clone(), span));
                let Some(mut records) = read(broker, &Vec::from_iter(whole)) else {
                    return blocked(Request::NewestRecord(topic, reply));
                };
                records.retain(|record| record.value.is_some());
                let key = records.iter().rev().find_map(|record| record.key.clone());
                succeed(reply, NewestRecord { key, has_value: !records.is_empty() }, fault)
            }
            Request::DigestTopic(mut read, reply) => {
                match topic_reads::digest(&mut read, servers) {
                    Some(all) => answer_in_batches(reply, all, fault, &mut servers.network.random),
                    None => blocked(Request::DigestTopic(read, reply)),
                }
            }
            Request::ExtractRows(read, reply) => match topic_reads::rows(&read, servers) {
                Some(all) => answer_in_batches(reply, all, fault, &mut servers.network.random),
                None => blocked(Request::ExtractRows(read, reply)),
            },
            Request::FetchStaleKeys(mut read, reply) => {
                let keys = topic_reads::stale_keys(&mut read, servers);
                answer_in_batches(reply, keys, fault, &mut servers.network.random)
            }

            Request::NoteChosenTopic(topic, reply) => {
                broker.append(&settings.signals_topic, &format!("topic:{topic}"), None);
                succeed(reply, (), fault)
            }
            Request::ChosenTopics(reply) => {
                succeed(reply, chosen_topics(broker, &settings.signals_topic), fault)
            }

            Request::SignalSpan { channel, reply, .. } => {
                succeed(reply, spans(broker, self.topic_of(channel)).pop(), fault)
            }
            Request::ReadSignals(channel, span, reply) => {
                let signals = self.signals(channel, span.start, broker);
                // The engine asks again until it has them all.
                let some = signals.take_while(|it| it.offset < span.end).take(2);
                succeed(reply, some.collect(), fault)
            }
            Request::FollowSignals(channel, next, reply) => {
                self.next_signals.insert(channel, next);
                succeed(reply, (), fault)
            }
            Request::PollSignal(channel, reply) => {
                let signal = self.signals(channel, self.next_signals[&channel], broker).next();
                self.next_signals.extend(signal.as_ref().map(|it| (channel, it.offset + 1)));
                succeed(reply, signal, None)
            }
        }
    }

    fn producer(&mut self) -> &mut Producer {
        self.producer.as_mut().expect("the engine takes over before it produces")
    }

    fn take_over(&mut self, servers: &mut Servers) -> TakeOver {
        let topic = &self.settings.offsets_topic;
        self.producer = Some(Producer::start(topic, self.settings.transaction_timeout, servers));
        servers.broker.append(topic, "barrier", None);
        // Only each key's last record counts, as after compaction.
        let (mut stored, mut keys) = (StoredState::default(), BTreeSet::new());
        let records = servers.broker.topics[topic].partitions[0].committed.values();
        let last = Vec::from_iter(records.rev().filter(|record| keys.insert(&record.key)));
        for Record { key, value, .. } in last.into_iter().rev().map(Rc::as_ref) {
            stored.apply(key.as_ref().unwrap(), value.as_deref()).expect("the engine wrote it");
        }
        if servers.flaw == Some(Flaw::DeclinedRowsForgotten) {
            stored.tables.values_mut().for_each(|table| table.repair.declines_rows = false);
        }
        if servers.flaw == Some(Flaw::OwedCascadesForgotten) {
            stored.checkpoint.iter_mut().flat_map(|it| &mut it.cascades).for_each(Vec::clear);
        }
        let is_latest_claim = self.is_latest_claim(&servers.broker);
        TakeOver {
            stored,
            is_latest_claim,
            offsets_topic: OFFSETS_TOPIC,
            commits_singly: false,
            has_large_batches: false,
        }
    }

    fn topic_of(&self, channel: SignalChannel) -> &str {
        match channel {
            SignalChannel::Own => &self.settings.signals_topic,
            SignalChannel::Debezium => {
                self.settings.debezium_signal_topic.as_ref().expect("it is set")
            }
        }
    }

    fn signals<'b>(
        &self,
        channel: SignalChannel,
        start: i64,
        broker: &'b Broker,
    ) -> impl Iterator<Item = SignalRecord> + use<'b> {
        let records = broker.topics[self.topic_of(channel)].partitions[0].committed.range(start..);
        records.map(|(&offset, record)| SignalRecord {
            offset,
            key: record.key.clone(),
            value: record.value.clone(),
        })
    }
}

fn ends(broker: &Broker, topic: &str) -> Option<TopicEnds> {
    let topic = broker.topics.get(topic)?;
    Some(TopicEnds {
        id: topic.id.clone(),
        ends: topic.partitions.iter().map(|it| it.end).collect(),
    })
}

fn spans(broker: &Broker, topic: &str) -> Vec<Span> {
    let partitions = broker.topics.get(topic).into_iter().flat_map(|topic| &topic.partitions);
    (0..)
        .zip(partitions)
        .map(|(partition, log)| Span { partition, start: log.start, end: log.end })
        .collect()
}

/// `None` while an open transaction holds the read back.
fn read<'b>(broker: &'b Broker, spans: &[(String, Span)]) -> Option<Vec<&'b Rc<Record>>> {
    let mut records = Vec::new();
    for (topic, span) in spans {
        let found = broker.read_committed(topic, span.partition as usize, span.start..span.end)?;
        records.extend(found.map(|(_, record)| record));
    }
    Some(records)
}

fn ensure_topic(name: String, spec: &TopicSpec, servers: &mut Servers) -> TopicFacts {
    let setting = |wanted: &str| {
        let all = spec.tuning.iter().chain(&spec.settings);
        all.filter(|(name, _)| name == wanted).map(|(_, value)| value.as_str()).next_back()
    };
    let partitions = usize::try_from(spec.partitions).unwrap_or(servers.default_partitions);
    let is_compacted = setting("cleanup.policy").is_some_and(|policy| policy.contains("compact"));
    let max_bytes =
        setting("max.message.bytes").map_or(MAX_MESSAGE_BYTES, |it| it.parse().unwrap());
    let topic = servers.broker.ensure_topic(&name, partitions, is_compacted);
    facts(name, topic, max_bytes)
}

fn facts(name: String, topic: &Topic, max_bytes: usize) -> TopicFacts {
    TopicFacts {
        name,
        id: topic.id.clone(),
        max_bytes,
        is_compacted: topic.is_compacted,
        expires: !topic.is_compacted,
        partitions: topic.partitions.len() as i32,
    }
}

fn chosen_topics(broker: &Broker, signals_topic: &str) -> BTreeSet<String> {
    let records = broker.topics[signals_topic].partitions[0].committed.values();
    let names = records.filter_map(|record| record.key.as_ref()?.strip_prefix(b"topic:"));
    names.map(|name| String::from_utf8_lossy(name).into_owned()).collect()
}

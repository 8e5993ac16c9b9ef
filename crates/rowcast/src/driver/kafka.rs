//! The requests to Kafka. The long reads of a topic, and the requests about many topics, get threads of
//! their own. All others are carried out on the engine's thread, in order.

use std::cell::OnceCell;

use rowcast_engine::failure::Failure;
use rowcast_engine::request::{KafkaReply, KafkaRequest, TakeOver};
use rowcast_settings::Config;
use rowcast_sink::error::SinkError;
use rowcast_sink::kafka::{Cluster, Isolation, Liveness, Producer, Reader};
use rowcast_sink::state::Claim;

use super::batched_reads::IdleReaders;
use super::signals::SignalReaders;
use super::{background, batched_reads, topic_reads};

pub struct Kafka<'a> {
    config: &'a Config,
    cluster: LazyCluster<'a>,
    claim: Option<Claim>,
    /// Other commands see the connector as running while this is held.
    liveness: Option<Liveness>,
    producer: Option<Producer>,
    signals: Option<SignalReaders>,
    idle_readers: IdleReaders,
}

/// The caller's connection to the cluster, or else one that is made when it is first needed.
struct LazyCluster<'a> {
    config: &'a Config,
    given: Option<&'a Cluster>,
    own: OnceCell<Cluster>,
}

impl LazyCluster<'_> {
    fn get(&self) -> Result<&Cluster, SinkError> {
        match self.given.or(self.own.get()) {
            Some(cluster) => Ok(cluster),
            None => Cluster::connect(&self.config.kafka).map(|it| self.own.get_or_init(|| it)),
        }
    }
}

impl<'a> Kafka<'a> {
    pub fn new(config: &'a Config, given: Option<&'a Cluster>) -> Self {
        let cluster = LazyCluster { config, given, own: OnceCell::new() };
        Self {
            config,
            cluster,
            claim: None,
            liveness: None,
            producer: None,
            signals: None,
            idle_readers: IdleReaders::default(),
        }
    }

    /// The topics, other than the offsets topic, that were written since the last call.
    pub fn take_written_topics(&mut self) -> impl Iterator<Item = &str> {
        let offsets_topic = self.config.store.offsets_topic.as_str();
        let written = self.producer.iter_mut().flat_map(Producer::take_written);
        written.filter(move |topic| *topic != offsets_topic)
    }

    pub fn serve(&mut self, request: KafkaRequest) {
        use KafkaRequest::*;
        let (config, store) = (self.config, &self.config.store);
        match request {
            Claim(reply) => answer(&reply, || {
                let cluster = self.cluster.get()?;
                store.create_topics(cluster, &config.engine.new_topics.default)?;
                store.claim(cluster).map(|claim| self.claim = Some(claim))
            }),
            Announce(reply) => answer(&reply, || {
                store.announce(self.cluster.get()?).map(|liveness| self.liveness = Some(liveness))
            }),
            IsLatestClaim(reply) => answer(&reply, || {
                let reader = Reader::new(&config.kafka, Isolation::Uncommitted)?;
                store.is_latest(self.claim()?, self.cluster.get()?, &reader)
            }),
            TakeOver { batch_bytes, reply } => answer(&reply, || self.take_over(batch_bytes)),
            RecordHalt(halt, reply) => {
                answer(&reply, || store.record_halt(self.cluster.get()?, &halt))
            }

            OpenTopic(facts, reply) => answer(&reply, || self.producer()?.destination(&facts)),
            Send(mut buffer, reply) => {
                answer(&reply, || self.producer()?.send(&mut buffer).map(|()| buffer))
            }
            Flush(reply) => answer(&reply, || self.producer()?.flush()),
            Commit(reply) => answer(&reply, || {
                let producer = self.producer()?;
                producer.commit().map(|()| producer.is_isolating())
            }),
            CloseProducer(reply) => {
                self.producer.take().iter_mut().for_each(Producer::abort);
                self.signals = None;
                reply.send(());
            }

            TopicNames(reply) => answer(&reply, || self.cluster.get()?.topic_names()),
            TopicEnds { topics, time_limit, reply } => {
                self.ask_cluster(reply, move |it| it.topic_ends(&borrowed(&topics), time_limit))
            }
            Spans(topic, reply) => answer(&reply, || self.cluster.get()?.spans(&topic)),
            EnsureTopics(topics, reply) => self.ask_cluster(reply, move |cluster| {
                let topics =
                    Vec::from_iter(topics.iter().map(|(name, spec)| (name.as_str(), spec)));
                cluster.topic_facts(cluster.ensure_topics(&topics)?)
            }),
            RaiseSizeLimits(limits, reply) => {
                self.ask_cluster(reply, move |cluster| cluster.raise_size_limits(&limits))
            }
            DescribeTopics(topics, reply) => {
                self.ask_cluster(reply, move |cluster| cluster.describe_topics(&borrowed(&topics)))
            }
            CountRecords(spans, reply) => answer(&reply, || topic_reads::count(config, &spans)),
            SampleKeys { spans, samples, reply } => {
                answer(&reply, || topic_reads::sample_keys(config, &spans, samples))
            }
            NewestRecord(topic, reply) => {
                answer(&reply, || topic_reads::newest(config, self.cluster.get()?, &topic))
            }
            DigestTopic(read, reply) => batched_reads::digest(config, *read, reply),
            FetchStaleKeys(read, reply) => batched_reads::fetch_stale_keys(config, *read, reply),

            ExtractRows(read, reply) => {
                batched_reads::extract_rows(config, read, &self.idle_readers, reply)
            }
            NoteChosenTopic(topic, reply) => {
                answer(&reply, || store.note_chosen_topic(self.cluster.get()?, &topic))
            }
            ChosenTopics(reply) => answer(&reply, || {
                let reader = Reader::new(&config.kafka, Isolation::Committed)?;
                store.chosen_topics(self.cluster.get()?, &reader)
            }),

            SignalSpan { channel, next, reply } => answer(&reply, || {
                let signals = self.signals.as_mut().ok_or(NO_TAKE_OVER)?;
                signals.open(config, self.cluster.get()?, channel, next)
            }),
            ReadSignals(channel, span, reply) => {
                answer(&reply, || self.signals()?.read(channel, span))
            }
            FollowSignals(channel, next, reply) => {
                answer(&reply, || self.signals()?.follow(channel, next))
            }
            PollSignal(channel, reply) => answer(&reply, || {
                // This request comes often even when all is idle, and librdkafka's events must not pile up.
                self.cluster.get()?.poll();
                self.producer()?.poll();
                self.producer()?.check_certificates()?;
                self.signals()?.poll(channel)
            }),
        }
    }

    fn ask_cluster<T: Send + 'static>(
        &self,
        reply: KafkaReply<T>,
        ask: impl FnOnce(&Cluster) -> Result<T, SinkError> + Send + 'static,
    ) {
        let cluster = self.cluster.get().cloned();
        background::answer(reply, move || Ok(ask(&cluster?)?));
    }

    fn take_over(&mut self, batch_bytes: Option<usize>) -> Result<TakeOver, SinkError> {
        let Config { kafka, store, engine, producer: settings, .. } = self.config;
        let (cluster, reader) = (self.cluster.get()?, Reader::new(kafka, Isolation::Committed)?);
        let (id, timeout) = (&store.transactional_id, engine.transaction_timeout);
        let batch_bytes =
            batch_bytes.unwrap_or_else(|| cluster.suitable_batch_bytes(&store.offsets_topic));
        let mut producer =
            Producer::fence(cluster, id, timeout, batch_bytes, settings.linger, &settings.codec)?;
        let (stored, _) = store.load_as_owner(cluster, &reader)?;
        let take_over = TakeOver {
            is_latest_claim: self.claim()?.is_latest_in(&stored),
            offsets_topic: store.open_offsets_topic(&mut producer)?,
            commits_singly: producer.is_isolating(),
            has_large_batches: producer.has_large_batches(),
            stored,
        };
        self.producer = Some(producer);
        self.signals = Some(SignalReaders::new(&store.signals_topic, reader));
        Ok(take_over)
    }

    fn claim(&self) -> Result<&Claim, SinkError> {
        self.claim.as_ref().ok_or(SinkError::Internal("the connector has not been claimed"))
    }

    fn producer(&mut self) -> Result<&mut Producer, SinkError> {
        self.producer.as_mut().ok_or(NO_TAKE_OVER)
    }

    fn signals(&self) -> Result<&SignalReaders, SinkError> {
        self.signals.as_ref().ok_or(NO_TAKE_OVER)
    }
}

const NO_TAKE_OVER: SinkError = SinkError::Internal("the connector has not been taken over");

fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

fn answer<T>(reply: &KafkaReply<T>, work: impl FnOnce() -> Result<T, SinkError>) {
    reply.send(work().map_err(Failure::from));
}

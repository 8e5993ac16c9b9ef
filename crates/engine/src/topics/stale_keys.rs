//! Reads the records of rows that are to be deleted, since a delete repeats a record's key and row.

use rowcast_records::decode::{Digests, StaleKey};

use crate::comparison::sorter::{Sorted, Sorter};
use crate::comparison::{Comparison, Observation, Place, TopicDigester};
use crate::failure::Failure;
use crate::io::Io;
use crate::kafka::Span;
use crate::request::{KafkaRequest, Pending, Request, StaleKeyRead, TopicRead};

const PLACES_PER_REQUEST: usize = 100_000;

/// A request that is answered in batches, with `None` after the last.
type Batches<T> = Pending<Result<Option<Vec<T>>, Failure>>;

/// Collects the places of the records, in any order.
pub(crate) struct StalePlaces(Sorter);

/// Gives the keys in batches, in the order of the topic.
pub(crate) struct StaleKeys<'a> {
    io: &'a Io,
    topic: String,
    digests: Digests,
    places: Sorted,
    batches: Option<Batches<StaleKey>>,
}

/// Starts a read of the topic beside the stream.
pub(crate) fn digest_topic(io: &Io, read: TopicRead) -> Batches<Observation> {
    io.begin(|reply| Request::Kafka(KafkaRequest::DigestTopic(read.into(), reply)))
}

impl StalePlaces {
    pub fn new(io: &Io) -> Self {
        Self(Sorter::new(io.sort_file()))
    }

    pub fn add(&mut self, place: Place) -> Result<(), Failure> {
        self.0.push(|entry| entry.extend(place.to_bytes())).map_err(Failure::spool)
    }
}

impl<'a> StaleKeys<'a> {
    pub fn at(
        io: &'a Io,
        topic: &str,
        places: StalePlaces,
        digests: Digests,
    ) -> Result<Self, Failure> {
        let places = places.0.finish().map_err(Failure::spool)?;
        Ok(Self { io, topic: topic.into(), digests, places, batches: None })
    }

    /// Every key whose last record within the spans is not a delete.
    pub async fn all(
        io: &'a Io,
        topic: &str,
        spans: Vec<Span>,
        digests: Digests,
    ) -> Result<Self, Failure> {
        let digester =
            TopicDigester { digests: digests.clone(), is_keyed: true, key_partitions: None };
        let mut batches = digest_topic(io, TopicRead { topic: topic.into(), spans, digester });
        let mut comparison = Comparison::new(io.sort_file());
        while let Some(batch) = batches.answer().await?? {
            io.check_stop()?;
            batch
                .into_iter()
                .try_for_each(|it| comparison.observe(it, &[]))
                .map_err(Failure::spool)?;
        }
        let (mut rows, mut places) =
            (comparison.finish().map_err(Failure::spool)?, StalePlaces::new(io));
        while let Some(row) = rows.next_row().map_err(Failure::spool)? {
            if let Some(record) = row.live_record().filter(|_| row.identity.is_keyed) {
                places.add(record.place)?;
            }
        }
        Self::at(io, topic, places, digests)
    }

    pub fn is_finished(&self) -> bool {
        self.batches.is_none() && self.places.peek().is_none()
    }

    /// The next batch, if it has come. A batch can be empty.
    pub fn poll(&mut self) -> Result<Option<Vec<StaleKey>>, Failure> {
        let Some(answer) = self.request()?.and_then(Pending::try_take) else { return Ok(None) };
        Ok(Some(self.take(answer?)))
    }

    /// Waits for the next batch. `None` follows the last.
    pub async fn next(&mut self) -> Result<Option<Vec<StaleKey>>, Failure> {
        let Some(batches) = self.request()? else { return Ok(None) };
        let answer = batches.answer().await??;
        Ok(Some(self.take(answer)))
    }

    fn take(&mut self, batch: Option<Vec<StaleKey>>) -> Vec<StaleKey> {
        self.batches.take_if(|_| batch.is_none());
        batch.unwrap_or_default()
    }

    /// The request that is under way. It makes the next one if none is, and places are left.
    fn request(&mut self) -> Result<Option<&mut Batches<StaleKey>>, Failure> {
        if self.batches.is_none() && !self.is_finished() {
            let mut places = Vec::new();
            while let Some(entry) = self.places.peek().filter(|_| places.len() < PLACES_PER_REQUEST)
            {
                let damaged = || Failure::internal("a sorted place has another length");
                places.push(Place::from_bytes(*entry.as_array().ok_or_else(damaged)?));
                self.places.advance().map_err(Failure::spool)?;
            }
            let read =
                StaleKeyRead { topic: self.topic.clone(), places, digests: self.digests.clone() };
            let request = |reply| Request::Kafka(KafkaRequest::FetchStaleKeys(read.into(), reply));
            self.batches = Some(self.io.begin(request));
        }
        Ok(self.batches.as_mut())
    }
}

//! Keeps what Kafka has said of topics that are about to be opened.
//!
//! A backlog or a job that touches every table opens topics in a burst. Each request then asks about
//! twice as many topics as the last, as a file system reads ahead.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::kafka::{TopicEnds, TopicFacts};

/// An older description is not used, since a person may have changed the topic.
const LIFETIME: Duration = Duration::from_secs(30);
/// Topics that are opened at most this far apart are a burst.
const BURST_GAP: Duration = Duration::from_millis(250);
/// A burst is believed once it has so many topics.
const LEAST_BURST: usize = 8;
const MOST_AT_ONCE: usize = 500;

pub(super) struct Description {
    pub facts: TopicFacts,
    pub ends: TopicEnds,
}

#[derive(Default)]
pub(super) struct Descriptions {
    kept: HashMap<String, (Instant, Description)>,
    last_wanted: Option<Instant>,
    /// How many topics the present burst has wanted.
    burst: usize,
}

impl Descriptions {
    pub fn keep(&mut self, description: Description, now: Instant) {
        self.kept.insert(description.facts.name.clone(), (now, description));
    }

    pub fn has(&self, topic: &str, now: Instant) -> bool {
        self.kept.get(topic).is_some_and(|(time, _)| now < *time + LIFETIME)
    }

    /// Counts the topic as wanted now. Returns how many topics to ask about at once, which is 0 if
    /// the topic is described already or if there is no burst.
    pub fn want(&mut self, topic: &str, now: Instant) -> usize {
        let goes_on = self.last_wanted.is_some_and(|last| now < last + BURST_GAP);
        self.burst = if goes_on { self.burst + 1 } else { 1 };
        if self.has(topic, now) || self.burst < LEAST_BURST {
            return 0;
        }
        self.kept.retain(|_, (time, _)| now < *time + LIFETIME);
        self.burst.min(MOST_AT_ONCE)
    }

    /// A description is used only once.
    pub fn take(&mut self, topic: &str, now: Instant) -> Option<Description> {
        self.last_wanted = Some(now);
        let is_fresh = self.has(topic, now);
        self.kept.remove(topic).filter(|_| is_fresh).map(|(_, description)| description)
    }
}

#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "an Instant cannot be made in another way")]
mod tests {
    use super::*;

    /// How many requests it takes to open 10,000 topics that are this far apart.
    fn requests(gap: Duration) -> usize {
        let (mut descriptions, mut now, mut requests) =
            (Descriptions::default(), Instant::now(), 0);
        for topic in 0..10_000 {
            let count = descriptions.want(&topic.to_string(), now);
            for name in (topic..topic + count).map(|it: usize| it.to_string()) {
                let (id, is_compacted, expires) = (String::new(), true, false);
                let ends = TopicEnds { id: id.clone(), ends: vec![0] };
                let facts =
                    TopicFacts { name, id, max_bytes: 1, is_compacted, expires, partitions: 1 };
                descriptions.keep(Description { facts, ends }, now);
            }
            let is_described = descriptions.take(&topic.to_string(), now).is_some();
            requests += usize::from(count > 0 || !is_described);
            now += gap;
        }
        assert!(descriptions.kept.len() < MOST_AT_ONCE);
        requests
    }

    #[test]
    fn only_a_burst_is_read_ahead() {
        assert_eq!(requests(Duration::from_millis(1)), 32);
        assert_eq!(requests(BURST_GAP), 10_000);
    }
}

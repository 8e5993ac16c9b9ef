//! What the cluster's workers say of their connectors, as its topic of statuses has it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rowcast_sink::{Fold, Received, SinkError};
use serde::{Deserialize, Serialize};

use crate::vitals::{self, Report, State};

/// How long a status is believed. Its worker renews it several times within this.
const FRESH: Duration = Duration::from_secs(30);

const STATUS: &str = "status:";
const TOPIC: &str = "topic:";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Status {
    /// The connector's revision that the worker has taken up.
    pub revision: u64,
    /// When it was written.
    pub micros: u64,
    pub report: Report,
}

/// Stands for a topic that a connector has written.
#[derive(Serialize, Deserialize)]
pub struct Written {}

#[derive(Default)]
pub struct Statuses {
    pub by_name: BTreeMap<String, Status>,
    topics: BTreeMap<String, BTreeSet<String>>,
}

pub fn status_key(connector: &str) -> String {
    format!("{STATUS}{connector}")
}

/// Neither name can hold a colon.
pub fn topic_key(connector: &str, topic: &str) -> String {
    format!("{TOPIC}{connector}:{topic}")
}

impl Fold for Statuses {
    fn absorb(&mut self, key: &str, record: &Received<'_>) -> Result<(), SinkError> {
        if let Some(name) = key.strip_prefix(STATUS) {
            match record.content()? {
                Some(status) => self.by_name.insert(name.into(), status),
                None => self.by_name.remove(name),
            };
        } else if let Some((name, topic)) =
            key.strip_prefix(TOPIC).and_then(|it| it.split_once(':'))
        {
            let topics = self.topics.entry(name.into()).or_default();
            match record.content()? {
                Some(Written {}) => topics.insert(topic.into()),
                None => topics.remove(topic),
            };
            self.topics.retain(|_, topics| !topics.is_empty());
        }
        Ok(())
    }
}

impl Status {
    pub fn unassigned(name: &str) -> Self {
        let report = Report { name: name.into(), state: State::Unassigned, ..Report::default() };
        Self { report, ..Self::default() }
    }

    pub fn age(&self) -> Duration {
        Duration::from_micros(vitals::now_micros().saturating_sub(self.micros))
    }
}

impl Statuses {
    pub fn of(&self, name: &str) -> Status {
        let fresh = self.by_name.get(name).filter(|status| status.age() < FRESH);
        fresh.cloned().unwrap_or_else(|| Status::unassigned(name))
    }

    pub fn topics(&self, name: &str) -> BTreeSet<String> {
        self.topics.get(name).cloned().unwrap_or_default()
    }
}

//! The records by which one worker sees and steers the tables of another worker's connector.
//!
//! Tables can be many, and their figures change all the time. So the worker that has a connector
//! writes them only while some worker has lately said that it is watching.

use std::collections::BTreeMap;
use std::time::Duration;

use rowcast_sink::error::SinkError;
use rowcast_sink::kafka::Received;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::status::{TableEntry, now_micros};
use crate::steering::VerificationOrder;

/// What the status topic holds for the tables of one connector.
#[derive(Default)]
pub(super) struct Exchange {
    /// When a worker last asked for the tables.
    pub watch: Option<Stamp>,
    /// When the pages were last found to be current.
    pub listing: Option<Stamp>,
    pub pages: BTreeMap<usize, Page>,
    pub orders: BTreeMap<String, VerificationOrder>,
}

/// Which record of an [`Exchange`] a key names.
pub(super) enum Part {
    Watch,
    Listing,
    Page(usize),
    Order(String),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Stamp {
    micros: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Page {
    pub tables: Vec<TableEntry>,
}

impl Stamp {
    pub fn now() -> Self {
        Self { micros: now_micros() }
    }

    pub fn age(self) -> Duration {
        Duration::from_micros(now_micros().saturating_sub(self.micros))
    }
}

impl Part {
    /// The key can be split again, because a connector's name cannot hold a colon.
    pub fn key(&self, connector: &str) -> String {
        match self {
            Self::Watch => format!("tables:{connector}:watch"),
            Self::Listing => format!("tables:{connector}:listing"),
            Self::Page(number) => format!("tables:{connector}:page:{number}"),
            Self::Order(id) => format!("tables:{connector}:order:{id}"),
        }
    }

    pub fn of_key(key: &str) -> Option<(&str, Self)> {
        Some(match Vec::from_iter(key.split(':'))[..] {
            ["tables", connector, "watch"] => (connector, Self::Watch),
            ["tables", connector, "listing"] => (connector, Self::Listing),
            ["tables", connector, "page", number] => (connector, Self::Page(number.parse().ok()?)),
            ["tables", connector, "order", id] => (connector, Self::Order(id.into())),
            _ => return None,
        })
    }
}

impl Exchange {
    pub fn apply(&mut self, part: Part, record: &Received<'_>) -> Result<(), SinkError> {
        match part {
            Part::Watch => self.watch = record.content()?,
            Part::Listing => self.listing = record.content()?,
            Part::Page(number) => put(&mut self.pages, number, record)?,
            Part::Order(id) => put(&mut self.orders, id, record)?,
        }
        Ok(())
    }

    /// The parts that are stored. The listing is first, so that it is never left without its pages.
    pub fn parts(&self) -> Vec<Part> {
        let pages = self.pages.keys().copied().map(Part::Page);
        let orders = self.orders.keys().cloned().map(Part::Order);
        let (listing, watch) =
            (self.listing.map(|_| Part::Listing), self.watch.map(|_| Part::Watch));
        listing.into_iter().chain(pages).chain(orders).chain(watch).collect()
    }
}

pub(super) fn put<K: Ord, V: DeserializeOwned>(
    map: &mut BTreeMap<K, V>,
    key: K,
    record: &Received<'_>,
) -> Result<(), SinkError> {
    match record.content()? {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
    Ok(())
}

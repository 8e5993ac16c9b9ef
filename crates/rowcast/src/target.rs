//! A position in the binlog, as a person or Debezium's offset names it.

use std::str::FromStr;

use rowcast_decoder::{GtidSet, LogPosition};

#[derive(Clone)]
pub enum Target {
    /// Right after these transactions.
    Gtids(GtidSet),
    Place(LogPosition),
}

#[derive(Debug, thiserror::Error)]
#[error("neither a GTID set, as UUID[:TAG]:NUMBER[-NUMBER], nor a place, as FILE:OFFSET")]
pub struct InvalidTarget;

impl FromStr for Target {
    type Err = InvalidTarget;

    fn from_str(text: &str) -> Result<Self, InvalidTarget> {
        text.parse()
            .map(Self::Gtids)
            .or_else(|_| text.parse().map(Self::Place))
            .map_err(|_| InvalidTarget)
    }
}

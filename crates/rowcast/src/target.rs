//! A position in the binlog, as a person or Debezium's offset names it.

use std::str::FromStr;

use rowcast_decoder::{
    DomainGtid, DomainPosition, GtidSet, InvalidPosition, LogPosition, TransactionId,
};

#[derive(Clone)]
pub enum Target {
    /// Right after these transactions.
    Gtids(GtidSet),
    /// Right after these transactions of MariaDB's, each in its domain.
    Domains(DomainPosition),
    Place(LogPosition),
}

#[derive(Debug, thiserror::Error)]
#[error(
    "neither a GTID set, as UUID[:TAG]:NUMBER[-NUMBER] or MariaDB's DOMAIN-SERVER-SEQUENCE, nor a place, as FILE:OFFSET"
)]
pub struct InvalidTarget;

/// One transaction, as a person names it.
#[derive(Clone, Copy)]
pub enum TransactionName {
    Id(TransactionId),
    Domain(DomainGtid),
}

impl FromStr for TransactionName {
    type Err = InvalidPosition;

    fn from_str(text: &str) -> Result<Self, InvalidPosition> {
        text.parse().map(Self::Domain).or_else(|_| text.parse().map(Self::Id))
    }
}

impl FromStr for Target {
    type Err = InvalidTarget;

    fn from_str(text: &str) -> Result<Self, InvalidTarget> {
        text.parse()
            .map(Self::Gtids)
            .or_else(|_| text.parse().map(Self::Domains))
            .or_else(|_| text.parse().map(Self::Place))
            .map_err(|_| InvalidTarget)
    }
}

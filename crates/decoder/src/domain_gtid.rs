//! MariaDB's GTIDs, which number the transactions of each replication domain.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// MariaDB's name for one transaction, written `DOMAIN-SERVER-SEQUENCE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DomainGtid {
    /// The replication domain. Only within one domain do all servers log in the same order.
    pub domain: u32,
    /// The server where the transaction began.
    pub server_id: u32,
    /// Its number in the domain. Numbers can be left out, and unless `gtid_strict_mode` is on they can
    /// also fall.
    pub sequence: u64,
}

/// The last transaction of each domain. It reads and prints the text of `@@gtid_binlog_pos`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DomainPosition(BTreeMap<u32, DomainGtid>);

/// The text is not one of MariaDB's GTIDs, or not a list with at most one for each domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not in the form DOMAIN-SERVER-SEQUENCE, with one for each domain")]
#[non_exhaustive]
pub struct InvalidDomainGtid;

impl DomainPosition {
    /// The last transaction of `domain`.
    #[inline]
    pub fn get(&self, domain: u32) -> Option<DomainGtid> {
        self.0.get(&domain).copied()
    }

    /// Makes `gtid` the last of its domain.
    #[inline]
    pub fn set(&mut self, gtid: DomainGtid) {
        self.0.insert(gtid.domain, gtid);
    }

    /// The last transaction of each domain, in the order of the domains.
    pub fn iter(&self) -> impl Iterator<Item = DomainGtid> {
        self.0.values().copied()
    }

    /// Whether no domain has a transaction.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for DomainGtid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}-{}", self.domain, self.server_id, self.sequence)
    }
}

impl FromStr for DomainGtid {
    type Err = InvalidDomainGtid;

    fn from_str(text: &str) -> Result<Self, InvalidDomainGtid> {
        let parse = || {
            let (domain, rest) = text.trim().split_once('-')?;
            let (server_id, sequence) = rest.split_once('-')?;
            Some(Self {
                domain: domain.parse().ok()?,
                server_id: server_id.parse().ok()?,
                sequence: sequence.parse().ok()?,
            })
        };
        parse().ok_or(InvalidDomainGtid)
    }
}

impl fmt::Display for DomainPosition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&Vec::from_iter(self.iter().map(|gtid| gtid.to_string())).join(","))
    }
}

impl FromStr for DomainPosition {
    type Err = InvalidDomainGtid;

    fn from_str(text: &str) -> Result<Self, InvalidDomainGtid> {
        let mut position = Self::default();
        for item in text.split(',').filter(|item| !item.trim().is_empty()) {
            let gtid: DomainGtid = item.parse()?;
            if position.0.insert(gtid.domain, gtid).is_some() {
                return Err(InvalidDomainGtid);
            }
        }
        Ok(position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_has_one_gtid_for_each_domain() {
        let read = |text: &str| text.parse::<DomainPosition>().map(|it| it.to_string()).ok();
        assert_eq!(read("7-2-9,\n0-1-117").as_deref(), Some("0-1-117,7-2-9"));
        assert_eq!(read("").as_deref(), Some(""));
        for invalid in ["0-1-2,0-2-3", "0-1", "0-1-2-3", "4294967296-1-1", "a-1-1"] {
            assert_eq!(read(invalid), None, "{invalid}");
        }
    }
}

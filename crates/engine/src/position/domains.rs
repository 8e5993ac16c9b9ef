//! A position in MariaDB's GTIDs.
//!
//! On one server, a position goes by places: MariaDB's sequence numbers can fall, and a reset gives
//! them out again, so they cannot tell which of its transactions are done. They are kept beside the
//! places, since only they hold on another server. [`failover`](super::failover) then turns them into
//! that server's places.

use rowcast_decoder::{DomainGtid, DomainPosition};

use crate::state::StoredDomains;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Domains {
    /// In each domain, everything up to this transaction is done, but for those in `prepared`.
    pub passed: DomainPosition,
    /// The first phases of the XA transactions that have not ended.
    pub prepared: Vec<DomainGtid>,
    /// The last transaction that was read, and its time in seconds since 1970, which replicas keep.
    pub last: Option<(DomainGtid, u32)>,
}

impl Domains {
    pub fn after(passed: DomainPosition) -> Self {
        Self { passed, ..Self::default() }
    }

    /// `None` if the text is damaged.
    pub(super) fn of(stored: &StoredDomains) -> Option<Self> {
        let last =
            stored.last.as_ref().map(|(gtid, seconds)| gtid.parse().map(|it| (it, *seconds)));
        Some(Self {
            passed: stored.passed.parse().ok()?,
            prepared: stored.prepared.iter().map(|it| it.parse().ok()).collect::<Option<_>>()?,
            last: last.transpose().ok()?,
        })
    }

    pub(super) fn stored(&self) -> StoredDomains {
        StoredDomains {
            passed: self.passed.to_string(),
            prepared: self.prepared.iter().map(ToString::to_string).collect(),
            last: self.last.map(|(gtid, seconds)| (gtid.to_string(), seconds)),
        }
    }

    /// `prepare` is the first phase of the XA transaction that this one ends.
    #[inline]
    pub(super) fn pass(&mut self, gtid: DomainGtid, seconds: u32, prepare: Option<DomainGtid>) {
        self.prepared.retain(|it| Some(*it) != prepare);
        self.passed.set(gtid);
        self.last = Some((gtid, seconds));
    }

    /// Each session reads a prepared transaction again, and then it is no progress.
    pub(super) fn hold(&mut self, prepare: DomainGtid) {
        if !self.prepared.contains(&prepare) {
            self.prepared.push(prepare);
            self.passed.set(prepare);
        }
    }

    /// The stream passes over a transaction that is done. It is new here only if a person has skipped it.
    pub(super) fn pass_known(&mut self, gtid: DomainGtid) {
        self.prepared.retain(|it| *it != gtid);
        if self.passed.get(gtid.domain).is_none_or(|last| last.sequence < gtid.sequence) {
            self.passed.set(gtid);
        }
    }
}

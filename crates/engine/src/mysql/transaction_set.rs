//! Sets of transactions, whether or not the transactions have GTIDs.
//!
//! A transaction with a GTID is known by that GTID. One without is known by the place where it
//! starts, and a set holds such transactions as stretches of the binlog. A set that has no places
//! comes from a time when every transaction had a GTID.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use rowcast_decoder::{GtidSet, InvalidPosition, LogPosition, Ranges, TransactionId};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TransactionSet {
    pub gtids: GtidSet,
    places: Ranges<Cut>,
}

/// One end of a stretch of the binlog. Its place is always the start of an event, or a file's end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cut {
    pub place: LogPosition,
    /// Whether the cut follows the transaction that starts at `place`, whose end need not be known.
    pub is_after: bool,
}

impl Cut {
    pub fn before(place: LogPosition) -> Self {
        Self { place, is_after: false }
    }
}

fn transaction_at(place: LogPosition) -> Range<Cut> {
    Cut::before(place)..Cut { place, is_after: true }
}

impl TransactionSet {
    /// The transactions with no GTID that start before `end`.
    pub fn before(end: LogPosition) -> Self {
        Self::default().with_places_before(end)
    }

    pub fn with_places_before(mut self, end: LogPosition) -> Self {
        self.insert_before(end);
        self
    }

    pub fn from_stretches(gtids: GtidSet, stretches: impl IntoIterator<Item = Range<Cut>>) -> Self {
        let mut set = Self::from(gtids);
        stretches.into_iter().for_each(|stretch| set.places.insert(stretch));
        set
    }

    pub fn stretches(&self) -> &[Range<Cut>] {
        self.places.as_slice()
    }

    pub fn is_empty(&self) -> bool {
        self.gtids.is_empty() && !self.has_places()
    }

    #[inline]
    pub fn has_places(&self) -> bool {
        !self.stretches().is_empty()
    }

    /// Where the first transaction can start that the places leave out. `None` if there are no places.
    pub fn first_gap(&self) -> Option<LogPosition> {
        let first = self.stretches().first()?;
        Some(if first.start == Cut::default() { first.end.place } else { LogPosition::default() })
    }

    /// Where the last of the places ends.
    pub fn last_cut(&self) -> Option<Cut> {
        self.stretches().last().map(|stretch| stretch.end)
    }

    #[inline]
    pub fn contains(&self, id: &TransactionId) -> bool {
        match id {
            TransactionId::Gtid(gtid) => self.gtids.contains(gtid),
            TransactionId::Anonymous(start) => self.places.contains(&transaction_at(*start)),
        }
    }

    pub fn contains_all(&self, other: &Self) -> bool {
        self.gtids.contains_all(&other.gtids)
            && other.stretches().iter().all(|stretch| self.places.contains(stretch))
    }

    #[inline]
    pub fn insert(&mut self, id: &TransactionId) {
        match id {
            TransactionId::Gtid(gtid) => self.gtids.insert(gtid),
            TransactionId::Anonymous(start) => self.places.insert(transaction_at(*start)),
        }
    }

    #[inline]
    pub fn insert_before(&mut self, end: LogPosition) {
        self.places.insert(Cut::default()..Cut::before(end));
    }

    pub fn remove(&mut self, id: &TransactionId) {
        match id {
            TransactionId::Gtid(gtid) => self.gtids.remove(gtid),
            TransactionId::Anonymous(start) => self.places.remove(&transaction_at(*start)),
        }
    }

    pub fn difference(&self, other: &Self) -> Self {
        let mut places = self.places.clone();
        other.stretches().iter().for_each(|stretch| places.remove(stretch));
        Self { gtids: self.gtids.difference(&other.gtids), places }
    }

    /// What this set lacks of some of the server's transactions. Their places count only if this
    /// set has places too.
    pub fn lacks(&self, servers: &Self) -> Self {
        let lacking = servers.difference(self);
        if self.has_places() { lacking } else { lacking.gtids.into() }
    }

    pub fn covers(&self, servers: &Self) -> bool {
        self.lacks(servers).is_empty()
    }
}

impl From<GtidSet> for TransactionSet {
    fn from(gtids: GtidSet) -> Self {
        Self { gtids, places: Ranges::default() }
    }
}

impl FromIterator<TransactionId> for TransactionSet {
    fn from_iter<I: IntoIterator<Item = TransactionId>>(ids: I) -> Self {
        let mut set = Self::default();
        ids.into_iter().for_each(|id| set.insert(&id));
        set
    }
}

/// For people. A set with no places prints as its GTIDs.
impl fmt::Display for TransactionSet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stretch = |stretch: &Range<Cut>| match (stretch.start, stretch.end) {
            (start, end) if start == Cut::default() => format!("the binlog up to {end}"),
            (start, end) if start.place == end.place => format!("the transaction at {start}"),
            (start, end) => format!("the binlog from {start} to {end}"),
        };
        let gtids = Some(self.gtids.to_string()).filter(|text| !text.is_empty());
        let parts = gtids.into_iter().chain(self.stretches().iter().map(stretch));
        out.write_str(&Vec::from_iter(parts).join(", "))
    }
}

/// This form is stored.
impl fmt::Display for Cut {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.place, if self.is_after { "+" } else { "" })
    }
}

impl FromStr for Cut {
    type Err = InvalidPosition;

    fn from_str(text: &str) -> Result<Self, InvalidPosition> {
        let place = text.strip_suffix('+');
        Ok(Self { place: place.unwrap_or(text).parse()?, is_after: place.is_some() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(offset: u64) -> LogPosition {
        LogPosition::new("binlog.000002", offset)
    }

    #[test]
    fn a_dump_can_start_at_the_first_gap_whatever_was_skipped_or_held_back() {
        let mut set = TransactionSet::before(at(500));
        set.insert(&TransactionId::Anonymous(at(500)));
        assert_eq!(set.first_gap(), Some(at(500)));
        set.remove(&TransactionId::Anonymous(at(200)));
        assert_eq!(set.first_gap(), Some(at(200)));
        let members =
            [100, 200, 300, 500, 600].map(|it| set.contains(&TransactionId::Anonymous(at(it))));
        assert_eq!(members, [true, false, true, true, false]);
        assert_eq!(
            set.lacks(&TransactionSet::before(at(5 << 32))).to_string(),
            "the transaction at 000002:200, the binlog from 000002:500+ to 000002:21474836480"
        );
        let stored = |cut: Cut| cut.to_string().parse().unwrap();
        let stretches = set.stretches().iter().map(|it| stored(it.start)..stored(it.end));
        assert_eq!(TransactionSet::from_stretches(GtidSet::new(), stretches), set);
    }

    #[test]
    fn a_set_of_gtids_alone_owes_no_places() {
        let logged = TransactionSet::before(at(500));
        assert!(TransactionSet::default().covers(&logged));
        assert!(!TransactionSet::before(at(400)).covers(&logged));
    }
}

//! Sets of GTIDs, with their text and binary forms.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use crate::gtid::NUMBERS;
use crate::{Gtid, GtidSource, InvalidGtid, Ranges};

/// A set of transactions. It reads and prints the text of `@@gtid_executed`, tags included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GtidSet {
    /// Each source has at least one range.
    ranges: BTreeMap<GtidSource, Ranges<u64>>,
}

impl GtidSet {
    /// The empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the set holds no transaction.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// Adds one transaction, unless it is [anonymous](Gtid::ANONYMOUS).
    pub fn insert(&mut self, gtid: &Gtid) {
        if !gtid.is_anonymous() {
            self.insert_range(gtid.source(), gtid.number()..gtid.number() + 1);
        }
    }

    /// Adds every transaction of `other`.
    pub fn insert_all(&mut self, other: &Self) {
        for (source, range) in other.iter() {
            self.insert_range(source, range.clone());
        }
    }

    /// Takes one transaction out.
    pub fn remove(&mut self, gtid: &Gtid) {
        self.remove_range(gtid.source(), &(gtid.number()..gtid.number() + 1));
    }

    /// The transactions that are in this set and not in `other`.
    pub fn difference(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        for (source, range) in other.iter() {
            rest.remove_range(source, range);
        }
        rest
    }

    /// Whether the set holds `gtid`.
    pub fn contains(&self, gtid: &Gtid) -> bool {
        self.contains_range(gtid.source(), &(gtid.number()..gtid.number() + 1))
    }

    /// Whether the set holds every transaction of `other`.
    pub fn contains_all(&self, other: &Self) -> bool {
        other.iter().all(|(source, range)| self.contains_range(source, range))
    }

    /// The last transaction of each run of consecutive numbers.
    pub fn range_ends(&self) -> impl Iterator<Item = Gtid> {
        self.iter().filter_map(|(source, range)| Gtid::new(*source, range.end - 1).ok())
    }

    /// The set as `COM_BINLOG_DUMP_GTID` carries it. The tagged form, which only MySQL 8.3 and
    /// later reads, is used only if the set has a tag.
    pub fn encode(&self) -> Vec<u8> {
        let tagged = self.ranges.keys().any(|source| !source.tag().is_empty());
        let count = self.ranges.len() as u64;
        // The tagged form has its version, 1, in both the first and the last byte of the count.
        let mut out = if tagged { 1 << 56 | count << 8 | 1 } else { count }.to_le_bytes().to_vec();
        for (source, ranges) in &self.ranges {
            out.extend(source.uuid.as_bytes());
            if tagged {
                out.push((source.tag().len() as u8) << 1);
                out.extend(source.tag().as_bytes());
            }
            out.extend((ranges.as_slice().len() as u64).to_le_bytes());
            for range in ranges.as_slice() {
                out.extend(range.start.to_le_bytes());
                out.extend(range.end.to_le_bytes());
            }
        }
        out
    }

    fn iter(&self) -> impl Iterator<Item = (&GtidSource, &Range<u64>)> {
        let sources = self.ranges.iter();
        sources.flat_map(|(source, all)| all.as_slice().iter().map(move |range| (source, range)))
    }

    fn contains_range(&self, source: &GtidSource, wanted: &Range<u64>) -> bool {
        self.ranges.get(source).is_some_and(|ranges| ranges.contains(wanted))
    }

    fn insert_range(&mut self, source: &GtidSource, new: Range<u64>) {
        self.ranges.entry(*source).or_default().insert(new);
    }

    fn remove_range(&mut self, source: &GtidSource, gone: &Range<u64>) {
        let Some(ranges) = self.ranges.get_mut(source) else { return };
        ranges.remove(gone);
        if ranges.as_slice().is_empty() {
            self.ranges.remove(source);
        }
    }
}

impl FromIterator<Gtid> for GtidSet {
    fn from_iter<I: IntoIterator<Item = Gtid>>(gtids: I) -> Self {
        let mut set = Self::new();
        gtids.into_iter().for_each(|gtid| set.insert(&gtid));
        set
    }
}

impl fmt::Display for GtidSet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut previous = None;
        for (source, ranges) in &self.ranges {
            match previous.replace(source.uuid) {
                None => write!(out, "{source}")?,
                Some(uuid) if uuid == source.uuid => write!(out, ":{}", source.tag())?,
                Some(_) => write!(out, ",{source}")?,
            }
            for range in ranges.as_slice() {
                match range.end - 1 {
                    last if last == range.start => write!(out, ":{last}")?,
                    last => write!(out, ":{}-{last}", range.start)?,
                }
            }
        }
        Ok(())
    }
}

impl FromStr for GtidSet {
    type Err = InvalidGtid;

    fn from_str(text: &str) -> Result<Self, InvalidGtid> {
        let number = |text: &str| {
            text.trim().parse().ok().filter(|number| NUMBERS.contains(number)).ok_or(InvalidGtid)
        };
        let mut set = Self::new();
        for group in text.split(',').filter(|group| !group.trim().is_empty()) {
            let mut parts = group.split(':').map(str::trim);
            let uuid = parts.next().and_then(|uuid| uuid.parse().ok()).ok_or(InvalidGtid)?;
            let mut source = GtidSource::untagged(uuid);
            let mut ends_in_range = false;
            for part in parts {
                ends_in_range = part.bytes().next().ok_or(InvalidGtid)?.is_ascii_digit();
                if ends_in_range {
                    let (first, last) = part.split_once('-').unwrap_or((part, part));
                    let range = number(first)?..number(last)? + 1;
                    if range.is_empty() {
                        return Err(InvalidGtid);
                    }
                    set.insert_range(&source, range);
                } else {
                    source = GtidSource::tagged(uuid, part.as_bytes())?;
                }
            }
            if !ends_in_range {
                return Err(InvalidGtid);
            }
        }
        Ok(set)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;

    const A: &str = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
    const B: &str = "fe11fa47-71ca-11e1-9e33-c80aa9429562";

    #[test]
    fn text_is_normalised_as_the_server_does_it() {
        for (given, printed) in [
            (String::new(), String::new()),
            (format!("{A}:1-26:tg:1-2"), format!("{A}:1-26:tg:1-2")),
            (format!("{B}:7,\n{}:3:1-2:5", A.to_uppercase()), format!("{A}:1-3:5,{B}:7")),
            (format!("{A}:Zed:4:_a:1, {A}:2"), format!("{A}:2:_a:1:zed:4")),
            (format!("{A}:only:5000000000"), format!("{A}:only:5000000000")),
        ] {
            assert_eq!(given.parse::<GtidSet>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn malformed_text_is_refused() {
        let long_tag = format!(":{}:1", "t".repeat(33));
        for tail in
            ["", ":", ":0", ":3-2", ":1-", ":tag", ":a b:1", ":9223372036854775807", &long_tag]
        {
            assert_eq!(format!("{A}{tail}").parse::<GtidSet>(), Err(InvalidGtid), "{tail}");
        }
    }

    #[test]
    fn operations_agree_with_a_plain_set() {
        let gtid = |number: u64| format!("{A}:{number}").parse::<Gtid>().unwrap();
        let mut random = StdRng::seed_from_u64(1);
        let mut make = || {
            let (mut set, mut model) = (GtidSet::new(), BTreeSet::new());
            for _ in 0..random.random_range(0..60) {
                let number = random.random_range(1..20);
                if random.random_bool(0.7) {
                    set.insert(&gtid(number));
                    model.insert(number);
                } else {
                    set.remove(&gtid(number));
                    model.remove(&number);
                }
            }
            (set, model)
        };
        let members =
            |set: &GtidSet| (1..21).filter(|&n| set.contains(&gtid(n))).collect::<BTreeSet<_>>();
        for _ in 0..500 {
            let ((mut left, left_model), (right, right_model)) = (make(), make());
            assert_eq!(left.to_string().parse(), Ok(left.clone()));
            assert_eq!(left.contains_all(&right), left_model.is_superset(&right_model));
            assert_eq!(members(&left.difference(&right)), &left_model - &right_model);
            left.insert_all(&right);
            assert_eq!(members(&left), &left_model | &right_model);
            assert!(left.contains_all(&right));
        }
    }
}

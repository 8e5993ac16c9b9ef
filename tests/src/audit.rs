//! Judges the records that a `read_committed` consumer sees.
//!
//! Every row starts at version 0, and each change raises it by one. So a version that never comes
//! is lost, one that comes twice is repeated, and one that comes after a later one is reordered.
//!
//! Each MySQL transaction begins and ends with a change to `journal`, which has one partition. A
//! Kafka commit leaves a marker that takes an offset, so those two changes have adjacent offsets
//! exactly when no commit fell between them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

pub const JOURNAL: &str = "journal";

/// A way in which the records break a guarantee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Lost,
    Repeated,
    Reordered,
    Torn,
}

/// What a record says of its row.
#[derive(Clone, Copy, PartialEq)]
pub enum Op {
    Create,
    /// An update, or a delete, which counts as the row's last version.
    Change,
    Snapshot,
}

/// What the audit needs of one record.
#[derive(Clone, Copy)]
pub struct Seen {
    pub table: &'static str,
    pub id: i64,
    pub version: i64,
    pub op: Op,
    pub offset: i64,
}

#[derive(Default)]
struct Row {
    version: i64,
    missing: BTreeSet<i64>,
    snapshots: usize,
}

/// The latest version of each row, and the flaws that were found so far.
#[derive(Default)]
pub struct Audit {
    rows: HashMap<(&'static str, i64), Row>,
    /// The journal's change that began a transaction which has not ended.
    begun: Option<Seen>,
    pub records: usize,
    /// For each flaw, how often it was found and where first.
    flaws: BTreeMap<Flaw, (usize, String)>,
}

impl Audit {
    pub fn see(&mut self, seen: Seen) {
        self.records += 1;
        let Seen { table, id, version, op, .. } = seen;
        let new_row = || Row { version: if op == Op::Create { -1 } else { 0 }, ..Row::default() };
        let row = self.rows.entry((table, id)).or_insert_with(new_row);
        row.snapshots += usize::from(op == Op::Snapshot);
        let expected = row.version + i64::from(op != Op::Snapshot);
        let flaw = if version >= expected {
            row.missing.extend(expected..version);
            row.version = version;
            None
        } else if op == Op::Snapshot || row.missing.remove(&version) {
            Some(Flaw::Reordered)
        } else {
            Some(Flaw::Repeated)
        };
        flaw.into_iter().for_each(|flaw| self.note(flaw, table, id, version));
        if table == JOURNAL && op == Op::Change {
            self.follow_journal(seen);
        }
    }

    /// A writer's transactions begin on an even row, and end on the next.
    fn follow_journal(&mut self, seen: Seen) {
        let is_whole = match self.begun.take() {
            begun if seen.id % 2 == 0 => {
                self.begun = Some(seen);
                begun.is_none()
            }
            begun => begun.is_some_and(|begun| {
                (begun.id + 1, begun.version, begun.offset + 1)
                    == (seen.id, seen.version, seen.offset)
            }),
        };
        if !is_whole {
            self.note(Flaw::Torn, JOURNAL, seen.id, seen.version);
        }
    }

    pub fn version(&self, table: &'static str, id: i64) -> i64 {
        self.rows.get(&(table, id)).map_or(0, |row| row.version)
    }

    /// Call this once all is published. The row has `version` in MySQL. If nothing ever changed it,
    /// `snapshots` says how many snapshots must have published it.
    pub fn expect(&mut self, table: &'static str, id: i64, version: i64, snapshots: Option<usize>) {
        let row = self.rows.entry((table, id)).or_default();
        row.missing.extend(row.version + 1..=version);
        match snapshots.map(|snapshots| row.snapshots.cmp(&snapshots)) {
            Some(std::cmp::Ordering::Less) => self.note(Flaw::Lost, table, id, version),
            Some(std::cmp::Ordering::Greater) => self.note(Flaw::Repeated, table, id, version),
            _ => {}
        }
    }

    /// Whatever is still missing is now lost.
    pub fn close(&mut self) {
        for ((table, id), Row { missing, .. }) in std::mem::take(&mut self.rows) {
            missing.into_iter().for_each(|version| self.note(Flaw::Lost, table, id, version));
        }
        if let Some(begun) = self.begun.take() {
            self.note(Flaw::Torn, JOURNAL, begun.id, begun.version);
        }
    }

    pub fn is_clean(&self) -> bool {
        self.flaws.is_empty()
    }

    fn note(&mut self, flaw: Flaw, table: &str, id: i64, version: i64) {
        let first = || (0, format!("{table} {id}, version {version}"));
        self.flaws.entry(flaw).or_insert_with(first).0 += 1;
    }
}

impl fmt::Display for Audit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} records", self.records)?;
        for flaw in [Flaw::Lost, Flaw::Repeated, Flaw::Reordered, Flaw::Torn] {
            let name = format!("{flaw:?}").to_lowercase();
            match self.flaws.get(&flaw) {
                Some((count, first)) => write!(out, ", {count} {name} (first: {first})")?,
                None => write!(out, ", 0 {name}")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three transactions that each change row 1, and a snapshot of the untouched row 2.
    fn flaws(tamper: fn(&mut Vec<Seen>)) -> Vec<Flaw> {
        let change =
            |table, id, version, offset| Seen { table, id, version, op: Op::Change, offset };
        let transaction = |n| {
            [change(JOURNAL, 0, n, n * 3), change("t", 1, n, n), change(JOURNAL, 1, n, n * 3 + 1)]
        };
        let mut records: Vec<_> = (1..=3).flat_map(transaction).collect();
        records.push(Seen { op: Op::Snapshot, ..change("t", 2, 0, 4) });
        tamper(&mut records);
        let mut audit = Audit::default();
        records.into_iter().for_each(|seen| audit.see(seen));
        audit.expect("t", 1, 3, None);
        audit.expect("t", 2, 0, Some(1));
        audit.close();
        audit.flaws.into_keys().collect()
    }

    #[test]
    fn each_flaw_is_found_and_told_from_the_others() {
        assert_eq!(flaws(|_| {}), []);
        assert_eq!(flaws(|all| _ = all.remove(4)), [Flaw::Lost]);
        assert_eq!(flaws(|all| _ = all.remove(7)), [Flaw::Lost]);
        assert_eq!(flaws(|all| _ = all.pop()), [Flaw::Lost]);
        assert_eq!(flaws(|all| all.push(all[7])), [Flaw::Repeated]);
        assert_eq!(flaws(|all| all.push(all[9])), [Flaw::Repeated]);
        assert_eq!(flaws(|all| all.swap(1, 4)), [Flaw::Reordered]);
        assert_eq!(flaws(|all| all.push(Seen { op: Op::Snapshot, ..all[4] })), [Flaw::Reordered]);
        assert_eq!(flaws(|all| all[5].offset += 1), [Flaw::Torn]);
        assert_eq!(flaws(|all| _ = all.remove(8)), [Flaw::Torn]);
    }
}

//! Decides which of the differences between a table and its topic a resync repairs.
//!
//! A delete cannot be undone downstream, and a flood of records is an outage. So a resync that
//! nobody asked for publishes no row that the user declined, deletes nothing from an archive or of
//! doubtful origin, and publishes expired rows only when rows are known to have changed.

use crate::state::{Evidence, ResyncCause};

const UNPROVEN_KEYS: &str = "its topic has keys that the table lacks, and their records do not show that \
    they are this table's. Fix: run `rowcast resync`, which deletes them";
const UNPROVEN_SHARED_KEYS: &str = "its topic is for several tables, and its records do not show which \
    table's they are, so no key is deleted. Fix: run `rowcast snapshot`, which accepts any stale keys";
const KEYLESS_ROWS: &str = "it has no key, so its rows can be repaired only by publishing declined or \
    expired rows, or by deleting kept rows. Fix: run `rowcast resync`, which does that";
const NO_TRUNCATION: &str = "it has no key, and its topic takes no op=t to withdraw its old rows. \
    Fix: delete the topic, and run `rowcast snapshot`";
pub(super) const MISSED_OR_DECLINED: &str = "rows that were added unseen cannot be told from the rows that the \
    snapshot settings leave out. Fix: run `rowcast resync`, which publishes both";

/// What is known of the table and its topic before they are compared.
#[derive(Clone, Copy)]
pub(super) struct Situation {
    pub cause: ResyncCause,
    /// `None` if the table is not flagged.
    pub evidence: Option<Evidence>,
    pub is_keyed: bool,
    pub is_shared: bool,
    pub declines_rows: bool,
    pub keeps_rows: bool,
    pub publishes_deletes: bool,
    pub publishes_truncations: bool,
    /// Whether records that still count have expired from the topic.
    pub has_lost_start: bool,
}

/// How many rows differ, in each way.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub different: u64,
    pub missing: u64,
    /// Missing rows that may once have been on the topic.
    pub expired: u64,
    /// Rows that the table lacks, and that are known to be its own.
    pub extra: u64,
    /// Keys that the table lacks, and that may be another table's.
    pub unproven: u64,
    /// Extra keyless rows whose values no delete can repeat.
    pub unrepeatable: u64,
    /// Deletes on the topic of keyless rows that it did not hold.
    pub unmatched: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Verdict {
    /// Whether the topic gets `op=t` and a whole snapshot, in place of all that follows.
    pub replaces_topic: bool,
    pub deletes_extra: bool,
    pub publishes_missing: bool,
    pub publishes_expired: bool,
    /// Why the topic still differs afterwards, with the fix.
    pub obstacle: Option<&'static str>,
}

impl Situation {
    fn is_requested(&self) -> bool {
        self.cause == ResyncCause::Request
    }

    /// Whether rows that are not on the topic may be published.
    pub fn may_add(&self) -> bool {
        self.is_requested() || !self.declines_rows
    }

    pub fn may_delete(&self) -> bool {
        self.publishes_deletes && (self.is_requested() || !self.keeps_rows)
    }

    /// Whether a key on a topic that a transform names may be deleted with no proof of its origin.
    pub fn may_delete_unproven(&self) -> bool {
        self.is_requested() && !self.is_shared
    }

    fn has_changed_rows(&self, tally: &Tally) -> bool {
        match (self.cause, self.evidence) {
            (ResyncCause::Request | ResyncCause::Recovery, _) => true,
            (_, None | Some(Evidence::DifferenceFound)) => false,
            (_, Some(Evidence::RowsChanged | Evidence::ChangesMissed)) => true,
            // The rows that remain are as they were, but only `op=t` can remove an expired keyless row.
            (_, Some(Evidence::RowsRemoved)) => !self.is_keyed || tally.different > 0,
            (_, Some(Evidence::Doubt)) => {
                tally.different > 0 || tally.extra > 0 && self.may_delete()
            }
        }
    }

    pub fn decide(&self, tally: &Tally) -> Verdict {
        let has_changed_rows = self.has_changed_rows(tally);
        let mut verdict = Verdict {
            replaces_topic: false,
            deletes_extra: self.may_delete(),
            publishes_missing: self.may_add(),
            publishes_expired: self.may_add() && has_changed_rows,
            obstacle: None,
        };
        let has_missed_rows = self.evidence == Some(Evidence::ChangesMissed)
            && self.cause != ResyncCause::Recovery
            && tally.missing + tally.expired > 0;
        if has_missed_rows && !self.may_add() {
            verdict.obstacle = Some(MISSED_OR_DECLINED);
        } else if tally.unproven > 0
            && self.may_delete()
            && (self.evidence.is_some() || self.is_requested())
        {
            verdict.obstacle =
                Some(if self.is_shared { UNPROVEN_SHARED_KEYS } else { UNPROVEN_KEYS });
        }
        if self.is_keyed { verdict } else { self.for_keyless(tally, verdict) }
    }

    /// A changed keyless row is one extra row and one missing row, and both halves must be repaired or neither.
    fn for_keyless(&self, tally: &Tally, verdict: Verdict) -> Verdict {
        let extra = if self.publishes_deletes { tally.extra } else { 0 };
        let needs_replacing = self.has_lost_start && verdict.publishes_expired
            || tally.unrepeatable > 0 && self.may_delete();
        // Consumers differ in what they make of a delete that matches no row, and `op=t` resets them all.
        let is_unsettled = tally.unmatched > 0 && extra + tally.missing > 0;
        let may_replace = (self.is_requested() || self.may_add() && self.may_delete())
            && (verdict.publishes_expired || !self.has_lost_start);
        if (needs_replacing || is_unsettled) && may_replace && self.publishes_truncations {
            return Verdict { replaces_topic: true, ..Verdict::default() };
        }
        let repairs_both = verdict.deletes_extra && verdict.publishes_missing && tally.expired == 0;
        if needs_replacing || extra > 0 && tally.missing + tally.expired > 0 && !repairs_both {
            let obstacle =
                if may_replace && needs_replacing { NO_TRUNCATION } else { KEYLESS_ROWS };
            return Verdict { obstacle: Some(obstacle), ..Verdict::default() };
        }
        verdict
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words are those of the fields. It returns what is done, as words too.
    fn decide(words: &str) -> String {
        let has = |word: &str| words.split(' ').any(|it| it == word);
        let count = |word: &str| u64::from(has(word));
        let evidence = [
            ("doubt", Evidence::Doubt),
            ("removed", Evidence::RowsRemoved),
            ("changed", Evidence::RowsChanged),
            ("missed", Evidence::ChangesMissed),
        ];
        let evidence = evidence.into_iter().find(|(word, _)| has(word)).map(|(_, it)| it);
        let unasked = if evidence.is_some() { ResyncCause::Flag } else { ResyncCause::Audit };
        let situation = Situation {
            cause: if has("request") { ResyncCause::Request } else { unasked },
            evidence,
            is_keyed: !has("keyless"),
            is_shared: false,
            declines_rows: has("declined"),
            keeps_rows: has("kept"),
            publishes_deletes: !has("skips_deletes"),
            publishes_truncations: !has("no_truncations"),
            has_lost_start: has("expired"),
        };
        let tally = Tally {
            different: count("different"),
            missing: count("missing"),
            expired: count("expired"),
            extra: count("extra"),
            unproven: count("unproven"),
            unrepeatable: count("unrepeatable"),
            unmatched: count("unmatched"),
        };
        let verdict = situation.decide(&tally);
        let done = [
            ("replace", verdict.replaces_topic),
            ("extra", verdict.deletes_extra && has("extra")),
            ("missing", verdict.publishes_missing && has("missing")),
            ("expired", verdict.publishes_expired && has("expired")),
            ("blocked", verdict.obstacle.is_some()),
        ];
        Vec::from_iter(done.into_iter().filter(|(_, is_done)| *is_done).map(|(word, _)| word))
            .join(" ")
    }

    #[test]
    fn only_a_request_floods_a_topic_or_deletes_what_is_kept() {
        for (found, done) in [
            ("doubt extra missing", "extra missing"),
            ("changed declined extra missing", "extra"),
            ("missed declined missing", "blocked"),
            ("request declined kept extra missing", "extra missing"),
            ("doubt kept extra missing", "missing"),
            ("removed skips_deletes extra unproven", ""),
            ("removed unproven", "blocked"),
            ("unproven", ""),
            ("doubt expired", ""),
            ("doubt expired different", "expired"),
            ("doubt expired extra", "extra expired"),
            ("doubt expired extra kept", ""),
            ("removed expired extra", "extra"),
            ("changed expired", "expired"),
            ("changed expired declined", ""),
            ("expired different", ""),
        ] {
            assert_eq!(decide(found), done, "{found}");
        }
    }

    #[test]
    fn a_keyless_row_is_never_repaired_by_half() {
        for (found, done) in [
            ("doubt extra missing", "extra missing"),
            ("doubt extra missing declined", "blocked"),
            ("doubt extra missing kept", "blocked"),
            ("removed extra declined", "extra"),
            ("doubt missing kept", "missing"),
            ("doubt expired", ""),
            ("removed expired", "replace"),
            ("removed expired no_truncations", "blocked"),
            ("changed expired kept", "blocked"),
            ("expired extra", "blocked"),
            ("doubt extra unrepeatable", "replace"),
            ("doubt extra unmatched", "replace"),
            ("doubt unmatched", ""),
        ] {
            assert_eq!(decide(&format!("keyless {found}")), done, "{found}");
        }
    }
}

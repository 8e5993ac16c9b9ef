//! The report that `verify` prints. It holds no row's values, and keys only with `--show-keys`.

use std::fmt;
use std::ops::Not;

use rowcast_casting::TableName;
use rowcast_engine::printable::line;
use rowcast_worker::status::{Verdict, Verification};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::counts::{Counts, DifferenceKind, DifferingKey, Tally};
use super::table_reader::Outcome;

/// The result of each table, after its name.
pub struct Report(pub Vec<(String, Verification)>);

/// The report on one table. Its fields are those of the table's entry in `verify --json`.
#[derive(Serialize)]
pub struct TableReport {
    table: String,
    topic: String,
    #[serde(flatten)]
    counts: Counts,
    start_deleted: bool,
    #[serde(rename = "copying", skip_serializing_if = "Not::not")]
    is_in_snapshot: bool,
    #[serde(skip_serializing_if = "Not::not")]
    resyncing: bool,
    #[serde(skip_serializing_if = "Not::not")]
    behind: bool,
    /// Whether the snapshot settings leave out rows that the table had.
    #[serde(skip_serializing_if = "Not::not")]
    declines_rows: bool,
    /// Whether the topic may keep rows on purpose that the table no longer has.
    #[serde(skip_serializing_if = "Not::not")]
    keeps_rows: bool,
    #[serde(skip_serializing_if = "Not::not")]
    skips_deletes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    needs_resync: Option<String>,
    /// Why no resync clears the flag, with the fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    obstacle: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keys: Option<Vec<Difference>>,
}

#[derive(Serialize)]
struct Difference {
    kind: DifferenceKind,
    key: Json,
}

impl Report {
    pub fn is_equal(&self) -> bool {
        self.count(Verdict::Equal) == self.0.len()
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.0.iter().filter(|(_, result)| result.state == verdict).count()
    }

    pub fn to_json(&self) -> Json {
        let tables = Vec::from_iter(self.0.iter().filter_map(|(_, result)| result.report.as_ref()));
        let held = Vec::from_iter(self.0.iter().filter(|it| it.1.report.is_none()).map(|it| &it.0));
        match held.is_empty() {
            true => json!({"equal": self.is_equal(), "tables": tables}),
            false => json!({"equal": false, "tables": tables, "held": held}),
        }
    }
}

/// The result for a table that was not compared, because it is held.
pub fn of_held(name: &TableName) -> (String, Verification) {
    let message = format!(
        "{}: it is held, and was not compared. `rowcast status` gives the fix.",
        line(name)
    );
    (name.to_string(), Verification::ended(Verdict::Inconclusive, message, None))
}

impl TableReport {
    /// The report shows the keys that differ only if `decode_key` is given.
    pub fn new(
        name: &TableName,
        outcome: Outcome,
        decode_key: Option<impl FnMut(&[u8]) -> Json>,
    ) -> Self {
        let Outcome { topic, tally, state, publishes_deletes, is_behind, .. } = outcome;
        let Tally { caveats, counts, mut keys } = tally;
        keys.sort_by(|one, other| (one.key.len(), &one.key).cmp(&(other.key.len(), &other.key)));
        let keys = decode_key.map(|mut decode_key| {
            let decoded = |DifferingKey { kind, key }| Difference { kind, key: decode_key(&key) };
            keys.into_iter().map(decoded).collect()
        });
        let flag = state.phase.flag();
        Self {
            table: name.to_string(),
            topic,
            start_deleted: caveats.start_deleted,
            is_in_snapshot: caveats.is_in_snapshot,
            resyncing: state.phase.is_resyncing(),
            behind: is_behind,
            declines_rows: state.repair.declines_rows && counts.missing + counts.unknown > 0,
            keeps_rows: state.repair.keeps_rows && counts.extra > 0,
            skips_deletes: !publishes_deletes && counts.extra > 0,
            needs_resync: flag.map(|flag| flag.reason.clone()),
            obstacle: flag.and_then(|flag| flag.obstacle.clone()),
            counts,
            keys,
        }
    }

    pub fn into_result(self) -> Verification {
        let verdict = match (self.differs(), self.is_conclusive()) {
            (true, _) => Verdict::Different,
            (false, true) => Verdict::Equal,
            (false, false) => Verdict::Inconclusive,
        };
        Verification::ended(verdict, self.to_string().trim_end().into(), Some(json!(self)))
    }

    fn differs(&self) -> bool {
        let Counts { missing, extra, different, misplaced, deleted_by_old_key, .. } = self.counts;
        missing + extra + different + misplaced + deleted_by_old_key > 0
    }

    /// Whether every row was compared, apart from the rows that changed during the run.
    fn is_conclusive(&self) -> bool {
        let Counts { unknown, unattributed, awaiting_snapshot, .. } = self.counts;
        unknown + unattributed + awaiting_snapshot == 0 && !self.behind
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut messages = self.0.iter().flat_map(|(_, result)| &result.message);
        messages.try_for_each(|message| writeln!(out, "{message}"))?;
        let [differing, inconclusive] =
            [Verdict::Different, Verdict::Inconclusive].map(|verdict| self.count(verdict));
        let differ = format!(
            "Tables that differ from their topics: {differing}. `rowcast resync` repairs a table."
        );
        let unknown = format!("Tables with rows that could not be judged: {inconclusive}.");
        match (differing, inconclusive) {
            (0, 0) => out.write_str("No differences found."),
            (_, 0) => out.write_str(&differ),
            (0, _) => out.write_str(&unknown),
            _ => write!(out, "{differ}\n{unknown}"),
        }
    }
}

impl fmt::Display for TableReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { rows, missing, extra, different, pending, unknown, .. } = self.counts;
        let Counts { unattributed, misplaced, deleted_by_old_key, .. } = self.counts;
        writeln!(
            out,
            "{}: {rows} rows, {missing} missing, {extra} extra, {different} different",
            line(&self.table)
        )?;
        if self.declines_rows {
            writeln!(
                out,
                "  The snapshot settings left out rows of this table, which cannot be told from lost rows. Only \
                 `rowcast resync` or `rowcast snapshot` publishes them."
            )?;
        }
        if self.skips_deletes {
            writeln!(
                out,
                "  The connector publishes no deletes for this table, so deleted rows stay on the topic, even after a resync."
            )?;
        } else if self.keeps_rows {
            writeln!(
                out,
                "  The topic keeps rows that the table has lost, as an archive or after a take-over. Only \
                 `rowcast resync` deletes them."
            )?;
        }
        if unattributed > 0 {
            writeln!(
                out,
                "  {unattributed} rows on its shared topic are not in the table, and are not judged: their records do not \
                 say which table's they are."
            )?;
        }
        if misplaced > 0 {
            writeln!(
                out,
                "  {misplaced} keys are on two partitions, or not on the one that their changes go to. A resync cannot \
                 move them: run `rowcast migrate`, or delete the topic and then resync the table."
            )?;
        }
        if deleted_by_old_key > 0 {
            writeln!(
                out,
                "  {deleted_by_old_key} rows can be followed by a delete under an older key, so a reader that goes by \
                 decoded keys loses them. `rowcast snapshot` repairs that on one partition, and only a new topic does on several."
            )?;
        }
        if self.is_in_snapshot {
            writeln!(
                out,
                "  Its snapshot is unfinished, so {pending} rows that differ are not judged yet."
            )?;
        } else if pending > 0 {
            writeln!(
                out,
                "  {pending} rows changed after the connector's checkpoint, and are not judged."
            )?;
        }
        if self.behind {
            writeln!(out, "  No row was compared. Let the connector catch up, and verify again.")?;
        }
        if self.start_deleted {
            writeln!(
                out,
                "  The topic's start has been deleted. Rows with a record left are judged; of {unknown} rows with none, \
                 it cannot be known whether they were ever published."
            )?;
        }
        if unknown > 0 {
            writeln!(
                out,
                "  A new reader does not get them. Set the topic's retention.ms to -1, or compact it, and resync the table."
            )?;
        }
        if let Some(reason) = &self.needs_resync {
            writeln!(out, "  It is flagged as needs_resync: {}.", line(reason))?;
        }
        if let Some(obstacle) = &self.obstacle {
            writeln!(out, "  The flag stays, because {}.", line(obstacle))?;
        }
        if self.resyncing {
            writeln!(out, "  A resync of it is due or under way.")?;
        }
        let mut keys = self.keys.iter().flatten();
        keys.try_for_each(|Difference { kind, key }| writeln!(out, "  {kind:?}: {}", line(key)))
    }
}

//! When tables are copied, and how fast.

use std::num::NonZero;
use std::sync::LazyLock;
use std::time::Duration;

use fancy_regex::Regex;
use rowcast_casting::TableName;

use super::patterns::Patterns;
use super::settings::*;
use super::values::Values;

#[derive(Clone)]
pub struct Snapshots {
    pub mode: SnapshotMode,
    pub streams: bool,
    /// Whether a purged position is given up for the server's present.
    pub heals_purges: bool,
    pub threads: usize,
    rows_a_second: Option<NonZero<usize>>,
    chunk_rows: usize,
    pub chunk_bytes: usize,
    /// How long to wait for a lock, if one may be taken.
    pub lock_timeout: Option<Duration>,
    /// The longest that a read may hold up the application, whether or not it may take a lock.
    pub longest_hold: Duration,
    pub resyncs_automatically: bool,
    tables: Patterns,
    /// By `db.table` in lower case.
    first_filters: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnapshotMode {
    Initial,
    Always,
    NoData,
    /// No copies, and a first start at the oldest binlog.
    Never,
    /// No copies, and no first start.
    Recovery,
}

impl Snapshots {
    pub(super) fn new(values: &mut Values) -> Option<Self> {
        use SnapshotMode::*;
        let is_based = values.is(SNAPSHOT_MODE, "configuration_based");
        let based = if values.is_on(BASED_COPIES) { Always } else { NoData };
        let modes =
            [Initial, Initial, NoData, Always, Initial, Never, Recovery, NoData, Recovery, based];
        Some(Self {
            mode: values.choice(SNAPSHOT_MODE, modes)?,
            streams: if is_based {
                values.is_on(BASED_STREAMS)
            } else {
                !values.is(SNAPSHOT_MODE, "initial_only")
            },
            heals_purges: if is_based {
                values.is_on(BASED_HEALS)
            } else {
                values.is(SNAPSHOT_MODE, "when_needed")
            },
            threads: values.number(SNAPSHOT_THREADS),
            rows_a_second: NonZero::new(values.number(SNAPSHOT_RATE)),
            chunk_rows: values.number(CHUNK_ROWS),
            chunk_bytes: values.number(CHUNK_BYTES),
            lock_timeout: (!values.is(LOCKING_MODE, "none")).then(|| values.duration(LOCK_TIMEOUT)),
            longest_hold: values.duration(LOCK_TIMEOUT),
            resyncs_automatically: values.is_on(AUTOMATIC_RESYNC),
            tables: values.list(COPIED_TABLES),
            first_filters: first_filters(values),
        })
    }

    /// Whether rows that the stream did not bring are copied without being asked.
    pub fn copies_unasked(&self, name: &TableName) -> bool {
        matches!(self.mode, SnapshotMode::Initial | SnapshotMode::Always)
            && (self.tables.is_empty() || self.tables.matches(&name.to_string()))
    }

    /// What the rows of such a copy must meet.
    pub fn first_filter(&self, name: &TableName) -> Option<&str> {
        let name = name.to_string().to_lowercase();
        self.first_filters
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, filter)| filter.as_str())
    }

    /// At most a second's worth, under a limit on the rate.
    pub fn rows_in_chunk(&self, wanted: usize) -> usize {
        wanted.min(self.chunk_rows).min(self.rows_a_second.map_or(usize::MAX, NonZero::get))
    }

    pub fn time_for(&self, rows: usize) -> Duration {
        Duration::from_secs_f64(
            self.rows_a_second.map_or(0.0, |rate| rows as f64 / rate.get() as f64),
        )
    }
}

fn first_filters(values: &mut Values) -> Vec<(String, String)> {
    let (queries, mut filters) = (values.family(&format!("{}.", OVERRIDES.name)), Vec::new());
    for table in values.items(OVERRIDES).iter().map(|table| table.to_lowercase()) {
        let query = queries.iter().find(|(known, _)| *known == table);
        match query.and_then(|(_, query)| filter_of(query, &table)) {
            Some(filter) => filters.extend(filter.map(|filter| (table, filter))),
            None => values.problems.push(format!(
                "{}.{table} must be SELECT * FROM the table, with at most WHERE and ORDER BY. \
                 For fewer columns, rowcast has column.exclude.list",
                OVERRIDES.name
            )),
        }
    }
    filters
}

/// The condition of a query that picks whole rows of `table`, if it has one. Their order is ours.
pub fn filter_of(query: &str, table: &str) -> Option<Option<String>> {
    static QUERY: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let (filter, order) = (r"(?:\s+WHERE\s+(.+?))?", r"(?:\s+ORDER\s+BY[\w\s,.`]+)?");
        let no_limit = r"(?!.*\bLIMIT\s[\w\s,;]+\z)";
        Regex::new(&format!(
            r"(?is)\A{no_limit}\s*SELECT\s+\*\s+FROM\s+([\w$.`-]+){filter}{order}[\s;]*\z"
        ))
        .ok()
    });
    let parts = QUERY.as_ref()?.captures(query).ok()??;
    let (from, table) =
        (parts.get(1)?.as_str().replace('`', "").to_lowercase(), table.to_lowercase());
    let is_table = table == from || table.split_once('.').is_some_and(|(_, short)| short == from);
    is_table.then(|| parts.get(2).map(|filter| filter.as_str().into()))
}

#[cfg(test)]
mod tests {
    use super::filter_of;

    #[test]
    fn only_a_choice_of_rows_is_taken_from_a_query() {
        for (query, filter) in [
            ("SELECT * FROM d.t WHERE a = 0 ORDER BY id DESC;", Some(Some("a = 0"))),
            ("select * from `d`.`t`", Some(None)),
            ("SELECT a FROM d.t", None),
            ("SELECT * FROM d.a_view", None),
            ("SELECT * FROM t WHERE a = 0 LIMIT 5", None),
            ("SELECT * FROM d.t JOIN u WHERE a = 0", None),
            ("SELECT * FROM d.t ORDER BY id LIMIT 5", None),
        ] {
            assert_eq!(filter_of(query, "d.t"), filter.map(|it| it.map(String::from)), "{query}");
        }
    }
}

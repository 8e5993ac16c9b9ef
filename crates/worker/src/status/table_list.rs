//! The list of a connector's tables: what each entry holds, and how entries are searched and sorted.

use std::cmp::Reverse;

use rowcast_engine::state::Phase;
use rowcast_engine::status::{Reached, TableStatus};
use serde::{Deserialize, Serialize};

use super::clock::now_micros;
use super::report::{Report, State};
use super::verifications::{Verdict, Verification};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableEntry {
    #[serde(flatten)]
    pub status: TableStatus,
    pub verification: Option<Verification>,
    /// This and `needs_attention` are worked out when the list is asked for.
    pub lag_seconds: Option<f64>,
    pub needs_attention: bool,
}

/// The answer to `GET /connectors/NAME/tables`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TableList {
    /// How many tables the connector has, how many of all those need a person, and how many the search has found.
    pub total: usize,
    pub needing_attention: usize,
    pub matching: usize,
    pub tables: Vec<TableEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableQuery {
    /// A part of the table's name, its topic or its phase, in any letter case.
    search: String,
    sort: Order,
    reverse: bool,
    offset: usize,
    limit: Option<usize>,
}

/// Names ascend, and every other order has the most remarkable table first.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    #[default]
    State,
    Table,
    Lag,
    Changes,
    LastChange,
}

impl From<TableStatus> for TableEntry {
    fn from(status: TableStatus) -> Self {
        Self { status, ..Self::default() }
    }
}

impl TableEntry {
    /// Whether its last verification found a difference that no resync has had a chance at since.
    pub fn differs(&self) -> bool {
        let resynced = self.status.last_resync.as_ref().map(|resync| resync.ended_millis);
        let verification = self.verification.as_ref();
        verification.is_some_and(|it| it.state == Verdict::Different && it.ended_millis > resynced)
    }

    /// Adds what depends on the connector's state. Only a table behind a hold has a lag of its own.
    fn complete(&mut self, connector: &Report) {
        let is_halted = connector.halted_table.as_ref() == Some(&self.status.table);
        if is_halted {
            self.status.phase = Phase::HALTED.into();
        }
        if let Some(progress) = &mut self.status.progress {
            progress.estimate.seconds_left.take_if(|_| connector.state != State::Running);
        }
        let TableStatus { hold, flag, progress, phase, .. } = &self.status;
        let own = hold.as_ref().and_then(|hold| hold.reached_micros).map(Reached::commit);
        let own = own.map(|reached| reached.lag(now_micros()).as_secs_f64());
        self.lag_seconds = own.or(connector.lag_seconds).filter(|_| phase != "dropped");
        self.needs_attention = is_halted
            || self.status.is_held()
            || flag.as_ref().is_some_and(|flag| flag.obstacle.is_some())
            || progress.as_ref().is_some_and(|progress| progress.deferred.is_some())
            || self.differs();
    }

    /// The lowest is in the most trouble.
    fn rank(&self) -> impl Ord + use<> {
        let TableStatus { hold, flag, progress, phase, .. } = &self.status;
        let has_begun = progress.as_ref().is_some_and(|it| it.estimate.rows_left.is_some());
        let marks = [self.needs_attention, hold.is_some(), flag.is_some(), has_begun];
        Reverse((phase == Phase::HALTED, marks, progress.is_some(), phase != "dropped"))
    }

    fn has_text(&self, lower_case: &str) -> bool {
        let TableStatus { table, topic, phase, .. } = &self.status;
        [table, phase].into_iter().chain(topic).any(|it| it.to_lowercase().contains(lower_case))
    }
}

impl TableList {
    /// `tables` must be in the order of their names, which also decides between equals.
    pub fn new(mut tables: Vec<TableEntry>, connector: &Report, query: &TableQuery) -> Self {
        tables.iter_mut().for_each(|table| table.complete(connector));
        let total = tables.len();
        let needing_attention = tables.iter().filter(|table| table.needs_attention).count();
        let search = query.search.trim().to_lowercase();
        tables.retain(|table| search.is_empty() || table.has_text(&search));
        let changes = |it: &TableEntry| it.status.activity.changes.named().map(|(_, rows)| rows);
        match query.sort {
            Order::State => tables.sort_by_cached_key(TableEntry::rank),
            Order::Table => {}
            Order::Lag => tables
                .sort_by_cached_key(|it| Reverse(it.lag_seconds.map(|lag| (lag * 1e3) as u64))),
            Order::Changes => {
                tables.sort_by_cached_key(|it| Reverse(changes(it).iter().sum::<u64>()))
            }
            Order::LastChange => {
                tables.sort_by_cached_key(|it| Reverse(it.status.activity.last_change_millis))
            }
        }
        if query.reverse {
            tables.reverse();
        }
        let matching = tables.len();
        let page = tables.into_iter().skip(query.offset).take(query.limit.unwrap_or(usize::MAX));
        Self { total, needing_attention, matching, tables: page.collect() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn listed(query: &str) -> Vec<String> {
        let tables = json!([
            {"table": "d.a", "phase": "dropped"},
            {"table": "d.b", "phase": "streaming", "changes": {"update": 9}},
            {"table": "d.c", "phase": "snapshotting", "progress": {}, "last_change_millis": 5},
            {"table": "d.d", "phase": "flagged", "flag": {}},
            {"table": "d.E", "phase": "flagged", "flag": {"obstacle": "o"}},
            {"table": "d.f", "phase": "held", "hold": {"reached_micros": 1}},
            {"table": "d.g", "phase": "streaming", "verification": {"state": "different", "ended_millis": 2}},
            {"table": "d.h", "phase": "streaming", "verification": {"state": "different", "ended_millis": 2},
                "last_resync": {"ended_millis": 3}},
            {"table": "d.i", "phase": "streaming"},
        ]);
        let query = serde_urlencoded::from_str(query).unwrap();
        let connector = from_value(json!({"lag_seconds": 1.0, "halted_table": "d.i"})).unwrap();
        let list = TableList::new(from_value(tables).unwrap(), &connector, &query);
        assert_eq!((list.total, list.needing_attention), (9, 4));
        list.tables.into_iter().map(|it| it.status.table.replace("d.", "")).collect()
    }

    #[test]
    fn tables_in_trouble_come_first_unless_another_order_is_asked_for() {
        for (query, expected) in [
            ("", "ifEgdcbha"),
            ("offset=2&limit=2", "Eg"),
            ("search=halted", "i"),
            ("search=D.e+", "E"),
            ("search=flagged", "Ed"),
            ("sort=table&reverse=true&limit=2", "ih"),
            ("sort=lag", "fbcdEghia"),
            ("sort=changes&limit=2", "ba"),
            ("sort=last_change&limit=1", "c"),
        ] {
            assert_eq!(listed(query).concat(), expected, "{query}");
        }
    }
}

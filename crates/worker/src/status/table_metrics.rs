//! The metrics that have a table label. Only the tables in `metrics.tables.list` have them.

use rowcast_engine::state::Phase;

use super::metric::{Kind, Metric, labelled, single};
use super::table_list::TableEntry;

pub(super) const TABLE_METRICS: &[Metric<TableEntry>] = &[
    Metric {
        name: "rowcast_table_phase",
        kind: Kind::Gauge,
        labels: &["phase"],
        help: "1 for the phase that the table is in, and 0 for each other phase.",
        read: |table| labelled(Phase::SHOWN.map(|it| (it, u64::from(it == table.status.phase)))),
    },
    Metric {
        name: "rowcast_table_needs_attention",
        kind: Kind::Gauge,
        labels: &[],
        help: "1 if the table needs a person, and otherwise 0. `rowcast status --tables` says why.",
        read: |table| single(f64::from(table.needs_attention)),
    },
    Metric {
        name: "rowcast_table_lag_seconds",
        kind: Kind::Gauge,
        labels: &[],
        help: "The table's own lag if it is held, and otherwise the connector's.",
        read: |table| single(table.lag_seconds),
    },
    Metric {
        name: "rowcast_table_rows_total",
        kind: Kind::Counter,
        labels: &["op"],
        help: "The table's rows committed to Kafka, by operation: create, update, delete, or read.",
        read: |table| labelled(table.status.activity.changes.named()),
    },
    Metric {
        name: "rowcast_table_last_change_timestamp_seconds",
        kind: Kind::Gauge,
        labels: &[],
        help: "When MySQL committed the table's last published change. Absent until this process \
               has published one.",
        read: |table| single(table.status.activity.last_change_millis.map(|it| it as f64 / 1e3)),
    },
    Metric {
        name: "rowcast_table_read_rows",
        kind: Kind::Gauge,
        labels: &[],
        help: "Rows read so far by the table's snapshot or resync. Absent while it has neither.",
        read: |table| single(table.status.progress.as_ref().map(|it| it.rows as f64)),
    },
    Metric {
        name: "rowcast_table_read_seconds_left",
        kind: Kind::Gauge,
        labels: &[],
        help: "An estimate of the time that the table's snapshot or resync still needs to read it.",
        read: |table| {
            let seconds = table.status.progress.as_ref().and_then(|it| it.estimate.seconds_left);
            single(seconds.map(|it| it as f64))
        },
    },
];

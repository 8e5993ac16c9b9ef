//! Renders connectors' statuses in Prometheus's text format.
//!
//! A label names a table only if the user has listed that table, so by default the number of series
//! does not grow with the database.

use std::sync::Arc;

use prometheus::{GaugeVec, Opts, Registry, TextEncoder};
use rowcast_engine::status::ResyncReads;

use super::connector::ConnectorStatus;
use super::metric::{Kind, Metric, Sample, labelled, single};
use super::report::{Report, State};
use super::table_list::{TableList, TableQuery};
use super::table_metrics::TABLE_METRICS;

/// The labels that name a connector, and those that name a table.
const OF_CONNECTOR: [&str; 1] = ["connector"];
const OF_TABLE: [&str; 2] = ["connector", "table"];

const BUILD_INFO_NAME: &str = "rowcast_build_info";
const BUILD_INFO_HELP: &str = "Always 1. The label gives rowcast's version.";

const METRICS: &[Metric<Report>] = &[
    Metric {
        name: "rowcast_state",
        kind: Kind::Gauge,
        labels: &["state"],
        help: "1 for the state that the connector is in, and 0 for each other state.",
        read: |report| {
            labelled(State::ASSIGNED.map(|state| (state.name(), u64::from(state == report.state))))
        },
    },
    Metric {
        name: "rowcast_lag_seconds",
        kind: Kind::Gauge,
        labels: &[],
        help: "Seconds since the last moment up to which every change in MySQL is published. \
               Absent until that moment is known.",
        read: |report| single(report.lag_seconds),
    },
    Metric {
        name: "rowcast_purge_margin_seconds",
        kind: Kind::Gauge,
        labels: &[],
        help: "The least number of seconds before MySQL may purge a binlog file that the connector \
               still needs. Absent if MySQL never purges, or the lag is unknown.",
        read: |report| single(report.purge_margin_seconds),
    },
    Metric {
        name: "rowcast_held_tables",
        kind: Kind::Gauge,
        labels: &[],
        help: "Tables that a fault holds, while the other tables go on. `rowcast status` gives the fix.",
        read: |report| single(report.tables.held.held_tables as f64),
    },
    Metric {
        name: "rowcast_held_purge_margin_seconds",
        kind: Kind::Gauge,
        labels: &[],
        help: "The least number of seconds before MySQL may purge changes that a held table has yet to \
               catch up with. Absent if no table's changes are held, or MySQL never purges.",
        read: |report| single(report.held_purge_margin_seconds),
    },
    Metric {
        name: "rowcast_rows_total",
        kind: Kind::Counter,
        labels: &["op"],
        help: "Rows committed to Kafka, by operation: create, update, delete, or read for a snapshot or a resync.",
        read: |report| labelled(report.published.rows.named()),
    },
    Metric {
        name: "rowcast_bytes_total",
        kind: Kind::Counter,
        labels: &["op"],
        help: "Bytes in the keys, values and headers of the rows committed to Kafka, before \
               compression, by operation.",
        read: |report| labelled(report.published.bytes.named()),
    },
    Metric {
        name: "rowcast_retries_total",
        kind: Kind::Counter,
        labels: &[],
        help: "Times that the connector started again from its checkpoint after a transient fault.",
        read: |report| single(report.retries as f64),
    },
    Metric {
        name: "rowcast_halts_total",
        kind: Kind::Counter,
        labels: &["code"],
        help: "Times that the connector halted, by halt code. A code has no series until its first halt.",
        read: |report| labelled(report.halts.clone()),
    },
    Metric {
        name: "rowcast_snapshot_tables",
        kind: Kind::Gauge,
        labels: &[],
        help: "Tables whose snapshot is running or is waiting to run. A resync counts only if it publishes every row.",
        read: |report| single(report.tables.snapshot_tables as f64),
    },
    Metric {
        name: "rowcast_snapshot_rows",
        kind: Kind::Gauge,
        labels: &[],
        help: "Rows read so far by the snapshots that have not finished.",
        read: |report| single(report.tables.snapshot_rows as f64),
    },
    Metric {
        name: "rowcast_snapshot_expected_rows",
        kind: Kind::Gauge,
        labels: &[],
        help: "MySQL's estimate of the total rows of the snapshots that have begun and not finished.",
        read: |report| single(report.tables.snapshot_expected_rows as f64),
    },
    Metric {
        name: "rowcast_deferred_tables",
        kind: Kind::Gauge,
        labels: &[],
        help: "Tables whose snapshot or resync is put off because the table could not be read.",
        read: |report| single(report.tables.deferred_tables as f64),
    },
    Metric {
        name: "rowcast_flagged_tables",
        kind: Kind::Gauge,
        labels: &[],
        help: "Tables flagged as needs_resync, whose topics may differ from the tables until a resync.",
        read: |report| single(report.tables.flagged_tables as f64),
    },
    Metric {
        name: "rowcast_waiting_tables",
        kind: Kind::Gauge,
        labels: &[],
        help: "Flagged tables that wait for a resync, which will start by itself.",
        read: |report| single(report.tables.waiting_tables as f64),
    },
    Metric {
        name: "rowcast_blocked_tables",
        kind: Kind::Gauge,
        labels: &[],
        help: "Flagged tables whose flag stays until a person acts. `rowcast status` gives the fix.",
        read: |report| single(report.tables.blocked_tables as f64),
    },
    Metric {
        name: "rowcast_resync_tables",
        kind: Kind::Gauge,
        labels: &[],
        help: "Tables whose resync has started and not finished.",
        read: |report| single(report.tables.resync_tables as f64),
    },
    Metric {
        name: "rowcast_resync_rows",
        kind: Kind::Gauge,
        labels: &[],
        help: "Rows compared so far by the resyncs that have not finished.",
        read: |report| single(report.tables.resync_rows as f64),
    },
    Metric {
        name: "rowcast_resync_expected_rows",
        kind: Kind::Gauge,
        labels: &[],
        help: "MySQL's estimate of the total rows of the resyncs that have begun to read and not finished.",
        read: |report| single(report.tables.resync_expected_rows as f64),
    },
    Metric {
        name: "rowcast_resync_reads_total",
        kind: Kind::Counter,
        labels: &["side"],
        help: "What resyncs have read, by side: rows for table, and records for topic.",
        read: |report| {
            let ResyncReads { table_rows, topic_records } = report.resyncs.read;
            labelled([("table", table_rows), ("topic", topic_records)])
        },
    },
    Metric {
        name: "rowcast_resyncs_total",
        kind: Kind::Counter,
        labels: &["cause"],
        help: "Resyncs that have finished, by cause: flag, audit, recovery or request.",
        read: |report| labelled(report.resyncs.by_cause().map(|(cause, it)| (cause, it.count))),
    },
    Metric {
        name: "rowcast_repaired_rows_total",
        kind: Kind::Counter,
        labels: &["cause", "difference"],
        help: "Rows that finished resyncs have repaired, by the resync's cause, and by how the topic \
               differed: the row was missing, different or extra.",
        read: repaired_rows,
    },
    Metric {
        name: "rowcast_kept_rows_tables",
        kind: Kind::Gauge,
        labels: &[],
        help: "Tables whose topics may keep rows on purpose that the table no longer has.",
        read: |report| single(report.tables.kept_rows_tables as f64),
    },
    Metric {
        name: "rowcast_dropped_tables",
        kind: Kind::Gauge,
        labels: &[],
        help: "Tables that were dropped or renamed away, and whose topics are left as they are.",
        read: |report| single(report.tables.dropped_tables as f64),
    },
    Metric {
        name: "rowcast_owed_cascades",
        kind: Kind::Gauge,
        labels: &[],
        help: "Changes to parents' rows whose cascades are still to be published.",
        read: |report| single(report.tables.cascades.owed as f64),
    },
    Metric {
        name: "rowcast_cascade_reads_total",
        kind: Kind::Counter,
        labels: &[],
        help: "Rows read from MySQL to see what cascades had done to them.",
        read: |report| single(report.cascaded.rows_read as f64),
    },
    Metric {
        name: "rowcast_cascaded_rows_total",
        kind: Kind::Counter,
        labels: &[],
        help: "Changes that were published for cascades which the binlog does not show.",
        read: |report| single(report.cascaded.changes as f64),
    },
    Metric {
        name: "rowcast_cascade_index_bytes",
        kind: Kind::Gauge,
        labels: &[],
        help: "The size on disk of the index that finds the rows which a cascade has changed.",
        read: |report| single(report.tables.cascades.index_bytes as f64),
    },
    Metric {
        name: "rowcast_unindexed_tables",
        kind: Kind::Gauge,
        labels: &[],
        help: "Tables for which a cascade has cost a resync, because no index can serve. `rowcast status` gives the cause.",
        read: |report| single(report.tables.cascades.unindexed_tables as f64),
    },
];

fn repaired_rows(report: &Report) -> Vec<Sample> {
    let samples = report.resyncs.by_cause().flat_map(|(cause, ended)| {
        ended.repaired.named().map(|(difference, rows)| Sample {
            labels: vec![cause.into(), difference.into()],
            value: rows as f64,
        })
    });
    samples.collect()
}

/// The body of `/metrics`.
pub fn render(statuses: &[Arc<ConnectorStatus>]) -> prometheus::Result<String> {
    let registry = Registry::new();
    let build_info = GaugeVec::new(Opts::new(BUILD_INFO_NAME, BUILD_INFO_HELP), &["version"])?;
    build_info.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);
    registry.register(Box::new(build_info))?;
    let (mut reports, mut tables) = (Vec::new(), Vec::new());
    for status in statuses {
        status.commit_durations.register(&registry)?;
        let report = status.report();
        let list = TableList::new(status.labelled_tables(), &report, &TableQuery::default());
        let entries = list.tables.into_iter();
        tables.extend(entries.map(|it| ([report.name.clone(), it.status.table.clone()], it)));
        reports.push(([report.name.clone()], report));
    }
    METRICS.iter().try_for_each(|metric| metric.register(&registry, OF_CONNECTOR, &reports))?;
    TABLE_METRICS.iter().try_for_each(|metric| metric.register(&registry, OF_TABLE, &tables))?;
    TextEncoder::new().encode_to_string(&registry.gather())
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use super::*;
    use crate::status::commit_durations;

    #[test]
    fn a_sample_has_its_connector_and_its_own_label() {
        let text = render(&["a", "b"].map(|name| ConnectorStatus::new(name).into())).unwrap();
        for line in [
            "# TYPE rowcast_rows_total counter",
            r#"rowcast_rows_total{connector="a",op="read"} 0"#,
            r#"rowcast_state{connector="b",state="starting"} 1"#,
            r#"rowcast_repaired_rows_total{cause="audit",connector="a",difference="extra"} 0"#,
            r#"rowcast_commit_seconds_count{connector="b"} 0"#,
        ] {
            assert!(text.lines().any(|it| it == line), "{line} is not in {text}");
        }
        assert!(!text.contains("rowcast_lag_seconds"), "{text}");
    }

    /// The page ends with the table. With `UPDATE_DOCS=1`, this test writes the table.
    #[test]
    fn the_manual_lists_every_metric() {
        const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/metrics.md");
        const HEAD: &str = "| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n";
        let mut table = String::from(HEAD);
        let mut add_row = |name: &str, kind: &str, labels: &[&str], help: &str| {
            table += &format!("| `{name}` | {kind} | `{}` | {help} |\n", labels.join("`, `"));
        };
        for Metric { name, kind, labels, help, .. } in METRICS {
            add_row(name, &format!("{kind:?}"), &[&OF_CONNECTOR[..], labels].concat(), help);
        }
        for Metric { name, kind, labels, help, .. } in TABLE_METRICS {
            add_row(name, &format!("{kind:?}"), &[&OF_TABLE[..], labels].concat(), help);
        }
        add_row(commit_durations::NAME, "Histogram", &["connector", "le"], commit_durations::HELP);
        add_row(BUILD_INFO_NAME, "Gauge", &["version"], BUILD_INFO_HELP);

        let page = fs::read_to_string(PAGE).unwrap();
        let expected = [page.split_once(HEAD).unwrap().0, &table].concat();
        if env::var_os("UPDATE_DOCS").is_some() {
            fs::write(PAGE, expected).unwrap();
        } else {
            assert_eq!(page, expected, "{PAGE} is out of date: run this test with UPDATE_DOCS=1");
        }
    }
}

//! Prometheus's view of the vitals. A label's values are connectors' names or a fixed set.

use std::sync::Arc;

use prometheus::{CounterVec, GaugeVec, Histogram, HistogramOpts, Opts, Registry, TextEncoder};

use super::{Report, State, Vitals};

/// The value of the metric's second label, if it has one, and its own.
type Samples = Vec<(Option<String>, f64)>;

/// A name that ends in `_total` is a counter's.
struct Metric {
    name: &'static str,
    label: Option<&'static str>,
    help: &'static str,
    read: fn(&Report) -> Samples,
}

fn one(value: impl Into<Option<f64>>) -> Samples {
    Vec::from_iter(value.into().map(|value| (None, value)))
}

fn each<L: ToString>(values: impl IntoIterator<Item = (L, u64)>) -> Samples {
    values.into_iter().map(|(label, value)| (Some(label.to_string()), value as f64)).collect()
}

const COMMIT_TIMES: (&str, &str) = ("rowcast_commit_seconds", "How long each Kafka commit took.");
const BUILD: (&str, &str) = ("rowcast_build_info", "Always 1.");

const METRICS: &[Metric] = &[
    Metric {
        name: "rowcast_state",
        label: Some("state"),
        help: "1 for the connector's state, and 0 for each of the others.",
        read: |it| each(State::HELD.map(|state| (state.name(), u64::from(state == it.state)))),
    },
    Metric {
        name: "rowcast_lag_seconds",
        label: None,
        help: "The age of the last moment up to which every change is published.",
        read: |it| one(it.lag_seconds),
    },
    Metric {
        name: "rowcast_purge_margin_seconds",
        label: None,
        help: "The least time left before the server may purge the position. Absent if it never does.",
        read: |it| one(it.purge_margin_seconds),
    },
    Metric {
        name: "rowcast_rows_total",
        label: Some("op"),
        help: "Committed rows, by create, update, delete and read.",
        read: |it| each(it.published.rows.named()),
    },
    Metric {
        name: "rowcast_bytes_total",
        label: Some("op"),
        help: "The bytes of their keys, values and headers, before compression.",
        read: |it| each(it.published.bytes.named()),
    },
    Metric {
        name: "rowcast_retries_total",
        label: None,
        help: "Starts from the checkpoint, after a fault that may pass.",
        read: |it| one(it.retries as f64),
    },
    Metric {
        name: "rowcast_halts_total",
        label: Some("code"),
        help: "Halts. A code appears at its first.",
        read: |it| each(it.halts.clone()),
    },
    Metric {
        name: "rowcast_snapshot_tables",
        label: None,
        help: "Tables that are being copied, or wait to be.",
        read: |it| one(it.tables.snapshot_tables as f64),
    },
    Metric {
        name: "rowcast_snapshot_rows",
        label: None,
        help: "The rows of those that are read so far.",
        read: |it| one(it.tables.snapshot_rows as f64),
    },
    Metric {
        name: "rowcast_snapshot_expected_rows",
        label: None,
        help: "The server's estimate of the rows in those that have begun.",
        read: |it| one(it.tables.snapshot_expected_rows as f64),
    },
    Metric {
        name: "rowcast_deferred_tables",
        label: None,
        help: "Tables whose copy is put off, since they could not be read.",
        read: |it| one(it.tables.deferred_tables as f64),
    },
    Metric {
        name: "rowcast_flagged_tables",
        label: None,
        help: "Tables that are flagged as needs_resync.",
        read: |it| one(it.tables.flagged_tables as f64),
    },
];

pub(super) fn commit_times(connector: &str) -> Option<Histogram> {
    let buckets = vec![0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];
    let options = HistogramOpts::new(COMMIT_TIMES.0, COMMIT_TIMES.1).buckets(buckets);
    Histogram::with_opts(options.const_label("connector", connector)).ok()
}

pub fn render(all: &[Arc<Vitals>]) -> prometheus::Result<String> {
    let (registry, reports) = (Registry::new(), Vec::from_iter(all.iter().map(|it| it.report())));
    let build = GaugeVec::new(Opts::new(BUILD.0, BUILD.1), &["version"])?;
    build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);
    registry.register(Box::new(build))?;
    for times in all.iter().filter_map(|vitals| vitals.commit_times.clone()) {
        registry.register(Box::new(times))?;
    }
    for Metric { name, label, help, read } in METRICS {
        let (options, labels) =
            (Opts::new(*name, *help), Vec::from_iter(["connector"].into_iter().chain(*label)));
        let samples = reports.iter().flat_map(|report| {
            let labelled = |(label, value)| {
                (Vec::from_iter([report.name.clone()].into_iter().chain(label)), value)
            };
            read(report).into_iter().map(labelled)
        });
        if name.ends_with("_total") {
            let counters = CounterVec::new(options, &labels)?;
            samples.for_each(|(labels, value)| counters.with_label_values(&labels).inc_by(value));
            registry.register(Box::new(counters))?;
        } else {
            let gauges = GaugeVec::new(options, &labels)?;
            samples.for_each(|(labels, value)| gauges.with_label_values(&labels).set(value));
            registry.register(Box::new(gauges))?;
        }
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manual;

    #[test]
    fn the_manual_lists_every_metric() {
        let row = |(name, help): (&str, &str), label: Option<&str>| {
            format!(
                "| `{name}` | {} | {help} |\n",
                label.map(|it| format!("`{it}`")).unwrap_or_default()
            )
        };
        let rows: String = METRICS.iter().map(|it| row((it.name, it.help), it.label)).collect();
        let rows = rows + &row(COMMIT_TIMES, Some("le")) + &row(BUILD, Some("version"));
        manual::assert_ends_with(
            "monitoring.md",
            "| Metric | Label | Meaning |\n|---|---|---|\n",
            &rows,
        );
    }
}

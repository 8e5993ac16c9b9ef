//! Reads the settings of snapshots.

use std::collections::BTreeMap;
use std::num::NonZero;

use rowcast_engine::settings::{Patterns, SnapshotMode, SnapshotSettings, filter_of};
use rowcast_records::format::Format;

use crate::declarations::connector::*;
use crate::values::Values;

pub fn read(values: &mut Values, format: &Format) -> Option<SnapshotSettings> {
    use SnapshotMode::{Always, Initial, Never, NoData, Recovery};
    let is_configured = values.is(SNAPSHOT_MODE, "configuration_based");
    let configured = if values.is_on(CONFIGURED_SNAPSHOT_DATA) { Always } else { NoData };
    let modes =
        [Initial, Initial, NoData, Always, Initial, Never, Recovery, NoData, Recovery, configured];
    let lock_timeout = values.duration(LOCK_TIMEOUT);
    Some(SnapshotSettings {
        mode: values.choice(SNAPSHOT_MODE, modes)?,
        streams: match is_configured {
            true => values.is_on(CONFIGURED_START_STREAM),
            false => !values.is(SNAPSHOT_MODE, "initial_only"),
        },
        heals_purges: match is_configured {
            true => values.is_on(CONFIGURED_SNAPSHOT_ON_ERROR),
            false => values.is(SNAPSHOT_MODE, "when_needed"),
        },
        threads: values.number(SNAPSHOT_THREADS),
        rows_per_second: NonZero::new(values.number(SNAPSHOT_RATE)),
        chunk_rows: values.number(CHUNK_ROWS),
        chunk_bytes: values.number(CHUNK_BYTES),
        lock_timeout: (!values.is(LOCKING_MODE, "none")).then_some(lock_timeout),
        longest_hold: lock_timeout,
        resyncs_automatically: values.is_on(AUTOMATIC_RESYNC),
        audit_interval: Some(values.duration(AUDIT_INTERVAL)).filter(|it| !it.is_zero()),
        archives: archives(values, format)?,
        tables: values.list(SNAPSHOT_TABLES),
        first_filters: first_filters(values),
    })
}

/// The tables whose topics keep removed rows. Debezium publishes nothing for a TRUNCATE unless it is
/// told to, so the consumers of a connector that has its class may rely on those rows staying.
fn archives(values: &mut Values, format: &Format) -> Option<Patterns> {
    let is_chosen = values.has(KEEP_REMOVED_ROWS) || values.is_blank(KEEP_REMOVED_ROWS);
    if is_chosen || !format.modes.is_debezium || !format.skips('t') {
        return Some(values.list(KEEP_REMOVED_ROWS));
    }
    let every_table = Patterns::parse_within(".*", &values.budget);
    values.accept(KEEP_REMOVED_ROWS, every_table)
}

/// The `WHERE` condition of each table that `snapshot.select.statement.overrides` lists.
fn first_filters(values: &mut Values) -> BTreeMap<String, String> {
    let queries = values.claim_prefixed(&format!("{}.", SELECT_OVERRIDES.name));
    let mut filters = BTreeMap::new();
    for table in values.items(SELECT_OVERRIDES).iter().map(|table| table.to_lowercase()) {
        let query = queries.iter().find(|(known, _)| *known == table);
        match query.and_then(|(_, query)| filter_of(query, &table)) {
            Some(filter) => filters.extend(filter.map(|filter| (table, filter))),
            None => values.problems.push(format!(
                "{}.{table} must be SELECT * FROM the table, with at most WHERE and ORDER BY. \
                 For fewer columns, rowcast has column.exclude.list",
                SELECT_OVERRIDES.name
            )),
        }
    }
    filters
}

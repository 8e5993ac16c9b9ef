//! Reads each file of `cases/` by stream and by snapshot, on a prepared server and a stock one. Each holds SQL that has broken other
//! binlog readers.
//!
//! A file's first line says what must hold. A line such as `-- needs: mysql>=8.0, mariadb-10.11` names
//! the only servers that take its SQL.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rowcast_tests::connector::Connector;
use rowcast_tests::oracle::{History, Oracle};
use rowcast_tests::servers::{Mysql, Servers, Version};

use crate::scenario::{Scenario, assert_equal};
use crate::snapshot::assert_stream_agrees_with_snapshot;
use crate::stock::assert_same_changes;

type Settings = &'static [(&'static str, &'static str)];

/// What the stream must do under default settings, with nobody stepping in. A snapshot is exact,
/// except with `HaltsUntilSet`.
#[derive(Clone, Copy)]
enum Outcome {
    /// The topics are exact from the row events alone, so no resync can hide a wrong value.
    Exact,
    /// Rows of these tables change with no row events, and the connector repairs their topics.
    Repairs(&'static [&'static str]),
    /// A halt that names the first of `settings`. With those settings, the topics are exact.
    HaltsUntilSet {
        code: &'static str,
        settings: Settings,
    },
    Halts {
        code: &'static str,
        names: &'static str,
    },
}

const LOSSLESS_DATES: Settings = &[("invalid.date.handling.mode", "string")];
const UNICODE_NAMES: Settings = &[
    ("field.name.adjustment.mode", "avro_unicode"),
    ("topic.name.adjustment.mode", "avro_unicode"),
];

/// These cases leave something in the binlog that other tests should not depend on, or have to
/// read.
const NEED_OWN_SERVER: &[&str] = &[
    "empty_and_out_of_order_gtids",
    "mariadb_compressed_events",
    "mariadb_old_temporals",
    "row_over_16_mib",
    "tagged_gtid",
    "xa_transactions",
];

macro_rules! cases {
    ($($name:ident: $outcome:expr,)*) => {
        const LISTED: &[(&str, Outcome)] = &[$((stringify!($name), $outcome)),*];
        mod streamed {
            use super::*;
            $(#[test] fn $name() { check(stringify!($name), $outcome, stream) })*
        }
        mod snapshot {
            use super::*;
            $(
                #[test]
                #[ignore = "`streamed` has the same case, and the generator's sample has snapshots"]
                fn $name() { check(stringify!($name), $outcome, snapshot) }
            )*
        }
    };
}

cases! {
    alter_between_rows: Outcome::Exact,
    alter_changes_scale: Outcome::Halts { code: "schema_meaning_changed", names: "price" },
    alter_changes_type: Outcome::Halts { code: "schema_incompatible", names: "code" },
    alter_column_to_bigint_unsigned: Outcome::Exact,
    alter_datetime_loses_micros: Outcome::Exact,
    alter_lowers_scale: Outcome::Repairs(&["t"]),
    alter_rewrites_rows: Outcome::Repairs(&["t"]),
    binary_padding: Outcome::Exact,
    bytes_with_no_unicode_mapping: Outcome::HaltsUntilSet { code: "unmappable_text", settings: &[("column.as.bytes", r".*\.t\.[wug]")] },
    compressed_transaction: Outcome::Exact,
    create_table_select: Outcome::Exact,
    decimal_extremes: Outcome::Exact,
    empty_and_out_of_order_gtids: Outcome::Exact,
    enum_index_zero: Outcome::Exact,
    enum_labels_change_charset: Outcome::Repairs(&["t"]),
    enum_over_255_members: Outcome::Exact,
    float_double_exact: Outcome::Exact,
    foreign_key_cascades: Outcome::Exact,
    fractional_seconds: Outcome::Exact,
    generated_and_invisible_columns: Outcome::Exact,
    generated_column_follows_base: Outcome::Repairs(&["t"]),
    geometry_srid: Outcome::Exact,
    integer_extremes: Outcome::Exact,
    invisible_primary_key: Outcome::Exact,
    json_empty_value: Outcome::Exact,
    json_opaque_values: Outcome::Exact,
    json_partial_update: Outcome::Exact,
    json_scalars_and_keys: Outcome::Exact,
    key_dropped_and_put_back: Outcome::Halts { code: "key_schema_changed", names: "key" },
    latin1_is_cp1252: Outcome::Exact,
    legacy_multibyte_charsets: Outcome::Exact,
    mariadb_column_types: Outcome::Exact,
    mariadb_compressed_events: Outcome::Exact,
    mariadb_ddl_moves_rows: Outcome::Repairs(&["deduplicated", "replaced"]),
    mariadb_ddl_syntax: Outcome::Exact,
    mariadb_hash_keys: Outcome::Exact,
    mariadb_old_temporals: Outcome::Exact,
    mariadb_two_phase_alter: Outcome::Exact,
    mariadb_undone_rows: Outcome::Exact,
    mariadb_vector_column: Outcome::Exact,
    mediumint_sign: Outcome::Exact,
    multi_table_statements: Outcome::Exact,
    no_primary_key: Outcome::Exact,
    null_versus_default: Outcome::Exact,
    odd_identifiers: Outcome::HaltsUntilSet { code: "name_collision", settings: UNICODE_NAMES },
    partial_row_images: Outcome::Halts { code: "partial_row_image", names: "binlog_row_image" },
    partial_zero_and_invalid_dates: Outcome::HaltsUntilSet { code: "invalid_date", settings: LOSSLESS_DATES },
    partition_ddl_moves_rows: Outcome::Repairs(&["spare", "t"]),
    primary_key_update: Outcome::Exact,
    rename_key_column: Outcome::Exact,
    row_over_16_mib: Outcome::HaltsUntilSet { code: "record_too_large", settings: &[("topic.creation.default.max.message.bytes", "33554432")] },
    savepoints: Outcome::Exact,
    set_64_members: Outcome::Exact,
    signedness_after_year: Outcome::Exact,
    statement_format_session: Outcome::Halts { code: "statement_format", names: "binlog_format" },
    tagged_gtid: Outcome::Exact,
    time_negative_fraction: Outcome::Exact,
    timestamp_session_zones: Outcome::Exact,
    tinyint1_and_zerofill: Outcome::Exact,
    truncate_and_recreate: Outcome::Repairs(&["odd name", "reborn", "t"]),
    vector_column: Outcome::Exact,
    xa_transactions: Outcome::Exact,
    zero_dates: Outcome::HaltsUntilSet { code: "invalid_date", settings: LOSSLESS_DATES },
}

#[test]
fn every_file_is_listed() {
    for entry in fs::read_dir(directory()).unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().to_string_lossy().replace('-', "_");
        assert!(LISTED.iter().any(|(listed, _)| *listed == name), "{name} has no test");
    }
}

fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")
}

fn script(name: &str) -> String {
    fs::read_to_string(directory().join(format!("{}.sql", name.replace('_', "-")))).unwrap()
}

fn applies_to(version: Version, script: &str) -> bool {
    let Some(needs) = script.lines().find_map(|line| line.strip_prefix("-- needs: ")) else {
        return true;
    };
    let maker = if version.is_mariadb { "mariadb>=" } else { "mysql>=" };
    needs.split(", ").any(|need| need == version.name)
        || needs.split(", ").filter_map(|need| need.strip_prefix(maker)).any(|oldest| {
            let mut parts = oldest.split('.').map(|part| part.parse().unwrap());
            let mut next = || parts.next().unwrap_or(0);
            version.number >= (next(), next(), next())
        })
}

/// Streams the case `name` from the scenario's server.
pub fn stream_case(s: Scenario, name: &str) {
    let (_, outcome) = LISTED.iter().find(|(listed, _)| *listed == name).unwrap();
    stream(s.with_snapshot(), &script(name), *outcome);
}

fn check(name: &str, outcome: Outcome, read: fn(Scenario, &str, Outcome) -> Connector) {
    let (script, version) = (script(name), Servers::shared().mysql.version);
    if !applies_to(version, &script) {
        #[expect(clippy::explicit_write, reason = "eprintln! is hidden for a test that passes")]
        writeln!(io::stderr(), "cases::{name} does not apply to {version}").unwrap();
        return;
    }
    // MariaDB does not log which databases a statement has used, so that statement concerns every test.
    let concerns_all = version.is_mariadb && name == "statement_format_session";
    let (prepared, stock) = match NEED_OWN_SERVER.contains(&name) || concerns_all {
        true => {
            // A session can name its own GTIDs only in a mode that allows them.
            let needs_mode = name.contains("gtid") && !version.is_mariadb;
            let flags = ["--gtid-mode=ON_PERMISSIVE"].into_iter().filter(|_| needs_mode);
            let stock = Mysql::start_stock(&Vec::from_iter(flags)).unwrap();
            (Scenario::on_own_server(&[]), Servers::shared().with_mysql(stock))
        }
        false => (Scenario::new(), Servers::shared_stock().clone()),
    };
    let stock = Scenario::in_database(&stock, prepared.db.clone());
    let [prepared, stock] = [prepared, stock].map(|s| read(s.with_snapshot(), &script, outcome));
    assert_same_changes(&prepared, &stock, |_| true);
}

fn snapshot(mut s: Scenario, script: &str, outcome: Outcome) -> Connector {
    s.session.run(script);
    if let Outcome::HaltsUntilSet { code, settings } = outcome {
        s.connector.halts(code, &[&s.db, settings[0].0]);
        s.connector = s.connector.duplicate(settings);
    }
    s.assert_exact();
    assert_eq!(s.connector.verify(&[])["equal"], true);
    assert_stream_agrees_with_snapshot(&s);
    s.connector
}

fn stream(s: Scenario, script: &str, outcome: Outcome) -> Connector {
    let mut s = s.started("");
    let with_settings = match outcome {
        Outcome::HaltsUntilSet { settings, .. } => Some(s.started_duplicate(settings)),
        _ => None,
    };
    s.session.run(script);

    match outcome {
        Outcome::Exact => assert_streamed_exactly(&s, &s.connector),
        Outcome::Repairs(tables) => {
            let run = s.assert_repaired();
            for table in tables {
                let repair = format!("resynced {}:", s.qualified(table));
                assert!(run.logs(&[&repair]), "{table} had no resync: {run}");
            }
            assert_eq!(s.connector.flagged_tables(), [""; 0]);
        }
        Outcome::HaltsUntilSet { code, settings } => {
            s.connector.halts(code, &[&s.db, settings[0].0]);
            assert_streamed_exactly(&s, with_settings.as_ref().unwrap());
        }
        Outcome::Halts { code, names } => drop(s.connector.halts(code, &[names])),
    }
    with_settings.unwrap_or(s.connector)
}

#[track_caller]
fn assert_streamed_exactly(s: &Scenario, connector: &Connector) {
    let run = connector.catch_up();
    assert!(!run.logs(&["The flag stays"]), "{run}");
    assert_equal(Oracle::read(connector, &s.db).with_history(History::Streamed));
}

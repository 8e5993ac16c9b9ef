use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::sql::{Definition, Mode};
use rowcast_casting::{Statement, TableName};

use super::*;
use crate::settings::{EngineSettings, Patterns, SnapshotMode};
use crate::state::Signal;

fn table() -> TableName {
    TableName::new("d", "t")
}

fn tables(mode: SnapshotMode) -> TableStates {
    let mut settings = EngineSettings::for_tests();
    settings.snapshots.mode = mode;
    settings.rules_mut().columns.filter.exclude = Patterns::parse(".*hidden").unwrap();
    let mut tables = TableStates::new(&settings, BTreeMap::new(), false);
    tables.reconcile(&BTreeSet::from([table()]));
    tables
}

fn int(column: &str, form: &str) -> Vec<PublishedColumn> {
    let definition = Definition::parse("int");
    vec![PublishedColumn { column: column.into(), definition, form: form.into() }]
}

fn publish(tables: &mut TableStates) {
    tables.learn_columns(&table(), int("v", ""));
    tables.edit(&table()).published = true;
}

fn run(tables: &mut TableStates, sql: &str) {
    let mode = Mode { strict: true, ..Mode::default() };
    sql.split(';')
        .for_each(|sql| tables.apply(&Statement::parse(sql, "d", mode, false), true).unwrap());
}

fn is_flagged(tables: &TableStates) -> bool {
    tables.get(&table()).is_some_and(|state| state.phase.flag().is_some())
}

#[test]
fn only_what_changes_published_rows_flags() {
    for (sql, expected) in [
        ("TRUNCATE D.T", true),
        ("ALTER TABLE t MODIFY v BIGINT", false),
        ("ALTER TABLE t MODIFY V INT", true),
        ("ALTER TABLE t DROP v; ALTER TABLE t ADD v INT", true),
        ("ALTER TABLE t ADD w DECIMAL(5,2); ALTER TABLE t MODIFY w DECIMAL(5,1)", true),
        ("ALTER TABLE t ADD hidden INT NOT NULL; ALTER TABLE t MODIFY hidden DATE", false),
        ("ALTER TABLE t RENAME COLUMN hidden TO shown", false),
    ] {
        let mut tables = tables(SnapshotMode::NoData);
        publish(&mut tables);
        run(&mut tables, sql);
        assert_eq!(is_flagged(&tables), expected, "{sql}");
    }
}

#[test]
fn a_column_that_appears_unannounced_flags() {
    let mut tables = tables(SnapshotMode::NoData);
    publish(&mut tables);
    tables.learn_columns(&table(), int("w", ""));
    assert!(is_flagged(&tables));
}

#[test]
fn a_snapshot_is_taken_back_only_if_the_table_was_surely_created() {
    for (sql, is_due) in
        [("CREATE TABLE t (v INT)", false), ("CREATE TABLE IF NOT EXISTS t (v INT)", true)]
    {
        let mut tables = tables(SnapshotMode::Initial);
        run(&mut tables, sql);
        assert_eq!(tables.snapshot_of(&table()).is_some(), is_due, "{sql}");
    }
}

#[test]
fn a_flag_during_a_snapshot_turns_it_into_a_resync() {
    let mut tables = tables(SnapshotMode::Initial);
    publish(&mut tables);
    run(&mut tables, "TRUNCATE t");
    assert!(is_flagged(&tables) && tables.snapshot_of(&table()).unwrap().resync);
    tables.finish_snapshot(&table(), false);
    assert!(!is_flagged(&tables) && tables.snapshot_of(&table()).is_none());
}

#[test]
fn filtered_snapshots_wait_their_turn_and_clear_no_flag() {
    let mut tables = tables(SnapshotMode::NoData);
    run(&mut tables, "TRUNCATE t");
    for filter in ["a", "b", "c"] {
        let filter = Some(filter.into());
        tables.request_snapshot(
            Signal { database: "d".into(), table: "t".into(), resync: false, filter },
            false,
        );
    }
    for filter in ["a", "(b\n) OR (c\n)"] {
        assert_eq!(tables.snapshot_of(&table()).unwrap().filter.as_deref(), Some(filter));
        tables.finish_snapshot(&table(), false);
    }
    assert!(is_flagged(&tables) && tables.snapshot_of(&table()).is_none());
}

#[test]
fn a_key_that_format_version_1_accepted_is_replaced_again() {
    let stored = r#"{"published":true,"needs_resync":"its key has a new schema, and its rows are on the topic under the old"}"#;
    let states = BTreeMap::from([(table(), serde_json::from_str(stored).unwrap())]);
    let mut tables = TableStates::new(&EngineSettings::for_tests(), states, false);
    tables.reconcile(&BTreeSet::from([table()]));
    assert_eq!(tables.get(&table()).unwrap().key_form.as_deref(), Some(MIXED_KEYS));
}

#[test]
fn a_table_that_comes_back_is_resynced_even_if_a_snapshot_was_asked_for() {
    let mut settings = EngineSettings::for_tests();
    settings.snapshots.resyncs_automatically = true;
    let mut tables = TableStates::new(&settings, BTreeMap::new(), true);
    publish(&mut tables);
    tables.abandon_snapshot(&table(), "it was gone");
    let signal = Signal { database: "d".into(), table: "t".into(), resync: false, filter: None };
    tables.request_snapshot(signal, false);
    run(&mut tables, "CREATE TABLE t (v INT)");
    assert!(tables.snapshot_of(&table()).unwrap().resync);
}

#[test]
fn a_swap_of_two_tables_hides_no_column_that_was_never_hidden() {
    let mut tables = tables(SnapshotMode::NoData);
    let columns = |names: &[&str]| Vec::from_iter(names.iter().map(|name| name.to_string()));
    tables.learn_hidden(&table(), &columns(&["id", "hidden"]), true);
    run(&mut tables, "RENAME TABLE t TO swap, u TO t, swap TO u");
    tables.learn_hidden(&table(), &columns(&["id", "other"]), true);
    assert!(tables.column_rule(&table(), "other").included);
}

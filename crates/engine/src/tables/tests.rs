use rowcast_casting::Statement;
use rowcast_casting::sql::{Definition, Mode};
use rowcast_sink::Signal;

use super::*;

fn table() -> TableName {
    TableName::new("d", "t")
}

fn ledger(mode: &str) -> Ledger {
    let config = Config::for_tests(&format!("column.exclude.list=.*hidden snapshot.mode={mode}"));
    let mut ledger = Ledger::new(&config, BTreeMap::new());
    ledger.reconcile(&BTreeSet::from([table()]));
    ledger
}

fn int(column: &str, spelling: &str) -> Vec<Carried> {
    let definition = Definition::parse("int");
    vec![Carried { column: column.into(), definition, spelling: spelling.into() }]
}

fn publish(ledger: &mut Ledger) {
    ledger.learn_columns(&table(), int("v", ""));
    ledger.edit(&table()).published = true;
}

fn run(ledger: &mut Ledger, sql: &str) {
    let mode = Mode { strict: true, ..Mode::default() };
    sql.split(';')
        .for_each(|sql| ledger.apply(&Statement::parse(sql, "d", mode, false), true).unwrap());
}

fn is_flagged(ledger: &Ledger) -> bool {
    ledger.get(&table()).is_some_and(|state| state.needs_resync.is_some())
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
        let mut ledger = ledger("no_data");
        publish(&mut ledger);
        run(&mut ledger, sql);
        assert_eq!(is_flagged(&ledger), expected, "{sql}");
    }
}

#[test]
fn a_column_that_appears_unannounced_flags() {
    let mut ledger = ledger("no_data");
    publish(&mut ledger);
    ledger.learn_columns(&table(), int("w", ""));
    assert!(is_flagged(&ledger));
}

#[test]
fn a_copy_is_taken_back_only_if_the_table_was_surely_created() {
    for (sql, is_owed) in
        [("CREATE TABLE t (v INT)", false), ("CREATE TABLE IF NOT EXISTS t (v INT)", true)]
    {
        let mut ledger = ledger("initial");
        run(&mut ledger, sql);
        assert_eq!(ledger.copy_of(&table()).is_some(), is_owed, "{sql}");
    }
}

#[test]
fn a_flag_during_a_copy_turns_it_into_a_resync() {
    let mut ledger = ledger("initial");
    publish(&mut ledger);
    run(&mut ledger, "TRUNCATE t");
    assert!(is_flagged(&ledger) && ledger.copy_of(&table()).unwrap().resync);
    ledger.finish_copy(&table(), false);
    assert!(!is_flagged(&ledger) && ledger.copy_of(&table()).is_none());
}

#[test]
fn filtered_copies_wait_their_turn_and_clear_no_flag() {
    let mut ledger = ledger("no_data");
    run(&mut ledger, "TRUNCATE t");
    for filter in ["a", "b", "c"] {
        let filter = Some(filter.into());
        ledger.take_up(
            Signal { database: "d".into(), table: "t".into(), resync: false, filter },
            false,
        );
    }
    for filter in ["a", "(b\n) OR (c\n)"] {
        assert_eq!(ledger.copy_of(&table()).unwrap().filter.as_deref(), Some(filter));
        ledger.finish_copy(&table(), false);
    }
    assert!(is_flagged(&ledger) && ledger.copy_of(&table()).is_none());
}

#[test]
fn a_key_that_format_version_1_accepted_is_replaced_again() {
    let stored = r#"{"published":true,"needs_resync":"its key has a new schema, and its rows are on the topic under the old"}"#;
    let states = BTreeMap::from([(table(), serde_json::from_str(stored).unwrap())]);
    let mut ledger = Ledger::new(&Config::for_tests(""), states);
    ledger.reconcile(&BTreeSet::from([table()]));
    assert_eq!(ledger.get(&table()).unwrap().key_form.as_deref(), Some(MIXED_KEYS));
}

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::sql::{Definition, Mode};
use rowcast_casting::{Statement, Table, TableName};
use rowcast_records::format::Converter;
use rowcast_records::schema::{InvalidDates, Mask};

use super::*;
use crate::mysql::{SourceError, TableDescription};
use crate::settings::{EngineSettings, MaskedColumns, Patterns, SnapshotMode, TruncatedColumns};
use crate::state::Evidence::{Doubt, RowsChanged, RowsRemoved};
use crate::state::{Evidence, ResyncCause, Signal, TableState};

const COLUMNS: [(&str, &str); 3] = [("v", "int"), ("s", "varchar(20)"), ("hidden", "varchar(20)")];

fn table() -> TableName {
    TableName::new("d", "t")
}

/// Settings that exclude each column whose name ends in `hidden`. `hiding` adds to that with words
/// such as `stars=3:s`, which applies to the column `d.t.s`.
fn settings(hiding: &str) -> EngineSettings {
    let mut settings = EngineSettings::for_tests();
    let mut excluded = ".*hidden".to_owned();
    let rules = &mut settings.rules_mut().columns;
    for (how, column) in hiding.split(' ').filter_map(|word| word.split_once(':')) {
        let (setting, pattern) = ("a setting".into(), format!("d.t.{column}"));
        let columns = Patterns::parse(&pattern).unwrap();
        let mask = match how.split_once('=') {
            None => {
                excluded += &format!(",{pattern}");
                continue;
            }
            Some(("cut", most)) => {
                let max_characters = most.parse().unwrap();
                rules.truncations.push(TruncatedColumns { setting, columns, max_characters });
                continue;
            }
            Some(("stars", count)) => Mask::Stars(count.parse().unwrap()),
            Some((algorithm, salt)) => Mask::hash(algorithm, salt, false).unwrap(),
        };
        rules.masks.push(MaskedColumns { setting, columns, mask });
    }
    rules.filter.exclude = Patterns::parse(&excluded).unwrap();
    settings
}

/// What a start makes of the stored state.
fn start(settings: &EngineSettings, stored: Option<&str>) -> TableStates {
    let states = stored.map(|json| (table(), serde_json::from_str(json).unwrap()));
    let mut tables = TableStates::new(settings, BTreeMap::from_iter(states), false);
    tables.reconcile(&BTreeSet::from([table()]));
    let columns = Vec::from_iter(COLUMNS.map(|(column, _)| column.to_owned()));
    tables.follow_catalogue(&BTreeMap::from([(table(), columns)]), false);
    tables
}

fn tables(mode: SnapshotMode) -> TableStates {
    let mut settings = settings("");
    settings.snapshots.mode = mode;
    start(&settings, None)
}

fn learn(tables: &mut TableStates, columns: &[(&str, &str)]) {
    let included = columns.iter().filter(|(it, _)| tables.column_rule(&table(), it).included);
    let published = included.map(|(column, definition)| PublishedColumn {
        column: column.to_string(),
        definition: Definition::parse(definition),
        form: String::new(),
    });
    let published = published.collect();
    tables.learn_columns(&table(), published);
    columns.iter().for_each(|(column, _)| tables.note_if_excluded(&table(), column));
}

fn published(mut tables: TableStates) -> TableStates {
    learn(&mut tables, &COLUMNS);
    tables.edit(&table()).published = true;
    tables
}

fn run(tables: &mut TableStates, sql: &str) {
    for sql in sql.split(';') {
        tables.apply(&Statement::parse(sql, "d", Mode::default(), false), true).unwrap();
    }
}

fn state(tables: &TableStates) -> &TableState {
    tables.get(&table()).unwrap()
}

fn stored(tables: &TableStates) -> String {
    serde_json::to_string(state(tables)).unwrap()
}

fn evidence(tables: &TableStates) -> Option<Evidence> {
    state(tables).phase.flag().map(|flag| flag.evidence)
}

/// Whether the table is flagged, and whether that is to replace values that are now hidden.
fn outcome(tables: &TableStates) -> &'static str {
    match (evidence(tables), state(tables).repair.shows_hidden_values) {
        (None, _) => "",
        (Some(_), false) => "flag",
        (Some(_), true) => "overwrite",
    }
}

#[test]
fn an_archive_that_loses_rows_is_no_longer_replaced_unasked() {
    let mut settings = settings("");
    settings.snapshots.archives = Patterns::parse("d.t").unwrap();
    for (cause, is_replaced) in [(ResyncCause::Flag, false), (ResyncCause::Request, true)] {
        let mut tables = published(start(&settings, None));
        tables.finish_snapshot(&table(), true);
        tables.add_resync(&table(), cause);
        tables.resync_by_snapshot(&table());
        run(&mut tables, "ALTER TABLE t DROP PARTITION p");
        assert_eq!(tables.is_resyncing(&table()), !is_replaced);
    }
}

#[test]
fn only_a_statement_that_says_so_counts_as_a_change_of_rows() {
    for (sql, expected) in [
        ("ALTER TABLE t ADD w INT, ADD INDEX (w), DROP s", None),
        ("ALTER TABLE t ADD also_hidden INT NOT NULL", None),
        ("ALTER TABLE t RENAME COLUMN hidden TO shown", None),
        ("ALTER TABLE t RENAME COLUMN V TO v", None),
        ("ALTER TABLE t MODIFY v BIGINT", Some(Doubt)),
        ("ALTER TABLE t MODIFY hidden TEXT", Some(Doubt)),
        ("ALTER TABLE t CONVERT TO CHARSET latin1", Some(Doubt)),
        ("ALTER TABLE t DO SOMETHING NEW", Some(Doubt)),
        ("OPTIMIZE TABLE t", Some(Doubt)),
        ("REPAIR TABLE t", Some(Doubt)),
        ("RENAME TABLE t TO _t_del, _t_gho TO t", Some(Doubt)),
        ("TRUNCATE D.T", Some(RowsRemoved)),
        ("ALTER TABLE t DROP PARTITION a, b", Some(RowsRemoved)),
        ("ALTER TABLE t ADD w INT NOT NULL", Some(RowsChanged)),
        ("ALTER TABLE t DROP v; ALTER TABLE t ADD V INT", Some(RowsChanged)),
        ("ALTER TABLE t RENAME COLUMN v TO w", Some(RowsChanged)),
        ("ALTER TABLE t MODIFY V INT", Some(RowsChanged)),
        ("ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u", Some(RowsChanged)),
    ] {
        let mut tables = published(tables(SnapshotMode::NoData));
        run(&mut tables, sql);
        assert_eq!(evidence(&tables), expected, "{sql}");
    }
}

#[test]
fn a_possible_copy_flags_only_where_it_can_change_a_value() {
    for (definition, situation, is_flagged) in [
        ("int", "zone lax", false),
        ("int", "stored", true),
        ("timestamp", "lax", false),
        ("timestamp", "zone", true),
        ("timestamp", "zone hidden", false),
        ("timestamp", "zone hidden virtual", true),
        ("date", "zone lax", false),
        ("date", "invalid", false),
        ("date", "invalid lax", true),
        ("int", "denied", true),
        ("timestamp", "zone gone", false),
    ] {
        let has = |word| situation.contains(word);
        let mut settings = settings("");
        if has("invalid") {
            settings.rules_mut().columns.invalid_dates = InvalidDates::String;
        }
        let definition = Definition::parse(definition);
        let column = definition.like_column(if has("hidden") { "hidden" } else { "v" }).unwrap();
        let description = match situation {
            _ if has("denied") => Err(SourceError::Denied(String::new())),
            _ if has("gone") => Err(SourceError::NoSuchTable(String::new())),
            _ => Ok(TableDescription {
                virtual_columns: Vec::from_iter(has("virtual").then_some(1)),
                stored_generated_columns: Vec::from_iter(has("stored").then_some(0)),
                ..TableDescription::new(Table::new(table(), vec![column], vec![]), vec![definition])
            }),
        };
        let mode =
            Mode { strict: !has("lax"), zone_may_repeat_hours: has("zone"), ..Mode::default() };
        let mut tables = published(start(&settings, None));
        tables.judge_copy(&table(), mode, &description);
        assert_eq!(evidence(&tables), is_flagged.then_some(Doubt), "{description:?}, {situation}");
    }
}

#[test]
fn a_column_flags_when_it_appears_unannounced_and_not_again_when_it_was_announced() {
    let mut tables = published(tables(SnapshotMode::NoData));
    run(&mut tables, "ALTER TABLE t RENAME COLUMN v TO w, ADD x INT NOT NULL");
    tables.edit(&table()).phase.clear_flag();
    learn(&mut tables, &[("w", "int"), ("x", "int not null")]);
    assert_eq!(evidence(&tables), None);
    learn(&mut tables, &[("y", "int")]);
    assert_eq!(evidence(&tables), Some(Doubt));
}

#[test]
fn a_change_of_hiding_flags_at_the_start_and_only_once() {
    for (before, after, expected) in [
        ("", "exclude:s", "overwrite"),
        ("", "stars=3:s", "overwrite"),
        ("", "cut=3:s", "overwrite"),
        ("", "cut=20:s cut=1:v exclude:future", ""),
        ("stars=3:s", "stars=4:s", "overwrite"),
        ("stars=3:s", "exclude:s", "overwrite"),
        ("stars=3:s", "", "flag"),
        ("cut=3:s", "cut=2:s", "overwrite"),
        ("exclude:s", "", "flag"),
        ("SHA-256=Pepper:s", "SHA-256=pepper:s", "overwrite"),
        ("MD5=Pepper:s", "SHA-1=Pepper:s", "overwrite"),
    ] {
        let first = stored(&published(start(&settings(before), None)));
        assert!(!first.contains("Pepper"), "{first}");
        let mut tables = start(&settings(after), Some(&first));
        assert_eq!(outcome(&tables), expected, "from `{before}` to `{after}`");
        tables.edit(&table()).phase.clear_flag();
        assert_eq!(outcome(&start(&settings(after), Some(&stored(&tables)))), "", "{after}");
    }
}

#[test]
fn hiding_that_comes_by_a_statement_overwrites_what_was_published() {
    for (sql, expected) in [
        ("ALTER TABLE t RENAME COLUMN s TO now_hidden", "overwrite"),
        ("ALTER TABLE t RENAME COLUMN s TO masked", "overwrite"),
        ("ALTER TABLE t RENAME COLUMN s TO hidden, RENAME COLUMN hidden TO s", "overwrite"),
        ("ALTER TABLE u RENAME COLUMN hidden TO s; RENAME TABLE t TO _t_del, u TO t", "overwrite"),
        ("ALTER TABLE t ADD masked TEXT", ""),
        ("RENAME TABLE t TO _t_del, u TO t", "flag"),
    ] {
        let mut tables = published(start(&settings("stars=3:masked"), None));
        run(&mut tables, sql);
        assert_eq!(outcome(&tables), expected, "{sql}");
    }
}

#[test]
fn a_state_of_an_earlier_release_is_flagged_only_if_its_topic_may_show_a_hidden_value() {
    for (field_form, hiding, is_flagged) in [
        ("", "", false),
        ("stars(3)", "stars=3:s", false),
        ("cut(3)", "cut=3:s cut=3:v", false),
        ("", "stars=3:s", true),
        ("cut(13)", "cut=3:s", true),
        ("", "exclude:s", true),
        ("hash", "MD5=salt:s", true),
    ] {
        let stored = format!(
            r#"{{"published":true,"columns":{{"v":"int","s":"varchar(20)"}},"spellings":{{"v":"","s":"{field_form}"}},"excluded":["hidden"]}}"#
        );
        let tables = start(&settings(hiding), Some(&stored));
        assert_eq!(
            outcome(&tables),
            if is_flagged { "overwrite" } else { "" },
            "{field_form} {hiding}"
        );
    }
}

#[test]
fn an_imported_topic_is_trusted_until_its_settings_change_and_an_adopted_one_is_not() {
    let imported = serde_json::to_string(&TableState { published: true, ..TableState::default() });
    let tables = start(&settings("stars=3:s"), Some(&imported.unwrap()));
    assert_eq!(outcome(&tables), "");
    assert_eq!(
        outcome(&start(&settings("stars=3:s exclude:v"), Some(&stored(&tables)))),
        "overwrite"
    );

    let mut tables = start(&settings(""), None);
    tables.adopt(&table());
    assert_eq!(outcome(&tables), "overwrite");
}

#[test]
fn another_value_converter_flags_at_the_start() {
    let first = stored(&published(start(&settings(""), None)));
    let mut changed = settings("");
    changed.format_mut().value = Converter::String;
    assert_eq!(outcome(&start(&changed, Some(&first))), "flag");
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
fn a_flag_outlasts_the_snapshot_or_the_resync_that_it_interrupts() {
    let mut tables = published(tables(SnapshotMode::Initial));
    run(&mut tables, "TRUNCATE t");
    assert!(tables.snapshot_of(&table()).is_some() && !tables.is_resyncing(&table()));
    tables.finish_snapshot(&table(), false);
    for (sql, awaits_another) in [("OPTIMIZE TABLE t", true), ("", false)] {
        assert!(state(&tables).phase.awaits_resync());
        tables.add_resync(&table(), ResyncCause::Flag);
        tables.serve_flag(&table());
        run(&mut tables, sql);
        assert!(tables.is_resyncing(&table()));
        tables.finish_resync(&table(), true, None);
        assert_eq!(tables.is_flagged(&table()), awaits_another);
    }
}

#[test]
fn filtered_snapshots_wait_their_turn_and_clear_no_flag() {
    let mut tables = tables(SnapshotMode::NoData);
    run(&mut tables, "TRUNCATE t");
    for filter in ["a", "b", "c"] {
        let filter = Some(filter.into());
        let signal = Signal { filter, ..Signal::for_snapshot(&TableName::new("d", "t")) };
        tables.request_snapshot(signal, false);
    }
    for filter in ["a", "(b\n) OR (c\n)"] {
        assert_eq!(tables.snapshot_of(&table()).unwrap().filter.as_deref(), Some(filter));
        tables.finish_snapshot(&table(), false);
    }
    assert!(tables.is_flagged(&table()) && tables.snapshot_of(&table()).is_none());
}

#[test]
fn a_key_that_format_version_1_accepted_is_replaced_again() {
    let stored = r#"{"published":true,"needs_resync":"its key has a new schema, and its rows are on the topic under the old"}"#;
    let tables = start(&settings(""), Some(stored));
    assert_eq!(state(&tables).key_form.as_deref(), Some(MIXED_KEYS));
}

#[test]
fn a_dropped_table_is_no_alarm_and_is_flagged_when_it_comes_back() {
    for comeback in
        ["CREATE TABLE t (v INT)", "CREATE TABLE IF NOT EXISTS t (v INT)", "RENAME TABLE u TO t"]
    {
        let mut tables = published(tables(SnapshotMode::NoData));
        run(&mut tables, "DROP TABLE t");
        assert!(tables.is_dropped(&table()) && !tables.is_flagged(&table()));
        run(&mut tables, comeback);
        assert!(state(&tables).phase.awaits_resync(), "{comeback}");
    }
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

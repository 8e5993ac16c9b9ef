//! Random ALTERs on awkward values. Whatever one of them changes in `SELECT` must be flagged, and
//! an ordinary one must not be.
//!
//! `ALTER_SEEDS=N` runs N rounds, each with a seed of its own. `SEED` repeats a round.

mod new_topics;
mod statements;
mod tables;

use std::collections::BTreeMap;
use std::env;

use rand::rngs::StdRng;
use rowcast_tests::sql::Session;

use self::statements::Alter;
use self::tables::Table;
use crate::scenario::Scenario;
use crate::seed;

const TABLES: usize = 200;
/// The server refuses many random statements, so a table may need several.
const ATTEMPTS: usize = 8;

/// Central European time in 2024. Its clocks showed 02:30 twice on 27 October.
const SUMMER_TIME_ZONE: &str = "
    INSERT INTO mysql.time_zone VALUES (1, 'N');
    INSERT INTO mysql.time_zone_name VALUES ('Test/Summer', 1);
    INSERT INTO mysql.time_zone_transition_type VALUES (1, 0, 3600, 0, 'CET'), (1, 1, 7200, 1, 'CEST');
    INSERT INTO mysql.time_zone_transition VALUES (1, 1711846800, 1), (1, 1729990800, 0)";

/// The session that writes and reads the rows. It stores whatever it can.
const NEUTRAL_SESSION: &str = "SET NAMES utf8mb4; SET time_zone = '+00:00', old_alter_table = OFF,
    sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO'";

/// All tables share one topic and need no registry, which keeps a round short.
const SETTINGS: &[(&str, &str)] = &[
    ("resync.automatic", "false"),
    ("invalid.date.handling.mode", "string"),
    ("key.converter", "org.apache.kafka.connect.json.JsonConverter"),
    ("value.converter", "org.apache.kafka.connect.json.JsonConverter"),
    ("transforms", "merge"),
    ("transforms.merge.type", "org.apache.kafka.connect.transforms.RegexRouter"),
    ("transforms.merge.regex", r"([^.]*)\..*"),
    ("transforms.merge.replacement", "$1.all"),
    ("topic.creation.default.cleanup.policy", "delete"),
];

/// Each of these changes rows although it does not look as if it could. They are the columns, their
/// values, the session's settings and the clauses.
const TRAPS: [[&str; 4]; 7] = [
    ["a ENUM('é','b')", "a = 'é'", "", "CONVERT TO CHARACTER SET latin1"],
    [
        "a VARCHAR(9) CHARSET latin1, g CHAR(32) AS (MD5(a)) STORED",
        "a = 'é'",
        "",
        "CONVERT TO CHARSET utf8mb4",
    ],
    [
        "a VARCHAR(9) CHARSET latin1, g CHAR(32) AS (MD5(a)) STORED",
        "a = 'é'",
        "",
        "MODIFY a VARCHAR(20)",
    ],
    [
        "a TIMESTAMP NULL",
        "a = '2024-10-27 01:30:00'",
        "time_zone = 'Test/Summer'",
        "ADD INDEX (a), ALGORITHM = COPY",
    ],
    [
        "a TIMESTAMP NULL",
        "a = '2024-10-27 01:30:00'",
        "time_zone = 'Test/Summer', old_alter_table = ON",
        "ADD INDEX (a)",
    ],
    ["a DATE", "a = '2020-02-30'", "sql_mode = '', old_alter_table = ON", "ADD b INT"],
    [
        "a INT, g DECIMAL(30,20) AS (a / 3) STORED",
        "a = 1",
        "div_precision_increment = 20, old_alter_table = ON",
        "ADD b INT",
    ],
];

/// Each column's values, in the order of the rows' ids.
type Contents = BTreeMap<String, Vec<Option<Vec<u8>>>>;

/// What one statement has done to a table of its own.
struct Outcome {
    table: String,
    /// The SQL that repeats it.
    script: String,
    has_changed_rows: bool,
    is_ordinary: bool,
}

fn rounds() -> usize {
    env::var("ALTER_SEEDS").map_or(1, |it| it.parse().expect("ALTER_SEEDS must be a number"))
}

#[test]
fn whatever_an_alter_changes_is_flagged_and_an_ordinary_one_is_not() {
    let mut owner = Scenario::on_own_server(&[]);
    owner.unlogged(SUMMER_TIME_ZONE);
    for _ in 0..rounds() {
        round(Scenario::on(&owner.connector.servers).with(SETTINGS).started(""), &mut seed::rng());
    }
}

fn round(mut s: Scenario, rng: &mut StdRng) {
    s.sql(NEUTRAL_SESSION);
    let mut outcomes = Vec::new();
    for (index, [columns, values, session, clauses]) in TRAPS.into_iter().enumerate() {
        let name = format!("trap{index}");
        let setup = format!(
            "CREATE TABLE {name} (id INT PRIMARY KEY, {columns}); INSERT INTO {name} SET id = 1, {values}"
        );
        let alter = Alter {
            session: session.into(),
            sql: format!("ALTER TABLE {name} {clauses}"),
            is_ordinary: false,
        };
        let outcome =
            try_alters(&mut s, &name, &setup, [alter]).expect("the server to accept a trap");
        assert!(outcome.has_changed_rows, "this no longer changes a row:\n{}", outcome.script);
        outcomes.push(outcome);
    }
    for index in 0..TABLES {
        let table = Table::random(format!("t{index:03}"), rng);
        let alters = [(); ATTEMPTS].map(|()| Alter::random(&table, rng));
        outcomes.extend(try_alters(&mut s, &table.name, &table.setup, alters));
    }

    s.connector.catch_up();
    let flagged = s.connector.flagged_tables();
    let is_flagged = |outcome: &Outcome| flagged.contains(&s.qualified(&outcome.table));
    let scripts = |is_chosen: &dyn Fn(&Outcome) -> bool| {
        Vec::from_iter(outcomes.iter().filter(|it| is_chosen(it)).map(|it| it.script.as_str()))
    };
    let missed = scripts(&|it| it.has_changed_rows && !is_flagged(it));
    assert!(missed.is_empty(), "these changed rows with no flag:\n\n{}", missed.join("\n\n"));
    let needless = scripts(&|it| it.is_ordinary && is_flagged(it));
    assert!(
        needless.is_empty(),
        "these ordinary statements were flagged:\n\n{}",
        needless.join("\n\n")
    );

    let (changed, ordinary) =
        (scripts(&|it| it.has_changed_rows).len(), scripts(&|it| it.is_ordinary).len());
    println!(
        "of {} statements, {changed} changed rows, {} were flagged and {ordinary} were ordinary",
        outcomes.len(),
        flagged.len()
    );
    assert!(changed > TRAPS.len() && ordinary > 0, "the round has tested too little");
    s.sql("DROP DATABASE $db");
}

/// Makes the table, and runs the first of `alters` that the server accepts.
fn try_alters(
    s: &mut Scenario,
    table: &str,
    setup: &str,
    alters: impl IntoIterator<Item = Alter>,
) -> Option<Outcome> {
    s.sql(setup);
    let before = contents(&mut s.session, table);
    let is_accepted = |alter: &Alter| {
        let mut session = s.new_session();
        if !alter.session.is_empty() {
            session.run(&format!("SET {}", alter.session));
        }
        session.try_run(&alter.sql).is_ok()
    };
    let Alter { session, sql, is_ordinary } = alters.into_iter().find(is_accepted)?;
    // A virtual column is computed with the variables of the session that has opened its table.
    s.sql(&format!("FLUSH LOCAL TABLES {table}"));
    // A reader takes a field that a record lacks for null, and does not see a dropped column.
    let differs = |(column, values): (&String, &Vec<_>)| match before.get(column) {
        Some(old) => old != values,
        None => values.iter().any(Option::is_some),
    };
    Some(Outcome {
        table: table.into(),
        script: format!(
            "{NEUTRAL_SESSION};\n{setup};\n-- In a new session:\nSET {session};\n{sql};"
        ),
        has_changed_rows: contents(&mut s.session, table).iter().any(differs),
        is_ordinary,
    })
}

fn contents(session: &mut Session, table: &str) -> Contents {
    let columns = session.rows(&format!("SHOW COLUMNS FROM {table}"));
    // The server prints only six digits of a FLOAT.
    let exact = |column: &Vec<String>| match &column[1] {
        of if of.starts_with("float") || of.starts_with("double") => {
            format!("CAST({} AS DOUBLE)", column[0])
        }
        _ => column[0].clone(),
    };
    let list = Vec::from_iter(columns.iter().map(exact)).join(", ");
    let rows = session.raw_rows(&format!("SELECT {list} FROM {table} ORDER BY id"));
    let values = |index: usize| Vec::from_iter(rows.iter().map(|row| row[index].clone()));
    columns.iter().enumerate().map(|(index, column)| (column[0].clone(), values(index))).collect()
}

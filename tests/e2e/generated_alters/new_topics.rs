//! With `schema.change.breaking=new_topic` and dates as text, nothing that the server accepts may halt
//! on a schema or a date, and each table's newest topic must equal it.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rowcast_tests::oracle::{History, Oracle};

use super::statements::Alter;
use super::tables::{TYPES, Table};
use super::{NEUTRAL_SESSION, rounds};
use crate::scenario::Scenario;
use crate::seed;

const TABLES: usize = 5;
const STEPS: usize = 40;

/// Changes that readers cannot follow. `$c` is one of the table's first columns.
const BREAKING: &[&str] = &[
    "MODIFY $c $type",
    "MODIFY $c $type",
    "DROP $c, ADD $c $type",
    "MODIFY id VARCHAR(20) NOT NULL",
    "MODIFY id DECIMAL(9,2) NOT NULL",
    "MODIFY id BIGINT UNSIGNED NOT NULL",
    "DROP PRIMARY KEY",
    "ADD PRIMARY KEY (id)",
    "ADD PRIMARY KEY ($c, id)",
    "DROP PRIMARY KEY, ADD PRIMARY KEY (id, $c)",
];

#[test]
fn no_ddl_and_no_date_halts_a_connector_that_may_move_tables() {
    for _ in 0..rounds() {
        round(&mut seed::rng());
    }
}

fn round(rng: &mut StdRng) {
    let mut s = Scenario::new()
        .with_snapshot()
        .with(&[("schema.change.breaking", "new_topic"), ("invalid.date.handling.mode", "string")]);
    s.sql(NEUTRAL_SESSION);
    let tables = Vec::from_iter((0..TABLES).map(|index| Table::random(format!("t{index}"), rng)));
    for table in &tables {
        println!("{};", table.setup);
        s.sql(&table.setup);
    }
    s.connector.catch_up();
    // The first half is read as a backlog, and the second while it is written.
    let mut running = None;
    for step in 0..STEPS {
        running = running.or_else(|| (step == STEPS / 2).then(|| s.connector.stream()));
        let table = tables.choose(rng).unwrap();
        for statement in [alter(table, rng), write(table, rng)] {
            if s.session.try_run(&statement).is_ok() {
                println!("{statement};");
            }
        }
    }
    running.unwrap().stop_with("TERM").succeeds();
    s.connector.catch_up();
    let mut oracle = Oracle::read(&s.connector, &s.db).with_history(History::Repaired);
    for table in &tables {
        oracle.compare(&table.name).unwrap_or_else(|difference| panic!("{difference:#}"));
    }
    let moves = s.connector.topic_names().iter().filter(|topic| topic.contains(".v")).count();
    println!("{moves} moves");
    assert!(moves > 0, "the round has tested too little");
}

fn alter(table: &Table, rng: &mut StdRng) -> String {
    if rng.random_bool(0.3) {
        return Alter::random(table, rng).sql;
    }
    let clause = BREAKING.choose(rng).unwrap().replace("$c", &table.columns.choose(rng).unwrap().0);
    format!("ALTER TABLE {} {}", table.name, clause.replace("$type", TYPES.choose(rng).unwrap().0))
}

/// The value is of any type, and the server makes of it what it can.
fn write(table: &Table, rng: &mut StdRng) -> String {
    let (name, column, id) =
        (&table.name, &table.columns.choose(rng).unwrap().0, rng.random_range(0..8));
    let value = TYPES.choose(rng).unwrap().1.choose(rng).unwrap();
    match rng.random_range(0..5) {
        0 => format!("DELETE FROM {name} WHERE id = {id}"),
        1 | 2 => format!("INSERT IGNORE INTO {name} SET id = {id}, {column} = {value}"),
        _ => format!("UPDATE IGNORE {name} SET {column} = {value} WHERE id <= {id}"),
    }
}

//! Random foreign keys and writes must leave the same compacted topics as on a server that logs its
//! cascades, and those must equal the tables.

use std::collections::BTreeMap;

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rowcast_tests::datum::Row;
use rowcast_tests::servers::{Mysql, Servers, Version};
use rowcast_tests::sql::RawRow;

use super::scenario;
use crate::scenario::Scenario;
use crate::seed;

const TABLES: usize = 7;
const ROUNDS: usize = 4;
const STATEMENTS_PER_ROUND: usize = 150;
/// Keys are few, so that rows keep coming back under keys that others have had.
const KEYS: u32 = 30;

/// A table with the key `id`, the unique `code`, and the unique pair `(x, y)`.
struct Table {
    name: String,
    /// Each foreign key's columns, its parent, and the parent's columns.
    keys: Vec<(&'static str, String, &'static str)>,
}

/// The same statements run on both.
struct Twins([Scenario; 2]);

#[test]
fn a_generated_schema_and_workload_leave_the_topics_that_mysql_9_6_does() {
    compare(1);
}

#[test]
#[ignore = "takes minutes"]
fn many_generated_schemas_do() {
    compare(25);
}

fn compare(schemas: usize) {
    let mut rng = seed::rng();
    let newest = Servers::shared().with_mysql(Mysql::prepared(Version::MYSQL_9, &[]).unwrap());
    for _ in 0..schemas {
        let mut twins = Twins([scenario(), Scenario::on(&newest)].map(|s| s.started("")));
        let tables = Vec::from_iter((0..TABLES).map(|number| twins.create(number, &mut rng)));
        for _ in 0..ROUNDS {
            let running = rng.random_bool(0.7).then(|| twins.0[0].connector.stream());
            for _ in 0..STATEMENTS_PER_ROUND {
                twins.write(&tables.choose(&mut rng).unwrap().statement(&mut rng));
            }
            running.map(|it| it.stop_with(["TERM", "KILL"].choose(&mut rng).unwrap()));
        }
        let [older, newer] = &twins.0;
        older.assert_repaired();
        // MySQL 9.6 logs a stale old row when it deletes a row that has set its own reference to NULL.
        let run = newer.assert_repaired();
        assert!(!run.logs(&["indexing"]) && !run.logs(&["needs_resync"]), "{run}");
        for Table { name, .. } in &tables {
            assert_eq!(compacted(older, name), compacted(newer, name), "in {name}");
        }
    }
}

/// The last row of each key that has one, by the key without its schema's id.
fn compacted(s: &Scenario, table: &str) -> BTreeMap<Vec<u8>, Row> {
    let has_topic = s.connector.topic_names().contains(&s.topic(table));
    let records = if has_topic { s.records(table) } else { Vec::new() };
    let last = BTreeMap::from_iter(
        records.into_iter().map(|it| (it.key_bytes.unwrap()[5..].to_vec(), it.change)),
    );
    last.into_iter().filter_map(|(key, change)| Some((key, change?.after?))).collect()
}

fn contents(s: &mut Scenario) -> Vec<Vec<RawRow>> {
    let tables = s.session.column("SHOW TABLES");
    tables.iter().map(|it| s.session.raw_rows(&format!("SELECT * FROM {it} ORDER BY id"))).collect()
}

impl Twins {
    fn create(&mut self, number: usize, rng: &mut StdRng) -> Table {
        let mut table = Table { name: format!("t{number}"), keys: Vec::new() };
        let mut definition =
            "id INT PRIMARY KEY, code VARCHAR(9) UNIQUE, x INT, y INT, UNIQUE (x, y),
            of_id INT, of_code VARCHAR(9), of_x INT, of_y INT, n INT"
                .to_owned();
        for (columns, parent_columns, chance) in [
            ("id", "id", 0.15),
            ("code", "code", 0.15),
            ("of_id", "id", 0.6),
            ("of_code", "code", 0.4),
            ("of_x, of_y", "x, y", 0.4),
        ] {
            let parent = format!("t{}", rng.random_range(0..=number));
            let is_own = parent == table.name;
            if rng.random_bool(chance) && !(is_own && columns == parent_columns) {
                let mut action = || {
                    if columns != "id" && rng.random_bool(0.35) { "SET NULL" } else { "CASCADE" }
                };
                definition += &format!(
                    ", FOREIGN KEY ({columns}) REFERENCES {parent} ({parent_columns}) ON DELETE {} ON UPDATE {}",
                    action(),
                    action()
                );
                table.keys.push((columns, parent, parent_columns));
            }
        }
        let statement = format!("CREATE TABLE {} ({definition})", table.name);
        println!("{statement};");
        self.0.iter_mut().for_each(|s| s.sql(&statement));
        (0..KEYS).for_each(|_| self.write(&table.insert("INSERT", rng)));
        table
    }

    /// A statement is rolled back on both servers if either refuses it, or if their tables then
    /// differ. Some `REPLACE` statements cascade in another way on MySQL 9.6.
    fn write(&mut self, statement: &str) {
        let outcomes =
            self.0.each_mut().map(|s| s.session.try_run("BEGIN").and(s.session.try_run(statement)));
        let mut is_taken = outcomes.iter().all(Result::is_ok);
        if is_taken {
            let [older, newer] = self.0.each_mut().map(contents);
            is_taken = older == newer;
            println!("{}{statement};", if is_taken { "" } else { "-- The servers differ: " });
        }
        self.0.iter_mut().for_each(|s| s.sql(if is_taken { "COMMIT" } else { "ROLLBACK" }));
    }
}

impl Table {
    fn statement(&self, rng: &mut StdRng) -> String {
        let (name, [id, other]) = (&self.name, [(); 2].map(|()| rng.random_range(0..KEYS)));
        let update = |change: &str| format!("UPDATE {name} SET {change} WHERE id = {id}");
        match rng.random_range(0..20) {
            0..7 => self.insert("INSERT", rng),
            7 => self.insert("REPLACE", rng),
            8 => format!(
                "{} ON DUPLICATE KEY UPDATE {name}.id = {other}",
                self.insert("INSERT", rng)
            ),
            9..12 => format!("DELETE FROM {name} WHERE id = {id}"),
            12..15 => update(&format!("id = {other}")),
            15..17 => update(&format!("code = '{}'", code(rng))),
            17 => update(&format!("y = {other}")),
            _ => update("n = n + 1"),
        }
    }

    fn insert(&self, verb: &str, rng: &mut StdRng) -> String {
        let mut values = BTreeMap::from(
            ["id", "x", "y", "n"].map(|it| (it, rng.random_range(0..KEYS).to_string())),
        );
        values.insert("code", format!("'{}'", code(rng)));
        let mut sources = "(SELECT 1) one".to_owned();
        for (number, (columns, parent, parent_columns)) in self.keys.iter().enumerate() {
            sources += &format!(
                " LEFT JOIN (SELECT * FROM {parent} ORDER BY CRC32(id + {}) LIMIT 1) p{number} ON TRUE",
                rng.random::<u16>()
            );
            for (column, parent_column) in columns.split(", ").zip(parent_columns.split(", ")) {
                // A child may spell its parent's text in another case.
                let function =
                    if parent_column == "code" && rng.random_bool(0.3) { "UPPER" } else { "" };
                values.insert(column, format!("{function}(p{number}.{parent_column})"));
            }
        }
        let (columns, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        format!(
            "{verb} INTO {} ({}) SELECT {} FROM {sources} WHERE TRUE",
            self.name,
            columns.join(", "),
            values.join(", ")
        )
    }
}

fn code(rng: &mut StdRng) -> String {
    format!("{}{}", ["e", "é", "E"].choose(rng).unwrap(), rng.random_range(0..KEYS * 2))
}

//! A random table, and random statements that leave its topic in no need of a repair.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rowcast_tests::servers::Version;

use super::types::{Server, Type};
use super::values::value;

/// Keeps a row within InnoDB's limit, whatever the types.
pub const MAX_COLUMNS: usize = 20;

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub of: Type,
    pub nullable: bool,
    pub invisible: bool,
}

impl Column {
    pub fn definition(&self) -> String {
        let null = if self.nullable { "NULL" } else { "NOT NULL" };
        // MySQL 5.7 has no invisible columns, and MariaDB has them only with a default.
        let invisible = match (self.invisible, self.nullable) {
            (true, true) => " /*!80023 INVISIBLE */ /*M! INVISIBLE */",
            (true, false) => " /*!80023 INVISIBLE */",
            (false, _) => "",
        };
        format!("{} {} {null}{invisible}", self.name, self.of)
    }

    /// Gives it the name `new`, and returns the clause of `ALTER TABLE` that does the same.
    pub fn rename(&mut self, new: String, server: &Server) -> String {
        let old = std::mem::replace(&mut self.name, new);
        match server.version {
            Version::MYSQL_5_7 => format!("CHANGE {old} {}", self.definition()),
            _ => format!("RENAME COLUMN {old} TO {}", self.name),
        }
    }

    fn value(&self, rng: &mut StdRng) -> String {
        if self.nullable && rng.random_bool(0.15) { "NULL".into() } else { value(&self.of, rng) }
    }
}

/// A table's present definition.
#[derive(Clone)]
pub struct Table {
    pub name: String,
    /// Every column except `touched`, the counter that lets an UPDATE rewrite every row.
    pub columns: Vec<Column>,
    pub key: Vec<String>,
    names_used: usize,
}

impl Table {
    pub fn random(name: String, max_columns: usize, server: &Server, rng: &mut StdRng) -> Self {
        let mut table = Self { name, columns: Vec::new(), key: Vec::new(), names_used: 0 };
        let key_length = rng.random_range(0..=3);
        for _ in 0..rng.random_range(1..max_columns) {
            let mut column = table.new_column(server, rng);
            column.nullable = rng.random();
            if table.key.len() < key_length && column.of.can_be_key() {
                column.nullable = false;
                table.key.push(column.name.clone());
            }
            table.columns.push(column);
        }
        table.columns.shuffle(rng);
        table
    }

    pub fn new_name(&mut self) -> String {
        self.names_used += 1;
        format!("c{}", self.names_used)
    }

    pub fn new_column(&mut self, server: &Server, rng: &mut StdRng) -> Column {
        Column {
            name: self.new_name(),
            of: Type::random(server, rng),
            nullable: true,
            invisible: rng.random_bool(0.05),
        }
    }

    pub fn create(&self) -> String {
        let mut parts = vec!["touched INT NOT NULL DEFAULT 0".to_owned()];
        parts.extend(self.columns.iter().map(Column::definition));
        if !self.key.is_empty() {
            parts.push(format!("PRIMARY KEY ({})", self.key.join(", ")));
        }
        format!("CREATE TABLE {} ({})", self.name, parts.join(", "))
    }

    /// A write, or DDL that changes no value.
    pub fn change(&mut self, server: &Server, rng: &mut StdRng) -> Vec<String> {
        if rng.random_bool(0.85) { vec![self.write(rng)] } else { self.alter(server, rng) }
    }

    pub fn write(&self, rng: &mut StdRng) -> String {
        let name = &self.name;
        let some_rows = format!("WHERE RAND({}) < 0.1", rng.random::<u16>());
        match rng.random_range(0..17) {
            0..=8 => format!("INSERT IGNORE INTO {name} {}", self.rows(rng)),
            9 | 10 => format!("REPLACE INTO {name} {}", self.rows(rng)),
            11..=14 => {
                let columns: Vec<_> = self.columns.choose_multiple(rng, 3).collect();
                let changes: Vec<_> = columns
                    .iter()
                    .map(|column| format!("{} = {}", column.name, column.value(rng)))
                    .collect();
                format!("UPDATE IGNORE {name} SET {} {some_rows}", changes.join(", "))
            }
            _ => format!("DELETE FROM {name} {some_rows}"),
        }
    }

    /// Where an `ALTER TABLE` puts the column of this name.
    pub fn random_place(&self, name: &str, rng: &mut StdRng) -> String {
        match self.columns.choose(rng) {
            Some(other) if other.name != name => format!("AFTER {}", other.name),
            _ => "FIRST".into(),
        }
    }

    pub fn rows(&self, rng: &mut StdRng) -> String {
        let names: Vec<_> = self.columns.iter().map(|column| &column.name[..]).collect();
        let rows: Vec<_> = (0..rng.random_range(1..=30))
            .map(|_| {
                self.columns.iter().map(|column| column.value(rng)).collect::<Vec<_>>().join(", ")
            })
            .collect();
        format!("({}) VALUES\n ({})", names.join(", "), rows.join("),\n ("))
    }

    fn alter(&mut self, server: &Server, rng: &mut StdRng) -> Vec<String> {
        let alter = format!("ALTER TABLE {}", self.name);
        let index = rng.random_range(0..self.columns.len());
        let in_key = self.key.contains(&self.columns[index].name);
        let place = self.random_place(&self.columns[index].name, rng);
        match rng.random_range(0..6) {
            0 | 1 if self.columns.len() < MAX_COLUMNS => {
                let column = self.new_column(server, rng);
                let statement = format!("{alter} ADD {} {place}", column.definition());
                self.columns.push(column);
                vec![statement]
            }
            2 if !in_key && self.columns.len() > 1 => {
                vec![format!("{alter} DROP {}", self.columns.remove(index).name)]
            }
            // Old records keep the old name, so each row is written again, which needs a key.
            3 if !in_key && !self.key.is_empty() => {
                let new = self.new_name();
                let statement = format!("{alter} {}", self.columns[index].rename(new, server));
                vec![statement, format!("UPDATE {} SET touched = touched + 1", self.name)]
            }
            _ => {
                let column = &mut self.columns[index];
                column.of.widen(in_key);
                column.nullable |= !in_key && rng.random();
                vec![format!("{alter} MODIFY {} {place}", column.definition())]
            }
        }
    }
}

//! Random DDL that changes rows with no row events, and the halts that it can justify.

use std::collections::BTreeSet;

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rowcast_tests::servers::Version;

use super::table::{Column, Table};
use super::types::{Server, Type};
use super::values::value;

const MAX_COLUMNS: usize = 7;

/// The column that a table is partitioned by. No DDL changes it.
const PART: &str = "part";
const PARTITIONS: &str = "PARTITION BY RANGE (part) (PARTITION p0 VALUES LESS THAN (64), \
    PARTITION p1 VALUES LESS THAN (128), PARTITION p2 VALUES LESS THAN MAXVALUE)";

/// The halts for a column that has another type, or whose values were converted to that type.
const NEW_TYPE_HALTS: &[&str] = &[
    "schema_incompatible",
    "schema_meaning_changed",
    "value_out_of_range",
    "invalid_date",
    "unmappable_text",
];
const NEW_KEY_HALT: &str = "key_schema_changed";

/// A table that goes through migrations.
#[derive(Clone)]
pub struct MigratedTable {
    pub table: Table,
    /// The halt codes that its migrations so far can justify.
    pub justified_halts: BTreeSet<&'static str>,
    /// Whether its migrations include those that break readers.
    breaks_readers: bool,
    is_partitioned: bool,
    dropped_columns: Vec<Column>,
}

impl MigratedTable {
    pub fn random(name: String, breaks_readers: bool, server: &Server, rng: &mut StdRng) -> Self {
        let mut table = Table::random(name, MAX_COLUMNS - 1, server, rng);
        // MySQL partitions no table that has a spatial column.
        let is_partitioned = rng.random_bool(0.4)
            && !table.columns.iter().any(|it| matches!(it.of, Type::Spatial(_)));
        if is_partitioned {
            let of = Type::Integer { bits: 8, unsigned: true };
            table.columns.push(Column { name: PART.into(), of, nullable: false, invisible: false });
            if !table.key.is_empty() {
                table.key.push(PART.into());
            }
        }
        let (justified_halts, dropped_columns) = Default::default();
        Self { table, justified_halts, breaks_readers, is_partitioned, dropped_columns }
    }

    pub fn create(&self) -> String {
        format!("{} {}", self.table.create(), if self.is_partitioned { PARTITIONS } else { "" })
    }

    /// Returns the statements of one migration. If MySQL refuses one of them, the table is as it was,
    /// so the caller must leave out the rest and go back to an earlier copy of `self`.
    pub fn migrate(&mut self, server: &Server, rng: &mut StdRng) -> Vec<String> {
        let name = self.table.name.clone();
        match rng.random_range(0..20) {
            0..=5 if self.breaks_readers => self.break_readers(server, rng),
            6..=9 if self.is_partitioned => self.change_partitions(rng),
            10 => vec![format!("TRUNCATE {name}")],
            11 => vec![format!("DROP TABLE {name}"), self.create()],
            12 => self.swap_with_shadow(server, rng),
            13 => self.swap_with_twin(rng),
            _ => vec![format!("ALTER TABLE {name} {}", self.alteration(server, rng))],
        }
    }

    /// A clause of `ALTER TABLE` that breaks no reader.
    fn alteration(&mut self, server: &Server, rng: &mut StdRng) -> String {
        let index = self.random_column(rng);
        let old = self.table.columns[index].name.clone();
        let (in_key, has_key) = (self.table.key.contains(&old), !self.table.key.is_empty());
        let place = self.table.random_place(&old, rng);
        let others =
            self.table.columns.iter().filter(|it| it.name != PART && it.name != old).count();
        match rng.random_range(0..14) {
            0..=2 if self.table.columns.len() < MAX_COLUMNS => {
                format!("ADD {} {place}", self.add_column(server, rng))
            }
            3 if !in_key && others > 0 => {
                self.dropped_columns.push(self.table.columns.remove(index));
                format!("DROP {old}")
            }
            4 | 5 => {
                let new = self.table.new_name();
                self.table
                    .key
                    .iter_mut()
                    .filter(|it| **it == old)
                    .for_each(|it| it.clone_from(&new));
                self.table.columns[index].rename(new, server)
            }
            6 => format!("CONVERT TO CHARACTER SET {}", self.convert(server, rng)),
            // A unique index can become the key of a table that has none.
            7 if has_key && !self.is_partitioned => format!("ADD UNIQUE ({old})"),
            7 | 8 => {
                let clauses =
                    [&format!("ADD INDEX ({old})"), &format!("DROP INDEX {old}"), "FORCE"];
                clauses.choose(rng).unwrap().to_string()
            }
            kind => {
                let column = &mut self.table.columns[index];
                match kind {
                    // With the scale that its field has kept, it could need over 65 digits.
                    9 if matches!(column.of, Type::Decimal { precision: 27.., .. }) => {}
                    9 => column.of.widen(in_key),
                    10 if !in_key => {
                        column.nullable = !column.nullable || !column.of.has_valid_zero()
                    }
                    _ => {
                        // MySQL loses the date when it rounds up a time in the year 0, or the last
                        // second that a TIMESTAMP can hold.
                        let is_rounded =
                            matches!(column.of, Type::DateTime(1..) | Type::Timestamp(1..));
                        self.justified_halts.extend(is_rounded.then_some("invalid_date"));
                        column.of.narrow(server, rng)
                    }
                }
                format!("MODIFY {} {place}", column.definition())
            }
        }
    }

    fn random_column(&self, rng: &mut StdRng) -> usize {
        let columns = self.table.columns.iter().enumerate();
        columns.filter(|(_, column)| column.name != PART).choose(rng).unwrap().0
    }

    /// Returns the definition of a new column, or of one that was dropped. Most fill the old rows.
    fn add_column(&mut self, server: &Server, rng: &mut StdRng) -> String {
        let dropped = self.dropped_columns.pop_if(|_| rng.random());
        let mut column = dropped.unwrap_or_else(|| self.table.new_column(server, rng));
        let takes_literal = matches!(
            column.of,
            Type::Integer { .. }
                | Type::Decimal { .. }
                | Type::Date
                | Type::DateTime(_)
                | Type::Time(_)
        );
        let default = match takes_literal && rng.random_bool(0.7) {
            true => format!(" DEFAULT {}", value(&column.of, rng)),
            false => String::new(),
        };
        column.nullable = rng.random_bool(0.3) || default.is_empty() && !column.of.has_valid_zero();
        let definition = column.definition() + &default;
        self.table.columns.push(column);
        definition
    }

    /// Returns the charset that all the text is to be converted to.
    fn convert(&mut self, server: &Server, rng: &mut StdRng) -> String {
        let mut new = server.random_charset(rng);
        // Labels keep their bytes, and only latin1 has a character for every byte.
        if self.table.columns.iter().any(|column| matches!(column.of, Type::Labels { .. })) {
            match self.breaks_readers {
                true => self.justified_halts.extend(["unmappable_text"]),
                false => new = "latin1".into(),
            }
        }
        for column in &mut self.table.columns {
            if let Type::Text { charset, .. } = &mut column.of {
                charset.clone_from(&new);
            }
        }
        new
    }

    fn break_readers(&mut self, server: &Server, rng: &mut StdRng) -> Vec<String> {
        let (index, name) = (self.random_column(rng), self.table.name.clone());
        let column = &mut self.table.columns[index];
        if rng.random_bool(0.8) {
            // Where the others refuse, MySQL 5.7 can put a prefix into the key, and `create` would lack it.
            let needs_key_type =
                server.version == Version::MYSQL_5_7 && self.table.key.contains(&column.name);
            // MySQL makes no valid shape or vector of another value.
            let of = std::iter::repeat_with(|| Type::random(server, rng))
                .filter(|of| !needs_key_type || of.can_be_key())
                .find(|of| !matches!(of, Type::Spatial(_) | Type::Vector { .. }));
            column.of = of.unwrap();
            self.justified_halts.extend(NEW_TYPE_HALTS);
            self.justified_halts
                .extend(self.table.key.contains(&column.name).then_some(NEW_KEY_HALT));
            return vec![format!("ALTER TABLE {name} MODIFY {}", column.definition())];
        }
        let clause = if self.table.key.is_empty() {
            column.nullable = false;
            self.table.key.push(column.name.clone());
            self.table.key.extend(self.is_partitioned.then(|| PART.into()));
            // A key has no NULL, so MySQL makes up a value for it.
            self.justified_halts.extend((!column.of.has_valid_zero()).then_some("invalid_date"));
            format!("ADD PRIMARY KEY ({})", self.table.key.join(", "))
        } else {
            self.table.key.clear();
            "DROP PRIMARY KEY".into()
        };
        self.justified_halts.insert(NEW_KEY_HALT);
        // With no later row, the topic would rightly keep keys that the oracle cannot account for.
        vec![
            format!("ALTER TABLE {name} {clause}"),
            format!("INSERT IGNORE INTO {name} {}", self.table.rows(rng)),
            format!("UPDATE {name} SET touched = touched + 1"),
        ]
    }

    fn change_partitions(&self, rng: &mut StdRng) -> Vec<String> {
        let (name, partition) = (&self.table.name, rng.random_range(0..2));
        match rng.random_range(0..5) {
            0 => vec![format!("ALTER TABLE {name} TRUNCATE PARTITION p{partition}")],
            1 => vec![format!("ALTER TABLE {name} DROP PARTITION p{partition}")],
            2 => vec![format!("ALTER TABLE {name} {PARTITIONS}")],
            _ => {
                let twin = self.twin();
                let mut statements = self.fill_twin(rng);
                statements.extend([
                    // Neither table may have columns that were added or dropped in place.
                    format!("ALTER TABLE {name} FORCE"),
                    format!("ALTER TABLE {twin} REMOVE PARTITIONING"),
                    format!("DELETE FROM {twin} WHERE {PART} < 128"),
                    format!("ALTER TABLE {name} EXCHANGE PARTITION p2 WITH TABLE {twin}"),
                ]);
                statements
            }
        }
    }

    /// As pt-online-schema-change does it, except that some rows are lost on the way.
    fn swap_with_shadow(&mut self, server: &Server, rng: &mut StdRng) -> Vec<String> {
        let name = self.table.name.clone();
        let (new, old) = (format!("_{name}_new"), format!("_{name}_old"));
        let columns =
            Vec::from_iter(self.table.columns.iter().map(|it| it.name.as_str())).join(", ");
        let some_rows = format!("WHERE RAND({}) < 0.9", rng.random::<u16>());
        // Those tools need the key in both tables, and rowcast follows no rename in a shadow table.
        let alteration = loop {
            let mut altered = self.clone();
            let alteration = altered.alteration(server, rng);
            if altered.table.key == self.table.key {
                *self = altered;
                break alteration;
            }
        };
        vec![
            format!("DROP TABLE IF EXISTS {new}"),
            format!("CREATE TABLE {new} LIKE {name}"),
            format!(
                "INSERT IGNORE INTO {new} ({columns}) SELECT {columns} FROM {name} {some_rows}"
            ),
            format!("ALTER TABLE {new} {alteration}"),
            format!("RENAME TABLE {name} TO {old}, {new} TO {name}"),
            format!("DROP TABLE {old}"),
        ]
    }

    fn swap_with_twin(&self, rng: &mut StdRng) -> Vec<String> {
        let (name, twin) = (&self.table.name, self.twin());
        let mut statements = self.fill_twin(rng);
        statements.push(format!(
            "RENAME TABLE {name} TO {name}_passing, {twin} TO {name}, {name}_passing TO {twin}"
        ));
        statements
    }

    /// A second captured table, which the table trades rows with. It is created anew each time, so
    /// under one name it must always have the same key.
    fn twin(&self) -> String {
        format!("{}_twin{}", self.table.name, self.table.key.concat())
    }

    fn fill_twin(&self, rng: &mut StdRng) -> Vec<String> {
        let (name, twin) = (&self.table.name, self.twin());
        vec![
            format!("DROP TABLE IF EXISTS {twin}"),
            format!("CREATE TABLE {twin} LIKE {name}"),
            format!("INSERT IGNORE INTO {twin} {}", self.table.rows(rng)),
        ]
    }
}

//! Judges a connector: replaying its topics must give what the server's SELECT gives.

mod column;
mod expected;
mod replay;
mod table;

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Context, Result, bail, ensure};

pub use self::replay::History;
use self::table::Table;
use crate::connector::Connector;
use crate::datum::{Datum, Multiset};
use crate::records::{Decoder, Record};
use crate::sql::{Session, literal};

/// What a connector has published for one database, at one moment.
pub struct Oracle<'a> {
    connector: &'a Connector,
    database: &'a str,
    session: Session,
    history: History,
    by_table: BTreeMap<String, Vec<Record>>,
}

impl<'a> Oracle<'a> {
    /// Reads every row topic. A record's `source` names its table, so a topic's name is not
    /// assumed. Of a table that has moved, only the newest topic counts.
    pub fn read(connector: &'a Connector, database: &'a str) -> Self {
        let mut decoder = Decoder::new(&connector.servers.registry);
        let topics = connector.topics();
        let mut by_table = BTreeMap::new();
        let (mut names, mut table_of) = (connector.topic_names(), BTreeMap::new());
        names.sort_by_key(|topic| first_name_and_version(topic).1);
        for topic in names {
            let mut records = Vec::new();
            topics.scan(&topic, |message| records.push(decoder.decode(message)));
            let mut sources =
                records.iter().filter_map(|record| record.change.as_ref()).map(|change| {
                    (
                        change.source["db"].text().to_owned(),
                        change.source["table"].text().to_owned(),
                    )
                });
            let (first_name, version) = first_name_and_version(&topic);
            let Some(first) = sources.next().or(table_of.get(first_name).cloned()) else {
                continue;
            };
            table_of.insert(first_name.to_owned(), first.clone());
            assert!(sources.all(|source| source == first), "{topic} mixes tables");
            if first.0 == database {
                let other = by_table.insert(first.1, records);
                assert!(
                    other.is_none() || version > 1,
                    "{topic} shares its table with another topic"
                );
            }
        }
        let mut session = connector.servers.mysql.session();
        session.run("SET time_zone = '+00:00', sql_mode = ''");
        let history = match connector.settings.get("snapshot.mode") {
            Some(mode) if mode == "no_data" => History::Whole,
            _ => History::SinceSnapshot,
        };
        Self { connector, database, session, history, by_table }
    }

    /// Overrides what the connector's `snapshot.mode` implies.
    pub fn with_history(self, history: History) -> Self {
        Self { history, ..self }
    }

    /// The tables that the database holds now.
    pub fn tables(&mut self) -> Vec<String> {
        self.session.column(&format!(
            "SELECT table_name FROM information_schema.tables
             WHERE table_schema = {} AND table_type = 'BASE TABLE'",
            literal(self.database)
        ))
    }

    /// The tables that have records.
    pub fn published_tables(&self) -> Vec<&str> {
        self.by_table.keys().map(String::as_str).collect()
    }

    /// Returns the number of values that were compared, or says how the two sides differ.
    pub fn compare(&mut self, name: &str) -> Result<usize> {
        let table =
            Table::describe(&mut self.session, self.database, name, &self.connector.settings);
        ensure!(!table.columns.is_empty(), "there is no table {name}");
        let records = self.by_table.get(name).map_or(&[][..], Vec::as_slice);
        let replayed = replay::replay(&table, records, self.history)
            .with_context(|| format!("replaying {name}"))?;
        let selected = table.select(&mut self.session);
        if replayed != selected {
            bail!("{name} differs from its topic\n{}", explain(&table, &selected, &replayed));
        }
        Ok(selected.values().sum::<usize>() * table.columns.len())
    }
}

fn first_name_and_version(topic: &str) -> (&str, u32) {
    let moved =
        topic.rsplit_once(".v").and_then(|(first, version)| Some((first, version.parse().ok()?)));
    moved.unwrap_or((topic, 1))
}

fn surplus<'a>(rows: &'a Multiset, over: &Multiset) -> Vec<&'a Vec<Datum>> {
    let is_surplus = |(row, count): &(&Vec<Datum>, &usize)| over.get(*row).unwrap_or(&0) < count;
    rows.iter().filter(is_surplus).map(|(row, _)| row).collect()
}

/// Shows a few missing rows, each against the extra row that is most like it.
fn explain(table: &Table, selected: &Multiset, replayed: &Multiset) -> String {
    let (missing, extra) = (surplus(selected, replayed), surplus(replayed, selected));
    let mut text =
        format!("{} rows only in the table, {} only in the topic\n", missing.len(), extra.len());
    for row in missing.iter().take(3) {
        let likeness =
            |other: &&&Vec<Datum>| row.iter().zip(**other).filter(|(a, b)| a == b).count();
        let Some(nearest) = extra.iter().max_by_key(likeness) else {
            writeln!(text, "missing: {:.400}", format!("{row:?}")).unwrap();
            continue;
        };
        writeln!(text, "in the row that starts with {:.80}:", format!("{:?}", row[0])).unwrap();
        for ((column, ours), theirs) in table.columns.iter().zip(*row).zip(*nearest) {
            if ours != theirs {
                let (ours, theirs) = near_first_difference(ours, theirs);
                writeln!(
                    text,
                    "  {} {:.60}\n    table: {ours}\n    topic: {theirs}",
                    column.name, column.full_type
                )
                .unwrap();
            }
        }
    }
    if let (true, Some(row)) = (missing.is_empty(), extra.first()) {
        writeln!(text, "extra: {:.400}", format!("{row:?}")).unwrap();
    }
    text
}

fn near_first_difference(a: &Datum, b: &Datum) -> (String, String) {
    let (a, b) = (format!("{a:?}"), format!("{b:?}"));
    let same = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
    let excerpt = |text: &str| text.chars().skip(same.saturating_sub(60)).take(160).collect();
    (excerpt(&a), excerpt(&b))
}

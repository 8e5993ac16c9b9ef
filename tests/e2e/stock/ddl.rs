//! Random DDL, followed by the library alone. The oracle is the server's own full table map, where it
//! writes one that can be read alone, and `information_schema`.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rowcast_casting::{
    Column, ColumnMeta, Definitions, Lineage, Statement, Table, TableDefinition,
};
use rowcast_decoder::{Body, Decoder, Flavor, OptionalMetadata, TableMap, split_file};
use rowcast_tests::servers::{Mysql, Version};
use rowcast_tests::sql::Session;

use crate::seed;

const NAMES: &[&str] = &["a", "b", "c", "A", "d", "`first`", "`é ``x`", "charset"];
const TYPES: &[&str] = &[
    "INT",
    "INT",
    "BIGINT UNSIGNED",
    "BOOL",
    "SERIAL",
    "DECIMAL(9,2)",
    "FLOAT(7,2)",
    "DOUBLE PRECISION",
    "TIMESTAMP(3)",
    "VARCHAR(4)",
    "VARCHAR(9)",
    "NATIONAL CHAR(4)",
    "TINYBLOB",
    "LONG VARCHAR",
    "JSON",
    "BIT(3)",
    "INT AS (1)",
    "INT AS (2) STORED",
];
const MARIADB_TYPES: &[&str] =
    &["UUID", "INET4", "INET6", "BINARY(16)", "TEXT", "VARCHAR(9) COMPRESSED", "INT INVISIBLE"];
const LABELS: &[&str] =
    &["'x'", "'y'", "'z '", "''", "'é'", "'why?'", "'😀'", "'it''s'", r"'a\\b'", "\"q\"", "x'41'"];
const CHARSETS: &[&str] = &["utf8mb4", "utf8mb3", "latin1", "binary", "gbk", "utf16"];

fn pick(choices: &[&str], rng: &mut StdRng) -> String {
    (*choices.choose(rng).unwrap()).into()
}

fn perhaps(chance: f64, text: String, rng: &mut StdRng) -> String {
    if rng.random_bool(chance) { text } else { String::new() }
}

fn column_type(version: Version, rng: &mut StdRng) -> String {
    let kind = if rng.random_bool(0.3) {
        let count = rng.random_range(1..4);
        let labels = Vec::from_iter(LABELS.choose_multiple(rng, count).copied()).join(",");
        let charset = format!(" CHARACTER SET {}", pick(CHARSETS, rng));
        let charset = pick(&["", "", &charset, " COLLATE latin1_bin", " ASCII", " BINARY"], rng);
        format!("{}({labels}){charset}", pick(&["ENUM", "SET"], rng))
    } else if version.is_mariadb && rng.random_bool(0.25) {
        pick(MARIADB_TYPES, rng)
    } else {
        pick(TYPES, rng)
    };
    let key = pick(
        &["", "", "", "", "", " UNIQUE", " UNIQUE KEY", " PRIMARY KEY", " COMMENT 'key, not null'"],
        rng,
    );
    format!("{kind}{}{key}", pick(&["", " NOT NULL", " NOT NULL", " NULL"], rng))
}

/// `columns` and `indexes` are those that the table has, so that the server takes most clauses.
fn clause(version: Version, columns: &[&str], indexes: &[&str], rng: &mut StdRng) -> String {
    let (old, other, new, index) =
        (pick(columns, rng), pick(columns, rng), pick(NAMES, rng), pick(indexes, rng));
    let place = pick(&["", "", "FIRST", &format!("AFTER {other}"), &format!("AFTER {new}")], rng);
    let parts = pick(
        &[&old, &old, &format!("{old}, {other}"), &format!("{old}(4)"), &format!("{old} DESC")],
        rng,
    );
    let (kind, charset) = (column_type(version, rng), pick(CHARSETS, rng));
    match rng.random_range(0..if version.is_mariadb { 24 } else { 19 }) {
        0..=2 => format!("ADD {new} {kind} {place}"),
        3 => format!("ADD COLUMN ({new} {kind}, UNIQUE ({new}))"),
        4 => format!("DROP {old}"),
        5 | 6 => format!("MODIFY {old} {kind} {place}"),
        7 => format!("CHANGE COLUMN {old} {new} {kind} {place}"),
        8 => format!("RENAME COLUMN {old} TO {new}"),
        9 => format!("RENAME COLUMN {old} TO {other}, RENAME COLUMN {other} TO {old}"),
        10 => format!("DROP COLUMN {old}, ADD {old} {kind}"),
        11 => format!(
            "ADD {} ({parts})",
            pick(&["UNIQUE", "UNIQUE KEY u", "CONSTRAINT v UNIQUE", "INDEX"], rng)
        ),
        12 => format!("ADD PRIMARY KEY USING BTREE ({parts})"),
        13 => "DROP PRIMARY KEY".into(),
        14 => format!("DROP {} {index}", pick(&["INDEX", "CONSTRAINT"], rng)),
        15 => format!("RENAME INDEX {index} TO {new}"),
        16 => format!("CONVERT TO CHARACTER SET {charset}"),
        17 => format!("ENGINE = InnoDB DEFAULT CHARSET = {charset}"),
        18 => format!("ALTER {old} DROP DEFAULT"),
        19 => format!("ADD COLUMN IF NOT EXISTS {new} {kind} {place}"),
        20 => format!("DROP COLUMN IF EXISTS {new}"),
        21 => format!("CHANGE COLUMN IF EXISTS {new} {} {kind}", pick(NAMES, rng)),
        22 => {
            format!("ADD UNIQUE KEY IF NOT EXISTS u ({parts}){}", pick(&["", " USING HASH"], rng))
        }
        _ => format!("DROP INDEX IF EXISTS {index}"),
    }
}

fn statements(version: Version, session: &mut Session, rng: &mut StdRng) -> Vec<String> {
    let mut names = |column: &str, table: &str| {
        let sql = format!(
            "SELECT {column} FROM information_schema.{table} WHERE table_schema = 'd' AND table_name = 't'"
        );
        Vec::from_iter(session.column(&sql).iter().map(|name| rowcast_tests::sql::identifier(name)))
    };
    let (columns, mut indexes) =
        (names("column_name", "columns"), names("index_name", "statistics"));
    indexes.push("u".into());
    let [columns, indexes] =
        [&columns, &indexes].map(|all| Vec::from_iter(all.iter().map(String::as_str)));
    match rng.random_range(0..30) {
        _ if columns.is_empty() => {
            let columns =
                NAMES[..3].iter().map(|name| format!("{name} {}", column_type(version, rng)));
            let columns = Vec::from_iter(columns).join(", ");
            let options = perhaps(0.4, format!("CHARSET {}", pick(CHARSETS, rng)), rng);
            vec![format!("CREATE TABLE t ({columns}) {options}")]
        }
        0 | 1 => vec!["DROP TABLE t".into()],
        2 => vec![
            "CREATE TABLE n LIKE t".into(),
            "RENAME TABLE t TO o, n TO t".into(),
            "DROP TABLE o".into(),
        ],
        3 => vec![
            "CREATE TABLE n SELECT * FROM t".into(),
            "DROP TABLE t".into(),
            "ALTER TABLE n RENAME t".into(),
        ],
        4 => vec![format!("ALTER DATABASE CHARACTER SET {}", pick(CHARSETS, rng))],
        5 => vec![format!("CREATE UNIQUE INDEX w ON t ({})", pick(&columns, rng))],
        6 => vec![format!("DROP INDEX {} ON t", pick(&indexes, rng))],
        _ => {
            let clauses =
                (0..rng.random_range(1..4)).map(|_| clause(version, &columns, &indexes, rng));
            vec![format!("ALTER TABLE t {}", Vec::from_iter(clauses).join(", "))]
        }
    }
}

/// What the catalogue said of the table when a row was written.
struct Listing {
    create_table: String,
    /// A line for each column, as [`summary`] writes it.
    columns: Vec<String>,
}

impl Listing {
    fn read(session: &mut Session) -> Self {
        let columns = session.column(
            "SELECT CONCAT_WS(' ', column_name,
               IF(data_type LIKE '%int' AND column_type LIKE '%unsigned%', 'unsigned', NULL),
               IF(data_type IN ('uuid', 'inet4', 'inet6'), data_type, NULL),
               IF(data_type RLIKE 'char|text$', IF(character_set_name = 'utf8', 'utf8mb3', character_set_name), NULL))
             FROM information_schema.columns WHERE table_schema = 'd' AND table_name = 't' ORDER BY ordinal_position",
        );
        Self { create_table: session.rows("SHOW CREATE TABLE t").remove(0).remove(1), columns }
    }
}

/// What a map with no optional metadata lacks of a column, but for its labels.
fn summary(column: &Column, is_mariadb: bool) -> String {
    use ColumnMeta::*;
    let detail = match column.meta {
        Integer { .. } if column.unsigned => "unsigned",
        Uuid => "uuid",
        Inet4 => "inet4",
        Inet6 => "inet6",
        Json { .. } if is_mariadb => "utf8mb4",
        Char { .. } | VarChar { .. } | Blob { .. } if !column.charset.is_binary() => {
            column.charset.name()
        }
        _ => return column.name.clone(),
    };
    format!("{} {detail}", column.name)
}

/// The table at one of its maps.
struct Logged<'a> {
    /// As the server logs it when it is installed.
    stock: Table,
    full: Option<Table>,
    listing: &'a Listing,
    version: Version,
}

impl<'a> Logged<'a> {
    fn new(mut map: TableMap<'_>, listing: &'a Listing, version: Version) -> Self {
        let full = Table::from_map(&map).ok();
        assert!(full.is_some() || !version.is_modern());
        if version.is_mariadb {
            map.optional = OptionalMetadata::default();
        }
        Self { stock: Table::from_minimal_map(&map).unwrap(), full, listing, version }
    }
}

/// Whether the definition describes the table. It must do so exactly as the server does, but for
/// the labels that it does not claim to know.
#[track_caller]
fn describes(definition: Option<&TableDefinition>, logged: &Logged<'_>, story: &str) -> bool {
    let Some(definition) = definition else { return false };
    let Some(mut described) = definition.describe_columns(&logged.stock, |_, _| true) else {
        return false;
    };
    let summaries = described.table.columns.iter().map(|it| summary(it, logged.version.is_mariadb));
    assert_eq!(Vec::from_iter(summaries), logged.listing.columns, "{story}");
    let Some(mut full) = logged.full.clone() else { return true };
    full.columns.iter_mut().for_each(|column| definition.mark_if_json(column));
    if logged.version.is_mariadb && full.key.is_empty() {
        // It takes no key that stands behind an index which allows nulls.
        let listed = TableDefinition::parse_as(&logged.listing.create_table, Flavor::MariaDb);
        full.key = listed.unwrap().describe_columns(&logged.stock, |_, _| false).unwrap().table.key;
    }
    for index in described.unproved {
        let label = &full.columns[index.column].labels[index.label];
        described.table.columns[index.column].labels[index.label].clone_from(label);
    }
    assert!(
        described.table == full,
        "{story}\n{:?}\nbut the server has\n{full:?}",
        described.table
    );
    true
}

/// `CONVERT TO` can leave a label that is no text in its charset. The catalogue cuts such a label short.
fn has_ill_formed_label(table: &Table) -> bool {
    let mut texts = table.columns.iter().filter(|column| !column.charset.is_binary());
    texts.any(|it| it.labels.iter().any(|label| it.charset.decode(label, &mut Vec::new()).is_err()))
}

pub fn play(version: Version, tries: usize) {
    let mysql = Mysql::prepared(version, &[Mysql::READABLE_BINLOG]).unwrap();
    let mut rng = seed::rng();
    let mut session = mysql.session();
    session.run("CREATE DATABASE d; USE d; SET NAMES utf8mb4; SET sql_mode = ''");
    let mut listings = Vec::new();
    for _ in 0..tries {
        let is_taken = statements(version, &mut session, &mut rng)
            .iter()
            .all(|sql| session.try_run(sql).is_ok());
        if is_taken && session.try_run("INSERT INTO t () VALUES ()").is_ok() {
            listings.push(Listing::read(&mut session));
            session.run("TRUNCATE t");
        }
    }

    let (binlog, mut decoder, mut definitions) =
        (mysql.first_binlog().unwrap(), Decoder::new(), Definitions::new(false));
    let (mut listings, mut story, mut changes) = (listings.iter(), String::new(), Vec::new());
    let (mut last, mut maps, mut derived, mut undone) = (None, 0, 0, 0);
    for bytes in split_file(&binlog).unwrap() {
        match decoder.decode(bytes.unwrap()).unwrap().body {
            Body::Query(query) => {
                let Some(statement) =
                    Statement::of(&query).unwrap().filter(|it| !it.changes.is_empty())
                else {
                    continue;
                };
                story += &format!("{};\n", String::from_utf8_lossy(query.text));
                definitions.apply(&statement);
                changes.extend(statement.changes);
            }
            Body::TableMap(map) if map.names().unwrap() == ("d", "t") => {
                let map = map.table_map().unwrap();
                let flavor = map.flavor;
                let tables = Logged::new(map, listings.next().unwrap(), version);
                let (name, text) = (tables.stock.name.clone(), &tables.listing.create_table);
                let known = definitions.get(&name);
                let derived_table =
                    known.and_then(|it| it.describe_columns(&tables.stock, |_, _| false));
                if tables
                    .full
                    .as_ref()
                    .or(derived_table.as_ref().map(|it| &it.table))
                    .is_some_and(has_ill_formed_label)
                {
                    definitions.insert(&name, None);
                    last = None;
                    continue;
                }
                let listed = TableDefinition::parse_as(text, flavor).unwrap();
                assert!(describes(Some(&listed), &tables, text), "{text}");
                let (known, mut lineage) = (definitions.get(&name), Lineage::new(name.clone()));
                if describes(known, &tables, &story) {
                    assert!(
                        known.unwrap().agrees_with(&listed, flavor),
                        "{story}\n{}\n{text}",
                        known.unwrap()
                    );
                    assert_eq!(known.unwrap().to_string().parse().as_ref(), Ok(known.unwrap()));
                    derived += 1;
                } else {
                    println!("not derived:\n{story}");
                    definitions.insert(&name, Some(listed.clone()));
                    story = format!("{text};\n");
                }
                changes.iter().for_each(|change| _ = lineage.follow(change));
                if let Some(earlier) = last.replace(tables).filter(|_| lineage.name == Some(name)) {
                    undone += usize::from(describes(
                        lineage.backward(&listed).as_ref(),
                        &earlier,
                        &story,
                    ));
                }
                changes.clear();
                maps += 1;
            }
            _ => {}
        }
        if let Some(start) = story.rfind("\nDROP TABLE `t`").filter(|_| story.len() > 4000) {
            story.drain(..start);
        }
    }
    println!("of {maps} definitions, {derived} were derived and {undone} undone");
    // On the other servers, more statements leave a key or a charset uncertain.
    let least_percent = if version.is_modern() { 90 } else { 70 };
    assert!(maps > tries / 8 && derived * 100 > maps * least_percent && undone > 0);
}

#[test]
fn the_definition_follows_the_server_through_any_ddl() {
    play(Version::chosen().unwrap(), 500);
}

#[test]
#[ignore = "takes minutes"]
fn the_definition_follows_the_server_through_thousands_of_statements() {
    play(Version::chosen().unwrap(), 10_000);
}

//! Every charset that the server has, code by code, against the server's own CONVERT.

use std::ops::RangeInclusive;

use crate::scenario::Scenario;

const UNICODE: &[&str] = &["utf8", "utf8mb3", "utf8mb4", "ucs2", "utf16", "utf16le", "utf32"];

/// Each charset, with the most bytes that one character takes.
fn charsets(s: &mut Scenario) -> Vec<Vec<String>> {
    let charsets = s.session.rows(
        "SELECT character_set_name, maxlen FROM information_schema.character_sets
         WHERE character_set_name <> 'binary' ORDER BY 1",
    );
    assert!(charsets.len() >= 39);
    charsets
}

fn sequences(shape: &[RangeInclusive<u8>]) -> Vec<Vec<u8>> {
    shape.iter().fold(vec![Vec::new()], |heads, range| {
        heads
            .iter()
            .flat_map(|head| range.clone().map(move |byte| [head, &[byte][..]].concat()))
            .collect()
    })
}

/// Fills the temporary tables `codes`, with all that could be a character of a legacy charset,
/// and `points`, with UTF-32. Beyond the basic plane they hold one code in `stride`.
fn load_candidates(s: &mut Scenario, stride: usize) {
    let four_bytes = |first| sequences(&[first, 0x30..=0x39, 0x81..=0xfe, 0x30..=0x39]);
    let codes = [
        sequences(&[0..=0xff]),
        sequences(&[0x80..=0xff, 0x20..=0xff]),
        sequences(&[0x8f..=0x8f, 0xa1..=0xfe, 0xa1..=0xfe]),
        four_bytes(0x81..=0x84),
        four_bytes(0x85..=0xfe).into_iter().step_by(stride).collect(),
    ];
    let points = ('\0'..='\u{ffff}').chain(('\u{10000}'..=char::MAX).rev().step_by(stride));
    let points = points.map(|point| u32::from(point).to_be_bytes().to_vec()).collect();
    for (table, candidates) in [("codes", codes.concat()), ("points", points)] {
        s.sql(&format!(
            "CREATE TEMPORARY TABLE {table} (n INT AUTO_INCREMENT PRIMARY KEY, b VARBINARY(4))"
        ));
        for batch in candidates.chunks(10_000) {
            let rows: Vec<_> =
                batch.iter().map(|code| format!("(0x{})", hex::encode(code))).collect();
            s.sql(&format!("INSERT INTO {table} (b) VALUES {}", rows.join(",")));
        }
    }
}

/// A query for each character `c` of a charset, and whether the server maps it to Unicode.
/// A character with no mapping becomes `?`, or nothing if the charset is ascii on MySQL 9.
fn characters(charset: &str, max_bytes: &str) -> String {
    let (c, from, question_mark) = if UNICODE.contains(&charset) {
        (format!("CONVERT(CONVERT(b USING utf32) USING {charset})"), "points".into(), "0x0000003F")
    } else {
        (
            format!("CONVERT(b USING {charset})"),
            format!("codes WHERE LENGTH(b) <= {max_bytes}"),
            "0x3F",
        )
    };
    format!(
        "SELECT n, c, b = {question_mark} OR HEX(CONVERT(c USING utf8mb4)) NOT IN ('3F', '') AS mapped
         FROM (SELECT n, b, {c} AS c FROM {from}) AS candidates WHERE CHAR_LENGTH(c) = 1"
    )
}

fn every_mapped_character_arrives(stride: usize) {
    let mut s = Scenario::on_own_server(&["--sql-mode="]).started("");
    load_candidates(&mut s, stride);
    for charset in charsets(&mut s) {
        let (name, characters) = (&charset[0], characters(&charset[0], &charset[1]));
        s.sql(&format!(
            "CREATE TABLE `{name}` (id INT PRIMARY KEY, v TEXT CHARSET {name});
             INSERT INTO `{name}` SELECT n DIV 128, GROUP_CONCAT(c ORDER BY n SEPARATOR '')
             FROM ({characters}) AS characters WHERE mapped GROUP BY 1"
        ));
        let count: usize =
            s.session.value(&format!("SELECT SUM(CHAR_LENGTH(v)) FROM `{name}`")).parse().unwrap();
        assert!(
            count >= if charset[1] == "1" { 127 } else { 7_000 },
            "{name} has only {count} characters"
        );
    }
    s.assert_exact();
}

#[test]
fn every_character_of_the_basic_plane_and_a_sample_beyond() {
    every_mapped_character_arrives(101);
}

#[test]
#[ignore = "converts five million characters"]
fn every_character_of_every_plane() {
    every_mapped_character_arrives(1);
}

#[test]
#[ignore = "halts and restarts once for each code"]
fn a_code_that_the_server_cannot_map_halts() {
    let mut s = Scenario::on_own_server(&["--sql-mode="]).started("");
    load_candidates(&mut s, 101);
    let mut tables = Vec::new();
    for charset in charsets(&mut s).iter().filter(|charset| !UNICODE.contains(&&charset[0][..])) {
        let (name, characters) = (&charset[0], characters(&charset[0], &charset[1]));
        // MariaDB and MySQL 5.7 turn an ill-formed code into a question mark, where MySQL 8 gives null.
        let unmapped = s.session.column(&format!(
            "SELECT HEX(c) FROM ({characters}) AS t WHERE NOT mapped AND HEX(c) <> '3F' ORDER BY n"
        ));
        s.sql(&format!("CREATE TABLE `{name}` (v TEXT CHARSET {name})"));
        for code in unmapped.iter().step_by(unmapped.len() / 2 + 1) {
            // As a literal, a high byte of ascii would not be stored.
            s.sql(&format!("INSERT INTO `{name}` SELECT b FROM codes WHERE b = 0x{code}"));
            // CONVERT lets through some codes that a column refuses.
            if s.session.column(&format!("SELECT HEX(v) FROM `{name}`")).contains(code) {
                tables.push(s.qualified(name));
            }
        }
    }
    assert!(tables.len() > 20 && tables.contains(&s.qualified("ascii")), "{tables:?}");
    for table in tables {
        s.connector.run().halts("unmappable_text", &[&table]);
        s.connector.cli("offsets skip", &["--yes"]).succeeds();
    }
    s.connector.catch_up();
}

#[test]
fn labels_and_padding_follow_their_charset() {
    let mut s = Scenario::new().started("SET sql_mode = ''");
    let (mut columns, mut values) = (Vec::new(), Vec::new());
    for charset in charsets(&mut s) {
        let name = &charset[0];
        let fits = format!(
            "SELECT REPLACE(CONVERT(CONVERT('aéЖ山αאก' USING {name}) USING utf8mb4), '?', '')"
        );
        let label = s.session.value(&fits);
        // MySQL 5.7 garbles the labels of two columns with wide characters if their lists are the same.
        columns.push(format!(
            "e_{name} ENUM('{name}', '{label}') CHARSET {name}, s_{name} SET('{name}', 'y', '{label}') CHARSET {name},
             c_{name} CHAR(12) CHARSET {name}"
        ));
        values.push(format!("2, 5, ' {label}  '"));
    }
    s.sql(&format!(
        "CREATE TABLE t ({}); INSERT INTO t VALUES ({})",
        columns.join(","),
        values.join(",")
    ));
    s.assert_exact();
}

#[test]
fn every_collation_leads_to_its_charset() {
    let mut s = Scenario::new().started("SET sql_mode = ''");
    let name = s.version().collation_name();
    let collations = s.session.column(&format!(
        "SELECT {name} FROM information_schema.collation_character_set_applicability"
    ));
    for (table, collations) in collations.chunks(100).enumerate() {
        let columns: Vec<_> = collations
            .iter()
            .map(|name| format!("`{name}` VARCHAR(12) COLLATE `{name}`"))
            .collect();
        let values = vec!["'aéЖ山αאก€ł'"; columns.len()];
        s.sql(&format!(
            "CREATE TABLE t{table} ({}); INSERT INTO t{table} VALUES ({})",
            columns.join(","),
            values.join(",")
        ));
    }
    s.assert_exact();
}

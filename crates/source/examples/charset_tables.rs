//! Asks a MySQL server how it converts each charset to Unicode, and writes the answers to the file
//! that `rowcast-casting` includes. `make charsets MYSQL_URL=mysql://USER@HOST:PORT` runs it.
//!
//! The file has one entry for each charset. Integers are little-endian.
//!
//! | Field | Form |
//! |---|---|
//! | name | a u8 length, then ASCII |
//! | most bytes in a character | u8 |
//! | collation ids | a u16 length in bytes, then a u16 each |
//! | runs | a u32 length, then a zstd frame; empty for the forms of Unicode |
//!
//! A run is consecutive codes with consecutive characters, as three u32: the distance from the end
//! of the run before, the length, and the first character.

use std::error::Error;
use std::ops::RangeInclusive;

use mysql_async::Conn;
use mysql_async::prelude::Queryable;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const UNICODE: [&str; 7] = ["binary", "ucs2", "utf16", "utf16le", "utf32", "utf8mb3", "utf8mb4"];
const ANY: RangeInclusive<u8> = 0..=0xff;
const HIGH: RangeInclusive<u8> = 0x80..=0xff;
const DIGIT: RangeInclusive<u8> = b'0'..=b'9';

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (url, path) = arguments.next().zip(arguments.next()).ok_or("usage: MYSQL_URL FILE")?;
    let file = tokio::runtime::Runtime::new()?.block_on(all_entries(&url))?;
    Ok(std::fs::write(path, file)?)
}

async fn all_entries(url: &str) -> Result<Vec<u8>> {
    let mut server = Conn::from_url(url).await?;
    server.query_drop("SET sql_mode = '', max_error_count = 0").await?;
    let charsets: Vec<(String, u8)> = server
        .query(
            "SELECT character_set_name, maxlen FROM information_schema.character_sets ORDER BY 1",
        )
        .await?;
    let mut file = Vec::new();
    for (name, max_bytes) in charsets {
        let sql =
            "SELECT id FROM information_schema.collations WHERE character_set_name = ? ORDER BY 1";
        let collations: Vec<u16> = server.exec(sql, (&name,)).await?;
        let mut pairs = Vec::new();
        if !UNICODE.contains(&name.as_str()) {
            let forms =
                [&[ANY][..], &[HIGH, ANY], &[0x8f..=0x8f, HIGH, HIGH], &[HIGH, DIGIT, HIGH, DIGIT]];
            for form in forms.into_iter().take(max_bytes.into()) {
                pairs.extend(mapped_codes(&mut server, &name, form).await?);
            }
        }
        let table =
            if pairs.is_empty() { Vec::new() } else { zstd::encode_all(&runs(&pairs)[..], 19)? };
        file.push(u8::try_from(name.len())?);
        file.extend(name.bytes().chain([max_bytes]));
        file.extend(u16::try_from(collations.len() * 2)?.to_le_bytes());
        file.extend(collations.iter().flat_map(|id| id.to_le_bytes()));
        file.extend(u32::try_from(table.len())?.to_le_bytes());
        file.extend(table);
        println!("{name}: {} codes", pairs.len());
    }
    server.disconnect().await?;
    Ok(file)
}

/// The codes of this form that the server takes as one whole character and converts. It gives `?`
/// for a code that has no character.
async fn mapped_codes(
    server: &mut Conn,
    charset: &str,
    form: &[RangeInclusive<u8>],
) -> Result<Vec<(u32, u32)>> {
    let column = |(nth, bytes): (usize, &RangeInclusive<u8>)| {
        let list = comma_list(bytes.clone());
        format!("JSON_TABLE('[{list}]', '$[*]' COLUMNS (b INT PATH '$')) AS t{nth}")
    };
    let tables: Vec<_> = form.iter().enumerate().map(column).collect();
    let bytes: Vec<_> = (0..form.len()).map(|nth| format!("t{nth}.b")).collect();
    let sql = format!(
        "SELECT HEX(code), HEX(CONVERT(CONVERT(code USING {charset}) USING utf32))
         FROM (SELECT CHAR({}) AS code FROM {}) AS codes
         WHERE HEX(CONVERT(code USING {charset})) = HEX(code) AND CHAR_LENGTH(CONVERT(code USING {charset})) = 1",
        bytes.join(", "),
        tables.join(", ")
    );
    let mut pairs = Vec::new();
    let converted: Vec<(String, String)> = server.query(sql).await?;
    for (code, character) in converted.into_iter().filter(|(_, utf32)| utf32.len() == 8) {
        let pair = (u32::from_str_radix(&code, 16)?, u32::from_str_radix(&character, 16)?);
        if char::from_u32(pair.1).is_some_and(|character| character != '?' || code == "3F") {
            pairs.push(pair);
        }
    }
    pairs.sort_unstable();
    Ok(pairs)
}

fn comma_list(bytes: RangeInclusive<u8>) -> String {
    bytes.map(|byte| byte.to_string()).collect::<Vec<_>>().join(",")
}

fn runs(pairs: &[(u32, u32)]) -> Vec<u8> {
    let mut numbers = Vec::new();
    let mut next_code = 0;
    for run in pairs.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == *b) {
        let (Some(&(code, character)), length) = (run.first(), run.len() as u32) else { continue };
        numbers
            .extend([code - next_code, length, character].into_iter().flat_map(u32::to_le_bytes));
        next_code = code + length;
    }
    numbers
}

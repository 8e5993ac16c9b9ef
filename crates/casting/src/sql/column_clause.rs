//! Reads what `CREATE TABLE` or `ALTER TABLE` says of one column.

use rowcast_decoder::Flavor;

use super::definition::Definition;
use super::identifiers::is_alike;
use super::lexer::{Cursor, Token};
use super::mode::Mode;
use super::shape::Shape;
use crate::Charset;

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnClause {
    pub name: String,
    /// The type. That of an ENUM or a SET has no labels.
    pub shape: Shape,
    pub is_nullable: bool,
    pub generation: Option<Generation>,
    pub is_point: bool,
    pub is_tiny_blob: bool,
    /// Whether it is MariaDB's JSON, or has the check that the server gives a JSON column.
    pub is_json_text: bool,
    /// `None` if a string, an ENUM or a SET takes the table's default, and for every other type.
    pub charset: Option<Charset>,
    pub labels: Vec<Label>,
    pub place: Option<Place>,
}

/// `FIRST`, or `AFTER` a column.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    First,
    After(String),
}

/// A label of an ENUM or a SET, as SQL gives it.
#[derive(Clone, Debug, PartialEq)]
pub enum Label {
    Text(String),
    /// Text that the server has printed, in which `?` may stand for any character.
    Printed(String),
    /// The stored bytes.
    Bytes(Vec<u8>),
    Unknown,
}

/// How a generated column gets its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    Virtual,
    Stored,
}

impl ColumnClause {
    /// `sql` is what follows the column's name.
    pub(super) fn read(name: String, sql: Cursor<'_>, mode: Mode) -> Option<Self> {
        let (sql, place) = match sql.0 {
            [rest @ .., after, column] if after.is("AFTER") => {
                (Cursor(rest), Some(Place::After(Cursor(std::slice::from_ref(column)).name()?)))
            }
            [rest @ .., first] if first.is("FIRST") => (Cursor(rest), Some(Place::First)),
            _ => (sql, None),
        };
        let (definition, mut attributes) = (Definition::read(sql, mode), sql.before("REFERENCES"));
        // AUTO_INCREMENT implies NOT NULL, but the server prints NOT NULL wherever it holds.
        let is_implied = attributes.has("AUTO_INCREMENT") && !mode.literals.are_printed;
        // The last word on NULL counts.
        let forbidding = ["SERIAL", "AUTO_INCREMENT", "NOT NULL"].into_iter();
        let last_words = forbidding.fold(attributes, |rest, it| rest.find_last(it).unwrap_or(rest));
        // MySQL keeps a column's check as the table's, so it never prints one with the column.
        let is_json_text = (mode.flavor == Flavor::MariaDb || mode.literals.are_printed)
            && attributes.find("CHECK").is_some_and(|check| is_json_check(check, &name));
        let mut column = Self {
            name,
            is_point: { attributes }.eat("POINT"),
            is_tiny_blob: { attributes }.eat_any(&["TINYTEXT", "TINYBLOB"]),
            is_json_text,
            shape: definition.shape().clone(),
            is_nullable: definition.is_nullable() && !is_implied
                || last_words.before("DEFAULT").has("NULL"),
            generation: attributes.has("AS").then(|| {
                let is_stored = attributes.has("STORED") || attributes.has("PERSISTENT");
                if is_stored { Generation::Stored } else { Generation::Virtual }
            }),
            charset: None,
            labels: Vec::new(),
            place,
        };
        let is_national = { attributes }.eat_any(&["NATIONAL", "NCHAR", "NVARCHAR"]);
        match (attributes.next()?, &column.shape) {
            (kind, _) if kind.is("ENUM") => column.shape = Shape::Enum(Vec::new()),
            (kind, _) if kind.is("SET") => column.shape = Shape::Set(Vec::new()),
            // The server puts a check of the user's in the place of its own.
            (_, Shape::Json) if mode.flavor == Flavor::MariaDb => {
                column.is_json_text |= !attributes.has("CHECK");
                let (shape, charset) = (Shape::Text(u32::MAX.into()), Charset::named("utf8mb4"));
                return Some(Self { shape, charset, ..column });
            }
            (_, Shape::Binary(_) | Shape::Bytes(_)) => {
                return Some(Self { charset: Some(Charset::binary()), ..column });
            }
            (_, Shape::Char(_) | Shape::Text(_)) => {}
            _ => return Some(column),
        }
        while attributes.eat_any(&["CHARACTER VARYING", "VARYING", "VARCHAR"]) {}
        let arguments = attributes.group().filter(|_| !column.shape.is_string());
        let labels = arguments.into_iter().flat_map(Cursor::items);
        column.labels = labels.map(|label| Label::read(label, mode)).collect();
        attributes.eat("BINARY");
        let aliases = [("ASCII", "latin1"), ("UNICODE", "ucs2"), ("BYTE", "binary")];
        column.charset = match aliases.into_iter().find(|(alias, _)| attributes.eat(alias)) {
            _ if is_national => Charset::named("utf8mb3"),
            Some((_, name)) => Charset::named(name),
            None => charset_option(attributes).map(|it| it.unwrap_or_else(Charset::unknown)),
        };
        Some(column)
    }
}

/// `sql` is what follows `CHECK`.
fn is_json_check(mut sql: Cursor<'_>, column: &str) -> bool {
    let mut argument = || {
        let mut condition = sql.group()?;
        let mut argument = condition.eat("json_valid").then(|| condition.group())??;
        argument.name().filter(|_| argument.0.is_empty() && condition.0.is_empty())
    };
    argument().is_some_and(|name| is_alike(&name, column))
}

impl Label {
    fn read(sql: Cursor<'_>, mode: Mode) -> Self {
        let is_exact = |text: &str| {
            let is_kept = |it: char| it <= mode.literals.highest_exact && it != '\u{fffd}';
            // The server prints with backslash escapes, whatever the session's mode is.
            let is_misread = mode.literals.are_printed && mode.no_backslash_escapes;
            text.chars().all(is_kept) && !(is_misread && text.contains('\\'))
        };
        match (sql.0, mode.literals.are_printed) {
            ([Token::Text(text)], false) if is_exact(text) => Self::Text(text.clone()),
            ([Token::Text(text)], true) if is_exact(text) => Self::Printed(text.clone()),
            // What a person writes in hexadecimal may yet be padded or cut.
            ([x, Token::Text(digits)], true) if x.is("x") => {
                hex::decode(digits).map_or(Self::Unknown, Self::Bytes)
            }
            _ => Self::Unknown,
        }
    }

    /// The bytes that the server stores for the label in a column of this charset, if they are certain.
    pub fn bytes(&self, charset: Charset) -> Option<Vec<u8>> {
        match self {
            // Every byte of latin1 has a character that the server can print.
            Self::Printed(text) if text.contains('?') && charset.name() != "latin1" => None,
            Self::Text(text) | Self::Printed(text) if charset.is_binary() => charset.encode(text),
            Self::Text(text) => charset.encode(text.trim_end_matches(' ')),
            Self::Printed(text) => charset.encode(text),
            Self::Bytes(bytes) => Some(bytes.clone()),
            Self::Unknown => None,
        }
    }
}

/// The charset that options name, themselves or by a collation. The inner `None` is one that is not known.
pub(super) fn charset_option(options: Cursor<'_>) -> Option<Option<Charset>> {
    let phrases = ["CHARACTER SET", "CHAR SET", "CHARSET", "COLLATE"];
    let mut value = phrases.into_iter().find_map(|phrase| options.find_last(phrase))?;
    value.eat_symbol('=');
    let name = value.name().unwrap_or_default().to_ascii_lowercase();
    // MariaDB has collations that suit whichever charset of Unicode applies.
    name.split('_').next().filter(|it| *it != "uca1400").map(Charset::named)
}

//! Reads what `CREATE TABLE` or `ALTER TABLE` says of one column.

use super::definition::Definition;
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
    pub is_virtual: bool,
    /// `None` if an ENUM or a SET takes the table's default, and for every other type.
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
        let mut column = Self {
            name,
            shape: definition.shape().clone(),
            is_nullable: definition.is_nullable() && !is_implied
                || last_words.before("DEFAULT").has("NULL"),
            is_virtual: attributes.has("AS") && !attributes.has("STORED"),
            charset: None,
            labels: Vec::new(),
            place,
        };
        column.shape = match attributes.next()? {
            kind if kind.is("ENUM") => Shape::Enum(Vec::new()),
            kind if kind.is("SET") => Shape::Set(Vec::new()),
            _ => return Some(column),
        };
        let labels = attributes.group().into_iter().flat_map(Cursor::items);
        column.labels = labels.map(|label| Label::read(label, mode)).collect();
        attributes.eat("BINARY");
        let aliases = [("ASCII", "latin1"), ("UNICODE", "ucs2"), ("BYTE", "binary")];
        column.charset = match aliases.into_iter().find(|(alias, _)| attributes.eat(alias)) {
            Some((_, name)) => Charset::named(name),
            None => charset_option(attributes).map(|it| it.unwrap_or_else(Charset::unknown)),
        };
        Some(column)
    }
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
    Some(name.split('_').next().and_then(Charset::named))
}

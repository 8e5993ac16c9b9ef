//! The names in a DML statement through which it could run stored code.

use std::collections::BTreeSet;

use super::lexer::Token;

/// A statement with more distinct names than this is not examined.
const MAX_NAMES: usize = 512;

/// The names that one DML statement holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mentions {
    /// Every word and quoted name, in lower case. Any of them may be a view.
    pub names: BTreeSet<String>,
    /// The words before an opening parenthesis: keywords, and functions of the server or stored ones.
    pub calls: BTreeSet<String>,
}

impl Mentions {
    /// `None` if there are too many names, or a call of a quoted or qualified name, which is how a
    /// stored function can be written.
    pub(super) fn read<'a>(tokens: impl Iterator<Item = Token<'a>>) -> Option<Self> {
        let mut found = Self::default();
        let (mut before_last, mut last) = (Token::Symbol(' '), Token::Symbol(' '));
        // In `INSERT INTO t (a, b)` the first parenthesis is no call.
        let mut is_in_target = false;
        for (index, token) in tokens.enumerate() {
            match (&token, &last) {
                (Token::Symbol('('), _) if std::mem::take(&mut is_in_target) => {}
                // A type, as in `CAST(x AS DATETIME(6))`.
                (Token::Symbol('('), Token::Word(_)) if before_last.is("AS") => {}
                (Token::Symbol('('), Token::Name(_)) => return None,
                (Token::Symbol('('), Token::Word(_)) if before_last == Token::Symbol('.') => {
                    return None;
                }
                (Token::Symbol('('), Token::Word(word)) => {
                    found.calls.insert(word.to_lowercase());
                }
                (Token::Word(word), _) if word.bytes().all(|byte| byte.is_ascii_digit()) => {}
                (Token::Word(word), _) => drop(found.names.insert(word.to_lowercase())),
                (Token::Name(name), _) => drop(found.names.insert(name.to_lowercase())),
                _ => {}
            }
            if found.names.len() > MAX_NAMES {
                return None;
            }
            is_in_target = match index {
                0 => token.is("INSERT") || token.is("REPLACE"),
                _ => {
                    is_in_target
                        && !["SET", "SELECT", "WITH", "TABLE"].iter().any(|word| token.is(word))
                }
            };
            before_last = std::mem::replace(&mut last, token);
        }
        Some(found)
    }
}

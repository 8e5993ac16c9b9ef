//! SQL text to tokens, and a cursor over them. Neither can fail: what is left open runs to the end.

use std::ops::Range;

use rowcast_decoder::Flavor;

use super::Mode;
use crate::TableName;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A keyword, a bare name or a number.
    Word(&'a str),
    /// A name in quotes.
    Name(String),
    Text(String),
    Symbol(char),
}

impl Token<'_> {
    pub fn is(&self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword))
    }
}

pub(super) fn tokens(text: &str, mode: Mode) -> impl Iterator<Item = Token<'_>> {
    spanned(text, mode).map(|(token, _)| token)
}

/// Each token with its place in `text`.
pub(super) fn spanned(text: &str, mode: Mode) -> impl Iterator<Item = (Token<'_>, Range<usize>)> {
    let mut rest = text;
    let in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii();
    let is_blank = |c: char| c == ' ' || c.is_ascii_control();
    let mut in_version_comment = false;
    let mut after_dot = false;
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start_matches(|c: char| c <= ' ');
            let is_line_comment = rest.starts_with('#')
                || rest
                    .strip_prefix("--")
                    .is_some_and(|tail| tail.chars().next().is_none_or(is_blank));
            if is_line_comment {
                rest = rest.split_once('\n')?.1;
            } else if let Some(code) = rest
                .strip_prefix("/*!")
                .or(rest.strip_prefix("/*M!").filter(|_| mode.flavor == Flavor::MariaDb))
            {
                // The server blanks the `!` of a version comment that it did not run.
                let digits = code.bytes().take(6).take_while(u8::is_ascii_digit).count();
                rest = code.get(if digits < 5 { 0 } else { digits }..)?;
                in_version_comment = true;
            } else if let Some(comment) = rest.strip_prefix("/*") {
                rest = comment.split_once("*/")?.1;
            } else if let Some(tail) = rest.strip_prefix("*/").filter(|_| in_version_comment) {
                (rest, in_version_comment) = (tail, false);
            } else {
                break;
            }
        }
        let (start, mut characters) = (text.len() - rest.len(), rest.chars());
        let token = match characters.next()? {
            '`' => Token::Name(quoted(&mut characters, '`', false)),
            '"' if mode.ansi_quotes => Token::Name(quoted(&mut characters, '"', false)),
            quote @ ('"' | '\'') => {
                Token::Text(quoted(&mut characters, quote, !mode.no_backslash_escapes))
            }
            first if in_word(first) => {
                let (word, tail) = rest.split_at(rest.find(|c| !in_word(c)).unwrap_or(rest.len()));
                characters = tail.chars();
                // Right after a dot, even a reserved word is a name.
                if after_dot { Token::Name(word.to_owned()) } else { Token::Word(word) }
            }
            symbol => Token::Symbol(symbol),
        };
        rest = characters.as_str();
        after_dot = token == Token::Symbol('.') && rest.starts_with(in_word);
        Some((token, start..text.len() - rest.len()))
    })
}

/// Whether `text`, set between `(` and `\n)`, stays between them, so that it can only be an
/// expression. It holds for a session with backslash escapes and without `ANSI_QUOTES`.
pub fn stays_in_parentheses(text: &str) -> bool {
    let wrapped = format!("({text}\n) end");
    let all: Vec<_> = tokens(&wrapped, Mode::default()).collect();
    let mut cursor = Cursor(&all);
    let is_plain = |token: &Token<'_>| !matches!(token, Token::Symbol(';' | '?'));
    // The server and this lexer could disagree on a version comment, a hint or a zero byte.
    !["/*!", "/*M!", "/*+", "\0"].iter().any(|unsure| text.contains(unsure))
        && cursor.group().is_some_and(|inner| !inner.0.is_empty() && inner.0.iter().all(is_plain))
        && matches!(cursor.0, [Token::Word(last)] if last.as_bytes().as_ptr_range().end == wrapped.as_bytes().as_ptr_range().end)
}

fn quoted(characters: &mut std::str::Chars<'_>, quote: char, escapes: bool) -> String {
    let mut text = String::new();
    while let Some(character) = characters.next() {
        if character == quote {
            if !characters.as_str().starts_with(quote) {
                break;
            }
            text.extend(characters.next());
        } else if character == '\\' && escapes {
            match characters.next() {
                Some('0') => text.push('\0'),
                Some('b') => text.push('\x08'),
                Some('n') => text.push('\n'),
                Some('r') => text.push('\r'),
                Some('t') => text.push('\t'),
                Some('Z') => text.push('\x1a'),
                Some(wildcard @ ('%' | '_')) => text.extend(['\\', wildcard]),
                other => text.extend(other),
            }
        } else {
            text.push(character);
        }
    }
    text
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'t>(pub &'t [Token<'t>]);

impl<'t> Cursor<'t> {
    pub fn next(&mut self) -> Option<&'t Token<'t>> {
        let (first, rest) = self.0.split_first()?;
        self.0 = rest;
        Some(first)
    }

    /// Steps over `phrase`, keywords with spaces between them, if all of it comes next.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        let found = phrase.split(' ').all(|word| ahead.next().is_some_and(|token| token.is(word)));
        if found {
            *self = ahead;
        }
        found
    }

    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    pub fn eat_symbol(&mut self, symbol: char) -> bool {
        self.0.first() == Some(&Token::Symbol(symbol)) && self.next().is_some()
    }

    /// Moves to just after the first `phrase` outside parentheses, if there is one.
    pub fn find(mut self, phrase: &str) -> Option<Self> {
        while !self.eat(phrase) {
            if self.group().is_none() {
                self.next()?;
            }
        }
        Some(self)
    }

    /// Like [`find`](Self::find), for an option of which the server takes the last.
    pub fn find_last(self, phrase: &str) -> Option<Self> {
        std::iter::successors(self.find(phrase), |rest| rest.find(phrase)).last()
    }

    /// All that precedes the first `keyword`.
    pub fn before(self, keyword: &str) -> Self {
        Self(self.0.split(|token| token.is(keyword)).next().unwrap_or_default())
    }

    /// All that precedes the first `phrase` outside parentheses.
    pub fn until(self, phrase: &str) -> Self {
        let cut = self.find(phrase).map_or(0, |rest| rest.0.len() + phrase.split(' ').count());
        Self(self.0.get(..self.0.len() - cut).unwrap_or_default())
    }

    pub fn has(self, phrase: &str) -> bool {
        self.find(phrase).is_some()
    }

    pub fn has_at_any_depth(self, keyword: &str) -> bool {
        self.0.iter().any(|token| token.is(keyword))
    }

    /// Takes a group in parentheses, if one comes next, and gives what is inside.
    pub fn group(&mut self) -> Option<Self> {
        if !self.eat_symbol('(') {
            return None;
        }
        Some(self.take_until(')'))
    }

    /// The parts between the commas that are outside parentheses.
    pub fn items(mut self) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || (!self.0.is_empty()).then(|| self.take_until(',')))
    }

    /// Takes all up to the first `end` outside parentheses, and steps over that.
    pub fn take_until(&mut self, end: char) -> Self {
        let mut depth = 0usize;
        let length = self.0.iter().position(|token| {
            match *token {
                Token::Symbol(symbol) if symbol == end && depth == 0 => return true,
                Token::Symbol('(') => depth += 1,
                Token::Symbol(')') => depth = depth.saturating_sub(1),
                _ => {}
            }
            false
        });
        let taken;
        (taken, self.0) = self.0.split_at(length.unwrap_or(self.0.len()));
        self.next();
        Self(taken)
    }

    pub fn name(&mut self) -> Option<String> {
        match self.next()? {
            Token::Word(name) => Some((*name).to_owned()),
            Token::Name(name) | Token::Text(name) => Some(name.clone()),
            Token::Symbol(_) => None,
        }
    }

    pub fn table(&mut self, default_database: &str) -> Option<TableName> {
        let first = self.name()?;
        Some(if self.eat_symbol('.') {
            TableName::new(first, self.name()?)
        } else {
            TableName::new(default_database, first)
        })
    }
}

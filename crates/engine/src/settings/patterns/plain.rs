//! Expressions that only spell names out. They are looked up in a set, and never compiled.

use std::collections::{BTreeMap, BTreeSet};

use fancy_regex::{Assertion, Expr};
use foldhash::HashSet;
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::budget::Budget;
use super::case::Case;
use super::error::PatternError;

/// Stands for an unescaped `.`, which matches any character. NUL can be in no name.
const ANY: char = '\0';

/// How many names any expression may stand for. A longer expression may stand for one name per byte.
const MAX_NAMES: usize = 256;

/// The names that the plain expressions of one list spell out.
#[derive(Debug, Default)]
pub struct PlainNames {
    /// Each name as it is written, after the index of its expression.
    written: Vec<(usize, String)>,
    /// The lookup key of each written name: its case is folded, and `ANY` stands for each wildcard.
    keys: Vec<String>,
    key_set: HashSet<String>,
    /// For each length of key, in characters, the sets of places at which some key has `ANY`.
    wildcards: BTreeMap<usize, BTreeSet<Vec<usize>>>,
}

impl PlainNames {
    pub fn add(
        &mut self,
        index: usize,
        names: Vec<String>,
        case: Case,
        budget: &Budget,
    ) -> Result<(), PatternError> {
        let size = |name: &String| 256 + 4 * name.len() + 8 * name.matches(ANY).count();
        budget.charge(names.iter().map(size).sum())?;
        for name in names {
            let key: String = fold(&name, case).collect();
            let places = key.chars().enumerate().filter(|(_, it)| *it == ANY).map(|(at, _)| at);
            self.wildcards.entry(key.chars().count()).or_default().insert(places.collect());
            self.written.push((index, name.replace(ANY, ".")));
            self.key_set.insert(key.clone());
            self.keys.push(key);
        }
        Ok(())
    }

    pub fn written(&self) -> impl Iterator<Item = &str> {
        self.written.iter().map(|(_, name)| name.as_str())
    }

    pub fn matches(&self, name: &str, case: Case) -> bool {
        self.wildcards.contains_key(&name.chars().count())
            && self.matching_keys(name, case).next().is_some()
    }

    /// The indexes of the expressions that match any of `names`.
    pub fn used(&self, names: &[String], case: Case) -> Vec<usize> {
        let found: HashSet<_> = names.iter().flat_map(|it| self.matching_keys(it, case)).collect();
        let used = self.written.iter().zip(&self.keys).filter(|(_, key)| found.contains(key));
        used.map(|((index, _), _)| *index).collect()
    }

    fn matching_keys(&self, name: &str, case: Case) -> impl Iterator<Item = &String> {
        let letters: Vec<_> = fold(name, case).collect();
        self.wildcards.get(&letters.len()).into_iter().flatten().filter_map(move |places| {
            let mut places = places.iter().peekable();
            let key = letters.iter().enumerate();
            let key = key.map(|(at, it)| if places.next_if_eq(&&at).is_some() { ANY } else { *it });
            self.key_set.get(&key.collect::<String>())
        })
    }
}

/// Folds letter case as a regular expression does: each letter becomes the first of its forms.
fn fold(name: &str, case: Case) -> impl Iterator<Item = char> {
    name.chars().map(move |letter| match case {
        Case::Sensitive => letter,
        Case::Insensitive if letter.is_ascii() => letter.to_ascii_uppercase(),
        Case::Insensitive => {
            let mut forms = ClassUnicode::new([ClassUnicodeRange::new(letter, letter)]);
            forms.case_fold_simple();
            forms.ranges().first().map_or(letter, ClassUnicodeRange::start)
        }
    })
}

/// The names that an expression of `length` bytes spells out, if it does nothing else.
pub fn expand(expr: &Expr, length: usize, case: Case) -> Option<Vec<String>> {
    let max_names = MAX_NAMES.max(length);
    Expansion { case, max_names, max_bytes: max_names * 64 }.names(expr, true, true)
}

struct Expansion {
    case: Case,
    max_names: usize,
    max_bytes: usize,
}

impl Expansion {
    /// `is_first` and `is_last` say whether `expr` is at an end of the name, where an anchor says nothing.
    fn names(&self, expr: &Expr, is_first: bool, is_last: bool) -> Option<Vec<String>> {
        Some(match expr {
            Expr::Empty => vec![String::new()],
            Expr::Assertion(Assertion::StartText) if is_first => vec![String::new()],
            Expr::Assertion(Assertion::EndText) if is_last => vec![String::new()],
            Expr::Any { newline: true } => vec![ANY.into()],
            Expr::Literal { val, casei } => {
                // An escaped character is never marked as matching in any case.
                let has_case = val.to_lowercase() != val.to_uppercase();
                let follows_list_case = !has_case || *casei == (self.case == Case::Insensitive);
                (follows_list_case && !val.contains(ANY)).then(|| vec![val.clone()])?
            }
            Expr::Group(child) => self.names(child, is_first, is_last)?,
            Expr::Alt(children) => {
                let (mut names, mut total) = (Vec::new(), 0);
                for child in children {
                    let more = self.names(child, is_first, is_last)?;
                    total += bytes(&more);
                    names.extend(more);
                    self.allows(names.len(), total)?;
                }
                names
            }
            Expr::Concat(children) => {
                let mut names = vec![String::new()];
                for (at, child) in children.iter().enumerate() {
                    let ends = (is_first && at == 0, is_last && at + 1 == children.len());
                    names = self.join(names, &self.names(child, ends.0, ends.1)?)?;
                }
                names
            }
            _ => return None,
        })
    }

    /// Each of `heads` followed by each of `tails`.
    fn join(&self, mut heads: Vec<String>, tails: &[String]) -> Option<Vec<String>> {
        let total = bytes(&heads) * tails.len() + bytes(tails) * heads.len();
        self.allows(heads.len() * tails.len(), total)?;
        if let [tail] = tails {
            heads.iter_mut().for_each(|head| head.push_str(tail));
            return Some(heads);
        }
        Some(heads.iter().flat_map(|head| tails.iter().map(move |it| head.clone() + it)).collect())
    }

    fn allows(&self, names: usize, bytes: usize) -> Option<()> {
        (names <= self.max_names && bytes <= self.max_bytes).then_some(())
    }
}

fn bytes(names: &[String]) -> usize {
    names.iter().map(String::len).sum()
}

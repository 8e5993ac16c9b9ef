//! Debezium's lists: regular expressions between commas, each matched against a whole name in
//! any letter case.
//!
//! Each expression goes to the cheapest matcher that can take it: a set of names, one automaton for
//! the whole list, or the backtracking engine. All three give the same answers, which
//! `every_matcher_agrees_with_the_backtracking_engine` checks.

mod automaton;
mod budget;
mod case;
mod error;
mod plain;

use std::sync::Arc;

use fancy_regex::Regex;

use self::automaton::{Automaton, AutomatonBuilder};
pub use self::budget::Budget;
pub use self::case::Case;
pub use self::error::PatternError;
use self::plain::PlainNames;

/// The memory that a list takes, apart from its expressions. Each column of `message.key.columns` is a list.
const LIST_BYTES: usize = 1536;

/// A compiled list of regular expressions. A clone shares the compiled form.
#[derive(Clone, Debug, Default)]
pub struct Patterns(Arc<Compiled>);

#[derive(Debug, Default)]
struct Compiled {
    case: Case,
    texts: Vec<String>,
    plain: PlainNames,
    automaton: Option<Box<Automaton>>,
    /// The expressions that need backtracking, each after its index in `texts`.
    backtracking: Vec<(usize, Regex)>,
}

/// Compiles a list one expression at a time.
pub struct PatternsBuilder<'a> {
    compiled: Compiled,
    automaton: AutomatonBuilder,
    budget: &'a Budget,
}

impl<'a> PatternsBuilder<'a> {
    pub fn new(case: Case, budget: &'a Budget) -> Self {
        let compiled = Compiled { case, ..Compiled::default() };
        Self { compiled, automaton: AutomatonBuilder::default(), budget }
    }

    /// An expression that is refused is left out, and the others stay.
    pub fn add(&mut self, text: &str) -> Result<(), PatternError> {
        let Self { compiled, automaton, budget } = self;
        let (index, case) = (compiled.texts.len(), compiled.case);
        let flags = if case == Case::Insensitive { "(?is)" } else { "(?s)" };
        let expr = budget.parse(flags, text)?;
        if let Some(names) = plain::expand(&expr, text.len(), case) {
            compiled.plain.add(index, names, case, budget)?;
        } else if budget::is_regular(&expr) {
            automaton.add(index, text, &expr, budget)?;
        } else {
            budget.charge(budget::backtracking_size(&expr))?;
            let regex = Regex::new(&format!(r"{flags}\A(?:{text})\z"))
                .map_err(|error| PatternError::invalid(text, error))?;
            compiled.backtracking.push((index, regex));
        }
        compiled.texts.push(text.into());
        Ok(())
    }

    pub fn build(self) -> Result<Patterns, PatternError> {
        self.budget.charge(LIST_BYTES)?;
        let automaton = self.automaton.build()?.map(Box::new);
        Ok(Patterns(Arc::new(Compiled { automaton, ..self.compiled })))
    }
}

impl Patterns {
    /// Compiles a list under a budget of its own. A list from a connector's file must share one
    /// budget with the rest of that file, by [`Self::parse_within`].
    pub fn parse(list: &str) -> Result<Self, PatternError> {
        Self::parse_within(list, &Budget::default())
    }

    pub fn parse_within(list: &str, budget: &Budget) -> Result<Self, PatternError> {
        // `\,` is a comma within an expression. NUL can be in no name, so it can stand in for it.
        let list = list.replace("\\,", "\0");
        let items = list.split(',').map(str::trim).filter(|item| !item.is_empty());
        Self::new(items.map(|item| item.replace('\0', ",")), Case::Insensitive, budget)
    }

    pub fn new(
        expressions: impl IntoIterator<Item = impl AsRef<str>>,
        case: Case,
        budget: &Budget,
    ) -> Result<Self, PatternError> {
        let mut builder = PatternsBuilder::new(case, budget);
        expressions.into_iter().try_for_each(|text| builder.add(text.as_ref()))?;
        builder.build()
    }

    pub fn is_empty(&self) -> bool {
        self.0.texts.is_empty()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.matches_or(name, false)
    }

    /// Like [`Self::matches`], but an expression that gives no answer counts as a match. A list that
    /// hides what it matches must ask this way.
    pub fn may_match(&self, name: &str) -> bool {
        self.matches_or(name, true)
    }

    /// The names that the list spells out, unescaped and in the letter case given. They come from
    /// expressions that have no syntax but `.`, escapes, `^`, `$` and groups of alternatives.
    pub fn plain_names(&self) -> impl Iterator<Item = &str> {
        self.0.plain.written()
    }

    /// The expressions that match none of `names`.
    pub fn unmatched<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = &'a str> {
        let Compiled { case, texts, plain, automaton, backtracking } = &*self.0;
        let is_used = |regex: &Regex| names.iter().any(|name| regex.is_match(name).unwrap_or(true));
        let mut used = plain.used(names, *case);
        used.extend(automaton.iter().flat_map(|automaton| automaton.used(names)));
        used.extend(backtracking.iter().filter(|(_, regex)| is_used(regex)).map(|(at, _)| at));
        used.sort_unstable();
        let unused =
            texts.iter().enumerate().filter(move |(at, _)| used.binary_search(at).is_err());
        unused.map(|(_, text)| text.as_str())
    }

    /// `undecided` is the answer of an expression that backtracks past the library's limit.
    fn matches_or(&self, name: &str, undecided: bool) -> bool {
        let Compiled { case, plain, automaton, backtracking, .. } = &*self.0;
        plain.matches(name, *case)
            || automaton.as_ref().is_some_and(|it| it.matches(name).unwrap_or(undecided))
            || backtracking.iter().any(|(_, regex)| regex.is_match(name).unwrap_or(undecided))
    }
}

/// An include list or an exclude list. A name that its expressions cannot decide on is left out,
/// so nothing leaks.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub include: Patterns,
    pub exclude: Patterns,
}

impl Filter {
    pub fn admits_all(&self) -> bool {
        self.include.is_empty() && self.exclude.is_empty()
    }

    pub fn admits(&self, name: &str) -> bool {
        (self.include.is_empty() || self.include.matches(name)) && !self.exclude.may_match(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_follow_debeziums_rule() {
        for (list, name, expected) in [
            ("shop", "SHOP", true),
            ("shop", "shops", false),
            ("a|b", "ab", false),
            (" x , shop.* ,", "shop\nfloor", true),
            (r"t{1\,2}", "tt", true),
            ("(?!tmp).*", "tmp1", false),
        ] {
            assert_eq!(Patterns::parse(list).unwrap().matches(name), expected, "{list} {name}");
        }
        for broken in ["a)|(b", "[z-a]+", r"\p{Nothing}", "(?<=a+)b"] {
            let error = Patterns::parse(broken).unwrap_err();
            assert!(matches!(error, PatternError::Invalid { .. }), "{broken}");
        }
    }

    #[test]
    fn every_matcher_agrees_with_the_backtracking_engine() {
        let expressions = r"d.t d\.t ^d\.(t|u|)$ (^d.t|e.u$) d$t d\$t (?-i)D\.t d\.straße d.σς d.k
            d\.\é d.(a|b)(c|d) d\..* .*\.T \w+\.\w{2} d\.t? (?!d).* d\.(t)\1 \bd.t (?-s)d.t d.[^t]";
        let names = "d.t D.T D.t dxt d\nt d.u d. e.u d$t d.STRAẞE d.strasse d.ΣΣ d.\u{212a} d.é d.É \
            d.bc d.tt déT d..t";
        let expressions: Vec<_> = expressions.split_whitespace().collect();
        for (case, flags) in [(Case::Insensitive, "(?is)"), (Case::Sensitive, "(?s)")] {
            let compile = |texts: &[&str]| Patterns::new(texts, case, &Budget::default()).unwrap();
            let all = compile(&expressions);
            for name in names.split(' ') {
                let mut unmatched = Vec::new();
                for &text in &expressions {
                    let regex = Regex::new(&format!(r"{flags}\A(?:{text})\z")).unwrap();
                    let expected = regex.is_match(name).unwrap();
                    assert_eq!(compile(&[text]).matches(name), expected, "{text} {name} {case:?}");
                    unmatched.extend((!expected).then_some(text));
                }
                assert_eq!(Vec::from_iter(all.unmatched(&[name.into()])), unmatched, "{name}");
            }
        }
    }

    #[test]
    fn plain_names_are_spelt_out() {
        let list = Patterns::parse(r"Shop.a, ^shop\.(b|c\$)$, shop\.d.*, shop\.e[12]").unwrap();
        assert_eq!(Vec::from_iter(list.plain_names()), ["Shop.a", "shop.b", "shop.c$"]);
        let many = Patterns::parse(&"(a|b)".repeat(40)).unwrap();
        assert!(many.plain_names().next().is_none() && many.matches(&"ab".repeat(20)));
    }

    #[test]
    fn only_costly_lists_are_refused() {
        for (expression, count, is_taken) in [
            (r"shop.orders_of_tenant_N", 20_000, true),
            (r"shop\.orders_N\..*", 5000, true),
            (r"\w+\.\w+\.column_N", 500, true),
            (r"shop_\d{1\,4}\.tN", 500, true),
            (r"(?!tmp)shop\.tN", 100, true),
            (r"\w{1\,64}\.tN", 200, false),
            (r"(?=\w{1\,64})tN", 200, false),
            (r"((a{999}){999}){999}N", 1, false),
        ] {
            let list = (0..count).map(|at| expression.replace('N', &at.to_string()));
            let parsed = Patterns::parse(&Vec::from_iter(list).join(","));
            assert_eq!(parsed.is_ok(), is_taken, "{expression}");
        }
    }
}

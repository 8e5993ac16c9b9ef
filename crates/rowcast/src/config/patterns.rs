//! Debezium's lists: regular expressions between commas, each matched against a whole name in
//! any letter case.

use fancy_regex::Regex;

#[derive(Clone, Debug, Default)]
pub struct Patterns(Vec<(String, Regex)>);

impl Patterns {
    pub fn parse(list: &str) -> Result<Self, String> {
        // `\,` is a comma within an expression. NUL can be in no name, so it can stand in for it.
        let list = list.replace("\\,", "\0");
        let items = list.split(',').map(str::trim).filter(|item| !item.is_empty());
        let compile = |item: &str| {
            let item = item.replace('\0', ",");
            // Alone first, so that a stray `)` cannot pair with the group around it.
            let refused = |error| format!("{item} is not a regular expression: {error}");
            Regex::new(&item).map_err(refused)?;
            Regex::new(&format!(r"(?is)\A(?:{item})\z"))
                .map_err(refused)
                .map(|it| (item.clone(), it))
        };
        items.map(compile).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.matches_or(name, false)
    }

    /// For a list that hides what it matches.
    pub fn may_match(&self, name: &str) -> bool {
        self.matches_or(name, true)
    }

    /// The expressions that match none of `names`.
    pub fn unmatched<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = &'a str> {
        let is_used =
            |pattern: &Regex| names.iter().any(|name| pattern.is_match(name).unwrap_or(true));
        self.0.iter().filter(move |(_, pattern)| !is_used(pattern)).map(|(text, _)| text.as_str())
    }

    /// `undecided` is the answer of an expression that backtracks past the library's limit.
    fn matches_or(&self, name: &str, undecided: bool) -> bool {
        self.0.iter().any(|(_, pattern)| pattern.is_match(name).unwrap_or(undecided))
    }
}

/// An include list or an exclude list. What it cannot decide is left out, so nothing leaks.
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
    use super::Patterns;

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
        assert!(Patterns::parse("a)|(b").is_err());
    }
}

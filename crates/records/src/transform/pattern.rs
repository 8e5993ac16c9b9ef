//! Regular expressions and replacements that behave as Java's do.

use fancy_regex::Regex;

/// A case-sensitive regular expression that must match a whole name.
#[derive(Clone, Debug)]
pub struct Pattern {
    whole: Box<Regex>,
    anywhere: Box<Regex>,
}

/// A pattern, and the replacement for the names that it matches.
pub struct Rewrite {
    pattern: Pattern,
    parts: Vec<Part>,
}

/// One piece of a replacement.
enum Part {
    Literal(char),
    Group(usize),
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let refused = |error| format!("{text} is not a regular expression: {error}");
        let anywhere = Regex::new(text).map_err(refused)?.into();
        Ok(Self {
            anywhere,
            whole: Regex::new(&format!(r"\A(?:{text})\z")).map_err(refused)?.into(),
        })
    }

    pub fn text(&self) -> &str {
        self.anywhere.as_str()
    }

    /// A match that exceeds the library's limit on backtracking counts as no match.
    pub fn matches(&self, name: &str) -> bool {
        self.whole.is_match(name).unwrap_or(false)
    }
}

impl Rewrite {
    /// In `replacement`, `$1` and `${name}` stand for groups, and a backslash escapes the next
    /// character.
    pub fn new(pattern: Pattern, replacement: &str) -> Result<Self, String> {
        let (mut parts, mut characters) = (Vec::new(), replacement.chars().peekable());
        let groups = pattern.anywhere.captures_len();
        let unknown = || "a $ in the replacement names no group of the expression".to_owned();
        while let Some(character) = characters.next() {
            parts.push(match character {
                '\\' => {
                    Part::Literal(characters.next().ok_or("the replacement ends in a backslash")?)
                }
                '$' if characters.next_if_eq(&'{').is_some() => {
                    let name: String =
                        characters.by_ref().take_while(|&character| character != '}').collect();
                    let mut names = pattern.anywhere.capture_names();
                    Part::Group(names.position(|known| known == Some(&name)).ok_or_else(unknown)?)
                }
                '$' => {
                    // Java takes as many digits as still give the number of a group.
                    let mut group = None;
                    while let Some(longer) =
                        (characters.peek().and_then(|character| character.to_digit(10)))
                            .map(|digit| group.unwrap_or(0) * 10 + digit as usize)
                            .filter(|&longer| longer < groups)
                    {
                        (group, _) = (Some(longer), characters.next());
                    }
                    Part::Group(group.ok_or_else(unknown)?)
                }
                _ => Part::Literal(character),
            });
        }
        Ok(Self { pattern, parts })
    }

    /// Returns `None` unless all of `name` matches. As in Java, the first match is then replaced.
    pub(super) fn apply(&self, name: &str) -> Option<String> {
        let groups =
            self.pattern.anywhere.captures(name).ok()?.filter(|_| self.pattern.matches(name))?;
        let found = groups.get(0)?;
        let mut rewritten = name.get(..found.start())?.to_owned();
        for part in &self.parts {
            match *part {
                Part::Literal(character) => rewritten.push(character),
                Part::Group(index) => rewritten.extend(groups.get(index).map(|it| it.as_str())),
            }
        }
        Some(rewritten + name.get(found.end()..)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replacements_work_as_in_java() {
        let rewrite = |regex, replacement| Rewrite::new(Pattern::new(regex).unwrap(), replacement);
        for (regex, replacement, name, expected) in [
            (r"([^.]+)\.([^.]+)\.([^.]+)", "$1-$3", "p.d.t", Some("p-t")),
            ("(.*)", "$1_v2$10", "t", Some("t_v2t0")),
            ("(?<all>.*)", r"\$${all}", "t", Some("$t")),
            ("d", "x", "p.d.t", None),
            ("P.*", "x", "p.d.t", None),
        ] {
            assert_eq!(rewrite(regex, replacement).unwrap().apply(name).as_deref(), expected);
        }
        for replacement in ["$2", "${other}", "$", "\\"] {
            assert!(rewrite("(.*)", replacement).is_err(), "{replacement}");
        }
    }
}

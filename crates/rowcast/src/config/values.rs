//! A file's settings, checked against their declarations. It gathers every problem, and gives a
//! stand-in for a bad value so that the rest can still be checked.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::file::Pairs;
use super::patterns::{Filter, Patterns};
use super::settings::{ALL, Kind, Setting, TOPIC_SETTINGS};
use super::{aliases, placeholders};

#[derive(Default)]
pub struct Values {
    valid: BTreeMap<String, String>,
    /// The keys that have a value, valid or not.
    spoken_of: BTreeSet<String>,
    pub problems: Vec<String>,
}

impl Values {
    pub fn check(pairs: Pairs) -> Self {
        let mut values = Self::check_part(pairs);
        let is_missing = |setting: &&&Setting| {
            setting.default.is_none() && !values.spoken_of.contains(setting.name)
        };
        let missing =
            ALL.iter().filter(is_missing).map(|setting| format!("{} is required", setting.name));
        values.problems.splice(..0, missing.collect::<Vec<_>>());
        values
    }

    /// The same, where no setting is required.
    pub fn check_part(pairs: Pairs) -> Self {
        let mut given = BTreeMap::new();
        for (key, value) in pairs {
            let (key, value) = (key.trim().to_lowercase(), value.trim().to_owned());
            if given.insert(key.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
                tracing::warn!("{key} is set more than once, and the last value wins");
            }
        }
        let mut values = Self::default();
        for (spelt, value) in &given {
            let (key, value) = aliases::plain(spelt, value);
            if !value.is_empty() {
                values.spoken_of.insert(key.into());
            }
            match checked(key, value) {
                Ok(value) if value.is_empty() => {}
                Ok(value) => {
                    if values
                        .valid
                        .insert(key.into(), value.clone())
                        .is_some_and(|other| other != value)
                    {
                        values.problems.push(format!("{spelt} differs from another spelling of {key}, and rowcast has one value for both"));
                    }
                }
                Err(problem) => values.problems.push(problem),
            }
        }
        values
    }

    pub fn given(&self, setting: &Setting) -> Option<&str> {
        self.valid.get(setting.name).map(String::as_str)
    }

    pub fn has(&self, setting: &Setting) -> bool {
        self.given(setting).is_some()
    }

    /// What was made of a setting, unless that failed.
    pub fn accept<T>(&mut self, setting: &Setting, made: Result<T, String>) -> Option<T> {
        made.map_err(|cause| self.problems.push(format!("{}: {cause}", setting.name))).ok()
    }

    pub fn allow_only_one(&mut self, [one, other]: &[&Setting; 2]) {
        if self.has(one) && self.has(other) {
            self.problems.push(format!("{} and {} cannot both be set", one.name, other.name));
        }
    }

    /// For settings that would have no effect, `because` of another.
    pub fn refuse_any(&mut self, settings: &[&Setting], because: &str) {
        for setting in settings {
            if self.has(setting) {
                self.problems.push(format!("{} is set, but {because}", setting.name));
            }
        }
    }

    pub fn text(&self, setting: &Setting) -> &str {
        self.given(setting).or(setting.default).unwrap_or_default()
    }

    pub fn is(&self, setting: &Setting, choice: &str) -> bool {
        self.text(setting) == choice
    }

    /// `meanings` has one for each of the setting's choices, in their order.
    pub fn choice<T: Copy, const N: usize>(
        &self,
        setting: &Setting,
        meanings: [T; N],
    ) -> Option<T> {
        let Kind::Choice(choices) = setting.kind else { return None };
        let meaning = choices.iter().zip(meanings).find(|(choice, _)| self.is(setting, choice));
        meaning.filter(|_| choices.len() == N).map(|(_, meaning)| meaning)
    }

    pub fn number<T: std::str::FromStr + Default>(&self, setting: &Setting) -> T {
        self.text(setting).parse().unwrap_or_default()
    }

    pub fn duration(&self, setting: &Setting) -> Duration {
        Duration::from_millis(self.number(setting))
    }

    pub fn list(&self, setting: &Setting) -> Patterns {
        Patterns::parse(self.text(setting)).unwrap_or_default()
    }

    pub fn filter(&mut self, include: &Setting, exclude: &Setting) -> Filter {
        let filter = Filter { include: self.list(include), exclude: self.list(exclude) };
        if !filter.include.is_empty() && !filter.exclude.is_empty() {
            self.problems.push(format!("{} and {} cannot both be set", include.name, exclude.name));
        }
        filter
    }

    pub fn topic_settings(&self) -> Vec<(String, String)> {
        let undeclared = self.valid.iter().filter(|(key, _)| declared(key).is_none());
        undeclared
            .filter_map(|(key, value)| {
                Some((key.strip_prefix(TOPIC_SETTINGS)?.into(), value.clone()))
            })
            .collect()
    }
}

fn declared(key: &str) -> Option<&'static Setting> {
    ALL.iter().copied().find(|setting| setting.name == key)
}

/// The value in its plain spelling. No message shows it, since it may be a misplaced password.
fn checked(key: &str, value: &str) -> Result<String, String> {
    let setting = declared(key);
    if setting.is_none() && !key.starts_with(TOPIC_SETTINGS) {
        return Err(unknown(key, value));
    }
    let resolved = placeholders::resolve(value).map_err(|cause| format!("{key}: {cause}"))?;
    match setting.map_or(&Kind::Text, |setting| &setting.kind) {
        _ if value.is_empty() => Ok(resolved),
        _ if resolved.is_empty() && setting.is_some_and(|setting| setting.default.is_none()) => {
            Err(format!("{key} is required, and its placeholder stands for nothing"))
        }
        Kind::Text => Ok(resolved),
        Kind::Number { min, max } => match resolved.trim().parse::<i64>() {
            Ok(number) if (min..=max).contains(&&number) => Ok(number.to_string()),
            _ => Err(format!("{key} must be a whole number from {min} to {max}")),
        },
        Kind::Choice(choices) => choices
            .iter()
            .find(|choice| choice.eq_ignore_ascii_case(resolved.trim()))
            .map(ToString::to_string)
            .ok_or_else(|| format!("{key} must be one of: {}", choices.join(", "))),
        Kind::List => {
            Patterns::parse(&resolved).map(|_| resolved).map_err(|cause| format!("{key}: {cause}"))
        }
    }
}

fn unknown(key: &str, value: &str) -> String {
    // In a properties file, a value on a line of its own reads as a key.
    if value.is_empty() && !key.contains('.') || key.len() > 200 {
        return "a line holds a value with no setting's name before it".into();
    }
    let distance = |setting: &&&Setting| strsim::damerau_levenshtein(key, setting.name);
    match ALL.iter().min_by_key(distance).filter(|nearest| distance(nearest) <= key.len() / 3) {
        Some(nearest) => format!("{key} is not a setting. Did you mean {}?", nearest.name),
        None => format!("{key} is not a setting that rowcast has"),
    }
}

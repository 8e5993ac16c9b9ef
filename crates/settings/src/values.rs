//! A file's settings, checked against their declarations. It gathers every problem, and gives a
//! stand-in for a bad value so that the rest can still be checked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use rowcast_sink::transform::Pattern;

use super::Origin;
use super::file::Pairs;
use super::layers::{self, Entry, shown};
use super::patterns::{Budget, Filter, Patterns};
use super::placeholders::Providers;
use super::settings::{self, Defaults, Kind, Setting};

#[derive(Default)]
pub struct Values {
    /// What stands before each name in the file.
    prefix: String,
    valid: BTreeMap<String, String>,
    /// The valid values that are lists, compiled.
    lists: BTreeMap<&'static str, Patterns>,
    /// For all of the file's regular expressions.
    pub budget: Budget,
    /// The keys that have a value, valid or not.
    spoken_of: BTreeSet<String>,
    /// Those that are given, with nothing as their value.
    blank: BTreeSet<String>,
    origins: BTreeMap<String, Origin>,
    defaults: Defaults,
    providers: Providers,
    /// What nothing has claimed so far, with its placeholders as they were.
    pub rest: Vec<Entry>,
    pub problems: Vec<String>,
}

impl Values {
    pub fn new(
        entries: Vec<Entry>,
        declared: &[&Setting],
        providers: Providers,
        defaults: Defaults,
    ) -> Self {
        let mut values = Self { rest: entries, providers, defaults, ..Self::default() };
        values.claim(declared);
        values
    }

    /// For the few settings that stand within the value of `outer`. Any other there is a problem.
    pub fn within(&self, outer: &Setting, pairs: Pairs, declared: &[&Setting]) -> Self {
        let entries = layers::entries(&layers::layer(pairs), self.origin(outer));
        let mut values = Self::new(entries, declared, self.providers.clone(), Vec::new());
        values.problems.extend(values.rest.iter().map(unknown));
        values
    }

    /// Lets `build` claim and read the settings that stand after `prefix`.
    pub fn part<T>(&mut self, prefix: &str, build: impl FnOnce(&mut Self) -> T) -> T {
        let (rest, providers) = (std::mem::take(&mut self.rest), self.providers.clone());
        let mut part = Self { prefix: prefix.to_lowercase(), rest, providers, ..Self::default() };
        part.budget = std::mem::take(&mut self.budget);
        let built = build(&mut part);
        (self.rest, self.budget) = (part.rest, part.budget);
        self.problems.append(&mut part.problems);
        built
    }

    pub fn claim(&mut self, declared: &[&Setting]) {
        for setting in declared {
            let (name, key) = (setting.name, self.key(setting));
            for Entry { spelt, value, origin, .. } in
                self.rest.extract_if(.., |it| it.key == key).collect::<Vec<_>>()
            {
                if value.is_empty() { &mut self.blank } else { &mut self.spoken_of }
                    .insert(name.into());
                // The connector's entries come last.
                self.origins.insert(name.into(), origin);
                match self.checked(setting, &value, origin) {
                    Ok(value) if value.is_empty() => {}
                    Ok(value) => {
                        if self
                            .valid
                            .insert(name.into(), value.clone())
                            .is_some_and(|other| other != value)
                        {
                            self.problems.push(format!(
                                "{spelt} differs from another spelling of {key}, and rowcast has one value for both"
                            ));
                        }
                    }
                    Err(problem) => self.problems.push(problem),
                }
            }
            if setting.fallback(&self.defaults).is_none() {
                self.require(setting);
            }
        }
    }

    /// Claims every key that starts so. It gives the rest of each, and its value, unless none is written.
    pub fn family(&mut self, start: &str) -> Vec<(String, String)> {
        let start = format!("{}{start}", self.prefix);
        let mut family = Vec::new();
        for Entry { key, value, origin, .. } in
            self.rest.extract_if(.., |entry| entry.key.starts_with(&start))
        {
            match self.providers.resolve(&value, origin) {
                _ if value.is_empty() => {}
                Ok(value) => family.push((key.replacen(&start, "", 1), value)),
                Err(cause) => self.problems.push(format!("{}: {cause}", shown(&key))),
            }
        }
        family
    }

    /// Claims a part's other keys unread, once the part itself is refused.
    pub fn abandon(&mut self) {
        self.rest.retain(|entry| !entry.key.starts_with(&self.prefix));
    }

    pub fn require(&mut self, setting: &Setting) {
        if !self.spoken_of.contains(setting.name) {
            self.problems.push(format!("{} is required", self.key(setting)));
        }
    }

    /// Its name as the file has it.
    pub fn key(&self, setting: &Setting) -> String {
        format!("{}{}", self.prefix, setting.name)
    }

    /// The value in its plain spelling. No message shows it, since it may be a misplaced password.
    fn checked(
        &mut self,
        setting: &Setting,
        value: &str,
        origin: Origin,
    ) -> Result<String, String> {
        let key = self.key(setting);
        let resolved =
            self.providers.resolve(value, origin).map_err(|cause| format!("{key}: {cause}"))?;
        let is_named = |choice: &str| choice.eq_ignore_ascii_case(resolved.trim());
        match &setting.kind {
            _ if value.is_empty() => Ok(resolved),
            _ if resolved.is_empty() && setting.fallback(&self.defaults).is_none() => {
                Err(format!("{key} is required, and its placeholder stands for nothing"))
            }
            Kind::Text => Ok(resolved),
            Kind::Number { min, max } => match resolved.trim().parse::<i64>() {
                Ok(number) if (min..=max).contains(&&number) => Ok(number.to_string()),
                _ => Err(format!("{key} must be a whole number from {min} to {max}")),
            },
            Kind::Choice(choices) => {
                (choices.iter().find(|choice| is_named(choice)).map(ToString::to_string))
                    .ok_or_else(|| format!("{key} must be one of: {}", choices.join(", ")))
            }
            Kind::Class(classes) => {
                let found = classes.iter().find(|class| is_named(class) || is_named(short(class)));
                found
                    .map(ToString::to_string)
                    .ok_or_else(|| lacking_class(&key, resolved.trim(), classes))
            }
            Kind::List => {
                let patterns = Patterns::parse_within(&resolved, &self.budget);
                self.lists
                    .insert(setting.name, patterns.map_err(|cause| format!("{key}: {cause}"))?);
                Ok(resolved)
            }
        }
    }

    pub fn given(&self, setting: &Setting) -> Option<&str> {
        self.valid.get(setting.name).map(String::as_str)
    }

    pub fn has(&self, setting: &Setting) -> bool {
        self.given(setting).is_some()
    }

    /// Whether it has a value that gave nothing, as an empty variable does.
    pub fn stands_for_nothing(&self, setting: &Setting) -> bool {
        self.spoken_of.contains(setting.name) && !self.has(setting)
    }

    fn origin(&self, setting: &Setting) -> Origin {
        self.origins.get(setting.name).copied().unwrap_or(Origin::Worker)
    }

    /// A file that the setting names, if it may be read.
    pub fn path(&self, setting: &Setting, path: &str) -> Result<PathBuf, String> {
        match self.origin(setting) == Origin::Rest {
            true => self.providers.allowed_path(path.into()),
            false => Ok(path.into()),
        }
    }

    /// What was made of a setting, unless that failed.
    pub fn accept<T>(&mut self, setting: &Setting, made: Result<T, String>) -> Option<T> {
        made.map_err(|cause| self.problems.push(format!("{}: {cause}", self.key(setting)))).ok()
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
        self.given(setting).or(setting.fallback(&self.defaults)).unwrap_or_default()
    }

    /// The same, where an empty value is not the default.
    pub fn text_or_blank(&self, setting: &Setting) -> &str {
        if self.blank.contains(setting.name) { "" } else { self.text(setting) }
    }

    /// The names between its commas.
    pub fn items(&self, setting: &Setting) -> Vec<String> {
        let items = self.text(setting).split(',').map(str::trim);
        items.filter(|item| !item.is_empty()).map(String::from).collect()
    }

    /// Its class's name with no package, or nothing if that is missing or refused.
    pub fn class(&self, setting: &Setting) -> &str {
        if self.stands_for_nothing(setting) { "" } else { short(self.text(setting)) }
    }

    pub fn is_on(&self, setting: &Setting) -> bool {
        self.is(setting, "true")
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
        let (Kind::Choice(choices) | Kind::Class(choices)) = setting.kind else { return None };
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
        match self.lists.get(setting.name).filter(|_| self.has(setting)) {
            Some(given) => given.clone(),
            None => Patterns::parse(self.text(setting)).unwrap_or_default(),
        }
    }

    /// The one expression of a transform or a predicate.
    pub fn pattern(&mut self, setting: &Setting) -> Option<Pattern> {
        let text = self.text(setting);
        let pattern = self.budget.charge_transform(text).and_then(|()| Pattern::new(text));
        self.accept(setting, pattern)
    }

    pub fn filter(&mut self, include: &Setting, exclude: &Setting) -> Filter {
        let filter = Filter { include: self.list(include), exclude: self.list(exclude) };
        if !filter.include.is_empty() && !filter.exclude.is_empty() {
            self.problems.push(format!("{} and {} cannot both be set", include.name, exclude.name));
        }
        filter
    }
}

fn short(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}

fn lacking_class(key: &str, given: &str, classes: &[&str]) -> String {
    let is_class = given.matches('.').count() > 1
        && given.chars().all(|it| it.is_alphanumeric() || "._$".contains(it));
    let mut nearest = classes.to_vec();
    nearest.sort_by_key(|class| strsim::levenshtein(short(class), short(given)));
    let named = if is_class { given } else { "a class" };
    format!(
        "{key} names {named}, which rowcast lacks. It has, nearest first: {}",
        nearest.join(", ")
    )
}

pub fn unknown(Entry { key, value, .. }: &Entry) -> String {
    // In a properties file, a value on a line of its own reads as a key.
    if value.is_empty() && !key.contains('.') || key.len() > 200 {
        return "a line holds a value with no setting's name before it".into();
    }
    let (key, distance) =
        (shown(key), |setting: &&Setting| strsim::damerau_levenshtein(key, setting.name));
    match settings::all()
        .into_iter()
        .min_by_key(distance)
        .filter(|nearest| distance(nearest) <= key.len() / 3)
    {
        Some(nearest) => format!("{key} is not a setting. Did you mean {}?", nearest.name),
        None => format!("{key} is not a setting that rowcast has"),
    }
}

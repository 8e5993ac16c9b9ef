//! A file's settings, checked against their declarations.
//!
//! A bad value adds a problem and reads as the setting's default, so that the rest of the file can
//! still be checked. Nothing that is built from the values may be used while there is a problem.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use rowcast_engine::settings::{Budget, Filter, Patterns};
use rowcast_records::schema::Adjustment;
use rowcast_records::transform::Pattern;

use crate::declarations::setting::{Defaults, Kind, Setting};
use crate::file::Pairs;
use crate::layers::{self, Entry};
use crate::origin::Origin;
use crate::placeholders::Providers;
use crate::salt;

/// The checked values of a file, or of one part of it, such as a transform.
///
/// A setting can be read once it has been claimed: that takes its entries out of `unclaimed`,
/// resolves their placeholders, and checks them.
#[derive(Default)]
pub struct Values {
    /// The text before each setting's name in the file, such as `transforms.unwrap.`.
    prefix: String,
    valid: BTreeMap<String, String>,
    /// The valid values that are lists, compiled.
    lists: BTreeMap<&'static str, Patterns>,
    /// The memory budget that all of the file's regular expressions share.
    pub budget: Budget,
    /// The settings that the file gives a value, valid or not.
    non_blank: BTreeSet<String>,
    /// The settings that the file names with an empty value.
    blank: BTreeSet<String>,
    origins: BTreeMap<String, Origin>,
    defaults: Defaults,
    providers: Providers,
    /// The entries that nothing has claimed so far, with their placeholders unresolved.
    pub unclaimed: Vec<Entry>,
    /// As [`EngineSettings`](rowcast_engine::settings::EngineSettings) has it.
    pub form_checksum: u32,
    /// A message for each mistake.
    pub problems: Vec<String>,
    /// The texts that have a placeholder, as the file has them.
    unresolved: BTreeMap<String, String>,
    /// The files of certificates that were read.
    pub opened_stores: Vec<PathBuf>,
}

/// The valid values, kept so that they can be read again later.
pub struct KeptValues {
    prefix: String,
    valid: BTreeMap<String, String>,
    unresolved: BTreeMap<String, String>,
    origins: BTreeMap<String, Origin>,
    providers: Providers,
}

impl KeptValues {
    /// A placeholder that now stands for nothing keeps its last text, so that no check is turned off by a
    /// file that is being written.
    pub fn resolve_again(&mut self) -> Values {
        for (name, value) in &self.unresolved {
            let text = self
                .origins
                .get(name)
                .and_then(|origin| self.providers.resolve(value, *origin).ok());
            self.valid.extend(text.filter(|it| !it.is_empty()).map(|it| (name.clone(), it)));
        }
        Values {
            prefix: self.prefix.clone(),
            valid: self.valid.clone(),
            origins: self.origins.clone(),
            providers: self.providers.clone(),
            ..Values::default()
        }
    }
}

impl Values {
    pub fn new(
        entries: Vec<Entry>,
        declared: &[&Setting],
        providers: Providers,
        defaults: Defaults,
    ) -> Self {
        let mut values = Self { unclaimed: entries, providers, defaults, ..Self::default() };
        values.claim(declared);
        values
    }

    /// The values of settings that are nested within the value of `outer`.
    pub fn nested(&self, outer: &Setting, pairs: Pairs, declared: &[&Setting]) -> Self {
        let entries = layers::entries(&layers::layer(pairs), self.origin(outer));
        Self::new(entries, declared, self.providers.clone(), Vec::new())
    }

    /// Lets `build` claim and read the settings whose keys start with `prefix`.
    pub fn part<T>(&mut self, prefix: &str, build: impl FnOnce(&mut Self) -> T) -> T {
        let (unclaimed, providers) = (std::mem::take(&mut self.unclaimed), self.providers.clone());
        let mut part =
            Self { prefix: prefix.to_lowercase(), unclaimed, providers, ..Self::default() };
        part.budget = std::mem::take(&mut self.budget);
        let built = build(&mut part);
        (self.unclaimed, self.budget) = (part.unclaimed, part.budget);
        self.problems.append(&mut part.problems);
        built
    }

    /// Claims each declared setting, and adds a problem for each that is invalid, or required and missing.
    pub fn claim(&mut self, declared: &[&Setting]) {
        for setting in declared {
            let key = self.key(setting);
            for entry in Vec::from_iter(self.unclaimed.extract_if(.., |it| it.key == key)) {
                self.claim_entry(setting, entry);
            }
            if setting.default_under(&self.defaults).is_none() {
                self.require(setting);
            }
        }
    }

    /// A setting has several entries if the files give it under several spellings.
    fn claim_entry(&mut self, setting: &Setting, entry: Entry) {
        let (name, Entry { key, written_key, value, origin }) = (setting.name, entry);
        if value.is_empty() { &mut self.blank } else { &mut self.non_blank }.insert(name.into());
        // The connector's entries come after the worker's, so the connector's origin wins.
        self.origins.insert(name.into(), origin);
        if matches!(setting.kind, Kind::Text) && value.contains("${") {
            self.unresolved.insert(name.into(), value.clone());
        }
        match self.checked(setting, &value, origin) {
            Ok(value) if value.is_empty() => {}
            Ok(value) => {
                let earlier = self.valid.insert(name.into(), value.clone());
                if earlier.is_some_and(|earlier| earlier != value) {
                    self.problems.push(format!(
                        "{written_key} differs from another spelling of {key}, and rowcast has one value for both"
                    ));
                }
            }
            Err(problem) => self.problems.push(problem),
        }
    }

    /// Claims every key that starts with `prefix`. Returns the rest of each key with its resolved
    /// value, except where the file's value is empty.
    pub fn claim_prefixed(&mut self, prefix: &str) -> Vec<(String, String)> {
        let prefix = format!("{}{prefix}", self.prefix);
        let mut claimed = Vec::new();
        for Entry { key, value, origin, .. } in
            self.unclaimed.extract_if(.., |entry| entry.key.starts_with(&prefix))
        {
            match self.providers.resolve(&value, origin) {
                _ if value.is_empty() => {}
                Ok(value) => claimed.push((key.replacen(&prefix, "", 1), value)),
                Err(cause) => self.problems.push(format!("{}: {cause}", salt::redacted(&key))),
            }
        }
        claimed
    }

    /// Drops the other keys of a part that is refused, so that each is not reported as unknown too.
    pub fn discard_unclaimed(&mut self) {
        self.unclaimed.retain(|entry| !entry.key.starts_with(&self.prefix));
    }

    pub fn require(&mut self, setting: &Setting) {
        if !self.non_blank.contains(setting.name) {
            self.problems.push(format!("{} is required", self.key(setting)));
        }
    }

    /// The setting's whole key, with the part's prefix.
    pub fn key(&self, setting: &Setting) -> String {
        format!("{}{}", self.prefix, setting.name)
    }

    /// The resolved value, spelt as its declaration spells it. No message shows the value, since it
    /// may be a misplaced password.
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
            _ if resolved.is_empty() && setting.default_under(&self.defaults).is_none() => {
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
                let found = classes
                    .iter()
                    .find(|class| is_named(class) || is_named(without_package(class)));
                found
                    .map(ToString::to_string)
                    .ok_or_else(|| unsupported_class(&key, resolved.trim(), classes))
            }
            Kind::List => {
                let patterns = Patterns::parse_within(&resolved, &self.budget);
                self.lists
                    .insert(setting.name, patterns.map_err(|cause| format!("{key}: {cause}"))?);
                Ok(resolved)
            }
        }
    }

    /// The valid value that the file gives, and never a default.
    pub fn given(&self, setting: &Setting) -> Option<&str> {
        self.valid.get(setting.name).map(String::as_str)
    }

    pub fn all_given(&self) -> impl Iterator<Item = &str> {
        self.valid.values().map(String::as_str)
    }

    pub fn keep(&self) -> KeptValues {
        let mut unresolved = self.unresolved.clone();
        unresolved.retain(|name, _| self.valid.contains_key(name));
        KeptValues {
            prefix: self.prefix.clone(),
            valid: self.valid.clone(),
            unresolved,
            origins: self.origins.clone(),
            providers: self.providers.clone(),
        }
    }

    pub fn has(&self, setting: &Setting) -> bool {
        self.given(setting).is_some()
    }

    /// Whether the file names the setting with an empty value.
    pub fn is_blank(&self, setting: &Setting) -> bool {
        self.blank.contains(setting.name)
    }

    /// Whether the file gives a value that is invalid or resolves to nothing, as an empty
    /// environment variable does.
    pub fn is_set_but_unusable(&self, setting: &Setting) -> bool {
        self.non_blank.contains(setting.name) && !self.has(setting)
    }

    fn origin(&self, setting: &Setting) -> Origin {
        self.origins.get(setting.name).copied().unwrap_or(Origin::Worker)
    }

    /// The path of a file that the setting names, if the setting's origin may read that file.
    pub fn path(&self, setting: &Setting, path: &str) -> Result<PathBuf, String> {
        match self.origin(setting) == Origin::Rest {
            true => self.providers.allowed_path(path.into()),
            false => Ok(path.into()),
        }
    }

    /// Passes on what was made from a setting's value, or adds the error as that setting's problem.
    pub fn accept<T>(&mut self, setting: &Setting, made: Result<T, impl Display>) -> Option<T> {
        made.map_err(|cause| self.problems.push(format!("{}: {cause}", self.key(setting)))).ok()
    }

    pub fn allow_only_one(&mut self, one: &Setting, other: &Setting) {
        if self.has(one) && self.has(other) {
            self.problems.push(format!("{} and {} cannot both be set", one.name, other.name));
        }
    }

    /// Refuses each of the settings that is given. `because` says why it would have no effect.
    pub fn refuse_any(&mut self, settings: &[&Setting], because: &str) {
        for setting in settings {
            if self.has(setting) {
                self.problems.push(format!("{} is set, but {because}", setting.name));
            }
        }
    }

    /// The given value, or else the default. It is empty if there is neither.
    pub fn text(&self, setting: &Setting) -> &str {
        self.given(setting).or(setting.default_under(&self.defaults)).unwrap_or_default()
    }

    /// Like [`Self::text`], but an empty value in the file overrides the default.
    pub fn text_or_blank(&self, setting: &Setting) -> &str {
        if self.is_blank(setting) { "" } else { self.text(setting) }
    }

    /// The items between the value's commas.
    pub fn items(&self, setting: &Setting) -> Vec<String> {
        let items = self.text(setting).split(',').map(str::trim);
        items.filter(|item| !item.is_empty()).map(String::from).collect()
    }

    /// The name of the setting's class without its package. It is empty if the class is missing or refused.
    pub fn class(&self, setting: &Setting) -> &str {
        if self.is_set_but_unusable(setting) { "" } else { without_package(self.text(setting)) }
    }

    pub fn is_on(&self, setting: &Setting) -> bool {
        self.is(setting, "true")
    }

    pub fn is(&self, setting: &Setting, choice: &str) -> bool {
        self.text(setting) == choice
    }

    /// The meaning of the setting's value. `meanings` has one for each declared choice, in their order.
    pub fn choice<T: Copy, const N: usize>(
        &mut self,
        setting: &Setting,
        meanings: [T; N],
    ) -> Option<T> {
        let meaning = match setting.kind {
            Kind::Choice(choices) | Kind::Class(choices) if choices.len() == N => {
                choices.iter().zip(meanings).find(|(choice, _)| self.is(setting, choice))
            }
            _ => None,
        };
        if meaning.is_none() {
            self.report_misdeclared(setting);
        }
        meaning.map(|(_, meaning)| meaning)
    }

    pub fn adjustment(&mut self, setting: &Setting) -> Option<Adjustment> {
        self.choice(setting, [Adjustment::None, Adjustment::Avro, Adjustment::AvroUnicode])
    }

    /// The setting must be given or have a default, and `T` must hold its declared range.
    pub fn number<T: FromStr + Default>(&mut self, setting: &Setting) -> T {
        self.text(setting).parse().unwrap_or_else(|_| {
            self.report_misdeclared(setting);
            T::default()
        })
    }

    pub fn duration(&mut self, setting: &Setting) -> Duration {
        Duration::from_millis(self.number(setting))
    }

    /// The compiled list. No list has a default, so one that is not given is empty.
    pub fn list(&mut self, setting: &Setting) -> Patterns {
        if !matches!((&setting.kind, setting.default_under(&self.defaults)), (Kind::List, Some("")))
        {
            self.report_misdeclared(setting);
        }
        self.lists.get(setting.name).cloned().unwrap_or_default()
    }

    /// The code reads the setting in a way that its declaration does not allow.
    fn report_misdeclared(&mut self, setting: &Setting) {
        let key = self.key(setting);
        self.problems
            .push(format!("{key} does not fit its declaration, which is a bug in rowcast"));
    }

    /// The single regular expression of a transform or a predicate.
    pub fn pattern(&mut self, setting: &Setting) -> Option<Pattern> {
        let charged = self.budget.charge_transform(self.text(setting));
        self.accept(setting, charged)?;
        self.accept(setting, Pattern::new(self.text(setting)))
    }

    pub fn filter(&mut self, include: &Setting, exclude: &Setting) -> Filter {
        let filter = Filter { include: self.list(include), exclude: self.list(exclude) };
        if !filter.include.is_empty() && !filter.exclude.is_empty() {
            self.problems.push(format!("{} and {} cannot both be set", include.name, exclude.name));
        }
        filter
    }
}

fn without_package(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}

/// The given value is quoted only if it looks like a class, since it may be a misplaced password.
fn unsupported_class(key: &str, given: &str, classes: &[&str]) -> String {
    let is_class = given.matches('.').count() > 1
        && given.chars().all(|it| it.is_alphanumeric() || "._$".contains(it));
    let mut nearest = classes.to_vec();
    nearest
        .sort_by_key(|class| strsim::levenshtein(without_package(class), without_package(given)));
    let named = if is_class { given } else { "a class" };
    format!(
        "{key} names {named}, which rowcast lacks. It has, nearest first: {}",
        nearest.join(", ")
    )
}

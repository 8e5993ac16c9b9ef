//! Resolves `${env:NAME}`, `${file:PATH:KEY}` and `${dir:PATH:FILE}`, as Kafka's config providers do.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use rowcast_engine::settings::{Budget, Case, Patterns};

use crate::layers::Layer;
use crate::origin::Origin;
use crate::{file, foreign_providers};

#[derive(Clone, Copy)]
enum Provider {
    Environment,
    File,
    Directory,
}

/// Each provider, with the alias that needs no declaration, and the name of Kafka's class for it.
const PROVIDERS: [(Provider, &str, &str); 3] = [
    (Provider::Environment, "env", "EnvVarConfigProvider"),
    (Provider::File, "file", "FileConfigProvider"),
    (Provider::Directory, "dir", "DirectoryConfigProvider"),
];

/// The config providers that the files declare, and the limits on what each may read.
#[derive(Clone, Default)]
pub struct Providers {
    /// What follows `config.providers.` in each key, with its value.
    declared: BTreeMap<String, String>,
    /// Whether a placeholder with an undeclared alias is an error. If not, it stays as text.
    are_strict: bool,
}

impl Providers {
    pub fn new<'a>(layers: impl IntoIterator<Item = &'a Layer>, are_strict: bool) -> Self {
        let declared = (layers.into_iter().flatten()).filter_map(|(key, value)| {
            Some((key.strip_prefix("config.providers.")?.into(), value.clone()))
        });
        Self { declared: declared.collect(), are_strict }
    }

    /// Replaces each placeholder, and does not search the replacement for further placeholders. Any
    /// other `${...}` stays as it is.
    pub fn resolve(&self, value: &str, origin: Origin) -> Result<String, String> {
        let mut resolved = String::new();
        let mut rest = value;
        while let Some((before, opened)) = rest.split_once("${") {
            resolved += before;
            let found = opened
                .split_once('}')
                .and_then(|(inside, after)| Some((self.look_up(inside, origin)?, after)));
            match found {
                Some((text, after)) => (resolved, rest) = (resolved + &text?, after),
                None => (resolved, rest) = (resolved + "${", opened),
            }
        }
        Ok(resolved + rest)
    }

    /// The path, if it is within any provider's `allowed.paths`.
    pub fn allowed_path(&self, path: PathBuf) -> Result<PathBuf, String> {
        let limits = self.declared.iter().filter(|(key, _)| key.ends_with(".param.allowed.paths"));
        let roots: Vec<_> = limits.map(|(_, roots)| roots.as_str()).collect();
        within(path, Some(&roots.join(",")))
    }

    /// `None` if the text between the braces is not a placeholder.
    fn look_up(&self, placeholder: &str, origin: Origin) -> Option<Result<String, String>> {
        let (alias, name) = placeholder.split_once(':')?;
        let (alias, name) = (alias.trim(), name.trim());
        let declared = |name| {
            self.declared
                .get(&format!("{}.{name}", alias.to_lowercase()))
                .filter(|it| !it.is_empty())
        };
        // `None` allows everything, and an empty limit allows nothing.
        let limit = |name| match origin {
            Origin::Worker => None,
            Origin::File => declared(name).map(String::as_str),
            Origin::Rest => Some(declared(name).map_or("", String::as_str)),
        };
        let (class, allowed) = (declared("class"), limit("param.allowed.paths"));
        let is_named = |(_, own, ending): &(Provider, &str, &str)| match class {
            Some(class) => {
                class.to_lowercase().ends_with(&format!("provider.{}", ending.to_lowercase()))
            }
            None => alias.eq_ignore_ascii_case(own),
        };
        match PROVIDERS.into_iter().find(is_named) {
            Some((Provider::Environment, ..)) => {
                Some(from_environment(alias, name, limit("param.allowlist.pattern")))
            }
            Some((Provider::File, ..)) => Some(from_file(name, allowed)),
            Some((Provider::Directory, ..)) => Some(from_directory(name, allowed)),
            None => {
                let is_alias =
                    alias.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
                (class.is_some() || self.are_strict && is_alias).then(|| {
                    Err(format!(
                        "rowcast lacks the config provider {alias}{}. Fix: {}",
                        class.map(|class| format!(" ({class})")).unwrap_or_default(),
                        foreign_providers::fix(alias, class.map(String::as_str), name)
                    ))
                })
            }
        }
    }
}

/// The path, if it is within `allowed`, which lists directories between commas. `None` allows any path.
fn within(path: PathBuf, allowed: Option<&str>) -> Result<PathBuf, String> {
    let is_within = |root: &str| {
        let [path, root] = [path.as_path(), Path::new(root.trim())].map(Path::canonicalize);
        path.is_ok_and(|path| root.is_ok_and(|root| path.starts_with(root)))
    };
    match allowed.is_none_or(|roots| roots.split(',').any(is_within)) {
        true => Ok(path),
        false => Err(format!(
            "{} is no file within config.providers.*.param.allowed.paths",
            path.display()
        )),
    }
}

fn from_environment(alias: &str, name: &str, allowed: Option<&str>) -> Result<String, String> {
    let name = name.trim_start_matches(':');
    let is_allowed = |pattern| {
        Patterns::new([pattern], Case::Sensitive, &Budget::default())
            .is_ok_and(|it| it.matches(name))
    };
    if !allowed.is_none_or(is_allowed) {
        return Err(format!(
            "config.providers.{alias}.param.allowlist.pattern does not allow {name}"
        ));
    }
    env::var(name).map_err(|_| format!("the environment variable {name} is not set"))
}

fn from_file(place: &str, allowed: Option<&str>) -> Result<String, String> {
    let (path, key) = place.rsplit_once(':').ok_or("a file's placeholder is ${file:PATH:KEY}")?;
    let pairs =
        file::read_properties(&within(path.into(), allowed)?).map_err(|it| it.to_string())?;
    let found = pairs.into_iter().rfind(|(name, _)| name == key);
    found
        .map(|(_, value)| value.trim().to_owned())
        .ok_or_else(|| format!("{path} has no key {key}"))
}

fn from_directory(place: &str, allowed: Option<&str>) -> Result<String, String> {
    let (path, name) =
        place.rsplit_once(':').ok_or("a directory's placeholder is ${dir:PATH:FILE}")?;
    let text = file::read_text(&within(Path::new(path).join(name), allowed)?);
    Ok(text.map_err(|error| error.to_string())?.trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_providers_are_resolved() {
        let value = "a${env:CARGO_PKG_NAME}${ ${other:x} ${ENV: CARGO_PKG_NAME}${";
        assert_eq!(
            Providers::default().resolve(value, Origin::File).unwrap(),
            "arowcast-settings${ ${other:x} rowcast-settings${"
        );
        let class = "org.apache.kafka.common.config.provider.EnvVarConfigProvider";
        let worker = Layer::from([("config.providers.vars.class".into(), class.into())]);
        let strict = Providers::new([&worker, &Layer::new()], true);
        assert_eq!(
            strict.resolve("${Vars:CARGO_PKG_NAME}${group}", Origin::File).unwrap(),
            "rowcast-settings${group}"
        );
        assert!(
            strict.resolve("${vault:a:b}", Origin::File).unwrap_err().contains("provider vault")
        );
    }
}

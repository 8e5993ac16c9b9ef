//! Every setting, declared once. Validation, the REST API's definitions and `docs/settings.md`
//! all come from here.

mod connector;
pub mod parts;
mod security;
mod serving;

pub use self::connector::*;
pub use self::security::*;
pub use self::serving::*;

pub struct Setting {
    pub name: &'static str,
    pub kind: Kind,
    /// `None` if it is required. An empty value means the same as none at all.
    pub default: Option<&'static str>,
    pub meaning: &'static str,
}

/// Defaults in place of the declared ones. An empty one makes its setting required.
pub type Defaults = Vec<(&'static Setting, &'static str)>;

impl Setting {
    /// `None` if it is required.
    pub fn fallback(&self, others: &Defaults) -> Option<&'static str> {
        match others.iter().find(|(known, _)| known.name == self.name) {
            Some((_, other)) => Some(*other).filter(|other| !other.is_empty()),
            None => self.default,
        }
    }
}

pub enum Kind {
    Text,
    Number {
        min: i64,
        max: i64,
    },
    Choice(&'static [&'static str]),
    /// A choice among Java's classes, by full name or short.
    Class(&'static [&'static str]),
    /// Regular expressions between commas.
    List,
}

const BOOLEAN: Kind = Kind::Choice(&["true", "false"]);
const MILLIS: Kind = Kind::Number { min: 1, max: i32::MAX as i64 };
const STORE_TYPE: Kind = Kind::Choice(&["PEM", "PKCS12", "JKS"]);
const ADJUSTMENT: Kind = Kind::Choice(&["none", "avro", "avro_unicode"]);
const PARTITION_COUNT: Kind = Kind::Number { min: -1, max: 100_000 };
const REPLICA_COUNT: Kind = Kind::Number { min: -1, max: 32_767 };

macro_rules! settings {
    ($group:ident: $($(#[doc = $line:literal])+ $constant:ident = $name:literal, $kind:expr, $default:expr;)+) => {
        $(pub const $constant: &Setting =
            &Setting { name: $name, kind: $kind, default: $default, meaning: concat!($($line),+) };)+
        pub const $group: &[&Setting] = &[$($constant),+];
    };
}
use settings;

pub fn all() -> Vec<&'static Setting> {
    [GENERAL, STATE, SECURITY, LISTENING].concat()
}

#[cfg(test)]
mod tests {
    use rowcast_sink::Release;

    use super::*;
    use crate::config::debezium;
    use crate::manual;

    const HEAD: &str = "| Setting | Values | Default | Meaning |\n|---|---|---|---|\n";

    fn rows(settings: &[&Setting], others: &[(&Setting, &str)]) -> String {
        let row = |setting: &&Setting| {
            let values = match setting.kind {
                Kind::Text => "text".to_owned(),
                Kind::Number { min, max } if max >= i32::MAX.into() => format!("from {min}"),
                Kind::Number { min, max } => format!("{min} to {max}"),
                Kind::Choice(choices) | Kind::Class(choices) => {
                    format!("`{}`", choices.join("`, `"))
                }
                Kind::List => "list".to_owned(),
            };
            let shown = |default: Option<&str>| match default {
                None => "required".to_owned(),
                Some("") => String::new(),
                Some(default) => format!("`{default}`"),
            };
            let other = others.iter().find(|(known, _)| known.name == setting.name);
            let other = other
                .map(|(_, it)| format!("; D: {}", shown(Some(*it).filter(|it| !it.is_empty()))));
            let default = shown(setting.default) + &other.unwrap_or_default();
            format!("| `{}` | {values} | {default} |{} |\n", setting.name, setting.meaning)
        };
        settings.iter().map(row).collect()
    }

    #[test]
    fn the_manual_lists_every_setting() {
        let parts = [("In a [worker's](workers.md) file", WORKER)]
            .iter()
            .chain(parts::ALL)
            .map(|(title, settings)| format!("\n### {title}\n\n{HEAD}{}", rows(settings, &[])));
        let text = rows(&all(), &debezium::defaults(Release::LATEST)) + &parts.collect::<String>();
        manual::assert_ends_with("settings.md", HEAD, &text);
    }
}

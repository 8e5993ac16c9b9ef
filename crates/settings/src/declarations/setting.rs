//! What a declaration consists of, and the macro that writes a group of them.

/// The declaration of one setting.
pub struct Setting {
    pub name: &'static str,
    pub kind: Kind,
    /// `None` if the setting is required, and empty if it is optional and has no default.
    pub default: Option<&'static str>,
    pub description: &'static str,
}

/// Defaults that replace the declared defaults. An empty value makes its setting required.
pub type Defaults = Vec<(&'static Setting, &'static str)>;

impl Setting {
    /// The default that applies, or `None` if the setting is required.
    pub fn default_under(&self, replacements: &Defaults) -> Option<&'static str> {
        match replacements.iter().find(|(known, _)| known.name == self.name) {
            Some((_, other)) => Some(*other).filter(|other| !other.is_empty()),
            None => self.default,
        }
    }
}

/// The values that a setting takes.
pub enum Kind {
    Text,
    Number {
        min: i64,
        max: i64,
    },
    Choice(&'static [&'static str]),
    /// A choice among Java classes, each with or without its package.
    Class(&'static [&'static str]),
    /// Regular expressions between commas.
    List,
}

pub const BOOLEAN: Kind = Kind::Choice(&["true", "false"]);
pub const MILLIS: Kind = Kind::Number { min: 1, max: i32::MAX as i64 };
pub const STORE_TYPE: Kind = Kind::Choice(&["PEM", "PKCS12", "JKS"]);
pub const ADJUSTMENT: Kind = Kind::Choice(&["none", "avro", "avro_unicode"]);
pub const PARTITION_COUNT: Kind = Kind::Number { min: -1, max: 100_000 };
pub const REPLICA_COUNT: Kind = Kind::Number { min: -1, max: 32_767 };

/// Declares a constant for each `CONSTANT = name, kind, default;`, and `$group` as the list of them.
macro_rules! settings {
    ($group:ident: $($(#[doc = $line:literal])+ $constant:ident = $name:expr, $kind:expr, $default:expr;)+) => {
        $(pub const $constant: &Setting =
            &Setting { name: $name, kind: $kind, default: $default, description: concat!($($line),+) };)+
        pub const $group: &[&Setting] = &[$($constant),+];
    };
}
pub(super) use settings;

//! The settings as Kafka Connect's API describes them.

use rowcast_records::format::Release;
use serde::Serialize;

use crate::declarations::setting::{Kind, Setting};
use crate::declarations::{classes, connector, parts, security, serving};
use crate::{debezium, secrets};

/// One setting, in the JSON form of Kafka Connect's `ConfigKeyInfo`.
#[derive(Serialize)]
pub struct Definition {
    pub name: String,
    #[serde(rename = "type")]
    kind: &'static str,
    required: bool,
    pub default_value: Option<&'static str>,
    importance: &'static str,
    documentation: &'static str,
    pub group: &'static str,
    width: &'static str,
    display_name: String,
    dependents: [(); 0],
    /// Kafka Connect has called this both `order` and `order_in_group`.
    order: usize,
    order_in_group: usize,
    #[serde(skip)]
    pub choices: &'static [&'static str],
}

/// Each class that a setting can name, as a pair of Kafka Connect's plugin type and the class.
pub fn plugins() -> impl Iterator<Item = (&'static str, &'static str)> {
    let kinds = [
        ("source", connector::CLASS),
        ("converter", connector::KEY_CONVERTER),
        ("header_converter", connector::HEADER_CONVERTER),
        ("transformation", parts::TRANSFORM_TYPE),
        ("predicate", parts::PREDICATE_TYPE),
    ];
    kinds
        .into_iter()
        .flat_map(|(kind, setting)| choices(setting).iter().map(move |class| (kind, *class)))
}

/// The settings of a converter, a transform or a predicate, without their prefix.
pub fn of_part(class: &str) -> Vec<Definition> {
    let all = classes::settings_of(class).iter().enumerate();
    all.map(|(order, setting)| {
        Definition::new(setting.name, setting, "Common", order, setting.default)
    })
    .collect()
}

/// The settings of a connector, with the defaults that the connector class selects. Each of `given_keys`
/// has a definition too, since some clients keep only the keys that have one.
pub fn definitions<'k>(
    class: &str,
    given_keys: impl Iterator<Item = &'k String>,
) -> Vec<Definition> {
    const UNDECLARED: &Setting = &Setting {
        name: "",
        kind: Kind::Text,
        default: Some(""),
        description: "A setting of this connector.",
    };
    let is_debezium = Some(class) != connector::CLASS.default;
    let replacements = if is_debezium { debezium::defaults(Release::DEFAULT) } else { Vec::new() };
    let groups = [
        ("Connector", connector::GROUPS),
        ("Connector", &[serving::STATE]),
        ("Security", security::GROUPS),
    ];
    let all = groups
        .into_iter()
        .flat_map(|(group, lists)| lists.concat().into_iter().map(move |setting| (group, setting)));
    let define = |(order, (group, setting)): (usize, (&'static str, &'static Setting))| {
        Definition::new(setting.name, setting, group, order, setting.default_under(&replacements))
    };
    let mut all = Vec::from_iter(all.enumerate().map(define));
    for key in given_keys {
        if !all.iter().any(|it| it.name.eq_ignore_ascii_case(key)) {
            all.push(Definition::new(key, UNDECLARED, "Other", all.len(), UNDECLARED.default));
        }
    }
    all
}

impl Definition {
    fn new(
        name: &str,
        setting: &Setting,
        group: &'static str,
        order: usize,
        default: Option<&'static str>,
    ) -> Self {
        Self {
            name: name.into(),
            kind: match setting.kind {
                _ if secrets::is_secret(name) => "PASSWORD",
                Kind::Number { max, .. } if max > i32::MAX.into() => "LONG",
                Kind::Number { .. } => "INT",
                Kind::Choice(["true", "false"]) => "BOOLEAN",
                Kind::Class(_) => "CLASS",
                Kind::List => "LIST",
                Kind::Text | Kind::Choice(_) => "STRING",
            },
            required: default.is_none(),
            default_value: default.filter(|it| !it.is_empty()),
            importance: if default.is_none() { "HIGH" } else { "MEDIUM" },
            documentation: setting.description.trim(),
            group,
            width: "MEDIUM",
            display_name: name.into(),
            dependents: [],
            order,
            order_in_group: order,
            choices: choices(setting),
        }
    }
}

fn choices(setting: &Setting) -> &'static [&'static str] {
    match setting.kind {
        Kind::Choice(choices) | Kind::Class(choices) => choices,
        _ => &[],
    }
}

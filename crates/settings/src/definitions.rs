//! The settings as Kafka Connect's API describes them.

use rowcast_records::format::Release;
use serde::Serialize;

use crate::declarations::setting::{Kind, Setting};
use crate::declarations::{connector, parts, security, serving};
use crate::{debezium, secrets};

/// One setting, in the JSON form of Kafka Connect's `ConfigKeyInfo`.
#[derive(Serialize)]
pub struct Definition {
    pub name: &'static str,
    #[serde(rename = "type")]
    kind: &'static str,
    required: bool,
    pub default_value: Option<&'static str>,
    importance: &'static str,
    documentation: &'static str,
    pub group: &'static str,
    width: &'static str,
    display_name: &'static str,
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

/// The settings of a connector, with the defaults that the connector class selects.
pub fn definitions(class: &str) -> Vec<Definition> {
    let is_debezium = Some(class) != connector::CLASS.default;
    let replacements = if is_debezium { debezium::defaults(Release::LATEST) } else { Vec::new() };
    let groups = [
        ("Connector", connector::GROUPS),
        ("Connector", &[serving::STATE]),
        ("Security", security::GROUPS),
    ];
    let all = groups
        .into_iter()
        .flat_map(|(group, lists)| lists.concat().into_iter().map(move |setting| (group, setting)));
    let define = |(order, (group, setting)): (usize, (&'static str, &'static Setting))| {
        let default = setting.default_under(&replacements);
        Definition {
            name: setting.name,
            kind: match setting.kind {
                _ if secrets::is_secret(setting.name) => "PASSWORD",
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
            display_name: setting.name,
            dependents: [],
            order,
            order_in_group: order,
            choices: choices(setting),
        }
    };
    all.enumerate().map(define).collect()
}

fn choices(setting: &Setting) -> &'static [&'static str] {
    match setting.kind {
        Kind::Choice(choices) | Kind::Class(choices) => choices,
        _ => &[],
    }
}
